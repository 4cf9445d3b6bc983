"""The table from which the criteria for enumerated skill patterns are computed.

Each criterion is a few posterior means over patterns. For `p[x]`, the probability of `x` points, the table
has planes of: one term specific to the criterion; `p[x]` for each x from 1; and `log(p[x] / p[0])` likewise.
"""

from typing import NamedTuple

import numpy as np

from masterymap.cat.outcomes import compute_outcome_probabilities, compute_step_offsets
from masterymap.cat.strategies import DUAL, GDI, KL, MPWKL, PWKL, SHANNON
from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Floats, Integers, Singles, allocate_aligned

# Single precision must be able to tell a probability from 1.
_MIN_PROBABILITY = 1e-5


class SelectionCriterion(NamedTuple):
    code: int
    max_points: int
    table: Singles
    """Patterns × planes × items, padded to whole cache lines."""
    # The rest is workspace. Its last axis has an entry for each item that is scored.
    center: Singles
    shift: Singles
    score: Floats
    zero_outcome: Floats
    """The probability of no points at the modal pattern, and its shift."""
    alternatives: Integers
    alternative_weights: Singles


def build_criterion(design: AssessmentDesign, passing: Floats, code: int) -> SelectionCriterion:
    """The criterion `code` for the items of `design`, whose steps × patterns probabilities are `passing`."""
    max_points, item_count = int(design.points.max()), len(design.items)
    padded_count = item_count + -item_count % 16
    pattern_count, plane_count = passing.shape[1] if code >= KL else 0, 1 + 2 * max_points
    table = allocate_aligned((pattern_count, plane_count, padded_count), np.float32)
    if pattern_count:
        _fill_criterion_table(table[..., :item_count], design, passing, code)
    averaged_count = 1 + max_points if code in (GDI, SHANNON, DUAL) else plane_count
    return SelectionCriterion(
        code,
        max_points,
        table,
        center=allocate_aligned((plane_count, padded_count), np.float32),
        shift=allocate_aligned((averaged_count, padded_count), np.float32),
        score=allocate_aligned((padded_count,)),
        zero_outcome=allocate_aligned((2, padded_count)),
        alternatives=np.zeros(pattern_count + 3, np.intp),
        alternative_weights=np.zeros(pattern_count + 3, np.float32),
    )


def _fill_criterion_table(table: Singles, design: AssessmentDesign, passing: Floats, code: int) -> None:
    outcomes = compute_outcome_probabilities(design, passing.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY))
    zero_rows = compute_step_offsets(design)[:-1] + np.arange(len(design.items))
    zero, max_points = outcomes[zero_rows].T, table.shape[1] // 2
    specific = zero**2 / 2 if code == GDI else np.zeros_like(zero) if code == MPWKL else np.log(zero)
    for points in range(1, max_points + 1):
        items = np.flatnonzero(design.points >= points)
        probability = outcomes[zero_rows[items] + points].T
        log_odds = np.log(np.maximum(probability, 1e-300) / zero[:, items])
        table[:, points, items], table[:, max_points + points, items] = probability, log_odds
        if code not in (KL, PWKL):
            specific[:, items] += probability**2 / 2 if code == GDI else probability * log_odds
    table[:, 0] = specific
