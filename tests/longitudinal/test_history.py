from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal
from support.longitudinal import build_administration, draw_traits, simulate_administration, simulate_series
from support.scoring import (
    build_blueprint_design,
    build_discrete_calibration,
    build_trait_calibration,
    measure_coverage,
    measure_relative_accuracy,
    measure_rmse,
)

from masterymap.longitudinal.history import estimate_history
from masterymap.longitudinal.transition import (
    NormalStates,
    Transition,
    build_loading_matrix,
    condition_states,
)


@pytest.fixture(scope="module")
def series():
    return simulate_series(np.random.default_rng(0), 1200, 3)


@pytest.fixture(scope="module")
def histories(series):
    return list(estimate_history(each.administration for each in series))


def get_own_share(simulated):
    return simulated.administration.get_skill_column("expected_share")


def assert_same_history(actual, expected):
    for actual_field, expected_field in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(actual_field, expected_field)


def test_the_joint_update_matches_importance_sampling(series):
    rng, administration = np.random.default_rng(0), series[0].administration
    parameters, steps = administration.trait_parameters, administration.steps[:1]
    earlier = NormalStates(np.array([[0.5, 0.1, -0.2, 0, 0.1]]), np.diag([0.2, 0.1, 0.1, 0.15, 0.1])[None])
    persistence, drift, noise_sd = np.linspace(0.9, 0.5, 5), np.linspace(0.3, -0.1, 5), np.full(5, 0.3)
    transition = Transition(persistence, drift, noise_sd, 0.2, np.zeros((4, 4)))
    posterior = condition_states(transition, earlier, parameters, steps, 1, joint=True)

    before = multivariate_normal(earlier.mean[0], earlier.covariance[0]).rvs(100_000, rng)
    jump = rng.normal(0, [1.5, 0.6, 0.6, 0.6, 0.6], before.shape) * (rng.random((len(before), 1)) < 0.2)
    after = persistence * before + drift + rng.normal(0, noise_sd, before.shape) + jump
    probabilities = parameters.compute_probabilities(after @ build_loading_matrix(parameters).T)
    weights = np.where(steps, probabilities, 1 - probabilities).prod(axis=1)
    sample = np.hstack([before, after])
    np.testing.assert_allclose(posterior.mean[0], np.average(sample, 0, weights), atol=0.02)
    np.testing.assert_allclose(posterior.covariance[0], np.cov(sample.T, aweights=weights), atol=0.02)


def test_history_is_more_accurate_than_one_test_and_as_certain_as_it_claims(series, histories):
    history, (_, traits, share) = histories[-1], series[-1]
    assert measure_rmse(history.expected_share, share) < 0.92 * measure_rmse(get_own_share(series[-1]), share)
    assert 0.88 < measure_coverage(share, history.expected_low, history.expected_high) < 0.925
    assert measure_relative_accuracy(history.relative, traits) > 0.9
    assert pd.notna(history.relative).sum() > 2 * pd.notna(histories[0].relative).sum()


def test_the_first_test_keeps_its_own_scores(series, histories):
    np.testing.assert_array_equal(histories[0].expected_share, get_own_share(series[0]))


def test_neither_a_later_test_nor_the_thread_count_changes_an_earlier_row(series, histories):
    renumbered = [replace(each.administration, student_index=np.arange(1200)[::-1]) for each in series[:2]]
    shorter = estimate_history(renumbered, threads=2)
    for actual, expected in zip(shorter, histories, strict=False):
        assert_same_history(actual, expected)


def test_tests_of_one_date_are_not_each_others_history(series):
    first, second = (each.administration for each in series[:2])
    history = list(estimate_history([first, replace(second, date=first.date)]))[1]
    np.testing.assert_array_equal(history.expected_share, get_own_share(series[1]))


def test_students_are_matched_by_index_through_absences_and_an_uncalibrated_test(series):
    first, second, third = (each.administration for each in series)
    kept, rows = np.arange(1200) >= 200, np.random.default_rng(0).permutation(1100) + 100
    first = build_administration(first.calibration, first.steps[rows], 1, rows)
    second = build_administration(second.calibration, second.steps[kept], 2, np.flatnonzero(kept))
    no_scores = third.skills.assign(expected_share=np.nan, expected_low=np.nan, expected_high=np.nan)
    uncalibrated = replace(third, calibration=None, skills=no_scores, date=None)
    *_, missing, history = estimate_history([first, second, uncalibrated, third])
    assert np.isnan(missing.expected_share).all()
    own, truth = get_own_share(series[2]), series[2].share
    np.testing.assert_array_equal(history.expected_share[:100], own[:100])
    for part in (slice(100, 200), slice(200, None)):
        assert measure_rmse(history.expected_share[part], truth[part]) < measure_rmse(own[part], truth[part])


@pytest.mark.parametrize("prefix", ["s", "other"], ids=["same ids, other content", "other ids"])
def test_only_the_common_factor_carries_over_to_other_categories(prefix):
    rng = np.random.default_rng(1)
    general = rng.standard_normal((1500, 1))
    simulated = []
    for month, design in enumerate([build_blueprint_design(32, 4), build_blueprint_design(30, 5, prefix)], 1):
        traits = 0.7**0.5 * general + 0.3**0.5 * rng.standard_normal((1500, len(design.skills)))
        simulated.append(
            simulate_administration(rng, build_trait_calibration(rng, design, 0.7), traits, month)
        )
    history, share = list(estimate_history(each.administration for each in simulated))[1], simulated[1].share
    assert measure_rmse(history.expected_share, share) < 0.98 * measure_rmse(
        get_own_share(simulated[1]), share
    )
    assert 0.88 < measure_coverage(share, history.expected_low, history.expected_high) < 0.925


def test_a_student_who_jumps_is_not_held_back():
    rng = np.random.default_rng(2)
    before = draw_traits(rng, 1500, 0.8)
    jumpers = np.flatnonzero(before.mean(axis=1) < -0.8)[:60]
    after = before + 0.2 * draw_traits(rng, 1500, 0.8)
    after[jumpers] += 2.5
    calibration = build_trait_calibration(rng)
    first, second = (
        simulate_administration(rng, calibration, z, month) for month, z in ((1, before), (2, after))
    )
    history = list(estimate_history([first.administration, second.administration]))[1]
    assert (
        measure_coverage(
            *(part[jumpers] for part in (second.share, history.expected_low, history.expected_high))
        )
        > 0.75
    )


def test_an_abandoned_earlier_test_does_not_make_a_later_interval_miss(series):
    first, second = (each.administration for each in series[:2])
    blanks = (np.arange(1200) < 30)[:, None] & (np.arange(32) >= 12)
    first = build_administration(
        first.calibration, np.where(blanks, 0, first.steps).astype(np.int8), blanks=blanks
    )
    history = list(estimate_history([first, second]))[1]
    assert (
        measure_coverage(series[1].share[:30], history.expected_low[:30], history.expected_high[:30]) > 0.88
    )


@pytest.mark.parametrize("residual", [False, True])
def test_history_improves_discrete_skills(residual):
    rng = np.random.default_rng(3)
    calibration, values = build_discrete_calibration(rng, "fusion", draw_sd=0.02, residual=residual)
    model, design = calibration.model, calibration.design
    simulated = model.simulate(values, rng.standard_normal(1500), rng)
    pattern = simulated.pattern | design.encode_patterns(rng.random((1500, 4)) < 0.2)
    probabilities = model.compute_step_probabilities(
        values, pattern, simulated.latent.get("theta", np.zeros(1500))
    )
    steps = design.to_steps(design.to_points(rng.random(probabilities.shape) < probabilities))
    later, share = build_administration(calibration, steps, 2), design.compute_shares(probabilities)
    history = list(estimate_history([build_administration(calibration, simulated.answers.steps), later]))[1]
    own_rmse = measure_rmse(later.get_skill_column("expected_share"), share)
    assert measure_rmse(history.expected_share, share) < 0.96 * own_rmse
    assert measure_coverage(share, history.expected_low, history.expected_high) > 0.87
    assert measure_relative_accuracy(history.relative, share) > 0.9
