"""The log posterior of higher-order IRT as a Python callable, with either likelihood kernel."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy import sparse
from scipy.special import logsumexp, ndtri

from masterymap.inference.traits import pseudo_marginal, quadrature
from masterymap.inference.traits.coordinates import TraitCoordinates
from masterymap.inference.traits.prefix_trees import PrefixTrees
from masterymap.inference.traits.proposals import Proposals, draw_point_sets
from masterymap.inference.traits.pseudo_marginal import ImportanceData, SpreadControl
from masterymap.inference.traits.quadrature import FACTOR_RANGE, VECTOR_WIDTH, QuadratureSize
from masterymap.inference.traits.response_lists import ResponseLists
from masterymap.inference.traits.target import allocate_target
from masterymap.models.hoirt import LOADING_DEVIATION_SD, HigherOrderIRT, TraitParameters
from masterymap.numerics.arrays import Floats
from masterymap.numerics.jit import map_in_threads

_NODES, _NODE_WEIGHTS = hermegauss(9)
_NODE_WEIGHTS /= _NODE_WEIGHTS.sum()
_MAX_SPACING = 1.6
"""In posterior SDs of f. The relative error of a student's likelihood is then below .001."""
_SPECIFIC_TOLERANCE = 2e-3
_MAX_GENERAL_NODES, _MIN_SPECIFIC_NODES, _MAX_SPECIFIC_NODES = 96, 5, 25
_MIN_EVALUATION_POINTS, _MAX_EVALUATION_POINTS, _EVALUATION_BUDGET = 64, 256, 100_000_000
"""A student's points for information criteria, and the points × responses past which there are fewer."""
_DIFFERENCE_STEP = 1e-5
_MIN_CONTROL_SAMPLES, _CONTROL_SAMPLES_PER_DIMENSION = 40, 8


class TraitDensity(ABC):
    """The posterior of `model` for one thread. `response_counts` has the number of responses to each step."""

    data: Any
    """The first argument of the kernels."""
    density_kernel: Callable[..., tuple[float, float]]
    transition_kernel: Callable[..., None]

    def __init__(
        self,
        model: HigherOrderIRT,
        coordinates: TraitCoordinates,
        response_counts: Floats,
        student_count: int,
    ) -> None:
        self.coordinates = coordinates
        self.model, self.response_counts, self.student_count = model, response_counts, student_count
        self.target = allocate_target(coordinates, len(model.design.skills))

    def __call__(self, point: Floats, prior_weight: float = 1.0) -> tuple[float, Floats]:
        gradient = np.empty(len(point))
        return self.density_kernel(self.data, self.target, point, prior_weight, gradient)[0], gradient

    @abstractmethod
    def allocate_data(self) -> Any:
        """A new `data` that gives the same results."""

    def clone(self) -> Self:
        """The same function with working memory of its own, for another thread."""
        other = copy(self)
        other.target, other.data = (
            allocate_target(self.coordinates, len(self.model.design.skills)),
            self.allocate_data(),
        )
        return other

    def compute_log_likelihood(self, point: Floats) -> float:
        """The log-likelihood at `point`, accurate enough for information criteria."""
        return self(point, 0.0)[0]

    def compute_preconditioner(self, point: Floats) -> Any:
        """From the expected information, with a block for each step's coordinates."""
        model, coordinates = self.model, self.coordinates
        index = np.arange(model.item_parameter_count).reshape(coordinates.anchor_mean.shape)
        points = np.tile(point, (len(index) + 1, 1))
        np.put_along_axis(points[1:], index, point[index] + _DIFFERENCE_STEP, axis=1)
        parameters, *shifted = map(model.get_parameters, coordinates.to_values(points))
        traits = parameters.mean + _NODES[:, None] * parameters.sd
        passing = parameters.compute_probabilities(traits)
        derivatives = (
            np.array([each.compute_probabilities(traits) - passing for each in shifted]) / _DIFFERENCE_STEP
        )
        weights = self.response_counts * _NODE_WEIGHTS[:, None] / (passing * (1 - passing) + 1e-9)
        by_trait = parameters.slope * (passing - parameters.guess) * (1 - passing) / (1 - parameters.guess)
        skill_scales = (
            self._estimate_skill_information(parameters, (by_trait**2 * weights).sum(axis=0)) ** -0.5
        )
        blocks = np.einsum("anj,bnj,nj->jab", derivatives, derivatives, weights)
        # The traits are estimated with error, which costs part of the information.
        blocks = 0.8 * blocks + np.eye(len(index)) / coordinates.prior_sd[index.T, None] ** 2
        roots = np.linalg.inv(np.linalg.cholesky(blocks, upper=True))
        rows, columns = np.broadcast_arrays(index.T[:, :, None], index.T[:, None, :])
        skill_index = np.arange(model.item_parameter_count, len(point))
        entries = np.append(rows, skill_index), np.append(columns, skill_index)
        return sparse.csr_array((np.append(roots, skill_scales), entries))

    def _estimate_skill_information(self, parameters: TraitParameters, step_information: Floats) -> Floats:
        """For the loadings, and the means and SDs if any. `step_information` is summed over students."""
        information = step_information @ parameters.weights**2 / self.student_count + 1e-6
        loading, error_variance = parameters.loading, 1 / information
        by_probit = 2 * loading * _compute_normal_density(ndtri(loading)) / (1 - loading**2 + error_variance)
        parts = [0.3 * self.student_count * by_probit**2 + LOADING_DEVIATION_SD**-2]
        parts += [self.student_count / (1 + error_variance) + 1] * 2 * self.model.specification.linked
        return np.concatenate(parts)


class QuadratureDensity(TraitDensity):
    density_kernel = staticmethod(quadrature.compute_log_density)
    transition_kernel = staticmethod(quadrature.run_transitions)

    def __init__(
        self,
        model: HigherOrderIRT,
        coordinates: TraitCoordinates,
        response_counts: Floats,
        trees: PrefixTrees,
        size: QuadratureSize,
    ) -> None:
        super().__init__(model, coordinates, response_counts, len(trees.student_pattern))
        self._trees, self.size = trees, size
        self.data = self.allocate_data()

    def allocate_data(self) -> Any:
        return quadrature.allocate_quadrature(self._trees, self.model.design.step_q.argmax(axis=1), self.size)


def choose_quadrature_size(parameters: TraitParameters, presented_share: Floats) -> QuadratureSize:
    """Enough nodes under the draw `parameters`, where `presented_share` of students saw each step."""
    traits = parameters.mean + np.linspace(-3, 3, 13)[:, None] * parameters.sd
    passing = parameters.compute_probabilities(traits).clip(1e-9, 1 - 1e-9)
    knowing = (passing - parameters.guess) / (1 - parameters.guess)
    step_information = presented_share * (parameters.slope * knowing) ** 2 * (1 - passing) / passing
    information = step_information @ parameters.weights * parameters.sd**2
    # The loadings' posterior extends to both sides of this draw.
    variance = 1 - parameters.loading**2 if len(parameters.loading) > 1 else np.zeros(1)
    general_sd = (1 + (information / (1 + 0.5 * variance * information)).sum(axis=1).max()) ** -0.5
    vector_count = math.ceil((2 * FACTOR_RANGE / (_MAX_SPACING * general_sd) + 1) / VECTOR_WIDTH)
    general = min(max(vector_count, 3) * VECTOR_WIDTH, _MAX_GENERAL_NODES)
    if len(parameters.loading) == 1:
        return QuadratureSize(general, 1)
    # For a normal likelihood, the error of n Gauss-Hermite nodes falls as (x / (x + 2))^n.
    x = (np.minimum(1.25 * variance + 0.05, 1) * information).max() + 1e-9
    specific = math.ceil(math.log(_SPECIFIC_TOLERANCE) / math.log(x / (x + 2)))
    return QuadratureSize(general, min(max(specific, _MIN_SPECIFIC_NODES), _MAX_SPECIFIC_NODES))


class ImportanceDensity(TraitDensity):
    """The estimate from `point_count` points of each student's proposal, first drawn with `rng`."""

    density_kernel = staticmethod(pseudo_marginal.compute_log_density)
    transition_kernel = staticmethod(pseudo_marginal.run_transitions)

    def __init__(
        self,
        model: HigherOrderIRT,
        coordinates: TraitCoordinates,
        responses: ResponseLists,
        proposals: Proposals,
        point_count: int,
        rng: np.random.Generator,
    ) -> None:
        counts = np.bincount(responses.outcomes >> 1, minlength=len(responses.step_row)).astype(float)
        super().__init__(model, coordinates, counts, len(proposals.mean))
        self.point_count, size = point_count, len(model.names)
        control = SpreadControl(np.zeros(size), np.zeros((proposals.mean.shape[1], size)))
        sets = draw_point_sets(proposals, point_count, rng)
        workspace = pseudo_marginal.allocate_importance_workspace(responses, sets)
        self.data = ImportanceData(responses, proposals, control, sets, workspace)

    def allocate_data(self) -> Any:
        workspace = pseudo_marginal.allocate_importance_workspace(self.data.responses, self.data.sets)
        return self.data._replace(workspace=workspace)

    def draw_points(self, rng: np.random.Generator) -> None:
        """Draw new points with `rng`."""
        self.data = self.data._replace(sets=draw_point_sets(self.data.proposals, self.point_count, rng))

    def fit_spread_control(self, point: Floats, rng: np.random.Generator, threads: int = 1) -> None:
        """Let the points' spread follow the parameters so as to minimize the gradient's noise at `point`."""

        def sample_gradients(own_rng: np.random.Generator) -> tuple[Floats, Floats]:
            other = self.clone()
            other.draw_points(own_rng)
            return other(point)[1], np.append(other.data.workspace.scale_gradient, 1.0)

        count = _MIN_CONTROL_SAMPLES + _CONTROL_SAMPLES_PER_DIMENSION * len(self.data.control.coefficients)
        gradients, predictors = zip(*map_in_threads(sample_gradients, rng.spawn(count), threads), strict=True)
        coefficients = -np.linalg.lstsq(np.array(predictors), np.array(gradients))[0][:-1]
        self.data = self.data._replace(control=SpreadControl(point, np.ascontiguousarray(coefficients)))

    def compute_log_likelihood(self, point: Floats) -> float:
        """From new points: an optimizer overfits to those that it used."""
        other, rng, estimates = self.clone(), np.random.default_rng(0), []
        workspace = other.data.workspace
        affordable_count = _EVALUATION_BUDGET // max(len(self.data.responses.outcomes), 1)
        point_count = min(max(affordable_count, _MIN_EVALUATION_POINTS), _MAX_EVALUATION_POINTS)
        for _ in range(max(point_count // self.point_count, 2)):
            other.draw_points(rng)
            other(point, 0.0)
            estimates.append(workspace.student_log_likelihood + np.log(workspace.scales, dtype=float).sum())
        log_means = logsumexp(estimates, axis=0) - math.log(len(estimates))
        # The log of an unbiased mean falls short by half its relative variance.
        relative_variances = np.exp(estimates - log_means).var(axis=0, ddof=1) / len(estimates)
        return float((log_means + relative_variances / 2).sum())


def _compute_normal_density(z: Floats) -> Floats:
    return np.exp(-0.5 * z**2) / math.sqrt(2 * math.pi)
