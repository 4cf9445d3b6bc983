"""Which files in the output directory masterymap wrote. It replaces and deletes no others."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from masterymap.config.load import map_paths
from masterymap.errors import InputError
from masterymap.paths import AssessmentPaths, OutputPaths, ReportPaths
from masterymap.text import format_name_list
from masterymap.workflow.checksums import read_checksums
from masterymap.workflow.digests import read_state
from masterymap.workflow.jobs import Job

_REMEDY = "Move it, or set `output` to a directory of its own."


def require_own_run_files(output: OutputPaths) -> None:
    """Raise InputError if `output` holds a run.json or a Snakemake log that is the user's."""
    record = read_state(output.run)
    versions = record.get("versions") if isinstance(record, dict) else None
    if isinstance(versions, dict) and "masterymap" in versions:
        return
    # A power cut can leave our own file empty.
    paths = [output.run] if output.settings.exists() else [output.run, output.snakemake_log]
    if foreign := [path for path in paths if path.exists() and path.stat().st_size]:
        raise InputError(
            f"masterymap did not write this file, and a run would replace it. {_REMEDY}", foreign[0]
        )


def require_own_results(output: OutputPaths, jobs: list[Job]) -> None:
    """Raise InputError if one of `jobs`, which share a scope, would replace a file of the user's."""
    scope, paths = jobs[0].scope, jobs[0].paths
    written = [path for job in jobs for path in job.outputs]
    named: list[Path] = []
    map_paths([job.arguments for job in jobs if job.name in ("qmatrix", "clean")], named.append)
    if overwritten := set(written) & {path.resolve() for path in named}:
        raise InputError(
            f"this input is also a result, which a run would replace. {_REMEDY}", min(overwritten)
        )
    foreign = [] if _is_own_reports_path(paths) else [paths.reports]
    if not is_result_directory(output, scope):
        logs = [output.get_log(job.key) for job in jobs]
        failure_report = AssessmentPaths(paths.directory).failure_report
        foreign += filter(os.path.lexists, [*written, failure_report])
        foreign += [log for log in logs if log.exists() and log.stat().st_size]
        parents = {parent for path in [*written, *logs] for parent in path.parents}
        foreign += sorted(path for path in {*parents, paths.editions} if path.is_file())
    else:
        foreign += [path for job in jobs for path in _find_unrecorded_outputs(output, job)]
    if foreign:
        raise InputError(
            f"a run would replace {format_name_list(foreign)}, which masterymap did not write. {_REMEDY}"
        )


def is_result_directory(output: OutputPaths, scope: str) -> bool:
    """Whether masterymap has written results to the directory `scope` of `output`."""
    if any((state / scope).is_dir() for state in (output.settings, output.receipts)):
        return True
    # The hidden directories may have been deleted, or left out of a copy.
    paths = AssessmentPaths(output.directory / scope)
    summary = read_state(paths.qmatrix_summary)
    return (
        isinstance(summary, dict) and summary.keys() >= {"source", "skills", "warnings"}
    ) or paths.contents.is_file()


def list_result_directories(output: OutputPaths) -> Iterator[str]:
    """The name of each directory of `output` that holds results."""
    for directory in sorted(output.directory.glob("[!.]*/")):
        is_candidate = directory != output.logs and os.access(directory, os.R_OK | os.X_OK)
        if is_candidate and is_result_directory(output, directory.name) and any(directory.iterdir()):
            yield directory.name


def describe_unlisted_directories(output: OutputPaths, listed: Iterable[str]) -> dict[str, str]:
    """A warning for each result directory of `output` that is not among `listed`."""
    return {
        name: f"Warning: the config no longer lists {output.directory / name}, which still holds students' "
        "results and pages. Delete that directory if they are not needed."
        for name in sorted(set(list_result_directories(output)) - set(listed))
    }


def _find_unrecorded_outputs(output: OutputPaths, job: Job) -> list[Path]:
    """Outputs that `job` has gained since it last finished, such as a new export format, and that exist."""
    recorded = read_checksums(output, job.key)
    if recorded is None:
        return []
    return [
        path
        for path in job.outputs
        if str(path.relative_to(output.directory)) not in recorded and path.exists()
    ]


def _is_own_reports_path(paths: ReportPaths) -> bool:
    reports = paths.reports
    if reports.is_symlink():
        return reports.readlink().parent == paths.editions.relative_to(paths.directory)
    # A copy of the results that followed the link has a plain directory in its place.
    is_empty_directory = reports.is_dir() and not any(reports.iterdir())
    return not reports.exists() or is_empty_directory or paths.manifest.is_file()
