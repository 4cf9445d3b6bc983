"""Checks computed points against an export's own totals."""

import numpy as np

from masterymap.errors import InputError
from masterymap.io.answers.cell_types import ItemInput
from masterymap.io.answers.grid import ResponseGrid
from masterymap.io.answers.item_scoring import ItemScoring
from masterymap.io.answers.rescaling import ROUNDING_ERROR
from masterymap.io.cleaning_rules import is_widespread
from masterymap.io.limits import MAX_ITEM_SCORE
from masterymap.numerics.arrays import Booleans, Floats

_PERCENT_TOLERANCE = 0.51


def check_totals(
    grid: ResponseGrid, is_checked: Booleans, earned: Floats, right_counts: Floats, possible: float
) -> None:
    """Compare `grid.totals` with the computed points, and add a note or a warning to `grid`.

    A total may be the points, the number of right answers, or a percentage or other rescaling.

    Args:
        grid: One file.
        is_checked: The records to compare.
        earned: Each record's points, as the export scales them.
        right_counts: Each record's number of items with full credit.
        possible: The sum of the items' worth.

    Raises:
        InputError: If too many totals differ to be individual adjustments.
    """
    assert grid.totals is not None
    totals, header, max_score = grid.totals
    is_checked = is_checked & ~np.isnan(totals)
    if not is_checked.any():
        return
    is_whole = np.allclose(earned, earned.round())
    tolerance = ROUNDING_ERROR * (1 if is_whole else 1 + len(grid.items))
    candidates = [(earned, tolerance), (right_counts, tolerance)]
    max_score = max_score or _get_stated_possible(grid, is_checked)
    if max_score:
        candidates.append((earned / possible * max_score, ROUNDING_ERROR + tolerance * max_score / possible))
    else:
        candidates += [(100 * earned / possible, _PERCENT_TOLERANCE), (earned / possible, ROUNDING_ERROR)]
    differs = min((is_checked & (np.abs(totals - value) > limit) for value, limit in candidates), key=np.sum)
    count, checked_count = int(differs.sum()), int(is_checked.sum())
    if not count:
        grid.notes.append(f"Every student's points agree with column `{header}`.")
        return
    line = int(grid.students["line"].iloc[int(differs.argmax())])
    summary = (
        f"the items' points do not add up to column `{header}` in {count:,} of {checked_count:,} records"
    )
    if grid.dialect and grid.dialect.scored_export:
        raise InputError(
            f"{summary}. This export has responses but no points for each question, so partial credit, "
            f"unequal weights or a second right answer can be lost. Use {grid.dialect.scored_export}. "
            "If only the weights differ, you can instead give each item's `points` in the items table.",
            grid.name,
            line,
        )
    if not is_widespread(count, checked_count):
        grid.warnings.append(f"{grid.name}, line {line}: {summary}. The items' points are used.")
    elif not grid.dialect and np.median(totals[is_checked]) > possible:
        grid.notes.append(f"Column `{header}` is on another scale than the items, and was not compared.")
    else:
        raise InputError(
            f"{summary}. Check the key and each item's `points`, and prefer an export that has the points of "
            f"each question. If the total includes something else, set `ignore: ['{header}']`.",
            grid.name,
            line,
        )


def reconcile_possible(
    grid: ResponseGrid, rows: Booleans, earned: Floats, items: list[ItemInput], scorings: list[ItemScoring]
) -> None:
    """Compare the items' worth with `grid.possible` in its selected `rows`, whose points are `earned`.

    Points that the items' highest scores do not account for are added in place to `scorings`: to the items on
    which no student scored, or else to the one with partial credit.

    Raises:
        InputError: If it is ambiguous which items those points belong to.
    """
    assert grid.totals is not None
    stated, totals = _get_stated_possible(grid, rows), grid.totals.values
    rows = rows & (totals > 0) & (earned > 0)
    # Canvas rescales the totals and the points possible to the assignment's points.
    scale = np.median(totals[rows] / earned[rows]) if rows.any() else 1.0
    if not stated or abs(scale - 1) > ROUNDING_ERROR:
        return
    difference = stated - sum(scoring.max_score for scoring in scorings)
    level_counts = {
        index: np.count_nonzero(np.unique(scoring.scores[item.counts.counts > 0]) > 0)
        for index, (item, scoring) in enumerate(zip(items, scorings, strict=True))
        if not scoring.is_worth_stated
    }
    unknown = [index for index, count in level_counts.items() if not count]
    if unknown:
        worth = round((sum(scorings[index].max_score for index in unknown) + difference) / len(unknown), 6)
        known = {scoring.max_score for index, scoring in enumerate(scorings) if index not in unknown}
        if 0 < worth <= MAX_ITEM_SCORE and (len(unknown) == 1 or known == {worth}):
            for index in unknown:
                scorings[index].max_score = worth
            return
    if difference <= ROUNDING_ERROR * len(items):
        return
    candidates = unknown or [index for index, count in level_counts.items() if count > 1]
    if len(candidates) != 1 or scorings[candidates[0]].max_score + difference > MAX_ITEM_SCORE:
        raise InputError(
            f"its points possible are {difference:g} more than its items' highest scores add up to, so some "
            "item's worth is unknown. Give each item's `points` in the items table.",
            grid.name,
        )
    scorings[candidates[0]].max_score = round(scorings[candidates[0]].max_score + difference, 6)


def _get_stated_possible(grid: ResponseGrid, rows: Booleans) -> float | None:
    """Return `grid.possible` if it has one value in `rows`."""
    if grid.possible is None:
        return None
    stated = np.unique(grid.possible[rows & (grid.possible > 0)])
    return float(stated[0]) if len(stated) == 1 else None
