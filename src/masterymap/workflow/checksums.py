"""The SHA-256 of every result, which each job records as one of its outputs."""

from collections.abc import Callable, Iterator
from pathlib import Path

from masterymap.paths import OutputPaths
from masterymap.storage import hash_file, write_json
from masterymap.workflow.digests import read_state
from masterymap.workflow.jobs import Job

type Checksums = dict[str, str]
"""By path, relative to the output directory."""


def write_checksums(output: OutputPaths, job: Job) -> None:
    """Record the outputs of `job`. An edition lists the checksums of its own pages."""
    listings = [job.paths.manifest, job.paths.contents] if job.publish else []
    checksums = {str(path.relative_to(output.directory)): hash_file(path) for path in job.outputs + listings}
    write_json(checksums, output.get_checksums_file(job.key))


def read_checksums(output: OutputPaths, key: str) -> Checksums | None:
    """The checksums of the job `key`, or None if it has not finished."""
    return read_state(output.get_checksums_file(key))


def find_mismatches(
    output: OutputPaths, checksums: Checksums, hash_path: Callable[[Path], str] = hash_file
) -> Iterator[tuple[str, str]]:
    """Each file of `checksums` that `hash_path` does not confirm, with "is missing" or "was altered"."""
    for name, expected in checksums.items():
        if not (output.directory / name).is_file():
            yield name, "is missing"
        elif hash_path(output.directory / name) != expected:
            yield name, "was altered"
