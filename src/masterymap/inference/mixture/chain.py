"""A Hamiltonian chain over a mixture model's posterior."""

from typing import Any

import numpy as np

from masterymap.inference.adaptation import TransitionInputs, TransitionTrace
from masterymap.inference.hamiltonian import HMCMetric, IntegratorState
from masterymap.inference.hmc_chain import HMCChain, run_transition_loop
from masterymap.inference.mixture.density import MixtureDensity, MixtureTarget, compute_log_density
from masterymap.inference.mixture.packing import PackedResponses
from masterymap.models.mixture import MixtureModel
from masterymap.models.parameters import constrain_parameters
from masterymap.numerics.arrays import Floats
from masterymap.numerics.jit import njit_without_refcounts


class MixtureChain(HMCChain):
    def __init__(
        self, model: MixtureModel, packed: PackedResponses, metric: HMCMetric, seed: np.random.SeedSequence
    ) -> None:
        super().__init__(metric, seed)
        self._model = model
        self._density = MixtureDensity(model, packed)

    def convert_to_draws(self, points: Floats) -> Floats:
        return self._model.to_reported(constrain_parameters(self._model.priors, points))

    def call_kernel(self, *arguments: Any) -> None:
        _run_transitions(self._density.response, self._density.target, *arguments)


@njit_without_refcounts
def _run_transitions(
    response: Any,
    target: MixtureTarget,
    metric: HMCMetric,
    current: IntegratorState,
    proposal: IntegratorState,
    inputs: TransitionInputs,
    trace: TransitionTrace,
) -> None:
    run_transition_loop(compute_log_density, response, target, metric, current, proposal, inputs, trace)
