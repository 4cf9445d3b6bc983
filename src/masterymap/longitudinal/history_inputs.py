"""One assessment's results, as `history` and `growth` take them."""

import datetime
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from masterymap.fitting.calibration import Calibration
from masterymap.fitting.frames import build_responses
from masterymap.models.hoirt import HigherOrderIRT, TraitParameters
from masterymap.numerics.arrays import Booleans, Integers, Points
from masterymap.scoring.ability import ASSUMED_SKILL_CORRELATION
from masterymap.scoring.blanks import omit_blanks


@dataclass(frozen=True, eq=False)
class Administration:
    """The frames are the assessment's files, with `student_id` as a column or as the index."""

    name: str
    date: datetime.date | None
    calibration: Calibration | None
    responses: pd.DataFrame
    """`clean/responses.parquet`."""
    skills: pd.DataFrame
    """`scores/skills.parquet`."""
    student_index: Integers
    """For each row of `responses`, a number that is equal for the same student in every assessment."""
    blanks: pd.DataFrame | None = None
    """`clean/blanks.parquet`."""

    @cached_property
    def skill_ids(self) -> tuple[str, ...]:
        return tuple(self.skills["skill"].iloc[: len(self.skills) // max(len(self.responses), 1)])

    @cached_property
    def steps(self) -> Points:
        """Students × steps, with blanks as wrong."""
        design = self.get_calibration().design
        return build_responses(design, self.responses[list(design.items)].reset_index(drop=True)).steps

    @cached_property
    def blank_items(self) -> Booleans:
        """Students × items: presented and left unanswered."""
        items = list(self.get_calibration().design.items)
        if self.blanks is None or items[0] not in self.blanks:
            return np.zeros((len(self.responses), len(items)), bool)
        return self.blanks[items].to_numpy(bool)

    @cached_property
    def trait_parameters(self) -> TraitParameters:
        """The calibration as continuous skills. A discrete one contributes its unidimensional model."""
        calibration = self.get_calibration()
        if isinstance(model := calibration.model, HigherOrderIRT):
            return model.get_parameters(model.summarize_draws(calibration.draws))
        ability, required = calibration.ability, calibration.design.step_q
        loading, mean, sd = np.repeat(
            [[ASSUMED_SKILL_CORRELATION**0.5], [ability.mean], [ability.sd]], required.shape[1], axis=1
        )
        weights = required / required.sum(axis=1, keepdims=True)
        return TraitParameters(ability.a, -ability.a * ability.b, ability.c, weights, loading, mean, sd)

    @property
    def has_discrete_shares(self) -> bool:
        """Whether the expected shares in `skills` come from a model of discrete skills."""
        calibration = self.get_calibration()
        return calibration.skills_add_value and not isinstance(calibration.model, HigherOrderIRT)

    def get_calibration(self) -> Calibration:
        if self.calibration is None:
            raise ValueError(f"assessment {self.name} has no calibration")
        return self.calibration

    def get_skill_column(self, name: str, dtype: type = float) -> np.ndarray:
        """A copy of the column `name` of `skills`, as students × skills of `dtype`."""
        missing = None if dtype is object else np.nan
        values = self.skills[name].to_numpy(dtype, copy=True, na_value=missing)
        return values.reshape(len(self.responses), len(self.skill_ids))

    def get_answered_steps(self, rows: Integers) -> Points:
        """The `steps` of the students `rows`, with blanks as not presented."""
        return omit_blanks(self.get_calibration().design, self.steps[rows], self.blank_items[rows])
