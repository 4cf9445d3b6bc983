"""The record that the clean stage writes as `clean/summary.json`."""

from typing import Any, Literal, TypedDict

type UntestedReason = Literal[
    "absent", "not_scored", "no_item_data", "no_answers", "unusable_record", "no_record"
]
"""The `reason` column of `clean/untested.parquet`."""


class BlankCounts(TypedDict):
    """The rule that was applied to empty cells, and the number of cells of each kind among kept records."""

    rule: str
    unanswered: int
    not_presented: int


class CleanSummary(TypedDict):
    """Counts and messages only: no field contains a student id or the contents of a cell."""

    read: int
    kept: int
    excluded: dict[str, int]
    untested: int
    other_tests: int
    groups: list[str]
    has_options: bool
    has_times: bool
    blanks: BlankCounts
    warnings: list[str]
    notes: list[str]
    key_flags: list[dict[str, Any]]
    times_set_aside: int
