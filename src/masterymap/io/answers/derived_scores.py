"""Derives keys and weights from the totals of an export that lacks each question's points."""

import numpy as np

from masterymap.io.answers.grid import RIGHT, ItemCells, ResponseGrid, compare_with_keys
from masterymap.io.answers.item_scoring import parse_score
from masterymap.io.answers.rescaling import ROUNDING_ERROR
from masterymap.io.sheets.sheet import Sheet
from masterymap.numerics.arrays import Booleans, Floats

_MAX_LOWEST_WEIGHT = 5
_MIN_WEIGHT = 10 * ROUNDING_ERROR


def derive_scores(grid: ResponseGrid, derives_keys: bool) -> None:
    """Set each item's worth in `grid` so that the scores add up to `grid.totals`, if those determine it.

    With `derives_keys`, the responses are first compared with those of a record that has every point. If the
    result does not reproduce the totals, `grid` is unchanged, and a key must be given.
    """
    if not grid.totals:
        return
    totals, _, max_score = grid.totals
    rows = (grid.reasons == 0) & ~np.isnan(totals)
    # A workbook has the points possible only in a number format. If the highest total is not a perfect one,
    # the totals of enough records cannot be reproduced.
    if not max_score and len(np.unique(totals[rows])) > 2 and rows.sum() > len(grid.items):
        max_score = float(totals[rows].max())
    if not max_score:
        return
    scores = grid.scores
    if derives_keys:
        perfect = np.flatnonzero(rows & (totals == max_score))
        if not len(perfect) or any((item, "key") in grid.attributes for item in grid.items):
            return
        scores = {item: _compare_with_record(cells, perfect[0]) for item, cells in grid.responses.items()}
    if list(scores) != grid.items:
        return
    is_right = np.column_stack([cells.codes[rows] == RIGHT for cells in scores.values()])
    weights = _infer_weights(is_right, totals[rows], max_score)
    if weights is None:
        return
    grid.scores = scores
    if derives_keys:
        line = grid.students["line"].iloc[perfect[0]]
        grid.notes.append(f"The key is the answers of line {line}, which has every point.")
        weights *= max_score / weights.sum()
    if (weights != 1).any():
        for item, weight in zip(grid.items, weights.tolist(), strict=True):
            grid.attributes[item, "max_score"] = f"{weight:.6g}"


def find_unscored_columns(sheet: Sheet, indices: list[int], total_index: int) -> set[int]:
    """Return the response columns among `indices` that add nothing to column `total_index`, such as `7 / 9`.

    Those are the columns that a record with every point left empty, and those whose solved weight is 0.
    """
    parsed = sheet.columns[total_index].map_values(parse_score, float).reshape(-1, 2)
    totals, max_scores = parsed.T
    perfect, rows = np.flatnonzero(totals == max_scores), ~np.isnan(totals)
    if not len(perfect):
        return set()
    answered = [index for index in indices if sheet.columns[index][perfect[0]]]
    is_right = np.empty((len(totals), len(answered)), dtype=bool)
    for column, index in enumerate(answered):
        cells = ItemCells.from_column(sheet.columns[index])
        is_right[:, column] = _compare_with_record(cells, perfect[0]).codes == RIGHT
    weights = _solve_weights(is_right[rows], totals[rows])
    if weights is not None:
        answered = [
            index for index, weight in zip(answered, weights, strict=True) if abs(weight) > _MIN_WEIGHT
        ]
    return set(indices) - set(answered)


def _compare_with_record(cells: ItemCells, row: int) -> ItemCells:
    """Return the scores of the responses `cells`, with that of record `row` as the key."""
    return compare_with_keys(cells, ItemCells(np.full_like(cells.codes, cells.codes[row]), cells.values))


def _solve_weights(is_right: Booleans, totals: Floats) -> Floats | None:
    """Return the only weights with which the records × items `is_right` give `totals`, or None."""
    # With no more equations than unknowns, any totals have an exact solution.
    if len(totals) <= is_right.shape[1]:
        return None
    weights, _, rank, _ = np.linalg.lstsq(is_right.astype(float), totals)
    is_exact = np.abs(is_right @ weights - totals).max() < 3 * ROUNDING_ERROR
    return weights if is_exact and rank == is_right.shape[1] else None


def _infer_weights(is_right: Booleans, totals: Floats, max_score: float) -> Floats | None:
    """Return each item's worth, up to a common factor, or None if `totals` do not determine it.

    `is_right` is records × items, and `max_score` is the total of a record with every item right.
    """
    design = np.vstack([is_right, np.ones(is_right.shape[1], dtype=bool)])
    totals = np.append(totals, max_score)
    if np.abs(design.mean(axis=1) * max_score - totals).max() <= ROUNDING_ERROR:
        return np.ones(design.shape[1])
    weights = _solve_weights(design, totals)
    if weights is None or weights.min() < _MIN_WEIGHT:
        return None
    # Least squares on rounded totals is off by a little, so the smallest integers that fit are used.
    for lowest in range(1, _MAX_LOWEST_WEIGHT + 1):
        ratios = (weights / weights.min() * lowest).round()
        if np.abs(design @ ratios / ratios.sum() * max_score - totals).max() <= ROUNDING_ERROR:
            return ratios
    return weights / weights.min()
