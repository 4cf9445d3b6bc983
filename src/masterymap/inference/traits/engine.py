"""The engine for continuous skills."""

from typing import Any

import numpy as np

from masterymap.inference.base import InferenceEngine
from masterymap.inference.chain import MarkovChain, select_evenly_spaced
from masterymap.inference.hmc_chain import warm_up_by_mode
from masterymap.inference.optimization import build_laplace_metric
from masterymap.inference.posterior import TraitPosterior
from masterymap.inference.traits.chain import PseudoMarginalChain, TraitChain
from masterymap.inference.traits.density import ImportanceDensity
from masterymap.inference.traits.modes import TraitOptimizer
from masterymap.inference.traits.scoring import score_traits
from masterymap.models.base import Model
from masterymap.models.design import ResponseMatrix
from masterymap.models.hoirt import HigherOrderIRT
from masterymap.numerics.arrays import Floats

_DEVIANCE_DRAWS = 24


class TraitEngine(InferenceEngine):
    """`optimizer` is that of `model` and `answers`, if it has been run already."""

    model: HigherOrderIRT

    def __init__(
        self, model: Model, answers: ResponseMatrix, optimizer: TraitOptimizer | None = None
    ) -> None:
        super().__init__(model, answers)
        self._optimizer = optimizer

    def get_optimizer(self, seed: int, threads: int) -> TraitOptimizer:
        self._optimizer = self._optimizer or TraitOptimizer(self.model, self.answers, seed, threads)
        return self._optimizer

    def create_chains(self, seeds: list[np.random.SeedSequence], threads: int) -> list[MarkovChain]:
        optimizer = self.get_optimizer(int(seeds[0].generate_state(1)[0]), threads)
        density, mode = optimizer.create_chain_density(), optimizer.mode.point
        if isinstance(density, ImportanceDensity):
            density.fit_spread_control(mode, np.random.default_rng(seeds[0].generate_state(2)), threads)
        prior_sd = optimizer.coordinates.prior_sd
        metric = build_laplace_metric(density.clone, mode, prior_sd, len(optimizer.steps), threads)
        if isinstance(density, ImportanceDensity):
            return [PseudoMarginalChain(density, metric, seed) for seed in seeds]
        return [TraitChain(density, metric, seed) for seed in seeds]

    def warm_up(self, chains: list[Any], threads: int) -> None:
        warm_up_by_mode(chains, threads)

    def summarize_fit(self, draws: Floats, deviance: Floats, threads: int) -> dict[str, Any]:
        optimizer = self.get_optimizer(0, threads)
        density = optimizer.create_quadrature(optimizer.mode.point)
        summary: dict[str, Any] = {"dic": None, "max_log_likelihood": None}
        # Pooled asymptotes are defined by their prior, so a maximum without it would be another form's.
        if not self.model.specification.guessing_mean or self.model.specification.linked:
            summary["max_log_likelihood"] = optimizer.max_log_likelihood
        if density:
            if np.isnan(deviance).any():
                points = optimizer.coordinates.to_points(select_evenly_spaced(draws, _DEVIANCE_DRAWS))
                deviance = -2 * np.array([density.compute_log_likelihood(point) for point in points])
            center = optimizer.coordinates.to_points(draws).mean(axis=0)
            effective_parameters = deviance.mean() + 2 * density.compute_log_likelihood(center)
            summary |= {
                "dic": deviance.mean() + effective_parameters,
                "effective_parameters": effective_parameters,
            }
        return summary | {"modes": [optimizer.mode.log_likelihood]}

    @staticmethod
    def compute_student_posterior(
        model: Model, draws: Floats, answers: ResponseMatrix, threads: int
    ) -> TraitPosterior:
        assert isinstance(model, HigherOrderIRT)
        scores = score_traits(model, draws, answers.steps, threads)
        return TraitPosterior(scores.p_mastery, scores.traits, scores.packed_covariance)
