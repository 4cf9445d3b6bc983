"""Fixed quasi-Monte Carlo points of the standard normal distribution."""

from functools import cache

import numpy as np
from scipy.special import ndtri

from masterymap.numerics.arrays import Floats


@cache
def generate_normal_points(count: int, dimension: int) -> Floats:
    """A read-only `count` × `dimension` array whose mean is 0 and whose covariance is the identity.

    The first half is a Halton sequence with permuted digits and a stratified first coordinate, and the second
    half is its negative. `scipy.stats.qmc` is not used because importing it takes longer than a small fit.

    Args:
        count: An even number, of at least 4 × `dimension`.
        dimension: The number of coordinates.
    """
    half_count, rng = count // 2, np.random.default_rng(0)
    primes = [n for n in range(2, 8 * dimension + 8) if all(n % divisor for divisor in range(2, n))]
    uniform = np.zeros((half_count, dimension))
    uniform[:, 0] = 0.5 + (np.arange(half_count) + 0.5) / count
    for column, base in enumerate(primes[: dimension - 1], 1):
        remainder, unit = np.arange(half_count), 1.0
        while unit * half_count > 1:
            unit /= base
            remainder, digit = np.divmod(remainder, base)
            uniform[:, column] += unit * rng.permutation(base)[digit]
        uniform[:, column] += unit / 2
    half = ndtri(uniform)
    half = np.linalg.solve(np.linalg.cholesky(half.T @ half / half_count), half.T).T
    # Rounded, so that the last bits of a linear-algebra library cannot reach a result.
    points = np.vstack([half, -half]).round(9)
    points.flags.writeable = False
    return points
