"""Q-matrices that follow from the items' reporting categories or standards."""

import pandas as pd

from masterymap.config.fit import MAX_SKILLS
from masterymap.errors import InputError
from masterymap.io.ids import sort_naturally
from masterymap.io.standards import covers_standard, get_parent_standard, parse_standards
from masterymap.qmatrix.lists import build_qmatrix
from masterymap.text import format_name_list, pluralize

SINGLE_SKILL = "overall"
"""The skill of a test whose items have none."""


def build_from_categories(items: pd.DataFrame, source: str) -> pd.DataFrame:
    """Return the Q-matrix of `items`, whose `category` may list several with semicolons.

    `source` is the file to name in messages.
    """
    requirements = {
        item: [name.strip() for name in cell.split(";") if name.strip()]
        for item, cell in items["category"].items()
    }
    _reject_unassigned_items(requirements, "category", source)
    return _build_sorted(requirements)


def build_from_standards(items: pd.DataFrame, skills: pd.DataFrame | None, source: str) -> pd.DataFrame:
    """Return the Q-matrix in which an item needs each of `skills` that lists one of its standards.

    If no skill lists any, each standard is a skill. `source` is the file to name in messages.
    """
    standards = {item: parse_standards(cell) for item, cell in items["standard"].items()}
    _reject_unassigned_items(standards, "standard", source)
    if skills is None or (skills["standards"] == "").all():
        return _build_sorted(standards)
    listed = {skill: parse_standards(cell) for skill, cell in skills["standards"].items()}
    skills_by_standard = {
        code: [
            skill for skill, parents in listed.items() if any(covers_standard(one, code) for one in parents)
        ]
        for code in sort_naturally(code for codes in standards.values() for code in codes)
    }
    if uncovered := [code for code, names in skills_by_standard.items() if not names]:
        affected = [item for item, codes in standards.items() if set(codes) & set(uncovered)]
        raise InputError(
            f"Standard {format_name_list(uncovered)} (item {format_name_list(affected)}) belongs to no "
            "skill. Add it to a skill's `standards` in the skills table."
        )
    requirements = {
        item: [skill for code in codes for skill in skills_by_standard[code]]
        for item, codes in standards.items()
    }
    return build_qmatrix(requirements, list(listed))


def merge_standards(qmatrix: pd.DataFrame) -> pd.DataFrame:
    """Return `qmatrix`, whose skills are standards, with them merged into their parents until few enough.

    For TEKS, the parent of a student expectation such as 3.4(A) is its knowledge and skills statement, 3.4.
    """
    while qmatrix.shape[1] > MAX_SKILLS:
        parents = qmatrix.columns.map(get_parent_standard)
        if parents.equals(qmatrix.columns):
            return build_single_skill(list(qmatrix.index))
        qmatrix = qmatrix.T.groupby(parents, sort=False).max().T
    return qmatrix


def build_single_skill(items: list[str]) -> pd.DataFrame:
    """Return the Q-matrix in which all `items` need `SINGLE_SKILL`."""
    return build_qmatrix({item: [SINGLE_SKILL] for item in items}, [SINGLE_SKILL])


def _build_sorted(requirements: dict[str, list[str]]) -> pd.DataFrame:
    return build_qmatrix(
        requirements, sort_naturally(name for names in requirements.values() for name in names)
    )


def _reject_unassigned_items(requirements: dict[str, list[str]], column: str, source: str) -> None:
    if unassigned := [item for item, names in requirements.items() if not names]:
        raise InputError(
            f"{pluralize('item', unassigned, 'has')} no `{column}`, and so no skill. Complete the items "
            "table, or list the item under `ignore`.",
            source,
        )
