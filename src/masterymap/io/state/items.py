"""The items of a state test, combined with an items table and matched to a Q-matrix."""

from pathlib import Path

import pandas as pd

from masterymap.errors import InputError, raise_input_errors
from masterymap.io.answers.grid import build_missing_skill_error
from masterymap.io.ids import fold_name, match_names
from masterymap.io.items import merge_item_metadata, read_items
from masterymap.io.state.essay import (
    ESSAY_ID,
    find_skipped_number,
    has_essay_item,
    insert_essay,
    locate_essay,
)
from masterymap.io.state.identity import StateTest
from masterymap.text import pluralize

_ESSAY_ALIASES = (ESSAY_ID, "ecr")


def describe_items(
    test: StateTest, has_essay_scores: bool, path: Path | None = None, qmatrix_ids: list[str] | None = None
) -> pd.DataFrame:
    """Return the items of `test` in test order. Apart from the essay, they are those of `test.form`.

    `attrs["state_categories"]` of the result tells whether the categories are the state's own.

    Args:
        test: The test.
        has_essay_scores: Whether its records have essay scores. If not, the essay is omitted.
        path: An items table, such as the state's answer key. Its numbering of the items is adopted.
        qmatrix_ids: The Q-matrix's item ids. If they skip the essay's number, that numbering is adopted.
    """
    items = test.form.build_item_table()
    table = read_items(path) if path else None
    if has_essay_item(test):
        number, essay_id = (
            locate_essay(items, table, path.name) if path and table is not None else (None, None)
        )
        if table is not None and essay_id is not None:
            # A key gives the essay's rubric, whose top score is half of its points.
            table.loc[essay_id, ["key", "points"]] = ["", 0]
        if number is None and qmatrix_ids:
            number = find_skipped_number(items, qmatrix_ids)
            if number and table is not None and path:
                raise InputError(
                    "numbers the items by their position in the state's file, but the Q-matrix counts the "
                    "essay as the state's key does. Number both alike.",
                    path.name,
                )
        is_numbered = (
            essay_id is not None and number is not None and bool(match_names([essay_id], [str(number)]))
        )
        items = insert_essay(items, number, None if is_numbered else essay_id or ESSAY_ID)
    state_items = items
    if path and table is not None:
        items = merge_item_metadata(items, table, path.name, scored=True).assign(essay=items["essay"])
    is_essay, is_unchanged = items["essay"], items["category"] == state_items["category"]
    # An essay that a table of the user's own categories does not list belongs to none of them.
    is_unassigned = (
        table is not None and not is_unchanged.all() and not match_names(items.index[is_essay], table.index)
    )
    if not has_essay_scores or is_unassigned:
        items = items[~is_essay]
    items.attrs["state_categories"] = bool(is_unchanged.all())
    return items


def drop_ignored_items(items: pd.DataFrame, ignore: list[str]) -> pd.DataFrame:
    """Return `items` without those in the setting `ignore`, in which `essay` names the essay under any id."""
    ignores_essay = any(fold_name(name) in _ESSAY_ALIASES for name in ignore)
    return items[
        ~(items.index.isin(list(match_names(items.index, ignore))) | (items["essay"] & ignores_essay))
    ]


def match_qmatrix_items(items: pd.DataFrame, qmatrix_ids: list[str], source: str) -> dict[str, str]:
    """Return the Q-matrix's id for each of `items`. Only the essay may be absent from the Q-matrix.

    Args:
        items: The test's items, less ignored ones.
        qmatrix_ids: The Q-matrix's item ids.
        source: The file to name in messages.
    """
    matches = match_names(items.index, qmatrix_ids)
    essays = list(items.index[items["essay"]])
    aliases = [item for item in qmatrix_ids if fold_name(item) in _ESSAY_ALIASES]
    if essays and aliases and essays[0] not in matches:
        matches[essays[0]] = aliases[0]
    errors = []
    numbered = items.index.drop([item for item in essays if not item.isdecimal()])
    hint = (
        " The state's key counts the essay as an item and its data file does not: give the key as `items`, "
        "and number the Q-matrix as the key is."
    ) * bool(essays)
    if unknown := [item for item in qmatrix_ids if item not in matches.values()]:
        span = f", whose items are {numbered[0]} to {numbered[-1]}" if len(numbered) else ""
        errors.append(
            InputError(
                f"{pluralize('item', unknown, 'is')} in the Q-matrix but not on this test{span}. Fix the id "
                f"or remove the row.{hint}",
                source,
            )
        )
    if unassigned := [item for item in items.index if item not in matches and item not in essays]:
        errors.append(InputError(f"{build_missing_skill_error(unassigned, source)}{hint}"))
    raise_input_errors(errors)
    return matches
