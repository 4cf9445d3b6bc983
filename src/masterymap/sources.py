"""Digests of our own code, which decide when compiled kernels and finished stages are stale."""

import hashlib
import re
from functools import cache
from pathlib import Path

_SOURCE_ROOT = Path(__file__).resolve().parents[1]
# Ruff keeps imports absolute and in these forms. Parsing every module instead would slow each start-up.
_IMPORT = re.compile(
    rb"^\s*(?:lazy )?(?:import (masterymap[\w.]*)|from (masterymap[\w.]*) import (\([^)]*\)|.*))",
    re.MULTILINE,
)


def compute_code_digest(module: str) -> str:
    """SHA-256 of a module of this package and of every module of it that it imports, however indirectly."""
    digest = hashlib.sha256()
    for name in sorted(find_imported_modules(module)):
        digest.update(name.encode() + b"\0" + hashlib.sha256(_read_source(name) or b"").digest())
    return digest.hexdigest()


def find_imported_modules(module: str) -> set[str]:
    found, waiting = set(), [module]
    while waiting:
        name = waiting.pop()
        if name not in found and _read_source(name) is not None:
            found.add(name)
            waiting.extend(_find_direct_imports(name))
    return found


@cache
def _read_source(module: str) -> bytes | None:
    path = _SOURCE_ROOT.joinpath(*module.split("."))
    for candidate in (path.with_suffix(".py"), path / "__init__.py"):
        if candidate.is_file():
            return candidate.read_bytes()
    return None


@cache
def _find_direct_imports(module: str) -> list[str]:
    names = []
    for plain, parent, members in _IMPORT.findall(_read_source(module) or b""):
        names.append((plain or parent).decode())
        names.extend(f"{parent.decode()}.{member}" for member in re.findall(r"\w+", members.decode()))
    # The top package imports everything, lazily, for notebooks; nothing below it runs that code.
    return [name for name in names if name != "masterymap"]
