"""`masterymap.fit` and calibrations, as a notebook uses them."""

import json

import numpy as np
import pandas as pd
import pytest
from support.designs import convert_to_frames, make_design, pivot_by_student, simulate_model

import masterymap
from masterymap.fitting.sample import compute_sample_size
from masterymap.models.design import ResponseMatrix

DESIGN = make_design(12, 2, two_point=1)
RESPONSES, QMATRIX = convert_to_frames(DESIGN, simulate_model(DESIGN, 400)[2].answers.steps)


@pytest.fixture(scope="module")
def fit():
    return masterymap.fit(RESPONSES, QMATRIX)


def test_the_tables_have_the_documented_columns(fit):
    assert list(fit.draws.columns[:4]) == ["chain", "draw", "pi_star[q1]", "pi_star[q1#2]"]
    assert {"r_star[q2,s2]", "prevalence[s1]"} < set(fit.parameters["parameter"])
    np.testing.assert_allclose(fit.parameters["mean"], fit.draws.iloc[:, 2:].mean())
    assert json.loads(json.dumps(fit.summary, allow_nan=False))["n_parameters"] == len(fit.parameters)


def test_draws_are_the_same_on_two_threads_and_with_shuffled_qmatrix_rows(fit):
    again = masterymap.fit(RESPONSES, QMATRIX.iloc[::-1], threads=2)
    pd.testing.assert_frame_equal(again.draws, fit.draws, check_exact=True)
    assert again.summary == fit.summary


def test_the_same_answers_get_the_same_result_in_any_company(fit):
    alone = fit.score(RESPONSES.iloc[[7], ::-1])
    pd.testing.assert_frame_equal(
        alone, fit.score(RESPONSES).iloc[14:16].reset_index(drop=True), check_exact=True
    )
    assert fit.score(RESPONSES.iloc[:0]).empty


def test_a_student_without_answers_keeps_a_row_and_gets_no_call(fit):
    responses = RESPONSES.iloc[:3].copy()
    responses.iloc[1] = np.nan
    responses.loc[responses.index[2], QMATRIX["s1"] == 1] = np.nan
    scores = fit.score(responses)
    assert scores["student_id"].tolist() == responses.index.repeat(2).tolist()
    assert (scores["status"] == "not_tested").tolist() == [False, False, True, True, True, False]


def test_a_saved_calibration_scores_alike_and_an_edited_one_is_refused(fit, tmp_path):
    path = tmp_path / "calibration.json"
    fit.calibration.save(path)
    pd.testing.assert_frame_equal(masterymap.score(path, RESPONSES), fit.score(RESPONSES), check_exact=True)
    with pytest.raises(masterymap.InputError, match="another form"):
        masterymap.score(path, RESPONSES.assign(q2=0, q3=1, q4=0, q5=1))
    assert "id000" not in path.read_text()
    stored = json.loads(path.read_text())
    for change, message in (
        ({"students": 7}, "edited"),
        ({"version": 99}, "newer"),
        ({"format": "x"}, "no calibration"),
    ):
        path.write_text(json.dumps(stored | change))
        with pytest.raises(masterymap.InputError, match=message):
            masterymap.Calibration.load(path)


def test_a_sample_is_fitted_and_everybody_scored(fit):
    sampled = masterymap.fit(RESPONSES, QMATRIX, max_students=300)
    assert (sampled.summary["students"], fit.summary["students"]) == (300, 400)
    assert "300 of the 400 students" in sampled.summary["notes"][-1]
    assert (
        np.abs(pivot_by_student(sampled.score(RESPONSES)) - pivot_by_student(fit.score(RESPONSES))).mean()
        < 0.02
    )


@pytest.mark.parametrize(
    ("items", "skills", "seen", "model", "size"),
    [
        (45, 4, 1, "fusion", 833_000),
        (40, 6, 1, "fusion", 234_000),
        (170, 20, 1, "fusion", 20_000),
        (1000, 20, 0.03, "fusion", 100_000),
        (40, 3, 1, "fluency-1", 370_000),
        (45, 4, 1, "auto", 20_000),
    ],
)
def test_only_a_costly_fit_takes_a_sample(items, skills, seen, model, size):
    steps = np.where(np.arange(items) < seen * items, 1, -1)[None]
    assert compute_sample_size(make_design(items, skills), ResponseMatrix(steps), model) == size


def test_a_fit_that_fails_the_gate_scores_nobody():
    with pytest.warns(UserWarning, match="did not converge"):
        failed = masterymap.fit(RESPONSES, QMATRIX, max_draws=20)
    assert not failed.summary["converged"] and len(failed.draws) == 80
    with pytest.raises(masterymap.NotConvergedError, match=r"Worst: \w+\[.*max_draws"):
        failed.score(RESPONSES)


def test_items_that_everybody_or_nobody_got_right_are_fitted():
    fit = masterymap.fit(RESPONSES.assign(q3=1, q4=0, q5=np.nan), QMATRIX)
    assert fit.summary["converged"] and np.isfinite(fit.parameters.iloc[:, 1:]).all(axis=None)


@pytest.mark.parametrize(
    ("responses", "qmatrix", "options", "message"),
    [
        (RESPONSES.replace({"q2": {0: 9}}), QMATRIX, {}, "q2 cannot earn 9"),
        (RESPONSES.replace({"q2": {0: -1}}), QMATRIX, {}, "q2 cannot earn -1"),
        (RESPONSES.replace({"q2": {0: 0.5}}), QMATRIX, {}, "q2 cannot earn 0.5"),
        (RESPONSES.assign(q2="B"), QMATRIX, {}, "only numbers"),
        (RESPONSES.assign(school_id=1), QMATRIX, {}, "no row for school_id"),
        (RESPONSES.drop(columns="q2"), QMATRIX, {}, "no column for q2"),
        (RESPONSES.iloc[[0, 0, 1]], QMATRIX, {}, "repeated ids"),
        (RESPONSES, QMATRIX * 2, {}, "only 0 and 1"),
        (RESPONSES, QMATRIX.assign(s1=0), {}, "no skill to q1"),
        (RESPONSES.to_numpy(), QMATRIX, {}, "data frame"),
        (RESPONSES, QMATRIX, {"model": "fusoin"}, "no model"),
        (RESPONSES, QMATRIX, {"chain": 2}, "Did you mean `chains`"),
        (RESPONSES, QMATRIX, {"prerequisites": [("s1", "s2"), ("s2", "s1")]}, "cycle"),
    ],
)
def test_mistakes_are_named(responses, qmatrix, options, message):
    with pytest.raises(masterymap.InputError, match=message):
        masterymap.fit(responses, qmatrix, **options)
