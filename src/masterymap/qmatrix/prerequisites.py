"""Parses the prerequisites in the skills table."""

import graphlib
import re

import pandas as pd

from masterymap.errors import InputError
from masterymap.io.ids import match_names, normalize_id
from masterymap.text import format_name_list


def parse_prerequisites(table: pd.DataFrame, skills: list[str], source: str) -> list[tuple[str, str]]:
    """Return pairs (before, after) of the tested `skills`, from the skills `table` of file `source`.

    A path through a skill that is not tested still orders its two ends.
    """
    known = list(dict.fromkeys([*table.index, *skills]))
    before = {
        skill: _parse_skill_names(cell, skill, known, source)
        for skill, cell in table["prerequisites"].items()
    }
    try:
        order = list(graphlib.TopologicalSorter(before).static_order())
    except graphlib.CycleError as error:
        cycle = " → ".join(error.args[1])
        raise InputError(
            f"the prerequisites form a cycle: {cycle}. Remove one of these links.", source
        ) from None
    tested_before: dict[str, set[str]] = {}
    for skill in order:
        nearest = ({one} if one in skills else tested_before[one] for one in before.get(skill, ()))
        tested_before[skill] = set().union(*nearest)
    return [(first, later) for later in skills for first in skills if first in tested_before.get(later, ())]


def _parse_skill_names(cell: str, skill: str, known: list[str], source: str) -> list[str]:
    """Text that is not a skill's name is split at semicolons, then at commas, then at spaces."""
    found: list[str] = []
    pending = [cell]
    for separator in (r"[;|\n]", ",", r"\s+(?:and\s+)?", None):
        pending = [normalize_id(name) for name in pending if name.strip()]
        matches = {name: match for name in pending for match in match_names([name], known).values()}
        found += matches.values()
        unknown = [name for name in pending if name not in matches]
        if separator:
            pending = [part for name in unknown for part in re.split(separator, name)]
    if unknown:
        raise InputError(
            f"the prerequisites of {skill} name an unknown skill. The skills are "
            f"{format_name_list(known, 12)}.",
            source,
        )
    return found
