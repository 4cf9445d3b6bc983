"""Reads the items and the records of the state test that `select` names."""

import numpy as np
import pandas as pd

from masterymap.config.inputs import InputSettings
from masterymap.io.files import InputSource
from masterymap.io.records import LEFT_BLANK, NO_OPTION, ExclusionReason, ResponseRecords, get_reason_code
from masterymap.io.sheets.columns import build_categorical
from masterymap.io.state import fields
from masterymap.io.state.essay import ESSAY_ID, ESSAY_POINTS
from masterymap.io.state.fixed_width import Chars
from masterymap.io.state.identity import StateTest
from masterymap.io.state.items import describe_items, drop_ignored_items, match_qmatrix_items
from masterymap.io.state.scan import DAMAGED, StateFileScan, scan_files
from masterymap.io.state.selection import select_tests
from masterymap.numerics.arrays import NOT_PRESENTED, Booleans, Points


def read_selected_items(sources: list[InputSource], inputs: InputSettings) -> tuple[StateTest, pd.DataFrame]:
    """Return the test of `sources` that `inputs` selects, and its items as `describe_items` gives them."""
    scan = scan_files(sources, inputs, decode=False)
    test = select_tests(scan, inputs.select)[0]
    items = describe_items(test, test.key in scan.with_essay, inputs.items)
    return test, drop_ignored_items(items, inputs.ignore)


def read_state_test(
    sources: list[InputSource], inputs: InputSettings, qmatrix_ids: list[str] | None
) -> ResponseRecords:
    """Return the records of the selected administration.

    Args:
        sources: State files.
        inputs: The assessment's input settings.
        qmatrix_ids: The items to read. By default all that are not ignored.
    """
    scan = scan_files(sources, inputs, decode=True)
    tests = select_tests(scan, inputs.select)
    test, students = tests[0], scan.table
    has_essay = test.key in scan.with_essay
    items = describe_items(test, has_essay, inputs.items, qmatrix_ids).assign(form_name=ESSAY_ID)
    items.loc[~items["essay"], "form_name"] = test.form.names
    items = drop_ignored_items(items, inputs.ignore)
    warnings = list(scan.warnings)
    matches = match_qmatrix_items(items, qmatrix_ids or list(items.index), sources[0].name)
    if len(matches) < len(items):
        warnings.append(
            f"The essay is not in the Q-matrix, so its {ESSAY_POINTS} points are not counted. Add a row for "
            f"item {items.index[items['essay']][0]}, or list `{ESSAY_ID}` under `ignore`."
        )
    items = items[items.index.isin(list(matches))].rename(index=matches)
    codes, reasons = students.pop("test").to_numpy(), students.pop("reason").to_numpy().copy()
    is_selected = np.isin(codes, [scan.tests[one] for one in tests])
    points, options = _assemble_answers(scan, list(items.pop("form_name")), is_selected)
    is_other_form = students.pop("scored").to_numpy() & ~is_selected
    is_other_form &= reasons != get_reason_code(ExclusionReason.SUPERSEDED)
    reasons[is_other_form] = get_reason_code(ExclusionReason.OTHER_FORM)
    students["language"] = build_categorical([*(one.language for one in scan.tests), ""], codes)
    students["expected"] = students["rank"] >= 0
    if all(item.points.isdecimal() for item in test.form.items):
        students["raw_possible"] = (
            sum(int(item.points) for item in test.form.items) + ESSAY_POINTS * has_essay
        )
    keep = np.isin(codes, [*(code for one, code in scan.tests.items() if one.key == test.key), DAMAGED])
    if not keep.all():
        students = students[keep].reset_index(drop=True)
        points, options, reasons = points[keep], options[keep], reasons[keep]
    records = ResponseRecords(
        students.assign(rank=0),
        items,
        points,
        students["answered"].to_numpy(bool),
        reasons,
        options,
        groups=[group for group in fields.GROUPS if group in students],
        warnings=warnings,
        other_tests=int((~keep).sum()) + scan.skipped.total(),
        subject=test.subject if test.subject != "test" else None,
        school_year=test.year if test.date or test.kind == "interim" else None,
    )
    _infer_item_properties(records, options, test.kind == "interim")
    if count := int(records.has_reason(ExclusionReason.NO_ITEM_DATA).sum()):
        warnings.append(
            f"{count:,} students have a score but no item data (as on braille forms), and get no page."
        )
    return records


def _assemble_answers(scan: StateFileScan, names: list[str], is_selected: Booleans) -> tuple[Points, Chars]:
    """Return the points and options of every row of `scan.table`, for the form's items `names`."""
    points = np.full((len(scan.table), len(names)), NOT_PRESENTED, dtype=np.int8)
    options = np.zeros(points.shape, dtype=np.uint8)
    for rows, batch_names, answers in scan.batches:
        if not is_selected[rows[0]]:
            continue
        batch_points, batch_options = answers.points, answers.options
        if list(batch_names) != names:
            # The appended column is the essay or, in a multistage test, any item of another route.
            extra = np.full((len(rows), 1), NOT_PRESENTED, np.int8)
            extra_options = np.full((len(rows), 1), NO_OPTION, np.uint8)
            if answers.essay is not None:
                extra[:, 0] = np.maximum(answers.essay, 0)
                extra_options[answers.essay < 0] = LEFT_BLANK
            columns = pd.Index(batch_names).get_indexer(names)
            batch_points = np.hstack([batch_points, extra]).take(columns, axis=1)
            batch_options = np.hstack([batch_options, extra_options]).take(columns, axis=1)
        points[rows], options[rows] = batch_points, batch_options
    scan.batches.clear()
    return points, options


def _infer_item_properties(records: ResponseRecords, options: Chars, is_interim: bool) -> None:
    """Set what only the answers show: points that the form omits, multiple-choice items, and blanks."""
    items = records.items
    if not items["points"].all():
        items["points"] = np.maximum(items["points"], records.points[records.kept].max(axis=0, initial=1))
    highest = options.max(axis=0, initial=NO_OPTION)
    for index in np.flatnonzero((items["key"] == "") & (highest > LEFT_BLANK)):
        correct = set(options[records.kept & (records.points[:, index] > 0), index].tolist())
        is_unique = len(correct) == 1 and min(correct) > LEFT_BLANK
        items.loc[items.index[index], "key"] = chr(correct.pop()) if is_unique else ""
    # An item that is not multiple choice is always keyed A, and every wrong answer to it is written B.
    has_options = items["key"].str.fullmatch("[B-K]") | ((items["key"] == "A") & (highest > ord("B")))
    items["multiple_choice"] = has_options & (items["points"] == 1)
    items["key"] = items["key"].where(items["multiple_choice"], "")
    is_multiple_choice = items["multiple_choice"].to_numpy(bool)
    if is_interim:
        # An interim shows a space for an item without options, and for a multiple-choice item left blank.
        omitted = (options == NO_OPTION) & (records.points == 0) & is_multiple_choice & (highest > LEFT_BLANK)
        options[omitted] = LEFT_BLANK
    records.blanks = options == LEFT_BLANK
    options *= (records.blanks | is_multiple_choice).view(np.uint8)
    if not is_multiple_choice.any():
        records.options = None
