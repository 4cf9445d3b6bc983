"""Students' posteriors when their group's distribution of patterns is tilted by exp(effect · pattern)."""

from typing import NamedTuple

import numpy as np

from masterymap.numerics.arrays import Booleans, Floats, Integers, PatternCodes, Singles
from masterymap.numerics.jit import map_in_threads, njit_inline, njit_kernel
from masterymap.scoring.rates.rate_model import GROUPS_PER_JOB, GroupSums, allocate_group_sums, sort_by_group


class PatternPosteriors(NamedTuple):
    """Under the calibration's own distribution of patterns."""

    patterns: PatternCodes
    """Students × M, or 1 × M."""
    weights: Singles
    probability: Floats
    """Students × skills. Where the patterns are a sample, this is known more closely than their mean."""
    tested: Booleans


class PatternDistribution(NamedTuple):
    patterns: PatternCodes
    shares: Singles


def compute_group_sums(
    posteriors: PatternPosteriors,
    distribution: PatternDistribution,
    group: Integers,
    effects: Floats,
    full: bool,
    threads: int,
) -> GroupSums:
    """As `RateModel.compute_sums`, for `posteriors` under the calibration's `distribution`.

    The information is the sum of the outer products of the students' scores.
    """
    members, starts = sort_by_group(group, len(effects))
    sums, odds = allocate_group_sums(*effects.shape), np.exp(effects)

    def accumulate(first: int) -> None:
        last = min(first + GROUPS_PER_JOB, len(effects))
        _accumulate_groups(posteriors, distribution, members, starts, odds, first, last, full, sums)

    map_in_threads(accumulate, range(0, len(effects), GROUPS_PER_JOB), threads)
    return sums


@njit_kernel
def _unpack_patterns(patterns: PatternCodes, bits: Singles) -> None:
    for skill in range(bits.shape[0]):
        mask = np.uint32(1 << skill)
        for m in range(len(patterns)):
            bits[skill, m] = np.float32(1) if patterns[m] & mask else np.float32(0)


@njit_kernel
def _fill_tilt_factors(bits: Singles, odds: Floats, factor: Singles) -> None:
    """exp(effect · pattern), centred so that single precision holds it."""
    for m in range(len(factor)):
        factor[m] = 1
    for skill in range(len(odds)):
        root = np.sqrt(odds[skill])
        up, down = np.float32(root), np.float32(1 / root)
        for m in range(len(factor)):
            factor[m] *= up if bits[skill, m] > 0 else down


@njit_kernel
def _reweight_patterns(
    weights: Singles, factor: Singles, bits: Singles, tilted: Singles, mean: Floats
) -> float:
    """Fill in the tilted weights and the mean pattern under them, and return 1 / their sum."""
    total = np.float32(0)
    for m in range(len(weights)):
        tilted[m] = weights[m] * factor[m]
        total += tilted[m]
    scale = 1 / np.float64(total)
    for skill in range(len(mean)):
        part = np.float32(0)
        for m in range(len(weights)):
            part += tilted[m] * bits[skill, m]
        mean[skill] = min(part * scale, 1.0)
    return scale


@njit_inline
def _correct_probability(tilted: float, untilted: float, exact: float) -> float:
    """The exact probability, with its odds multiplied as the tilt multiplied those of the sample."""
    numerator = exact * (tilted + 1e-5) * (1 - untilted + 1e-5)
    return numerator / (numerator + (1 - exact) * (1 - tilted + 1e-5) * (untilted + 1e-5))


@njit_inline
def _sum_joint_weight(tilted: Singles, bits: Singles, skill: int, other: int) -> np.float32:
    total = np.float32(0)
    for m in range(len(tilted)):
        total += tilted[m] * bits[skill, m] * bits[other, m]
    return total


@njit_kernel
def _accumulate_groups(
    posteriors: PatternPosteriors,
    distribution: PatternDistribution,
    members: Integers,
    starts: Integers,
    odds: Floats,
    first: int,
    last: int,
    full: bool,
    sums: GroupSums,
) -> None:
    patterns, weights, probability, tested = posteriors
    score, information, masters, variance, response = sums
    skill_count, width, pattern_count = odds.shape[1], weights.shape[1], len(distribution.shares)
    bits = np.empty((skill_count, width), np.float32)
    population_bits = np.empty((skill_count, pattern_count), np.float32)
    factor, population_factor = np.empty(width, np.float32), np.empty(pattern_count, np.float32)
    tilted = np.empty(width, np.float32)
    mean, expected, untilted = np.empty(skill_count), np.empty(skill_count), np.empty(skill_count)
    ones = np.ones(width, np.float32)
    _unpack_patterns(distribution.patterns, population_bits)
    _unpack_patterns(patterns[0], bits)
    for group in range(first, last):
        _fill_tilt_factors(population_bits, odds[group], population_factor)
        _reweight_patterns(
            distribution.shares, population_factor, population_bits, population_factor, expected
        )
        _fill_tilt_factors(bits, odds[group], factor)
        for position in range(starts[group], starts[group + 1]):
            student = members[position]
            if len(patterns) > 1:
                _unpack_patterns(patterns[student], bits)
                _fill_tilt_factors(bits, odds[group], factor)
                _reweight_patterns(weights[student], ones, bits, tilted, untilted)
            scale = _reweight_patterns(weights[student], factor, bits, tilted, mean)
            for skill in range(skill_count if full else 0):
                for other in range(skill + 1):
                    covariance = (
                        _sum_joint_weight(tilted, bits, skill, other) * scale - mean[skill] * mean[other]
                    )
                    response[group, skill, other] += covariance * tested[student, skill]
                    if other < skill:
                        response[group, other, skill] += covariance * tested[student, other]
            for skill in range(skill_count if len(patterns) > 1 else 0):
                mean[skill] = _correct_probability(mean[skill], untilted[skill], probability[student, skill])
            for skill in range(skill_count):
                excess = mean[skill] - expected[skill]
                score[group, skill] += excess
                for other in range(skill_count):
                    information[group, skill, other] += excess * (mean[other] - expected[other])
                if tested[student, skill]:
                    masters[group, skill] += mean[skill]
                    variance[group, skill] += mean[skill] * (1 - mean[skill])
