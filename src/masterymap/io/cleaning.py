"""Converts the exports into one clean table of each kind, with every record accounted for."""

import datetime
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from masterymap.config.inputs import InputSettings
from masterymap.errors import InputError
from masterymap.io import headers
from masterymap.io.answers.reader import read_response_tables
from masterymap.io.cleaning_rules import apply_rules
from masterymap.io.files import list_sources
from masterymap.io.joins import UNMATCHED_DTYPES, join_times
from masterymap.io.keys import find_suspect_keys
from masterymap.io.records import LEFT_BLANK, MATRIX_FIELDS, STUDENT_COLUMNS, ResponseRecords
from masterymap.io.rosters import join_roster
from masterymap.io.schools import assign_school_ids
from masterymap.io.state.files import are_state_files
from masterymap.io.state.reader import read_state_test
from masterymap.io.student_attributes import infer_home_language, normalize_attributes
from masterymap.io.times import MAX_SECONDS, find_invalid_times
from masterymap.io.untested import TESTED_ELSEWHERE, build_untested_table, find_students_without_result
from masterymap.numerics.arrays import NOT_PRESENTED, Booleans, Integers
from masterymap.schemas.clean import CleanSummary
from masterymap.text import format_name_list, pluralize

_TEXT_COLUMNS = [*STUDENT_COLUMNS, "source_school_id", "language", "state_level", "form"]
_TYPED_COLUMNS = {"extra_time": "bool", "scale_score": "Int32", "raw_score": "Int32", "raw_possible": "Int32"}
_OPTION_DTYPE = pd.CategoricalDtype(["" if code == LEFT_BLANK else chr(code) for code in range(1, 127)])
_COPY_BATCH_SIZE = 2048
_MIN_SPARSE_ITEM_COUNT = 20


@dataclass(frozen=True)
class CleanTables:
    """The files of `clean/`. Every table with a row per student is sorted by `student_id`."""

    students: pd.DataFrame
    items: pd.DataFrame
    responses: pd.DataFrame
    credit: pd.DataFrame
    blanks: pd.DataFrame
    options: pd.DataFrame
    times: pd.DataFrame
    excluded: pd.DataFrame
    unmatched: pd.DataFrame
    untested: pd.DataFrame
    summary: CleanSummary


def clean_exports(
    inputs: InputSettings,
    items: list[str] | None = None,
    subject: str | None = None,
    date: datetime.date | None = None,
    calibration: Path | None = None,
) -> CleanTables:
    """Read, validate and join an assessment's exports.

    Args:
        inputs: The files, and how to read them.
        items: The Q-matrix's item ids. By default every column that looks like an item is one.
        subject: Selects each student's class in a roster. A state file's own subject takes precedence.
        date: Selects the school year in a roster. A state file's own date takes precedence.
        calibration: A frozen calibration, which fixes the worth and steps of a table's items.
    """
    sources = list_sources(inputs.responses)
    if are_state_files(sources, inputs):
        records = read_state_test(sources, inputs, items)
    else:
        records = read_response_tables(sources, inputs, items, calibration)
    records.subject = records.subject or subject or inputs.select.subject
    if records.school_year is None and date is not None:
        records.school_year = date.year + (date.month >= 8)
    normalize_attributes(records.students)
    apply_rules(records, inputs.conflicts)
    excluded, untested = records.list_excluded(), find_students_without_result(records)
    records = _select_kept_records(records)
    unmatched = [pd.DataFrame(columns=list(UNMATCHED_DTYPES)).astype(UNMATCHED_DTYPES)]
    if inputs.roster:
        joined = join_roster(records, untested, inputs, inputs.roster)
        untested = joined.untested
        unmatched.append(joined.unmatched)
    if inputs.times:
        unmatched.append(join_times(records, inputs, inputs.times))
    untested = untested[untested["reason"] != TESTED_ELSEWHERE].reset_index(drop=True)
    records.warnings += assign_school_ids(records.students, untested)
    infer_home_language(records.students)
    invalid_time_count = _drop_unusable_times(records)
    students = _build_students_table(records, inputs.groups)
    item_table = _build_items_table(records)
    blanks = _find_blanks(records)
    return CleanTables(
        students=students,
        items=item_table,
        responses=_build_item_frame(records, records.points, _mask_not_presented),
        credit=_build_credit_table(records),
        blanks=_build_item_frame(records, blanks, np.asarray),
        options=_build_item_frame(records, records.options, _decode_options),
        times=_build_item_frame(records, records.seconds, np.asarray),
        excluded=excluded,
        unmatched=pd.concat(unmatched, ignore_index=True),
        untested=build_untested_table(untested),
        summary=_build_summary(records, excluded, blanks, len(untested), invalid_time_count),
    )


def _build_item_frame(
    records: ResponseRecords, matrix: np.ndarray | None, convert: Callable[[np.ndarray], Any]
) -> pd.DataFrame:
    """Return `student_id` and a column for each item, or only `student_id` if `matrix` is None."""
    columns = {} if matrix is None else dict(zip(records.items.index, map(convert, matrix.T), strict=True))
    return pd.DataFrame({"student_id": records.students["student_id"]} | columns, copy=False)


def _mask_not_presented(points: np.ndarray) -> pd.arrays.IntegerArray:
    return pd.arrays.IntegerArray(points, points == NOT_PRESENTED)


def _select_kept_records(records: ResponseRecords) -> ResponseRecords:
    """Return the kept records, sorted by student id."""
    rows = records.order[records.kept[records.order]]
    students = records.students.filter(dict.fromkeys([*_TEXT_COLUMNS, *_TYPED_COLUMNS, *records.groups]))
    matrices: dict[str, Any] = {
        name: _take_rows_column_major(matrix, rows)
        for name in MATRIX_FIELDS
        if (matrix := getattr(records, name)) is not None
    }
    return replace(
        records,
        students=students.take(rows).reset_index(drop=True),
        answered=records.answered[rows],
        reasons=records.reasons[rows],
        **matrices,
    )


def _take_rows_column_major(matrix: np.ndarray, rows: Integers) -> np.ndarray:
    """Return `matrix[rows]` in Parquet's column-major layout, copied in batches that fit the CPU cache."""
    if matrix.flags.f_contiguous:
        # `take` would copy the whole matrix to row-major order for each batch.
        return matrix.T.take(rows, axis=1).T
    taken = np.empty((len(rows), matrix.shape[1]), dtype=matrix.dtype, order="F")
    for start in range(0, len(rows), _COPY_BATCH_SIZE):
        batch = slice(start, start + _COPY_BATCH_SIZE)
        taken[batch] = matrix.take(rows[batch], axis=0)
    return taken


def _find_blanks(records: ResponseRecords) -> Booleans | None:
    """Return students × items, true where presented and unanswered, or None if no item is."""
    blanks = records.blanks
    if blanks is None and records.options is not None:
        blanks = records.options == LEFT_BLANK
    if blanks is None:
        return None
    blanks = blanks & (records.points == 0)
    return blanks if blanks.any() else None


def _build_credit_table(records: ResponseRecords) -> pd.DataFrame:
    """Return the exact scores of the items on which they differ from the number of steps passed."""
    table = _build_item_frame(records, None, np.asarray)
    if records.credit is None:
        return table
    presented = records.points != NOT_PRESENTED
    differs = ((records.credit != records.points) & presented).any(axis=0)
    differs |= (records.items["max_score"] != records.items["points"]).to_numpy()
    credit = np.where(presented, records.credit, np.nan)[:, differs]
    return pd.concat([table, pd.DataFrame(credit, columns=list(records.items.index[differs]))], axis=1)


def _drop_unusable_times(records: ResponseRecords) -> int:
    """Set unusable times to NaN in place, and return the number that were out of range."""
    if records.seconds is None:
        return 0
    records.seconds[records.points == NOT_PRESENTED] = np.nan
    if "extra_time" in records.students:
        records.seconds[records.students["extra_time"].eq(True).to_numpy()] = np.nan
    invalid = find_invalid_times(records.seconds)
    records.seconds[invalid] = np.nan
    if count := int(invalid.sum()):
        records.warnings.append(
            f"Discarded {count:,} invalid times: zero or less, or over {MAX_SECONDS:,.0f} seconds. "
            "Their answers are kept."
        )
    return count


def _build_students_table(records: ResponseRecords, requested_groups: list[str]) -> pd.DataFrame:
    known = records.students
    if missing := [name for name in requested_groups if headers.to_snake_case(name) not in records.groups]:
        raise InputError(
            f"`groups` names {format_name_list(missing)}, which is in neither the answers nor the roster."
        )
    students = pd.DataFrame(index=known.index)
    for name in dict.fromkeys(_TEXT_COLUMNS + records.groups):
        if name in known and (known[name] != "").any():
            students[name] = _replace_empty_with_null(known[name])
    for name, dtype in _TYPED_COLUMNS.items():
        if name in known and known[name].notna().any():
            students[name] = known[name].eq(True) if dtype == "bool" else known[name].astype(dtype)
    records.groups = [name for name in records.groups if name in students]
    return students


def _build_items_table(records: ResponseRecords) -> pd.DataFrame:
    items, points = records.items, records.points
    # As uint8, NOT_PRESENTED is the largest value, so it affects neither this minimum nor the int8 maximum.
    items["constant"] = points.view(np.uint8).min(axis=0) >= points.max(axis=0)
    if len(suspect := _find_suspect_constant_items(records)):
        records.warnings.append(
            f"{pluralize('Item', suspect, 'has')} no variation: every student earned the same. If that is "
            "unexpected, check the key."
        )
    max_scores = items.get("max_score", items["points"])
    items["max_score"] = max_scores.where(max_scores > 0, items["points"])
    items["readiness"], items["essay"] = items.get("readiness", ""), items.get("essay", False)
    dtypes = {
        "points": "int8",
        "max_score": "float64",
        "multiple_choice": "bool",
        "constant": "bool",
        "essay": "bool",
    }
    table = items.astype(dtypes).reset_index()
    for name in table.columns.difference(list(dtypes)):
        table[name] = table[name].astype("str").mask(table[name] == "")
    return table


def _find_suspect_constant_items(records: ResponseRecords) -> pd.Index:
    """Return the constant items, less those of an adaptive test's bank that few students were given."""
    constant = records.items["constant"].to_numpy()
    if not constant.any():
        return records.items.index[:0]
    counts = np.count_nonzero(records.points != NOT_PRESENTED, axis=0)
    is_sparse = 2 * counts.sum() < records.points.size
    return records.items.index[constant & (counts >= _MIN_SPARSE_ITEM_COUNT * is_sparse)]


def _decode_options(codes: np.ndarray) -> pd.Categorical:
    # NO_OPTION is 0, and so becomes -1, the code of a null.
    return pd.Categorical.from_codes(codes.view(np.int8) - 1, dtype=_OPTION_DTYPE, validate=False)


def _replace_empty_with_null(text: pd.Series) -> pd.Series:
    """Also sorts the categories and drops unused ones, so excluded records do not affect the file's bytes."""
    if not isinstance(text.dtype, pd.CategoricalDtype):
        return text.mask(empty) if (empty := text == "").any() else text
    categories = text.cat.categories
    used = (np.bincount(text.cat.codes, minlength=len(categories)) > 0) & (categories != "")
    return text.cat.set_categories(categories[used].sort_values())


def _build_summary(
    records: ResponseRecords,
    excluded: pd.DataFrame,
    blanks: Booleans | None,
    untested_count: int,
    invalid_time_count: int,
) -> CleanSummary:
    options = records.options
    flags = [] if options is None else find_suspect_keys(records.items, records.points, options)
    key_warnings = [
        f"The key of item {flag['item_id']} looks wrong: it is {flag['key']}, but stronger students chose "
        f"{flag['likelier']}. It was scored as keyed; check the item."
        for flag in flags
    ]
    return CleanSummary(
        read=len(records.students) + len(excluded),
        kept=len(records.students),
        excluded={reason: int(count) for reason, count in sorted(excluded["reason"].value_counts().items())},
        untested=untested_count,
        other_tests=records.other_tests,
        groups=records.groups,
        has_options=options is not None,
        has_times=records.seconds is not None and not np.isnan(records.seconds).all(),
        blanks={
            "rule": records.blank_rule,
            "unanswered": 0 if blanks is None else int(np.count_nonzero(blanks)),
            "not_presented": int(np.count_nonzero(records.points == NOT_PRESENTED)),
        },
        warnings=records.warnings + key_warnings,
        notes=records.notes,
        key_flags=flags,
        times_set_aside=invalid_time_count,
    )
