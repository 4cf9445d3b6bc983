"""Limited-memory BFGS (Nocedal & Wright 2006, chapters 3 and 7).

SciPy's spends longer on an iteration than most of our gradients take, and holds the interpreter lock.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from masterymap.numerics.arrays import Floats
from masterymap.numerics.jit import njit_kernel
from masterymap.numerics.vectors import compute_dot_product

_SUFFICIENT_INCREASE, _CURVATURE = 1e-3, 0.9
"""The constants of the Wolfe conditions."""
_MAX_LINE_EVALUATIONS = 10
_EXTRAPOLATION = 4.0

type Objective = Callable[[Floats], tuple[float, Floats]]
"""Returns the value at a point, and its gradient."""


class Iterate(NamedTuple):
    point: Floats
    value: float
    gradient: Floats


def generate_iterates(objective: Objective, start: Floats, memory: int) -> Iterator[Iterate]:
    """`start`, then points of increasing `objective`, until a line search finds none.

    The inverse Hessian is approximated from the last `memory` steps.
    """
    current: Iterate | None = Iterate(start, *objective(start))
    steps, changes, count = np.empty((memory, len(start))), np.empty((memory, len(start))), 0
    previous = None
    while current is not None:
        yield current
        if previous is not None:
            step, change = current.point - previous.point, previous.gradient - current.gradient
            if step @ change > 1e-10 * (change @ change):
                steps[count % memory], changes[count % memory] = step, change
                count += 1
        direction = _compute_direction(current.gradient, steps, changes, count)
        previous, current = current, _search_line(objective, current, direction)


@njit_kernel
def _compute_direction(gradient: Floats, steps: Floats, changes: Floats, count: int) -> Floats:
    """The two-loop recursion over circular buffers that have received `count` rows."""
    memory, direction = len(steps), gradient.copy()
    curvatures, coefficients = np.empty(memory), np.empty(memory)
    for age in range(min(count, memory)):
        row = (count - 1 - age) % memory
        curvatures[row] = compute_dot_product(steps[row], changes[row])
        coefficients[row] = compute_dot_product(steps[row], direction) / curvatures[row]
        for index in range(len(direction)):
            direction[index] -= coefficients[row] * changes[row, index]
    if count:
        row = (count - 1) % memory
        scale = curvatures[row] / compute_dot_product(changes[row], changes[row])
    else:
        scale = 1 / max(math.sqrt(compute_dot_product(gradient, gradient)), 1.0)
    for index in range(len(direction)):
        direction[index] *= scale
    for age in range(min(count, memory) - 1, -1, -1):
        row = (count - 1 - age) % memory
        coefficient = coefficients[row] - compute_dot_product(changes[row], direction) / curvatures[row]
        for index in range(len(direction)):
            direction[index] += coefficient * steps[row, index]
    return direction


def _search_line(objective: Objective, start: Iterate, direction: Floats) -> Iterate | None:
    """A point that meets the weak Wolfe conditions, or else the last that was a sufficient increase."""
    initial_slope = float(start.gradient @ direction)
    if not initial_slope > 0:
        return None
    best, length = None, 1.0
    low, low_value, low_slope, high = 0.0, start.value, initial_slope, math.inf
    for _ in range(_MAX_LINE_EVALUATIONS):
        point = start.point + length * direction
        trial = Iterate(point, *objective(point))
        slope = float(trial.gradient @ direction)
        if math.isfinite(slope) and trial.value > start.value + _SUFFICIENT_INCREASE * length * initial_slope:
            if slope <= _CURVATURE * initial_slope:
                return trial
            best, low, low_value, low_slope = trial, length, trial.value, slope
            length = min(_EXTRAPOLATION * low, (low + high) / 2)
        else:
            # The maximum of the parabola through both ends of the bracket.
            high, linear_gain = length, low_slope * (length - low)
            shortfall = low_value + linear_gain - trial.value
            fraction = linear_gain / (2 * shortfall) if shortfall > 0 else 0.0
            length = low + min(max(fraction, 0.1), 0.5) * (high - low)
    return best
