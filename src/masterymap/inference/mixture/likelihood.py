"""The mixture kernel: the log-likelihood and expected counts of any table of probabilities, without an `exp`.

With many components the tables would not stay in the cache. The components are then taken a strip at a time,
in two
passes: one finds each student's likelihood, and the other apportions the student among the components.
"""

import math
from typing import NamedTuple

import numpy as np

from masterymap.inference.mixture.packing import PackedResponses
from masterymap.numerics.arrays import Floats, Singles, allocate_aligned
from masterymap.numerics.elementary import LOG_2, approximate_log
from masterymap.numerics.jit import njit_inline, njit_internal, njit_without_refcounts
from masterymap.numerics.lanes import (
    LANES,
    NARROW_LANES,
    WIDE_LANES,
    allocate_aligned_rows,
    clear_lanes,
    load_lanes,
    store_lanes,
    sum_lanes,
)

# Products start near the top of float32's range. One that ends near the bottom is done again in float64.
_HEADROOM = 120
LOG_HEADROOM = _HEADROOM * LOG_2
UNDERFLOW_THRESHOLD = 1e-30
# Counts are moved into float64 this often, before float32 would start to drop small additions.
_FLUSH_INTERVAL = 16384
_MAX_TABLE_ENTRIES = 1 << 21
"""Nodes × components, past which strips are the quicker."""


class LikelihoodWorkspace(NamedTuple):
    """One thread's working memory. Every float32 row has a column per component of the strip."""

    outcome_probabilities: Singles
    """A row per outcome, then the prior."""
    products: Singles
    """A row per node."""
    node_counts: Singles
    """A row per node: the expected students with that run of outcomes."""
    outcome_counts: Singles
    batch: Singles
    """A row per student of the batch: prior times likelihood, times the headroom."""
    totals: Singles
    """The sum of each row of `batch`."""
    pattern_totals: Singles
    """For each distinct pattern of answers, its sum over every strip."""
    exact: Floats
    counts: Floats
    """The result: a row per outcome, then a row for the occupancy of each component."""


def _allocate_rows(rows: int, columns: int) -> Singles:
    if columns <= NARROW_LANES:
        return allocate_aligned((rows, NARROW_LANES), np.float32)
    return allocate_aligned_rows(rows, columns)


def allocate_likelihood_workspace(
    packed: PackedResponses, steps: int, component_count: int, *, in_strips: bool = True
) -> LikelihoodWorkspace:
    nodes, outcomes = len(packed.parent), 2 * steps + 1
    strip = (
        WIDE_LANES
        if in_strips and component_count > 2 * WIDE_LANES and nodes * component_count > _MAX_TABLE_ENTRIES
        else component_count
    )
    # A batch stays in the first-level cache.
    batch = min(max(2048 // strip, 8), 128)
    # Rows a large power of two apart would all compete for a few lines of the cache.
    padded = strip + LANES * (strip % 256 == 0)
    outcome_probabilities, products, node_counts, outcome_counts = (
        _allocate_rows(size, padded) for size in (outcomes, nodes, nodes, outcomes)
    )
    products[0] = 1
    return LikelihoodWorkspace(
        *(outcome_probabilities, products, node_counts, outcome_counts, _allocate_rows(batch, strip)),
        totals=np.ones(batch, np.float32),
        pattern_totals=np.zeros(len(packed.nodes), np.float32),
        exact=np.zeros(component_count),
        counts=np.zeros((outcomes, component_count)),
    )


@njit_internal
def fill_products(
    packed: PackedResponses, probabilities: Floats, prior: Floats, first: int, workspace: LikelihoodWorkspace
) -> None:
    """For the strip that starts at component `first`."""
    outcome_probabilities, products, columns = (
        workspace.outcome_probabilities,
        workspace.products,
        workspace.batch.shape[1],
    )
    shares = prior[first : first + columns]
    for j in range(len(probabilities)):
        passing = probabilities[j, first:]
        for component in range(len(shares)):
            outcome_probabilities[2 * j, component] = 1 - passing[component]
            outcome_probabilities[2 * j + 1, component] = passing[component]
    for component in range(columns):
        outcome_probabilities[2 * len(probabilities), component] = (
            shares[component] * 2.0**_HEADROOM if component < len(shares) else 0.0
        )
    for node in range(1, len(packed.parent)):
        parent, outcome = packed.parent[node], packed.outcome[node]
        for column in range(0, columns, NARROW_LANES):
            product = load_lanes(products, parent, column, NARROW_LANES)
            factor = load_lanes(outcome_probabilities, outcome, column, NARROW_LANES)
            store_lanes(products, node, column, product * factor)


@njit_inline
def _multiply_blocks(
    packed: PackedResponses, workspace: LikelihoodWorkspace, start: int, size: int, column: int, width: int
) -> None:
    nodes, products, batch, totals = packed.nodes, workspace.products, workspace.batch, workspace.totals
    prior = load_lanes(
        workspace.outcome_probabilities, len(workspace.outcome_probabilities) - 1, column, width
    )
    for i in range(size):
        student, product = np.uint64(start + i), prior
        for block in range(nodes.shape[1]):
            product *= load_lanes(products, nodes[student, block], column, width)
        store_lanes(batch, i, column, product)
        totals[i] += sum_lanes(product)


@njit_inline
def _accumulate_counts(
    packed: PackedResponses, workspace: LikelihoodWorkspace, start: int, size: int, column: int, width: int
) -> None:
    nodes, node_counts = packed.nodes, workspace.node_counts
    for i in range(size):
        student = np.uint64(start + i)
        weight = load_lanes(workspace.batch, i, column, width) * workspace.totals[i]
        for block in range(nodes.shape[1]):
            node = nodes[student, block]
            store_lanes(node_counts, node, column, load_lanes(node_counts, node, column, width) + weight)


@njit_internal
def fill_batch(packed: PackedResponses, workspace: LikelihoodWorkspace, start: int, size: int) -> None:
    """`batch` and `totals` for `size` distinct patterns from `start` on."""
    columns = workspace.batch.shape[1]
    for i in range(size):
        workspace.totals[i] = 0.0
    for column in range(0, columns - columns % WIDE_LANES, WIDE_LANES):
        _multiply_blocks(packed, workspace, start, size, column, WIDE_LANES)
    for column in range(columns - columns % WIDE_LANES, columns - columns % LANES, LANES):
        _multiply_blocks(packed, workspace, start, size, column, LANES)
    if columns == NARROW_LANES:
        _multiply_blocks(packed, workspace, start, size, 0, NARROW_LANES)


@njit_internal
def compute_exact_posterior(
    packed: PackedResponses, probabilities: Floats, prior: Floats, student: int, exact: Floats
) -> float:
    """For a product that ended below UNDERFLOW_THRESHOLD. Returns the log-likelihood."""
    for component in range(len(prior)):
        exact[component] = prior[component]
    log_likelihood = 0.0
    for node in packed.nodes[student]:
        while node:
            step, passed = packed.outcome[node] >> 1, packed.outcome[node] & 1
            for component in range(len(prior)):
                exact[component] *= (
                    probabilities[step, component] if passed else 1 - probabilities[step, component]
                )
            node = packed.parent[node]
        mass = 0.0
        for component in range(len(prior)):
            mass += exact[component]
        for component in range(len(prior)):
            exact[component] /= mass
        log_likelihood += math.log(mass)
    return log_likelihood


@njit_internal
def _count_exactly(
    packed: PackedResponses,
    probabilities: Floats,
    prior: Floats,
    student: int,
    workspace: LikelihoodWorkspace,
) -> float:
    exact, counts, students = workspace.exact, workspace.counts, packed.students[student]
    log_likelihood = compute_exact_posterior(packed, probabilities, prior, student, exact)
    for node in packed.nodes[student]:
        while node:
            for component in range(len(prior)):
                counts[packed.outcome[node], component] += students * exact[component]
            node = packed.parent[node]
    for component in range(len(prior)):
        counts[len(counts) - 1, component] += students * exact[component]
    return students * log_likelihood


@njit_inline
def _flush_counts(packed: PackedResponses, first: int, workspace: LikelihoodWorkspace) -> None:
    """Pass each node's count to its outcome and its parent, add the outcomes' to `counts`, and clear."""
    node_counts, by_outcome, counts = workspace.node_counts, workspace.outcome_counts, workspace.counts
    columns = workspace.batch.shape[1]
    for node in range(len(packed.parent) - 1, 0, -1):
        parent, outcome = packed.parent[node], packed.outcome[node]
        for column in range(0, columns, NARROW_LANES):
            node_count = load_lanes(node_counts, node, column, NARROW_LANES)
            outcome_count = load_lanes(by_outcome, outcome, column, NARROW_LANES)
            store_lanes(by_outcome, outcome, column, outcome_count + node_count)
            parent_count = load_lanes(node_counts, parent, column, NARROW_LANES)
            store_lanes(node_counts, parent, column, parent_count + node_count)
            store_lanes(node_counts, node, column, clear_lanes(node_count))
    # Every student adds to one node of each block, so all that reaches the root is that many times them.
    for component in range(columns):
        by_outcome[len(counts) - 1, component] = node_counts[0, component] / packed.nodes.shape[1]
        node_counts[0, component] = 0
    for outcome in range(len(counts)):
        strip = counts[outcome, first : first + columns]
        for component in range(len(strip)):
            strip[component] += by_outcome[outcome, component]
            by_outcome[outcome, component] = 0


@njit_without_refcounts
def compute_expected_counts(
    packed: PackedResponses, probabilities: Floats, prior: Floats, workspace: LikelihoodWorkspace
) -> float:
    """The log-likelihood. Fills in `tables.counts`."""
    totals, pattern_totals, columns = workspace.totals, workspace.pattern_totals, workspace.batch.shape[1]
    passes = 2 if columns < len(prior) else 1
    workspace.counts.fill(0.0)
    pattern_totals.fill(0.0)
    for pass_index in range(passes):
        is_summing, is_counting = pass_index == 0, pass_index == passes - 1
        for first in range(0, len(prior), columns):
            fill_products(packed, probabilities, prior, first, workspace)
            for part in range(0, len(pattern_totals), _FLUSH_INTERVAL):
                end = min(part + _FLUSH_INTERVAL, len(pattern_totals))
                for start in range(part, end, len(totals)):
                    size, count, sums = (
                        min(len(totals), end - start),
                        packed.students[start:],
                        pattern_totals[start:],
                    )
                    fill_batch(packed, workspace, start, size)
                    for i in range(size if is_summing else 0):
                        sums[i] += totals[i]
                    if is_counting:
                        for i in range(size):
                            totals[i] = count[i] / sums[i] if sums[i] >= UNDERFLOW_THRESHOLD else 0.0
                        _accumulate_batch(packed, workspace, start, size)
                if is_counting:
                    _flush_counts(packed, first, workspace)
    return _sum_log_likelihood(packed, probabilities, prior, workspace)


@njit_inline
def _accumulate_batch(packed: PackedResponses, workspace: LikelihoodWorkspace, start: int, size: int) -> None:
    columns = workspace.batch.shape[1]
    for column in range(0, columns - columns % WIDE_LANES, WIDE_LANES):
        _accumulate_counts(packed, workspace, start, size, column, WIDE_LANES)
    for column in range(columns - columns % WIDE_LANES, columns - columns % LANES, LANES):
        _accumulate_counts(packed, workspace, start, size, column, LANES)
    if columns == NARROW_LANES:
        _accumulate_counts(packed, workspace, start, size, 0, NARROW_LANES)


@njit_internal
def _sum_log_likelihood(
    packed: PackedResponses, probabilities: Floats, prior: Floats, workspace: LikelihoodWorkspace
) -> float:
    """From `pattern_totals`. The students whose products underflowed are counted only now."""
    pattern_totals, log_likelihood, underflows = workspace.pattern_totals, 0.0, 0
    for i in range(len(pattern_totals)):
        is_representable = pattern_totals[i] >= UNDERFLOW_THRESHOLD
        log_likelihood += (
            packed.students[i] * (approximate_log(pattern_totals[i]) - LOG_HEADROOM)
            if is_representable
            else 0.0
        )
        underflows += not is_representable
    for i in range(len(pattern_totals) if underflows else 0):
        if not pattern_totals[i] >= UNDERFLOW_THRESHOLD:
            log_likelihood += _count_exactly(packed, probabilities, prior, i, workspace)
    return log_likelihood
