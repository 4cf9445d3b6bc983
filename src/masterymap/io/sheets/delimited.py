"""CSV and TSV files, with whichever separator yields a header."""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from masterymap.errors import InputError
from masterymap.io.files import InputSource
from masterymap.io.limits import MAX_CELL_LENGTH, MAX_LINE_LENGTH
from masterymap.io.sheets.columns import TextColumn
from masterymap.io.sheets.sheet import (
    CODED_TEXT,
    MAX_TITLE_ROWS,
    HeaderSpec,
    NumberedRow,
    RowCounter,
    Sheet,
    build_missing_header_error,
    build_sheet,
    find_header,
    normalize_header_cells,
    trim_header,
)

_BLOCK_LENGTH = 1 << 23
_MAX_SAMPLE_LINES = 2000
_SEPARATORS = ",\t;|"
_LONG_CELL = f"a cell is past the limit of {MAX_CELL_LENGTH:,} characters. Shorten or clear it."


def read_delimited(source: InputSource, spec: HeaderSpec, encoding: str, max_rows: int | None) -> Sheet:
    """Read `source`. The arguments are those of `formats.read_sheet`."""
    with _open_text(source, encoding) as file:
        lines = _read_lines(file, source.name)
        sample = _read_sample(lines)
        if any("\0" in line for line in sample):
            raise UnicodeError
        matches, text = {}, "".join(sample)
        for separator in [separator for separator in _SEPARATORS if separator in text] or [","]:
            rows = _parse_rows(sample, separator, None, spec)
            if match := find_header(list(islice(rows, MAX_TITLE_ROWS)), spec):
                matches[separator] = match
        if not matches:
            raise build_missing_header_error(source.name, spec, not text.strip())
        separator = max(matches, key=lambda separator: matches[separator][1])
        rows = islice(
            _parse_rows(chain(sample, lines), separator, source.name, spec), matches[separator][0], None
        )
        header = next(rows)
        sheet = None if max_rows else _read_regular(source, spec, encoding, separator, header)
        return sheet or build_sheet(source.name, chain([header], islice(rows, max_rows)), spec)


def _read_regular(
    source: InputSource, spec: HeaderSpec, encoding: str, separator: str, header_row: NumberedRow
) -> Sheet | None:
    """The fast path, for a file whose rows are each one line and as wide as the header. Else return None."""
    header_line, header = header_row
    if any("\n" in name or "\r" in name for name in header):
        return None
    width = len(trim_header(header))
    counter = RowCounter(source.name, header[:width], spec)
    names = [str(index) for index in range(len(header))]
    options = (
        pyarrow.csv.ReadOptions(use_threads=False, block_size=_BLOCK_LENGTH, column_names=names),
        pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, CODED_TEXT)),
    )
    tables = []
    with _open_text(source, encoding) as file:
        for _ in range(header_line):
            file.readline()
        while block := (file.read(_BLOCK_LENGTH) + file.readline(MAX_LINE_LENGTH)).encode():
            # Arrow expands an empty line to a full row, which would multiply the memory by the row's width.
            line_count = block.count(b"\n") or block.count(b"\r")
            if line_count * len(header) > 2 * len(block) + _BLOCK_LENGTH:
                return None
            try:
                table = pyarrow.csv.read_csv(pa.BufferReader(block), *options)
            except pa.ArrowInvalid:
                return None
            if any(_has_irregular_cell(chunk.dictionary) for column in table for chunk in column.chunks):
                return None
            empty_count = _count_empty_rows(table)
            counter.add_empty_rows(empty_count)
            counter.add_rows(len(table) - empty_count)
            tables.append(table)
    if not tables:
        return None
    table = pa.concat_tables(tables)
    columns = [TextColumn.encode(column, spec.keep_spaces) for column in table]
    surplus = np.zeros(len(table), np.int64)
    for column in columns[width:]:
        surplus += ~column.equals("")
    lines = np.arange(header_line + 1, header_line + 1 + len(table))
    return Sheet(source.name, normalize_header_cells(header[:width]), columns[:width], lines, surplus)


def _has_irregular_cell(values: pa.Array) -> bool:
    too_long = (pc.max(pc.binary_length(values)).as_py() or 0) > MAX_CELL_LENGTH
    return too_long or bool(pc.any(pc.match_substring_regex(values, '["\r\n]')).as_py())


def _count_empty_rows(table: pa.Table) -> int:
    empty = np.ones(len(table), dtype=bool)
    for column in table:
        empty &= TextColumn.encode(column).equals("")
        if not empty.any():
            break
    return int(empty.sum())


@contextmanager
def _open_text(source: InputSource, encoding: str) -> Iterator[io.TextIOWrapper]:
    try:
        with source.open() as file:
            yield io.TextIOWrapper(file, "utf-8-sig" if encoding == "utf-8" else encoding, newline="")
    except UnicodeError:
        raise InputError(
            f'is not text in the encoding {encoding.upper()}. Save it as "CSV UTF-8" or as a workbook. '
            "For answers, you can instead set `encoding` (cp1252, utf-16).",
            source.name,
        ) from None


def _read_lines(file: io.TextIOWrapper, name: str) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH + 1), ""), 1):
        if len(line) > MAX_LINE_LENGTH:
            message = f"the line is past the limit of {MAX_LINE_LENGTH:,} characters. Export a CSV table."
            raise InputError(message, name, number)
        yield line


def _read_sample(lines: Iterator[str]) -> list[str]:
    """Return the first `lines`: enough to hold the header, even one with line breaks in its cells."""
    sample, length = [], 0
    for line in islice(lines, _MAX_SAMPLE_LINES):
        sample.append(line)
        if (length := length + len(line)) > MAX_LINE_LENGTH:
            break
    return sample


def _parse_rows(
    lines: Iterable[str], separator: str, name: str | None, spec: HeaderSpec
) -> Iterator[NumberedRow]:
    """Yield each row with its first line's number. If `name` is None, a syntax error only ends the rows."""
    is_strict = name is not None
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=not spec.keep_spaces, strict=is_strict)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if not is_strict:
            return
        if "field limit" in str(error) and reader.line_num == line:
            raise InputError(_LONG_CELL, name, line) from None
        message = 'a quotation mark (") is stray or never closed. Remove it.'
        if "field limit" in str(error):
            message = f"a quoted cell is past the limit of {MAX_CELL_LENGTH:,} characters, or its quotation "
            message += 'mark (") is never closed. Shorten the cell, or remove the mark.'
        raise InputError(message, name, line) from None
