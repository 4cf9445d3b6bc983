"""A run's progress: bars with the time left on a terminal, and a plain line for each job anywhere else."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn

from masterymap.workflow.status import JobStatus, StatusStore

_POLL_INTERVAL_SECONDS = 0.2
_LINE_INTERVAL_SECONDS = 60


@contextmanager
def show_progress(statuses: StatusStore, count_jobs: Callable[[], int]) -> Iterator[None]:
    """Display `statuses` until the block ends. `count_jobs` gives the number that Snakemake plans to run."""
    display = _ProgressDisplay(statuses, count_jobs)
    stop = threading.Event()

    def poll_statuses() -> None:
        while not stop.wait(_POLL_INTERVAL_SECONDS):
            display.refresh()

    poller = threading.Thread(target=poll_statuses, daemon=True)
    if display.console.is_interactive:
        display.bars.start()
    poller.start()
    try:
        yield
    finally:
        stop.set()
        poller.join()
        display.refresh()
        if display.console.is_interactive:
            display.bars.stop()


def format_time_left(first_seen: tuple[float, float], now: float, status: JobStatus) -> str:
    """At the rate from `first_seen`, as (time, units done), to `status` at `now`. Empty without a rate."""
    start_time, start_done = first_seen
    if status.done <= start_done or now <= start_time:
        return ""
    seconds = max(status.total - status.done, 0) * (now - start_time) / (status.done - start_done)
    return f"{timedelta(seconds=round(seconds))} left"


class _ProgressDisplay:
    def __init__(self, statuses: StatusStore, count_jobs: Callable[[], int]) -> None:
        self._statuses, self._count_jobs = statuses, count_jobs
        self.console = Console(file=sys.stdout, markup=False, highlight=False, soft_wrap=True)
        self.bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.fields[left]}"),
            console=self.console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._overall_bar = self.bars.add_task("All stages", total=None, left="")
        self._job_bars: dict[str, TaskID] = {}
        self._first_seen: dict[tuple[str, str], tuple[float, float]] = {}
        self._last_printed: dict[str, float] = {}
        self._ended: set[str] = set()

    def refresh(self) -> None:
        for key, status in self._statuses.read_statuses().items():
            if status.state == "running":
                self._ended.discard(key)
                self._show_running_job(key, status)
            elif key not in self._ended:
                self._show_ended_job(key, status)
        self.bars.update(self._overall_bar, completed=len(self._ended), total=self._count_jobs() or None)

    def _show_running_job(self, key: str, status: JobStatus) -> None:
        now = time.monotonic()
        first_seen = self._first_seen.setdefault((key, status.task), (now, status.done))
        if status.done < first_seen[1]:
            first_seen = self._first_seen[key, status.task] = (now, status.done)
        label, left = f"{key} {status.task}".strip(), format_time_left(first_seen, now, status)
        if key not in self._job_bars:
            self._job_bars[key] = self.bars.add_task(label, total=None, left="")
        self.bars.update(
            self._job_bars[key],
            description=label,
            completed=status.done,
            total=status.total or None,
            left=left,
        )
        is_due = now - self._last_printed.setdefault(key, now) > _LINE_INTERVAL_SECONDS
        if is_due and not self.console.is_interactive:
            self._last_printed[key] = now
            share = f"{status.done / status.total:.0%}" if status.total else "running"
            self.console.print(f"{label}: {', '.join(filter(None, [share, left]))}")

    def _show_ended_job(self, key: str, status: JobStatus) -> None:
        self._ended.add(key)
        if key in self._job_bars:
            self.bars.remove_task(self._job_bars.pop(key))
        if status.state in ("failed", "killed"):
            self.console.print(f"{key}: stopped after {status.seconds:.1f} s")
        else:
            self.console.print(f"{key}: {status.message or f'done in {status.seconds:.1f} s'}")
