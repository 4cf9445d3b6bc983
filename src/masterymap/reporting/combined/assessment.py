"""One assessment as the combined site sees it: its own results, and its students' history and change."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from masterymap.io.skills import read_skills
from masterymap.longitudinal.records import read_matches
from masterymap.longitudinal.timeline import TimelineEntry
from masterymap.reporting.combined.change import CohortChange
from masterymap.reporting.combined.site import CombinedSite
from masterymap.reporting.comparisons import Cell
from masterymap.reporting.rates import RateEstimate
from masterymap.reporting.results import (
    NO_ESTIMATE,
    RELATIVES,
    AssessmentResults,
    encode_texts,
    round_percents,
)
from masterymap.reporting.site import AssessmentSite

type Unit = tuple[str, ...]
"""A level and its key, in the assessment's own ids: `("school", "101")`."""

NO_CHANGE = -128
"""Stands for a missing value among changes in whole percents."""
_MIN_COHORT_SHARE = 0.2


class SkillEstimates(NamedTuple):
    """Students × skills, from history.parquet. Shares are in whole percents, or `NO_ESTIMATE`."""

    share: np.ndarray
    low: np.ndarray
    high: np.ndarray
    relative: np.ndarray
    """Indices into `RELATIVES`."""


class SkillChanges(NamedTuple):
    """Students × skills, in whole percents, or `NO_CHANGE`. Rounding never moves an end onto 0."""

    change: np.ndarray
    low: np.ndarray
    high: np.ndarray
    cohort: np.ndarray
    """For each student, the index into `AssessmentView.cohorts` of the comparison to show, or -1."""


class ResultSummary(NamedTuple):
    """A unit's row in a table of results over time."""

    point_share: Cell
    state: dict[str, Cell]
    """By `StateColumn.key`. Empty without the state's numbers."""
    reference: dict[str, RateEstimate | None]
    """The larger unit's `state`, and its share of `points`."""
    reference_phrase: str = ""

    @property
    def is_masked(self) -> bool:
        return "masked" in (self.point_share, *self.state.values())


@dataclass(frozen=True)
class AssessmentView:
    combined: CombinedSite
    entry: TimelineEntry

    @cached_property
    def site(self) -> AssessmentSite:
        assessment = self.entry.assessment
        results = AssessmentResults(assessment.paths)
        texts = read_skills(assessment.skills, skills=results.skills) if assessment.skills else None
        return AssessmentSite(
            results,
            assessment.title,
            texts,
            self.combined.settings,
            earlier={},
            title_es=assessment.title_es,
            environment=self.combined.environment,
        )

    @cached_property
    def matches(self) -> pd.DataFrame:
        """The tested students in the order of the result files, then the untested."""
        return read_matches(self.combined.paths, self.entry.name)

    @cached_property
    def tested(self) -> pd.DataFrame:
        return self.matches[self.matches["tested"]]

    @cached_property
    def school_units(self) -> dict[str, tuple[str, str]]:
        """For each combined school id with results, its district id and school id in the assessment."""
        first = self.tested.drop_duplicates("school_id")
        own = self.site.results.students.iloc[first.index]
        units = zip(own["district_id"].tolist(), own["school_id"].tolist(), strict=True)
        return dict(zip(first["school_id"].tolist(), units, strict=True))

    @cached_property
    def district_units(self) -> dict[str, Unit]:
        """The unit of each combined district that is exactly one of the assessment's districts."""
        pairs = pd.DataFrame(
            {"combined": self.tested["district_id"], "own": self.site.results.students["district_id"]}
        ).drop_duplicates()
        unique = pairs[~pairs["combined"].duplicated(keep=False) & ~pairs["own"].duplicated(keep=False)]
        return {combined: ("district", own) for combined, own in unique.itertuples(index=False)}

    @cached_property
    def cohorts(self) -> list[CohortChange]:
        """The comparisons that end at this assessment, oldest first."""
        combined = self.combined
        return [
            CohortChange(
                combined.paths, one, combined.entries[one["from_assessment"]], self.site, self.tested
            )
            for one in combined.comparisons
            if one["to_assessment"] == self.entry.name
        ]

    @cached_property
    def main_cohorts(self) -> list[CohortChange]:
        """`cohorts`, less those that exist only for the few students who missed a test in between."""
        counts = [cohort.comparison["student_count"] for cohort in self.cohorts]
        least = _MIN_COHORT_SHARE * max(counts, default=0)
        return [cohort for cohort, count in zip(self.cohorts, counts, strict=True) if count >= least]

    @cached_property
    def estimates(self) -> SkillEstimates:
        shares, texts = ["expected_share", "expected_low", "expected_high"], ["skill", "relative"]
        table = pq.read_table(
            self.combined.paths.history,
            columns=shares + texts,
            filters=[("assessment", "=", self.entry.name)],
            read_dictionary=texts,
        )
        skills = self.site.results.skills
        order = pd.Index(table["skill"][: len(skills)].to_pylist()).get_indexer(skills)
        percents = [round_percents(table[name].to_numpy(), NO_ESTIMATE) for name in shares]
        relative = encode_texts(table["relative"], RELATIVES)
        return SkillEstimates(
            *(values.reshape(-1, len(skills))[:, order] for values in (*percents, relative))
        )

    @cached_property
    def changes(self) -> SkillChanges:
        change, low, high = np.full((3, len(self.tested), len(self.site.results.skills)), NO_CHANGE, np.int8)
        shown = np.full(len(self.tested), -1)
        for index, cohort in sorted(enumerate(self.cohorts), key=lambda pair: pair[1].growth is not None):
            if growth := cohort.growth:
                rows = np.isfinite(growth.change).any(axis=1)
                lows, highs = growth.low[rows], growth.high[rows]
                change[rows] = round_percents(growth.change[rows], NO_CHANGE)
                low[rows] = round_percents(np.where(lows > 0, np.maximum(lows, 0.01), lows), NO_CHANGE)
                high[rows] = round_percents(np.where(highs < 0, np.minimum(highs, -0.01), highs), NO_CHANGE)
            else:
                rows = cohort.earlier_rows >= 0
            shown[rows] = index
        return SkillChanges(change, low, high, shown)

    @property
    def shows_shares(self) -> bool:
        """False without a calibration, and for discrete skills, whose share is a latent class mean."""
        results = self.site.results
        return results.form == "level" or results.summary.skill_type == "continuous"

    def load_macros(self, name: str) -> Any:
        """Return the macros of `templates/combined/<name>.html`, which see the assessment's own context."""
        context = {
            "has_state": self.site.state is not None,
            "shows_shares": self.shows_shares,
            "has_growth": any(c.growth for c in self.cohorts),
        }
        return self.combined.load_macros(name, **self.site.context | context)

    def summarize_school(self, school_id: str) -> ResultSummary:
        """Return the results of the combined school `school_id`, for its own pages only."""
        district, school = self.school_units[school_id]
        points, state = self.site.points, self.site.state
        own_state = self._label_state_row(state.get_own_row("school", school) if state else [])
        summary = ResultSummary(points.get_own_row("school", school)[-1], {**own_state}, {})
        if not (reference := points.get_reference(district, school)):
            return summary
        state_reference = state.get_reference(district, school) if state else None
        is_same_unit = state_reference and state_reference.name == reference.name
        cells = self._label_state_row(state_reference.row if state_reference and is_same_unit else [])
        return summary._replace(
            reference=cells | {"points": reference.row[-1]}, reference_phrase=reference.phrase
        )

    def summarize_public_unit(self, unit: Unit) -> ResultSummary:
        """Return the results of `unit`, suppressed for readers outside its school."""
        state_row = self.site.state.get_public_row(*unit) if self.site.state else []
        return ResultSummary(self.site.points.get_public_row(*unit)[-1], self._label_state_row(state_row), {})

    def _label_state_row[Value](self, row: list[Value]) -> dict[str, Value]:
        return {column.key: value for column, value in zip(self.site.state_columns, row, strict=False)}
