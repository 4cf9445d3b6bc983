"""A job's settings as JSON, and the file that carries them to Snakemake as one of the job's inputs.

Snakemake compares `params` only while it has its own metadata, and never reads imported code. A file that is
rewritten exactly when the settings, the code or the content of a raw input change is noticed regardless.
"""

import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from masterymap.config.load import map_paths
from masterymap.config.project import Project
from masterymap.paths import ASSETS
from masterymap.storage import write_json
from masterymap.workflow.digests import (
    DigestCache,
    describe_software,
    hash_directory,
    hash_files,
    hash_value,
    read_state,
)
from masterymap.workflow.jobs import Job
lazy from masterymap.io.skills import QMATRIX_COLUMNS, read_skills

# A path among the arguments is stored as {FILE_KEY: name, "sha256": digest}, so a project can be moved.
FILE_KEY = "$file"


@dataclass(frozen=True)
class JobSettings:
    """All that a job's results depend on, besides the results of other jobs."""

    arguments: dict[str, Any]
    software: dict[str, str]


@dataclass(frozen=True)
class SettingsFile:
    """The content of `.masterymap/settings/<job>.json`."""

    settings: JobSettings = field(default_factory=lambda: JobSettings({}, {}))
    working_directory: str = "."
    """Snakemake's, relative to `output`. Metadata in one of them says nothing about runs from another."""
    revision: int = 0
    """Counts the rewrites, so that the file's checksum never repeats. 0 if there is no file."""
    reason: str = ""
    """Why it was last rewritten."""
    refit: bool = False
    """Whether it was last rewritten by `run --refit`."""

    @classmethod
    def read(cls, path: Path) -> Self:
        stored = read_state(path)
        return cls(**stored | {"settings": JobSettings(**stored["settings"])}) if stored else cls()

    def write(self, path: Path) -> None:
        write_json(asdict(self), path)


class SettingsEncoder:
    """Converts the jobs of `project` to `JobSettings`, hashing the user's files through `cache`."""

    def __init__(self, project: Project, cache: DigestCache) -> None:
        self._project, self._cache = project, cache
        self._result_directories = {project.output / name for name in project.assessments}
        self._themes = {
            assessment.report.theme: assessment.report for assessment in project.assessments.values()
        }
        self.input_hashes: dict[str, str] = {}
        """The SHA-256 of each of the user's files that a job names."""

    def is_user_file(self, path: Path) -> bool:
        """False if `path` is an assessment's result, which a rule declares and which may not exist yet."""
        return self._result_directories.isdisjoint([path]) and not self._project.maker_of(path)

    def hash_input(self, path: Path) -> str:
        """The digest of the user's file or theme directory `path`."""
        if path in self._themes:
            return hash_files(
                path, [file for file in self._themes[path].files() if file.is_relative_to(path)]
            )
        if str(path) not in self.input_hashes:
            self.input_hashes[str(path)] = self._cache.hash_path(path)
        return self.input_hashes[str(path)]

    def encode_job(self, job: Job) -> JobSettings:
        """The settings of `job`. Raises InputError if its skills table cannot be read."""
        skills = job.arguments["inputs"].skills if job.stage == "qmatrix" else None

        def encode_path(path: Path) -> dict[str, str]:
            if not self.is_user_file(path):
                return {FILE_KEY: os.path.relpath(path, self._project.output)}
            digest = self._hash_skill_structure(path, job) if path == skills else self.hash_input(path)
            return {FILE_KEY: path.name, "sha256": digest}

        templates = {"templates": hash_directory(ASSETS / "reports")} if job.publish else {}
        return JobSettings(map_paths(job.arguments, encode_path), describe_software(job.module) | templates)

    def _hash_skill_structure(self, path: Path, job: Job) -> str:
        """Only the columns that shape the Q-matrix, so that rewording a skill does not rerun that stage."""
        return self._cache.get_digest(
            [self.hash_input(path), describe_software(job.module)],
            lambda: hash_value(read_skills(path)[list(QMATRIX_COLUMNS)].to_csv()),
        )


def describe_changes(old: JobSettings, new: JobSettings) -> list[str]:
    """A phrase for each difference between `old` and `new`, such as "the setting `length` changed"."""
    changes = [
        f"its {name} changed" if name in ("code", "templates") else f"{name} has another version"
        for name in old.software | new.software
        if old.software.get(name) != new.software.get(name)
    ]
    changes += [f"{name} changed" for name in _find_changed_values(old.arguments, new.arguments, "")]
    return list(dict.fromkeys(changes))


def _find_changed_values(old: Any, new: Any, name: str) -> Iterator[str]:
    if hash_value(old) == hash_value(new):
        return
    if isinstance(new, dict) and FILE_KEY in new:
        yield Path(new[FILE_KEY]).name
    elif isinstance(old, dict) and isinstance(new, dict) and list(old) == list(new):
        for key in new:
            yield from _find_changed_values(old[key], new[key], key)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for old_item, new_item in zip(old, new, strict=True):
            yield from _find_changed_values(old_item, new_item, name)
    else:
        yield f"the setting `{name}`" if name else "its settings"
