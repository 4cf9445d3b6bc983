"""The posterior mode of higher-order IRT, and its maximum likelihood."""

from functools import cached_property

import numpy as np
from scipy.special import logit

from masterymap.inference.optimization import PosteriorMode, maximize_log_posterior, run_lbfgs
from masterymap.inference.traits.coordinates import TraitCoordinates
from masterymap.inference.traits.density import (
    ImportanceDensity,
    QuadratureDensity,
    TraitDensity,
    choose_quadrature_size,
)
from masterymap.inference.traits.prefix_trees import PrefixTrees, build_prefix_trees
from masterymap.inference.traits.proposals import build_proposals
from masterymap.inference.traits.quadrature import QuadratureSize
from masterymap.inference.traits.response_lists import build_response_lists
from masterymap.models.design import ResponseMatrix
from masterymap.models.hoirt import HigherOrderIRT, TraitParameters
from masterymap.numerics.arrays import Floats, Points, sample_rows

_MODE_TOLERANCE, _MAXIMUM_TOLERANCE = 0.02, 0.1
_SMALL_PRIOR_GAP = 3.0
"""Where removing the prior gains less, the mode's importance points measure the gain accurately."""
_QUADRATURE_NODES_PER_RESPONSE, _CHAIN_NODES_PER_POINT = 128, 6
"""Importance sampling is the faster where the trees have more joint nodes than this for each response, or in
a chain for each response and importance point.
"""
_PILOT_RESPONSES = 2000
"""The first iterations take enough students for about this many responses to each step."""
_PILOT_ITERATIONS, _LBFGS_MEMORY = 12, 20
_MODE_POINT_COUNTS, _CHAIN_POINT_COUNTS = (16, 32, 64), (8, 16, 32)
"""The choices for one student's importance points, in an optimization and in a chain."""
_MODE_POINT_BUDGET, _CHAIN_POINT_BUDGET = 1_600_000, 400_000
"""The most points × responses. A short test needs more points, since its posteriors are further from normal,
and so do few students, whose parameters range further from the mode where the proposals were made.
"""


class TraitOptimizer:
    """The mode of one model on one set of responses. The posterior has a single mode in practice.

    Args:
        model: The model.
        responses: The students to fit.
        seed: Seeds the importance points, where items have several skills.
        threads: The number of threads.
    """

    def __init__(self, model: HigherOrderIRT, responses: ResponseMatrix, seed: int, threads: int = 1) -> None:
        self.model, self._seed, self._threads = model, seed, threads
        steps = responses.steps
        pilot_size = int(_PILOT_RESPONSES / max((steps >= 0).mean(), 1e-9))
        pilot_steps = steps
        if len(steps) > 2 * pilot_size:
            pilot_steps = steps[sample_rows(len(steps), pilot_size, np.random.default_rng(seed))]
        self._set_students(pilot_steps)
        values = self._estimate_starting_values()
        self.coordinates = TraitCoordinates.build(model, values)
        point = self.coordinates.to_points(values)
        # The pivots and the nodes or proposals depend on the parameters, and are updated with them.
        for _ in range(1 if self._prefers_quadrature(point) else 2):
            density = self._create_density(point, _CHAIN_POINT_COUNTS[0])
            point = run_lbfgs(density, point, 1.0, _MODE_TOLERANCE, _PILOT_ITERATIONS, _LBFGS_MEMORY)[0]
            values = self.coordinates.to_values(point)
            self.coordinates = TraitCoordinates.build(model, values)
            point = self.coordinates.to_points(values)
        if pilot_steps is not steps:
            self._set_students(steps)
        self.mode, self.density = self._maximize(self._create_density(point), point, 1.0, _MODE_TOLERANCE)

    @property
    def values(self) -> Floats:
        """The mode, as a draw."""
        return self.coordinates.to_values(self.mode.point)

    @cached_property
    def mode_log_likelihood(self) -> float:
        return (self.create_quadrature(self.mode.point) or self.density).compute_log_likelihood(
            self.mode.point
        )

    @cached_property
    def max_log_likelihood(self) -> float:
        """With no prior."""
        maximum, _ = self._maximize(self.density, self.mode.point, 0.0, _MAXIMUM_TOLERANCE)
        if (gain := maximum.log_likelihood - self.mode.log_likelihood) < _SMALL_PRIOR_GAP:
            return self.mode_log_likelihood + max(gain, 0.0)
        density = self.create_quadrature(maximum.point) or self._create_density(maximum.point)
        return max(density.compute_log_likelihood(maximum.point), self.mode_log_likelihood)

    def create_chain_density(self) -> TraitDensity:
        """The density for Markov chains."""
        point_count = self._choose_point_count(_CHAIN_POINT_COUNTS, _CHAIN_POINT_BUDGET)
        max_nodes = min(_CHAIN_NODES_PER_POINT * point_count, _QUADRATURE_NODES_PER_RESPONSE)
        return self._create_density(self.mode.point, point_count, max_nodes)

    def create_quadrature(self, point: Floats) -> QuadratureDensity | None:
        """The density that is exact near `point`, if every item has one skill."""
        if self._trees is None:
            return None
        size = self._choose_size(point)
        return QuadratureDensity(self.model, self.coordinates, self._response_counts, self._trees, size)

    def _set_students(self, steps: Points) -> None:
        step_q = self.model.design.step_q
        self.steps = steps
        self._trees: PrefixTrees | None = None
        self._response_counts = np.count_nonzero(steps >= 0, axis=0).astype(float)
        if (step_q.sum(axis=1) == 1).all():
            self._trees = build_prefix_trees(steps, step_q.argmax(axis=1), step_q.shape[1])

    def _prefers_quadrature(self, point: Floats, max_nodes: int = _QUADRATURE_NODES_PER_RESPONSE) -> bool:
        if self._trees is None:
            return False
        size = self._choose_size(point)
        node_count = len(self._trees.outcome) * size.general * size.specific
        return node_count <= max_nodes * self._response_counts.sum()

    def _choose_point_count(self, choices: tuple[int, ...], budget: int) -> int:
        response_count = self._response_counts.sum()
        return max((count for count in choices if count * response_count <= budget), default=choices[0])

    def _maximize(
        self, density: TraitDensity, point: Floats, prior_weight: float, tolerance: float
    ) -> tuple[PosteriorMode, TraitDensity]:
        mode = maximize_log_posterior(density, point, prior_weight, tolerance)
        if isinstance(density, QuadratureDensity):
            size = self._choose_size(mode.point)
            if size.general > density.size.general or size.specific > density.size.specific + 1:
                density = self._create_density(mode.point)
                mode = maximize_log_posterior(density, mode.point, prior_weight, tolerance)
        return mode, density

    def _create_density(
        self, point: Floats, point_count: int | None = None, max_nodes: int = _QUADRATURE_NODES_PER_RESPONSE
    ) -> TraitDensity:
        if self._prefers_quadrature(point, max_nodes) and (quadrature := self.create_quadrature(point)):
            return quadrature
        proposals = build_proposals(self._get_parameters(point), self.steps, self._threads)
        point_count = point_count or self._choose_point_count(_MODE_POINT_COUNTS, _MODE_POINT_BUDGET)
        return ImportanceDensity(
            self.model,
            self.coordinates,
            build_response_lists(self.steps, self.model.design.step_q),
            proposals,
            point_count,
            np.random.default_rng(self._seed),
        )

    def _choose_size(self, point: Floats) -> QuadratureSize:
        return choose_quadrature_size(self._get_parameters(point), self._response_counts / len(self.steps))

    def _get_parameters(self, point: Floats) -> TraitParameters:
        return self.model.get_parameters(self.coordinates.to_values(point))

    def _estimate_starting_values(self) -> Floats:
        """Typical parameters, with intercepts that give each step its observed pass rate."""
        model, step_count = self.model, len(self._response_counts)
        values = np.mean([parameter.typical_range for parameter in model.parameters], axis=1)
        guess = model.get_parameters(values).guess
        pass_rate = (np.count_nonzero(self.steps == 1, axis=0) + 0.5) / (self._response_counts + 1)
        values[step_count : 2 * step_count] = 1.3 * logit(np.maximum((pass_rate - guess) / (1 - guess), 0.03))
        return values
