"""What happens before Snakemake reads the files: the settings files are brought up to date."""

import shutil
from pathlib import Path

from masterymap.paths import OutputPaths
from masterymap.text import format_name_list
from masterymap.workflow.checksums import find_mismatches, read_checksums
from masterymap.workflow.jobs import Job
from masterymap.workflow.migration import migrate_assessment
from masterymap.workflow.resolve import ResolvedWorkflow
from masterymap.workflow.settings import SettingsFile, describe_changes
lazy from masterymap.reporting.editions import is_intact, list_editions


def revise_settings_files(workflow: ResolvedWorkflow, working_directory: str) -> dict[str, SettingsFile]:
    """The new content of each settings file of `workflow` that must be rewritten, by job key.

    `working_directory` is Snakemake's, relative to the output directory.
    """
    revised = {}
    for key, job in workflow.jobs.items():
        stored, settings = SettingsFile.read(workflow.output.get_settings_file(key)), workflow.settings[key]
        refit = bool(job.extra_arguments.get("refit"))
        if not stored.revision:
            is_new = not any(path.exists() for path in ([job.paths.reports] if job.publish else job.outputs))
            reasons = ["it has not run before" if is_new else "it last ran under an earlier version"]
        elif stored.working_directory != working_directory:
            reasons = ["it last ran from another Snakemake working directory"]
        elif refit:
            reasons = ["--refit was given"]
        elif stored.refit and job.scope in workflow.refittable:
            reasons = ["a refit did not finish"]
        else:
            reasons = describe_changes(stored.settings, settings) or _check_results(workflow, job)
        if reasons:
            revised[key] = SettingsFile(
                settings, working_directory, stored.revision + 1, "; ".join(reasons), refit
            )
    return revised


def prepare_output(workflow: ResolvedWorkflow, revised: dict[str, SettingsFile]) -> list[Path]:
    """Write the `revised` settings files of `workflow`, whose output directory must be locked.

    Returns the copies made of results that the user had edited.
    """
    output, copies = workflow.output, []
    for scope in dict.fromkeys(job.scope for job in workflow.jobs.values()):
        (output.directory / scope).mkdir(0o700, exist_ok=True)
        if scope in workflow.published:
            migrate_assessment(output, scope, workflow.published[scope])
        for path in [*(output.settings / scope).glob("*.json"), *(output.checksums / scope).glob("*.json")]:
            if f"{scope}/{path.stem}" not in workflow.jobs:
                path.unlink()
    for key, settings_file in revised.items():
        copies += _release_outputs(output, workflow.jobs[key])
        settings_file.write(output.get_settings_file(key))
    workflow.cache.save()
    return copies


def _check_results(workflow: ResolvedWorkflow, job: Job) -> list[str]:
    """Snakemake would take an altered result for a new one, and does not know the pages."""
    checksums = read_checksums(workflow.output, job.key)
    if checksums is None:
        return ["it has not finished"]
    mismatches = find_mismatches(workflow.output, checksums, workflow.cache.hash_path)
    if problems := [f"{name.partition('/')[2]} {problem}" for name, problem in mismatches]:
        return [format_name_list(problems, most=3)]
    if job.publish and not is_intact(job.paths):
        return ["a published page is missing"]
    # It may hold students who have since been removed.
    if job.publish and len(list_editions(job.paths)) > 1:
        return ["an unfinished edition was left behind"]
    return []


def _release_outputs(output: OutputPaths, job: Job) -> list[Path]:
    """Copy aside each spreadsheet of `job` that was edited, and delete the outputs that it no longer has."""
    checksums, copies = read_checksums(output, job.key) or {}, []
    mismatches = dict(find_mismatches(output, checksums))
    for name in checksums:
        path = output.directory / name
        if name in mismatches and path.suffix in (".csv", ".xlsx") and path.exists() and path.stat().st_size:
            copy = output.edited / name
            copy = copy.with_stem(f"{copy.stem}.{path.stat().st_mtime:.0f}")
            copy.parent.mkdir(parents=True, exist_ok=True)
            copies.append(Path(shutil.copyfile(path, copy)))
        if path not in job.outputs and path.parent != job.paths.reports:
            path.unlink(missing_ok=True)
    return copies
