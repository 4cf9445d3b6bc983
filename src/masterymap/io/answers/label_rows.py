"""Rows of a table that are not students: keys, standards, totals, notes, and damaged rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from masterymap.io import headers
from masterymap.io.sheets.columns import TextColumn
from masterymap.io.sheets.sheet import Sheet
from masterymap.io.standards import is_student_expectation
from masterymap.numerics.arrays import Booleans

NAME_FIELDS = ("first_name", "last_name", "full_name")
_ANSWER_KEY = r"\W*((answers?|master|teacher)[ ,_-]*key|key[ ,_-]+answers?|correct[ _]?answers?)\b.{0,15}"
_LABELS = {
    "key": r"key|master|answers|correct|clave",
    "standard": r"standards?|teks|se|(content )?student expectations?|teks/se|aligned standards?",
    "category": r"(reporting )?categor(y|ies)|rc|skills?|strands?|domains?",
    "readiness": r"readiness( or |/)supporting|r/s|standard type",
    "max_score": r"max(imum)?[ _]?(points|score)|points( possible)?|possible( points)?|out of",
}
_PLACEHOLDER_ID = r"0*|9{4,}|-+|n/?a"
_MAX_HEADER_ROWS = 5
_MAX_FOOTER_ROWS = 10


def find_attribute_rows(
    sheet: Sheet, found: dict[str, int], item_indices: Sequence[int]
) -> dict[str, Booleans]:
    """Return a mask of the rows that give each item attribute (`key`, `standard`, ...) that some row gives.

    Args:
        sheet: The table.
        found: The index of each student field.
        item_indices: The columns in which to look for an unlabelled row of standards.
    """
    ids = sheet.columns[found["student_id"]]
    labels = [sheet.columns[index] for index in list_label_columns(found) if index not in item_indices]
    has_no_id = ids.matches(_PLACEHOLDER_ID)

    def match_labels(pattern: str) -> Booleans:
        return np.any([column.matches(pattern) for column in labels], axis=0)

    # Key is also a surname, so a bare word counts only in place of an id or of the whole name.
    is_anonymous = has_no_id & (
        sum(~sheet.columns[found[field]].equals("") for field in NAME_FIELDS if field in found) < 2
    )
    rows = {
        attribute: ids.matches(f"({pattern}):?") | (is_anonymous & match_labels(f"({pattern}):?"))
        for attribute, pattern in _LABELS.items()
    }
    rows["key"] |= match_labels(_ANSWER_KEY) | (match_labels("answers?") & match_labels("key"))
    for row in np.flatnonzero(has_no_id[:_MAX_HEADER_ROWS]).tolist():
        count = sum(is_student_expectation(sheet.columns[index][row]) for index in item_indices)
        rows["standard"][row] |= 2 * count > len(item_indices)
    return {attribute: mask for attribute, mask in rows.items() if mask.any()}


def list_label_columns(found: dict[str, int]) -> list[int]:
    """Return the indices of the columns in which a row's label may stand. `found` locates student fields."""
    return sorted({0, found["student_id"], *(found[field] for field in NAME_FIELDS if field in found)})


def find_summary_rows(sheet: Sheet, id_index: int, label_indices: Sequence[int] = (0,)) -> Booleans:
    """Return a mask of the rows of totals, keys and notes.

    Args:
        sheet: The table.
        id_index: The student id's column.
        label_indices: The columns that may hold the label of a row without an id.
    """

    def find_labels(column: TextColumn) -> Booleans:
        values = pd.Series(column.values, dtype="str")
        words = values[values.str.contains("(?i)total|sum|av[eg]|me[ad]|count|key|correct|points")]
        return np.isin(column.codes, words.index[words.map(headers.is_summary_label).astype(bool)])

    ids, first = sheet.columns[id_index], sheet.columns[0]
    rows = find_labels(ids)
    if (has_no_id := ids.equals("")).any():
        for index in label_indices:
            rows |= has_no_id & find_labels(sheet.columns[index])
    # A spreadsheet's total row may add up the ids too. Sum, Mean and Key are surnames, but these are not.
    for index in label_indices:
        rows |= sheet.columns[index].matches(r"(\w+ )?(totals?|averages?):?")
    # A line of prose below the table fills the first one or two cells, and no more.
    for row in range(len(rows) - 1, max(len(rows) - _MAX_FOOTER_ROWS, 0), -1):
        if not rows[row] and (" " not in first[row] or any(column[row] for column in sheet.columns[2:])):
            break
        rows[row] |= len(sheet.columns) > 2
    return rows


def find_ragged_rows(sheet: Sheet) -> Booleans:
    """Return a mask of the rows with too many or too few cells.

    Short rows are not damaged in a file whose writer drops every row's trailing empty cells.
    """
    is_short = sheet.surplus < 0
    ends_empty = (sheet.surplus == 0) & sheet.columns[-1].equals("")
    is_trimmed = is_short.sum() > 2 and not ends_empty.any() and not is_short.all()
    return (sheet.surplus > 0) | (is_short & (not is_trimmed))
