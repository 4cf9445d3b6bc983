"""Decodes the item strings and the essay score of state records that share a form."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from masterymap.io.records import LEFT_BLANK, NO_OPTION
from masterymap.io.state.blocks import RecordBlock
from masterymap.io.state.essay import ESSAY_POINTS, has_essay_item
from masterymap.io.state.fixed_width import (
    SPACE,
    Chars,
    concatenate_fields,
    is_blank,
    pad_field,
    parse_numbers,
)
from masterymap.io.state.identity import StateTest
from masterymap.io.state.layouts import ANSWER_FIELDS
from masterymap.io.state.stages import get_stage
from masterymap.numerics.arrays import NOT_PRESENTED, Booleans, Points

DECODED_FIELDS = (*ANSWER_FIELDS, "raw_score", "ecr_score")
# The end-of-course codes of 2012-13, when reading and writing were separate tests.
_EARLY_ENGLISH_TESTS = ("r1", "r2", "r3", "w1", "w2", "w3")


class DecodedAnswers(NamedTuple):
    """Each array has a row per record."""

    points: Points
    options: Chars
    """The option chosen, LEFT_BLANK or NO_OPTION."""
    essay: NDArray[np.int8] | None
    """The essay's points, or -1 where the record gives none. None if the test has no essay."""
    answered: Booleans
    has_invalid_score: Booleans
    has_raw_score: Booleans
    mismatches_raw_score: Booleans


def decode_answers(block: RecordBlock, test: StateTest) -> DecodedAnswers:
    """Return the answers of `block`, all of whose records are of `test`."""
    form = test.form
    keys = np.frombuffer("".join(item.key for item in form.items).encode("ascii", "replace"), np.uint8)
    max_points = np.array(
        [int(item.points) if item.points.isdecimal() else 0 for item in form.items], np.int8
    )
    responses = _take_items(block.get_chars("item_student_responses"), form.positions)
    scores = _take_items(block.get_chars("points_achieved", "item_student_scores"), form.positions)
    points = (scores - np.uint8(ord("0"))).view(np.int8)
    unscored = scores == SPACE
    exceeds_maximum = points.view(np.uint8) > np.where(max_points > 0, max_points, 9).astype(np.uint8)
    has_invalid_score = (exceeds_maximum & ~unscored & (scores != LEFT_BLANK)).any(axis=1)
    options = _decode_options(responses, keys)
    if (non_digit := points.view(np.uint8) > 9).any():
        derived = _score_responses(responses, keys, max_points)
        points = np.where(unscored, derived, np.where(non_digit, np.int8(0), points))
        options[scores == LEFT_BLANK] = LEFT_BLANK
    if test.kind == "interim":
        unanswered = _find_unanswered(points, form.names)
        points[unanswered], options[unanswered] = 0, LEFT_BLANK
    answered = ((responses != LEFT_BLANK) & (responses != SPACE)).any(axis=1)
    rest = ~answered
    answered[rest] = (points[rest] > 0).any(axis=1) | (
        is_blank(responses[rest]) & (scores[rest] == ord("0")).any(axis=1)
    )
    raw_scores = parse_numbers(block.get_chars("raw_score"))
    remainders = raw_scores - np.einsum("ij->i", np.maximum(points, 0), dtype=np.int32)
    essay = None
    if has_essay_item(test):
        stated = parse_numbers(block.get_chars("ecr_score"))
        essay_scores = np.where((stated < 0) & (remainders > 0), remainders, stated)
        has_invalid_score |= essay_scores > ESSAY_POINTS
        agrees = remainders == np.maximum(essay_scores, 0)
        answered |= essay_scores > 0
        essay = np.minimum(essay_scores, ESSAY_POINTS).astype(np.int8)
    elif test.kind != "interim" and _has_weighted_composition(test):
        agrees = remainders >= 0
    else:
        agrees = remainders == 0
    has_raw_score = raw_scores >= 0
    return DecodedAnswers(
        points, options, essay, answered, has_invalid_score, has_raw_score, has_raw_score & ~agrees
    )


def _has_weighted_composition(test: StateTest) -> bool:
    """Before 2023, the raw score included compositions with weights that changed from year to year."""
    return test.subject in ("writing", *_EARLY_ENGLISH_TESTS) or test.subject.startswith("english")


def _find_unanswered(points: Points, names: tuple[str, ...]) -> Booleans:
    """Return the unscored cells of an interim that lie in a segment that the student was given."""
    unscored = points == NOT_PRESENTED
    stages = np.array([get_stage(name) for name in names], dtype=str)
    later_stages = set(stages.tolist()) - {""}
    # A record that lists a single later segment was routed to it. One that lists all has answers in its own.
    for stage in later_stages if len(later_stages) > 1 else ():
        in_stage = stages == stage
        unscored[:, in_stage] &= ~unscored[:, in_stage].all(axis=1, keepdims=True)
    return unscored


def _take_items(chars: Chars, positions: tuple[int, ...]) -> Chars:
    width = max(positions, default=-1) + 1
    if chars.shape[1] < width:
        chars = pad_field(chars, width)
    return (
        concatenate_fields([chars[:, :width]]) if width == len(positions) else chars.take(positions, axis=1)
    )


def _score_responses(responses: Chars, keys: Chars, max_points: NDArray[np.int8]) -> Points:
    """`+`, `1` and the key earn full credit, and `P` earns one point."""
    has_digit_key = (keys >= ord("0")) & (keys <= ord("9"))
    correct = (
        (responses == ord("+"))
        | ((responses == keys) & (keys != LEFT_BLANK))
        | ((responses == ord("1")) & ~has_digit_key)
    )
    points = correct * np.maximum(max_points, 1) + ((responses == ord("P")) & (max_points > 1) & ~correct)
    return np.where(responses == SPACE, np.int8(NOT_PRESENTED), points)


def _decode_options(responses: Chars, keys: Chars) -> Chars:
    is_letter = (responses >= ord("A")) & (responses <= ord("K"))
    letter_keys = np.where((keys >= ord("A")) & (keys <= ord("K")), keys, np.uint8(NO_OPTION))
    return responses * (is_letter | (responses == LEFT_BLANK)) + (responses == ord("+")) * letter_keys
