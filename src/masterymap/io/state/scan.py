"""One pass over the state's files: each record's test and student, and which records are superseded."""

import datetime
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from masterymap.config.inputs import InputSettings, Selection
from masterymap.errors import InputError
from masterymap.io import unsupported_files
from masterymap.io.cleaning_rules import find_outranked
from masterymap.io.files import InputSource
from masterymap.io.limits import check_assessment_size
from masterymap.io.records import ExclusionReason, get_reason_code
from masterymap.io.sheets.columns import concat_tables
from masterymap.io.state import fields
from masterymap.io.state.answers import DECODED_FIELDS, DecodedAnswers, decode_answers
from masterymap.io.state.blocks import RecordBlock
from masterymap.io.state.essay import has_essay_item
from masterymap.io.state.files import read_blocks
from masterymap.io.state.fixed_width import factorize_rows
from masterymap.io.state.forms import FORM_FIELDS, StateForm
from masterymap.io.state.identity import (
    ADMINISTRATION_KEYS,
    TEST_FIELDS,
    VERSION_KEYS,
    AdministrationKey,
    StateTest,
    get_selected_value,
    identify_test,
    parse_test_date,
)
from masterymap.io.state.stages import merge_routes
from masterymap.io.state.verification import LayoutVerifier, needs_verification
from masterymap.numerics.arrays import Booleans, Integers
from masterymap.text import format_name_list

DAMAGED = -1
"""The test code of a damaged record."""
_MAX_FORMS = 500
_MAX_VARIANTS = 40 * _MAX_FORMS


class AnswerBatch(NamedTuple):
    rows: Integers
    """Indices into `StateFileScan.table`."""
    item_names: tuple[str, ...]
    answers: DecodedAnswers


@dataclass
class StateFileScan:
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    """A row for each record and subject that `select` allows, with its `test` code and exclusion `reason`."""
    tests: dict[StateTest, int] = field(default_factory=dict)
    """The code of each test in `table`."""
    skipped: Counter[StateTest] = field(default_factory=Counter)
    """The number of records of each test that `select` does not allow."""
    batches: list[AnswerBatch] = field(default_factory=list)
    with_essay: set[AdministrationKey] = field(default_factory=set)
    """The administrations of which some record has an essay score."""
    dates: dict[AdministrationKey, Counter[datetime.date]] = field(
        default_factory=lambda: defaultdict(Counter)
    )
    """For interims, the number of records with each test date."""
    warnings: list[str] = field(default_factory=list)


def scan_files(sources: list[InputSource], inputs: InputSettings, decode: bool) -> StateFileScan:
    """Read `sources` once.

    Args:
        sources: State files.
        inputs: Supplies `select`, `layout` and `encoding`.
        decode: Whether to keep the answers and the students' details, and not only their identities.
    """
    scanner = _Scanner(inputs.select, decode)
    for source in sources:
        reasons: set[int] = set()
        for block in read_blocks(source, inputs, get_selected_value(inputs.select, "subject")):
            for prefix in block.prefixes:
                reasons.update(np.flatnonzero(np.bincount(scanner.add(block.select_subject(prefix)))))
        scanner.scan.warnings += scanner.verifier.conclude(source.name)
        if (
            get_reason_code(ExclusionReason.NO_ITEM_DATA) in reasons
            and 0 not in reasons
            and len(sources) == 1
        ):
            raise InputError(
                "has scores but no item data, as STAAR Alternate 2 files and those of unreleased tests do. "
                + unsupported_files.EXPECTED_FILE_HINT,
                source.name,
            )
    scan = scanner.scan
    if not scanner.tables:
        raise build_no_match_error(scan, inputs.select, sources[0].name)
    scan.table = table = concat_tables(scanner.tables)
    scanner.tables.clear()
    _unify_student_ids(table)
    _merge_multistage_forms(scan)
    keys = {key: code for code, key in enumerate({test.key for test in scan.tests})}
    key_codes = np.array([*(keys[test.key] for test in scan.tests), DAMAGED])[table["test"]]
    outranked = find_outranked(table[["student_id", "rank"]].assign(key=key_codes), ["key", "student_id"])
    table.loc[outranked & table["scored"], "reason"] = get_reason_code(ExclusionReason.SUPERSEDED)
    return scan


class _Scanner:
    def __init__(self, select: Selection, decode: bool) -> None:
        self.scan, self.verifier = StateFileScan(), LayoutVerifier()
        self.tables: list[pd.DataFrame] = []
        self._select, self._decode = select, decode
        self._row_count = 0
        self._record_counts: Counter[AdministrationKey] = Counter()

    def add(self, block: RecordBlock) -> NDArray[np.int8]:
        """Add one subject of one `block`, and return the exclusion reasons of the records that were added."""
        tests: list[StateTest]
        if block.kind == "damaged":
            tests, codes = [], np.full(len(block.lines), DAMAGED)
        else:
            block, tests, codes = self._filter_selected_tests(block)
        if not len(codes):
            return np.zeros(0, np.int8)
        table, reasons = fields.decode_student_identity(block)
        scored = np.isin(reasons, [0, get_reason_code(ExclusionReason.PRIVATE_ID)])
        answered = np.zeros(len(table), dtype=bool)
        for code, test in enumerate(tests):
            if test in self.scan.tests:
                self._decode_rows(block, test, (codes == code) & scored, reasons, answered)
        table["scored"] = scored
        table["test"] = np.array([*(self.scan.tests.get(test, DAMAGED) for test in tests), DAMAGED])[codes]
        if self._decode:
            table = table.assign(answered=answered, **fields.decode_student_details(block))
        self.tables.append(table.assign(reason=reasons))
        self._row_count += len(table)
        return reasons

    def _filter_selected_tests(self, block: RecordBlock) -> tuple[RecordBlock, list[StateTest], Integers]:
        """Return the selected records of `block`, its distinct tests, and each record's index into those."""
        codes, first_rows = factorize_rows(*(block.get_chars(name) for name in (*TEST_FIELDS, *FORM_FIELDS)))
        variants = [identify_test(block, row) for row in first_rows[:_MAX_VARIANTS]]
        tests = list(dict.fromkeys(variants))
        forms = {test.form for test in (*tests, *self.scan.tests)}
        if len(first_rows) > _MAX_VARIANTS or len(forms) > _MAX_FORMS:
            raise InputError(
                f"holds over {_MAX_FORMS} forms, and its records do not identify their items. Export an "
                "adaptive test as a long table of `student_id`, `item_id` and `response`.",
                block.source.name,
            )
        if "test_version" in block.fields and (block.get_chars("test_version")[:, :1] == ord("T")).all():
            raise InputError(unsupported_files.ALTERNATE_FILE_MESSAGE, block.source.name)
        selected = {test: test.matches(self._select, ADMINISTRATION_KEYS) for test in tests}
        for test, row, count in zip(variants, first_rows, np.bincount(codes).tolist(), strict=True):
            self._record_counts[test.key] += count
            check_assessment_size(self._record_counts[test.key], 0, block.source.name)
            if not selected[test]:
                self.scan.skipped[test] += count
                continue
            self.scan.tests.setdefault(test, len(self.scan.tests))
            if date := parse_test_date(block.get_cell("test_date", row)):
                self.scan.dates[test.key][date] += count
        indices = {test: index for index, test in enumerate(tests)}
        test_indices = np.array([indices[test] for test in variants])[codes]
        mask = np.array(list(selected.values()))[test_indices]
        return block.select_rows(mask), tests, test_indices[mask]

    def _decode_rows(
        self,
        block: RecordBlock,
        test: StateTest,
        mask: Booleans,
        reasons: NDArray[np.int8],
        answered: Booleans,
    ) -> None:
        """Decode the records in `mask` if anything needs them, and update `reasons` and `answered`."""
        # The routes of a multistage interim get their common form name only after the scan.
        keys = ("language",) if test.kind == "interim" else VERSION_KEYS
        is_kept = self._decode and test.matches(self._select, keys)
        is_unverified = needs_verification(block, test)
        seeks_essay = has_essay_item(test) and test.key not in self.scan.with_essay
        if not mask.any() or not (is_kept or is_unverified or seeks_essay):
            return
        records = block.select_rows(mask, (*DECODED_FIELDS, fields.CAMPUS))
        answers, rows = decode_answers(records, test), np.flatnonzero(mask)
        if is_unverified:
            self.verifier.add(records, test, answers)
        if answers.essay is not None and (answers.essay >= 0).any():
            self.scan.with_essay.add(test.key)
        if is_kept:
            reasons[rows[answers.mismatches_raw_score]] = get_reason_code(ExclusionReason.RAW_SCORE)
            reasons[rows[answers.has_invalid_score]] = get_reason_code(ExclusionReason.IMPOSSIBLE_VALUE)
            answered[rows] = answers.answered
            self.scan.batches.append(AnswerBatch(self._row_count + rows, test.form.names, answers))


def _merge_multistage_forms(scan: StateFileScan) -> None:
    """Give the routes through a multistage interim one form and one test code."""
    routes: dict[AdministrationKey, list[StateForm]] = defaultdict(list)
    for test in scan.tests:
        if test.kind == "interim":
            routes[test.key].append(test.form)
    if not routes:
        return
    merged = {key: merge_routes(forms) for key, forms in routes.items()}
    tests = [replace(test, form=merged.get(test.key, {}).get(test.form, test.form)) for test in scan.tests]
    scan.tests = {test: code for code, test in enumerate(dict.fromkeys(tests))}
    scan.table["test"] = np.array([*(scan.tests[test] for test in tests), DAMAGED])[scan.table["test"]]


def _unify_student_ids(table: pd.DataFrame) -> None:
    """Prefix local ids with their district if there are several, and replace temporary ids in place."""
    is_local = (table["student_id"] == table["local_id"]) & (table["student_id"] != "")
    if is_local.any() and table["district_id"][table["district_id"] != ""].nunique() > 1:
        table.loc[is_local, "student_id"] = (
            table["district_id"][is_local].astype("str") + "-" + table["local_id"][is_local]
        )
    if table["source"].nunique() > 1:
        # A later file may give the permanent id of a student who had a temporary or a local one.
        known = table[(table["local_id"] != "") & (table["student_id"] != "")]
        is_permanent = ~is_local[known.index] & ~known["student_id"].str.startswith("TXT")
        student = known.groupby(["district_id", "local_id", "last_name", "first_name"], sort=False).ngroup()
        permanent_ids = known["student_id"][is_permanent].groupby(student[is_permanent]).first()
        replacements = student[~is_permanent].map(permanent_ids).dropna()
        table.loc[replacements.index, "student_id"] = replacements.astype("str")


def format_selection(test: StateTest, names: list[str]) -> str:
    """Return the keys `names` of `test` as the YAML value of `select`."""
    values = {name: test.get_value(name) for name in names}
    pairs = [
        f'{name}: "{value}"' if name == "administration" else f"{name}: {value}"
        for name, value in values.items()
        if value
    ]
    return "{" + ", ".join(pairs) + "}"


def build_no_match_error(scan: StateFileScan, select: Selection, source: str) -> InputError:
    """Return the error for a `scan` of the file `source` that has no result for `select`."""
    requested = ", ".join(f"{name}: {value}" for name, value in select.model_dump(exclude_none=True).items())
    if not requested:
        return InputError(
            f"has no scored record with item data. {unsupported_files.EXPECTED_FILE_HINT}", source
        )
    keys = [*ADMINISTRATION_KEYS, *VERSION_KEYS]
    others = dict.fromkeys(
        format_selection(test, keys) for test in (*scan.tests, *scan.skipped) if test.form.items
    )
    remedy = f"It has {format_name_list(others, 6)}." if others else "`masterymap init` lists its tests."
    return InputError(f"has no result for `select: {{{requested}}}`. {remedy}", source)
