"""Verifies that records of a year without a built-in layout fit the layout that they were read with."""

from dataclasses import dataclass

import numpy as np

from masterymap.errors import InputError
from masterymap.io.cleaning_rules import is_widespread
from masterymap.io.state.answers import DecodedAnswers
from masterymap.io.state.blocks import RecordBlock
from masterymap.io.state.fields import CAMPUS
from masterymap.io.state.fixed_width import parse_numbers
from masterymap.io.state.identity import StateTest
from masterymap.io.state.layouts import LAYOUT_REMEDY, parse_year
from masterymap.io.subjects import SUBJECTS
from masterymap.numerics.arrays import Booleans


def needs_verification(block: RecordBlock, test: StateTest) -> bool:
    """Return whether `block` was read with the built-in layout of another year than that of `test`."""
    year = test.year if test.kind == "interim" else parse_year(test.administration)
    return block.layout_year is not None and block.layout_year != year


@dataclass
class _Tally:
    layout_name: str
    record_count: int = 0
    failure_count: int = 0
    first_failure: int | None = None


class LayoutVerifier:
    """Counts, for each test of one file, the scored records whose fields contradict each other."""

    def __init__(self) -> None:
        self._tallies: dict[tuple[str, str, str], _Tally] = {}

    def add(self, block: RecordBlock, test: StateTest, answers: DecodedAnswers) -> None:
        """Check the scored records `block` of `test`, which decode to `answers`."""
        year = block.layout_year or 0
        layout_name = f"{year - 1}-{year % 100:02}" if test.kind == "interim" else str(year)
        tally = self._tallies.setdefault(
            (test.format_period(), test.subject, test.grade), _Tally(layout_name)
        )
        failed = _find_contradictions(block, test, answers)
        tally.record_count += len(failed)
        tally.failure_count += int(failed.sum())
        if failed.any() and tally.first_failure is None:
            tally.first_failure = int(block.lines[failed.argmax()])

    def conclude(self, name: str) -> list[str]:
        """Reject the file `name` if a test does not fit. Otherwise return warnings, and reset the counts."""
        tallies, self._tallies = self._tallies, {}
        for tally in tallies.values():
            if is_widespread(tally.failure_count, tally.record_count):
                raise InputError(
                    f"no layout is built in for this file's year, and that of {tally.layout_name} does not "
                    f"fit it: in {tally.failure_count:,} of {tally.record_count:,} records of a test, the "
                    f"item scores do not agree with the totals or keys. {LAYOUT_REMEDY}",
                    name,
                    tally.first_failure,
                )
        used = dict.fromkeys((period, tally.layout_name) for (period, *_), tally in tallies.items())
        return [
            f"{name}: no layout is built in for {period}, so it was read with the {layout_name} layout, "
            "which fits its record length and item scores."
            for period, layout_name in used
        ]


def _find_contradictions(block: RecordBlock, test: StateTest, answers: DecodedAnswers) -> Booleans:
    items = test.form.build_item_table()
    if items.empty or test.subject not in SUBJECTS or not items["category"].str.fullmatch("[1-9]").all():
        return np.ones(len(block.lines), dtype=bool)
    failed = answers.has_invalid_score | answers.mismatches_raw_score
    failed |= parse_numbers(block.get_chars(CAMPUS)) < 0
    if "raw_score" in block.fields:
        return failed | ~answers.has_raw_score
    # The current interim has no total. There, an option earns a point exactly if it is the key.
    keys = np.array([ord(key or " ") for key in items["key"]])
    is_checkable = (answers.options >= ord("A")) & (keys >= ord("A")) & (items["points"].to_numpy() == 1)
    disagrees = is_checkable & ((answers.options == keys) != (answers.points == 1))
    return failed | disagrees.any(axis=1) | (answers.answered & ~is_checkable.any(axis=1))
