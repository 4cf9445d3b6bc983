"""Feeds damaged inputs of every kind to `check` and `init`. Usage: fuzz_inputs.py [SEEDS [FIRST_SEED]]."""

import sys
import tempfile
import traceback
from pathlib import Path

from harness import get_cpu_seconds
from support.exports import InputDirectory
from support.fuzzing import TARGETS, fuzz_target


def run_fuzzer(seed_count=15, first_seed=100):
    """Print each crash, then the totals. Return the number of crashes."""
    crash_count, slowest = 0, 0.0
    with tempfile.TemporaryDirectory() as directory:
        for target in TARGETS:
            for seed in range(first_seed, first_seed + seed_count):
                start = get_cpu_seconds()
                try:
                    fuzz_target(InputDirectory(Path(directory)), target, seed)
                except Exception:
                    crash_count += 1
                    print(f"{target}, seed {seed}:", traceback.format_exc(-3), flush=True)
                slowest = max(slowest, get_cpu_seconds() - start)
            print(f"{target}: done", flush=True)
    print(
        f"{len(TARGETS) * seed_count:,} inputs, {crash_count} crashes; the slowest took {slowest:.2f} CPU s"
    )
    return crash_count


if __name__ == "__main__":
    sys.exit(bool(run_fuzzer(*map(int, sys.argv[1:]))))
