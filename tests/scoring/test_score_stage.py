"""The score stage's files, from a calibration with known parameters."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.assessments import write_assessment
from support.scoring import build_blueprint_design, build_trait_calibration

from masterymap.config.fit import ScoreSettings
from masterymap.fitting.calibration import MasteryCut
from masterymap.schemas.scores import read_score_summary
from masterymap.stages.converge import run_converge
from masterymap.stages.score import run_score
from masterymap.storage import write_json

STEPS = np.array([[1] * 12, [1] * 6 + [0] * 6, [0] * 9 + [-1] * 3], np.int8)


@pytest.fixture
def paths(tmp_path):
    calibration = build_trait_calibration(np.random.default_rng(0), build_blueprint_design(12, 2))
    paths = write_assessment(tmp_path, calibration.design, STEPS)
    replace(calibration, cut=MasteryCut((0.7, 0.7), "fixed")).save(tmp_path / "frozen.json")
    run_converge(paths, "hoirt", [], tmp_path / "frozen.json")
    return paths


def add_columns(path, **columns):
    pd.read_parquet(path).assign(**columns).to_parquet(path)


def test_an_assessment_without_standards_has_an_empty_table(paths):
    run_score(paths, ScoreSettings())
    standards = pd.read_parquet(paths.standard_scores)
    assert standards.empty and list(standards) == ["student_id", "standard", "points", "points_possible"]
    summary = read_score_summary(paths.score_summary)
    assert (
        summary.statuses_reported and summary.skill_type == "continuous" and summary.skills["s1"].cut == 0.7
    )


def test_standards_count_exact_credit_and_each_standard_of_an_item(paths):
    add_columns(
        paths.items, standard=["3.10(A)"] * 8 + ["3.2A, 3.10A", "3.2(A)", "", ""], max_score=[2.5] + [1] * 11
    )
    add_columns(paths.credit, q1=[2.5, 1.25, 0])
    run_score(paths, ScoreSettings())
    standards = pd.read_parquet(paths.standard_scores)
    assert standards["standard"].tolist() == ["3.2(A)", "3.10(A)"] * 3
    assert standards["points"].tolist() == [2, 10.5, 0, 6.25, 0, 0]
    assert standards["points_possible"].tolist() == [2, 10.5, 2, 10.5, 1, 10.5]
    assert pd.read_parquet(paths.student_scores)["points"].tolist() == [13.5, 6.25, 0]


def test_blanks_and_unidentified_skills_reach_the_results(paths):
    add_columns(paths.blanks, **{f"q{item + 1}": [False, item >= 6, False] for item in range(12)})
    write_json({"skills": {"s1": {"identified": False}, "s2": {"identified": True}}}, paths.qmatrix_summary)
    run_score(paths, ScoreSettings())
    students, skills = pd.read_parquet(paths.student_scores), pd.read_parquet(paths.skill_scores)
    assert students["blanks"].tolist() == [0, 6, 0] and skills["blanks"].tolist() == [0, 0, 3, 3, 0, 0]
    assert skills["status"].tolist() == ["mastered"] * 2 + ["unclear"] * 2 + ["not_yet"] * 2
    assert students["next_skill"].fillna("").tolist() == ["", "s2", "s2"]


def test_without_a_calibration_there_are_points_only(paths):
    write_json({"calibrated": False, "frozen": False, "reason": "too few students"}, paths.verdict)
    run_score(paths, ScoreSettings())
    skills = pd.read_parquet(paths.skill_scores)
    assert skills["points"].tolist() == [6, 6, 3, 3, 0, 0] and set(skills["status"]) == {"unclear"}
    assert (
        skills[["p_mastery", "expected_share", "expected_low", "expected_high", "relative"]]
        .isna()
        .all(axis=None)
    )
    assert not read_score_summary(paths.score_summary).statuses_reported


def test_a_cut_applies_to_a_frozen_calibration(paths, tmp_path):
    run_score(paths, ScoreSettings())
    before = pd.read_parquet(paths.skill_scores)
    run_converge(paths, "hoirt", [], tmp_path / "frozen.json", cut=0.4)
    run_score(paths, ScoreSettings(cut=0.4))
    after, summary = pd.read_parquet(paths.skill_scores), read_score_summary(paths.score_summary)
    assert (summary.skills["s1"].cut, summary.cut_source) == (0.4, "fixed")
    assert (after["p_mastery"] > before["p_mastery"]).all() and after["expected_share"].equals(
        before["expected_share"]
    )
