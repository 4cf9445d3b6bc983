"""The linear logistic test model (Fischer 1973): a 1PL whose difficulties add up over skills."""

from functools import cached_property

import numpy as np

from masterymap.models.irt import UnidimensionalModel
from masterymap.models.mixture import Term
from masterymap.models.parameters import REAL, Parameter, build_slope_parameter, logistic
from masterymap.numerics.arrays import Floats, Integers


class Lltm(UnidimensionalModel):
    """`logistic(a theta - sum(weight eta) - constant)`. `eta` is in logits, and larger is harder."""

    def list_step_terms(self, step: int) -> list[Term]:
        return [(build_slope_parameter("a"), 0)] + [
            (Parameter(name, (-0.8, 0.8), REAL, sd=3), int(weights[step]))
            for name, weights in self._features.items()
        ]

    @cached_property
    def _features(self) -> dict[str, np.ndarray]:
        """Each effect's weight on each step. The constant is left out where the others already span it."""
        design = self.design
        features = {f"eta[{skill}]": design.q[design.step_item, k] for k, skill in enumerate(design.skills)}
        if design.step_number.max() > 1:
            features["later_step"] = design.step_number - 1
        weights = np.column_stack([*features.values(), np.ones(len(design.steps))])
        if np.linalg.matrix_rank(weights) > np.linalg.matrix_rank(weights[:, :-1]):
            features["constant"] = weights[:, -1]
        return features

    @staticmethod
    def response(
        values: Floats,
        tags: Integers,
        patterns: Integers,
        theta: Floats,
        probabilities: Floats,
        slopes: Floats,
    ) -> None:
        difficulty = 0.0
        for t in range(1, len(values)):
            difficulty += tags[t] * values[t]
        for g in range(len(theta)):
            probabilities[g] = logistic(values[0] * theta[g] - difficulty)
            steepness = probabilities[g] * (1 - probabilities[g])
            slopes[0, g] = steepness * theta[g]
            for t in range(1, len(values)):
                slopes[t, g] = -steepness * tags[t]
