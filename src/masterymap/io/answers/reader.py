"""Reads the answers to one test from one or more wide or long tables."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from masterymap.config.inputs import InputSettings
from masterymap.errors import InputError, raise_input_errors
from masterymap.io.answers.dialect_parser import detect_dialect
from masterymap.io.answers.forms import apply_selection
from masterymap.io.answers.grid import ResponseGrid, build_missing_skill_error
from masterymap.io.answers.item_attributes import build_item_table
from masterymap.io.answers.long import build_long_grid, locate_long_columns, locate_long_header
from masterymap.io.answers.record_scoring import score_records
from masterymap.io.answers.steps import read_item_scales
from masterymap.io.answers.wide import build_wide_grid
from masterymap.io.files import InputSource
from masterymap.io.items import create_item_table, read_items
from masterymap.io.limits import check_assessment_size
from masterymap.io.records import ResponseRecords
from masterymap.io.sheets.formats import read_sheet
from masterymap.io.sheets.sheet import HeaderSpec
from masterymap.io.student_columns import build_student_header_spec, find_named_columns
from masterymap.io.unsupported_files import reject_summary_export
from masterymap.numerics.arrays import Booleans
from masterymap.text import format_name_list, pluralize

_NON_TEXT_COLUMNS = ["line", "rank", "scale_score", "raw_score", "extra_time"]
_MAX_ADAPTIVE_FILL = 0.5


def read_response_tables(
    sources: list[InputSource],
    inputs: InputSettings,
    items: list[str] | None,
    calibration: Path | None = None,
) -> ResponseRecords:
    """Read and score the tables `sources`.

    Args:
        sources: The files of one test.
        inputs: The settings.
        items: The Q-matrix's item ids. If None, every column that looks like an item is one.
        calibration: The frozen calibration that will score the records, whose items' steps they then get.
    """
    records, grids, _ = _read_selected_records(sources, inputs, items)
    score_records(records, grids, inputs, read_item_scales(calibration))
    for grid in grids:
        records.warnings += grid.warnings
    # Files of one test usually yield the same notes, which then need no file name.
    shared = [note for note in grids[0].notes if all(note in grid.notes for grid in grids)]
    own = [f"{grid.name}: {note}" for grid in grids for note in grid.notes if note not in shared]
    records.notes = shared + own + records.notes
    return records


def read_table_items(sources: list[InputSource], inputs: InputSettings) -> pd.DataFrame:
    """Return the items of the selected records of `sources`, with their attributes."""
    records, _, filled = _read_selected_records(sources, inputs, None)
    is_used = filled[records.kept].any(axis=0) | ~filled.any(axis=0)
    return records.items[is_used]


def build_response_header_spec(inputs: InputSettings) -> HeaderSpec:
    """Return how to recognize the header of a table of answers."""
    spec = build_student_header_spec(inputs.columns)
    return replace(
        spec,
        is_header=lambda header: spec.is_header(header) or detect_dialect(header) is not None,
        allow_duplicates=True,
        has_row_per_student=lambda header: not locate_long_header(header, inputs),
    )


def read_response_grid(
    source: InputSource, inputs: InputSettings, items: list[str] | None, known_items: list[str] | None = None
) -> ResponseGrid:
    """Read one table, without scoring it.

    Args:
        source: The file.
        inputs: The settings.
        items: The Q-matrix's item ids. If None, every column that looks like an item is one.
        known_items: If `items` is None, ids of further items, such as an items table's.
    """
    sheet = read_sheet(source, build_response_header_spec(inputs), inputs.encoding)
    reject_summary_export(sheet)
    if not len(sheet.lines):
        raise InputError("has a header but no students.", sheet.name)
    # The roster and the times share `columns`, so only without them must the answers have every column.
    is_alone = not (inputs.roster or inputs.times)
    required = [name for field, name in inputs.columns.items() if is_alone or field == "student_id"]
    if missing := [name for name in required if not find_named_columns(sheet, [name])]:
        raise InputError(f"has no column {format_name_list(missing)}, which `columns` names.", sheet.name)
    if columns := locate_long_columns(sheet, inputs):
        sheet.reject_duplicate_headers(range(len(sheet.header)))
        return build_long_grid(sheet, inputs, items, columns)
    return build_wide_grid(sheet, inputs, items, known_items or [])


def _read_selected_records(
    sources: list[InputSource], inputs: InputSettings, items: list[str] | None
) -> tuple[ResponseRecords, list[ResponseGrid], Booleans]:
    """Return the unscored records, their grids, and records × items: whether the cell has a value."""
    table = read_items(inputs.items, inputs.select.form) if inputs.items else None
    known_items = [] if table is None else list(table.index)
    grids, errors = [], []
    for source in sources:
        try:
            grids.append(read_response_grid(source, inputs, items, known_items))
        except InputError as error:
            errors.append(error)
        else:
            known_items = known_items or (grids[0].items if grids[0].dialect is None else [])
    raise_input_errors(errors)
    present = list(dict.fromkeys(item for grid in grids for item in grid.items))
    items = items or present
    orders = {tuple(grid.items) for grid in grids if len(grid.items) == len(items) and grid.is_wide}
    records = _stack_grids(grids, sources, list(orders.pop()) if len(orders) == 1 else items)
    filled = np.concatenate([grid.find_filled(list(records.items.index)) for grid in grids])
    unlisted = [
        np.any(list(grid.unlisted.values()), axis=0) | np.zeros(len(grid.students), bool) for grid in grids
    ]
    apply_selection(records, inputs.select, np.column_stack([filled, np.concatenate(unlisted)]))
    kept = np.split(records.kept, np.cumsum([len(grid.students) for grid in grids])[:-1])
    _check_item_ids(records, grids, kept, filled, set(present))
    records.items = build_item_table(records, grids, kept, table, inputs.items.name if inputs.items else "")
    return records, grids, filled


def _check_item_ids(
    records: ResponseRecords,
    grids: list[ResponseGrid],
    kept: list[Booleans],
    filled: Booleans,
    present: set[str],
) -> None:
    errors = []
    for grid, rows in zip(grids, kept, strict=True):
        # An item that only another form or subject has is not this test's.
        if unlisted := [
            item for item, mask in grid.unlisted.items() if (mask & rows).any() or not mask.any()
        ]:
            errors.append(build_missing_skill_error(unlisted, grid.name))
    missing = [item for item in records.items.index if item not in present]
    is_adaptive = not any(grid.is_wide for grid in grids) and filled.mean() < _MAX_ADAPTIVE_FILL
    if missing and is_adaptive and not errors:
        records.notes.append(f"No student was given {len(missing):,} of the bank's items.")
    elif missing:
        errors.append(
            InputError(
                f"{pluralize('Item', missing, 'is')} in the Q-matrix but not in the answers. Correct the id, "
                "remove the row, or list the item under `ignore`."
            )
        )
    raise_input_errors(errors)


def _stack_grids(grids: list[ResponseGrid], sources: list[InputSource], items: list[str]) -> ResponseRecords:
    frames = [grid.students.assign(rank=source.rank) for grid, source in zip(grids, sources, strict=True)]
    students = pd.concat(frames, ignore_index=True)
    check_assessment_size(len(students), len(items))
    if "school_id" not in students:
        students["school_id"] = students.get("school_name", "")
    for name in students.columns.difference(_NON_TEXT_COLUMNS):
        students[name] = students[name].astype("str").fillna("")
    records = ResponseRecords(
        students,
        create_item_table(items),
        points=np.empty((len(students), len(items)), dtype=np.int8, order="F"),
        answered=np.zeros(len(students), dtype=bool),
        reasons=np.concatenate([grid.reasons for grid in grids]),
        groups=list(dict.fromkeys(group for grid in grids for group in grid.groups)),
    )
    if any(grid.seconds for grid in grids):
        untimed = [np.full(len(grid.students), np.nan, np.float32) for grid in grids]
        pairs = list(zip(grids, untimed, strict=True))
        records.seconds = np.column_stack(
            [np.concatenate([grid.seconds.get(item, default) for grid, default in pairs]) for item in items]
        )
    return records
