"""Draws of each student's pattern and speeds, and the parameters' sufficient statistics."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from masterymap.inference.fluency.layout import LANES, FluencyLayout, FluencyWorkspace, ResponseBlocks
from masterymap.inference.fluency.likelihood import (
    MEAN,
    PRECISION,
    VARIANCE,
    WEIGHTED_RESIDUAL,
    compute_speed_posterior,
)
from masterymap.models.fluency import FluencyParameters
from masterymap.numerics.arrays import Floats, Integers
from masterymap.numerics.jit import njit_internal

# In `SufficientStatistics.speed`, over the students who have a time.
TIMED, TAU0, TAU1, TAU00, TAU01, TAU11 = range(6)


class FluencyLatents(NamedTuple):
    pattern: Integers
    slope: Floats
    curvature: Floats
    """Given the pattern, phi has the likelihood exp(slope phi - curvature phi² / 2)."""
    phi: Floats
    """0 where no time bears on it."""
    tau: Floats
    """Students × 2."""
    sums: Floats
    """Students × 5: a² and a² y over all items, the same over mastered items, and a² G."""


class SufficientStatistics(NamedTuple):
    patterns: Floats
    speed: Floats
    responses: Floats
    """Steps × eta × (incorrect, correct)."""
    times: Floats
    """Items × the count, sum and sum of squares of log time + speed - gamma."""


def allocate_latents(data: ResponseBlocks) -> FluencyLatents:
    size = len(data.steps) * LANES
    slope, curvature, phi = np.zeros((3, size))
    return FluencyLatents(
        np.zeros(size, np.int64), slope, curvature, phi, np.zeros((size, 2)), np.zeros((size, 5))
    )


def allocate_statistics(layout: FluencyLayout) -> SufficientStatistics:
    shapes = [(len(layout.gain),), (6,), (len(layout.step_row), 3, 2), (len(layout.item_row), 3)]
    return SufficientStatistics(*(np.zeros(shape) for shape in shapes))


@njit_internal
def draw_patterns(block: int, work: FluencyWorkspace, latents: FluencyLatents, rng: Generator) -> None:
    weights, remaining, passed = work.weights, work.gain[0], work.gain[1]
    for i in range(LANES):
        remaining[i], passed[i] = rng.random() * work.total[i], 0.0
    for pattern in range(len(weights) - 1):
        for i in range(LANES):
            remaining[i] -= weights[pattern, i]
            passed[i] += 1.0 if remaining[i] > 0 else 0.0
    for i in range(LANES):
        latents.pattern[block * LANES + i] = int(passed[i])


@njit_internal
def collect_speed_terms(
    layout: FluencyLayout,
    first: int,
    size: int,
    work: FluencyWorkspace,
    latents: FluencyLatents,
    counts: Floats,
) -> None:
    """Count the patterns drawn, and keep what each student's gain and speeds will be drawn from."""
    rows, sets, every = work.rows, work.sets, len(work.sets) - 1
    second, sums = 1.0 if layout.two_speeds else 0.0, latents.sums
    for i in range(size):
        student = first + i
        pattern = latents.pattern[student]
        mastered = layout.mastered[pattern]
        counts[pattern] += 1
        overlap = curvature = slope = 0.0
        for row in range(len(rows)):
            fraction = layout.gain[pattern, row]
            overlap += fraction * rows[row, PRECISION, i]
            curvature += fraction * fraction * rows[row, PRECISION, i]
            slope += fraction * rows[row, WEIGHTED_RESIDUAL, i]
        latents.curvature[student] = curvature - overlap * overlap * sets[mastered, VARIANCE, i]
        latents.slope[student] = slope - overlap * sets[mastered, MEAN, i]
        sums[student, 0], sums[student, 1] = sets[every, PRECISION, i], sets[every, WEIGHTED_RESIDUAL, i]
        sums[student, 2] = second * sets[mastered, PRECISION, i]
        sums[student, 3] = second * sets[mastered, WEIGHTED_RESIDUAL, i]
        sums[student, 4] = overlap


@njit_internal
def draw_speeds(
    layout: FluencyLayout, covariance: Floats, latents: FluencyLatents, speed: Floats, rng: Generator
) -> None:
    """Each tau given the pattern and phi. A student without times is left out, as if integrated out."""
    sums = latents.sums
    for student in range(len(sums)):
        if sums[student, 0] == 0:
            continue
        variance0, variance1, tilt, _ = compute_speed_posterior(
            covariance, sums[student, 0], sums[student, 2]
        )
        gained = latents.phi[student] * sums[student, 4]
        residual, tau1 = sums[student, 1] - gained, 0.0
        if layout.two_speeds:
            remainder = sums[student, 3] - gained - tilt * residual
            tau1 = remainder * variance1 + math.sqrt(variance1) * rng.standard_normal()
        tau0 = residual * variance0 - tilt * tau1 + math.sqrt(variance0) * rng.standard_normal()
        latents.tau[student, 0], latents.tau[student, 1] = tau0, tau1
        speed[TIMED] += 1
        speed[TAU0] += tau0
        speed[TAU1] += tau1
        speed[TAU00] += tau0 * tau0
        speed[TAU01] += tau0 * tau1
        speed[TAU11] += tau1 * tau1


@njit_internal
def fill_row_effects(layout: FluencyLayout, block: int, latents: FluencyLatents, rows: Floats) -> None:
    """Fill `rows` for `accumulate_item_statistics`, from the patterns and speeds of `block`."""
    for i in range(LANES):
        student = block * LANES + i
        pattern, phi = latents.pattern[student], latents.phi[student]
        tau0, tau1 = latents.tau[student, 0], latents.tau[student, 1]
        for row in range(len(rows)):
            mastered = min(layout.eta[pattern, row], 1.0)
            rows[row, 0, i] = tau0 + tau1 * mastered + phi * layout.gain[pattern, row]
            rows[row, 1, i], rows[row, 2, i] = mastered, layout.eta[pattern, row] - mastered


@njit_internal
def accumulate_item_statistics(
    layout: FluencyLayout,
    data: ResponseBlocks,
    block: int,
    parameters: FluencyParameters,
    rows: Floats,
    statistics: SufficientStatistics,
) -> None:
    """Add a block's responses and times to `statistics`. `rows` holds the speed, [eta ≥ 1] and [eta = 2]."""
    log_times, steps = data.log_times, data.steps
    for item in range(len(layout.item_row)):
        row, gamma = layout.item_row[item], parameters.gamma[item]
        count = total = squares = 0.0
        for i in range(LANES):
            residual = log_times[block, item, i] + rows[row, 0, i] - gamma
            count += 0.0 if math.isnan(residual) else 1.0
            residual = 0.0 if math.isnan(residual) else residual
            total += residual
            squares += residual * residual
        statistics.times[item, 0] += count
        statistics.times[item, 1] += total
        statistics.times[item, 2] += squares
    for step in range(len(layout.step_row)):
        row = layout.step_row[step]
        for response in range(2):
            all_count = mastered_count = fluent = 0.0
            for i in range(LANES):
                matches = 1.0 if steps[block, step, i] == response else 0.0
                all_count += matches
                mastered_count += matches * rows[row, 1, i]
                fluent += matches * rows[row, 2, i]
            statistics.responses[step, 0, response] += all_count - mastered_count
            statistics.responses[step, 1, response] += mastered_count - fluent
            statistics.responses[step, 2, response] += fluent
