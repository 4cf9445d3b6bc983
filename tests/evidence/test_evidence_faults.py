"""Planted faults are found, and a clean test raises no alarm."""

import numpy as np
import pytest
from support.designs import make_design, read_public_data, simulate_model
from support.faults import calibrate_at_mode, collect_flags, simulate_clean_test, simulate_faulty_test

from masterymap.evidence.accuracy import compute_profile_accuracy
from masterymap.evidence.evaluator import create_model_checks
from masterymap.fitting.frames import build_design, build_responses

KINDS = ("add", "remove", "dif", "pair")
CASES = {
    "reduced": (make_design(32, 4), "rrum", {}),
    "dino": (make_design(32, 4), "dino", {}),
    "hoirt": (make_design(48, 3, two_point=6), "hoirt", {}),
    "booklets": (make_design(48, 4, two_point=6, prerequisites=((0, 1),)), "rrum", {"booklets": True}),
}


def fit_and_collect_flags(test, name):
    return collect_flags(test, calibrate_at_mode(test.design, test.design.to_steps(test.points), name))


@pytest.mark.parametrize("case", CASES)
def test_planted_faults_are_found(case):
    design, name, options = CASES[case]
    test = simulate_faulty_test(design, 4000, name, **options)
    found = fit_and_collect_flags(test, name)
    # An item whose row is wrong may also be locally dependent.
    misspecified = {item for item, _ in test.faults["add"] | test.faults["remove"]}
    found["pair"] = {pair for pair in found["pair"] if not pair & misspecified}
    assert {kind: found[kind] for kind in KINDS} == {kind: test.faults[kind] for kind in KINDS}
    assert found["m2_p"] < 0.001
    random = test.faults["students"]
    assert len(found["students"] & random) / len(random) > 20 * len(found["students"] - random) / 4000


@pytest.mark.parametrize("case", CASES)
def test_a_clean_test_with_a_weaker_group_raises_no_alarm(case):
    design, name, options = CASES[case]
    found = fit_and_collect_flags(simulate_clean_test(design, 4000, name, **options), name)
    assert not any(found[kind] for kind in (*KINDS, "misfit"))
    assert found["m2_p"] > 0.01 and len(found["students"]) < 40


def test_guessers_stand_out_on_a_real_test_and_extreme_scores_do_not(shared):
    responses, qmatrix = read_public_data(shared, "ecpe")
    design = build_design(responses, qmatrix)
    steps = build_responses(design, responses).steps
    checks = create_model_checks(calibrate_at_mode(design, steps), steps)
    guessers = (np.random.default_rng(0).random((300, 28)) < 0.25).astype(np.int8)
    flags = checks.compute_person_fit(np.vstack([steps, guessers, np.ones((1, 28), np.int8)]))["unusual"]
    assert flags[: len(steps)].mean() < 0.015 and flags[len(steps) : -1].mean() > 0.4 and not flags.iloc[-1]
    assert checks.compute_person_fit(guessers)["unusual"].tolist() == flags[len(steps) : -1].tolist()


@pytest.mark.parametrize("skills", [4, 20])
def test_claimed_accuracy_and_consistency_are_the_real_ones(skills):
    design, rng = make_design(60, skills), np.random.default_rng(1)
    model, values, simulated = simulate_model(design, 2000)
    steps = simulated.answers.steps
    checks = create_model_checks(calibrate_at_mode(design, steps, values=values), steps, frozen=True)
    classified = checks.posterior.p_mastery > 0.5
    right = (classified == design.decode_patterns(simulated.pattern)).all(axis=1)
    assert compute_profile_accuracy(checks.posterior).accuracy == pytest.approx(right.mean(), abs=0.035)
    probabilities = model.compute_step_probabilities(values, simulated.pattern, np.zeros(2000))
    retest = checks.population.compute_posterior(
        (rng.random(probabilities.shape) < probabilities).astype(np.int8), rng, 1
    )
    claimed = np.mean([entry.consistency for entry in checks.compute_consistency().skills.values()])
    assert claimed == pytest.approx((classified == (retest.p_mastery > 0.5)).mean(), abs=0.01)
    assert checks.compute_m2().rmsea2 < 0.01 and not checks.check_pairs().flagged


@pytest.mark.parametrize(("skills", "residual"), [(4, False), (4, True), (15, False)])
def test_a_weaker_group_fits_a_frozen_calibration_and_a_changed_item_does_not(skills, residual):
    design, rng = make_design(45, skills), np.random.default_rng(5)
    model, values, _ = simulate_model(design, 1, "fusion", residual=residual)
    steps = model.simulate(values, rng.normal(-0.8, 0.8, 2000), rng).answers.steps
    calibration = calibrate_at_mode(design, steps, "fusion", values=values, residual=residual)
    checks = create_model_checks(calibration, steps, frozen=True)
    assert checks.compute_m2().rmsea2 < 0.015 and not checks.check_pairs().flagged
    assert not [name for name in ("mean", "spread") if checks.run_predictive_checks().checks[name].flagged]
    steps[:, 3] |= rng.random(2000) < 0.3
    fits = create_model_checks(calibration, steps, frozen=True).compute_item_fit().items
    assert [item for item, fit in fits.items() if fit.flagged] == ["q4"]


def test_m2_on_a_sample_of_components_is_near_m2_on_all(monkeypatch):
    design = make_design(36, 9, two_point=2)
    steps = simulate_model(design, 2000)[2].answers.steps
    calibration, points = calibrate_at_mode(design, steps), design.to_points(steps)
    exact = create_model_checks(calibration, points).compute_m2()
    monkeypatch.setattr("masterymap.evidence.population._COARSE_COMPONENT_COUNT", 511)
    approximate = create_model_checks(calibration, points).compute_m2()
    assert approximate.approximate and not exact.approximate and approximate.df == exact.df
    assert approximate.m2 == pytest.approx(exact.m2, rel=0.03)


def test_predictive_checks_tell_one_ability_from_skills():
    design = make_design(24, 3)
    for source, expected in (("rrum", False), ("2pl", True)):
        steps = simulate_model(design, 2000, source)[2].answers.steps
        checks = create_model_checks(calibrate_at_mode(design, steps), steps).run_predictive_checks().checks
        assert checks["spread"].flagged == expected and not checks["mean"].flagged


def test_knowledge_states_have_their_true_shares():
    design = make_design(30, 3, prerequisites=((0, 1),))
    _, values, simulated = simulate_model(design, 3000)
    steps = simulated.answers.steps
    states = (
        create_model_checks(calibrate_at_mode(design, steps, values=values), steps)
        .summarize_rule_space()
        .states
    )
    assert len(states) == len(design.patterns)
    for state in states:
        code = design.encode_patterns(np.isin(design.skills, state.skills))
        assert state.share == pytest.approx((simulated.pattern == code).mean(), abs=0.015)


def test_pairs_of_a_fluency_model_with_many_skills_use_a_simulated_population():
    design = make_design(36, 12)
    _, values, simulated = simulate_model(design, 1000, "fluency-1")
    steps = simulated.answers.steps.copy()
    steps[:400, 12] = steps[:400, 0]
    checks = create_model_checks(calibrate_at_mode(design, steps, "fluency-1", values), steps)
    assert [pair.items for pair in checks.check_pairs().flags] == [("q1", "q13")]
