"""Errors in the cat settings that can be found before anything is fitted."""

import numpy as np
import pandas as pd

from masterymap.cat.assembly.constraints import build_constraints
from masterymap.cat.assembly.integer_program import require_feasible
from masterymap.cat.bank import index_item_attributes, replicate_item_ids
from masterymap.cat.bank_file import read_bank
from masterymap.config.cat import CatSettings
from masterymap.errors import InputError
from masterymap.text import format_name_list


def validate_cat_settings(settings: CatSettings, items: pd.DataFrame | None, models: list[str]) -> list[str]:
    """A message for each error in `settings`.

    `items` is as clean/items.parquet, or None if it could not be read. `models` are those to be fitted.
    """
    problems = []
    if settings.answers_from not in ("skills", "ability", *models):
        problems.append(
            f"cat: `answers_from` is {settings.answers_from}, which is not fitted. Add it to `compare`, "
            f"or choose from {format_name_list(['skills', 'ability', *models])}."
        )
    try:
        _validate_bank(settings, items)
    except InputError as error:
        problems.extend(error.problems)
    return problems


def _validate_bank(settings: CatSettings, items: pd.DataFrame | None) -> None:
    if settings.bank:
        attributes = read_bank(settings.bank).attributes
    elif items is None or settings.pool:
        # A pool's other forms are known only once they have been calibrated.
        return
    else:
        attributes = index_item_attributes(items)
    if settings.bank_size:
        indexes, names = replicate_item_ids(tuple(attributes.index), settings.bank_size)
        attributes = attributes.iloc[indexes].set_axis(names)
    if settings.constrained:
        length = min(settings.length or len(attributes), len(attributes))
        require_feasible(
            build_constraints(settings, attributes), np.ones(len(attributes), dtype=bool), length
        )
