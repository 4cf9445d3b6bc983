"""Digests of files, of JSON values and of the software that a stage runs."""

import hashlib
import json
import time
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from masterymap.sources import compute_code_digest, find_imported_modules
from masterymap.storage import hash_file, read_json, write_json

_PACKAGE = Path(__file__).resolve().parents[1]
# The libraries whose release can change a result's bytes.
_LIBRARIES = ("numpy", "scipy", "numba", "pandas", "pyarrow", "highspy", "jinja2", "isal")
# Below this size, hashing a file is as quick as a cache entry.
_MIN_CACHED_BYTES = 1 << 18
# A file changed twice within one tick of a coarse file-system clock would look unchanged.
_MIN_CACHED_AGE_SECONDS = 3


def hash_value(value: Any) -> str:
    """The SHA-256 of `value` as JSON. The order of a mapping counts, since it can order a result."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def list_visible_files(directory: Path) -> list[Path]:
    """The files below `directory`, sorted, without hidden files and bytecode caches."""
    relative = (path.relative_to(directory) for path in directory.rglob("*") if path.is_file())
    return sorted(
        directory / path for path in relative if not any(part.startswith((".", "__")) for part in path.parts)
    )


def hash_files(directory: Path, files: list[Path]) -> str:
    """One digest of the contents of `files` and of their paths relative to `directory`."""
    return hash_value([(str(path.relative_to(directory)), hash_file(path)) for path in files])


@cache
def hash_directory(directory: Path) -> str:
    """One digest of the visible files below `directory`, computed once in a process."""
    return hash_files(directory, list_visible_files(directory))


def read_state(path: Path) -> Any:
    """The JSON value in `path`, or None if the file is missing or corrupt."""
    try:
        return read_json(path)
    except OSError, ValueError:
        return None


@cache
def get_library_versions() -> dict[str, str]:
    """The installed version of each library that can change a result."""
    return {library: version(library) for library in _LIBRARIES}


@cache
def describe_software(module: str) -> dict[str, str]:
    """A digest of `module`, of all that it imports and of their data files, and the libraries' versions."""
    packages = sorted({name.split(".")[1] for name in find_imported_modules(module)})
    code = hash_value([compute_code_digest(module), *map(_hash_package_data, packages)])
    return {"code": code} | get_library_versions()


@cache
def _hash_package_data(package: str) -> str:
    """Tables that ship beside the code, such as record layouts, count as code."""
    directory = _PACKAGE / package
    return hash_files(directory, [path for path in list_visible_files(directory) if path.suffix != ".py"])


class DigestCache:
    """Keeps slow digests in `store` between runs, so that years of exports are not read every night."""

    def __init__(self, store: Path) -> None:
        self._store = store
        self._stored: dict[str, str] = read_state(store) or {}
        self._used: dict[str, str] = {}

    def hash_path(self, path: Path) -> str:
        """The SHA-256 of the file `path`, or one digest of the directory `path`."""
        if path.is_dir():
            return hash_directory(path)
        status = path.stat()
        if status.st_size < _MIN_CACHED_BYTES or time.time() - status.st_ctime < _MIN_CACHED_AGE_SECONDS:
            return hash_file(path)
        # `cp -p` and unzip can restore a modification time, but nothing can restore a change time.
        identity = [str(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        return self.get_digest(identity, lambda: hash_file(path))

    def get_digest(self, key: Any, compute_digest: Callable[[], str]) -> str:
        """The digest cached under the JSON value `key`, from `compute_digest` on a cache miss."""
        name = hash_value(key)
        self._used[name] = self._used.get(name) or self._stored.get(name) or compute_digest()
        return self._used[name]

    def save(self) -> None:
        """Write the entries that this run used, and drop the rest."""
        if self._used != self._stored:
            write_json(self._used, self._store)
