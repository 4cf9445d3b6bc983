"""The standard normal distribution, for kernels."""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from masterymap.numerics.dispatch import dispatch_on_type
from masterymap.numerics.elementary import approximate_exp
from masterymap.numerics.jit import njit_inline, njit_internal

# Abramowitz and Stegun 26.2.19: the normal tail is (1 + d1 x + ... + d6 x^6)^-16 / 2, to within 1.5e-7.
_D1, _D2, _D3, _D4, _D5, _D6 = np.array(
    [0.049867347, 0.0211410061, 0.0032776263, 3.80036e-5, 4.88906e-5, 5.383e-6], np.float32
)
_ZERO, _HALF, _ONE, _MAX_Z, _MIN_TAIL = np.array([0, 0.5, 1, 6, 1e-6], np.float32)
_TRANSFORM_SCALE = 4.0


@njit_internal
def _compute_cdf_float64(z: float) -> float:
    return 0.5 * math.erfc(-0.7071067811865476 * z)


@njit_internal
def _compute_cdf_float32(z: np.float32) -> np.float32:
    x = min(abs(z), _MAX_Z)
    tail = _ONE / (_ONE + x * (_D1 + x * (_D2 + x * (_D3 + x * (_D4 + x * (_D5 + x * _D6))))))
    tail *= tail
    tail *= tail
    tail *= tail
    tail = max(_HALF * tail * tail, _MIN_TAIL)
    return _ONE - tail if z > _ZERO else tail


normal_cdf = dispatch_on_type({np.float64: _compute_cdf_float64, np.float32: _compute_cdf_float32})
"""The cumulative distribution function, in the precision of its argument.

In single precision it vectorizes, and stays 1e-6 from 0 and 1 so that its complement is never 0.
"""


@njit_inline
def normal_pdf(z: float) -> float:
    """The density at `z`."""
    return 0.3989422804014327 * math.exp(-0.5 * z * z)


def _compute_tail_ratio(t: np.ndarray) -> np.ndarray:
    return 0.5 * erfcx(_TRANSFORM_SCALE * (1 / t - 1) / np.sqrt(2)) / t


_TAIL_FIT = Chebyshev.interpolate(_compute_tail_ratio, 11, domain=[0, 1]).convert(kind=Polynomial)
# Rounded, so that the last bits of a linear-algebra library cannot reach a result.
_C = tuple(round(float(coefficient), 11) for coefficient in _TAIL_FIT.coef)


@njit_inline
def compute_mills_factor(z: float) -> float:
    """Phi(z) exp(min(z, 0)² / 2), to a relative error of 1e-7.

    For negative `z` this is the Mills ratio over sqrt(2 pi), which does not underflow where Phi does.
    """
    t = _TRANSFORM_SCALE / (_TRANSFORM_SCALE + abs(z))
    square = t * t
    even = _C[0] + square * (_C[2] + square * (_C[4] + square * (_C[6] + square * (_C[8] + square * _C[10]))))
    odd = _C[1] + square * (_C[3] + square * (_C[5] + square * (_C[7] + square * (_C[9] + square * _C[11]))))
    tail = t * (even + t * odd)
    return 1 - tail * approximate_exp(-0.5 * z * z) if z > 0 else tail
