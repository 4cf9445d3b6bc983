"""Reads Q-matrices as people write them: a grid in either orientation or lists, by one rater or several."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from masterymap.errors import InputError
from masterymap.io import headers
from masterymap.io.files import get_single_source
from masterymap.io.ids import normalize_id
from masterymap.io.limits import check_assessment_size
from masterymap.io.sheets.columns import TextColumn
from masterymap.io.sheets.formats import read_sheet
from masterymap.io.sheets.listings import (
    find_duplicate_names,
    parse_boolean,
    parse_integer,
    read_unique_names,
    select_named_rows,
)
from masterymap.io.sheets.sheet import HeaderSpec, Sheet
from masterymap.qmatrix.lists import read_item_lists, read_skill_lists

_MAX_WEIGHT = 100
_ALIASES = {
    "item_id": headers.ITEM_ALIASES["item_id"],
    "skill": ["skill", "skills", "skillid", "attribute", "attributes", "skillname", "attributeid"],
    "items": ["items", "itemids", "questions", "itemnumbers", "questionnumbers"],
}
_SKILL_LIST_HEADER = re.compile(r"(primary|secondary|other|required)?(skill|attribute)s?(id|name)?\d?")
_NOTE_HEADER = re.compile(
    r"notes?|comments?|remarks?|rationale|description|text|stem|total|sum|count|points|maxpoints|key|category|standard"
)


def _is_header(header: list[str]) -> bool:
    # R and pandas leave the cell above the row names empty.
    has_no_corner = len(header) > 1 and headers.is_unnamed(header[0]) and bool(header[1])
    return bool(headers.locate_columns(header, _ALIASES)) or (has_no_corner and parse_integer(header[1]) != 0)


QMATRIX_HEADER = HeaderSpec(
    _is_header,
    "A Q-matrix needs a column `item_id`, a row for each item and a 0/1 column for each skill.",
    is_fallback_header=lambda header: sum(map(headers.is_question_number, header)) > 1,
)


def read_ratings(path: Path, weights: bool) -> dict[str, pd.DataFrame]:
    """Return each rater's matrix, indexed by item. A file without a `rater` column is one rater's.

    Args:
        path: The file.
        weights: Whether cells may be whole numbers above 1.
    """
    sheet = read_sheet(get_single_source(path), QMATRIX_HEADER)
    found = headers.locate_columns(sheet.header, _ALIASES | headers.RATER_ALIASES)
    if "items" in found and "item_id" not in found:
        if "skill" in found:
            sheet = select_named_rows(sheet, found["skill"], "skill", allow_totals=False)
            return {sheet.name: read_item_lists(sheet, found["skill"], found["items"])}
        found["item_id"] = found["items"]
    if _is_transposed(sheet, found):
        sheet, found = _transpose(sheet, found.get("skill", 0)), {"item_id": 0}
    # `number` may head the item ids or a skill, and `expert` the raters or a skill.
    if "item_id" not in found or (has_boolean_cells(sheet, found["item_id"]) and len(sheet.lines) > 1):
        found["item_id"] = 0
    sheet = select_named_rows(sheet, found["item_id"], "item")
    item_ids = sheet.columns[found["item_id"]]
    check_assessment_size(0, len(item_ids.values), sheet.name)
    if (
        "rater" in found
        and has_boolean_cells(sheet, found["rater"])
        and not find_duplicate_names(item_ids.tolist()).any()
    ):
        del found["rater"]
    if "rater" not in found:
        return {sheet.name: _read_matrix(sheet, found, weights)}
    raters = sheet.columns[found["rater"]]
    sheet.reject_rows(raters.equals(""), lambda _: "the row names no rater. Fill it in.")
    names = dict.fromkeys(raters.list_values())
    return {name: _read_matrix(sheet.select_rows(raters.equals(name)), found, weights) for name in names}


def _is_transposed(sheet: Sheet, found: dict[str, int]) -> bool:
    """Return whether the rows of `sheet` are skills and its columns items."""
    names = sheet.columns[0].list_values()
    if sum(map(headers.is_question_number, sheet.header)) > 1 + sum(map(headers.is_question_number, names)):
        return True
    if "item_id" in found or "rater" in found:
        return False
    if "skill" in found and not has_boolean_cells(sheet, found["skill"]):
        return True
    # Without a label in the corner, the longer side is the items, unless the rows are numbered.
    are_rows_numbered = all(headers.is_question_number(name) or name.isdigit() for name in names)
    return len(sheet.header) - 1 > len(sheet.lines) and not are_rows_numbered


def _transpose(sheet: Sheet, skill_index: int) -> Sheet:
    """Return `sheet` with a row for each item. Every row has the line number of the first skill."""
    sheet = select_named_rows(sheet, skill_index, "skill", allow_totals=False)
    sheet = sheet.select_rows(~sheet.columns[skill_index].matches("totals?"))
    skills = read_unique_names(sheet, skill_index, "skill")
    check_assessment_size(0, len(skills), sheet.name)
    indices = [
        index
        for index, name in enumerate(sheet.header)
        if index != skill_index
        and not _is_note(sheet, index)
        and not (
            headers.locate_columns([name], headers.SKILL_ALIASES) and not has_boolean_cells(sheet, index)
        )
    ]
    rows = [[sheet.header[index], *sheet.columns[index].tolist()] for index in indices]
    if not rows or not skills:
        raise InputError("has skills but no column for any item.", sheet.name)
    columns = [TextColumn.encode(pa.array(cells, pa.string())) for cells in zip(*rows, strict=True)]
    lines = np.full(len(rows), sheet.lines[0])
    return Sheet(sheet.name, ["item_id", *skills], columns, lines, np.zeros(len(rows), np.int64))


def _read_matrix(sheet: Sheet, found: dict[str, int], weights: bool) -> pd.DataFrame:
    others = [
        index for index in range(len(sheet.header)) if index not in (found["item_id"], found.get("rater"))
    ]
    lists = [
        index
        for index in others
        if _SKILL_LIST_HEADER.fullmatch(headers.normalize_header(sheet.header[index]))
        and not has_boolean_cells(sheet, index)
        and (index == found.get("skill") or not sheet.columns[index].matches(r"[\d.]*").all())
    ]
    if lists:
        marks = [index for index in others if index not in lists and has_boolean_cells(sheet, index)]
        return read_skill_lists(sheet, found["item_id"], lists, marks)
    skills = [index for index in others if not _is_note(sheet, index)]
    if not skills:
        raise InputError(
            "has no 0/1 column for any skill. For a table of categories, use `items`.", sheet.name
        )
    items = pd.Index(read_unique_names(sheet, found["item_id"], "item"), name="item_id", dtype="str")
    has_empty_cells = any(column.equals("")[sheet.surplus >= 0].any() for column in sheet.columns)
    if not has_empty_cells and any("0" in sheet.columns[index].list_values() for index in skills):
        sheet.reject_rows(
            sheet.surplus < 0, lambda _: "the row has fewer cells than the header. Fill in each 0 and 1."
        )
    cells = {
        normalize_id(sheet.header[index]): _parse_cells(sheet, index, items, weights) for index in skills
    }
    return pd.DataFrame(cells, index=items)


def has_boolean_cells(sheet: Sheet, index: int) -> bool:
    """Return whether every cell of column `index` is a mark such as 1, 0, x or empty."""
    return all(parse_boolean(value) is not None for value in sheet.columns[index].list_values())


def _is_note(sheet: Sheet, index: int) -> bool:
    name = sheet.header[index]
    if not name:
        if index and has_boolean_cells(sheet, index):
            raise InputError(f"column {index + 1} has marks but no header. Name its skill.", sheet.name)
        return True
    is_descriptive = _NOTE_HEADER.fullmatch(headers.normalize_header(name)) or headers.locate_columns(
        [name], headers.ITEM_ALIASES
    )
    # A skill may be called `sum` or `key`. Its column then holds marks, and some item does not need it.
    marks = {parse_boolean(value) for value in sheet.columns[index].list_values()}
    return bool(is_descriptive) and (None in marks or marks == {True})


def _parse_cells(sheet: Sheet, index: int, items: pd.Index, weights: bool) -> np.ndarray:
    def parse(cell: str) -> int:
        mark = parse_boolean(cell)
        return int(mark) if mark is not None else (weights and parse_integer(cell)) or -1

    cells = sheet.columns[index].map_values(parse, np.int64)
    is_invalid = (cells < 0) | (cells > _MAX_WEIGHT)
    if is_invalid.any():
        row = int(is_invalid.argmax())
        raise InputError(
            f"the cell of item {items[row]} under {sheet.header[index]} is not 0 or 1. Write 1 if the item "
            "needs the skill and 0 if not, or remove the column if it is not a skill. Only the model `lltm` "
            "takes weights.",
            sheet.name,
            int(sheet.lines[row]),
        )
    return cells.astype(np.int8)
