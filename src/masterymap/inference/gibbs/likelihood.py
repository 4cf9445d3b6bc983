"""What one tile's responses say about its students."""

import math
from typing import Any

import numpy as np

from masterymap.inference.gibbs.arithmetic import MAX_PROBABILITY, MIN_PROBABILITY, ONE, ZERO
from masterymap.inference.gibbs.layout import (
    LANES,
    MAX_UNSCALED_STEPS,
    PENALTIES_PER_PASS,
    RESCALE_FACTOR,
    STEPS_PER_PASS,
    GibbsLatents,
    GibbsLayout,
    ResponseTiles,
    TileWorkspace,
)
from masterymap.models.fusion import SCALING
from masterymap.numerics.arrays import Booleans, Floats, PatternCodes, Singles
from masterymap.numerics.jit import njit_internal, njit_without_refcounts

_MAX_ODDS, _MIN_ODDS = np.float32(1e24), np.float32(1e-24)
_MIN_PASS_PROBABILITY, _MIN_PRODUCT = np.float32(1e-9), np.float32(1e-37)
_ZERO_INT64: Any = np.int64(0)
"""Not a plain 0, for which Numba would compile each callee once more."""


Penalties = tuple[np.uint32, np.uint32, np.uint32, np.float32, np.float32, np.float32]


@njit_internal
def _load_penalties(layout: GibbsLayout, values: Floats, step: int, slot: int) -> Penalties:
    """What three slots need, and their penalties."""
    required_traits, indexes = layout.required_traits[step], layout.r_star[step]
    r0, r1, r2 = values[indexes[slot]], values[indexes[slot + 1]], values[indexes[slot + 2]]
    return (
        required_traits[slot],
        required_traits[slot + 1],
        required_traits[slot + 2],
        np.float32(r0),
        np.float32(r1),
        np.float32(r2),
    )


@njit_internal
def _apply_penalties(probability: np.float32, ready: int, penalties: Penalties) -> np.float32:
    need0, need1, need2, r0, r1, r2 = penalties
    probability *= r0 if np.uint32(~ready & need0) else ONE
    probability *= r1 if np.uint32(~ready & need1) else ONE
    probability *= r2 if np.uint32(~ready & need2) else ONE
    return min(max(probability, _MIN_PASS_PROBABILITY), MAX_PROBABILITY)


@njit_internal
def _update_odds(
    odds: np.float32, answer: int, with_skill: np.float32, without_skill: np.float32, divisor: np.float32
) -> np.float32:
    """`odds` after `answer`, correct with probability `with_skill` or `without_skill` / `divisor`."""
    above, below = (
        (with_skill, without_skill) if answer > 0 else (divisor - with_skill, divisor - without_skill)
    )
    return odds if answer < 0 else min(max(odds * above / below, _MIN_ODDS), _MAX_ODDS)


@njit_internal
def compute_residual_difficulty(layout: GibbsLayout, values: Floats, step: int) -> float:
    """Residual ability divides a step's probability by 1 + difficulty × ease."""
    return math.exp(-SCALING * values[layout.c[step]]) if len(layout.theta) > 1 else 0.0


@njit_internal
def _compute_other_strategy(layout: GibbsLayout, values: Floats, step: int) -> tuple[np.float32, np.float32]:
    """In the unified model: the probability of another strategy, and that strategy's difficulty."""
    return np.float32(1 - values[layout.d[step]]), np.float32(math.exp(SCALING * values[layout.b[step]]))


@njit_without_refcounts
def compute_reduced_probability(
    layout: GibbsLayout, values: Floats, step: int, ready: PatternCodes, on: int, off: int, out: Singles
) -> None:
    """The probability of passing but for residual ability, with the traits `on` ready and those `off` not."""
    top = np.float32(values[layout.pi_star[step]])
    for slot in range(0, max(layout.width[step], 1), PENALTIES_PER_PASS):
        penalties = _load_penalties(layout, values, step, slot)
        for lane in range(LANES):
            out[lane] = _apply_penalties(out[lane] if slot else top, ready[lane] & ~off | on, penalties)


@njit_without_refcounts
def compute_attribute_conditional(
    layout: GibbsLayout,
    values: Floats,
    tiles: ResponseTiles,
    tile: int,
    skill: int,
    students: GibbsLatents,
    workspace: TileWorkspace,
) -> None:
    """Set the tile's `evidence` on one trait, given each student's other traits and residual ability."""
    ready, ease, evidence = students.ready[tile], students.ease[tile], students.evidence[tile, skill]
    with_skill, without_skill, odds = workspace.with_skill, workspace.without_skill, workspace.odds
    bit = 1 << skill
    for lane in range(LANES):
        odds[lane] = ONE
    for step in layout.skill_steps[skill]:
        if step < 0:
            break
        if not tiles.seen[tile, step]:
            continue
        answers, sole_penalty = tiles.answers[tile, step], layout.sole_penalty[skill, step]
        difficulty = np.float32(compute_residual_difficulty(layout, values, step))
        penalty = max(np.float32(values[sole_penalty]), MIN_PROBABILITY) if sole_penalty >= 0 else ONE
        if sole_penalty >= 0 and layout.width[step] <= PENALTIES_PER_PASS and not len(layout.d):
            # The usual case, in one pass.
            top, penalties = (
                np.float32(values[layout.pi_star[step]]),
                _load_penalties(layout, values, step, _ZERO_INT64),
            )
            for lane in range(LANES):
                probability, divisor = (
                    _apply_penalties(top, ready[lane] | bit, penalties),
                    ONE + difficulty * ease[lane],
                )
                odds[lane] = _update_odds(
                    odds[lane], answers[lane], probability, probability * penalty, divisor
                )
            continue
        compute_reduced_probability(layout, values, step, ready, bit, _ZERO_INT64, with_skill)
        if sole_penalty < 0:
            compute_reduced_probability(layout, values, step, ready, _ZERO_INT64, bit, without_skill)
        without = without_skill if sole_penalty < 0 else with_skill
        if len(layout.d):
            share, other_difficulty = _compute_other_strategy(layout, values, step)
            for lane in range(LANES):
                divisor = ONE + difficulty * ease[lane]
                other, limit = (
                    share * divisor / (ONE + other_difficulty * ease[lane]),
                    MAX_PROBABILITY * divisor,
                )
                above = min((ONE - share) * with_skill[lane] + other, limit)
                below = min((ONE - share) * without[lane] * penalty + other, limit)
                odds[lane] = _update_odds(odds[lane], answers[lane], above, below, divisor)
            continue
        for lane in range(LANES):
            divisor = ONE + difficulty * ease[lane]
            odds[lane] = _update_odds(
                odds[lane], answers[lane], with_skill[lane], without[lane] * penalty, divisor
            )
    for lane in range(LANES):
        evidence[lane] = min(odds[lane] / (ONE + odds[lane]), ONE)


@njit_internal
def _rescale_likelihood(likelihood: Floats, rescale_counts: Floats) -> None:
    for lane in range(LANES):
        maximum = 0.0
        for node in range(len(likelihood)):
            maximum = max(maximum, likelihood[node, lane])
        if maximum < 1 / RESCALE_FACTOR:
            rescale_counts[lane] += 1
            for node in range(len(likelihood)):
                likelihood[node, lane] *= RESCALE_FACTOR


@njit_internal
def _multiply_pending_steps(layout: GibbsLayout, workspace: TileWorkspace) -> None:
    """Multiply `workspace.likelihood` by the probabilities of the four responses that wait in `workspace`."""
    base, signed, difficulty = workspace.base, workspace.signed, workspace.difficulty
    for node in range(len(layout.theta)):
        ease, likelihood = layout.ease[node], workspace.likelihood[node]
        p0, p1 = ONE / (ONE + difficulty[0] * ease), ONE / (ONE + difficulty[1] * ease)
        p2, p3 = ONE / (ONE + difficulty[2] * ease), ONE / (ONE + difficulty[3] * ease)
        if len(layout.d):
            sign, other = workspace.sign, workspace.other_strategy
            o0, o1 = other[0, 0] / (ONE + other[0, 1] * ease), other[1, 0] / (ONE + other[1, 1] * ease)
            o2, o3 = other[2, 0] / (ONE + other[2, 1] * ease), other[3, 0] / (ONE + other[3, 1] * ease)
            p0, p1 = p0 * (ONE - other[0, 0]), p1 * (ONE - other[1, 0])
            p2, p3 = p2 * (ONE - other[2, 0]), p3 * (ONE - other[3, 0])
            for lane in range(LANES):
                product = base[0, lane] + signed[0, lane] * p0 + sign[0, lane] * o0
                product *= base[1, lane] + signed[1, lane] * p1 + sign[1, lane] * o1
                product *= base[2, lane] + signed[2, lane] * p2 + sign[2, lane] * o2
                product *= base[3, lane] + signed[3, lane] * p3 + sign[3, lane] * o3
                likelihood[lane] *= max(product, _MIN_PRODUCT)
            continue
        for lane in range(LANES):
            product = (base[0, lane] + signed[0, lane] * p0) * (base[1, lane] + signed[1, lane] * p1)
            product *= (base[2, lane] + signed[2, lane] * p2) * (base[3, lane] + signed[3, lane] * p3)
            likelihood[lane] *= max(product, _MIN_PRODUCT)


@njit_without_refcounts
def compute_likelihoods(
    layout: GibbsLayout,
    values: Floats,
    tiles: ResponseTiles,
    tile: int,
    steps: Booleans,
    ready: PatternCodes,
    workspace: TileWorkspace,
) -> None:
    """Set `workspace.likelihood`: that of the responses to `steps`, at each node of residual ability."""
    counted = 0
    for node in range(len(layout.theta)):
        for lane in range(LANES):
            workspace.likelihood[node, lane], workspace.rescale_counts[lane] = 1.0, 0.0
    for step in range(len(layout.width)):
        if not (steps[step] and tiles.seen[tile, step]):
            continue
        index = counted % STEPS_PER_PASS
        base, signed, answers = workspace.base[index], workspace.signed[index], tiles.answers[tile, step]
        workspace.difficulty[index] = compute_residual_difficulty(layout, values, step)
        compute_reduced_probability(layout, values, step, ready, _ZERO_INT64, _ZERO_INT64, signed)
        for lane in range(LANES):
            base[lane] = ZERO if answers[lane] > 0 else ONE
            signed[lane] *= ONE if answers[lane] > 0 else -ONE if answers[lane] == 0 else ZERO
        if len(layout.d):
            other = workspace.other_strategy[index]
            other[0], other[1] = _compute_other_strategy(layout, values, step)
            for lane in range(LANES):
                workspace.sign[index, lane] = (
                    ONE if answers[lane] > 0 else -ONE if answers[lane] == 0 else ZERO
                )
        counted += 1
        if counted % STEPS_PER_PASS == 0:
            _multiply_pending_steps(layout, workspace)
        if counted > MAX_UNSCALED_STEPS and counted % (2 * STEPS_PER_PASS) == 0:
            _rescale_likelihood(workspace.likelihood, workspace.rescale_counts)
    if counted % STEPS_PER_PASS:
        for index in range(counted % STEPS_PER_PASS, STEPS_PER_PASS):
            for lane in range(LANES):
                workspace.base[index, lane], workspace.signed[index, lane] = ONE, ZERO
                workspace.sign[index, lane] = ZERO
        _multiply_pending_steps(layout, workspace)
