"""No claim rests on an unanswered item."""

import numpy as np
import pytest
from support.designs import make_design
from support.scoring import build_discrete_calibration, build_trait_calibration, get_column, score

from masterymap.models.design import ResponseMatrix


@pytest.fixture(params=["continuous", "discrete"])
def calibration(request):
    rng = np.random.default_rng(0)
    if request.param == "continuous":
        return build_trait_calibration(rng)
    return build_discrete_calibration(rng, design=make_design(32, 4))[0]


def simulate_steps(calibration, student_count=600):
    rng = np.random.default_rng(1)
    return calibration.model.simulate(
        calibration.draws[0], rng.standard_normal(student_count), rng
    ).answers.steps


def score_with_blanks(calibration, steps, blanks):
    return score(calibration, ResponseMatrix(np.where(blanks, 0, steps).astype(np.int8)), blanks=blanks)


def test_a_skill_with_no_wrong_answer_is_not_called_lacking(calibration):
    blanks = (np.arange(32) >= 8)[None].repeat(2, axis=0)
    steps = np.ones((2, 32), np.int8)
    steps[1, calibration.design.q[:, 0] == 0] = 0
    scores = score_with_blanks(calibration, steps, blanks)
    assert get_column(scores, "status")[:, 0].tolist() == ["unclear", "unclear"]
    assert scores.students["blanks"].tolist() == [24, 24]
    np.testing.assert_array_equal(get_column(scores, "blanks")[0], blanks[0] @ calibration.design.q)
    assert scores.students["points_possible"].tolist() == [32, 32]


def test_every_claim_holds_with_blanks_as_wrong_and_as_not_presented(calibration):
    steps, rng = simulate_steps(calibration), np.random.default_rng(2)
    blanks = rng.random(steps.shape) < rng.choice([0, 0.1, 0.5], (len(steps), 1))
    scores = score_with_blanks(calibration, steps, blanks)
    status, relative, p_mastery = (get_column(scores, name) for name in ("status", "relative", "p_mastery"))
    for replacement in (0, -1):
        other = score(calibration, ResponseMatrix(np.where(blanks, replacement, steps).astype(np.int8)))
        for labels, name in ((status, "status"), (relative, "relative")):
            claimed = np.isin(labels, ["mastered", "not_yet", "strength", "weakness"])
            assert claimed.any() and (labels == get_column(other, name))[claimed].all()
        assert (scores.skills["expected_low"] <= other.skills["expected_low"]).all()
        assert (scores.skills["expected_high"] >= other.skills["expected_high"]).all()
    np.testing.assert_array_equal(status == "mastered", p_mastery >= 0.8)
    np.testing.assert_array_equal(status == "not_yet", p_mastery <= 0.2)


def test_the_interval_agrees_with_the_probability():
    calibration = build_trait_calibration(np.random.default_rng(0))
    steps = simulate_steps(calibration)
    skills = score_with_blanks(calibration, steps, (steps == 0) & (np.arange(32) >= 8)).skills
    assert (skills.query("0.055 < p_mastery < 0.945").eval("expected_low < 0.7 < expected_high")).all()
    assert (skills.query("p_mastery < 0.045")["expected_high"] < 0.7).all()
    assert (skills.query("p_mastery > 0.955")["expected_low"] > 0.7).all()


def test_a_stray_blank_keeps_most_statuses(calibration):
    steps = simulate_steps(calibration)
    blanks = np.zeros(steps.shape, bool)
    blanks[np.arange(len(steps)), (steps == 0).argmax(axis=1)] = True
    blanks &= steps == 0
    before = score(calibration, ResponseMatrix(steps)).skills["status"]
    assert (score_with_blanks(calibration, steps, blanks).skills["status"] == before).mean() > 0.93


def test_skipping_items_quickly_does_not_make_the_others_look_slow():
    rng = np.random.default_rng(3)
    calibration, values = build_discrete_calibration(rng, "fluency-1", make_design(30, 3), "fluency")
    simulated = calibration.model.simulate(values, rng.standard_normal(400), rng)
    blanks = np.tile(calibration.design.q[:, 1:].any(axis=1), (400, 1))
    steps, seconds = simulated.answers.steps, simulated.answers.seconds
    responses = ResponseMatrix(
        np.where(blanks, 0, steps).astype(np.int8), np.where(blanks, seconds / 4, seconds)
    )
    fluent = simulated.latent["fluent"][:, 0].astype(bool)
    slower = ResponseMatrix(responses.steps, np.where(blanks, seconds * 2, seconds))
    scores, slower_scores = (score(calibration, each, blanks=blanks) for each in (responses, slower))
    assert scores.skills.equals(slower_scores.skills)
    assert (get_column(scores, "fluency")[fluent, 0] == "slow").mean() < 0.1
