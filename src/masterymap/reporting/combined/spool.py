"""Rendered parts kept on disk until their page is assembled.

Assessments are rendered one at a time and pages one school at a time, so memory holds one of each.
"""

import os
import pickle
import tempfile
from collections import defaultdict
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Self


class PartSpool[Part]:
    """An append-only store in an unnamed file, which no other process can open."""

    def __init__(self, directory: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=directory)  # noqa: SIM115
        self._offsets: dict[Hashable, list[int]] = defaultdict(list)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def extend(self, parts: Iterable[tuple[Hashable, Part]]) -> None:
        """Append each of `parts` under the key that it is paired with."""
        for key, part in parts:
            self._offsets[key].append(self._file.seek(0, os.SEEK_END))
            pickle.dump(part, self._file)

    def read_parts(self, key: Hashable) -> list[Part]:
        """Return the parts appended under `key`, in order."""
        parts = []
        for offset in self._offsets[key]:
            self._file.seek(offset)
            parts.append(pickle.load(self._file))
        return parts
