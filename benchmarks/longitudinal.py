"""History and growth against the truth, under the true item parameters.

python benchmarks/longitudinal.py [history] [growth]
"""

import sys
import time

import harness  # noqa: F401
import numpy as np
import pandas as pd
from support.designs import make_design
from support.longitudinal import simulate_growth, simulate_series
from support.scoring import measure_coverage, measure_relative_accuracy, measure_rmse

from masterymap.longitudinal.growth import estimate_growth
from masterymap.longitudinal.history import estimate_history

GROWTH_CASES = [
    ("Mean gain 0.4 SD", 3000, 3, {}),
    ("The same, from 0.7 SD below the calibration group", 3000, 3, {"start": -0.7}),
    ("Larger and more varied gains", 3000, 3, {"mean": 0.8, "general_sd": 0.6, "skill_sd": 0.4}),
    ("Large and similar gains", 3000, 3, {"mean": 1, "general_sd": 0.3, "skill_sd": 0.15}),
    ("Items of several skills", 3000, 3, {"design": make_design(32, 4, two_point=4)}),
    ("300 students", 300, 15, {}),
    ("25 students", 25, 60, {}),
    ("No change", 3000, 3, {"mean": 0, "general_sd": 0, "skill_sd": 0}),
    (
        "Half gain 0.8 SD, half nothing",
        3000,
        3,
        {"mean": 0.8, "general_sd": 0, "skill_sd": 0, "unchanged": 0.5},
    ),
    (
        "A fifth gain nothing, the rest 1 SD",
        3000,
        3,
        {"mean": 1, "general_sd": 0, "skill_sd": 0, "unchanged": 0.2},
    ),
]


def measure_history():
    print("| Correlations | Tests | RMSE | Coverage | Of the tenth who change most | Relative | Right |")
    for correlation, persistence in [(0.8, 0.9), (0.9, 0.9), (0.8, 0.7)]:
        rows, start = [], time.process_time()
        for seed in range(3):
            series = simulate_series(np.random.default_rng(seed), 3000, 4, correlation, persistence)
            histories = list(estimate_history(each.administration for each in series))
            for index in (0, 1, 3):
                (_, traits, share), history = series[index], histories[index]
                distance = np.linalg.norm(traits - series[index - 1].traits, axis=1)
                most = distance >= np.quantile(distance, 0.9)
                rows.append(
                    (
                        index + 1,
                        measure_rmse(history.expected_share, share),
                        measure_coverage(share, history.expected_low, history.expected_high),
                        measure_coverage(share[most], history.expected_low[most], history.expected_high[most])
                        if index
                        else np.nan,
                        pd.notna(history.relative).any(axis=1).mean(),
                        measure_relative_accuracy(history.relative, traits),
                    )
                )
        for count, (rmse, *shares) in pd.DataFrame(rows).groupby(0).mean().iterrows():
            print(f"| {correlation}, {persistence} | {count} | {rmse:.4f} |", *(f"{x:.1%} |" for x in shares))
        print(
            f"{(time.process_time() - start) / 3:.1f} CPU s for four tests, with their simulation", flush=True
        )


def measure_growth():
    print("| Case | RMSE | Of the scores' difference | Bias | Coverage | Without 0 | Among the unchanged |")
    for name, student_count, repeats, options in GROWTH_CASES:
        rows = []
        for seed in range(repeats):
            before, after = simulate_growth(np.random.default_rng(seed), student_count, **options)
            growth, truth = (
                estimate_growth(before.administration, after.administration),
                after.share - before.share,
            )
            earlier, later = (
                each.administration.get_skill_column("expected_share") for each in (before, after)
            )
            rows.append(
                (
                    measure_rmse(growth.change, truth),
                    measure_rmse(later - earlier, truth),
                    np.mean(growth.change - truth),
                    measure_coverage(truth, growth.change_low, growth.change_high),
                    1 - measure_coverage(0, growth.change_low, growth.change_high),
                    np.mean(((growth.change_low > 0) | (growth.change_high < 0))[truth == 0])
                    if (truth == 0).any()
                    else np.nan,
                )
            )
        rmse, plain_rmse, bias, *shares = np.mean(rows, axis=0)
        print(
            f"| {name} | {rmse:.3f} | {plain_rmse:.3f} | {bias:+.3f} |",
            *(f"{x:.1%} |" for x in shares),
            flush=True,
        )


if __name__ == "__main__":
    parts = {"history": measure_history, "growth": measure_growth}
    for name in sys.argv[1:] or parts:
        parts[name]()
