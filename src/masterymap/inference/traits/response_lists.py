"""Each student's responses as a list, and the sums of traits that the steps depend on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from masterymap.numerics.arrays import Booleans, Floats, Points


class ResponseLists(NamedTuple):
    """A table of sums has a row for each skill's trait, then one for each of `addends`."""

    starts: NDArray[np.uint32]
    """Where each student's `outcomes` start, and then their total number."""
    outcomes: NDArray[np.uint16]
    """2 × step, plus 1 if passed."""
    step_row: NDArray[np.uint16]
    """The row that sums the traits of each step's skills."""
    step_weight: Floats
    """One over the number of each step's skills."""
    addends: NDArray[np.uint16]
    """The two earlier rows that each further row is the sum of."""


def build_response_lists(steps: Points, step_q: Booleans) -> ResponseLists:
    """The lists of students × `steps`, where `step_q` is steps × skills."""
    rows: dict[tuple[int, ...], int] = {(skill,): skill for skill in range(step_q.shape[1])}
    addends: list[tuple[int, int]] = []

    def find_row(skills: tuple[int, ...]) -> int:
        if skills not in rows:
            addends.append((find_row(skills[:-1]), skills[-1]))
            rows[skills] = len(rows)
        return rows[skills]

    step_row = [find_row(tuple(np.flatnonzero(required).tolist())) for required in step_q]
    presented = steps >= 0
    return ResponseLists(
        starts=np.append(0, presented.sum(axis=1).cumsum()).astype(np.uint32),
        outcomes=(2 * np.arange(steps.shape[1], dtype=np.int16) + steps)[presented].astype(np.uint16),
        step_row=np.array(step_row, np.uint16),
        step_weight=1 / step_q.sum(axis=1),
        addends=np.array(addends, np.uint16).reshape(-1, 2),
    )
