"""Settings of the fit and score stages."""

from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import Field

from masterymap.config.section import Section

AccuracyModel = Literal["fusion", "hoirt", "rrum", "unified", "dina", "dino", "gdina", "lcdm", "rule-space"]
FluencyModel = Literal[
    "fluency-1", "fluency-2", "fluency-3", "fluency-4", "fluency-1s", "fluency-2s", "fluency-3s", "fluency-4s"
]  # fmt: skip
AbilityModel = Literal["1pl", "2pl", "3pl", "lltm"]
SkillModel = Literal[AccuracyModel, FluencyModel]
ModelName = Literal[SkillModel, AbilityModel]

FLUENCY_MODELS: tuple[str, ...] = get_args(FluencyModel)
ABILITY_MODELS: tuple[str, ...] = get_args(AbilityModel)
MODELS: tuple[str, ...] = get_args(ModelName)

MAX_SKILLS = 24
MAX_FLUENCY_SKILLS = 16
"""Every pattern of levels is weighed for every student, so each further skill triples the work."""
MIN_STUDENTS = 200
DEFAULT_CUT = 0.7
"""The expected share that defines mastery of a continuous skill, where the state's levels are not known."""


class FitSettings(Section):
    """How models are fitted, and the gate that they must pass."""

    structure: Literal["threshold", "saturated"] = "threshold"
    """How skills go together: through one common factor, or with a free share for each pattern."""
    residual: Literal["auto", "keep", "drop"] = "auto"
    """The fusion model's residual ability. `auto` keeps it where it improves AIC and converges."""
    engine: Literal["auto", "mixture", "gibbs"] = "auto"
    """Sum the students out (few skills) or sample them (many). Both give the same posterior."""
    chains: int = Field(4, ge=2, le=64)
    """Markov chains, each from its own dispersed start."""
    max_rhat: float = Field(1.01, gt=1, le=1.1)
    """The gate: the largest R-hat allowed on any parameter."""
    min_ess: int = Field(400, ge=50)
    """The gate: the least bulk and tail effective sample size allowed on any parameter."""
    max_draws: int = Field(100_000, ge=8)
    """Chains are extended until they pass the gate or have each made this many draws."""
    min_students: int = Field(MIN_STUDENTS, ge=2)
    """With fewer students and no `calibration`, pages show points and make no mastery calls."""
    max_students: int | None = Field(None, ge=MIN_STUDENTS)
    """Fit a random sample of this many, and score all. By default 20,000 or more, by the size of the test."""


class Link(Section):
    """Anchor items that put this form on an earlier one's scale."""

    to: Path
    """The earlier assessment, or its calibration file."""
    items: dict[str, str] = Field(min_length=3)
    """Each anchor's id on this form, with its id on the earlier one."""


class ScoreSettings(Section):
    """How probabilities become calls."""

    mastered: float = Field(0.8, gt=0.5, lt=1)
    """A skill is `mastered` from this probability."""
    not_yet: float = Field(0.2, gt=0, lt=0.5)
    """A skill is `not_yet` up to this probability. Between the two it is `unclear`."""
    cut: Annotated[float, Field(gt=0, lt=1)] | Literal["meets"] | None = None
    """The expected share that defines mastery under `hoirt`. By default `meets` if known, else 0.7."""
