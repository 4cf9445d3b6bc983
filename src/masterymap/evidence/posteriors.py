"""Builds a `ComponentPosterior` from an exact sum, from the Gibbs engine's sample, or from sampled traits."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.special import softmax

from masterymap.evidence.components import (
    PROBABILITY_EPSILON,
    compute_log_likelihoods,
    resample_systematically,
)
from masterymap.inference.posterior import ComponentPosterior, PatternPosterior, build_sample_weights
from masterymap.inference.traits.importance import sample_traits
from masterymap.models.base import MixtureComponents
from masterymap.models.design import AssessmentDesign
from masterymap.models.hoirt import HigherOrderIRT
from masterymap.numerics.arrays import Floats, PatternCodes, Points, Singles

_MAX_DENSE_COMPONENTS = 512
_SAMPLES_PER_STUDENT = 128
"""Components kept for each student where there are more than _MAX_DENSE_COMPONENTS."""
_MAX_TOTAL_SAMPLES = 1 << 17
_MAX_BATCH_ENTRIES = 1 << 21


def compute_component_posterior(
    design: AssessmentDesign, components: MixtureComponents, steps: Points, rng: np.random.Generator
) -> ComponentPosterior:
    """The posterior of each row of `steps` over `components`. `rng` samples it where they are many."""
    count = len(components.prior)
    probabilities = components.probabilities.clip(PROBABILITY_EPSILON, 1 - PROBABILITY_EPSILON)
    log_prior, dense = np.log(np.maximum(components.prior, 1e-300)), count <= _MAX_DENSE_COMPONENTS
    batch_size = max(_MAX_BATCH_ENTRIES // count, 1)
    batches: list[np.ndarray] = []
    for batch in np.split(steps, range(batch_size, len(steps), batch_size)):
        weights = softmax(compute_log_likelihoods(batch, probabilities) + log_prior, axis=1)
        if dense:
            # Subnormal numbers would slow every later product.
            batches.append(np.where(weights > 1e-20, weights, 0).astype(np.float32))
        else:
            batches.append(resample_systematically(weights, _SAMPLES_PER_STUDENT, rng))
    rows = np.concatenate(batches)
    return ComponentPosterior(design, components, rows if dense else build_sample_weights(rows, count))


def convert_gibbs_sample(
    design: AssessmentDesign,
    sample: PatternPosterior,
    nodes: Floats,
    build_components: Callable[[PatternCodes, Floats, Floats], MixtureComponents],
    rng: np.random.Generator,
) -> ComponentPosterior:
    """The Gibbs engine's `sample`, whose `theta` indexes `nodes`.

    `build_components` takes the components' patterns, residual abilities and prior.
    """
    assert sample.theta is not None
    keys = sample.patterns.astype(np.int64) * len(nodes) + sample.theta
    count = min(_SAMPLES_PER_STUDENT, _MAX_TOTAL_SAMPLES // len(keys))
    drawn = np.take_along_axis(keys, resample_systematically(sample.weights, count, rng), 1)
    distinct, index, counts = np.unique(drawn, return_inverse=True, return_counts=True)
    pattern, node = np.divmod(distinct, len(nodes))
    components = build_components(pattern.astype(np.uint32), nodes[node], counts / drawn.size)
    return ComponentPosterior(
        design, components, build_sample_weights(index.reshape(drawn.shape), len(distinct))
    )


def sample_profiles(
    model: HigherOrderIRT, values: Floats, steps: Points, sample_count: int, seed: int, threads: int
) -> ComponentPosterior:
    """The posterior over profiles of each row of `steps`, from `sample_count` weighted draws of its traits.

    A profile holds the skills whose expected share under the draw `values` reaches the cut.
    """
    design, parameters = model.design, model.get_parameters(values)
    patterns = np.empty((len(steps), sample_count), np.uint32)
    weights = np.empty(patterns.shape, np.float32)
    batch_size = max(_MAX_BATCH_ENTRIES // (sample_count * len(design.steps)), 1)
    for start in range(0, len(steps), batch_size):
        rows = slice(start, start + batch_size)
        traits, weights[rows] = sample_traits(parameters, steps[rows], sample_count, seed + start, threads)
        shares = model.compute_shares(values, traits.reshape(-1, len(design.skills)).astype(float))
        patterns[rows] = design.encode_patterns(shares >= model.cut).reshape(-1, sample_count)
    return sum_profile_weights(design, patterns, weights)


def sum_profile_weights(
    design: AssessmentDesign, patterns: PatternCodes, weights: Singles
) -> ComponentPosterior:
    """`weights`, students × samples, summed over equal `patterns`, which may be one row for all students.

    The components are the distinct profiles, and have no step probabilities.
    """
    distinct, index = np.unique(patterns, return_inverse=True)
    rows, columns = np.broadcast_arrays(np.arange(len(weights))[:, None], index.reshape(patterns.shape))
    matrix = sparse.csr_array(
        (weights.ravel(), (rows.ravel(), columns.ravel())), (len(weights), len(distinct))
    )
    prior = matrix.sum(axis=0) / max(len(weights), 1)
    components = MixtureComponents(np.empty((0, len(distinct))), prior, distinct, np.zeros(len(distinct)))
    return ComponentPosterior(design, components, matrix)
