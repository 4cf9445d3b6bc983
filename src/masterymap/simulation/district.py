"""A simulated district with two subjects, several grades and several years, as `masterymap run` takes it."""

import datetime
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from masterymap.errors import InputError
from masterymap.io.state.fixed_width import Chars
from masterymap.io.state.layouts import LAST_YEAR
from masterymap.models.hoirt import HigherOrderIRT
from masterymap.simulation.administration import write_truth
from masterymap.simulation.cohorts import FIRST_MIDDLE_SCHOOL_GRADE, Cohort, SchoolSystem, build_roster
from masterymap.simulation.exports import build_points_table
from masterymap.simulation.scenario import MAX_SCHOOLS, MAX_STUDENTS, check_choices, check_ranges
from masterymap.simulation.staar_writer import build_staar_records, write_records
from masterymap.simulation.staging import stage_directory
from masterymap.simulation.state_files import SimulatedStateFile, build_subject_results, choose_options
from masterymap.simulation.state_forms import BLUEPRINTS, SimulatedForm, build_state_form
from masterymap.simulation.study import write_config
from masterymap.simulation.traits import TraitTest
from masterymap.storage import write_csv

type AssessmentConfigs = dict[str, dict[str, Any]]
"""The `assessments` section of a config."""

FIRST_GRADE, LAST_GRADE = 3, 8
_FIRST_ESSAY_YEAR = 2023
_INTERIM_MONTHS = (9, 11, 1, 3)
_GROWTH_PER_INTERIM = 0.3
"""In SDs of the students at the first interim."""
_SPANISH_FORM_RATE, _ABSENCE_RATE = 0.3, 0.015
# Separate random streams, so that a further year changes no file of an earlier one.
_SCHOOL_STREAM, _COHORT_STREAM, _YEAR_STREAM, _INTERIM_STREAM = range(4)


@dataclass(frozen=True)
class DistrictScenario:
    """The options of `masterymap simulate --district`."""

    students: int = 300
    """In each grade."""
    schools: int = 4
    grades: int = 3
    years: int = 2
    interims: int = 0
    growth: str = "identical"
    year: int = LAST_YEAR
    """The spring of the last school year."""
    correlation: float | None = None
    school_sd: float = 0.35
    seed: int = 2027

    def __post_init__(self) -> None:
        ranges = {
            "students": (self.students, 1, MAX_STUDENTS // 2),
            "schools": (self.schools, 1, max(min(self.students, MAX_SCHOOLS), 1)),
            "grades": (self.grades, 1, LAST_GRADE - FIRST_GRADE + 1),
            "year": (self.year, _FIRST_ESSAY_YEAR, LAST_YEAR + 10),
            "years": (self.years, 1, max(self.year - _FIRST_ESSAY_YEAR + 1, 1)),
            "interims": (self.interims, 0, len(_INTERIM_MONTHS)),
            "correlation": (self.correlation or 0, 0, 1),
            "school-sd": (self.school_sd, 0, 0.9),
            "seed": (self.seed, 0, 2**32 - 1),
        }
        if problems := check_choices({"growth": (self.growth, ("identical", "linked"))}) + check_ranges(
            ranges
        ):
            raise InputError("\n".join(problems))


def write_district(directory: Path, scenario: DistrictScenario) -> Path:
    """Write the exports, config and true values of `scenario` into `directory`, and return the config."""
    with stage_directory(directory) as staging:
        writer = _DistrictWriter(staging, scenario)
        for year_index in range(scenario.years):
            writer.write_year(year_index)
        write_config(staging, writer.assessments, scenario.seed, "hoirt")
    return directory / "config.yaml"


def administer_state_tests(
    directory: Path,
    cohort: Cohort,
    students: pd.DataFrame,
    grade: int,
    year: int,
    rng: np.random.Generator,
    correlation: float | None = None,
) -> tuple[Chars, AssessmentConfigs]:
    """Simulate one grade's spring tests, and write their keys, skills tables and true values.

    Args:
        directory: Where to write.
        cohort: The cohort that takes the tests.
        students: Its enrolled students.
        grade: Their grade.
        year: The year of the tests.
        rng: The source of randomness.
        correlation: That of every two skills.

    Returns:
        The students' records for the state file, and an assessment without `roster` for each subject.
    """
    file, results, assessments = SimulatedStateFile("staar", year), {}, {}
    for subject in BLUEPRINTS:
        name, form = f"{subject}-g{grade}-{year}", build_state_form(subject, grade, rng, correlation)
        form.test.set_cut_to_meets()
        outcome = form.test.administer(*cohort.draw_factors(subject, students), rng)
        in_spanish = (students["home_language"] == "Spanish") & (
            rng.random(len(students)) < _SPANISH_FORM_RATE
        )
        in_spanish &= subject == "math" and grade < FIRST_MIDDLE_SCHOOL_GRADE
        results[subject] = build_subject_results(
            form.items,
            outcome.points,
            choose_options(form.items, outcome.points, rng),
            grade,
            score_code=np.where(rng.random(len(students)) < _ABSENCE_RATE, "A", "S"),
            language=np.where(in_spanish, "S", "E"),
        )
        test = form.identify(file.administration)
        assessments[name] = {
            "title": f"{test.format_title()} (simulated)",
            "title_es": f"{test.format_title('es')} (simulada)",
            "subject": subject,
            "date": test.date,
            "responses": f"exports/{file.get_name()}",
            "select": {"subject": subject, "grade": grade},
        } | _write_form(directory, name, form, file.administration)
        write_truth(directory / "truth" / name, form.test.model, form.test.values, students, outcome)
    return build_staar_records(students, results, file.administration, grade), assessments


def _write_form(directory: Path, name: str, form: SimulatedForm, administration: str) -> dict[str, str]:
    """Write the key and the skills table of the assessment `name`, and return the settings that name them."""
    settings = {"items": f"tables/{name}-key.csv", "skills": f"tables/{name}-skills.csv"}
    form.write_key(directory / settings["items"])
    form.write_skills(directory / settings["skills"], administration)
    return settings


class _DistrictWriter:
    def __init__(self, directory: Path, scenario: DistrictScenario) -> None:
        self.assessments: AssessmentConfigs = {}
        self._directory, self._scenario = directory, scenario
        self._first_year = scenario.year - scenario.years + 1
        self._system = SchoolSystem(scenario.schools, scenario.school_sd, self._create_rng(_SCHOOL_STREAM))
        self._cohorts: dict[int, Cohort] = {}

    def write_year(self, year_index: int) -> None:
        year, blocks, rosters = self._first_year + year_index, [], []
        for grade in range(FIRST_GRADE, FIRST_GRADE + self._scenario.grades):
            rng = self._create_rng(_YEAR_STREAM, year_index, grade)
            cohort = self._get_cohort(FIRST_GRADE + self._scenario.grades - 1 - grade + year_index)
            students = cohort.enroll(grade)
            rosters.append(build_roster(students, grade, year, rng))
            assessments: AssessmentConfigs = {}
            for window in range(self._scenario.interims):
                assessments |= self._write_interim(cohort, students, grade, year_index, window, rng)
            records, spring = administer_state_tests(
                self._directory, cohort, students, grade, year, rng, self._scenario.correlation
            )
            blocks.append(records)
            for name, settings in (assessments | spring).items():
                self.assessments[name] = settings | {"roster": f"rosters/roster-{year}.csv"}
        write_records(blocks, self._directory / "exports" / SimulatedStateFile("staar", year).get_name())
        write_csv(pd.concat(rosters), self._directory / "rosters" / f"roster-{year}.csv")

    def _create_rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self._scenario.seed, spawn_key=stream))

    def _get_cohort(self, index: int) -> Cohort:
        if index not in self._cohorts:
            size, rng = self._scenario.students, self._create_rng(_COHORT_STREAM, index)
            self._cohorts[index] = Cohort(self._system, size, index * size, rng)
        return self._cohorts[index]

    def _write_interim(
        self,
        cohort: Cohort,
        students: pd.DataFrame,
        grade: int,
        year_index: int,
        window: int,
        rng: np.random.Generator,
    ) -> AssessmentConfigs:
        """Write one local mathematics test. All of a grade's are on the scale of its first."""
        year, month = self._first_year + year_index, _INTERIM_MONTHS[window]
        name, first_name = (
            f"math-g{grade}-{y}-interim-{w + 1}" for y, w in ((year, window), (self._first_year, 0))
        )
        form = build_state_form(
            "math", grade, self._create_rng(_INTERIM_STREAM, grade), self._scenario.correlation
        )
        settings: dict[str, Any] = {}
        if name != first_name and self._scenario.growth == "linked":
            form, anchors = _build_linked_form(form, rng)
            settings["link"] = {"to": first_name, "items": {item: item for item in anchors}}
        elif name != first_name:
            settings["calibration"] = first_name
        factors = cohort.draw_factors("math", students)
        outcome = form.test.administer(*factors, rng, window * _GROWTH_PER_INTERIM)
        table = build_points_table(
            form.test.model.design, students.drop(columns="home_language"), outcome.points
        )
        write_csv(table, self._directory / "exports" / f"{name}.csv")
        items = form.items.drop(columns="key").assign(item_id=form.test.model.design.items)
        write_csv(items[["item_id", *items.columns[:-1]]], self._directory / "tables" / f"{name}-items.csv")
        form.write_skills(self._directory / "tables" / f"{name}-skills.csv", f"05{year % 100}")
        write_truth(self._directory / "truth" / name, form.test.model, form.test.values, students, outcome)
        span = f"{year - 1}-{year % 100}"
        return {
            name: {
                "title": f"Grade {grade} Mathematics, Interim {window + 1} of {span} (simulated)",
                "title_es": f"Matemáticas, grado {grade}, evaluación intermedia {window + 1} de {span} "
                "(simulada)",
                "subject": "math",
                "date": datetime.date(year - (month >= 8), month, 15),
                "responses": f"exports/{name}.csv",
                "items": f"tables/{name}-items.csv",
                "skills": f"tables/{name}-skills.csv",
            }
            | settings
        }


def _build_linked_form(first: SimulatedForm, rng: np.random.Generator) -> tuple[SimulatedForm, list[str]]:
    """Return a new form that keeps every second item of each skill of `first`, and those items' ids."""
    design = first.test.model.design
    is_anchor = (first.items.groupby("category").cumcount() % 2 == 0).to_numpy()
    other = build_state_form(first.subject, first.grade, rng)
    values = first.test.values.to_numpy().copy()
    for step in np.flatnonzero(~is_anchor[design.step_item]).tolist():
        indices = first.test.model.get_step_parameters(step)
        values[indices] = other.test.values.to_numpy()[indices]
    ids = [item if anchor else f"N{item}" for item, anchor in zip(design.items, is_anchor, strict=True)]
    model = HigherOrderIRT(first.test.model.specification, replace(design, items=tuple(ids)))
    form = first._replace(test=TraitTest(model, pd.Series(values, model.names)))
    return form, np.array(ids)[is_anchor].tolist()
