"""Combines what the tables of answers and the items table say about each item."""

import numpy as np
import pandas as pd

from masterymap.errors import InputError
from masterymap.io.answers.grid import ItemCells, ResponseGrid
from masterymap.io.answers.options import normalize_option
from masterymap.io.ids import fold_name
from masterymap.io.items import merge_item_metadata, normalize_item_table
from masterymap.io.limits import MAX_ITEM_SCORE
from masterymap.io.records import ResponseRecords
from masterymap.io.sheets.listings import is_null, parse_number
from masterymap.numerics.arrays import Booleans
from masterymap.text import pluralize

_DESCRIPTIONS = {"max_score": "worth", "text": "question text"}


def build_item_table(
    records: ResponseRecords,
    grids: list[ResponseGrid],
    kept: list[Booleans],
    table: pd.DataFrame | None,
    table_name: str,
) -> pd.DataFrame:
    """Return `records.items` with its attributes filled in, and add any warning to `records`.

    The items table overrides the answers' files, except for a worth that a file's own scores depend on.

    Args:
        records: The stacked records.
        grids: Each file.
        kept: For each grid, a mask of its selected records.
        table: The result of `read_items`, if there is an items table.
        table_name: That table's file name.
    """
    columns = {
        name: dict.fromkeys(records.items.index, "")
        for name in ("key", "standard", "category", "readiness", "max_score")
    }
    for (item, attribute), value in _resolve_attributes(grids, kept).items():
        if attribute in columns and item in columns[attribute]:
            columns[attribute][item] = value
    max_scores = [
        _parse_max_score(item, text, grids[0].name) for item, text in columns.pop("max_score").items()
    ]
    own = records.items.assign(
        **{name: list(values.values()) for name, values in columns.items()}, max_score=max_scores
    )
    own = normalize_item_table(own)
    if table is None:
        return own.assign(is_worth_exported=own["max_score"] > 0)
    items = merge_item_metadata(own, table, table_name, scored=False)
    is_scored = items.index.isin([item for grid in grids for item in grid.scores])
    is_fixed = is_scored & (own["max_score"] > 0)
    is_worth_exported = is_fixed | ((own["max_score"] > 0) & (items["max_score"] == own["max_score"]))
    items["max_score"] = items["max_score"].mask(is_fixed, own["max_score"])
    is_changed = (own["key"] != "") & (own["key"].map(normalize_option) != items["key"].map(normalize_option))
    # An export may spell out an answer whose letter the table gives. A long table's responses are rescored.
    is_comparable = own["key"].str.fullmatch("[A-K]") & any(grid.is_wide for grid in grids)
    if len(rescored := items.index[is_changed & is_scored & is_comparable]):
        raise InputError(
            f"{pluralize('item', rescored, 'has')} another key than the one that {grids[0].name} was scored "
            "with. If the export's key is wrong, regrade the quiz and export it again. Otherwise clear the "
            "`key` here.",
            table_name,
        )
    if len(changed := items.index[is_changed & ~is_scored]):
        records.warnings.append(
            f"{pluralize('Item', changed, 'has')} another key in {table_name} than in the answers. "
            f"The key of {table_name} is used."
        )
    return items.assign(is_worth_exported=is_worth_exported)


def _resolve_attributes(grids: list[ResponseGrid], kept: list[Booleans]) -> dict[tuple[str, str], str]:
    """Return the one value that the selected records have for each item and attribute."""
    resolved: dict[tuple[str, str], tuple[str, str]] = {}
    varying = set()
    for grid, rows in zip(grids, kept, strict=True):
        for (item, attribute), cells in grid.attributes.items() if rows.any() else ():
            for value in [cells] if isinstance(cells, str) else _list_values(cells, rows):
                if is_null(value):
                    continue
                first, first_name = resolved.setdefault((item, attribute), (value, grid.name))
                if _fold(value) == _fold(first):
                    continue
                # Within a file, shuffled options and calculated questions give each student their own key.
                if attribute == "key" and item in grid.scores and (first_name == grid.name or len(value) > 1):
                    varying.add((item, attribute))
                    continue
                where = (
                    "some records than in others"
                    if first_name == grid.name
                    else f"this file than in {first_name}"
                )
                raise InputError(
                    f"item {item} has another {_DESCRIPTIONS.get(attribute, attribute)} in {where}, so they "
                    "seem to be different tests or versions. Give each its own assessment.",
                    grid.name,
                )
    return {key: value for key, (value, _) in resolved.items() if key not in varying}


def _list_values(cells: ItemCells, rows: Booleans) -> list[str]:
    return [cells.values[code] for code in pd.unique(cells.codes[rows]).tolist() if code >= 0]


def _fold(value: str) -> object:
    number = parse_number(value)
    return fold_name(value) if number is None else np.round(number, 6)


def _parse_max_score(item: str, text: str, source: str) -> float:
    max_score = parse_number(text) if text else 0.0
    if max_score is None or not 0 <= max_score <= MAX_ITEM_SCORE:
        raise InputError(f"the worth of item {item} must be a number from 0 to {MAX_ITEM_SCORE}.", source)
    return max_score
