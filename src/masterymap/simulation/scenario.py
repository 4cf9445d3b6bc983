"""The options of a simulated test, their validation, and the design that follows from them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from masterymap.config.fit import MODELS
from masterymap.errors import InputError
from masterymap.io.state.layouts import FIRST_YEAR, INTERIM_YEARS, LAST_YEAR
from masterymap.models.design import AssessmentDesign
from masterymap.models.registry import get_capabilities
from masterymap.text import format_name_list

STATE_FORMATS = ("staar", "zip", "eoc", "interim")
FORMATS = ("wide", "options", "long", "tsv", "xlsx", "parquet", *STATE_FORMATS, "adaptive")
MAX_STUDENTS, MAX_SCHOOLS, MAX_ITEMS, MAX_SKILLS = 1_000_000, 20_000, 400, 20
_MAX_SATURATED_SKILLS = 10
_MAX_BANK_ITEMS, _MAX_BANK_CELLS, _ADAPTIVE_LENGTH = 1000, MAX_STUDENTS * MAX_ITEMS, 40
_FIRST_YEAR_OF_LEVELS = 2017


def check_choices(options: Mapping[str, tuple[str, tuple[str, ...]]]) -> list[str]:
    """Return a message for each invalid one of `options`, given as name: (value, choices)."""
    return [
        f"--{name} cannot be {value}. Choose from {format_name_list(choices, len(choices))}."
        for name, (value, choices) in options.items()
        if value not in choices
    ]


def check_ranges(options: Mapping[str, tuple[float, float, float]]) -> list[str]:
    """Return a message for each invalid one of `options`, given as name: (value, minimum, maximum)."""
    return [
        f"--{name} cannot be {value:{spec}}. Give from {minimum:{spec}} to {maximum:{spec}}."
        for name, (value, minimum, maximum) in options.items()
        for spec in ["" if name == "year" else ","]
        if not minimum <= value <= maximum
    ]


@dataclass(frozen=True)
class Scenario:
    """The options of `masterymap simulate`, which documents them and has their defaults."""

    students: int
    schools: int
    items: int
    skills: int
    model: str
    structure: str
    export_format: str
    year: int
    two_point_items: int
    missing: float
    school_sd: float
    seed: int
    correlation: float | None = None

    def __post_init__(self) -> None:
        if problems := self._find_problems():
            raise InputError("\n".join(problems))

    @property
    def has_state_levels(self) -> bool:
        """Whether the export says who meets grade level."""
        return self.export_format in ("staar", "zip", "eoc") and self.year >= _FIRST_YEAR_OF_LEVELS

    @property
    def adaptive_length(self) -> int:
        """The number of items that each student takes in the format `adaptive`."""
        length = (
            round(self.items * (1 - self.missing)) if self.missing else min(_ADAPTIVE_LENGTH, self.items // 2)
        )
        return max(length, 1)

    def _find_problems(self) -> list[str]:
        choices = {
            "model": (self.model, MODELS),
            "structure": (self.structure, ("threshold", "saturated")),
            "format": (self.export_format, FORMATS),
        }
        capabilities = get_capabilities(self.model if self.model in MODELS else "fusion")
        max_skills = _MAX_SATURATED_SKILLS if self.structure == "saturated" else MAX_SKILLS
        max_skills = capabilities.max_skills if capabilities.uses_times else max_skills
        max_items = MAX_ITEMS
        if self.export_format == "adaptive":
            max_items = max(min(_MAX_BANK_ITEMS, _MAX_BANK_CELLS // max(self.students, 1)), MAX_ITEMS)
        ranges = {
            "students": (self.students, 1, MAX_STUDENTS),
            "schools": (self.schools, 1, max(min(self.students, MAX_SCHOOLS), 1)),
            "skills": (self.skills, 1, max_skills),
            "items": (self.items, max(min(self.skills, max_skills), 2), max_items),
            "two-point-items": (self.two_point_items, 0, max(self.items, 0)),
            "missing": (self.missing, 0, 0.95),
            "correlation": (self.correlation or 0, 0, 1),
            "school-sd": (self.school_sd, 0, 0.9),
            "seed": (self.seed, 0, 2**32 - 1),
        }
        problems = check_choices(choices) + check_ranges(ranges)
        if self.correlation is not None and capabilities.skills != "continuous":
            problems.append("--correlation applies to continuous skills. Add --model hoirt.")
        if self.export_format in STATE_FORMATS and self.missing:
            problems.append(
                "A STAAR file gives every student every item. Drop --missing, or change --format."
            )
        first_year = INTERIM_YEARS[0] if self.export_format == "interim" else FIRST_YEAR
        if not first_year <= self.year <= LAST_YEAR + 10:
            problems.append(
                f"--year cannot be {self.year}. This format has layouts for {first_year} to {LAST_YEAR}, and "
                "the last also serves for the ten years after it."
            )
        return problems

    def build_design(self, rng: np.random.Generator) -> AssessmentDesign:
        """Return a design with three one-skill items per skill. Half of the other items need two skills."""
        indices = np.arange(self.items)
        q = np.zeros((self.items, self.skills), dtype=np.int8)
        q[indices, indices % self.skills] = 1
        if self.skills > 1 and self.export_format != "adaptive":
            paired = indices[3 * self.skills :: 2]
            q[paired, (paired + rng.integers(1, self.skills, len(paired))) % self.skills] = 1
        points = np.ones(self.items, dtype=np.int8)
        points[rng.permutation(self.items)[: self.two_point_items]] = 2
        # A STAAR file names its items by their numbers.
        pattern = "{}" if self.export_format in STATE_FORMATS else f"Q{{:0{len(str(self.items))}}}"
        items = tuple(pattern.format(item + 1) for item in range(self.items))
        skills = tuple(f"skill_{number + 1}" for number in range(self.skills))
        return AssessmentDesign(items, skills, q[rng.permutation(indices)], points)
