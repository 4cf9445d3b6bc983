"""Finds every problem in an assessment's inputs at once. Nothing is written or fitted."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from masterymap.config.inputs import InputSettings
from masterymap.errors import InputError
from masterymap.io.cleaning import clean_exports
from masterymap.io.items import read_items
from masterymap.io.joins import read_students_table
from masterymap.io.records import ExclusionReason
from masterymap.io.skills import read_skills, warn_unnamed_skills
from masterymap.io.state.layouts import read_layout
from masterymap.qmatrix.build import SkillAssignment, build_draft, validate_draft
from masterymap.qmatrix.prerequisites import parse_prerequisites


@dataclass
class CheckResult:
    """What a check found. Fields stay at their defaults if a problem prevented computing them."""

    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    student_count: int = 0
    assignment: SkillAssignment | None = None
    item_table: pd.DataFrame | None = None
    has_times: bool = False

    def try_call[**P, T](
        self, function: Callable[P, T], *arguments: P.args, **keywords: P.kwargs
    ) -> T | None:
        """Return the result of `function`, or None after recording the problems of its `InputError`."""
        try:
            return function(*arguments, **keywords)
        except InputError as error:
            self.problems += [problem for problem in error.problems if problem not in self.problems]
            return None

    def describe_size(self) -> str:
        item_count, skill_count = self.assignment.qmatrix.shape if self.assignment else (0, 0)
        skills = "1 skill" if skill_count == 1 else f"{skill_count} skills"
        return f"{self.student_count:,} students, {item_count} items, {skills}"


def check_inputs(inputs: InputSettings, weights: bool = False, **clean_options: Any) -> CheckResult:
    """Check `inputs`. Each file is first read alone, so that an error in one hides none in another.

    `weights` is as for `assign_skills`, and `clean_options` are keyword arguments of `clean_exports`.
    """
    result = CheckResult()
    skills = result.try_call(read_skills, inputs.skills) if inputs.skills else None
    readers: dict[str, Callable[[Path], object]] = {
        "layout": read_layout,
        "items": lambda path: read_items(path, inputs.select.form),
        "roster": lambda path: read_students_table(path, inputs.columns),
        "times": lambda path: read_students_table(path, inputs.columns),
    }
    paths = {name: path for name in readers if (path := getattr(inputs, name))}
    invalid = {name: None for name, path in paths.items() if result.try_call(readers[name], path) is None}
    draft = result.try_call(build_draft, inputs, skills, weights)
    result.assignment = result.try_call(validate_draft, draft, skills, inputs) if draft else None
    if result.assignment:
        summary = result.assignment.summary
        result.warnings += summary["warnings"]
        result.warnings += result.try_call(warn_unnamed_skills, summary, inputs.skills) or []
    elif (
        skills is not None
        and inputs.skills
        and not any(inputs.skills.name in text for text in result.problems)
    ):
        result.try_call(
            parse_prerequisites, skills, list(draft.qmatrix.columns) if draft else [], inputs.skills.name
        )
    if "layout" not in invalid:
        items = list(draft.qmatrix.index) if draft else None
        _check_responses(result, inputs.model_copy(update=invalid), items, clean_options)
    return result


def _check_responses(
    result: CheckResult, inputs: InputSettings, items: list[str] | None, clean_options: dict[str, Any]
) -> None:
    while True:
        problem_count = len(result.problems)
        if tables := result.try_call(clean_exports, inputs, items, **clean_options):
            result.student_count, result.item_table = len(tables.students), tables.items
            result.has_times = tables.summary["has_times"]
            result.warnings += tables.summary["warnings"]
            result.notes += tables.summary["notes"]
            return
        # Cleaning stops at the first error. Where that one can be bypassed, look for further ones.
        if len(result.problems) == problem_count:
            return
        if inputs.conflicts == "refuse" and ExclusionReason.CONFLICT in result.problems[-1]:
            inputs = inputs.model_copy(update={"conflicts": "exclude"})
        elif inputs.roster and result.problems[-1].startswith(inputs.roster.name):
            inputs = inputs.model_copy(update={"roster": None, "groups": []})
        elif items is not None and "Q-matrix" in result.problems[-1]:
            items = None
        else:
            return
