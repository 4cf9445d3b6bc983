"""The kernels for continuous skills, against a product grid."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from support.traits import build_trait_design, integrate_traits, simulate_traits

from masterymap.inference.traits.importance import sample_traits
from masterymap.inference.traits.modes import TraitOptimizer
from masterymap.inference.traits.propagation import approximate_trait_posterior
from masterymap.inference.traits.scoring import predict_points, score_traits
from masterymap.models.design import ResponseMatrix
from masterymap.models.hoirt import HigherOrderIRT

each_structure = pytest.mark.parametrize("several_skills", [False, True])


def simulate_booklets(several_skills, skill_count=2):
    design = build_trait_design(14, skill_count, several_skills, polytomous_count=2)
    model, values, students = simulate_traits(design, 150)
    points = design.compute_points_earned(students.answers.steps)
    points[np.random.default_rng(1).random(points.shape) < 0.25] = -1
    points[0] = -1
    return model, values, design.to_steps(points)


def differentiate(density, point):
    return [
        (density(point + step)[0] - density(point - step)[0]) / 0.02 for step in 0.01 * np.eye(len(point))
    ]


@each_structure
@pytest.mark.parametrize("guessing", [False, True])
def test_the_likelihood_and_its_gradient_match_the_reference(several_skills, guessing, monkeypatch):
    monkeypatch.setattr("masterymap.inference.traits.density._MAX_EVALUATION_POINTS", 4096)
    model, values, steps = simulate_booklets(several_skills)
    model = HigherOrderIRT(replace(model.specification, guessing=guessing, linked=True), model.design)
    rng = np.random.default_rng(2)
    model.anchor_draws = {
        3: np.array([1.2, 0.3, 0.2][: 2 + guessing]) * rng.uniform(0.8, 1.2, (50, 2 + guessing))
    }
    optimizer = TraitOptimizer(model, ResponseMatrix(steps), 1)
    point = optimizer.mode.point + rng.normal(0, 0.1, len(model.names))
    values = optimizer.coordinates.to_values(point)
    np.testing.assert_allclose(optimizer.coordinates.to_points(values), point, atol=1e-8)
    expected = np.log(integrate_traits(model, values, steps)[0].sum(axis=1)).sum()
    density = optimizer.density
    if several_skills:
        density.fit_spread_control(optimizer.mode.point, rng)
    assert density.compute_log_likelihood(point) == pytest.approx(
        expected, abs=0.15 if several_skills else 0.02
    )
    np.testing.assert_allclose(density(point)[1], differentiate(density, point), atol=0.02, rtol=0.002)


@pytest.mark.parametrize(("guessing_mean", "guess_prior"), [(None, (2, 10)), (0.2, (80, 320))])
def test_the_prior_is_the_documented_one_with_the_jacobian_of_the_coordinates(guessing_mean, guess_prior):
    model, _, steps = simulate_booklets(False)
    model = HigherOrderIRT(replace(model.specification, guessing_mean=guessing_mean), model.design)
    optimizer, rng, count = TraitOptimizer(model, ResponseMatrix(steps), 1), np.random.default_rng(3), 16
    to_values = optimizer.coordinates.to_values

    def compute_gap(point):
        slope, intercept, guess, loading = np.split(to_values(point), [count, 2 * count, 3 * count])
        probit = stats.norm.ppf(loading)
        log_prior = stats.norm(0, 3).logpdf(intercept).sum() - np.log(slope).sum()
        log_prior += stats.multivariate_normal(cov=0.75**2 + 0.5**2 * np.eye(count)).logpdf(np.log(slope))
        log_prior += stats.beta(*guess_prior).logpdf(guess).sum() - stats.norm.logpdf(probit).sum()
        log_prior += stats.multivariate_normal([1.5, 1.5], 0.8**2 + 0.05**2 * np.eye(2)).logpdf(probit)
        offsets = 1e-6 * np.eye(len(point))
        log_prior += np.linalg.slogdet(to_values(point + offsets) - to_values(point - offsets))[1]
        return optimizer.density(point)[0] - optimizer.density(point, 0.0)[0] - log_prior

    gaps = [compute_gap(optimizer.mode.point + rng.normal(0, 0.3, len(model.names))) for _ in range(4)]
    assert np.ptp(gaps) < 1e-4
    density, point = optimizer.density, optimizer.mode.point + rng.normal(0, 0.1, len(model.names))
    np.testing.assert_allclose(optimizer.coordinates.to_points(to_values(point)), point, atol=1e-8)
    np.testing.assert_allclose(density(point)[1], differentiate(density, point), atol=0.02, rtol=0.002)


@pytest.mark.parametrize("skill_count", [1, 2])
def test_a_very_long_test_does_not_underflow(skill_count):
    model, values, students = simulate_traits(build_trait_design(600, skill_count), 120, guessing=False)
    steps = students.answers.steps
    optimizer = TraitOptimizer(model, students.answers, 1)
    approximation = approximate_trait_posterior(model.get_parameters(optimizer.values), steps)
    assert optimizer.mode.log_likelihood == pytest.approx(approximation.log_likelihood.sum(), rel=5e-4)
    shares = score_traits(model, values[None], steps).expected_share
    assert np.sqrt(np.mean((shares - students.latent["share"]) ** 2)) < 0.03


@each_structure
def test_scores_and_predictions_match_the_reference(several_skills):
    model, values, steps = simulate_booklets(several_skills)
    design, (joint, passing) = model.design, integrate_traits(model, values, steps, 201)
    weights, shares = joint / joint.sum(axis=1, keepdims=True), design.compute_shares(passing)
    scores = score_traits(model, values[None], steps)
    np.testing.assert_allclose(scores.expected_share, weights @ shares, atol=0.004)
    np.testing.assert_allclose(scores.p_mastery, weights @ (shares >= 0.7), atol=0.035)
    inside = (shares >= scores.expected_low[:, None]) & (shares <= scores.expected_high[:, None])
    assert (weights[:, :, None] * inside).sum(axis=1).mean() == pytest.approx(0.9, abs=0.005)
    item_points = design.compute_step_points(passing) @ (design.step_item[:, None] == np.arange(14))
    np.testing.assert_allclose(predict_points(model, values[None], steps), weights @ item_points, atol=0.015)
    traits, sample_weights = sample_traits(model.get_parameters(values), steps, 400, 1)
    sampled = (sample_weights[:, :, None] * model.compute_shares(values, traits)).sum(axis=1)
    assert np.abs(sampled - weights @ shares).mean() < 0.003


@each_structure
def test_a_result_depends_on_the_students_own_responses_alone(several_skills):
    model, values, steps = simulate_booklets(several_skills, 3)
    together, rows = score_traits(model, values[None], np.tile(steps, (60, 1)), threads=2), [77, 3]
    for whole, part in zip(together, score_traits(model, values[None], steps[rows]), strict=True):
        assert np.array_equal(whole[rows], part)


@each_structure
def test_a_right_answer_never_lowers_the_share_of_its_skill(several_skills):
    model, values, students = simulate_traits(build_trait_design(18, 3, several_skills), 100)
    for step in range(18):
        wrong, right = students.answers.steps.copy(), students.answers.steps.copy()
        wrong[:, step], right[:, step] = 0, 1
        low, high = (score_traits(model, values[None], steps).expected_share for steps in (wrong, right))
        assert (high > low)[:, model.design.step_q[step]].all()
