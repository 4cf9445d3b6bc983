"""The state readers under random damage, and at ten times the size.

python benchmarks/state_readers.py fuzz [TRIALS]       by default 60 for each kind of file
python benchmarks/state_readers.py scaling [RECORDS]   by default 5,000, and then ten times as many
"""

import random
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

import harness  # noqa: F401
import numpy as np
from support.exports import InputDirectory, build_students, simulate_administration
from support.state_files import CURRENT_INTERIM_CSV, build_samples, read_damaged_sample

from masterymap.io.cleaning import clean_exports
from masterymap.simulation.cohorts import build_roster
from masterymap.simulation.staar_writer import build_interim_records, build_staar_records, write_records


def fuzz_readers(directory, trial_count=60):
    """Print each crash, and each kind of file's outcomes. Return the number of crashes."""
    crash_count = 0
    for name, sample in build_samples().items():
        outcomes, slowest = Counter(), 0.0
        for seed in range(trial_count):
            start = time.process_time()
            try:
                tables = read_damaged_sample(directory, sample, random.Random(f"{name}{seed}"))
                outcomes["rejected" if tables is None else "read"] += 1
            except Exception:
                outcomes["crashed"] += 1
                print(name, seed, traceback.format_exc(limit=-4))
            slowest = max(slowest, time.process_time() - start)
        print(f"{name}: {dict(outcomes)}; the slowest took {slowest:.2f} CPU seconds", flush=True)
        crash_count += outcomes["crashed"]
    return crash_count


def write_samples(directory, count):
    """Yield the name and the settings of each kind of file, with `count` students."""
    students = build_students(count, schools=50)
    results = simulate_administration(count, essay=np.arange(count) % 11)
    path = directory.path / "state.txt"
    write_records([build_staar_records(students, {"reading": results}, "0527")], path)
    roster = build_roster(students.assign(home_language="English"), 3, 2027, np.random.default_rng(1))
    yield "2027 reading, with a roster", {"responses": path, "roster": roster.to_csv(index=False)}
    write_records([build_interim_records(students, "math", simulate_administration(count), year=2024)], path)
    yield "2023-24 interim", {"responses": path}
    header, row, _ = CURRENT_INTERIM_CSV.splitlines(keepends=True)
    rows = (row.replace("4000000001", student) for student in students["student_id"])
    yield "Interim CSV", {"responses": header + "".join(rows)}


def measure_scaling(directory, count=5000):
    seconds = {}
    for size in (100, count, 10 * count):
        for name, settings in write_samples(directory, size):
            inputs, start = directory.build_settings(**settings), time.process_time()
            assert clean_exports(inputs).summary["kept"] > 0.99 * size
            seconds.setdefault(name, []).append(time.process_time() - start)
    print(f"| File | CPU seconds for {count:,} | For {10 * count:,} | Ratio |\n|---|---|---|---|")
    for name, (_, small, large) in seconds.items():
        print(f"| {name} | {small:.2f} | {large:.2f} | {large / small:.1f}× |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as path:
        command = {"fuzz": fuzz_readers, "scaling": measure_scaling}[sys.argv[1]]
        sys.exit(bool(command(InputDirectory(Path(path)), *map(int, sys.argv[2:]))))
