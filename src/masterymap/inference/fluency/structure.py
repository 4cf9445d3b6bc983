"""Draws of the patterns' shares in the population, given how many students have each."""

import math

import numpy as np
from numpy.random import Generator

from masterymap.inference.fluency.layout import FluencyLayout, FluencyWorkspace
from masterymap.models.fluency import FluencyParameters
from masterymap.models.fluency_levels import fill_level_probabilities, fill_pattern_shares
from masterymap.models.structures import MAX_LOADING
from masterymap.numerics.arrays import Floats
from masterymap.numerics.elementary import accept_metropolis
from masterymap.numerics.jit import njit_inline, njit_internal, njit_without_refcounts
from masterymap.numerics.special import normal_cdf

# Directions in (cut1, cut2, loading). The thresholds move together too, for when few students lie between
# them.
_PROPOSAL_DIRECTIONS = np.array([[1.0, 1.0, 0.0], [0.8, 0.0, 0.0], [0.0, 0.8, 0.0], [0.0, 0.0, 0.8]])
_MAX_PROPOSAL_WIDTH = 0.5
CONCENTRATIONS = 2.0 ** np.arange(8)
"""The saturated structure's symmetric Dirichlet has one of these, all equally probable."""


@njit_internal
def draw_structure(
    layout: FluencyLayout,
    counts: Floats,
    parameters: FluencyParameters,
    work: FluencyWorkspace,
    rng: Generator,
) -> None:
    """Update the structure and shares in `parameters`, given the `counts` of the patterns."""
    shares = parameters.shares
    if layout.threshold:
        _draw_thresholds(
            layout, counts, parameters.structure.reshape(3, layout.skill_count), shares, work, rng
        )
        return
    draw_saturated_shares(counts, shares, rng)
    for pattern in range(len(counts)):
        parameters.structure[pattern] = shares[pattern]


@njit_internal
def draw_saturated_shares(counts: Floats, shares: Floats, rng: Generator) -> None:
    """Draw the Dirichlet's concentration with the shares integrated out, and then `shares`, given `counts`.

    A fixed concentration of 1 expects uneven shares, and so finds them between patterns that look alike.
    """
    chosen, best = 1.0, -math.inf
    for concentration in CONCENTRATIONS:
        density = math.lgamma(concentration * len(counts)) - math.lgamma(
            concentration * len(counts) + counts.sum()
        )
        empty = math.lgamma(concentration)
        for count in counts:
            density += math.lgamma(concentration + count) - empty if count > 0 else 0.0
        density -= math.log(rng.standard_exponential())  # The Gumbel-max trick.
        if density > best:
            chosen, best = concentration, density
    total = 0.0
    for pattern in range(len(counts)):
        shares[pattern] = rng.standard_gamma(chosen + counts[pattern])
        total += shares[pattern]
    for pattern in range(len(counts)):
        shares[pattern] /= total


@njit_without_refcounts
def compute_threshold_log_prior(traits: Floats, skill: int) -> float:
    """Dirichlet(2, 2, 2) on the shares below, between and above the thresholds; Beta(2, 2) on the loading."""
    first, second, loading = traits[0, skill], traits[1, skill], traits[2, skill]
    if first >= second or not 0 < loading < MAX_LOADING:
        return -math.inf
    below, above = normal_cdf(first), normal_cdf(-second)
    density = below * (1 - below - above) * above * loading * (MAX_LOADING - loading)
    return math.log(density) - 0.5 * (first * first + second * second)


@njit_internal
def _compute_count_log_likelihood(counts: Floats, shares: Floats) -> float:
    density = 0.0
    for pattern in range(len(counts)):
        if counts[pattern] > 0:
            density += counts[pattern] * math.log(shares[pattern])
    return density


@njit_inline
def _draw_thresholds(
    layout: FluencyLayout,
    counts: Floats,
    traits: Floats,
    shares: Floats,
    work: FluencyWorkspace,
    rng: Generator,
) -> None:
    """Random-walk steps on each threshold and loading, with the factor marginalized."""
    level_probabilities, joint = work.level_probabilities, work.joint
    for skill in range(layout.skill_count):
        fill_level_probabilities(traits, skill, level_probabilities)
    density, width = _compute_count_log_likelihood(counts, shares), 2.5 / math.sqrt(counts.sum() + 6)
    # The more students, the less these steps cost beside the rest of a sweep.
    rounds = min(2 + int(counts.sum()) // 500, 10)
    for skill in range(layout.skill_count):
        for step in range(len(_PROPOSAL_DIRECTIONS) * rounds):
            first, second, loading = traits[0, skill], traits[1, skill], traits[2, skill]
            before, distance = compute_threshold_log_prior(traits, skill), width * rng.standard_normal()
            if (
                step % (2 * len(_PROPOSAL_DIRECTIONS)) == len(_PROPOSAL_DIRECTIONS) - 1
            ):  # A loading near 0 is known far less well.
                distance *= (_MAX_PROPOSAL_WIDTH / width) ** rng.random()
            for row in range(3):
                traits[row, skill] += distance * _PROPOSAL_DIRECTIONS[step % len(_PROPOSAL_DIRECTIONS), row]
            proposed, change = -math.inf, compute_threshold_log_prior(traits, skill) - before
            if change > -math.inf:
                fill_level_probabilities(traits, skill, level_probabilities)
                fill_pattern_shares(level_probabilities, layout.target, joint, shares)
                proposed = _compute_count_log_likelihood(counts, shares)
            if accept_metropolis(proposed - density + change, rng):
                density = proposed
            else:
                traits[0, skill], traits[1, skill], traits[2, skill] = first, second, loading
        fill_level_probabilities(traits, skill, level_probabilities)
    for skill in range(layout.skill_count):
        # The data see only products of loadings, so one may grow while the rest shrink.
        log_scale = width * (_MAX_PROPOSAL_WIDTH / width) ** rng.random() * rng.standard_normal()
        change = _rescale_loadings(traits, skill, log_scale, level_probabilities)
        proposed = -math.inf
        if change > -math.inf:
            fill_pattern_shares(level_probabilities, layout.target, joint, shares)
            proposed = _compute_count_log_likelihood(counts, shares)
        if accept_metropolis(proposed - density + change, rng):
            density = proposed
        else:
            _rescale_loadings(traits, skill, -log_scale, level_probabilities)
    fill_pattern_shares(level_probabilities, layout.target, joint, shares)


@njit_internal
def _rescale_loadings(traits: Floats, skill: int, log_scale: float, level_probabilities: Floats) -> float:
    """Multiply one loading by exp(stretch) and divide the rest. Returns the log prior ratio and Jacobian."""
    change = 0.0
    for other in range(traits.shape[1]):
        log_factor = log_scale if other == skill else -log_scale
        before = compute_threshold_log_prior(traits, other)
        traits[2, other] *= math.exp(log_factor)
        change += compute_threshold_log_prior(traits, other) - before + log_factor
        if traits[2, other] < MAX_LOADING:
            fill_level_probabilities(traits, other, level_probabilities)
    return change
