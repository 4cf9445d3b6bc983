"""What every page of the combined site is made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from jinja2 import Environment

from masterymap.config.report import ReportSettings
from masterymap.io.subjects import normalize_subject
from masterymap.longitudinal.timeline import TimelineEntry, build_timeline
from masterymap.paths import CombinedPaths
from masterymap.reporting.environment import build_environment, load_macros
from masterymap.reporting.messages import MessageCatalog
from masterymap.reporting.names import build_public_filename, build_sort_key
from masterymap.reporting.results import RELATIVES
from masterymap.reporting.schools import ReportSchool, list_schools
from masterymap.schemas.combined import AssessmentComparison, CombinedAssessment
from masterymap.storage import STATUSES, read_json

SITE_TITLE = "All tests"


class AssessmentPart(Protocol):
    """What one assessment contributes to a page."""

    @property
    def assessment(self) -> str: ...


class CombinedDistrict(NamedTuple):
    id: str
    name: str
    schools: list[ReportSchool]

    @property
    def path(self) -> str:
        return f"districts/{build_public_filename(self.id) if self.id else 'schools'}.html"


@dataclass(frozen=True)
class CombinedSite:
    paths: CombinedPaths
    assessments: Sequence[CombinedAssessment]
    settings: ReportSettings

    @cached_property
    def timeline(self) -> list[TimelineEntry]:
        return build_timeline(self.assessments)

    @cached_property
    def entries(self) -> dict[str, TimelineEntry]:
        """`timeline` by assessment name."""
        return {entry.name: entry for entry in self.timeline}

    @cached_property
    def subjects(self) -> list[str]:
        return sorted({entry.subject for entry in self.timeline}, key=build_sort_key)

    @cached_property
    def comparisons(self) -> list[AssessmentComparison]:
        return read_json(self.paths.comparisons)

    @cached_property
    def students(self) -> pd.DataFrame:
        """students.parquet, whose row number is `student_index`."""
        return pd.read_parquet(self.paths.students)

    @cached_property
    def schools(self) -> list[ReportSchool]:
        """Every school of any assessment. Its `rows` are the students whose latest school it is."""
        columns = ["school_id", "school_name", "district_id", "district_name"]
        batches = pq.ParquetFile(self.paths.matches).iter_batches(columns=columns)
        named = pd.concat(batch.to_pandas().drop_duplicates() for batch in batches).drop_duplicates(
            "school_id"
        )
        members = self.students.groupby("school_id").indices
        schools = [
            school._replace(rows=members.get(school.id, np.zeros(0, int))) for school in list_schools(named)
        ]
        return sorted(schools, key=lambda school: (build_sort_key(school.name), school.id))

    @cached_property
    def districts(self) -> list[CombinedDistrict]:
        members: dict[str, list[ReportSchool]] = {}
        for school in self.schools:
            members.setdefault(school.district_id, []).append(school)
        unnamed = "All schools" if len(members) == 1 else "Schools with no district"
        districts = [
            CombinedDistrict(key, own[0].district_name or unnamed, own) for key, own in members.items()
        ]
        return sorted(districts, key=lambda district: build_sort_key(district.name))

    @cached_property
    def environment(self) -> Environment:
        return build_environment(self.settings)

    @cached_property
    def catalogs(self) -> list[MessageCatalog]:
        return [MessageCatalog(language, self.settings, "combined") for language in self.settings.languages]

    @cached_property
    def home_languages(self) -> np.ndarray:
        """Each student's index into `catalogs`: the home language if it is one of them, else the first."""
        languages = self.settings.languages
        indices = {tag.partition("-")[0]: index for index, tag in reversed(list(enumerate(languages)))}
        return self.students["home_language"].map(indices).fillna(0).to_numpy(int)

    @property
    def has_several_assessments(self) -> bool:
        """If false, other languages and classes' figures are left to the one assessment's own reports."""
        return len(self.assessments) > 1

    @cached_property
    def context(self) -> dict[str, Any]:
        """The variables of every template."""
        return {
            "title": SITE_TITLE,
            "min_group": self.settings.min_group,
            "catalogs": self.catalogs,
            "entries": self.entries,
            "subject_names": {subject: self.get_subject_name(subject) for subject in self.subjects},
            "undated": [entry.name for entry in self.timeline if not entry.assessment.date],
            "statuses": STATUSES,
            "relatives": RELATIVES,
            "signed": _format_signed,
        }

    def load_macros(self, name: str, **context: Any) -> Any:
        """Return the macros of `templates/combined/<name>.html`, which see `context`."""
        return load_macros(self.environment, f"combined/{name}.html", self.context | context)

    def group_by_subject[Part: AssessmentPart](self, parts: Sequence[Part]) -> dict[str, list[Part]]:
        """Return `parts` by subject, without the subjects that have none."""
        grouped: dict[str, list[Part]] = {subject: [] for subject in self.subjects}
        for part in parts:
            grouped[self.entries[part.assessment].subject].append(part)
        return {subject: own for subject, own in grouped.items() if own}

    def get_school_path(self, school: ReportSchool) -> str:
        return school.directory + (".zip" if self.settings.zip else "/index.html")

    def get_subject_name(self, subject: str, catalog: MessageCatalog | None = None) -> str:
        """Return the heading of `subject` in the language of `catalog`, by default English."""
        entries = [entry for entry in self.timeline if entry.subject == subject]
        catalog = catalog or self._english_catalog
        if not entries[0].has_subject:
            return (
                get_title(entries[0], catalog.language) if len(entries) == 1 else catalog("subject_unnamed")
            )
        try:
            return catalog(f"subject_{normalize_subject(subject)}")
        except KeyError:
            return subject[:1].upper() + subject[1:].replace("_", " ")

    @cached_property
    def _english_catalog(self) -> MessageCatalog:
        return MessageCatalog("en", self.settings, "combined")


def get_title(entry: TimelineEntry, language: str = "en") -> str:
    """Return the title of `entry` in `language`, or in English where it has no translation."""
    assessment = entry.assessment
    return (assessment.title_es if language.partition("-")[0] == "es" else None) or assessment.title


def _format_signed(value: float) -> str:
    """Return `value` rounded to a whole number, as `+3`, `0` or `−3`."""
    return f"{value:+.0f}".replace("-", "−") if round(value) else "0"
