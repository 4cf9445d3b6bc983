"""`masterymap run`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from masterymap.errors import InputError
from masterymap.paths import STAGES
lazy from masterymap.workflow.launcher import preview_workflow, run_workflow
lazy from masterymap.workflow.resolve import RunOptions

Stage = StrEnum("Stage", STAGES)  # type: ignore[misc]
ConfigArgument = Annotated[Path, typer.Argument(help="The config file.")]
CoresOption = Annotated[
    int | None, typer.Option("--cores", "-c", min=1, help="How many cores to use. All, unless given.")
]


def run(
    config: ConfigArgument,
    cores: CoresOption = None,
    until: Annotated[Stage | None, typer.Option(help="Stop after this stage.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", "-n", help="Say what would run and why.")] = False,
    profile: Annotated[str, typer.Option(help="local, slurm, or a Snakemake profile's directory.")] = "local",
    refit: Annotated[
        bool, typer.Option("--refit", help="Replace calibrations that an earlier version published.")
    ] = False,
) -> None:
    """Run every stage that is out of date, from the exports to the pages."""
    options = RunOptions(until.value if until else None, refit)
    if dry_run:
        lines, rejected = preview_workflow(config, options)
        for line in lines:
            print(line, flush=True)
        if rejected:
            raise InputError("\n".join(f"{name} cannot start: {reason}" for name, reason in rejected.items()))
        return
    record = run_workflow(config, options, cores, profile)
    for line in record.format_summary():
        print(line, flush=True)
    for line in record.format_failures():
        print(line, file=sys.stderr)
    if record.exit_code:
        raise typer.Exit(record.exit_code)
