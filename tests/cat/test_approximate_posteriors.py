"""The posteriors of continuous skills and of many discrete ones, against exact values and the truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import cat_reference as reference
from support.banks import build_calibration

from masterymap import AdaptiveTest
from masterymap.cat.bank import ItemBank
from masterymap.cat.posteriors.factorized import FactorizedSkillModel
from masterymap.cat.study import run_replay, run_simulation
from masterymap.config.cat import STRATEGIES, CatSettings


def measure_errors(bank, components, points, length):
    """The differences from the exact probabilities of mastery over `components`, after every response."""
    test, errors = AdaptiveTest(bank, length, "random"), []
    outcomes = [reference.compute_outcomes(bank, components.probabilities, item) for item in range(len(bank))]
    mastery = bank.design.decode_patterns(components.pattern).astype(float)
    for row in points:
        session, weights = test.start_session(), components.prior
        while (name := session.next_item()) is not None:
            item = bank.design.items.index(name)
            weights = weights * outcomes[item][row[item]]
            errors.append([*session.answer(row[item]).p_mastery.values()] - weights @ mastery / weights.sum())
    return np.abs(errors)


@pytest.mark.parametrize(
    ("extra_skills", "options"),
    [(0, {}), (0, {"guessing": True, "linked": True}), (0.25, {"guessing": True})],
)
def test_the_posterior_of_continuous_skills_is_close_to_exact(extra_skills, options):
    calibration, simulated = build_calibration("hoirt", 3, 24, 15, 1, extra_skills, **options)
    components = calibration.model.list_components(calibration.draws[0], 1 << 15)
    points = calibration.design.compute_points_earned(simulated.answers.steps)
    errors = measure_errors(ItemBank.from_calibration(calibration), components, points, 24)
    assert errors.mean() < 0.008 and errors.max() < 0.04


@pytest.mark.parametrize(
    ("options", "max_mean", "max_error"),
    [
        ({}, 1e-6, 1e-5),
        ({"residual": True}, 1e-5, 1e-4),
        ({"extra_skills": 0.1}, 0.003, 0.1),
        ({"extra_skills": 0.1, "residual": True, "prerequisites": ((0, 1), (1, 2))}, 0.012, 0.2),
    ],
    ids=["one skill an item", "residual", "several", "residual and prerequisites"],
)
def test_the_factorized_posterior_is_close_to_enumeration(options, max_mean, max_error):
    calibration, simulated = build_calibration("fusion", 8, 32, 15, 2, **options)
    model = FactorizedSkillModel.from_fusion(calibration.model, calibration.draws[0])
    bank = replace(ItemBank.from_calibration(calibration), skill_model=model)
    errors = measure_errors(
        bank, calibration.mean_components, bank.design.compute_points_earned(simulated.answers.steps), 32
    )
    assert errors.mean() < max_mean and errors.max() < max_error


@pytest.mark.parametrize(("name", "skills"), [("hoirt", 5), ("fusion", 14)])
def test_the_whole_test_gives_one_result_in_any_order(name, skills):
    calibration, simulated = build_calibration(name, skills, 30, 40, 3, 0.1, residual=name == "fusion")
    simulated.answers.steps[::2, -8:] = -1
    ids, settings = pd.Index(map(str, range(40))), CatSettings(strategies=STRATEGIES)
    metrics = run_replay(ItemBank.from_calibration(calibration), ids, simulated.answers, settings).metrics
    assert (metrics.groupby("strategy").last()[["skill_agreement", "status_agreement"]] == 1).all(axis=None)


@pytest.mark.parametrize(("name", "skills"), [("hoirt", 5), ("rrum", 15)])
def test_adaptive_selection_matches_random_selection_with_30_percent_fewer_items(name, skills):
    bank = ItemBank.from_calibration(build_calibration(name, skills, 120, 2, 4)[0])
    strategies = ["random", "alpha-shannon", "alpha-gdi", "alpha-pwkl"]
    settings = CatSettings(mode="simulate", length=40, students=600, strategies=strategies)
    metrics = run_simulation(bank, bank.skill_model, settings).metrics
    agreement = metrics.pivot(index="length", columns="strategy", values="status_agreement")
    assert (agreement.loc[28].drop("random") > agreement.loc[40, "random"]).all()


def test_shadow_tests_of_continuous_skills_satisfy_their_constraints():
    calibration, _ = build_calibration("hoirt", 4, 60, 2, 5)
    items = pd.DataFrame(
        {"item_id": calibration.design.items, "key": np.resize(list("ABC"), 60), "words": range(60)}
    )
    bank = ItemBank.from_calibration(calibration, items)
    for rules in ({"bounds": {"key": {"A": (8, 9)}}}, {"sums": {"words": (150, 200)}}):
        settings = CatSettings(mode="simulate", length=12, students=30, **rules)
        violations = (
            run_simulation(bank, bank.skill_model, settings).metrics.groupby("strategy")["violations"].max()
        )
        assert violations["shadow-shannon"] == 0 < violations["alpha-shannon"]
