"""Input files, zipped or not, and the rank by which one supersedes another."""

import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import IO

from masterymap.errors import InputError
from masterymap.text import format_name_list

DATA_SUFFIXES = {".txt", ".dat", ".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet", ""}
_STATE_NAME = re.compile(r"s([pf])_\d{4}_(?:.*_v(\d{1,3})(?!\d))?", re.IGNORECASE)
_FINAL_RANK = 1000


@dataclass(frozen=True)
class InputSource:
    """A file, or the `member` of the zip archive at `path`."""

    path: Path
    member: str | None
    name: str
    """The name in results and messages. It has directories only if two files would be confused."""

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.member or self.path.name).suffix.lower()

    @property
    def rank(self) -> int:
        """Final outranks preliminary, and among the state's files a later version outranks an earlier."""
        names = [PurePosixPath(self.member or "").name, self.path.name]
        for name in names:
            if state := _STATE_NAME.match(name):
                return _FINAL_RANK * (state[1].lower() == "f") + int(state[2] or 0)
        return 0 if any("prelim" in name.lower() for name in names) else _FINAL_RANK

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _translate_read_errors(self.name):
            if self.member is None:
                with self.path.open("rb") as file:
                    yield file
            else:
                with zipfile.ZipFile(self.path) as archive, archive.open(self.member) as file:
                    yield file

    def read_head(self, size: int) -> bytes:
        """Return the first `size` bytes."""
        with self.open() as file:
            return file.read(size)


def list_sources(paths: Sequence[Path]) -> list[InputSource]:
    """Return the files at `paths` and in their zip archives, sorted so that their order has no effect."""
    unique = list(dict.fromkeys(paths))
    sources = []
    for path, name in zip(unique, _build_unique_names(unique), strict=True):
        source = InputSource(path, None, name)
        sources += _list_zip_members(source) if path.suffix.lower() == ".zip" else [source]
    return sorted(sources, key=lambda source: source.name)


def get_single_source(path: Path) -> InputSource:
    """Return the file at `path`, or the only data file in it if it is a zip archive."""
    sources = list_sources([path])
    if len(sources) > 1:
        raise InputError("holds several files. Unzip it and name the right one.", path.name)
    return sources[0]


def _build_unique_names(paths: list[Path]) -> list[str]:
    names = [path.name for path in paths]
    for depth in range(2, max((len(path.parts) for path in paths), default=0) + 1):
        uses = Counter(names)
        pairs = zip(paths, names, strict=True)
        names = ["/".join(path.parts[-depth:]) if uses[name] > 1 else name for path, name in pairs]
    return names


def _list_zip_members(source: InputSource) -> list[InputSource]:
    with _translate_read_errors(source.name), zipfile.ZipFile(source.path) as archive:
        entries = [entry for entry in archive.infolist() if _is_data_file(entry)]
        others = format_name_list(archive.namelist(), 3) or "nothing"
    if not entries:
        raise InputError(
            f"holds no data file (.txt, .csv, .tsv, .xlsx or .parquet), only {others}.", source.name
        )
    if any(entry.flag_bits & 1 for entry in entries):
        raise InputError("is locked with a password. Unzip it and name the file inside.", source.name)
    return [replace(source, member=e.filename, name=f"{source.name}/{e.filename}") for e in entries]


def _is_data_file(entry: zipfile.ZipInfo) -> bool:
    name = PurePosixPath(entry.filename)
    is_auxiliary = is_auxiliary_file(name.name) or "__MACOSX" in name.parts
    return not entry.is_dir() and not is_auxiliary and name.suffix.lower() in DATA_SUFFIXES


def is_auxiliary_file(name: str) -> bool:
    """Return whether `name` is that of a hidden file, Excel's lock file or a readme."""
    return name.lower().startswith((".", "~$", "readme"))


@contextmanager
def _translate_read_errors(name: str) -> Iterator[None]:
    try:
        yield
    except zipfile.BadZipFile, zlib.error, EOFError:
        raise InputError("is not a whole zip file. Download it again.", name) from None
    except NotImplementedError:
        raise InputError("is compressed by an unsupported method. Unzip it first.", name) from None
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or 'it is damaged'}.", name) from None
