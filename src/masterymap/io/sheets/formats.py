"""Reads any table by its content, whatever its suffix: delimited text, a workbook or Parquet."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from masterymap.errors import InputError
from masterymap.io.files import InputSource
from masterymap.io.limits import MAX_CELL_LENGTH
from masterymap.io.sheets.columns import TextColumn
from masterymap.io.sheets.delimited import read_delimited
from masterymap.io.sheets.sheet import (
    HeaderSpec,
    RowCounter,
    Sheet,
    build_missing_header_error,
    find_header,
    normalize_header_cells,
)
from masterymap.io.sheets.workbook import read_workbook
from masterymap.io.unsupported_files import reject_unsupported_format

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PANDAS_INDEX = "__index_level_0__"


def read_sheet(
    source: InputSource, spec: HeaderSpec, encoding: str = "utf-8", max_rows: int | None = None
) -> Sheet:
    """Read a table, without its title, empty rows, empty columns and repeated headers.

    Args:
        source: The file.
        spec: How to recognize the header.
        encoding: Applies to delimited text.
        max_rows: If given, rows past this many need not be read.
    """
    head = source.read_head(512)
    reject_unsupported_format(head, source.name)
    try:
        if head.startswith(b"PAR1"):
            sheet = _read_parquet(source, spec)
        elif head.startswith(_WORKBOOK_SIGNATURES):
            sheet = read_workbook(source, spec, max_rows)
        else:
            sheet = read_delimited(source, spec, encoding, max_rows)
        sheet = _drop_empty_rows_and_columns(sheet)
    except MemoryError:
        raise InputError("is too large for the memory that is available. Split it.", source.name) from None
    if not spec.allow_duplicates:
        sheet.reject_duplicate_headers(range(len(sheet.header)))
    for index in range(len(sheet.columns)):
        reject_long_cells(sheet, index, MAX_CELL_LENGTH)
    return sheet


def reject_long_cells(sheet: Sheet, index: int, max_length: int) -> None:
    """Raise an `InputError` if a cell of column `index` has over `max_length` characters."""
    column = sheet.columns[index]
    too_long = pc.utf8_length(column.values).to_numpy() > max_length
    if too_long.any():
        sheet.reject_rows(
            too_long[column.codes],
            lambda _: (
                f"the cell in {sheet.describe_column(index)} is past the limit of {max_length:,} characters. "
                "Shorten or clear it."
            ),
        )


def _drop_empty_rows_and_columns(sheet: Sheet) -> Sheet:
    """Also drops rows that repeat the header, as concatenated files have."""
    is_empty, is_header = np.ones((2, len(sheet.lines)), dtype=bool)
    used = []
    for index, (name, column) in enumerate(zip(sheet.header, sheet.columns, strict=True)):
        if is_empty.any():
            is_empty &= column.equals("")
        if is_header.any():
            is_header &= column.equals(name)
        if name or not column.equals("").all():
            used.append(index)
    sheet = replace(sheet, header=[sheet.header[i] for i in used], columns=[sheet.columns[i] for i in used])
    dropped = (is_empty & (sheet.surplus <= 0)) | is_header
    return sheet.select_rows(~dropped) if dropped.any() else sheet


def _read_parquet(source: InputSource, spec: HeaderSpec) -> Sheet:
    import pyarrow.parquet as pq

    try:
        with source.open() as file:
            parquet = pq.ParquetFile(file)
            names = [name for name in parquet.schema_arrow.names if not name.startswith("__index_level_")]
            header, row_count = normalize_header_cells(names), parquet.metadata.num_rows
            if _PANDAS_INDEX in parquet.schema_arrow.names:
                # As in the CSV file that pandas writes, an unnamed index is an unnamed first column.
                names, header = [_PANDAS_INDEX, *names], ["", *header]
            RowCounter(source.name, header, spec).add_rows(row_count)
            if not find_header([(1, header)], spec):
                raise build_missing_header_error(source.name, spec, is_empty=False)
            columns = [TextColumn.encode(_cast_to_text(parquet.read([name]).column(0))) for name in names]
    except MemoryError:
        raise
    except pa.ArrowException:
        raise InputError(
            "is not a whole Parquet file of plain columns. Export it again.", source.name
        ) from None
    return Sheet(source.name, header, columns, np.arange(2, row_count + 2), np.zeros(row_count, np.int64))


def _cast_to_text(values: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_duration(values.type):
        count = values.cast(pa.duration("ms"), safe=False).cast(pa.int64()).cast(pa.string())
        return pc.binary_join_element_wise(count, "ms", " ")
    if pa.types.is_floating(values.type):
        is_integer = pc.and_(pc.equal(values, pc.floor(values)), pc.less(pc.abs(values), 1e15))
        integers = pc.if_else(is_integer, values, 0).cast(pa.int64()).cast(pa.string())
        return pc.if_else(pc.is_nan(values), "", pc.if_else(is_integer, integers, values.cast(pa.string())))
    return values.cast(pa.string())
