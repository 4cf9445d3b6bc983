"""What the benchmarks share: the public data, a clock and the table of ratios."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

# Benchmarks simulate their data with the tests' helpers.
sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

MIN_TIMEOUT_SECONDS = 150


class RatioRow(NamedTuple):
    """One job done by a peer and by us in the same run. A `unit` ending in `/s` is a rate, others a cost."""

    work: str
    peer: str
    theirs: float
    ours: float
    unit: str
    goal: float
    check: str
    """How it was shown that both sides did the same job equally well."""
    peer_stopped: bool = False
    """Whether the peer was stopped unfinished, so that `ratio` is a lower bound."""

    @property
    def ratio(self):
        return self.ours / self.theirs if self.unit.endswith("/s") else self.theirs / self.ours


def get_shared_directory():
    directory = os.environ.get("MASTERYMAP_SHARED")
    if not directory or not Path(directory).is_dir():
        sys.exit("This benchmark needs the public data: set MASTERYMAP_SHARED to its directory.")
    return Path(directory).resolve()


def get_peer_timeout(goal_seconds):
    """When a slow peer is stopped: a tenth past the `goal_seconds` that would meet our goal."""
    return max(MIN_TIMEOUT_SECONDS, 1.1 * goal_seconds)


def run_with_timeout(command, timeout, directory=None):
    """The output of `command`, run in `directory`, or None if it was stopped after `timeout` seconds."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "process_group": 0}
    with subprocess.Popen(list(map(str, command)), cwd=directory, **options) as process:
        try:
            output, errors = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return None
    if process.returncode:
        sys.exit(output + errors)
    return output


def get_cpu_seconds():
    """Of this process and of the children that it has waited for."""
    children = os.times()
    return time.process_time() + children.children_user + children.children_system


def measure_cpu_time(work):
    """`work()` and its CPU seconds. Call it once on a small input first, to leave compiling out."""
    # An idle BLAS thread spins, which would count as work.
    with threadpool_limits(1):
        start = get_cpu_seconds()
        result = work()
        return result, get_cpu_seconds() - start


def print_ratios(rows):
    print("| Work | Peer | Theirs | Ours | Ratio | Goal | Check |\n|---|---|---|---|---|---|---|")
    for row in rows:
        theirs, ours = (f"{_format_figure(value)} {row.unit}" for value in (row.theirs, row.ours))
        ratio = f"{_format_figure(row.ratio)}×" + ("" if row.ratio >= row.goal else " (short)")
        if row.peer_stopped:
            theirs, ratio = f"stopped at {theirs}", f"over {ratio}"
        cells = [row.work, row.peer, theirs, ours, ratio, f"{row.goal:,.4g}×", row.check]
        print(f"| {' | '.join(cells)} |", flush=True)


def _format_figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
