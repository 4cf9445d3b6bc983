"""Nested random effects by a Laplace approximation, and each node's number of masters under them."""

from typing import NamedTuple

import numpy as np

from masterymap.numerics.arrays import Floats, Integers
from masterymap.scoring.rates import tree
from masterymap.scoring.rates.rate_model import RateModel

MAX_PASSES = 12
CONVERGENCE_TOLERANCE = 0.1
"""Once effects move by fewer standard deviations than this, per five skills, one more pass is enough."""
MAX_STEP_LENGTH = 1.0
VARIANCE_UPDATE_COUNT = 6
"""Updates of the variances in each pass over the students."""
MAX_VARIANCE_ENTRIES = 16_000
"""Leaves × skills that are enough to estimate the variances from."""
PRIOR_WEIGHT = 1.0
"""The prior on a variance v with centre c is exp(-PRIOR_WEIGHT (v/c + c/v) / 2): never 0, seldom 6 c."""


class HierarchyLevel(NamedTuple):
    """One level of nesting, and how far its nodes should differ, in standard deviations of a trait."""

    parent: Integers
    general: float
    specific: float


class RandomEffects(NamedTuple):
    mean: Floats
    covariance: Floats


class PooledCounts(NamedTuple):
    """For one level: nodes × skills."""

    masters: Floats
    variance: Floats
    effects: RandomEffects


def fit_random_effects(
    model: RateModel,
    hierarchy: list[HierarchyLevel],
    leaf: Integers,
    offset: RandomEffects | None,
    threads: int,
) -> list[PooledCounts]:
    """The counts and effects at each level.

    Args:
        model: The students' posteriors.
        hierarchy: The levels, from the top.
        leaf: Each student's node in the last level.
        offset: For each leaf, an effect that its own is added to.
        threads: The number of threads.
    """
    parents = [level.parent for level in hierarchy]
    skill_count = len(model.directions)
    start = np.zeros((len(parents[-1]), skill_count)) if offset is None else offset.mean
    sizes = np.bincount(leaf)
    variances = [_get_prior_variances(level, skill_count) for level in hierarchy]
    effect, is_last = np.zeros_like(start), False
    for iteration in range(1, MAX_PASSES + 1):
        sums = model.compute_sums(leaf, start + effect, is_last, threads)
        linear = sums.score + tree.multiply_vectors(sums.information, effect)
        if not is_last:
            variances = _fit_variances(hierarchy, variances, model.directions, sums.information, linear)
        posteriors = tree.solve_tree(
            parents, _build_covariances(variances, model.directions), sums.information, linear
        )
        step = posteriors[-1].mean - effect
        length = np.linalg.norm(step @ model.scale, axis=1)
        step *= (MAX_STEP_LENGTH / np.maximum(length, MAX_STEP_LENGTH))[:, None]
        if is_last:
            break
        effect += step
        is_last = bool(
            np.average(length**2, weights=sizes) < CONVERGENCE_TOLERANCE**2 * max(skill_count / 5, 1)
            or iteration == MAX_PASSES - 1
        )

    masters, noise = sums.masters + tree.multiply_vectors(sums.response, step), sums.variance
    if offset is not None:
        noise = noise + tree.propagate_variance(sums.response @ posteriors[-1].gain, offset.covariance)
    totals = tree.compute_total_variances(parents, posteriors, sums.response, noise)
    masters = masters.clip(0, tree.sum_by_parent(model.tested.astype(np.float32), leaf))
    pooled = []
    for parent, posterior, variance in zip(parents[::-1], posteriors[::-1], totals[::-1], strict=True):
        pooled.append(PooledCounts(masters, variance, RandomEffects(posterior.mean, posterior.covariance)))
        masters = tree.sum_by_parent(masters, parent)
    return pooled[::-1]


def _get_prior_variances(level: HierarchyLevel, skill_count: int) -> Floats:
    return np.array([level.general] + [level.specific] * skill_count) ** 2


def _build_covariances(variances: list[Floats], directions: Floats) -> list[Floats]:
    return [directions * variance @ directions.T for variance in variances]


def _fit_variances(
    hierarchy: list[HierarchyLevel],
    variances: list[Floats],
    directions: Floats,
    information: Floats,
    linear: Floats,
) -> list[Floats]:
    """Minorise-maximise steps on each level's variance along each of `directions`."""
    skill_count = len(directions)
    parents, kept = _subsample_leaves(
        [level.parent for level in hierarchy], MAX_VARIANCE_ENTRIES // skill_count
    )
    information, linear = information[kept], linear[kept]
    for _ in range(VARIANCE_UPDATE_COUNT):
        posteriors = tree.solve_tree(parents, _build_covariances(variances, directions), information, linear)
        updated = []
        for level, posterior, variance in zip(hierarchy, posteriors, variances, strict=True):
            observed = ((posterior.residual @ directions) ** 2).sum(axis=0)
            expected = np.einsum("id,ij,jd->d", directions, posterior.precision, directions)
            # The skills' own variances are drawn toward one another, which matters when they are many.
            centre = _get_prior_variances(level, skill_count)
            centre[1:] = np.exp(np.log(np.append(variance[1:], centre[1])).mean())
            updated.append(
                np.sqrt((variance**2 * observed + PRIOR_WEIGHT * centre) / (expected + PRIOR_WEIGHT / centre))
            )
        variances = updated
    return variances


def _subsample_leaves(parents: list[Integers], max_leaves: int) -> tuple[list[Integers], Integers]:
    """The tree over about `max_leaves` of the leaves.

    They are kept in runs, since neighbours share a parent.
    """
    leaves, run_length = len(parents[-1]), 25
    kept = np.flatnonzero(np.arange(leaves) // run_length % -(-leaves // max_leaves) == 0)
    subsampled, nodes = [], kept
    for parent in parents[::-1]:
        nodes, renumbered = np.unique(parent[nodes], return_inverse=True)
        subsampled.append(renumbered)
    return subsampled[::-1], kept
