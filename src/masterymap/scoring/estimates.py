"""What a model estimates for each student and skill, before any threshold turns it into a claim."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from masterymap.numerics.arrays import Floats

COVERAGE = 0.9
"""Of every interval that is reported."""
INTERVAL_Z = float(ndtri((1 + COVERAGE) / 2))


class SkillEstimates(NamedTuple):
    """Every array is students × skills."""

    p_mastery: Floats
    expected_share: Floats
    expected_low: Floats
    expected_high: Floats
    p_strength: Floats
    """The probability that the skill is above the student's other skills."""
    p_weakness: Floats
    p_fluent: Floats | None = None
    p_slow: Floats | None = None
    """The probability that the skill is mastered and not fluent."""


def create_missing_estimates(student_count: int, skill_count: int) -> SkillEstimates:
    """NaN for `student_count` students and `skill_count` skills: the estimates without a calibration."""
    missing = np.full((student_count, skill_count), np.nan)
    return SkillEstimates(missing, missing, missing, missing, missing, missing)
