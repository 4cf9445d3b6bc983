"""Tables with a row for each student, and one or more columns for each question."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from masterymap.config.inputs import InputSettings
from masterymap.errors import InputError
from masterymap.io import headers
from masterymap.io.answers import dialect_parser, generic_parser
from masterymap.io.answers.attempts import find_earlier_attempts
from masterymap.io.answers.derived_scores import derive_scores
from masterymap.io.answers.dialects import Dialect
from masterymap.io.answers.grid import (
    NOT_IN_FILE,
    ExportTotals,
    ItemCells,
    ResponseGrid,
    classify_statuses,
    compare_with_keys,
    is_right_or_wrong,
    mark_full_credit,
)
from masterymap.io.answers.item_scoring import parse_score
from masterymap.io.answers.label_rows import (
    find_attribute_rows,
    find_ragged_rows,
    find_summary_rows,
    list_label_columns,
)
from masterymap.io.answers.questions import Question, Role, match_questions
from masterymap.io.ids import match_names, normalize_id, normalize_ids
from masterymap.io.limits import check_assessment_size
from masterymap.io.records import ExclusionReason, get_reason_code
from masterymap.io.sheets.columns import TextColumn
from masterymap.io.sheets.listings import parse_number
from masterymap.io.sheets.sheet import Sheet
from masterymap.io.standards import is_student_expectation
from masterymap.io.student_columns import (
    describe_student_columns,
    find_group_columns,
    find_named_columns,
    locate_student_columns,
    read_student_columns,
)
from masterymap.io.unsupported_files import reject_gradebook
from masterymap.numerics.arrays import Booleans, Floats
from masterymap.text import format_name_list


@dataclass
class WideLayout:
    """What each column of a wide table holds, by index."""

    fields: dict[str, int]
    groups: list[int]
    questions: dict[str, Question]
    """By item id."""
    unlisted: list[Question]
    """Questions that the Q-matrix lacks."""
    total: int | None
    """None also if the total includes questions that are not read."""
    attempt: int | None


def build_wide_grid(
    sheet: Sheet, inputs: InputSettings, items: list[str] | None, known_items: list[str]
) -> ResponseGrid:
    """Return the grid of `sheet`. The other arguments are those of `reader.read_response_grid`."""
    check_assessment_size(len(sheet.lines), 0, sheet.name)
    dialect = dialect_parser.detect_dialect(sheet.header)
    layout = _locate_columns(sheet, dialect, inputs, items, known_items)
    check_assessment_size(len(sheet.lines), len(layout.questions), sheet.name)
    item_indices = [question.main_index for question in layout.questions.values()]
    attribute_rows = find_attribute_rows(sheet, layout.fields, item_indices)
    reasons = _classify_rows(sheet, layout.fields, attribute_rows)
    grid = ResponseGrid(
        sheet.name,
        _read_students(sheet, layout, reasons, dialect),
        reasons,
        list(layout.questions),
        [headers.to_snake_case(sheet.header[index]) for index in layout.groups],
        is_wide=True,
        dialect=dialect,
        totals=_read_totals(sheet, layout.total, dialect),
        notes=_describe_layout(sheet, layout, dialect),
    )
    for question in layout.unlisted:
        grid.unlisted[question.names[0]] = ItemCells.from_column(
            sheet.columns[question.main_index]
        ).find_filled()
    for attribute, rows in attribute_rows.items():
        _read_attribute_rows(grid, sheet, layout, attribute, rows)
    _read_questions(grid, sheet, layout)
    if dialect and dialect.possible and layout.total is not None:
        for index in dialect_parser.find_columns(sheet.header, dialect.possible):
            grid.possible = _parse_scores(sheet.columns[index])
    if dialect and dialect.scored_export:
        derive_scores(grid, derives_keys=dialect.is_responses_only)
    if dialect and dialect.presented_counts:
        _drop_questions_not_given(grid, sheet, dialect)
    if layout.attempt is not None:
        earlier = find_earlier_attempts(grid.students, grid.reasons == 0, sheet.columns[layout.attempt])
        grid.reasons[earlier] = get_reason_code(ExclusionReason.SUPERSEDED)
        if earlier.any():
            grid.notes.append(f"Each student's last attempt counts: {earlier.sum():,} earlier ones do not.")
    return grid


def _locate_columns(
    sheet: Sheet,
    dialect: Dialect | None,
    inputs: InputSettings,
    items: list[str] | None,
    known_items: list[str],
) -> WideLayout:
    names = [normalize_id(name) for name in sheet.header]
    listed = known_items if items is None else items
    ignored_names = match_names(names, inputs.ignore)
    ignored = {index for index, name in enumerate(names) if name in ignored_names}
    exact_items = frozenset(listed)
    if dialect:
        questions, reserved = dialect_parser.parse_questions(sheet, dialect)
    else:
        reserved = {index for index, name in enumerate(names) if name in exact_items}

    def find(pattern: str | None) -> list[int]:
        return dialect_parser.find_columns(sheet.header, pattern, reserved | ignored) if pattern else []

    preferred = {
        field: [
            index for pattern in patterns for index in find(pattern) if not headers.is_private(names[index])
        ]
        for field, patterns in (dialect.fields if dialect else {}).items()
    }
    fields = locate_student_columns(sheet, inputs.columns, reserved | ignored, preferred)
    used = {*fields.values(), *ignored, *(reserved if dialect else ())}
    unused = [
        index
        for index, name in enumerate(names)
        if index not in used and (name in exact_items or not headers.is_private(name))
    ]
    matches = match_names([names[index] for index in unused], listed)
    groups = find_group_columns(
        sheet, [index for index in unused if names[index] not in matches], inputs.groups
    )
    if dialect:
        fields.pop("raw_score", None)
        total, attempt = (max(find(pattern), default=None) for pattern in (dialect.total, dialect.attempt))
    else:
        unused = [index for index in unused if index not in groups or names[index] in matches]
        if not matches:
            reject_gradebook(sheet)
            generic_parser.reject_percentages(sheet, unused)
        questions = generic_parser.parse_questions(sheet, unused, listed)
        alone = {question.main_index for question in questions if len(question.indices) == 1} - reserved
        free = [name if index in alone else "" for index, name in enumerate(sheet.header)]
        extra = headers.locate_columns(free, headers.WIDE_ALIASES)
        total, attempt = fields.get("raw_score", extra.get("total")), extra.get("attempt")
    field_names = {sheet.header[index].casefold() for index in (*fields.values(), *groups)}
    sheet.reject_duplicate_headers(
        index
        for index, name in enumerate(sheet.header)
        if name.casefold() in field_names and not (dialect and index in reserved)
    )
    dropped = match_questions(questions, inputs.ignore)
    questions = [question for index, question in enumerate(questions) if index not in dropped]
    found, unlisted = _select_questions(sheet, dialect, questions, items, listed)
    is_partial = dropped or any(
        re.search(r"\d", names[index]) or sheet.columns[index].matches(r"[\d.,]{0,5}").all()
        for index in ignored
    )
    return WideLayout(fields, groups, found, unlisted, None if is_partial else total, attempt)


def _select_questions(
    sheet: Sheet,
    dialect: Dialect | None,
    questions: list[Question],
    items: list[str] | None,
    listed: list[str],
) -> tuple[dict[str, Question], list[Question]]:
    """Return the items by id, and the questions that `items` lacks."""
    matches = match_questions(questions, listed)
    if items is None:
        indices = range(len(questions)) if dialect else generic_parser.find_items(sheet, questions)
        taken = set(matches.values())
        names = {index: questions[index].names[0] for index in indices}
        matches = {index: name for index, name in names.items() if name not in taken} | matches
    if not matches:
        cause = (
            f"an item of the Q-matrix ({format_name_list(items, 3)})" if items else "recognized as an item"
        )
        remedy = "Give both files the same item ids" if items else "Name the items Q1, Q2 and so on"
        if dialect and questions:
            remedy = f"Number the items Q1 to Q{len(questions)}, in the order of the export"
        raise InputError(
            f"no column is {cause}. {remedy}. A long table needs `item_id` and `response`.", sheet.name
        )
    if not dialect:
        sheet.reject_duplicate_headers(questions[index].indices[0] for index in matches)
    if items is None:
        unlisted = []
    elif dialect:
        unlisted = [index for index in range(len(questions)) if index not in matches]
    else:
        unlisted = generic_parser.find_unlisted_items(sheet, questions, list(matches))
    return {matches[index]: questions[index] for index in sorted(matches)}, [questions[i] for i in unlisted]


def _classify_rows(
    sheet: Sheet, fields: dict[str, int], attribute_rows: dict[str, Booleans]
) -> NDArray[np.int8]:
    reasons = np.zeros(len(sheet.lines), dtype=np.int8)
    if "score_code" in fields:
        reasons = classify_statuses(sheet.columns[fields["score_code"]])
    # An export may end the row of an absent student at the status.
    is_damaged = find_ragged_rows(sheet) & ((reasons == 0) | (sheet.surplus > 0))
    reasons[is_damaged] = get_reason_code(ExclusionReason.DAMAGED_RECORD)
    for rows in (
        find_summary_rows(sheet, fields["student_id"], list_label_columns(fields)),
        *attribute_rows.values(),
    ):
        reasons[rows] = get_reason_code(ExclusionReason.NOT_A_STUDENT)
    return reasons


def _read_students(
    sheet: Sheet, layout: WideLayout, reasons: NDArray[np.int8], dialect: Dialect | None
) -> pd.DataFrame:
    """Nothing is read from a row whose cells are shifted, since any of them might be a private one."""
    is_damaged = reasons == get_reason_code(ExclusionReason.DAMAGED_RECORD)
    is_student = ~is_damaged & (reasons != get_reason_code(ExclusionReason.NOT_A_STUDENT))
    students = read_student_columns(
        sheet if is_student.all() else sheet.select_rows(is_student), layout.fields, layout.groups
    )
    if dialect:
        # A scanner writes 0 for a sheet that it matched to no student.
        students["student_id"] = students["student_id"].replace("0", "")
    if is_student.all():
        return students
    students = students.set_axis(np.flatnonzero(is_student)).reindex(range(len(reasons)))
    students = students.assign(source=sheet.name, line=sheet.lines)
    if layout.fields["student_id"] == 0 and not any(map(headers.is_private, sheet.header)):
        students.loc[is_damaged, "student_id"] = sheet.columns[0].to_series(normalize_ids)[is_damaged]
    return students


def _read_totals(sheet: Sheet, index: int | None, dialect: Dialect | None) -> ExportTotals | None:
    if index is None:
        return None
    match = re.fullmatch(dialect.total, sheet.header[index], re.I) if dialect and dialect.total else None
    max_score = parse_number(match.groupdict().get("max_score", "")) if match else None
    if dialect and dialect.is_responses_only:
        stated = {parse_score(cell)[1] for cell in sheet.columns[index].list_values()} - {None}
        max_score = stated.pop() if len(stated) == 1 else None
    return ExportTotals(_parse_scores(sheet.columns[index]), sheet.header[index], max_score)


def _parse_scores(column: TextColumn) -> Floats:
    return column.map_values(lambda cell: parse_score(cell.rstrip(" %"))[0], float)


def _read_attribute_rows(
    grid: ResponseGrid, sheet: Sheet, layout: WideLayout, attribute: str, mask: Booleans
) -> None:
    """A row with a form applies to that form's records, and one without to all others."""
    forms = np.full(len(mask), "", dtype=object)
    if "form" in layout.fields:
        forms = sheet.columns[layout.fields["form"]].to_series(normalize_ids).str.lower().to_numpy(object)
    sources = np.full(len(mask), NOT_IN_FILE)
    rows: dict[str, int] = {}
    indices = {
        item: question.columns.get(Role.RESPONSE if attribute == "key" else Role.SCORE, question.indices[0])
        for item, question in layout.questions.items()
    }
    for row in np.flatnonzero(mask).tolist():
        first = rows.setdefault(forms[row], row)
        if any(sheet.columns[index][row] != sheet.columns[index][first] for index in indices.values()):
            raise InputError(
                f"this row gives each item's {attribute} differently from line {sheet.lines[first]}. Remove "
                "one, or add a column `form` that says which students each applies to.",
                sheet.name,
                int(sheet.lines[row]),
            )
    for form, row in sorted(rows.items()):
        sources[forms == form if form else slice(None)] = row
    for item, index in indices.items():
        cells = ItemCells.from_column(sheet.columns[index])
        codes = np.where(sources == NOT_IN_FILE, NOT_IN_FILE, cells.codes[sources]).astype(cells.codes.dtype)
        grid.attributes[item, attribute] = ItemCells(codes, cells.values)
    lines = format_name_list(sheet.lines[row] for row in rows.values())
    grid.notes.append(f"Each item's {attribute.replace('max_score', 'worth')} is from line {lines}.")


def _read_questions(grid: ResponseGrid, sheet: Sheet, layout: WideLayout) -> None:
    for item, question in layout.questions.items():
        cells = {
            role: ItemCells.from_column(sheet.columns[index])
            for role, index in question.columns.items()
            if role is not Role.OTHER
        }
        text = question.text.strip("()[]")
        attributes = {
            "key": cells.get(Role.KEY),
            "max_score": cells.get(Role.MAX_SCORE) or (question.max_score and f"{question.max_score:g}"),
            "standard": is_student_expectation(text[:100]) and text,
            "text": question.text,
        }
        grid.attributes |= {(item, name): value for name, value in attributes.items() if value}
        if Role.RESPONSE in cells:
            grid.responses[item] = cells[Role.RESPONSE]
        if Role.SCORE in cells:
            is_binary = not grid.dialect and is_right_or_wrong(sheet, question.columns[Role.SCORE])
            grid.scores[item] = mark_full_credit(cells[Role.SCORE]) if is_binary else cells[Role.SCORE]
        elif Role.KEY in cells and Role.MAX_SCORE not in cells:
            grid.scores[item] = compare_with_keys(cells[Role.RESPONSE], cells[Role.KEY])


def _drop_questions_not_given(grid: ResponseGrid, sheet: Sheet, dialect: Dialect) -> None:
    """Mark empty scores as not presented in the records whose own count of questions leaves them out."""
    indices = [
        index
        for name in dialect.presented_counts
        for index in dialect_parser.find_columns(sheet.header, name)
    ]
    counts = sum(_parse_scores(sheet.columns[index]) for index in indices)
    scored = [index for index, name in enumerate(sheet.header) if parse_number(name) is not None]
    is_complete = sum(~sheet.columns[index].equals("") for index in scored) >= counts
    for item in grid.items:
        is_empty = ~(grid.scores[item].find_filled() | grid.responses[item].find_filled())
        grid.scores[item].codes[is_complete & is_empty] = NOT_IN_FILE


def _describe_layout(sheet: Sheet, layout: WideLayout, dialect: Dialect | None) -> list[str]:
    notes = [f"The format is {dialect.name}."] if dialect else []
    notes += describe_student_columns(sheet, layout.fields)
    first, *others = layout.questions.values()
    span = sheet.describe_column(first.indices[0])
    span += f" to {sheet.describe_column(others[-1].indices[0])}" if others else ""
    notes.append(f"The items ({format_name_list(layout.questions, 3)}) are from {span}.")
    used = {*layout.fields.values(), *layout.groups, layout.total, layout.attempt}
    used |= {
        index for question in (*layout.questions.values(), *layout.unlisted) for index in question.indices
    }
    used |= set(find_named_columns(sheet, list(headers.ATTRIBUTE_ALIASES)))
    if not dialect and (
        unused := [name[:60] for i, name in enumerate(sheet.header) if name and i not in used]
    ):
        notes.append(f"Columns that are not items or groups: {format_name_list(unused, 20)}.")
    return notes
