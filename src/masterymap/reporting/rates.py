"""Rates and means with their 90% intervals, for any unit: pooled rates of mastery, and shares of points."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from markupsafe import Markup

from masterymap.reporting.charts import format_interval
from masterymap.reporting.results import AssessmentResults, factorize_texts

# The columns that name a unit at each level.
_KEY_COLUMNS = {
    "all": [],
    "district": ["district_id"],
    "school": ["school_id"],
    "class": ["school_id", "class_id"],
    "no_class": ["school_id"],
    "group": ["variable", "value"],
    "district_group": ["district_id", "variable", "value"],
    "school_group": ["school_id", "variable", "value"],
}
_Z90 = 1.6449
_SIGNIFICANCE_Z = 2.326  # Two-sided, at the 2% level.
MIN_REPORTED_GAP = 0.01
_DIRECTION_MARKS = {
    1: ' <span class="good" role="img" aria-label="higher">▲</span>',
    0: "",
    -1: ' <span class="bad" role="img" aria-label="lower">▼</span>',
}

type UnitTables = dict[tuple[str, ...], np.ndarray]
"""For each unit's key, a row per column with `n`, `rate`, `low`, `high` and `error`."""

type ColumnKind = Literal["rate", "share", "mean"]
"""A `rate` is top-coded outside its school, and a `mean` is not a proportion."""


class RateEstimate(NamedTuple):
    n: int
    rate: float
    low: float
    high: float
    error: float
    """The standard error for comparing units. It also counts the sampling of who is in the unit, which a
    pooled interval leaves out: that is for the share of these very students."""
    bound: str = ""
    """≥ or ≤ where `rate` is only a bound."""

    @property
    def percent(self) -> str:
        return f"{self.bound}{100 * self.rate:z.0f}%"

    def top_code(self) -> RateEstimate:
        """A rate of all or none would speak of each student, so it reads the same as all but one, or one."""
        edge = math.ceil(100 * min(1.5 / self.n, 0.5)) / 100
        if edge <= self.rate <= 1 - edge:
            return self
        error = 0.5 / math.sqrt(self.n)
        if self.rate > 1 - edge:
            return RateEstimate(self.n, 1 - edge, 1 - edge, 1, error, "≥")
        return RateEstimate(self.n, edge, 0, edge, error, "≤")

    def compare_to(self, other: RateEstimate | None) -> int:
        """Return 1 if significantly higher than `other`, -1 if significantly lower, and otherwise 0."""
        if other is None:
            return 0
        gap = self.rate - other.rate
        threshold = max(_SIGNIFICANCE_Z * math.hypot(self.error, other.error), MIN_REPORTED_GAP)
        return (gap > threshold) - (gap < -threshold)

    def overlaps(self, other: RateEstimate) -> bool:
        return self.low <= other.high and other.low <= self.high

    def format_percent(self, other: RateEstimate | None = None) -> str:
        """Return the markup `62% ▲`, marked against `other`."""
        return f"<b>{self.percent}</b>{_DIRECTION_MARKS[self.compare_to(other)]}"

    def format_figure(self, other: RateEstimate | None = None) -> str:
        """Return the markup `62% ▲ 55–70`, marked against `other`."""
        if self.bound:
            return self.format_percent(other)
        low, high = math.floor(100 * self.low + 1e-9), math.ceil(100 * self.high - 1e-9)
        return f"{self.format_percent(other)} <small>{low}–{high}</small>"

    def format_picture(self, other: RateEstimate | None = None) -> str:
        """Return the markup of the estimate on its interval, with a tick at `other`."""
        return format_interval(self.rate, self.low, self.high, other.rate if other else None)

    def render_figure(self, other: RateEstimate | None = None) -> Markup:
        """Return `format_figure` for a template."""
        return Markup(self.format_figure(other))

    def render_picture(self, other: RateEstimate | None = None) -> Markup:
        """Return `format_picture` for a template."""
        return Markup(self.format_picture(other))


type RateRow = list[RateEstimate | None]
"""A unit's estimate in each column: None where nobody was tested."""


class RatioColumn(NamedTuple):
    """A figure that is one sum over a unit's students divided by another."""

    kind: ColumnKind
    load: Callable[[], tuple[np.ndarray, np.ndarray]]
    """Returns each student's numerator and denominator. A denominator of 0 leaves the student out."""

    @classmethod
    def from_arrays(cls, kind: ColumnKind, numerator: np.ndarray, denominator: np.ndarray) -> RatioColumn:
        """Return a column whose values are in memory already."""
        return cls(kind, lambda: (numerator, denominator))


class RateTable:
    """One measure's estimates for every unit. A level is computed when it is first needed."""

    def __init__(
        self,
        kinds: Sequence[ColumnKind],
        load_level: Callable[[str], UnitTables],
        select_counted: Callable[[int], np.ndarray],
    ) -> None:
        """
        Args:
            kinds: The kind of each column.
            load_level: Returns the estimates of a level's units.
            select_counted: Returns True for each student whom the column at an index is computed from.
        """
        self.kinds, self.get_units, self.select_counted = kinds, cache(load_level), select_counted

    def get_row(self, level: str, *key: str) -> RateRow:
        """Return the estimates of the unit `key` at `level`, unsuppressed."""
        table = self.get_units(level).get(key)
        if table is None:
            return [None] * len(self.kinds)
        return [
            RateEstimate(int(n), rate, low, high, error) if n > 0 and not math.isnan(rate) else None
            for n, rate, low, high, error in table.tolist()
        ]


def read_pooled_rates(results: AssessmentResults, measure: str, skills: list[str] | None = None) -> RateTable:
    """Return the rates of `scores/rates.parquet`.

    Args:
        results: The assessment.
        measure: `mastery` or `fluent`.
        skills: The columns, by default the assessment's own skills.
    """
    columns = skills or results.skills
    reported = list(compress(results.skills, results.timed)) if measure == "fluent" else columns

    def load_level(level: str) -> UnitTables:
        filters = [("level", "==", level), ("measure", "==", measure)]
        names = [*_KEY_COLUMNS[level], "skill", "n", "rate", "low", "high"]
        rates = pd.read_parquet(results.paths.rates, columns=names, filters=filters, use_threads=False)
        rates = rates[rates["skill"].isin(reported)]
        unit, keys = _factorize_units(rates, _KEY_COLUMNS[level])
        table = np.zeros((len(keys), len(columns), 4))
        skill = pd.Index(columns).get_indexer(rates["skill"])
        table[unit, skill] = rates[["n", "rate", "low", "high"]].to_numpy(float, na_value=np.nan)
        return dict(zip(keys, _append_standard_error(table, add_sampling=True), strict=True))

    return RateTable(["rate"] * len(columns), load_level, lambda index: results.possible[:, index] > 0)


class RatioEstimator:
    """Builds tables of ratios over one assessment's students, and shares the units' indices among them."""

    def __init__(self, results: AssessmentResults) -> None:
        self._results = results
        self._get_partitions = cache(self._list_partitions)

    def build_table(self, columns: Sequence[RatioColumn]) -> RateTable:
        """Return the table that has `columns`."""

        def load_level(level: str) -> UnitTables:
            partitions = self._get_partitions(level)
            tables = [np.zeros((len(keys), len(columns), 4)) for _, keys in partitions]
            for index, column in enumerate(columns):
                numerator, denominator = column.load()
                estimate = estimate_mean if column.kind == "mean" else estimate_point_share
                for table, (unit, keys) in zip(tables, partitions, strict=True):
                    table[:, index] = estimate(numerator, denominator, unit, len(keys))
            return {
                key: rows
                for table, (_, keys) in zip(tables, partitions, strict=True)
                for key, rows in zip(keys, _append_standard_error(table, add_sampling=False), strict=True)
            }

        return RateTable([column.kind for column in columns], load_level, lambda i: columns[i].load()[1] > 0)

    def _list_partitions(self, level: str) -> list[tuple[np.ndarray, list[tuple[str, ...]]]]:
        """Return each student's unit and the units' keys: once, or once for each demographic variable."""
        students = self._results.students
        if "variable" not in _KEY_COLUMNS[level]:
            return [_factorize_units(students, _KEY_COLUMNS[level])]
        partitions = []
        for variable in self._results.groups:
            unit, keys = _factorize_units(students, [*_KEY_COLUMNS[level][:-2], variable])
            partitions.append((unit, [(*key, variable, value) for *key, value in keys]))
        return partitions


def estimate_point_share(
    earned: np.ndarray, possible: np.ndarray, unit: np.ndarray, unit_count: int
) -> np.ndarray:
    """Return n, share, low and high for each unit.

    A student's points are not independent, so the interval is Wilson's on an effective number of points
    (Korn & Graubard 1998): that which gives the ratio estimator's variance.

    Args:
        earned: Each student's points.
        possible: Each student's points possible.
        unit: Each student's unit, from 0 to `unit_count - 1`.
        unit_count: The number of units.
    """
    n, points, share, variance = _estimate_ratio(earned, possible, unit, unit_count)
    with np.errstate(divide="ignore", invalid="ignore"):
        effective = np.minimum(share * (1 - share) / variance, points)
        return np.column_stack([n, share, *compute_wilson_interval(share, np.fmax(effective, n))])


def estimate_mean(values: np.ndarray, counted: np.ndarray, unit: np.ndarray, unit_count: int) -> np.ndarray:
    """Return n, mean, low and high for each unit. `values` is 0 where `counted` is."""
    n, _, mean, variance = _estimate_ratio(values, counted, unit, unit_count)
    half_width = _Z90 * np.sqrt(variance)
    return np.column_stack([n, mean, mean - half_width, mean + half_width])


def compute_wilson_interval(share: np.ndarray, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the ends of Wilson's 90% interval for `share` out of `trials`."""
    spread = _Z90**2 / trials
    center = (share + spread / 2) / (1 + spread)
    half_width = np.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return np.clip(center - half_width, 0, share), np.clip(center + half_width, share, 1)


def get_student_counts(row: RateRow) -> list[int]:
    """Return the number of students in each column of `row`."""
    return [rate.n if rate else 0 for rate in row]


def _estimate_ratio(
    numerator: np.ndarray, denominator: np.ndarray, unit: np.ndarray, unit_count: int
) -> tuple[np.ndarray, ...]:
    """Return each unit's student count, summed denominator, ratio, and that ratio's variance."""

    def sum_by_unit(values: np.ndarray) -> np.ndarray:
        return np.bincount(unit, values, unit_count)

    n, total = sum_by_unit(denominator > 0), sum_by_unit(denominator)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = sum_by_unit(numerator) / total
        variance = sum_by_unit((numerator - ratio[unit] * denominator) ** 2) / total**2 * n / (n - 1)
        # The variance is itself an estimate: this is Student's t to first order in 1 / (n - 1).
        return n, total, ratio, variance * (1 + (_Z90**2 + 1) / (4 * (n - 1))) ** 2


def _append_standard_error(table: np.ndarray, add_sampling: bool) -> np.ndarray:
    """Append `RateEstimate.error` to n, rate, low and high. A ratio's interval has the sampling already."""
    n, rate, low, high = np.moveaxis(table, -1, 0)
    variance = ((high - low) / (2 * _Z90)) ** 2
    if add_sampling:
        # Agresti and Coull's two successes and two failures keep a small unit at 0% from seeming certain.
        adjusted = (n * rate + 2) / (n + 4)
        variance += adjusted * (1 - adjusted) / np.maximum(n, 1)
    return np.dstack([table, np.sqrt(variance)])


def _factorize_units(frame: pd.DataFrame, columns: list[str]) -> tuple[np.ndarray, list[tuple[str, ...]]]:
    """Return each row's unit, and each unit's key. A missing value is the empty string."""
    unit, key_columns = np.zeros(len(frame), np.int64), []
    for column in columns:
        codes, values = factorize_texts(frame[column] if column in frame else pd.Series("", frame.index))
        unit = pd.factorize(unit * len(values) + codes)[0]
        key_columns.append((codes, values))
    rows = np.zeros(unit.max(initial=-1) + 1, np.int64)
    rows[unit] = np.arange(len(unit))
    keys = zip(*(values[codes[rows]].tolist() for codes, values in key_columns), strict=True)
    return unit, list(keys) if columns else [()]
