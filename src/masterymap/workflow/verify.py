"""Results against their recorded checksums. It needs neither the config nor the exports."""

from collections.abc import Iterator

from masterymap.errors import InputError
from masterymap.paths import STAGES, AssessmentPaths, OutputPaths
from masterymap.reporting.editions import find_checksum_mismatches
from masterymap.workflow.checksums import find_mismatches, read_checksums
from masterymap.workflow.digests import read_state
from masterymap.workflow.migration import read_receipt_checksums
from masterymap.workflow.ownership import list_result_directories


def verify_results(output: OutputPaths) -> dict[str, list[str]]:
    """For each result directory of `output`, the files that are missing, altered or not recorded."""
    recorded = {path.name for state in (output.checksums, output.receipts) for path in state.glob("*/")}
    if not recorded:
        raise InputError(
            "no run has recorded results here. Give the `output` directory or its config.", output.directory
        )
    # A directory that the last run did not list may have been deleted on purpose.
    names = {*list_result_directories(output), *(recorded & set(list_last_run_assessments(output)))}
    return {name: list(_find_problems(output, name)) for name in sorted(names)}


def list_last_run_assessments(output: OutputPaths) -> list[str]:
    """The assessments that the config of the last run in `output` listed."""
    return list((read_state(output.run) or {}).get("ran", {}))


def _find_problems(output: OutputPaths, name: str) -> Iterator[str]:
    paths = AssessmentPaths(output.directory / name)
    jobs = read_receipt_checksums(output, name)
    for path in sorted((output.checksums / name).glob("[!.]*.json")):
        jobs[path.stem] = read_checksums(output, f"{name}/{path.stem}") or {}
    checksums = {file: digest for job in jobs.values() for file, digest in job.items()}
    yield from (f"{file} {problem}" for file, problem in find_mismatches(output, checksums))
    directories = {path.parent for stage in STAGES for path in paths.list_outputs(stage)} - {paths.directory}
    for directory in sorted([*directories, *paths.directory.glob("fit/*/")]):
        for path in sorted(directory.glob("[!.]*")):
            file = str(path.relative_to(output.directory))
            if path.suffix in (".parquet", ".json", ".csv") and file not in checksums:
                yield f"{file} has no recorded hash"
    if paths.reports.exists():
        yield from (
            f"{name}/reports/{page} is missing or was altered" for page in find_checksum_mismatches(paths)
        )
