"""100,000 students, 40 items and 6 skills, beside EM in R's CDM and in PyPI mirt.

Needs `Rscript` with CDM on the path, and `pip install mirt`.
"""

import subprocess
import tempfile
from pathlib import Path

from harness import RatioRow, measure_cpu_time, print_ratios
from support.designs import convert_to_frames, make_design, simulate_model

import masterymap
from masterymap.inference.mixture.modes import MultiStartOptimizer
from masterymap.models.base import ModelSpecification
from masterymap.models.registry import build_model

DESIGN = make_design(40, 6)
R_PROGRAM = """
suppressMessages(library(CDM))
answers <- read.csv("answers.csv"); q <- read.csv("q.csv")
clock <- system.time(
  fit <- gdina(answers, q, rule = "RRUM", reduced.skillspace = FALSE, calc.se = FALSE, progress = FALSE)
)
cat(clock[1] + clock[2], fit$loglike)
"""


def maximize_likelihood(specification, answers):
    """From one start, as the peers go."""

    def find_maximum(some):
        return MultiStartOptimizer(
            build_model(specification, DESIGN), some, seed=1, starts=1
        ).maximum.log_likelihood

    find_maximum(simulate_model(DESIGN, 200)[2].answers)
    return measure_cpu_time(lambda: find_maximum(answers))


def compare_reduced_model(answers):
    responses, qmatrix = convert_to_frames(DESIGN, answers.steps)
    with tempfile.TemporaryDirectory() as directory:
        responses.to_csv(Path(directory) / "answers.csv", index=False)
        qmatrix.to_csv(Path(directory) / "q.csv", index=False)
        done = subprocess.run(["Rscript", "-e", R_PROGRAM], cwd=directory, check=True, capture_output=True)
    their_seconds, their_best = map(float, done.stdout.split()[-2:])
    best, seconds = maximize_likelihood(ModelSpecification("rrum", "saturated"), answers)
    masterymap.fit(responses[:300], qmatrix, "rrum")
    fit, whole = measure_cpu_time(lambda: masterymap.fit(responses, qmatrix, "rrum"))
    check = f"our log-likelihood less theirs: {best - their_best:+.2f}"
    gate = (
        f"R-hat {fit.summary['max_rhat']:.3f}, ESS {fit.summary['min_ess']:.0f}; theirs is a point estimate"
    )
    return [
        RatioRow("Reduced model, N = 100,000: the mode", "R CDM", their_seconds, seconds, "s", 20, check),
        RatioRow("The same: the whole posterior", "R CDM", their_seconds, whole, "s", 1, gate),
    ]


def compare_3pl(answers):
    import mirt

    theirs, their_seconds = measure_cpu_time(lambda: mirt.fit_mirt(answers.steps.astype(int), model="3PL"))
    best, seconds = maximize_likelihood(ModelSpecification("3pl"), answers)
    check = f"our log-likelihood less theirs: {best - theirs.log_likelihood:+.0f}"
    return RatioRow("3PL, the same data: the mode", "PyPI mirt", their_seconds, seconds, "s", 10, check)


def measure_ratios():
    answers = simulate_model(DESIGN, 100_000)[2].answers
    return [*compare_reduced_model(answers), compare_3pl(answers)]


if __name__ == "__main__":
    print_ratios(measure_ratios())
