"""Builds and checks the Q-matrix from whichever source the config names."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from masterymap.config.fit import MAX_SKILLS
from masterymap.config.inputs import InputSettings
from masterymap.errors import InputError
from masterymap.io.answers.reader import read_table_items
from masterymap.io.files import InputSource, list_sources
from masterymap.io.ids import match_names
from masterymap.io.items import read_items
from masterymap.io.skills import read_skills
from masterymap.io.state.categories import describe_categories
from masterymap.io.state.files import are_state_files
from masterymap.io.state.reader import read_selected_items
from masterymap.qmatrix.blueprint import (
    SINGLE_SKILL,
    build_from_categories,
    build_from_standards,
    build_single_skill,
    merge_standards,
)
from masterymap.qmatrix.expert import read_ratings
from masterymap.qmatrix.identification import MIN_ITEMS_PER_SKILL, check_identifiability
from masterymap.qmatrix.prerequisites import parse_prerequisites
from masterymap.qmatrix.raters import merge_ratings
from masterymap.schemas.qmatrix import QMatrixSource, QMatrixSummary, RaterAgreement, SkillChecks
from masterymap.text import format_name_list, pluralize

_SINGLE_SKILL_TEXTS = {"name": "All questions", "name_es": "Todas las preguntas"}
_SINGLE_SKILL_WARNING = (
    "No skills are given, so the whole test is reported as one skill. To add skills, fill in `category` or "
    "`standard` in the items table (`items`), or give a `qmatrix`."
)


@dataclass(frozen=True)
class SkillAssignment:
    """The files of `qmatrix/`. `prerequisites` are pairs of skills (before, after)."""

    qmatrix: pd.DataFrame
    prerequisites: list[tuple[str, str]]
    summary: QMatrixSummary


@dataclass
class QMatrixDraft:
    """A Q-matrix as its source gives it, before any check."""

    qmatrix: pd.DataFrame
    source: QMatrixSource
    file: str
    texts: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Built-in names, descriptions and next steps, indexed by skill."""
    raters: RaterAgreement | None = None
    warnings: list[str] = field(default_factory=list)


def assign_skills(inputs: InputSettings, weights: bool = False) -> SkillAssignment:
    """Return the checked Q-matrix of `inputs`. `weights` allows cells above 1, which the LLTM uses."""
    skills = read_skills(inputs.skills) if inputs.skills else None
    return validate_draft(build_draft(inputs, skills, weights), skills, inputs)


def build_draft(inputs: InputSettings, skills: pd.DataFrame | None, weights: bool) -> QMatrixDraft:
    """Return the Q-matrix of `inputs` without ignored items. `skills` is any skills table."""
    if inputs.qmatrix is None or isinstance(inputs.qmatrix, str):
        return _build_draft_from_items(inputs, skills)
    draft = read_draft(inputs.qmatrix, weights)
    draft.qmatrix = _drop_ignored(draft.qmatrix, inputs)
    return draft


def read_draft(paths: Path | list[Path], weights: bool = False) -> QMatrixDraft:
    """Return the Q-matrix in `paths`, merged if there are several raters. `weights` allows cells above 1."""
    ratings: dict[str, pd.DataFrame] = {}
    paths = paths if isinstance(paths, list) else [paths]
    for path in paths:
        for name, matrix in read_ratings(path, weights).items():
            ratings[f"{name} ({len(ratings) + 1})" if name in ratings else name] = matrix
    if not ratings:
        raise InputError("`qmatrix` is an empty list. Name a file, or write `category` or `standard`.")
    if len(ratings) == 1:
        return QMatrixDraft(next(iter(ratings.values())), "expert", paths[0].name)
    qmatrix, agreement = merge_ratings(ratings)
    return QMatrixDraft(qmatrix, "raters", format_name_list(path.name for path in paths), raters=agreement)


def _build_draft_from_items(inputs: InputSettings, skills: pd.DataFrame | None) -> QMatrixDraft:
    sources = list_sources(inputs.responses)
    file = inputs.items.name if inputs.items else sources[0].name
    texts, is_state_test = pd.DataFrame(), are_state_files(sources, inputs)
    if is_state_test:
        test, items = read_selected_items(sources, inputs)
        texts = describe_categories(test) if items.attrs["state_categories"] else texts
    else:
        items = _read_local_items(sources, inputs)
    items = _drop_ignored(items, inputs)
    has_categories, has_standards = ((items[name] != "").any() for name in ("category", "standard"))
    if not (inputs.qmatrix or has_categories or has_standards):
        texts = pd.DataFrame(_SINGLE_SKILL_TEXTS, [SINGLE_SKILL])
        return QMatrixDraft(
            build_single_skill(list(items.index)), "single", file, texts, warnings=[_SINGLE_SKILL_WARNING]
        )
    groups_standards = skills is not None and (skills["standards"] != "").any()
    # A skills table may list standards only to display them, beside skills that are the categories.
    lists_categories = skills is not None and bool(match_names(skills.index, set(items["category"])))
    prefers_standards = has_standards and (not has_categories or (groups_standards and not lists_categories))
    if inputs.qmatrix == "category" or not (inputs.qmatrix or prefers_standards):
        return QMatrixDraft(build_from_categories(items, file), "category", file, texts)
    # A table that numbers a state test's items by position has no row for the essay.
    aligned = items[~(items["essay"] & (items["standard"] == ""))] if is_state_test else items
    qmatrix = build_from_standards(aligned, skills, file)
    if groups_standards or qmatrix.shape[1] <= MAX_SKILLS:
        return QMatrixDraft(qmatrix, "standard", file)
    warning = (
        f"The {qmatrix.shape[1]} standards of {file} cannot each be diagnosed from {len(qmatrix)} items, so "
        "the skills are {}, and each standard gets points. To group them otherwise, list each skill's "
        "`standards` in a skills table."
    )
    if (items["category"] != "").all():
        draft = QMatrixDraft(build_from_categories(items, file), "category", file, texts)
    else:
        draft = QMatrixDraft(merge_standards(qmatrix), "standard", file)
    draft.warnings.append(
        warning.replace("{}", "the categories" if draft.source == "category" else "their headings")
    )
    return draft


def _read_local_items(sources: list[InputSource], inputs: InputSettings) -> pd.DataFrame:
    """The answers are read only if the items table does not assign the skills."""
    if inputs.items:
        items = read_items(inputs.items, inputs.select.form)
        columns = [inputs.qmatrix] if inputs.qmatrix else ["category", "standard"]
        if (items[columns] != "").any(axis=None):
            return items
    return read_table_items(sources, inputs)


def _drop_ignored(table: pd.DataFrame, inputs: InputSettings) -> pd.DataFrame:
    return table.drop(index=list(match_names(table.index, inputs.ignore)))


def validate_draft(
    draft: QMatrixDraft, skills: pd.DataFrame | None, inputs: InputSettings
) -> SkillAssignment:
    """Check `draft` against the skills table `skills`, which `inputs` names, and add its prerequisites."""
    qmatrix, warnings = _drop_unused_skills(draft)
    names = list(qmatrix.columns)
    prerequisites = []
    if skills is not None and inputs.skills:
        matches = match_names(skills.index, draft.qmatrix.columns)
        if not matches:
            remedy = (
                "Give `qmatrix`, or fill in the items' `category`."
                if draft.source == "single"
                else "Use the same ids."
            )
            raise InputError(
                f"none of its skills ({format_name_list(skills.index, 3)}) is in the Q-matrix "
                f"({format_name_list(names)}). {remedy}",
                inputs.skills.name,
            )
        if unmatched := [skill for skill in skills.index if skill not in matches]:
            warnings.append(
                f"Skill {format_name_list(unmatched)} of {inputs.skills.name} is not in the Q-matrix, and is "
                "not reported."
            )
        prerequisites = parse_prerequisites(skills.rename(index=matches), names, inputs.skills.name)
    item_counts = (qmatrix != 0).sum()
    unidentified = check_identifiability(qmatrix, prerequisites)
    warnings += [f"Skill {skill} may not be identified: {reason}." for skill, reason in unidentified.items()]
    if short := [
        skill for skill in names if item_counts[skill] < MIN_ITEMS_PER_SKILL and skill not in unidentified
    ]:
        warnings.append(
            f"{pluralize('Skill', short, 'has')} fewer than {MIN_ITEMS_PER_SKILL} items, so many statuses "
            "will be unclear. Merge related skills, or add items."
        )
    if draft.raters and draft.raters["disputed"]:
        cells = [f"{cell['item_id']} × {cell['skill']}" for cell in draft.raters["disputed"]]
        warnings.append(
            f"The raters dispute {len(cells)} cells ({format_name_list(cells, 5)}). Each is 1 if at least "
            "half marked it."
        )
    texts = draft.texts.to_dict("index")
    checks = {
        skill: _build_skill_checks(texts.get(skill, {}), int(item_counts[skill]), skill not in unidentified)
        for skill in names
    }
    summary = QMatrixSummary(
        source=draft.source, skills=checks, warnings=draft.warnings + warnings, raters=draft.raters
    )
    return SkillAssignment(qmatrix, prerequisites, summary)


def _build_skill_checks(texts: dict[str, str], item_count: int, is_identified: bool) -> SkillChecks:
    return SkillChecks(
        name=texts.get("name") or None,
        name_es=texts.get("name_es") or None,
        description=texts.get("description") or None,
        description_es=texts.get("description_es") or None,
        next_step=texts.get("next_step") or None,
        next_step_es=texts.get("next_step_es") or None,
        items=item_count,
        few_items=item_count < MIN_ITEMS_PER_SKILL,
        identified=is_identified,
    )


def _drop_unused_skills(draft: QMatrixDraft) -> tuple[pd.DataFrame, list[str]]:
    qmatrix = draft.qmatrix
    if qmatrix.empty:
        raise InputError("no item is left once those under `ignore` are removed.", draft.file)
    if unassigned := list(qmatrix.index[~qmatrix.any(axis=1)]):
        problem = "no skill that half of the raters agree on" if draft.raters else "no skill"
        raise InputError(
            f"{pluralize('item', unassigned, 'has')} {problem}. Mark a skill with 1, or list the item under "
            "`ignore`.",
            draft.file,
        )
    if "student_id" in qmatrix.index or "item_id" in qmatrix.columns:
        raise InputError("an item cannot be called student_id, nor a skill item_id. Rename it.", draft.file)
    unused = list(qmatrix.columns[~qmatrix.any(axis=0)])
    qmatrix = qmatrix.drop(columns=unused)
    if qmatrix.shape[1] > MAX_SKILLS:
        raise InputError(
            f"{qmatrix.shape[1]} skills are past the limit of {MAX_SKILLS}. Merge related skills; and "
            "check that `item_id` heads the items, not the skills.",
            draft.file,
        )
    return qmatrix, [f"No item needs skill {format_name_list(unused)}, so it is not reported."] * bool(unused)
