"""Chooses the tests of a scan that make up one assessment."""

import numpy as np

from masterymap.config.inputs import Selection
from masterymap.errors import InputError
from masterymap.io.records import ExclusionReason, get_reason_code
from masterymap.io.state.identity import ADMINISTRATION_KEYS, VERSION_KEYS, StateTest
from masterymap.io.state.scan import DAMAGED, StateFileScan, build_no_match_error, format_selection
from masterymap.text import format_name_list


def count_results(scan: StateFileScan) -> dict[StateTest, int]:
    """Return the number of scored records, less superseded ones, of each test in `scan` that has any."""
    table = scan.table
    if (table["test"] == DAMAGED).all():
        message = "the fields of its records are missing or out of place. Use the file as it was downloaded."
        raise InputError(message, table["source"].iloc[0], int(table["line"].iloc[0]))
    is_current = table["scored"] & (table["reason"] != get_reason_code(ExclusionReason.SUPERSEDED))
    counts = np.bincount(table["test"][is_current], minlength=len(scan.tests))
    return {test: int(counts[code]) for test, code in scan.tests.items() if counts[code] and test.form.items}


def pool_languages(tests: list[StateTest], include_language_arts: bool = False) -> list[list[StateTest]]:
    """Group the `tests` that differ only in language, with English first.

    Spanish reading and writing tests have their own items, even where the strings agree, so they are grouped
    only with `include_language_arts`.
    """
    groups: dict[tuple, list[StateTest]] = {}
    for test in sorted(tests, key=lambda test: (test.language != "english", test.language)):
        is_pooled = include_language_arts or not test.is_language_arts
        groups.setdefault((test.key, test.form, "" if is_pooled else test.language), []).append(test)
    return list(groups.values())


def select_tests(scan: StateFileScan, select: Selection) -> list[StateTest]:
    """Return the one form of `scan` that matches `select`, once for each of its languages."""
    counts = count_results(scan)
    tests = [test for test in counts if test.matches(select, VERSION_KEYS)]
    source = scan.table["source"].iloc[0]
    if not tests:
        raise build_no_match_error(scan, select, source)
    groups = pool_languages(tests, (select.language or "").strip().lower() == "all")
    if len(groups) == 1:
        return groups[0]
    keys = [
        key for key in (*ADMINISTRATION_KEYS, *VERSION_KEYS) if len({t.get_value(key) for t in tests}) > 1
    ]
    if "form" in keys and len({(test.key, test.language) for test in tests}) == len(tests):
        keys.remove("form")
    choices = [
        format_selection(group[0], [key for key in keys if key != "language" or len(group) == 1])
        + f" ({sum(counts[test] for test in group):,} students)"
        for group in groups
    ]
    raise InputError(
        "holds more than one test, and different forms are never pooled. Give each its own assessment, as "
        f"`masterymap init` does, adding to `select` one of: {format_name_list(choices, 12)}.",
        source,
    )
