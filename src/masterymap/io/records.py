"""One test's records as a reader found them, each either kept or excluded with its reason."""

from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from masterymap.numerics.arrays import Booleans, Floats, Integers, Points, Singles

NO_OPTION, LEFT_BLANK = 0, ord("*")
MATRIX_FIELDS = ("points", "options", "blanks", "credit", "seconds")
"""The fields of `ResponseRecords` that are records × items."""
STUDENT_COLUMNS = (
    "student_id",
    "local_id",
    "school_id",
    "school_name",
    "district_id",
    "district_name",
    "first_name",
    "last_name",
    "class_id",
    "teacher",
    "grade",
    "home_language",
)
"""The text columns that describe a student, whether tested or not."""


class ExclusionReason(StrEnum):
    ABSENT = "absent"
    NOT_SCORED = "not scored"
    NO_ITEM_DATA = "scored without item data, as braille and unreleased forms are"
    NO_ANSWERS = "no answers"
    OTHER_FORM = "took another form or language of the test"
    OTHER_GRADE = "not in the selected grade"
    NOT_A_STUDENT = "not a student: a total, a key or a note"
    DAMAGED_RECORD = "damaged record: its fields are missing or out of place"
    NO_ID = "no student id"
    PRIVATE_ID = "no student id but a PEIMS id or Social Security number, which is never used"
    DAMAGED_ID = "damaged id"
    IMPOSSIBLE_VALUE = "impossible value"
    RAW_SCORE = "item points do not add up to the raw score"
    SUPERSEDED = "duplicate, superseded by a final file, a later version or a later attempt"
    DUPLICATE = "exact duplicate"
    JOINED = "joined to the same student's answers to other items"
    CONFLICT = "conflicting duplicate"


_REASONS = ["", *ExclusionReason]


def get_reason_code(reason: ExclusionReason) -> int:
    """Return the value that stands for `reason` in `ResponseRecords.reasons`."""
    return _REASONS.index(reason)


@dataclass
class ResponseRecords:
    students: pd.DataFrame
    """`source`, `line`, `rank`, `student_id`, and what else is known of the student.

    Text is "" if unknown.
    """
    items: pd.DataFrame
    """As `items.create_item_table`, in test order."""
    points: Points
    """Records × items."""
    answered: Booleans
    """Whether the record has any answer that is not blank."""
    reasons: NDArray[np.int8]
    """0 where the record is kept, else a `get_reason_code`."""
    options: NDArray[np.uint8] | None = None
    """The character chosen, LEFT_BLANK or NO_OPTION."""
    seconds: Singles | None = None
    groups: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    order: Integers = field(default_factory=lambda: np.empty(0, np.intp))
    """Row indices sorted by student id, set by `resolve_duplicates`. Includes every kept record."""
    other_tests: int = 0
    """Records in the same files of another subject, grade or administration."""
    blanks: Booleans | None = None
    """True where an item was presented and not answered. If None, `options == LEFT_BLANK` is used."""
    blank_rule: str = "wrong"
    """How empty cells were interpreted: `wrong`, `not_presented` or `booklets`."""
    credit: Floats | None = None
    """Exact scores, where some are fractions or an item's `max_score` is not its number of steps."""
    notes: list[str] = field(default_factory=list)
    """What the reader took for ids, items and keys."""
    subject: str | None = None
    school_year: int | None = None
    """The calendar year in which the school year ends."""

    @property
    def kept(self) -> Booleans:
        return self.reasons == 0

    def exclude_records(self, mask: Booleans, reason: ExclusionReason) -> None:
        """Exclude the records in `mask` for `reason`. A record that is already excluded keeps its reason."""
        self.reasons[mask & self.kept] = get_reason_code(reason)

    def has_reason(self, *reasons: ExclusionReason) -> Booleans:
        return np.isin(self.reasons, [get_reason_code(reason) for reason in reasons])

    def get_location(self, row: int) -> tuple[str, int]:
        """Return the file name and line number of record `row`."""
        return self.students["source"].iloc[row], int(self.students["line"].iloc[row])

    def list_excluded(self) -> pd.DataFrame:
        """Return `clean/excluded.parquet`."""
        table = self.students.loc[~self.kept, ["source", "line", "student_id"]]
        table["reason"] = np.array([str(reason) for reason in _REASONS], dtype=object)[
            self.reasons[~self.kept]
        ]
        table = table.astype({"source": "str", "line": "int64", "student_id": "str", "reason": "str"})
        return table.sort_values(["source", "line"], kind="stable", ignore_index=True)
