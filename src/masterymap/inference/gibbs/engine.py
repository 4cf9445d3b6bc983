"""The Gibbs engine, for the fusion models and the unified model under the threshold structure."""

from functools import cached_property
from typing import Any

import numpy as np

from masterymap.inference.base import InferenceEngine
from masterymap.inference.chain import MarkovChain, select_evenly_spaced
from masterymap.inference.gibbs import scoring
from masterymap.inference.gibbs.chain import GibbsChain, maximize_likelihood, select_best_pilot
from masterymap.inference.gibbs.marginal import estimate_log_likelihood
from masterymap.inference.gibbs.sweep import GibbsProblem, build_problem
from masterymap.inference.mixture.density import PartitionedDensity
from masterymap.inference.mixture.packing import pack_responses
from masterymap.inference.optimization import maximize_log_posterior
from masterymap.inference.posterior import PatternPosterior
from masterymap.models.base import Model
from masterymap.models.design import ResponseMatrix
from masterymap.models.mixture import MixtureModel
from masterymap.models.parameters import unconstrain_parameters
from masterymap.models.unified import Unified
from masterymap.numerics.arrays import Floats
from masterymap.numerics.jit import map_in_threads

PILOT_RESPONSES = 4096
"""Pilot runs take enough students for about this many responses to each step."""
OPTIMIZATION_STARTS = 4
_LIKELIHOOD_TOLERANCE = 0.01
DEVIANCE_DRAWS = 24
SAMPLE_BUDGET = 1_000_000
"""Students × patterns for one close estimate of the log-likelihood."""


class GibbsEngine(InferenceEngine):
    model: MixtureModel

    @cached_property
    def problem(self) -> GibbsProblem:
        return build_problem(self.model, self.answers.steps)

    @cached_property
    def _pilot(self) -> GibbsProblem:
        steps = self.answers.steps
        size = int(PILOT_RESPONSES / max((steps >= 0).mean(), 1e-9))
        if size >= len(steps):
            return self.problem
        return build_problem(self.model, np.random.default_rng(0).choice(steps, size, replace=False))

    @property
    def _samples(self) -> int:
        return int(np.clip(SAMPLE_BUDGET // len(self.answers.steps), 64, 1024))

    def create_chains(self, seeds: list[np.random.SeedSequence], threads: int) -> list[MarkovChain]:
        rngs = map(np.random.default_rng, seeds)
        return [GibbsChain(self.model, self.problem, self._pilot, rng) for rng in rngs]

    def max_log_likelihood(self, seed: int, threads: int) -> float:
        """Before any chain has run: one maximization, from the best of a few pilot runs."""
        start = select_best_pilot(self.model, self._pilot, np.random.default_rng(seed), threads)
        return estimate_log_likelihood(
            self.problem, maximize_likelihood(self.problem, start), self._samples, threads
        )

    def summarize_fit(self, draws: Floats, deviance: Floats, threads: int) -> dict[str, Any]:
        free, problem = np.ascontiguousarray(self.model.to_free(draws)), self.problem
        samples = self._samples
        selected = list(select_evenly_spaced(free, DEVIANCE_DRAWS))
        at_draws = map_in_threads(
            lambda values: estimate_log_likelihood(problem, values, max(samples // 8, 32)), selected, threads
        )
        # Where skills exchange labels the mean lies between two modes, and the median in the greater.
        centers = free.mean(axis=0), np.median(free, axis=0)
        at_center = max(estimate_log_likelihood(problem, center, samples, threads) for center in centers)

        modes = self._find_maxima(free, threads)
        return {
            "max_log_likelihood": max(at_center, *modes),
            "modes": sorted(modes, reverse=True),
            "dic": float(2 * at_center - 4 * np.mean(at_draws)),
            "effective_parameters": float(2 * at_center - 2 * np.mean(at_draws)),
        }

    def _find_maxima(self, free: Floats, threads: int) -> list[float]:
        """The log-likelihoods at maxima near the draws of the free parameters `free`."""
        model, problem = self.model, self.problem
        if isinstance(model, Unified):
            # Its maximum is far along flat ridges, where stochastic EM stops tens of units short.
            density = PartitionedDensity(model, pack_responses(self.answers.steps), threads)
            start = unconstrain_parameters(model.priors, np.median(free, axis=0))
            return [maximize_log_posterior(density, start, 0.0, _LIKELIHOOD_TOLERANCE).log_likelihood]
        return map_in_threads(
            lambda start: estimate_log_likelihood(
                problem, maximize_likelihood(problem, start), self._samples
            ),
            select_evenly_spaced(free, OPTIMIZATION_STARTS),
            threads,
        )

    @staticmethod
    def compute_student_posterior(
        model: Model, draws: Floats, answers: ResponseMatrix, threads: int
    ) -> PatternPosterior:
        assert isinstance(model, MixtureModel)
        return scoring.compute_student_posteriors(model, draws, answers, threads)
