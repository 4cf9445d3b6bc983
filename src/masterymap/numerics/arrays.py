"""The kinds of array that pass between the layers, and the few ways in which several of them lay one out."""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Integers = NDArray[np.int64]
Booleans = NDArray[np.bool_]
PatternCodes = NDArray[np.uint32]
"""Skill patterns as integers: bit k is set where skill k is mastered."""
Points = NDArray[np.int8]
"""Students × items or steps: what each earned, or NOT_PRESENTED."""

NOT_PRESENTED = -1


def allocate_aligned(shape: tuple[int, ...], dtype: type = np.float64, fill: int = 0) -> np.ndarray:
    """A filled array that starts on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    array: np.ndarray = memory[start : start + size].view(dtype).reshape(shape)
    if fill:
        array.fill(fill)
    return array


def tile_in_lanes(table: np.ndarray, lanes: int, padding: float) -> np.ndarray:
    """Students × columns as tiles × columns × lanes, so that a loop over a tile's students vectorises."""
    padded = np.pad(table, ((0, -len(table) % lanes), (0, 0)), constant_values=padding)
    return np.ascontiguousarray(padded.reshape(-1, lanes, table.shape[1]).transpose(0, 2, 1))


def find_forms(presented: Booleans) -> tuple[Booleans, Integers]:
    """The distinct sets of items seen (forms × items) in rising order, and each student's form."""
    packed = np.ascontiguousarray(np.packbits(presented, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, form = np.unique(keys, return_index=True, return_inverse=True)
    return presented[first], form


def sample_rows(student_count: int, max_count: int, rng: np.random.Generator) -> Integers:
    """Row numbers in rising order: all of them, or `max_count` at random."""
    return (
        np.arange(student_count)
        if student_count <= max_count
        else np.sort(rng.choice(student_count, max_count, replace=False))
    )
