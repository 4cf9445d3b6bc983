"""A table as text, with the line number of each row, and detection of its header under a title."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from masterymap.errors import InputError
from masterymap.io import limits
from masterymap.io.sheets.columns import TextColumn
from masterymap.numerics.arrays import Booleans, Integers
from masterymap.text import format_name_list

type NumberedRow = tuple[int, list[str]]
type HeaderPredicate = Callable[[list[str]], bool]
MAX_TITLE_ROWS = 50
CODED_TEXT = pa.dictionary(pa.int32(), pa.string())
# Removes a byte-order mark, and converts full-width forms to ASCII.
_HEADER_CHARACTERS = {0xFEFF: None} | {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_BATCH_CELLS, _BATCH_CHARACTERS = 500_000, 1 << 25


@dataclass(frozen=True)
class HeaderSpec:
    """How to recognize the header of one kind of table."""

    is_header: HeaderPredicate
    remedy: str
    """The end of the message for a file without such a header."""
    keep_spaces: bool = False
    """Whether leading spaces in a cell are significant."""
    is_fallback_header: HeaderPredicate = lambda _: False
    """Tried only if no row satisfies `is_header`."""
    allow_duplicates: bool = False
    """Whether two columns may have the same name. The caller must then check those that it uses."""
    has_row_per_student: HeaderPredicate = lambda _: False
    """Whether reading can stop as soon as the rows exceed the limit on students."""


@dataclass(frozen=True)
class Sheet:
    """A table of text cells. `name` is the file's, for messages."""

    name: str
    header: list[str]
    columns: list[TextColumn]
    lines: Integers
    surplus: Integers
    """For each row, its non-empty cells past the header's end or, if negative, the cells that it lacks."""

    def select_rows(self, keep: NDArray[Any]) -> Sheet:
        """Return the rows that the mask or indices `keep` select."""
        columns = [column.select_rows(keep) for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[keep], surplus=self.surplus[keep])

    def reject_rows(self, invalid: Booleans, format_message: Callable[[int], str]) -> None:
        """Raise an `InputError` with `format_message(row)` for the first `invalid` row, if there is one."""
        if invalid.any():
            row, lines = int(invalid.argmax()), self.lines[invalid]
            others = f" Also on lines {format_name_list(lines[1:])}." if len(lines) > 1 else ""
            raise InputError(format_message(row) + others, self.name, int(lines[0]))

    def reject_long_rows(self) -> None:
        message = "the row has more cells than the header. Put quotes around text that holds the separator."
        self.reject_rows(self.surplus > 0, lambda _: message)

    def reject_duplicate_headers(self, indices: Iterable[int]) -> None:
        """Raise an `InputError` if two of the columns at `indices` have the same name."""
        seen: dict[str, str] = {}
        duplicates = {}
        for name in (self.header[index] for index in indices):
            if name.casefold() in seen:
                duplicates[seen[name.casefold()]] = True
            elif name and name.casefold() != "blank":
                seen[name.casefold()] = name
        if duplicates:
            raise InputError(
                f"more than one column is headed {format_name_list(duplicates)}. Rename or remove one.",
                self.name,
            )

    def describe_column(self, index: int) -> str:
        """Return how messages refer to column `index`."""
        return f"column `{self.header[index][:60]}`" if self.header[index] else f"column {index + 1}"


class RowCounter:
    """Enforces the limits on rows while a table is read."""

    def __init__(self, name: str, header: list[str], spec: HeaderSpec) -> None:
        self._name, self._width = name, len(header)
        self._row_count = self._empty_count = 0
        limits.check_table_size(0, self._width, name)
        self._is_per_student = spec.has_row_per_student(normalize_header_cells(header))

    def add_rows(self, count: int) -> None:
        """Count `count` more rows that have a value."""
        self._row_count += count
        limits.check_table_size(self._row_count, self._width, self._name)
        if self._is_per_student:
            limits.check_assessment_size(self._row_count - MAX_TITLE_ROWS, 0, self._name)

    def add_empty_rows(self, count: int) -> None:
        self._empty_count += count
        if self._empty_count > limits.MAX_EMPTY_ROWS:
            raise InputError(
                f"this is past the limit of {limits.MAX_EMPTY_ROWS:,} empty rows. Remove them.", self._name
            )


def find_header(rows: list[NumberedRow], spec: HeaderSpec) -> tuple[int, tuple[bool, int]] | None:
    """Return the header's index among `rows` and a sort key that is higher for a better match, or None.

    A row with under half as many non-empty cells as the fullest is a title, whatever its words.
    """
    cells = [normalize_header_cells(row) for _, row in rows]
    counts = [sum(map(bool, row)) for row in cells]
    for predicate in (spec.is_header, spec.is_fallback_header):
        for index, row in enumerate(cells):
            if 2 * counts[index] >= max(counts) > 0 and predicate(row):
                return index, (predicate is spec.is_header, counts[index])
    return None


def build_missing_header_error(name: str, spec: HeaderSpec, is_empty: bool) -> InputError:
    """Return the error for file `name`. It quotes no row, since any cell might be private."""
    return InputError("is empty." if is_empty else f"no header was found. {spec.remedy}", name)


def build_sheet(name: str, rows: Iterator[NumberedRow], spec: HeaderSpec) -> Sheet:
    """Return the sheet of file `name` from `rows`, of which the first is the header."""
    header = trim_header(next(rows)[1])
    width = len(header)
    counter = RowCounter(name, header, spec)
    chunks: list[list[pa.Array]] = [[] for _ in header]
    lines, surplus = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for batch in _batch_rows(rows, width, counter):
        counter.add_rows(len(batch))
        lines.append(np.array([line for line, _ in batch]))
        surplus.append(np.array([len(cells) - width for _, cells in batch]))
        for row in np.flatnonzero(surplus[-1]).tolist():
            cells = batch[row][1]
            if len(cells) > width:
                surplus[-1][row] = sum(bool(cell.strip()) for cell in cells[width:])
            cells[:] = (cells + [""] * width)[:width]
        flat = pa.array(list(chain.from_iterable(cells for _, cells in batch)), pa.string())
        for index, chunk in enumerate(chunks):
            chunk.append(flat.take(np.arange(index, len(flat), width)).dictionary_encode())
    columns = [TextColumn.encode(pa.chunked_array(chunk, CODED_TEXT), spec.keep_spaces) for chunk in chunks]
    return Sheet(
        name, normalize_header_cells(header), columns, np.concatenate(lines), np.concatenate(surplus)
    )


def _batch_rows(rows: Iterator[NumberedRow], width: int, counter: RowCounter) -> Iterator[list[NumberedRow]]:
    """Yield the non-empty `rows` in batches of bounded size."""
    batch: list[NumberedRow] = []
    cell_count = character_count = 0
    for row in rows:
        text = "".join(row[1])
        if not text or text.isspace():
            counter.add_empty_rows(1)
            continue
        batch.append(row)
        cell_count += max(width, len(row[1]))
        character_count += len(text)
        if cell_count >= _BATCH_CELLS or character_count >= _BATCH_CHARACTERS:
            yield batch
            batch, cell_count, character_count = [], 0, 0
    if batch:
        yield batch


def normalize_header_cells(header: Iterable[str]) -> list[str]:
    return [" ".join(name.translate(_HEADER_CHARACTERS).split()) for name in header]


def trim_header(header: list[str]) -> list[str]:
    """Return `header` without its trailing empty cells, so that values under them count as surplus."""
    return header[: max(index for index, name in enumerate(header) if name.strip()) + 1]
