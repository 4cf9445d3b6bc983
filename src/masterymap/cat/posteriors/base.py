"""What adaptive testing needs from a model of the skills.

A `SkillModel` is a bank's parameters. Its *tracker* is a named tuple of arrays that holds one student's
posterior for the kernels, which `interface.py` lists. Every tracker has a field `p_mastery`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from masterymap.inference.posterior import StudentPosterior
from masterymap.models.base import MixtureComponents
from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Integers, PatternCodes

MAX_TABLE_ENTRIES = 1 << 23
"""The most steps × mixture components. A bank's tables take about 100 bytes for each while they are built."""


class SkillModel(ABC):
    posterior_name: ClassVar[str]
    """What `cat/summary.json` calls this form of the posterior."""
    design: AssessmentDesign

    @abstractmethod
    def select_steps(self, design: AssessmentDesign, steps: Integers) -> Self:
        """The model of `design`, whose steps are this model's with the indexes `steps`, which may repeat."""

    @abstractmethod
    def reorder_skills(self, design: AssessmentDesign, order: list[int]) -> Self:
        """The model of `design`, whose skills are this model's with the indexes `order`."""

    @abstractmethod
    def pool_steps(self, design: AssessmentDesign, models: Sequence[Self]) -> Self:
        """The model of `design`, whose steps are those of `models` in turn, in this model's population."""

    @abstractmethod
    def build_tracker(self, criterion: int, length: int) -> Any:
        """A tracker that selects by the code `criterion`, for tests of up to `length` items."""

    @abstractmethod
    def export_posterior(self, tracker: Any) -> StudentPosterior:
        """A copy of the posterior that `tracker` holds, with one row."""

    @abstractmethod
    def count_operations(self, candidate_count: int) -> float:
        """The cost in multiplications of one update and one selection among `candidate_count` items."""

    @abstractmethod
    def draw_students(self, count: int, rng: np.random.Generator) -> tuple[MixtureComponents, Integers]:
        """Mixture components, and the index among them of each of `count` students drawn with `rng`."""

    @abstractmethod
    def find_true_patterns(self, components: MixtureComponents) -> PatternCodes:
        """The skills that count as mastered in each of `components`, which any model may have generated."""
