"""What a second core gains in each engine: wall seconds of `masterymap.fit` on one thread and on two.

The last row is a kernel that shares nothing between its threads, and so shows what the machine allows.
"""

import time

import numba
import pandas as pd
from harness import RatioRow, print_ratios
from support.designs import convert_to_frames, make_design, simulate_model

import masterymap
from masterymap.numerics.jit import map_in_threads

GOAL = 1.8
CASES = {
    "mixture": ("rrum", 5, 50_000),
    "Gibbs": ("rrum", 13, 6000),
    "fluency": ("fluency-1", 3, 4000),
    "continuous": ("hoirt", 4, 6000),
}


def compare_thread_counts(label, run):
    seconds = []
    for thread_count in (1, 2):
        start_time = time.perf_counter()
        run(thread_count)
        seconds.append(time.perf_counter() - start_time)
    return RatioRow(f"Two cores: {label}", "One core", *seconds, "s", GOAL, "")


def prepare_fit(model, skill_count, student_count):
    """A function that fits `model` to simulated responses on a given number of threads."""
    design = make_design(40, skill_count)
    answers = simulate_model(design, student_count, model)[2].answers
    responses, qmatrix = convert_to_frames(design, answers.steps)
    times = None if answers.seconds is None else pd.DataFrame(answers.seconds, *responses.axes)
    return lambda thread_count: masterymap.fit(responses, qmatrix, model, times, threads=thread_count)


@numba.njit(nogil=True, fastmath=True)
def sum_cubes(count):
    total = 0.0
    for index in range(count):
        total += float(index) ** 3
    return total


def measure_ratios():
    for engine, (model, skill_count, student_count) in CASES.items():
        prepare_fit(model, skill_count, 300)(2)
        label = f"{engine} engine, {student_count:,} students, {skill_count} skills"
        yield compare_thread_counts(label, prepare_fit(model, skill_count, student_count))
    sum_cubes(1)
    yield compare_thread_counts(
        "plain arithmetic", lambda thread_count: map_in_threads(sum_cubes, [2 * 10**9] * 2, thread_count)
    )


if __name__ == "__main__":
    print_ratios(measure_ratios())
