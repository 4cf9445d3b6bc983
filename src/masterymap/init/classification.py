"""Expands the paths given to `init`, and decides what each file holds."""

import glob
import re
from collections import defaultdict
from enum import StrEnum
from pathlib import Path

from masterymap.config.fit import MAX_SKILLS
from masterymap.config.inputs import InputSettings
from masterymap.errors import InputError, raise_input_errors
from masterymap.io import headers
from masterymap.io.answers.dialect_parser import detect_dialect
from masterymap.io.answers.long import locate_long_columns
from masterymap.io.answers.reader import build_response_header_spec
from masterymap.io.answers.wide import build_wide_grid
from masterymap.io.files import DATA_SUFFIXES, InputSource, is_auxiliary_file, list_sources
from masterymap.io.ids import match_names
from masterymap.io.sheets.formats import read_sheet
from masterymap.io.sheets.sheet import HeaderSpec, Sheet
from masterymap.io.state.files import is_state_file
from masterymap.io.student_columns import find_named_columns
from masterymap.qmatrix.expert import QMATRIX_HEADER, has_boolean_cells
from masterymap.text import format_name_list

_SAMPLE_ROWS = 500
_TIMES_NAME = re.compile(r"(?<![a-z])(times?|seconds|durations?|rts?)(?![a-z])")
_SKILL_LABEL = re.compile(r"(?i)\D*|(skill|attribute|attr?|alpha|a|k)[ _.]?\d+")
_STUDENT_FIELDS = {"student_id", "state_id", "local_id", "full_name", "first_name", "last_name"}


class FileKind(StrEnum):
    """What a file holds. Except for the first two, the value is the setting that names such a file."""

    STATE = "state"
    ANSWERS = "answers"
    ITEMS = "items"
    QMATRIX = "qmatrix"
    SKILLS = "skills"
    TIMES = "times"
    ROSTER = "roster"


def expand_export_paths(patterns: list[Path]) -> tuple[list[Path], list[str]]:
    """Return the files that `patterns` (files, directories or globs) stand for, and any warnings."""
    paths, warnings = [], []
    for pattern in patterns:
        if pattern.is_dir():
            entries = sorted(path for path in pattern.iterdir() if not is_auxiliary_file(path.name))
            found = [path for path in entries if path.suffix.lower() in {".zip", *DATA_SUFFIXES} - {""}]
            if skipped := [path.name for path in entries if path not in found]:
                warnings.append(f"{pattern}: skipped {format_name_list(skipped)}. To use one, name it.")
        else:
            found = [pattern] if pattern.exists() else list(map(Path, glob.glob(str(pattern))))  # noqa: PTH207
        if not found:
            raise InputError("no export is there. Check the path.", pattern)
        paths += sorted(path.absolute() for path in found)
    return paths, warnings


def classify_sources(inputs: InputSettings) -> dict[FileKind, list[InputSource]]:
    """Return the files of `inputs.responses` by kind. An items table may also be a Q-matrix."""
    sources_by_kind: dict[FileKind, list[InputSource]] = defaultdict(list)
    samples, errors = {}, []
    for source in list_sources(inputs.responses):
        try:
            if is_state_file(source, inputs.encoding) or (
                inputs.layout and source.suffix in (".txt", ".dat", "")
            ):
                sources_by_kind[FileKind.STATE].append(source)
            else:
                samples[source] = _read_sample(source, inputs)
        except InputError as error:
            errors.append(error)
    for source, sample in samples.items():
        try:
            others = [other for other in samples.values() if other is not sample]
            for kind in _classify_table(sample, others, inputs):
                sources_by_kind[kind].append(source)
        except InputError as error:
            errors.append(error)
    raise_input_errors(errors)
    return sources_by_kind


def _read_sample(source: InputSource, inputs: InputSettings) -> Sheet:
    answers = build_response_header_spec(inputs)
    aliases = headers.SKILL_ALIASES | {"item_id": headers.ITEM_ALIASES["item_id"]}

    def is_header(header: list[str]) -> bool:
        return answers.is_header(header) or bool(
            headers.locate_columns(header, aliases).keys() & {"skill", "item_id"}
        )

    def is_fallback_header(header: list[str]) -> bool:
        return answers.is_fallback_header(header) or QMATRIX_HEADER.is_header(header)

    spec = HeaderSpec(is_header, answers.remedy, is_fallback_header=is_fallback_header, allow_duplicates=True)
    return read_sheet(source, spec, inputs.encoding, _SAMPLE_ROWS)


def _classify_table(sheet: Sheet, others: list[Sheet], inputs: InputSettings) -> list[FileKind]:
    if detect_dialect(sheet.header):
        return [FileKind.ANSWERS]
    fields = headers.locate_columns(sheet.header, headers.STUDENT_ALIASES)
    long_columns = locate_long_columns(sheet, inputs)
    named_id = find_named_columns(sheet, [inputs.columns.get("student_id", "student_id")])
    names = set(map(headers.normalize_header, sheet.header))
    has_students = bool(
        named_id or fields.keys() & _STUDENT_FIELDS or names & set(headers.FALLBACK_ID_ALIASES)
    )
    if long_columns and (has_students or _has_repeated_items(sheet, long_columns)):
        has_answers = bool(long_columns.keys() & {"response", "score"})
        if has_answers or "seconds" in long_columns:
            return [FileKind.ANSWERS if has_answers else FileKind.TIMES]
    may_be_listing = long_columns or "skill" in names or not has_students or _lists_items(sheet, others)
    if may_be_listing and not named_id and (kinds := _classify_listing(sheet, others)):
        return kinds
    if _TIMES_NAME.search(Path(sheet.name).name.lower()) and _holds_times(sheet, fields):
        return [FileKind.TIMES]
    is_roster = bool(fields.keys() & {"class_id", "teacher", "school_id", "extra_time"}) or any(
        map(headers.is_group, sheet.header)
    )
    if is_roster and has_students and len(sheet.lines) and _count_items(sheet, inputs) < 2:
        return [FileKind.ROSTER]
    return [FileKind.ANSWERS]


def _classify_listing(sheet: Sheet, others: list[Sheet]) -> list[FileKind]:
    """Return the kinds of a table with a row for each item or skill, or [] if it is not one."""
    found = headers.locate_columns(sheet.header, headers.ITEM_ALIASES)
    skill_columns = headers.locate_columns(sheet.header, headers.SKILL_ALIASES)
    names = list(map(headers.normalize_header, sheet.header))
    marks = {
        index
        for index in range(1, len(names))
        if has_boolean_cells(sheet, index) and not sheet.columns[index].equals("").all()
    }
    attributes = {index for field, index in found.items() if field not in ("item_id", "form")}
    if "item_id" in found and names[found["item_id"]] != "id":
        has_skills = bool(marks - attributes) or any(re.search("skill|attribute", name) for name in names)
        has_attributes = bool(attributes - marks) or (bool(attributes) and not has_skills)
        has_categories = bool(found.keys() & {"category", "standard"}) and has_attributes
        is_qmatrix = (
            has_skills and not (has_categories and len(marks - attributes) < 2)
        ) or not has_attributes
        return [FileKind.ITEMS] * has_attributes + [FileKind.QMATRIX] * is_qmatrix
    if "skill" in skill_columns and names[skill_columns["skill"]] != "id":
        is_qmatrix = len(marks - set(skill_columns.values())) > 1 or bool({"items", "questions"} & set(names))
        return [FileKind.QMATRIX if is_qmatrix else FileKind.SKILLS]
    if _lists_items(sheet, others):
        return [FileKind.ITEMS if attributes - marks else FileKind.QMATRIX]
    return [FileKind.QMATRIX] if _lists_skills(sheet, others) and len(marks) == len(names) - 1 else []


def _has_repeated_items(sheet: Sheet, long_columns: dict[str, int]) -> bool:
    return "response" in long_columns and 2 * len(sheet.columns[long_columns["item_id"]].values) <= len(
        sheet.lines
    )


def _lists_items(sheet: Sheet, others: list[Sheet]) -> bool:
    """Return whether the first column of `sheet` holds item ids, such as another table's columns."""
    labels = sheet.columns[0].list_values()
    if 2 * sum(map(headers.is_question_number, labels)) > len(labels):
        return True
    return any(
        len(match_names(labels, other.header)) > 0.8 * len(labels) and not _has_same_columns(sheet, other)
        for other in others
    )


def _lists_skills(sheet: Sheet, others: list[Sheet]) -> bool:
    labels = sheet.columns[0].list_values()
    has_skill_labels = len(labels) <= MAX_SKILLS and all(map(_SKILL_LABEL.fullmatch, labels))
    return has_skill_labels and any(len(other.lines) > len(labels) for other in others)


def _has_same_columns(sheet: Sheet, other: Sheet) -> bool:
    return 2 * len(match_names(sheet.header[1:], other.header)) > len(sheet.header) - 1


def _holds_times(sheet: Sheet, fields: dict[str, int]) -> bool:
    """A quiz on times tables has `times` in its name too."""
    columns = [column for index, column in enumerate(sheet.columns) if index not in fields.values()]
    shares = [column.matches(r"[012]?(\.0+)?|[a-k]").mean() for column in columns if len(column.codes)]
    return bool(sum(shares) < 0.9 * len(shares))


def _count_items(sheet: Sheet, inputs: InputSettings) -> int:
    try:
        return len(build_wide_grid(sheet, inputs, None, []).items)
    except InputError as error:
        # Any other error is one that a roster would have too, or one about answers.
        return 0 if "no column is" in str(error) else 2
