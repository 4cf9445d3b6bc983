"""Excel and OpenDocument workbooks."""

import datetime
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from masterymap.errors import InputError
from masterymap.io import limits
from masterymap.io.files import InputSource
from masterymap.io.sheets.columns import TextColumn
from masterymap.io.sheets.sheet import (
    MAX_TITLE_ROWS,
    HeaderSpec,
    NumberedRow,
    Sheet,
    build_missing_header_error,
    build_sheet,
    find_header,
)
from masterymap.text import format_name_list

_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,7})"')
# A cell without a value is a self-closing element, which calamine skips.
_CELL_WITH_VALUE = re.compile(rb'c\b[^<>]{0,60}? r="([A-Z]{1,3})(\d{1,7})"[^<>/]{0,200}><(?!/)')
_BLOCK_BYTES = 1 << 22
_TIME_PREFIX = "\x01"
"""Marks a cell that holds a time, as its number of seconds, until `_format_times` has seen its column."""
_MIN_WHOLE_MINUTE_VALUES = 3


def read_workbook(source: InputSource, spec: HeaderSpec, max_rows: int | None) -> Sheet:
    """Read the one visible worksheet of `source` that has a header. See `formats.read_sheet`."""
    from python_calamine import (
        CalamineError,
        CalamineWorkbook,
        PasswordError,
        SheetTypeEnum,
        SheetVisibleEnum,
    )

    with source.open() as file:
        content = file.read(limits.MAX_WORKBOOK_BYTES // 4 + 1)
    _check_size(content, source.name)
    tables = {}
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for metadata in workbook.sheets_metadata:
            if metadata.visible == SheetVisibleEnum.Visible and metadata.typ == SheetTypeEnum.WorkSheet:
                rows = _iterate_rows(workbook.get_sheet_by_name(metadata.name, load_merged_cells=True))
                sample = list(islice(rows, MAX_TITLE_ROWS))
                if match := find_header(sample, spec):
                    tables[metadata.name] = match[1][0], chain(sample[match[0] :], rows)
    except PasswordError:
        raise InputError("is a workbook with a password. Save a copy without one.", source.name) from None
    except CalamineError:
        raise InputError(
            "is not a workbook that can be read: it is damaged, encrypted, or another kind of document. "
            "Save it again as .xlsx or CSV.",
            source.name,
        ) from None
    if not tables:
        raise build_missing_header_error(source.name, spec, is_empty=False)
    best = max(is_primary for is_primary, _ in tables.values())
    names = [name for name, (is_primary, _) in tables.items() if is_primary == best]
    if len(names) > 1:
        raise InputError(
            f"the sheets {format_name_list(names)} could each be the table. Save the right one on its own.",
            source.name,
        )
    rows = tables[names[0]][1]
    return _format_times(build_sheet(source.name, islice(rows, max_rows and max_rows + 1), spec))


def _check_size(content: bytes, name: str) -> None:
    """Reject a workbook that calamine would run out of memory on, which aborts the process."""
    too_large = InputError(
        f"this workbook is past the limit of {limits.MAX_WORKBOOK_BYTES // 10**6:,} MB uncompressed. Save "
        "the table as CSV.",
        name,
    )
    if len(content) > limits.MAX_WORKBOOK_BYTES // 4:
        raise too_large
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
                raise too_large
            for entry in archive.infolist():
                if re.fullmatch(r"xl/worksheets/[^/]+\.xml", entry.filename):
                    with archive.open(entry) as file:
                        _check_extent(file, name)
    except zipfile.BadZipFile, NotImplementedError, RuntimeError, OSError, EOFError, zlib.error:
        # An .xls file is not a zip archive. For a damaged archive, calamine raises the error.
        return


def _check_extent(file: IO[bytes], name: str) -> None:
    block = file.read(_BLOCK_BYTES)
    declared = _DIMENSION.search(block[:4096])
    is_small = declared and _parse_column(declared[1]) * int(declared[2]) <= limits.MAX_WORKSHEET_CELLS
    if is_small and len(block) == _BLOCK_BYTES:
        return
    last_column, last_row = b"A", 1
    while block:
        if cells := _CELL_WITH_VALUE.findall(block):
            last_column = max({last_column, *(column for column, _ in cells)}, key=_parse_column)
            last_row = max(last_row, int(cells[-1][1]))
        if _parse_column(last_column) * last_row > limits.MAX_WORKSHEET_CELLS:
            raise InputError(
                f"a worksheet has values as far as column {last_column.decode()} and row {last_row:,}, which "
                f"is past the limit of {limits.MAX_WORKSHEET_CELLS:,} cells. Delete any stray cell outside "
                "the table, or save the table as CSV.",
                name,
            )
        following = file.read(_BLOCK_BYTES)
        block = following and block[-300:] + following


def _parse_column(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))


def _iterate_rows(worksheet: Any) -> Iterator[NumberedRow]:
    """Yield the rows as text. A cell merged down a column, such as a class, is copied to each of its rows."""
    if worksheet.start is None:
        return
    first_column = worksheet.start[1]
    merged: dict[int, list[tuple[int, int]]] = {}
    for (top, left), (bottom, right) in worksheet.merged_cell_ranges or ():
        if left == right and first_column <= left < first_column + worksheet.width:
            merged.setdefault(top, []).append((left - first_column, bottom))
    active: list[tuple[int, int, str]] = []
    for index, values in enumerate(worksheet.iter_rows()):
        if values.count("") == len(values):
            yield index + 1, []
            continue
        cells = [value if value.__class__ is str else _format_cell(value) for value in values]
        active = [entry for entry in active if entry[1] >= index]
        for column, _, text in active:
            cells[column] = text
        active += [(column, bottom, cells[column]) for column, bottom in merged.get(index, ())]
        yield index + 1, cells


def _format_cell(value: object) -> str:
    match value:
        case float() if value.is_integer() and abs(value) < 1e15:
            return str(int(value))
        case datetime.timedelta():
            return f"{_TIME_PREFIX}{value.total_seconds()}"
        case datetime.time():
            seconds = 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
            return f"{_TIME_PREFIX}{seconds}"
    return str(value)


def _format_times(sheet: Sheet) -> Sheet:
    """Return `sheet` with its time cells as a spreadsheet displays them.

    Typing 0:12 stores 12 minutes in the format h:mm. Calamine does not expose formats, so a column is taken
    to be h:mm if all its times are whole minutes.
    """
    times = {
        index: {
            text: float(text[1:]) for text in column.list_values() if re.fullmatch(r"\x01-?\d+\.\d+", text)
        }
        for index, column in enumerate(sheet.columns)
        if pc.any(pc.starts_with(column.values, _TIME_PREFIX)).as_py()
    }
    has_seconds = {index: any(seconds % 60 for seconds in values.values()) for index, values in times.items()}
    columns = list(sheet.columns)
    for index, values in times.items():
        is_short = not has_seconds[index] and (
            len(values) >= _MIN_WHOLE_MINUTE_VALUES or not any(has_seconds.values())
        )
        texts = {text: _format_time(seconds, is_short) for text, seconds in values.items()}
        formatted = [texts.get(text, text) for text in columns[index].list_values()]
        columns[index] = TextColumn(columns[index].codes, pa.array(formatted, pa.string()))
    return replace(sheet, columns=columns)


def _format_time(total_seconds: float, is_short: bool) -> str:
    if total_seconds < 0:
        return f"{total_seconds} s"
    minutes, seconds = divmod(total_seconds, 60)
    hours_and_minutes = "{}:{:02}".format(*divmod(int(minutes), 60))
    return hours_and_minutes if is_short else f"{hours_and_minutes}:{round(seconds, 3):02g}"
