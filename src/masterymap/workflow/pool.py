"""The worker processes in which jobs run.

Snakemake runs each rule in a thread. Threads would share the interpreter lock, and one job's crash would end
the run, while a new process for each job would spend longer on imports than a district's stages take.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from multiprocessing.connection import Pipe
from typing import IO

from masterymap.workflow.worker import TaskOutcome, TaskProgress, WorkerTask

# A worker that has used more memory is replaced, which returns all of it to the system.
_MAX_REUSED_PEAK_MB = 1000
# A threaded matrix product sums in an order that depends on the number of cores.
_SINGLE_THREADED = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
_WORKER_COMMAND = [sys.executable, "-P", "-u", "-c", "from masterymap.workflow.worker import main; main()"]


class WorkerKilledError(Exception):
    """A worker exited during a task."""


class WorkerPool:
    """Starts a worker whenever none is idle. Each inherits `lock`, and so holds it until it exits."""

    def __init__(self, lock: IO[str], cores: int) -> None:
        self._inherited_lock = lock
        self._environment = os.environ | _SINGLE_THREADED | {"OMP_NUM_THREADS": str(cores)}
        self._workers: list[_Worker] = []
        self._idle: list[_Worker] = []
        self._closed = False
        self._mutex = threading.RLock()

    def preload_modules(self, modules: Iterable[str]) -> None:
        """Start a worker that imports `modules` until its first task arrives."""
        self._idle.append(self._start_worker(modules))

    def run_task(self, task: WorkerTask, report_progress: Callable[[TaskProgress], None]) -> TaskOutcome:
        """Run `task` in an idle worker and wait for it. Raises WorkerKilledError."""
        with self._mutex:
            worker = self._idle.pop() if self._idle else self._start_worker(())
        try:
            worker.connection.send(task)
            while isinstance(message := worker.connection.recv(), TaskProgress):
                report_progress(message)
        except EOFError, OSError:
            worker.stop()
            raise WorkerKilledError from None
        if message.exit_code or message.peak_mb > _MAX_REUSED_PEAK_MB:
            worker.stop()
        else:
            self._idle.append(worker)
        return message

    def kill_workers(self) -> None:
        """Kill every worker, and reject further tasks. It waits for none, so a signal handler may call it."""
        with self._mutex:
            self._closed = True
            for worker in self._workers:
                worker.process.kill()

    def close(self) -> None:
        """Kill every worker, and wait until all have exited."""
        self.kill_workers()
        for worker in self._workers:
            worker.process.wait()

    def _start_worker(self, modules: Iterable[str]) -> _Worker:
        if self._closed:
            raise WorkerKilledError
        self._workers.append(_Worker(modules, self._inherited_lock, self._environment))
        return self._workers[-1]


class _Worker:
    def __init__(self, modules: Iterable[str], lock: IO[str], environment: dict[str, str]) -> None:
        self.connection, remote = Pipe()
        with remote:
            self.process = subprocess.Popen(
                [*_WORKER_COMMAND, str(remote.fileno()), *modules],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[remote.fileno(), lock.fileno()],
                env=environment,
                umask=0o077,
            )

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
