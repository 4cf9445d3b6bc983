"""The learning path: which skill a student should learn next."""

import numpy as np

from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Booleans, Floats, Integers
from masterymap.schemas.scores import RELATIVE_LABELS
from masterymap.storage import STATUSES

NO_SKILL = -1
MIN_PRESENTED_ITEMS = 3
"""A skill on which a student saw fewer items is barely measured, and is never the next skill."""
FOUNDATION_SHARE = 0.8
"""A skill is a foundation of a narrower one when at least this share of the latter's items need it too."""


def select_next_skill(
    design: AssessmentDesign,
    status: Integers,
    relative: Integers,
    p_mastery: Floats,
    margin: Floats,
    eligible: Booleans,
) -> Integers:
    """The index of each student's next skill, or NO_SKILL where every eligible skill is mastered.

    A skill waits while one of its foundations is probably lacking. Of the rest, a `not_yet` skill comes
    before an `unclear` one, and a relative weakness before others and a strength last. Then comes the
    `not_yet` skill that is nearest to reach, or the `unclear` skill that is most in doubt.

    Args:
        design: The assessment. Every other argument is students × skills.
        status: Indexes into STATUSES.
        relative: Indexes into RELATIVE_LABELS.
        p_mastery: The probability of mastery.
        margin: The expected share, less the cut if there is one.
        eligible: Whether the skill is measured well enough to be recommended.
    """
    not_yet = status == STATUSES.index("not_yet")
    candidates = eligible & (not_yet | (status == STATUSES.index("unclear")))
    lacking = (candidates & (p_mastery < 0.5)).astype(np.float32)
    ready = candidates & (lacking @ find_foundations(design).T == 0)
    weakness, strength = (relative == RELATIVE_LABELS.index(label) for label in ("weakness", "strength"))
    # Each term outweighs all those after it.
    priority = 32.0 * ready + 16 * not_yet + 4 * weakness - 4 * strength
    priority += np.where(not_yet, margin, -p_mastery - 1e-6 * margin)
    return np.where(candidates.any(axis=1), np.where(candidates, priority, -np.inf).argmax(axis=1), NO_SKILL)


def find_foundations(design: AssessmentDesign) -> Booleans:
    """Skills × skills: each row marks a skill's prerequisites, stated in `design` or implied by items."""
    required = (design.q != 0).astype(np.int64)
    shared_count = required.T @ required
    item_count = np.diag(shared_count)
    implied = (shared_count >= FOUNDATION_SHARE * item_count[:, None]) & (item_count > item_count[:, None])
    return (design.prerequisite_closure | (implied & ~design.prerequisite_closure.T)) & ~np.eye(
        len(item_count), dtype=bool
    )
