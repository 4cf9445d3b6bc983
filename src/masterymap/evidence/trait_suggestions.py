"""Q-matrix validation for continuous skills, where an item depends on the mean of its skills' traits.

A score test picks the cell that each item's answers dispute most. The item is then refitted under the rows
that change this cell, with the traits inferred from the other items. A row is suggested where both tests are
significant at Bonferroni's level over all cells.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr, ndtri

from masterymap.evidence.cavities import ItemCavity, integrate_item
from masterymap.evidence.findings import compute_efficient_z
from masterymap.evidence.suggestions import QMATRIX_ERROR_RATE, count_testable_cells
from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Floats
from masterymap.schemas.evidence import QMatrixRow, QMatrixSuggestion, QMatrixValidation

_MAX_SLOPE = 10.0


def suggest_trait_changes(
    design: AssessmentDesign, items: list[int], build_cavity: Callable[[int], ItemCavity]
) -> QMatrixValidation:
    """The disputed cells in the rows with the indexes `items`. `build_cavity` takes such an index."""
    test_count = count_testable_cells(design, items)
    critical_z = -ndtri(QMATRIX_ERROR_RATE / max(test_count, 1))
    suggestions = []
    for item in items:
        listed = set(np.flatnonzero(design.q[item]).tolist())
        row, gain, z = _find_better_row(build_cavity(item), listed, critical_z)
        sentence = (
            f"The item's answers follow {' and '.join(design.skills[skill] for skill in sorted(row))} better "
            f"than its listed skills, by {gain:.1f} in log-likelihood."
        )
        suggestions += [
            QMatrixSuggestion(
                item_id=design.items[item],
                skill=design.skills[skill],
                action="remove" if skill in listed else "add",
                z=z,
                p=test_count * ndtr(-z),
                evidence=sentence,
            )
            for skill in [*(row - listed), *(listed - row)]
        ]
    return QMatrixValidation(
        suggestions=suggestions,
        items={design.items[item]: QMatrixRow() for item in items},
        tests=test_count,
        pvaf_reason="PVAF is not defined for continuous skills.",
    )


def _find_better_row(
    cavity: ItemCavity, listed: set[int], critical_z: float
) -> tuple[set[int], float, float]:
    """The skills, their gain in log-likelihood and its z. They are `listed` unless z reaches `critical_z`."""
    scores = np.nan_to_num(compute_weight_scores(cavity))
    scores[list(listed)] *= -1 if len(listed) > 1 else 0
    skill = int(scores.argmax())
    if scores[skill] < critical_z:
        return listed, 0.0, 0.0
    changed = listed ^ {skill}
    # A skill that is added may also replace a listed one.
    rows = [changed, *(changed - {other} for other in sorted(listed) if skill not in listed)]
    gains = np.array([_refit_item(cavity, row) for row in rows]) - _refit_item(cavity, listed)
    z = min(scores[skill], np.sqrt(2 * max(gains.max(), 0)))
    return (rows[gains.argmax()], gains.max(), z) if z >= critical_z else (listed, 0.0, 0.0)


def compute_weight_scores(cavity: ItemCavity) -> Floats:
    """For each skill, z for more of the item's weight on its trait, with slopes and intercepts refitted."""
    integral = integrate_item(cavity.response, cavity.steps, cavity.mean, cavity.variance)
    weighted = integral.derivatives * integral.weights
    by_intercept = weighted.sum(axis=2).T
    by_slope = (weighted * (integral.composite - cavity.mean[:, None])).sum(axis=2).T
    slopes = cavity.response.slope.ravel()
    by_weight = (by_intercept @ slopes)[:, None] * (cavity.trait_means - cavity.mean[:, None])
    by_weight += (by_slope @ slopes)[:, None] * (cavity.regression - 1)
    return compute_efficient_z(
        by_weight, np.hstack([by_intercept, by_slope + by_intercept * cavity.mean[:, None]])
    )


def _refit_item(cavity: ItemCavity, skills: set[int]) -> float:
    """The item's maximum log-likelihood over its slopes and intercepts, were its row `skills`."""
    mean, variance = cavity.compute_composite(np.array(sorted(skills)))

    def compute_loss(values: Floats) -> tuple[float, Floats]:
        slope, intercept = values.reshape(2, -1, 1, 1)
        response = cavity.response._replace(slope=slope, intercept=intercept)
        integral = integrate_item(response, cavity.steps, mean, variance)
        weighted = integral.derivatives * integral.weights
        gradient = np.concatenate(
            [(weighted * integral.composite).sum(axis=(1, 2)), weighted.sum(axis=(1, 2))]
        )
        return -np.log(integral.likelihood).sum(), -gradient

    start = np.concatenate([cavity.response.slope.ravel(), cavity.response.intercept.ravel()])
    bounds = [(0, _MAX_SLOPE)] * (len(start) // 2) + [(None, None)] * (len(start) // 2)
    return -minimize(compute_loss, start, jac=True, method="L-BFGS-B", bounds=bounds).fun
