"""`masterymap run`: lock the output directory, call Snakemake, and record what came of it."""

import contextvars
import io
import os
import secrets
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from shutil import which
from typing import TextIO

lazy from snakemake.cli import main as run_snakemake

from masterymap.config.load import load_project
from masterymap.errors import InputError, MasterymapError
from masterymap.paths import ASSETS
from masterymap.storage import write_json
from masterymap.workflow.events import EventCollector
from masterymap.workflow.failures import explain_error, require_cache_directory
from masterymap.workflow.ownership import describe_unlisted_directories
from masterymap.workflow.record import RunRecord, describe_available_refit
from masterymap.workflow.resolve import RunOptions
from masterymap.workflow.session import WorkflowSession
lazy from masterymap.workflow.display import show_progress

RUN_TOKEN_KEY = "masterymap_run"
"""The config key that tells a job on a cluster which run submitted it."""
launched_session: contextvars.ContextVar[tuple[WorkflowSession, EventCollector]] = contextvars.ContextVar(
    "launched_session"
)
"""Set while the launcher runs Snakemake, for the Snakefile to use."""
_PROFILES = ASSETS / "workflow" / "profiles"


def run_workflow(config: Path, options: RunOptions, cores: int | None, profile: str) -> RunRecord:
    """Run the project of `config` under `options`, on `cores` cores or as the Snakemake `profile` says."""
    project, arguments = load_project(config), ["--profile", str(_find_profile(profile))]
    config, is_local = config.absolute(), profile == "local"
    if is_local and cores is None:
        cores = os.process_cpu_count()
    require_cache_directory()
    arguments += ["--keep-going", *(["--cores", str(cores)] if cores else [])]
    try:
        with WorkflowSession(project, options, cores or 1) as session:
            session.enter_output_directory(dry_run=False)
            session.lock_output()
            session.handle_signals()
            session.resolve_jobs()
            succeeded = False
            try:
                session.start_run(record=True, preload=is_local)
                succeeded = _run_jobs(session, config, arguments)
            except KeyboardInterrupt:
                if session.record is None:
                    raise
            return session.finish_run(succeeded)
    except OSError as error:
        raise explain_error(error, project.output) or error from None


def _run_jobs(session: WorkflowSession, config: Path, arguments: list[str]) -> bool:
    """Whether Snakemake succeeded."""
    token, events = f"run-{secrets.token_hex(8)}", EventCollector()
    launch = {"token": token, "config": str(config), "options": asdict(session.workflow.options)}
    # The record names the cause of a log that cannot be written, which is a full disk.
    with suppress(OSError):
        write_json(launch, session.output.run_options)
        session.output.logs.mkdir(exist_ok=True)
        with (
            show_progress(session.statuses, lambda: events.planned_count),
            session.output.snakemake_log.open("w", buffering=1, encoding="utf-8") as log,
        ):
            return _call_snakemake(session, events, [*arguments, "--config", f"{RUN_TOKEN_KEY}={token}"], log)
    return False


def preview_workflow(config: Path, options: RunOptions) -> tuple[list[str], dict[str, str]]:
    """What a run of `config` under `options` would do, and why each rejected assessment cannot start."""
    require_cache_directory()
    with WorkflowSession(load_project(config), options, cores=1) as session:
        session.enter_output_directory(dry_run=True)
        session.resolve_jobs()
        session.start_preview()
        events, log = EventCollector(), io.StringIO()
        if not _call_snakemake(session, events, ["--dry-run"], log):
            raise MasterymapError(f"Snakemake could not plan the run:\n{log.getvalue()}")
    workflow, lines = session.workflow, []
    scopes = [*workflow.project.assessments, workflow.combined_scope]
    for scope in scopes:
        jobs = [
            job for job in workflow.jobs.values() if job.scope == scope and job.key in events.selected_jobs
        ]
        if jobs or (scope in workflow.project.assessments and scope not in workflow.rejected):
            lines.append(f"{scope}: would run" if jobs else f"{scope}: up to date")
        for job in jobs:
            reason = session.get_reason(job.key) or "if an earlier stage gives a new result"
            published = workflow.published[scope].fits if job.stage == "fit" else {}
            if job.arguments.get("model") in published and not job.extra_arguments["refit"]:
                reason += " (the published fit is kept if its responses and settings are unchanged)"
            lines.append(f"  {job.name}: {reason}")
    if workflow.refittable and not options.refit:
        lines.append(describe_available_refit(workflow.refittable))
    return [*lines, *describe_unlisted_directories(session.output, scopes).values()], workflow.rejected


def _find_profile(profile: str) -> Path:
    shipped = sorted(directory.name for directory in _PROFILES.iterdir())
    directory = _PROFILES / profile if profile in shipped else Path(profile).absolute()
    if not directory.is_dir():
        raise InputError(
            f"`{profile}` is no profile. Give {' or '.join(shipped)}, or a Snakemake profile's directory."
        )
    if profile == "slurm" and not find_spec("snakemake_executor_plugin_slurm"):
        raise InputError("SLURM needs a plugin: pip install snakemake-executor-plugin-slurm")
    if profile == "slurm" and not which("sbatch"):
        raise InputError("`sbatch` was not found. Use --profile slurm on the login node of a SLURM cluster.")
    return directory


def _call_snakemake(
    session: WorkflowSession, events: EventCollector, arguments: list[str], log: TextIO
) -> bool:
    """Whether it succeeded. It runs in this process, so that none is left starting jobs after a kill."""
    workflow = [
        "--snakefile",
        str(ASSETS / "Snakefile"),
        "--workflow-profile",
        str(ASSETS / "profiles/default"),
    ]
    with launched_session.set((session, events)), redirect_stdout(log), redirect_stderr(log):
        try:
            run_snakemake([*workflow, *arguments])
        except SystemExit as exit_request:
            return not exit_request.code
    return True
