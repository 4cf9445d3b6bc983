"""The kill trial: SIGKILL a rerun at random moments while a reader watches the published reports."""

import os
import random
import shutil
import signal
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from typing import NamedTuple

from support.pipeline import COMMAND, hash_directory, simulate_small_responses


class KillResult(NamedTuple):
    seconds: float
    whole_group: bool
    editions_read: list[str]
    """What the reader found each time: `old`, `new` or `broken`."""
    same_bytes: bool


def run_kill_trials(finished, temporary_directory, kills, students=300, seed=1, cores=2, window=(0.0, 1.0)):
    """Kills fall in `window`, given as fractions of the time that the undisturbed rerun takes."""
    start = finished.copy(temporary_directory / "start")
    simulate_small_responses(students, seed=2).to_csv(start.directory / "answers.csv", index=False)
    undisturbed = start.copy(temporary_directory / "undisturbed")
    start_time = time.monotonic()
    undisturbed.run(cores=cores)
    duration = time.monotonic() - start_time
    editions = {"old": hash_directory(start.paths().reports.resolve())}
    editions["new"] = hash_directory(undisturbed.paths().reports.resolve())
    assert editions["old"] != editions["new"]

    rng = random.Random(seed)
    # One moment in each of equal slices, so that no part of the run escapes.
    fractions = [window[0] + (window[1] - window[0]) * (part + rng.random()) / kills for part in range(kills)]
    while fractions:
        project = start.copy(temporary_directory / "killed")
        seconds, whole_group = duration * fractions[0], len(fractions) % 2 == 0
        start_time = time.monotonic()
        with _watch_reports(project.paths().reports, editions) as reader:
            if killed := _kill_after(project, seconds, whole_group, cores):
                reader.read()
                project.run(cores=cores)
        if killed:
            fractions.pop(0)
            yield KillResult(
                seconds, whole_group, reader.found, project.fingerprint() == undisturbed.fingerprint()
            )
        else:  # The machine has become quicker: shorten the delay.
            duration = min(time.monotonic() - start_time, 0.95 * duration)
        shutil.rmtree(project.directory)


def start_run(project, *arguments):
    command = [*COMMAND, "run", str(project.config), *arguments]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(command, start_new_session=True, **quiet)


def _kill_after(project, seconds, whole_group, cores):
    """Killing the command alone leaves its jobs to notice for themselves."""
    process = start_run(project, "--cores", str(cores))
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
        return False
    (os.killpg if whole_group else os.kill)(process.pid, signal.SIGKILL)
    process.wait()
    return True


@contextmanager
def _watch_reports(reports, editions):
    reader = _ReportReader(reports, editions)
    reader.start()
    try:
        yield reader
    finally:
        reader.stop.set()
        reader.join()


class _ReportReader(threading.Thread):
    def __init__(self, reports, editions):
        super().__init__()
        self.reports, self.editions = reports, editions
        self.found, self.stop = [], threading.Event()

    def run(self):
        while not self.stop.wait(1):
            self.read()

    def read(self):
        edition, pages = self.reports.resolve(), None
        with suppress(FileNotFoundError):
            pages = hash_directory(edition)
        # An edition is removed once the link has left it, and a reader's next click follows the link.
        if self.reports.resolve() == edition:
            self.found.append(
                next((name for name, hashes in self.editions.items() if hashes == pages), "broken")
            )
