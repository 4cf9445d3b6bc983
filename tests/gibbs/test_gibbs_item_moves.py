"""Joint moves of a step's parameters, against their conditional posterior by importance sampling."""

import numpy as np
import pytest
from scipy.special import expit, ndtr, softmax
from support.designs import make_design, simulate_model

from masterymap.inference.gibbs import sweep
from masterymap.inference.gibbs.collapsed_items import allocate_collapsed_workspace
from masterymap.inference.gibbs.counts import allocate_count_workspace
from masterymap.inference.gibbs.layout import allocate_tile_workspace, sort_by_booklet
from masterymap.inference.gibbs.thresholds import BURN_IN
from masterymap.inference.gibbs.unified_items import allocate_unified_workspace, draw_unified_parameters

STUDENT_COUNT = 40


def start_chain(model, values, steps):
    """The problem, a state whose students fit `values`, and `steps` in the order of that state."""
    problem = sweep.build_problem(model, steps)
    state = sweep.initialize_state(problem, values, np.random.default_rng(0))
    sweep.run_sweeps(problem, state, 1, 2, BURN_IN)
    return problem, state, steps[sort_by_booklet(steps)]


def assert_matches_weighted_sample(draws, sample, log_likelihood):
    weights = softmax(log_likelihood)
    mean = weights @ sample
    sd = np.sqrt(weights @ (sample - mean) ** 2)
    np.testing.assert_allclose((np.mean(draws, axis=0) - mean) / sd, 0, atol=0.06)
    np.testing.assert_allclose(np.std(draws, axis=0), sd, rtol=0.05)


@pytest.mark.parametrize("width", [1, 2])
def test_a_collapsed_step_samples_its_conditional_posterior(width):
    design = make_design(9, 3)
    design.q[7] = design.q[8] = 1, 1, 0
    design.q[4:7] = (0, 0, 1), (0, 0, 1), (0, 1, 1)
    model, values, (answers, *_) = simulate_model(design, STUDENT_COUNT, "fusion", residual=True)
    step, rng = (0, 8)[width - 1], np.random.default_rng(1)
    answers.steps[::5, step] = -1
    indexes = model.get_step_parameters(step)
    model.priors.mean[indexes[1]], model.priors.sd[indexes[1]] = -0.3, 0.5
    problem, state, steps = start_chain(model, values, answers.steps)
    problem = problem._replace(collapsed_steps=problem.collapsed_steps[problem.collapsed_steps[:, 0] == step])
    ready, factor, node = (array[0, :STUDENT_COUNT].copy() for array in state.students[:3])
    theta, (intercept, slope) = model.structure.theta[node], state.draw.structure.coefficients.T

    priors = model.priors
    sample = priors.top[indexes] * ndtr(
        rng.normal(priors.mean[indexes], priors.sd[indexes], (60_000, width + 2))
    )
    likelihood, posterior_ready = 0, 0
    for traits in range(1 << width):
        pattern = ready >> width << width | traits
        mastery, p_ready = design.decode_patterns(pattern), ndtr(intercept + slope * factor[:, None])
        success = model.compute_step_probabilities(state.draw.values, pattern, theta)
        others = np.delete(np.where(steps == 1, success, 1 - success), step, axis=1).prod(axis=1)
        own = sample[:, :1] * expit(1.7 * (theta + sample[:, -1:]))
        own *= np.where(mastery[0, :width], 1, sample[:, 1:-1]).prod(axis=1, keepdims=True)
        own = np.select([steps[:, step] == 1, steps[:, step] == 0], [own, 1 - own], 1)
        term = np.where(mastery, p_ready, 1 - p_ready).prod(axis=1) * others * own
        likelihood, posterior_ready = likelihood + term, posterior_ready + term * (traits & 1)
    log_likelihood = np.log(likelihood).sum(axis=1)

    workspaces = allocate_tile_workspace(problem.layout), allocate_collapsed_workspace(1)
    draws, first_ready = [], []
    for _ in range(12_000):
        sweep._update_collapsed_steps(problem, state.draw, state.students, *workspaces, rng)
        draws.append(state.draw.values[indexes])
        first_ready.append(state.students.ready[0, :STUDENT_COUNT] & 1)
    assert_matches_weighted_sample(draws, sample, log_likelihood)
    expected = softmax(log_likelihood) @ (posterior_ready / likelihood)
    np.testing.assert_allclose(np.mean(first_ready, axis=0), expected, atol=0.025)


@pytest.mark.parametrize("step", [0, 5])
def test_a_unified_step_samples_its_conditional_posterior(step):
    design = make_design(6, 2)
    design.q[5] = 1
    model, values, (answers, *_) = simulate_model(design, STUDENT_COUNT, "unified")
    answers.steps[::5, step] = -1
    indexes, priors, rng = model.get_step_parameters(step), model.priors, np.random.default_rng(1)
    priors.mean[indexes[-1]], priors.sd[indexes[-1]] = 0.4, 0.7
    problem, state, steps = start_chain(model, values, answers.steps)
    mastery = design.decode_patterns(state.students.ready[0, :STUDENT_COUNT])[:, design.q[step] == 1]
    theta = model.structure.theta[state.students.theta[0, :STUDENT_COUNT]]

    sample = priors.top[indexes] * rng.beta(
        priors.alpha[indexes], priors.beta[indexes], (100_000, len(indexes))
    )
    sample[:, -1] = rng.normal(0.4, 0.7, len(sample))
    pi_star, *r_star, c, d, b = sample.T[:, :, None]
    penalty = np.where(mastery.T[:, None], 1, r_star).prod(axis=0)
    success = d * pi_star * penalty * expit(1.7 * (theta + c)) + (1 - d) * expit(1.7 * (theta - b))
    log_likelihood = np.log(success) @ (steps[:, step] == 1) + np.log1p(-success) @ (steps[:, step] == 0)

    layout, tiles, bits, *_ = problem
    workspaces = allocate_count_workspace(layout, bits), allocate_unified_workspace(layout)
    draws = []
    for _ in range(12_000):
        draw_unified_parameters(layout, state.draw.values, tiles, bits, state.students, *workspaces, 1.0, rng)
        draws.append(state.draw.values[indexes])
    assert_matches_weighted_sample(draws, sample, log_likelihood)


def test_steps_of_well_measured_skills_are_not_collapsed():
    model, _, (answers, *_) = simulate_model(make_design(30, 3), 10, "fusion", residual=True)
    assert not len(sweep.build_problem(model, answers.steps).collapsed_steps)
    answers.steps[:, 9:] = -1
    assert len(sweep.build_problem(model, answers.steps).collapsed_steps) == 9
