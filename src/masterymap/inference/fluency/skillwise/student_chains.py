"""Each student's own chain under stored draws, from which come both scores and the marginal likelihood.

A chain's random numbers come from the student's responses, so a result does not depend on who else is scored.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from masterymap.inference.fluency.layout import (
    LANES,
    FluencyLayout,
    ResponseBlocks,
    build_blocks,
    build_layout,
)
from masterymap.inference.fluency.likelihood import compute_gain_log_normalizer, sum_rows
from masterymap.inference.fluency.posterior import compute_mean_own_gain, compute_mean_speed
from masterymap.inference.fluency.skillwise.conditionals import (
    CURRENT,
    GAIN_OVERLAP,
    MASTERED_PRECISION,
    MASTERED_RESIDUAL,
    SkillIndex,
    SkillwiseWorkspace,
    accumulate_factor_weights,
    allocate_skillwise_workspace,
    build_skill_index,
    integrate_candidate,
    load_levels,
    store_levels,
    sum_pattern,
    sweep_levels,
)
from masterymap.inference.gibbs.marginal import compute_log_mean
from masterymap.inference.posterior import PatternPosterior
from masterymap.models.fluency import FluencyModel, FluencyParameters
from masterymap.models.fluency_levels import Levels, tabulate_level_probabilities
from masterymap.numerics.arrays import Floats, Points, Singles
from masterymap.numerics.jit import map_in_threads, njit_without_refcounts

SCORING_DRAWS, SWEEPS_PER_DRAW = 64, 8
"""A student's sample has one pattern from each draw."""
_BURN_IN_SWEEPS, _PROPOSAL_SWEEPS = 16, 48
_SAMPLE_BUDGET = 200_000
"""Students × importance samples, within `_SAMPLE_RANGE` for each student."""
_SAMPLE_RANGE = (32, 256)
_MIN_PROPOSAL_PROBABILITY = 0.003


class ChainTotals(NamedTuple):
    """Sums over one block's sweeps. The last axis is the lanes."""

    mastery: Floats
    fluency: Floats
    speed: Floats
    conditionals: Floats
    """(Mostly slow, mostly fluent) × skills × levels: the traits' conditionals, by class of pattern."""


class _BlockChains:
    """The chains of the students of the block number `block` of `data`."""

    def __init__(self, layout: FluencyLayout, index: SkillIndex, data: ResponseBlocks, block: int) -> None:
        self.constants, self.work = (layout, index, data, block), allocate_skillwise_workspace(layout)
        self.levels = np.ones((layout.skill_count, LANES), np.int8)
        keys = np.random.default_rng(0).integers(1 << 32, size=(data.steps.shape[1], 1), dtype=np.uint32)
        self._streams = ((data.steps[block] + 2).astype(np.uint32) * keys).sum(axis=0, dtype=np.uint32)

    def allocate_totals(self) -> ChainTotals:
        shape = self.levels.shape
        return ChainTotals(
            np.zeros(shape), np.zeros(shape), np.zeros(LANES), np.zeros((2, shape[0], 3, LANES))
        )

    def run(
        self, count: int, parameters: FluencyParameters, probabilities: Floats, totals: ChainTotals
    ) -> None:
        _run_chains(
            *self.constants, parameters, probabilities, count, self._streams, self.levels, self.work, totals
        )


def sample_student_posteriors(
    model: FluencyModel, draws: Floats, steps: Points, log_times: Singles, threads: int
) -> PatternPosterior:
    """The posteriors for `steps` and `log_times` under `draws` of `model`, on `threads` threads."""
    design, layout, data = model.design, build_layout(model), build_blocks(steps, log_times)
    index = build_skill_index(design, layout)
    rows = (2 * np.arange(SCORING_DRAWS) + 1) * len(draws) // (2 * SCORING_DRAWS)
    unpacked = [model.unpack(values) for values in draws[rows]]
    tabulated = [(parameters, tabulate_level_probabilities(parameters.structure)) for parameters in unpacked]
    p_mastery, p_fluent = np.empty((2, len(steps), len(design.skills)))
    speed, patterns = np.empty(len(steps)), np.empty((len(steps), SCORING_DRAWS), np.uint32)

    def score_block(block: int) -> None:
        chains, students = _BlockChains(layout, index, data, block), slice(block * LANES, (block + 1) * LANES)
        chains.run(_BURN_IN_SWEEPS, *tabulated[0], chains.allocate_totals())
        totals, size, sample = chains.allocate_totals(), len(speed[students]), []
        for draw in tabulated:
            chains.run(SWEEPS_PER_DRAW, *draw, totals)
            sample.append(chains.levels.T[:size] >= 1)
        patterns[students] = design.enforce_prerequisites(design.encode_patterns(np.stack(sample, axis=1)))
        for mean, total in zip((p_mastery, p_fluent, speed), totals, strict=False):
            mean[students] = total.T[:size] / (SCORING_DRAWS * SWEEPS_PER_DRAW)

    map_in_threads(score_block, range(len(data.steps)), threads)
    # Sampling error must not put a skill above its own prerequisite.
    p_mastery = np.column_stack(
        [p_mastery[:, required].min(axis=1) for required in design.prerequisite_closure]
    ).clip(0, 1)
    weights = np.full(patterns.shape, 1 / SCORING_DRAWS, np.float32)
    return PatternPosterior(
        p_mastery, patterns, weights, p_fluent=np.minimum(p_fluent, p_mastery), speed=speed
    )


def estimate_log_likelihoods(
    layout: FluencyLayout,
    index: SkillIndex,
    data: ResponseBlocks,
    draws: Sequence[FluencyParameters],
    threads: int,
) -> Floats:
    """The log-likelihood of `data` at each of `draws`, with the students marginalized by importance sampling.

    The proposal comes from a short chain at the first draw. It is a mixture of two classes, mostly slow and
    mostly fluent, within each of which the skills are independent. All draws share the samples.
    """
    tabulated = [(parameters, tabulate_level_probabilities(parameters.structure)) for parameters in draws]
    sample_count = int(np.clip(_SAMPLE_BUDGET // data.student_count, *_SAMPLE_RANGE))

    def estimate_block(block: int) -> Floats:
        chains, size = _BlockChains(layout, index, data, block), data.student_count - block * LANES
        chains.run(_BURN_IN_SWEEPS, *tabulated[0], chains.allocate_totals())
        chains.run(_PROPOSAL_SWEEPS, *tabulated[0], totals := chains.allocate_totals())
        samples, log_proposal = _draw_proposals(
            totals.conditionals, sample_count, np.random.default_rng(block)
        )
        log_joint, estimates = np.empty_like(log_proposal), []
        for draw in tabulated:
            _compute_log_joint(*chains.constants, *draw, samples, chains.work, log_joint)
            estimates.append(compute_log_mean(log_joint - log_proposal)[:size].sum())
        return np.array(estimates)

    return np.sum(map_in_threads(estimate_block, range(len(data.steps)), threads), axis=0)


def _draw_proposals(conditionals: Floats, count: int, rng: np.random.Generator) -> tuple[Levels, Floats]:
    """Samples × skills × lanes of levels, and samples × lanes of their log probabilities."""
    # A class that the chain never entered is given the other's distribution, flipped.
    counts = conditionals + 0.02 * conditionals[::-1][:, :, [0, 2, 1]]
    mass = counts.sum(axis=2, keepdims=True)
    by_level = (counts / mass + _MIN_PROPOSAL_PROBABILITY) / (1 + 3 * _MIN_PROPOSAL_PROBABILITY)
    by_class = mass[:, 0, 0] / mass[:, 0, 0].sum(axis=0)
    is_second = ((np.arange(count)[:, None] + rng.random(LANES)) / count > by_class[0])[:, None]
    uniform, cumulative = rng.random((count, by_level.shape[1], LANES)), by_level.cumsum(axis=2)
    passed = [
        uniform > np.where(is_second, cumulative[1, :, level], cumulative[0, :, level]) for level in (0, 1)
    ]
    samples = np.add(*passed, dtype=np.int8)
    log_densities = [np.choose(samples, np.log(table).transpose(1, 0, 2)).sum(axis=1) for table in by_level]
    return samples, logsumexp(log_densities, axis=0, b=by_class[:, None])


@njit_without_refcounts
def _run_chains(
    layout: FluencyLayout,
    index: SkillIndex,
    data: ResponseBlocks,
    block: int,
    parameters: FluencyParameters,
    probabilities: Floats,
    count: int,
    streams: NDArray[np.uint32],
    levels: Levels,
    work: SkillwiseWorkspace,
    totals: ChainTotals,
) -> None:
    sum_rows(layout, data, block, parameters, work.rows, work.log_likelihood)
    load_levels(levels, work)
    sums, prepared, balance = work.sums[0], work.uniform, work.row_state[2]
    second, location, scale = 1.0 if layout.two_speeds else 0.0, parameters.gain[0], parameters.gain[1]
    for _ in range(count):
        sweep_levels(layout, index, parameters, probabilities, streams, work)
        integrate_candidate(layout, parameters, CURRENT, work)
        for i in range(LANES):
            phi = location
            if not layout.shared_gain:
                phi = compute_mean_own_gain(work.row_state[1, i], work.row_state[0, i], location, scale)
            totals.speed[i] += compute_mean_speed(
                parameters.covariance,
                second,
                (work.totals[0, i], work.totals[1, i]),
                (sums[MASTERED_PRECISION, i], sums[MASTERED_RESIDUAL, i]),
                phi * sums[GAIN_OVERLAP, i],
            )
        balance.fill(0.0)
        for skill in range(layout.skill_count):
            for i in range(LANES):
                balance[i] += 2 * work.fluent[skill, i] - work.ready[skill, i]
        for skill in range(layout.skill_count):
            conditional = work.conditionals[skill]
            prepared.fill(1.0)
            for trait in index.prerequisites[skill]:
                for i in range(LANES if trait >= 0 else 0):
                    prepared[i] *= work.ready[trait, i]
            for i in range(LANES):
                totals.mastery[skill, i] += prepared[i] * (1 - conditional[0, i])
                totals.fluency[skill, i] += prepared[i] * conditional[2, i]
            for level in range(3):
                for i in range(LANES):
                    totals.conditionals[0, skill, level, i] += (
                        0.0 if balance[i] > 0 else conditional[level, i]
                    )
                    totals.conditionals[1, skill, level, i] += (
                        conditional[level, i] if balance[i] > 0 else 0.0
                    )
    store_levels(work, levels)


@njit_without_refcounts
def _compute_log_joint(
    layout: FluencyLayout,
    index: SkillIndex,
    data: ResponseBlocks,
    block: int,
    parameters: FluencyParameters,
    probabilities: Floats,
    samples: Levels,
    work: SkillwiseWorkspace,
    log_joint: Floats,
) -> None:
    """Fill samples × lanes `log_joint` with the density of each of `samples` and its student's data."""
    sum_rows(layout, data, block, parameters, work.rows, work.log_likelihood)
    normalizer, prior = compute_gain_log_normalizer(parameters), work.factor_weights[0]
    for sample in range(len(samples)):
        load_levels(samples[sample], work)
        sum_pattern(index, layout.graded, work, work.sums[0])
        integrate_candidate(layout, parameters, CURRENT, work)
        accumulate_factor_weights(probabilities, work, prior)
        for i in range(LANES):
            log_weight = np.log(work.weights[0, i] * prior[len(prior) - 1, i])
            log_joint[sample, i] = work.log_likelihood[i] + work.scores[0, i] + log_weight - normalizer
