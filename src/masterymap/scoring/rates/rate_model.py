"""What pooling needs of a calibration and its students' posteriors, for discrete or continuous skills."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np

from masterymap.models.base import Model
from masterymap.numerics.arrays import Booleans, Floats, Integers

GROUPS_PER_JOB = 256
MIN_PREVALENCE = 1e-4
_MAX_PREVALENCE_DRAWS = 100


class GroupSums(NamedTuple):
    """Sums over each group's students at a random effect.

    The last three count only those tested on the skill.
    """

    score: Floats
    """Groups × skills: the gradient of the log-likelihood in the effect."""
    information: Floats
    """Groups × skills × skills."""
    masters: Floats
    variance: Floats
    """Of the number of masters, given the effect."""
    response: Floats
    """Groups × skills × skills: the derivative of `masters` in the effect."""


class RateModel(ABC):
    """How a group's random effect, which has an entry for each skill, changes its students' posteriors."""

    probability: Floats
    """Students × skills: the probability of mastery without any effect."""
    tested: Booleans
    prevalence: Floats
    """Draws × skills."""
    directions: Floats
    """Skills × (1 + skills): the effects that raise all traits, then each alone, by a standard deviation."""
    scale: Floats
    """The length of `effect @ scale` is how far that effect moves a group, in standard deviations."""

    @abstractmethod
    def compute_sums(self, group: Integers, effects: Floats, full: bool, threads: int) -> GroupSums:
        """Each group's sums at its row of `effects`, where `group` has each student's group.

        Unless `full`, only `score` and `information` are valid.
        """

    def remove_between_covariance(self, between: Floats, threads: int) -> Self:
        """The model within groups, whose effects have the covariance `between`. By default, this model."""
        return self


def allocate_group_sums(group_count: int, skill_count: int) -> GroupSums:
    """Zeros for `group_count` groups and `skill_count` skills."""
    vector, matrix = (group_count, skill_count), (group_count, skill_count, skill_count)
    return GroupSums(*(np.zeros(shape) for shape in (vector, matrix, vector, vector, matrix)))


def sort_by_group(group: Integers, group_count: int) -> tuple[Integers, Integers]:
    """The students in the order of their `group`, and where each of the `group_count` groups starts."""
    members = np.argsort(group, kind="stable")
    return members, np.searchsorted(group[members], np.arange(group_count + 1))


def get_skill_draws(model: Model, draws: Floats, name: str) -> Floats | None:
    """The columns `name[SKILL]` of the `draws` of `model`, if it has them."""
    column = {parameter: index for index, parameter in enumerate(model.names)}
    names = [f"{name}[{skill}]" for skill in model.design.skills]
    return draws[:, [column[parameter] for parameter in names]] if names[0] in column else None


def compute_prevalence_draws(model: Model, draws: Floats) -> Floats:
    """Draws × skills: the share of the population that has mastered each skill, under `draws` of `model`."""
    if (prevalence := get_skill_draws(model, draws, "prevalence")) is not None:
        return prevalence
    mixtures = map(model.list_components, draws[:: max(1, len(draws) // _MAX_PREVALENCE_DRAWS)])
    return np.array([mixture.prior @ model.design.decode_patterns(mixture.pattern) for mixture in mixtures])
