"""The adaptation of Hamiltonian chains, and the random numbers that drive them."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from masterymap.inference.hamiltonian import HMCMetric
from masterymap.inference.metric import adapt_metric
from masterymap.numerics.arrays import Floats
from masterymap.numerics.jit import map_in_threads

_ADAPTATION_WINDOWS = (30, 60, 150)
"""Draws before each new estimate of the metric."""
_STEP_ADAPTATION_BATCH = 10
"""Draws between changes of the step size."""
_TARGET_ACCEPTANCE = 0.82
_QUARTER_PERIOD = math.pi / 2
_MAX_INTEGRATION_STEPS = 256
_EARLY_STOP_STEPS = ((1.9, 0.85), (1.25, 0.93))
"""A step size, and the acceptance rate at which it shows that the normal at the mode needs no adaptation."""
_SUFFICIENT_STEP_SIZE = 1.3
"""With a step this long the metric is adapted no further."""
# Occasionally the step size is cut to one of these fractions, which frees a chain from high curvature.
_STEP_JITTER, _STEP_JITTER_PROBABILITIES = (1.0, 0.4, 0.1), (0.88, 0.08, 0.04)


class TransitionInputs(NamedTuple):
    """The random numbers of consecutive transitions."""

    momenta: Floats
    step_counts: np.ndarray
    step_sizes: Floats
    max_errors: Floats
    """The energy error up to which each proposal is accepted."""


class TransitionTrace(NamedTuple):
    """The state after each transition."""

    points: Floats
    gradients: Floats
    log_likelihood: Floats
    errors: Floats
    """The energy error of its proposal."""

    @property
    def acceptance_rate(self) -> float:
        return float(np.exp(-np.maximum(self.errors, 0)).mean())


type TransitionKernel = Callable[[HMCMetric, Floats, TransitionInputs], TransitionTrace]
"""Makes the transitions that the inputs describe, starting from a point."""


@dataclass
class HMCSampler:
    """All of a Hamiltonian chain's mutable state."""

    rng: np.random.Generator
    metric: HMCMetric
    point: Floats
    step_size: float = 0.4

    def run_transitions(self, kernel: TransitionKernel, count: int) -> TransitionTrace:
        """Advance by `count` transitions of `kernel`."""
        rng = self.rng
        # A quarter period gives an independent draw from a normal. Other shapes have tails that need longer.
        bounds = (0.8, 1.2) if self.step_size > _QUARTER_PERIOD else (0.95, 1.55)
        duration = _QUARTER_PERIOD * rng.uniform(*bounds, count)
        step_counts = np.minimum(np.ceil(duration / self.step_size), _MAX_INTEGRATION_STEPS).astype(np.int64)
        jitter = rng.choice(_STEP_JITTER, count, p=_STEP_JITTER_PROBABILITIES)
        step_sizes = np.minimum(duration / step_counts, self.step_size) * jitter
        momenta = rng.standard_normal((count, len(self.point)))
        inputs = TransitionInputs(momenta, step_counts, step_sizes, rng.standard_exponential(count))
        trace = kernel(self.metric, self.point, inputs)
        self.point = trace.points[-1].copy()
        return trace

    def adapt_step_size(self, kernel: TransitionKernel, count: int) -> tuple[Floats, Floats]:
        """Adapt the step size over `count` transitions of `kernel`. Returns their points and gradients."""
        traces = []
        for batch in range(count // _STEP_ADAPTATION_BATCH):
            traces.append(self.run_transitions(kernel, _STEP_ADAPTATION_BATCH))
            factor = math.exp(2.5 * (traces[-1].acceptance_rate - _TARGET_ACCEPTANCE) / math.sqrt(batch + 1))
            self.step_size = min(self.step_size * factor, 1.5 * _QUARTER_PERIOD)
        return np.vstack([trace.points for trace in traces]), np.vstack([trace.gradients for trace in traces])


def warm_up_samplers(chains: list[tuple[HMCSampler, TransitionKernel]], threads: int) -> None:
    """Warm up `chains` that start around one mode. They adapt one metric together, from all their draws."""

    def set_step_size(step_size: float) -> None:
        for sampler, _ in chains:
            sampler.step_size = step_size

    def run_window(count: int) -> list[tuple[Floats, Floats]]:
        results = map_in_threads(lambda chain: chain[0].adapt_step_size(chain[1], count), chains, threads)
        set_step_size(statistics.geometric_mean(sampler.step_size for sampler, _ in chains))
        return results

    first = chains[0][0]
    run_window(_STEP_ADAPTATION_BATCH)
    adapted_step_size = first.step_size
    for step_size, min_acceptance in _EARLY_STOP_STEPS:
        set_step_size(step_size)
        traces = map_in_threads(
            lambda chain: chain[0].run_transitions(chain[1], _STEP_ADAPTATION_BATCH), chains, threads
        )
        if statistics.mean(trace.acceptance_rate for trace in traces) > min_acceptance:
            return
    set_step_size(adapted_step_size)
    for count in _ADAPTATION_WINDOWS:
        points, gradients = zip(*run_window(count), strict=True)
        metric = adapt_metric(first.metric, np.vstack(points), np.vstack(gradients))
        for sampler, _ in chains:
            sampler.metric = metric
        if first.step_size > _SUFFICIENT_STEP_SIZE:
            break
    run_window(4 * _STEP_ADAPTATION_BATCH)
