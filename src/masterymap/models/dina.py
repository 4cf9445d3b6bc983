"""DINA, where a step needs all of its skills, and DINO, where any one will do."""

from functools import cached_property

import numpy as np

from masterymap.models.mixture import MixtureModel, Term, list_step_skills
from masterymap.models.parameters import Parameter
from masterymap.numerics.arrays import Floats, Integers


class Dina(MixtureModel):
    """Guessing is sampled as a fraction of `1 - s`. The prior is uniform on the triangle `g < 1 - s`."""

    def list_step_terms(self, step: int) -> list[Term]:
        name = self.design.steps[step]
        required = sum(bit for _, bit in list_step_skills(self.design, step))
        return [
            (Parameter(f"s[{name}]", (0.05, 0.2), beta=2), required),
            (Parameter(f"guess_ratio[{name}]", (0.1, 0.3)), self.specification.name == "dino"),
        ]

    @cached_property
    def item_names(self) -> list[str]:
        return [f"{family}[{step}]" for family in "sg" for step in self.design.steps]

    def to_reported_items(self, free: Floats) -> Floats:
        slip, ratio = np.split(free, 2, axis=-1)
        return np.concatenate([slip, ratio * (1 - slip)], axis=-1)

    def to_free_items(self, reported: Floats) -> Floats:
        slip, guess = np.split(reported, 2, axis=-1)
        return np.concatenate([slip, guess / (1 - slip)], axis=-1)

    @staticmethod
    def response(
        values: Floats,
        tags: Integers,
        patterns: Integers,
        theta: Floats,
        probabilities: Floats,
        slopes: Floats,
    ) -> None:
        slip, ratio, required, is_disjunctive = values[0], values[1], tags[0], tags[1]
        for p in range(len(patterns)):
            has_skills = (
                (patterns[p] & required) != 0 if is_disjunctive else (patterns[p] & required) == required
            )
            factor = 1.0 if has_skills else ratio
            probabilities[p] = (1 - slip) * factor
            slopes[0, p] = -factor
            slopes[1, p] = 0.0 if has_skills else 1 - slip
