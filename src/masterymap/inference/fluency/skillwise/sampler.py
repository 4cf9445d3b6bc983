"""Sweeps over the students' levels, one skill at a time, and over the parameters."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from masterymap.inference.fluency.layout import LANES, FluencyLayout, ResponseBlocks
from masterymap.inference.fluency.likelihood import sum_rows
from masterymap.inference.fluency.skillwise.conditionals import (
    CURRENT,
    GAIN_OVERLAP,
    MASTERED_PRECISION,
    MASTERED_RESIDUAL,
    MIN_LEVEL_PROBABILITY,
    ROW_FLUENT,
    ROW_GAIN,
    ROW_MASTERED,
    SkillIndex,
    SkillwiseWorkspace,
    allocate_skillwise_workspace,
    build_skill_index,
    fill_row_state,
    integrate_candidate,
    load_levels,
    store_levels,
    sum_pattern,
    sweep_levels,
)
from masterymap.inference.fluency.skillwise.student_chains import estimate_log_likelihoods
from masterymap.inference.fluency.structure import compute_threshold_log_prior
from masterymap.inference.fluency.students import (
    FluencyLatents,
    SufficientStatistics,
    accumulate_item_statistics,
)
from masterymap.inference.fluency.sweep import FluencySampler, draw_item_parameters, draw_student_effects
from masterymap.models.fluency import FluencyModel, FluencyParameters
from masterymap.models.fluency_levels import (
    LEVEL_FACTOR_NODES,
    Levels,
    enforce_prerequisites,
    fill_level_probabilities,
    tabulate_level_probabilities,
)
from masterymap.numerics.arrays import Floats
from masterymap.numerics.elementary import accept_metropolis
from masterymap.numerics.jit import njit_internal, njit_without_refcounts

# Directions in (cut1, cut2, loading). The thresholds move together too, for when few students lie between
# them.
_PROPOSAL_DIRECTIONS = np.array([[1.0, 1.0, 0.0], [0.8, 0.0, 0.0], [0.0, 0.8, 0.0], [0.0, 0.0, 0.6]])
_PROPOSAL_ROUNDS = 2
_STUDENT_BURN_IN_SWEEPS = 8


class SkillwiseSampler(FluencySampler):
    def __init__(self, model: FluencyModel, layout: FluencyLayout, data: ResponseBlocks) -> None:
        super().__init__(model, layout, data)
        self.state = np.full((len(data.steps), layout.skill_count, LANES), 1, np.int8)
        self._index, self._work = (
            build_skill_index(model.design, layout),
            allocate_skillwise_workspace(layout),
        )

    def run(self, count: int, parameters: FluencyParameters, rng: Generator) -> float:
        layout, data, index, work = self.layout, self.data, self._index, self._work
        latents, statistics = self.latents, self.statistics
        probabilities = tabulate_level_probabilities(parameters.structure)
        for _ in range(count):
            level_counts = self._update_levels(parameters, probabilities, rng)
            draw_student_effects(layout, parameters, latents, statistics, rng)
            _accumulate_statistics(layout, index, data, parameters, work, self.state, latents, statistics)
            draw_item_parameters(layout, parameters, statistics, self.accuracy_workspace, rng)
            _draw_thresholds(level_counts, parameters.structure.reshape(3, -1), probabilities, rng)
        return math.nan

    def burn_in_students(self, parameters: FluencyParameters, rng: Generator) -> None:
        probabilities = tabulate_level_probabilities(parameters.structure)
        for _ in range(_STUDENT_BURN_IN_SWEEPS):
            self._update_levels(parameters, probabilities, rng)

    def _update_levels(self, parameters: FluencyParameters, probabilities: Floats, rng: Generator) -> Floats:
        streams = rng.integers(1 << 32, size=(len(self.state), LANES), dtype=np.uint32)
        constants, counts = (self.layout, self._index, self.data), np.zeros_like(probabilities)
        _draw_levels(
            *constants, parameters, probabilities, streams, self._work, self.state, self.latents, counts
        )
        return counts

    def get_levels(self) -> Levels:
        traits = self.state.transpose(0, 2, 1).reshape(-1, self.layout.skill_count)
        return enforce_prerequisites(self.model.design, traits[: self.data.student_count])

    def compute_log_likelihoods(self, draws: Sequence[FluencyParameters], threads: int = 1) -> Floats:
        return estimate_log_likelihoods(self.layout, self._index, self.data, draws, threads)


@njit_without_refcounts
def _draw_levels(
    layout: FluencyLayout,
    index: SkillIndex,
    data: ResponseBlocks,
    parameters: FluencyParameters,
    probabilities: Floats,
    streams: NDArray[np.uint32],
    work: SkillwiseWorkspace,
    levels: Levels,
    latents: FluencyLatents,
    level_counts: Floats,
) -> None:
    """Update `levels`, count them by factor node, and keep what the gains and speeds will be drawn from."""
    sums, second = work.sums[0], 1.0 if layout.two_speeds else 0.0
    for block in range(len(data.steps)):
        sum_rows(layout, data, block, parameters, work.rows, work.log_likelihood)
        load_levels(levels[block], work)
        sweep_levels(layout, index, parameters, probabilities, streams[block], work)
        store_levels(work, levels[block])
        # Summed afresh, because a curvature must be exactly 0 where no time bears on the gain.
        sum_pattern(index, layout.graded, work, sums)
        integrate_candidate(layout, parameters, CURRENT, work)
        for i in range(min(LANES, data.student_count - block * LANES)):
            student = block * LANES + i
            latents.curvature[student], latents.slope[student] = work.row_state[0, i], work.row_state[1, i]
            latents.sums[student, 0], latents.sums[student, 1] = work.totals[0, i], work.totals[1, i]
            latents.sums[student, 2] = second * sums[MASTERED_PRECISION, i]
            latents.sums[student, 3] = second * sums[MASTERED_RESIDUAL, i]
            latents.sums[student, 4] = sums[GAIN_OVERLAP, i]
            for skill in range(layout.skill_count):
                level_counts[skill, levels[block, skill, i], work.node[i]] += 1


@njit_without_refcounts
def _accumulate_statistics(
    layout: FluencyLayout,
    index: SkillIndex,
    data: ResponseBlocks,
    parameters: FluencyParameters,
    work: SkillwiseWorkspace,
    levels: Levels,
    latents: FluencyLatents,
    statistics: SufficientStatistics,
) -> None:
    rows, state = work.rows, work.row_state
    for block in range(len(data.steps)):
        load_levels(levels[block], work)
        tau, phi = latents.tau[block * LANES :], latents.phi[block * LANES :]
        for row in range(len(rows)):
            fill_row_state(index, row, layout.graded, work)
            for i in range(LANES):
                rows[row, 0, i] = tau[i, 0] + tau[i, 1] * state[ROW_MASTERED, i] + phi[i] * state[ROW_GAIN, i]
            for i in range(LANES):
                rows[row, 1, i], rows[row, 2, i] = state[ROW_MASTERED, i], state[ROW_FLUENT, i]
        accumulate_item_statistics(layout, data, block, parameters, rows, statistics)


@njit_internal
def _compute_skill_density(counts: Floats, traits: Floats, skill: int, probabilities: Floats) -> float:
    density = compute_threshold_log_prior(traits, skill)
    if density == -math.inf:
        return density
    fill_level_probabilities(traits, skill, probabilities)
    for level in range(3):
        for node in range(len(LEVEL_FACTOR_NODES)):
            if counts[skill, level, node] > 0:
                probability = probabilities[skill, level, node] + MIN_LEVEL_PROBABILITY
                density += counts[skill, level, node] * math.log(probability)
    return density


@njit_without_refcounts
def _draw_thresholds(counts: Floats, traits: Floats, probabilities: Floats, rng: Generator) -> None:
    """Random-walk steps on each skill's thresholds and loading, given skills × levels × nodes `counts`."""
    width = 2.2 / math.sqrt(counts[0].sum() + 6)
    for skill in range(len(counts)):
        density = _compute_skill_density(counts, traits, skill, probabilities)
        for step in range(len(_PROPOSAL_DIRECTIONS) * _PROPOSAL_ROUNDS):
            first, second, loading = traits[0, skill], traits[1, skill], traits[2, skill]
            distance = math.copysign(width * (0.3 + rng.random()), rng.random() - 0.5)
            for row in range(3):
                traits[row, skill] += distance * _PROPOSAL_DIRECTIONS[step % len(_PROPOSAL_DIRECTIONS), row]
            proposed = _compute_skill_density(counts, traits, skill, probabilities)
            if accept_metropolis(proposed - density, rng):
                density = proposed
            else:
                traits[0, skill], traits[1, skill], traits[2, skill] = first, second, loading
        fill_level_probabilities(traits, skill, probabilities)
