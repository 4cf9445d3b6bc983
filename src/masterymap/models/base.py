"""What every model offers to the code above it. `values` is always one draw, in the order of `names`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from masterymap.models.design import AssessmentDesign, ResponseMatrix
from masterymap.numerics.arrays import Floats, PatternCodes

MAX_COMPONENTS = 1 << 16
"""The most components that are ever listed one by one."""


@dataclass(frozen=True)
class ModelSpecification:
    """A model apart from any data, with every automatic choice made."""

    name: str
    structure: str = "threshold"
    residual: bool = False
    """Whether the fusion model has its residual ability."""
    guessing: bool = False
    """Whether a model of continuous skills has a lower asymptote for each step."""
    guessing_mean: float | None = None
    """With `guessing`: the level at which all the asymptotes are pooled, if they are."""
    linked: bool = False
    """Whether continuous skills have a free mean and SD, on the scale of an earlier form."""


class MixtureComponents(NamedTuple):
    """A model of accuracy as a finite mixture: within a component, steps are independent."""

    probabilities: Floats
    """Steps × components: the probability of passing."""
    prior: Floats
    """The share of students in each component."""
    pattern: PatternCodes
    """Each component's skill pattern; 0 in a model of ability alone. Several components may share one."""
    theta: Floats
    """Each component's ability: IRT ability, the common factor, the fusion model's residual, or 0."""
    traits: Floats | None = None
    """Components × skills, where skills are continuous."""


class SimulatedResponses(NamedTuple):
    """Simulated students with the truth about them."""

    answers: ResponseMatrix
    pattern: PatternCodes
    latent: dict[str, np.ndarray]
    """Any other true values with a row per student, such as `theta`, `speed` or `fluent`."""


class Model(ABC):
    notes: tuple[str, ...] = ()
    """What a reader of this model's parameters must be told."""

    def __init__(self, specification: ModelSpecification, design: AssessmentDesign) -> None:
        self.specification = specification
        self.design = design

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """The columns of a draw, such as `pi_star[ITEM]`. Derived quantities are included."""

    @property
    @abstractmethod
    def n_parameters(self) -> int:
        """Free item and population parameters, as BIC counts them."""

    @property
    def n_accuracy_parameters(self) -> int:
        """Those of them that the answers alone depend on."""
        return self.n_parameters

    @property
    @abstractmethod
    def component_count(self) -> int:
        """How many components `cells` would list. Ask for them only up to MAX_COMPONENTS."""

    @abstractmethod
    def list_components(self, values: Floats) -> MixtureComponents:
        """The model of accuracy under one draw, or under the mean of the draws."""

    @abstractmethod
    def draw_example_values(self, rng: np.random.Generator) -> Floats:
        """Values such as a well-made test might have, to simulate from."""

    @abstractmethod
    def simulate(
        self, values: Floats, general_ability: Floats, rng: np.random.Generator
    ) -> SimulatedResponses:
        """One student for each entry of `general_ability`, on any number of skills.

        `general_ability` is in standard deviations. Standard normal entries give
        exactly the model's population; build them from a school's effect and a student's own to make
        schools differ.
        """
