"""Synthetic result files in the stages' schemas, so that pages can be tested at any size without a fit.

The scores are exact posteriors under the simple model that makes the answers; the rates are plain averages.
"""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from masterymap.config.report import ReportSettings
from masterymap.paths import AssessmentPaths
from masterymap.schemas.scores import ScoreSummary
from masterymap.stages import report
from masterymap.storage import STATE_LEVELS, write_csv, write_json, write_parquet

FIRST_NAMES = [
    "José",
    "Aaliyah",
    "Thảo",
    "Noah",
    "María Guadalupe",
    "Zoë",
    "Liam",
    "Oluwadamilare",
    "Emma",
    "Mateo",
]
LAST_NAMES = [
    "Álvarez",
    "Baker",
    "Nguyễn",
    "O'Neil",
    "Hernández de la Peña-Montemayor",
    "Patel",
    "Smith",
    "Muñoz",
]
SKILLS = [
    ("Place value", "Valor posicional"),
    ("Multiplying and dividing", "Multiplicar y dividir"),
    ("Fractions", "Fracciones"),
    ("Data Analysis and Personal Financial Literacy", "Análisis de datos y finanzas personales"),
    ("Area and perimeter", "Área y perímetro"),
]

GROUP_VARIABLES = ("sex", "emergent_bilingual")
UNTESTED_COLUMNS = ["student_id", "school_id", "school_name", "district_id", "district_name"]
UNTESTED_COLUMNS += ["first_name", "last_name", "class_id", "teacher", "reason"]
MASTER_SHARE, OTHER_SHARE, CUT = 0.82, 0.3, 0.6


@dataclass(frozen=True)
class Scenario:
    """What `write_results` simulates."""

    form: str = "skills"
    skills: int = 4
    items: int = 30
    missing: float = 0.0
    blanks: float = 0.02
    timed: bool = False
    cut_source: str | None = None
    """`meets` or `fixed` makes the skills continuous."""
    move_together: bool = False
    standards: int = 1
    essay: bool = False

    @property
    def skill_ids(self):
        return [f"s{index + 1}" for index in range(self.skills)]

    @property
    def skills_add_value(self):
        return self.form == "skills" and not self.move_together


def build_students(school_sizes, districts=1, class_size=20, seed=0):
    """The table of students, for a test to change before it writes the results."""
    rng = np.random.default_rng(seed)
    school = np.repeat(np.arange(len(school_sizes)), school_sizes)
    index_in_school = np.concatenate([np.arange(size) for size in school_sizes])
    n = len(school)
    students = pd.DataFrame(
        {
            "student_id": (7_000_000 + np.arange(n)).astype(str),
            "school_id": (101_000 + school).astype(str),
            "school_name": [f"Pecan Creek {number + 1} Elementary" for number in school],
            "district_id": (900 + school % districts).astype(str),
            "district_name": [f"Río Seco {number % districts + 1} ISD" for number in school],
            "first_name": rng.choice(FIRST_NAMES, n),
            "last_name": rng.choice(LAST_NAMES, n),
            "sex": rng.choice(["Female", "Male"], n),
            "emergent_bilingual": rng.choice(["Yes", "No"], n, p=[0.25, 0.75]),
        }
    )
    if class_size:
        students["class_id"] = [f"3{chr(65 + index % 26)}" for index in index_in_school // class_size]
        students["teacher"] = np.array(LAST_NAMES)[index_in_school // class_size % len(LAST_NAMES)]
    return students


def write_results(directory, students, seed=0, summary=None, untested=(), **options):
    """Return the assessment's paths. `options` are those of `Scenario`; the skills table is `skills.csv`."""
    rng, paths, test = np.random.default_rng(seed), AssessmentPaths(Path(directory)), Scenario(**options)
    qmatrix = np.arange(test.items)[:, None] % test.skills == np.arange(test.skills)
    max_points = 1 + (np.arange(test.items) % 7 == 3)
    max_points[-1] = 10 if test.essay else max_points[-1]
    school = pd.factorize(students["school_id"])[0]
    ability = 0.9 * rng.normal(size=len(students)) + rng.normal(0, 0.45, school.max() + 1)[school]
    traits = 0.8 * ability[:, None] + 0.6 * rng.normal(size=(len(students), test.skills))
    mastered = traits > np.linspace(-0.6, 0.3, test.skills)
    points = rng.binomial(max_points, np.where(mastered[:, qmatrix.argmax(1)], MASTER_SHARE, OTHER_SHARE))
    presented = rng.random(points.shape) >= test.missing
    blanks = presented & (points == 0) & (rng.random(points.shape) < test.blanks)
    earned, possible = (points * presented) @ qmatrix, (max_points * presented) @ qmatrix
    log_odds = earned * np.log(MASTER_SHARE / OTHER_SHARE)
    p_mastery = expit(log_odds + (possible - earned) * np.log((1 - MASTER_SHARE) / (1 - OTHER_SHARE)))
    share = earned.sum(1) / np.maximum(possible.sum(1), 1)
    students = students.assign(
        state_level=np.array(STATE_LEVELS)[np.digitize(share, [0.4, 0.65, 0.82])],
        scale_score=(1100 + 600 * share).round(),
    )
    _write_qmatrix(paths, test.skill_ids, qmatrix)
    _write_clean(paths, students, test, points, presented, blanks, max_points, rng)
    write_parquet(pd.DataFrame(list(untested), columns=UNTESTED_COLUMNS, dtype="string"), paths.untested)
    blank_counts = blanks.astype(int) @ qmatrix
    _write_skill_scores(paths, students, test, earned, possible, blank_counts, p_mastery, rng)
    _write_student_scores(paths, students, test, earned, possible, blanks.sum(1), p_mastery)
    _write_rates(paths, students, test, np.where(possible > 0, p_mastery, np.nan))
    _write_summaries(paths, len(students), test, summary or {})
    return paths


def update_rows(path, student_id, **values):
    """Overwrite columns of one student's rows in the Parquet file at `path`."""
    frame = pd.read_parquet(path)
    for column, value in values.items():
        frame.loc[frame["student_id"] == student_id, column] = value
    write_parquet(frame, path)


def publish_site(
    paths, edition="first", shards=1, earlier=None, title="Grade 3 Mathematics, Spring 2026", **settings
):
    """Run the stage, and return the manifest."""
    job = build_job_arguments(paths, edition, shards, earlier, title, **settings)
    for shard in range(shards):
        render_without_analysis(job, shard)
    report.publish_reports(**job)
    return pd.read_parquet(paths.reports / "manifest.parquet")


def render_without_analysis(job, shard):
    """Render a shard without the pages for analysts, which need a real fit."""
    with mock.patch.object(report, "_list_analysis_kinds", return_value=[]):
        report.render_shard(shard=shard, **job)


def build_job_arguments(
    paths, edition="first", shards=1, earlier=None, title="Grade 3 Mathematics", title_es=None, **settings
):
    return {
        "paths": paths,
        "edition": edition,
        "shards": shards,
        "title": title,
        "skills": paths.directory / "skills.csv",
        "settings": ReportSettings(**settings),
        "earlier": earlier or {},
        "provenance": {},
        "threads": 1,
        "title_es": title_es,
    }


def _write_qmatrix(paths, skill_ids, qmatrix):
    table = pd.DataFrame(qmatrix.astype(int), columns=skill_ids)
    table.insert(0, "item_id", [str(item + 1) for item in range(len(qmatrix))])
    write_csv(table, paths.qmatrix)
    write_csv(pd.DataFrame(list(pairwise(skill_ids[:3])), columns=["before", "after"]), paths.prerequisites)
    checks = {
        skill: {"items": count, "name": None, "few_items": count < 3, "identified": True}
        for skill, count in zip(skill_ids, qmatrix.sum(0).tolist(), strict=True)
    }
    write_json({"source": "file", "skills": checks, "warnings": []}, paths.qmatrix_summary)
    names = [[name + f" {k // 5 + 1}" * (k >= 5) for name in SKILLS[k % 5]] for k in range(len(skill_ids))]
    texts = pd.DataFrame(names, columns=["name", "name_es"]).assign(
        skill=skill_ids,
        description="I can explain my thinking with numbers, pictures and words.",
        description_es="Puedo explicar mis ideas con números, dibujos y palabras.",
        next_step="Make up a story problem together, then draw it.",
        next_step_es="Inventen juntos un problema y luego dibújenlo.",
    )
    write_csv(texts, paths.directory / "skills.csv")


def _write_clean(paths, students, test, points, presented, blanks, max_points, rng):
    items = [str(item + 1) for item in range(test.items)]
    ids = {"student_id": students["student_id"].array}
    responses = {
        item: pd.arrays.IntegerArray(points[:, j].astype("int8"), ~presented[:, j])
        for j, item in enumerate(items)
    }
    letters = pd.array(["A", "B", "C", "D", "", None], "string")
    chosen = np.where(points > 0, 0, rng.choice([1, 2, 3], points.shape, p=[0.2, 0.57, 0.23]))
    chosen = np.select([blanks, presented], [4, chosen], 5)
    write_parquet(students, paths.students)
    write_parquet(pd.DataFrame(ids | responses), paths.responses)
    write_parquet(
        pd.DataFrame(ids | dict(zip(items, map(letters.take, chosen.T), strict=True))), paths.options
    )
    write_parquet(pd.DataFrame(ids | dict(zip(items, blanks.T, strict=True))), paths.blanks)
    write_parquet(pd.DataFrame(ids), paths.credit)
    standard = np.arange(test.items) % max(test.standards, 1)
    item_table = {
        "item_id": items,
        "points": max_points,
        "max_score": max_points.astype(float),
        "key": "A",
        "standard": [
            f"3.{4 + index // 4}({'ABCD'[index % 4]})" if test.standards else None for index in standard
        ],
        "readiness": np.where(standard % 3 == 0, "readiness", "supporting") if test.standards else None,
        "multiple_choice": max_points == 1,
        "essay": max_points == 10,
    }
    write_parquet(pd.DataFrame(item_table), paths.items)
    write_json({"groups": [name for name in GROUP_VARIABLES if name in students]}, paths.clean_summary)


def _write_skill_scores(paths, students, test, earned, possible, blank_counts, p_mastery, rng):
    difference = (p_mastery - p_mastery.mean(axis=1, keepdims=True)).ravel()
    p_mastery = np.full(p_mastery.size, np.nan) if test.form == "points" else p_mastery.ravel()
    reported = test.form == "skills"
    conditions = [possible.ravel() == 0, reported & (p_mastery >= 0.8), reported & (p_mastery <= 0.2)]
    status = np.select(conditions, [0, 1, 2], 3)
    expected_share = OTHER_SHARE + (MASTER_SHARE - OTHER_SHARE) * p_mastery
    half_width = 0.06 + 0.5 * p_mastery * (1 - p_mastery)
    relative = (
        np.select([difference > 0.6, difference < -0.6], [1, 2], 0) * test.skills_add_value * (status > 0)
    )
    scores = pd.DataFrame(
        {
            "student_id": students["student_id"].array.repeat(test.skills),
            "skill": pd.array(test.skill_ids, "string").take(np.arange(p_mastery.size) % test.skills),
            "p_mastery": p_mastery,
            "status": pd.array(["not_tested", "mastered", "not_yet", "unclear"], "string").take(status),
            "points": earned.ravel(),
            "points_possible": possible.ravel(),
            "expected_share": expected_share,
            "expected_low": expected_share - half_width,
            "expected_high": expected_share + half_width,
            "relative": pd.array([None, "strength", "weakness"], "string").take(relative),
            "blanks": blank_counts.ravel(),
        }
    )
    if test.timed:
        fluency = rng.choice(["fluent", "slow", "unclear"], len(scores))
        scores["fluency"] = np.where(status == 1, fluency, None)
    write_parquet(scores, paths.skill_scores)


def _write_student_scores(paths, students, test, earned, possible, blank_counts, p_mastery):
    lacking = (p_mastery < 0.8) & (possible > 0) & (test.form == "skills")
    points, possible = earned.sum(1), possible.sum(1)
    theta = (points / np.maximum(possible, 1) - 0.58) / 0.2
    scores = pd.DataFrame(
        {
            "theta": theta,
            "theta_se": 0.35,
            "points_low": np.maximum(points - 3, 0),
            "points_high": np.minimum(points + 3, possible),
            "percentile": 100 * ndtr(theta),
            "percentile_low": 100 * ndtr(theta - 0.58),
            "percentile_high": 100 * ndtr(theta + 0.58),
            "next_skill": np.where(lacking.any(1), np.array(test.skill_ids)[lacking.argmax(1)], None),
        }
    )
    if test.form == "points":
        scores = scores.where(np.zeros(scores.shape, bool))
    ids = pd.DataFrame({"student_id": students["student_id"].array})
    scores = ids.assign(points=points, points_possible=possible, blanks=blank_counts, **scores)
    write_parquet(scores.assign(rapid_guesses=0, rapid_guessing=False), paths.student_scores)
    write_parquet(ids.assign(unusual=(ids.index % 37 == 5) & (test.form != "points")), paths.student_fit)


def _write_rates(paths, students, test, p_mastery):
    probabilities = pd.DataFrame(p_mastery, columns=pd.Index(test.skill_ids, name="skill"))
    students = students.reset_index(drop=True).assign(everyone="")
    units = [("all", ["everyone"]), ("district", ["district_id"]), ("school", ["school_id"])]
    units += [("class", ["school_id", "class_id"]), ("no_class", ["school_id", "without_class"])]
    if "class_id" in students:
        students["without_class"] = students["everyone"].where(students["class_id"].isna())
    for variable in GROUP_VARIABLES:
        units += [("group", [variable]), ("school_group", ["school_id", variable])]
        units += [("district_group", ["district_id", variable])]
    tables = []
    for level, keys in units:
        if set(keys) <= set(students):
            grouped = probabilities.groupby([students[key] for key in keys])
            table = pd.DataFrame({"n": grouped.count().stack(), "rate": grouped.mean().stack()}).reset_index()
            if "group" in level:
                table = table.rename(columns={keys[-1]: "value"}).assign(variable=keys[-1])
            tables.append(table.assign(level=level, measure="mastery"))
    keys = ["level", "district_id", "school_id", "class_id", "variable", "value", "skill", "measure"]
    rates = pd.concat(tables).reindex(columns=[*keys, "n", "rate"]).astype(dict.fromkeys(keys, "string"))
    if test.timed:
        rates = pd.concat([rates, rates.assign(measure="fluent", rate=rates["rate"] / 2)])
    half_width = 0.4 / np.sqrt(rates["n"].clip(1))
    rates = rates.assign(
        low=(rates["rate"] - half_width).clip(0), high=(rates["rate"] + half_width).clip(None, 1)
    )
    write_parquet(rates[:0] if test.form == "points" else rates, paths.rates)


def _write_summaries(paths, student_count, test, changes):
    calibrated = test.form != "points"
    skill = {
        "prevalence": 0.5,
        "masters_right": MASTER_SHARE,
        "others_right": OTHER_SHARE,
        "fluency_separated": test.timed or None,
        "cut": CUT if test.cut_source else None,
        "relative_reported": test.skills_add_value,
    }
    summary = {
        "calibrated": calibrated,
        "reason": None
        if calibrated
        else f"only {student_count} students took this test, and about 200 are needed",
        "model": "hoirt" if test.cut_source else "fusion",
        "calibration_id": "5eed0123abcd" if calibrated else None,
        "calibration_students": student_count,
        "skills_add_value": test.skills_add_value,
        "skill_type": ("continuous" if test.cut_source else "discrete") if calibrated else None,
        "statuses_reported": test.form == "skills",
        "cut_source": test.cut_source,
        "skills": dict.fromkeys(test.skill_ids, skill) if calibrated else {},
    }
    summary = ScoreSummary(**summary | changes).model_dump()
    write_json(summary, paths.score_summary)
    write_json(summary, paths.verdict)
    calibration = {
        "id": summary["calibration_id"],
        "skills": test.skill_ids,
        "linked_to": [summary["linked_to"]] if summary["linked_to"] else [],
        "draws": {"parameter": [summary["calibration_id"]]},
    }
    write_json(calibration if calibrated else None, paths.calibration)
    evidence = {"accuracy": 0.93, "base_rate": 0.58, "adds_value": test.skills_add_value}
    write_json({"skills": dict.fromkeys(test.skill_ids, evidence)}, paths.evidence)
    write_json({"ran": False, "reason": "`cat` is false", "remedy": None}, paths.cat_notes)
