"""The skills table: each skill's name, description, standards and prerequisites."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from masterymap.io import headers
from masterymap.io.files import get_single_source
from masterymap.io.ids import match_names
from masterymap.io.sheets.formats import read_sheet
from masterymap.io.sheets.listings import is_null, read_unique_names, select_named_rows
from masterymap.io.sheets.sheet import HeaderSpec
from masterymap.schemas.qmatrix import QMatrixSummary
from masterymap.text import pluralize

QMATRIX_COLUMNS = ("standards", "prerequisites")
"""With the ids, all that the qmatrix stage reads, so that a change of text causes no refit."""
_TEXT_FIELDS = ("name", "description", "next_step")
_LANGUAGES = {"spanish": "es", "espanol": "es", "español": "es"}
SKILLS_HEADER = HeaderSpec(
    lambda header: "skill" in headers.locate_columns(header, headers.SKILL_ALIASES),
    "A skills table needs a column `skill`, with any of `name`, `description`, `standards` and "
    "`prerequisites`.",
)


def read_skills(path: Path, skills: Iterable[str] | None = None) -> pd.DataFrame:
    """Return the table at `path`, indexed by skill. Every cell is text, and "" where empty.

    If the Q-matrix's `skills` are given, the result has exactly those rows.
    """
    sheet = read_sheet(get_single_source(path), SKILLS_HEADER)
    found = headers.locate_columns(sheet.header, headers.SKILL_ALIASES)
    sheet = select_named_rows(sheet, found["skill"], "skill", allow_totals=False)
    ids = pd.Index(read_unique_names(sheet, found["skill"], "skill"), name="skill", dtype="str")
    columns = [*_TEXT_FIELDS, *(f"{field}_es" for field in _TEXT_FIELDS), *QMATRIX_COLUMNS]
    table = pd.DataFrame("", index=ids, columns=columns)
    fields = {index: field for field, index in found.items()}
    for index, header in enumerate(sheet.header):
        name = fields.get(index) or _normalize_translated_header(header)
        if name not in ("", "skill"):
            cells = sheet.columns[index].tolist()
            table[name] = ["" if is_null(cell) else re.sub(r"\r\n?", "\n", cell) for cell in cells]
    if skills is None:
        return table
    skills = list(skills)
    return table.rename(index=match_names(table.index, skills)).reindex(skills, fill_value="")


def warn_unnamed_skills(summary: QMatrixSummary, path: Path | None) -> list[str]:
    """Return a warning if a skill of `summary` has no name, built in or in the skills table at `path`."""
    given = read_skills(path, summary["skills"])["name"].to_dict() if path else {}
    unnamed = [
        skill
        for skill, checks in summary["skills"].items()
        if not given.get(skill)
        and not checks["name"]
        and not re.search(r"[^\W\d_]{3}", re.sub("(?i)skill", "", skill))
    ]
    remedy = f"Fill in `name` in {path.name}." if path else "Name them in a skills table."
    return (
        [f"{pluralize('Skill', unnamed, 'has')} no name, so families will see only the id. {remedy}"]
        if unnamed
        else []
    )


def _normalize_translated_header(header: str) -> str:
    """Return `name_es` for the `header` `Name (Spanish)`, and any other in snake case."""
    stem, _, language = headers.to_snake_case(header).rpartition("_")
    field = next(iter(headers.locate_columns([stem], headers.SKILL_ALIASES)), None)
    return (
        f"{field}_{_LANGUAGES.get(language, language)}"
        if field in _TEXT_FIELDS
        else headers.to_snake_case(header)
    )
