"""Modes of a mixture model's posterior, its maximum likelihood, and the normal approximation at a mode."""

from functools import cached_property, partial

import numpy as np

from masterymap.inference.hamiltonian import HMCMetric
from masterymap.inference.mixture.density import MixtureDensity, PartitionedDensity
from masterymap.inference.mixture.packing import PackedResponses, pack_responses
from masterymap.inference.optimization import (
    LBFGS_MEMORY,
    PosteriorMode,
    build_laplace_metric,
    maximize_log_posterior,
)
from masterymap.models.design import ResponseMatrix
from masterymap.models.mixture import MixtureModel
from masterymap.models.parameters import constrain_parameters, unconstrain_parameters
from masterymap.numerics.arrays import Floats
from masterymap.numerics.jit import map_in_threads

START_COUNT, _QUICK_START_COUNT = 6, 2
SUBSAMPLE_SIZE = 4000
"""Starting points are tried on this many students, and only their distinct results on everybody."""
_MODE_TOLERANCE = 0.1
_MAX_MODE_GAP = 10.0
_LONG_LBFGS_MEMORY = 60
"""A longer memory repays its own cost only where gradients are expensive."""
# Where removing the prior gains this much, it was smoothing over local maxima. A weak prior finds them.
_PRIOR_GAP_THRESHOLD, _WEAK_PRIOR_WEIGHT = 10.0, 0.05
_MAXIMUM_TOLERANCE = 0.002
# In a larger model, plain overfitting adds to that gain with each parameter, and the tolerance grows too.
_SMALL_MODEL_PARAMETERS, _PRIOR_GAP_PER_PARAMETER = 200, 0.25


class MultiStartOptimizer:
    """One model's modes on one set of responses.

    Args:
        model: The model.
        responses: The students to fit.
        seed: Seeds the starting points.
        threads: The number of threads.
        starts: The number of starting points.
        packed: `responses`, if they were packed already.
    """

    def __init__(
        self,
        model: MixtureModel,
        responses: ResponseMatrix,
        seed: int,
        threads: int = 1,
        starts: int = START_COUNT,
        packed: PackedResponses | None = None,
    ) -> None:
        self.model, self.threads = model, threads
        self.packed = packed or pack_responses(responses.steps)
        self._rng = rng = np.random.default_rng(seed)
        student_count = len(responses.steps)
        self._searches_local_maxima = starts >= START_COUNT and student_count <= SUBSAMPLE_SIZE
        self._starting_points = self._draw_starting_points(starts)
        self._subsample = None
        if student_count > 3 * SUBSAMPLE_SIZE:
            rows = rng.choice(student_count, SUBSAMPLE_SIZE, replace=False)
            self._subsample = pack_responses(responses.steps[rows])
        self._results: dict[tuple[object, ...], PosteriorMode] = {}

    @cached_property
    def modes(self) -> list[PosteriorMode]:
        """The posterior mode reached from each starting point, best first."""
        return self._find_modes(self._starting_points)

    def estimate_max_log_likelihood(self, sufficient: float) -> float:
        """A quick lower bound from the first starting points, refined only while it is below `sufficient`."""
        mode = self._find_modes(self._starting_points[:_QUICK_START_COUNT])[0]
        if mode.log_likelihood < sufficient:
            (mode,) = self._maximize_each(self.packed, [mode.point], 0.0, 0.1)
        return mode.log_likelihood

    @property
    def values(self) -> Floats:
        """The best mode, as a draw."""
        return self.model.to_reported(constrain_parameters(self.model.priors, self.modes[0].point)[None])[0]

    @cached_property
    def distinct_modes(self) -> list[PosteriorMode]:
        """The modes that differ from each other and are not far below the best."""
        return select_distinct_modes(self.modes)

    @cached_property
    def maxima(self) -> list[PosteriorMode]:
        """The local maxima of the likelihood, with no prior, best first."""
        size = self.model.n_parameters
        tolerance = _MAXIMUM_TOLERANCE * max(size / _SMALL_MODEL_PARAMETERS, 1)
        threshold = _PRIOR_GAP_THRESHOLD + _PRIOR_GAP_PER_PARAMETER * max(size - _SMALL_MODEL_PARAMETERS, 0)
        maxima = self._maximize_each(
            self.packed, [mode.point for mode in self.distinct_modes], 0.0, tolerance
        )
        prior_gap = maxima[0].log_likelihood - self.modes[0].log_likelihood
        if self._searches_local_maxima and prior_gap > threshold:
            points = self._draw_starting_points(2 * START_COUNT)
            weak_modes = self._maximize_each(self.packed, points, _WEAK_PRIOR_WEIGHT, 0.1)
            points = [mode.point for mode in select_distinct_modes(weak_modes, max_gap=np.inf)]
            maxima += self._maximize_each(self.packed, points, 0.0, tolerance)
        return sorted(maxima, key=lambda mode: -mode.log_likelihood)

    @property
    def maximum(self) -> PosteriorMode:
        return self.maxima[0]

    def build_metric(self, mode: PosteriorMode) -> HMCMetric:
        """The normal distribution with the posterior's curvature at `mode`."""
        create_density = partial(MixtureDensity, self.model, self.packed)
        student_count = len(self.packed.pattern_index)
        return build_laplace_metric(
            create_density, mode.point, self.model.priors.sd, student_count, self.threads
        )

    def _find_modes(self, points: list[Floats]) -> list[PosteriorMode]:
        if self._subsample is not None:
            modes = select_distinct_modes(self._maximize_each(self._subsample, points, 1.0, 0.1))
            points = [mode.point for mode in modes]
        return self._maximize_each(self.packed, points, 1.0, 0.01)

    def _draw_starting_points(self, count: int) -> list[Floats]:
        """One typical point, then dispersed ones."""
        points = [
            unconstrain_parameters(self.model.priors, self.model.draw_typical_values(self._rng))
            for _ in range(count)
        ]
        return points[:1] + [point + self._rng.normal(0, 0.4, len(point)) for point in points[1:]]

    def _maximize_each(
        self, packed: PackedResponses, points: list[Floats], prior_weight: float, tolerance: float
    ) -> list[PosteriorMode]:
        memory = _LONG_LBFGS_MEMORY if len(packed.nodes) > 3 * SUBSAMPLE_SIZE else LBFGS_MEMORY

        def maximize_from(point: Floats) -> PosteriorMode:
            key = packed is self.packed, point.tobytes(), prior_weight, tolerance
            if key not in self._results:
                density = PartitionedDensity(self.model, packed, -(-self.threads // len(points)))
                self._results[key] = maximize_log_posterior(density, point, prior_weight, tolerance, memory)
            return self._results[key]

        return sorted(
            map_in_threads(maximize_from, points, self.threads), key=lambda mode: -mode.log_posterior
        )


def find_mode(model: MixtureModel, responses: ResponseMatrix, seed: int, starts: int = 1) -> Floats:
    """The posterior's mode, as a draw. The arguments are those of `MultiStartOptimizer`."""
    return MultiStartOptimizer(model, responses, seed, starts=starts).values


def select_distinct_modes(modes: list[PosteriorMode], max_gap: float = _MAX_MODE_GAP) -> list[PosteriorMode]:
    """Of `modes`, sorted best first, those that differ and are less than `max_gap` below the best."""
    distinct = modes[:1]
    for mode in modes[1:]:
        gap_to_previous = distinct[-1].log_posterior - mode.log_posterior
        if gap_to_previous > _MODE_TOLERANCE and modes[0].log_posterior - mode.log_posterior < max_gap:
            distinct.append(mode)
    return distinct
