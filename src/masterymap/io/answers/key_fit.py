"""Detects a file that is scored by another test's key."""

import numpy as np

from masterymap.errors import InputError
from masterymap.io.answers.grid import ItemCells
from masterymap.io.answers.item_scoring import CellStatus, ItemScoring
from masterymap.numerics.arrays import Integers

_MIN_ITEMS = 5
_MIN_STUDENTS = 5
_MAX_DISTINCT_VALUES = 1000
# The most frequent answer leads the key by about this much over the square root of the students by chance.
_CHANCE_LEAD = 0.55
_MIN_LEAD = 0.08
_MIN_LEAD_ALONE, _MAX_AGREEMENT_ALONE = 0.2, 0.38
_MIN_Z_SCORE, _MIN_CONTRADICTED_SHARE, _MIN_CONTRADICTED_ITEMS = 2.5, 0.2, 3


def check_key_fit(
    items: list[tuple[ItemCells, ItemScoring]], file_indices: Integers, names: list[str]
) -> None:
    """Raise an `InputError` for the first file whose students agree with each other but not with the key.

    Args:
        items: The cells and scoring of each item that is scored by a key.
        file_indices: Each record's index in `names`, or -1 to leave it out.
        names: The file names.
    """
    items = [(cells, scoring) for cells, scoring in items if len(cells.values) <= _MAX_DISTINCT_VALUES]
    if len(items) < _MIN_ITEMS:
        return
    # Files × items: the students who chose the key, the most frequent other answer, and any answer.
    right, rival, answered = np.zeros((3, len(names), len(items)))
    for index, (cells, scoring) in enumerate(items):
        width = len(cells.values) + 1
        counts = np.bincount((file_indices + 1) * width + cells.codes + 1, minlength=(len(names) + 1) * width)
        counts = counts.reshape(-1, width)[1:, 1:] * (scoring.statuses == CellStatus.SCORED)
        right[:, index] = counts[:, scoring.scores > 0].sum(axis=1)
        rival[:, index] = counts[:, scoring.scores == 0].max(axis=1, initial=0)
        answered[:, index] = counts.sum(axis=1)
    for index, name in enumerate(names):
        usable = answered[index] >= _MIN_STUDENTS
        if usable.sum() < _MIN_ITEMS:
            continue
        hits, misses, counts = (table[index, usable] for table in (right, rival, answered))
        fits_others = ((right - rival).sum(axis=0) > right[index] - rival[index])[usable]
        leads = np.maximum(misses - hits, 0) / counts
        min_lead = _MIN_LEAD + _CHANCE_LEAD / np.sqrt(counts.mean())
        contradicted = fits_others & (misses - hits >= _MIN_Z_SCORE * np.sqrt(misses + hits))
        if (
            (leads * fits_others).mean() >= min_lead
            or contradicted.sum() >= max(_MIN_CONTRADICTED_ITEMS, _MIN_CONTRADICTED_SHARE * usable.sum())
            or (
                leads.mean() >= max(min_lead, _MIN_LEAD_ALONE)
                and (hits / counts).mean() <= _MAX_AGREEMENT_ALONE
            )
        ):
            raise InputError(
                f"the key does not fit these answers: on {(misses > hits).sum()} of {usable.sum()} items "
                "another "
                "answer is more frequent than the key. If this is another test or version, give it its own "
                "assessment and key.",
                name,
            )
