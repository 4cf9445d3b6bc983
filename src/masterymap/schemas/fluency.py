"""The record under `fluency` in a fluency model's `fit/<model>/summary.json`."""

from typing import TypedDict


class SkillSeparation(TypedDict):
    """Whether the times distinguish slow from fluent on one skill, and the 5% quantiles that decide it."""

    separated: bool
    gain: float
    distance: float
    rarer_level: float


class TimesAdded(TypedDict):
    """The model against one in which times show only a student's speed."""

    accuracy_only_dic: float
    expected_accuracy: float
    accuracy_only_expected_accuracy: float
    calls_changed: float


class TimeFit(TypedDict):
    """Of the standardized residuals of the log times."""

    fits: bool
    skewness: float
    excess_kurtosis: float
    beyond_3_sd: float
    wrong_less_right: float
    misfitting_items: list[str]


class FluencySummary(TypedDict):
    mean_gain: float
    skills: dict[str, SkillSeparation]
    times_used: int
    times_set_aside: dict[str, int]
    """By reason: `zero`, `rapid_guess` and `pause`."""
    students_without_times: int
    times_added: TimesAdded
    time_fit: TimeFit
