"""The log posterior of a mixture model and its gradient, on the sampled scale."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np

from masterymap.inference.mixture.likelihood import (
    LikelihoodWorkspace,
    allocate_likelihood_workspace,
    compute_expected_counts,
)
from masterymap.inference.mixture.packing import PackedResponses, split_packed_responses
from masterymap.models.mixture import MixtureModel, StepTerms, fill_response_table
from masterymap.models.parameters import PriorArrays, compute_log_prior
from masterymap.models.shares import (
    StructureArrays,
    StructureWorkspace,
    allocate_structure_workspace,
    fill_saturated_gradient,
    fill_saturated_shares,
    fill_threshold_gradient,
    fill_threshold_shares,
)
from masterymap.numerics.arrays import Floats, Integers
from masterymap.numerics.callbacks import TypedCallback
from masterymap.numerics.jit import map_in_threads, njit_without_refcounts


class DensityWorkspace(NamedTuple):
    values: Floats
    derivatives: Floats
    value_gradient: Floats
    """The log-likelihood's gradient in the values."""
    term_values: Floats
    probabilities: Floats
    slopes: Floats
    shares: Floats
    adjoint: Floats


class MixtureTarget(NamedTuple):
    """A model, the answers and one thread's working memory."""

    packed: PackedResponses
    priors: PriorArrays
    terms: StepTerms
    patterns: Integers
    population: StructureArrays
    item_parameters: int
    workspace: DensityWorkspace
    structure_workspace: StructureWorkspace
    tables: LikelihoodWorkspace


class _DiagonalMatrix(NamedTuple):
    """The operations that the optimizer needs, without the overhead of SciPy's sparse matrices."""

    entries: Floats

    @property
    def T(self) -> Self:
        return self

    def diagonal(self) -> Floats:
        return self.entries

    def __matmul__(self, vector: Floats) -> Floats:
        return self.entries * vector


class _DiagonallyScaledDensity(ABC):
    @abstractmethod
    def estimate_information(self, point: Floats) -> Floats:
        """Roughly each parameter's precision at `point`, if students' components were known."""

    def compute_preconditioner(self, point: Floats) -> Any:
        return _DiagonalMatrix(self.estimate_information(point) ** -0.5)


class MixtureDensity(_DiagonallyScaledDensity):
    """The posterior as a function, for one thread."""

    def __init__(self, model: MixtureModel, packed: PackedResponses) -> None:
        size, steps, terms, component_count = (
            model.n_parameters,
            len(model.design.steps),
            len(model.terms.tag),
            model.component_count,
        )
        shapes = [
            size,
            size,
            size,
            terms,
            (steps, component_count),
            (terms, component_count),
            component_count,
            component_count,
        ]
        population = model.structure.population
        self.response = TypedCallback(model.compiled_response)
        self.target = MixtureTarget(
            *(packed, model.priors, model.terms, model.patterns, population, len(model.item_parameters)),
            workspace=DensityWorkspace(*(np.zeros(shape) for shape in shapes)),
            structure_workspace=allocate_structure_workspace(population),
            tables=allocate_likelihood_workspace(packed, steps, component_count),
        )

    def __call__(self, point: Floats, prior_weight: float = 1.0) -> tuple[float, Floats]:
        """The log posterior and its gradient. With no weight on the prior, the log-likelihood."""
        gradient = np.empty(len(point))
        return compute_log_density(self.response, self.target, point, prior_weight, gradient)[0], gradient

    def estimate_information(self, point: Floats) -> Floats:
        self(point)
        target = self.target
        workspace, counts = target.workspace, target.tables.counts
        weight = (counts[:-1:2] + counts[1::2]) / (workspace.probabilities * (1 - workspace.probabilities))
        by_term = (np.repeat(weight, np.diff(target.terms.first), axis=0) * workspace.slopes**2).sum(axis=1)
        information = np.bincount(target.terms.parameter, by_term, len(point)) * workspace.derivatives**2
        share = workspace.values[target.item_parameters :]
        information[target.item_parameters :] = counts[-1].sum() * np.minimum(share, 1 - share) / 2
        return information + target.priors.sd**-2


class PartitionedDensity(_DiagonallyScaledDensity):
    """The same as a sum over parts of the students, which threads share. Their number decides no part."""

    def __init__(self, model: MixtureModel, packed: PackedResponses, threads: int) -> None:
        self._parts = [MixtureDensity(model, part) for part in split_packed_responses(packed)]
        self._prior, self._threads = model.priors.sd**-2, min(threads, len(self._parts))

    def __call__(self, point: Floats, prior_weight: float = 1.0) -> tuple[float, Floats]:
        if len(self._parts) == 1:
            return self._parts[0](point, prior_weight)
        share = prior_weight / len(self._parts)
        log_densities, gradients = zip(
            *map_in_threads(lambda part: part(point, share), self._parts, self._threads), strict=True
        )
        return sum(log_densities), np.sum(gradients, axis=0)

    def estimate_information(self, point: Floats) -> Floats:
        parts = map_in_threads(lambda part: part.estimate_information(point), self._parts, self._threads)
        return np.sum(parts, axis=0) - (len(parts) - 1) * self._prior


@njit_without_refcounts
def compute_log_density(
    response: Any, target: MixtureTarget, point: Floats, prior_weight: float, gradient: Floats
) -> tuple[float, float]:
    """The log posterior and the log-likelihood. Fills in the gradient of the first."""
    values, derivatives, value_gradient, term_values, probabilities, slopes, shares, adjoint = (
        target.workspace
    )
    terms, population, items, counts = (
        target.terms,
        target.population,
        target.item_parameters,
        target.tables.counts,
    )
    prior = compute_log_prior(target.priors, point, values, derivatives, gradient)
    for t in range(len(term_values)):
        term_values[t] = values[terms.parameter[t]]
    fill_response_table(
        response, terms, term_values, target.patterns, population.theta, probabilities, slopes
    )
    if population.saturated:
        fill_saturated_shares(population, values[items:], target.structure_workspace, shares)
    else:
        fill_threshold_shares(population, point[items:], values[items:], target.structure_workspace, shares)

    log_likelihood = compute_expected_counts(target.packed, probabilities, shares, target.tables)
    value_gradient.fill(0.0)
    for j in range(len(probabilities)):
        for component in range(len(adjoint)):
            probability = probabilities[j, component]
            adjoint[component] = (
                counts[2 * j + 1, component] * (1 - probability) - counts[2 * j, component] * probability
            ) / (probability * (1 - probability))
        for t in range(terms.first[j], terms.first[j + 1]):
            change = 0.0
            for component in range(len(adjoint)):
                change += adjoint[component] * slopes[t, component]
            value_gradient[terms.parameter[t]] += change

    occupancy = counts[len(counts) - 1]
    if population.saturated:
        fill_saturated_gradient(
            population, values[items:], target.structure_workspace, occupancy, value_gradient[items:]
        )
    else:
        # The grid leaves the shares a little short of 1 in all.
        students, mass = len(target.packed.pattern_index), 0.0
        for component in range(len(adjoint)):
            mass += shares[component]
        for component in range(len(adjoint)):
            adjoint[component] = occupancy[component] / max(shares[component], 1e-300) - students / mass
        log_likelihood -= students * math.log(mass)
        fill_threshold_gradient(
            population,
            point[items:],
            values[items:],
            target.structure_workspace,
            adjoint,
            value_gradient[items:],
        )
    for i in range(len(point)):
        gradient[i] = prior_weight * gradient[i] + value_gradient[i] * derivatives[i]
    return log_likelihood + prior_weight * prior, log_likelihood
