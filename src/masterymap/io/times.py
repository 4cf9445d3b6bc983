"""Converts response times in any unit or spelling to seconds."""

import re

import numpy as np
import pandas as pd

from masterymap.errors import InputError
from masterymap.io.sheets.listings import is_null
from masterymap.io.sheets.sheet import Sheet
from masterymap.numerics.arrays import Booleans, Floats, Singles

MAX_SECONDS = 3600.0
_SECONDS_PER_UNIT = {"seconds": 1.0, "milliseconds": 0.001, "minutes": 60.0}
_UNIT_PATTERNS = {
    "milliseconds": "ms|msecs?|millis|milliseconds?",
    "seconds": "s|secs?|seconds?",
    "minutes": "mins?|minutes?",
}
_NUMBER = r"\d+(?:[.,]\d+)?"
_ISO = re.compile(rf"p(?:0d)?t(?=\d)(?:({_NUMBER})h)?(?:({_NUMBER})m)?(?:({_NUMBER})s)?")
_CLOCK = re.compile(rf"(?:(\d+):)?(\d+):({_NUMBER})")
_WORDS = re.compile(rf"(?=\d)(?:({_NUMBER}) ?h ?)?(?:({_NUMBER}) ?m(?:in)? ?)?(?:({_NUMBER}) ?s(?:ec)?)?")
_THOUSANDS = r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?"
_MAX_HEADER_LENGTH = 200
# A median of 1,000 is one second in milliseconds, and in seconds is longer than any item takes.
_MIN_MEDIAN_MILLISECONDS, _MAX_MEDIAN_SECONDS = 1000.0, 600.0


def split_unit(header: str) -> tuple[str, str | None]:
    """Return `Time` and `milliseconds` for the `header` `Time (ms)`, and None if it has no unit."""
    if len(header) > _MAX_HEADER_LENGTH:
        return header, None
    for unit, pattern in _UNIT_PATTERNS.items():
        if named := re.fullmatch(rf"(?i)(?:(.*?)(?:[ _]in)?[ _(\[]+)?(?:{pattern})[)\]]?", header):
            return named[1] or "time", unit
    return header, None


def read_seconds(sheet: Sheet, indices: list[int], unit: str | None) -> tuple[Singles, list[str]]:
    """Return rows × `indices` of seconds, NaN where empty, and any warnings.

    `unit` is that of bare numbers. If it is None, a column's header or else the numbers' size decides.
    """
    comma_replacement = _infer_comma_replacement(sheet, indices)
    parsed = [_parse_times(sheet, index, comma_replacement) for index in indices]
    codes = [sheet.columns[index].codes for index in indices]
    times = np.column_stack([numbers[rows] for (numbers, _), rows in zip(parsed, codes, strict=True)])
    # `seconds` is the name of the field, so it does not state a unit: milliseconds occur under it too.
    units = [
        unit or (split_unit(sheet.header[index])[1] if sheet.header[index] != "seconds" else None)
        for index in indices
    ]
    inferred, warnings = _infer_unit(sheet, times[:, [stated is None for stated in units]])
    for column, (numbers, durations) in enumerate(parsed):
        seconds = numbers * _SECONDS_PER_UNIT[units[column] or inferred]
        times[:, column] = np.where(np.isnan(seconds), durations, seconds)[codes[column]]
    with np.errstate(over="ignore"):
        return times.astype(np.float32), warnings


def find_invalid_times(seconds: Singles) -> Booleans:
    """Return a mask of the `seconds` that are not positive or exceed `MAX_SECONDS`."""
    return (seconds <= 0) | (seconds > MAX_SECONDS)


def _infer_unit(sheet: Sheet, numbers: Floats) -> tuple[str, list[str]]:
    positive = numbers[numbers > 0]
    median = float(np.median(positive)) if len(positive) else 30.0
    if median >= _MIN_MEDIAN_MILLISECONDS:
        return "milliseconds", [
            f"Times in {sheet.name} were read as milliseconds: the median is {median:,.0f}."
        ]
    if median > _MAX_MEDIAN_SECONDS:
        raise InputError(
            f"the median time is {median:,.0f}, which fits no unit well. Set `time_unit`.", sheet.name
        )
    warning = (
        f"The median time in {sheet.name} is {median:.2g} seconds. If these are minutes, set `time_unit`."
    )
    return "seconds", [warning] if median < 2 else []


def _infer_comma_replacement(sheet: Sheet, indices: list[int]) -> str:
    """Return "." if the commas in columns `indices` are decimal marks, or "" if they separate thousands."""
    ambiguous_index = None
    has_decimal_points = False
    for index in indices:
        values = pd.Series(sheet.columns[index].values, dtype="str")
        has_decimal_points |= bool(values.str.fullmatch(r"[\d,]+\.\d+").any())
        with_commas = values[values.str.fullmatch(r"-?\d[\d,.]*") & values.str.contains(",", regex=False)]
        if not with_commas.str.fullmatch(_THOUSANDS).all():
            return "."
        if len(with_commas) and ambiguous_index is None:
            ambiguous_index = index
    if ambiguous_index is not None and not has_decimal_points:
        _reject_separator(sheet, ambiguous_index, "comma", sheet.columns[ambiguous_index].matches(_THOUSANDS))
    return ""


def _reject_separator(sheet: Sheet, index: int, mark: str, rows: Booleans) -> None:
    sheet.reject_rows(
        rows,
        lambda _: (
            f"the {mark} in {sheet.describe_column(index)} could separate thousands or decimals. Save times "
            "with no thousands separator."
        ),
    )


def _parse_times(sheet: Sheet, index: int, comma_replacement: str) -> tuple[Floats, Floats]:
    """Return, for each value of column `index`, the bare number and the duration in seconds. One is NaN."""
    column = sheet.columns[index]
    values = pd.Series(column.values, dtype="str")
    texts = values.str.replace("([0-9])[ \xa0\u202f]([0-9]{3})", r"\1\2", regex=True)
    if comma_replacement == ".":
        is_ambiguous = texts.str.fullmatch(r"[1-9]\d{0,2}\.\d{3}").to_numpy(bool)
        _reject_separator(sheet, index, "point", is_ambiguous[column.codes])
        texts = texts.str.replace(r"\.(\d{3},)", r"\1", regex=True)
    texts = texts.str.replace(",", comma_replacement, regex=False).str.lstrip("'")
    is_number = texts.str.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
    numbers = texts.where(is_number).astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
    durations = np.full(len(values), np.nan)
    for code, text in values[~is_number].items():
        if not is_null(text):
            durations[code] = _parse_duration(text.lower().replace(",", comma_replacement or ","))
    sheet.reject_rows(
        np.isinf(durations)[column.codes],
        lambda _: (
            f"the cell in {sheet.describe_column(index)} is not a time. Write 12.5, 12500 ms, 0:12 or "
            "PT12.5S."
        ),
    )
    return numbers, durations


def _parse_duration(text: str) -> float:
    """Return the seconds that `text` spells out with units, or infinity if it is not a duration."""
    for unit, pattern in _UNIT_PATTERNS.items():
        if number := re.fullmatch(rf"(-?{_NUMBER}) ?(?:{pattern})", text):
            return float(number[1].replace(",", ".")) * _SECONDS_PER_UNIT[unit]
    if parts := _ISO.fullmatch(text) or _CLOCK.fullmatch(text) or _WORDS.fullmatch(text):
        hours, minutes, seconds = (float((part or "0").replace(",", ".")) for part in parts.groups())
        return 3600 * hours + 60 * minutes + seconds
    return np.inf
