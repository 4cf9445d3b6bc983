"""A simulated agency, cleaned and scored under its true parameters, so that no test needs a fit."""

import datetime
from dataclasses import dataclass

import numpy as np
import pandas as pd
from support.report_results import SKILLS, build_students

from masterymap.config.fit import ScoreSettings
from masterymap.config.inputs import InputSettings
from masterymap.config.report import ReportSettings
from masterymap.fitting.calibration import Calibration
from masterymap.fitting.frames import load_design
from masterymap.models.ability import AbilityScale
from masterymap.models.base import ModelSpecification
from masterymap.paths import AssessmentPaths, CombinedPaths
from masterymap.schemas.combined import CombinedAssessment
from masterymap.stages import combined_report
from masterymap.stages.clean import run_clean
from masterymap.stages.combined_export import run_combined_export
from masterymap.stages.combined_history import run_combined_history
from masterymap.stages.combined_match import run_combined_match
from masterymap.stages.qmatrix import run_qmatrix
from masterymap.stages.score import run_score
from masterymap.storage import STATE_LEVELS, write_json, write_parquet

SKILL_IDS = ["s1", "s2", "s3"]
ITEM_COUNT, SLOPE, LOADING = 30, 1.8, 0.8


@dataclass(frozen=True)
class Administration:
    """One assessment to simulate. Equal `form` values share a calibration, and None has no calibration."""

    name: str
    subject: str | None = None
    date: str | None = None
    form: int | None = 0
    has_state_levels: bool = False


def build_roster(school_sizes, districts=1, seed=0):
    """Return students with both ids and a home language. `trait_<skill>` columns hold their true traits."""
    rng, students = np.random.default_rng(seed), build_students(school_sizes, districts, seed=seed)
    count = len(students)
    traits = LOADING * rng.normal(size=(count, 1)) + np.sqrt(1 - LOADING**2) * rng.normal(size=(count, 3))
    return students.assign(
        student_id=(4_000_000_000 + 7919 * np.arange(count)).astype(str),
        local_id=(500_000 + 37 * np.arange(count)).astype(str),
        home_language=rng.choice(["en", "es", "vi"], count, p=[0.6, 0.3, 0.1]),
        **{f"trait_{skill}": column for skill, column in zip(SKILL_IDS, traits.T, strict=True)},
    )


def write_assessment(output_directory, administration, students, seed=0):
    """Simulate, clean and score `administration` for `students`, and return its `CombinedAssessment`."""
    rng, name = np.random.default_rng(seed), administration.name
    input_directory = output_directory / "inputs" / name
    input_directory.mkdir(parents=True, exist_ok=True)
    item_skills = np.arange(ITEM_COUNT) % 3
    intercepts = np.linspace(-1.8, 1.8, ITEM_COUNT) + 0.1 * (administration.form or 0)
    traits = students.filter(like="trait_")
    logits = SLOPE * traits.to_numpy()[:, item_skills] + intercepts
    items = [f"Q{number + 1}" for number in range(ITEM_COUNT)]
    responses = pd.DataFrame(rng.logistic(size=logits.shape) < logits, students.index, items).astype(int)
    export = students.drop(columns=traits.columns)
    if administration.has_state_levels:
        totals = responses.sum(axis=1)
        levels = np.array(STATE_LEVELS)[np.digitize(totals, [11, 18, 24])]
        export = export.assign(state_level=levels, scale_score=1200 + 20 * totals)
    export.join(responses).to_csv(input_directory / "answers.csv", index=False)
    tables = {
        "qmatrix": {"item_id": items} | {s: (item_skills == k).astype(int) for k, s in enumerate(SKILL_IDS)},
        "items": {
            "item_id": items,
            "standard": [f"3.{2 + index % 3}({'ABCD'[index % 4]})" for index in range(ITEM_COUNT)],
            "readiness": ["Readiness" if index % 2 else "Supporting" for index in range(ITEM_COUNT)],
        },
        "skills": {"skill": SKILL_IDS}
        | dict(zip(("name", "name_es"), zip(*SKILLS[:3], strict=True), strict=True)),
    }
    for key, columns in tables.items():
        pd.DataFrame(columns).to_csv(input_directory / f"{key}.csv", index=False)
    files = {key: input_directory / f"{key}.csv" for key in tables}
    inputs = InputSettings(responses=[input_directory / "answers.csv"], **files)

    paths = AssessmentPaths(output_directory / name)
    run_qmatrix(paths, inputs)
    run_clean(paths, inputs)
    _write_calibration(paths, intercepts if administration.form is not None else None, len(students))
    run_score(paths, ScoreSettings())
    write_json({"skills": {}}, paths.evidence)
    write_parquet(pd.DataFrame({"student_id": [""], "unusual": [False]}), paths.student_fit)
    date = administration.date and datetime.date.fromisoformat(administration.date)
    title = name.replace("-", " ").title()
    return CombinedAssessment(
        name, paths, title, f"Prueba {name}", administration.subject, date, files["skills"]
    )


def combine(directory, assessments, formats=("csv",), edition="first", shards=1, **settings):
    """Run every combined stage into `directory`, and return its paths."""
    paths = CombinedPaths(directory)
    run_combined_match(paths, assessments)
    run_combined_history(paths, assessments)
    run_combined_export(paths, assessments, formats)
    arguments = {"edition": edition, "shards": shards, "assessments": assessments}
    for shard in range(shards):
        combined_report.render_shard(paths, shard=shard, settings=ReportSettings(**settings), **arguments)
    combined_report.publish_reports(paths, settings=ReportSettings(**settings), **arguments)
    return paths


def _write_calibration(paths, intercepts, student_count):
    verdict = {"calibrated": intercepts is not None, "model": "hoirt", "frozen": False}
    if intercepts is None:
        write_json(None, paths.calibration)
        write_json(verdict | {"reason": f"only {student_count} students took this test"}, paths.verdict)
        return
    slopes = np.full(ITEM_COUNT, SLOPE)
    calibration = Calibration(
        specification=ModelSpecification("hoirt"),
        design=load_design(paths),
        engine="traits",
        draws=np.tile(np.concatenate([slopes, intercepts, [LOADING] * 3]), (4, 1)),
        ability=AbilityScale(0.75 * slopes, -intercepts / slopes, 0 * slopes),
        students=5000,
        skills_add_value=True,
    )
    calibration.save(paths.calibration)
    write_json(verdict | {"calibration_id": calibration.id, "skills_add_value": True}, paths.verdict)
