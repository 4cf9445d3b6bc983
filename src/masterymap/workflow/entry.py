"""How the Snakefile gets its session: from the launcher, from plain `snakemake`, or as a module."""

import atexit
import logging
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from masterymap.config.load import load_project
from masterymap.config.project import Project
from masterymap.errors import InputError
from masterymap.paths import OutputPaths
from masterymap.storage import read_json
from masterymap.workflow.events import EventCollector
from masterymap.workflow.failures import explain_error
from masterymap.workflow.launcher import RUN_TOKEN_KEY, launched_session
from masterymap.workflow.overrides import alias_fit_rules, remove_polling_costs
from masterymap.workflow.resolve import RunOptions
from masterymap.workflow.session import WorkflowSession
lazy from masterymap.simulation.demo import write_demo

_DEMO_DIRECTORY = Path("demo")


class SnakefileEntry:
    """Opens the session for Snakemake's `workflow`, given the Snakefile's `config`.

    `is_embedded` says that another Snakefile uses this one as a module, or includes it.
    """

    def __init__(self, workflow: Any, config: Mapping[str, Any], is_embedded: bool) -> None:
        self._workflow = workflow
        self._is_embedded = is_embedded
        self._initial_directory = Path.cwd()
        self._is_finished = False
        launched = launched_session.get(None)
        self._is_launched = launched is not None
        with _exit_on_error():
            self.session, self._events = launched or (self._open_session(config), EventCollector())
        logging.getLogger("snakemake.logging").addHandler(self._events)
        if not is_embedded:
            # The path given to --report is relative to where Snakemake was started.
            self._events.on_report = lambda: os.chdir(workflow.workdir_init)
        if workflow.output_settings.dryrun and not is_embedded:
            # The one file that Snakemake writes in a dry run.
            self.session.callback(lambda: workflow.persistence and workflow.persistence.drop_iocache())

    def start_session(self) -> None:
        """Called by every input function: only then has Snakemake said whether it is going to run jobs."""
        workflow, session = self._workflow, self.session
        if not self._is_embedded:
            alias_fit_rules(workflow)
            if workflow.executor_plugin and self.shares_cores():
                remove_polling_costs(workflow)
        if session.revised is not None:
            return
        if not workflow.executor_plugin or workflow.dryrun:
            session.start_preview()
            return
        with _exit_on_error():
            session.lock_output()
            session.start_run(record=not self._is_embedded, preload=False)
        if not self._is_embedded:
            # Snakemake calls no handler when it has nothing to do.
            atexit.register(self._finish_idle_run)

    def is_spawned(self) -> bool:
        """Whether Snakemake started this process to run one job."""
        return not self._workflow.is_main_process

    def shares_cores(self) -> bool:
        """False on a cluster, where each job has cores of its own, and in a process that runs one job."""
        workflow = self._workflow
        return workflow.is_main_process and workflow.resource_settings.nodes is None

    def handle_start(self) -> None:
        """The `onstart` handler. Snakemake has just installed its own handler for SIGTERM."""
        self.session.handle_signals()

    def handle_end(self, succeeded: bool) -> None:
        """The `onsuccess` and `onerror` handler of plain `snakemake`."""
        if not self._is_launched and self.session.record and (exit_code := self._finish_run(succeeded)):
            raise SystemExit(exit_code)

    def list_target_aliases(self) -> dict[str, str]:
        """Each result that the command line names by an absolute path or from the shell's directory.

        The value is the same file as the rules spell it.
        """
        if self._is_launched or not self._workflow.is_main_process:
            return {}
        session = self.session
        aliases: dict[str, str] = {}
        known = {path for job in session.workflow.jobs.values() for path in job.outputs}
        known |= {
            path for job in session.workflow.jobs.values() for path in (job.paths.index, job.paths.manifest)
        }
        for argument in sys.argv[1:]:
            for start in (
                self._initial_directory,
                Path(self._workflow.workdir_init),
                session.output.directory,
            ):
                for path in _list_spellings(start / argument) & known:
                    target = str(session.prefix / path.relative_to(session.output.directory))
                    aliases |= {argument: target} if target != os.path.normpath(argument) else {}
        return aliases

    def _open_session(self, config: Mapping[str, Any]) -> WorkflowSession:
        workflow = self._workflow
        dry_run = workflow.output_settings.dryrun
        project, options = self._load_project(config, dry_run)
        session = WorkflowSession(project, options, workflow.resource_settings.cores or 1)
        atexit.register(session.close)
        if self._is_embedded:
            session.stay_in_working_directory(absolute=Path(config.get("output") or "").is_absolute())
        else:
            session.enter_output_directory(dry_run)
        session.resolve_jobs()
        if not workflow.is_main_process:
            session.start_spawned_job()
        elif dry_run or self._is_embedded:
            for scope, reason in session.workflow.rejected.items():
                print(f"{scope} cannot start: {reason}", file=sys.stderr)
        return session

    def _load_project(self, config: Mapping[str, Any], dry_run: bool) -> tuple[Project, RunOptions]:
        if RUN_TOKEN_KEY in config:
            launch = read_json(OutputPaths(Path()).run_options)
            if launch["token"] != config[RUN_TOKEN_KEY]:
                raise InputError("This job belongs to a run that has ended.")
            return load_project(Path(launch["config"])), RunOptions(**launch["options"])
        files = list(map(Path, self._workflow.configfiles))
        overrides = dict(config if self._is_embedded and config else self._workflow.config_settings.config)
        options = RunOptions(refit=str(overrides.pop("refit", "")).lower() in ("true", "1", "yes"))
        if self._is_embedded:
            return _load_module_project(overrides, files), options
        if len(files) > 1:
            raise InputError("Give one --configfile. Settings that assessments share go under `defaults`.")
        # A `configfile:` default would be merged with the user's, and put the demo among their assessments.
        return load_project(files[0] if files else _get_demo_config(dry_run), overrides), options

    def _finish_run(self, succeeded: bool) -> int:
        self._is_finished = True
        record = self.session.finish_run(succeeded)
        print(*record.format_summary(), *record.format_failures(), sep="\n", file=sys.stderr, flush=True)
        return record.exit_code

    def _finish_idle_run(self) -> None:
        if not self._is_finished and (exit_code := self._finish_run(not self._events.has_error)):
            self.session.close()
            os._exit(exit_code)


def _load_module_project(config: dict[str, Any], files: list[Path]) -> Project:
    """`config` names a config file, is the content of one of `files`, or stands alone."""
    if "configfile" in config:
        return load_project(Path(config.pop("configfile")), config)
    settings = {key: value for key, value in config.items() if key in Project.model_fields}
    for path in files:
        # Snakemake's parser would read the item `010` as 8, so the file is read again where there is one.
        content = yaml.safe_load(path.read_bytes())
        is_project = "assessments" in content and content.keys() <= Project.model_fields.keys()
        if is_project and settings.get("assessments") in (None, content["assessments"]):
            return load_project(
                path, {key: settings[key] for key in settings if settings[key] != content.get(key)}
            )
    return load_project(Path("the module's config"), settings, read=False)


def _get_demo_config(dry_run: bool) -> Path:
    if (_DEMO_DIRECTORY / "config.yaml").exists():
        return _DEMO_DIRECTORY / "config.yaml"
    if not dry_run:
        return write_demo(_DEMO_DIRECTORY)
    temporary = tempfile.TemporaryDirectory(prefix="masterymap-demo-")
    atexit.register(temporary.cleanup)
    return write_demo(Path(temporary.name))


def _list_spellings(path: Path) -> set[Path]:
    """`path` with any number of its leading directories resolved: `reports` itself is a link."""
    path = Path(os.path.normpath(path))
    return {Path(os.path.realpath(parent)) / path.relative_to(parent) for parent in path.parents}


@contextmanager
def _exit_on_error() -> Iterator[None]:
    """Snakemake would show a traceback, and exit with 1."""
    try:
        yield
    except Exception as error:
        if (known := explain_error(error, Path.cwd())) is None:
            raise
        print(known, file=sys.stderr)
        raise SystemExit(known.exit_code) from None
