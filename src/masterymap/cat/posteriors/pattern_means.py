"""Posterior means of a criterion's table.

They are taken as shifts from the modal pattern's row, in units of the other patterns' total mass, so that
single precision still ranks the items when that pattern is all but certain.
"""

import numpy as np

from masterymap.cat.posteriors.pattern_criteria import SelectionCriterion
from masterymap.cat.strategies import GDI, KL
from masterymap.numerics.arrays import Floats, Integers, Singles
from masterymap.numerics.jit import njit_internal

# Patterns that together hold less than this fraction of that mass are skipped.
_NEGLIGIBLE_MASS = 1e-6


@njit_internal
def list_alternative_patterns(criterion: SelectionCriterion, weights: Floats, mode: int) -> tuple[int, float]:
    """List the patterns other than `mode` with their normalized `weights`, padded to a multiple of four.

    Returns their number and their total mass.
    """
    tail_mass = 1e-290
    for pattern in range(len(weights)):
        tail_mass += weights[pattern] if pattern != mode else 0.0
    count = 0
    for pattern in range(len(weights)):
        fraction = 1.0 if criterion.code == KL else weights[pattern] / tail_mass
        criterion.alternatives[count] = pattern
        criterion.alternative_weights[count] = fraction
        count += (pattern != mode) & (fraction * len(weights) > _NEGLIGIBLE_MASS)
    while count % 4:
        criterion.alternatives[count] = mode
        criterion.alternative_weights[count] = 0.0
        count += 1
    return count, 1.0 if criterion.code == KL else tail_mass


@njit_internal
def _load_four_patterns(
    criterion: SelectionCriterion, plane: int, offset: int
) -> tuple[tuple[Singles, ...], tuple[np.float32, ...]]:
    table, patterns, weights = criterion.table, criterion.alternatives, criterion.alternative_weights
    a, b, c, d = patterns[offset], patterns[offset + 1], patterns[offset + 2], patterns[offset + 3]
    rows = table[a, plane], table[b, plane], table[c, plane], table[d, plane]
    return rows, (weights[offset], weights[offset + 1], weights[offset + 2], weights[offset + 3])


@njit_internal
def compute_all_shifts(criterion: SelectionCriterion, mode: int, alternative_count: int) -> None:
    """Fill `criterion.center` with the row of `mode`, and `criterion.shift`, for every item."""
    for plane in range(len(criterion.center)):
        center, source = criterion.center[plane], criterion.table[mode, plane]
        for item in range(len(center)):
            center[item] = source[item]
    # Reading the table is the whole cost, and on one-point items GDI's term follows from the probability.
    squaring = criterion.code == GDI and criterion.max_points == 1
    specific = criterion.shift[0]
    specific.fill(0.0)
    for plane in range(int(squaring), len(criterion.shift)):
        shift, center = criterion.shift[plane], criterion.center[plane]
        shift.fill(0.0)
        for offset in range(0, alternative_count, 4):
            (a, b, c, d), (wa, wb, wc, wd) = _load_four_patterns(criterion, plane, offset)
            for item in range(len(shift)):
                origin = center[item]
                da, db, dc, dd = a[item] - origin, b[item] - origin, c[item] - origin, d[item] - origin
                ea, eb, ec, ed = wa * da, wb * db, wc * dc, wd * dd
                shift[item] += ea + eb + ec + ed
                if squaring:
                    specific[item] += ea * da + eb * db + ec * dc + ed * dd
    if squaring:
        for item in range(len(specific)):
            specific[item] += (2 * criterion.center[1, item] - 1) * criterion.shift[1, item]


@njit_internal
def compute_candidate_shifts(
    criterion: SelectionCriterion, mode: int, alternative_count: int, items: Integers
) -> None:
    """As `compute_all_shifts`, with an entry for each of `items`."""
    for plane in range(len(criterion.center)):
        for index in range(len(items)):
            criterion.center[plane, index] = criterion.table[mode, plane, items[index]]
    for plane in range(len(criterion.shift)):
        shift, center = criterion.shift[plane], criterion.center[plane]
        shift[: len(items)].fill(0.0)
        for offset in range(0, alternative_count, 4):
            (a, b, c, d), (wa, wb, wc, wd) = _load_four_patterns(criterion, plane, offset)
            for index in range(len(items)):
                item, origin = np.uintp(items[index]), center[index]
                shift[index] += (
                    wa * (a[item] - origin)
                    + wb * (b[item] - origin)
                    + wc * (c[item] - origin)
                    + wd * (d[item] - origin)
                )
