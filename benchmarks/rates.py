"""Pooled rates against the truth and against plain averaging, and their cost for a state.

python benchmarks/rates.py [continuous] [discrete] [fitted] [state]
"""

import sys
import time

import harness  # noqa: F401
import numpy as np
import pandas as pd
from support import schools

from masterymap.config.fit import FitSettings
from masterymap.inference.gate import sample_until_converged
from masterymap.inference.gibbs.engine import GibbsEngine
from masterymap.models.design import ResponseMatrix
from masterymap.models.hoirt import HigherOrderIRT
from masterymap.scoring.rates import build_rates_table

LEVELS = ["school", "class", "school_group", "district", "district_group", "group"]
SHORT = {"skills": 5, "items": 20, "spread": 1.25}
BLUEPRINT = {"continuous": "blueprint", "items": 32, "spread": 1.25}
SMALL_GROUP = {"schools": 3, "size": 30, "shift": -0.8}
DISCRETE_CASES = [
    ("200 schools of 80", LEVELS, 20, SHORT),
    ("4 skills, 24 items", ["school"], 5, {"spread": 1.25}),
    ("3 skills, 45 items", ["school"], 3, {"skills": 3, "items": 45, "spread": 1.25}),
    ("20 skills, 60 items", ["school"], 1, {"skills": 20, "items": 60, "spread": 1.25}),
    ("Schools that do not differ", ["school"], 3, SHORT | {"spread": 0}),
    ("Booklets: 80% of 48 items missing", ["school"], 5, {"items": 48, "missing": 0.8}),
    ("One school of 80", ["school"], 100, SHORT | {"schools": 1}),
    ("Classes of 3", ["class"], 10, SHORT | {"schools": 20, "size": 12, "class_size": 3}),
    ("90 students, 0.8 SD below the calibration group", ["all"], 100, SHORT | SMALL_GROUP),
]
CONTINUOUS_CASES = [
    ("200 schools of 80", LEVELS, 20, BLUEPRINT),
    ("Schools that differ by 0.3 SD", ["school"], 3, BLUEPRINT | {"spread": 0.75}),
    ("Items of several skills", ["school"], 2, BLUEPRINT | {"continuous": "expert"}),
    ("12 skills, 48 items", ["school"], 1, BLUEPRINT | {"skills": 12, "items": 48}),
    ("Schools that do not differ", ["school"], 2, BLUEPRINT | {"spread": 0}),
    ("Booklets: 80% of 48 items missing", ["school"], 2, BLUEPRINT | {"items": 48, "missing": 0.8}),
    ("90 students, 0.8 SD below the calibration group", ["all"], 60, BLUEPRINT | SMALL_GROUP),
]


def compute_true_posterior(district):
    """Under the true item parameters."""
    if isinstance(district.model, HigherOrderIRT):
        return schools.compute_trait_posterior(district, 2)
    if len(district.model.design.skills) <= 8:
        return schools.compute_enumerated_posterior(district)
    responses = ResponseMatrix(district.steps)
    return GibbsEngine.compute_student_posterior(district.model, district.values[None], responses, 2)


def print_accuracy(name, levels, runs):
    rows = pd.concat([run.assign(skill=run.skill + f" {index}") for index, run in enumerate(runs)])
    for level in levels:
        accuracy = schools.measure_rate_accuracy(rows[rows.level == level])
        slope = "" if np.isnan(accuracy["slope"]) else f"{accuracy['slope']:.3f}"
        print(
            f"| {name} | {level} | {slope} | {accuracy['rmse']:.3f} | "
            f"{accuracy['ratio']:.2f} | {accuracy['coverage']:.1%} |",
            flush=True,
        )


def measure_accuracy(cases):
    print("| Case | Level | Slope | RMSE | Of plain averaging's | Coverage |\n|---|---|---|---|---|---|")
    for name, levels, repeats, settings in cases:
        runs = []
        for seed in range(repeats):
            district = schools.simulate_district(seed, **settings)
            posterior = compute_true_posterior(district)
            rates = schools.compute_pooled_rates(district, posterior)
            runs.append(schools.join_true_rates(district, posterior, rates))
        print_accuracy(name, levels, runs)


def measure_fitted_accuracy():
    """Under a discrete calibration on the same students."""
    for name, levels, repeats, size in [
        ("200 schools of 80, fitted", ["school"], 2, {}),
        ("One school of 400, fitted", ["school", "class"], 24, {"schools": 1, "size": 400}),
    ]:
        runs = []
        for seed in range(repeats):
            district = schools.simulate_district(seed, **SHORT | size)
            model, responses = district.model, ResponseMatrix(district.steps)
            chains = GibbsEngine(model, responses).create_chains(np.random.SeedSequence(seed).spawn(4), 2)
            draws = np.concatenate(sample_until_converged(chains, FitSettings(), threads=2).draws)
            posterior = GibbsEngine.compute_student_posterior(model, draws, responses, 2)
            students, tested = district.students, district.tested
            rates = build_rates_table(
                model, draws, len(students), posterior, tested, students, ["poor"], 1, True
            )
            runs.append(schools.join_true_rates(district, posterior, rates))
        print_accuracy(name, levels, runs)


def time_state(school_count=5000):
    """Schools of 80, with classes and five variables of 2 to 7 groups, on two threads."""
    for continuous, skill_count in [("blueprint", 4), ("blueprint", 20), (None, 5), (None, 8), (None, 20)]:
        options = {"skills": skill_count, "items": max(32, 3 * skill_count), "continuous": continuous}
        warm_up = schools.simulate_district(0, schools=2, **options)
        schools.compute_pooled_rates(warm_up, compute_true_posterior(warm_up))
        tenth = schools.simulate_district(0, schools=school_count // 10, **options)
        rows, rng = np.tile(np.arange(len(tenth.students)), 10), np.random.default_rng(0)
        copy = (np.arange(len(rows)) // len(tenth.students)).astype(str)
        students = tenth.students.iloc[rows].reset_index(drop=True)
        students = students.assign(
            **{key: students[key] + "-" + copy for key in ("district_id", "school_id")}
        )
        groups = {
            f"v{index}": rng.integers(size, size=len(rows)).astype(str)
            for index, size in enumerate((2, 2, 3, 7))
        }
        posterior, students = compute_true_posterior(tenth).select(rows), students.assign(**groups)
        start, cpu_start = time.perf_counter(), time.process_time()
        rates = build_rates_table(
            tenth.model,
            tenth.values[None],
            len(rows),
            posterior,
            tenth.tested[rows],
            students,
            ["poor", *groups],
            2,
        )
        print(
            f"{skill_count} {'continuous' if continuous else 'discrete'} skills: {len(rates):,} rates in "
            f"{time.perf_counter() - start:.1f} s ({time.process_time() - cpu_start:.1f} CPU s)",
            flush=True,
        )


if __name__ == "__main__":
    parts = {
        "continuous": lambda: measure_accuracy(CONTINUOUS_CASES),
        "discrete": lambda: measure_accuracy(DISCRETE_CASES),
        "fitted": measure_fitted_accuracy,
        "state": time_state,
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
