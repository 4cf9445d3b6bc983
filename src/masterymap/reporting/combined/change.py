"""How the same students changed between two assessments: each one, and each class, school and district."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from masterymap.longitudinal.records import read_matches
from masterymap.longitudinal.timeline import TimelineEntry
from masterymap.paths import CombinedPaths
from masterymap.reporting.comparisons import Cell, UnitComparisons
from masterymap.reporting.rates import ColumnKind, RateEstimate, RateTable, RatioColumn, get_student_counts
from masterymap.reporting.site import AssessmentSite
from masterymap.reporting.suppression import PublishedCells
from masterymap.schemas.combined import AssessmentComparison
from masterymap.storage import STATE_LEVELS

_Z90 = 1.6449
_MIN_SIZE_HIDDEN_BY_ROUNDING = 50
"""From this size on, whole percents of a unit say less about one student than the students differ."""
_GROWTH_COLUMNS = ["change", "change_low", "change_high", "unshrunk_change"]


class StudentGrowth(NamedTuple):
    """Students × skills in the later assessment's order, NaN where a student has no change."""

    change: np.ndarray
    low: np.ndarray
    high: np.ndarray
    unshrunk: np.ndarray


class SkillChange(NamedTuple):
    mean: Cell
    gained: Cell
    lost: Cell


class UnitChange(NamedTuple):
    """One unit's figures. `skills` is empty without one scale, and `levels` without the state's levels."""

    skills: list[SkillChange]
    levels: list[Cell]
    """The shares of students whose state level went up, stayed and went down."""

    @property
    def cells(self) -> list[Cell]:
        return [*(change.mean for change in self.skills), *self.levels]

    @property
    def student_count(self) -> int | None:
        """None where a figure is withheld, since a size would help to recover it."""
        if "masked" in self.cells:
            return None
        return max((cell.n for cell in self.cells if isinstance(cell, RateEstimate)), default=0)


class CohortChange:
    """The students who took both assessments, grouped by their units at the later one."""

    def __init__(
        self,
        paths: CombinedPaths,
        comparison: AssessmentComparison,
        earlier: TimelineEntry,
        site: AssessmentSite,
        records: pd.DataFrame,
    ) -> None:
        """
        Args:
            paths: The combined results.
            comparison: The pair's entry of comparisons.json.
            earlier: The earlier assessment.
            site: The later assessment.
            records: The later assessment's tested rows of matches.parquet.
        """
        self.comparison, self.earlier = comparison, earlier
        self._paths, self._site, self._records = paths, site, records
        columns = ["student_index", "tested", "school_id", "district_id", "state_level"]
        matches = read_matches(paths, earlier.name, columns)
        self._earlier_records = matches[matches["tested"]]
        self.earlier_rows = pd.Index(self._earlier_records["student_index"]).get_indexer(
            records["student_index"]
        )
        """For each later row, the student's row in the earlier assessment, or -1."""

    @cached_property
    def growth(self) -> StudentGrowth | None:
        if self.comparison["mismatch"]:
            return None
        filters = [
            ("from_assessment", "=", self.earlier.name),
            ("to_assessment", "=", self.comparison["to_assessment"]),
        ]
        table = pq.read_table(
            self._paths.growth, columns=["student_id", "skill", *_GROWTH_COLUMNS], filters=filters
        )
        skills = self._site.results.skills
        rows, columns = (
            pc.index_in(table[name], pa.array(values, pa.string())).to_numpy()
            for name, values in (
                ("student_id", self._records["student_id"].to_numpy(object)),
                ("skill", skills),
            )
        )
        matrices = np.full((len(_GROWTH_COLUMNS), len(self._records), len(skills)), np.nan)
        for matrix, name in zip(matrices, _GROWTH_COLUMNS, strict=True):
            matrix[rows, columns] = table[name].to_numpy()
        return StudentGrowth(*matrices)

    @cached_property
    def earlier_levels(self) -> np.ndarray:
        """For each later row, the index into `STATE_LEVELS` at the earlier assessment, or -1."""
        levels = pd.Index(STATE_LEVELS).get_indexer(self._earlier_records["state_level"])
        return np.append(levels, -1)[self.earlier_rows]

    @property
    def public_reason(self) -> str:
        """Why skills are not compared, less the cause of a missing calibration, which counts students."""
        reason = self.comparison["reason"] or ""
        return reason.partition(" (")[0] if self.comparison["mismatch"] == "not_calibrated" else reason

    def count_students(self, level: str, *key: str) -> int:
        """Return how many students of the unit `key` at `level` took both assessments, unsuppressed."""
        return max(get_student_counts(self._cohort_sizes.get_row(level, *key)))

    def get_own_change(self, level: str, *key: str) -> UnitChange:
        """Return a school's or a class's figures, for that school's own pages only."""
        return self._build_unit_change([*self._comparisons.get_own_row(level, *key)])

    def get_public_change(self, level: str, *key: str) -> UnitChange:
        """Return the figures of the unit `key` at `level`, suppressed for readers outside its school."""
        return self._build_unit_change(self._comparisons.get_public_row(level, *key))

    def _build_unit_change(self, row: list[Cell]) -> UnitChange:
        skills = self._site.results.skills if self.growth else []
        changes = []
        for index, skill in enumerate(skills):
            mean, gained, lost = row[3 * index : 3 * index + 3]
            if isinstance(mean, RateEstimate):
                shared_error = _Z90 * self.comparison["mean_change_sd"].get(skill, 0.0)
                half_width = math.hypot(mean.high - mean.rate, shared_error)
                mean = mean._replace(low=mean.rate - half_width, high=mean.rate + half_width)
            changes.append(SkillChange(mean, gained, lost))
        return UnitChange(changes, row[3 * len(skills) :])

    @cached_property
    def _cohort_sizes(self) -> RateTable:
        took_both = self.earlier_rows >= 0
        return self._site.ratios.build_table([_build_column("rate", took_both, took_both)])

    @cached_property
    def _comparisons(self) -> UnitComparisons:
        columns = []
        if self.growth:
            for _, low, high, unshrunk in zip(*(matrix.T for matrix in self.growth), strict=True):
                counted = np.isfinite(unshrunk)
                columns.append(_build_column("mean", np.nan_to_num(unshrunk), counted))
                columns += [_build_column("rate", changed, counted) for changed in (low > 0, high < 0)]
        levels = pd.Index(STATE_LEVELS).get_indexer(self._records["state_level"])
        if (counted := (levels >= 0) & (self.earlier_levels >= 0)).any():
            directions = np.sign(levels - self.earlier_levels)
            columns += [_build_column("rate", directions == direction, counted) for direction in (1, 0, -1)]
        table = self._site.ratios.build_table(columns)
        return UnitComparisons(table, self._site.control, within=self._select_safe_units())

    def _select_safe_units(self) -> PublishedCells:
        """Return the later assessment's published units, less those where the change exposes a student.

        A unit's two published results and its change differ by the students who took only one of the tests
        there. So a small unit is withheld where those are fewer than `min_group`, and so is a small unit
        from which it could be subtracted.
        """
        control, students = self._site.control, self._site.results.students
        published = set(control.select_units(np.ones(len(students), bool)))
        in_exposed_unit = np.zeros(len(students), bool)
        for level, column in (("school", "school_id"), ("district", "district_id"), ("all", None)):
            later, earlier = (
                frame[column].to_numpy(object) if column else np.full(len(frame), "", object)
                for frame in (self._records, self._earlier_records)
            )
            stayed = (earlier[self.earlier_rows] == later) & (self.earlier_rows >= 0)
            keys = students[column] if column else ""
            units = pd.DataFrame({"key": keys, "stayed": stayed, "exposed": in_exposed_unit}).groupby(later)
            sizes = units.size()
            earlier_sizes = pd.Series(earlier).value_counts().reindex(sizes.index, fill_value=0)
            unpaired = sizes + earlier_sizes - 2 * units["stayed"].sum()
            has_few_unpaired = unpaired.between(1, control.min_group - 1) | units["exposed"].any()
            exposed = has_few_unpaired & (sizes < _MIN_SIZE_HIDDEN_BY_ROUNDING)
            in_exposed_unit = exposed.to_numpy()[units.ngroup()]
            published -= {(level, key) if column else (level,) for key in units["key"].first()[exposed]}
        return frozenset(published)


def _build_column(kind: ColumnKind, values: np.ndarray, counted: np.ndarray) -> RatioColumn:
    return RatioColumn(kind, lambda: (values * counted.astype(float), counted.astype(float)))
