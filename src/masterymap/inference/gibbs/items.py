"""Item parameters given the students, by slice sampling on the counts (Neal 2003)."""

import math

import numpy as np

from masterymap.inference.gibbs.counts import CountWorkspace, ResponseBitsets, count_step, pack_students
from masterymap.inference.gibbs.layout import GibbsLatents, GibbsLayout, ResponseTiles
from masterymap.inference.gibbs.likelihood import compute_residual_difficulty
from masterymap.models.fusion import MAX_COMPLETENESS, SCALING
from masterymap.numerics.arrays import Floats
from masterymap.numerics.elementary import approximate_log
from masterymap.numerics.jit import njit_internal, njit_without_refcounts
from masterymap.numerics.special import normal_cdf, normal_pdf

BOUND_MARGIN = 1e-7
"""No parameter comes nearer than this to its bounds."""
C, PI_STAR = -2, -1
"""Slots of a step's other parameters, before those of its `r_star`."""
FULL_RANGE_FRACTION = 0.15
"""The share of slices that start from the parameter's whole range."""


@njit_internal
def _list_incorrect_groups(
    layout: GibbsLayout, step: int, slot: int, values: Floats, count_workspace: CountWorkspace
) -> tuple[int, int]:
    """List the slot's groups that have incorrect responses, and count the correct ones in all of them."""
    counts, incorrect_groups, group_count, correct = (
        count_workspace.counts,
        count_workspace.incorrect_groups,
        0,
        0,
    )
    count_workspace.by_node.fill(0.0)
    for group in range(1 << layout.width[step]):
        if slot >= 0 and not group >> slot & 1:
            continue
        probability, unmastered, other = values[layout.pi_star[step]], group, 0
        while unmastered:
            probability *= values[layout.r_star[step, other]] if unmastered & 1 else 1.0
            unmastered, other = unmastered >> 1, other + 1
        for node in range(len(layout.theta)):
            correct += counts[group, node, 2]
            count_workspace.by_node[node] += counts[group, node, 2]
            incorrect_groups[0, group_count], incorrect_groups[1, group_count] = (
                counts[group, node, 1],
                probability,
            )
            incorrect_groups[2, group_count] = layout.ease[node]
            group_count += counts[group, node, 1] > 0
    return group_count, correct


@njit_internal
def _sum_incorrect_log_likelihood(
    scale: float, difficulty: float, group_count: int, count_workspace: CountWorkspace
) -> float:
    """Their log-likelihood, with the listed groups' probabilities times `scale`."""
    total, incorrect, probability, ease = (
        0.0,
        count_workspace.incorrect_groups[0],
        count_workspace.incorrect_groups[1],
        count_workspace.incorrect_groups[2],
    )
    for row in range(group_count):
        total += incorrect[row] * approximate_log(1 - scale * probability[row] / (1 + difficulty * ease[row]))
    return total


@njit_internal
def _sum_correct_log_likelihood(
    layout: GibbsLayout, difficulty: float, count_workspace: CountWorkspace
) -> float:
    """The residual's part in their log-likelihood."""
    total = 0.0
    for node in range(len(layout.theta)):
        total -= count_workspace.by_node[node] * approximate_log(1 + difficulty * layout.ease[node])
    return total


@njit_internal
def compute_probit(share: float) -> float:
    """The normal quantile of `share`, by Newton's method on the log of the tail, which is concave."""
    tail = min(share, 1 - share)
    probit = -math.sqrt(-2 * math.log(2 * tail))
    for _ in range(5):
        probit -= math.log(normal_cdf(probit) / tail) * normal_cdf(probit) / normal_pdf(probit)
    return math.copysign(probit, share - 0.5)


@njit_without_refcounts
def compute_log_prior(prior: Floats, share: float) -> float:
    """Of an item parameter at this share of its range."""
    if prior[0] == 0 and prior[1] == 1:
        return 0.0
    probit = compute_probit(share)
    return 0.5 * (probit**2 - ((probit - prior[0]) / prior[1]) ** 2)


@njit_without_refcounts
def _slice_sample_parameter(
    layout: GibbsLayout,
    step: int,
    slot: int,
    values: Floats,
    count_workspace: CountWorkspace,
    power: float,
    rng: np.random.Generator,
) -> None:
    """Draw one parameter. The data tie `pi_star` to `c`, so both move, to keep a master's probability."""
    pi_star = layout.pi_star[step]
    index = layout.c[step] if slot == C else pi_star if slot == PI_STAR else layout.r_star[step, slot]
    group_count, correct = _list_incorrect_groups(layout, step, slot, values, count_workspace)
    top, width = (MAX_COMPLETENESS, 6.0) if slot == C else (1.0, 3.0)
    window = (
        top if rng.random() < FULL_RANGE_FRACTION else top * min(1.0, width / math.sqrt(1 + power * correct))
    )
    start = value = values[index]
    low = start - window * rng.random()
    low, high = max(low, BOUND_MARGIN), min(low + window, top - BOUND_MARGIN)
    level, scale = np.inf, 1.0
    difficulty = first = compute_residual_difficulty(layout, values, step)
    for attempt in range(100):
        scale, density = value / start, 0.0
        if slot == C:
            difficulty = first if attempt == 0 else math.exp(-SCALING * value)
            scale = 1.0 if attempt == 0 else (1 + difficulty) / (1 + first)
            density = _sum_correct_log_likelihood(layout, difficulty, count_workspace) + math.log(
                scale
            )  # With the Jacobian.
        if slot != C or scale == 1 or values[pi_star] * scale < 1 - BOUND_MARGIN:
            density += correct * math.log(scale) + _sum_incorrect_log_likelihood(
                scale, difficulty, group_count, count_workspace
            )
            density *= power
            density += compute_log_prior(layout.prior[index], value / top)
            if slot == C:
                density += compute_log_prior(layout.prior[pi_star], values[pi_star] * scale)
            if density > level:
                break
        if attempt == 0:
            level = density + math.log(1 - rng.random())
        elif value < start:
            low = value
        else:
            high = value
        value = start if attempt >= 98 else low + (high - low) * rng.random()
    values[index] = value
    if slot == C:
        values[pi_star] *= scale


@njit_without_refcounts
def draw_item_parameters(
    layout: GibbsLayout,
    values: Floats,
    tiles: ResponseTiles,
    bits: ResponseBitsets,
    students: GibbsLatents,
    count_workspace: CountWorkspace,
    power: float,
    rng: np.random.Generator,
) -> None:
    """Draw every step's parameters, with the likelihood raised to `power`."""
    pack_students(students, count_workspace)
    for step in range(len(layout.width)):
        count_step(layout, step, tiles, bits, students, count_workspace)
        for slot in range(C if len(layout.theta) > 1 else PI_STAR, layout.width[step]):
            _slice_sample_parameter(layout, step, slot, values, count_workspace, power, rng)
