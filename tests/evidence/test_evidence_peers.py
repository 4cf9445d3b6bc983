"""The statistics on ECPE, against GDINA 2.9.12's at the same maximum of the likelihood."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from support.designs import read_public_data
from support.faults import calibrate_at_maximum

from masterymap.evidence.accuracy import compute_profile_accuracy, compute_skill_accuracy
from masterymap.evidence.evaluator import create_model_checks
from masterymap.evidence.pvaf import PvafEstimator
from masterymap.fitting.frames import build_design, build_responses


@cache
def create_ecpe_checks(shared, name):
    responses, qmatrix = read_public_data(shared, "ecpe")
    design = build_design(responses, qmatrix)
    steps = build_responses(design, responses).steps
    return create_model_checks(calibrate_at_maximum(design, steps, name), steps)


@pytest.mark.parametrize(("name", "file"), [("dina", "dina"), ("rrum", "rrum"), ("gdina", "gdina_mono")])
def test_fit_and_accuracy_match(shared, name, file):
    checks = create_ecpe_checks(shared, name)
    expected = json.loads((shared / f"reference/ecpe/{file}_summary.json").read_text())
    actual = checks.compute_m2()
    assert actual.df == expected["M2_df"] and actual.m2 == pytest.approx(expected["M2"], abs=0.5)
    rmsea = [getattr(actual, key) for key in ("rmsea2", "rmsea2_low", "rmsea2_high")]
    assert rmsea == pytest.approx([expected["RMSEA2"], *expected["RMSEA2_CI90"]], abs=5e-5)
    assert checks.check_pairs().srmsr == pytest.approx(expected["SRMSR"], abs=5e-5)
    assert compute_profile_accuracy(checks.posterior).accuracy == pytest.approx(
        expected["accuracy_pattern_MAP"], abs=0.002
    )
    # GDINA calls each skill as the likeliest whole pattern has it. A call on each alone can only do better.
    p_mastery, (patterns, weights) = checks.posterior.p_mastery, checks.posterior.sum_by_pattern()
    calls = checks.design.decode_patterns(patterns[weights.argmax(axis=1)])
    for p, call, accuracy in zip(p_mastery.T, calls.T, expected["accuracy_attribute"].values(), strict=True):
        by_pattern, by_skill = (compute_skill_accuracy(p, entry, entry).accuracy for entry in (call, p > 0.5))
        assert by_pattern == pytest.approx(accuracy, abs=0.002) and by_skill >= by_pattern


def test_pvaf_is_near_that_of_the_unconstrained_model(shared):
    checks = create_ecpe_checks(shared, "gdina")
    expected = pd.read_csv(shared / "reference/ecpe/pvaf.csv", index_col=0)
    pvaf = PvafEstimator(checks.points, checks.posterior)
    actual = [
        [pvaf.compute_pvaf(j, np.flatnonzero([bit == "1" for bit in q[1:]])) for j in range(28)]
        for q in expected.index
    ]
    gaps = np.abs(actual - expected.to_numpy())
    # The two fits differ most on E1, where the unconstrained chance falls as a skill is gained.
    assert gaps.mean() < 0.015 and gaps[:, 1:].max() < 0.06


def test_the_skills_suggested_are_those_of_the_pvaf_rule(shared):
    checks = create_ecpe_checks(shared, "rrum")
    expected = pd.read_csv(shared / "reference/ecpe/pvaf_suggested_q_eps095.csv", index_col=0).iloc[:, :3]
    added = expected.stack()[(expected.to_numpy() > checks.design.q).ravel()].index
    actual = [
        (row.item_id, row.skill) for row in checks.validate_qmatrix().suggestions if row.action == "add"
    ]
    assert actual == list(added)
