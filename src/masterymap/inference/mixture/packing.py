"""Responses packed so that a student's likelihood is the product of a few rows of one table.

Steps are cut into blocks. Each run of outcomes that occurs in a block is a node of a tree, and its row is
its parent's times one step's probabilities. A step that was not presented adds no node, so booklets cost
nothing.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from masterymap.numerics.arrays import Integers, Points, Singles
from masterymap.numerics.jit import njit_kernel

_MAX_BLOCK_LENGTH, _MIN_BLOCK_LENGTH = 7, 3
# A node costs about as much as this many uses of one.
_NODE_COST = 8
# From this many patterns, a half is worth a thread. More parts would repeat too much of the nodes' work.
_MIN_PATTERNS_TO_SPLIT = 32_000


class PackedResponses(NamedTuple):
    nodes: NDArray[np.uint32]
    """Distinct answer patterns × blocks seen: the node for each, padded with the empty root, 0."""
    students: Singles
    """How many students gave each distinct pattern."""
    parent: NDArray[np.uint32]
    outcome: NDArray[np.uint32]
    """What each node adds to its parent: 2 × step, plus 1 if passed."""
    pattern_index: Integers
    """Each student's distinct pattern."""


def pack_responses(steps: Points, block: int | None = None) -> PackedResponses:
    """With `block` given, a student's rounding does not depend on who else is packed."""
    steps = np.require(steps, np.int8, ["C", "W"])
    for size in [block] if block else range(_MAX_BLOCK_LENGTH, _MIN_BLOCK_LENGTH - 1, -1):
        blocks = -(-steps.shape[1] // size)
        nodes = np.zeros((len(steps), blocks), np.uint32)
        parent, outcome = np.zeros((2, 1 + blocks * min(3**size, len(steps) * size)), np.uint32)
        node_count, width = _build_prefix_trees(
            steps, size, nodes, parent, outcome, np.zeros((len(parent), 2 * size), np.uint32)
        )
        if node_count * _NODE_COST <= len(steps) * width:
            break
    nodes = nodes[:, :width]
    order = np.lexsort(nodes.T[::-1].astype(np.min_scalar_type(node_count)))
    nodes = nodes[order]
    is_distinct = np.ones(len(steps), bool)
    is_distinct[1:] = (nodes[1:] != nodes[:-1]).any(axis=1)
    pattern_index = np.empty(len(steps), np.int64)
    pattern_index[order] = np.cumsum(is_distinct) - 1
    count = np.bincount(pattern_index).astype(np.float32)
    return PackedResponses(
        np.ascontiguousarray(nodes[is_distinct]),
        count,
        parent[:node_count],
        outcome[:node_count],
        pattern_index,
    )


def split_packed_responses(packed: PackedResponses) -> list[PackedResponses]:
    """The whole, or its halves. A part's `pattern_index` only counts its students."""
    count = 2 if len(packed.nodes) >= _MIN_PATTERNS_TO_SPLIT else 1
    parts = zip(np.array_split(packed.nodes, count), np.array_split(packed.students, count), strict=True)
    return [
        packed._replace(
            nodes=nodes, students=students, pattern_index=packed.pattern_index[: int(students.sum())]
        )
        for nodes, students in parts
    ]


@njit_kernel
def _build_prefix_trees(
    steps: np.ndarray,
    size: int,
    nodes: np.ndarray,
    parent: np.ndarray,
    outcome: np.ndarray,
    child: np.ndarray,
) -> tuple[int, int]:
    """Returns the number of nodes, and the most blocks that any student saw."""
    blocks = nodes.shape[1]
    roots = np.zeros((blocks, 2 * size), np.uint32)
    node_count, width = 1, 1
    for i in range(len(steps)):
        seen = 0
        for block in range(blocks):
            node = 0
            for step in range(block * size, min((block + 1) * size, steps.shape[1])):
                if steps[i, step] < 0:
                    continue
                branch = 2 * (step - block * size) + steps[i, step]
                next_node = child[node, branch] if node else roots[block, branch]
                if next_node == 0:
                    next_node = node_count
                    node_count += 1
                    parent[next_node], outcome[next_node] = node, 2 * step + steps[i, step]
                    if node:
                        child[node, branch] = next_node
                    else:
                        roots[block, branch] = next_node
                node = next_node
            if node:
                nodes[i, seen] = node
                seen += 1
        width = max(width, seen)
    return node_count, width
