"""The change in each skill's expected share between two assessments on one scale."""

from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from masterymap.longitudinal.growth_models import DiscreteGrowthModel, GrowthModel, TraitGrowthModel
from masterymap.longitudinal.history_inputs import Administration
from masterymap.longitudinal.share_sampling import split_students
from masterymap.numerics.arrays import Floats, Integers


class SkillGrowth(NamedTuple):
    """The arrays are students × skills, NaN where the skill was not tested both times.

    Both shares are of the later assessment's items, so that a harder form does not look like a loss.
    """

    student_index: Integers
    """The students who took both assessments, in rising order."""
    skills: tuple[str, ...]
    change: Floats
    change_low: Floats
    change_high: Floats
    change_sd: Floats
    unshrunk_change: Floats
    """A noisy estimate that is not drawn toward the cohort's change: the one to average over a group."""
    mean_change_sd: Floats
    """For each skill, the standard error that linking adds to every student's change alike."""


def estimate_growth(earlier: Administration, later: Administration, threads: int = 1) -> SkillGrowth:
    """The posterior of each student's change, given both assessments.

    The distribution of change is estimated from the students who took both. An interval holds both with
    blanks as wrong and with blanks as not presented.

    Args:
        earlier: An assessment with a calibration.
        later: One that shares that calibration, or is linked to it.
        threads: The number of threads.
    """
    skills = later.get_calibration().design.skills
    if earlier.get_calibration().design.skills != skills:
        raise ValueError(f"assessments {earlier.name} and {later.name} have different skills")
    student_index, *rows = np.intersect1d(earlier.student_index, later.student_index, return_indices=True)
    change, low, high, sd, unshrunk = columns = np.full((5, len(student_index), len(skills)), np.nan)
    if not len(student_index):
        return SkillGrowth(student_index, skills, change, low, high, sd, unshrunk, np.zeros(len(skills)))
    pairs = list(zip((earlier, later), rows, strict=True))
    steps = [administration.steps[own_rows] for administration, own_rows in pairs]
    has_blanks = np.any(
        [administration.blank_items[own_rows].any(axis=1) for administration, own_rows in pairs], axis=0
    )
    is_discrete = earlier.has_discrete_shares and later.has_discrete_shares
    with threadpool_limits(1):
        model: GrowthModel = (DiscreteGrowthModel if is_discrete else TraitGrowthModel)(
            earlier, later, *steps, threads=threads
        )
        for batch in split_students(len(student_index), 2 * len(skills)):
            summary, unshrunk[batch] = model.estimate_change(steps[0][batch], steps[1][batch])
            change[batch], low[batch], high[batch], sd[batch] = summary
            if len(differing := batch.start + np.flatnonzero(has_blanks[batch])):
                answered = (
                    administration.get_answered_steps(own_rows[differing])
                    for administration, own_rows in pairs
                )
                as_omitted = model.estimate_change(*answered)[0]
                low[differing] = np.minimum(low[differing], as_omitted.low)
                high[differing] = np.maximum(high[differing], as_omitted.high)
    for (administration, _), own_steps in zip(pairs, steps, strict=True):
        design = administration.get_calibration().design
        columns[:, ~(design.find_presented(own_steps) @ (design.q != 0))] = np.nan
    return SkillGrowth(student_index, skills, change, low, high, sd, unshrunk, model.linking_sd)
