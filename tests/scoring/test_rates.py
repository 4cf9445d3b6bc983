import numpy as np
import pandas as pd
import pytest
from scipy.linalg import block_diag
from scipy.special import softmax
from scipy.stats import binom
from support.designs import make_design
from support.schools import (
    compute_enumerated_posterior,
    compute_pooled_rates,
    compute_trait_posterior,
    join_true_rates,
    measure_rate_accuracy,
    simulate_district,
)

from masterymap.inference.fluency.engine import FluencyEngine
from masterymap.inference.gibbs.engine import GibbsEngine
from masterymap.models.base import ModelSpecification
from masterymap.models.design import ResponseMatrix
from masterymap.models.registry import build_model
from masterymap.numerics.quasirandom import generate_normal_points
from masterymap.scoring.rates import build_rates_table, tree
from masterymap.scoring.rates.intervals import compute_rate_interval
from masterymap.scoring.rates.pattern_sums import PatternDistribution, PatternPosteriors, compute_group_sums
from masterymap.scoring.rates.trait_model import TraitRateModel


def simulate_rates(seed, **settings):
    district = simulate_district(seed, **settings)
    posterior = (compute_trait_posterior if settings.get("continuous") else compute_enumerated_posterior)(
        district
    )
    return join_true_rates(district, posterior, compute_pooled_rates(district, posterior))


def select_level(rates, level):
    return rates[rates.level == level]


@pytest.fixture(scope="module")
def small_district():
    district = simulate_district(3, schools=6, size=40)
    return district, compute_enumerated_posterior(district)


def test_group_sums_match_a_reference_implementation():
    rng = np.random.default_rng(0)
    patterns = np.arange(8, dtype=np.uint32)
    bits = patterns[:, None] >> np.arange(3) & 1
    weights = rng.dirichlet(np.ones(8), 30).astype(np.float32)
    shares = rng.dirichlet(np.ones(8)).astype(np.float32)
    tested, group, effect = rng.random((30, 3)) < 0.7, np.arange(30) % 2, rng.normal(size=(2, 3))
    posteriors = PatternPosteriors(patterns[None], weights, weights @ bits, tested)
    sums = compute_group_sums(posteriors, PatternDistribution(patterns, shares), group, effect, True, 1)

    def compute_means(weights, effect):
        tilted = weights * np.exp(bits @ effect)
        return tilted @ bits / tilted.sum(axis=-1, keepdims=True)

    for g in range(2):
        own, seen = weights[group == g], tested[group == g]
        mean = compute_means(own, effect[g])
        score = mean - compute_means(shares, effect[g])
        slopes = [
            ((compute_means(own, effect[g] + 1e-6 * unit) - mean) * seen).sum(axis=0) / 1e-6
            for unit in np.eye(3)
        ]
        expected = (
            score.sum(axis=0),
            score.T @ score,
            (mean * seen).sum(axis=0),
            (mean * (1 - mean) * seen).sum(axis=0),
            np.transpose(slopes),
        )
        for actual, reference in zip(sums, expected, strict=True):
            np.testing.assert_allclose(actual[g], reference, atol=1e-4)


def test_the_tree_gives_the_posterior_of_one_large_normal_model():
    rng = np.random.default_rng(1)
    parents = [np.zeros(2, int), np.array([0, 0, 1, 1, 1])]
    roots = rng.normal(size=(7, 3, 3))
    top, bottom, *information = roots @ roots.mT
    linear, response = rng.normal(size=(5, 3)), rng.normal(size=(5, 3, 3))
    levels = tree.solve_tree(parents, [top, bottom], np.array(information), linear)
    variances = tree.compute_total_variances(parents, levels, response, np.zeros((5, 3)))

    prior = np.kron(parents[1][:, None] == parents[1], top) + np.kron(np.eye(5), bottom)
    covariance = np.linalg.inv(np.linalg.inv(prior) + block_diag(*information))
    np.testing.assert_allclose(levels[1].mean.ravel(), covariance @ linear.ravel())
    for node in range(2):
        total = np.hstack(response * (parents[1] == node)[:, None, None])
        np.testing.assert_allclose(variances[0][node], np.diag(total @ covariance @ total.T))


@pytest.mark.parametrize("n", [1, 2, 5, 20, 80, 1000])
def test_intervals_hold_about_nine_tenths_of_a_binomial_count(n):
    p = np.linspace(0.01, 0.99, 99)
    rate, low, high = compute_rate_interval(np.full(99, n), n * p, n * p * (1 - p), np.zeros(99))
    coverage = binom.cdf(np.floor(n * high + 1e-9), n, p) - binom.cdf(np.ceil(n * low - 1e-9) - 1, n, p)
    assert ((low >= 0) & (low <= rate) & (rate <= high) & (high <= 1)).all()
    assert coverage.min() > 0.87
    assert coverage.mean() < 0.93 or n < 80


def test_real_differences_between_schools_are_kept():
    rates = simulate_rates(1, skills=5, items=20, spread=1.25)
    schools = measure_rate_accuracy(select_level(rates, "school"))
    assert schools["slope"] > 0.93
    assert schools["ratio"] <= 0.75
    for level in ("school", "class", "school_group"):
        assert 0.87 <= measure_rate_accuracy(select_level(rates, level))["coverage"] <= 0.96


def test_schools_that_do_not_differ_are_not_made_to():
    assert measure_rate_accuracy(select_level(simulate_rates(2, spread=0), "school"))["ratio"] < 1.03


@pytest.mark.parametrize(
    ("settings", "level", "repeats"),
    [
        ({"schools": 1}, "school", 30),
        ({"schools": 40, "size": 12, "class_size": 3}, "class", 1),
        ({"schools": 100, "items": 48, "missing": 0.8}, "school", 5),
        ({"schools": 3, "size": 30, "shift": -0.8}, "all", 30),
    ],
    ids=["one school", "tiny classes", "booklets", "unlike the calibration group"],
)
def test_intervals_cover(settings, level, repeats):
    found = measure_rate_accuracy(
        select_level(pd.concat([simulate_rates(seed, **settings) for seed in range(repeats)]), level)
    )
    assert found["coverage"] >= 0.87
    assert found["ratio"] < 1.02


def test_twenty_skills_work_from_sampled_patterns():
    district = simulate_district(4, schools=40, skills=20, items=60, spread=1.25)
    posterior = GibbsEngine.compute_student_posterior(
        district.model, district.values[None], ResponseMatrix(district.steps), 1
    )
    found = measure_rate_accuracy(
        select_level(
            join_true_rates(district, posterior, compute_pooled_rates(district, posterior)), "school"
        )
    )
    assert found["ratio"] < 0.8
    assert 0.87 <= found["coverage"] <= 0.96


def test_every_level_adds_up_to_the_whole(small_district):
    rates = compute_pooled_rates(*small_district)
    masters = (rates.rate * rates.n).groupby([rates.level, rates.skill]).sum().unstack()
    assert len(masters) == 6
    np.testing.assert_allclose(masters, np.tile(masters.loc["all"], (6, 1)), rtol=1e-4)


def test_neither_threads_nor_the_order_of_students_matters(small_district):
    district, posterior = small_district
    rates = compute_pooled_rates(district, posterior)
    pd.testing.assert_frame_equal(
        compute_pooled_rates(district, posterior, threads=3), rates, check_exact=True
    )
    backward = district._replace(students=district.students[::-1], steps=district.steps[::-1])
    pd.testing.assert_frame_equal(
        compute_pooled_rates(backward, compute_enumerated_posterior(backward)), rates, atol=1e-5
    )


def test_students_without_a_class_or_group_count_in_their_school(small_district):
    district, posterior = small_district
    students = district.students.drop(columns="district_id")
    students.loc[:9, ["class_id", "poor"]] = None
    rates = compute_pooled_rates(district._replace(students=students), posterior).query(
        "skill == 's0' and school_id == '0'"
    )
    assert rates.groupby("level").n.sum().to_dict() == {
        "school": 40,
        "class": 30,
        "no_class": 10,
        "school_group": 30,
    }


def test_a_skill_that_nobody_saw_has_no_rate(small_district):
    district, _ = small_district
    steps = district.steps.copy()
    steps[:40, district.model.design.step_q[:, 0]] = -1
    district = district._replace(steps=steps)
    rates = select_level(compute_pooled_rates(district, compute_enumerated_posterior(district)), "school")
    unseen = (rates.school_id == "0") & (rates.skill == "s0")
    assert (rates.n == 0).equals(unseen.astype(bool))
    assert rates[["rate", "low", "high"]].isna().all(axis=1).equals(unseen.astype(bool))


def test_an_unsure_calibration_widens_the_interval(small_district):
    (model, values, students, *_), posterior = small_district
    draws = np.tile(values, (2, 1))
    draws[:, model.names.index("prevalence[s0]")] += [-0.1, 0.1]
    sure, unsure = (
        select_level(
            build_rates_table(model, some, 500, posterior, small_district[0].tested, students, []), "all"
        )
        .eval("high - low")
        .to_numpy()
        for some in (values[None], draws)
    )
    assert unsure[0] > 0.25 > 2 * sure[0]
    np.testing.assert_allclose(unsure[1:], sure[1:])


def test_fluent_rates_are_pooled_and_never_pass_mastery():
    rng = np.random.default_rng(0)
    model = build_model(ModelSpecification("fluency-1"), make_design(18, 3))
    values, school = model.draw_example_values(rng), np.arange(2000) // 50
    answers, _, latent = model.simulate(
        values, 0.5 * rng.normal(size=40)[school] + 0.866 * rng.normal(size=2000), rng
    )
    posterior = FluencyEngine.compute_student_posterior(model, values[None], answers, 1)
    students = pd.DataFrame({"school_id": [f"{number:02}" for number in school]})
    rates = select_level(
        build_rates_table(model, values[None], 2000, posterior, np.ones((2000, 3), bool), students, []),
        "school",
    )
    fluent, mastery = (rates[rates.measure == measure] for measure in ("fluent", "mastery"))
    truth, plain = (
        each.reshape(40, 50, 3).mean(axis=1).ravel() for each in (latent["fluent"], posterior.p_fluent)
    )
    assert (fluent.rate.to_numpy() <= mastery.rate.to_numpy()).all()
    assert fluent.low.le(truth + 1e-9).mul(fluent.high.ge(truth - 1e-9)).mean() >= 0.87
    assert np.std(fluent.rate - truth) < np.std(plain - truth)


@pytest.mark.parametrize("qmatrix", ["blueprint", "expert"])
def test_continuous_skills_keep_the_differences_between_schools(qmatrix):
    rates = simulate_rates(1, items=32, continuous=qmatrix)
    schools = measure_rate_accuracy(select_level(rates, "school"))
    assert schools["slope"] > 0.93
    assert schools["ratio"] < 0.9
    for level in ("school", "class", "school_group", "district_group"):
        assert 0.87 <= measure_rate_accuracy(select_level(rates, level))["coverage"] <= 0.97
    masters = (rates.rate * rates.n).groupby([rates.level, rates.skill]).sum().unstack()
    np.testing.assert_allclose(masters, np.tile(masters.loc["all"], (len(masters), 1)), rtol=1e-3)


def test_continuous_rates_follow_a_group_that_is_unlike_the_calibration_group():
    runs = [
        simulate_rates(seed, schools=3, size=30, shift=-0.8, continuous="blueprint") for seed in range(12)
    ]
    accuracy = measure_rate_accuracy(select_level(pd.concat(runs), "all"))
    assert accuracy["coverage"] >= 0.87
    assert accuracy["ratio"] < 0.9


def test_trait_sums_match_rescoring_under_the_shifted_prior():
    district = simulate_district(5, schools=2, size=300, items=32, continuous="blueprint")
    model, values, _, steps, _ = district
    parameters, school = model.get_parameters(values), np.arange(600) // 300
    between, effects = 0.2 * parameters.covariance, np.array([[0.5, 0.4, 0.6, 0.5], [-0.3, -0.3, 0.0, -0.2]])
    rate_model = TraitRateModel(model, values[None], compute_trait_posterior(district), district.tested)
    sums = rate_model.remove_between_covariance(between, 1).compute_sums(school, effects, True, 1)

    within = parameters.covariance - between
    traits = generate_normal_points(4096, 4) @ np.linalg.cholesky(within).T
    for index, effect in enumerate(effects):
        probabilities, own = parameters.compute_probabilities(traits + effect), steps[school == index]
        weights = softmax(own @ np.log(probabilities.T) + (1 - own) @ np.log1p(-probabilities.T), axis=1)
        masters = (weights @ (model.design.compute_shares(probabilities) >= model.cut)).sum(axis=0)
        np.testing.assert_allclose(sums.masters[index] / 300, masters / 300, atol=0.012)
        mean_deviation = (weights @ traits).mean(axis=0)
        np.testing.assert_allclose(sums.score[index] @ within / 300, mean_deviation, atol=0.025)
