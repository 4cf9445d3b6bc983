"""A calibration at the center of its posterior, as a finite mixture, on any number of skills."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from masterymap.evidence.components import subsample_components
from masterymap.evidence.findings import NotComputableError
from masterymap.evidence.m2 import Perturbation
from masterymap.evidence.posteriors import compute_component_posterior, convert_gibbs_sample
from masterymap.evidence.reweighting import compute_tilt_features, reweight_to_group
from masterymap.fitting.calibration import Calibration
from masterymap.fitting.engines import can_sample_students
from masterymap.inference.posterior import ComponentPosterior
from masterymap.models.base import MAX_COMPONENTS, MixtureComponents
from masterymap.models.confounding import find_confounded_pairs
from masterymap.models.design import ResponseMatrix
from masterymap.models.hoirt import HigherOrderIRT
from masterymap.models.mixture import MixtureModel
from masterymap.numerics.arrays import Floats, PatternCodes, Points
lazy from masterymap.inference.gibbs.scoring import compute_student_posteriors
lazy from masterymap.models.fluency import FluencyModel

_COARSE_COMPONENT_COUNT = 4096
_MAX_SUMMED_COMPONENTS = 8192
_MAX_COMPONENTS_TO_SIMULATE = 1024
"""With up to this many components, enumerating them is the faster way to simulate."""
_GIBBS_SWEEPS = 256
_MAX_TABLE_ENTRIES = 1 << 22
"""Steps × components that are ever enumerated."""
_MAX_POSTERIOR_ENTRIES = 40_000_000
"""Students × components in one posterior."""
_MIN_POSTERIOR_STUDENTS, _GIBBS_STUDENTS = 1000, 3000
_TRAIT_POINT_COUNT, _COARSE_TRAIT_POINT_COUNT = 8192, 2048
_FINITE_DIFFERENCE = 1e-7


class ModelPopulation(ABC):
    """`frozen_points` holds the answers of the checked students, if `calibration` was fitted to others."""

    exact = True
    """Whether `calibration_components` has negligible error beside any sample of students."""

    def __init__(self, calibration: Calibration, seed: int, frozen_points: Points | None = None) -> None:
        self.calibration, self.model, self.design = calibration, calibration.model, calibration.design
        self._seed, self._frozen_points = seed, frozen_points

    @property
    @abstractmethod
    def values(self) -> Floats:
        """The one draw at which the checks are made."""

    @property
    @abstractmethod
    def calibration_components(self) -> MixtureComponents:
        """With the calibration group's prior."""

    @property
    @abstractmethod
    def coarse_components(self) -> MixtureComponents:
        """`components`, or an approximation that is small enough for repeated sums."""

    @cached_property
    def components(self) -> MixtureComponents:
        """With the prior of the checked students."""
        if self._frozen_points is None:
            return self.calibration_components
        return reweight_to_group(self.design, self.calibration_components, self._frozen_points)

    def simulate_steps(self, values: Floats, student_count: int, rng: np.random.Generator) -> Points:
        """`student_count` × steps, under the draw `values` or, if frozen, under `components`."""
        if self._frozen_points is None and self.model.component_count > _MAX_COMPONENTS_TO_SIMULATE:
            return self.model.simulate(values, rng.standard_normal(student_count), rng).answers.steps
        components = self.model.list_components(values) if self._frozen_points is None else self.components
        drawn = rng.choice(len(components.prior), student_count, p=components.prior / components.prior.sum())
        passing = components.probabilities.T[drawn]
        return (rng.random(passing.shape) < passing).astype(np.int8)

    def generate_perturbations(self) -> Iterator[Perturbation]:
        """Of `coarse_components`, in each parameter that the checked students' answers estimated."""
        if self._frozen_points is None:
            return self._perturb_parameters()
        return self._perturb_prior(compute_tilt_features(self.design, self.coarse_components).T)

    @abstractmethod
    def _perturb_parameters(self) -> Iterator[Perturbation]: ...

    def _perturb_prior(self, features: Floats) -> Iterator[Perturbation]:
        """By each row of `features`, which has a column per coarse component."""
        components = self.coarse_components
        for feature in features:
            yield Perturbation(
                components._replace(prior=components.prior * (1 + _FINITE_DIFFERENCE * feature))
            )


class TraitPopulation(ModelPopulation):
    """Continuous skills, integrated over quasi-Monte Carlo points."""

    model: HigherOrderIRT

    @cached_property
    def values(self) -> Floats:
        return self.model.summarize_draws(self.calibration.draws)

    @cached_property
    def calibration_components(self) -> MixtureComponents:
        return self.model.list_components(self.values, _TRAIT_POINT_COUNT)

    @cached_property
    def coarse_components(self) -> MixtureComponents:
        if self._frozen_points is not None:
            return self.components
        return self.model.list_components(self.values, _COARSE_TRAIT_POINT_COUNT)

    @cached_property
    def trait_prior(self) -> tuple[Floats, Floats]:
        """The mean and covariance of the checked students' traits."""
        if self._frozen_points is None:
            parameters = self.model.get_parameters(self.values)
            return parameters.mean, parameters.covariance
        traits, prior = self.components.traits, self.components.prior
        assert traits is not None
        centered = traits - prior @ traits
        return prior @ traits, (centered.T * prior) @ centered

    def _perturb_parameters(self) -> Iterator[Perturbation]:
        model, step_count = self.model, len(self.design.steps)
        # Slopes, intercepts and guessing rates: each family has one parameter for each step.
        families = [
            slice(start, start + step_count) for start in range(0, model.item_parameter_count, step_count)
        ]
        # With one or two skills the first loading is not identified.
        first_identified = model.item_parameter_count + len(self.values) - model.n_parameters
        singles = [slice(index, index + 1) for index in range(first_identified, len(self.values))]
        for indexes in [*families, *singles]:
            values = self.values.copy()
            values[indexes] += _FINITE_DIFFERENCE
            yield Perturbation(model.list_components(values, _COARSE_TRAIT_POINT_COUNT), indexes in families)


class DiscretePopulation(ModelPopulation):
    """Discrete skills: all latent classes or, where they are too many, those of a large simulated group."""

    def __init__(self, calibration: Calibration, seed: int, frozen_points: Points | None = None) -> None:
        super().__init__(calibration, seed, frozen_points)
        count = self.model.component_count
        self.exact = count <= _MAX_SUMMED_COMPONENTS or (
            count <= MAX_COMPONENTS and count * len(self.design.steps) <= _MAX_TABLE_ENTRIES
        )
        self._uses_gibbs = count > _MAX_SUMMED_COMPONENTS and can_sample_students(calibration.specification)

    @cached_property
    def values(self) -> Floats:
        # Under label switching the mean lies between two modes, and the median in the greater.
        multimodal = self.calibration.engine == "gibbs" or len(find_confounded_pairs(self.design))
        return (np.median if multimodal else np.mean)(self.calibration.draws, axis=0)

    @cached_property
    def calibration_components(self) -> MixtureComponents:
        if self.exact:
            return self.model.list_components(self.values)
        rng = np.random.default_rng(self._seed)
        size = min(MAX_COMPONENTS, 2 * _MAX_TABLE_ENTRIES // len(self.design.steps))
        if isinstance(self.model, FluencyModel):
            structure = self.model.unpack(self.values).structure
            levels = self.model.structure.draw_levels(structure, rng.standard_normal(size), rng)
            probabilities = np.ascontiguousarray(self.model.compute_step_probabilities(self.values, levels).T)
            return MixtureComponents(
                probabilities,
                np.full(size, 1 / size),
                self.design.encode_patterns(levels >= 1),
                np.zeros(size),
            )
        model = self._mixture_model
        free = model.to_free(self.values)[len(model.item_parameters) :]
        pattern, theta = model.structure.draw(free, rng.standard_normal(size), rng)
        _, first, counts = np.unique(pattern + 1j * theta, return_index=True, return_counts=True)
        return self._build_components(self.values, pattern[first], theta[first], counts / size)

    @cached_property
    def coarse_components(self) -> MixtureComponents:
        if not isinstance(self.model, MixtureModel):
            return self.components
        return subsample_components(
            self.components, _COARSE_COMPONENT_COUNT, np.random.default_rng(self._seed)
        )

    @property
    def max_posterior_students(self) -> int:
        """The number of students that `compute_posterior` handles in about a second."""
        if self._uses_gibbs:
            return _GIBBS_STUDENTS
        return max(_MAX_POSTERIOR_ENTRIES // self.model.component_count, _MIN_POSTERIOR_STUDENTS)

    def compute_posterior(self, steps: Points, rng: np.random.Generator, threads: int) -> ComponentPosterior:
        """The posterior of each row of `steps`, under `values`."""
        if not self._uses_gibbs:
            if not self.exact:
                raise self._create_size_error()
            return compute_component_posterior(self.design, self.components, steps, rng)
        # Patterns averaged over draws would not be the posterior under the components at `values`.
        model = self._mixture_model
        sample = compute_student_posteriors(
            model, self.values[None], ResponseMatrix(steps), threads, (_GIBBS_SWEEPS,)
        )
        build_components = partial(self._build_components, self.values)
        return convert_gibbs_sample(self.design, sample, model.structure.theta, build_components, rng)

    def _perturb_parameters(self) -> Iterator[Perturbation]:
        components = self.coarse_components
        if self.exact and components is self.components:
            for values in self.values + _FINITE_DIFFERENCE * np.eye(len(self.values)):
                yield Perturbation(self.model.list_components(values))
            return
        first_term, parameter_index, _ = self._mixture_model.terms
        term_index = np.arange(len(parameter_index)) - np.repeat(first_term[:-1], np.diff(first_term))
        for index in range(term_index.max() + 1):
            values = self.values.copy()
            values[parameter_index[term_index == index]] += _FINITE_DIFFERENCE
            yield Perturbation(
                self._build_components(values, components.pattern, components.theta, components.prior)
            )
        # A sample's weights have no derivative. A threshold changes them much as a tilt by its skill would,
        # and a loading as a tilt by its skill times the number of skills mastered.
        mastery = self.design.decode_patterns(components.pattern).T
        yield from self._perturb_prior(
            np.vstack([mastery, np.vstack([mastery, components.theta]) * mastery.mean(axis=0)])
        )

    @property
    def _mixture_model(self) -> MixtureModel:
        if not isinstance(self.model, MixtureModel):
            raise self._create_size_error()
        return self.model

    def _create_size_error(self) -> NotComputableError:
        return NotComputableError(
            f"This model has too many latent classes ({self.model.component_count:,}) for this check."
        )

    def _build_components(
        self, values: Floats, pattern: PatternCodes, theta: Floats, prior: Floats
    ) -> MixtureComponents:
        probabilities = self._mixture_model.compute_step_probabilities(values, pattern, theta)
        return MixtureComponents(np.ascontiguousarray(probabilities.T), prior, pattern, theta)
