"""The columns of a table that describe its students."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from masterymap.errors import InputError
from masterymap.io import headers
from masterymap.io.cleaning_rules import is_widespread
from masterymap.io.ids import normalize_campus_ids, normalize_district_ids, normalize_ids
from masterymap.io.private_ids import contains_private_ids
from masterymap.io.sheets.columns import TextColumn
from masterymap.io.sheets.formats import reject_long_cells
from masterymap.io.sheets.listings import is_null, parse_boolean, parse_integer
from masterymap.io.sheets.sheet import HeaderSpec, Sheet
from masterymap.storage import STATE_LEVELS
from masterymap.text import format_name_list

_ID_FIELDS = ("student_id", "state_id", "local_id")
_LEVELS = {level[:3]: level for level in STATE_LEVELS}
_MAX_KNOWN_GROUP_VALUES = 40
_MAX_FIELD_LENGTH = 500
_ID_SAMPLE_SIZE = 500
_TRUSTED_ID_HEADER = re.compile(r"local|tsds|sis|unique|uid|district|perm")
_ID_REMEDY = "name its column as `columns: {student_id: NAME}` (to `init`, as --column student_id=NAME)"
_RESERVED_NAMES = ("source", "line", "rank", "student_id", "local_id", "first_name", "last_name")


def build_student_header_spec(columns: Mapping[Any, str]) -> HeaderSpec:
    """Return how to recognize the header of a table of students. `columns` is the setting of that name."""
    named = {headers.normalize_header(columns[field]) for field in _ID_FIELDS if field in columns}

    def is_header(header: list[str]) -> bool:
        known = headers.locate_columns(header, headers.STUDENT_ALIASES).keys() & {*_ID_FIELDS, "full_name"}
        return bool(known) or any(
            headers.normalize_header(name) in named or "peims" in name.lower() for name in header
        )

    def is_fallback_header(header: list[str]) -> bool:
        names = [name for name in header if name]
        return (
            any(headers.normalize_header(name) in headers.FALLBACK_ID_ALIASES for name in names)
            or sum(map(headers.is_question_number, names)) > 1
            or len(headers.locate_columns(header, headers.LONG_ALIASES | headers.LONG_ITEM_ALIASES)) > 1
            or len(headers.locate_columns(header, headers.STUDENT_ALIASES)) > 1
            or (headers.is_unnamed(header[0]) and len(set(names)) == len(names) > 1)
        )

    return HeaderSpec(
        is_header,
        f"The table needs a header row with a column `student_id`; if that has another name, {_ID_REMEDY}. "
        "A fixed-width file that is not STAAR's needs a `layout`.",
        is_fallback_header=is_fallback_header,
    )


def locate_student_columns(
    sheet: Sheet,
    columns: Mapping[Any, str],
    excluded: Collection[int] = (),
    preferred: Mapping[str, Sequence[int]] | None = None,
) -> dict[str, int]:
    """Return the index of each student field of `sheet`, `student_id` among them.

    Args:
        sheet: The table.
        columns: The setting of that name, which takes precedence.
        excluded: Indices of columns that are items, or ignored.
        preferred: For some fields, the indices where the export's format puts them, best first.
    """
    named = {field: [headers.normalize_header(name)] for field, name in columns.items()}
    named_indices = headers.locate_columns(sheet.header, named)
    _reject_private_headers(sheet, named_indices.values(), "Use the TSDS or local id.")
    preferred = preferred or {}
    unavailable = {*excluded, *named_indices.values()}
    free = ["" if index in unavailable else name for index, name in enumerate(sheet.header)]
    found = headers.locate_columns(free, headers.STUDENT_ALIASES)
    found |= {field: indices[0] for field, indices in preferred.items() if indices} | named_indices

    def is_usable(index: int) -> bool:
        is_trusted = index in named_indices.values() or _TRUSTED_ID_HEADER.search(sheet.header[index].lower())
        return not contains_private_ids(_sample_values(sheet.columns[index]), bool(is_trusted))

    candidates = (
        [named_indices["student_id"]]
        if "student_id" in named_indices
        else [*preferred.get("student_id", ()), *_list_id_columns(sheet, free, found)]
    )
    usable = [index for index in candidates if is_usable(index)]
    if not usable:
        raise _build_missing_id_error(sheet, candidates)
    # An export's own id column is often left empty, or nearly so, and the system's next id is then used.
    is_filled = _is_mostly_filled if preferred.get("student_id") else lambda ids: not ids.equals("").all()
    id_index = next((index for index in usable if is_filled(sheet.columns[index])), usable[0])
    if "local_id" in found and not is_usable(found["local_id"]):
        del found["local_id"]
    found.pop("state_id", None)
    others = {field: index for field, index in found.items() if index != id_index or field == "local_id"}
    return others | {"student_id": id_index}


def _list_id_columns(sheet: Sheet, header: list[str], found: dict[str, int]) -> list[int]:
    """Return the indices of the columns that may hold the student id, best first."""
    normalized = [headers.normalize_header(name) for name in header]

    def find(aliases: list[str]) -> list[int]:
        return [normalized.index(alias) for alias in aliases if alias in normalized]

    indices = find(headers.STUDENT_ALIASES["student_id"])
    if "state_id" in found and not _contains_peims_ids(sheet.columns[found["state_id"]]):
        indices.append(found["state_id"])
    indices += [found["local_id"]] if "local_id" in found else []
    # `Student` may head names or ids, and research data uses `subject` for a person.
    indices += [index for index in find(["student"]) if _contains_ids(sheet.columns[index])]
    indices += find(headers.FALLBACK_ID_ALIASES)
    if not indices:
        indices = [index for index in find(["subject"]) if _contains_ids(sheet.columns[index])]
    if not indices and headers.is_unnamed(sheet.header[0]):
        indices = [0]
    return indices


def _build_missing_id_error(sheet: Sheet, private_indices: list[int]) -> InputError:
    if private_indices:
        return InputError(
            f"the ids in {sheet.describe_column(private_indices[0])} look like Social Security numbers, "
            "which "
            "are never used. Export the TSDS or local id. If these are local ids of nine plain digits, "
            f"{_ID_REMEDY}.",
            sheet.name,
        )
    return InputError(
        "has no student id column that can be used: names do not identify students, and the PEIMS id (nine "
        "characters, often headed State ID) may be a Social Security number. Export the TSDS id, the local "
        f"id or an email address, or {_ID_REMEDY}.",
        sheet.name,
    )


def read_student_columns(sheet: Sheet, found: dict[str, int], groups: list[int]) -> pd.DataFrame:
    """Return `source`, `line` and the student fields of each row of `sheet`.

    Args:
        sheet: The table.
        found: The result of `locate_student_columns`.
        groups: Indices of the group columns.
    """
    students = pd.DataFrame({"line": sheet.lines})
    free = ["" if index in found.values() else name for index, name in enumerate(sheet.header)]
    attributes = headers.locate_columns(free, headers.ATTRIBUTE_ALIASES)
    for index in {*found.values(), *groups, *attributes.values()}:
        reject_long_cells(sheet, index, _MAX_FIELD_LENGTH)
    for field in headers.STUDENT_ALIASES:
        if field in found:
            students[field] = sheet.columns[found[field]].to_series(_NORMALIZERS.get(field, _normalize_text))
    group_names = {headers.to_snake_case(sheet.header[index]): index for index in groups}
    for name, index in (attributes | group_names).items():
        students[name] = sheet.columns[index].to_series(_normalize_group_labels)
    if "full_name" in students:
        _split_full_name(students, students.pop("full_name"))
    if "teacher" in found and "class_id" in found and "period" in sheet.header[found["class_id"]].lower():
        # Every teacher has a first period.
        students["class_id"] = (students["teacher"] + " " + students["class_id"]).str.strip()
    if "extra_time" in found:
        students["extra_time"] = _parse_extra_time(sheet, found["extra_time"])
    for field in students.columns.intersection(["scale_score", "raw_score"]):
        scores = sheet.columns[found[field]].map_values(parse_integer, object)
        students[field] = pd.array(scores, dtype="Int32")
    if "state_level" in students:
        students["state_level"] = students["state_level"].str[:3].str.lower().map(_LEVELS).fillna("")
    students.insert(0, "source", sheet.name)
    return students


def describe_student_columns(sheet: Sheet, found: dict[str, int]) -> list[str]:
    """Return notes on which column of `sheet` is the id, and on numbers whose leading zeros were restored."""
    notes = [f"Student ids are from {sheet.describe_column(found['student_id'])}."]
    for field, noun, digit_count in (("school_id", "campus", 9), ("district_id", "district", 6)):
        if field in found:
            given = normalize_ids(pd.Series(sheet.columns[found[field]].values, dtype="str"))
            if count := int((_NORMALIZERS[field](given).str.len() > given.str.len()).sum()):
                notes.append(
                    f"Short {noun} numbers ({count:,}) were padded with zeros to {digit_count} digits."
                )
    return notes


def find_named_columns(sheet: Sheet, names: list[str]) -> list[int]:
    """Return the indices of the columns of `sheet` that have one of `names`, in any spelling."""
    expected = {headers.to_snake_case(name) for name in names}
    return [index for index, name in enumerate(sheet.header) if headers.to_snake_case(name) in expected]


def find_group_columns(sheet: Sheet, unused: list[int], requested: list[str]) -> list[int]:
    """Return the indices of the `requested` groups, and of the `unused` columns that are known groups."""
    named = find_named_columns(sheet, requested)
    _reject_private_headers(sheet, named, "Remove it from `groups`.")
    if reserved := [name for name in requested if headers.to_snake_case(name) in _RESERVED_NAMES]:
        raise InputError(
            f"{format_name_list(reserved)} cannot be a group. Rename the column, or remove it from `groups`.",
            sheet.name,
        )
    known = [
        index
        for index in unused
        if headers.is_group(sheet.header[index])
        and len(sheet.columns[index].values) <= _MAX_KNOWN_GROUP_VALUES
    ]
    return sorted({*named, *known})


def _reject_private_headers(sheet: Sheet, indices: Collection[int], remedy: str) -> None:
    if private := [sheet.header[index] for index in indices if headers.is_private(sheet.header[index])]:
        raise InputError(f"{format_name_list(private)} is private and is never read. {remedy}", sheet.name)


def normalize_student_ids(ids: pd.Series) -> pd.Series:
    """Return `ids` as `normalize_ids` does, with email addresses in lower case."""
    ids = normalize_ids(ids)
    is_email = ids.str.contains("@", regex=False)
    return ids.mask(is_email, ids.str.lower()) if is_email.any() else ids


_NORMALIZERS = {
    "student_id": normalize_student_ids,
    "school_id": normalize_campus_ids,
    "district_id": normalize_district_ids,
} | dict.fromkeys(("local_id", "class_id", "form", "administration"), normalize_ids)


def _normalize_text(values: pd.Series) -> pd.Series:
    values = values.str.replace(r"\s+", " ", regex=True)
    is_ascii = values.str.isascii()
    return values if is_ascii.all() else values.where(is_ascii, values[~is_ascii].str.normalize("NFC"))


def _normalize_group_labels(values: pd.Series) -> pd.Series:
    """Labels that differ only in case become the one that sorts first."""
    values = normalize_ids(_normalize_text(values))
    values = values.mask(values.map(is_null).astype(bool), "")
    return values.groupby(values.str.lower()).transform("min")


def _split_full_name(students: pd.DataFrame, names: pd.Series) -> None:
    """`Garza, Ana` is split. `Ana Garza` is kept whole, since the start of a surname is ambiguous."""
    if "first_name" not in students and "last_name" not in students:
        students["first_name"] = names.str.replace(r"^[^,]*,\s*", "", regex=True)
        students["last_name"] = names.str.replace(r"^([^,]*),.*$|^[^,]*$", r"\1", regex=True)


def _parse_extra_time(sheet: Sheet, index: int) -> np.ndarray:
    flags = sheet.columns[index].map_values(parse_boolean, object)
    sheet.reject_rows(
        pd.isna(flags), lambda _: f"`{sheet.header[index]}` takes yes or no (1 or 0, or empty)."
    )
    return flags.astype(bool)


def _sample_values(column: TextColumn) -> list[str]:
    """Return evenly spaced non-empty values of `column`, normalized as ids."""
    sample = column.values[:: 1 + len(column.values) // _ID_SAMPLE_SIZE]
    return [value for value in normalize_ids(pd.Series(sample, dtype="str")) if value]


def _is_mostly_filled(column: TextColumn) -> bool:
    return not is_widespread(int(column.matches("0*|-+").sum()), len(column.codes))


def _contains_peims_ids(column: TextColumn) -> bool:
    values = _sample_values(column)
    pattern = r"[Ss\d*]\d{8}|[\d*]{3}-?[\d*]{2}-?\d{4}"
    return 2 * sum(bool(re.fullmatch(pattern, value)) for value in values) > len(values)


def _contains_ids(column: TextColumn) -> bool:
    values = _sample_values(column)
    return 2 * sum(" " not in value and any(map(str.isdigit, value)) for value in values) > len(values)
