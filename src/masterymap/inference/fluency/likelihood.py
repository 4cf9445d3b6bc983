"""Each student's posterior over patterns of levels, with their speeds and gain integrated out.

With y = gamma - log time, an item contributes y ~ N(tau0 + tau1 [eta ≥ 1] + phi G, 1 / a²). That is linear
in the student's three effects, so a pattern needs only sums of a² and a² y over the items that it marks.
"""

import math
from typing import Any

from masterymap.inference.fluency.layout import LANES, FluencyLayout, FluencyWorkspace, ResponseBlocks
from masterymap.models.fluency import FluencyParameters
from masterymap.numerics.arrays import Floats, Integers
from masterymap.numerics.elementary import approximate_exp
from masterymap.numerics.jit import njit_inline, njit_internal, njit_without_refcounts
from masterymap.numerics.special import compute_mills_factor, normal_cdf

# Sums in `FluencyWorkspace.rows` and `FluencyWorkspace.sets`: of a², of a² y, and of the change in the
# responses' log-likelihood from eta 0 to 1 and from 1 to 2.
PRECISION, WEIGHTED_RESIDUAL, TO_SLOW, TO_FLUENT = range(4)
# What a set of mastered skills implies: the variance and mean of the speed on mastered items (phi being 0),
# and the exponent and factor that integrating the speeds leaves.
VARIANCE, MEAN, EXPONENT, FACTOR = range(4, 8)
# In `FluencyWorkspace.gain`: the sum of a² G, and the likelihood exp(SLOPE phi - CURVATURE phi² / 2).
OVERLAP, CURVATURE, SLOPE = range(3)

_LOG_ROOT_TAU = 0.5 * math.log(2 * math.pi)


@njit_without_refcounts
def compute_pattern_weights(
    layout: FluencyLayout,
    data: ResponseBlocks,
    block: int,
    parameters: FluencyParameters,
    work: FluencyWorkspace,
) -> None:
    """Fill `work` for one block of students."""
    sum_rows(layout, data, block, parameters, work.rows, work.log_likelihood)
    _sum_sets(layout.row_set, work.rows, work.sets)
    _integrate_set_speeds(parameters.covariance, layout.two_speeds, work.sets)
    _score_patterns(layout, parameters, work)
    scores, weights, peak, total = work.scores, work.weights, work.peak, work.total
    for i in range(LANES):
        total[i] = 0.0
    for pattern in range(len(scores)):
        for i in range(LANES):
            weights[pattern, i] *= approximate_exp(scores[pattern, i] - peak[i])
            total[i] += weights[pattern, i]


@njit_without_refcounts
def sum_log_likelihood(parameters: FluencyParameters, work: FluencyWorkspace, student_count: int) -> float:
    """Of the responses and log times of the first `student_count` of the block that `work` holds."""
    result = -student_count * compute_gain_log_normalizer(parameters)
    for i in range(student_count):
        result += work.log_likelihood[i] + work.peak[i] + math.log(work.total[i])
    return result


@njit_internal
def sum_rows(
    layout: FluencyLayout,
    data: ResponseBlocks,
    block: int,
    parameters: FluencyParameters,
    rows: Floats,
    common: Floats,
) -> None:
    """Fill `rows` with each row's four sums, and `common` with the log-likelihood that no pattern changes."""
    log_times, steps = data.log_times, data.steps
    rows.fill(0.0)
    common.fill(0.0)
    for item in range(len(layout.item_row)):
        row, gamma, a = layout.item_row[item], parameters.gamma[item], parameters.a[item]
        precision, log_normalizer = a * a, math.log(a) - _LOG_ROOT_TAU
        for i in range(LANES):
            log_time = log_times[block, item, i]
            timed = 0.0 if math.isnan(log_time) else 1.0
            residual = 0.0 if math.isnan(log_time) else gamma - log_time
            rows[row, PRECISION, i] += timed * precision
            rows[row, WEIGHTED_RESIDUAL, i] += residual * precision
            common[i] += timed * log_normalizer - 0.5 * precision * residual * residual
    for step in range(len(layout.step_row)):
        row = layout.step_row[step]
        p0, p1, p2 = parameters.passing[step, 0], parameters.passing[step, 1], parameters.passing[step, 2]
        correct0, correct1, correct2 = math.log(p0), math.log(p1 / p0), math.log(p2 / p1)
        incorrect0, incorrect1, incorrect2 = (
            math.log(1 - p0),
            math.log((1 - p1) / (1 - p0)),
            math.log((1 - p2) / (1 - p1)),
        )
        for i in range(LANES):
            correct = 1.0 if steps[block, step, i] == 1 else 0.0
            incorrect = 1.0 if steps[block, step, i] == 0 else 0.0
            common[i] += correct * correct0 + incorrect * incorrect0
            rows[row, TO_SLOW, i] += correct * correct1 + incorrect * incorrect1
            rows[row, TO_FLUENT, i] += correct * correct2 + incorrect * incorrect2


@njit_inline
def _sum_sets(row_set: Integers, rows: Floats, sets: Floats) -> None:
    for skills in range(len(sets)):
        for term in range(4):
            for i in range(LANES):
                sets[skills, term, i] = 0.0
            for row in range(len(row_set)):
                if row_set[row] & ~skills == 0:
                    for i in range(LANES):
                        sets[skills, term, i] += rows[row, term, i]


@njit_inline
def compute_speed_posterior(
    covariance: Any, precision: float, mastered_precision: float
) -> tuple[float, float, float, float]:
    """Variances of tau0 given tau1 and of tau1, minus the slope of tau0 on tau1, and 1 / det Sigma."""
    scale = 1 / (covariance[0] * covariance[2] - covariance[1] * covariance[1])
    cross = mastered_precision - covariance[1] * scale
    variance0 = 1 / (covariance[2] * scale + precision)
    tilt = cross * variance0
    return variance0, 1 / (covariance[0] * scale + mastered_precision - cross * tilt), tilt, scale


@njit_inline
def integrate_speeds(
    covariance: Any,
    second: float,
    precision: float,
    residual: float,
    mastered_precision: float,
    mastered_residual: float,
) -> tuple[float, float, float, float]:
    """VARIANCE, MEAN, EXPONENT and FACTOR, from the sums of a² and a² y over all and over mastered items.

    `covariance` is Sigma 00, 01 and 11, and `second` is 1 with a second speed and otherwise 0.
    """
    variance0, variance1, tilt, scale = compute_speed_posterior(
        covariance, precision, second * mastered_precision
    )
    remainder, loading = second * mastered_residual - tilt * residual, second - tilt
    return (
        variance0 + loading * loading * variance1,
        residual * variance0 + loading * remainder * variance1,
        0.5 * (residual * residual * variance0 + remainder * remainder * variance1),
        math.sqrt(variance0 * variance1 * scale),
    )


@njit_inline
def integrate_own_gain(slope: float, curvature: float, location: float, scale: float) -> tuple[float, float]:
    """The exponent and factor of the integral of exp(slope phi - curvature phi² / 2) over phi's prior.

    That prior has `location` and `scale`. `compute_gain_log_normalizer` is still to be subtracted.
    """
    prior = 1 / (scale * scale)
    deviation = 1 / math.sqrt(curvature + prior)
    z = (slope + location * prior) * deviation
    return 0.5 * z * max(z, 0.0), deviation * compute_mills_factor(z)


@njit_internal
def compute_gain_log_normalizer(parameters: FluencyParameters) -> float:
    """The term of each student's log-likelihood that depends only on phi's prior in `parameters`, negated."""
    location, scale = parameters.gain[0], parameters.gain[1]
    return (
        0.5 * (location / scale) ** 2 + math.log(scale * normal_cdf(location / scale)) if scale > 0 else 0.0
    )


@njit_inline
def _integrate_set_speeds(covariance: Floats, two_speeds: bool, sets: Floats) -> None:
    second, every = 1.0 if two_speeds else 0.0, len(sets) - 1
    for skills in range(len(sets)):
        for i in range(LANES):
            variance, mean, exponent, factor = integrate_speeds(
                covariance,
                second,
                sets[every, PRECISION, i],
                sets[every, WEIGHTED_RESIDUAL, i],
                sets[skills, PRECISION, i],
                sets[skills, WEIGHTED_RESIDUAL, i],
            )
            sets[skills, VARIANCE, i], sets[skills, MEAN, i] = variance, mean
            sets[skills, EXPONENT, i], sets[skills, FACTOR, i] = sets[skills, TO_SLOW, i] + exponent, factor


@njit_internal
def compute_gain_terms(layout: FluencyLayout, pattern: int, rows: Floats, sets: Floats, gain: Floats) -> None:
    """The likelihood of phi under one pattern, with the speeds integrated out."""
    mastered, fluent = layout.mastered[pattern], layout.fluent[pattern]
    for i in range(LANES):
        gain[OVERLAP, i] = gain[CURVATURE, i] = sets[fluent, PRECISION, i]
        gain[SLOPE, i] = sets[fluent, WEIGHTED_RESIDUAL, i]
    for row in range(len(rows) if layout.graded else 0):
        part = layout.gain[pattern, row]
        if 0 < part < 1:
            for i in range(LANES):
                gain[OVERLAP, i] += part * rows[row, PRECISION, i]
                gain[CURVATURE, i] += part * part * rows[row, PRECISION, i]
                gain[SLOPE, i] += part * rows[row, WEIGHTED_RESIDUAL, i]
    for i in range(LANES):
        gain[CURVATURE, i] -= gain[OVERLAP, i] * gain[OVERLAP, i] * sets[mastered, VARIANCE, i]
        gain[SLOPE, i] -= gain[OVERLAP, i] * sets[mastered, MEAN, i]


@njit_inline
def _score_patterns(layout: FluencyLayout, parameters: FluencyParameters, work: FluencyWorkspace) -> None:
    """A pattern's weight is left as `weights` × exp(`scores`), with nothing extreme in the first."""
    sets, gain, scores, weights, peak = work.sets, work.gain, work.scores, work.weights, work.peak
    location, scale = parameters.gain[0], parameters.gain[1]
    peak.fill(-1e300)
    for pattern in range(len(scores)):
        compute_gain_terms(layout, pattern, work.rows, sets, gain)
        mastered, fluent = layout.mastered[pattern], layout.fluent[pattern]
        if layout.shared_gain:
            for i in range(LANES):
                scores[pattern, i] = location * (gain[SLOPE, i] - 0.5 * location * gain[CURVATURE, i])
                weights[pattern, i] = sets[mastered, FACTOR, i]
        else:
            for i in range(LANES):
                exponent, factor = integrate_own_gain(gain[SLOPE, i], gain[CURVATURE, i], location, scale)
                scores[pattern, i], weights[pattern, i] = exponent, sets[mastered, FACTOR, i] * factor
        log_share = math.log(max(parameters.shares[pattern], 1e-300))
        for i in range(LANES):
            scores[pattern, i] += log_share + sets[mastered, EXPONENT, i] + sets[fluent, TO_FLUENT, i]
            peak[i] = max(peak[i], scores[pattern, i])
