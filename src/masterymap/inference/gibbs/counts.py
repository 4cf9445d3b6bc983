"""Counts of a step's correct and incorrect answers, by which of its skills the students lack."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic

from masterymap.inference.gibbs.layout import LANES, GibbsLatents, GibbsLayout, ResponseTiles
from masterymap.numerics.arrays import Booleans, Floats, Integers, PatternCodes
from masterymap.numerics.jit import njit_internal, njit_without_refcounts

MAX_BITSET_SKILLS = 6
MAX_BITSETS = 256
"""A step with up to this many skills, and groups × residual nodes, is counted 32 students at a time."""
WORDS = LANES // 32


class ResponseBitsets(NamedTuple):
    """Sets of students, a bit each. Lane l of a tile is bit l // WORDS of the tile's word l % WORDS."""

    correct: PatternCodes
    """Steps × words."""
    incorrect: PatternCodes
    extent: Integers
    """Steps × 2: the range of words outside which nobody saw the step."""


class CountWorkspace(NamedTuple):
    """The workspace of `count_step`."""

    ready: PatternCodes
    """Skills × words."""
    theta: PatternCodes
    """Residual nodes × words."""
    groups: PatternCodes
    counts: Integers
    """Groups × residual nodes × (not presented, wrong, right)."""
    flat_counts: Integers
    incorrect_groups: Floats
    """A list of groups. Rows: their wrong answers, their probability of passing, and their node's ease."""
    by_node: Floats
    """The correct responses at each node."""
    lanes: PatternCodes
    one_hot: PatternCodes


def allocate_count_workspace(layout: GibbsLayout, bits: ResponseBitsets) -> CountWorkspace:
    words, widest = bits.correct.shape[1], int(layout.width.max())
    counts = np.zeros((1 << widest, len(layout.theta), 3), np.int64)
    return CountWorkspace(
        ready=np.empty((len(layout.touches), words), np.uint32),
        theta=np.full((len(layout.theta), words), 0xFFFFFFFF, np.uint32),
        groups=np.empty(((1 << min(widest, MAX_BITSET_SKILLS)) + 1, words), np.uint32),
        counts=counts,
        flat_counts=counts.reshape(-1),
        incorrect_groups=np.empty((3, counts.size // 3)),
        by_node=np.empty(len(layout.theta)),
        lanes=np.empty(LANES, np.uint32),
        one_hot=np.empty(LANES, np.uint32),
    )


def build_response_bitsets(tiles: ResponseTiles) -> ResponseBitsets:
    def pack(flags: Booleans) -> PatternCodes:
        by_word = flags.reshape(*flags.shape[:2], 32, WORDS).transpose(1, 0, 3, 2)
        packed = np.ascontiguousarray(np.packbits(by_word, axis=3, bitorder="little"))
        return packed.view("<u4").reshape(len(packed), -1)

    extent = np.column_stack([tiles.seen.argmax(axis=0), len(tiles.seen) - tiles.seen[::-1].argmax(axis=0)])
    return ResponseBitsets(pack(tiles.answers == 1), pack(tiles.answers == 0), WORDS * extent)


def _generate_popcount(_context: Any, word: Any) -> Any:
    return word(word), lambda _c, builder, _s, arguments: builder.ctpop(arguments[0])


_popcount: Any = intrinsic(_generate_popcount)


@njit_internal
def _pack_bits(codes: PatternCodes, tile: int, spread: PatternCodes, sets: PatternCodes) -> None:
    """Put the lanes that have bit b of their code into set b."""
    for b in range(len(sets)):
        for lane in range(LANES):
            spread[lane] = np.uint32(codes[lane] >> np.uint32(b) & np.uint32(1)) << np.uint32(lane // WORDS)
        for word in range(WORDS):
            packed = np.uint32(0)
            for bit in range(32):
                packed |= spread[bit * WORDS + word]
            sets[b, tile * WORDS + word] = packed


@njit_without_refcounts
def pack_students(students: GibbsLatents, count_workspace: CountWorkspace) -> None:
    for tile in range(len(students.ready)):
        _pack_bits(students.ready[tile], tile, count_workspace.lanes, count_workspace.ready)
        if len(count_workspace.theta) > 1:
            for lane in range(LANES):
                count_workspace.one_hot[lane] = 1 << students.theta[tile, lane]
            _pack_bits(count_workspace.one_hot, tile, count_workspace.lanes, count_workspace.theta)


@njit_internal
def _count_by_bitsets(
    layout: GibbsLayout, step: int, bits: ResponseBitsets, count_workspace: CountWorkspace
) -> None:
    """Split the students by each skill in turn. Bit s of a group's index is set where it lacks slot s."""
    ready, groups, counts = count_workspace.ready, count_workspace.groups, count_workspace.counts
    start, end = bits.extent[step, 0], bits.extent[step, 1]
    words, satisfied = end - start, groups[len(groups) - 1]
    correct_bits, incorrect_bits = bits.correct[step, start:], bits.incorrect[step, start:]
    for word in range(words):
        groups[0, word] = 0xFFFFFFFF
    for slot in range(layout.width[step]):
        for word in range(words):
            satisfied[word] = 0xFFFFFFFF
        for skill in range(len(ready)):
            if layout.required_traits[step, slot] >> skill & 1:
                skill_bits = ready[skill, start:]
                for word in range(words):
                    satisfied[word] &= skill_bits[word]
        for group in range(1 << slot):
            unmastered, mastered = groups[group + (1 << slot)], groups[group]
            for word in range(words):
                unmastered[word] = mastered[word] & ~satisfied[word]
                mastered[word] &= satisfied[word]
    for group in range(1 << layout.width[step]):
        for node in range(len(layout.theta)):
            incorrect = correct = np.uint32(0)
            node_bits = count_workspace.theta[node, start:]
            for word in range(words):
                these = groups[group, word] & node_bits[word]
                incorrect = np.uint32(incorrect + _popcount(np.uint32(these & incorrect_bits[word])))
                correct = np.uint32(correct + _popcount(np.uint32(these & correct_bits[word])))
            counts[group, node, 1], counts[group, node, 2] = incorrect, correct


@njit_internal
def _count_by_student(
    layout: GibbsLayout,
    step: int,
    tiles: ResponseTiles,
    students: GibbsLatents,
    index: PatternCodes,
    flat: Integers,
) -> None:
    nodes = len(layout.theta)
    for entry in range(3 * nodes << layout.width[step]):
        flat[entry] = 0
    for tile in range(len(tiles.seen)):
        if not tiles.seen[tile, step]:
            continue
        for lane in range(LANES):
            index[lane] = 3 * students.theta[tile, lane] + tiles.answers[tile, step, lane] + 1
        for slot in range(layout.width[step]):
            required, stride = layout.required_traits[step, slot], np.uint32(3 * nodes << slot)
            for lane in range(LANES):
                index[lane] += stride if np.uint32(~students.ready[tile, lane] & required) else np.uint32(0)
        for lane in range(LANES):
            flat[index[lane]] += 1


@njit_without_refcounts
def count_step(
    layout: GibbsLayout,
    step: int,
    tiles: ResponseTiles,
    bits: ResponseBitsets,
    students: GibbsLatents,
    count_workspace: CountWorkspace,
) -> None:
    """Set `count_workspace.counts`. The sets must be up to date: see `pack_students`."""
    if layout.width[step] <= MAX_BITSET_SKILLS and len(layout.theta) << layout.width[step] <= MAX_BITSETS:
        _count_by_bitsets(layout, step, bits, count_workspace)
    else:
        _count_by_student(layout, step, tiles, students, count_workspace.lanes, count_workspace.flat_counts)
