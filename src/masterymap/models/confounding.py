"""Pairs of skills that share so many items that no model can well tell them apart."""

import numpy as np

from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Integers

MIN_OVERLAP = 0.5
"""Two skills are confounded when at least this share of the items that need either need both."""


def find_confounded_pairs(design: AssessmentDesign) -> Integers:
    """Pairs × 2 skill numbers. A prerequisite and its dependant cannot exchange, and are left out."""
    required = (design.q != 0).astype(np.int64)
    both = required.T @ required
    either = np.diag(both)[:, None] + np.diag(both) - both
    confounded = (
        (both > 0)
        & (both >= MIN_OVERLAP * either)
        & ~design.prerequisite_closure
        & ~design.prerequisite_closure.T
    )
    return np.ascontiguousarray(np.argwhere(np.triu(confounded)), dtype=np.int64)


def describe_confounded_pairs(design: AssessmentDesign) -> list[str]:
    required = design.q != 0
    return [
        f"The skills {design.skills[first]} and {design.skills[second]} are hard to tell apart: "
        f"{(required[:, first] & required[:, second]).sum()} of the "
        f"{(required[:, first] | required[:, second]).sum()} items "
        "that need either need both. Consider merging them, or adding items that need only one."
        for first, second in find_confounded_pairs(design).tolist()
    ]
