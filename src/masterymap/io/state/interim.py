"""Reads the interim file as CSV into the same fields as its fixed-width version."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from masterymap.errors import InputError
from masterymap.io import headers
from masterymap.io.files import InputSource
from masterymap.io.ids import normalize_campus_ids, normalize_ids
from masterymap.io.sheets.formats import read_sheet
from masterymap.io.sheets.sheet import HeaderSpec, Sheet
from masterymap.io.state.blocks import RecordBlock, build_damaged_block
from masterymap.io.state.fixed_width import Chars, encode_texts
from masterymap.io.state.forms import STANDARD_WIDTH, STANDARDS_FIELD
from masterymap.io.state.identity import parse_school_year

type _Segments = dict[str, dict[str, int]]
"""For each segment's label, the column index of each of its item strings."""

_BLOCK_RECORDS = 10_000
_MAX_SEGMENT_ITEMS = 200
_FIELD_ALIASES = {
    "administration_type": ["administrationtype"],
    "window": ["administration", "window", "administrationwindow", "testwindow"],
    "test_date": ["testdate"],
    "county_district_campus_number": ["countydistrictcampusnumber"],
    "district_name": ["districtname"],
    "campus_name": ["campusname"],
    "last_name": ["lastname", "studentlastname"],
    "first_name": ["firstname", "studentfirstname"],
    "peims_id": ["peimsid"],
    "sex": ["sexcode", "sex"],
    "tsds_id": ["tsdsuid", "tsdsid"],
    "ethnicity_race": ["ethnicityracereportingcategory", "ethnicityrace"],
    "economic_disadvantage": ["economicdisadvantagecode", "economicdisadvantage"],
    "eb_lep": ["lepindicatorcode", "emergentbilingualindicatorcode", "eblep"],
    "special_ed": ["specialedindicatorcode", "specialed"],
    "local_student_id": ["localstudentid"],
    "test_code": ["testcode"],
    "grade": ["gradeleveltested", "grade"],
    "scale_score": ["totalscalescore", "scalescore"],
    "raw_score": ["overallrawscore"],
    "attempt": ["attempt"],
}
_SCORES, _RESPONSES, _POSSIBLE = "item_student_scores", "item_student_responses", "points_possible"
_STRING_PATTERNS = {
    _SCORES: "itemstudentscores",
    STANDARDS_FIELD: "(?:item)?(?:sealignment|teks(?:alignment|15charseach)?)",
    _RESPONSES: "itemstudentresponses",
    "item_correct_responses": "itemcorrectresponses",
    _POSSIBLE: "(?:item)?(?:pointspossible|possiblescores)",
}
_DATE_PATTERNS = (
    r"(?P<month>\d\d?)(?P<day>\d\d)(?P<year>20\d\d)",
    r"(?P<month>\d\d?)[/-](?P<day>\d\d?)[/-](?P<year>(?:20)?\d\d)(?: .*)?",
    r"(?P<year>20\d\d)[/-](?P<month>\d\d?)[/-](?P<day>\d\d?)(?:[ T].*)?",
)
_HEADER = HeaderSpec(
    lambda header: (
        {"test_code", "county_district_campus_number"}
        <= headers.locate_columns(header, _FIELD_ALIASES).keys()
    ),
    "Use the interim data file as it was downloaded.",
    keep_spaces=True,
)


def is_interim_table(head: str) -> bool:
    """Return whether `head`, the start of a file, contains the header of an interim CSV."""
    words = headers.normalize_header(head[:20_000])
    return "itemstudentscores" in words and "testcode" in words


def read_interim_blocks(source: InputSource, encoding: str) -> Iterator[RecordBlock]:
    """Yield every record of the interim CSV `source`, which is text in `encoding`."""
    sheet = read_sheet(source, _HEADER, encoding)
    segments = _locate_segments(sheet)
    found = headers.locate_columns(sheet.header, _FIELD_ALIASES)
    sheet = _drop_separator_spaces(sheet, found["test_code"])
    if (ragged := sheet.surplus != 0).any():
        yield build_damaged_block(source, sheet.lines[ragged])
        sheet = sheet.select_rows(~ragged)
    if "test_date" in found:
        undated = sheet.columns[found["test_date"]].map_values(lambda text: not _normalize_date(text), bool)
        sheet.reject_rows(
            undated, lambda _: "the TEST DATE, which gives the school year, is not a date (MMDDYYYY)."
        )
    counts = {label: _count_items(sheet, columns) for label, columns in segments.items()}
    for label, columns in segments.items():
        _validate_scores(sheet, columns, counts[label])
    widths = {label: int(count.max(initial=0)) for label, count in counts.items()}
    for start in range(0, len(sheet.lines), _BLOCK_RECORDS):
        rows = np.arange(start, min(start + _BLOCK_RECORDS, len(sheet.lines)))
        yield _build_block(source, sheet.select_rows(rows), found, segments, widths)


def _drop_separator_spaces(sheet: Sheet, code_index: int) -> Sheet:
    """Remove the space after each separator if the test codes have one, since it shifts the item strings."""
    if not any(re.match(" [^ ]", code) for code in sheet.columns[code_index].list_values()):
        return sheet
    columns = [
        replace(column, values=pc.replace_substring_regex(column.values, "^ ", ""))
        for column in sheet.columns
    ]
    return replace(sheet, columns=columns)


def _normalize_date(text: str) -> str:
    """Return `text` as MMDDYYYY, or "" if it is not a date."""
    text = re.sub(r"^'|\.0+$", "", text.strip())
    parts = next(filter(None, (re.fullmatch(pattern, text, re.ASCII) for pattern in _DATE_PATTERNS)), None)
    date = f"{parts['month']:0>2}{parts['day']:0>2}20{parts['year'][-2:]}" if parts else ""
    return date if parse_school_year(date) else ""


def _normalize_field(field: str, texts: pd.Series) -> pd.Series:
    texts = texts.str.replace(r"[\s\xa0]+", " ", regex=True).str.strip()
    if field == "test_date":
        return texts.map(_normalize_date).astype("str")
    if field == "scale_score":
        texts = texts.str.replace(r"^(\d)[. ](\d{3})$", r"\1\2", regex=True)
    if field.endswith("_name"):
        return texts.str.normalize("NFKC")
    return normalize_campus_ids(texts) if field == "county_district_campus_number" else normalize_ids(texts)


def _locate_segments(sheet: Sheet) -> _Segments:
    """A segment's label is the prefix of its items' ids: "" for the first, H, M or L for the others."""
    segments: _Segments = {}
    for index, name in enumerate(sheet.header):
        for field, pattern in _STRING_PATTERNS.items():
            if match := re.fullmatch(
                rf"{pattern}(?:segment(\d)([a-z]?)\w*)?", headers.normalize_header(name)
            ):
                label = "" if match[1] in (None, "1") else match[2].upper() or f"S{match[1]}-"
                segments.setdefault(label, {})[field] = index
    if "" not in segments or not all(
        _SCORES in columns and columns.keys() & {STANDARDS_FIELD, _POSSIBLE} for columns in segments.values()
    ):
        raise InputError(
            "an interim file needs ITEM STUDENT SCORES, and SE ALIGNMENT or ITEM POSSIBLE SCORES, for each "
            "segment.",
            sheet.name,
        )
    return dict(sorted(segments.items(), key=lambda pair: bool(pair[0])))


def _count_items(sheet: Sheet, columns: dict[str, int]) -> np.ndarray:
    """Return the number of items that each row lists for one segment."""
    counts = np.zeros(len(sheet.lines), dtype=int)
    if STANDARDS_FIELD in columns:
        counts = sheet.columns[columns[STANDARDS_FIELD]].map_values(lambda text: len(_split_codes(text)), int)
    if _POSSIBLE in columns:
        counts = np.maximum(counts, _measure_strings(sheet, columns[_POSSIBLE]))
    sheet.reject_rows(
        counts > _MAX_SEGMENT_ITEMS,
        lambda _: f"the row lists over {_MAX_SEGMENT_ITEMS} items in one segment.",
    )
    return counts


def _split_codes(text: str) -> list[str]:
    """Return the standards in `text`. Where they are padded to a fixed width, an item may have none."""
    text = text.rstrip()
    padded = [text[start : start + STANDARD_WIDTH].rstrip() for start in range(0, len(text), STANDARD_WIDTH)]
    return padded if list(filter(None, padded)) == text.split() else text.split()


def _measure_strings(sheet: Sheet, index: int) -> np.ndarray:
    return sheet.columns[index].map_values(lambda text: len(text.rstrip()), int)


def _validate_scores(sheet: Sheet, columns: dict[str, int], item_counts: np.ndarray) -> None:
    """Reject score strings that a spreadsheet has read as numbers, which drops or rounds digits."""
    scores = sheet.columns[columns[_SCORES]]
    lengths = _measure_strings(sheet, columns[_SCORES])
    invalid = scores.map_values(lambda text: not re.fullmatch(r"[0-9 *]*", text.rstrip()), bool)
    if _POSSIBLE in columns:
        possible = sheet.columns[columns[_POSSIBLE]]
        invalid |= possible.map_values(lambda text: not re.fullmatch(r"[0-9 ]*", text.rstrip()), bool)
    # A short string without padding has either unanswered items at its end or lost zeros at its start. It is
    # the former only if no response lies past its end.
    is_short = (lengths > 0) & (scores.map_values(len, int) < item_counts)
    if _RESPONSES in columns:
        responses = sheet.columns[columns[_RESPONSES]]
        is_short &= responses.map_values(lambda text: len(text.rstrip(" *")), int) > lengths
    sheet.reject_rows(
        invalid | is_short | (lengths > item_counts),
        lambda _: (
            "the item scores are not one digit for each item: a spreadsheet turns them into a number and "
            "loses some. Use the file as it was downloaded, without saving it again."
        ),
    )


def _build_block(
    source: InputSource, sheet: Sheet, found: dict[str, int], segments: _Segments, widths: dict[str, int]
) -> RecordBlock:
    fields: dict[str, Chars] = {
        name: encode_texts(sheet.columns[index].to_series(partial(_normalize_field, name)).tolist())
        for name, index in found.items()
    }
    for name in _STRING_PATTERNS:
        if not all(name in columns for columns in segments.values()):
            continue
        parts = []
        for label, columns in segments.items():
            column, width = sheet.columns[columns[name]], widths[label]
            values = column.list_values()
            if name == STANDARDS_FIELD:
                values = [_pad_codes(text) for text in values]
                width *= STANDARD_WIDTH
            parts.append(encode_texts(values, width)[column.codes])
        fields[name] = np.concatenate(parts, axis=1)
    names = [f"{label}{index + 1}" for label, width in widths.items() for index in range(width)]
    return RecordBlock(source, "interim", sheet.lines, fields, [""], names)


def _pad_codes(text: str) -> str:
    return "".join(code[:STANDARD_WIDTH].ljust(STANDARD_WIDTH) for code in _split_codes(text))
