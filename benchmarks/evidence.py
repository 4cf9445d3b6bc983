"""What the evidence detects, and its cost: `python benchmarks/evidence.py [faults|alarms|guessers|speed]`.

faults    simulated tests, clean and with planted faults, each fitted with the model that generated it
alarms    clean tests that get any suggestion for their Q-matrix
guessers  random responders found, beside the most powerful test: one that knows the true parameters
speed     CPU seconds of the stage, and of the technical report
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from harness import get_shared_directory, measure_cpu_time
from scipy.special import logsumexp
from support.assessments import render_page, run_evidence_stage, run_stages, write_assessment
from support.designs import compute_log_joint, make_design, read_public_data
from support.faults import calibrate_at_mode, collect_flags, simulate_clean_test, simulate_faulty_test

from masterymap.evidence.evaluator import create_model_checks
from masterymap.evidence.findings import run_check
from masterymap.fitting.frames import build_design, build_responses
from masterymap.storage import write_parquet

FAULTS = {"add": "Skill left out", "remove": "Skill too many", "dif": "Biased item", "pair": "Dependent pair"}
# The model, the design, the number of students, whether there are booklets, and the number of runs.
FAULT_CASES = {
    "4 skills, 32 items, N = 2,000": ("rrum", make_design(32, 4), 2000, False, 5),
    "The same, N = 500": ("rrum", make_design(32, 4), 500, False, 5),
    "48 items in booklets, 6 of two points, N = 3,000": ("rrum", make_design(48, 4, 6), 3000, True, 5),
    "Continuous: 4 skills, 32 items, N = 3,000": ("hoirt", make_design(32, 4), 3000, False, 5),
}
BLUEPRINT = replace(make_design(60, 15), q=np.eye(15, dtype=np.int8)[np.arange(60) % 15])
ALARM_CASES = {
    "4 skills, 32 items, N = 2,000": ("rrum", make_design(32, 4), 2000, False, 20),
    "15 skills, 60 items, N = 1,000": ("rrum", make_design(60, 15), 1000, False, 10),
    "Continuous: 4 skills, 32 items, N = 3,000": ("hoirt", make_design(32, 4), 3000, False, 10),
    "Continuous: 15 skills, 60 items of one skill each, N = 1,000": ("hoirt", BLUEPRINT, 1000, False, 10),
}
SPEED_CASES = {
    "District: 4 skills, 32 items": ("rrum", make_design(32, 4), 5000, False),
    "District: the same, continuous": ("hoirt", make_design(32, 4), 5000, False),
    "District: 20 skills, 60 items": ("rrum", make_design(60, 20), 5000, False),
    "District: 24 continuous skills, 96 items in booklets": ("hoirt", make_design(96, 24), 5000, True),
    "State: 6 skills, 40 items": ("rrum", make_design(40, 6), 400_000, False),
    "State: the same, continuous": ("hoirt", make_design(40, 6), 400_000, False),
}
FITTED_STUDENTS = 5000


def print_table(rows):
    for index, row in enumerate(rows):
        for cells in [row.values()] if index else [row, ["---"] * len(row), row.values()]:
            print(f"| {' | '.join(map(str, cells))} |", flush=True)
    print()


def calibrate_test(test, name):
    return calibrate_at_mode(test.design, test.design.to_steps(test.points), name)


def measure_fault_detection():
    """The faults found and, in brackets, all false alarms."""
    for label, (name, design, student_count, booklets, run_count) in FAULT_CASES.items():
        for kind, simulate_test in (("faulty", simulate_faulty_test), ("clean", simulate_clean_test)):
            tests = [
                simulate_test(design, student_count, name, seed, booklets=booklets)
                for seed in range(run_count)
            ]
            flags = [collect_flags(test, calibrate_test(test, name)) for test in tests]
            row = {"Test": label, "Runs": f"{run_count} {kind}"}
            for fault, heading in FAULTS.items():
                pairs = [
                    (run[fault], test.faults.get(fault, set()))
                    for run, test in zip(flags, tests, strict=True)
                ]
                found_count = sum(len(flagged & planted) for flagged, planted in pairs)
                false_count = sum(len(flagged - planted) for flagged, planted in pairs)
                row[heading] = f"{found_count if kind == 'faulty' else '–'} ({false_count})"
            yield row | {"M2 rejects": sum(run["m2_p"] < 0.05 for run in flags)}


def measure_false_alarms():
    for label, (name, design, student_count, booklets, run_count) in ALARM_CASES.items():
        alarm_count = 0
        for seed in range(run_count):
            test = simulate_clean_test(design, student_count, name, seed, booklets)
            validation = run_check(
                create_model_checks(calibrate_test(test, name), test.points).validate_qmatrix
            )
            alarm_count += bool(validation.suggestions) or any(row.idle for row in validation.items.values())
        yield {
            "Test": label,
            "Cells tested": validation.tests,
            "Runs": run_count,
            "With any alarm": alarm_count,
        }


def measure_guesser_detection():
    responses, qmatrix = read_public_data(get_shared_directory(), "ecpe")
    ecpe = build_design(responses, qmatrix)
    cases = {"ECPE, real": (ecpe, build_responses(ecpe, responses).steps, None)}
    for item_count in (32, 60):
        test = simulate_clean_test(make_design(item_count, 4), 5000)
        model, values = test.truth
        cases[f"Simulated, {item_count} items"] = test.design, test.points, model.list_components(values)
    for label, (design, steps, components) in cases.items():
        checks = create_model_checks(calibrate_at_mode(design, steps), steps)
        alarm_rate = checks.compute_person_fit(steps)["unusual"].mean()
        for probability in (0.25, 0.5):
            guessers = (np.random.default_rng(0).random((2000, steps.shape[1])) < probability).astype(np.int8)
            best_power = components and compute_best_power(
                steps, guessers, probability, components, alarm_rate
            )
            yield {
                "Test": label,
                "Others flagged": f"{alarm_rate:.1%}",
                "Chance of a lucky answer": probability,
                "Found": f"{checks.compute_person_fit(guessers)['unusual'].mean():.0%}",
                "Best possible": f"{best_power:.0%}" if components else "–",
            }


def compute_best_power(steps, guessers, probability, components, alarm_rate):
    """Of Neyman and Pearson's likelihood ratio test, at the same `alarm_rate`."""

    def compute_log_ratio(rows):
        by_guessing = np.where(rows == 1, np.log(probability), np.log1p(-probability)).sum(axis=1)
        return by_guessing - logsumexp(compute_log_joint(rows, components), axis=1)

    return np.mean(compute_log_ratio(guessers) > np.quantile(compute_log_ratio(steps), 1 - alarm_rate))


def measure_speed():
    for label, (name, design, student_count, booklets) in SPEED_CASES.items():
        test = simulate_clean_test(design, FITTED_STUDENTS, name, booklets=booklets)
        with tempfile.TemporaryDirectory() as directory:
            paths = write_scored_assessment(Path(directory), test, name, student_count // FITTED_STUDENTS)
            evidence, stage_seconds = measure_cpu_time(lambda paths=paths: run_evidence_stage(paths))
            page, page_seconds = measure_cpu_time(lambda paths=paths: render_page(paths))
        assert set(evidence.get_skip_reasons()) <= {"distractors", "rule_space"}, evidence.get_skip_reasons()
        row = {"Test": label, "Students": f"{student_count:,}", "Stage": f"{stage_seconds:.1f} s"}
        yield row | {"Page": f"{page_seconds:.1f} s, {len(page.encode()) // 1000} kB"}


def write_scored_assessment(directory, test, name, repeat_count):
    """The students of `test` are fitted and scored once, and then repeated `repeat_count` times."""
    steps = test.design.to_steps(test.points)
    run_stages(write_assessment(directory, test.design, steps), name)
    groups = {"group": np.tile(test.groups["group"], repeat_count)}
    paths = write_assessment(directory, test.design, np.tile(steps, (repeat_count, 1)), groups)
    write_parquet(pd.concat([pd.read_parquet(paths.skill_scores)] * repeat_count), paths.skill_scores)
    return paths


STUDIES = {
    "faults": measure_fault_detection,
    "alarms": measure_false_alarms,
    "guessers": measure_guesser_detection,
    "speed": measure_speed,
}

if __name__ == "__main__":
    for study in sys.argv[1:] or STUDIES:
        print_table(STUDIES[study]())
