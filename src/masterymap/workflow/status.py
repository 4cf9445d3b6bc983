"""The state of each job of a run. It is also written to a file, since a job may run on another machine."""

import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, Literal

from masterymap.paths import OutputPaths
from masterymap.storage import write_json
from masterymap.workflow.digests import read_state

_WRITE_INTERVAL_SECONDS = 1.0


@dataclass
class JobResult:
    """What a stage's wrapper reports about a job that succeeded."""

    restored: bool = False
    """Whether published results were restored instead of computed."""
    note: str = ""
    """Replaces "done" in the job's progress line."""
    warning: str = ""


@dataclass
class JobStatus:
    """One job's state and progress."""

    state: Literal["running", "ran", "restored", "failed", "killed"] = "running"
    reason: str = ""
    started: float = 0
    seconds: float = 0
    threads: int = 1
    peak_mb: int = 0
    task: str = ""
    done: float = 0
    total: float = 0
    exit_code: int = 0
    message: str = ""
    """The error if it failed, or else `JobResult.note`."""
    warning: str = ""


class StatusStore:
    """The statuses of the current run in `output`, by job key."""

    def __init__(self, output: OutputPaths) -> None:
        self._output = output
        self._local: dict[str, JobStatus] = {}
        self._last_written: dict[str, float] = {}
        self._lock = threading.Lock()

    def start_job(self, key: str, reason: str, threads: int) -> None:
        """Record that the job `key` starts, for `reason`, on `threads` cores."""
        with self._lock:
            self._local[key] = JobStatus(reason=reason, started=time.time(), threads=threads)
            self._write_status(key)

    def update_job(self, key: str, **fields: Any) -> None:
        """Set `fields` of the status of the job `key`. Any thread may call it."""
        with self._lock:
            status = self._local[key]
            is_new_task = fields.get("task", status.task) != status.task
            vars(status).update(fields, seconds=round(time.time() - status.started, 2))
            is_due = time.monotonic() - self._last_written[key] > _WRITE_INTERVAL_SECONDS
            if "state" in fields or is_new_task or is_due:
                self._write_status(key)

    def read_status(self, key: str) -> JobStatus | None:
        """The status of the job `key`, or None if it has not started in this run."""
        if key in self._local:
            return self._local[key]
        stored = read_state(self._output.get_status_file(key))
        return JobStatus(**stored) if stored else None

    def read_statuses(self) -> dict[str, JobStatus]:
        """The status of every job that has started, in that order."""
        files = self._output.statuses.glob("*/[!.]*.json")
        keys = {*self._local.copy(), *(f"{path.parent.name}/{path.stem}" for path in files)}
        statuses = [(key, status) for key in keys if (status := self.read_status(key))]
        return dict(sorted(statuses, key=lambda entry: entry[1].started))

    def _write_status(self, key: str) -> None:
        self._last_written[key] = time.monotonic()
        with suppress(OSError):  # The disk may be full.
            write_json(asdict(self._local[key]), self._output.get_status_file(key))
