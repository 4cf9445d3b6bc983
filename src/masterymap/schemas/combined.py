"""Records that the combined stages receive and exchange."""

import datetime
from pathlib import Path
from typing import NamedTuple, TypedDict

from masterymap.paths import AssessmentPaths


class CombinedAssessment(NamedTuple):
    """What the combined stages need from one assessment's settings."""

    name: str
    paths: AssessmentPaths
    title: str
    title_es: str | None = None
    subject: str | None = None
    date: datetime.date | None = None
    skills: Path | None = None
    """The skills table."""


class AssessmentComparison(TypedDict):
    """An entry of comparisons.json: two assessments that some students took one after the other."""

    subject: str
    from_assessment: str
    to_assessment: str
    student_count: int
    mismatch: str | None
    """A `scales.ScaleMismatchKind`, or None where growth.parquet compares the skills."""
    reason: str | None
    mean_change_sd: dict[str, float]
    """For each skill, the error of the change that all students share."""
