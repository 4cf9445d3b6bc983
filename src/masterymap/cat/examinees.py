"""The students who take a test as the kernels see them, and the counter-based random numbers of a study."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from masterymap.numerics.arrays import Integers, Points, Singles
from masterymap.numerics.jit import njit_internal

PENDING = 127
"""In `Examinees.points`: the item may be administered, and the caller will supply its response."""
RESPONSE_STREAM, ELIGIBILITY_STREAM, SELECTION_STREAM = range(3)
"""Independent streams of random numbers."""


class Examinees(NamedTuple):
    """Real students have `points`. Simulated ones have no rows there, but a mixture `component`."""

    seed: np.uint64
    points: Points
    """Students × items, negative where the item was not presented."""
    component: Integers
    passing: Singles
    """Components × steps: the probability of passing."""


def build_real_examinees(points: Points, seed: int) -> Examinees:
    """Students whose responses are students × items `points`. `seed` decides random choices of items."""
    points = np.array(points, dtype=np.int8, order="C")
    return Examinees(_derive_key(seed), points, np.zeros(len(points), np.intp), np.zeros((0, 0), np.float32))


def build_simulated_examinees(component: Integers, passing: NDArray[np.floating], seed: int) -> Examinees:
    """Students whose responses are drawn with `seed` from the column `component` of steps × n `passing`."""
    by_component = np.ascontiguousarray(passing.T, np.float32)
    return Examinees(_derive_key(seed), np.zeros((0, 0), np.int8), component, by_component)


def _derive_key(seed: int) -> np.uint64:
    return np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]


@njit_internal
def draw_uniform(seed: np.uint64, stream: int, student: int, counter: int) -> float:
    """SplitMix64 at a fixed index in its sequence, so that every strategy meets the same responses."""
    bits = seed + np.uint64((student << 22) + (counter << 2) + stream) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / 9007199254740992.0


@njit_internal
def get_response(examinees: Examinees, step_offsets: Integers, student: int, item: int) -> int:
    """The points that the student in row `student` earns on `item`, or PENDING."""
    if len(examinees.points):
        return int(examinees.points[student, item])
    points, passed = 0, 1
    for step in range(step_offsets[item], step_offsets[item + 1]):
        probability = examinees.passing[examinees.component[student], step]
        passed &= draw_uniform(examinees.seed, RESPONSE_STREAM, student, step) < probability
        points += passed
    return points
