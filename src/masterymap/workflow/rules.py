"""The values of a rule's directives, for the files in workflow/rules/."""

import os
import re
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from snakemake.io import ancient

from masterymap.config.load import map_paths
from masterymap.errors import InputError
from masterymap.models.registry import list_fitted_models
from masterymap.paths import STAGES, AssessmentPaths, OutputPaths, ReportPaths
from masterymap.workflow.checksums import Checksums, read_checksums
from masterymap.workflow.entry import SnakefileEntry
from masterymap.workflow.jobs import Job, get_stage_name
from masterymap.workflow.resources import allocate_threads, estimate_memory_mb

# The rules that are checkpoints. When one ends, Snakemake judges the jobs that depend on it directly again.
_CHECKPOINT_STAGES = ("clean", "converge")
# Snakemake lowers this to --cores.
_ALL_CORES = 1024

type Wildcards = Any


class JobInputs(NamedTuple):
    """The other jobs that a job depends on."""

    results: dict[str, str]
    """The key of the job that writes each result that it reads, by its path in the output directory."""
    checkpoints: set[str]
    """The key of each checkpoint job that it depends on, however indirectly."""


class RuleContext:
    """What all rules share, for the session of `entry`."""

    def __init__(self, entry: SnakefileEntry) -> None:
        self.entry, self.session, self.workflow = entry, entry.session, entry.session.workflow
        self.producers = {path: job for job in self.workflow.jobs.values() for path in job.outputs}
        self.jobs_by_scope: dict[str, list[Job]] = {}
        for job in self.workflow.jobs.values():
            self.jobs_by_scope.setdefault(job.scope, []).append(job)
        self.assessments = [name for name in self.jobs_by_scope if name != self.workflow.combined_scope]
        self._reads: dict[tuple[bool, str], Sequence[str]] = {}
        self._inputs: dict[str, JobInputs] = {}
        self._names = {path: str(path.relative_to(self.session.output.directory)) for path in self.producers}

    def describe_rule(self, name: str, reads: Sequence[str] = ()) -> RuleDescription:
        """For the jobs `name` of each assessment. `reads` lists stages, or single files of them."""
        self._reads[False, get_stage_name(name)] = reads
        return RuleDescription(self, "{assessment}", name)

    def describe_combined_rule(self, name: str, reads: Sequence[str] = ()) -> RuleDescription:
        """For the combined job `name`, which `reads` those results of every assessment."""
        self._reads[True, get_stage_name(name)] = reads
        return RuleDescription(self, self.workflow.combined_scope, name)

    def has_combined_jobs(self) -> bool:
        """False if an assessment cannot start, since the combined results would lack it."""
        return self.workflow.combined_scope in self.jobs_by_scope

    def match_assessments(self, job_name: str = "qmatrix") -> str:
        """A wildcard constraint for the assessments that have the job `job_name`."""
        return _match_any(name for name in self.assessments if f"{name}/{job_name}" in self.workflow.jobs)

    def match_single_fits(self) -> str:
        """`match_assessments` for the rule `fit`, less the directories that `fit_auto` writes.

        Snakemake would otherwise try both rules for each of those files, after every checkpoint.
        """
        auto_directories = f"(?!/fit/(?:{_match_any(list_fitted_models('auto'))})/|/fit[.]auto[.])"
        patterns = (
            re.escape(name) + (auto_directories if f"{name}/fit.auto" in self.workflow.jobs else "")
            for name in self.assessments
        )
        return "|".join(patterns) or "(?!)"

    def match_scopes(self) -> str:
        """A wildcard constraint for every directory of results."""
        return _match_any(self.jobs_by_scope)

    def list_targets(self, _: Wildcards) -> list[str]:
        """The inputs of the default target: one output of each job, since its checksums cover the rest."""
        self.entry.start_session()
        return [self.format_path(job.outputs[0]) for job in self.workflow.list_requested_jobs()]

    def get_report_paths(self) -> ReportPaths:
        """The paths of any directory with pages, with the wildcard `scope`."""
        return ReportPaths(self.session.prefix / "{scope}")

    def get_index_log(self) -> str:
        """The log of the rule `report_index`."""
        return str(OutputPaths(self.session.prefix).get_log("{scope}/report_index"))

    def require_pages(self, paths: Iterable[str]) -> None:
        """The body of the rule `report_index`: raise InputError unless all of `paths` are published."""
        for path in paths:
            if not Path(path).is_file():
                raise InputError("this page was not published. Run the rule `all`.", path)

    def find_inputs(self, job: Job) -> JobInputs:
        """What `job` reads. It is cached, since Snakemake asks again after every checkpoint."""
        if job.key not in self._inputs:
            producers = {path: self.producers[path] for path in self._list_read_results(job)}
            parents = {parent.key: parent for parent in producers.values()}
            checkpoints = {key for key, parent in parents.items() if parent.stage in _CHECKPOINT_STAGES}
            checkpoints.update(*(self.find_inputs(parent).checkpoints for parent in parents.values()))
            names = {self._names[path]: parent.key for path, parent in producers.items()}
            self._inputs[job.key] = JobInputs(names, checkpoints)
        return self._inputs[job.key]

    def format_path(self, path: Path) -> str:
        """The result `path` as the rules spell it."""
        return self.format_name(self._names[path])

    def format_name(self, name: str) -> str:
        """The result whose path in the output directory is `name`, as the rules spell it."""
        return f"{self.session.prefix}/{name}" if self.session.prefix.parts else name

    def _list_read_results(self, job: Job) -> list[Path]:
        is_combined, read = job.scope == self.workflow.combined_scope, []
        for scope in self.assessments if is_combined else [job.scope]:
            jobs = self.jobs_by_scope[scope]
            for name in self._reads[is_combined, job.stage]:
                if name in STAGES:
                    read += [path for other in jobs if other.stage == name for path in other.outputs]
                else:
                    read.append(self.session.output.directory / scope / name)
        return [*read, *job.upstream]


class RuleDescription:
    """One rule's directives. `scope` and the job's `name` may hold wildcards."""

    def __init__(self, context: RuleContext, scope: str, name: str) -> None:
        self._context, self._session, self._workflow = context, context.session, context.workflow
        self._scope, self._name = scope, name
        self._key, output = f"{scope}/{name}", OutputPaths(context.session.prefix)
        self.log = str(output.get_log(self._key))
        self.benchmark = str(output.get_benchmark(self._key))
        self.checksums_file = str(output.get_checksums_file(self._key))

    def list_outputs(self) -> list[str]:
        """The result files, which paths.py declares."""
        if self._key in self._workflow.jobs:
            return list(map(self._context.format_path, self._workflow.jobs[self._key].outputs))
        paths = AssessmentPaths(self._session.prefix / self._scope)
        stage, _, model = self._name.partition(".")
        if stage == "fit":
            return [
                str(path) for fitted in list_fitted_models(model) for path in paths.fit(fitted).list_outputs()
            ]
        return list(map(str, paths.list_outputs(stage)))

    def list_inputs(self, wildcards: Wildcards) -> list[str]:
        """The results of other jobs that the job reads."""
        self._context.entry.start_session()
        context = self._context
        if context.entry.is_spawned():
            # The main process has judged and awaited them. Here, Snakemake might run their jobs again.
            return []
        job = self._get_job(wildcards)
        inputs = context.find_inputs(job)
        # Without a direct edge to a checkpoint, the job would run even if that one's results were unchanged.
        indirect = sorted(inputs.checkpoints - set(inputs.results.values()))
        edges = [ancient(context.format_path(self._workflow.jobs[key].outputs[0])) for key in indirect]
        if job.scope != self._workflow.combined_scope:
            return [*map(context.format_name, inputs.results), *edges]
        # A combined job is judged again after each checkpoint of each assessment, at a cost for every input.
        # The checksums of an assessment's job stand for all of its results.
        output = OutputPaths(self._session.prefix)
        files = (
            context.format_name(name)
            if key.startswith(f"{job.scope}/")
            else str(output.get_checksums_file(key))
            for name, key in inputs.results.items()
        )
        return [*dict.fromkeys(files), *edges]

    def list_user_files(self, wildcards: Wildcards) -> list[str]:
        """The user's files that the job reads. Their content counts, in its settings, and not their dates."""
        named: list[Path] = []
        map_paths(self._get_job(wildcards).arguments, named.append)
        files = [
            path
            for path in dict.fromkeys(named)
            if self._workflow.encoder.is_user_file(path) and path.is_file()
        ]
        # The rule `fit` would claim a calibration that is left in the directory of a model no longer fitted.
        files = [path for path in files if path in self._context.producers or not path.match("fit/*/*.json")]
        # Snakemake rejects an input with braces in its path, or dated after the job's outputs.
        names = [os.path.relpath(path) for path in files if path.stat().st_mtime <= time.time()]
        return [ancient(name) for name in names if not re.search("[{}<>]", name)]

    def get_settings_file(self, wildcards: Wildcards) -> str:
        """The file that is rewritten when the job's settings, code or raw inputs change."""
        self._context.entry.start_session()
        return str(self._session.get_settings_file(self._get_job(wildcards).key))

    def get_settings(self, wildcards: Wildcards) -> dict[str, Any]:
        """The job's arguments, with the SHA-256 of each of the user's files."""
        return self._workflow.settings[self._get_job(wildcards).key].arguments

    def get_input_checksums(self, wildcards: Wildcards) -> _InputChecksums:
        """The SHA-256 of each result that the job reads, so that no change of dates can hide a change."""
        results = self._context.find_inputs(self._get_job(wildcards)).results
        return _InputChecksums(self._session.output, results)

    def get_threads(self, wildcards: Wildcards) -> int:
        """The job's share of the cores."""
        job, revised = self._get_job(wildcards), self._session.revised or {}
        if not self._context.entry.shares_cores():
            return allocate_threads(self._workflow.project, job, _ALL_CORES, 1)
        active = {key.partition("/")[0] for key in revised} - {self._workflow.combined_scope}
        return allocate_threads(self._workflow.project, job, self._session.cores, len(active))

    def estimate_memory_mb(self, wildcards: Wildcards, threads: int, attempt: int) -> int:
        """From the size of the job's input, doubled at each further `attempt`."""
        return estimate_memory_mb(self._workflow.project, self._get_job(wildcards), threads) * 2 ** (
            attempt - 1
        )

    def run_job(self, wildcards: Wildcards, params: Any, threads: int) -> None:
        """The body of the rule."""
        self._session.run_job(self._get_job(wildcards), params.input_checksums.read(), threads)

    def _get_job(self, wildcards: Wildcards) -> Job:
        return self._workflow.jobs[self._key.format_map(dict(wildcards.items()))]


class _InputChecksums(dict[str, str]):
    """The checksums of `results`, which gives the job that writes each. They are read whenever they are used.

    Snakemake records the `repr` of a dict among the params when a job ends. For a job on a cluster it has
    evaluated them only once, before the inputs were written.
    """

    def __init__(self, output: OutputPaths, results: dict[str, str]) -> None:
        super().__init__()
        self._output, self._results = output, results

    def __repr__(self) -> str:
        return repr(self.read())

    def read(self) -> Checksums:
        recorded = {key: read_checksums(self._output, key) or {} for key in set(self._results.values())}
        return {name: recorded[key].get(name, "") for name, key in self._results.items()}


def _match_any(names: Iterable[str]) -> str:
    return "|".join(map(re.escape, names)) or "(?!)"
