"""Haberman's test of whether a skill's subscore predicts its true score better than the total score does."""

from typing import NamedTuple

import numpy as np

from masterymap.evidence.findings import NotComputableError
from masterymap.evidence.rest_scores import center_points
from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Booleans, Floats, Points
from masterymap.schemas.evidence import SubscoreAnalysis, SubscoreValue

_MIN_STUDENTS = 30


class _ScoreVariances(NamedTuple):
    subscore: float
    total: float
    true_subscore: float
    covariance: float
    """Of the true subscore with the total."""


def compute_subscore_value(design: AssessmentDesign, points: Points) -> SubscoreAnalysis:
    """Each skill's PRMSE from its subscore and from the total, and the total's reliability (alpha)."""
    if len(points) < _MIN_STUDENTS:
        raise NotComputableError(f"Reliability needs at least {_MIN_STUDENTS} students.")
    centered, presented = center_points(points).astype(float), (points >= 0).astype(float)
    covariance = centered.T @ centered / np.maximum(presented.T @ presented, 1)
    test = _sum_variances(covariance, presented, np.ones(len(design.items), dtype=bool))
    return SubscoreAnalysis(
        reliability=test.true_subscore / test.total if test.true_subscore > 0 else None,
        skills={
            skill: _compute_prmse(_sum_variances(covariance, presented, included))
            for skill, included in zip(design.skills, design.q.T != 0, strict=True)
        },
    )


def _sum_variances(covariance: Floats, presented: Floats, included: Booleans) -> _ScoreVariances:
    """The variances for the subscore of the `included` items, from the items' `covariance`.

    Each is summed over the students' own forms, so booklets need no common items. A form with fewer than two
    of those items does not estimate the subscore's error, and is excluded.
    """
    item_counts = presented[:, included].sum(axis=1)
    presented, item_counts = presented[item_counts >= 2], item_counts[item_counts >= 2]
    by_item = presented[:, included] @ covariance[included]
    subscore = (by_item[:, included] * presented[:, included]).sum(axis=1)
    item_variances = presented[:, included] @ np.diag(covariance)[included]
    true_subscore = item_counts / (item_counts - 1) * (subscore - item_variances)
    with_total = (by_item * presented).sum(axis=1) - (subscore - true_subscore)
    total = (covariance * (presented.T @ presented)).sum()
    return _ScoreVariances(subscore.sum(), total, true_subscore.sum(), with_total.sum())


def _compute_prmse(variances: _ScoreVariances) -> SubscoreValue:
    if variances.subscore <= 0:
        return SubscoreValue(prmse_reason="no two of its items were seen together")
    if variances.true_subscore <= 0:
        return SubscoreValue(prmse_reason="its items do not correlate")
    from_subscore = variances.true_subscore / variances.subscore
    from_total = min(variances.covariance**2 / (variances.true_subscore * variances.total), 1.0)
    # A skill that every item needs has the total as its subscore: the two differ only by rounding.
    return SubscoreValue(
        prmse=from_subscore, prmse_total=from_total, adds_value=from_subscore > from_total + 1e-9
    )
