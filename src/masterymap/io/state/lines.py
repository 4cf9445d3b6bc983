"""Reads a fixed-width file as matrices with one byte per position, a few hundred lines at a time."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from masterymap.errors import InputError
from masterymap.io.files import InputSource
from masterymap.io.limits import MAX_EMPTY_ROWS
from masterymap.io.state.fixed_width import SPACE, Chars
from masterymap.io.state.layouts import MAX_RECORD_LENGTH
from masterymap.numerics.arrays import Booleans, Integers

FILLER = "\0"
"""Follows a character for each further position that it occupies, in a file that is padded by bytes."""

_CHUNK_BYTES = 1 << 21
_BATCH_SIZE = 512
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
# The position of the final period, in each kind of state file.
_STATE_LENGTHS = (1000, 2000, 2225, 2265, 2266, 2829, 2830, 4000)
_NON_ASCII = re.compile(r"[^\0-\x7f]")


class LineBatch(NamedTuple):
    chars: Chars
    """Lines × positions, valid until the next batch is read. Non-ASCII characters are in `texts`."""
    numbers: Integers
    lengths: Integers
    """Up to the final period if there is one; 0 in a file whose trailing spaces were trimmed."""
    damaged: Booleans
    texts: dict[int, str]
    """By row, the decoded lines that are not ASCII, with one character per position."""


class _RecordShape(NamedTuple):
    """The file's most frequent record."""

    length: int
    is_padded: bool
    """It ends in a period or a space, so nothing has trimmed it and every record must be as long."""


def read_lines(source: InputSource, width: int, encoding: str) -> Iterator[LineBatch]:
    """Yield the non-empty lines of `source`.

    Args:
        source: The file.
        width: The number of positions that the caller needs. A batch may have more or fewer.
        encoding: The `encoding` setting.
    """
    with source.open() as file:
        try:
            # Lines are split as bytes, which requires an encoding that extends ASCII.
            if "\n".encode(encoding) == b"\n":
                yield from _LineReader(source.name, width, encoding).read(file)
            else:
                stream = pa.transcoding_input_stream(pa.PythonFile(file, "r"), encoding, "utf-8")
                yield from _LineReader(source.name, width, "utf-8").read(stream)
        except UnicodeError:
            raise _build_encoding_error(encoding, source.name) from None


def _build_encoding_error(encoding: str, name: str, line: int | None = None) -> InputError:
    return InputError(
        f"is not text in the encoding {encoding.upper()}. Set `encoding` (for `init`, --encoding): cp1252 "
        "for a file with one byte for each accented letter, as Windows writes it, or utf-8.",
        name,
        line,
    )


class _LineReader:
    def __init__(self, name: str, width: int, encoding: str) -> None:
        self._name, self._width, self._encoding = name, width, encoding
        self._shape = _RecordShape(0, False)
        self._line_number, self._empty_count = 1, 0

    def read(self, file: pa.NativeFile) -> Iterator[LineBatch]:
        buffer = bytearray(_CHUNK_BYTES)
        view, array = memoryview(buffer), np.frombuffer(buffer, np.uint8)
        pending = 0
        while size := pending + (count := file.readinto(view[pending:])):
            # A carriage return at the end of the buffer may be the first half of a line ending.
            end = buffer.rfind(b"\n", 0, size) + 1 or buffer.rfind(b"\r", 0, size - 1) + 1
            if not count and size < len(buffer):
                end = size
            if size - end > MAX_RECORD_LENGTH or (not end and size == len(buffer)):
                message = f"has a line of over {MAX_RECORD_LENGTH:,} characters: its line endings are lost."
                raise InputError(message, self._name, self._line_number + buffer.count(b"\n", 0, end))
            if end:
                yield from self._split_chunk(array[:end])
            pending = size - end
            buffer[:pending] = buffer[end:size]

    def _split_chunk(self, chunk: Chars) -> Iterator[LineBatch]:
        if not self._shape.length:
            self._shape = self._infer_shape(chunk.tobytes())
        if (chars := self._view_uniform_lines(chunk)) is not None:
            first, count = self._line_number, len(chars)
            self._line_number += count
            rows = np.flatnonzero(chars.max(axis=1) > 127).tolist() if chunk.max() > 127 else []
            texts = {row: self._decode(chars[row].tobytes(), first + row) for row in rows}
            lengths = np.full(count, self._measure(chars[0].tobytes()))
            yield LineBatch(chars, np.arange(first, first + count), lengths, np.zeros(count, bool), texts)
            return
        lines = chunk.tobytes().splitlines()
        numbered = [
            (number, line.removeprefix(_BYTE_ORDER_MARK))
            for number, line in enumerate(lines, self._line_number)
            if line.strip(b" \t\x1a" + _BYTE_ORDER_MARK)
        ]
        self._line_number += len(lines)
        # Line endings that were converted twice leave an empty line after each record.
        self._empty_count += max(len(lines) - 3 * len(numbered), 0)
        if self._empty_count > MAX_EMPTY_ROWS:
            message = f"has over {MAX_EMPTY_ROWS:,} empty lines. Use the file as it was downloaded."
            raise InputError(message, self._name)
        for start in range(0, len(numbered), _BATCH_SIZE):
            yield self._pad_lines(numbered[start : start + _BATCH_SIZE])

    def _infer_shape(self, chunk: bytes) -> _RecordShape:
        lines = [line.removeprefix(_BYTE_ORDER_MARK) for line in chunk.splitlines() if line.strip()] or [b""]
        lines = [line for line in lines if line.isascii()] or lines
        counts = Counter(
            _RecordShape(
                len(line) if len(line) in _STATE_LENGTHS else len(line.decode(self._encoding, "replace")),
                line.endswith((b".", b" ")),
            )
            for line in lines
        )
        return max(counts, key=lambda shape: (counts[shape], shape))

    def _view_uniform_lines(self, chunk: Chars) -> Chars | None:
        """Return `chunk` as a matrix without copying, if all its lines have the usual length."""
        length = self._shape.length
        if len(chunk) <= length or not self._shape.is_padded:
            return None
        ending = 2 if chunk[length] == ord("\r") and chunk[-1] == ord("\n") else 1
        if len(chunk) % (length + ending):
            return None
        rows = chunk.reshape(-1, length + ending)
        if (rows[:, -1] != ord("\n")).any() or (ending == 2 and (rows[:, -2] != ord("\r")).any()):
            return None
        # As int8, the first byte of a byte-order mark is negative.
        return None if (rows[:, 0].view(np.int8) <= SPACE).any() else rows[:, :length]

    def _pad_lines(self, numbered: list[tuple[int, bytes]]) -> LineBatch:
        padded, lengths, damaged, texts = [], [], [], {}
        for row, (number, line) in enumerate(numbered):
            if not line.isascii():
                texts[row] = self._decode(line, number)
                line = texts[row].encode("ascii", "replace")
            trimmed = line.rstrip()
            is_whole = self._shape.length in (len(line), len(trimmed)) or (
                len(trimmed) in _STATE_LENGTHS and trimmed.endswith(b".")
            )
            padded.append(line[: self._width].ljust(self._width))
            lengths.append(self._measure(line))
            damaged.append(self._shape.is_padded and not is_whole)
        chars = np.frombuffer(b"".join(padded), np.uint8).reshape(len(padded), self._width)
        numbers = np.array([number for number, _ in numbered], dtype=np.int64)
        return LineBatch(chars, numbers, np.array(lengths), np.array(damaged), texts)

    def _measure(self, line: bytes) -> int:
        trimmed = line.rstrip()
        return len(trimmed if trimmed.endswith(b".") else line) if self._shape.is_padded else 0

    def _decode(self, line: bytes, number: int) -> str:
        try:
            text = line.decode(self._encoding)
        except UnicodeError:
            raise _build_encoding_error(self._encoding, self._name, number) from None
        # A single-byte encoding accepts UTF-8 too, and would print MUÃ‘OZ for MUÑOZ.
        if self._encoding != "utf-8" and line.decode("utf-8", "ignore").encode() == line:
            raise _build_encoding_error(self._encoding, self._name, number)
        if len(text) < len(line) == self._shape.length:
            return _NON_ASCII.sub(lambda match: match[0].ljust(len(match[0].encode()), FILLER), text)
        return text
