"""A calibration: all that is needed to score a test, and nothing about any student."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from masterymap.errors import InputError
from masterymap.models.ability import AbilityScale
from masterymap.models.base import MixtureComponents, Model, ModelSpecification
from masterymap.models.design import AssessmentDesign
from masterymap.models.registry import build_model
from masterymap.numerics.arrays import Floats
from masterymap.storage import read_json, write_json
lazy from masterymap.models.hoirt import HigherOrderIRT

FORMAT = "masterymap-calibration"
VERSION = 2
_VERSION_1_MODEL_KEYS = ("name", "structure", "residual")


class MasteryCut(NamedTuple):
    """The mastery threshold of continuous skills."""

    shares: tuple[float, ...]
    """For each skill, the expected share of its points."""
    source: Literal["meets", "fixed"]


@dataclass(frozen=True, eq=False)
class Calibration:
    specification: ModelSpecification
    design: AssessmentDesign
    engine: str
    """The engine that scores with it: `mixture`, `gibbs`, `fluency` or `traits`."""
    draws: Floats
    """Draws × parameters: the thinned draws that scores come from."""
    ability: AbilityScale
    """The 2PL or 3PL, whichever has the better BIC, at its posterior mode."""
    students: int
    """The size of the calibration group."""
    skills_add_value: bool
    linked_to: tuple[str, ...] = ()
    """The ids of earlier calibrations whose scale this one shares through anchor items."""
    cut: MasteryCut | None = None
    """None where skills are discrete."""
    ability_quantiles: Floats | None = None
    """The calibration group's `theta` at equally spaced probabilities from 0 to 1. None in version 1."""
    dependent_skills: tuple[str, ...] | None = ()
    """Skills whose items are locally dependent, so that they are nobody's relative strength. None in version
    1.
    """
    max_scores: tuple[float, ...] | None = None
    """What each item is worth, if any is not worth its number of steps."""
    version: int = VERSION
    """A calibration is saved in the format that it was read in, so that its id does not change."""

    @cached_property
    def model(self) -> Model:
        model = build_model(self.specification, self.design)
        if self.cut:
            assert isinstance(model, HigherOrderIRT)
            model.cut = np.array(self.cut.shares)
        return model

    @cached_property
    def mean_components(self) -> MixtureComponents:
        """The model at the posterior mean. Check `model.component_count` against MAX_COMPONENTS first."""
        return self.model.list_components(self.draws.mean(axis=0))

    @cached_property
    def id(self) -> str:
        """A short digest of the content, which pages cite."""
        return hashlib.sha256(json.dumps(self._build_content()).encode()).hexdigest()[:12]

    def save(self, path: Path | str) -> None:
        """Write the calibration to `path`, as JSON."""
        header = {"format": FORMAT, "version": self.version, "id": self.id}
        write_json(header | self._build_content(), Path(path), None)

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """Read the calibration at `path`.

        Raises:
            InputError: The file is not a calibration, was edited, or comes from a newer release.
        """
        try:
            stored = read_json(Path(path))
            if stored["format"] != FORMAT:
                raise ValueError(stored["format"])
            calibration = None if stored["version"] > VERSION else cls._parse_content(stored)
            is_intact = calibration is not None and calibration.id == stored["id"]
        except (OSError, ValueError, KeyError, TypeError, OverflowError, AssertionError) as error:
            raise InputError(
                "this holds no calibration. Give the converge/calibration.json of an assessment that had "
                "enough students and passed the gate.",
                path,
            ) from error
        if calibration is None:
            raise InputError("a newer masterymap wrote this calibration. Upgrade to use it.", path)
        if not is_intact:
            raise InputError("this calibration was edited or damaged. Copy it again from its run.", path)
        return calibration

    def _build_content(self) -> dict[str, Any]:
        design, model = self.design, asdict(self.specification)
        content = {
            "model": model,
            "engine": self.engine,
            "students": self.students,
            "skills_add_value": self.skills_add_value,
            "linked_to": list(self.linked_to),
            "items": list(design.items),
            "points": design.points.tolist(),
            "skills": list(design.skills),
            "qmatrix": design.q.tolist(),
            "prerequisites": [list(pair) for pair in design.prerequisites],
            "ability": {name: np.asarray(value).tolist() for name, value in self.ability._asdict().items()},
            "draws": dict(zip(self.model.names, self.draws.T.tolist(), strict=True)),
        }
        if self.version == 1:
            return content | {"model": {key: model[key] for key in _VERSION_1_MODEL_KEYS}}
        return content | {
            "cut": self.cut and self.cut._asdict(),
            "ability_quantiles": None if self.ability_quantiles is None else self.ability_quantiles.tolist(),
            "dependent_skills": self.dependent_skills,
            "max_scores": self.max_scores,
        }

    @classmethod
    def _parse_content(cls, stored: dict[str, Any]) -> Self:
        design = AssessmentDesign(
            items=tuple(stored["items"]),
            skills=tuple(stored["skills"]),
            q=np.array(stored["qmatrix"], dtype=np.int8),
            points=np.array(stored["points"], dtype=np.int8),
            prerequisites=tuple((before, after) for before, after in stored["prerequisites"]),
        )
        ability = stored["ability"]
        cut, quantiles, dependent = map(stored.get, ("cut", "ability_quantiles", "dependent_skills"))
        return cls(
            specification=ModelSpecification(**stored["model"]),
            design=design,
            engine=stored["engine"],
            draws=np.column_stack(list(stored["draws"].values())).astype(float),
            ability=AbilityScale(**{**ability, **{name: np.array(ability[name]) for name in "abc"}}),
            students=stored["students"],
            skills_add_value=stored["skills_add_value"],
            linked_to=tuple(stored["linked_to"]),
            cut=cut and MasteryCut(tuple(cut["shares"]), cut["source"]),
            ability_quantiles=None if quantiles is None else np.array(quantiles),
            dependent_skills=None if dependent is None else tuple(dependent),
            max_scores=stored.get("max_scores") and tuple(stored["max_scores"]),
            version=stored["version"],
        )
