"""The move of one skill's threshold and loading with its trait marginalized.

Given the students' traits, a threshold could move only as far as their count allows, which is a small part
of its uncertainty. Both parameters are moved on the probit scale, where their prior is almost normal.
"""

import math

import numpy as np

from masterymap.inference.gibbs.arithmetic import ONE, ZERO, approximate_normal_pdf, sum_logs
from masterymap.inference.gibbs.layout import LANES, GibbsLatents
from masterymap.models.structures import MAX_LOADING
from masterymap.numerics.arrays import Floats, Singles
from masterymap.numerics.jit import njit_without_refcounts
from masterymap.numerics.special import normal_cdf, normal_pdf

PRIOR_PRECISION = 2.23
"""Of the probit of a Beta(2, 2) variable."""
SAMPLE, BURN_IN, MAXIMIZE = 0, 1, 2
"""Sample the posterior; or burn in, accepting any step that is not much worse; or maximize the likelihood."""

LocalApproximation = tuple[float, float, float, float, float, float]
"""The log density, the Newton step, and the Cholesky factor of the information (l00, l10, l11)."""


@njit_without_refcounts
def _compute_log_prior(probit: float) -> float:
    share = normal_cdf(-abs(probit))
    return math.log(share * (1 - share)) - 0.5 * probit * probit


@njit_without_refcounts
def _approximate_locally(
    students: GibbsLatents, skill: int, cut: float, loading_probit: float, prior: float, terms: Singles
) -> LocalApproximation:
    """`cut` and `loading_probit` are the probits of the prevalence and of the scaled loading."""
    loading = MAX_LOADING * normal_cdf(loading_probit)
    steepness = 1 / math.sqrt(1 - loading * loading)
    intercept, slope = np.float32(cut * steepness), np.float32(loading * steepness)
    density = prior * (_compute_log_prior(cut) + _compute_log_prior(loading_probit))
    g0 = g1 = h00 = h01 = h11 = np.float64(0)
    factor, evidence = students.factor, students.evidence
    for tile in range(len(factor)):
        s0 = s1 = s00 = s01 = s11 = ZERO
        for lane in range(LANES):
            at, seen = factor[tile, lane], evidence[tile, skill, lane]
            share = normal_cdf(intercept + slope * at)
            terms[lane] = term = share * seen + (ONE - share) * (ONE - seen)
            score = (seen + seen - ONE) * approximate_normal_pdf(intercept + slope * at, share) / term
            s0, s1 = s0 + score, s1 + score * at
            s00, s01, s11 = s00 + score * score, s01 + score * score * at, s11 + score * at * score * at
        density += sum_logs(terms)
        g0, g1, h00, h01, h11 = g0 + s0, g1 + s1, h00 + s00, h01 + s01, h11 + s11
    # From (intercept, slope) to (cut, tilt).
    by_slope = steepness**3 * MAX_LOADING * normal_pdf(loading_probit)
    by_intercept = cut * loading * by_slope
    g1 = by_intercept * g0 + by_slope * g1 - prior * PRIOR_PRECISION * loading_probit
    g0 = steepness * g0 - prior * PRIOR_PRECISION * cut
    l00 = math.sqrt(steepness**2 * h00 + PRIOR_PRECISION)
    l10 = steepness * (by_intercept * h00 + by_slope * h01) / l00
    corner = by_intercept**2 * h00 + 2 * by_intercept * by_slope * h01 + by_slope**2 * h11
    l11 = math.sqrt(max(corner - l10 * l10, 0.0) + PRIOR_PRECISION)
    step1 = (g1 - l10 * g0 / l00) / (l11 * l11)
    return density, (g0 / l00 - l10 * step1) / l00, step1, l00, l10, l11


@njit_without_refcounts
def update_threshold(
    students: GibbsLatents, skill: int, probits: Floats, mode: int, terms: Singles, rng: np.random.Generator
) -> None:
    """A Metropolis step, a random part of the way to a draw from the local normal approximation."""
    cut, loading_probit, prior = probits[skill, 0], probits[skill, 1], 0.01 if mode == MAXIMIZE else 1.0
    before, step0, step1, l00, l10, l11 = _approximate_locally(
        students, skill, cut, loading_probit, prior, terms
    )
    step_fraction = min(1.6 * rng.random() + 0.02, 1.3)
    spread = math.sqrt(step_fraction * (2 - step_fraction))
    radius, angle = math.sqrt(-2 * math.log(1 - rng.random())), 2 * math.pi * rng.random()
    if mode != SAMPLE:
        step_fraction = min(step_fraction, 1.0, 0.5 / (abs(step0) + abs(step1)))
        radius *= mode == BURN_IN
    noise1 = spread * radius * math.sin(angle) / l11
    move0 = step_fraction * step0 + (spread * radius * math.cos(angle) - l10 * noise1) / l00
    move1 = step_fraction * step1 + noise1
    forward = math.log(l00 * l11) - 0.5 * radius * radius
    after, step0, step1, l00, l10, l11 = _approximate_locally(
        students, skill, cut + move0, loading_probit + move1, prior, terms
    )
    back0, back1 = move0 + step_fraction * step0, move1 + step_fraction * step1
    backward = math.log(l00 * l11) - 0.5 * ((l00 * back0 + l10 * back1) ** 2 + (l11 * back1) ** 2) / spread**2
    correction = backward - forward if mode == SAMPLE else 2.0
    if math.log(1 - rng.random()) < after - before + correction:
        probits[skill, 0], probits[skill, 1] = cut + move0, loading_probit + move1
