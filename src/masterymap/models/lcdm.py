"""The log-linear cognitive diagnosis model (Henson, Templin & Willse 2009): G-DINA with a logit link."""

from functools import cached_property

import numpy as np

from masterymap.models.gdina import SaturatedItemModel, find_best_subgroup, find_latent_group
from masterymap.models.mixture import Term
from masterymap.models.parameters import POSITIVE, REAL, Parameter, logistic
from masterymap.numerics.arrays import Floats, Integers


class Lcdm(SaturatedItemModel):
    """A latent group's logit is sampled as its increment over the highest of its subgroups' logits.

    The draws report the usual intercept, main effects and interactions, as `lambda[STEP,GROUP]`.
    """

    def list_step_terms(self, step: int) -> list[Term]:
        terms = []
        for name, group in self.list_latent_groups(step):
            if group:
                typical_range = (0.8, 1.8) if group.bit_count() == 1 else (0.5, 1.5)
                parameter = Parameter(f"term{name}", typical_range, POSITIVE)
            else:
                parameter = Parameter(f"term{name}", (-2.0, -0.8), REAL, sd=2)
            terms.append((parameter, group))
        return terms

    @cached_property
    def item_names(self) -> list[str]:
        return ["lambda" + parameter.name.removeprefix("term") for parameter in self.item_parameters]

    def to_reported_items(self, free: Floats) -> Floats:
        logits, effects = free.copy(), free.copy()
        for term, subgroups in enumerate(self.subgroups):
            if subgroups:
                logits[..., term] += logits[..., subgroups].max(axis=-1)
                effects[..., term] = logits[..., term] - effects[..., subgroups].sum(axis=-1)
        return effects

    def to_free_items(self, reported: Floats) -> Floats:
        logits, free = reported.copy(), reported.copy()
        for term, subgroups in enumerate(self.subgroups):
            if subgroups:
                logits[..., term] += reported[..., subgroups].sum(axis=-1)
                # Rounded draws can put an increment just below zero.
                free[..., term] = np.maximum(logits[..., term] - logits[..., subgroups].max(axis=-1), 1e-12)
        return free

    @staticmethod
    def response(
        values: Floats,
        tags: Integers,
        patterns: Integers,
        theta: Floats,
        probabilities: Floats,
        slopes: Floats,
    ) -> None:
        logits, parent = np.empty(len(values)), np.empty(len(values), np.int64)
        for t in range(len(values)):
            parent[t] = find_best_subgroup(tags, t, logits)
            logits[t] = values[t] + (logits[parent[t]] if parent[t] >= 0 else 0.0)
        slopes.fill(0.0)
        for p in range(len(patterns)):
            t = find_latent_group(tags, patterns[p])
            probabilities[p] = logistic(logits[t])
            while t >= 0:
                slopes[t, p] = probabilities[p] * (1 - probabilities[p])
                t = parent[t]
