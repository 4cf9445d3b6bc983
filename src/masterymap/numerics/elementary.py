"""Functions that the engines share, in plain arithmetic: a call to the library would not vectorise."""

import math

import numpy as np
from numpy.random import Generator

from masterymap.numerics.jit import njit_inline, njit_internal

LOG_2 = math.log(2)
_ROOT_2 = math.sqrt(2)


@njit_inline
def approximate_exp(x: float) -> float:
    """exp(x) for x ≤ 0, to within 1e-10. It is never below exp(-50)."""
    y = max(x, -50.0) * (1 / 128)
    value = 1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120)))))
    for _ in range(7):
        value *= value
    return value


@njit_inline
def approximate_log(x: float) -> float:
    """log(x) for x > 0, to within 1e-9."""
    bits = np.float64(x).view(np.int64)
    mantissa = np.int64(bits & 0xFFFFFFFFFFFFF | 0x3FF0000000000000).view(np.float64)
    s = (mantissa - _ROOT_2) / (mantissa + _ROOT_2)
    t = s * s
    series = 1 + t * (1 / 3 + t * (1 / 5 + t * (1 / 7 + t * (1 / 9))))
    return (np.int32(bits >> 52) - 1022.5) * LOG_2 + 2 * s * series


@njit_internal
def accept_metropolis(log_ratio: float, rng: Generator) -> bool:
    """Metropolis's rule."""
    return log_ratio > -rng.standard_exponential()
