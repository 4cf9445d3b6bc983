"""STAAR's reporting categories, with a description and a home activity for each, from blueprints/.

The descriptions, the activities and all Spanish text are model-written.
"""

from functools import cache
from pathlib import Path
from typing import NotRequired, TypedDict

import pandas as pd
import yaml

from masterymap.io.ids import sort_naturally
from masterymap.io.state.identity import StateTest
from masterymap.io.subjects import SUBJECTS

CATEGORY_COLUMNS = ["name", "name_es", "description", "description_es", "next_step", "next_step_es"]


class _CategoryText(TypedDict):
    grades: NotRequired[list[int]]
    """By default every grade."""
    name: NotRequired[str]
    name_es: NotRequired[str]
    description: NotRequired[str]
    description_es: NotRequired[str]
    next_step: NotRequired[str]
    next_step_es: NotRequired[str]


class _Blueprint(TypedDict):
    subjects: list[str]
    first_year: int
    last_year: NotRequired[int]
    """Omitted for a blueprint that is still in use."""
    categories: dict[int, list[_CategoryText]]
    """The entries that apply to a grade are merged in order."""


def describe_categories(test: StateTest) -> pd.DataFrame:
    """Return `CATEGORY_COLUMNS` for each category of `test`, indexed by `skill`.

    Every text is "" if the form has a category that the blueprint of its year lacks.
    """
    categories = sort_naturally(set(test.form.build_item_table()["category"]) - {""})
    texts = _find_texts(test, set(categories))
    rows = [[texts.get(category, {}).get(name, "") for name in CATEGORY_COLUMNS] for category in categories]
    return pd.DataFrame(rows, pd.Index(categories, name="skill", dtype="str"), CATEGORY_COLUMNS, "str")


def _find_texts(test: StateTest, categories: set[str]) -> dict[str, _CategoryText]:
    if test.kind == "own" or test.subject not in SUBJECTS:
        return {}
    # A December administration still follows the blueprint of the spring before it.
    years = [test.date.year, test.year] if test.date else [test.year]
    for year in years:
        for blueprint in _load_blueprints(SUBJECTS[test.subject].area):
            is_current = blueprint["first_year"] <= year <= blueprint.get("last_year", year)
            numbers = blueprint["categories"]
            if is_current and test.subject in blueprint["subjects"] and categories <= set(map(str, numbers)):
                return {
                    str(number): _merge_entries(entries, test.grade) for number, entries in numbers.items()
                }
    return {}


def _merge_entries(entries: list[_CategoryText], grade: str) -> _CategoryText:
    merged: _CategoryText = {}
    for entry in entries:
        if "grades" not in entry or grade in map(str, entry["grades"]):
            merged |= entry
    return merged


@cache
def _load_blueprints(area: str) -> list[_Blueprint]:
    text = (Path(__file__).with_name("blueprints") / f"{area}.yaml").read_text(encoding="utf-8")
    return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
