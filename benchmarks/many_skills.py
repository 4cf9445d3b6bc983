"""The many-skills engine: against plain Gibbs, on the public data, and against the mixture engine.

python benchmarks/many_skills.py [peer] [accuracy] [public] [crossover] [state]
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from harness import RatioRow, get_shared_directory, measure_cpu_time, print_ratios
from plain_gibbs import PlainChain

from masterymap.config.fit import FitSettings
from masterymap.fitting.frames import build_design, build_responses
from masterymap.inference.gate import PosteriorSample, sample_until_converged
from masterymap.inference.gibbs.engine import GibbsEngine
from masterymap.inference.mixture.engine import MixtureEngine
from masterymap.models.base import ModelSpecification
from masterymap.models.design import AssessmentDesign, ResponseMatrix
from masterymap.models.registry import build_model


class Fit(NamedTuple):
    found: PosteriorSample
    seconds: float

    @property
    def draws(self):
        return np.concatenate(self.found.draws)

    def __str__(self):
        diagnostics = self.found.diagnostics
        verdict = "passed" if self.found.converged else "FAILED"
        worst = f"R-hat {diagnostics.rhat.max():.3f}, ESS {diagnostics.ess.min():.0f}"
        return f"{self.seconds:.1f} s, {verdict} ({worst})"


def simulate_test(skills, items, students, seed=1, residual=False):
    """Each skill has one item to itself; the other items need up to three."""
    rng = np.random.default_rng(seed)
    q = np.zeros((items, skills), np.int8)
    q[np.arange(items), np.arange(items) % skills] = 1
    for item in range(skills, items):
        q[item, rng.choice(skills, rng.integers(3), replace=False)] = 1
    names = tuple(f"q{item}" for item in range(items)), tuple(f"s{skill}" for skill in range(skills))
    model = build_model(
        ModelSpecification("fusion", residual=residual), AssessmentDesign(*names, q, np.ones(items, np.int8))
    )
    values = model.draw_example_values(rng)
    return model, values, model.simulate(values, rng.standard_normal(students), rng)


def sample_to_gate(make_chains, seed=1):
    """`make_chains(seeds)` run to the default gate, with warm-up and diagnostics counted."""
    return Fit(
        *measure_cpu_time(
            lambda: sample_until_converged(make_chains(np.random.SeedSequence(seed).spawn(4)), FitSettings())
        )
    )


def fit_engine(engine, model, answers, seed=1):
    return sample_to_gate(lambda seeds: engine(model, answers).create_chains(seeds, 1), seed)


def compute_max_gap(one, other):
    """The largest difference between posterior means, in posterior standard deviations."""
    return np.max(np.abs(one.draws.mean(axis=0) - other.draws.mean(axis=0)) / other.draws.std(axis=0))


def compile_engines(*engines):
    model, _, students = simulate_test(3, 12, 300)
    for engine in engines:
        fit_engine(engine, model, students.answers)
    return model, students.answers


def measure_ratios():
    PlainChain(*compile_engines(GibbsEngine), 0).advance(1, 1)
    model, _, students = simulate_test(13, 44, 2000)
    ours = fit_engine(GibbsEngine, model, students.answers)
    theirs = sample_to_gate(lambda seeds: [PlainChain(model, students.answers, seed) for seed in seeds])
    both = "both pass the gate" if ours.found.converged and theirs.found.converged else "ONE FAILED THE GATE"
    check = f"{both}; means within {compute_max_gap(ours, theirs):.2f} posterior SD"
    return [
        RatioRow(
            "13 skills, 44 items, N = 2,000",
            "plain Gibbs in Numba",
            theirs.seconds,
            ours.seconds,
            "s",
            5,
            check,
        )
    ]


def print_peer_ratio():
    print_ratios(measure_ratios())


def measure_accuracy():
    print(
        "| Model | Seed | Fit | Classification accuracy | Under the true parameters |\n|---|---|---|---|---|"
    )
    compile_engines(GibbsEngine)
    for residual, seed in [(False, 1), (False, 2), (False, 3), (True, 1)]:
        model, values, students = simulate_test(13, 44, 2000, seed, residual)
        fit, truth = (
            fit_engine(GibbsEngine, model, students.answers),
            model.design.decode_patterns(students.pattern),
        )
        calls = (
            GibbsEngine.compute_student_posterior(model, draws, students.answers, 1).p_mastery > 0.5
            for draws in (fit.draws, values[None])
        )
        right = " | ".join(f"{(call == truth).mean():.2%}" for call in calls)
        print(f"| {'full' if residual else 'reduced'} | {seed} | {fit} | {right} |", flush=True)


def compare_on_public_data():
    compile_engines(GibbsEngine, MixtureEngine)
    for name, other in [("fraction", MixtureEngine), ("jang_sim", GibbsEngine), ("timss07", GibbsEngine)]:
        responses, qmatrix = (
            pd.read_csv(get_shared_directory() / "data" / name / f"{table}.csv", index_col=0)
            for table in ("responses", "qmatrix")
        )
        design = build_design(responses, qmatrix)
        model, answers = (
            build_model(ModelSpecification("rrum"), design),
            build_responses(design, responses, None),
        )
        ours, theirs = fit_engine(GibbsEngine, model, answers), fit_engine(other, model, answers, seed=2)
        moved = GibbsEngine.compute_student_posterior(model, ours.draws, answers, 1).p_mastery
        moved -= other.compute_student_posterior(
            model, theirs.draws[:: len(theirs.draws) // 400], answers, 1
        ).p_mastery
        print(f"{name}: {ours}. {other.__name__} with another seed: {theirs}.")
        print(
            f"  Means within {compute_max_gap(ours, theirs):.2f} SD. "
            f"Probabilities differ by {moved.std():.4f} RMS, {abs(moved).max():.3f} at most.",
            flush=True,
        )


def compare_engines():
    compile_engines(GibbsEngine, MixtureEngine)
    print("| Skills | Students | Gibbs | Mixture |\n|---|---|---|---|")
    for students, counts in [(2000, (6, 7, 8, 9)), (20_000, (7, 8, 9))]:
        for skills in counts:
            model, _, (answers, *_) = simulate_test(skills, 44, students)
            fits = " | ".join(
                str(fit_engine(engine, model, answers)) for engine in (GibbsEngine, MixtureEngine)
            )
            print(f"| {skills} | {students:,} | {fits} |", flush=True)


def time_state(students=100_000):
    """Cost grows in proportion to the students."""
    compile_engines(GibbsEngine)
    model, _, (answers, *_) = simulate_test(20, 60, students)
    fit = fit_engine(GibbsEngine, model, answers)
    _, describing = measure_cpu_time(
        lambda: GibbsEngine(model, answers).summarize_fit(fit.draws, np.empty(0), 1)
    )
    _, scoring = measure_cpu_time(
        lambda: GibbsEngine.compute_student_posterior(
            model, fit.draws[::50], ResponseMatrix(answers.steps), 1
        )
    )
    print(
        f"20 skills, 60 items, N = {students:,}: {fit}; "
        f"likelihoods {describing:.1f} s; scores {scoring:.1f} s"
    )


if __name__ == "__main__":
    parts = {
        "peer": print_peer_ratio,
        "accuracy": measure_accuracy,
        "public": compare_on_public_data,
        "crossover": compare_engines,
        "state": time_state,
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
