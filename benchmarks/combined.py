"""How a district of 16 assessments scales: the whole run and its combined rules, at two sizes.

python benchmarks/combined.py [students per grade, default 250] [factor, default 10] [cores, default 2]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import measure_cpu_time

from masterymap.simulation.district import DistrictScenario, write_district

STUDENTS_PER_SCHOOL_AND_GRADE = 100
MAX_TIME_FACTOR = 1.1


def measure_district(student_count, cores):
    """Run two subjects, four grades and two years, and return the figures by name."""
    with tempfile.TemporaryDirectory() as directory:
        school_count = max(student_count // STUDENTS_PER_SCHOOL_AND_GRADE, 1)
        scenario = DistrictScenario(students=student_count, schools=school_count, grades=4, years=2)
        config = write_district(Path(directory) / "district", scenario)
        command = [sys.executable, "-m", "masterymap", "run", str(config), "--cores", str(cores)]
        _, cpu_seconds = measure_cpu_time(
            lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        )
        record = json.loads((config.parent / "results/run.json").read_text("utf-8"))
    jobs = record["combined"]["jobs"]
    return {
        "Whole run, s": record["seconds"],
        "Whole run, CPU s": cpu_seconds,
        "Combined rules, s": sum(job["seconds"] for job in jobs.values()),
        **{f"{name}, s": job["seconds"] for name, job in jobs.items()},
        "Combined rules, peak MB": max(job["peak_mb"] for job in jobs.values()),
    }


def main(student_count=250, factor=10, cores=2):
    small, large = (measure_district(count, cores) for count in (student_count, factor * student_count))
    print(f"| | {student_count:,} a grade | {factor * student_count:,} a grade | Ratio |\n|---|---|---|---|")
    for name in small:
        print(f"| {name} | {small[name]:,.1f} | {large[name]:,.1f} | {large[name] / small[name]:.1f}× |")
    print(
        f"Goal: at most {MAX_TIME_FACTOR * factor:.0f}× the time. Run it twice if the Numba cache was cold."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
