"""The whole config file: where results go, and the assessments."""

import datetime
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from masterymap.config.cat import CatSettings
from masterymap.config.evidence import EvidenceSettings
from masterymap.config.fit import FitSettings, Link, ModelName, ScoreSettings, SkillModel
from masterymap.config.inputs import InputSettings
from masterymap.config.report import ReportSettings
from masterymap.config.section import Section
from masterymap.paths import AssessmentPaths


class Assessment(InputSettings):
    """One test form at one administration."""

    title: str | None = None
    """The heading of every page. Without it, the assessment's name."""
    title_es: str | None = None
    """The heading of the Spanish pages."""
    subject: str | None = None
    """Assessments of one subject make up a student's history, such as `math` or `reading`."""
    date: datetime.date | None = None
    """When the test was given, as `YYYY-MM-DD`. It orders a student's history."""
    model: Literal["auto", SkillModel] = "auto"
    """The model that is reported. `auto` takes `fusion` or `hoirt`, whichever explains the answers better."""
    compare: tuple[ModelName, ...] = ()
    """Models that are also fitted, for the technical page."""
    calibration: Path | None = None
    """Another assessment's name, or a calibration file: score with its parameters and fit nothing."""
    link: Link | None = None
    """Anchor items that put this form on the scale of an earlier one."""
    fit: FitSettings = FitSettings()
    """How models are fitted, and the gate that they must pass."""
    score: ScoreSettings = ScoreSettings()
    """How probabilities become statuses."""
    evidence: EvidenceSettings = EvidenceSettings()
    """The checks on the technical page."""
    cat: CatSettings | None = Field(default_factory=CatSettings)
    """Adaptive tests replayed on the calibrated items; `false` skips them."""
    report: ReportSettings = ReportSettings()
    """What the pages show, and to whom."""

    @field_validator("responses", "compare", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("model", "compare", mode="before")
    @classmethod
    def _in_any_case(cls, value: Any) -> Any:
        if isinstance(value, list):
            return [str(name).lower() for name in value]
        return value.lower() if isinstance(value, str) else value

    @field_validator("responses")
    @classmethod
    def _at_least_one(cls, responses: list[Path]) -> list[Path]:
        if not responses:
            raise ValueError("name at least one export")
        return responses

    @field_validator("cat", mode="before")
    @classmethod
    def _on_or_off(cls, value: Any) -> Any:
        switch = str(value).lower()
        return None if switch in ("false", "no", "off") else {} if switch in ("true", "yes", "on") else value

    @model_validator(mode="after")
    def _frozen_or_linked(self) -> Self:
        if self.calibration and self.link:
            raise ValueError(
                "`calibration` fits nothing and `link` fits a new form, so they cannot go together. "
                "Keep `calibration` for the same items, or `link` for a new form."
            )
        return self

    @property
    def inputs(self) -> InputSettings:
        return InputSettings.model_construct(
            **{name: getattr(self, name) for name in InputSettings.model_fields}
        )

    @property
    def compared(self) -> list[str]:
        """The models fitted beside the reported one."""
        return (
            [] if self.calibration else [name for name in dict.fromkeys(self.compare) if name != self.model]
        )

    @property
    def borrowed(self) -> list[Path]:
        """The calibrations that this one is scored from, is linked to, or pools items with."""
        named = [self.calibration, self.link.to if self.link else None, *(self.cat.pool if self.cat else ())]
        return [path for path in named if path]

    @property
    def weighted(self) -> bool:
        """Whether the Q-matrix may hold counts, which only the LLTM uses."""
        return "lltm" in self.compare


class Project(Section):
    """A config file. Its paths are relative to the file itself."""

    output: Path = Path("results")
    """The output directory."""
    seed: int = Field(2027, ge=0, lt=2**32)
    """Seeds every random draw, so that a run can be repeated byte for byte."""
    export: tuple[Literal["csv", "xlsx", "edfi"], ...] = ("csv",)
    """The formats of `combined/export/`, for a data warehouse."""
    defaults: dict[str, Any] = Field(default_factory=dict)
    """Any keys of an assessment, for all that do not set them. Sections are merged key by key."""
    assessments: dict[str, Assessment] = Field(min_length=1)
    """Each assessment, under the name of its result directory."""

    def maker_of(self, calibration: Path | None) -> str | None:
        """The assessment of this config that writes `calibration`, if one does."""
        name = calibration.parent.parent.name if calibration else ""
        ours = name in self.assessments and calibration == AssessmentPaths(self.output / name).calibration
        return name if ours else None

    def sources_of(self, name: str) -> list[str]:
        """The assessments that must be calibrated before `name` can finish."""
        return [maker for path in self.assessments[name].borrowed if (maker := self.maker_of(path))]

    def in_order(self) -> list[str]:
        """Each assessment after its sources. Raises `graphlib.CycleError`."""
        return list(
            TopologicalSorter({name: self.sources_of(name) for name in self.assessments}).static_order()
        )
