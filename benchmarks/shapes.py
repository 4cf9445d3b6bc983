"""Whole runs of many shapes through each interface: `python benchmarks/shapes.py [shapes] [startup]`.

Wall seconds on two cores, with default settings. Run it twice to leave compiling out.
"""

import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

from interfaces import CLASS_SIZE, TimedAssessment, print_heading, print_row, time_command

STUDENT_COUNT = 3000
SHAPES = {
    "10 items, 1 skill": "--items 10 --skills 1",
    "40 items, 5 continuous skills": "--items 40 --skills 5 --model hoirt",
    "40 items, 8 of two points, 8 skills": "--items 40 --skills 8 --two-point-items 8",
    "170 items, 20 skills, 85% missing": "--items 170 --skills 20 --missing 0.85",
    "30 timed items, 3 skills, `fluency-1`": "--items 30 --skills 3 --model fluency-1",
}
INTERFACES = ("command", "Snakemake", "Python")


def time_shapes(directory):
    sizes = (STUDENT_COUNT, CLASS_SIZE)
    print_heading("Test", *(f"{size:,}: {interface}" for size in sizes for interface in INTERFACES))
    for index, (label, options) in enumerate(SHAPES.items()):
        assessment = TimedAssessment.simulate(directory / f"shape{index}", STUDENT_COUNT, options)
        print_row(label, *assessment.time_interfaces(), *assessment.select_class().time_interfaces())


def time_startup(directory):
    cold, warm = (TimedAssessment.simulate(directory / name, STUDENT_COUNT) for name in ("cold", "warm"))
    print_heading(f"{STUDENT_COUNT:,} students, 32 items, 4 skills", "Seconds")
    with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(directory / "kernels")):
        print_row("`run`, the first on a machine, with compiling", cold.time_command())
        print_row("`run`", warm.time_command())
        print_row("`run` with nothing to do", warm.time_command())
        print_row("`check`", time_command("check", warm.config))
        print_row("`--help`", time_command("--help"))


if __name__ == "__main__":
    parts = {"shapes": time_shapes, "startup": time_startup}
    with tempfile.TemporaryDirectory() as temporary_directory:
        for name in sys.argv[1:] or parts:
            parts[name](Path(temporary_directory))
