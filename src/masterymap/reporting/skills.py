"""What the pages say about each skill, in one language."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from masterymap.reporting.results import AssessmentResults
from masterymap.schemas.scores import SkillSummary
from masterymap.storage import read_json


@dataclass(frozen=True, eq=False)
class SkillText:
    index: int
    id: str
    name: str
    description: str
    next_step: str
    standards: str
    english: frozenset[str]
    """The fields above that have no translation."""
    needs: tuple[int, ...]
    """Its prerequisites."""
    items: int
    weak: bool
    """It has few items, or may not be identified."""
    line: int | None = None
    """The mastery threshold as a whole percent of the skill's points. None without statuses."""


def describe_skills(
    results: AssessmentResults, texts: pd.DataFrame | None, language: str = "en"
) -> list[SkillText]:
    """Return the assessment's skills in the Q-matrix's order.

    Args:
        results: The assessment.
        texts: The skills table, by skill id.
        language: A text without a translation into it stays in English.
    """
    checks = read_json(results.paths.qmatrix_summary)["skills"]
    given_texts = {} if texts is None else texts.to_dict("index")
    skills = []
    for index, skill in enumerate(results.skills):
        defaults, given = checks.get(skill, {}), given_texts.get(skill, {})
        fields = {
            # The translation of a default does not translate the agency's own text.
            field: _get_translation(
                given if given.get(field) else defaults | _drop_empty(given), field, language
            )
            for field in ("name", "description", "next_step")
        }
        if not fields["name"][0]:
            fields["name"] = _format_skill_id(skill), True
        skills.append(
            SkillText(
                index=index,
                id=skill,
                **{field: text for field, (text, _) in fields.items()},
                standards=given.get("standards") or "",
                english=frozenset(field for field, (_, translated) in fields.items() if not translated),
                needs=tuple(
                    results.skills.index(before) for before, after in results.prerequisites if after == skill
                ),
                items=int(results.qmatrix[skill].sum()),
                weak=bool(defaults.get("few_items")) or defaults.get("identified") is False,
                line=_compute_line(results.summary.skills.get(skill)) if results.form == "skills" else None,
            )
        )
    return skills


def _compute_line(summary: SkillSummary | None) -> int | None:
    """Return a continuous skill's cut, or the midpoint of masters' and others' shares of a discrete one."""
    if summary and summary.cut is not None:
        return round(100 * summary.cut)
    if summary is None or summary.masters_right is None or summary.others_right is None:
        return None
    return round(50 * (summary.masters_right + summary.others_right))


def _drop_empty(texts: dict[str, Any]) -> dict[str, Any]:
    return {field: text for field, text in texts.items() if text}


def _get_translation(texts: dict[str, Any], field: str, language: str) -> tuple[str, bool]:
    """Return the text of `field`, and whether it is in `language`."""
    translation = texts.get(f"{field}_{language.lower()}")
    return translation or texts.get(field) or "", bool(translation) or language == "en"


def _format_skill_id(skill: str) -> str:
    words = skill.replace("_", " ")
    return words[:1].upper() + words[1:]
