"""The demo's district: state tests as the state sends them, a diagnostic quiz and a timed check."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from masterymap.io.records import LEFT_BLANK
from masterymap.io.state.fixed_width import Chars
from masterymap.models.base import Model, ModelSpecification
from masterymap.models.design import AssessmentDesign
from masterymap.models.registry import build_model
from masterymap.numerics.arrays import Booleans, Floats
from masterymap.paths import ASSETS
from masterymap.simulation import exports
from masterymap.simulation.administration import SimulatedOutcome, simulate_administration, write_truth
from masterymap.simulation.cohorts import Cohort, SchoolSystem, build_roster
from masterymap.simulation.district import administer_state_tests
from masterymap.simulation.population import SimulatedPopulation, simulate_population
from masterymap.simulation.staar_writer import write_records
from masterymap.simulation.staging import stage_directory
from masterymap.simulation.state_files import SimulatedStateFile, build_subject_results, choose_options
from masterymap.simulation.state_forms import SimulatedForm, build_aligned_items, get_blueprint_points
from masterymap.simulation.traits import TraitProcess, build_trait_test
from masterymap.storage import read_qmatrix, write_csv

STUDENTS, SCHOOLS, SEED = 2000, 12, 2027
MATH, FACTS, QUIZ = "math-g3", "number-facts-g3", "fractions-g3"

_SOURCES = ASSETS / "config" / "demo"
_FILE = SimulatedStateFile("staar", 2026)
_SCHOOL_SD, _SKILL_CORRELATION = 0.35, 0.7
_SKILL_SD = 0.25
"""How far a school's teaching of one discrete skill departs from its general standing."""
_PILOT_SCHOOLS = 2
"""The number of schools that give the quiz, and whose fourth graders have two years of tests."""
_OLDER_STUDENTS = 230
_QUIZ_LEARNING_RATE = 0.45


def write_demo(directory: Path) -> Path:
    """Write the demo into `directory`, and return its config's path. Writing it again changes nothing."""
    rng = np.random.default_rng(SEED)
    population = simulate_population(STUDENTS, SCHOOLS, _SCHOOL_SD, rng)
    students = population.students
    with stage_directory(directory) as staging:
        for source in _SOURCES.iterdir():
            shutil.copyfile(source, staging / source.name)
        extra_time = ((students["special_ed"] == "1") & (rng.random(STUDENTS) < 0.3)).to_numpy()
        roster = students[exports.ROSTER_COLUMNS].assign(extra_time=np.where(extra_time, "yes", "no"))
        # A few students enrolled after the roster was exported.
        write_csv(roster.drop(rng.choice(STUDENTS, 3, replace=False)), staging / "roster.csv")
        final = [*_write_state_test(staging, population, rng), _write_older_cohort(staging, rng)]
        write_records(final, staging / "exports" / _FILE.get_name("SF"))
        _write_quiz(staging, population, rng)
        _write_timed_check(staging, population, extra_time, rng)
    return directory / "config.yaml"


def _read_design(
    name: str, points: np.ndarray | None = None, prerequisites: tuple[tuple[int, int], ...] = ()
) -> AssessmentDesign:
    q = read_qmatrix(_SOURCES / f"{name}-qmatrix.csv")
    points = np.ones(len(q), dtype=np.int8) if points is None else points
    return AssessmentDesign(tuple(q.index), tuple(q.columns), q.to_numpy(), points, prerequisites)


def _simulate_by_school(
    model: Model, values: pd.Series, population: SimulatedPopulation, rng: np.random.Generator
) -> SimulatedOutcome:
    """Each school shifts each skill's thresholds, so that schools have their own strengths."""
    groups = []
    for members in population.students.groupby("school_id").indices.values():
        shifted = values.copy()
        for skill in model.design.skills:
            shift = _SKILL_SD * rng.standard_normal()
            if f"cut1[{skill}]" in shifted:
                shifted[[f"cut1[{skill}]", f"cut2[{skill}]"]] -= shift
            else:
                shifted[f"readiness[{skill}]"] = ndtr(ndtri(shifted[f"readiness[{skill}]"]) + shift)
        groups.append((members, shifted.to_numpy()))
    return simulate_administration(model, groups, population.advantage, rng)


def _set_parameter_family(values: pd.Series, family: str, replacement: Floats | list[float]) -> None:
    values[values.index.str.startswith(family + "[")] = replacement


def _write_state_test(
    directory: Path, population: SimulatedPopulation, rng: np.random.Generator
) -> list[Chars]:
    """Write a preliminary file, and return final records with absences, repeats and empty answer sheets."""
    students, design = population.students, _read_design(MATH, get_blueprint_points("math"))
    test = build_trait_test(design, rng, _SKILL_CORRELATION)
    test.set_cut_to_meets()
    school_effects = rng.standard_normal((SCHOOLS, len(design.skills)))[
        pd.factorize(students["school_id"])[0]
    ]
    outcome = test.administer(*TraitProcess(population.advantage, school_effects, rng).advance(), rng)
    write_truth(directory / "truth" / MATH, test.model, test.values, students, outcome)
    items = build_aligned_items(design, "math", 3, rng)
    SimulatedForm("math", 3, test, items).write_key(directory / "tables" / f"{MATH}-key.csv")
    points, options = outcome.points.copy(), choose_options(items, outcome.points, rng)
    codes = rng.choice(list("SAO"), STUDENTS, p=[0.98, 0.015, 0.005])
    empty = rng.choice(STUDENTS, 2, replace=False)
    points[empty], options[empty] = 0, LEFT_BLANK
    final = _FILE.build_records(students, build_subject_results(items, points, options, score_code=codes))
    early = np.flatnonzero(codes == "S")[:150]
    # The preliminary file predates the scoring of the two-point items.
    unscored = np.where(design.points > 1, 0, points[early]).astype(np.int8)
    chosen = np.where(unscored < points[early], ord("B"), options[early]).astype(np.uint8)
    preliminary = _FILE.build_records(students.iloc[early], build_subject_results(items, unscored, chosen))
    write_records([preliminary], directory / "exports" / _FILE.get_name("SP"))
    return [final, final[rng.choice(STUDENTS, 5)]]


def _write_older_cohort(directory: Path, rng: np.random.Generator) -> Chars:
    """Write the fourth graders' rosters and last year's state file, and return this year's records."""
    cohort = Cohort(SchoolSystem(_PILOT_SCHOOLS, _SCHOOL_SD, rng), _OLDER_STUDENTS, STUDENTS, rng)
    rosters, blocks = [], []
    for grade, year in ((3, _FILE.year - 1), (4, _FILE.year)):
        students = cohort.enroll(grade)
        rosters.append(build_roster(students, grade, year, rng))
        blocks.append(administer_state_tests(directory, cohort, students, grade, year, rng)[0])
    write_csv(pd.concat(rosters), directory / "schedules.csv")
    write_records(blocks[:1], directory / "exports" / _FILE._replace(year=_FILE.year - 1).get_name())
    return blocks[1]


def _write_quiz(directory: Path, population: SimulatedPopulation, rng: np.random.Generator) -> None:
    """Write a quiz of all-or-none skills, taken before and after a unit in which some skills are learned."""
    schools = population.students["school_id"]
    rows = np.flatnonzero(schools.isin(sorted(schools.unique())[:_PILOT_SCHOOLS]))
    students, advantage = population.students.iloc[rows], population.advantage[rows]
    model = build_model(ModelSpecification("rrum"), _read_design(QUIZ, prerequisites=((0, 1),)))
    values = pd.Series(model.draw_example_values(rng), model.names)
    _set_parameter_family(values, "readiness", [0.62, 0.6, 0.45])
    before = _simulate_by_school(model, values, SimulatedPopulation(students, advantage), rng)
    design, components = model.design, model.list_components(values.to_numpy())
    learned = design.enforce_prerequisites(
        design.encode_patterns(before.mastered | (rng.random(before.mastered.shape) < _QUIZ_LEARNING_RATE))
    )
    probabilities = components.probabilities.T[pd.Index(components.pattern).get_indexer(learned)]
    points = design.to_points(rng.random(probabilities.shape) < probabilities)
    after = SimulatedOutcome(points, None, design.decode_patterns(learned), before.latent)
    parameters = values[[name for name in model.names if not name.startswith("prevalence[")]]
    for name, outcome in ((QUIZ, before), (f"{QUIZ}-retest", after)):
        write_csv(
            exports.build_points_table(design, students, outcome.points),
            directory / "exports" / f"{name}.csv",
        )
        write_truth(directory / "truth" / name, model, parameters, students, outcome)


def _write_timed_check(
    directory: Path, population: SimulatedPopulation, extra_time: Booleans, rng: np.random.Generator
) -> None:
    """Write a timed test on which some students guess rapidly at the end, and some times were lost."""
    students = population.students
    model = build_model(ModelSpecification("fluency-1"), _read_design(FACTS))
    values = pd.Series(model.draw_example_values(rng), model.names)
    _set_parameter_family(values, "gamma", rng.normal(np.log(12), 0.25, len(model.design.items)))
    _set_parameter_family(values, "cut1", [-1.1, -0.7, -0.3])
    _set_parameter_family(values, "cut2", [-0.1, 0.3, 0.6])
    outcome = _simulate_by_school(model, values, population, rng)
    assert outcome.seconds is not None
    outcome.seconds[extra_time] *= 1.6
    guessing = rng.random(len(students)) < 0.02
    shape = (guessing.sum(), 4)
    outcome.points[guessing, -4:] = rng.random(shape) < 0.2
    outcome.seconds[guessing, -4:] = rng.uniform(0.2, 0.6, shape)
    lost = rng.random(outcome.seconds.shape)
    outcome.seconds[lost < 0.01] = np.where(lost[lost < 0.01] < 0.003, 0, np.nan)
    table = exports.build_points_table(
        model.design, students.drop(columns=["class_id", "teacher"]), outcome.points
    )
    write_csv(table, directory / "exports" / f"{FACTS}.csv")
    times = exports.build_times_table(model.design, students, outcome.seconds)
    write_csv(times, directory / "exports" / f"{FACTS}-seconds.csv")
    parameters = values[[name for name in model.names if "prevalence[" not in name]]
    write_truth(directory / "truth" / FACTS, model, parameters, students, outcome)
