"""Scores by belief propagation, against the mixture engine's exact sum over patterns."""

import numpy as np
import pytest
from scipy.special import ndtr, ndtri
from support.designs import make_design, simulate_model

from masterymap.inference.gibbs.layout import build_layout
from masterymap.inference.gibbs.propagation.scoring import can_propagate, propagate_beliefs
from masterymap.inference.gibbs.scoring import compute_student_posteriors
from masterymap.inference.mixture.engine import MixtureEngine
from masterymap.inference.mixture.posterior import compute_pattern_weights
from masterymap.inference.posterior import PatternPosterior
from masterymap.models.design import AssessmentDesign


def build_design(skill_sets, skill_count):
    q = np.array([[skill in skills for skill in range(skill_count)] for skills in skill_sets], np.int8)
    plain = make_design(len(q), skill_count)
    return AssessmentDesign(plain.items, plain.skills, q, plain.points)


def perturb_draws(model, values, sd, count):
    top = model.priors.top
    return top * ndtr(ndtri(values / top) + np.random.default_rng(1).normal(0, sd, (count, len(values))))


def propagate(model, draws, steps):
    """The posterior, and a mask of the students whose result was accepted."""
    shape = len(steps), 64
    p_mastery = np.empty((len(steps), len(model.design.skills)))
    out = PatternPosterior(p_mastery, np.empty(shape, np.uint32), np.ones(shape), np.empty(shape, np.int8))
    rejected = propagate_beliefs(model, build_layout(model), draws, steps, 1, out)
    return out, ~np.isin(np.arange(len(steps)), rejected)


@pytest.mark.parametrize("residual", [False, True])
def test_propagation_is_exact_without_cycles(residual):
    design = build_design(
        [{0}, {1}, {2}, {3}, {4}, {5}, {0, 1}, {0, 1}, {1, 2, 3}, {3, 4}, {0}, {1}, {2}, {3}], 6
    )
    model, values, (answers, *_) = simulate_model(design, 300, "fusion", residual=residual)
    answers.steps[::4, 3:8], answers.steps[1], answers.steps[2], answers.steps[3] = -1, 0, 1, -1
    posterior, is_accepted = propagate(model, values[None], answers.steps)
    expected = MixtureEngine.compute_student_posterior(model, values[None], answers, 1).p_mastery
    assert is_accepted.all()
    np.testing.assert_allclose(posterior.p_mastery, expected, atol=0.002)


@pytest.mark.parametrize(("sd", "draw_count"), [(0.1, 20), (0.25, 300)])
def test_accepted_scores_match_the_average_over_all_draws(sd, draw_count):
    model, values, (answers, *_) = simulate_model(
        make_design(36, 6, two_point=4), 300, "fusion", residual=True
    )
    draws = perturb_draws(model, values, sd, draw_count)
    posterior, is_accepted = propagate(model, draws, answers.steps)
    expected = MixtureEngine.compute_student_posterior(model, draws, answers, 1).p_mastery
    error = (posterior.p_mastery - expected)[is_accepted]
    assert is_accepted.mean() > 0.8
    assert error.std() < 0.003
    assert np.abs(error).max() < 0.03


def test_students_with_strong_cycles_are_scored_by_their_chains():
    pairs = [{first, second} for first in range(5) for second in range(first)]
    model, values, (answers, *_) = simulate_model(build_design([*pairs, {0, 1, 2}, {1, 2, 3}], 5), 256)
    posterior, is_accepted = propagate(model, values[None], answers.steps)
    expected = MixtureEngine.compute_student_posterior(model, values[None], answers, 1).p_mastery
    error = np.abs(posterior.p_mastery - expected).max(axis=1)
    assert can_propagate(model)
    assert error[is_accepted].max() < 0.015 < error[~is_accepted].max()
    scores = compute_student_posteriors(model, values[None], answers, 1).p_mastery
    np.testing.assert_array_equal(scores[is_accepted], posterior.p_mastery[is_accepted])
    assert (scores - expected).std() < 0.005


def test_sampled_patterns_follow_the_joint_posterior():
    design = build_design([{0}, {1}, {2}, {0, 1}, {1, 2}, {0}, {1}, {2}], 3)
    model, values, (answers, *_) = simulate_model(design, 3000, "fusion", residual=True)
    steps = np.unique(answers.steps, axis=0)
    posterior, _ = propagate(model, values[None], steps)
    components = model.list_components(values)
    expected = compute_pattern_weights(steps, [components], len(components.prior), 1).reshape(-1, 13, 8)
    by_pattern = (posterior.patterns[..., None] == np.arange(8)).mean(axis=1)
    by_node = (posterior.theta[..., None] == np.arange(13)).mean(axis=1)
    for sampled, exact in ((by_pattern, expected.sum(axis=1)), (by_node, expected.sum(axis=2))):
        np.testing.assert_allclose(sampled.mean(axis=0), exact.mean(axis=0), atol=0.012)
        assert np.mean((sampled - exact) ** 2) < 1.2 * np.mean(exact * (1 - exact)) / 64


def test_a_propagated_result_does_not_depend_on_the_batch():
    model, values, (answers, *_) = simulate_model(make_design(60, 20), 600, "fusion", residual=True)
    answers.steps[::2, :25] = -1
    draws, rows = perturb_draws(model, values, 0.15, 50), [599, 0, 100, 100]
    together = compute_student_posteriors(model, draws, answers, 2, (64,))
    apart = compute_student_posteriors(model, draws, answers.select(np.array(rows)), 1, (64,))
    for field in ("p_mastery", "patterns", "theta"):
        np.testing.assert_array_equal(getattr(apart, field), getattr(together, field)[rows])


def test_a_likelihood_that_underflows_is_rejected():
    model, values, (answers, *_) = simulate_model(make_design(2400, 6), 5)
    assert not propagate(model, values[None], answers.steps)[1].any()
