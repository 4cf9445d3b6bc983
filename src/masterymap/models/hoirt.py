"""Higher-order IRT (de la Torre & Song 2009): skills are normal traits, correlated through a common factor.

z[k] = mean[k] + sd[k] (loading[k] f + sqrt(1 - loading[k]²) e[k])
P(pass step j) = c[j] + (1 - c[j]) logistic(a[j] · mean of z over the item's skills + intercept[j])
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from masterymap.config.fit import DEFAULT_CUT
from masterymap.models.base import MixtureComponents, Model, ModelSpecification, SimulatedResponses
from masterymap.models.design import AssessmentDesign, ResponseMatrix
from masterymap.models.parameters import (
    POSITIVE,
    REAL,
    Parameter,
    PriorArrays,
    build_guessing_parameter,
    build_intercept_parameter,
    build_priors,
    build_slope_parameter,
)
from masterymap.numerics.arrays import Floats
from masterymap.numerics.quasirandom import generate_normal_points

# The loadings' prior is normal on the probit scale: a level that all skills share, plus each skill's own
# deviation. Without the shared level, a weakly measured skill's loading runs to 0 or 1.
LOADING_LEVEL_MEAN, LOADING_LEVEL_SD, LOADING_DEVIATION_SD = 1.5, 0.8, 0.35
# Two skills determine only their loadings' product. Left free, the two would trace a narrow, curved ridge.
PAIRED_LOADING_DEVIATION_SD = 0.05
# The log slopes likewise. Independent priors would all pull one way, and in a small group narrow every
# interval.
SLOPE_LEVEL_SD, SLOPE_DEVIATION_SD = 0.75, 0.5
POOLED_GUESSING_WEIGHT = 400
"""The sample size of the beta prior on pooled asymptotes, whose SD is then about .02."""
DEFAULT_COMPONENT_COUNT = 2048


class TraitParameters(NamedTuple):
    """One draw of `HigherOrderIRT`. `guess` is 0 without guessing; `mean` is 0 and `sd` 1 without a link."""

    slope: Floats
    intercept: Floats
    guess: Floats
    weights: Floats
    """Steps × skills: each row averages the traits of the step's skills."""
    loading: Floats
    mean: Floats
    sd: Floats

    @property
    def covariance(self) -> Floats:
        """Skills × skills: the traits' covariance in the population."""
        correlation = np.outer(self.loading, self.loading)
        np.fill_diagonal(correlation, 1.0)
        return correlation * np.outer(self.sd, self.sd)

    def compose_traits(self, general: Floats, specific: Floats) -> Floats:
        """Students × skills of traits, from standard normal `general` (f) and `specific` (e) factors."""
        standardized = general[:, None] * self.loading + np.sqrt(1 - self.loading**2) * specific
        return self.mean + self.sd * standardized

    def compute_probabilities(self, traits: Floats) -> Floats:
        """The probability of passing each step. The last axis of `traits` runs over skills."""
        logits = traits @ self.weights.T * self.slope + self.intercept
        return self.guess + (1 - self.guess) * expit(logits)


class HigherOrderIRT(Model):
    def __init__(self, specification: ModelSpecification, design: AssessmentDesign) -> None:
        super().__init__(specification, design)
        self.cut: Floats = np.full(len(design.skills), DEFAULT_CUT)
        """For each skill, the expected share of its points that defines mastery."""
        self.anchor_draws: dict[int, Floats] = {}
        """For each step that is an anchor: draws × its parameters in an earlier calibration, as its prior."""

    @cached_property
    def parameters(self) -> list[Parameter]:
        """In families: `a`, `intercept`, `c` with guessing, `loading`, and `mean` and `sd` with a link."""
        steps, skills = self.design.steps, self.design.skills
        parameters = [build_slope_parameter(f"a[{step}]") for step in steps]
        parameters += [build_intercept_parameter(f"intercept[{step}]") for step in steps]
        if self.specification.guessing:
            guesses = [build_guessing_parameter(f"c[{step}]") for step in steps]
            if mean := self.specification.guessing_mean:
                alpha, beta = POOLED_GUESSING_WEIGHT * mean, POOLED_GUESSING_WEIGHT * (1 - mean)
                guesses = [
                    each._replace(typical_range=(mean, mean), alpha=alpha, beta=beta) for each in guesses
                ]
            parameters += guesses
        marginal_sd = math.hypot(LOADING_LEVEL_SD, LOADING_DEVIATION_SD)
        parameters += [
            Parameter(f"loading[{skill}]", (0.85, 0.93), mean=LOADING_LEVEL_MEAN, sd=marginal_sd)
            for skill in skills
        ]
        if self.specification.linked:
            parameters += [Parameter(f"mean[{skill}]", (-0.1, 0.1), REAL, sd=2) for skill in skills]
            parameters += [Parameter(f"sd[{skill}]", (0.9, 1.1), POSITIVE, sd=0.5) for skill in skills]
        return parameters

    @cached_property
    def priors(self) -> PriorArrays:
        """The inference engine replaces those of the slopes and of the loadings by their joint priors."""
        return build_priors(self.parameters)

    @cached_property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    @property
    def item_parameter_count(self) -> int:
        return len(self.design.steps) * (3 if self.specification.guessing else 2)

    @property
    def n_parameters(self) -> int:
        # One loading is not identified at all, and of two only the product is.
        return len(self.parameters) - (len(self.design.skills) <= 2)

    @property
    def component_count(self) -> int:
        return DEFAULT_COMPONENT_COUNT

    def get_step_parameters(self, step: int) -> np.ndarray:
        """The indexes in a draw of the parameters of step number `step`."""
        return np.arange(step, self.item_parameter_count, len(self.design.steps))

    def get_parameters(self, values: Floats) -> TraitParameters:
        """One draw, `values`, as named arrays."""
        step_count, skill_count = self.trait_weights.shape
        items = np.zeros((3, step_count))
        items.flat[: self.item_parameter_count] = values[: self.item_parameter_count]
        skills = np.repeat([[0.0], [0.0], [1.0]], skill_count, axis=1)
        skills.flat[: len(values) - self.item_parameter_count] = values[self.item_parameter_count :]
        return TraitParameters(
            items[0], items[1], items[2], self.trait_weights, skills[0], skills[1], skills[2]
        )

    def summarize_draws(self, draws: Floats) -> Floats:
        """The one draw that students are scored with, from draws × parameters.

        Medians follow the curved ridge between a step's parameters, where means would leave it. A loading is
        its root mean square, which gives a skill's own variance its posterior mean.
        """
        values = np.median(draws, axis=0)
        loadings = slice(self.item_parameter_count, self.item_parameter_count + len(self.design.skills))
        values[loadings] = np.sqrt(np.mean(draws[:, loadings] ** 2, axis=0))
        return values

    def compute_step_probabilities(self, values: Floats, traits: Floats) -> Floats:
        """Students × steps: the probability of passing at each row of `traits`, under the draw `values`."""
        return self.get_parameters(values).compute_probabilities(traits)

    def compute_shares(self, values: Floats, traits: Floats) -> Floats:
        """Students × skills: the expected share of points at `traits`, under the draw `values`."""
        return self.design.compute_shares(self.compute_step_probabilities(values, traits))

    def draw_traits(self, values: Floats, general: Floats, rng: np.random.Generator) -> Floats:
        """Students × skills of traits under the draw `values`, given the common factor `general`."""
        specific = rng.standard_normal((len(general), len(self.design.skills)))
        return self.get_parameters(values).compose_traits(general, specific)

    def list_components(self, values: Floats, count: int = DEFAULT_COMPONENT_COUNT) -> MixtureComponents:
        """`count` equally weighted quasi-Monte Carlo points of the population under the draw `values`."""
        parameters, points = self.get_parameters(values), generate_normal_points(count, len(self.cut) + 1)
        traits = parameters.compose_traits(points[:, 0], points[:, 1:])
        probabilities = parameters.compute_probabilities(traits)
        pattern = self.design.encode_patterns(self.design.compute_shares(probabilities) >= self.cut)
        prior = np.full(count, 1 / count)
        return MixtureComponents(np.ascontiguousarray(probabilities.T), prior, pattern, points[:, 0], traits)

    def draw_example_values(self, rng: np.random.Generator) -> Floats:
        values = rng.uniform(*np.array([parameter.typical_range for parameter in self.parameters]).T)
        step_count = len(self.design.steps)
        # Operational items are steeper than the range that the optimizer starts from.
        values[:step_count] += 0.3
        return values

    def simulate(
        self, values: Floats, general_ability: Floats, rng: np.random.Generator
    ) -> SimulatedResponses:
        design, traits = self.design, self.draw_traits(values, general_ability, rng)
        probabilities = self.compute_step_probabilities(values, traits)
        shares = design.compute_shares(probabilities)
        steps = design.to_steps(design.to_points(rng.random(probabilities.shape) < probabilities))
        latent = {"theta": general_ability, "traits": traits, "share": shares}
        return SimulatedResponses(ResponseMatrix(steps), design.encode_patterns(shares >= self.cut), latent)

    @cached_property
    def trait_weights(self) -> Floats:
        """Steps × skills: each row averages the traits of the step's skills."""
        required = self.design.step_q.astype(float)
        return required / required.sum(axis=1, keepdims=True)
