"""The peer for benchmarks/fluency.py: Wang & Chen's plain Gibbs sweep for model 1, compiled.

Each pattern is drawn given the student's speed and gain, and nothing is shifted. It has our priors and our
draws of the item parameters, and it sums items by Q-matrix row, so only the scheme differs.
"""

import math

import numba
import numpy as np

from masterymap.inference.fluency.accuracy import allocate_accuracy_workspace, draw_accuracy
from masterymap.inference.fluency.gains import draw_positive_normal, update_gain_distribution
from masterymap.inference.fluency.layout import build_layout
from masterymap.inference.fluency.structure import draw_saturated_shares
from masterymap.inference.fluency.updates import (
    VARIANCE_SCALE,
    VARIANCE_SHAPE,
    draw_time_parameters,
)
from masterymap.models.fluency import FluencyParameters

compiled = numba.njit(fastmath=True, error_model="numpy")


def plain_chain(model, answers, warm_up, draws, thin, rng):
    """Draws × `model.names`, from the paper's starting values. The data must be complete."""
    layout, (students, items) = build_layout(model), answers.steps.shape
    state = model.unpack(model.draw_example_values(rng))
    state.passing[:, 0] = rng.uniform(0.1, 0.3, items)
    state.passing[:, 1:] = np.sort(rng.uniform(0.7, 0.9, (items, 2)))
    state.a[:], state.gamma[:] = rng.uniform(2, 4, items), rng.normal(3.45, 0.5, items)
    state.covariance[0] = rng.uniform(1, 1.5)
    latent = np.zeros(students), rng.random(students)
    data = layout.item_row, layout.eta.astype(np.int64), answers.steps, np.log(answers.seconds)
    accuracy = layout.anchors, allocate_accuracy_workspace(items)
    _run_sweeps(warm_up, data, state, latent, accuracy, rng)
    kept = []
    for _ in range(draws):
        _run_sweeps(thin, data, state, latent, accuracy, rng)
        kept.append([field.copy() for field in state])
    return model.pack(FluencyParameters(*map(np.array, zip(*kept, strict=True))))


@compiled
def _run_sweeps(count, data, state, latent, accuracy, rng):

    tau, phi = latent
    for _ in range(count):
        counts, answers, times = _draw_students(data, state, tau, phi, rng)
        update_gain_distribution(float(len(phi)), phi.sum(), (phi * phi).sum(), state.gain, rng)
        shape = VARIANCE_SHAPE + len(tau) / 2
        state.covariance[0] = (VARIANCE_SCALE + (tau * tau).sum() / 2) / rng.standard_gamma(shape)
        draw_saturated_shares(counts, state.shares, rng)
        state.structure[:] = state.shares
        draw_accuracy(answers, accuracy[0], state.passing, accuracy[1], rng)
        draw_time_parameters(times, state.a, state.gamma, rng)


@compiled
def _draw_students(data, state, tau, phi, rng):
    item_row, eta, steps, log_times = data
    (patterns, rows), items = eta.shape, len(item_row)
    counts, answers, times = np.zeros(patterns), np.zeros((items, 3, 2)), np.zeros((items, 3))
    log_chance = np.log(np.stack((1 - state.passing, state.passing)))
    precision, log_shares, gamma = state.a**2, np.log(state.shares), state.gamma
    by_row, weights, prior = np.empty((rows, 3)), np.empty(patterns), 1 / state.gain[1] ** 2
    whole = precision.sum() + 1 / state.covariance[0]
    for i in range(len(steps)):
        by_row[:] = 0
        for j in range(items):
            for level in range(3):
                by_row[item_row[j], level] += log_chance[steps[i, j], j, level]
            lead = gamma[j] - log_times[i, j] - tau[i]
            by_row[item_row[j], 2] += precision[j] * phi[i] * (lead - phi[i] / 2)
        pattern = _draw_pattern(by_row, eta, log_shares, weights, rng)
        counts[pattern] += 1
        lead = fluent_lead = fluent = 0.0
        for j in range(items):
            shown, part = eta[pattern, item_row[j]] == 2, precision[j] * (gamma[j] - log_times[i, j])
            lead, fluent_lead, fluent = lead + part, fluent_lead + shown * part, fluent + shown * precision[j]
        tau[i] = (lead - phi[i] * fluent) / whole + rng.standard_normal() / math.sqrt(whole)
        variance = 1 / (fluent + prior)
        mean = (fluent_lead - tau[i] * fluent + state.gain[0] * prior) * variance
        phi[i] = draw_positive_normal(mean, math.sqrt(variance), rng)
        for j in range(items):
            level = eta[pattern, item_row[j]]
            residual = log_times[i, j] + tau[i] + phi[i] * (level == 2) - gamma[j]
            answers[j, level, steps[i, j]] += 1
            times[j, 0] += 1
            times[j, 1] += residual
            times[j, 2] += residual * residual
    return counts, answers, times


@numba.njit(fastmath=True, inline="always")
def _draw_pattern(by_row, eta, log_shares, weights, rng):
    peak, total = -1e300, 0.0
    for pattern in range(len(weights)):
        score = log_shares[pattern]
        for row in range(len(by_row)):
            score += by_row[row, eta[pattern, row]]
        weights[pattern], peak = score, max(peak, score)
    for pattern in range(len(weights)):
        total += math.exp(weights[pattern] - peak)
        weights[pattern] = total
    return np.searchsorted(weights, rng.random() * total)
