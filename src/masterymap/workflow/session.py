"""What one Snakemake process holds for one project: its locks, its workers and the record of its run."""

import os
import shutil
import signal
import tempfile
from contextlib import ExitStack, chdir
from pathlib import Path

from masterymap.config.project import Project
from masterymap.errors import InputError
from masterymap.paths import OutputPaths
from masterymap.workflow.checksums import Checksums
from masterymap.workflow.execute import JobExecution
from masterymap.workflow.jobs import Job
from masterymap.workflow.locks import create_output_directory, hold_jobs_lock, lock_output_directory
from masterymap.workflow.ownership import require_own_run_files
from masterymap.workflow.pool import WorkerPool
from masterymap.workflow.prepare import prepare_output, revise_settings_files
from masterymap.workflow.record import RunRecord
from masterymap.workflow.resolve import RunOptions, resolve_workflow
from masterymap.workflow.settings import SettingsFile
from masterymap.workflow.status import StatusStore


class WorkflowSession(ExitStack):
    """The `project` under `options`, on `cores` cores. Leaving the context releases all that it holds."""

    def __init__(self, project: Project, options: RunOptions, cores: int) -> None:
        super().__init__()
        self.output, self.cores = OutputPaths(project.output), cores
        self.statuses = StatusStore(self.output)
        self.prefix = Path()
        """The output directory, as the rules spell it."""
        self.revised: dict[str, SettingsFile] | None = None
        """The settings files that changed, by job key. None until `start_run` or `start_preview`."""
        self.record: RunRecord | None = None
        self.interrupted = False
        self._project, self._options = project, options
        self._working_directory = "."
        self._preview_output: OutputPaths | None = None
        self._pool: WorkerPool | None = None

    def lock_output(self) -> None:
        """Take the run lock. Raises OutputLockedError, or InputError if a run would replace a user's file."""
        self.enter_context(lock_output_directory(self.output))

    def resolve_jobs(self) -> None:
        """Read the published fits and hash the inputs, into `workflow`."""
        self.workflow = resolve_workflow(self._project, self._options)

    def enter_output_directory(self, dry_run: bool) -> None:
        """Make the output directory Snakemake's working directory, so that all runs share its metadata.

        Its paths are then relative and free of the user's text, and the project can be moved. A `dry_run`
        with no metadata to read works in a temporary directory, since Snakemake would create its own here.
        """
        for variable in ("PYTHONPATH", "NUMBA_CACHE_DIR"):
            if paths := os.environ.get(variable):
                os.environ[variable] = os.pathsep.join(map(os.path.abspath, paths.split(os.pathsep)))
        # Results concern children, so all that the run writes is closed to other accounts.
        self.callback(os.umask, os.umask(0o077))
        require_own_run_files(self.output)
        # A dry run of Snakemake fails in a working directory with a brace in its path.
        if dry_run and (
            not (self.output.directory / ".snakemake").exists() or "{" in str(self.output.directory)
        ):
            self.enter_context(chdir(self.create_temporary_directory()))
            self.prefix = Path("results")
            self.prefix.symlink_to(self.output.directory)
        else:
            create_output_directory(self.output)
            self.enter_context(chdir(self.output.directory))

    def stay_in_working_directory(self, absolute: bool) -> None:
        """For use inside another workflow, whose rules spell the output directory `absolute` or relative."""
        self._working_directory = os.path.relpath(Path.cwd(), self.output.directory)
        self.prefix = self.output.directory if absolute else Path(os.path.relpath(self.output.directory))
        if {"{", "}"} & set(str(self.prefix)):
            raise InputError("Snakemake cannot use a path with braces. Set another `output`.", self.prefix)

    def create_temporary_directory(self) -> Path:
        """A new directory that lasts as long as the session."""
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="masterymap-")))

    def start_preview(self) -> None:
        """For a dry run or a report: put the changed settings files in a temporary directory."""
        self.revised = revise_settings_files(self.workflow, self._working_directory)
        self._preview_output = OutputPaths(self.create_temporary_directory())
        for key, settings_file in self.revised.items():
            settings_file.write(self._preview_output.get_settings_file(key))

    def start_run(self, record: bool, preload: bool) -> None:
        """Rewrite the changed settings files. Call `lock_output` first.

        With `record`, write run.json. With `preload`, a worker imports the stages while Snakemake starts.
        """
        self.revised = revise_settings_files(self.workflow, self._working_directory)
        self._open_pool()
        if preload and self.revised and self._pool:
            jobs = (job for job in self.workflow.list_requested_jobs() if job.key in self.revised)
            self._pool.preload_modules(dict.fromkeys(job.module for job in jobs))
        shutil.rmtree(self.output.scratch, ignore_errors=True)
        if record:
            self.record = RunRecord(self.workflow)
            self.record.open()
        copies = prepare_output(self.workflow, self.revised)
        if self.record:
            self.record.edited_copies = copies

    def start_spawned_job(self) -> None:
        """For a process that Snakemake started to run one job, on a cluster or not."""
        self.revised = {}
        self._open_pool()

    def get_settings_file(self, key: str) -> Path:
        """The settings file of the job `key`, as its rule names it."""
        if self._preview_output and key in (self.revised or {}):
            return self._preview_output.get_settings_file(key)
        return OutputPaths(self.prefix).get_settings_file(key)

    def get_reason(self, key: str) -> str:
        """Why the job `key` runs, or an empty string if only because of other jobs."""
        if self.revised and key in self.revised:
            return self.revised[key].reason
        return ""

    def run_job(self, job: Job, input_checksums: Checksums, threads: int) -> None:
        """Run `job` on `threads` cores, from the results that have `input_checksums`."""
        assert self._pool
        reason = self.get_reason(job.key) or "Snakemake found its results out of date"
        JobExecution(self.workflow, job, threads, self._pool, self.statuses).run(input_checksums, reason)

    def handle_signals(self) -> None:
        """On SIGINT or SIGTERM, stop the workers: Snakemake alone would wait for a fit to end."""
        for number in (signal.SIGINT, signal.SIGTERM):
            self.callback(signal.signal, number, signal.signal(number, self._interrupt))

    def finish_run(self, succeeded: bool) -> RunRecord:
        """Stop the workers and complete the record, given whether Snakemake `succeeded`."""
        assert self.record and self._pool
        self._pool.close()
        statuses = self.statuses.read_statuses()
        for key, status in statuses.items():
            # A job on a cluster does not know why its settings file changed.
            status.reason = self.get_reason(key) or status.reason
        self.record.close(statuses, succeeded and not self.interrupted, self.interrupted)
        return self.record

    def _open_pool(self) -> None:
        self._pool = WorkerPool(self.enter_context(hold_jobs_lock(self.output)), self.cores)
        self.callback(self._pool.close)

    def _interrupt(self, *_: object) -> None:
        # `timeout` and systemd signal the process and then its group. The second must not end the cleanup.
        if self.interrupted:
            return
        self.interrupted = True
        if self._pool:
            self._pool.kill_workers()
        raise KeyboardInterrupt
