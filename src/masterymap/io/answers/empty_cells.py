"""Applies the rule for empty cells to scored records, and reports what it did."""

import numpy as np

from masterymap.io.answers import blanks
from masterymap.io.answers.forms import find_items_not_on_form
from masterymap.io.answers.grid import ResponseGrid
from masterymap.io.answers.item_scoring import CellStatus, CellStatuses
from masterymap.io.records import LEFT_BLANK, ResponseRecords
from masterymap.numerics.arrays import NOT_PRESENTED
from masterymap.text import pluralize


def resolve_empty_cells(
    records: ResponseRecords,
    statuses: CellStatuses,
    grids: list[ResponseGrid],
    setting: str | None,
) -> None:
    """Set `records.blanks` and `records.blank_rule`, and mark every other unscored cell as not presented.

    Args:
        records: The stacked records of `grids`, with `points` filled in.
        statuses: What each cell holds.
        grids: Each file.
        setting: The `blanks` setting.
    """
    tested = records.kept & records.answered
    is_scored = statuses == CellStatus.SCORED
    unanswered = statuses == CellStatus.EMPTY
    empty_count = int(unanswered[tested].sum())
    defaults = {grid.dialect.blanks if grid.dialect else None for grid in grids}
    rule = setting or (defaults.pop() if len(defaults) == 1 else None)
    records.blank_rule = rule or "wrong"
    if rule == "not_presented":
        unanswered[:] = False
    elif empty_count:
        has_wrong = (is_scored & (records.points < records.items["points"].to_numpy(np.int8))).any(axis=1)
        is_filled = (statuses != CellStatus.EMPTY) & (statuses != CellStatus.NOT_IN_FILE)
        unanswered &= ~find_items_not_on_form(records, is_filled, has_wrong)
        if rule is None:
            decision = blanks.infer_unanswered(unanswered[tested], has_wrong[tested], grids[0].name)
            records.blank_rule, unanswered[tested] = decision.rule, decision.unanswered
    if rule != "not_presented" and not any(grid.is_wide for grid in grids) and not empty_count:
        # A long table without empty responses may leave out the rows of unanswered items.
        rows = tested & ~records.students["student_id"].where(tested).duplicated(keep=False).to_numpy()
        absent = statuses == CellStatus.NOT_IN_FILE
        if absent.any():
            absent &= ~find_items_not_on_form(records, ~absent, np.ones(len(rows), dtype=bool))
            unanswered[rows] = blanks.infer_unanswered_rows(absent[rows])
            records.blank_rule = "wrong" if unanswered.any() else "not_presented"
    _report_empty_cells(records, statuses, int(unanswered[tested].sum()), empty_count, rule is None)
    records.blanks = unanswered | (statuses == CellStatus.OMITTED)
    records.points[~is_scored & ~records.blanks] = NOT_PRESENTED
    if records.options is not None:
        records.options[records.blanks] = LEFT_BLANK


def _report_empty_cells(
    records: ResponseRecords,
    statuses: CellStatuses,
    unanswered_count: int,
    empty_count: int,
    is_inferred: bool,
) -> None:
    if unanswered_count:
        message = f"{unanswered_count:,} empty cells count as unanswered, and earn 0 points."
        if is_inferred:
            records.warnings.append(
                f"{message} If those items were not presented, set `blanks: not_presented`."
            )
        else:
            records.notes.append(message)
    if empty_count > unanswered_count:
        cause = {"booklets": ", since they form booklets"}.get(records.blank_rule, "")
        records.notes.append(f"{empty_count - unanswered_count:,} empty cells count as not presented{cause}.")
    is_ungraded = (statuses == CellStatus.UNGRADED) & records.kept[:, None]
    if is_ungraded.any():
        items = records.items.index[is_ungraded.any(axis=0)]
        records.warnings.append(
            f"{pluralize('Item', items, 'has')} answers that are not graded yet ({is_ungraded.sum():,}). "
            "They are left out of those students' points and points possible."
        )
