"""The items table: each item's key, points, category and standard. The state's answer keys are valid ones."""

import re
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from masterymap.errors import InputError
from masterymap.io import headers
from masterymap.io.files import get_single_source
from masterymap.io.ids import fold_name, match_names, normalize_id
from masterymap.io.limits import MAX_ITEM_SCORE, MAX_POINTS, check_assessment_size
from masterymap.io.sheets.formats import read_sheet
from masterymap.io.sheets.listings import is_null, parse_number, read_unique_names, select_named_rows
from masterymap.io.sheets.sheet import HeaderSpec, Sheet
from masterymap.io.standards import parse_category, parse_readiness, parse_standards
from masterymap.numerics.arrays import Floats
from masterymap.text import format_name_list

TEXT_COLUMNS = ["key", "category", "standard", "readiness"]
ITEMS_HEADER = HeaderSpec(
    lambda header: "item_id" in headers.locate_columns(header, headers.ITEM_ALIASES),
    "An items table needs a column `item_id`, with any of `key`, `points`, `category` and `standard`.",
)
_UNKNOWN_VALUES = {"points": 0, "max_score": 0.0, "essay": False}
_ESSAY = re.compile(r"(?i)\b(ecr|extended[ -]constructed|essay|composition)\b")
_ESSAY_POINTS = 10


def create_item_table(ids: list[str]) -> pd.DataFrame:
    """Return a table indexed by `ids`. Unknown text is "", and unknown `points` are 0."""
    index = pd.Index(ids, name="item_id", dtype="str")
    return pd.DataFrame({"points": 0} | dict.fromkeys(TEXT_COLUMNS, "") | {"essay": False}, index=index)


def read_items(path: Path, form: str | None = None) -> pd.DataFrame:
    """Read an items table.

    Args:
        path: The file.
        form: If the table has rows of this form, the rows of other forms are dropped.

    Returns:
        The columns of `create_item_table`, any other column as text, and `max_score`: the stated worth, or
        0. `points` equals it if it is a whole number up to `MAX_POINTS`, and is 0 otherwise.
    """
    sheet = read_sheet(get_single_source(path), ITEMS_HEADER)
    found = headers.locate_columns(sheet.header, headers.ITEM_ALIASES)
    sheet = select_named_rows(sheet, found["item_id"], "item")
    if "form" in found and form:
        on_form = sheet.columns[found["form"]].map_values(
            lambda name: fold_name(name) == fold_name(form), bool
        )
        sheet = sheet.select_rows(on_form) if on_form.any() else sheet
    check_assessment_size(0, len(sheet.lines), sheet.name)
    items = create_item_table(read_unique_names(sheet, found["item_id"], "item")).assign(max_score=0.0)
    fields = {index: field for field, index in found.items()}
    for index, header in enumerate(sheet.header):
        name = fields.get(index, headers.to_snake_case(header))
        if name == "points":
            items["max_score"] = _read_max_scores(sheet, index)
        elif name not in ("", "item_id", "max_score"):
            items[name] = ["" if is_null(cell) else cell for cell in sheet.columns[index].tolist()]
    return normalize_item_table(items)


def normalize_item_table(items: pd.DataFrame) -> pd.DataFrame:
    """Return `items`, whose cells are as a file spells them, with canonical spellings and derived columns."""
    items = items.copy()
    worth = items["max_score"]
    items["points"] = worth.where((worth % 1 == 0) & (worth <= MAX_POINTS), 0).astype(int)
    items["essay"] = _find_essays(items)
    items["key"] = [key.upper() if len(key) == 1 else key for key in map(normalize_id, items["key"])]
    categories = _unify_spellings(
        [normalize_id(unicodedata.normalize("NFKC", category)) for category in items["category"]]
    )
    codes = items["standard"].tolist()
    items["category"] = [name or parse_category(code) for name, code in zip(categories, codes, strict=True)]
    items["readiness"] = [
        parse_readiness(cell) or parse_readiness(code)
        for cell, code in zip(items["readiness"], codes, strict=True)
    ]
    items["standard"] = ["; ".join(parse_standards(code)) for code in codes]
    return items


def merge_item_metadata(items: pd.DataFrame, table: pd.DataFrame, name: str, scored: bool) -> pd.DataFrame:
    """Return `items` with every value that an items table gives for them.

    Args:
        items: The test's items.
        table: The result of `read_items`.
        name: The table's file name, for messages.
        scored: Whether the state has applied its own key and points, which `table` must then agree with.
    """
    matches = match_names(table.index, items.index)
    if not matches:
        raise InputError(
            f"none of its items ({format_name_list(table.index, 3)}) is among the test's "
            f"({format_name_list(items.index, 3)}). Give both the same ids.",
            name,
        )
    table = table.loc[list(matches)].rename(index=matches)
    items = items.copy()
    for column in table.columns.drop("max_score", errors="ignore") if scored else table.columns:
        unknown = _UNKNOWN_VALUES.get(column, "")
        given = table[column].reindex(items.index, fill_value=unknown)
        current = items.get(column, unknown)
        if scored and column in ("key", "points"):
            _reject_other_form(items[column], given, unknown, name)
            given = given.where(current == unknown, unknown)
        items[column] = given.where(given != unknown, current)
    return items.astype({"points": int})


def _reject_other_form(actual: pd.Series, given: pd.Series, unknown: object, name: str) -> None:
    differs = (actual != unknown) & (given != unknown) & (actual != given)
    if actual.name == "key":
        # Printed keys alternate A-D and F-J, and give the value of an item that is not multiple choice.
        to_first_letters = str.maketrans("FGHJ", "ABCD")
        printed = given.str.translate(to_first_letters)
        differs &= printed.str.fullmatch("[A-D]") & (printed != actual.str.translate(to_first_letters))
    if differs.any():
        raise InputError(
            f"the `{actual.name}` of item {format_name_list(actual.index[differs])} is not that in the "
            "state's file, so the table may be another test's or form's. The state's scoring always applies: "
            "correct or clear those cells.",
            name,
        )


def _read_max_scores(sheet: Sheet, index: int) -> Floats:
    scores = sheet.columns[index].map_values(
        lambda cell: 0.0 if is_null(cell) else parse_number(cell) or -1.0, float
    )
    sheet.reject_rows(
        (scores < 0) | (scores > MAX_ITEM_SCORE),
        lambda _: f"`{sheet.header[index]}` must be a number above 0 and at most {MAX_ITEM_SCORE}.",
    )
    return scores


def _find_essays(items: pd.DataFrame) -> np.ndarray:
    item_types = items["item_type"] if "item_type" in items else [""] * len(items)
    rows = zip(items.index, item_types, items["key"], items["max_score"], items["essay"], strict=True)
    return np.array(
        [
            str(flag).casefold() in ("true", "1", "yes", "y", "x")
            or bool(_ESSAY.search(f"{item_id} {item_type}") or _ESSAY.fullmatch(key))
            or (max_score == _ESSAY_POINTS and "rubric" in key.casefold())
            for item_id, item_type, key, max_score, flag in rows
        ],
        dtype=bool,
    )


def _unify_spellings(names: list[str]) -> list[str]:
    """Treat `geometry` and `Geometry.` as one category, and return each in its most frequent spelling."""
    canonical = {fold_name(name): name for name, _ in reversed(Counter(sorted(names)).most_common())}
    return [canonical[fold_name(name)] for name in names]
