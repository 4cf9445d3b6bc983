"""The record in `cat/summary.json`."""

from pathlib import Path

from pydantic import BaseModel

from masterymap.config.cat import StopSettings


class CatRecommendation(BaseModel):
    """The test that the page names. Its figures are those of its row in `cat/summary.parquet`."""

    strategy: str
    length: int
    mean_items: float
    skill_agreement: float | None
    pattern_agreement: float | None
    status_agreement: float | None
    theta_correlation: float | None
    theta_rmse: float
    violations: int
    reached: bool
    """Whether it reaches the `agreement` setting."""
    shortest: dict[str, int] | None
    """The first length at which each strategy reaches it. None where only finished tests count."""


class CatSummary(BaseModel):
    """Where `ran` is false, only `reason` and `remedy` are set."""

    ran: bool
    reason: str | None = None
    remedy: str | None = None
    """What to change so that the stage runs. None where it ran, or was turned off."""
    mode: str | None = None
    model: str | None = None
    """The calibration's model. None with a bank file."""
    calibration_id: str | None = None
    skills_add_value: bool | None = None
    posterior: str | None = None
    """How the skills' posterior is kept: `patterns` (exact), `traits` or `factorized`."""
    students: int = 0
    left_out: int = 0
    """Sampled students whose items cannot meet the constraints."""
    items: int = 0
    skills: int = 0
    length: int = 0
    full_length: float = 0.0
    """The mean number of items that a student could be given."""
    strategies: list[str] = []
    in_halves: bool = False
    """Whether a shadow test first holds half of the student's items."""
    constraints: list[str] = []
    exposure: float | None = None
    stop: StopSettings | None = None
    agreement: float | None = None
    answers_from: str | None = None
    """In a simulation: the generating model, in words."""
    bank: list[str] = []
    """Sentences on where the bank's items come from."""
    answer: CatRecommendation | None = None
    cautions: list[str] = []


def read_cat_summary(path: Path) -> CatSummary:
    """The record in the file `path`."""
    return CatSummary.model_validate_json(path.read_bytes())
