"""How fast the report stage writes pages: `python benchmarks/pages.py [STUDENTS]`.

Each row is one process on one core, from reading the result files to the published edition. Its time holds
every other page too: those of schools, classes and districts, the rosters and the files for printing.
Rendering alone is the same work with the files discarded, so without their checksums and the file system.
"""

import sys
import tempfile
from collections import deque
from unittest import mock

from harness import measure_cpu_time
from support.report_results import build_students, publish_site, write_results

from masterymap.reporting.editions import EditionWriter

# Each case's changes to the students, the test and the report settings.
CASES = {
    "Skill results, 4 skills, 32 items": ({}, {}, {}),
    "The same, with classes of 20": ({"class_size": 20}, {}, {}),
    "The same, with 27 standards": ({}, {"standards": 27}, {}),
    "The same, as a zip for each school": ({}, {}, {"zip": True}),
    "Overall level, 4 skills, 32 items": ({}, {"form": "level"}, {}),
    "Skill results, 20 skills, 170 items": ({}, {"skills": 20, "items": 170}, {}),
}


def discard_files(_writer, files, *_arguments):
    deque(files, maxlen=0)


def measure_case(student_count, school, test, settings):
    """Return the student pages, the CPU seconds of rendering alone and of everything, and the bytes."""
    school_count = max(student_count // 80, 1)
    with tempfile.TemporaryDirectory() as directory:
        students = build_students(
            [80] * school_count, max(school_count // 5, 1), **{"class_size": 0} | school
        )
        paths = write_results(directory, students, **{"items": 32, "standards": 0} | test)
        with mock.patch.multiple(EditionWriter, add=discard_files, add_zip=discard_files):
            _, render_seconds = measure_cpu_time(lambda: publish_site(paths, "discarded", **settings))
        manifest, seconds = measure_cpu_time(lambda: publish_site(paths, **settings))
        size = sum(path.stat().st_size for path in paths.editions.rglob("*") if path.is_file())
    return (manifest["kind"] == "student").sum(), render_seconds, seconds, size


def main():
    student_count = int(sys.argv[1]) if sys.argv[1:] else 16_000
    measure_case(160, {}, {}, {})
    print("| Case | Student pages | CPU seconds | Rendering alone | Pages a second | kB a student |")
    print("|---" * 6 + "|")
    for name, case in CASES.items():
        page_count, render_seconds, seconds, size = measure_case(student_count, *case)
        figures = f"{page_count:,} | {seconds:.1f} | {render_seconds:.1f} | {page_count / seconds:,.0f}"
        print(f"| {name} | {figures} | {size / student_count / 1e3:.0f} |", flush=True)


if __name__ == "__main__":
    main()
