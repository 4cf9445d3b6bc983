"""From a config file to a Project: defaults merged in, everything validated, paths made absolute."""

import datetime
import difflib
import glob
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from graphlib import CycleError
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from masterymap.config.document import ConfigDocument, KeyPath
from masterymap.config.project import Assessment, Project
from masterymap.errors import InputError, raise_input_errors
from masterymap.paths import AssessmentPaths, OutputPaths, get_combined_paths
from masterymap.text import format_name_list

_ASSESSMENT_NAME_PATTERN = re.compile(r"\w[\w.-]{0,99}")
_RESERVED_NAMES = {OutputPaths(Path()).logs.name, OutputPaths(Path()).run.name}


def load_project(path: Path, overrides: dict[str, Any] | None = None, read: bool = True) -> Project:
    """The config at `path`, with `overrides` merged in. Without `read`, `overrides` is the whole config.

    Raises one InputError that lists every mistake. Whether the inputs exist is left to each assessment.
    """
    document = ConfigDocument(path, read)
    content = _apply_defaults(_drop_nulls(merge_settings(document.content, overrides or {})))
    try:
        project = Project.model_validate(content)
    except ValidationError as error:
        raise_input_errors(_explain_validation_error(document, detail) for detail in error.errors())
        raise
    raise_input_errors(_find_invalid_names(document, project))
    project = _resolve_paths(project, path.absolute().parent)
    try:
        project.in_order()
    except CycleError as error:
        cycle = error.args[1]
        raise document.create_error(
            ("assessments", cycle[0]),
            f"`{cycle[0]}` needs its own calibration ({' → '.join(cycle)}). Remove `calibration`, "
            "`link` or `pool` from the first one (`null` overrides `defaults`), or use a copy of the file.",
        ) from None
    return project


def merge_settings(defaults: Any, own: Any) -> Any:
    """`own`, with each key that it lacks taken from `defaults`, at every depth."""
    if not (isinstance(defaults, dict) and isinstance(own, dict)):
        return own
    return defaults | {key: merge_settings(defaults.get(key), value) for key, value in own.items()}


def map_paths(value: Any, change: Callable[[Path], Any]) -> Any:
    """`value` as JSON values, with `change` applied to every path in it."""
    if isinstance(value, Path):
        return change(value)
    if isinstance(value, BaseModel):
        return map_paths(value.model_dump(by_alias=True), change)
    if isinstance(value, datetime.date):
        return value.isoformat()
    if is_dataclass(value):
        return map_paths(vars(value), change)
    if isinstance(value, dict):
        return {key: map_paths(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_paths(item, change) for item in value]
    return value


def _drop_nulls(section: Any) -> Any:
    """A key with nothing after it takes its built-in default."""
    if not isinstance(section, dict):
        return section
    return {key: value for key, value in section.items() if value is not None}


def _apply_defaults(content: dict[str, Any]) -> dict[str, Any]:
    assessments, defaults = content.get("assessments"), content.get("defaults", {})
    if not isinstance(assessments, dict):
        return content
    merged = {name: _drop_nulls(merge_settings(defaults, own or {})) for name, own in assessments.items()}
    return content | {"assessments": merged}


def _resolve_paths(project: Project, directory: Path) -> Project:
    def make_absolute(path: Path) -> Path:
        # Links are kept: `latest.txt` may point at another export tomorrow.
        return Path(os.path.normpath(directory.resolve() / os.path.expanduser(path)))  # noqa: PTH111

    output = make_absolute(project.output).resolve()

    def resolve_calibration(name: str, given: Path) -> Path:
        for other, assessment in project.assessments.items():
            paths = AssessmentPaths(output / other)
            model = assessment.model if "model" in assessment.model_fields_set else "fusion"
            fitted = other != name and make_absolute(given).resolve() == paths.fit(model).calibration
            if str(given) == other or fitted or make_absolute(given).resolve() == paths.calibration:
                return paths.calibration
        return make_absolute(given)

    result_directories = [output / name for name in project.assessments]
    result_directories.append(get_combined_paths(output, project.assessments).directory)
    assessments = {}
    for name, assessment in project.assessments.items():
        # A published fit keeps the defaults that it had, so it matters which settings were given.
        settings = map_paths(assessment.model_dump(by_alias=True, exclude_unset=True), make_absolute)
        found = (
            path
            for pattern in assessment.responses
            for path in expand_glob(pattern, directory, result_directories)
        )
        settings["responses"] = list(dict.fromkeys(map(make_absolute, found)))
        settings["title"] = assessment.title or name
        if assessment.calibration:
            settings["calibration"] = resolve_calibration(name, assessment.calibration)
        if assessment.link:
            settings["link"]["to"] = resolve_calibration(name, assessment.link.to)
        if assessment.cat and assessment.cat.pool:
            settings["cat"]["pool"] = [resolve_calibration(name, given) for given in assessment.cat.pool]
        assessments[name] = Assessment.model_validate(settings)
    return project.model_copy(update={"output": output, "assessments": assessments})


def expand_glob(pattern: Path, directory: Path, results: list[Path]) -> list[Path]:
    """The files that `pattern` matches from `directory`, except those under `results`.

    A pattern that matches nothing stands for itself, and is reported as missing.
    """
    text = os.path.expanduser(pattern)  # noqa: PTH111
    if os.path.lexists(directory / text):
        return [pattern]
    found = map(Path, glob.glob(text, root_dir=directory, recursive=True))  # noqa: PTH207
    # Excel keeps a `~$` lock file beside each open workbook.
    files = [path for path in found if (directory / path).is_file() and not path.name.startswith("~$")]
    files = [path for path in files if set(results).isdisjoint((directory / path).resolve().parents)]
    return sorted(files) or [pattern]


def _find_invalid_names(document: ConfigDocument, project: Project) -> Iterator[InputError]:
    taken = set(_RESERVED_NAMES)
    for name in project.assessments:
        if not _ASSESSMENT_NAME_PATTERN.fullmatch(name):
            yield document.create_error(
                ("assessments", name),
                f"`{name}` names a directory, so it takes only letters, digits, dots and hyphens, as in "
                "math-g3-2026. Put the wording for pages in `title`.",
            )
        elif name.casefold() in taken:
            yield document.create_error(
                ("assessments", name),
                f"the directory `{name}` is taken (letter case does not count). Rename this assessment.",
            )
        taken.add(name.casefold())


def _explain_validation_error(document: ConfigDocument, detail: ErrorDetails) -> InputError:
    key = tuple(map(str, detail["loc"]))
    inner = key[2:] if key[0] == "assessments" and len(key) > 2 else key
    location = _locate_key(document, key)
    # Pydantic adds the name of each branch of a union to the key.
    shown = ".".join(part for part in inner if re.fullmatch(r"[\w .-]+", part))
    if detail["type"] == "extra_forbidden":
        return document.create_error(location, f"`{key[-1]}` is not a known key here. {_suggest_key(key)}")
    if detail["type"] == "missing":
        return document.create_error(location, f"`{shown}` is required. Add it.")
    message = detail["msg"].removeprefix("Value error, ").removeprefix("Input ").rstrip(".")
    if detail["type"] in ("model_type", "dict_type"):
        message = "should hold `key: value` lines, indented under it"
    elif detail["type"] == "path_type":
        message = "should be the path of one file"
    given = f", not `{detail['input']}`" if isinstance(detail["input"], str) and "should" in message else ""
    return document.create_error(location, f"`{shown}`: {message}{given}.")


def _locate_key(document: ConfigDocument, key: KeyPath) -> KeyPath:
    """Where the value at `key` was written: in the assessment, or else in `defaults`."""
    for end in range(len(key), 2, -1):
        for location in (key[:end], ("defaults", *key[2:end])):
            if document.has_key(location):
                return location
    return key


def _suggest_key(key: KeyPath) -> str:
    section: type[BaseModel] = Project
    for part in key[:-1]:
        if field := section.model_fields.get(part):
            section = next(find_sections(field.annotation), section)
    name = key[-1].lower()
    if section is Project and name in Assessment.model_fields:
        return "It belongs in an assessment, or under `defaults`."
    for holder, field in section.model_fields.items():
        if name not in section.model_fields and any(
            name in inner.model_fields for inner in find_sections(field.annotation)
        ):
            return f"It belongs under `{holder}`."
    if nearest := difflib.get_close_matches(name, section.model_fields, n=1):
        return f"Did you mean `{nearest[0]}`?"
    if section is not Project and name in Project.model_fields:
        return "It belongs at the top of the file, not indented."
    return f"The keys are {format_name_list(section.model_fields, most=30)}."


def find_sections(annotation: Any) -> Iterator[type[BaseModel]]:
    """Each settings class that the type `annotation` names."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from find_sections(argument)
