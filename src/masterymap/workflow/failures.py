"""Messages for failures that no stage foresaw. None holds an exception's text, which may quote a record."""

import errno
import os
import tempfile
from pathlib import Path

from platformdirs import user_cache_path

from masterymap.errors import InputError, MasterymapError, iterate_causes

_DISK_FULL_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_PERMISSION_ERRORS = (errno.EACCES, errno.EPERM, errno.EROFS)
_PROBE_BYTES = 1 << 20


def explain_error(error: BaseException, directory: Path) -> MasterymapError | None:
    """`error` as the user should see it, or None if it is a bug. `directory` is where results are written."""
    if isinstance(error, MasterymapError):
        return error
    for cause in iterate_causes(error):
        if isinstance(cause, MemoryError):
            return MasterymapError("there is not enough memory. Allow more, or run with fewer --cores.")
        if isinstance(cause, OSError) and cause.errno in _DISK_FULL_ERRORS + _PERMISSION_ERRORS:
            path = Path(os.fsdecode(cause.filename)) if isinstance(cause.filename, str | bytes) else None
            # The name of a page holds a student's id.
            path = path.parent if path and path.suffix == ".html" else path
            if cause.errno in _PERMISSION_ERRORS:
                return InputError(
                    f"{cause.strerror}. Change its permissions and run again.", path or directory
                )
            return _create_disk_full_error(path.parent if path else _find_full_directory(directory))
    return check_disk_space(directory) or _check_kernel_cache()


def check_disk_space(directory: Path) -> MasterymapError | None:
    """The error for a full disk if `directory` cannot take another megabyte, or else None."""
    try:
        with tempfile.TemporaryFile(dir=directory) as probe:
            probe.write(bytes(_PROBE_BYTES))
    except OSError as error:
        if error.errno in _DISK_FULL_ERRORS:
            return _create_disk_full_error(directory)
    return None


def require_cache_directory() -> None:
    """Raise InputError unless Numba can write its cache. Snakemake's goes beside it if need be."""
    if error := _check_kernel_cache():
        raise error
    if not _is_writable(user_cache_path()):
        os.environ["XDG_CACHE_HOME"] = str(_get_kernel_cache())


def _check_kernel_cache() -> InputError | None:
    if _is_writable(_get_kernel_cache()):
        return None
    return InputError(
        "this account cannot write to its cache directory, which holds the compiled kernels. Give it a "
        "writable home directory, or set NUMBA_CACHE_DIR to a directory that it can write to.",
        _get_kernel_cache(),
    )


def _get_kernel_cache() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path()).absolute()


def _find_full_directory(directory: Path) -> Path:
    """A failed write names no file, and the kernel cache may be on another disk than `directory`."""
    cache = _get_kernel_cache()
    return cache if not check_disk_space(directory) and check_disk_space(cache) else directory


def _is_writable(directory: Path) -> bool:
    existing = next(path for path in [directory, *directory.parents] if os.path.lexists(path))
    return existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)


def _create_disk_full_error(directory: Path) -> MasterymapError:
    return MasterymapError(
        f"{directory}: the disk is full. Published reports are unchanged. Free some space and run again."
    )
