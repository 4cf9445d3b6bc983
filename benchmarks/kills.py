"""SIGKILL a rerun at 20 random moments: `python benchmarks/kills.py [KILLS]`."""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import harness  # noqa: F401 (puts the tests' helpers on the path)
from support.kills import run_kill_trials
from support.pipeline import create_small_project

# Enough for two report shards.
STUDENTS = 1500


def main(kills):
    with tempfile.TemporaryDirectory() as temporary_directory:
        project = create_small_project(Path(temporary_directory) / "finished", STUDENTS, model="rrum")
        project.run(cores=2)
        print("| Killed after | What was killed | Editions read | Same bytes after the next run |")
        print("|---|---|---|---|")
        passed = True
        for kill in run_kill_trials(project, Path(temporary_directory), kills, STUDENTS):
            target = "every process" if kill.whole_group else "the command alone"
            read = ", ".join(f"{count} {name}" for name, count in Counter(kill.editions_read).items())
            cells = [f"{kill.seconds:.1f} s", target, read]
            print(f"| {' | '.join(cells)} | {'yes' if kill.same_bytes else 'NO'} |", flush=True)
            passed &= kill.same_bytes and "broken" not in kill.editions_read
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 20))
