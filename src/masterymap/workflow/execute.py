"""One job, as its rule runs it: call its stage in worker processes, and record its status and checksums."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any

from masterymap.errors import MasterymapError
from masterymap.paths import AssessmentPaths
from masterymap.storage import write_json
from masterymap.workflow.checksums import Checksums, write_checksums
from masterymap.workflow.digests import hash_value
from masterymap.workflow.failures import explain_error
from masterymap.workflow.jobs import Job
from masterymap.workflow.pool import WorkerKilledError, WorkerPool
from masterymap.workflow.resolve import ResolvedWorkflow
from masterymap.workflow.resources import count_students
from masterymap.workflow.settings import SettingsFile
from masterymap.workflow.status import JobResult, StatusStore
from masterymap.workflow.worker import TaskOutcome, TaskProgress, WorkerTask
lazy from masterymap.reporting.editions import get_edition_name

# A shard loads the whole assessment before it writes a page, which fewer students would not repay.
_MIN_STUDENTS_PER_SHARD = 1000
_MAX_SHARDS = 16


class JobFailedError(MasterymapError):
    """A job's failure, with the `exit_code` that it gives the run."""

    def __init__(self, message: str, exit_code: int = 1) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class JobExecution:
    """One attempt at `job` of `workflow`, on `threads` cores of `pool`, reported to `statuses`."""

    def __init__(
        self, workflow: ResolvedWorkflow, job: Job, threads: int, pool: WorkerPool, statuses: StatusStore
    ) -> None:
        self._workflow, self._output, self._job = workflow, workflow.output, job
        self._threads, self._pool, self._statuses = threads, pool, statuses
        self._peak_mb = 0
        self._progress: dict[int, TaskProgress] = {}

    def run(self, input_checksums: Checksums, reason: str) -> None:
        """Write the job's outputs from the results that have `input_checksums`. Raises MasterymapError."""
        key = self._job.key
        previous = self._statuses.read_status(key)
        # Snakemake retries every failure, but only a killed job can end differently.
        if previous and previous.state == "failed":
            raise JobFailedError(previous.message, previous.exit_code)
        self._statuses.start_job(key, reason, self._threads)
        try:
            self._require_unchanged_settings()
            result = self._publish_pages(input_checksums) if self._job.publish else self._call_stage()
            write_checksums(self._output, self._job)
        except WorkerKilledError:
            self._statuses.update_job(key, state="killed")
            raise JobFailedError(f"{key} was killed, perhaps for lack of memory.") from None
        except Exception as error:
            known = explain_error(error, self._output.directory)
            known = known or JobFailedError(f"a bug in masterymap: {error!r} after {key}.")
            self._statuses.update_job(
                key, state="failed", exit_code=known.exit_code, message=str(known), peak_mb=self._peak_mb
            )
            raise known from None
        state = "restored" if result.restored else "ran"
        self._statuses.update_job(
            key, state=state, message=result.note, warning=result.warning, peak_mb=self._peak_mb
        )

    def _require_unchanged_settings(self) -> None:
        """On a cluster, each job reads the config and the exports again."""
        stored = SettingsFile.read(self._output.get_settings_file(self._job.key))
        if stored.settings != self._workflow.settings[self._job.key]:
            raise JobFailedError("the config, an input or the software changed during the run. Run again.")

    def _call_stage(self) -> JobResult:
        value = self._run_task(self._job.wrapper or self._job.function, {"threads": self._threads}).value
        return value if isinstance(value, JobResult) else JobResult()

    def _publish_pages(self, input_checksums: Checksums) -> JobResult:
        job, project = self._job, self._workflow.project
        assert job.publish
        edition = hash_value([asdict(self._workflow.settings[job.key]), input_checksums])
        scopes = [job.scope] if job.scope in project.assessments else project.assessments
        student_count = sum(count_students(AssessmentPaths(project.output / scope)) for scope in scopes)
        shard_count = max(
            1, min(math.ceil(student_count / _MIN_STUDENTS_PER_SHARD), self._threads, _MAX_SHARDS)
        )
        arguments = {"edition": edition, "shards": shard_count, "threads": 1}

        def render_shard(shard: int) -> None:
            self._run_task(job.function, arguments | {"shard": shard}, shard)

        with ThreadPoolExecutor(shard_count) as executor:
            list(executor.map(render_shard, range(shard_count)))
        self._run_task(job.publish, arguments)
        write_json({"edition": get_edition_name(edition)}, job.paths.publication)
        return JobResult()

    def _run_task(self, function: str, arguments: dict[str, Any], shard: int = 0) -> TaskOutcome:
        job = self._job

        def report_progress(progress: TaskProgress) -> None:
            self._progress[shard] = progress
            _, done, total = zip(*self._progress.copy().values(), strict=True)
            self._statuses.update_job(job.key, task=progress.task, done=sum(done), total=sum(total))

        arguments = {"paths": job.paths} | job.arguments | job.extra_arguments | arguments
        task = WorkerTask(function, arguments, self._output.get_log(job.key), self._output.directory)
        outcome = self._pool.run_task(task, report_progress)
        self._peak_mb = max(self._peak_mb, outcome.peak_mb)
        if outcome.exit_code:
            raise JobFailedError(outcome.message, outcome.exit_code)
        return outcome
