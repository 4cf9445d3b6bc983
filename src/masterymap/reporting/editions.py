"""Editions of the reports. `reports` is a link to one whole edition, and is swapped in a single step.

An edition is named for everything that its pages depend on. So where the edition being written is the
published one, as when a deleted page is restored, each file replaces one with the same bytes.
"""

import hashlib
import os
import re
import secrets
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
lazy import pyarrow.compute as pc

from masterymap.errors import InputError
from masterymap.paths import ReportPaths
from masterymap.reporting.archive import encode_zip
from masterymap.storage import hash_file

MANIFEST = "manifest.parquet"
CONTENTS = "contents.parquet"

_PAGE_COLUMNS = ["kind", "school_id", "student_id", "language", "path", "member", "class_id", "district_id"]
_COLUMNS = [*_PAGE_COLUMNS, "sha256"]
_DISTINCT_COLUMNS = ("student_id", "path", "member", "sha256")
_BATCH_ROW_COUNT = 50_000
_REMOVAL_THREAD_COUNT = 16
_EDITION_NAME_PATTERN = re.compile(r"[0-9a-f]{16}(\.work)?")
_WRITE_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
# The files that staff open in a program that can save them again.
_EDITABLE_SUFFIXES = (".csv", ".xlsx", ".pdf", ".zip")

type FileIndex = dict[str, dict[str, str]]
"""The SHA-256 of each file of an edition, by its directory (empty, or ending in a slash) and its name."""


class EditionFile(NamedTuple):
    """A file with a `kind` is a page, and has a row in the manifest."""

    path: str
    content: bytes
    kind: str | None = None
    language: str = "en"
    student_id: str | None = None
    class_id: str | None = None
    district_id: str | None = None


def get_edition_name(edition: str) -> str:
    """The directory name for the key `edition`. No directory with another kind of name is ever deleted."""
    return hashlib.sha256(edition.encode()).hexdigest()[:16]


class EditionWriter:
    """The files that a shard adds to `edition` in `paths`. Only their owner's account can read them."""

    def __init__(self, paths: ReportPaths, edition: str, shard: int, shards: int) -> None:
        self._paths, self._shard, self._shards = paths, shard, shards
        self._directory = paths.editions / get_edition_name(edition)
        self._work_directory = self._directory.with_suffix(".work")
        self._is_published = paths.reports.resolve() == self._directory.resolve()
        self._temporary = str(self._work_directory / f"shard-{shard}.part")
        self._root = f"{self._directory}{os.sep}"
        self._rows: list[tuple[str | None, ...]] = []
        self._batches: list[pa.Table] = []
        self._created_directories = {""}
        self._head_digests: dict[tuple[str | None, str], tuple[bytes, Any]] = {}
        for directory in (paths.editions, self._work_directory, self._directory):
            directory.mkdir(0o700, exist_ok=True)

    def add(
        self, files: Iterable[EditionFile], directory: str = "", school: tuple[str | None, ...] = (None, None)
    ) -> None:
        """Write `files` below `directory`. `school` is the id of their school, and that of its district."""
        for file in files:
            path = f"{directory}/{file.path}" if directory else file.path
            self._write_file(path, file.content)
            self._add_row(file, path, None, school, self._hash_content(file))

    def add_zip(self, files: Iterable[EditionFile], directory: str, school: tuple[str | None, ...]) -> None:
        """As `add`, but into the archive `<directory>.zip`."""
        path, archive_root = f"{directory}.zip", directory.rpartition("/")[2]
        digest = hashlib.sha256()

        def iterate_members() -> Iterator[tuple[str, bytes]]:
            for file in files:
                self._add_row(file, path, member := f"{archive_root}/{file.path}", school, None)
                yield member, file.content

        with os.fdopen(os.open(self._temporary, _WRITE_FLAGS, 0o600), "wb") as stream:
            for chunk in encode_zip(iterate_members()):
                digest.update(chunk)
                stream.write(chunk)
        self._add_row(EditionFile(path, b""), path, None, school, digest.hexdigest())
        self._replace_file(self._prepare_path(path))

    def close(self) -> None:
        """Write the list of this shard's files, as proof that they are all written."""
        listing = self._build_listing()
        with pa.ipc.new_file(self._temporary, listing.schema) as writer:
            writer.write_table(listing)
        Path(self._temporary).replace(self._get_listing_path(self._shard))

    def publish(self) -> None:
        """Join the files of all shards, check that all are there, and swap the link."""
        files = pa.concat_tables(map(self._read_listing, range(self._shards)))
        files = files.sort_by([("path", "ascending"), ("member", "ascending")]).combine_chunks()
        manifest = _encode_parquet(files.filter(pc.is_valid(files["kind"])).select(_PAGE_COLUMNS))
        self._write_file(MANIFEST, manifest)
        own = pa.table({"path": [MANIFEST], "sha256": [hashlib.sha256(manifest).hexdigest()]})
        contents = pa.concat_tables(
            [own, files.filter(pc.is_valid(files["sha256"])).select(own.column_names)]
        )
        self._write_file(CONTENTS, _encode_parquet(contents.combine_chunks()))
        # The names of missing pages are students' ids, so only their number is given.
        if missing_count := _count_missing_files(self._directory):
            raise InputError(
                f"{missing_count} of its files vanished while it was written. Run again", self._directory
            )
        self._swap_link()
        shutil.rmtree(self._work_directory)
        for other in list_editions(self._paths):
            if other != self._directory:
                _remove_edition(other, self._directory)

    def _hash_content(self, file: EditionFile) -> str:
        """Pages of one kind and language are alike up to their title, so that part is hashed once."""
        key = file.kind, file.language
        if key not in self._head_digests:
            head = file.content.partition(b"<title>")[0] if file.kind else b""
            self._head_digests[key] = head, hashlib.sha256(head)
        head, digest = self._head_digests[key]
        if not file.content.startswith(head):
            return hashlib.sha256(file.content).hexdigest()
        digest = digest.copy()
        digest.update(memoryview(file.content)[len(head) :])
        return digest.hexdigest()

    def _swap_link(self) -> None:
        reports, link = self._paths.reports, self._work_directory / "link"
        link.unlink(missing_ok=True)
        link.symlink_to(self._directory.relative_to(reports.parent), target_is_directory=True)
        if reports.is_dir() and not reports.is_symlink():
            # A copy of the results that followed the link has a plain directory in its place.
            if any(reports.iterdir()) and not self._paths.manifest.is_file():
                raise InputError("this directory is not one that masterymap wrote. Move it away", reports)
            reports.rename(self._paths.editions / secrets.token_hex(8))
        link.replace(reports)

    def _write_file(self, path: str, content: bytes) -> None:
        target = self._prepare_path(path)
        descriptor = os.open(self._temporary if self._is_published else target, _WRITE_FLAGS, 0o600)
        try:
            written = os.write(descriptor, content)
            while written < len(content):
                written += os.write(descriptor, content[written:])
        finally:
            os.close(descriptor)
        if self._is_published:
            self._replace_file(target)

    def _replace_file(self, target: str) -> None:
        if self._is_published and target.endswith(_EDITABLE_SUFFIXES):
            directory, slash, name = target.removeprefix(self._root).rpartition("/")
            digest = self._published_index[directory + slash].get(name) or hash_file(Path(self._temporary))
            if _is_edited(Path(target), digest):
                _move_file(Path(target), Path(target))
        Path(self._temporary).replace(target)

    @cached_property
    def _published_index(self) -> FileIndex:
        try:
            return _read_file_index(self._directory)
        except OSError, pa.ArrowInvalid:
            return defaultdict(dict)

    def _prepare_path(self, path: str) -> str:
        """The absolute form of `path`, whose directory is created if need be."""
        directory = path.rpartition("/")[0]
        if directory not in self._created_directories:
            Path(self._prepare_path(directory)).mkdir(0o700, exist_ok=True)
            self._created_directories.add(directory)
        return self._root + path

    def _add_row(
        self,
        file: EditionFile,
        path: str,
        member: str | None,
        school: tuple[str | None, ...],
        sha256: str | None,
    ) -> None:
        page = (file.kind, school[0], file.student_id, file.language, path, member, file.class_id)
        self._rows.append((*page, file.district_id or school[1], sha256))
        if len(self._rows) == _BATCH_ROW_COUNT:
            self._build_listing()

    def _build_listing(self) -> pa.Table:
        columns = zip(*self._rows, strict=True) if self._rows else [()] * len(_COLUMNS)
        self._batches.append(pa.table([pa.array(column, pa.string()) for column in columns], _COLUMNS))
        self._rows = []
        return pa.concat_tables(self._batches)

    def _get_listing_path(self, shard: int) -> Path:
        return self._work_directory / f"shard-{shard + 1}-of-{self._shards}.arrow"

    def _read_listing(self, shard: int) -> pa.Table:
        listing = self._get_listing_path(shard)
        if not listing.is_file():
            raise InputError(f"the pages of {listing.stem} were not written. Run again", self._directory)
        with pa.OSFile(str(listing)) as file:
            return pa.ipc.open_file(file).read_all()


def list_editions(paths: ReportPaths) -> list[Path]:
    """The editions in `paths`, each before its work directory. Anything else in editions/ is the user's."""
    return sorted(path for path in paths.editions.glob("*/") if _EDITION_NAME_PATTERN.fullmatch(path.name))


def is_intact(paths: ReportPaths) -> bool:
    """Whether `paths` has published reports, with no file missing. It reads no page."""
    try:
        return not _count_missing_files(paths.reports)
    except OSError, pa.ArrowInvalid:
        return False


def find_checksum_mismatches(paths: ReportPaths) -> list[str]:
    """The published files in `paths`, relative to `reports/`, that are missing or have changed."""
    try:
        index = _read_file_index(paths.reports)
    except OSError, pa.ArrowInvalid:
        return [CONTENTS]
    recorded = {
        directory + name: digest for directory, files in index.items() for name, digest in files.items()
    }
    return sorted(
        path
        for path, digest in recorded.items()
        if not (paths.reports / path).is_file() or hash_file(paths.reports / path) != digest
    )


def _read_file_index(edition: Path) -> FileIndex:
    index: FileIndex = defaultdict(dict)
    contents = pq.ParquetFile(edition / CONTENTS).read().to_pydict()
    for path, digest in zip(contents["path"], contents["sha256"], strict=True):
        directory, slash, name = path.rpartition("/")
        index[directory + slash][name] = digest
    return index


def _count_missing_files(edition: Path) -> int:
    paths = pq.ParquetFile(edition / CONTENTS).read(["path"])["path"]
    parts = pc.split_pattern(pc.binary_join_element_wise(".", paths, "/"), "/", max_splits=1, reverse=True)
    files = pa.table({"directory": pc.list_element(parts, 0), "name": pc.list_element(parts, 1)})
    missing_count = 0
    for directory, names in zip(*files.group_by("directory").aggregate([("name", "list")]), strict=True):
        path = edition / directory.as_py()
        present = os.listdir(path) if path.is_dir() else ()  # noqa: PTH208
        missing_count += len(set(names.values.tolist()).difference(present))
    return missing_count


def _remove_edition(edition: Path, published: Path) -> None:
    """Delete the files that `edition` lists, and move any others to the same paths in `published`."""
    try:
        index = _read_file_index(edition)
    except OSError, pa.ArrowInvalid:
        if edition.suffix or edition.with_suffix(".work").exists():
            # It was never published, so nobody has saved a file in it.
            shutil.rmtree(edition)
            return
        index = _guess_file_index(edition, published)

    def delete_files(directory: str) -> None:
        _delete_listed_files(edition / directory, index[directory])

    # Deleting a file mostly waits on the disk, so several directories go at once.
    with ThreadPoolExecutor(_REMOVAL_THREAD_COUNT) as executor:
        list(executor.map(delete_files, list(index)))
    for directory, _, names in edition.walk(top_down=False):
        for path in (directory / name for name in names):
            if path != edition / CONTENTS:
                _move_file(path, published / path.relative_to(edition))
        if directory != edition:
            directory.rmdir()
    # Last, so that a removal that was killed can be resumed.
    (edition / CONTENTS).unlink(missing_ok=True)
    edition.rmdir()


def _guess_file_index(edition: Path, published: Path) -> FileIndex:
    """For an edition that has lost its list: every page, and the files that `published` has too."""
    index: FileIndex = {}
    current = _read_file_index(published)
    for directory, _, names in edition.walk():
        key = "" if directory == edition else f"{directory.relative_to(edition)}/"
        index[key] = {name: "" for name in names if name.endswith(".html") or name in current[key]}
    return index


def _delete_listed_files(directory: Path, digests: dict[str, str]) -> None:
    try:
        descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    except FileNotFoundError:
        return
    try:
        # In inode order, which is the order on disk.
        for entry in sorted(os.scandir(descriptor), key=os.DirEntry.inode):
            name, digest = entry.name, digests.get(entry.name)
            is_kept = digest and name.endswith(_EDITABLE_SUFFIXES) and _is_edited(directory / name, digest)
            if digest is not None and not is_kept:
                os.unlink(name, dir_fd=descriptor)
    finally:
        os.close(descriptor)


def _is_edited(path: Path, digest: str) -> bool:
    """Whether `path` differs from what was written, which had `digest`. A power cut leaves empty files."""
    return path.is_file() and path.stat().st_size > 0 and hash_file(path) != digest


def _move_file(source: Path, target: Path) -> None:
    """Rename `source` to `target`, or to the first name like `students (kept 1).csv` that is free."""
    target.parent.mkdir(0o700, parents=True, exist_ok=True)
    alternatives = (target.with_stem(f"{target.stem} (kept {number})") for number in count(1))
    source.rename(next(path for path in chain([target], alternatives) if not os.path.lexists(path)))


def _encode_parquet(table: pa.Table) -> bytes:
    buffer = pa.BufferOutputStream()
    repeated = [name for name in table.column_names if name not in _DISTINCT_COLUMNS]
    pq.write_table(table, buffer, use_dictionary=repeated, write_statistics=False)
    return buffer.getvalue().to_pybytes()
