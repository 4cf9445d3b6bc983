"""Writes into a directory that may already hold the user's files."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from masterymap.errors import InputError
from masterymap.storage import hash_file, read_json, write_json
from masterymap.text import format_name_list

_MANIFEST = "truth/files.json"
"""The digest of each file that was simulated, which tells replaceable files from the user's own."""


@contextmanager
def stage_directory(directory: Path) -> Iterator[Path]:
    """Yield an empty directory whose files then move into `directory`, if they overwrite no user's file."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".simulating-", dir=directory) as staging:
            yield Path(staging)
            _move_files(Path(staging), directory)
    except OSError as error:
        raise InputError(
            f"cannot write here ({error.strerror}). Choose another directory.", directory
        ) from error


def _move_files(staging: Path, directory: Path) -> None:
    files = sorted(path for path in staging.rglob("*") if path.is_file())
    staged = {path.relative_to(staging).as_posix(): hash_file(path) for path in files}
    recorded = _read_manifest(directory)
    present = {
        name: hash_file(directory / name) for name in {*staged, *recorded} if (directory / name).exists()
    }
    if conflicts := [
        name for name in staged if present.get(name) not in (None, staged[name], recorded.get(name))
    ]:
        raise InputError(
            f"simulating here would overwrite {format_name_list(conflicts)}, which somebody wrote or edited. "
            "Choose another directory, or use `masterymap run` on this one as it is.",
            directory,
        )
    for name in present.keys() - staged.keys():
        if present[name] == recorded[name]:
            (directory / name).unlink()
    for name, digest in staged.items():
        if present.get(name) != digest:
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(staging / name, directory / name)
    write_json(staged, directory / _MANIFEST)


def _read_manifest(directory: Path) -> dict[str, str]:
    if not (directory / _MANIFEST).exists():
        return {}
    try:
        recorded = dict(read_json(directory / _MANIFEST))
    except TypeError, ValueError:
        raise InputError(
            "this was not written by a simulation. Choose another directory.", directory / _MANIFEST
        ) from None
    inside = directory.resolve()
    return {name: digest for name, digest in recorded.items() if inside in (inside / name).resolve().parents}
