"""One run to an output directory. The locks are the kernel's, so they end with their process."""

import errno
import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from masterymap.errors import InputError, OutputLockedError
from masterymap.paths import OutputPaths

# The workers of a killed run take a moment to exit.
LOCK_TIMEOUT_SECONDS = 5


def create_output_directory(output: OutputPaths) -> None:
    """Create `output`, closed to other accounts unless it already holds other things, as a home does."""
    try:
        output.directory.mkdir(parents=True, exist_ok=True)
        if not any(output.directory.iterdir()):
            with suppress(PermissionError):
                output.directory.chmod(0o700)
        output.state.mkdir(0o700, exist_ok=True)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise InputError(
            f"results cannot be written here: {error.strerror}. Set `output` to a writable directory.",
            output.directory,
        ) from error


@contextmanager
def lock_output_directory(output: OutputPaths) -> Iterator[None]:
    """Hold the run lock of `output`. Raises OutputLockedError if another run, or a job of one, is active."""
    create_output_directory(output)
    with output.run_lock.open("a+") as lock:
        if not _try_lock(lock):
            raise OutputLockedError(
                f"Another run is using {output.directory}. Try again when it has finished."
            )
        _wait_for_orphaned_jobs(output)
        yield


@contextmanager
def hold_jobs_lock(output: OutputPaths) -> Iterator[IO[str]]:
    """Shared by every process that runs a job, so that one which outlives its run keeps the next run out."""
    with output.jobs_lock.open("a+") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield lock


def _wait_for_orphaned_jobs(output: OutputPaths) -> None:
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    with output.jobs_lock.open("a+") as lock:
        while not _try_lock(lock):
            if time.monotonic() > deadline:
                raise OutputLockedError(
                    f"A job of an earlier run is still writing to {output.directory}. Try again later."
                )
            time.sleep(0.05)


def _try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
