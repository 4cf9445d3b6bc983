"""Maydeu-Olivares and Joe's M2: whether the model reproduces the items' means and cross-products.

Each moment is taken over the students who saw its items, and the covariance of two moments allows for how
many students they share. So booklets need no complete records.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, qr, solve_triangular
from scipy.optimize import brentq
from scipy.special import chdtrc, chndtr

from masterymap.evidence.components import compute_item_moments
from masterymap.evidence.findings import NotComputableError
from masterymap.evidence.pairs import MIN_PAIR_STUDENTS
from masterymap.models.base import MixtureComponents
from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Booleans, Floats, Integers, Points, find_forms, sample_rows
from masterymap.schemas.evidence import M2Statistic

_MAX_MOMENTS = 1900
"""Every pair of 60 items. Beyond it a seeded sample of pairs is used, because time grows as the cube."""
_FORMS_PER_BATCH = 2000
_RANK_TOLERANCE = 1e-6


class Perturbation(NamedTuple):
    """Mixture components after a finite-difference step in some of the estimated parameters."""

    components: MixtureComponents
    per_step: bool = True
    """Whether each step's change is due to a parameter of its own. If not, all are due to one parameter."""


class _MomentIndexes(NamedTuple):
    """Pairs of item indexes. An extra item is constant at 1, so that a mean is a cross-product too."""

    first: Integers
    second: Integers


def compute_m2(
    design: AssessmentDesign,
    points: Points,
    components: MixtureComponents,
    coarse_components: MixtureComponents,
    perturbations: Iterable[Perturbation],
    rng: np.random.Generator,
) -> M2Statistic:
    """M2 and RMSEA2 of `points`.

    Args:
        design: The items.
        points: Students × items.
        components: The model, for the expected moments.
        coarse_components: `components` or an approximation of them, for the covariance and the Jacobian.
        perturbations: Of `coarse_components`, covering every parameter that `points` estimated.
        rng: Samples the pairs where they are too many.
    """
    ones = np.ones((len(points), 1))
    earned, presented = np.hstack([np.maximum(points, 0), ones]), np.hstack([points >= 0, ones])
    pair_counts = presented.T @ presented
    moments, possible_count = _select_moments(pair_counts, rng)
    jacobian = _compute_jacobian(design, coarse_components, perturbations, moments)
    if len(jacobian) >= len(moments.first):
        raise NotComputableError(
            f"M2 needs more moments ({len(moments.first)}) than parameters ({len(jacobian)})."
        )
    observed = (earned.T @ earned)[moments] / pair_counts[moments]
    residual = observed - _compute_cross_products(design, components)[moments]
    covariance = _compute_covariance(design, coarse_components, moments)
    covariance *= _compute_sample_overlap(presented > 0, moments)
    covariance[np.diag_indices_from(covariance)] *= 1 + 1e-9
    root = cholesky(covariance, lower=True, overwrite_a=True)
    whitened = solve_triangular(root, residual, lower=True)
    basis = _orthonormalize(solve_triangular(root, jacobian.T, lower=True)) if len(jacobian) else jacobian.T
    statistic, df = whitened @ whitened - np.sum((whitened @ basis) ** 2), len(residual) - basis.shape[1]
    # With booklets, scaling by all students instead of by a pair's students would understate RMSEA2.
    sample_size = float(pair_counts[moments][moments.second < len(design.items)].mean())
    bounds = [_solve_noncentrality(statistic, df, quantile) for quantile in (0.95, 0.05)]
    rmsea, low, high = np.sqrt(np.array([max(statistic - df, 0), *bounds]) / (sample_size * df))
    return M2Statistic(
        m2=statistic,
        df=df,
        p=chdtrc(df, statistic),
        rmsea2=rmsea,
        rmsea2_low=low,
        rmsea2_high=high,
        moments=len(residual),
        moments_possible=possible_count,
        students=len(points),
    )


def _select_moments(pair_counts: Floats, rng: np.random.Generator) -> tuple[_MomentIndexes, int]:
    """The moments to use, and the number that enough students saw."""
    first, second = np.nonzero(np.triu(pair_counts >= MIN_PAIR_STUDENTS, 1))
    is_mean = second == len(pair_counts) - 1
    pairs = np.flatnonzero(~is_mean)
    if not len(pairs):
        raise NotComputableError(f"No two items were both answered by {MIN_PAIR_STUDENTS} students.")
    pairs = pairs[sample_rows(len(pairs), max(_MAX_MOMENTS - is_mean.sum(), 1), rng)]
    selected = np.concatenate([np.flatnonzero(is_mean), pairs])
    return _MomentIndexes(first[selected], second[selected]), len(first)


def _compute_augmented_moments(
    design: AssessmentDesign, components: MixtureComponents
) -> tuple[Floats, Floats]:
    """The items' means and variances by component, with the constant item as the last row."""
    mean, variance = compute_item_moments(design, components.probabilities)
    return np.vstack([mean, np.ones(mean.shape[1])]), np.vstack([variance, np.zeros(mean.shape[1])])


def _compute_cross_products(design: AssessmentDesign, components: MixtureComponents) -> Floats:
    mean, _ = _compute_augmented_moments(design, components)
    return (mean * components.prior) @ mean.T


def _compute_jacobian(
    design: AssessmentDesign,
    components: MixtureComponents,
    perturbations: Iterable[Perturbation],
    moments: _MomentIndexes,
) -> Floats:
    """Parameters × moments, each row up to scale. A parameter that changes no moment has no row."""
    mean, _ = _compute_augmented_moments(design, components)
    cross_products = _compute_cross_products(design, components)
    rows = []
    for perturbed, per_step in perturbations:
        if per_step:
            rows += [change[moments] for change in _split_changes(design, components, mean, perturbed)]
        else:
            rows.append((_compute_cross_products(design, perturbed) - cross_products)[moments])
    rows = [row for row in rows if np.abs(row).max() > 1e-14]
    return np.array(rows).reshape(len(rows), len(moments.first))


def _split_changes(
    design: AssessmentDesign, components: MixtureComponents, mean: Floats, perturbed: MixtureComponents
) -> Iterator[Floats]:
    """The change in the cross-products due to each step that `perturbed` changes, and due to its prior."""
    for step in np.flatnonzero((perturbed.probabilities != components.probabilities).any(axis=1)):
        item = design.step_item[step]
        probabilities = components.probabilities[design.step_item == item]
        probabilities[design.step_number[step] - 1] = perturbed.probabilities[step]
        change = np.zeros((len(mean), len(mean)))
        change[item] = mean @ (
            (np.cumprod(probabilities, axis=0).sum(axis=0) - mean[item]) * components.prior
        )
        yield change + change.T
    prior_change = perturbed.prior / perturbed.prior.sum() - components.prior / components.prior.sum()
    if prior_change.any():
        yield (mean * prior_change) @ mean.T


def _orthonormalize(columns: Floats) -> Floats:
    basis, triangle, _ = qr(columns / np.linalg.norm(columns, axis=0), mode="economic", pivoting=True)
    return basis[:, np.abs(np.diag(triangle)) > _RANK_TOLERANCE]


def _compute_covariance(
    design: AssessmentDesign, components: MixtureComponents, moments: _MomentIndexes
) -> Floats:
    """Of one student's cross-products: between components, plus within them where they share an item."""
    mean, variance = _compute_augmented_moments(design, components)
    prior, (first, second) = components.prior, moments
    products = mean[first] * mean[second]
    products = (products - (products @ prior)[:, None]) * np.sqrt(prior)
    covariance = products @ products.T
    for item in range(len(mean) - 1):
        containing = np.flatnonzero((first == item) | (second == item))
        partners = mean[first[containing] + second[containing] - item]
        covariance[np.ix_(containing, containing)] += (partners * (variance[item] * prior)) @ partners.T
    covariance[np.diag_indices_from(covariance)] += ((variance * prior) @ variance.T)[moments]
    return covariance


def _compute_sample_overlap(presented: Booleans, moments: _MomentIndexes) -> Floats:
    """n_ab / (n_a n_b), which converts one student's covariance into that of two sample means."""
    forms, form_index = find_forms(presented)
    form_sizes = np.bincount(form_index).astype(float)
    shared = np.zeros((len(moments.first),) * 2)
    for start in range(0, len(forms), _FORMS_PER_BATCH):
        batch = slice(start, start + _FORMS_PER_BATCH)
        contains = forms[batch, moments.first] & forms[batch, moments.second]
        weighted = contains * np.sqrt(form_sizes[batch, None])
        shared += weighted.T @ weighted
    return shared / np.outer(np.diag(shared), np.diag(shared))


def _solve_noncentrality(statistic: float, df: int, quantile: float) -> float:
    """The noncentrality under which `statistic` is at `quantile`, or 0 if there is none."""
    if 1 - chdtrc(df, statistic) <= quantile:
        return 0.0
    return float(brentq(lambda value: chndtr(statistic, df, value) - quantile, 1e-9, 2 * statistic + 100))
