"""Cleaning a statewide STAAR file, against pandas' `read_fwf` on the same fields.

python benchmarks/exports.py [RECORDS]     400,000 by default: 1.6 GB in the temporary directory
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from harness import RatioRow, measure_cpu_time, print_ratios

from masterymap.config.inputs import InputSettings
from masterymap.io.state.layouts import get_state_layout
from masterymap.paths import AssessmentPaths
from masterymap.simulation.staar_writer import SubjectResults, build_staar_records, write_records
from masterymap.stages import clean, qmatrix

BLOCK_SIZE = 20_000
ITEMS = pd.DataFrame(
    {
        "key": list("ADDBABDBBCDADABAAAACAACDBABCAB"),
        "points": list(map(int, "111121111112121112211211121111")),
        "category": list("123243232142132321213412122121"),
    }
)


def build_block(first, count, ids):
    rng = np.random.default_rng(first)
    school = pd.Series(rng.integers(5000, size=count))
    students = pd.DataFrame(
        {
            "student_id": ids[first : first + count],
            "local_id": np.arange(first, first + count) + 100_000,
            "peims_id": [f"S{number:08}" for number in range(first, first + count)],
            "school_id": school.map(lambda n: f"{n // 20 + 1:03}{901 + n // 5 % 4}{101 + n % 5}"),
            "school_name": school.map("CAMPUS {}".format),
            "district_name": (school // 5).map("DISTRICT {}".format),
            "last_name": pd.Series(rng.integers(30_000, size=count)).map("LAST{}".format),
            "first_name": pd.Series(rng.integers(5_000, size=count)).map("FIRST{}".format),
            "sex": rng.choice(list("FM"), count),
            "ethnicity_race": rng.choice(list("HWBAT"), count),
            "economic_disadvantage": rng.choice(list("012"), count),
            "eb_lep": rng.choice(list("0CF"), count),
            "special_ed": rng.choice(list("01"), count),
        }
    )
    probabilities = 1 / (1 + np.exp(-rng.normal(size=(count, 1)) - np.linspace(-1, 1, len(ITEMS))))
    points = rng.binomial(ITEMS["points"], probabilities).astype(np.int8)
    options = rng.choice(np.frombuffer(b"ABCD*", np.uint8), points.shape)
    codes = np.where(rng.random(count) < 0.01, "A", "S")
    raw = points.sum(axis=1)
    results = SubjectResults(ITEMS, points, options, codes, scale_score=1000 + 20 * raw, level=raw // 10)
    return build_staar_records(students, {"math": results, "reading": results})


def write_state_file(path, records):
    ids = 1_000_000_000 + 7919 * np.random.default_rng(1).permutation(records)
    write_records(
        (
            build_block(first, min(BLOCK_SIZE, records - first), ids)
            for first in range(0, records, BLOCK_SIZE)
        ),
        path,
    )


def measure_cleaning(path):
    paths = AssessmentPaths(path.parent / "results")
    inputs = InputSettings(responses=[path], select={"subject": "math", "grade": 3})
    start = time.perf_counter()
    blueprint = measure_cpu_time(lambda: qmatrix.run_qmatrix(paths, inputs))[1]
    seconds = measure_cpu_time(lambda: clean.run_clean(paths, inputs))[1]
    clock, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    points = int(pd.read_parquet(paths.responses).drop(columns="student_id").sum().sum())
    return (
        seconds,
        points,
        f"{peak:,.0f} MiB at most; {clock:.1f} s by the clock with the qmatrix stage ({blueprint:.1f} CPU s)",
    )


def measure_read_fwf(path):
    """Only reads, as text, the fields that cleaning mathematics reads."""
    others = ("reading", "science", "social_studies", "end_of_record")
    fields = {
        name: span
        for name, span in get_state_layout("grades", 2026).fields.items()
        if not name.startswith(others)
    }
    spans = [(span.start, span.stop) for span in fields.values()]
    table, seconds = measure_cpu_time(
        lambda: pd.read_fwf(path, colspecs=spans, names=list(fields), header=None, dtype=str)
    )
    return seconds, int(pd.to_numeric(table["math_raw_score"]).sum())


def run_in_subprocess(function, *arguments):
    """Return `function(*arguments)`, called in a fresh process so that its peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure_ratios(records=400_000):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "SF_0526_3-8_STATE_V01.txt"
        run_in_subprocess(write_state_file, path, records)
        our_seconds, our_points, costs = run_in_subprocess(measure_cleaning, path)
        their_seconds, their_points = run_in_subprocess(measure_read_fwf, path)
    assert our_points == their_points
    check = f"the cleaned points add up to the raw scores that pandas read; {costs}"
    return [
        RatioRow(
            f"Clean a STAAR file of {records:,} records",
            "pandas read_fwf",
            their_seconds,
            our_seconds,
            "s",
            5,
            check,
        )
    ]


if __name__ == "__main__":
    print_ratios(measure_ratios(*map(int, sys.argv[1:])))
