"""`masterymap demo`."""

from pathlib import Path
from typing import Annotated

import typer

from masterymap.cli.run import CoresOption, run
lazy from masterymap.simulation.demo import write_demo


def demo(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="Where to put the demo.")] = Path("demo"),
    cores: CoresOption = None,
) -> None:
    """Simulate a school district, and run every stage on it."""
    print(f"Simulating a district in {directory}. No student, school or answer in it is real.", flush=True)
    run(write_demo(directory), cores)
