"""Every job beside its baseline, in one run. docs/benchmarks.md lists what must be installed."""

from concurrent.futures import ProcessPoolExecutor
from importlib import import_module

from harness import print_ratios

# These are measured in CPU seconds on one core, so two run at a time, the longest first.
SINGLE_CORE_SUBJECTS = ("samplers", "hoirt", "many_skills", "fluency", "large", "adaptive_speed", "exports")
WALL_CLOCK_SUBJECTS = ("cores", "release")


def measure_subject(name):
    return list(import_module(name).measure_ratios())


def generate_rows():
    with ProcessPoolExecutor(2, max_tasks_per_child=1) as pool:
        for rows in pool.map(measure_subject, SINGLE_CORE_SUBJECTS):
            yield from rows
    for name in WALL_CLOCK_SUBJECTS:
        yield from import_module(name).measure_ratios()


if __name__ == "__main__":
    print_ratios(generate_rows())
