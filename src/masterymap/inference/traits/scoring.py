"""Students' results under a calibration of continuous skills."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from masterymap.inference.chain import select_evenly_spaced
from masterymap.inference.posterior import pack_covariance
from masterymap.inference.traits.importance import (
    INTERVAL_TAIL,
    build_share_problem,
    summarize_sampled_shares,
)
from masterymap.inference.traits.propagation import (
    NODE_COUNT,
    GroupTables,
    TraitGaussian,
    build_group_tables,
    initialize_posterior,
    propagate,
)
from masterymap.models.hoirt import HigherOrderIRT, TraitParameters
from masterymap.numerics.arrays import Booleans, Floats, Integers, Points, Singles
from masterymap.numerics.jit import map_in_threads, njit_internal, njit_kernel

_MAX_ERROR_DRAWS = 100
_BATCH_ENTRIES = 1 << 21
"""Students × groups × nodes in one batch."""


class TraitScores(NamedTuple):
    """Each field but the last is students × skills."""

    p_mastery: Floats
    """The probability that the skill's expected share reaches the model's cut."""
    expected_share: Floats
    expected_low: Floats
    expected_high: Floats
    p_above: Floats
    """The probability that the skill's trait is above the mean of the student's traits."""
    traits: Floats
    """The posterior mean."""
    packed_covariance: Singles
    """As in `TraitPosterior`."""


def score_traits(
    model: HigherOrderIRT, draws: Floats, steps: Points, threads: int = 1, compared: Booleans | None = None
) -> TraitScores:
    """Each student's results. A row depends on that student's responses alone.

    Args:
        model: The model, with its cut.
        draws: Draws × parameters, of which `model.summarize_draws` gives the traits. Their spread widens the
            results.
        steps: Students × steps of 1, 0 and NOT_PRESENTED.
        threads: The number of threads.
        compared: As for `compute_p_above`.
    """
    design, parameters = model.design, model.get_parameters(model.summarize_draws(draws))
    tables, skill_count = build_group_tables(parameters), len(design.skills)
    packed = np.empty((len(steps), skill_count * (skill_count + 1) // 2), np.float32)
    scores = TraitScores._make([*np.empty((len(TraitScores._fields) - 1, len(steps), skill_count)), packed])
    # The share of each skill's points that each group's steps earn at each node.
    curves = np.zeros((len(tables.nodes), skill_count, NODE_COUNT))
    earned = design.compute_step_points(tables.probabilities.T).T
    np.add.at(curves, tables.group, design.share_weights[:, :, None] * earned[:, None])
    term_group, term_skill = np.nonzero(tables.projection)
    term_curves = curves[term_group, term_skill]
    # With one skill an item, a share is a rising function of one trait, whose marginal posterior is at hand.
    is_simple = len(term_skill) == len(tables.nodes) == skill_count
    problem = None if is_simple else build_share_problem(parameters)
    curve_errors = _estimate_curve_errors(model, draws, parameters)

    def score_batch(rows: slice, batch: Points, posterior: TraitGaussian, marginals: Singles) -> None:
        scores.expected_share[rows] = _average_curves(
            marginals, term_curves, term_group, term_skill, skill_count
        )
        summary = np.empty((len(batch), skill_count, 3))
        if problem is None:
            _summarize_marginals(marginals, term_curves, term_skill, model.cut, summary)
        else:
            step_number = design.step_number.astype(np.int64)
            summarize_sampled_shares(
                problem, batch, posterior, step_number, design.share_weights, model.cut, summary
            )
        _add_curve_error(summary, scores.expected_share[rows], curve_errors)
        scores.p_mastery[rows] = summary[..., 0]
        scores.expected_low[rows] = np.minimum(summary[..., 1], scores.expected_share[rows])
        scores.expected_high[rows] = np.maximum(summary[..., 2], scores.expected_share[rows])
        scores.p_above[rows], scores.traits[rows] = compute_p_above(posterior, compared), posterior.mean
        packed[rows] = pack_covariance(posterior.covariance)

    _map_batches(parameters, tables, steps, score_batch, threads)
    return scores


def _estimate_curve_errors(model: HigherOrderIRT, draws: Floats, parameters: TraitParameters) -> Floats:
    """Skills × 2 × traits: a skill's share at rising traits under `parameters`, and its SD over `draws`."""
    traits = parameters.mean + np.linspace(-4, 4, 33)[:, None] * parameters.sd
    shares = [
        model.compute_shares(values, traits) for values in select_evenly_spaced(draws, _MAX_ERROR_DRAWS)
    ]
    return np.stack(
        [model.design.compute_shares(parameters.compute_probabilities(traits)).T, np.std(shares, axis=0).T],
        axis=1,
    )


def _add_curve_error(summary: Floats, expected_share: Floats, curve_errors: Floats) -> None:
    """Widen `summary` in place, as if each share had an independent normal error from the item parameters."""
    errors = [np.interp(share, *curve) for share, curve in zip(expected_share.T, curve_errors, strict=True)]
    margin = np.column_stack(errors) * ndtri(1 - INTERVAL_TAIL)
    p_mastery, low, high = np.moveaxis(summary, -1, 0)
    half_width = (high - low) / 2 + 1e-9
    p_mastery[:] = ndtr(ndtri(p_mastery) * half_width / np.hypot(half_width, margin))
    low[:] = np.maximum(expected_share - np.hypot(expected_share - low, margin), 0)
    high[:] = np.minimum(expected_share + np.hypot(high - expected_share, margin), 1)


def predict_points(model: HigherOrderIRT, draws: Floats, steps: Points, threads: int = 1) -> Floats:
    """Students × items: the points expected on each item, presented or not. See `score_traits`."""
    design, parameters = model.design, model.get_parameters(model.summarize_draws(draws))
    tables, points = build_group_tables(parameters), np.empty((len(steps), len(design.items)))
    earned = np.ascontiguousarray(design.compute_step_points(tables.probabilities.T).T)

    def predict_batch(rows: slice, batch: Points, posterior: TraitGaussian, marginals: Singles) -> None:
        points[rows] = _average_curves(marginals, earned, tables.group, design.step_item, len(design.items))

    _map_batches(parameters, tables, steps, predict_batch, threads)
    return points


def compute_p_above(posterior: TraitGaussian, compared: Booleans | None = None) -> Floats:
    """Students × skills: the probability that a trait is above the mean of the student's traits.

    Args:
        posterior: Each student's traits.
        compared: For each skill, whether it enters that mean. By default all do.
    """
    weights = np.ones(posterior.mean.shape[1]) if compared is None else compared.astype(float)
    weights /= max(weights.sum(), 1)
    # Unlike a matrix product, these sums round alike in every row.
    with_mean = np.einsum("ikl,l->ik", posterior.covariance, weights)
    variance = np.einsum("ikk->ik", posterior.covariance) - 2 * with_mean
    variance += np.einsum("ik,k->i", with_mean, weights)[:, None]
    difference = posterior.mean - np.einsum("ik,k->i", posterior.mean, weights)[:, None]
    return ndtr(difference / np.sqrt(np.maximum(variance, 1e-12)))


def _map_batches(
    parameters: TraitParameters,
    tables: GroupTables,
    steps: Points,
    consume: Callable[[slice, Points, TraitGaussian, Singles], None],
    threads: int,
) -> None:
    """Call `consume(rows, their steps, their posterior, their marginals)` for each batch of students."""
    steps, size = np.require(steps, np.int8, ["C", "W"]), max(_BATCH_ENTRIES // tables.nodes.size, 16)
    covariance = parameters.covariance

    def process_batch(start: int) -> None:
        rows = slice(start, start + size)
        posterior = initialize_posterior(len(steps[rows]), parameters.mean, covariance)
        marginals = np.empty((len(steps[rows]), *tables.nodes.shape), np.float32)
        propagate(tables, steps[rows], posterior, marginals)
        consume(rows, steps[rows], posterior, marginals)

    map_in_threads(process_batch, range(0, len(steps), size), threads)


def _average_curves(
    marginals: Singles, curves: Floats, group: Integers, column: Integers, width: int
) -> Floats:
    """Students × `width`: the posterior mean of each curve over its `group`'s nodes, summed by `column`."""
    means = np.zeros((len(marginals), width))
    _add_curve_means(marginals, curves.astype(np.float32), np.array(group), np.array(column), means)
    return means


@njit_kernel
def _add_curve_means(
    marginals: Singles, curves: Singles, group: Integers, column: Integers, means: Floats
) -> None:
    for i in range(len(marginals)):
        for term in range(len(curves)):
            marginal, curve, mean = marginals[i, group[term]], curves[term], np.float32(0)
            for node in range(len(curve)):
                mean += marginal[node] * curve[node]
            means[i, column[term]] += mean


@njit_kernel
def _summarize_marginals(
    marginals: Singles, curves: Floats, skill: Integers, cut: Floats, summary: Floats
) -> None:
    """As `summarize_sampled_shares`, where group g alone measures `skill[g]` with the share `curves[g]`."""
    density, cumulative = np.zeros(NODE_COUNT), np.zeros(NODE_COUNT)
    for g in range(len(curves)):
        curve, k = curves[g], skill[g]
        node = min(max(np.searchsorted(curve, cut[k]) - 1, 0), NODE_COUNT - 2)
        fraction = min(max((cut[k] - curve[node]) / max(curve[node + 1] - curve[node], 1e-12), 0.0), 1.0)
        for i in range(len(marginals)):
            _integrate_marginal(marginals[i, g], density, cumulative)
            partial = fraction * (density[node] + 0.5 * fraction * (density[node + 1] - density[node]))
            summary[i, k, 0] = min(max(1 - (cumulative[node] + partial) / cumulative[-1], 0.0), 1.0)
            summary[i, k, 1] = _find_quantile(density, cumulative, curve, INTERVAL_TAIL)
            summary[i, k, 2] = _find_quantile(density, cumulative, curve, 1 - INTERVAL_TAIL)


@njit_internal
def _integrate_marginal(marginal: Singles, density: Floats, cumulative: Floats) -> None:
    """Fill a piecewise linear `density` with the variance of `marginal`, and its integral."""
    for node in range(1, NODE_COUNT - 1):
        density[node] = max((14 * marginal[node] - marginal[node - 1] - marginal[node + 1]) / 12, 0.0)
    total = 0.0
    for node in range(1, NODE_COUNT):
        total += 0.5 * (density[node - 1] + density[node])
        cumulative[node] = total


@njit_internal
def _find_quantile(density: Floats, cumulative: Floats, curve: Floats, probability: float) -> float:
    target, node = probability * cumulative[NODE_COUNT - 1], 0
    for index in range(1, NODE_COUNT - 1):
        node += cumulative[index] < target
    remainder, slope = target - cumulative[node], density[node + 1] - density[node]
    fraction = (
        2
        * remainder
        / (density[node] + math.sqrt(max(density[node] ** 2 + 2 * slope * remainder, 0.0)) + 1e-300)
    )
    return curve[node] + fraction * (curve[node + 1] - curve[node])
