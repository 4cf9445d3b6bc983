"""Monotone G-DINA (de la Torre 2011): a free probability for each group of a step's skills, rising with
skills.
"""

from functools import cached_property
from itertools import pairwise

import numpy as np

from masterymap.models.mixture import MixtureModel, Term, list_step_skills
from masterymap.models.parameters import Parameter
from masterymap.numerics.arrays import Floats, Integers
from masterymap.numerics.jit import njit_inline


@njit_inline
def find_latent_group(tags: Integers, pattern: int) -> int:
    """The index of the group of `pattern` in `tags`, a step's groups in ascending order."""
    group, last = 0, len(tags) - 1
    while group < last and tags[group] != pattern & tags[last]:
        group += 1
    return group


@njit_inline
def find_best_subgroup(tags: Integers, group: int, scores: Floats) -> int:
    """The index of the proper subgroup of `group` that has the greatest of `scores`, or -1 if it has none."""
    best = -1
    for other in range(group):
        if tags[other] & ~tags[group] == 0 and (best < 0 or scores[other] >= scores[best]):
            best = other
    return best


class SaturatedItemModel(MixtureModel):
    """A model with a parameter for each latent group of a step: each combination of its skills."""

    def list_latent_groups(self, step: int) -> list[tuple[str, int]]:
        """For step number `step`, each group's `[STEP,GROUP]` suffix and its skills as a pattern."""
        bits = [bit for _, bit in list_step_skills(self.design, step)]
        groups = np.unique(self.patterns & sum(bits)).tolist()
        labels = ["".join(str(int(bool(group & bit))) for bit in bits) for group in groups]
        return [
            (f"[{self.design.steps[step]},{label}]", group)
            for label, group in zip(labels, groups, strict=True)
        ]

    @cached_property
    def subgroups(self) -> list[list[int]]:
        """For each term, the terms of the same step whose skills are a subset of its own."""
        first, _, tag = self.terms
        return [
            [other for other in range(start, term) if tag[other] & ~tag[term] == 0]
            for start, end in pairwise(first)
            for term in range(start, end)
        ]


class Gdina(SaturatedItemModel):
    """A group's probability is sampled as its `gain`: how far it rises from its best subgroup's toward 1."""

    def list_step_terms(self, step: int) -> list[Term]:
        terms = []
        for suffix, group in self.list_latent_groups(step):
            missing_count = int(self.design.step_q[step].sum()) - group.bit_count()
            typical_range = (0.1, 0.3) if missing_count else (0.7, 0.9)
            terms.append((Parameter(f"gain{suffix}", typical_range, beta=max(missing_count, 1)), group))
        return terms

    @cached_property
    def item_names(self) -> list[str]:
        return ["p" + parameter.name.removeprefix("gain") for parameter in self.item_parameters]

    def to_reported_items(self, free: Floats) -> Floats:
        probabilities = free.copy()
        for term, below in enumerate(self.subgroups):
            floor = probabilities[..., below].max(axis=-1, initial=0)
            probabilities[..., term] = floor + (1 - floor) * free[..., term]
        return probabilities

    def to_free_items(self, reported: Floats) -> Floats:
        floor = np.stack([reported[..., below].max(axis=-1, initial=0) for below in self.subgroups], axis=-1)
        return (reported - floor) / np.maximum(1 - floor, 1e-300)

    @staticmethod
    def response(
        values: Floats,
        tags: Integers,
        patterns: Integers,
        theta: Floats,
        probabilities: Floats,
        slopes: Floats,
    ) -> None:
        # A group's probability less 1, which keeps its precision near certainty.
        deficits, parent = np.empty(len(values)), np.empty(len(values), np.int64)
        for t in range(len(values)):
            parent[t] = find_best_subgroup(tags, t, deficits)
            deficits[t] = (deficits[parent[t]] if parent[t] >= 0 else -1.0) * (1 - values[t])
        slopes.fill(0.0)
        for p in range(len(patterns)):
            t = group = find_latent_group(tags, patterns[p])
            probabilities[p] = 1 + deficits[group]
            while t >= 0:
                slopes[t, p] = -deficits[group] / (1 - values[t])
                t = parent[t]
