"""The stage's files, on ordinary tests and on those where a statistic cannot be computed."""

import shutil

import numpy as np
import pandas as pd
import pytest
from support.assessments import LOOSE_GATE, render_page, run_evidence_stage, run_stages, write_assessment
from support.designs import convert_to_frames, make_design, simulate_model

from masterymap.models.base import ModelSpecification
from masterymap.models.registry import build_model
from masterymap.paths import AssessmentPaths
from masterymap.stages import fit
from masterymap.storage import read_csv

NO_INPUT = {"dif", "distractors"}


def copy_results(paths, directory):
    return AssessmentPaths(shutil.copytree(paths.directory, directory / "copy"))


def assert_no_check_failed(paths, evidence):
    """No check ended in a fault, and the page has no figure that is not entry."""
    assert not [reason for reason in evidence.get_skip_reasons().values() if "fault in masterymap" in reason]
    words = set(render_page(paths).replace("<", " ").replace(">", " ").replace("%", " ").lower().split())
    assert not words & {"nan", "inf", "-inf", "null"}


def test_the_files_hold_the_planted_faults(faulty):
    test, paths, evidence, _ = faulty
    assert evidence.get_skip_reasons() == {} and evidence.skills_add_value is True
    edits = read_csv(paths.qmatrix_suggestions)
    for action in ("add", "remove"):
        rows = edits[edits["action"] == action]
        assert set(zip(rows["item_id"], rows["skill"], strict=True)) == test.faults[action]
    assert {flag.item_id for flag in evidence.dif.flags} == test.faults["dif"]
    assert all(flag.delta < -1 and flag.group == "focal" for flag in evidence.dif.flags)
    assert (read_csv(paths.qmatrix).iloc[:, 1:].astype(int) == test.design.q).all(axis=None)
    students = pd.read_parquet(paths.student_fit)
    assert students["student_id"].tolist() == pd.read_parquet(paths.responses)["student_id"].tolist()
    assert students["unusual"].sum() == evidence.student_fit.unusual > 0
    assert_no_check_failed(paths, evidence)


def test_accuracy_is_that_of_the_published_scores(faulty):
    _, paths, evidence, _ = faulty
    for skill, scores in pd.read_parquet(paths.skill_scores).groupby("skill"):
        right = np.maximum(scores["p_mastery"], 1 - scores["p_mastery"])
        assert evidence.skills[skill].accuracy == pytest.approx(right.mean())
        assert evidence.skills[skill].clear_accuracy == pytest.approx(
            right[scores["status"] != "unclear"].mean()
        )


def test_the_model_that_made_the_answers_wins(faulty):
    models = pd.DataFrame(map(dict, faulty[2].comparison.models)).set_index("model")
    assert models["loo"].idxmax() == models["bic"].idxmin() == models["dic"].idxmin() == "rrum"
    np.testing.assert_allclose(-2 * models["loo"], models["dic"], atol=25)


def test_only_the_true_rival_is_better_and_a_bad_file_says_why(faulty):
    rows = {row.name: row for row in faulty[2].rivals.qmatrices}
    assert rows["true"].better and not rows["shuffled"].better
    assert "q1" in rows["short"].reason


def test_results_do_not_depend_on_threads_or_directory(faulty, tmp_path):
    _, paths, _, rivals = faulty
    other = copy_results(paths, tmp_path)
    run_evidence_stage(other, ["dina", "2pl"], threads=3, rivals=rivals)
    for name in ("evidence", "qmatrix_suggestions", "student_fit"):
        assert getattr(other, name).read_bytes() == getattr(paths, name).read_bytes()


def test_a_sample_bounds_the_checks_but_not_the_flags(faulty, tmp_path):
    other = copy_results(faulty[1], tmp_path)
    evidence = run_evidence_stage(other, students=600)
    assert evidence.m2.students == 600 and evidence.student_fit.students == 2500
    assert other.student_fit.read_bytes() == faulty[1].student_fit.read_bytes()


def test_a_fault_in_one_check_spares_the_rest(faulty, tmp_path, monkeypatch, caplog):
    other = copy_results(faulty[1], tmp_path)
    for name in ("compute_m2", "compute_person_fit", "check_item_pairs"):
        monkeypatch.setattr(f"masterymap.evidence.checks.{name}", lambda *_: 1 / 0)
    evidence = run_evidence_stage(other)
    assert (
        set(evidence.get_skip_reasons()) == {"m2", "student_fit", "pairs"}
        and "ZeroDivisionError" in caplog.text
    )
    assert not pd.read_parquet(other.student_fit)["unusual"].any()
    assert "ZeroDivisionError" in render_page(other)


@pytest.mark.parametrize("students", [1, 25, 120])
def test_an_uncalibrated_test_gets_what_needs_no_model(faulty, tmp_path, students):
    test = faulty[0]
    paths = write_assessment(tmp_path, test.design, test.points[:students])
    evidence = run_stages(paths)
    assert (
        not evidence.calibrated
        and not evidence.skills_add_value
        and read_csv(paths.qmatrix_suggestions).empty
    )
    assert evidence.skills["s1"].accuracy is None
    assert (evidence.skills["s1"].prmse is not None) == (students == 120)
    assert_no_check_failed(paths, evidence)


@pytest.mark.parametrize("students", [1, 40, 900])
def test_a_frozen_calibration_is_checked_on_the_new_students(faulty, tmp_path, students):
    test, calibrated, *_ = faulty
    paths = write_assessment(tmp_path, test.design, test.points[:students])
    evidence = run_stages(paths, calibration=calibrated.calibration)
    assert evidence.frozen and "frozen" in evidence.comparison.reason
    assert getattr(evidence.m2, "df", None) == (
        24 * 25 // 2 - len(test.design.skills) - 1 if students == 900 else None
    )
    assert bool(evidence.qmatrix.reason) == bool(evidence.item_fit.reason) == (students < 900)
    assert_no_check_failed(paths, evidence)


def test_items_that_nobody_saw_or_everybody_passed(tmp_path):
    design = make_design(14, 2, two_point=2)
    points = design.to_points(simulate_model(design, 500)[2].answers.steps)
    points[:, 3], points[:, 4], points[5:, 5], points[:, 6] = -1, 1, -1, 0
    points[:, 1] = points[:, 1].clip(max=1)
    paths = write_assessment(tmp_path, design, design.to_steps(points), {"sex": ["f", "m"] * 250})
    evidence = run_stages(paths)
    assert set(evidence.get_skip_reasons()) == {"distractors"}
    assert evidence.m2.rmsea2 < 0.03 and not evidence.qmatrix.suggestions
    assert_no_check_failed(paths, evidence)


def test_a_test_too_short_for_m2_says_so(tmp_path):
    design = make_design(3, 1)
    paths = write_assessment(tmp_path, design, simulate_model(design, 400)[2].answers.steps)
    evidence = run_stages(paths)
    assert (
        set(evidence.get_skip_reasons()) == NO_INPUT | {"m2", "qmatrix"}
        and "parameters" in evidence.m2.reason
    )
    assert_no_check_failed(paths, evidence)


def test_rule_space_claims_the_accuracy_that_it_has(tmp_path):
    design = make_design(24, 3)
    simulated = simulate_model(design, 1500, "dina")[2]
    paths = write_assessment(tmp_path, design, simulated.answers.steps)
    evidence = run_stages(paths, "rule-space")
    calls = pd.read_parquet(paths.skill_scores)["p_mastery"].to_numpy().reshape(-1, 3) > 0.5
    real = (calls == design.decode_patterns(simulated.pattern)).mean(axis=0)
    assert [entry.accuracy for entry in evidence.skills.values()] == pytest.approx(real, abs=0.02)
    assert_no_check_failed(paths, evidence)


def test_many_skills_are_checked_and_set_against_a_rival_with_few(tmp_path):
    design = make_design(56, 14)
    steps = simulate_model(design, 500)[2].answers.steps
    qmatrix = convert_to_frames(design, steps)[1].rename_axis("item_id")
    qmatrix.T.groupby(np.arange(14) // 7).max().T.to_csv(tmp_path / "two.csv")
    paths = write_assessment(tmp_path / "results", design, steps)
    evidence = run_stages(paths, rivals={"two": tmp_path / "two.csv"})
    assert (
        set(evidence.get_skip_reasons()) == NO_INPUT and evidence.m2.approximate and evidence.m2.rmsea2 < 0.02
    )
    own, rival = evidence.rivals.qmatrices
    assert (
        render_page(paths).count('class="held"', 0, render_page(paths).index('id="items"')) == design.q.sum()
    )
    assert (own.skills, rival.skills) == (14, 2) and own.held_out > rival.held_out
    assert_no_check_failed(paths, evidence)


def test_a_fluency_model_is_checked_on_its_answers(tmp_path):
    design, rng = make_design(20, 2), np.random.default_rng(0)
    model = build_model(ModelSpecification("fluency-1"), design)
    answers = model.simulate(model.draw_example_values(rng), rng.standard_normal(400), rng).answers
    paths = write_assessment(tmp_path, design, answers.steps, seconds=answers.seconds)
    evidence = run_stages(paths, "fluency-1", settings=LOOSE_GATE)
    assert set(evidence.get_skip_reasons()) == NO_INPUT and evidence.m2.rmsea2 < 0.03
    page = render_page(paths)
    assert all(
        f"<dt>{name}</dt>" in page for name in ("g", "s1", "s2", "a", "gamma", "sigma", "phi_mu", "cut2")
    )
    assert "counts only the parameters that they depend on" in page
    assert evidence.comparison.models[0].loo is None and not evidence.qmatrix.suggestions
    assert_no_check_failed(paths, evidence)


def test_many_skills_with_a_residual_get_every_check(tmp_path):
    design = make_design(52, 13)
    steps = simulate_model(design, 400, "fusion", residual=True)[2].answers.steps
    paths = write_assessment(tmp_path, design, steps)
    evidence = run_stages(paths, "fusion", settings=LOOSE_GATE.model_copy(update={"residual": "keep"}))
    assert set(evidence.get_skip_reasons()) == NO_INPUT and evidence.m2.rmsea2 < 0.02
    assert_no_check_failed(paths, evidence)


def test_a_model_fitted_to_other_students_is_compared_by_loo_alone(tmp_path):
    design = make_design(16, 2)
    paths = write_assessment(tmp_path, design, simulate_model(design, 600)[2].answers.steps)
    run_stages(paths, compare=["dina"])
    fit.run_fit(paths, "dina", False, LOOSE_GATE.model_copy(update={"max_students": 300}), seed=1)
    rrum, dina = run_evidence_stage(paths, ["dina"]).comparison.models
    assert rrum.bic > 0 and dina.bic is dina.dic is None
    assert dina.loo == pytest.approx(rrum.loo, rel=0.05) and "No BIC or DIC for dina" in render_page(paths)
