"""The tables of docs/config.md, from the schema: `python -m masterymap.config.reference docs/config.md`."""

import datetime
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from masterymap.config.load import find_sections
from masterymap.config.project import Assessment, Project

GENERATED_MARKER = (
    "<!-- Generated from the schema: python -m masterymap.config.reference docs/config.md -->\n"
)
_TYPE_NAMES = {
    str: "text",
    int: "whole number",
    float: "number",
    bool: "`true`, `false`",
    Path: "path",
    datetime.date: "date",
}
_BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def regenerate_reference(page: str) -> str:
    """`page` with all that follows its mark written anew."""
    tables = [*_format_tables(Project, "The top of the file"), *_format_tables(Assessment, "An assessment")]
    return page.partition(GENERATED_MARKER)[0] + GENERATED_MARKER + "".join(tables)


def _format_tables(section: type[BaseModel], heading: str, prefix: str = "") -> Iterator[str]:
    yield f"\n## {heading}\n\n| Key | Takes | Default | Meaning |\n|---|---|---|---|\n"
    for name, field in section.model_fields.items():
        meaning = " ".join((field.description or "").split()).replace("|", "\\|")
        yield f"| `{name}` | {_format_accepted_values(field)} | {_format_default(field)} | {meaning} |\n"
    for name, field in section.model_fields.items():
        for inner in find_sections(field.annotation):
            if inner is not Assessment:
                yield from _format_tables(inner, f"`{prefix}{name}`", f"{prefix}{name}.")


def _format_accepted_values(field: FieldInfo) -> str:
    bounds = [
        f"{sign} {getattr(rule, name):,}"
        for rule in field.metadata
        for name, sign in _BOUNDS.items()
        if hasattr(rule, name)
    ]
    return ", ".join([_format_type(field.annotation), *bounds])


def _format_type(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return ", ".join(f"`{choice}`" for choice in arguments)
    if origin is Annotated:
        return _format_type(arguments[0])
    if origin is tuple and arguments[-1] is not ...:
        return "`[least, most]`"
    if origin in (list, tuple):
        return f"list of {_format_type(arguments[0])}"
    if origin is dict:
        return "mapping"
    if arguments:
        return " or ".join(_format_type(choice) for choice in arguments if choice is not NoneType)
    return _TYPE_NAMES.get(annotation, "section")


def _format_default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if isinstance(value, BaseModel) or value in (None, (), [], {}):
        return ""
    return "`" + json.dumps(value, default=str).replace('"', "") + "`"


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.write_text(regenerate_reference(target.read_text(encoding="utf-8")), encoding="utf-8")
