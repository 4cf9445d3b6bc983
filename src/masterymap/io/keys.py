"""Finds items whose key looks wrong, because stronger students chose another option."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from masterymap.io.records import LEFT_BLANK, NO_OPTION
from masterymap.numerics.arrays import Points

_MIN_STUDENTS, _SAMPLE_SIZE = 30, 40_000
_MIN_OPTION_SHARE = 0.1
# About 120 distractors are tested, so a correlation must be this many standard errors above 0.
_MIN_Z_SCORE = 3.0


def find_suspect_keys(
    items: pd.DataFrame, points: Points, options: NDArray[np.uint8]
) -> list[dict[str, str]]:
    """Return the `items` on which a distractor correlates with the rest score more than the key does.

    `points` and `options` are students × items.
    """
    max_points = items["points"].to_numpy()
    step = len(points) // _SAMPLE_SIZE + 1
    points, options = points[::step], options[::step]
    by_item, chosen = np.ascontiguousarray(points.T), np.ascontiguousarray(options.T)
    earned, possible = np.zeros((2, len(points)), dtype=np.float32)
    for column, worth in zip(by_item, max_points.tolist(), strict=True):
        earned += np.maximum(column, 0)
        possible += (column >= 0) * np.float32(worth)
    flags = []
    for index in np.flatnonzero(items["multiple_choice"] & (items["key"].str.len() == 1)):
        rest = (earned - by_item[index]) / np.maximum(possible - int(max_points[index]), 1)
        key = items["key"].iloc[index]
        if likelier := _find_likelier_key(chosen[index], rest, key):
            flags.append({"item_id": items.index[index], "key": key, "likelier": likelier})
    return flags


def _find_likelier_key(chosen: NDArray[np.uint8], rest: NDArray[np.floating], key: str) -> str | None:
    chosen = chosen.astype(np.intp)
    counts, sums, squares = (np.bincount(chosen, weights, 256) for weights in (None, rest, rest * rest))
    for table in (counts, sums, squares):
        table[[NO_OPTION, LEFT_BLANK]] = 0
    students = counts.sum()
    if students < _MIN_STUDENTS or ord(key) > 255:
        return None
    share, mean = counts / students, sums.sum() / students
    deviation = np.sqrt(
        max(squares.sum() / students - mean**2, 1e-6) * np.maximum(share * (1 - share), 1e-12)
    )
    correlation = (sums - counts * mean) / students / deviation
    best = int(np.where(share >= _MIN_OPTION_SHARE, correlation, -1).argmax())
    beats_key = correlation[best] > correlation[ord(key)]
    return chr(best) if beats_key and correlation[best] * np.sqrt(students) > _MIN_Z_SCORE else None
