import numpy as np
import pytest
from support.fluency import build_timed_model

from masterymap.errors import InputError
from masterymap.inference.fluency.engine import FluencyEngine
from masterymap.inference.fluency.times import count_rapid_guesses, filter_times
from masterymap.models.design import ResponseMatrix

MODEL = build_timed_model("fluency-1", 10)


def build_responses(seconds=30.0):
    return ResponseMatrix(np.zeros((20, 10), dtype=np.int8), np.full((20, 10), seconds))


def test_zeros_rapid_guesses_and_pauses_are_set_aside_and_counted():
    answers = build_responses()
    answers.seconds[0, :5] = 0, 2.9, 3.1, np.nan, 5.0
    answers.seconds[1, :2] = 900, 200
    answers.steps[2, 0] = -1
    found = filter_times(MODEL.design, answers)
    assert found.excluded == {"zero": 1, "rapid_guess": 1, "pause": 1}
    assert np.argwhere(np.isnan(found.log_times)).tolist() == [[0, 0], [0, 1], [0, 3], [1, 0], [2, 0]]


def test_no_answer_of_ten_seconds_is_a_rapid_guess():
    answers = build_responses(300.0)
    answers.seconds[0, :2] = 9, 11
    assert filter_times(MODEL.design, answers).excluded["rapid_guess"] == 1


def test_a_very_quick_and_right_student_keeps_their_times_and_so_does_a_very_slow_one():
    answers = build_responses()
    answers.seconds[:2], answers.seconds[2] = 2.0, 400.0
    answers.steps[0] = 1
    lost = np.isnan(filter_times(MODEL.design, answers).log_times).sum(axis=1)
    assert lost[:3].tolist() == [0, 10, 0]


@pytest.mark.parametrize("seconds", [None, np.zeros((20, 10)), np.full((20, 10), np.nan)])
def test_a_fit_without_times_is_refused(seconds):
    with pytest.raises(InputError, match="needs response times"):
        FluencyEngine(MODEL, ResponseMatrix(build_responses().steps, seconds))


def test_rapid_guessing_is_flagged_from_three_guesses_and_a_tenth_of_the_timed_items():
    seconds, points = np.full((20, 40), 30.0), np.zeros((20, 40), np.int8)
    seconds[0, :4] = seconds[1, :3] = seconds[2, :3] = seconds[3, :2] = seconds[4, :8] = seconds[5, :8] = 1
    seconds[2, 20:] = seconds[3, 10:] = seconds[6] = np.nan
    points[4, :8], points[5, :8] = 1, -1  # A very quick student, and items that were not presented.
    count, timed, flagged = count_rapid_guesses(seconds, points)
    assert count[:7].tolist() == [4, 3, 3, 2, 0, 0, 0] and timed[:7].tolist() == [40, 40, 20, 10, 40, 32, 0]
    assert np.flatnonzero(flagged).tolist() == [0, 2]
