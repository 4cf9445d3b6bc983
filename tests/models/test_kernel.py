"""The mixture kernel against its slow twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax
from support.designs import compute_log_joint, make_design, simulate_model

from masterymap.inference.mixture.density import MixtureDensity, PartitionedDensity
from masterymap.inference.mixture.packing import pack_responses, split_packed_responses
from masterymap.inference.mixture.posterior import (
    compute_pattern_weights,
    compute_posterior_means,
    count_expected_responses,
)
from masterymap.models.base import MixtureComponents
from masterymap.models.parameters import unconstrain_parameters


def draw_random_problem(seed, students, items, components, missing, extreme=False):
    rng = np.random.default_rng(seed)
    right = (
        rng.choice([1e-9, 0.5, 1 - 1e-9], (items, components))
        if extreme
        else rng.uniform(0.02, 0.98, (items, components))
    )
    steps = rng.integers(0, 2, (students, items), dtype=np.int8)
    steps[rng.random(steps.shape) < missing] = -1
    return steps, MixtureComponents(
        right,
        rng.dirichlet(np.ones(components)),
        np.arange(components, dtype=np.uint32),
        np.zeros(components),
    )


def assert_matches_reference(steps, components):
    joint = compute_log_joint(steps, components)
    weights, each = softmax(joint, axis=1), logsumexp(joint, axis=1)
    log_likelihood, right, seen, occupancy = count_expected_responses(pack_responses(steps), components)
    assert log_likelihood == pytest.approx(each.sum(), rel=1e-6, abs=1e-4)
    for found, who in ((right, steps.T == 1), (seen, steps.T >= 0), (occupancy, np.ones(len(steps)))):
        np.testing.assert_allclose(found, who @ weights, rtol=2e-4, atol=1e-4)
    means, own = compute_posterior_means(pack_responses(steps), components, np.eye(len(components.prior)))
    np.testing.assert_allclose(means, weights, atol=1e-5)
    np.testing.assert_allclose(own, each, atol=1e-4)


@given(
    st.integers(0, 99),
    st.integers(1, 300),
    st.integers(1, 45),
    st.integers(1, 70),
    st.sampled_from([0, 0.1, 0.85, 1]),
    st.booleans(),
)
def test_any_shape(seed, students, items, components, missing, extreme):
    assert_matches_reference(*draw_random_problem(seed, students, items, components, missing, extreme))


@pytest.mark.parametrize(("items", "extreme"), [(30, False), (30, True), (400, False)])
def test_cells_taken_in_strips(monkeypatch, items, extreme):
    monkeypatch.setattr("masterymap.inference.mixture.likelihood._MAX_TABLE_ENTRIES", 0)
    assert_matches_reference(*draw_random_problem(4, 200, items, 300, 0.1, extreme))


def test_a_density_in_parts_is_the_whole_on_any_number_of_threads():
    model, values, (answers, *_) = simulate_model(make_design(30, 3), 40_000, "fusion", residual=True)
    packed, point = pack_responses(answers.steps), unconstrain_parameters(model.priors, values)
    unsplit, one, two = (
        MixtureDensity(model, packed),
        PartitionedDensity(model, packed, 1),
        PartitionedDensity(model, packed, 2),
    )
    assert len(split_packed_responses(packed)) == 2
    assert one(point)[0] == two(point)[0] == pytest.approx(unsplit(point)[0], abs=1e-4)
    np.testing.assert_allclose(one(point)[1], unsplit(point)[1], atol=0.02)
    np.testing.assert_allclose(
        one.estimate_information(point), unsplit.estimate_information(point), rtol=1e-4
    )


def test_a_very_long_test_does_not_underflow():
    assert_matches_reference(*draw_random_problem(1, 40, 2500, 8, 0.05))


def test_counts_stay_exact_over_many_students():
    assert_matches_reference(*draw_random_problem(2, 60_000, 20, 4, 0))


def test_a_students_bits_do_not_depend_on_the_batch():
    steps, components = draw_random_problem(3, 40_000, 33, 64, 0.1)
    together = compute_pattern_weights(steps, [components, components], 16, threads=2)
    assert np.array_equal(
        compute_pattern_weights(steps[777:780], [components, components], 16, threads=1), together[777:780]
    )
