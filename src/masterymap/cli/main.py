"""The `masterymap` command, and the one place where a failure becomes a message and an exit code."""

import gc
import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from masterymap import __version__
from masterymap.cli.check import check
from masterymap.cli.demo import demo
from masterymap.cli.init import init
from masterymap.cli.run import run
from masterymap.cli.simulate import simulate
from masterymap.cli.verify import verify
lazy from masterymap.errors import format_traceback
lazy from masterymap.workflow.failures import explain_error

# A traceback with local variables could print students' records.
app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
for command in (demo, init, check, run, verify, simulate):
    app.command()(command)


def _show_version(requested: bool) -> None:
    if requested:
        print(f"masterymap {__version__}")
        raise typer.Exit


@app.callback()
def _parse_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Skill-by-skill diagnostic reports from test exports.

    Exit codes: 0 done; 2 bad config or input; 3 a fit did not converge; 4 another run holds the output
    directory; 1 anything else.
    """


def main() -> None:
    """Run the command that `sys.argv` names."""
    # Collecting garbage among the objects that importing makes would take a third of the imports' time.
    gc.set_threshold(200_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Under cron the locale may be ASCII, and a title in Spanish must not end the run.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="masterymap")
    except Exception as error:
        known = explain_error(error, Path.cwd())
        print(known or format_traceback(error), file=sys.stderr)
        sys.exit(known.exit_code if known else 1)
