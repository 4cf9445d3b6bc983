"""float32 functions in plain arithmetic, so that loops over them vectorize."""

import math

import numpy as np

from masterymap.numerics.arrays import Singles
from masterymap.numerics.jit import njit_inline, njit_internal

# A Python float in a kernel would promote the whole expression to float64.
ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)
_MAX_EXPONENT = np.float32(60)
_MAX_LOGIT = np.float32(16)
_LOG_2, _LOG2_E = np.float32(math.log(2)), np.float32(1 / math.log(2))
_TAYLOR = tuple(np.float32(1 / math.factorial(order)) for order in range(7))


@njit_inline
def _approximate_unclipped_exp(x: np.float32) -> np.float32:
    power = np.floor(x * _LOG2_E + HALF)
    r = x - power * _LOG_2
    series = _TAYLOR[3] + r * (_TAYLOR[4] + r * (_TAYLOR[5] + r * _TAYLOR[6]))
    series = ONE + r * (ONE + r * (HALF + r * series))
    return series * np.int32((np.int32(power) + 127) << 23).view(np.float32)


@njit_inline
def approximate_negative_exp(x: np.float32) -> np.float32:
    """exp(-x) for x ≥ 0, with a relative error below 4e-6. It is never below exp(-60)."""
    return _approximate_unclipped_exp(-x if x < _MAX_EXPONENT else -_MAX_EXPONENT)


@njit_inline
def approximate_odds_against(logit: np.float32) -> np.float32:
    """exp(-logit), with `logit` clipped to ±16 so that no response is impossible."""
    clipped = logit if logit < _MAX_LOGIT else _MAX_LOGIT
    return _approximate_unclipped_exp(-clipped if clipped > -_MAX_LOGIT else _MAX_LOGIT)


@njit_inline
def find_minimum(values: Singles) -> np.float32:
    """The least of non-negative `values`. Their bits are compared as integers, which vectorizes."""
    least = np.int32(0x7F800000)
    for index in range(len(values)):
        least = min(least, np.float32(values[index]).view(np.int32))
    return np.int32(least).view(np.float32)


@njit_inline
def find_maximum(values: Singles) -> np.float32:
    """The greatest of non-negative `values`."""
    greatest = np.int32(0)
    for index in range(len(values)):
        greatest = max(greatest, np.float32(values[index]).view(np.int32))
    return np.int32(greatest).view(np.float32)


@njit_internal
def add_scaled(target: Singles, source: Singles, scale: float) -> None:
    """Add `scale` times `source` to `target`."""
    factor = np.float32(scale)
    for index in range(len(target)):
        target[index] += factor * source[index]
