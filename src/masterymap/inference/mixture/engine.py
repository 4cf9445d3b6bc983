"""The mixture engine."""

from typing import Any

import numpy as np

from masterymap.inference.base import InferenceEngine
from masterymap.inference.chain import MarkovChain
from masterymap.inference.hmc_chain import warm_up_by_mode
from masterymap.inference.mixture.chain import MixtureChain
from masterymap.inference.mixture.modes import MultiStartOptimizer
from masterymap.inference.mixture.posterior import (
    compute_pattern_weights,
    compute_weighted_means,
    count_expected_responses,
)
from masterymap.inference.posterior import PatternPosterior
from masterymap.models.base import Model
from masterymap.models.design import ResponseMatrix
from masterymap.models.mixture import MixtureModel
from masterymap.numerics.arrays import Floats

# Chains also start at any other mode this near the best, so that the gate sees a posterior with two modes.
_SECONDARY_MODE_TOLERANCE = 3.0


class MixtureEngine(InferenceEngine):
    model: MixtureModel

    def __init__(
        self, model: Model, answers: ResponseMatrix, optimizer: MultiStartOptimizer | None = None
    ) -> None:
        super().__init__(model, answers)
        self._optimizer = optimizer

    def get_optimizer(self, seed: int, threads: int) -> MultiStartOptimizer:
        self._optimizer = self._optimizer or MultiStartOptimizer(self.model, self.answers, seed, threads)
        return self._optimizer

    def create_chains(self, seeds: list[np.random.SeedSequence], threads: int) -> list[MarkovChain]:
        optimizer = self.get_optimizer(int(seeds[0].generate_state(1)[0]), threads)
        modes = [
            mode
            for mode in optimizer.distinct_modes
            if optimizer.modes[0].log_posterior - mode.log_posterior < _SECONDARY_MODE_TOLERANCE
        ]
        metrics = [optimizer.build_metric(mode) for mode in modes[: len(seeds)]]
        return [
            MixtureChain(self.model, optimizer.packed, metrics[i % len(metrics)], seed)
            for i, seed in enumerate(seeds)
        ]

    def warm_up(self, chains: list[Any], threads: int) -> None:
        warm_up_by_mode(chains, threads)

    def summarize_fit(self, draws: Floats, deviance: Floats, threads: int) -> dict[str, Any]:
        optimizer = self.get_optimizer(0, threads)
        deviance_at_mean = (
            -2 * count_expected_responses(optimizer.packed, self.model.list_components(draws.mean(axis=0)))[0]
        )
        log_densities = [mode.log_posterior for mode in optimizer.modes]
        notes = []
        if log_densities[0] - log_densities[-1] > 1:
            notes.append(
                f"The posterior has local modes: {len(log_densities)} starts ended up to "
                f"{log_densities[0] - log_densities[-1]:.1f} below the best log density. Chains start near "
                "the best."
            )
        maxima = [mode.log_likelihood for mode in optimizer.maxima]
        if maxima[0] - maxima[-1] > 1:
            notes.append(
                f"The likelihood has local maxima: {len(maxima)} optimizations ended between "
                f"{maxima[-1]:.1f} and {maxima[0]:.1f}. BIC uses the greatest."
            )
        return {
            "dic": 2 * deviance.mean() - deviance_at_mean,
            "effective_parameters": deviance.mean() - deviance_at_mean,
            "max_log_likelihood": maxima[0],
            "likelihood_maxima": maxima,
            "modes": [mode.log_likelihood for mode in optimizer.modes],
            "notes": notes,
        }

    @staticmethod
    def compute_student_posterior(
        model: Model, draws: Floats, answers: ResponseMatrix, threads: int
    ) -> PatternPosterior:
        patterns = model.list_components(draws[0]).pattern
        patterns = patterns[: len(np.unique(patterns))]
        weights = compute_pattern_weights(
            answers.steps, map(model.list_components, draws), len(patterns), threads
        )
        return PatternPosterior(
            compute_weighted_means(weights, model.design.decode_patterns(patterns)), patterns[None], weights
        )
