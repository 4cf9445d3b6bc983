"""Sums over a model's mixture components that several checks need."""

import numpy as np

from masterymap.models.base import MixtureComponents
from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Floats, Integers, Points, Singles

PROBABILITY_EPSILON = 1e-6
"""Probabilities are kept this far from 0 and 1 before a logarithm or a division."""


def compute_log_likelihoods(steps: Points, probabilities: Floats) -> Floats:
    """Students × components, from students × steps `steps` and steps × components `probabilities`."""
    outcomes = np.hstack([steps == 1, steps == 0]).astype(float)
    return outcomes @ np.log(np.vstack([probabilities, 1 - probabilities]))


def compute_point_probabilities(probabilities: Floats) -> Floats:
    """Points × components for one item, from the `probabilities` of passing its steps, steps × components."""
    count = probabilities.shape[1]
    reached = np.cumprod(np.vstack([np.ones(count), probabilities, np.zeros(count)]), axis=0)
    return reached[:-1] - reached[1:]


def compute_item_moments(design: AssessmentDesign, probabilities: Floats) -> tuple[Floats, Floats]:
    """Items × components: the mean and variance of the points, from steps × components `probabilities`."""
    reached = probabilities[design.step_number == 1]
    mean, second_moment = reached.copy(), reached.copy()
    for number in range(2, int(design.points.max()) + 1):
        items = design.points >= number
        reached[items] *= probabilities[design.step_number == number]
        mean[items] += reached[items]
        second_moment[items] += (2 * number - 1) * reached[items]
    return mean, second_moment - mean**2


def resample_systematically(weights: Floats | Singles, count: int, rng: np.random.Generator) -> Integers:
    """Rows × `count`: column indexes drawn from each row of `weights` by systematic resampling."""
    rows, column_count = np.arange(len(weights))[:, None], weights.shape[1]
    cumulative = np.cumsum(weights, axis=1, dtype=float)
    quantiles = (np.arange(count) + rng.random((len(weights), 1))) / count
    indexes = np.searchsorted((cumulative / cumulative[:, -1:] + rows).ravel(), quantiles + rows)
    return (indexes - rows * column_count).clip(0, column_count - 1)


def subsample_components(
    components: MixtureComponents, max_count: int, rng: np.random.Generator
) -> MixtureComponents:
    """`components` itself or, if it has over `max_count`, a weighted sample of at most that many."""
    if len(components.prior) <= max_count:
        return components
    # In their own order, even spacing could alias with the bits of the patterns.
    order = rng.permutation(len(components.prior))
    drawn = order[resample_systematically(components.prior[None, order], max_count, rng)]
    kept, counts = np.unique(drawn, return_counts=True)
    return MixtureComponents(
        components.probabilities[:, kept],
        counts / max_count,
        components.pattern[kept],
        components.theta[kept],
    )
