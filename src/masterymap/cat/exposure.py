"""Exposure control by item eligibility (van der Linden & Veldkamp 2004)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from masterymap.cat.examinees import ELIGIBILITY_STREAM, draw_uniform
from masterymap.numerics.arrays import Booleans, Integers
from masterymap.numerics.jit import njit_internal

UNAVAILABLE, ELIGIBLE, INELIGIBLE, ADMINISTERED = range(4)
"""An item's state for one student. An ineligible item is administered only where no other will do."""
ItemStates = NDArray[np.int8]

# Eligibility holds each rate to the target only on average, and the greatest of many rates overshoots.
# So an item is also ineligible whenever its rate is this far over.
_EXPOSURE_MARGIN = 0.01


class ExposureCounts(NamedTuple):
    target: float
    """1 for no control."""
    eligible: Integers
    administered: Integers
    """For each item, the number of students so far."""


def allocate_exposure_counts(target: float | None, item_count: int) -> ExposureCounts:
    """Zero counts for `item_count` items, none of which should reach more than the share `target`."""
    return ExposureCounts(float(target or 1), np.zeros(item_count, np.intp), np.zeros(item_count, np.intp))


def find_overexposed_items(exposure: ExposureCounts, other_count: int) -> Booleans:
    """The items whose counts in `exposure` are over the target, for a student with `other_count` others."""
    return exposure.administered > (exposure.target + _EXPOSURE_MARGIN) * other_count


@njit_internal
def draw_eligibility(
    exposure: ExposureCounts, item_states: ItemStates, seed: np.uint64, student: int
) -> None:
    """Each item stays eligible with probability `min(1, target · times eligible / times administered)`."""
    for item in range(len(item_states)):
        count, allowed = exposure.administered[item], exposure.target * exposure.eligible[item]
        drawn = draw_uniform(seed, ELIGIBILITY_STREAM, student, item) * count <= allowed
        if drawn and count <= (exposure.target + _EXPOSURE_MARGIN) * student:
            exposure.eligible[item] += 1
        elif item_states[item] == ELIGIBLE:
            item_states[item] = INELIGIBLE
