"""Decides which empty cells are unanswered items, worth 0, and which are items that were not presented."""

from typing import NamedTuple

import numpy as np

from masterymap.errors import InputError
from masterymap.numerics.arrays import Booleans

_SAMPLE_SIZE = 5000
_MAX_SEEDS = 200
_MIN_STUDENTS = 6
"""In a smaller table no pattern is evidence of a design."""
_MAX_OMITTED_SHARE, _MIN_SPARSE_SHARE = 0.25, 0.75
_MIN_EQUAL_LENGTH_SHARE, _MIN_ROTATED_SHARE = 0.8, 0.2
_MIN_BOOKLET_STUDENTS, _MIN_BOOKLET_STUDENT_SHARE = 3, 0.01
_MIN_NESTED_BOOKLET_STUDENTS = 5
_MAX_NEAR_MISS_RATIO = 0.25
_MIN_BOOKLET_GAP = 0.25
_MIN_DOUBTFUL_COVERAGE, _MIN_BOOKLET_COVERAGE, _MAX_NOT_REACHED_COVERAGE = 0.05, 0.2, 1 / 3


class EmptyCellDecision(NamedTuple):
    """The rule that was applied, and a mask of the empty cells that are unanswered."""

    rule: str
    unanswered: Booleans


def infer_unanswered(empty: Booleans, has_wrong: Booleans, source: str) -> EmptyCellDecision:
    """Apply the default rule: an empty cell is unanswered, unless the empty cells form a test design.

    Args:
        empty: Students × items in test order, without items that are known not to be on a student's form.
        has_wrong: Whether each student has a wrong answer that is written out. One who has none may be from a
            source that leaves wrong answers empty, and is no evidence of a design.
        source: The file to name in the message.

    Raises:
        InputError: If the pattern is ambiguous.
    """
    if len(empty) < _MIN_STUDENTS or not empty.any():
        return EmptyCellDecision("wrong", empty)
    rule, unanswered, others = "wrong", empty, np.ones(len(empty), dtype=bool)
    gaps = find_booklet_gaps(empty)
    booklets = _assign_booklets(empty, gaps)
    in_booklet = booklets >= 0
    if in_booklet.mean() > 1 - _MIN_DOUBTFUL_COVERAGE:
        # No form has every item, so a student who fits no booklet was not given every item either.
        return EmptyCellDecision("booklets", empty & ~gaps[booklets] & in_booklet[:, None])
    # Beside a form with every item, a few students can share a gap by chance.
    in_booklet &= np.bincount(booklets + 1)[booklets + 1] >= _MIN_NESTED_BOOKLET_STUDENTS
    if in_booklet.any():
        coverage, student_gaps = in_booklet.mean(), gaps[booklets[in_booklet]]
        is_not_reached = _find_not_reached(empty[in_booklet], student_gaps).mean() > 0.8
        is_large = student_gaps.mean() >= _MIN_BOOKLET_GAP and has_wrong[in_booklet].mean() > 0.5
        if is_large and not is_not_reached and coverage >= _MIN_BOOKLET_COVERAGE:
            rule, others = "booklets", ~in_booklet
            unanswered = empty & ~(gaps[booklets] & in_booklet[:, None])
        elif coverage >= (
            _MAX_NOT_REACHED_COVERAGE if is_not_reached or not is_large else _MIN_DOUBTFUL_COVERAGE
        ):
            raise _build_error(f"{in_booklet.sum():,} students have the same items empty", source)
    counts = empty.sum(axis=1)
    share = (counts * has_wrong).sum() / empty.size
    has_equal_lengths = np.bincount(counts).max() >= _MIN_EQUAL_LENGTH_SHARE * len(counts)
    if share >= _MIN_SPARSE_SHARE or (
        has_equal_lengths and np.median(counts) >= _MIN_ROTATED_SHARE * empty.shape[1]
    ):
        return EmptyCellDecision("not_presented", np.zeros_like(empty))
    if (counts * has_wrong)[others].mean() > _MAX_OMITTED_SHARE * empty.shape[1]:
        raise _build_error(f"{empty.mean():.0%} of the cells are empty", source)
    return EmptyCellDecision(rule, unanswered)


def infer_unanswered_rows(absent: Booleans) -> Booleans:
    """Return which rows that a long table lacks (`absent`, students × items) are unanswered items.

    They are if most students have a row for every item, and the others' gaps do not form booklets.
    """
    if len(absent) < _MIN_STUDENTS or absent.any(axis=1).mean() >= 0.5:
        return np.zeros_like(absent)
    gaps = find_booklet_gaps(absent)
    booklets = _assign_booklets(absent, gaps)
    is_designed = booklets >= 0
    if is_designed.any():
        is_designed &= ~_find_not_reached(absent, gaps[booklets]) | (
            is_designed.mean() >= _MAX_NOT_REACHED_COVERAGE
        )
    return absent & ~is_designed[:, None]


def find_booklet_gaps(empty: Booleans) -> Booleans:
    """Return gaps × items, largest first: the sets of items that many students lack as a whole.

    Omissions also repeat, but then about as many students lack all of the set except one item.
    """
    sample = (
        empty
        if len(empty) <= _SAMPLE_SIZE
        else empty[np.random.default_rng(0).choice(len(empty), _SAMPLE_SIZE)]
    )
    _, first_rows, counts = np.unique(_pack_rows(sample), return_index=True, return_counts=True)
    seeds = sample[first_rows[np.argsort(-counts, kind="stable")[:_MAX_SEEDS]]]
    cells = sample.astype(np.float32)
    # With frequent omissions no student has a booklet's exact gap, which is what similar students share.
    similar = (seeds.astype(np.float32) @ cells.T >= 0.7 * seeds.sum(axis=1, keepdims=True)).astype(
        np.float32
    )
    gaps = np.vstack([seeds, similar @ cells >= similar.sum(axis=1, keepdims=True)])
    gaps = gaps[np.unique(_pack_rows(gaps), return_index=True)[1]]
    sizes = gaps.sum(axis=1)
    filled_counts = sizes[:, None] - gaps.astype(np.float32) @ cells.T
    members, near_misses = (filled_counts == 0).sum(axis=1), (filled_counts == 1).sum(axis=1)
    is_gap = (
        (sizes >= 2)
        & (members >= max(_MIN_BOOKLET_STUDENTS, _MIN_BOOKLET_STUDENT_SHARE * len(sample)))
        & (near_misses <= _MAX_NEAR_MISS_RATIO * members)
    )
    return gaps[is_gap][np.argsort(-sizes[is_gap], kind="stable")]


def _find_not_reached(empty: Booleans, gaps: Booleans) -> Booleans:
    """Return whether each student's row of `gaps` lies wholly after the last item that they answered."""
    is_trailing = np.logical_and.accumulate(empty[:, ::-1], axis=1)[:, ::-1]
    return (gaps <= is_trailing).all(axis=1)


def _pack_rows(matrix: Booleans) -> np.ndarray:
    packed = np.ascontiguousarray(np.packbits(matrix, axis=1))
    return packed.view(f"V{packed.shape[1]}").ravel()


def _assign_booklets(empty: Booleans, gaps: Booleans) -> np.ndarray:
    """Return the index of the first of `gaps` that each student lacks entirely, or -1."""
    booklets = np.full(len(empty), -1)
    if len(gaps):
        for start in range(0, len(empty), _SAMPLE_SIZE):
            batch = slice(start, start + _SAMPLE_SIZE)
            fits = (~empty[batch]).astype(np.float32) @ gaps.T.astype(np.float32) == 0
            booklets[batch] = np.where(fits.any(axis=1), fits.argmax(axis=1), -1)
    return booklets


def _build_error(finding: str, source: str) -> InputError:
    return InputError(
        f"{finding}, which may mean either unanswered or not presented. If students saw different items, add "
        "a `form` column or set `blanks: not_presented`; if they left them blank, set `blanks: wrong`.",
        source,
    )
