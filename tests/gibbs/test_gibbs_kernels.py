"""Each kernel beside a slow, obvious twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, ndtr, ndtri
from scipy.stats import kstest
from support.designs import compute_log_joint, make_design, simulate_model

from masterymap.inference.gibbs import arithmetic, counts, items
from masterymap.inference.gibbs.layout import (
    LANES,
    allocate_latents,
    allocate_tile_workspace,
    build_independent_sets,
    build_layout,
    build_tiles,
)
from masterymap.inference.gibbs.likelihood import compute_attribute_conditional, compute_likelihoods
from masterymap.inference.gibbs.marginal import estimate_log_likelihood
from masterymap.inference.gibbs.residual import accumulate_theta
from masterymap.inference.gibbs.students import WEIGHT_SCALE, StructureTables, compute_factor_weights
from masterymap.inference.gibbs.sweep import build_problem
from masterymap.models.design import AssessmentDesign
from masterymap.models.shares import FACTOR_NODES
from masterymap.numerics.elementary import approximate_log
from masterymap.numerics.special import normal_cdf

CASES = pytest.mark.parametrize("residual", [False, True], ids=["reduced", "full"])


def awkward(residual, name="fusion"):
    """Steps, prerequisites, missing answers and items of every width, with students in any state."""
    plain = make_design(16, 8, two_point=3)
    q = plain.q.copy()
    q[-1], q[-2, :5] = 1, 1
    design = AssessmentDesign(plain.items, plain.skills, q, plain.points, ((0, 1), (1, 2)))
    model, values, (answers, *_) = simulate_model(design, LANES, name, residual=residual)
    rng = np.random.default_rng(1)
    answers.steps[rng.random(answers.steps.shape) < 0.2] = -1
    answers.steps[:, 5] = -1
    test = build_layout(model)
    students = allocate_latents(test, 1)
    students.ready[:] = rng.integers(256, size=LANES) | rng.integers(256, size=LANES)
    students.theta[:] = rng.integers(len(test.theta), size=LANES)
    students.ease[:] = test.ease[students.theta]
    return model, values, answers.steps, test, students


def obvious_likelihood(model, values, steps, ready, theta):
    right = model.compute_step_probabilities(values, model.design.enforce_prerequisites(ready), theta)
    return np.choose(steps + 1, [1, 1 - right, right]).prod(axis=1)


@pytest.mark.parametrize(("name", "residual"), [("fusion", False), ("fusion", True), ("unified", False)])
def test_evidence_and_likelihood(name, residual):
    model, values, steps, test, students = awkward(residual, name)
    tiles, scratch, free = build_tiles(steps), allocate_tile_workspace(test), model.to_free(values)
    ready, theta = students.ready[0], test.theta[students.theta[0]]
    compute_likelihoods(test, free, tiles, 0, test.every_step, ready, scratch)
    ours = scratch.likelihood[students.theta[0], np.arange(LANES)]
    np.testing.assert_allclose(ours, obvious_likelihood(model, values, steps, ready, theta), rtol=1e-4)
    for skill in range(8):
        bit = np.uint32(1 << skill)
        yes, no = (
            obvious_likelihood(model, values, steps, codes, theta) for codes in (ready | bit, ready & ~bit)
        )
        compute_attribute_conditional(test, free, tiles, 0, skill, students, scratch)
        np.testing.assert_allclose(students.evidence[0, skill], yes / (yes + no), atol=1e-5)


@pytest.mark.parametrize("loading", [0.01, 0.6, 0.969])
def test_the_grid_of_factor_and_residual_is_followed_to_its_corners(loading):
    model, _, _, test, students = awkward(True)
    rng, scratch, joint = (
        np.random.default_rng(2),
        allocate_tile_workspace(test),
        model.structure.compute_joint_weights(loading),
    )
    node, likelihood = np.arange(LANES) % len(FACTOR_NODES), rng.random((len(joint), LANES))
    accumulate_theta(joint, likelihood, FACTOR_NODES[node].astype(np.float32), scratch)
    np.testing.assert_allclose(scratch.likelihood, np.cumsum(likelihood * joint[:, node], axis=0), rtol=1e-6)
    students.evidence[:] = 0.5
    compute_factor_weights(
        StructureTables(np.zeros((8, 2), np.float32), joint), np.ones(8, bool), students, 0, scratch
    )
    obvious = joint[students.theta[0]].T * WEIGHT_SCALE / 2**8
    np.testing.assert_allclose(scratch.weights, obvious, rtol=1e-4, atol=1e-11)


def test_the_logarithm():
    x = np.exp(np.linspace(-700, 700, 1001))
    np.testing.assert_allclose([approximate_log(each) for each in x], np.log(x), atol=1e-9)


@CASES
def test_counts(residual):
    model, _, steps, test, students = awkward(residual)
    tiles, design = build_tiles(steps), model.design
    bits = counts.build_response_bitsets(tiles)
    counting = counts.allocate_count_workspace(test, bits)
    counts.pack_students(students, counting)
    for step, needed in enumerate(design.step_q):
        lacking = ~design.decode_patterns(design.enforce_prerequisites(students.ready[0]))[:, needed]
        obvious = np.zeros((1 << needed.sum(), len(test.theta), 3), int)
        np.add.at(
            obvious, (lacking @ (1 << np.arange(needed.sum())), students.theta[0], steps[:, step] + 1), 1
        )
        counts.count_step(test, step, tiles, bits, students, counting)
        np.testing.assert_array_equal(counting.counts[: len(obvious), :, 1:], obvious[:, :, 1:])


@CASES
def test_the_estimated_log_likelihood_is_close_to_the_sum_over_cells(residual):
    model, values, steps, *_ = awkward(residual)
    exact = logsumexp(compute_log_joint(steps, model.list_components(values)), axis=1).sum()
    assert estimate_log_likelihood(build_problem(model, steps), model.to_free(values), 1024) == pytest.approx(
        exact, abs=1.5
    )


def test_it_is_exact_with_one_skill_an_item():
    plain = make_design(30, 10)
    design = AssessmentDesign(
        plain.items, plain.skills, np.tile(np.eye(10, dtype=np.int8), (3, 1)), plain.points
    )
    model, values, (answers, *_) = simulate_model(design, 300)
    exact = logsumexp(compute_log_joint(answers.steps, model.list_components(values)), axis=1).sum()
    assert estimate_log_likelihood(build_problem(model, answers.steps), values, 1) == pytest.approx(
        exact, abs=0.02
    )


@given(st.integers(1, 20), st.integers(0, 99))
def test_separate_sets_share_no_step_and_leave_no_skill_out(skills, seed):
    design = make_design(2 * skills + 4, skills, seed=seed)
    sets = build_independent_sets(build_layout(simulate_model(design, 1)[0]))
    assert (design.step_q.astype(int) @ sets.T).max() == 1
    assert sets.any(axis=0).all()


def test_the_arithmetic():
    terms = np.exp(np.linspace(-80, 80, LANES) + 1).astype(np.float32)
    assert arithmetic.sum_logs(terms) == pytest.approx(np.log(terms.astype(float)).sum())
    z = np.linspace(-8, 8, 321, dtype=np.float32)
    np.testing.assert_allclose([normal_cdf(each) for each in z], ndtr(z), atol=1.5e-6)
    uniform = np.empty((200, LANES), np.float32)
    for row, seed in zip(uniform, np.random.default_rng(0).random(200), strict=True):
        arithmetic.fill_uniform(seed, row)
    assert kstest(uniform.ravel(), "uniform").pvalue > 0.01
    assert abs(np.corrcoef(uniform[:, 1:].ravel(), uniform[:, :-1].ravel())[0, 1]) < 0.015


@pytest.mark.parametrize("share", [1e-7, 0.01, 0.4999, 0.5, 0.8, 1 - 1e-7])
def test_an_anchor_prior_is_normal_on_the_probit(share):
    probit = ndtri(share)
    expected = (probit**2 - ((probit - 0.3) / 0.2) ** 2) / 2
    assert items.compute_log_prior(np.array([0.3, 0.2]), share) == pytest.approx(expected, rel=1e-6)


def test_a_very_long_test_does_not_underflow():
    model, values, (answers, *_) = simulate_model(make_design(1500, 3), 20, "fusion", residual=True)
    exact = logsumexp(compute_log_joint(answers.steps, model.list_components(values)), axis=1)
    assert exact.min() < -750
    assert estimate_log_likelihood(build_problem(model, answers.steps), values, 64) == pytest.approx(
        exact.sum(), abs=1.5
    )
