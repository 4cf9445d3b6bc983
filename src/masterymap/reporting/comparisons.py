"""Units side by side, suppressed before any template sees them."""

import math
from collections import defaultdict
from functools import cache, cached_property
from itertools import permutations
from statistics import NormalDist
from typing import Literal, NamedTuple

from masterymap.reporting.names import build_sort_key
from masterymap.reporting.rates import MIN_REPORTED_GAP, RateEstimate, RateRow, RateTable, get_student_counts
from masterymap.reporting.suppression import DisclosureControl, PublishedCells, suppress_partition

type Cell = RateEstimate | Literal["masked"] | None

# The clean stage writes the common home languages as ISO 639-1 codes.
_LANGUAGE_NAMES = {
    "en": "English", "es": "Spanish", "vi": "Vietnamese", "zh": "Chinese", "ar": "Arabic",
    "ur": "Urdu", "ko": "Korean", "hi": "Hindi", "fr": "French",
}  # fmt: skip
_VARIABLE_NAMES = {"ethnicity_race": "race or ethnicity"}
_GROUP_LEVELS = {"all": "group", "district": "district_group", "school": "school_group"}


class ComparisonRow(NamedTuple):
    """A row of a side-by-side table."""

    name: str
    cells: list[Cell]
    link: str | None = None
    detail: str = ""
    """Printed small after the name and searched with it: a campus number, or a class's teachers."""
    count_hidden: bool = False
    student_count: int = 0
    """The number tested, for a row that may have no estimate."""

    @property
    def n(self) -> int | None:
        """The number tested. It is withheld with any of the row's figures."""
        if self.count_hidden or "masked" in self.cells:
            return None
        return max(
            (cell.n for cell in self.cells if isinstance(cell, RateEstimate)), default=self.student_count
        )


class ReferenceUnit(NamedTuple):
    name: str
    phrase: str
    row: RateRow


class GroupGap(NamedTuple):
    variable: str
    skill: int
    lower: ComparisonRow
    higher: ComparisonRow
    size: float


class UnitComparisons:
    """One measure, as it may be shown inside a school and outside it."""

    def __init__(
        self,
        rates: RateTable,
        control: DisclosureControl,
        *,
        last_is_total: bool = False,
        within: PublishedCells | None = None,
    ) -> None:
        """
        Args:
            rates: The unsuppressed estimates.
            control: Chooses the cells that are published outside a school.
            last_is_total: The last column is the sum of the others, so it is withheld with any of them.
            within: Units outside this set are withheld too: that of the total that these columns add up to.
        """
        self.rates, self._control = rates, control
        self._last_is_total, self._within = last_is_total, within
        self._get_variables = cache(self._list_variables)
        self._get_whole_row = cache(self._build_whole_row)

    def get_own_row(self, level: str, *key: str) -> RateRow:
        """Return a school's or a class's estimates, for that school's own pages only."""
        return self.rates.get_row(level, *key)

    def get_public_row(self, level: str, *key: str) -> list[Cell]:
        """Return the cells of the unit `key` at `level`, for a page that is seen outside its school."""
        published = self._group_cells if level.endswith("group") else self._unit_cells
        cell_key = (level, *key)
        # The rates of an only district are stored under everybody's level.
        if level.startswith("district") and self._control.district_count == 1:
            level, key = "group" if key[1:] else "all", key[1:]
        row = self._top_code(self.rates.get_row(level, *key))
        return [
            "masked" if rate and cell_key not in cells else rate
            for rate, cells in zip(row, published, strict=True)
        ]

    def find_withheld_totals(self) -> list[bool]:
        """Return True for each column whose figure of all students is suppressed."""
        return [
            ("all",) not in cells and bool(self.rates.select_counted(index).any())
            for index, cells in enumerate(self._unit_cells)
        ]

    def get_whole_row(self, level: str, *key: str) -> RateRow:
        """Return `get_public_row` of a district or of everybody, with None for each masked cell."""
        return self._get_whole_row(level, *key)

    def get_reference(self, district_id: str, school_id: str) -> ReferenceUnit | None:
        """Return the next larger published unit that holds students of other schools."""
        own_count = self._control.count_students("school", school_id)
        for name, phrase, unit in (
            *([("District", "the district", ("district", district_id))] if district_id else []),
            ("All schools", "all schools", ("all",)),
        ):
            if self._control.count_students(*unit) > own_count and any(row := self.get_whole_row(*unit)):
                return ReferenceUnit(name, phrase, row)
        return None

    def get_group_tables(self, level: str, *key: str) -> dict[str, list[ComparisonRow]]:
        """Return the demographic groups of everybody, a district or a school, by variable.

        Args:
            level: `all`, `district` or `school`. A school's tables are for that school's own pages only.
            key: The district's or the school's id.
        """
        if level == "district" and self._control.district_count == 1:
            level, key = "all", ()
        group_level = _GROUP_LEVELS[level]
        tables = {}
        for variable, values in self._get_variables(group_level).get(key, {}).items():
            if level == "school":
                rows = self._suppress_school_groups(key[0], variable, values)
            else:
                rows = [self.get_public_row(group_level, *key, variable, value) for value in values]
            if len(rows) > 1 and any(isinstance(cell, RateEstimate) for row in rows for cell in row):
                names = [_LANGUAGE_NAMES.get(v, v) for v in values] if variable == "home_language" else values
                tables[_VARIABLE_NAMES.get(variable, variable).replace("_", " ").capitalize()] = list(
                    map(ComparisonRow, names, rows, strict=False)
                )
        return tables

    @cached_property
    def _unit_cells(self) -> list[PublishedCells]:
        counted = map(self.rates.select_counted, range(len(self.rates.kinds)))
        columns = list(map(self._control.select_units, counted))
        if self._within is not None:
            columns = list(map(cache(self._within.intersection), columns))
        return self._restrict_total(columns)

    @cached_property
    def _group_cells(self) -> list[PublishedCells]:
        counted = map(self.rates.select_counted, range(len(self.rates.kinds)))
        return self._restrict_total(list(map(self._control.select_groups, counted)))

    def _restrict_total(self, columns: list[PublishedCells]) -> list[PublishedCells]:
        return [*columns[:-1], frozenset.intersection(*columns)] if self._last_is_total else columns

    def _build_whole_row(self, level: str, *key: str) -> RateRow:
        return [cell if isinstance(cell, RateEstimate) else None for cell in self.get_public_row(level, *key)]

    def _suppress_school_groups(self, school_id: str, variable: str, values: list[str]) -> list[list[Cell]]:
        rows = [self.rates.get_row("school_group", school_id, variable, value) for value in values]
        totals = get_student_counts(self.rates.get_row("school", school_id))
        hidden = [
            suppress_partition(counts, self._control.min_group, total - sum(counts))
            for total, *counts in zip(totals, *map(get_student_counts, rows), strict=True)
        ]
        return [
            [
                "masked" if column[index] else rate
                for rate, column in zip(self._top_code(row), hidden, strict=True)
            ]
            for index, row in enumerate(rows)
        ]

    def _top_code(self, row: RateRow) -> RateRow:
        return [
            rate.top_code() if rate and kind == "rate" else rate
            for rate, kind in zip(row, self.rates.kinds, strict=True)
        ]

    def _list_variables(self, level: str) -> dict[tuple[str, ...], dict[str, list[str]]]:
        variables: dict[tuple[str, ...], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        get_sort_key = cache(build_sort_key)
        units = sorted(self.rates.get_units(level), key=lambda unit: (unit[-2], get_sort_key(unit[-1])))
        for *key, variable, value in units:
            if value:
                variables[tuple(key)][variable].append(value)
        return variables


def find_significant_gaps(groups: dict[str, list[ComparisonRow]], skill_count: int) -> list[GroupGap]:
    """Return each variable's widest significant gap in the first `skill_count` columns of `groups`.

    A page holds dozens of comparisons, so the 10% risk of a false gap is shared among them (Bonferroni).
    """
    pairs = [
        (high.rate - low.rate, math.hypot(low.error, high.error), variable, skill, lower, higher)
        for variable, rows in groups.items()
        for lower, higher in permutations(rows, 2)
        for skill, (low, high) in enumerate(zip(lower.cells[:skill_count], higher.cells, strict=False))
        if isinstance(low, RateEstimate) and isinstance(high, RateEstimate)
    ]
    critical_z = NormalDist().inv_cdf(1 - 0.1 / max(len(pairs), 1))
    significant = [
        GroupGap(variable, skill, lower, higher, size)
        for size, error, variable, skill, lower, higher in pairs
        if size > max(critical_z * error, MIN_REPORTED_GAP)
    ]
    widest = {gap.variable: gap for gap in sorted(significant, key=lambda gap: gap.size)}
    return sorted(widest.values(), key=lambda gap: -gap.size)
