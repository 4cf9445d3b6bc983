"""What came of a run: `run.json`, the exit code and the closing lines."""

import platform
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from masterymap import __version__
from masterymap.config.load import map_paths
from masterymap.errors import InputError, NotConvergedError
from masterymap.paths import STAGES, AssessmentPaths, ReportPaths
from masterymap.storage import write_json
from masterymap.text import format_name_list
from masterymap.workflow.digests import get_library_versions
from masterymap.workflow.failures import check_disk_space
from masterymap.workflow.jobs import Job, get_stage_name
from masterymap.workflow.notes import list_notes
from masterymap.workflow.ownership import describe_unlisted_directories
from masterymap.workflow.published import PublishedFits
from masterymap.workflow.resolve import ResolvedWorkflow
from masterymap.workflow.status import JobStatus

INTERRUPTED_EXIT_CODE = 130
# In the order in which they decide the exit code, where assessments fail in different ways.
_RUN_STATUSES = {
    INTERRUPTED_EXIT_CODE: "interrupted",
    1: "failed",
    InputError.exit_code: "bad_input",
    NotConvergedError.exit_code: "not_converged",
    0: "done",
}
_RECORDED_JOB_FIELDS = ("state", "reason", "started", "seconds", "threads", "peak_mb")


@dataclass
class ScopeOutcome:
    """The outcome for one assessment, or for the combined results."""

    exit_code: int = 0
    message: str = ""
    jobs: dict[str, JobStatus] = field(default_factory=dict)
    """Those that started, by name."""

    def list_stages(self) -> list[str]:
        """The stages that ran, to their end or not. Keeping a published fit is not running one."""
        return sorted(
            {
                get_stage_name(name)
                for name, status in self.jobs.items()
                if status.state != "restored" or "is missing" in status.reason
            },
            key=lambda stage: (STAGES.index(stage) if stage in STAGES else -1, stage),
        )


class RunRecord:
    """The record of one run of `workflow`."""

    def __init__(self, workflow: ResolvedWorkflow) -> None:
        self._workflow, self._output = workflow, workflow.output
        self._started = time.time()
        self._outcomes = {name: ScopeOutcome() for name in workflow.project.assessments}
        self._combined = ScopeOutcome()
        self._unlisted = describe_unlisted_directories(
            self._output, [*self._outcomes, workflow.combined_scope]
        )
        self._refittable = workflow.refittable
        self.edited_copies: list[Path] = []
        self.exit_code = 0

    def open(self) -> None:
        """After a kill, `run.json` must not go on saying that the last run was done."""
        self._write_file("running")

    def close(self, statuses: dict[str, JobStatus], succeeded: bool, interrupted: bool) -> None:
        """Record the jobs' `statuses`, given whether Snakemake `succeeded` or the user `interrupted` it."""
        workflow = self._workflow
        unfinished = [] if succeeded else list(filter(self._is_unfinished, workflow.list_requested_jobs()))
        for scope, outcome in self._list_outcomes():
            outcome.jobs = {
                key.partition("/")[2]: own for key, own in statuses.items() if key.startswith(f"{scope}/")
            }
        for scope, outcome in self._list_outcomes():
            outcome.exit_code, outcome.message = self._explain_failure(
                scope, outcome, unfinished, interrupted
            )
        codes = {outcome.exit_code for _, outcome in self._list_outcomes()}
        if interrupted or not (succeeded or any(codes)):
            codes.add(INTERRUPTED_EXIT_CODE if interrupted else 1)
        self.exit_code = next(code for code in _RUN_STATUSES if code in codes)
        self._refittable = list(filter(self._is_refit_available, workflow.refittable))
        try:
            self._write_file(_RUN_STATUSES[self.exit_code])
        except OSError:
            if not self.exit_code:
                raise

    def format_summary(self) -> list[str]:
        """A few lines on each assessment that did not fail, and then on the run as a whole."""
        workflow, lines = self._workflow, []
        for scope, outcome in self._list_outcomes():
            stages, is_combined = outcome.list_stages(), scope == workflow.combined_scope
            if outcome.exit_code or (is_combined and not stages):
                continue
            lines.append(f"{scope}: ran {', '.join(stages)}" if stages else f"{scope}: up to date")
            notes = [] if is_combined else list_notes(workflow, scope, stages)
            notes += [f"Warning: {status.warning}" for status in outcome.jobs.values() if status.warning]
            if any(workflow.jobs[f"{scope}/{name}"].publish for name in outcome.jobs):
                notes.append(f"Open {ReportPaths(self._output.directory / scope).index}")
            lines += [f"  {note}" for note in notes]
        if self._refittable and not workflow.options.refit:
            lines.append(describe_available_refit(self._refittable))
        lines += [
            f"A result that had been edited is replaced. The edited file is now {path}"
            for path in self.edited_copies
        ]
        return lines + list(self._unlisted.values())

    def format_failures(self) -> list[str]:
        """Directories that only waited for another come first, so that a cause is printed last."""
        failed = [(scope, outcome) for scope, outcome in self._list_outcomes() if outcome.exit_code]
        if self.exit_code and not failed:
            return [self._describe_stop("The run") if self.exit_code == 1 else "The run was interrupted."]
        failed.sort(key=lambda entry: not self._workflow.list_upstream_scopes(entry[0]))
        lines = [f"{scope} failed: {outcome.message}" for scope, outcome in failed]
        if self._combined.message and not self._combined.exit_code:
            lines.insert(0, f"{self._workflow.combined_scope}: {self._combined.message}")
        return lines

    def _list_outcomes(self) -> list[tuple[str, ScopeOutcome]]:
        return [*self._outcomes.items(), (self._workflow.combined_scope, self._combined)]

    def _is_unfinished(self, job: Job) -> bool:
        checksums, settings = (
            self._output.get_checksums_file(job.key),
            self._output.get_settings_file(job.key),
        )
        return (
            not checksums.exists()
            or not settings.exists()
            or checksums.stat().st_mtime < settings.stat().st_mtime
        )

    def _explain_failure(
        self, scope: str, outcome: ScopeOutcome, unfinished: list[Job], interrupted: bool
    ) -> tuple[int, str]:
        workflow = self._workflow
        if scope in workflow.rejected:
            return InputError.exit_code, workflow.rejected[scope]
        failed = [name for name, other in self._outcomes.items() if other.exit_code]
        if scope == workflow.combined_scope and failed:
            message = (
                f"not updated, because {format_name_list(failed)} did not finish. Any earlier results stand."
            )
            return 0, "" if workflow.options.until else message
        own = [job for job in unfinished if job.scope == scope]
        if interrupted and (own or (outcome.jobs and "report" not in outcome.jobs)):
            return INTERRUPTED_EXIT_CODE, "it was interrupted. The same command continues from here."
        for name, status in outcome.jobs.items():
            if status.state == "failed":
                return status.exit_code, status.message
            if status.state in ("killed", "running"):
                return 1, self._describe_stop(name)
        if blocker := self._find_blocker(scope, unfinished):
            failures = (
                status for status in self._outcomes[blocker].jobs.values() if status.state == "failed"
            )
            return next((status.exit_code for status in failures), 1), f"it needs {blocker}, which failed."
        return (1, self._describe_stop(own[0].stage)) if own else (0, "")

    def _find_blocker(self, scope: str, unfinished: list[Job]) -> str | None:
        """The assessment whose failure, among the `unfinished` jobs, kept `scope` from finishing."""
        workflow = self._workflow
        needed = {
            path for job in workflow.list_requested_jobs() if job.scope == scope for path in job.upstream
        }
        upstream = workflow.list_upstream_scopes(scope) if needed else set()
        for job in unfinished:
            is_needed = job.stage in STAGES[: STAGES.index("score")] or not needed.isdisjoint(job.outputs)
            states = (
                {status.state for status in self._outcomes[job.scope].jobs.values()}
                if job.scope in upstream
                else set()
            )
            if is_needed and states - {"ran", "restored"}:
                return job.scope
        return None

    def _describe_stop(self, subject: str) -> str:
        return str(
            check_disk_space(self._output.directory)
            or f"{subject} was stopped, by a signal, for lack of memory or by the scheduler. The same "
            f"command continues from here. The logs are in {self._output.logs}."
        )

    def _is_refit_available(self, name: str) -> bool:
        """New responses may have replaced the published fit during this run."""
        published = PublishedFits.read(AssessmentPaths(self._output.directory / name))
        return published.is_refit_available(self._workflow.config.assessments[name])

    def _write_file(self, status: str) -> None:
        workflow = self._workflow
        versions = {"masterymap": __version__, "python": platform.python_version()}
        combined = {"ran": self._combined.list_stages(), "message": self._combined.message or None}
        record = {
            "status": status,
            "exit_code": None if status == "running" else self.exit_code,
            "started": datetime.fromtimestamp(self._started, UTC).isoformat(timespec="seconds"),
            "seconds": round(time.time() - self._started, 2),
            "ran": {name: outcome.list_stages() for name, outcome in self._outcomes.items()},
            "failed": {
                scope: outcome.message for scope, outcome in self._list_outcomes() if outcome.exit_code
            },
            "jobs": {name: _describe_jobs(outcome) for name, outcome in self._outcomes.items()},
            "combined": {
                "directory": workflow.combined_scope,
                **combined,
                "jobs": _describe_jobs(self._combined),
            },
            "refit_available": self._refittable,
            "unlisted": list(self._unlisted),
            "versions": versions | {"snakemake": version("snakemake")} | get_library_versions(),
            "inputs": workflow.encoder.input_hashes,
            "config": map_paths(workflow.project, str),
        }
        write_json(record, self._output.run)


def describe_available_refit(names: list[str]) -> str:
    """The notice for the assessments `names`, whose published calibrations are kept."""
    return (
        f"A refit is available for {format_name_list(names)}: the published calibration is kept, although "
        "this version may fit it differently. `masterymap run --refit` replaces it, which can change "
        "students' results."
    )


def _describe_jobs(outcome: ScopeOutcome) -> dict[str, dict[str, object]]:
    return {
        name: {key: getattr(status, key) for key in _RECORDED_JOB_FIELDS}
        for name, status in outcome.jobs.items()
    }
