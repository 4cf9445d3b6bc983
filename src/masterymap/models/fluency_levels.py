"""Three levels on each skill (not mastered, slow, fluent), and their joint distribution in a population."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri
lazy from scipy.optimize import minimize

from masterymap.models.design import AssessmentDesign
from masterymap.models.structures import MAX_LOADING
from masterymap.numerics.arrays import Floats, Integers
from masterymap.numerics.jit import njit_without_refcounts
from masterymap.numerics.special import normal_cdf

Levels = NDArray[np.int8]
"""0, 1 or 2. The last axis runs over skills."""

# A quarter of a standard deviation apart, which resolves the steepest loading allowed.
LEVEL_FACTOR_NODES = np.linspace(-5.0, 5.0, 41)
LEVEL_FACTOR_WEIGHTS = np.exp(-0.5 * LEVEL_FACTOR_NODES**2) / np.exp(-0.5 * LEVEL_FACTOR_NODES**2).sum()


def enforce_prerequisites(design: AssessmentDesign, levels: Levels) -> Levels:
    """`levels`, with 0 for each skill that has a prerequisite in `design` at level 0."""
    return levels * design.decode_patterns(design.enforce_prerequisites(design.encode_patterns(levels >= 1)))


def compute_item_levels(design: AssessmentDesign, levels: Levels) -> Levels:
    """Patterns × items: eta, the lowest of `levels` among the skills of each item of `design`."""
    required = (design.q != 0).T.astype(np.float32)
    reached = [(levels < level).astype(np.float32) @ required == 0 for level in (1, 2)]
    return np.add(*reached, dtype=np.int8)


class LevelPatterns:
    """Every pattern of levels that the prerequisites of `design` allow. They are enumerated on first use."""

    def __init__(self, design: AssessmentDesign) -> None:
        self.design = design

    @cached_property
    def _enumeration(self) -> tuple[Levels, Integers]:
        powers = 3 ** np.arange(len(self.design.skills))
        unconstrained = (np.arange(3 * powers[-1])[:, None] // powers % 3).astype(np.int8)
        kept, target = np.unique(
            enforce_prerequisites(self.design, unconstrained) @ powers, return_inverse=True
        )
        return unconstrained[kept], target.astype(np.int64)

    @property
    def levels(self) -> Levels:
        """Patterns × skills."""
        return self._enumeration[0]

    @property
    def target(self) -> Integers:
        """For each of the 3^K ways in which the traits can pass their thresholds, the resulting pattern."""
        return self._enumeration[1]


class ThresholdLevels:
    """A normal trait for each skill with two thresholds, and one factor common to the traits.

    `values` is always one draw of this structure's parameters, in the order of `names`.
    """

    def __init__(self, patterns: LevelPatterns) -> None:
        self.patterns = patterns
        skills = patterns.design.skills
        self.names = [f"{name}[{skill}]" for name in ("cut1", "cut2", "loading") for skill in skills]
        self.n_parameters = len(self.names)

    def compute_shares(self, values: Floats) -> Floats:
        """The probability of each of `patterns`."""
        shares = np.empty(len(self.patterns.levels))
        joint = np.empty((len(self.patterns.target), len(LEVEL_FACTOR_NODES)))
        fill_pattern_shares(tabulate_level_probabilities(values), self.patterns.target, joint, shares)
        return shares

    def compute_prevalences(self, values: Floats) -> Floats:
        """Each skill's probability of mastery, and then each one's of fluency. `values` may be many draws."""
        first, second, loading = (part[..., None] for part in np.split(values, 3, axis=-1))
        above = [
            ndtr((loading * LEVEL_FACTOR_NODES - cut) / np.sqrt(1 - loading**2)) for cut in (first, second)
        ]
        prerequisites = self.patterns.design.prerequisite_closure & ~np.eye(first.shape[-2], dtype=bool)
        prepared = np.stack([above[0][..., row, :].prod(axis=-2) for row in prerequisites], axis=-2)
        return np.concatenate(
            [(own * prepared * LEVEL_FACTOR_WEIGHTS).sum(axis=-1) for own in above], axis=-1
        )

    def improve_fit(self, values: Floats, counts: Floats) -> Floats:
        """Values under which `counts` of the patterns have a higher likelihood."""

        def convert_point(point: Floats) -> Floats:
            first, gap, loading = point.reshape(3, -1)
            return np.concatenate([first, first + gap, loading])

        def compute_loss(point: Floats) -> float:
            return -np.average(np.log(self.compute_shares(convert_point(point)) + 1e-300), weights=counts)

        first, second, loading = values.reshape(3, -1)
        bounds = np.repeat([(-5, 5), (1e-3, 10), (0, MAX_LOADING)], len(first), axis=0)
        start = np.concatenate([first, second - first, loading])
        result = minimize(compute_loss, start, method="L-BFGS-B", bounds=bounds, options={"maxiter": 4})
        return convert_point(result.x)

    def draw_example_values(self, rng: np.random.Generator) -> Floats:
        skill_count = len(self.patterns.design.skills)
        mastered = rng.uniform(0.6, 0.8, skill_count)
        fluent = mastered * rng.uniform(0.4, 0.6, skill_count)
        return np.concatenate([-ndtri(mastered), -ndtri(fluent), rng.uniform(0.5, 0.7, skill_count)])

    def shrink_slow_level(self, values: Floats) -> Floats:
        """`values`, but with nearly every master fluent."""
        first, _, loading = values.reshape(3, -1)
        return np.concatenate([first, first + 0.02, loading])

    def draw_levels(self, values: Floats, advantage: Floats, rng: np.random.Generator) -> Levels:
        """Students × skills, for students whose common factor is `advantage`."""
        first, second, loading = values.reshape(3, -1)
        specific = rng.standard_normal((len(advantage), len(loading)))
        trait = advantage[:, None] * loading + specific * np.sqrt(1 - loading**2)
        return enforce_prerequisites(
            self.patterns.design, np.add(trait > first, trait > second, dtype=np.int8)
        )


class SaturatedLevels:
    """A free probability for each pattern, as in Wang & Chen (2020). See `ThresholdLevels`."""

    def __init__(self, patterns: LevelPatterns) -> None:
        self.patterns = patterns
        self.names = [f"share[{''.join(map(str, row))}]" for row in patterns.levels.tolist()]
        self.n_parameters = len(self.names) - 1

    def compute_shares(self, values: Floats) -> Floats:
        return values / values.sum(axis=-1, keepdims=True)

    def compute_prevalences(self, values: Floats) -> Floats:
        reached = np.hstack([self.patterns.levels >= level for level in (1, 2)]).astype(float)
        # Not a matrix product, whose last digits may depend on the library's threads.
        return np.einsum("...p,pk->...k", self.compute_shares(values), reached)

    def improve_fit(self, values: Floats, counts: Floats) -> Floats:
        return self.compute_shares(counts + 1e-9)

    def draw_example_values(self, rng: np.random.Generator) -> Floats:
        return rng.dirichlet(np.full(len(self.names), 10.0))

    def shrink_slow_level(self, values: Floats) -> Floats:
        return self.compute_shares(values * 0.02 ** (self.patterns.levels == 1).sum(axis=1))

    def draw_levels(self, values: Floats, advantage: Floats, rng: np.random.Generator) -> Levels:
        order = np.argsort(self.patterns.levels.sum(axis=1), kind="stable")
        # The weights' squares sum to 1, so a standard normal advantage leaves the shares as they are.
        rank = ndtr(0.8 * advantage + 0.6 * rng.standard_normal(len(advantage)))
        cumulative = np.cumsum(self.compute_shares(values)[order])
        return self.patterns.levels[order[np.searchsorted(cumulative[:-1], rank)]]


def tabulate_level_probabilities(values: Floats) -> Floats:
    """Skills × levels × factor nodes, under the draw `values` of a `ThresholdLevels`."""
    traits = np.array(values).reshape(3, -1)
    probabilities = np.empty((traits.shape[1], 3, len(LEVEL_FACTOR_NODES)))
    for skill in range(traits.shape[1]):
        fill_level_probabilities(traits, skill, probabilities)
    return probabilities


@njit_without_refcounts
def fill_level_probabilities(traits: Floats, skill: int, probabilities: Floats) -> None:
    """Fill levels × factor nodes `probabilities[skill]`. The rows of `traits` are cut1, cut2 and loading."""
    loading = traits[2, skill]
    steepness = 1 / math.sqrt(1 - loading * loading)
    for node in range(len(LEVEL_FACTOR_NODES)):
        mastered = normal_cdf((loading * LEVEL_FACTOR_NODES[node] - traits[0, skill]) * steepness)
        fluent = normal_cdf((loading * LEVEL_FACTOR_NODES[node] - traits[1, skill]) * steepness)
        probabilities[skill, 0, node] = 1 - mastered
        probabilities[skill, 1, node] = mastered - fluent
        probabilities[skill, 2, node] = fluent


@njit_without_refcounts
def fill_pattern_shares(probabilities: Floats, target: Integers, joint: Floats, shares: Floats) -> None:
    """Fill `shares` from the level `probabilities`, over the factor. `joint` is workspace, 3^K × nodes."""
    skill_count, _, node_count = probabilities.shape
    for node in range(node_count):
        joint[0, node] = LEVEL_FACTOR_WEIGHTS[node]
    size = 1
    for skill in range(skill_count - 1):
        for level in range(2, -1, -1):
            for prefix in range(size):
                for node in range(node_count):
                    joint[level * size + prefix, node] = (
                        joint[prefix, node] * probabilities[skill, level, node]
                    )
        size *= 3
    for pattern in range(len(shares)):
        shares[pattern] = 0.0
    for level in range(3):
        for prefix in range(size):
            total = 0.0
            for node in range(node_count):
                total += joint[prefix, node] * probabilities[skill_count - 1, level, node]
            shares[target[level * size + prefix]] += total
