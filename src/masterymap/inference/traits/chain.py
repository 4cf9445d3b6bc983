"""Hamiltonian chains over the posterior of higher-order IRT."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from masterymap.inference.adaptation import HMCSampler
from masterymap.inference.chain import DrawBlock
from masterymap.inference.hamiltonian import HMCMetric
from masterymap.inference.hmc_chain import HMCChain
from masterymap.inference.traits.density import ImportanceDensity, TraitDensity
from masterymap.inference.traits.proposals import PointSets
from masterymap.numerics.arrays import Floats


class TraitChain(HMCChain):
    """A chain over a clone of `density`."""

    def __init__(self, density: TraitDensity, metric: HMCMetric, seed: np.random.SeedSequence) -> None:
        super().__init__(metric, seed)
        self._density = density.clone()

    def convert_to_draws(self, points: Floats) -> Floats:
        return self._density.coordinates.to_values(points)

    def call_kernel(self, *arguments: Any) -> None:
        self._density.transition_kernel(self._density.data, self._density.target, *arguments)


@dataclass
class _PseudoMarginalSampler(HMCSampler):
    sets: PointSets | None = None


class PseudoMarginalChain(TraitChain):
    """A chain whose state includes each student's importance points."""

    def __init__(self, density: ImportanceDensity, metric: HMCMetric, seed: np.random.SeedSequence) -> None:
        super().__init__(density, metric, seed)
        self.state = _PseudoMarginalSampler(
            self.state.rng, metric, self.state.point, sets=deepcopy(density.data.sets)
        )

    def advance(self, draws: int, thin: int) -> DrawBlock:
        """The deviance is unknown: the chain has only a biased estimate of it."""
        return super().advance(draws, thin)._replace(deviance=np.full(draws, np.nan))

    def call_kernel(self, *arguments: Any) -> None:
        data = self._density.data._replace(sets=self.state.sets)
        self._density.transition_kernel(data, self._density.target, self.state.rng, *arguments)
