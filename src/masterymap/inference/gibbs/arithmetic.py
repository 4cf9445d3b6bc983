"""Arithmetic on a tile in single precision, which holds twice as many students in a vector."""

import math

import numpy as np

from masterymap.inference.gibbs.layout import LANES
from masterymap.numerics.arrays import Singles
from masterymap.numerics.elementary import LOG_2
from masterymap.numerics.jit import njit_internal, njit_without_refcounts

ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)
MIN_PROBABILITY = np.float32(1e-6)
"""No probability is nearer than this to 0 or 1: single precision could not tell it from certainty."""
MAX_PROBABILITY = ONE - MIN_PROBABILITY
_FAR, _M0, _M1, _M2 = np.array([6, 0.7979, 0.66, 0.055], np.float32)


@njit_internal
def approximate_normal_pdf(z: np.float32, share: np.float32) -> np.float32:
    """The normal density to within a few percent, from the distribution function: enough for a proposal."""
    x = min(abs(z), _FAR)
    return min(share, ONE - share) * (_M0 + x * (_M1 + x * _M2))


@njit_internal
def convert_to_uniform(bits: np.uint32) -> np.float32:
    """The top 23 of 32 bits, as a number strictly between 0 and 1."""
    return (np.float32(np.int32(np.uint32(bits) >> np.uint32(9))) + HALF) * np.float32(2.0**-23)


@njit_internal
def hash_uint32(bits: np.uint32) -> np.uint32:
    """A 32-bit hash: two rounds of shift and multiply, with MurmurHash3's constants."""
    x = np.uint32(bits)
    x = np.uint32(np.uint32(x ^ (x >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    x = np.uint32(np.uint32(x ^ (x >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.uint32(x ^ (x >> np.uint32(16)))


@njit_without_refcounts
def fill_uniform(seed: float, uniform: Singles) -> None:
    """A uniform number for every lane, from one."""
    key = np.uint32(seed * 2.0**32)
    for lane in range(LANES):
        uniform[lane] = convert_to_uniform(
            hash_uint32(np.uint32(key + np.uint32(lane) * np.uint32(0x9E3779B9)))
        )


@njit_without_refcounts
def sum_logs(terms: Singles) -> float:
    """The sum of the logs of a tile's positive terms. Exponents are added and mantissas multiplied."""
    exponent, mantissa = 0, 1.0
    for lane in range(LANES):
        bits = np.float32(terms[lane]).view(np.int32)
        exponent += int(bits) >> 23
        mantissa *= np.float64(np.int32(bits & 0x7FFFFF | 0x3F800000).view(np.float32))
    return math.log(mantissa) + (exponent - 127 * LANES) * LOG_2
