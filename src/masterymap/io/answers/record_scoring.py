"""Fills in the points, options, blanks and exact scores of the records that were read from tables."""

import numpy as np

from masterymap.config.inputs import InputSettings
from masterymap.errors import InputError
from masterymap.io.answers import item_scoring
from masterymap.io.answers.cell_types import ItemInput, require_keys, score_items
from masterymap.io.answers.empty_cells import resolve_empty_cells
from masterymap.io.answers.grid import FULL_CREDIT, NOT_IN_FILE, ItemCells, ResponseGrid
from masterymap.io.answers.item_scoring import (
    MISSING_VALUE_CODES,
    CellCounts,
    CellStatus,
    CellStatuses,
    ItemScoring,
)
from masterymap.io.answers.key_fit import check_key_fit
from masterymap.io.answers.rescaling import undo_rescaling
from masterymap.io.answers.steps import ItemScale, fill_points
from masterymap.io.answers.totals import check_totals, reconcile_possible
from masterymap.io.cleaning_rules import is_widespread
from masterymap.io.records import NO_OPTION, ExclusionReason, ResponseRecords
from masterymap.numerics.arrays import Booleans, Floats, Integers
from masterymap.text import pluralize

_MAX_INVALID_SHARE = 0.02


def score_records(
    records: ResponseRecords,
    grids: list[ResponseGrid],
    inputs: InputSettings,
    frozen_scales: dict[str, ItemScale],
) -> None:
    """Score `records` in place.

    Args:
        records: The stacked records of `grids`, with the selection applied and `items` filled in.
        grids: Each file.
        inputs: The settings.
        frozen_scales: The result of `read_item_scales`.
    """
    missing = {item_scoring.normalize_cell(code, set()).casefold() for code in inputs.missing}
    is_worth_exported = records.items.pop("is_worth_exported").to_numpy(bool)
    cells, responses, items = [], {}, []
    for index, (item, key, max_score) in enumerate(records.items[["key", "max_score"]].itertuples()):
        # A long table's responses are rescored by a key that the items table gives.
        prefers_key = key and not any(grid.is_wide or (item, "key") in grid.attributes for grid in grids)
        is_scored = not prefers_key and any(item in grid.scores for grid in grids)
        cells.append(_stack_cells(grids, item, missing, is_scored, max_score or 1))
        if is_scored and any(item in grid.responses for grid in grids):
            responses[index] = _stack_cells(grids, item, missing, use_scores=False)
        items.append(ItemInput(item, _count_cells(cells[-1], records.kept), key, max_score, is_scored))
    is_trusted = all(grid.dialect for grid in grids)
    dialect = grids[0].dialect
    if dialect and dialect.scored_export:
        require_keys(items, grids[0].name, dialect.scored_export)
    scorings = score_items(items, grids[0].name, is_trusted)
    file_indices = np.repeat(np.arange(len(grids)), [len(grid.students) for grid in grids])
    if grids[0].possible is not None and not frozen_scales:
        rows = file_indices == 0
        reconcile_possible(grids[0], records.kept[rows], _sum_scores(cells, scorings)[rows], items, scorings)
    statuses = np.empty(records.points.shape, dtype=np.int8, order="F")
    for index, (column, scoring) in enumerate(zip(cells, scorings, strict=True)):
        statuses[:, index] = column.look_up(scoring.statuses, CellStatus.NOT_IN_FILE)
    _fill_options(records, cells, responses, scorings)
    _apply_responses(statuses, cells, responses, scorings)
    records.answered = ((statuses == CellStatus.SCORED) | (statuses == CellStatus.INVALID)).any(axis=1)
    _exclude_invalid_values(records, statuses, cells)
    keyed = [pair for pair in zip(cells, scorings, strict=True) if pair[1].options is not None]
    check_key_fit(keyed, np.where(records.kept, file_indices, -1), [grid.name for grid in grids])
    _check_totals(records, grids, file_indices, statuses, cells, scorings)
    _clip_scores(records, items, scorings)
    if undo_rescaling(scorings, any(grid.dialect and grid.dialect.is_rounded for grid in grids)):
        records.notes.append("The export's rescaled and rounded scores were converted back to whole points.")
        is_worth_exported = np.ones(len(items), dtype=bool)
    fill_points(records, cells, items, scorings, is_worth_exported | is_trusted, frozen_scales)
    resolve_empty_cells(records, statuses, grids, inputs.blanks)
    records.notes.append(_describe_scoring(scorings))


def _stack_cells(
    grids: list[ResponseGrid], item: str, missing: set[str], use_scores: bool, max_score: float = 1
) -> ItemCells:
    """Return one item's normalized cells from every file: its scores if `use_scores`, else its responses.

    `FULL_CREDIT` is replaced by `max_score`.
    """
    known: dict[str, int] = {}
    parts = []
    for grid in grids:
        cells = (use_scores and grid.scores.get(item)) or grid.responses.get(item)
        cells = cells or ItemCells(np.full(len(grid.students), NOT_IN_FILE, dtype=np.int8), [])
        values = [
            f"{max_score:.12g}" if value == FULL_CREDIT else item_scoring.normalize_cell(value, missing)
            for value in cells.values
        ]
        codes = [known.setdefault(value, len(known)) for value in values]
        parts.append(np.array([*codes, NOT_IN_FILE], dtype=np.min_scalar_type(-len(known) - 2))[cells.codes])
    return ItemCells(np.concatenate(parts), list(known))


def _count_cells(cells: ItemCells, rows: Booleans) -> CellCounts:
    counts = np.bincount(cells.codes[rows].astype(np.intp) + 1, minlength=len(cells.values) + 1)
    return CellCounts(cells.values, counts[1:])


def _fill_options(
    records: ResponseRecords,
    cells: list[ItemCells],
    responses: dict[int, ItemCells],
    scorings: list[ItemScoring],
) -> None:
    """Set `records.options`, and each item's `key` and `multiple_choice`."""
    keys = records.items["key"].tolist()
    keyed = {
        index: (cells[index], scoring)
        for index, scoring in enumerate(scorings)
        if scoring.options is not None
    }
    for index, column in responses.items():
        counts = _count_cells(column, records.kept)
        is_right = cells[index].look_up(scorings[index].scores >= scorings[index].max_score, False)
        right = _count_cells(column, records.kept & is_right).answers
        keys[index] = (keys[index] or (right[0][0].upper() if len(right) == 1 else "")) * counts.has_letters
        if keys[index]:
            keyed[index] = column, item_scoring.score_options(counts, keys[index], 1)
    is_multiple_choice = np.zeros(len(keys), dtype=bool)
    if keyed:
        records.options = np.full(records.points.shape, NO_OPTION, dtype=np.uint8, order="F")
        for index, (column, scoring) in keyed.items():
            records.options[:, index] = column.look_up(scoring.options, NO_OPTION)
            keys[index], is_multiple_choice[index] = scoring.key, scoring.is_multiple_choice
    records.items["key"], records.items["multiple_choice"] = keys, is_multiple_choice


def _apply_responses(
    statuses: CellStatuses,
    cells: list[ItemCells],
    responses: dict[int, ItemCells],
    scorings: list[ItemScoring],
) -> None:
    """Correct `statuses` in place for items with both a score and a response, which shows if it was blank."""
    has_zeros = any("0" in cells[index].values for index in responses)
    for index, column in responses.items():
        is_answer = [bool(value) and not item_scoring.is_omitted(value) for value in column.values]
        is_answered, status = column.look_up(is_answer, True), statuses[:, index]
        if not (is_answered & (column.codes != NOT_IN_FILE)).any():
            continue
        is_zero = cells[index].look_up(scorings[index].scores == 0, False)
        status[~is_answered & is_zero & np.isin(status, [CellStatus.SCORED, CellStatus.UNGRADED])] = (
            CellStatus.OMITTED
        )
        if has_zeros:
            status[is_answered & (column.codes != NOT_IN_FILE) & (status == CellStatus.EMPTY)] = (
                CellStatus.UNGRADED
            )


def _exclude_invalid_values(records: ResponseRecords, statuses: CellStatuses, cells: list[ItemCells]) -> None:
    """An isolated invalid value excludes its record. A frequent one has a meaning that the user must give."""
    rows = (statuses == CellStatus.INVALID).any(axis=1) & records.kept
    if not rows.any():
        return
    row = int(rows.argmax())
    index = int((statuses[row] == CellStatus.INVALID).argmax())
    value = cells[index].values[cells[index].codes[row]]
    # A cell may hold anything, such as a name, so only the usual codes are quoted.
    is_code = value in MISSING_VALUE_CODES
    problem = f"item {records.items.index[index]} has " + (
        f"the impossible value {value}" if is_code else "an impossible value"
    )
    if is_widespread(int(rows.sum()), int(records.kept.sum()), _MAX_INVALID_SHARE):
        remedy = (
            "If it is a score, give the item's `points` in the items table; if it is an answer, its `key`."
        )
        remedy += f" If it is a code for no answer, set `missing: [{value}]`." if is_code else ""
        raise InputError(
            f"{problem}, and {rows.sum():,} records hold such values. {remedy}", *records.get_location(row)
        )
    records.warnings.append("{}, line {}: ".format(*records.get_location(row)) + f"{problem}.")
    records.exclude_records(rows, ExclusionReason.IMPOSSIBLE_VALUE)


def _sum_scores(cells: list[ItemCells], scorings: list[ItemScoring]) -> Floats:
    """Return each record's total score."""
    earned = np.zeros(len(cells[0].codes))
    for column, scoring in zip(cells, scorings, strict=True):
        earned += column.look_up(scoring.scores, 0)
    return earned


def _check_totals(
    records: ResponseRecords,
    grids: list[ResponseGrid],
    file_indices: Integers,
    statuses: CellStatuses,
    cells: list[ItemCells],
    scorings: list[ItemScoring],
) -> None:
    # The total in the file of one session may include the other sessions.
    indices = [index for index, grid in enumerate(grids) if grid.totals and len(grid.items) == len(cells)]
    if not indices:
        return
    earned, right_counts = _sum_scores(cells, scorings), np.zeros(len(statuses))
    for column, scoring in zip(cells, scorings, strict=True):
        right_counts += column.look_up(scoring.scores >= scoring.max_score, False)
    is_checked = records.kept & records.answered
    # Where points are derived, an essay has no key, although the total may include its points.
    if not any(grid.dialect and grid.dialect.scored_export for grid in grids):
        is_checked &= ~(statuses == CellStatus.UNGRADED).any(axis=1)
    possible = sum(scoring.max_score for scoring in scorings)
    for index in indices:
        rows = file_indices == index
        check_totals(grids[index], is_checked[rows], earned[rows], right_counts[rows], possible)


def _clip_scores(records: ResponseRecords, items: list[ItemInput], scorings: list[ItemScoring]) -> None:
    clipped = []
    for item, scoring in zip(items, scorings, strict=True):
        scores = scoring.scores.clip(0, scoring.max_score)
        if ((scores != scoring.scores) & (item.counts.counts > 0)).any():
            clipped.append(item.item_id)
        scoring.scores = scores
    if clipped:
        records.warnings.append(
            f"{pluralize('Item', clipped, 'has')} penalties or extra credit. Scores below 0 count as 0, and "
            "scores above an item's worth as full credit."
        )


def _describe_scoring(scorings: list[ItemScoring]) -> str:
    keyed_count = sum(scoring.options is not None for scoring in scorings)
    if not keyed_count:
        return "Points are as the file gives them, so no key is needed."
    return f"{keyed_count:,} of {len(scorings):,} items are scored by their key."
