import numpy as np
import pytest
from support import cat_reference as reference
from support.banks import administer_strategy, build_random_bank, draw_random_points

from masterymap.cat.administration import ABOVE_HALF, MASTERED
from masterymap.cat.posteriors.ability import compute_ability_information
from masterymap.config.cat import STRATEGIES

BANKS = {
    "binary": {},
    "partial credit": {"max_points": 3},
    "residual and prerequisites": {"max_points": 2, "nodes": 3, "prerequisites": ((0, 1),)},
}


def list_responses(log, student, steps):
    return list(zip(log.item[student, :steps], log.points[student, :steps], strict=True))


@pytest.mark.parametrize("kind", BANKS)
@pytest.mark.parametrize("strategy", [name for name in STRATEGIES if name != "random"])
def test_each_criterion_picks_the_item_that_the_reference_picks(strategy, kind):
    rng = np.random.default_rng([len(kind), len(strategy)])
    bank, length = build_random_bank(rng, 24, **BANKS[kind]), 8
    points = draw_random_points(rng, bank, 2, missing=0.2)
    log = administer_strategy(bank, strategy, points, length=length)
    for student, step in np.ndindex(2, length):
        answers = list_responses(log, student, step)
        fisher = reference.compute_information(bank, reference.estimate_ability(bank, answers)[0])
        unused = np.setdiff1d(np.flatnonzero(points[student] >= 0), log.item[student, :step])
        if strategy.startswith("shadow-"):
            unused = unused[np.argsort(-fisher[unused])[: length - step]]
        rule = strategy.split("-")[-1]
        expected = max(
            unused, key=lambda item: reference.compute_selection_index(rule, bank, answers, item, fisher)
        )
        assert log.item[student, step] == expected
        assert log.points[student, step] == points[student, expected]


@pytest.mark.parametrize("rule", ["gdi", "shannon", "mpwkl", "pwkl"])
def test_items_are_still_ranked_when_the_pattern_is_all_but_certain(rule):
    rng = np.random.default_rng(3)
    bank = build_random_bank(rng, 120, skills=2)
    log = administer_strategy(bank, f"alpha-{rule}", draw_random_points(rng, bank, 1), length=120)
    tail_masses = [
        1 - reference.compute_pattern_weights(bank, list_responses(log, 0, step)).max() for step in range(100)
    ]
    step = int(np.argmax(np.array(tail_masses) < 1e-8))
    answers, unused = list_responses(log, 0, step), log.item[0, step:]
    assert step > 0
    assert unused[0] == max(
        unused, key=lambda item: reference.compute_selection_index(rule, bank, answers, item, np.ones(120))
    )


@pytest.mark.parametrize("kind", BANKS)
def test_estimates_after_each_answer_are_the_posteriors(kind):
    rng = np.random.default_rng(4)
    bank = build_random_bank(rng, **BANKS[kind])
    log = administer_strategy(bank, "random", draw_random_points(rng, bank, 5), length=12)
    for student, step in np.ndindex(5, 12):
        answers = list_responses(log, student, step + 1)
        assert log.theta[student, step] == pytest.approx(
            reference.estimate_ability(bank, answers)[0], abs=1e-6
        )
        p_mastery = reference.compute_pattern_weights(bank, answers) @ bank.design.decode_patterns(
            bank.design.patterns
        )
        calls = bank.design.decode_patterns(log.classifications[student, step])
        assert (calls[ABOVE_HALF] == (p_mastery > 0.5)).all()
        assert (calls[MASTERED] == (p_mastery > 0.8)).all()


def test_information_is_the_expected_squared_score():
    bank = build_random_bank(np.random.default_rng(5), max_points=3)
    assert compute_ability_information(bank.design, bank.ability, np.array([0.7]))[:, 0] == pytest.approx(
        reference.compute_information(bank, 0.7)
    )


def test_ability_never_rises_after_a_wrong_answer_even_on_a_very_long_test():
    rng = np.random.default_rng(6)
    bank = build_random_bank(rng, 400)
    points = (rng.random((40, 400)) < np.linspace(0, 1, 40)[:, None]).astype(np.int8)
    log = administer_strategy(bank, "theta", points, length=400)
    moves = np.diff(log.theta, axis=1, prepend=0)
    assert np.isfinite(moves).all()
    assert (moves * (2 * log.points - 1) > -1e-6).all()


def test_random_gives_every_item_equally_often():
    rng = np.random.default_rng(7)
    bank = build_random_bank(rng, 10)
    log = administer_strategy(bank, "random", draw_random_points(rng, bank, 5000), length=3)
    for step in range(3):
        assert np.bincount(log.item[:, step]) / 5000 == pytest.approx(0.1, abs=0.015)
