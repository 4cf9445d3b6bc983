"""Expected shares, relative standing and predictions, under each kind of model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtr, softmax
from support.designs import compute_log_joint, make_design
from support.scoring import (
    build_discrete_calibration,
    build_trait_calibration,
    get_column,
    measure_coverage,
    measure_relative_accuracy,
    measure_rmse,
    score,
)

from masterymap.fitting.estimation import predict_points
from masterymap.scoring.normal_mixture import NormalMixture

DISCRETE_MODELS = {
    "rrum": {},
    "full fusion": {"name": "fusion", "residual": True},
    "sampled patterns": {"name": "fusion", "residual": True, "engine": "gibbs"},
}


def simulate(calibration, values, student_count, rng):
    return calibration.model.simulate(values, rng.standard_normal(student_count), rng)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 9999))
def test_a_mixture_interval_leaves_at_most_five_percent_in_each_tail(seed):
    rng = np.random.default_rng(seed)
    sd = 10 ** rng.uniform(-3.5, -0.5, (50, 3))
    mixture = NormalMixture(rng.dirichlet(np.full(3, 0.3), 50), rng.random((50, 3)), sd**2)
    for end, sign in zip(mixture.compute_interval(), (1, -1), strict=True):
        tail = (mixture.weight * ndtr(sign * (end[:, None] - mixture.mean) / sd)).sum(axis=1)
        extended = end == mixture.compute_mean()
        np.testing.assert_allclose(tail[~extended], 0.05, atol=2e-4)
        assert (tail[extended] < 0.0502).all()


@pytest.mark.parametrize("options", DISCRETE_MODELS.values(), ids=DISCRETE_MODELS)
def test_discrete_shares_and_predictions_match_a_sum_over_all_components(options):
    rng = np.random.default_rng(0)
    calibration, values = build_discrete_calibration(rng, **options)
    design, responses = calibration.design, simulate(calibration, values, 60, rng).answers
    responses.steps[::2, -6:] = -1
    components = calibration.model.list_components(values)
    weights = softmax(compute_log_joint(responses.steps, components), axis=1)
    earned = weights @ design.compute_step_points(components.probabilities.T)
    tolerance = 0.015 if calibration.engine == "gibbs" else 1e-5
    share = get_column(score(calibration, responses), "expected_share")
    assert measure_rmse(share, earned @ design.share_weights) < tolerance
    expected_points = earned @ (design.step_item[:, None] == np.arange(len(design.items)))
    assert measure_rmse(predict_points(calibration, responses), expected_points) < 2 * tolerance


@pytest.mark.parametrize("options", DISCRETE_MODELS.values(), ids=DISCRETE_MODELS)
def test_discrete_intervals_cover_and_relative_labels_are_right(options):
    rng = np.random.default_rng(1)
    calibration, values = build_discrete_calibration(rng, draw_sd=0.02, **options)
    model, simulated = calibration.model, simulate(calibration, values, 800, rng)
    theta = simulated.latent.get("theta", np.zeros(800))
    truth = model.design.compute_shares(model.compute_step_probabilities(values, simulated.pattern, theta))
    scores = score(calibration, simulated.answers)
    assert measure_coverage(truth, *(get_column(scores, f"expected_{end}") for end in ("low", "high"))) > 0.85
    relative = get_column(scores, "relative")
    assert pd.notna(relative).any(axis=1).mean() > 0.05
    assert measure_relative_accuracy(relative, truth) > 0.9
    assert measure_relative_accuracy(relative, model.design.decode_patterns(simulated.pattern)) > 0.9


def test_a_fluent_student_has_a_higher_expected_share_than_a_slow_one():
    rng = np.random.default_rng(2)
    calibration, values = build_discrete_calibration(rng, "fluency-1", make_design(18, 3), "fluency")
    responses = simulate(calibration, values, 400, rng).answers
    scores = score(calibration, responses)
    share, fluency = get_column(scores, "expected_share"), get_column(scores, "fluency")
    assert share[fluency == "fluent"].mean() > share[fluency == "slow"].mean() + 0.03
    predicted_share = predict_points(calibration, responses) @ calibration.design.share_weights
    assert measure_rmse(predicted_share, share) < 0.02


@pytest.mark.parametrize("name", ["1pl", "3pl"])
def test_an_ability_model_predicts_every_item(name):
    rng = np.random.default_rng(3)
    calibration, values = build_discrete_calibration(rng, name, make_design(12, 1))
    responses = simulate(calibration, values, 20, rng).answers
    responses.steps[:, :4] = -1
    components = calibration.model.list_components(values)
    expected = softmax(compute_log_joint(responses.steps, components), axis=1) @ components.probabilities.T
    np.testing.assert_allclose(predict_points(calibration, responses), expected, atol=1e-5)


def test_discrete_skills_that_add_no_value_make_no_claim():
    rng = np.random.default_rng(4)
    calibration, values = build_discrete_calibration(rng)
    scores = score(
        replace(calibration, skills_add_value=False), simulate(calibration, values, 100, rng).answers
    )
    assert scores.skills["p_mastery"].max() > 0.95
    assert set(scores.skills["status"]) == {"unclear"}
    assert scores.skills["relative"].isna().all() and scores.students["next_skill"].isna().all()
    assert scores.skills.eval("expected_low < expected_share < expected_high").all()


def test_continuous_scores_are_as_certain_as_they_claim():
    rng = np.random.default_rng(5)
    calibration = build_trait_calibration(rng, correlation=0.7)
    simulated = simulate(calibration, calibration.draws[0], 3000, rng)
    scores, truth = score(calibration, simulated.answers), simulated.latent["share"]
    assert (
        0.88
        < measure_coverage(truth, *(get_column(scores, f"expected_{end}") for end in ("low", "high")))
        < 0.92
    )
    status = get_column(scores, "status")
    assert (truth[status == "mastered"] >= 0.7).mean() > 0.9 and (
        truth[status == "not_yet"] < 0.7
    ).mean() > 0.9
    assert measure_relative_accuracy(get_column(scores, "relative"), simulated.latent["traits"]) > 0.9


def test_continuous_skills_that_add_no_value_have_statuses_and_no_relative_labels():
    rng = np.random.default_rng(6)
    calibration = replace(build_trait_calibration(rng, correlation=0.6), skills_add_value=False)
    scores = score(calibration, simulate(calibration, calibration.draws[0], 200, rng).answers)
    assert {"mastered", "not_yet"} < set(scores.skills["status"])
    assert scores.skills["relative"].isna().all() and scores.students["next_skill"].notna().any()


@pytest.mark.parametrize("continuous", [True, False])
def test_a_result_does_not_depend_on_who_else_is_scored(continuous):
    rng = np.random.default_rng(7)
    calibration = (
        build_trait_calibration(rng)
        if continuous
        else build_discrete_calibration(rng, "fusion", residual=True)[0]
    )
    responses = simulate(calibration, calibration.draws[0], 50, rng).answers
    together, alone = score(calibration, responses), score(calibration, responses.select(np.array([49])))
    for table in ("skills", "students"):
        expected = getattr(alone, table).drop(columns="student_id")
        found = getattr(together, table).drop(columns="student_id").tail(len(expected)).reset_index(drop=True)
        pd.testing.assert_frame_equal(found, expected, check_exact=True)
