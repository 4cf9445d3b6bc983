"""Parsing of cells, and of the small tables that have a named row for each item or skill."""

import re
from collections.abc import Sequence

import numpy as np

from masterymap.errors import InputError
from masterymap.io.headers import is_summary_label
from masterymap.io.ids import fold_name, normalize_id
from masterymap.io.sheets.sheet import Sheet

_NULL_VALUES = {"", "na", "n/a", "nan", "null", "none", "-", "–", "—", "."}
_TRUE_VALUES = {"1", "x", "y", "yes", "true", "t", "✓", "✔", "si", "sí"}
_FALSE_VALUES = _NULL_VALUES | {"0", "n", "no", "false", "f"}


def is_null(text: str) -> bool:
    return text.casefold() in _NULL_VALUES


def parse_integer(text: str) -> int | None:
    """Return the value of `text` such as `2`, `2.0`, `2,00` or `2E+00`, or None."""
    number = re.fullmatch(r"'?(\d{1,9})(?:[.,]0{0,2}|\.0+)?(?:[eE]\+?0+)?", text)
    return int(number[1]) if number else None


def parse_number(text: str) -> float | None:
    """Return the value of `text` such as `2`, `-0.5`, `0,83` or `5E-01`, or None."""
    number = re.fullmatch(r"'?([-+]?(?:[0-9]{1,9}(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][-+]?[0-9]{1,2})?)", text)
    return float(number[1].replace(",", ".")) if number else None


def parse_boolean(text: str) -> bool | None:
    """Return the value of `text` such as `1`, `x`, `no` or an empty cell, or None."""
    number = parse_integer(text)
    word = text.casefold() if number is None else str(number)
    return True if word in _TRUE_VALUES else False if word in _FALSE_VALUES else None


def select_named_rows(sheet: Sheet, index: int, noun: str, allow_totals: bool = True) -> Sheet:
    """Return `sheet` without the notes below it, and check that every other row has a name.

    Args:
        sheet: The table.
        index: The column of names.
        noun: What a row is, for messages.
        allow_totals: Whether rows of totals are dropped too. Among skills, `mean` and `count` are names.
    """
    names = sheet.columns[index]
    filled_counts = np.sum([~column.equals("") for column in sheet.columns], axis=0)
    is_prose = names.map_values(_is_sentence, bool)
    # A note has prose or nothing where a name would be, and nothing beside it.
    is_note = (filled_counts == 1) & (is_prose | names.equals(""))
    is_note |= (filled_counts == 2) & (sheet.surplus < 0) & is_prose & (len(sheet.header) > 3)
    is_total = names.map_values(is_summary_label, bool) & allow_totals
    is_footer = np.logical_and.accumulate((is_note | is_total)[::-1])[::-1]
    sheet = sheet.select_rows(~is_footer) if not is_footer.all() or not len(is_footer) else sheet
    sheet.reject_long_rows()
    sheet.reject_rows(sheet.columns[index].equals(""), lambda _: f"the row names no {noun}. Fill it in.")
    if not len(sheet.lines):
        raise InputError(f"has a header but no {noun}.", sheet.name)
    return sheet


def read_unique_names(sheet: Sheet, index: int, noun: str) -> list[str]:
    """Return the names in column `index`, which must all differ. `noun` is what a row is, for messages."""
    names = [normalize_id(name) for name in sheet.columns[index].tolist()]
    sheet.reject_rows(
        find_duplicate_names(names), lambda row: f"{noun} {names[row][:60]} is listed twice. Remove one row."
    )
    return names


def find_duplicate_names(names: Sequence[str]) -> np.ndarray:
    """Return a mask of the `names` that equal an earlier one, ignoring case and punctuation."""
    first: dict[str, int] = {}
    return np.array([first.setdefault(fold_name(name), row) != row for row, name in enumerate(names)], bool)


def _is_sentence(text: str) -> bool:
    return len(text.split()) > 2 or bool(re.search(r"[:©*]|\d{4}-\d\d-\d\d|\d/\d+/\d", text))
