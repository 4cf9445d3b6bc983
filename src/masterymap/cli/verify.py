"""`masterymap verify`."""

from pathlib import Path
from typing import Annotated

import typer

from masterymap.errors import InputError
from masterymap.paths import OutputPaths, get_combined_paths
from masterymap.text import format_name_list
lazy from masterymap.config.load import load_project
lazy from masterymap.workflow.ownership import describe_unlisted_directories
lazy from masterymap.workflow.verify import list_last_run_assessments, verify_results


def verify(
    results: Annotated[Path, typer.Argument(help="An output directory, or its config.")] = Path("results"),
) -> None:
    """Check every result and page against the hash recorded when it was written."""
    project = load_project(results) if results.is_file() else None
    output = OutputPaths(project.output if project else results.absolute())
    problems = verify_results(output)
    for name, found in problems.items():
        print(f"{name}: {format_name_list(found, most=20) if found else 'intact'}", flush=True)
    if listed := list(project.assessments) if project else list_last_run_assessments(output):
        combined = get_combined_paths(output.directory, listed).directory.name
        for warning in describe_unlisted_directories(output, [*listed, combined]).values():
            print(warning, flush=True)
    if damaged := [name for name, found in problems.items() if found]:
        raise InputError(
            f"the results of {format_name_list(damaged)} are not as they were written. To restore them, "
            "delete each altered page and run `masterymap run`. A file with no recorded hash is not ours.",
            output.directory,
        )
