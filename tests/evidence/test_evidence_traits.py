"""The checks of continuous skills, against exact sums and against the truth behind simulated answers."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from support.designs import compute_log_joint, make_design, simulate_model
from support.faults import calibrate_at_mode

from masterymap.evidence.accuracy import compute_profile_accuracy
from masterymap.evidence.components import compute_point_probabilities
from masterymap.evidence.evaluator import create_model_checks


def create_true_checks(design, student_count, advantage=0.0, frozen=False, **specification):
    """Checks under the generating parameters, and the simulated students."""
    _, values, simulated = simulate_model(
        design, student_count, "hoirt", advantage=advantage, **specification
    )
    steps = simulated.answers.steps
    calibration = calibrate_at_mode(design, steps, "hoirt", values, **specification)
    return create_model_checks(calibration, design.compute_points_earned(steps), frozen), simulated


@pytest.mark.parametrize("guessing", [False, True])
def test_a_cavity_equals_the_posterior_without_its_item(guessing):
    design = make_design(20, 3, two_point=2)
    checks, simulated = create_true_checks(design, 200, guessing=guessing)
    components = checks.population.model.list_components(checks.population.values, 8192)
    for item in (0, 5, 19):
        item_steps = design.step_item == item
        weights = softmax(
            compute_log_joint(np.where(item_steps, -1, simulated.answers.steps), components), axis=1
        )
        cavity = checks.build_cavity(item)
        expected = weights @ compute_point_probabilities(components.probabilities[item_steps]).T
        assert np.abs(cavity.predict_points() - expected).mean() < 0.004
        composite = components.traits[:, [0, 2]].mean(axis=1)
        mean, variance = cavity.compute_composite(np.array([0, 2]))
        assert np.abs(mean - weights @ composite).mean() < 0.01
        assert np.abs(variance - weights @ composite**2 + (weights @ composite) ** 2).mean() < 0.01


@pytest.mark.parametrize("skill_count", [4, 24])
def test_claimed_accuracy_consistency_and_reliability_are_the_real_ones(skill_count):
    design, rng = make_design(48, skill_count), np.random.default_rng(1)
    checks, simulated = create_true_checks(design, 2000)
    classified = checks.posterior.p_mastery > 0.5
    correct = (classified == design.decode_patterns(simulated.pattern)).all(axis=1)
    assert compute_profile_accuracy(checks.posterior).accuracy == pytest.approx(correct.mean(), abs=0.035)
    passing = checks.parameters.compute_probabilities(simulated.latent["traits"])
    retest = create_model_checks(checks.calibration, (rng.random(passing.shape) < passing).astype(np.int8))
    claimed = np.mean([skill.consistency for skill in checks.compute_consistency().skills.values()])
    assert claimed == pytest.approx((classified == (retest.posterior.p_mastery > 0.5)).mean(), abs=0.015)
    traits = checks.describe_traits()
    real = 1 - (checks.traits.mean - simulated.latent["traits"]).var(axis=0)
    assert [skill.trait_reliability for skill in traits.skills.values()] == pytest.approx(real, abs=0.03)
    np.testing.assert_allclose(traits.correlations, np.corrcoef(simulated.latent["traits"].T), atol=0.04)
    assert not checks.validate_qmatrix().suggestions and not checks.check_pairs().flagged


@pytest.mark.parametrize(("skill_count", "guessing"), [(1, False), (2, False), (4, True)])
def test_m2_loses_one_degree_of_freedom_for_each_identified_parameter(skill_count, guessing):
    checks, _ = create_true_checks(make_design(20, skill_count), 2000, guessing=guessing)
    m2 = checks.compute_m2()
    assert m2.df == 20 * 21 // 2 - checks.population.model.n_parameters and m2.p > 0.001


def test_a_weaker_group_fits_a_frozen_calibration():
    checks, _ = create_true_checks(make_design(32, 4), 2000, advantage=-0.7, frozen=True)
    assert checks.population.trait_prior[0] == pytest.approx(-0.7 * checks.parameters.loading, abs=0.1)
    assert checks.compute_m2().rmsea2 < 0.015 and not checks.check_pairs().flagged
    assert not any(fit.flagged for fit in checks.compute_item_fit().items.values())


def test_an_item_in_the_wrong_category_is_moved_to_its_own():
    design = make_design(32, 4)
    design = replace(design, q=np.eye(4, dtype=np.int8)[np.arange(32) % 4])
    steps = simulate_model(design, 3000, "hoirt")[2].answers.steps
    wrong = design.q.copy()
    wrong[0] = wrong[1]
    checks = create_model_checks(calibrate_at_mode(replace(design, q=wrong), steps, "hoirt"), steps)
    changes = [(row.item_id, row.action, row.skill) for row in checks.validate_qmatrix().suggestions]
    assert changes == [("q1", "add", "s1"), ("q1", "remove", "s2")]
