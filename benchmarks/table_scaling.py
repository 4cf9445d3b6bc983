"""CPU time to clean each table format at one size and at ten times it.

python benchmarks/table_scaling.py [STUDENTS]   a multiple of 500, by default 5,000
"""

import re
import sys
import tempfile
from pathlib import Path

from harness import measure_cpu_time
from support.exports import InputDirectory
from support.quiz_exports import simulate_export

from masterymap.io.cleaning import clean_exports

FORMATS = (
    "worth-in-header",
    "long",
    "canvas",
    "moodle-grades",
    "google-forms",
    "zipgrade-full",
    "gradescope",
)
ITEM_COUNT = 30
MAX_RATIO = 11
BLOCK_SIZE = 500


def build_export(name, student_count):
    """Return the text of format `name`: a block of simulated students, repeated under new ids."""
    _, text = simulate_export(name, student_count=BLOCK_SIZE, item_count=ITEM_COUNT)
    header, block = text.split("\n", 1)
    parts = re.split(r"\b(?=70\d{4}\b)", block)
    return (
        header + "\n" + "".join(str(1000 + copy).join(parts) for copy in range(student_count // BLOCK_SIZE))
    )


def measure_cleaning(directory, name, student_count):
    """Return the lowest CPU time of two runs on `student_count` students in format `name`."""
    inputs = InputDirectory(directory).build_settings(build_export(name, student_count))
    runs = [measure_cpu_time(lambda: len(clean_exports(inputs).students)) for _ in range(2)]
    assert runs[0][0] == student_count
    return min(seconds for _, seconds in runs)


def print_table(student_count=5000):
    print(
        f"| Format | {student_count:,} students | {10 * student_count:,} students | Ratio "
        "|\n|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as directory:
        for name in FORMATS:
            small, large = (measure_cleaning(Path(directory), name, student_count * n) for n in (1, 10))
            verdict = "" if large <= MAX_RATIO * small else f" (over {MAX_RATIO})"
            print(f"| {name} | {small:.2f} s | {large:.2f} s | {large / small:.1f}{verdict} |", flush=True)


if __name__ == "__main__":
    print_table(*map(int, sys.argv[1:]))
