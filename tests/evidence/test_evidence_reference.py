"""Each statistic against a naive reference implementation."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax
from support.designs import compute_log_joint, make_design, simulate_model

from masterymap.evidence.comparison import estimate_loo
from masterymap.evidence.components import (
    compute_item_moments,
    compute_point_probabilities,
    resample_systematically,
)
from masterymap.evidence.dif import compute_mantel_haenszel
from masterymap.evidence.distractors import analyze_distractors
from masterymap.evidence.findings import adjust_holm
from masterymap.evidence.m2 import Perturbation, compute_m2
from masterymap.evidence.person_fit import compute_corrected_lz
from masterymap.evidence.posteriors import compute_component_posterior
from masterymap.evidence.rest_scores import assign_quantile_bins
from masterymap.evidence.subscores import compute_subscore_value
from masterymap.models.ability import ABILITY_NODES, AbilityScale


def create_rng():
    return np.random.default_rng(0)


def test_m2_equals_a_sum_over_every_answer_pattern():
    design = make_design(7, 2, two_point=2)
    model, values, simulated = simulate_model(design, 800, "dina")
    points = design.to_points(simulated.answers.steps)
    every = np.array(list(product(*(range(most + 1) for most in design.points))), np.int8)

    def compute_moments(rows):
        return np.column_stack([rows, *(rows[:, j] * rows[:, k] for j, k in combinations(range(7), 2))])

    def compute_probabilities(values):
        return np.exp(
            logsumexp(compute_log_joint(design.to_steps(every), model.list_components(values)), axis=1)
        )

    moved = values + 1e-7 * np.eye(len(values))
    expected = compute_probabilities(values) @ compute_moments(every)
    inverse = np.linalg.inv(np.cov(compute_moments(every).T, aweights=compute_probabilities(values), ddof=0))
    slopes = np.array(
        [(compute_probabilities(entry) @ compute_moments(every) - expected) / 1e-7 for entry in moved]
    ).T
    weight = (
        inverse - inverse @ slopes @ np.linalg.pinv(slopes.T @ inverse @ slopes, 1e-11) @ slopes.T @ inverse
    )
    residual, components = compute_moments(points).mean(axis=0) - expected, model.list_components(values)
    fitted = compute_m2(
        design,
        points,
        components,
        components,
        [Perturbation(model.list_components(entry)) for entry in moved],
        create_rng(),
    )
    assert fitted.m2 == pytest.approx(800 * residual @ weight @ residual, rel=1e-3)
    assert fitted.df == 28 - np.linalg.matrix_rank(slopes, 1e-6)
    frozen = compute_m2(design, points, components, components, (), create_rng())
    assert (frozen.m2, frozen.df) == pytest.approx((800 * residual @ inverse @ residual, 28))


def test_m2_keeps_its_distribution_in_booklets():
    design, rng = make_design(12, 3, two_point=3), create_rng()
    model, values, _ = simulate_model(design, 1)
    components, found = model.list_components(values), []
    for _ in range(150):
        points = design.to_points(model.simulate(values, rng.standard_normal(900), rng).answers.steps)
        points[np.arange(900)[:, None] % 3 == np.arange(12) // 4] = -1
        found.append(compute_m2(design, points, components, components, (), rng))
    table = pd.DataFrame(map(dict, found))
    assert table["m2"].mean() == pytest.approx(table["df"].mean(), rel=0.04)
    assert (table["p"] < 0.05).mean() < 0.11


def test_item_moments_follow_from_the_probabilities_of_points():
    design = make_design(3, 1, two_point=2)
    design.points[0] = 3
    right = create_rng().random((len(design.steps), 5))
    for item, (mean, variance) in enumerate(zip(*compute_item_moments(design, right), strict=True)):
        probabilities = compute_point_probabilities(right[design.step_item == item])
        earned = np.arange(len(probabilities))
        np.testing.assert_allclose([probabilities.sum(axis=0), mean], [np.ones(5), earned @ probabilities])
        np.testing.assert_allclose(variance, earned**2 @ probabilities - mean**2)


@pytest.mark.parametrize(("skills", "tolerance"), [(3, 1e-5), (10, 0.02)])
def test_posterior_means_without_an_item_equal_those_that_never_saw_it(skills, tolerance):
    design = make_design(20, skills)
    model, values, simulated = simulate_model(design, 200)
    components, steps = model.list_components(values), simulated.answers.steps
    held = design.decode_patterns(components.pattern)
    expected = softmax(compute_log_joint(np.where(np.arange(20) == 0, -1, steps), components), axis=1) @ held
    found = compute_component_posterior(design, components, steps, create_rng()).compute_mean_without_item(
        compute_point_probabilities(components.probabilities[:1]), steps[:, 0], held
    )
    assert np.abs(found - expected).mean() < tolerance


def test_loo_is_the_harmonic_mean_of_each_students_likelihood():
    model, values, simulated = simulate_model(make_design(10, 2), 50)
    draws, steps = values * create_rng().uniform(0.97, 1.03, (60, len(values))), simulated.answers.steps
    each = np.array(
        [logsumexp(compute_log_joint(steps, model.list_components(entry)), axis=1) for entry in draws]
    )
    expected = -np.log(np.exp(-each).mean(axis=0))
    np.testing.assert_allclose(estimate_loo(model, draws, steps, np.arange(50)).values, expected, atol=5e-3)


def test_prmse_follows_habermans_formulas():
    design = make_design(18, 3, two_point=3)
    points = design.to_points(simulate_model(design, 700)[2].answers.steps)
    found, total = compute_subscore_value(design, points), points.sum(axis=1)

    def compute_alpha(columns):
        count = columns.shape[1]
        return count / (count - 1) * (1 - columns.var(axis=0).sum() / columns.sum(axis=1).var())

    assert found.reliability == pytest.approx(compute_alpha(points), rel=1e-5)
    for skill, own in zip(design.skills, design.q.T == 1, strict=True):
        part, reliability = points[:, own].sum(axis=1), compute_alpha(points[:, own])
        true_with_total = np.cov(part, total, ddof=0)[0, 1] - (1 - reliability) * part.var()
        from_total = true_with_total**2 / (reliability * part.var() * total.var())
        actual = found.skills[skill]
        assert (actual.prmse, actual.prmse_total) == pytest.approx((reliability, from_total), rel=1e-5)


def test_mantel_haenszel_follows_the_two_by_two_formulas():
    reference, focal = create_rng().integers(1, 40, (2, 6, 2)).astype(float)
    (b, a), (d, c) = reference.T, focal.T
    n = a + b + c + d
    variance = (a + b) * (c + d) * (a + c) * (b + d) / (n**2 * (n - 1))
    z = (c - (c + d) * (a + c) / n).sum() / np.sqrt(variance.sum())
    delta = -2.35 * np.log((a * d / n).sum() / (b * c / n).sum())
    assert compute_mantel_haenszel(reference, focal) == pytest.approx((delta, z))


def test_lz_is_snijders_statistic_at_the_likeliest_ability():
    rng = create_rng()
    ability = AbilityScale(rng.uniform(0.8, 2, 25), rng.normal(size=25), np.full(25, 0.15))
    steps = (rng.random((40, 25)) < ability.compute_probabilities(rng.normal(size=40)).T).astype(np.int8)

    def compute_terms(theta):
        right, above = ability.compute_probabilities(np.array([theta, theta + 1e-6])).T
        return right, (above - right) / 1e-6 / (right * (1 - right)), np.log(right / (1 - right))

    for answers in steps:
        theta = brentq(lambda t, x=answers: (x - compute_terms(t)[0]) @ compute_terms(t)[1] - t, -4, 4)
        right, r, w = compute_terms(theta)
        spread = right * (1 - right)
        c = (spread * r) @ w / ((spread * r) @ r)
        expected = ((answers - right) @ w - c * theta) / np.sqrt(spread @ (w - c * r) ** 2)
        node = np.abs(ABILITY_NODES - theta).argmin()
        assert compute_corrected_lz(answers[None], ability, np.array([node]))[0] == pytest.approx(
            expected, abs=0.2
        )


def test_distractor_tables_find_a_wrong_key():
    design, rng = make_design(12, 2), create_rng()
    points = simulate_model(design, 800)[2].answers.steps.copy()
    options = np.where(points == 1, "A", rng.choice(list("BCD"), points.shape))
    points[:, 4] = options[:, 4] == "B"
    tables = analyze_distractors(design, points, pd.DataFrame(options, columns=design.items), {}).items
    outranking = [(item, entry.option) for item in tables for entry in tables[item] if entry.outranks_key]
    assert outranking == [("q5", "A")]
    assert [entry.share for entry in tables["q1"]] == pytest.approx(
        [(options[:, 0] == x).mean() for x in "ABCD"]
    )
    assert [entry.key for entry in tables["q5"]] == [False, True, False, False]


def test_holm_by_hand():
    np.testing.assert_allclose(adjust_holm(np.array([0.04, np.nan, 0.01, 0.03])), [0.06, np.nan, 0.03, 0.06])


@given(arrays(float, (3, 6), elements=st.floats(0.01, 1)), st.integers(1, 50))
def test_systematic_draws_are_within_one_of_their_share(weights, count):
    for row, drawn in zip(weights, resample_systematically(weights, count, create_rng()), strict=True):
        assert np.abs(np.bincount(drawn, minlength=6) - count * row / row.sum()).max() < 1 + 1e-9


@given(st.lists(st.integers(0, 6), min_size=1, max_size=60), st.integers(1, 8))
def test_bins_rise_with_the_score_and_none_is_empty(scores, count):
    scores = np.sort(scores).astype(float)
    band = assign_quantile_bins(scores, count)
    assert (np.diff(band) >= 0).all() and np.bincount(band).all() and band.max() < count
    assert not np.diff(band)[np.diff(scores) == 0].any()


def test_distractor_tables_list_unchosen_options_and_no_typed_answer():
    design, rng = make_design(12, 2), create_rng()
    points = simulate_model(design, 400)[2].answers.steps.copy()
    points[:, 1] = 0
    options = np.where(points == 1, "A", rng.choice(list("BCD"), points.shape)).astype(object)
    options[options[:, 0] == "C", 0] = "B"
    options[points[:, 2] == 0, 2] = "Villarreal"
    tables = analyze_distractors(
        design, points, pd.DataFrame(options, columns=design.items), {"q2": "A"}
    ).items
    assert [(row.option, row.students > 0) for row in tables["q1"]] == [
        ("A", True),
        ("B", True),
        ("C", False),
        ("D", True),
    ]
    assert (tables["q2"][0].option, tables["q2"][0].key, tables["q2"][0].share) == ("A", True, 0)
    assert [row.option for row in tables["q3"]] == ["A", "B", "C", "D", "Other"]


def test_loo_from_a_subsample_is_near_loo_from_every_student():
    model, values, simulated = simulate_model(make_design(10, 2), 600)
    draws, steps = values * create_rng().uniform(0.98, 1.02, (60, len(values))), simulated.answers.steps
    expected = estimate_loo(model, draws, steps, np.arange(600)).values.sum()
    assert estimate_loo(model, draws, steps, np.arange(0, 600, 4)).values.sum() == pytest.approx(
        expected, abs=2
    )
