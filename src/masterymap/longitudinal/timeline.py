"""A config's assessments in order of time, grouped into subjects and series."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass

from masterymap.io.subjects import normalize_subject
from masterymap.longitudinal.identity import get_school_year
from masterymap.longitudinal.scales import Scale, connect_scales, read_scale
from masterymap.schemas.combined import CombinedAssessment


@dataclass(frozen=True)
class TimelineEntry:
    assessment: CombinedAssessment
    scale: Scale
    subject: str
    """As the subject's first assessment spells it. Without any `subject`, that assessment's name."""
    has_subject: bool
    series: str
    """Assessments of one series can be put in order: a subject's dated ones, or undated ones on one scale."""
    step: int
    """Its position in time. Assessments of one date share it, and neither is the other's history."""

    @property
    def name(self) -> str:
        return self.assessment.name

    @property
    def school_year(self) -> int | None:
        return get_school_year(self.assessment.date) if self.assessment.date else None


def build_timeline(assessments: Sequence[CombinedAssessment]) -> list[TimelineEntry]:
    """Return `assessments` oldest first.

    Undated ones come first: the source of a calibration or link before its users, otherwise as listed.
    An assessment without `subject` takes that of one on its scale, or else is a subject of its own.
    """
    connected = connect_scales([read_scale(assessment.paths) for assessment in assessments])
    scales = {assessment.name: scale for assessment, scale in zip(assessments, connected, strict=True)}

    def get_sort_key(assessment: CombinedAssessment) -> tuple[datetime.date, int, bool]:
        scale = scales[assessment.name]
        return assessment.date or datetime.date.min, scale.link_depth, scale.is_frozen

    def get_scale_key(assessment: CombinedAssessment) -> str:
        return min(scales[assessment.name].calibration_ids, default=f"/{assessment.name}")

    ordered = sorted(assessments, key=get_sort_key)
    spellings: dict[str, str] = {}
    subjects_by_scale: dict[str, str] = {}
    for assessment in ordered:
        if assessment.subject:
            spelling = spellings.setdefault(normalize_subject(assessment.subject), assessment.subject)
            subjects_by_scale.setdefault(get_scale_key(assessment), spelling)
    entries, first_names = [], dict[str, str]()
    for index, assessment in enumerate(ordered):
        scale_key = get_scale_key(assessment)
        subject = subjects_by_scale.get(scale_key)
        if assessment.subject:
            subject = spellings[normalize_subject(assessment.subject)]
        label = subject or first_names.setdefault(scale_key, assessment.name)
        series = f"{subject}/{'' if assessment.date and subject else scale_key}/{bool(assessment.date)}"
        step = assessment.date.toordinal() if assessment.date else index
        entries.append(TimelineEntry(assessment, scales[assessment.name], label, bool(subject), series, step))
    return entries
