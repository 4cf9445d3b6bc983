"""Settings of the qmatrix and clean stages: which files hold a test, and how to read them."""

import codecs
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from masterymap.config.section import Section

_BLANKS_ALIASES = {"zero": "wrong", "0": "wrong", "incorrect": "wrong", "missing": "not_presented"}


def _normalize_choice(value: Any) -> Any:
    choice = re.sub(r"[\s-]+", "_", str(value).strip().lower())
    return None if value is None else _BLANKS_ALIASES.get(choice, choice)


def _ensure_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _validate_encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError(f"{name} is not an encoding; the usual ones are utf-8, cp1252 and utf-16") from None


NameList = Annotated[list[str], BeforeValidator(_ensure_list)]
ColumnField = Literal[
    "student_id",
    "local_id",
    "school_id",
    "school_name",
    "district_id",
    "district_name",
    "first_name",
    "last_name",
    "class_id",
    "teacher",
    "extra_time",
    "form",
    "administration",
    "item_id",
    "response",
    "seconds",
]


class Selection(Section):
    """Which test of an export that holds several. Give only as much as tells them apart."""

    subject: str | None = None
    """`math`, `reading`, `science`, `social_studies`, `writing`, or a course such as `algebra_1`."""
    grade: str | None = None
    """The grade tested, 3 to 8."""
    language: str | None = None
    """`english` or `spanish`; `all` pools languages whose forms agree."""
    form: str | None = None
    """A form as `init` names it, or a value of a table's form column; `all` pools a table's forms."""
    administration: str | None = None
    """A state file's date code in quotes, such as "0526", or a value of a table's occasion column."""


class InputSettings(Section):
    """Paths are absolute here: loading the config resolves them and expands globs."""

    responses: list[Path]
    """The exports: a path, a glob or a list."""
    select: Selection = Selection()
    """Which test, where the exports hold several."""
    layout: Path | None = None
    """A table of `field`, `start` and `end`, for a fixed-width file whose layout is not built in."""
    columns: dict[ColumnField, str] = Field(default_factory=dict)
    """Headers that are not recognized, such as `{student_id: Pupil}`."""
    groups: NameList = Field(default_factory=list)
    """Columns of the answers or the roster by which to compare students, beside the known groups."""
    ignore: NameList = Field(default_factory=list)
    """Columns or items of the answers to leave out."""
    blanks: Annotated[Literal["wrong", "not_presented"] | None, BeforeValidator(_normalize_choice)] = None
    """What an empty cell means. By default `wrong`, unless the empty cells form booklets."""
    missing: NameList = Field(default_factory=list)
    """Codes that stand for an empty cell, such as `[9, 99]`."""
    conflicts: Annotated[Literal["refuse", "exclude"], BeforeValidator(_normalize_choice)] = "refuse"
    """What to do with a student whose records disagree, where neither supersedes the other."""
    encoding: Annotated[str, AfterValidator(_validate_encoding)] = "utf-8"
    """Of the answers, if they are text. Excel's plain "CSV" is `cp1252`."""
    items: Path | None = None
    """A table of `item_id`, with any of `key`, `points`, `category` and `standard`."""
    qmatrix: Literal["category", "standard"] | Path | list[Path] | None = None
    """A table of `item_id` and a 0/1 column per skill; a list, one per rater; `category`; or `standard`."""
    skills: Path | None = None
    """A table of `skill`, with its name, description, next step, standards and prerequisites."""
    times: Path | None = None
    """Seconds, shaped like the responses."""
    time_unit: Annotated[
        Literal["seconds", "milliseconds", "minutes"] | None, BeforeValidator(_normalize_choice)
    ] = None
    """The unit of times written as bare numbers. By default the header or their size tells."""
    roster: Path | None = None
    """A table of `student_id` and `class_id`, with `teacher` and `extra_time` if known."""
