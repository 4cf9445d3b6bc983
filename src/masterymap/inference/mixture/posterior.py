"""Students' posteriors over mixture components, and what follows from them."""

from collections.abc import Iterable

import numpy as np

from masterymap.inference.mixture.likelihood import (
    LOG_HEADROOM,
    UNDERFLOW_THRESHOLD,
    LikelihoodWorkspace,
    allocate_likelihood_workspace,
    compute_exact_posterior,
    compute_expected_counts,
    fill_batch,
    fill_products,
)
from masterymap.inference.mixture.packing import PackedResponses, pack_responses
from masterymap.models.base import MixtureComponents
from masterymap.numerics.arrays import Floats
from masterymap.numerics.jit import map_in_threads, njit_kernel

# One block length for all scoring, so that the same answers give the same bits in any batch.
SCORING_BLOCK = 5
_MAX_BATCH_ENTRIES = 1 << 21


def count_expected_responses(
    packed: PackedResponses, components: MixtureComponents
) -> tuple[float, Floats, Floats, Floats]:
    """The log-likelihood; steps × components of expected passes and of attempts; and students in each
    component.
    """
    workspace = allocate_likelihood_workspace(packed, *components.probabilities.shape)
    log_likelihood = compute_expected_counts(packed, *_get_component_arrays(components), workspace)
    wrong, right = workspace.counts[:-1:2], workspace.counts[1::2]
    return log_likelihood, right, wrong + right, workspace.counts[-1]


def compute_posterior_means(
    packed: PackedResponses, components: MixtureComponents, values: Floats
) -> tuple[Floats, Floats]:
    """Each student's posterior mean of `values` (components × m), and each student's log-likelihood."""
    workspace, arrays = (
        allocate_likelihood_workspace(packed, *components.probabilities.shape, in_strips=False),
        _get_component_arrays(components),
    )
    means, log_likelihood = [], np.zeros(len(packed.nodes))
    for part in _split_rows(len(packed.nodes), len(components.prior)):
        subset = packed._replace(nodes=packed.nodes[part])
        weights = np.zeros((len(subset.nodes), len(components.prior)), np.float32)
        _add_posteriors(subset, *arrays, workspace, weights, log_likelihood[part])
        means.append(compute_weighted_means(weights, values))
    return np.concatenate(means)[packed.pattern_index], log_likelihood[packed.pattern_index]


def compute_pattern_weights(
    steps: np.ndarray, draws: Iterable[MixtureComponents], patterns: int, threads: int
) -> np.ndarray:
    """Students × patterns: the posterior, averaged over the parameter draws."""
    packed = pack_responses(steps, SCORING_BLOCK)
    weights, log_likelihood = np.zeros((len(packed.nodes), patterns), np.float32), np.zeros(len(packed.nodes))
    # A student's arithmetic is the same in any part, so parts may follow the number of threads.
    edges = np.linspace(0, len(weights), (threads if weights.size > _MAX_BATCH_ENTRIES else 1) + 1).astype(
        int
    )
    parts = [slice(*edges[i : i + 2]) for i in range(len(edges) - 1)]
    workspace: list[LikelihoodWorkspace] = []
    for components in draws:
        workspace = workspace or [
            allocate_likelihood_workspace(packed, *components.probabilities.shape, in_strips=False)
            for _ in parts
        ]

        def add(
            i: int,
            components: MixtureComponents = components,
            workspace: list[LikelihoodWorkspace] = workspace,
        ) -> None:
            subset = packed._replace(nodes=packed.nodes[parts[i]])
            _add_posteriors(
                subset,
                *_get_component_arrays(components),
                workspace[i],
                weights[parts[i]],
                log_likelihood[parts[i]],
            )

        map_in_threads(add, range(len(parts)), len(parts))
    weights /= compute_weighted_means(weights, np.ones((patterns, 1)), normalize=False).astype(np.float32)
    return weights[packed.pattern_index]


def compute_weighted_means(weights: np.ndarray, values: np.ndarray, normalize: bool = True) -> Floats:
    """`weights @ values`, over each row's sum. Unlike BLAS, it treats every row alike."""
    means = np.empty((len(weights), values.shape[1]))
    _fill_weighted_means(weights, np.array(values.T, float, order="C"), normalize, means)
    return means


def _get_component_arrays(components: MixtureComponents) -> tuple[Floats, Floats]:
    return np.require(components.probabilities, float, ["C", "W"]), np.require(
        components.prior, float, ["C", "W"]
    )


def _split_rows(rows: int, components: int) -> list[slice]:
    size = max(_MAX_BATCH_ENTRIES // components, 1)
    return [slice(start, start + size) for start in range(0, max(rows, 1), size)]


@njit_kernel
def _add_posteriors(
    packed: PackedResponses,
    right: Floats,
    prior: Floats,
    workspace: LikelihoodWorkspace,
    weights: np.ndarray,
    log_likelihood: Floats,
) -> None:
    """Add each posterior to `weights`. With fewer columns than components, the ability nodes are summed."""
    fill_products(packed, right, prior, 0, workspace)
    columns = weights.shape[1]
    for start in range(0, len(weights), len(workspace.batch)):
        size = min(len(workspace.batch), len(weights) - start)
        fill_batch(packed, workspace, start, size)
        for i in range(size):
            log_likelihood[start + i] = np.log(np.float64(workspace.totals[i])) - LOG_HEADROOM
            if workspace.totals[i] < UNDERFLOW_THRESHOLD:
                log_likelihood[start + i] = compute_exact_posterior(
                    packed, right, prior, start + i, workspace.exact
                )
                workspace.totals[i] = 1.0
                for component in range(len(prior)):
                    workspace.batch[i, component] = workspace.exact[component]
            scale, row = np.float32(1 / workspace.totals[i]), weights[start + i]
            for first in range(0, len(prior), columns):
                part = workspace.batch[i, first:]
                for column in range(columns):
                    row[column] += part[column] * scale


@njit_kernel
def _fill_weighted_means(weights: np.ndarray, values: Floats, normalize: bool, means: Floats) -> None:
    for i in range(len(weights)):
        for m in range(len(values)):
            mass = weighted = 0.0
            for component in range(weights.shape[1]):
                mass += weights[i, component]
                weighted += weights[i, component] * values[m, component]
            means[i, m] = weighted / mass if normalize else weighted
