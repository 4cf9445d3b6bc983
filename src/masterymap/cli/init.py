"""`masterymap init`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from masterymap.errors import InputError

_SETTINGS = ("blanks", "missing", "conflicts", "ignore", "groups", "time_unit")
_LIST_SETTINGS = ("missing", "ignore", "groups")


def init(
    exports: Annotated[
        list[Path],
        Argument(
            metavar="EXPORT...", help="STAAR data files (zipped or not), tables, or directories of them."
        ),
    ],
    config: Annotated[Path, Option(help="The config to write. Its tables go beside it.")] = Path(
        "config.yaml"
    ),
    add: Annotated[bool, Option("--add", help="Add new tests and files to a config that exists.")] = False,
    layout: Annotated[
        Path | None, Option(help="field,start,end of a fixed-width file that is not STAAR's.")
    ] = None,
    encoding: Annotated[str, Option(help="Of answers in text files, such as cp1252.")] = "utf-8",
    column: Annotated[
        list[str] | None,
        Option(
            metavar="FIELD=NAME", help="A header that is not recognized, as in student_id=Pupil. Repeatable."
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help=f"One of {', '.join(_SETTINGS)}. Repeatable."),
    ] = None,
) -> None:
    """Read the exports and write a config, with an assessment for each test in them."""
    from masterymap.config.inputs import InputSettings
    from masterymap.init.classification import expand_export_paths
    from masterymap.init.config_file import write_config
    from masterymap.init.proposals import propose_assessments

    if config.exists() and not add:
        raise InputError("exists already. Use --add to add to it, or --config to write another.", config)
    if add and not config.exists():
        raise InputError(
            "does not exist, so there is nothing to add to. Leave out --add, or give --config.", config
        )
    paths, warnings = expand_export_paths(exports)
    given = {
        "responses": paths,
        "layout": layout,
        "encoding": encoding,
        "columns": dict(_split_assignment("--column", text) for text in column or ()),
    }
    proposals, file_warnings = propose_assessments(
        InputSettings.from_keywords(given | _parse_settings(settings or []))
    )
    for line in write_config(config, proposals) + [f"Warning: {text}" for text in warnings + file_warnings]:
        print(line)
    print(f"Wrote {config}. Next: masterymap run {shlex.quote(str(config))}")


def _parse_settings(assignments: list[str]) -> dict[str, str | list[str]]:
    """Return the settings of `--set`. A list is written `a,b` or `[a, b]`, or by repeating its key."""
    settings: dict[str, str | list[str]] = {}
    for key, value in (_split_assignment("--set", text) for text in assignments):
        if key not in _SETTINGS:
            raise InputError(
                f"--set takes {', '.join(_SETTINGS)}, not {key}. Put others in the config afterwards."
            )
        names = [name.strip(" '\"") for name in value.removeprefix("[").removesuffix("]").split(",")]
        settings[key] = [*settings.get(key, []), *names] if key in _LIST_SETTINGS else value
    return settings


def _split_assignment(option: str, text: str) -> tuple[str, str]:
    key, _, value = text.partition("=")
    if not value.strip():
        raise InputError(f"{option} takes a name, an equals sign and a value, not {text}.")
    return key.strip(), value.strip()
