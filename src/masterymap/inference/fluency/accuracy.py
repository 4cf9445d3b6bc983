"""Draws of each step's three probabilities of passing, under a prior that pools the steps.

A step has three *coordinates*: the logit at level 1, and the logs of the logit's two rises, from level 0 to 1
and from 1 to 2. Each is normal over the steps, with a normal-inverse-gamma mean and variance. Under
independent flat priors, every step's sampling noise passes for a real difference between levels, and the
model claims more accuracy than it has. An anchor step has a normal prior on its three logits instead.

The prior is truncated to a positive *balance*: the sum over steps of log(first rise / second rise). Level 1
means accurate but slow, and without that bound an empty level 1 could take the place of level 0.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit

from masterymap.models.fluency import FluencyModel
from masterymap.numerics.arrays import Floats
from masterymap.numerics.elementary import accept_metropolis
from masterymap.numerics.jit import njit_internal, njit_without_refcounts

HYPERPRIOR_MEANS = (1.3, 0.9, -0.35)
HYPERPRIOR_WEIGHT, HYPERPRIOR_SHAPE, HYPERPRIOR_SCALE = 0.1, 1.5, 0.1
"""A coordinate's variance is inverse gamma, and its mean has that variance over HYPERPRIOR_WEIGHT."""
MAX_LOGIT, MIN_RISE = 12.0, 1e-4
"""The joint prior is truncated to these bounds, within which the probabilities stay distinct."""
_GROUP_MOVES = 3
_MEAN, _SD = range(2)


class AccuracyWorkspace(NamedTuple):
    logits: Floats
    """Steps × 3."""
    proposed: Floats
    log_likelihood: Floats
    """Steps × 3, at `logits`."""
    proposed_log_likelihood: Floats
    hyperparameters: Floats
    """Coordinates × (mean, SD)."""
    balance: Floats
    """One entry, at `logits`."""


def allocate_accuracy_workspace(step_count: int) -> AccuracyWorkspace:
    """The workspace of `draw_accuracy` for `step_count` steps."""
    logits, proposed, log_likelihood, proposed_log_likelihood = np.zeros((4, step_count, 3))
    return AccuracyWorkspace(
        logits, proposed, log_likelihood, proposed_log_likelihood, np.zeros((3, 2)), np.zeros(1)
    )


def build_anchor_priors(model: FluencyModel) -> Floats:
    """Steps × levels × (mean, precision) of the logits of the anchors of `model`, and 0 for other steps."""
    priors = np.zeros((len(model.design.steps), 3, 2))
    for step, draws in model.anchor_draws.items():
        logits = logit(draws) * [1, -1, -1]
        priors[step] = np.column_stack([logits.mean(axis=0), 1 / np.maximum(logits.var(axis=0), 1e-6)])
    return priors


def move_upper_levels(
    passing: Floats, anchors: Floats, factor: float, slow_share: Floats, new_slow_share: Floats
) -> tuple[Floats, float]:
    """`passing` with each pooled step's second rise multiplied by `factor`, and its masters' mean logit kept.

    A step's masters are at level 1 with probability `slow_share`, and afterwards `new_slow_share`.
    Returns it with the log of its prior ratio and Jacobian, under `anchors` from `build_anchor_priors`.
    """
    logits, pooled = logit(passing), anchors[:, 0, 1] == 0
    rise = pooled * (logits[:, 2] - logits[:, 1])
    shift = (factor * new_slow_share - slow_share) * rise
    proposed = logits + np.column_stack([np.zeros(len(rise)), shift - (factor - 1) * rise, shift])
    rises, proposed_rises = np.diff(logits), np.diff(proposed)
    in_bounds = proposed_rises.min() > MIN_RISE and np.abs(proposed).max() < MAX_LOGIT
    if not in_bounds or np.log(proposed_rises[:, 0] / proposed_rises[:, 1]).sum() <= 0:
        return passing, -math.inf
    log_ratio = np.log(rises[:, 0] / proposed_rises[:, 0]).sum()
    for coordinate in range(3):
        count, _, scale = _summarize_coordinate(coordinate, anchors, logits)
        proposed_scale = _summarize_coordinate(coordinate, anchors, proposed)[2]
        log_ratio -= (HYPERPRIOR_SHAPE + 0.5 * count) * math.log(proposed_scale / scale)
    return expit(proposed), float(log_ratio)


@njit_internal
def draw_accuracy(
    counts: Floats, anchors: Floats, passing: Floats, work: AccuracyWorkspace, rng: Generator
) -> None:
    """Update steps × levels `passing`, given steps × levels × (incorrect, correct) `counts`.

    `anchors` is from `build_anchor_priors`. The hyperparameters are drawn afresh, so they are not part of the
    state.
    """
    for step in range(len(passing)):
        for level in range(3):
            value = math.log(passing[step, level] / (1 - passing[step, level]))
            if level:  # An EM step may have left two levels equal.
                value = max(value, work.logits[step, level - 1] + 0.5 * MIN_RISE)
            work.logits[step, level] = value
            work.log_likelihood[step, level] = _compute_log_likelihood(counts[step, level], value)
    work.balance[0] = _sum_balances(work.logits)
    _move_middle_level(counts, anchors, work, rng)
    for coordinate in range(3):
        _draw_hyperparameters(coordinate, anchors, work, rng)
        for move in range(_GROUP_MOVES):
            _move_all_steps(coordinate, move == 1, counts, anchors, work, rng)
    for step in range(len(passing)):
        _move_step(step, counts[step], anchors[step], work, rng)
        for level in range(3):
            passing[step, level] = 1 / (1 + math.exp(-work.logits[step, level]))


@njit_internal
def _compute_log_likelihood(counts: Floats, value: float) -> float:
    return counts[1] * value - (counts[0] + counts[1]) * math.log(1 + math.exp(value))


@njit_internal
def _estimate_information(counts: Floats) -> float:
    return (counts[0] + 0.5) * (counts[1] + 0.5) / (counts[0] + counts[1] + 1)


@njit_internal
def _get_coordinate(logits: Floats, coordinate: int) -> float:
    return math.log(logits[coordinate] - logits[coordinate - 1]) if coordinate else logits[1]


@njit_internal
def _is_in_bounds(logits: Floats) -> bool:
    ordered = min(logits[1] - logits[0], logits[2] - logits[1]) > MIN_RISE
    return ordered and logits[0] > -MAX_LOGIT and logits[2] < MAX_LOGIT


@njit_internal
def _compute_balance(logits: Floats) -> float:
    return math.log((logits[1] - logits[0]) / (logits[2] - logits[1]))


@njit_internal
def _sum_balances(logits: Floats) -> float:
    total = 0.0
    for step in range(len(logits)):
        total += _compute_balance(logits[step])
    return total


@njit_internal
def _accept_balance(balance: float, work: AccuracyWorkspace) -> bool:
    """Whether `balance` is allowed, in which case it is stored. A start below 0 may only rise."""
    if balance <= min(work.balance[0], 0.0):
        return False
    work.balance[0] = balance
    return True


@njit_without_refcounts
def _summarize_coordinate(coordinate: int, anchors: Floats, logits: Floats) -> tuple[float, float, float]:
    """The number of pooled steps, and the posterior's mean and inverse-gamma scale for the coordinate."""
    count = total = squares = 0.0
    for step in range(len(anchors)):
        if anchors[step, 0, 1] == 0:
            deviation = _get_coordinate(logits[step], coordinate) - HYPERPRIOR_MEANS[coordinate]
            count, total, squares = count + 1, total + deviation, squares + deviation * deviation
    shift = total / (HYPERPRIOR_WEIGHT + count)
    return count, HYPERPRIOR_MEANS[coordinate] + shift, HYPERPRIOR_SCALE + 0.5 * (squares - total * shift)


@njit_internal
def _move_middle_level(counts: Floats, anchors: Floats, work: AccuracyWorkspace, rng: Generator) -> None:
    """Shift every pooled step's balance with levels 0 and 2 fixed, for when level 1 has few students.

    The hyperparameters are integrated out. The Jacobian cancels that of the rises' logs.
    """
    factor, log_ratio = math.exp(30 ** -rng.random() * rng.standard_normal()), 0.0
    for step in range(len(counts)):
        logits, proposed = work.logits[step], work.proposed[step]
        lower, upper = (logits[1] - logits[0]) * factor, logits[2] - logits[1]
        middle = logits[0] + (logits[2] - logits[0]) * lower / (lower + upper)
        proposed[0], proposed[2] = logits[0], logits[2]
        proposed[1] = middle if anchors[step, 0, 1] == 0 else logits[1]
        if not _is_in_bounds(proposed):
            return
        work.proposed_log_likelihood[step, 1] = _compute_log_likelihood(counts[step, 1], proposed[1])
        log_ratio += work.proposed_log_likelihood[step, 1] - work.log_likelihood[step, 1]
    for coordinate in range(3):
        count, _, scale = _summarize_coordinate(coordinate, anchors, work.logits)
        proposed_scale = _summarize_coordinate(coordinate, anchors, work.proposed)[2]
        log_ratio -= (HYPERPRIOR_SHAPE + 0.5 * count) * math.log(proposed_scale / scale)
    if accept_metropolis(log_ratio, rng) and _accept_balance(_sum_balances(work.proposed), work):
        for step in range(len(counts)):
            work.logits[step, 1] = work.proposed[step, 1]
            work.log_likelihood[step, 1] = work.proposed_log_likelihood[step, 1]


@njit_internal
def _draw_hyperparameters(coordinate: int, anchors: Floats, work: AccuracyWorkspace, rng: Generator) -> None:
    count, center, scale = _summarize_coordinate(coordinate, anchors, work.logits)
    sd = math.sqrt(scale / rng.standard_gamma(HYPERPRIOR_SHAPE + 0.5 * count))
    mean = center + sd / math.sqrt(HYPERPRIOR_WEIGHT + count) * rng.standard_normal()
    work.hyperparameters[coordinate, _MEAN], work.hyperparameters[coordinate, _SD] = mean, sd


@njit_internal
def _compute_log_hyperprior(coordinate: int, mean: float, sd: float) -> float:
    """The density of the mean and the log of the SD."""
    scale = HYPERPRIOR_SCALE + 0.5 * HYPERPRIOR_WEIGHT * (mean - HYPERPRIOR_MEANS[coordinate]) ** 2
    return -(2 * HYPERPRIOR_SHAPE + 1) * math.log(sd) - scale / (sd * sd)


@njit_internal
def _move_all_steps(
    coordinate: int, rescale: bool, counts: Floats, anchors: Floats, work: AccuracyWorkspace, rng: Generator
) -> None:
    """Propose a new mean or SD with the standardized deviations fixed: tight pooling would pin them."""
    mean, sd = work.hyperparameters[coordinate, _MEAN], work.hyperparameters[coordinate, _SD]
    first, last = (0, 3) if coordinate == 0 else (0, 1) if coordinate == 1 else (2, 3)
    information = 1.0
    for step in range(len(counts)):
        information += _estimate_information(counts[step, last - 1])
    distance = 8 ** rng.random() / math.sqrt(information) * rng.standard_normal()
    new_mean, new_sd = (
        (mean, sd * math.exp(min(max(4 * distance, -2), 2))) if rescale else (mean + distance, sd)
    )
    log_ratio = _compute_log_hyperprior(coordinate, new_mean, new_sd) - _compute_log_hyperprior(
        coordinate, mean, sd
    )
    for step in range(len(counts)):
        logits, proposed, change = work.logits[step], work.proposed[step], 0.0
        if anchors[step, 0, 1] == 0:
            value = new_mean + (_get_coordinate(logits, coordinate) - mean) * new_sd / sd
            change = value if coordinate == 0 else logits[1] + (2 * coordinate - 3) * math.exp(value)
            change -= logits[1 if coordinate == 0 else first]
        for level in range(3):
            proposed[level] = logits[level] + (change if first <= level < last else 0.0)
        if not _is_in_bounds(proposed):
            return
        for level in range(first, last):
            work.proposed_log_likelihood[step, level] = _compute_log_likelihood(
                counts[step, level], proposed[level]
            )
            log_ratio += work.proposed_log_likelihood[step, level] - work.log_likelihood[step, level]
    if accept_metropolis(log_ratio, rng) and _accept_balance(_sum_balances(work.proposed), work):
        work.hyperparameters[coordinate, _MEAN], work.hyperparameters[coordinate, _SD] = new_mean, new_sd
        for step in range(len(counts)):
            _accept_proposal(step, first, last, work)


@njit_internal
def _accept_proposal(step: int, first: int, last: int, work: AccuracyWorkspace) -> None:
    for level in range(first, last):
        work.logits[step, level] = work.proposed[step, level]
        work.log_likelihood[step, level] = work.proposed_log_likelihood[step, level]


@njit_internal
def _compute_log_prior(logits: Floats, anchor: Floats, hyperparameters: Floats) -> float:
    """The density of one step's logits."""
    density = 0.0
    for index in range(3):
        if anchor[0, 1] > 0:
            density -= 0.5 * anchor[index, 1] * (logits[index] - anchor[index, 0]) ** 2
        else:
            value = _get_coordinate(logits, index)
            density -= 0.5 * ((value - hyperparameters[index, _MEAN]) / hyperparameters[index, _SD]) ** 2
            density -= value if index else 0.0
    return density


@njit_internal
def _move_step(step: int, counts: Floats, anchor: Floats, work: AccuracyWorkspace, rng: Generator) -> None:
    """Random-walk moves of each run of neighboring levels: where two are close, neither moves far alone."""
    logits, proposed, hyperparameters = work.logits[step], work.proposed[step], work.hyperparameters
    is_pooled, log_prior = anchor[0, 1] == 0, _compute_log_prior(logits, anchor, hyperparameters)
    lower_precision = (math.exp(-hyperparameters[1, _MEAN]) / hyperparameters[1, _SD]) ** 2
    upper_precision = (math.exp(-hyperparameters[2, _MEAN]) / hyperparameters[2, _SD]) ** 2
    for first in range(3):
        for last in range(first + 1, 4):
            precision = 0.0
            for level in range(first, last):
                precision += _estimate_information(counts[level]) + anchor[level, 1]
            if is_pooled:
                precision += (first <= 1 < last) / hyperparameters[0, _SD] ** 2
                precision += (first == 1 or last == 1) * lower_precision
                precision += (first == 2 or last == 2) * upper_precision
            # A bimodal proposal, so that few proposals are too short to matter.
            change = math.copysign(1.2 + 1.6 * rng.random(), rng.random() - 0.5) / math.sqrt(precision)
            for level in range(3):
                proposed[level] = logits[level] + (change if first <= level < last else 0.0)
            if not _is_in_bounds(proposed):
                continue
            proposed_log_prior = _compute_log_prior(proposed, anchor, hyperparameters)
            log_ratio = proposed_log_prior - log_prior
            for level in range(first, last):
                work.proposed_log_likelihood[step, level] = _compute_log_likelihood(
                    counts[level], proposed[level]
                )
                log_ratio += work.proposed_log_likelihood[step, level] - work.log_likelihood[step, level]
            if accept_metropolis(log_ratio, rng) and _accept_balance(
                work.balance[0] + _compute_balance(proposed) - _compute_balance(logits), work
            ):
                log_prior = proposed_log_prior
                _accept_proposal(step, first, last, work)
