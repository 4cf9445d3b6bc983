"""How skills and ability are spread over students."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from masterymap.models.design import AssessmentDesign
from masterymap.models.parameters import Parameter
from masterymap.models.shares import (
    FACTOR_NODES,
    StructureArrays,
    allocate_structure_workspace,
    fill_saturated_shares,
    fill_threshold_shares,
)
from masterymap.numerics.arrays import Floats, PatternCodes

MAX_LOADING = 0.97
RESIDUAL_NODES = np.linspace(-3.6, 3.6, 13)
NO_ABILITY = np.zeros(1)


class SkillStructure(ABC):
    """`theta` is a grid for a standard normal ability. `has_residual` says that it goes with the skills."""

    def __init__(self, design: AssessmentDesign, theta: Floats, has_residual: bool) -> None:
        self.design = design
        self.theta = theta
        self._residual_loadings = (
            [_build_loading_parameter("residual_loading", (0.4, 0.6))] if has_residual else []
        )

    @property
    @abstractmethod
    def parameters(self) -> list[Parameter]: ...

    @property
    @abstractmethod
    def names(self) -> list[str]: ...

    @abstractmethod
    def to_reported(self, free: Floats) -> Floats:
        """Draws × `names`, from draws × `parameters`."""

    @abstractmethod
    def to_free(self, reported: Floats) -> Floats:
        """The inverse of `reported`."""

    @abstractmethod
    def shares(self, free: Floats) -> Floats:
        """Ability nodes × patterns, under one draw."""

    def compute_pattern_shares(self, free: Floats, patterns: PatternCodes) -> Floats:
        """The columns of `shares` for some of the allowed patterns."""
        return self.shares(free)[:, np.searchsorted(self.design.patterns, patterns)]

    @abstractmethod
    def draw(
        self, free: Floats, general_ability: Floats, rng: np.random.Generator
    ) -> tuple[PatternCodes, Floats]:
        """Each simulated student's pattern and ability."""

    @cached_property
    def population(self) -> StructureArrays:
        design = self.design
        weight = np.exp(-0.5 * self.theta**2)
        traits = np.arange(1 << len(design.skills), dtype=np.uint32)
        return StructureArrays(
            saturated=isinstance(self, SaturatedStructure),
            skills=len(design.skills),
            pattern_index=np.searchsorted(design.patterns, design.enforce_prerequisites(traits)).astype(
                np.int64
            ),
            skill_share=2 * design.decode_patterns(design.patterns).sum(axis=1) / max(len(design.skills), 1)
            - 1,
            theta=self.theta,
            theta_weight=weight / weight.sum(),
        )

    def _name_by_skill(self, name: str) -> list[str]:
        return [f"{name}[{skill}]" for skill in self.design.skills]


class ThresholdStructure(SkillStructure):
    """A skill is mastered where a normal trait passes its threshold and its prerequisites are mastered."""

    @cached_property
    def parameters(self) -> list[Parameter]:
        above = self._name_by_skill("readiness" if self.design.prerequisites else "prevalence")
        return [
            *(Parameter(name, (0.45, 0.7), alpha=2, beta=2) for name in above),
            *(_build_loading_parameter(name, (0.7, 0.85)) for name in self._name_by_skill("loading")),
            *self._residual_loadings,
        ]

    @property
    def names(self) -> list[str]:
        derived = self._name_by_skill("prevalence") if self.design.prerequisites else []
        return [parameter.name for parameter in self.parameters] + derived

    def to_reported(self, free: Floats) -> Floats:
        if not self.design.prerequisites:
            return free
        design = self.design
        exceedance = self._compute_exceedance(free)
        weight = np.exp(-0.5 * FACTOR_NODES**2)
        prevalence = [
            exceedance[:, chain].prod(axis=1) @ weight / weight.sum() for chain in design.prerequisite_closure
        ]
        return np.column_stack([free, *prevalence])

    def to_free(self, reported: Floats) -> Floats:
        return reported[..., : len(self.parameters)]

    def shares(self, free: Floats) -> Floats:
        shares = np.empty((len(self.theta), len(self.design.patterns)))
        fill_threshold_shares(
            self.population,
            ndtri(free),
            free,
            allocate_structure_workspace(self.population),
            shares.reshape(-1),
        )
        return shares / shares.sum()

    def compute_pattern_shares(self, free: Floats, patterns: PatternCodes) -> Floats:
        """Without listing the others, which may be millions."""
        mastered = self.design.decode_patterns(patterns)
        earlier = self.design.prerequisite_closure & ~np.eye(mastered.shape[1], dtype=bool)
        is_eligible = ~(~mastered @ earlier.T)
        exceedance = np.clip(self._compute_exceedance(free), 1e-300, 1 - 1e-16)
        given_factor = np.exp(
            mastered @ np.log(exceedance) + (is_eligible & ~mastered) @ np.log1p(-exceedance)
        )
        return self.compute_joint_weights(free[-1] if self._residual_loadings else 0.0) @ given_factor.T

    def compute_joint_weights(self, residual_loading: float) -> Floats:
        """Ability nodes × FACTOR nodes: the share of students at each."""
        gap = FACTOR_NODES - residual_loading * self.theta[:, None]
        joint = np.exp(-0.5 * (self.theta[:, None] ** 2 + gap**2 / (1 - residual_loading**2)))
        return joint / joint.sum()

    def _compute_exceedance(self, free: Floats) -> Floats:
        """Skills × factor nodes, for one draw or for each: P(a trait exceeds its threshold)."""
        skills = len(self.design.skills)
        cut, loading = ndtri(free[..., :skills, None]), free[..., skills : 2 * skills, None]
        return ndtr((loading * FACTOR_NODES + cut) / np.sqrt(1 - loading**2))

    def draw(
        self, free: Floats, general_ability: Floats, rng: np.random.Generator
    ) -> tuple[PatternCodes, Floats]:
        skills = len(self.design.skills)
        loading = free[skills:]
        traits = general_ability[:, None] * loading
        traits += np.sqrt(1 - loading**2) * rng.standard_normal(traits.shape)
        codes = self.design.encode_patterns(traits[:, :skills] > -ndtri(free[:skills]))
        theta = traits[:, -1] if self._residual_loadings else general_ability * (len(self.theta) > 1)
        return self.design.enforce_prerequisites(codes), theta


class SaturatedStructure(SkillStructure):
    """A flat Dirichlet over the patterns, by stick-breaking. Ability shifts with a pattern's share of the
    skills.
    """

    @cached_property
    def parameters(self) -> list[Parameter]:
        labels = self._labels[:-1]
        sticks = [
            Parameter(f"stick[{label}]", (0.5 / (later + 1), 1.3 / (later + 1)), beta=later)
            for label, later in zip(labels, range(len(labels), 0, -1), strict=True)
        ]
        return sticks + self._residual_loadings

    @property
    def names(self) -> list[str]:
        shares = [f"share[{label}]" for label in self._labels]
        return shares + [link.name for link in self._residual_loadings] + self._name_by_skill("prevalence")

    def to_reported(self, free: Floats) -> Floats:
        sticks, link = np.hsplit(free, [len(self._labels) - 1])
        ones = np.ones((len(free), 1))
        shares = np.hstack([sticks, ones]) * np.cumprod(np.hstack([ones, 1 - sticks]), axis=1)
        return np.hstack([shares, link, shares @ self.design.decode_patterns(self.design.patterns)])

    def to_free(self, reported: Floats) -> Floats:
        shares, link, _ = np.split(
            reported, np.cumsum([len(self._labels), len(self._residual_loadings)]), axis=-1
        )
        remainder = np.cumsum(shares[..., ::-1], axis=-1)[..., ::-1]
        return np.concatenate([(shares / remainder)[..., :-1], link], axis=-1)

    def shares(self, free: Floats) -> Floats:
        shares = np.empty((len(self.theta), len(self.design.patterns)))
        fill_saturated_shares(
            self.population, free, allocate_structure_workspace(self.population), shares.reshape(-1)
        )
        return shares

    def draw(
        self, free: Floats, general_ability: Floats, rng: np.random.Generator
    ) -> tuple[PatternCodes, Floats]:
        skill_share = self.population.skill_share
        # Patterns are laid along a noisy copy of the general ability, fewest skills first, each with its
        # share.
        order = np.argsort(skill_share, kind="stable")
        edges = np.cumsum(self.shares(free).sum(axis=0)[order])[:-1]
        index = order[
            np.searchsorted(
                edges, ndtr(0.8 * general_ability + 0.6 * rng.standard_normal(len(general_ability)))
            )
        ]
        theta = (
            rng.normal(free[-1] * skill_share[index])
            if self._residual_loadings
            else np.zeros(len(general_ability))
        )
        return self.design.patterns[index], theta

    @cached_property
    def _labels(self) -> list[str]:
        return [
            "".join(map(str, row)) for row in self.design.decode_patterns(self.design.patterns).astype(int)
        ]


def _build_loading_parameter(name: str, typical_range: tuple[float, float]) -> Parameter:
    return Parameter(name, typical_range, top=MAX_LOADING, alpha=2, beta=2)
