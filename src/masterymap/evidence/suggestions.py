"""Q-matrix validation for discrete skills. Nothing here changes the Q-matrix.

A skill is suggested for an item where a score test finds that lacking it lowers success, and a refit of that
item alone agrees and finds the penalty large. Its removal is suggested where the penalty, r*, is estimated
near 1 and is significantly weaker than an effective skill's. Bonferroni's correction covers each kind.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr, ndtri

from masterymap.evidence.components import PROBABILITY_EPSILON
from masterymap.evidence.findings import compute_efficient_z
from masterymap.evidence.pvaf import PvafEstimator
from masterymap.inference.posterior import ComponentPosterior
from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Floats, Points
from masterymap.schemas.evidence import QMatrixRow, QMatrixSuggestion, QMatrixValidation

QMATRIX_ERROR_RATE = 0.01
"""The probability that a true Q-matrix gets any suggestion, in each family of tests."""
_IDLE_PENALTY = 0.9
"""A listed skill is questioned where r* is above this."""
_EFFECTIVE_PENALTY = 0.7
"""The null hypothesis of a removal: r* is at most this."""
_MAX_ADDED_PENALTY = 0.85
"""A skill is worth adding where r* is at most this."""
_SUFFICIENT_PVAF = 0.95
_INCOMPLETE_C = 1.0
_MIN_STUDENTS_PER_PATTERN = 10
"""With fewer, noise dominates the variance between profiles that PVAF divides by."""


class _ConjunctiveStep(NamedTuple):
    """One step among the students who reached it, modeled as needing every one of its skills."""

    posterior: ComponentPosterior
    passed: Points
    probabilities: Floats
    """Of passing, by component."""
    lacks: Floats
    """Components × skills."""


class _StepFit(NamedTuple):
    penalties: Floats
    log_likelihood: float


class _CellChange(NamedTuple):
    skill: int
    r_star: float
    z: float


def suggest_qmatrix_changes(
    steps: Points,
    posterior: ComponentPosterior,
    items: list[int],
    estimates: dict[str, float],
    disjunctive: bool,
) -> QMatrixValidation:
    """The disputed cells in the rows with the indexes `items`.

    Args:
        steps: Students × steps, with the rows of `posterior`.
        posterior: Under the model with the parameter values `estimates`.
        items: The indexes of the items to test.
        estimates: By parameter name.
        disjunctive: Whether the model is DINO, which is DINA with failure and success exchanged.
    """
    design, components = posterior.design, posterior.components
    # An item's first step is the one that every student reaches.
    first_steps = np.flatnonzero(design.step_number == 1)
    lacks = (design.decode_patterns(components.pattern) == disjunctive).astype(np.float32)
    has_pvaf = len(design.skills) < np.log2(len(steps) / _MIN_STUDENTS_PER_PATTERN)
    estimator = PvafEstimator(steps[:, first_steps], posterior) if has_pvaf else None
    test_count = count_testable_cells(design, items)
    critical_z = -ndtri(QMATRIX_ERROR_RATE / max(test_count, 1))
    # Removals are a family of their own: under the correction for all cells they would have little power.
    removable_count = test_count - np.count_nonzero(design.q[items] == 0)
    removal_z = -ndtri(QMATRIX_ERROR_RATE / max(int(removable_count), 1))
    suggestions, rows = [], {}
    for item in items:
        responses = steps[:, first_steps[item]]
        passing = components.probabilities[first_steps[item]].clip(
            PROBABILITY_EPSILON, 1 - PROBABILITY_EPSILON
        )
        reached = np.flatnonzero(responses >= 0)
        passed = responses[reached] ^ int(disjunctive)
        step = _ConjunctiveStep(
            posterior.select(reached), passed, 1 - passing if disjunctive else passing, lacks
        )
        listed = np.flatnonzero(design.q[item]).tolist()
        pvaf = estimator.compute_pvaf(item, listed) if estimator else None
        changes = _test_addition(step, listed, critical_z) if (pvaf or 0) < _SUFFICIENT_PVAF else []
        changes += _test_removals(step, listed, [change.skill for change in changes], removal_z)
        changed_row = set(listed) ^ {change.skill for change in changes}
        suggestions += [
            QMatrixSuggestion(
                item_id=design.items[item],
                skill=design.skills[change.skill],
                action="remove" if change.skill in listed else "add",
                r_star=change.r_star,
                z=change.z,
                p=(max(removable_count, 1) if change.skill in listed else test_count) * ndtr(-change.z),
                pvaf=pvaf,
                pvaf_suggested=estimator.compute_pvaf(item, changed_row) if estimator else None,
                evidence=_describe_change(change.skill not in listed, change.r_star, disjunctive),
            )
            for change in changes
        ]
        rows[design.items[item]] = _describe_row(design, item, estimates, pvaf)
    reason = (
        f"PVAF needs {_MIN_STUDENTS_PER_PATTERN} students for each of the 2^{len(design.skills)} profiles."
    )
    return QMatrixValidation(
        suggestions=suggestions, items=rows, tests=test_count, pvaf_reason=None if has_pvaf else reason
    )


def count_testable_cells(design: AssessmentDesign, items: list[int]) -> int:
    """The cells of the rows `items`, except an item's only skill, which cannot be removed."""
    listed = design.q[items] != 0
    return int(listed.size - np.count_nonzero(listed.sum(axis=1) == 1))


def _test_addition(step: _ConjunctiveStep, listed: list[int], critical_z: float) -> list[_CellChange]:
    """The unlisted skill with the highest score test, if it and the likelihood ratio reach `critical_z`."""
    scores = np.nan_to_num(_compute_penalty_scores(step, listed))
    skill = int(scores.argmax())
    if scores[skill] < critical_z:
        return []
    # The score test is fast, but overstates the evidence where the item's own parameters are poorly known.
    extended = _refit_step(step, [*listed, skill])
    z = min(scores[skill], _compute_likelihood_ratio_z(extended, _refit_step(step, listed)))
    penalty = extended.penalties[-1]
    return [_CellChange(skill, penalty, z)] if z >= critical_z and penalty <= _MAX_ADDED_PENALTY else []


def _test_removals(
    step: _ConjunctiveStep, listed: list[int], added: list[int], critical_z: float
) -> list[_CellChange]:
    skills = [*listed, *added]
    if len(skills) == 1:
        return []
    fit = _refit_step(step, skills)
    idle = np.flatnonzero(fit.penalties > _IDLE_PENALTY).tolist()
    if len(idle) == len(skills):
        return []  # No skill matters: the fault is the item's, and no one cell's.
    z = [_compute_likelihood_ratio_z(fit, _refit_step(step, skills, constrained=index)) for index in idle]
    changes = [
        _CellChange(skills[index], fit.penalties[index], value) for index, value in zip(idle, z, strict=True)
    ]
    return [change for change in changes if change.z >= critical_z]


def _compute_likelihood_ratio_z(alternative: _StepFit, null: _StepFit) -> float:
    return np.sqrt(2 * max(alternative.log_likelihood - null.log_likelihood, 0))


def _compute_penalty_scores(step: _ConjunctiveStep, listed: list[int]) -> Floats:
    """For each skill, the score test's z for a penalty on lacking it. NaN for the `listed` skills."""
    passing, lacks = step.probabilities[:, None].astype(np.float32), step.lacks
    unlisted = np.setdiff1d(np.arange(lacks.shape[1]), listed)
    # The derivatives of the probability of passing: by the item's own parameters, then by the new penalties.
    derivatives = np.hstack(
        [np.ones_like(passing), passing, passing * lacks[:, listed], -passing * lacks[:, unlisted]]
    )
    tables = [-derivatives / (1 - passing), derivatives / passing]
    nuisance, tested = np.hsplit(
        step.posterior.compute_mean_by_response(step.passed, tables), [2 + len(listed)]
    )
    z = np.full(lacks.shape[1], np.nan)
    z[unlisted] = compute_efficient_z(tested, nuisance)
    return z


def _refit_step(step: _ConjunctiveStep, skills: list[int], constrained: int | None = None) -> _StepFit:
    """The R-RUM of this step on `skills`, with the profiles inferred from the other items.

    The r* at index `constrained` of `skills` is held to at most _EFFECTIVE_PENALTY.
    """
    codes, group = np.unique(step.lacks[:, skills] @ 2.0 ** np.arange(len(skills)), return_inverse=True)
    exponents = np.column_stack(
        [np.ones(len(codes)), codes.astype(int)[:, None] >> np.arange(len(skills)) & 1]
    )
    outcomes = np.stack([1 - step.probabilities, step.probabilities])
    weights = step.posterior.compute_mean_without_item(
        outcomes, step.passed, group[:, None] == np.arange(len(codes))
    )
    sign = 2.0 * step.passed - 1

    def compute_likelihoods(passing: Floats) -> Floats:
        return 1 - step.passed + sign * (weights @ passing)

    def compute_loss(log_values: Floats) -> tuple[float, Floats]:
        passing = np.exp(exponents @ log_values)
        likelihoods = compute_likelihoods(passing)
        # The mode on the logit scale under uniform priors: with little evidence, r* stays away from 1.
        log_prior, prior_gradient = (
            np.sum(log_values + np.log(-np.expm1(log_values))),
            1 - 1 / np.expm1(-log_values),
        )
        gradient = ((sign / likelihoods) @ weights * passing) @ exponents + prior_gradient
        return -np.log(likelihoods).sum() - log_prior, -gradient

    start = np.full(len(skills) + 1, np.log(_EFFECTIVE_PENALTY))
    bounds = [(-8, start[0] if index == constrained else -1e-4) for index in range(-1, len(skills))]
    log_values = minimize(compute_loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return _StepFit(np.exp(log_values[1:]), np.log(compute_likelihoods(np.exp(exponents @ log_values))).sum())


def _describe_row(
    design: AssessmentDesign, item: int, estimates: dict[str, float], pvaf: float | None
) -> QMatrixRow:
    skills = [design.skills[skill] for skill in np.flatnonzero(design.q[item])]
    steps = [design.steps[step] for step in np.flatnonzero(design.step_item == item)]
    penalties = [estimates.get(f"r_star[{step},{skill}]", 0) for step in steps for skill in skills]
    incomplete = estimates.get(f"c[{design.items[item]}]", np.inf) < _INCOMPLETE_C
    return QMatrixRow(pvaf=pvaf, incomplete=incomplete, idle=min(penalties) > _IDLE_PENALTY)


def _describe_change(added: bool, r_star: float, disjunctive: bool) -> str:
    preposition, outcome = ("with", "fail") if disjunctive else ("without", "succeed")
    rate = f"{'only ' * added}{r_star:.0%}"
    return f"Students {preposition} this skill {outcome} {rate} as often as others like them."
