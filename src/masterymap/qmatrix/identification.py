"""Finds skills that the Q-matrix may not identify. They are still fitted, and are flagged.

The conditions follow Gu and Xu (2021), "Sufficient and necessary conditions for the identifiability of the
Q-matrix": three items for each skill, and a matching that gives each skill two items of its own.
"""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from masterymap.numerics.arrays import Booleans
from masterymap.text import format_name_list

MIN_ITEMS_PER_SKILL = 4
_MIN_ITEMS_TO_IDENTIFY = 3


def check_identifiability(qmatrix: pd.DataFrame, prerequisites: list[tuple[str, str]]) -> dict[str, str]:
    """Return the reason and remedy for each skill of `qmatrix` that may not be identified.

    `prerequisites` are pairs of skills (before, after).
    """
    skills, q = list(qmatrix.columns), qmatrix.to_numpy() != 0
    counts, shared_counts = q.sum(axis=0), q.T.astype(int) @ q
    is_unmatched = _find_unmatched_skills(q)
    found = {}
    for index, skill in enumerate(skills):
        supersets = [
            other
            for other in range(len(skills))
            if other != index and shared_counts[index, other] == counts[index]
        ]
        identical = [skills[other] for other in supersets if counts[other] == counts[index]]
        covering = [
            skills[other] for other in supersets if not _is_prerequisite(skills[other], skill, prerequisites)
        ]
        if identical:
            found[skill] = (
                f"it has exactly the items of {format_name_list(identical)}. Merge them, or add items that "
                "need only one"
            )
        elif counts[index] < _MIN_ITEMS_TO_IDENTIFY:
            found[skill] = (
                f"it has only {counts[index]} item{'s' * int(counts[index] > 1)}. Merge it with a related "
                "skill"
            )
        elif covering:
            found[skill] = (
                f"each of its items also needs {format_name_list(covering)}. Add an item that does not, or "
                "make that a prerequisite"
            )
        elif is_unmatched[index]:
            found[skill] = "it shares too few items with too many skills. Merge some, or add items"
    return found


def _is_prerequisite(first: str, later: str, pairs: list[tuple[str, str]]) -> bool:
    reached = {first}
    for _ in pairs:
        reached |= {after for before, after in pairs if before in reached}
    return later in reached


def _find_unmatched_skills(q: Booleans) -> Booleans:
    """Return a mask of the skills that some maximum matching leaves without two items of their own."""

    def count_matches(edges: Booleans) -> int:
        return int((maximum_bipartite_matching(csr_array(edges)) >= 0).sum())

    edges = np.vstack([q.T, q.T])
    maximum = count_matches(edges)
    return np.array(
        [count_matches(np.delete(edges, skill, axis=0)) == maximum for skill in range(q.shape[1])]
    )
