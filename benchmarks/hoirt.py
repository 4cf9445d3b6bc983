"""Continuous skills, 32 items and 4 skills, beside the bifactor model of R's mirt, which contains them.

Needs `Rscript` with mirt on the path.
"""

import tempfile
from pathlib import Path

from harness import RatioRow, get_peer_timeout, measure_cpu_time, print_ratios, run_with_timeout
from hoirt_accuracy import simulate_condition
from support.designs import convert_to_frames

import masterymap
from masterymap.inference.traits.modes import TraitOptimizer

GOALS = {3000: (300, 5), 100_000: (300, 30)}
R_PROGRAM = """
suppressMessages(library(mirt))
responses <- read.csv("responses.csv"); skill <- max.col(read.csv("q.csv"))
clock <- system.time(fit <- bfactor(responses, skill, itemtype = "3PL", verbose = FALSE))
cat(clock[1] + clock[2], extract.mirt(fit, "logLik"))
"""


def run_mirt(responses, qmatrix, timeout):
    """Its CPU seconds and its log-likelihood, which is None if it was stopped after `timeout` seconds."""
    with tempfile.TemporaryDirectory() as directory:
        responses.to_csv(Path(directory) / "responses.csv", index=False)
        qmatrix.to_csv(Path(directory) / "q.csv", index=False)
        command = ["Rscript", "-e", R_PROGRAM]
        output, seconds = measure_cpu_time(lambda: run_with_timeout(command, timeout, directory))
    return (seconds, None) if output is None else map(float, output.split()[-2:])


def compare_with_mirt(student_count):
    model, _, students = simulate_condition(student_count=student_count, seed=11)
    responses, qmatrix = convert_to_frames(model.design, students.answers.steps)
    masterymap.fit(responses[:300], qmatrix, "hoirt")
    optimizer, mode_seconds = measure_cpu_time(lambda: TraitOptimizer(model, students.answers, 1))
    fit, fit_seconds = measure_cpu_time(
        lambda: masterymap.fit(responses, qmatrix, "hoirt", max_students=student_count)
    )
    mode_goal, posterior_goal = GOALS[student_count]
    timeout = get_peer_timeout(max(mode_goal * mode_seconds, posterior_goal * fit_seconds))
    their_seconds, their_log_likelihood = run_mirt(responses, qmatrix, timeout)
    stopped, check = their_log_likelihood is None, ""
    if not stopped:
        difference = optimizer.mode.log_likelihood - their_log_likelihood
        check = f"our log-likelihood less theirs, with 28 fewer parameters: {difference:+.0f}"
    gate = "R-hat {max_rhat:.3f}, ESS {min_ess:.0f}".format_map(fit.summary)
    for work, seconds, goal, note in (
        (f"hoirt, N = {student_count:,}: the mode", mode_seconds, mode_goal, check),
        ("The same: the whole posterior", fit_seconds, posterior_goal, gate),
    ):
        yield RatioRow(work, "R mirt", their_seconds, seconds, "s", goal, note, stopped)


def measure_ratios():
    for student_count in GOALS:
        yield from compare_with_mirt(student_count)


if __name__ == "__main__":
    print_ratios(measure_ratios())
