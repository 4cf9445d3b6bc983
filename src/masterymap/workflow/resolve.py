"""From a config to the jobs that the rules can run, and their settings. It writes nothing."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from masterymap.config.load import map_paths
from masterymap.config.project import Project
from masterymap.errors import InputError
from masterymap.paths import STAGES, OutputPaths, get_combined_paths
from masterymap.workflow.combined_jobs import list_combined_jobs
from masterymap.workflow.digests import DigestCache
from masterymap.workflow.jobs import Job, list_earlier_assessments, list_jobs
from masterymap.workflow.migration import read_published_fits
from masterymap.workflow.ownership import require_own_results
from masterymap.workflow.pinning import pin_settings
from masterymap.workflow.published import PublishedFits, hash_exports, list_defaulted_settings
from masterymap.workflow.settings import JobSettings, SettingsEncoder, SettingsFile
lazy from masterymap.stages.report import check_report_settings


@dataclass(frozen=True)
class RunOptions:
    """The options of `masterymap run` that the rules depend on."""

    until: str | None = None
    """The last stage to run. With None, every stage runs, and then the combined jobs."""
    refit: bool = False


@dataclass
class ResolvedWorkflow:
    """A project's jobs."""

    config: Project
    project: Project
    """`config`, with the defaults that its published fits keep."""
    options: RunOptions
    cache: DigestCache
    encoder: SettingsEncoder
    published: dict[str, PublishedFits]
    refittable: list[str]
    """The assessments whose published fits came from other software or other defaults."""
    jobs: dict[str, Job] = field(default_factory=dict)
    """By key."""
    settings: dict[str, JobSettings] = field(default_factory=dict)
    """By job key."""
    rejected: dict[str, str] = field(default_factory=dict)
    """For each assessment, or the combined directory, that cannot start: why."""

    @property
    def output(self) -> OutputPaths:
        return OutputPaths(self.project.output)

    @property
    def combined_scope(self) -> str:
        return get_combined_paths(self.project.output, self.project.assessments).directory.name

    def list_requested_jobs(self) -> list[Job]:
        """The jobs of the default target."""
        if self.options.until is None:
            return list(self.jobs.values())
        stages = STAGES[: STAGES.index(self.options.until) + 1]
        return [job for job in self.jobs.values() if job.scope != self.combined_scope and job.stage in stages]

    def list_upstream_scopes(self, scope: str) -> set[str]:
        """The other directories whose results the jobs of `scope` read, however indirectly."""
        if scope == self.combined_scope:
            return set(self.project.assessments)
        found, waiting = {scope}, [scope]
        while waiting:
            current = waiting.pop()
            paths = (path for job in self.jobs.values() if job.scope == current for path in job.upstream)
            new = {path.relative_to(self.project.output).parts[0] for path in paths} - found
            found |= new
            waiting += new
        return found - {scope}


def resolve_workflow(config: Project, options: RunOptions) -> ResolvedWorkflow:
    """The jobs of `config` under `options`. An assessment that cannot start is rejected, not raised."""
    published = {name: read_published_fits(config, name) for name in config.assessments}
    refittable = [name for name, own in config.assessments.items() if published[name].is_refit_available(own)]
    project = pin_settings(config, {} if options.refit else published)
    cache = DigestCache(OutputPaths(project.output).hashes)
    workflow = ResolvedWorkflow(
        config, project, options, cache, SettingsEncoder(project, cache), published, refittable
    )
    for name in project.in_order():
        try:
            _check_assessment(workflow, name)
        except InputError as error:
            workflow.rejected[name] = str(error)
    for name in project.in_order():
        if name not in workflow.rejected:
            earlier = [
                other for other in list_earlier_assessments(project, name) if other not in workflow.rejected
            ]
            _add_jobs(workflow, list(list_jobs(project, name, earlier)))
            _add_fit_arguments(workflow, name)
    combined_jobs = list_combined_jobs(project, get_combined_paths(project.output, project.assessments))
    if combined_jobs and not workflow.rejected:
        try:
            require_own_results(workflow.output, combined_jobs)
            _add_jobs(workflow, combined_jobs)
        except InputError as error:
            workflow.rejected[workflow.combined_scope] = str(error)
    return workflow


def find_missing_inputs(project: Project, name: str) -> list[str]:
    """A message for each file that the assessment `name` of `project` names and that cannot be read."""
    assessment = project.assessments[name]
    named: list[Path] = []
    map_paths(assessment, named.append)
    problems = []
    for path in dict.fromkeys(named):
        if project.maker_of(path):
            continue
        if path in assessment.borrowed and not path.is_file():
            problems.append(
                f"{path}: there is no such calibration file, and no assessment named {path.name}."
            )
        elif not os.path.exists(path):  # noqa: PTH110 (Path.exists raises inside a closed directory)
            problems.append(
                f"{path}: there is no such file. Paths in the config start from its own directory."
            )
        elif not os.access(path, os.R_OK):
            problems.append(f"{path}: this account may not read it. Change its permissions.")
        elif path in assessment.responses and not path.is_file():
            problems.append(f"{path}: this is not a file. For the files in a directory, write {path.name}/*.")
    return problems


def _check_assessment(workflow: ResolvedWorkflow, name: str) -> None:
    project = workflow.project
    if problems := find_missing_inputs(project, name):
        raise InputError("\n".join(problems))
    for source in project.sources_of(name):
        if source in workflow.rejected:
            raise InputError(f"it needs {source}, which could not start.")
    jobs = list(list_jobs(project, name, earlier=[]))
    require_own_results(workflow.output, jobs)
    workflow.encoder.encode_job(jobs[0])
    # A mistake in a logo or a template should not come to light after an hour of fitting.
    is_due = workflow.options.until in (None, "report") and _have_report_settings_changed(workflow, jobs[-1])
    if is_due and (problems := check_report_settings(project.assessments[name].report)):
        raise InputError("\n".join(problems))


def _have_report_settings_changed(workflow: ResolvedWorkflow, job: Job) -> bool:
    """Since the report `job` last finished."""
    old = SettingsFile.read(workflow.output.get_settings_file(job.key)).settings
    new = workflow.encoder.encode_job(job)
    has_finished = workflow.output.get_checksums_file(job.key).exists()
    return not has_finished or (old.software, old.arguments.get("settings")) != (
        new.software,
        new.arguments["settings"],
    )


def _add_jobs(workflow: ResolvedWorkflow, jobs: list[Job]) -> None:
    workflow.settings |= {job.key: workflow.encoder.encode_job(job) for job in jobs}
    workflow.jobs |= {job.key: job for job in jobs}


def _add_fit_arguments(workflow: ResolvedWorkflow, name: str) -> None:
    """Give the fit jobs of `name` what decides whether they restore the published fits."""
    assessment = workflow.config.assessments[name]
    defaulted = list_defaulted_settings(assessment)
    for job in workflow.jobs.values():
        if (job.scope, job.stage) == (name, "fit"):
            workflow.settings[job.key].arguments["defaults"] = defaulted
            job.extra_arguments.update(
                defaulted=defaulted,
                omits_essay=assessment.ignore != workflow.project.assessments[name].ignore,
                exports=hash_exports(assessment.inputs, workflow.encoder.hash_input),
                refit=workflow.options.refit and name in workflow.refittable,
            )
