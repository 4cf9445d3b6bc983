"""Tables with a row for each student and item."""

import numpy as np
import pandas as pd

from masterymap.config.inputs import InputSettings
from masterymap.errors import InputError
from masterymap.io import headers
from masterymap.io.answers.dialect_parser import detect_dialect
from masterymap.io.answers.forms import FORM_COLUMNS
from masterymap.io.answers.grid import (
    NOT_IN_FILE,
    ItemCells,
    ResponseGrid,
    classify_statuses,
    compare_with_keys,
    is_right_or_wrong,
    mark_full_credit,
)
from masterymap.io.answers.label_rows import (
    find_attribute_rows,
    find_ragged_rows,
    find_summary_rows,
    list_label_columns,
)
from masterymap.io.ids import match_names, normalize_id, normalize_ids
from masterymap.io.limits import check_assessment_size
from masterymap.io.records import ExclusionReason, get_reason_code
from masterymap.io.sheets.columns import TextColumn
from masterymap.io.sheets.sheet import Sheet
from masterymap.io.student_columns import (
    describe_student_columns,
    find_group_columns,
    find_named_columns,
    locate_student_columns,
    normalize_student_ids,
    read_student_columns,
)
from masterymap.io.times import read_seconds, split_unit
from masterymap.numerics.arrays import Booleans, Integers

_RECORD_FIELDS = ("student_id", "district_id", "school_id", "subject", "administration", "language", "form")
_ATTRIBUTES = ("key", "max_score", "standard", "category")


def locate_long_columns(sheet: Sheet, inputs: InputSettings) -> dict[str, int]:
    """Return the index of `item_id` and of any `response`, `score`, `seconds` and item attributes.

    The result is empty if `sheet` is wide.
    """
    return locate_long_header(sheet.header, inputs)


def locate_long_header(header: list[str], inputs: InputSettings) -> dict[str, int]:
    """As `locate_long_columns`, for a `header` alone."""
    named: dict[str, list[str]] = {
        field: [headers.normalize_header(name)]
        for field, name in inputs.columns.items()
        if field in headers.LONG_ALIASES
    }
    given = headers.locate_columns(header, named)
    excluded = {
        headers.to_snake_case(name) for name in (*inputs.ignore, *inputs.groups, *inputs.columns.values())
    }
    free = ["" if headers.to_snake_case(name) in excluded else split_unit(name)[0] for name in header]
    found = headers.locate_columns(free, headers.LONG_ALIASES | headers.LONG_ITEM_ALIASES) | given
    if "response" in given:
        found.pop("score", None)
    if "item_id" not in found or detect_dialect(header):
        return {}
    # `variable` or `problem` may also be the name of an item in a wide table.
    is_named = "item_id" in given or "item_id" in headers.locate_columns(
        free, {"item_id": headers.ITEM_ID_ALIASES}
    )
    return found if is_named or found.keys() & {"response", "score", "seconds"} else {}


def index_long_items(
    column: TextColumn, items: list[str] | None, ignore: list[str]
) -> tuple[Integers, list[str], list[str]]:
    """Match the item ids in `column` to `items`, or to each other if that is None.

    Returns:
        Each row's index among the matched items (-1 if it has none), those items, and the ids that are
        neither matched nor in `ignore`.
    """
    spellings = [normalize_id(name) for name in column.list_values()]
    ignored = match_names(spellings, ignore)
    names = [name for name in dict.fromkeys(spellings) if name and name not in ignored]
    matches = match_names(names, names if items is None else items)
    # One file may spell an item in two ways, which two columns could not.
    while items is not None and (further := _match_spellings([n for n in names if n not in matches], items)):
        matches |= further
    present = list(dict.fromkeys(matches[name] for name in names if name in matches))
    index_of = {item: index for index, item in enumerate(present)}
    indices = np.array(
        [index_of[matches[name]] if name in matches else -1 for name in spellings], dtype=np.intp
    )
    return indices[column.codes], present, [name for name in names if name not in matches]


def _match_spellings(names: list[str], items: list[str]) -> dict[str, str]:
    matches = match_names(names, items)
    # Two unmatched spellings of one item block each other, so a few names are also tried singly.
    return matches or {name: item for name in names[:50] for item in match_names([name], items).values()}


def build_long_grid(
    sheet: Sheet, inputs: InputSettings, items: list[str] | None, columns: dict[str, int]
) -> ResponseGrid:
    """Return the grid of `sheet`. A record is one student's rows; a repeated item starts a further record.

    Args:
        sheet: The table.
        inputs: The settings.
        items: The Q-matrix's item ids, or None to take every item.
        columns: The result of `locate_long_columns`.
    """
    if not columns.keys() & {"response", "score"}:
        raise InputError(
            "has a column of items but none of responses. Name it as `columns: {response: NAME}`.", sheet.name
        )
    columns = _separate_worth_column(sheet, columns, inputs.ignore)
    if (
        columns.keys() >= {"response", "score"}
        and sheet.columns[columns["score"]].matches("[a-k]").mean() > 0.9
    ):
        # `correct` may head the right option as well as whether it was chosen.
        columns = {("key" if field == "score" else field): index for field, index in columns.items()}
    named = {field: name for field, name in inputs.columns.items() if field not in headers.LONG_ALIASES}
    fields = locate_student_columns(sheet, named, columns.values())
    key_rows = find_attribute_rows(sheet, fields, []).get("key", np.zeros(len(sheet.lines), bool))
    keys = sheet.select_rows(key_rows) if key_rows.any() and "response" in columns else None
    not_students = key_rows | find_summary_rows(sheet, fields["student_id"], list_label_columns(fields))
    sheet = sheet.select_rows(~not_students) if not_students.any() else sheet
    if not len(sheet.lines):
        raise InputError("has a header but no students.", sheet.name)
    sheet.reject_rows(
        find_ragged_rows(sheet), lambda _: "the row has more or fewer cells than the header. Fix it."
    )
    item_column = sheet.columns[columns["item_id"]]
    sheet.reject_rows(item_column.equals(""), lambda _: "the row names no item. Fill it in.")
    check_assessment_size(0, len(item_column.values), sheet.name)
    item_indices, present, unlisted = index_long_items(item_column, items, inputs.ignore)
    if unlisted:
        # They are read as further items, and rejected later if a selected record has one.
        item_indices, present, _ = index_long_items(item_column, [*(items or ()), *unlisted], inputs.ignore)
    if (item_indices < 0).any():
        sheet, item_indices = sheet.select_rows(item_indices >= 0), item_indices[item_indices >= 0]
    if not present:
        raise InputError("has no item that is not listed under `ignore`.", sheet.name)
    answers = sheet.columns[columns.get("response", columns.get("score", 0))]
    records, is_repeated, first_rows = _assign_rows_to_records(sheet, fields, item_indices, answers)
    check_assessment_size(len(first_rows), len(present), sheet.name)
    unused = [
        index for index in range(len(sheet.header)) if index not in (*fields.values(), *columns.values())
    ]
    groups = find_group_columns(sheet, unused, inputs.groups)
    first = sheet.select_rows(first_rows)
    reasons = np.zeros(len(first_rows), dtype=np.int8)
    if "score_code" in fields:
        reasons = classify_statuses(first.columns[fields["score_code"]])
    reasons[is_repeated[first_rows]] = get_reason_code(ExclusionReason.DUPLICATE)
    grid = ResponseGrid(
        sheet.name,
        read_student_columns(first, fields, groups),
        reasons,
        [item for item in present if item not in unlisted],
        [headers.to_snake_case(sheet.header[index]) for index in groups],
        is_wide=False,
        notes=describe_student_columns(sheet, fields),
    )
    grid.notes.append(f"The table is long: {_format_columns(sheet, columns)}.")
    _read_cells(grid, sheet, columns, present, item_indices, records)
    if keys is not None:
        _read_key_rows(grid, keys, columns)
    for item in unlisted:
        grid.unlisted[item] = grid.find_filled([item])[:, 0]
    if "seconds" in columns:
        times, grid.warnings = read_seconds(sheet, [columns["seconds"]], inputs.time_unit)
        seconds = np.full((len(present), len(first_rows)), np.nan, dtype=np.float32)
        seconds[item_indices, records] = times[:, 0]
        grid.seconds = dict(zip(present, seconds, strict=True))
    return grid


def _separate_worth_column(sheet: Sheet, columns: dict[str, int], ignore: list[str]) -> dict[str, int]:
    """Return `columns` with one headed `points` as `max_score`, if it is constant for each item."""
    found = headers.locate_columns(sheet.header, {"points": ["points", "pts"]})
    if (
        "max_score" in columns
        or "points" not in found
        or found["points"] in find_named_columns(sheet, ignore)
    ):
        return columns
    index = found["points"]
    points, item_column = sheet.columns[index], sheet.columns[columns["item_id"]]
    pair_count = len(pd.unique(item_column.codes.astype(np.int64) * len(points.values) + points.codes))
    if (
        pair_count > len(item_column.values)
        or pair_count == len(sheet.lines)
        or points.matches(r"[0.]*").any()
    ):
        return columns
    others = ["" if other == index else name for other, name in enumerate(sheet.header)]
    scores = headers.locate_columns(others, {"score": headers.LONG_ITEM_ALIASES["score"]})
    kept = scores | {field: other for field, other in columns.items() if other != index}
    return kept | {"max_score": index} if kept.keys() & {"score", "response"} else columns


def _format_columns(sheet: Sheet, columns: dict[str, int]) -> str:
    return ", ".join(f"{field} is {sheet.describe_column(index)}" for field, index in columns.items())


def _read_cells(
    grid: ResponseGrid,
    sheet: Sheet,
    columns: dict[str, int],
    items: list[str],
    item_indices: Integers,
    records: Integers,
) -> None:
    def scatter(column: TextColumn) -> dict[str, ItemCells]:
        """Each item gets only the values that it has, so that the time stays linear with free text."""
        codes, pairs = pd.factorize(item_indices * len(column.values) + column.codes)
        pair_items, pair_values = np.divmod(pairs, len(column.values))
        local_codes = pd.Series(pair_items).groupby(pair_items).cumcount().to_numpy()
        dtype = np.min_scalar_type(-int(local_codes.max()) - 2)
        matrix = np.full((len(items), len(grid.students)), NOT_IN_FILE, dtype=dtype)
        matrix[item_indices, records] = local_codes.astype(dtype)[codes]
        values: list[list[str]] = [[] for _ in items]
        for index, value in zip(
            pair_items.tolist(), column.values.take(pair_values).to_pylist(), strict=True
        ):
            values[index].append(value)
        return {item: ItemCells(matrix[index], values[index]) for index, item in enumerate(items)}

    cells = {
        field: scatter(sheet.columns[columns[field]])
        for field in ("response", "score", *_ATTRIBUTES)
        if field in columns
    }
    if "score" in columns and is_right_or_wrong(sheet, columns["score"]):
        cells["score"] = {item: mark_full_credit(scores) for item, scores in cells["score"].items()}
    grid.responses, grid.scores = cells.get("response", {}), cells.get("score", {})
    if not grid.responses:
        # Whatever a lone column is called, its cells decide whether it holds points or options.
        grid.responses, grid.scores = grid.scores, {}
    for attribute in _ATTRIBUTES:
        for item, values in cells.get(attribute, {}).items():
            is_list = (
                attribute in ("standard", "category") and not grid.students.columns.isin(FORM_COLUMNS).any()
            )
            is_constant = is_list or len(values.values) == 1
            grid.attributes[item, attribute] = (
                "; ".join(filter(None, values.values)) if is_constant else values
            )
            if attribute == "key" and len(values.values) > 1 and "score" not in columns:
                grid.scores[item] = compare_with_keys(grid.responses[item], values)


def _read_key_rows(grid: ResponseGrid, keys: Sheet, columns: dict[str, int]) -> None:
    indices, items, _ = index_long_items(keys.columns[columns["item_id"]], grid.items, [])
    for row, index in enumerate(indices.tolist()):
        key = keys.columns[columns["response"]][row]
        if index >= 0 and grid.attributes.setdefault((items[index], "key"), key) != key:
            message = f"item {items[index]} has a second, different key. Give each form its own file."
            raise InputError(message, keys.name, int(keys.lines[row]))
    grid.notes.append(f"Each item's key is from the rows that start at line {keys.lines[0]}.")


def _assign_rows_to_records(
    sheet: Sheet, fields: dict[str, int], item_indices: Integers, answers: TextColumn
) -> tuple[Integers, Booleans, Integers]:
    """Return each row's record, whether the row only repeats an earlier one, and each record's first row."""
    records = np.zeros(len(item_indices), dtype=np.intp)
    for field in _RECORD_FIELDS:
        if field in fields:
            column = sheet.columns[fields[field]]
            codes, values = pd.factorize(normalize_student_ids(pd.Series(column.values, dtype="str")))
            records = pd.factorize(records * len(values) + codes[column.codes])[0]
    cells = records * (item_indices.max() + 1) + item_indices
    check_assessment_size(int(records.max()), int(item_indices.max()), sheet.name)
    is_repeated = np.zeros(len(cells), dtype=bool)
    last_rows = np.empty(cells.max() + 1, dtype=np.int32)
    last_rows[cells] = np.arange(len(cells))
    if (is_overwritten := last_rows[cells] != np.arange(len(cells))).any():
        rows = np.flatnonzero(np.isin(cells, cells[is_overwritten]))
        pairs = pd.DataFrame(
            {"cell": cells[rows], "answer": answers.select_rows(rows).to_series(normalize_ids)}
        )
        is_repeated[rows] = pairs.duplicated().to_numpy()
        occurrences = np.zeros(len(cells), dtype=np.intp)
        occurrences[rows] = 2 * pairs.groupby("cell").cumcount().to_numpy() + is_repeated[rows]
        records = pd.factorize(records * (occurrences.max() + 1) + occurrences)[0]
    # Records are numbered in order of appearance, so a first row is one where the running maximum rises.
    return records, is_repeated, np.flatnonzero(np.diff(np.maximum.accumulate(records), prepend=-1))
