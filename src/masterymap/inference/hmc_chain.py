"""A Hamiltonian chain over any log density that is a kernel."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from masterymap.inference.adaptation import HMCSampler, TransitionInputs, TransitionTrace, warm_up_samplers
from masterymap.inference.chain import DrawBlock
from masterymap.inference.hamiltonian import (
    DIVERGENCE_THRESHOLD,
    HMCMetric,
    IntegratorState,
    accept_proposal,
    compute_kinetic_energy,
    create_integrator_state,
    initialize_trajectory,
    update_momentum,
    update_position,
)
from masterymap.inference.metric import apply_factor, whiten_point
from masterymap.numerics.arrays import Floats
from masterymap.numerics.jit import njit_inline

# Starting points are this many times as dispersed as the normal approximation, so that R-hat is informative.
_DISPERSION = 2.0


class HMCChain(ABC):
    """A chain that starts near the center of `metric`, with its random numbers seeded by `seed`."""

    def __init__(self, metric: HMCMetric, seed: np.random.SeedSequence) -> None:
        rng = np.random.default_rng(seed)
        offset = _DISPERSION * metric.width * apply_factor(metric, rng.standard_normal(len(metric.center)))
        self.state: Any = HMCSampler(rng, metric, metric.pivot + offset / max(1, np.abs(offset).max() / 3))

    @abstractmethod
    def convert_to_draws(self, points: Floats) -> Floats:
        """Draws × reported parameters, from `points` on the unconstrained scale."""

    @abstractmethod
    def call_kernel(self, *arguments: Any) -> None:
        """Call `run_transition_loop` on this chain's density, with `arguments` from `metric` on."""

    def warm_up(self) -> None:
        warm_up_samplers([(self.state, self.apply_transitions)], 1)

    def advance(self, draws: int, thin: int) -> DrawBlock:
        trace = self.state.run_transitions(self.apply_transitions, draws * thin)
        kept, divergences = slice(thin - 1, None, thin), int((trace.errors >= DIVERGENCE_THRESHOLD).sum())
        return DrawBlock(
            self.convert_to_draws(trace.points[kept]), -2 * trace.log_likelihood[kept], divergences
        )

    def apply_transitions(
        self, metric: HMCMetric, point: Floats, inputs: TransitionInputs
    ) -> TransitionTrace:
        """Make one transition for each row of `inputs`, starting from `point`."""
        position = whiten_point(metric, point)
        trace = TransitionTrace(
            *np.empty((2, *inputs.momenta.shape)), *np.empty((2, len(inputs.step_counts)))
        )
        self.call_kernel(
            metric, create_integrator_state(position), create_integrator_state(position), inputs, trace
        )
        return trace


def warm_up_by_mode(chains: list[Any], threads: int) -> None:
    """Warm up the `HMCChain`s in `chains`. Those that start around one mode adapt one metric together."""
    groups: dict[int, list[HMCChain]] = {}
    for chain in chains:
        groups.setdefault(id(chain.state.metric), []).append(chain)
    for group in groups.values():
        warm_up_samplers([(chain.state, chain.apply_transitions) for chain in group], threads)


@njit_inline
def run_transition_loop(
    compute_log_density: Callable[..., tuple[float, float]],
    likelihood: Any,
    target: Any,
    metric: HMCMetric,
    current: IntegratorState,
    proposal: IntegratorState,
    inputs: TransitionInputs,
    trace: TransitionTrace,
) -> None:
    """Fill `trace`. It is inlined, so that a caller that passes its kernel `compute_log_density` is cached.

    That kernel takes `likelihood`, `target`, a point, the prior's weight and an array for the gradient. It
    returns the log posterior and the log-likelihood.
    """
    log_density = log_likelihood = 0.0
    # Transition -1 is one step of zero length, which evaluates the density and the force at the start.
    for n in range(-1, len(inputs.step_counts)):
        step_count, step_size = (inputs.step_counts[n], inputs.step_sizes[n]) if n >= 0 else (1, 0.0)
        for i in range(len(current.point)):
            proposal.momentum[i] = inputs.momenta[n, i]
        energy = initialize_trajectory(current, proposal) - log_density
        error = proposal_density = proposal_likelihood = 0.0
        for _ in range(step_count):
            update_position(metric, proposal, step_size)
            proposal_density, proposal_likelihood = compute_log_density(
                likelihood, target, proposal.point, 1.0, proposal.gradient
            )
            proposal_density += update_momentum(metric, proposal, step_size)
            error = compute_kinetic_energy(proposal) - proposal_density - energy
            if not error < DIVERGENCE_THRESHOLD:
                error = DIVERGENCE_THRESHOLD
                break
        if n < 0 or error < inputs.max_errors[n]:
            accept_proposal(current, proposal)
            log_density, log_likelihood = proposal_density, proposal_likelihood
        for i in range(len(current.point)):
            trace.points[n, i], trace.gradients[n, i] = current.point[i], current.gradient[i]
        trace.log_likelihood[n], trace.errors[n] = log_likelihood, error
