"""A bank that the user supplies: a table with a row for each dichotomous item.

Ability: `a`, `b`, and optionally `c` and `scaling` (D, by default 1). Skills, optionally, either as the
reduced model (`pi_star`, `r_star[SKILL]`) or as DINA (`guess`, `slip`, `q[SKILL]`).
"""

from pathlib import Path

import numpy as np
import pandas as pd

from masterymap.cat.bank import MAX_ENUMERATED_SKILLS, ItemBank
from masterymap.config.fit import MAX_SKILLS
from masterymap.errors import InputError
from masterymap.io.items import read_items
from masterymap.models.ability import AbilityScale
from masterymap.models.base import MixtureComponents
from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Floats
from masterymap.text import format_name_list
lazy from masterymap.cat.posteriors.base import SkillModel
lazy from masterymap.cat.posteriors.factorized import FactorizedSkillModel
lazy from masterymap.cat.posteriors.patterns import PatternSkillModel, get_max_components


def read_bank(path: Path | str) -> ItemBank:
    """The bank at `path`. Every skill pattern is equally probable, and ability is standard normal."""
    table = _BankTable(Path(path))
    if polytomous := list(table.items.index[table.items["points"] > 1]):
        raise InputError(
            f"a bank file holds one-point items only. Remove {format_name_list(polytomous)}.", table.name
        )
    ability = AbilityScale(
        table.read_numbers("a", 0, 50) * table.read_numbers("scaling", 0.1, 10, default=1),
        table.read_numbers("b", -50, 50),
        table.read_numbers("c", 0, 0.99, default=0),
    )
    return ItemBank(_read_skill_model(table), ability, table.items.assign(points=1))


def _read_skill_model(table: _BankTable) -> SkillModel:
    is_reduced = "pi_star" in table.items or bool(table.list_columns("r_star_"))
    prefix = "r_star_" if is_reduced else "q_"
    columns = table.list_columns(prefix)
    if not columns and {"pi_star", "slip"} & set(table.items):
        raise InputError(f"no column names a skill. Add `{prefix[:-1]}[SKILL]` for each.", table.name)
    max_enumerated = get_max_components(len(table.items)).bit_length() - 1
    if len(columns) > (limit := MAX_SKILLS if is_reduced else max_enumerated):
        raise InputError(f"this bank has {len(columns)} skills, and its limit is {limit}.", table.name)
    by_skill = [table.read_numbers(column, 0, 1, default=float(is_reduced)) for column in columns]
    values = np.array(by_skill).reshape(len(columns), len(table.items)).T
    q = values < 1 if is_reduced else values > 0
    skills = tuple(column.removeprefix(prefix) for column in columns)
    design = AssessmentDesign(tuple(table.items.index), skills, q.astype(np.int8), np.ones(len(q), np.int8))
    if is_reduced and len(skills) > min(MAX_ENUMERATED_SKILLS, max_enumerated):
        return FactorizedSkillModel.from_reduced(design, table.read_numbers("pi_star", 0, 1), values)
    patterns = design.patterns
    unmastered = ~design.decode_patterns(patterns).T
    if is_reduced:
        penalties = np.exp(np.log(values.clip(1e-300)) @ unmastered)
        passing = table.read_numbers("pi_star", 0, 1)[:, None] * penalties
    elif skills:
        guess, slip = (table.read_numbers(name, 0, 1)[:, None] for name in ("guess", "slip"))
        passing = np.where(design.q @ unmastered, guess, 1 - slip)
    else:
        passing = np.full((len(q), 1), 0.5)
    prior = np.full(len(patterns), 1 / len(patterns))
    return PatternSkillModel(design, MixtureComponents(passing, prior, patterns, np.zeros(len(patterns))))


class _BankTable:
    def __init__(self, path: Path) -> None:
        self.name = path.name
        self.items = read_items(path)

    def list_columns(self, prefix: str) -> list[str]:
        return [column for column in self.items if column.startswith(prefix)]

    def read_numbers(self, column: str, lower: float, upper: float, default: float | None = None) -> Floats:
        if column not in self.items and default is None:
            raise InputError(f"a bank needs a column `{column}`.", self.name)
        cells = self.items.get(column, pd.Series("", self.items.index))
        # No parameter reaches the thousands, so a comma can only be a decimal mark.
        values = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").to_numpy(float, na_value=np.nan)
        values = np.where(cells == "", np.nan if default is None else default, values)
        if invalid := list(cells.index[~((lower <= values) & (values <= upper))]):
            raise InputError(
                f"`{column}` must be a number from {lower} to {upper}. See {format_name_list(invalid)}.",
                self.name,
            )
        return values
