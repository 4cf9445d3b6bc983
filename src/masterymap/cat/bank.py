"""An item bank: an ability model and a skill model of the same items, and the items' attributes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from masterymap.cat.outcomes import compute_step_offsets
from masterymap.errors import InputError
from masterymap.models.ability import AbilityScale
from masterymap.models.design import AssessmentDesign
from masterymap.models.hoirt import HigherOrderIRT
from masterymap.numerics.arrays import Integers
lazy from masterymap.cat.posteriors.ability import AbilityTables, build_ability_tables
lazy from masterymap.cat.posteriors.base import SkillModel
lazy from masterymap.cat.posteriors.factorized import FactorizedSkillModel
lazy from masterymap.cat.posteriors.patterns import PatternSkillModel, check_table_size, get_max_components
lazy from masterymap.cat.posteriors.traits import TraitSkillModel
lazy from masterymap.fitting.calibration import Calibration
lazy from masterymap.models.fusion import Fusion

MAX_ENUMERATED_SKILLS = 12
"""With more skills, the fusion model's posterior is approximated."""
_MAX_ENUMERATED_OPERATIONS = 1.5e8
"""Patterns × items², past which the same holds with fewer skills."""


@dataclass(frozen=True, eq=False)
class ItemBank:
    skill_model: SkillModel
    ability: AbilityScale
    attributes: pd.DataFrame
    """A row for each item, in order and indexed by id, with the columns that constraints may name."""

    @classmethod
    def from_calibration(cls, calibration: Calibration, items: pd.DataFrame | None = None) -> Self:
        """The items of `calibration` at their posterior means. `items` has `item_id` and any attributes."""
        attributes = pd.DataFrame() if items is None else index_item_attributes(items)
        attributes = attributes.reindex(list(calibration.design.items))
        return cls(build_skill_model(calibration), calibration.ability, attributes)

    def __len__(self) -> int:
        return len(self.design.items)

    @property
    def design(self) -> AssessmentDesign:
        return self.skill_model.design

    @cached_property
    def ability_tables(self) -> AbilityTables:
        return build_ability_tables(self.design, self.ability)

    def select_items(self, items: Integers, ids: list[str]) -> Self:
        """The bank of the items with the indexes `items`, which may repeat, under the new `ids`."""
        design, offsets = self.design, compute_step_offsets(self.design)
        steps = np.concatenate([np.arange(offsets[item], offsets[item + 1]) for item in items])
        a, b, c = (values[steps] for values in self.ability[:3])
        design = replace(design, items=tuple(ids), q=design.q[items], points=design.points[items])
        return type(self)(
            self.skill_model.select_steps(design, steps),
            self.ability._replace(a=a, b=b, c=c),
            self.attributes.iloc[items].set_axis(ids),
        )

    def replicate_items(self, size: int) -> Self:
        """The bank with its items repeated until there are `size`. The second copy of `ITEM` is `ITEM~2`."""
        return self.select_items(*replicate_item_ids(self.design.items, size))


def build_skill_model(calibration: Calibration) -> SkillModel:
    """The model of `calibration` at its posterior mean, in the form that suits its skills."""
    model, design, specification = calibration.model, calibration.design, calibration.specification
    if isinstance(model, HigherOrderIRT):
        parameters = model.get_parameters(model.summarize_draws(calibration.draws))
        return TraitSkillModel.from_cut(design, parameters, model.cut)
    if (
        isinstance(model, Fusion)
        and specification.structure == "threshold"
        and not _can_enumerate(calibration)
    ):
        return FactorizedSkillModel.from_fusion(model, calibration.draws.mean(axis=0))
    check_table_size(len(design.steps), model.component_count)
    return PatternSkillModel(design, calibration.mean_components)


def _can_enumerate(calibration: Calibration) -> bool:
    design = calibration.design
    return (
        len(design.skills) <= MAX_ENUMERATED_SKILLS
        and len(design.patterns) * len(design.items) ** 2 <= _MAX_ENUMERATED_OPERATIONS
        and calibration.model.component_count <= get_max_components(len(design.steps))
    )


def replicate_item_ids(ids: tuple[str, ...], size: int) -> tuple[Integers, list[str]]:
    """For each of `size` copies of the items `ids`: the index of its original, and its own id."""
    if size < len(ids):
        raise InputError(f"cat: `bank_size` is {size}, but the bank already has {len(ids)} items. Raise it.")
    copies, items = np.divmod(np.arange(size), len(ids))
    return items, [
        ids[item] + (f"~{copy + 1}" if copy else "") for item, copy in zip(items, copies, strict=True)
    ]


def index_item_attributes(items: pd.DataFrame) -> pd.DataFrame:
    """`items` indexed by item id as text: by its column `item_id`, or else by its own index."""
    table = items.set_index("item_id") if "item_id" in items else items
    return table.set_axis(table.index.astype(str))
