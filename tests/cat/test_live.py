import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import cat_reference as reference
from support.banks import administer_strategy, build_calibration, build_random_bank, draw_random_points

from masterymap import AdaptiveTest, InputError

RULES = [
    {},
    {"exposure": 0.5, "stop": {"theta_se": 0.7}},
    {"bounds": {"key": {"A": (3, 4)}}},
    {"sums": {"words": (400, 500)}, "passages": {"items": (2, 3)}},
]


@pytest.mark.parametrize("rules", RULES, ids=str)
def test_a_live_test_gives_the_items_that_replay_gives(rules):
    rng = np.random.default_rng(1)
    bank = build_random_bank(rng, max_points=2)
    points = draw_random_points(rng, bank, 6)
    log, test = (
        administer_strategy(bank, "shadow-shannon", points, length=8, **rules),
        AdaptiveTest(bank, 8, **rules),
    )
    for student in range(6):
        answers = []
        while (name := test.next_item()) is not None:
            item = bank.design.items.index(name)
            answers.append((item, points[student, item]))
            result = test.answer(points[student, item])
            p_mastery = reference.compute_pattern_weights(bank, answers) @ bank.design.decode_patterns(
                bank.design.patterns
            )
            assert result[:2] == pytest.approx(reference.estimate_ability(bank, answers))
            assert result.p_mastery == pytest.approx(dict(zip(bank.design.skills, p_mastery, strict=True)))
        assert [item for item, _ in answers] == log.item[student, : log.length[student]].tolist()
        assert result.items_given == len(answers)
        test.restart()


def test_a_rejected_answer_loses_nothing():
    test = AdaptiveTest(build_random_bank(np.random.default_rng(2)), 1, "theta")
    item = test.next_item()
    for invalid in (2, -1, 0.5, "A", None, float("nan")):
        with pytest.raises(InputError, match="from 0 to 1"):
            test.answer(invalid)
    assert test.next_item() == item and test.result.items_given == 0
    assert test.answer(True).theta > 0 and test.next_item() is None
    with pytest.raises(InputError, match="over"):
        test.answer(1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"length": 31}, "30 items"),
        ({"length": 5, "strategy": "best"}, "no strategy"),
        ({"length": 5, "bound": {}}, "bound"),
        ({"length": 5, "bounds": {"key": {"A": (3, 1)}}}, "least first"),
        ({"length": 5, "bounds": {"key": {"A": (6, 7)}}}, "key A"),
        ({"length": 5, "bounds": {"key": {"A": (1, 2)}}, "strategy": "theta"}, "shadow"),
    ],
)
def test_bad_settings_are_rejected(settings, message):
    with pytest.raises(InputError, match=message):
        AdaptiveTest(build_random_bank(np.random.default_rng(3)), **settings)


def answer_next(session, bank, points):
    """Give `session` its next item, scored by the row `points`, and return the item's id."""
    item = session.next_item()
    session.answer(points[bank.design.items.index(item)])
    return item


@pytest.mark.parametrize("strategy", ["theta", "alpha-gdi", "shadow-shannon"])
@pytest.mark.parametrize(("students", "target"), [(6, 0.5), (30, 0.3)])
def test_a_class_that_tests_together_stays_within_the_exposure_target(strategy, students, target):
    rng = np.random.default_rng(4)
    bank = build_random_bank(rng, 60)
    points, test = draw_random_points(rng, bank, students), AdaptiveTest(bank, 8, strategy, exposure=target)
    sessions = [test.start_session() for _ in range(students)]
    assert len({session.next_item() for session in sessions}) > 1
    counts = Counter(
        answer_next(session, bank, row)
        for _ in range(8)
        for session, row in zip(sessions, points, strict=True)
    )
    assert max(counts.values()) <= target * students
    assert counts.total() == sum(json.loads(test.save_exposure())["administered"])


def test_sessions_in_threads_do_not_affect_each_other():
    rng = np.random.default_rng(5)
    bank = build_random_bank(rng, max_points=2)
    points, test = draw_random_points(rng, bank, 24), AdaptiveTest(bank, 10)

    def take_test(row):
        session = test.start_session()
        return [answer_next(session, bank, row) for _ in range(10)], session.result

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(take_test, points)) == [take_test(row) for row in points]


@pytest.mark.parametrize(
    ("name", "skills", "strategy"),
    [("rrum", 3, "random"), ("hoirt", 4, "shadow-shannon"), ("rrum", 14, "alpha-shannon")],
)
def test_a_session_resumed_in_a_new_test_after_every_answer_equals_an_uninterrupted_one(
    name, skills, strategy
):
    calibration, simulated = build_calibration(name, skills, 30, 3, seed=6, extra_skills=0.1)
    uninterrupted, test = (AdaptiveTest(calibration, 5, strategy, exposure=0.5) for _ in range(2))
    for row in calibration.design.compute_points_earned(simulated.answers.steps):
        expected, session = uninterrupted.start_session(), test.start_session()
        for _ in range(5):
            assert answer_next(session, calibration, row) == answer_next(expected, calibration, row)
            saved, exposure = session.save(), test.save_exposure()
            test = AdaptiveTest(calibration, 5, strategy, exposure=0.5)
            test.restore_exposure(exposure)
            session = test.resume_session(saved)
            assert session.result == expected.result
        assert session.next_item() is None
        assert session.posterior.p_mastery.tolist() == [list(session.result.p_mastery.values())]
    assert test.save_exposure() == uninterrupted.save_exposure()


def test_saved_state_that_is_damaged_or_from_another_test_is_rejected():
    bank = build_random_bank(np.random.default_rng(7))
    test = AdaptiveTest(bank, 5)
    saved = test.start_session().save()
    for text in (saved[:-5], "[]", None, test.save_exposure()):
        with pytest.raises(InputError, match="not text that"):
            test.resume_session(text)
    with pytest.raises(InputError, match="damaged"):
        test.resume_session(json.dumps(json.loads(saved) | {"pending_item": 500}))
    with pytest.raises(InputError, match="another bank, length"):
        AdaptiveTest(bank, 6).resume_session(saved)
