"""`fit/<model>/summary.json` and `converge/verdict.json`. They are dictionaries, as `Fit.summary` is."""

from pathlib import Path
from typing import NotRequired, Required, TypedDict

from masterymap.schemas.fluency import FluencySummary
from masterymap.storage import read_json


class WorstParameter(TypedDict):
    parameter: str
    rhat: float | None
    ess_bulk: float | None
    ess_tail: float | None


class GateThresholds(TypedDict):
    max_rhat: float
    min_ess: int
    max_draws: int


class CandidateSummary(TypedDict):
    max_log_likelihood: float
    n_parameters: int
    bic: float


class LinkSummary(TypedDict):
    to: str
    """The id of the earlier calibration."""
    linked: bool
    reason: str | None
    gaps: dict[str, float]
    drifted: list[str]
    ability_mean: float
    ability_sd: float


class FitSummary(TypedDict, total=False):
    """A model that was not fitted, or not sampled, has `reason` and lacks the keys that describe draws."""

    model: Required[str]
    fitted: Required[bool]
    converged: Required[bool]
    students: Required[int]
    notes: Required[list[str]]
    reason: str
    sampled: bool
    """False for the model that `auto` does not report, which is fitted only at its maximum likelihood."""
    reported: bool
    selection_reason: str
    """Why `auto` reports the model that it does. Both models' summaries have it, and `reported`."""
    engine: str
    structure: str
    n_parameters: int | None
    max_rhat: float | None
    min_ess: float | None
    gate: GateThresholds
    chains: int
    draws: int
    thin: int
    divergences: int
    worst: list[WorstParameter]
    dic: float | None
    effective_parameters: float
    max_log_likelihood: float | None
    likelihood_maxima: list[float]
    modes: list[float]
    bic: float | None
    residual_kept: bool
    residual_reason: str | None
    guessing_kept: bool
    guessing_reason: str
    candidates: dict[str, CandidateSummary]
    ability_model: str
    skills_add_value: bool
    calibration_id: str | None
    link: LinkSummary | None
    fluency: FluencySummary


class Verdict(TypedDict):
    calibrated: bool
    reason: str | None
    """Why there is no calibration."""
    model: str
    """The model that is reported."""
    selection_reason: NotRequired[str | None]
    frozen: bool
    calibration_id: str | None
    skills_add_value: bool
    converged: dict[str, bool]
    """For each model that was fitted."""


def read_fit_summary(path: Path) -> FitSummary:
    """The summary stored at `path`."""
    return read_json(path)


def read_verdict(path: Path) -> Verdict:
    """The verdict stored at `path`."""
    return read_json(path)
