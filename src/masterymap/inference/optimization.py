"""The mode of any log density with a gradient, and the normal approximation there."""

from collections.abc import Callable
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np

from masterymap.inference.hamiltonian import HMCMetric
from masterymap.inference.lbfgs import generate_iterates
from masterymap.inference.metric import build_normal_metric
from masterymap.numerics.arrays import Floats
from masterymap.numerics.jit import map_in_threads

LBFGS_MEMORY = 20
_STALL_ITERATIONS = 10
_ITERATION_SCHEDULE = (15, 60, *[300] * 10)
"""L-BFGS iterations between updates of the preconditioner."""


class LogDensity(Protocol):
    """A log posterior on the unconstrained scale."""

    def __call__(self, point: Floats, prior_weight: float = 1.0) -> tuple[float, Floats]:
        """The log posterior at `point` and its gradient. With a `prior_weight` of 0, the log-likelihood."""

    def compute_preconditioner(self, point: Floats) -> Any:
        """A sparse matrix S such that S Sᵀ is roughly the posterior covariance near `point`."""


class PosteriorMode(NamedTuple):
    point: Floats
    log_posterior: float
    log_likelihood: float


def maximize_log_posterior(
    density: LogDensity, point: Floats, prior_weight: float, tolerance: float, memory: int = LBFGS_MEMORY
) -> PosteriorMode:
    """Run L-BFGS until `_STALL_ITERATIONS` iterations together gain less than `tolerance`.

    Args:
        density: The function to maximize.
        point: The starting point.
        prior_weight: The factor on the log prior: 0 maximizes the likelihood.
        tolerance: In units of log density.
        memory: The number of corrections that L-BFGS stores.
    """
    previous = -np.inf
    for iterations in _ITERATION_SCHEDULE:
        point, log_density, stalled = run_lbfgs(density, point, prior_weight, tolerance, iterations, memory)
        if stalled and log_density - previous < 10 * tolerance:
            break
        previous = log_density
    return PosteriorMode(point, log_density, density(point, 0.0)[0])


def run_lbfgs(
    density: LogDensity, start: Floats, prior_weight: float, tolerance: float, iterations: int, memory: int
) -> tuple[Floats, float, bool]:
    """The end point, its log density, and whether it stopped before `iterations` iterations."""
    scale = density.compute_preconditioner(start)
    transposed = scale.T
    log_densities: list[float] = []

    def compute_objective(offset: Floats) -> tuple[float, Floats]:
        log_density, gradient = density(start + scale @ offset, prior_weight)
        return log_density, transposed @ gradient

    for iterate in islice(generate_iterates(compute_objective, np.zeros(len(start)), memory), iterations + 1):
        log_densities.append(iterate.value)
        earlier = log_densities[-1 - _STALL_ITERATIONS] if len(log_densities) > _STALL_ITERATIONS else -np.inf
        if iterate.value - earlier < tolerance or np.abs(iterate.gradient).max() <= tolerance / 4:
            break
    return start + scale @ iterate.point, iterate.value, len(log_densities) <= iterations


def build_laplace_metric(
    create_density: Callable[[], LogDensity], mode: Floats, prior_sd: Floats, student_count: int, threads: int
) -> HMCMetric:
    """The normal distribution with the posterior's curvature at `mode`, by differences of the gradient.

    Args:
        create_density: Returns the density with a workspace of its own, for one thread.
        mode: A mode of the density.
        prior_sd: Each parameter's prior SD. No direction is taken to be wider than the prior.
        student_count: The number of students in the likelihood.
        threads: The number of threads.
    """
    density = create_density()
    scale, gradient = density.compute_preconditioner(mode).diagonal(), density(mode)[1]
    # Long enough to exceed float32's rounding error, and well inside one standard deviation.
    offsets = np.diag(scale * min(1e-3 * np.sqrt(student_count), 0.3))

    def compute_differences(part: Floats) -> list[Floats]:
        thread_density = create_density()
        return [(gradient - thread_density(mode + offset)[1]) / offset.max() for offset in part]

    parts = np.array_split(offsets, min(2, len(offsets)))
    curvature = np.vstack(map_in_threads(compute_differences, parts, threads))
    return build_normal_metric(mode, (curvature + curvature.T) / 2, prior_sd)
