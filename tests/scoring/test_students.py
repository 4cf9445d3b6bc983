from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.assessments import run_stages, write_assessment
from support.designs import convert_to_frames, make_design, pivot_by_student, simulate_model
from support.scoring import (
    build_blueprint_design,
    build_discrete_calibration,
    build_trait_calibration,
    get_column,
    score,
)

import masterymap
from masterymap.config.fit import ScoreSettings
from masterymap.models.ability import AbilityScale
from masterymap.models.design import ResponseMatrix
from masterymap.schemas.scores import RELATIVE_LABELS
from masterymap.scoring import rule_space
from masterymap.scoring.ability import compute_percentiles, estimate_ability
from masterymap.scoring.claims import classify_status
from masterymap.scoring.next_skill import NO_SKILL, select_next_skill
from masterymap.scoring.raw_scores import ItemCredit, compute_raw_scores


def draw_ability_scale(rng, steps):
    return AbilityScale(rng.uniform(0.3, 3, steps), rng.normal(size=steps), rng.uniform(0, 0.3, steps))


@given(st.integers(0, 999))
def test_ability_falls_after_a_wrong_answer_and_rises_after_a_right_one(seed):
    rng = np.random.default_rng(seed)
    steps = np.tile(rng.integers(-1, 2, 15, dtype=np.int8), (3, 1))
    steps[:, rng.integers(15)] = [0, -1, 1]
    wrong, before, right = estimate_ability(draw_ability_scale(rng, 15), steps)[0]
    assert wrong < before < right


def test_points_count_steps_and_only_the_items_presented():
    calibration, _ = build_discrete_calibration(
        np.random.default_rng(0), design=make_design(4, 2, two_point=2)
    )
    steps = calibration.design.to_steps(np.array([[2, 0, 1, -1], [-1, 1, 0, -1]], np.int8))
    students = score(replace(calibration, skills_add_value=False), ResponseMatrix(steps)).students
    assert students["points"].tolist() == [3, 1] and students["points_possible"].tolist() == [5, 3]
    assert students.eval("points_low <= points <= points_high <= points_possible").all()


def test_points_do_not_overflow():
    calibration = build_trait_calibration(np.random.default_rng(0))
    scores = score(calibration, ResponseMatrix(np.ones((20, 32), np.int8)))
    for table in (scores.skills, scores.students):
        assert (100 * table["points"] * table["points_possible"] * 100).min() >= 640_000
        assert table["points"].dtype == table["points_possible"].dtype == np.int64


def test_fractional_credit_replaces_the_steps_of_its_items():
    design = make_design(3, 1)
    credit = ItemCredit(np.array([1, 2.5, 1]), np.array([1]), np.array([[1.25], [np.nan]]))
    steps = np.array([[1, 1, 0], [1, -1, 1]], np.int8)
    scores = compute_raw_scores(design, steps, design.q != 0, credit)
    assert scores.points.ravel().tolist() == [2.25, 2] and scores.possible.ravel().tolist() == [4.5, 2]


def test_percentiles_follow_a_bimodal_calibration_group():
    rng = np.random.default_rng(0)
    calibration = build_trait_calibration(rng)
    general = np.where(rng.random(2000) < 0.8, 0.7, -2.0) + 0.3 * rng.standard_normal(2000)
    responses = calibration.model.simulate(calibration.draws[0], general, rng).answers
    students = score(calibration, responses, is_calibration_group=True).students
    below = 100 * (students["theta"].rank(method="min") - 1) / len(students)
    assert (students["percentile"] - below).abs().max() < 1
    assert students.eval("percentile_low <= percentile <= percentile_high").all()


def test_tied_students_scored_higher_than_those_below_the_tie_only():
    quantiles = np.quantile(np.append(np.linspace(-2, 1, 700), np.full(300, 1.5)), np.linspace(0, 1, 201))
    np.testing.assert_allclose(compute_percentiles(quantiles, np.array([-3, 1.5, 2])), [0, 70, 100], atol=0.5)


def select_for_student(design, p_mastery, eligible=(1, 1, 1), relative=(-1, -1, -1)):
    """The next skill of one student, whose margin over the cut follows `p_mastery`."""
    p_mastery = np.array([p_mastery])
    status = classify_status(p_mastery, np.ones((1, 3), bool), ScoreSettings())
    return select_next_skill(
        design, status, np.array([relative]), p_mastery, p_mastery, np.array([eligible], bool)
    )[0]


@pytest.mark.parametrize(
    ("p_mastery", "eligible", "expected"),
    [
        ([0.9, 0.9, 0.9], [1, 1, 1], NO_SKILL),
        ([0.1, 0.09, 0.05], [1, 1, 1], 0),
        ([0.3, 0.1, 0.9], [1, 1, 1], 0),
        ([0.9, 0.02, 0.15], [1, 1, 1], 2),
        ([0.7, 0.1, 0.6], [1, 1, 1], 1),
        ([0.9, 0.7, 0.4], [1, 1, 1], 2),
        ([0.9, 0.9, 0.1], [1, 1, 0], NO_SKILL),
        ([0.01, 0.01, 0.19], [1, 1, 0], 0),
    ],
)
def test_the_next_skill_respects_prerequisites_and_eligibility(p_mastery, eligible, expected):
    design = replace(build_blueprint_design(9, 3), prerequisites=((0, 1),))
    assert select_for_student(design, p_mastery, eligible) == expected


def test_a_relative_weakness_comes_before_a_nearer_skill():
    weakness = RELATIVE_LABELS.index("weakness")
    assert (
        select_for_student(build_blueprint_design(9, 3), [0.15, 0.01, 0.1], relative=(-1, weakness, -1)) == 1
    )


def test_a_skill_that_the_others_items_need_comes_first():
    design = build_blueprint_design(12, 3)
    design.q[:, 0] = 1
    assert select_for_student(design, [0.01, 0.18, 0.15]) == 0
    assert select_for_student(design, [0.9, 0.18, 0.15]) == 1


def test_an_unidentified_or_barely_measured_skill_is_never_next():
    calibration = build_trait_calibration(np.random.default_rng(0))
    steps = np.where(calibration.design.q[:, :2].any(axis=1), 0, 1).astype(np.int8)[None]
    steps[0, np.flatnonzero(calibration.design.q[:, 1])[2:]] = -1
    scores = score(calibration, ResponseMatrix(steps), identified=np.array([False, True, True, True]))
    assert get_column(scores, "status")[0, 0] == "not_yet"
    assert not scores.students["next_skill"].isin(["s1", "s2"]).any()


def test_patterns_with_the_same_ideal_answers_are_one_state():
    design = make_design(2, 2)
    design.q[:] = [[1, 0], [1, 1]]
    states = rule_space.list_knowledge_states(design)
    assert states.pattern_state.tolist() == [0, 1, 0, 2] and states.skills.tolist() == [0, 1, 3]


def test_zeta_is_near_standard_under_the_model_and_large_for_a_reversed_pattern():
    rng = np.random.default_rng(0)
    ability = draw_ability_scale(rng, 40)._replace(c=np.zeros(40), a=np.ones(40))
    steps = (rng.random((3000, 40)) < ability.compute_probabilities(rng.normal(size=3000)).T).astype(np.int8)
    zeta = rule_space.compute_coordinates(ability, steps).zeta
    assert abs(zeta.mean()) < 0.1 and 0.9 < zeta.std() < 1.1
    assert rule_space.compute_coordinates(ability, (ability.b > 0)[None].astype(np.int8)).zeta > 4


def test_the_bug_distribution_counts_independent_slips():
    slips, expected = np.array([0.1, 0.25, 0.4]), np.zeros(4)
    for slipped in product([False, True], repeat=3):
        expected[sum(slipped)] += np.where(slipped, slips, 1 - slips).prod()
    np.testing.assert_allclose(rule_space.compute_bug_distribution(slips), expected)


def test_rule_space_classifications_are_right_as_often_as_they_claim():
    design = make_design(24, 3, two_point=2)
    simulated = simulate_model(design, 1200, "dina")[2]
    responses, qmatrix = convert_to_frames(design, simulated.answers.steps)
    responses.iloc[::2, -4:] = np.nan
    status = pivot_by_student(masterymap.fit(responses, qmatrix, "rule-space").score(responses), "status")
    truth = design.decode_patterns(simulated.pattern)
    assert truth[status == "mastered"].mean() > 0.9 and truth[status == "not_yet"].mean() < 0.1
    assert (status != "unclear").mean() > 0.4


def test_rule_space_rates_keep_the_differences_between_schools(tmp_path):
    design, school = make_design(24, 3), np.arange(1500) // 100
    model, values, _ = simulate_model(design, 1, "dina")
    rng = np.random.default_rng(1)
    simulated = model.simulate(values, (school - 7) / 9 + 0.88 * rng.standard_normal(len(school)), rng)
    paths = write_assessment(tmp_path, design, simulated.answers.steps)
    students = pd.read_parquet(paths.students).assign(school_id=[f"{each:02}" for each in school])
    students.to_parquet(paths.students)
    run_stages(paths, "rule-space")
    rates = pd.read_parquet(paths.school_rates).pivot(index="school_id", columns="skill", values="rate")
    truth = pd.DataFrame(design.decode_patterns(simulated.pattern)).groupby(school).mean()
    assert np.sqrt(np.mean((rates.to_numpy() - truth.to_numpy()) ** 2)) < 0.025
