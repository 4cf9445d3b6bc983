"""Whole runs beside version 0.2.0, in wall seconds on two cores: `python benchmarks/release.py [CASE ...]`.

MASTERYMAP_BASELINE names the `masterymap` command of 0.2.0, installed in an environment of its own. Both
read the same files under their default settings. They need 45 GB in the temporary directory (TMPDIR).
"""

import json
import os
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import yaml
from harness import RatioRow, get_peer_timeout, get_shared_directory, print_ratios, run_with_timeout
from interfaces import CORE_COUNT, simulate_settings

from masterymap.workflow.jobs import get_stage_name

STATE_SIZE = 400_000
ZIPPED = {"report": {"zip": True}}


class ReleaseCase(NamedTuple):
    """`assessment_count` assessments from `simulate` under `options`, or else the public data `options`."""

    label: str
    goal: float
    student_count: int | None
    options: str
    settings: dict | None = None
    assessment_count: int = 1


CASES = {
    "assessment": ReleaseCase("One assessment of 3,000 students", 1 / 1.25, 3000, ""),
    "fraction": ReleaseCase("Fraction subtraction", 4, None, "fraction"),
    "unified-3": ReleaseCase("`unified`, 3,000 students, 3 skills", 5, 3000, "--model unified --skills 3"),
    "district": ReleaseCase("16 assessments of 3,000 students", 1.5, 3000, "", assessment_count=16),
    "state": ReleaseCase("400,000 students, 30 items, 4 skills", 2, STATE_SIZE, "--format staar --items 30"),
    "bank": ReleaseCase(
        "600 students, each given 60 of 620 items", 5, 600, "--format adaptive --items 620 --missing 0.903"
    ),
    "unified-8": ReleaseCase("`unified`, 3,000 students, 8 skills", 5, 3000, "--model unified --skills 8"),
    "skills": ReleaseCase(
        "400,000 students, 170 items, 20 skills, zipped", 3, STATE_SIZE, "--items 170 --skills 20", ZIPPED
    ),
    "sparse": ReleaseCase(
        "100,000 such students, 85% missing", 3, 100_000, "--items 170 --skills 20 --missing 0.85", ZIPPED
    ),
}
# Between them they compile the kernels of both installations.
WARM_UP_OPTIONS = ("", "--items 60 --skills 14", "--model unified --skills 2 --items 20")


def get_baseline_command():
    if "MASTERYMAP_BASELINE" not in os.environ:
        sys.exit("This benchmark needs version 0.2.0: set MASTERYMAP_BASELINE to its `masterymap` command.")
    return [os.environ["MASTERYMAP_BASELINE"]]


def create_assessments(directory, case):
    """The `assessments` of a config for `case`, with absolute paths and only keys that 0.2.0 has."""
    if case.student_count is None:
        source = get_shared_directory() / "data" / case.options
        return {"test": {name: str(source / f"{name}.csv") for name in ("responses", "qmatrix")}}
    assessments = {}
    for index in range(case.assessment_count):
        source = directory / f"input{index}"
        settings = simulate_settings(source, case.student_count, f"{case.options} --seed {2027 + index}")
        assessments[f"test{index}"] = (case.settings or {}) | {
            key: str(source / value) if isinstance(value, str) and (source / value).is_file() else value
            for key, value in settings.items()
            if key not in ("subject", "date", "title_es")
        }
    return assessments


def time_run(command, assessments, directory, timeout=None):
    """The seconds of a first run into `directory`, and its `run.json`, which is None after a `timeout`."""
    directory.mkdir()
    (directory / "config.yaml").write_text(yaml.safe_dump({"assessments": assessments}))
    # Otherwise one side would wait for the disk to take what the other has written.
    os.sync()
    start_time = time.perf_counter()
    output = run_with_timeout([*command, "run", "config.yaml", "--cores", CORE_COUNT], timeout, directory)
    seconds = time.perf_counter() - start_time
    return seconds, None if output is None else json.loads((directory / "results/run.json").read_text())


def describe_profile(record):
    """The three stages of `record` whose jobs took longest, and the largest process."""
    jobs = [(get_stage_name(name), job) for own in record["jobs"].values() for name, job in own.items()]
    jobs += [("combined", job) for job in record["combined"]["jobs"].values()]
    seconds = Counter()
    for stage, job in jobs:
        seconds[stage] += job["seconds"]
    stages = ", ".join(f"`{stage}` {total:.0f} s" for stage, total in seconds.most_common(3))
    return f"{stages}; {max(job['peak_mb'] for _, job in jobs):,} MiB"


def compare_with_release(case, directory):
    directory.mkdir()
    assessments = create_assessments(directory, case)
    seconds, record = time_run([sys.executable, "-m", "masterymap"], assessments, directory / "current")
    timeout = get_peer_timeout(case.goal * seconds)
    baseline_seconds, baseline = time_run(get_baseline_command(), assessments, directory / "old", timeout)
    profile = describe_profile(record)
    return RatioRow(case.label, "0.2.0", baseline_seconds, seconds, "s", case.goal, profile, not baseline)


def measure_ratios(names=CASES):
    # Nothing is deleted until the end, since deleting a state's pages keeps the disk busy for minutes.
    with tempfile.TemporaryDirectory() as directory:
        for index, options in enumerate(WARM_UP_OPTIONS):
            compare_with_release(ReleaseCase("", 1, 400, options), Path(directory, f"warm-up{index}"))
        for name in names:
            yield compare_with_release(CASES[name], Path(directory, name))


if __name__ == "__main__":
    print_ratios(measure_ratios(sys.argv[1:] or CASES))
