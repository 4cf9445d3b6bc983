"""Field positions of fixed-width records: the state's from layouts.csv, or a user's from `layout`."""

import csv
import re
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from masterymap.errors import InputError
from masterymap.io import headers
from masterymap.io.files import get_single_source
from masterymap.io.sheets.formats import read_sheet
from masterymap.io.sheets.listings import parse_integer, read_unique_names, select_named_rows
from masterymap.io.sheets.sheet import HeaderSpec

FIRST_YEAR, LAST_YEAR = 2012, 2026
INTERIM_YEARS = (2023, 2024, 2026)
"""The school years, by their spring, for which an interim layout is built in."""
MAX_RECORD_LENGTH = 100_000
LAYOUT_REMEDY = "Give this file's field positions as `layout` (to `init`, as --layout)."
SEASONS = {"13": "December", "15": "Spring", "16": "Summer"}
ANSWER_FIELDS = ("points_achieved", "item_student_scores", "item_student_responses")
_COLUMNS = {
    "field": ["field", "fieldname", "name"],
    "start": ["start", "from", "first", "begin"],
    "end": ["end", "to", "last"],
}
_SHORT_NAMES = {
    "student_id": "tsds_id",
    "local_id": "local_student_id",
    "school_id": "county_district_campus_number",
}


@dataclass(frozen=True, eq=False)
class RecordLayout:
    kind: str
    """`grades`, `eoc`, `interim`, or `own` for a user's."""
    fields: dict[str, slice]
    year: int | None = None
    """The year of a built-in layout."""

    @cached_property
    def length(self) -> int:
        return max(span.stop for span in self.fields.values())

    def fits_length(self, record_length: int) -> bool:
        """Return whether `record_length` is the layout's. The final period may be one column early."""
        return self.length - 1 <= record_length <= self.length

    @property
    def prefixes(self) -> list[str]:
        """What each subject's fields start with: `math_`, or nothing where a record holds one subject."""
        found = (
            name.removesuffix(end) for name in self.fields for end in ANSWER_FIELDS if name.endswith(end)
        )
        return list(dict.fromkeys(found))


def parse_file_kind(code: str) -> str | None:
    """Return the layout kind for a record's first four characters, `code`, or None if they are invalid."""
    if re.fullmatch(r"(0[1-9]|1[0-2])[0-9]{2}", code):
        return "grades"
    if re.fullmatch(r"1[356][0-9]{2}", code):
        return "eoc"
    return "interim" if re.match("INT|[BME]OY", code) else None


def parse_year(code: str) -> int:
    """Return the calendar year of an administration `code` such as 0526, or LAST_YEAR if it has none."""
    return 2000 + int(code[2:]) if code.isdecimal() and len(code) == 4 else LAST_YEAR


@cache
def get_state_layout(kind: str, year: int) -> RecordLayout:
    """Return the built-in layout of `kind` (grades, eoc or interim) for `year`."""
    with Path(__file__).with_name("layouts.csv").open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["file"] == kind]
    current = [row for row in rows if int(row["first_year"]) <= year <= int(row["last_year"])]
    return RecordLayout(
        kind, {row["field"]: slice(int(row["start"]) - 1, int(row["end"])) for row in current}, year
    )


def read_layout(path: Path) -> RecordLayout:
    """Read a user's table of `field`, `start` and `end` from `path`."""
    header_spec = HeaderSpec(
        lambda header: len(headers.locate_columns(header, _COLUMNS)) == len(_COLUMNS),
        "A layout needs the columns `field`, `start` and `end`.",
    )
    sheet = read_sheet(get_single_source(path), header_spec)
    found = headers.locate_columns(sheet.header, _COLUMNS)
    sheet = select_named_rows(sheet, found["field"], "field")
    names = [
        _SHORT_NAMES.get(name, name)
        for name in map(headers.to_snake_case, read_unique_names(sheet, found["field"], "field"))
    ]
    start, end = (
        sheet.columns[found[name]].map_values(lambda cell: parse_integer(cell) or 0, np.int64)
        for name in ("start", "end")
    )
    sheet.reject_rows(
        (start < 1) | (end < start) | (end > MAX_RECORD_LENGTH),
        lambda row: (
            f"{names[row]} needs its first and last column, counted from 1 and at most {MAX_RECORD_LENGTH:,}."
        ),
    )
    layout = RecordLayout(
        "own", {name: slice(int(a) - 1, int(b)) for name, a, b in zip(names, start, end, strict=True)}
    )
    for private in np.flatnonzero([headers.is_private(name) for name in names]):
        overlaps = (
            (start <= end[private]) & (end >= start[private]) & ~np.array([*map(headers.is_private, names)])
        )
        sheet.reject_rows(
            overlaps, lambda row: f"{names[row]} overlaps a private field, which is never read. Fix it."
        )
    if not layout.prefixes or not layout.fields.keys() & {"tsds_id", "local_student_id"}:
        raise InputError(
            "a layout needs `student_id` (or `local_id`), and `item_student_responses` or `points_achieved`, "
            "with a subject before them (`math_points_achieved`) if a record holds several.",
            sheet.name,
        )
    return layout
