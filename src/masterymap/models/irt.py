"""The 1PL, 2PL and 3PL: `c + (1 - c) logistic(a (theta - b))`, so D = 1, with a standard normal ability."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from masterymap.models.ability import ABILITY_NODES, AbilityScale
from masterymap.models.mixture import MixtureModel, Term
from masterymap.models.parameters import (
    REAL,
    build_guessing_parameter,
    build_intercept_parameter,
    build_slope_parameter,
    logistic,
)
from masterymap.models.structures import SaturatedStructure, SkillStructure
from masterymap.numerics.arrays import Floats, Integers


class UnidimensionalModel(MixtureModel):
    """A model without skills: one pattern, and a grid of abilities."""

    @cached_property
    def structure(self) -> SkillStructure:
        return _AbilityOnly(
            replace(self.design, skills=(), q=self.design.q[:, :0], prerequisites=()), ABILITY_NODES, False
        )


class _AbilityOnly(SaturatedStructure):
    @property
    def names(self) -> list[str]:
        return []

    def to_reported(self, free: Floats) -> Floats:
        return free

    def to_free(self, reported: Floats) -> Floats:
        return reported

    def draw(
        self, free: Floats, general_ability: Floats, rng: np.random.Generator
    ) -> tuple[np.ndarray, Floats]:
        return np.zeros(len(general_ability), np.uint32), general_ability


class Irt(UnidimensionalModel):
    """The intercept `-a b` is sampled, since `b` is unbounded where `a` is small."""

    def list_step_terms(self, step: int) -> list[Term]:
        name, model = self.design.steps[step], self.specification.name
        terms = [
            build_slope_parameter("a" if model == "1pl" else f"a[{name}]"),
            build_intercept_parameter(f"intercept[{name}]"),
        ]
        if model == "3pl":
            terms.append(build_guessing_parameter(f"c[{name}]"))
        return [(parameter, 0) for parameter in terms]

    @cached_property
    def item_names(self) -> list[str]:
        return [
            "b" + each.name.removeprefix("intercept") if each.kind == REAL else each.name
            for each in self.item_parameters
        ]

    def to_reported_items(self, free: Floats) -> Floats:
        reported = free.copy()
        reported[..., self._get_term_columns(1)] /= -free[..., self._get_term_columns(0)]
        return reported

    def to_free_items(self, reported: Floats) -> Floats:
        free = reported.copy()
        free[..., self._get_term_columns(1)] *= -reported[..., self._get_term_columns(0)]
        return free

    def get_ability_scale(self, values: Floats) -> AbilityScale:
        a, b = values[self._get_term_columns(0)], values[self._get_term_columns(1)]
        return AbilityScale(
            a, b, values[self._get_term_columns(2)] if self.specification.name == "3pl" else np.zeros(len(b))
        )

    def _get_term_columns(self, term: int) -> Integers:
        return self.terms.parameter[self.terms.first[:-1] + term]

    @staticmethod
    def response(
        values: Floats,
        tags: Integers,
        patterns: Integers,
        theta: Floats,
        probabilities: Floats,
        slopes: Floats,
    ) -> None:
        guess = values[2] if len(values) > 2 else 0.0
        for g in range(len(theta)):
            knowing = logistic(values[0] * theta[g] + values[1])
            probabilities[g] = guess + (1 - guess) * knowing
            slopes[1, g] = (1 - guess) * knowing * (1 - knowing)
            slopes[0, g] = slopes[1, g] * theta[g]
            if len(values) > 2:
                slopes[2, g] = 1 - knowing
