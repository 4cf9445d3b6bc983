"""The state standards (TEKS student expectations) that an assessment's items measure."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from masterymap.reporting.answers import AnswerCodes
from masterymap.reporting.names import build_sort_key


class Standard(NamedTuple):
    code: str
    readiness: str
    """`readiness`, `supporting`, or empty where the key does not say."""
    items: list[int]
    """Indices into the items table."""


def list_standards(items: pd.DataFrame) -> list[Standard]:
    """Return the standards of `items` (`clean/items.parquet`) in the order of their codes."""
    codes, readiness = (
        items[name].astype("string").fillna("").to_numpy() for name in ("standard", "readiness")
    )
    standards = []
    for code in sorted(set(codes) - {""}, key=build_sort_key):
        own = np.flatnonzero(codes == code)
        standards.append(Standard(code, next(filter(None, readiness[own]), ""), own.tolist()))
    return standards


class StandardScorer:
    """Points by standard, as in `scores/standards.parquet`, which is too long to read in every shard."""

    def __init__(self, standards: list[Standard], answers: AnswerCodes) -> None:
        self._answers = answers
        self._items = np.array([item for standard in standards for item in standard.items], int)
        self._starts = np.cumsum([0, *(len(standard.items) for standard in standards)])[:-1]

    def sum_points(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the points earned and possible of the students at `rows`, as students by standards."""
        codes = self._answers.codes[rows][:, self._items]
        if not len(self._items):
            return codes, codes
        earned, possible = self._answers.earned[codes], self._answers.possible[codes]
        return np.add.reduceat(earned, self._starts, axis=1), np.add.reduceat(possible, self._starts, axis=1)
