"""Operations on text fields held as records × bytes matrices of space-padded UTF-8."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from masterymap.numerics.arrays import Booleans, Integers

type Chars = NDArray[np.uint8]
SPACE = ord(" ")


def factorize_rows(*fields: Chars) -> tuple[NDArray[np.int32], Integers]:
    """Return a code for each row, equal where all `fields` are, and the first row with each code."""
    chars = concatenate_fields(fields)
    row_count, width = chars.shape
    if not width:
        return np.zeros(row_count, dtype=np.int32), np.zeros(min(row_count, 1), dtype=np.intp)
    data = pa.py_buffer(chars)
    codes = (
        pa.Array.from_buffers(pa.binary(width), row_count, [None, data])
        .dictionary_encode()
        .indices.to_numpy()
    )
    return codes, np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def concatenate_fields(fields: Sequence[Chars]) -> Chars:
    """Return `np.concatenate(fields, axis=1)`, faster on narrow fields: a row is copied as one value."""
    joined = np.empty((len(fields[0]), sum(field.shape[1] for field in fields)), dtype=np.uint8)
    start = 0
    for field in fields:
        if width := field.shape[1]:
            joined[:, start : start + width].view(f"V{width}")[:] = field.view(f"V{width}")
            start += width
    return joined


def decode_text(chars: Chars) -> pd.Series:
    """Return each row of `chars` as a string without its padding."""
    row_count, width = chars.shape
    chars = concatenate_fields([chars])
    offsets = pa.py_buffer(np.arange(row_count + 1, dtype=np.int64) * width)
    padded = pa.Array.from_buffers(pa.large_string(), row_count, [None, offsets, pa.py_buffer(chars)])
    return pd.Series(pc.ascii_trim_whitespace(padded), dtype="str")


def parse_numbers(chars: Chars) -> NDArray[np.int32]:
    """Return each row of `chars` as an integer, or -1 where it is blank or not a number."""
    numbers = np.zeros(len(chars), dtype=np.int32)
    has_digit, is_invalid = np.zeros((2, len(chars)), dtype=bool)
    for column in np.ascontiguousarray(concatenate_fields([chars[:, -9:]]).T):
        digit = column - np.uint8(ord("0"))
        numbers = np.where(digit < 10, numbers * 10 + digit, numbers)
        has_digit |= digit < 10
        is_invalid |= (digit >= 10) & (column != SPACE)
    return np.where(has_digit & ~is_invalid, numbers, -1)


def is_blank(chars: Chars) -> Booleans:
    """Return a mask of the all-space rows of `chars`. Only rows that start with a space are read whole."""
    if not chars.shape[1]:
        return np.ones(len(chars), dtype=bool)
    blank = chars[:, 0] == SPACE
    blank[blank] = (chars[blank] == SPACE).all(axis=1)
    return blank


def encode_texts(texts: Sequence[str], width: int | None = None) -> Chars:
    """Return `texts` as a matrix of UTF-8, or with `width` as so many ASCII characters (? for others)."""
    if width is None:
        encoded = [text.encode() for text in texts]
        width = max(map(len, encoded), default=0)
        data = b"".join(text.ljust(width) for text in encoded)
    else:
        data = "".join(text[:width].ljust(width) for text in texts).encode("ascii", "replace")
    return np.frombuffer(data, np.uint8).reshape(len(texts), width)


def pad_field(chars: Chars, width: int) -> Chars:
    """Return a copy of `chars` that is padded with spaces to at least `width` columns."""
    return np.pad(chars, ((0, 0), (0, max(width - chars.shape[1], 0))), constant_values=SPACE)
