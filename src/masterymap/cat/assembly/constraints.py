"""A blueprint's constraints as rows: `lower <= rows @ x <= upper`.

`x` has a 0 or 1 for each item and then for each passage. The test's length is not one of the rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from masterymap.config.cat import Blueprint, PassageSettings
from masterymap.errors import InputError, raise_input_errors
from masterymap.io.headers import normalize_header
from masterymap.numerics.arrays import Booleans, Floats, Integers
from masterymap.text import format_name_list

FEASIBILITY_TOLERANCE = 1e-7
"""By how much a row may miss its bound: rounding, in rows whose largest entry is 1."""


class _ConstraintRow(NamedTuple):
    name: str
    entries: Floats
    lower: float
    upper: float


@dataclass(frozen=True, eq=False)
class AssemblyConstraints:
    names: tuple[str, ...]
    """What each row is called in messages. Rows that state one constraint share a name."""
    rows: Floats
    lower: Floats
    upper: Floats
    passage: Integers
    """For each item, its passage's index in `x`, or -1."""
    partitions: tuple[Integers, ...] | None
    """Where all rows are bounds on at most two columns: for each column, each item's row, or -1."""

    def drop_all(self) -> AssemblyConstraints:
        """The same items, unconstrained."""
        return AssemblyConstraints((), self.rows[:0], self.lower[:0], self.upper[:0], self.passage, ())

    def drop(self, name: str) -> AssemblyConstraints:
        """The constraints without the rows called `name`."""
        kept = np.array([other != name for other in self.names])
        names = tuple(other for other in self.names if other != name)
        return replace(
            self,
            names=names,
            rows=self.rows[kept],
            lower=self.lower[kept],
            upper=self.upper[kept],
            partitions=None,
        )

    def find_violations(self, tests: NDArray[np.integer]) -> Booleans:
        """Whether each of `tests` (a row of item indexes, padded with -1) violates a constraint."""
        passages = np.sort(np.where(tests >= 0, self.passage[tests], -1), axis=1)
        passages[:, 1:][passages[:, 1:] == passages[:, :-1]] = -1
        selected = np.hstack([tests, passages]) if self.passage.max() >= 0 else tests
        violating = np.zeros(len(tests), dtype=bool)
        for row, lower, upper in zip(self.rows, self.lower, self.upper, strict=True):
            totals = np.append(row, 0.0)[selected].sum(axis=1)
            violating |= (totals < lower - FEASIBILITY_TOLERANCE) | (totals > upper + FEASIBILITY_TOLERANCE)
        return violating


def build_constraints(blueprint: Blueprint, attributes: pd.DataFrame) -> AssemblyConstraints:
    """The rows of `blueprint`. `attributes` has a row per item, by id. One InputError names every error."""
    problems: list[str] = []
    bound_groups = [
        _build_bound_rows(name, bounds, attributes, problems) for name, bounds in blueprint.bounds.items()
    ]
    rows = [row for group in bound_groups for row in group]
    rows += _build_sum_rows(blueprint, attributes, problems)
    rows += _build_enemy_rows(blueprint, attributes, problems)
    passage = np.full(len(attributes), -1)
    if (
        blueprint.passages
        and (labels := _find_column(blueprint.passages.column, attributes, problems)) is not None
    ):
        passage = _index_passages(labels)
        rows += _build_passage_rows(blueprint.passages, passage)
    raise_input_errors(InputError(f"cat: {problem}") for problem in problems)
    table = np.zeros((len(rows), max(len(attributes), passage.max() + 1)))
    for entries, row in zip(table, rows, strict=True):
        entries[: len(row.entries)] = row.entries
    is_partitioned = (
        len(bound_groups) <= 2 and len(rows) == sum(map(len, bound_groups)) and not blueprint.passages
    )
    return AssemblyConstraints(
        names=tuple(row.name for row in rows),
        rows=table,
        lower=np.array([row.lower for row in rows], dtype=float),
        upper=np.array([row.upper for row in rows], dtype=float),
        passage=passage,
        partitions=_build_partitions(bound_groups, len(attributes)) if is_partitioned else None,
    )


def _normalize_labels(values: pd.Series) -> NDArray[np.str_]:
    """Cells as text that matches however it was capitalized, or saved as 2.0 for 2."""
    text = values.astype("string").fillna("").str.strip().str.casefold()
    return text.str.replace(r"^(\d+)\.0$", r"\1", regex=True).to_numpy(dtype=str)


def _match_label(name: str, values: pd.Series) -> Booleans:
    return _normalize_labels(values) == _normalize_labels(pd.Series([name]))[0]


def _suggest_name(name: str, known: pd.Series) -> str:
    names = [text for text in known.dropna().astype(str).unique() if text]
    if nearest := get_close_matches(name, names, n=1, cutoff=0.7):
        return f"Did you mean `{nearest[0]}`?"
    return (
        f"There are: {format_name_list(names)}."
        if names
        else "There are none: add them to the `items` table."
    )


def _find_column(name: str, attributes: pd.DataFrame, problems: list[str]) -> pd.Series | None:
    headers = pd.Series(attributes.columns)
    found = np.flatnonzero([normalize_header(str(header)) == normalize_header(name) for header in headers])
    if len(found):
        return attributes.iloc[:, found[0]]
    problems.append(f"the items have no column `{name}`. {_suggest_name(name, headers)}")
    return None


def _build_bound_rows(
    name: str, bounds: dict[str, tuple[int, int]], attributes: pd.DataFrame, problems: list[str]
) -> list[_ConstraintRow]:
    values = _find_column(name, attributes, problems)
    if values is None:
        return []
    rows, bounded = [], np.zeros(len(values), dtype=bool)
    for value, (lower, upper) in bounds.items():
        members = _match_label(value, values)
        if not members.any():
            problems.append(f"no item has `{value}` as its {name}. {_suggest_name(value, values)}")
        if (members & bounded).any():
            problems.append(f"`bounds` names the {name} `{value}` twice. Remove one.")
        bounded |= members
        label = f"{lower} to {upper} items with {name} {value} (the bank has {members.sum()})"
        rows.append(_ConstraintRow(label, members.astype(float), lower, upper))
    return rows


def _build_sum_rows(
    blueprint: Blueprint, attributes: pd.DataFrame, problems: list[str]
) -> Iterator[_ConstraintRow]:
    for name, (lower, upper) in blueprint.sums.items():
        values = _find_column(name, attributes, problems)
        if values is None:
            continue
        numbers = pd.to_numeric(values, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
        if len(missing := attributes.index[~np.isfinite(numbers)]):
            problems.append(
                f"`sums` needs a number as every item's {name}. Add one for {format_name_list(missing)}."
            )
            continue
        scale = np.abs(numbers).max() or 1.0
        yield _ConstraintRow(
            f"{name} adding up to {lower:g} to {upper:g}", numbers / scale, lower / scale, upper / scale
        )


def _build_enemy_rows(
    blueprint: Blueprint, attributes: pd.DataFrame, problems: list[str]
) -> Iterator[_ConstraintRow]:
    ids = attributes.index.to_series()
    normalized = _normalize_labels(ids)
    for group in blueprint.enemies:
        members = np.zeros(len(ids))
        for item, key in zip(group, _normalize_labels(pd.Series(group)), strict=True):
            found = (ids == item).to_numpy() if item in ids.index else normalized == key
            if found.sum() != 1:
                problems.append(f"`enemies` names `{item}`, which is not an item. {_suggest_name(item, ids)}")
            members[found] = 1
        yield _ConstraintRow(f"at most one of {format_name_list(group)}", members, 0, 1)


def _index_passages(labels: pd.Series) -> Integers:
    normalized = _normalize_labels(labels)
    indexes = np.full(len(labels), -1)
    indexes[normalized != ""] = len(labels) + np.unique(normalized[normalized != ""], return_inverse=True)[1]
    return indexes


def _build_passage_rows(rules: PassageSettings, passage: Integers) -> Iterator[_ConstraintRow]:
    items, width = len(passage), max(len(passage), int(passage.max()) + 1)
    if rules.count:
        used = (np.arange(width) >= items).astype(float)
        yield _ConstraintRow(f"{rules.count[0]} to {rules.count[1]} passages", used, *rules.count)
    for index in range(items, width):
        members = np.append(passage == index, np.zeros(width - items))
        used, size = (np.arange(width) == index).astype(float), members.sum()
        lower, upper = rules.items or (1, size)
        name = (
            f"{lower} to {upper} items from each passage" if rules.items else "each passage’s items together"
        )
        yield _ConstraintRow(name, members - max(lower, 1) * used, 0, size)
        yield _ConstraintRow(name, members - min(upper, size) * used, -size, 0)


def _build_partitions(bound_groups: list[list[_ConstraintRow]], items: int) -> tuple[Integers, ...]:
    partitions, number = [], 0
    for group in bound_groups:
        indexes = np.full(items, -1)
        for row in group:
            indexes[row.entries > 0] = number
            number += 1
        partitions.append(indexes)
    return tuple(partitions)
