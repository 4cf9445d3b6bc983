"""Pooling under discrete skills, where a group's random effect tilts its distribution of patterns."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri, softmax

from masterymap.inference.posterior import PatternPosterior
from masterymap.models.base import MAX_COMPONENTS, Model
from masterymap.models.fluency import FluencyModel
from masterymap.models.mixture import MixtureModel
from masterymap.numerics.arrays import Booleans, Floats, Integers, PatternCodes
from masterymap.scoring.rates.pattern_sums import PatternDistribution, PatternPosteriors, compute_group_sums
from masterymap.scoring.rates.rate_model import (
    MIN_PREVALENCE,
    GroupSums,
    RateModel,
    compute_prevalence_draws,
    get_skill_draws,
)

MAX_PATTERNS = 2048
"""A distribution over more patterns than this is represented by a sample of them."""
SIMULATED_STUDENT_COUNT = 1 << 18
RIDGE = 0.1
"""Added to the skills' correlations, so that skills which nearly always go together get finite effects."""


class PatternRateModel(RateModel):
    def __init__(
        self, posteriors: PatternPosteriors, patterns: PatternCodes, shares: Floats, prevalence: Floats
    ) -> None:
        """`posteriors` is under a population that has these `shares` of the `patterns`.

        The shares are raked to the mean of the `prevalence` draws, or pooling would take the gap for an
        effect.
        """
        dtypes = np.uint32, np.float32, float, bool
        self._posteriors = PatternPosteriors._make(
            np.require(array, dtype, ["C", "W"]) for array, dtype in zip(posteriors, dtypes, strict=True)
        )
        self.probability, self.tested = self._posteriors.probability, self._posteriors.tested
        self.prevalence = prevalence
        bits = (patterns[:, None] >> np.arange(prevalence.shape[1]) & 1).astype(float)
        target = prevalence.mean(axis=0).clip(MIN_PREVALENCE, 1 - MIN_PREVALENCE)
        shares, covariance = _rake_shares(shares, bits, target)
        self._distribution = PatternDistribution(patterns, shares.astype(np.float32))
        density = np.exp(-(ndtri(target) ** 2) / 2) / np.sqrt(2 * np.pi)
        shifts = np.column_stack([density, np.diag(density)])
        regularized = covariance + RIDGE * np.diag(np.diag(covariance))
        self.directions = np.asarray(np.linalg.solve(regularized, shifts), float)
        self.scale = np.asarray(np.linalg.cholesky(covariance), float)

    def compute_sums(self, group: Integers, effects: Floats, full: bool, threads: int) -> GroupSums:
        return compute_group_sums(self._posteriors, self._distribution, group, effects, full, threads)


def build_pattern_rate_model(
    model: Model, draws: Floats, posterior: PatternPosterior, tested: Booleans
) -> PatternRateModel:
    """For mastery. `posterior` is under the `draws` of `model`, and `tested` is students × skills."""
    posteriors = PatternPosteriors(posterior.patterns, posterior.weights, posterior.p_mastery, tested)
    patterns, shares = _list_pattern_distribution(model, draws.mean(axis=0))
    return PatternRateModel(posteriors, patterns, shares, compute_prevalence_draws(model, draws))


def build_fluency_rate_models(
    model: Model, draws: Floats, p_fluent: Floats, tested: Booleans
) -> Iterator[PatternRateModel]:
    """For fluency, one skill at a time. `p_fluent` and `tested` are students × skills."""
    patterns, prevalence = np.arange(2, dtype=np.uint32), get_skill_draws(model, draws, "fluent_prevalence")
    assert prevalence is not None
    for skill in range(tested.shape[1]):
        probability = p_fluent[:, [skill]]
        weights = np.hstack([1 - probability, probability]).astype(np.float32)
        posteriors = PatternPosteriors(patterns[None], weights, probability, tested[:, [skill]])
        yield PatternRateModel(posteriors, patterns, np.array([0.5, 0.5]), prevalence[:, [skill]])


def _rake_shares(shares: Floats, features: Floats, target: Floats) -> tuple[Floats, Floats]:
    """The nearest shares under which `features` have the mean `target`, and their covariance there."""
    log_shares = np.log(np.maximum(shares, 1e-30))
    for _ in range(30):
        shares = softmax(log_shares).astype(float)
        gap, centred = target - shares @ features, features - shares @ features
        covariance = centred.T * shares @ centred + MIN_PREVALENCE * np.eye(len(target))
        if np.abs(gap).max() < 1e-6:
            break
        step = centred @ np.linalg.solve(covariance, gap)
        log_shares += step / max(1, np.abs(step).max())
    return shares, covariance


def _list_pattern_distribution(model: Model, values: Floats) -> tuple[PatternCodes, Floats]:
    rng = np.random.default_rng(0)
    if isinstance(model, MixtureModel) and model.component_count > MAX_COMPONENTS:
        advantage = ndtri((np.arange(SIMULATED_STUDENT_COUNT) + 0.5) / SIMULATED_STUDENT_COUNT)
        drawn, _ = model.structure.draw(model.to_free(values)[len(model.item_parameters) :], advantage, rng)
        patterns, shares = _merge_patterns(
            drawn, np.full(SIMULATED_STUDENT_COUNT, 1 / SIMULATED_STUDENT_COUNT)
        )
    elif isinstance(model, FluencyModel) and model.component_count > MAX_COMPONENTS:
        advantage = rng.standard_normal(SIMULATED_STUDENT_COUNT)
        levels = model.structure.draw_levels(model.unpack(values).structure, advantage, rng)
        patterns, shares = _merge_patterns(
            model.design.encode_patterns(levels >= 1), np.full(len(levels), 1 / len(levels))
        )
    else:
        components = model.list_components(values)
        patterns, shares = _merge_patterns(components.pattern, components.prior)
    if len(patterns) <= MAX_PATTERNS:
        return patterns, shares
    # A systematic sample in order of the number of skills, raked so that each pair of skills goes together
    # as often as in the whole: how an effect moves the distribution depends on that.
    order = np.lexsort((rng.random(len(patterns)), np.bitwise_count(patterns)))
    points = (np.arange(MAX_PATTERNS) + 0.5) / MAX_PATTERNS * shares.sum()
    chosen, counts = _merge_patterns(
        patterns[order[np.searchsorted(np.cumsum(shares[order]), points)]], np.ones(MAX_PATTERNS)
    )
    bits, chosen_bits = (model.design.decode_patterns(codes).astype(float) for codes in (patterns, chosen))
    first, second = np.triu_indices(bits.shape[1])
    joint_shares = (bits.T * shares @ bits)[first, second]
    return chosen, _rake_shares(counts, chosen_bits[:, first] * chosen_bits[:, second], joint_shares)[0]


def _merge_patterns(patterns: PatternCodes, shares: Floats) -> tuple[PatternCodes, Floats]:
    distinct, index = np.unique(patterns, return_inverse=True)
    return distinct.astype(np.uint32), np.bincount(index, shares).astype(float)
