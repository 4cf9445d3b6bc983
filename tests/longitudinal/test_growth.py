from dataclasses import replace

import numpy as np
import pytest
from support.designs import make_design
from support.longitudinal import build_administration, draw_traits, simulate_administration, simulate_growth
from support.scoring import (
    build_discrete_calibration,
    build_trait_calibration,
    measure_coverage,
    measure_rmse,
)

from masterymap.longitudinal.growth import estimate_growth


def measure_shown_share(growth, rows=slice(None)):
    return 1 - measure_coverage(0, growth.change_low[rows], growth.change_high[rows])


@pytest.mark.parametrize("options", [{}, {"start": -0.7, "design": make_design(32, 4, two_point=4)}])
def test_growth_intervals_cover_and_the_mean_is_unbiased(options):
    before, after = simulate_growth(np.random.default_rng(0), 2000, **options)
    growth, truth = estimate_growth(before.administration, after.administration), after.share - before.share
    assert 0.87 < measure_coverage(truth, growth.change_low, growth.change_high) < 0.93
    assert abs(np.mean(growth.change - truth)) < 0.006
    most = np.argsort((after.traits - before.traits).mean(axis=1))[-400:]
    assert (
        abs(np.mean((growth.unshrunk_change - truth)[most])) < 0.012 < np.mean((truth - growth.change)[most])
    )


def test_few_students_show_a_change_where_there_is_none():
    before, after = simulate_growth(np.random.default_rng(1), 1000, mean=0, general_sd=0, skill_sd=0)
    assert measure_shown_share(estimate_growth(before.administration, after.administration)) < 0.02


def test_a_harder_linked_form_is_not_a_loss():
    rng = np.random.default_rng(2)
    traits, easier = draw_traits(rng, 1000, 0.8), build_trait_calibration(rng)
    draws = easier.draws.copy()
    draws[:, 32:64] -= 1
    before = simulate_administration(rng, easier, traits, 1)
    after = simulate_administration(rng, replace(easier, draws=draws), traits, 2)
    growth = estimate_growth(before.administration, after.administration)
    assert np.mean(after.share - before.share) < -0.1
    assert abs(growth.change.mean()) < 0.01 and abs(growth.unshrunk_change.mean()) < 0.01


def test_only_students_and_skills_tested_both_times_have_a_change():
    before, after = (each.administration for each in simulate_growth(np.random.default_rng(3), 40))
    steps = after.steps[:9:-1].copy()
    steps[0, after.calibration.design.q[:, 2] == 1] = -1
    growth = estimate_growth(before, build_administration(after.calibration, steps, 2, np.arange(39, 9, -1)))
    assert growth.student_index.tolist() == list(range(10, 40))
    assert np.argwhere(np.isnan(growth.change)).tolist() == [[29, 2]]
    strangers = replace(after, student_index=after.student_index + 40)
    assert estimate_growth(before, strangers).change.shape == (0, 4)


def test_an_abandoned_first_test_is_not_growth():
    before, after = simulate_growth(np.random.default_rng(4), 400, mean=0, general_sd=0.3)
    blanks = (np.arange(400) < 40)[:, None] & (np.arange(32) >= 8)
    steps = np.where(blanks, 0, before.administration.steps).astype(np.int8)
    abandoned = build_administration(before.administration.calibration, steps, blanks=blanks)
    assert measure_shown_share(estimate_growth(abandoned, after.administration), slice(40)) < 0.1


@pytest.mark.parametrize("learning_rate", [0, 0.5])
def test_discrete_skills_show_who_learned_what(learning_rate):
    rng = np.random.default_rng(5)
    calibration, values = build_discrete_calibration(rng, design=make_design(32, 4), draw_sd=0.02)
    model, design = calibration.model, calibration.design
    before = model.simulate(values, rng.standard_normal(1000), rng).pattern
    after = before | design.encode_patterns(rng.random((1000, 4)) < learning_rate)
    probabilities = [
        model.compute_step_probabilities(values, pattern, np.zeros(1000)) for pattern in (before, after)
    ]
    earlier, later = (
        build_administration(calibration, (rng.random(each.shape) < each).astype(np.int8))
        for each in probabilities
    )
    growth = estimate_growth(earlier, later)
    truth = design.compute_shares(probabilities[1]) - design.compute_shares(probabilities[0])
    assert measure_coverage(truth, growth.change_low, growth.change_high) > 0.88
    plain = later.get_skill_column("expected_share") - earlier.get_skill_column("expected_share")
    assert measure_rmse(growth.change, truth) < measure_rmse(plain, truth)
    assert measure_shown_share(growth, before == after) < 0.03
    learned = design.decode_patterns(after & ~before)
    assert not learning_rate or (growth.change_low[learned] > 0).mean() > 0.3
