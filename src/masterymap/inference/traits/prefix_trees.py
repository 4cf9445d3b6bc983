"""Each skill's distinct response patterns as a prefix tree, where every item has one skill."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from masterymap.numerics.arrays import Integers, Points, Singles
from masterymap.numerics.jit import njit_kernel


class PrefixTrees(NamedTuple):
    """The nodes of all the trees in depth-first order. A step that was not presented adds no node."""

    outcome: NDArray[np.uint32]
    """What a node adds to its parent: 2 × step, plus 1 if passed."""
    depth: NDArray[np.uint32]
    """1 for the children of a root."""
    pattern: NDArray[np.uint32]
    """The index of the pattern that ends at a node, or 0. Pattern 0 is the empty one."""
    student_pattern: NDArray[np.uint32]
    """Students × skills."""
    pattern_count: Singles
    """The number of students with each pattern."""


def build_prefix_trees(steps: Points, step_skill: Integers, skill_count: int) -> PrefixTrees:
    """The trees of students × `steps`, where step j measures `step_skill[j]` of `skill_count` skills."""
    steps = np.require(steps, np.int8, ["C", "W"])
    # Pages of these arrays that no node reaches are never mapped.
    links = np.zeros((skill_count + 1 + np.count_nonzero(steps >= 0), 4), np.uint32)
    student_pattern = np.empty((len(steps), skill_count), np.uint32)
    outcome, depth, pattern = _build_trees(steps, step_skill, links, student_pattern)
    pattern_count = np.bincount(student_pattern.ravel()).astype(np.float32)
    return PrefixTrees(outcome, depth, pattern, student_pattern, pattern_count)


_OUTCOME, _FIRST_CHILD, _NEXT_SIBLING, _PATTERN = range(4)


@njit_kernel
def _build_trees(steps: Points, step_skill: Integers, links: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """Returns the rows outcome, depth and pattern. Node k + 1 is skill k's root, and node 0 means none."""
    skill_count = leaves.shape[1]
    node_count = skill_count + 1
    for i in range(len(steps)):
        for k in range(skill_count):
            leaves[i, k] = k + 1
        for step in range(steps.shape[1]):
            if steps[i, step] < 0:
                continue
            parent, outcome = leaves[i, step_skill[step]], 2 * step + steps[i, step]
            node = np.int64(links[parent, _FIRST_CHILD])
            while node and links[node, _OUTCOME] != outcome:
                node = np.int64(links[node, _NEXT_SIBLING])
            if not node:
                node = node_count
                node_count += 1
                links[node, _OUTCOME], links[node, _NEXT_SIBLING] = outcome, links[parent, _FIRST_CHILD]
                links[parent, _FIRST_CHILD] = node
            leaves[i, step_skill[step]] = node
        for k in range(skill_count):
            links[leaves[i, k], _PATTERN] = leaves[i, k] > skill_count
    ordered = np.zeros((3, node_count - skill_count - 1), np.uint32)
    path = np.zeros(steps.shape[1] + 2, np.int64)
    position = pattern_count = 0
    for k in range(skill_count):
        depth, path[1] = 1, links[k + 1, _FIRST_CHILD]
        while depth:
            node = path[depth]
            if not node:
                depth -= 1
                continue
            if links[node, _PATTERN]:
                pattern_count += 1
                links[node, _PATTERN] = pattern_count
            ordered[0, position], ordered[1, position] = links[node, _OUTCOME], depth
            ordered[2, position] = links[node, _PATTERN]
            position += 1
            path[depth], path[depth + 1] = links[node, _NEXT_SIBLING], links[node, _FIRST_CHILD]
            depth += 1
    for i in range(len(steps)):
        for k in range(skill_count):
            leaves[i, k] = links[leaves[i, k], _PATTERN]
    return ordered
