"""The demo from each kind of install, in a path with spaces: `python benchmarks/install.py [WAY ...]`.

The methods are `wheel`, `git` (a local git URL), `make` and `snakemake` (both in a fresh clone). Each
installs the last commit and its dependencies with pip, and runs with nothing compiled.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
WAYS = ("wheel", "git", "make", "snakemake")


def run_command(directory, *command):
    """Wall seconds."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["NUMBA_CACHE_DIR"] = str(directory / "kernels")
    start = time.perf_counter()
    result = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{command} failed:\n{result.stdout}{result.stderr}")
    return time.perf_counter() - start


def check_installation(method, scratch):
    """The directory to work in, and the command that runs the demo."""
    clone, elsewhere = scratch / "a clone", scratch / "my work"
    run_command(scratch, "git", "clone", "--quiet", CHECKOUT, clone)
    if method in ("make", "snakemake"):
        run_command(clone, "make", ".venv/runtime", f"PYTHON={sys.executable}")
        return clone, ["make", "demo"] if method == "make" else [
            clone / ".venv/bin/snakemake",
            "--cores",
            "2",
        ]
    programs = scratch / "an install" / "bin"
    run_command(scratch, sys.executable, "-m", "venv", programs.parent)
    source = f"git+{clone.as_uri()}"
    if method == "wheel":
        run_command(scratch, programs / "pip", "wheel", "--no-deps", clone)
        (source,) = scratch.glob("*.whl")
    run_command(scratch, programs / "pip", "install", source)
    elsewhere.mkdir()
    return elsewhere, [programs / "masterymap", "demo"]


def main(methods):
    print("| Way | Install | First demo | Status | Pages |\n|---|---|---|---|---|")
    for method in methods:
        with tempfile.TemporaryDirectory() as scratch:
            start = time.perf_counter()
            directory, command = check_installation(method, Path(scratch))
            installing = time.perf_counter() - start
            running = run_command(directory, *command)
            status = json.loads((directory / "demo/results/run.json").read_text())["status"]
            pages = len(list(directory.glob("demo/results/*/editions/**/*.html")))
            print(f"| {method} | {installing:.0f} s | {running:.0f} s | {status} | {pages:,} |", flush=True)


if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(WAYS):
        sys.exit(__doc__)
    main(sys.argv[1:] or WAYS)
