"""Several attempts by one student at one quiz."""

import re

import numpy as np
import pandas as pd

from masterymap.io.sheets.columns import TextColumn
from masterymap.io.sheets.listings import parse_number
from masterymap.numerics.arrays import Booleans

# Rows with one id but different names are different children, and are left to the rule on conflicts.
_KEY_COLUMNS = ("student_id", "first_name", "last_name", "subject", "administration")


def find_earlier_attempts(students: pd.DataFrame, eligible: Booleans, order: TextColumn) -> Booleans:
    """Return a mask of the `eligible` rows of `students` for which the student has a later eligible row.

    `order` holds attempt numbers or times. A row in which it cannot be parsed supersedes no other.
    """
    ids = students["student_id"].where(eligible, "")
    rows = np.flatnonzero(ids.duplicated(keep=False) & (ids != ""))
    earlier = np.zeros(len(students), dtype=bool)
    if len(rows):
        ranks = pd.Series(order.select_rows(rows).map_values(_parse_rank, float))
        keys = [students[name].iloc[rows].str.lower().to_numpy() for name in _KEY_COLUMNS if name in students]
        earlier[rows] = ranks < ranks.groupby(keys).transform("max")
    return earlier


def _parse_rank(text: str) -> float:
    if (number := parse_number(text)) is not None:
        return number
    # One export has one time zone, and pandas rejects abbreviations such as CDT.
    without_zone = re.sub(r" ([A-Z]{3,4}(?<!AM)(?<!PM))?([+-][\d:]+)?$", "", text[:60])
    time = pd.to_datetime(without_zone, errors="coerce", format="mixed")
    return np.nan if pd.isna(time) else time.timestamp()
