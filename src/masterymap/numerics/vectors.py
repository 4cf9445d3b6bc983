"""Operations on vectors, for kernels."""

from masterymap.numerics.arrays import Floats
from masterymap.numerics.jit import njit_internal


@njit_internal
def compute_dot_product(left: Floats, right: Floats) -> float:
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total
