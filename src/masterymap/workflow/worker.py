"""A worker process, whose arguments are its connection's file descriptor and any number of modules.

It runs one task after another, so the libraries are imported once for many jobs. While idle it imports each
module. It exits as soon as the other end of its connection closes, even by SIGKILL.
"""

import gc
import importlib
import os
import pickle
import pkgutil
import queue
import resource
import signal
import sys
import threading
import time
import warnings
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from masterymap import progress
from masterymap.errors import format_traceback, is_debugging
from masterymap.workflow.failures import explain_error

_PROGRESS_INTERVAL_SECONDS = 0.1


@dataclass(frozen=True)
class WorkerTask:
    """One call of `function`, given as `module:function`, with its output appended to `log`."""

    function: str
    arguments: dict[str, Any]
    log: Path
    output_directory: Path


class TaskProgress(NamedTuple):
    """The arguments of one call of `report_progress`."""

    task: str
    done: float
    total: float


@dataclass(frozen=True)
class TaskOutcome:
    """The function's return `value`, or the `exit_code` and `message` of its failure."""

    value: Any = None
    exit_code: int = 0
    message: str = ""
    peak_mb: int = 0


def run_worker(connection: Connection, modules: list[str]) -> NoReturn:
    """Answer each `WorkerTask` on `connection` with progress and an outcome. When idle, import `modules`."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Collecting garbage among the objects that importing makes would take a third of the imports' time.
    gc.set_threshold(200_000)
    if not is_debugging():
        warnings.formatwarning = _format_warning  # type: ignore[assignment]
    messages: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_receive_messages, args=(connection, messages), daemon=True).start()
    progress.add_listener(_ProgressSender(connection))
    while True:
        while modules and messages.empty():
            with suppress(Exception):  # The task will raise the same error, and log it.
                importlib.import_module(modules.pop(0))
        connection.send(_run_task(pickle.loads(messages.get())))


def _receive_messages(connection: Connection, messages: queue.SimpleQueue[bytes]) -> NoReturn:
    with suppress(EOFError, OSError):
        while True:
            messages.put(connection.recv_bytes())
    os._exit(1)


def _run_task(task: WorkerTask) -> TaskOutcome:
    try:
        with task.log.open("ab") as log:
            for stream in (sys.stdout, sys.stderr):
                os.dup2(log.fileno(), stream.fileno())
        return TaskOutcome(pkgutil.resolve_name(task.function)(**task.arguments), peak_mb=_get_peak_mb())
    except Exception as error:
        known = explain_error(error, task.output_directory)
        with suppress(OSError):
            print(known or format_traceback(error), file=sys.stderr)
        message = f"a bug in masterymap ({type(error).__name__}). Please report it with {task.log}."
        return TaskOutcome(None, known.exit_code if known else 1, str(known or message), _get_peak_mb())


def _get_peak_mb() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)


def _format_warning(_: object, category: type[Warning], filename: str, line_number: int, *__: object) -> str:
    """Without its message, which may quote a record."""
    return f"{filename}:{line_number}: {category.__name__}\n"


class _ProgressSender:
    """A progress listener that any thread may call."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._lock = threading.Lock()
        self._task, self._last_sent = "", 0.0

    def __call__(self, task: str, done: float, total: float) -> None:
        with self._lock:
            if task != self._task or time.monotonic() - self._last_sent > _PROGRESS_INTERVAL_SECONDS:
                self._task, self._last_sent = task, time.monotonic()
                self._connection.send(TaskProgress(task, float(done), float(total)))


def main() -> NoReturn:
    """The process's entry point."""
    run_worker(Connection(int(sys.argv[1])), sys.argv[2:])
