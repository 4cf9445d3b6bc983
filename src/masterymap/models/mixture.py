"""Models of accuracy as finite mixtures. A subclass gives each step's terms and one response function."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numba import types

from masterymap.models.base import MixtureComponents, Model, SimulatedResponses
from masterymap.models.design import AssessmentDesign, ResponseMatrix
from masterymap.models.parameters import Parameter, PriorArrays, build_priors
from masterymap.models.structures import (
    NO_ABILITY,
    RESIDUAL_NODES,
    SaturatedStructure,
    SkillStructure,
    ThresholdStructure,
)
from masterymap.numerics.arrays import Floats, Integers, PatternCodes
from masterymap.numerics.jit import compile_callback, njit_kernel, njit_without_refcounts

Term = tuple[Parameter, int]
"""A parameter that a step uses, and a tag that tells the response function its role."""

_ROW, _WHOLE = types.float64[::1], types.int64[::1]
_RESPONSE = types.void(_ROW, _WHOLE, _WHOLE, _ROW, _ROW, types.float64[:, ::1])
# No answer is ever quite impossible, so that one slip cannot rule a pattern out.
MIN_PROBABILITY = 1e-9


class StepTerms(NamedTuple):
    """Every step's terms, end to end."""

    first: Integers
    """Step j has the terms from `first[j]` up to `first[j + 1]`."""
    parameter: Integers
    tag: Integers


class MixtureModel(Model):
    response: Callable[..., None]
    """`response(values, tags, patterns, theta, right, slopes)`, in the Python that Numba compiles.

    For one step, given its terms' values and tags, it fills in `right[component]`, the probability of
    passing, and `slopes[term, component]`, its derivatives. Component `g * len(patterns) + p` has `theta[g]`
    and `patterns[p]`.
    """

    @abstractmethod
    def list_step_terms(self, step: int) -> list[Term]:
        """Steps share a parameter by giving it the same name."""

    @property
    def has_residual(self) -> bool:
        return False

    def to_reported_items(self, free: Floats) -> Floats:
        """Draws × `item_names`, where those are not the sampled parameters themselves."""
        return free

    def to_free_items(self, reported: Floats) -> Floats:
        """The inverse of `to_reported_items`."""
        return reported

    @cached_property
    def item_names(self) -> list[str]:
        return [parameter.name for parameter in self.item_parameters]

    @cached_property
    def structure(self) -> SkillStructure:
        kind = SaturatedStructure if self.specification.structure == "saturated" else ThresholdStructure
        return kind(self.design, RESIDUAL_NODES if self.has_residual else NO_ABILITY, self.has_residual)

    @cached_property
    def item_parameters(self) -> list[Parameter]:
        """In families, such as every `pi_star` and then every `r_star`."""
        families: dict[str, dict[str, Parameter]] = {}
        for terms in self._step_terms:
            for parameter, _ in terms:
                families.setdefault(parameter.name.partition("[")[0], {})[parameter.name] = parameter
        return [parameter for family in families.values() for parameter in family.values()]

    @cached_property
    def parameters(self) -> list[Parameter]:
        return self.item_parameters + self.structure.parameters

    @cached_property
    def priors(self) -> PriorArrays:
        return build_priors(self.parameters)

    @cached_property
    def terms(self) -> StepTerms:
        index_by_name = {parameter.name: i for i, parameter in enumerate(self.item_parameters)}
        flat = [term for terms in self._step_terms for term in terms]
        return StepTerms(
            first=np.cumsum([0, *map(len, self._step_terms)], dtype=np.int64),
            parameter=np.array([index_by_name[parameter.name] for parameter, _ in flat], np.int64),
            tag=np.array([tag for _, tag in flat], np.int64),
        )

    def get_step_parameters(self, step: int) -> Integers:
        return self.terms.parameter[self.terms.first[step] : self.terms.first[step + 1]]

    @cached_property
    def patterns(self) -> Integers:
        return self.structure.design.patterns.astype(np.int64)

    @property
    def compiled_response(self) -> Any:
        return compile_callback(type(self).response, _RESPONSE)

    @cached_property
    def names(self) -> list[str]:
        return self.item_names + self.structure.names

    @property
    def n_parameters(self) -> int:
        return len(self.parameters)

    @property
    def component_count(self) -> int:
        return len(self.structure.design.patterns) * len(self.structure.theta)

    def to_reported(self, free: Floats) -> Floats:
        """Draws × `names`, from draws × `parameters`."""
        items, population = np.hsplit(free, [len(self.item_parameters)])
        return np.hstack([self.to_reported_items(items), self.structure.to_reported(population)])

    def to_free(self, values: Floats) -> Floats:
        """The inverse of `reported`, for one draw or many."""
        items, population = np.split(values, [len(self.item_names)], axis=-1)
        return np.concatenate([self.to_free_items(items), self.structure.to_free(population)], axis=-1)

    def list_components(self, values: Floats, patterns: PatternCodes | None = None) -> MixtureComponents:
        """With `patterns`, only those patterns' components, each with its share of the whole population."""
        free, structure = self.to_free(values), self.structure
        term_values, population = free[self.terms.parameter], free[len(self.item_parameters) :]
        prior = (
            structure.shares(population)
            if patterns is None
            else structure.compute_pattern_shares(population, patterns)
        )
        codes, theta = self.patterns if patterns is None else patterns.astype(np.int64), structure.theta
        probabilities, slopes = (
            np.empty((len(self.design.steps), prior.size)),
            np.empty((len(term_values), prior.size)),
        )
        fill_response_table(
            self.compiled_response, self.terms, term_values, codes, theta, probabilities, slopes
        )
        pattern = np.tile(codes.astype(np.uint32), len(theta))
        return MixtureComponents(probabilities, prior.ravel(), pattern, np.repeat(theta, len(codes)))

    def draw_typical_values(self, rng: np.random.Generator) -> Floats:
        """Free parameters, each drawn from its usual range."""
        return rng.uniform(*np.array([parameter.typical_range for parameter in self.parameters]).T)

    def draw_example_values(self, rng: np.random.Generator) -> Floats:
        return self.to_reported(self.draw_typical_values(rng)[None])[0]

    def compute_step_probabilities(self, values: Floats, pattern: np.ndarray, theta: Floats) -> Floats:
        """Students × steps: the probability of passing, for students with any patterns and abilities."""
        term_values = self.to_free(values)[self.terms.parameter]
        probabilities = np.empty((len(pattern), len(self.design.steps)))
        theta, slopes = np.ascontiguousarray(theta), np.empty((len(term_values), 1))
        _fill_student_probabilities(
            self.compiled_response,
            self.terms,
            term_values,
            pattern.astype(np.int64),
            theta,
            probabilities,
            slopes,
        )
        return probabilities

    def simulate(
        self, values: Floats, general_ability: Floats, rng: np.random.Generator
    ) -> SimulatedResponses:
        pattern, theta = self.structure.draw(
            self.to_free(values)[len(self.item_parameters) :], general_ability, rng
        )
        probabilities = self.compute_step_probabilities(values, pattern, theta)
        steps = self.design.to_steps(self.design.to_points(rng.random(probabilities.shape) < probabilities))
        return SimulatedResponses(
            ResponseMatrix(steps), pattern, {"theta": theta} if len(self.structure.theta) > 1 else {}
        )

    @cached_property
    def _step_terms(self) -> list[list[Term]]:
        return [self.list_step_terms(step) for step in range(len(self.design.steps))]


def list_step_skills(design: AssessmentDesign, step: int) -> list[tuple[str, int]]:
    """Each skill that a step needs, with its bit in a pattern."""
    return [(design.skills[k], 1 << k) for k in np.flatnonzero(design.step_q[step]).tolist()]


@njit_without_refcounts
def fill_response_table(
    response: Any,
    terms: StepTerms,
    term_values: Floats,
    patterns: Integers,
    theta: Floats,
    probabilities: Floats,
    slopes: Floats,
) -> None:
    """Fill in `right[step, component]` and `slopes[term, component]`. `term_values` has each term's value."""
    for j in range(len(probabilities)):
        first, last = terms.first[j], terms.first[j + 1]
        response(
            term_values[first:last],
            terms.tag[first:last],
            patterns,
            theta,
            probabilities[j],
            slopes[first:last],
        )
        for component in range(probabilities.shape[1]):
            probabilities[j, component] = min(
                max(probabilities[j, component], MIN_PROBABILITY), 1 - MIN_PROBABILITY
            )


@njit_kernel
def _fill_student_probabilities(
    response: Any,
    terms: StepTerms,
    term_values: Floats,
    pattern: Integers,
    theta: Floats,
    probabilities: Floats,
    slopes: Floats,
) -> None:
    for i in range(len(pattern)):
        fill_response_table(
            response,
            terms,
            term_values,
            pattern[i : i + 1],
            theta[i : i + 1],
            probabilities[i].reshape(-1, 1),
            slopes,
        )
