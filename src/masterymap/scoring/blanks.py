"""Estimates that hold whether an unanswered item is taken as wrong or as not presented."""

import numpy as np

from masterymap.models.design import AssessmentDesign, ResponseMatrix
from masterymap.numerics.arrays import NOT_PRESENTED, Booleans, Integers, Points
from masterymap.scoring.estimates import SkillEstimates


def discard_blank_times(responses: ResponseMatrix, blanks: Booleans) -> ResponseMatrix:
    """`responses` without the times of the items that `blanks` (students × items) marks as unanswered."""
    if responses.seconds is None:
        return responses
    return ResponseMatrix(responses.steps, np.where(blanks, np.nan, responses.seconds))


def omit_blanks(design: AssessmentDesign, steps: Points, blanks: Booleans) -> Points:
    """Students × steps, with the items that `blanks` (students × items) marks as not presented."""
    return np.where(blanks[:, design.step_item], np.int8(NOT_PRESENTED), steps)


def find_blank_only_losses(design: AssessmentDesign, steps: Points, blanks: Booleans) -> Booleans:
    """Students × skills: where `blanks` holds an item of the skill, and `steps` has no other wrong step."""
    has_blank = blanks.astype(np.float32) @ (design.q != 0) > 0
    has_wrong = (omit_blanks(design, steps, blanks) == 0).astype(np.float32) @ design.step_q > 0
    return has_blank & ~has_wrong


def reconcile_estimates(
    as_wrong: SkillEstimates, rows: Integers, as_omitted: SkillEstimates, blank_only: Booleans
) -> SkillEstimates:
    """The less certain of two estimates. `expected_share` stays that with blanks as wrong.

    Args:
        as_wrong: Every student's estimates, with blanks as wrong.
        rows: The indexes of the students who left a blank.
        as_omitted: Those students' estimates, with blanks as not presented.
        blank_only: For those students, `find_blank_only_losses`. There only the other skills could count
            against the student, which is no ground for a claim.
    """
    own = SkillEstimates(*(None if array is None else array[rows] for array in as_wrong))  # type: ignore[arg-type]
    unsupported = blank_only & (as_omitted.p_mastery < 0.5)
    p_omitted = np.where(unsupported, 0.5, as_omitted.p_mastery)
    values = {
        "p_mastery": np.clip(0.5, np.minimum(own.p_mastery, p_omitted), np.maximum(own.p_mastery, p_omitted)),
        "expected_low": np.minimum(own.expected_low, as_omitted.expected_low),
        "expected_high": np.where(unsupported, 1.0, np.maximum(own.expected_high, as_omitted.expected_high)),
        "p_strength": np.minimum(own.p_strength, as_omitted.p_strength),
        "p_weakness": np.where(blank_only, 0.0, np.minimum(own.p_weakness, as_omitted.p_weakness)),
    }
    for name in ("p_fluent", "p_slow") if own.p_fluent is not None else ():
        values[name] = np.minimum(getattr(own, name), getattr(as_omitted, name))
    reconciled = {name: getattr(as_wrong, name).copy() for name in values}
    for name, array in reconciled.items():
        array[rows] = values[name]
    return as_wrong._replace(**reconciled)
