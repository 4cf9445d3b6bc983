"""`scores/summary.json`: which claims the score files make, and what mastery of each skill means."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

RELATIVE_LABELS = ("strength", "weakness")
"""The values of the column `relative`, which is otherwise null."""


class SkillSummary(BaseModel):
    """One skill under the calibration."""

    model_config = ConfigDict(frozen=True)

    prevalence: float
    """The share of the calibration group that has mastered the skill."""
    masters_right: float | None = None
    """The share of the skill's points that masters earn. None where nobody is a master."""
    others_right: float | None = None
    fluency_separated: bool | None = None
    """Whether response times tell slow from fluent. None under a model without times."""
    cut: float | None = None
    """The expected share that defines mastery. None for a discrete skill."""
    relative_reported: bool = False
    """Whether the skill can be a student's relative strength or weakness."""


class ScoreSummary(BaseModel):
    """The fields up to `selection_reason` repeat `converge/verdict.json`."""

    model_config = ConfigDict(frozen=True)

    calibrated: bool
    reason: str | None = None
    model: str | None = None
    frozen: bool = False
    calibration_id: str | None = None
    skills_add_value: bool | None = None
    selection_reason: str | None = None
    mastered: float = 0.8
    not_yet: float = 0.2
    skill_type: Literal["continuous", "discrete"] | None = None
    statuses_reported: bool = False
    """False without a calibration, and for discrete skills that add no value: all statuses are `unclear`."""
    cut_source: Literal["meets", "fixed"] | None = None
    calibration_students: int | None = None
    linked_to: str | None = None
    skills: dict[str, SkillSummary] = {}


def read_score_summary(path: Path) -> ScoreSummary:
    """The summary stored at `path`."""
    return ScoreSummary.model_validate_json(path.read_bytes())
