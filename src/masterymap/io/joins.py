"""Joins tables to the students by id, and lists the rows and students that have no match."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from masterymap.config.inputs import InputSettings
from masterymap.errors import InputError
from masterymap.io import headers
from masterymap.io.answers.label_rows import find_ragged_rows, find_summary_rows
from masterymap.io.answers.long import index_long_items, locate_long_columns
from masterymap.io.files import get_single_source
from masterymap.io.ids import find_students, match_names, normalize_id, normalize_ids
from masterymap.io.private_ids import find_formatted_ssns
from masterymap.io.records import ResponseRecords
from masterymap.io.sheets.formats import read_sheet
from masterymap.io.sheets.sheet import Sheet
from masterymap.io.student_columns import (
    build_student_header_spec,
    locate_student_columns,
)
from masterymap.io.times import read_seconds, split_unit
from masterymap.numerics.arrays import Integers, Singles
from masterymap.text import format_name_list

UNMATCHED_DTYPES = {"source": "str", "line": "Int64", "student_id": "str", "reason": "str"}
_ID_FIELDS = ("student_id", "local_id")


def join_times(records: ResponseRecords, inputs: InputSettings, path: Path) -> pd.DataFrame:
    """Set `records.seconds` from the table at `path`, and return its unmatched rows and students."""
    items = list(records.items.index)
    sheet, found = read_students_table(path, inputs.columns)
    sheet.reject_rows(
        find_ragged_rows(sheet), lambda _: "the row has more or fewer cells than the header. Fix it."
    )
    rows = match_students(sheet, found, records.students)
    if long := locate_long_columns(sheet, inputs):
        if "seconds" not in long:
            raise InputError("has no column of times. Name it as `columns: {seconds: NAME}`.", sheet.name)
        codes, present, _ = index_long_items(sheet.columns[long["item_id"]], items, inputs.ignore)
        positions = [long["seconds"]]
        item_indices = np.append(records.items.index.get_indexer(present), -1)[codes][:, None]
    else:
        names = [_parse_item_id(header) for header in sheet.header]
        matches = match_names(names, items)
        # Where answers and times share a sheet, Q1 is the answer and `Q1 time` the time.
        labeled = {
            name for name, header in zip(names, sheet.header, strict=True) if name != normalize_id(header)
        }
        candidates = [
            position
            for position, name in enumerate(names)
            if name not in labeled or name != normalize_id(sheet.header[position])
        ]
        positions = [
            position
            for position in candidates
            if names[position] in matches and position not in found.values()
        ]
        present = [matches[names[position]] for position in positions]
        item_indices = records.items.index.get_indexer(present)[None, :]
    if not present:
        raise InputError(
            f"has times for none of the test's items ({format_name_list(items, 3)}). Use the same ids.",
            sheet.name,
        )
    if untimed := [item for item in items if item not in present]:
        records.warnings.append(f"{sheet.name} has no times for item {format_name_list(untimed)}.")
    times, warnings = read_seconds(sheet, positions, inputs.time_unit)
    records.warnings += warnings
    records.seconds = _scatter_times(
        sheet, times, rows, np.broadcast_to(item_indices, times.shape), records.points.shape
    )
    return list_unmatched(records, sheet, found, rows, "the times")


def _parse_item_id(header: str) -> str:
    """`Q1 time (ms)` is the time on Q1."""
    name = split_unit(header)[0]
    for word in ("time", "rt", "duration"):
        if name.lower().endswith((f" {word}", f"_{word}")):
            name = name[: -len(word) - 1]
        elif name.lower().startswith((f"{word} ", f"{word}_")):
            name = name[len(word) + 1 :]
    return normalize_id(name)


def _scatter_times(
    sheet: Sheet,
    times: Singles,
    rows: Integers,
    item_indices: Integers,
    shape: tuple[int, ...],
) -> Singles:
    seconds = np.full(shape, np.nan, dtype=np.float32)
    conflicts = np.zeros(len(rows), dtype=bool)
    for column, items in zip(times.T, item_indices.T, strict=True):
        given = (rows >= 0) & (items >= 0) & ~np.isnan(column)
        seconds[rows[given], items[given]] = column[given]
        conflicts[given] |= seconds[rows[given], items[given]] != column[given]
    sheet.reject_rows(
        conflicts, lambda _: "another row gives this student other times for the same items. Remove one."
    )
    return seconds


def read_students_table(path: Path, columns: Mapping[Any, str]) -> tuple[Sheet, dict[str, int]]:
    """Return the table at `path` and the position of each student field. `columns` is the setting."""
    sheet = read_sheet(get_single_source(path), build_student_header_spec(columns))
    if not len(sheet.lines):
        raise InputError("has a header but no students.", sheet.name)
    found = locate_student_columns(
        sheet, {name: given for name, given in columns.items() if name not in headers.LONG_ALIASES}
    )
    summary = find_summary_rows(sheet, found["student_id"])
    return sheet.select_rows(~summary) if summary.any() else sheet, found


def match_students(
    sheet: Sheet, found: dict[str, int], students: pd.DataFrame, districts: pd.Series | None = None
) -> Integers:
    """Return the index in `students` of each row's student, or -1.

    Args:
        sheet: A table with student ids.
        found: The position of each of its fields.
        students: `student_id` and, if known, `local_id` and `district_id`.
        districts: Each row's district id, if the table has one. A local id is unique only in its district.
    """
    known_ids = [students[name].astype("str") for name in _ID_FIELDS if name in students]
    positions = list(dict.fromkeys(found[name] for name in _ID_FIELDS if name in found))
    known_districts = students["district_id"].astype("str") if "district_id" in students else None
    candidates = {}
    for position in positions:
        column = sheet.columns[position]
        ids = normalize_ids(pd.Series(column.values, dtype="str"))
        for kind, known in enumerate(known_ids):
            indices = find_students(ids, known)[column.codes]
            if districts is not None and known_districts is not None:
                row_ids = ids.take(column.codes).reset_index(drop=True)
                indices = _match_in_districts(indices, row_ids, districts, known, known_districts)
            candidates[position, kind] = indices
    # A header does not reliably tell a state id from a local id, so the pairing with most matches is used.
    (position, kind), indices = max(candidates.items(), key=lambda pair: (pair[1] >= 0).sum())
    for (other_position, other_kind), other_indices in candidates.items():
        if other_position != position and other_kind != kind:
            indices = np.where(indices < 0, other_indices, indices)
    if not (indices >= 0).any():
        raise InputError(
            "none of its ids is a tested student's. Use the TSDS id or the local id.", sheet.name
        )
    return indices


def _match_in_districts(
    indices: Integers, ids: pd.Series, districts: pd.Series, known_ids: pd.Series, known_districts: pd.Series
) -> Integers:
    """Return `indices` without matches across districts, and with those that only a district makes unique."""
    if not districts[districts != ""].isin(known_districts.unique()).any():
        return indices
    matched_districts = np.append(known_districts.to_numpy(), "")[indices]
    is_elsewhere = (matched_districts != "") & (districts != "") & (districts != matched_districts)
    indices = np.where(is_elsewhere, -1, indices)
    keys = (districts + "/" + ids.str.lstrip("0")).where(ids != "", "")
    known_keys = (known_districts + "/" + known_ids.str.lstrip("0")).where(known_ids != "", "")
    return np.where(indices < 0, find_students(keys, known_keys), indices)


def list_unmatched(
    records: ResponseRecords,
    sheet: Sheet,
    found: dict[str, int],
    indices: Integers,
    table_name: str,
    unexplained_count: int | None = None,
) -> pd.DataFrame:
    """Return the rows of `clean/unmatched.parquet` for one joined table, and add a warning to `records`.

    Args:
        records: The kept records.
        sheet: The joined table.
        found: The position of each of its fields.
        indices: The result of `match_students`.
        table_name: What the reasons call the table, such as "the roster".
        unexplained_count: How many of its students without a result deserve a warning. By default all.
    """
    extra_rows = sheet.select_rows(indices < 0)
    ids = extra_rows.columns[found["student_id"]].to_series(normalize_ids)
    extra = pd.DataFrame(
        {"line": extra_rows.lines, "student_id": ids, "reason": f"in {table_name}, but has no result"}
    ).drop_duplicates("student_id")
    extra["student_id"] = extra["student_id"].mask(find_formatted_ssns(extra["student_id"]), "")
    is_missing = np.bincount(indices[indices >= 0], minlength=len(records.students)) == 0
    missing = pd.DataFrame(
        {
            "student_id": records.students["student_id"][is_missing],
            "reason": f"tested, but not in {table_name}",
        }
    )
    extra_count = len(extra) if unexplained_count is None else unexplained_count
    if len(missing) or extra_count:
        records.warnings.append(
            f"{sheet.name}: {len(missing):,} tested students are not in it, and {extra_count:,} of its "
            "students have no record. They are listed in clean/unmatched.parquet."
        )
    unmatched = pd.concat([extra, missing], ignore_index=True).assign(source=sheet.name)
    return unmatched[list(UNMATCHED_DTYPES)].astype(UNMATCHED_DTYPES)
