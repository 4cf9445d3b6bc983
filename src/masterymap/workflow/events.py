"""What Snakemake decides, read from the events that it logs for its logger plugins."""

import logging
from collections.abc import Callable
from pathlib import PurePath


class EventCollector(logging.Handler):
    """A handler for Snakemake's logger."""

    def __init__(self) -> None:
        super().__init__()
        self.selected_jobs: set[str] = set()
        """The key of each job that has started, or that a dry run would start."""
        self.planned_count = 0
        self.has_error = False
        self.on_report: Callable[[], None] | None = None
        """Called when `--report` has read the workflow's files, before it writes its own."""

    def emit(self, record: logging.LogRecord) -> None:
        fields = vars(record)
        event = fields.get("event")
        if event == "job_info":
            logs = map(PurePath, fields["log"])
            self.selected_jobs.update(f"{log.parent.name}/{log.stem}" for log in logs)
        elif event == "run_info":
            # The default target is one of the jobs.
            self.planned_count = fields["stats"]["total"] - 1
        elif event == "progress":
            self.planned_count = fields["total"] - 1
        elif self.on_report and record.msg == "Creating report...":
            self.on_report()
        self.has_error |= record.levelno >= logging.ERROR
