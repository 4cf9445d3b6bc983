"""The units that students are pooled in: districts, schools, classes and demographic groups."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from masterymap.numerics.arrays import Booleans, Integers

KEYS = ["level", "district_id", "school_id", "class_id", "variable", "value"]


class UnitPartition(NamedTuple):
    """The students divided at one level."""

    level: str
    unit: Integers
    """The index of each student's unit."""
    member: Integers
    """The index of one student of each unit."""
    keys: pd.DataFrame
    """For the units that have a row in the table, and indexed by unit: those of KEYS that the level has."""


class UnitHierarchies(NamedTuple):
    """Each list of levels runs from the top down."""

    nested: list[UnitPartition]
    """Everybody, districts, schools and classes."""
    crossed: list[list[UnitPartition]]
    """For each variable: its groups overall, within districts if there are several, and within schools."""


def partition_students(students: pd.DataFrame, variables: list[str]) -> UnitHierarchies:
    """The units of `students`, which has a default index, id columns and the group columns `variables`."""
    ids = students.reindex(columns=["district_id", "school_id", "class_id"]).astype("string")
    ids["district_id"] = ids.groupby("school_id", dropna=False)["district_id"].transform("first")
    levels = {"all": _partition("all", None, np.ones(len(ids), np.intp), ids[[]])}
    parent = levels["all"]
    for depth, column in enumerate(ids.columns, 1):
        code, level = _encode(ids[column]), column.removesuffix("_id")
        if level == "school" or code.any():
            listed = _find_schools_with_classes(parent, code) if level == "class" else None
            parent = levels[level] = _partition(level, parent, code, ids.iloc[:, :depth], listed)
    if "class" in levels:
        levels["class"].keys.loc[levels["class"].keys["class_id"].isna(), "level"] = "no_class"

    crossed = []
    for variable in variables:
        keys = ids.iloc[:, :2].assign(variable=variable, value=students[variable].astype("string"))
        code = _encode(keys["value"])
        groups = [_partition("group", None, code, keys[["variable", "value"]])]
        if "district" in levels and len(levels["district"].member) > 1:
            listed = (code > 0) & keys["district_id"].notna().to_numpy()
            groups.append(
                _partition("district_group", levels["district"], code, keys.drop(columns="school_id"), listed)
            )
        crossed.append([*groups, _partition("school_group", levels["school"], code, keys)])
    return UnitHierarchies(list(levels.values()), crossed)


def _encode(labels: pd.Series) -> Integers:
    """The rank of each label, from 1, and 0 where it is missing."""
    return pd.factorize(labels, sort=True)[0] + 1


def _find_schools_with_classes(schools: UnitPartition, class_code: Integers) -> Booleans:
    """For each student, whether anybody in the school has a class."""
    return (np.bincount(schools.unit, class_code) > 0)[schools.unit]


def _partition(
    level: str,
    parent: UnitPartition | None,
    code: Integers,
    keys: pd.DataFrame,
    listed: Booleans | None = None,
) -> UnitPartition:
    """Divide each unit of `parent` by `code`.

    The units of `listed` students (by default, coded) get a row.
    """
    parent_unit = 0 if parent is None else parent.unit
    _, member, unit = np.unique(parent_unit * (code.max() + 1) + code, return_index=True, return_inverse=True)
    listed = code > 0 if listed is None else listed
    listed_units = np.flatnonzero(listed[member])
    return UnitPartition(
        level, unit, member, keys.take(member[listed_units]).set_axis(listed_units).assign(level=level)
    )
