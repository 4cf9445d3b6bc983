"""Exact posteriors under stored draws: patterns are summed and speeds integrated."""

import math

import numpy as np

from masterymap.inference.fluency.layout import (
    LANES,
    FluencyLayout,
    FluencyWorkspace,
    ResponseBlocks,
    allocate_workspace,
    build_blocks,
    build_layout,
)
from masterymap.inference.fluency.likelihood import (
    CURVATURE,
    OVERLAP,
    PRECISION,
    SLOPE,
    WEIGHTED_RESIDUAL,
    compute_gain_terms,
    compute_pattern_weights,
    compute_speed_posterior,
)
from masterymap.inference.posterior import PatternPosterior
from masterymap.models.fluency import FluencyModel, FluencyParameters
from masterymap.numerics.arrays import Floats, Points, Singles
from masterymap.numerics.elementary import approximate_exp
from masterymap.numerics.jit import map_in_threads, njit_inline, njit_internal, njit_without_refcounts
from masterymap.numerics.special import compute_mills_factor

_STUDENTS_PER_JOB = 32 * LANES
_INVERSE_ROOT_TAU = 1 / math.sqrt(2 * math.pi)


def enumerate_student_posteriors(
    model: FluencyModel, draws: Floats, steps: Points, log_times: Singles, threads: int
) -> PatternPosterior:
    """The posteriors for `steps` and `log_times` under `draws` of `model`, on `threads` threads."""
    layout, design = build_layout(model), model.design
    unpacked = [model.unpack(values) for values in draws]
    sets = 1 << layout.skill_count

    def score_job(first: int) -> Floats:
        rows = slice(first, first + _STUDENTS_PER_JOB)
        data, work = build_blocks(steps[rows], log_times[rows]), allocate_workspace(layout)
        sums = np.zeros((len(data.steps), sets + layout.skill_count + 1, LANES))
        for parameters in unpacked:
            _accumulate_draw(layout, data, parameters, work, sums)
        return sums.transpose(0, 2, 1).reshape(-1, sums.shape[1])[: data.student_count] / len(draws)

    means = np.concatenate(
        map_in_threads(score_job, range(0, max(len(steps), 1), _STUDENTS_PER_JOB), threads)
    )
    p_fluent = np.minimum(means[:, sets:-1], 1.0)
    p_mastery = np.zeros_like(p_fluent)
    for code, mastered in zip(design.patterns, design.decode_patterns(design.patterns), strict=True):
        p_mastery[:, mastered] += means[:, code, None]
    return PatternPosterior(
        p_mastery=np.clip(p_mastery, p_fluent, 1.0),
        patterns=design.patterns[None, :],
        weights=np.ascontiguousarray(means[:, design.patterns], dtype=np.float32),
        p_fluent=p_fluent,
        speed=means[:, -1],
    )


@njit_without_refcounts
def _accumulate_draw(
    layout: FluencyLayout,
    data: ResponseBlocks,
    parameters: FluencyParameters,
    work: FluencyWorkspace,
    sums: Floats,
) -> None:
    """`sums` is blocks × (each set of mastered skills, each skill's fluency, speed) × lanes."""
    weights, total, sets = work.weights, work.total, len(work.sets)
    for block in range(len(data.steps)):
        compute_pattern_weights(layout, data, block, parameters, work)
        for pattern in range(len(weights)):
            mastered = layout.mastered[pattern]
            for i in range(LANES):
                weights[pattern, i] /= total[i]
                sums[block, mastered, i] += weights[pattern, i]
            for skill in range(layout.skill_count):
                if layout.fluent[pattern] >> skill & 1:
                    for i in range(LANES):
                        sums[block, sets + skill, i] += weights[pattern, i]
            _accumulate_speed(layout, pattern, parameters, work, sums[block, -1])


@njit_internal
def _accumulate_speed(
    layout: FluencyLayout, pattern: int, parameters: FluencyParameters, work: FluencyWorkspace, speed: Floats
) -> None:
    """The mean of tau0 under one pattern is linear in the mean of phi."""
    sets, gain, weights, covariance = work.sets, work.gain, work.weights, parameters.covariance
    location, scale = parameters.gain[0], parameters.gain[1]
    compute_gain_terms(layout, pattern, work.rows, sets, gain)
    if layout.shared_gain:
        for i in range(LANES):
            gain[OVERLAP, i] *= location
    else:
        for i in range(LANES):
            gain[OVERLAP, i] *= compute_mean_own_gain(gain[SLOPE, i], gain[CURVATURE, i], location, scale)
    second, mastered, every = 1.0 if layout.two_speeds else 0.0, layout.mastered[pattern], len(sets) - 1
    for i in range(LANES):
        on_all = sets[every, PRECISION, i], sets[every, WEIGHTED_RESIDUAL, i]
        on_mastered = sets[mastered, PRECISION, i], sets[mastered, WEIGHTED_RESIDUAL, i]
        speed[i] += weights[pattern, i] * compute_mean_speed(
            covariance, second, on_all, on_mastered, gain[OVERLAP, i]
        )


@njit_inline
def compute_mean_own_gain(slope: float, curvature: float, location: float, scale: float) -> float:
    """The posterior mean of phi. The parameters are those of `integrate_own_gain`."""
    prior = 1 / (scale * scale)
    deviation = 1 / math.sqrt(curvature + prior)
    z = (slope + location * prior) * deviation
    hazard = _INVERSE_ROOT_TAU * approximate_exp(-0.5 * z * max(z, 0.0)) / compute_mills_factor(z)
    return (z + hazard) * deviation


@njit_inline
def compute_mean_speed(
    covariance: Floats,
    second: float,
    on_all: tuple[float, float],
    on_mastered: tuple[float, float],
    gained: float,
) -> float:
    """The posterior mean of tau0 under one pattern. See `integrate_speeds` for `covariance` and `second`.

    `on_all` and `on_mastered` are the sums of a² and a² y over those items, and `gained` is that of a² G phi.
    """
    variance0, variance1, tilt, _ = compute_speed_posterior(covariance, on_all[0], second * on_mastered[0])
    residual = on_all[1] - gained
    tau1 = variance1 * (second * (on_mastered[1] - gained) - tilt * residual)
    return residual * variance0 - tilt * tau1
