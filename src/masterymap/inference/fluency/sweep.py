"""A sweep's updates given the students' patterns, and the sampler that enumerates those patterns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from masterymap.inference.fluency import updates
from masterymap.inference.fluency.accuracy import (
    AccuracyWorkspace,
    allocate_accuracy_workspace,
    draw_accuracy,
)
from masterymap.inference.fluency.gains import draw_own_gains, draw_shared_gain
from masterymap.inference.fluency.layout import (
    LANES,
    FluencyLayout,
    FluencyWorkspace,
    ResponseBlocks,
    allocate_workspace,
)
from masterymap.inference.fluency.likelihood import compute_pattern_weights, sum_log_likelihood
from masterymap.inference.fluency.structure import draw_structure
from masterymap.inference.fluency.students import (
    FluencyLatents,
    SufficientStatistics,
    accumulate_item_statistics,
    allocate_latents,
    allocate_statistics,
    collect_speed_terms,
    draw_patterns,
    draw_speeds,
    fill_row_effects,
)
from masterymap.models.fluency import FluencyModel, FluencyParameters
from masterymap.models.fluency_levels import Levels
from masterymap.numerics.arrays import Floats
from masterymap.numerics.jit import njit_without_refcounts


class FluencySampler(ABC):
    """Sweeps of `model` over the students in `data`. `latents` and `statistics` are from the last sweep."""

    def __init__(self, model: FluencyModel, layout: FluencyLayout, data: ResponseBlocks) -> None:
        self.model, self.layout, self.data = model, layout, data
        self.latents, self.statistics = allocate_latents(data), allocate_statistics(layout)
        self.accuracy_workspace = allocate_accuracy_workspace(len(layout.step_row))
        self.state: Levels = np.zeros(0, np.int8)
        """Whatever about the students carries over from one sweep to the next. It is updated in place."""

    @abstractmethod
    def run(self, count: int, parameters: FluencyParameters, rng: Generator) -> float:
        """Update `parameters` by `count` sweeps. Returns their initial log-likelihood, or NaN if unknown."""

    def burn_in_students(self, parameters: FluencyParameters, rng: Generator) -> None:  # noqa: B027
        """Bring `state` near its posterior under `parameters`, which stay as they are."""

    @abstractmethod
    def get_levels(self) -> Levels:
        """Students × skills, from the last sweep."""

    @abstractmethod
    def compute_log_likelihoods(self, draws: Sequence[FluencyParameters], threads: int = 1) -> Floats:
        """The log-likelihood of the responses and log times at each of `draws`, students marginalized."""


class EnumeratingSampler(FluencySampler):
    """Each sweep draws the patterns afresh from their exact posterior, so it has no state."""

    def __init__(self, model: FluencyModel, layout: FluencyLayout, data: ResponseBlocks) -> None:
        super().__init__(model, layout, data)
        self._work = allocate_workspace(layout)

    def run(self, count: int, parameters: FluencyParameters, rng: Generator) -> float:
        buffers = (self._work, self.latents, self.statistics, self.accuracy_workspace)
        return _run_sweeps(count, self.layout, self.data, parameters, *buffers, rng)

    def get_levels(self) -> Levels:
        return self.model.patterns.levels[self.latents.pattern[: self.data.student_count]]

    def compute_log_likelihoods(self, draws: Sequence[FluencyParameters], threads: int = 1) -> Floats:
        return np.array([_compute_log_likelihood(self.layout, self.data, draw, self._work) for draw in draws])


@njit_without_refcounts
def _compute_log_likelihood(
    layout: FluencyLayout, data: ResponseBlocks, parameters: FluencyParameters, work: FluencyWorkspace
) -> float:
    total = 0.0
    for block in range(len(data.steps)):
        compute_pattern_weights(layout, data, block, parameters, work)
        total += sum_log_likelihood(parameters, work, min(LANES, data.student_count - block * LANES))
    return total


@njit_without_refcounts
def draw_student_effects(
    layout: FluencyLayout,
    parameters: FluencyParameters,
    latents: FluencyLatents,
    statistics: SufficientStatistics,
    rng: Generator,
) -> None:
    """Draw the gains and speeds in `latents`, and the gains' distribution. This resets the `statistics`."""
    statistics.speed.fill(0.0)
    statistics.responses.fill(0.0)
    statistics.times.fill(0.0)
    if not layout.shared_gain:
        draw_own_gains(latents, parameters.gain, rng)
    elif not layout.gainless:
        draw_shared_gain(latents, parameters.gain, rng)
    draw_speeds(layout, parameters.covariance, latents, statistics.speed, rng)


@njit_without_refcounts
def draw_item_parameters(
    layout: FluencyLayout,
    parameters: FluencyParameters,
    statistics: SufficientStatistics,
    work: AccuracyWorkspace,
    rng: Generator,
) -> None:
    """Draw the items' `parameters` and the speeds' covariance, given the `statistics`."""
    updates.draw_time_parameters(statistics.times, parameters.a, parameters.gamma, rng)
    updates.draw_location_shift(statistics.speed, parameters.covariance, parameters.gamma, rng)
    updates.draw_speed_covariance(layout.two_speeds, statistics.speed, parameters.covariance, rng)
    draw_accuracy(statistics.responses, layout.anchors, parameters.passing, work, rng)


@njit_without_refcounts
def _run_sweeps(
    count: int,
    layout: FluencyLayout,
    data: ResponseBlocks,
    parameters: FluencyParameters,
    work: FluencyWorkspace,
    latents: FluencyLatents,
    statistics: SufficientStatistics,
    accuracy_workspace: AccuracyWorkspace,
    rng: Generator,
) -> float:
    log_likelihood = 0.0
    for sweep in range(count):
        statistics.patterns.fill(0.0)
        for block in range(len(data.steps)):
            size = min(LANES, data.student_count - block * LANES)
            compute_pattern_weights(layout, data, block, parameters, work)
            if sweep == 0:
                log_likelihood += sum_log_likelihood(parameters, work, size)
            draw_patterns(block, work, latents, rng)
            collect_speed_terms(layout, block * LANES, size, work, latents, statistics.patterns)
        draw_student_effects(layout, parameters, latents, statistics, rng)
        for block in range(len(data.steps)):
            fill_row_effects(layout, block, latents, work.rows)
            accumulate_item_statistics(layout, data, block, parameters, work.rows, statistics)
        draw_item_parameters(layout, parameters, statistics, accuracy_workspace, rng)
        draw_structure(layout, statistics.patterns, parameters, work, rng)
    return log_likelihood
