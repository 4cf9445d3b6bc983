"""What the pages say of each student's skills, as codes into the few distinct results."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from masterymap.reporting.answers import round_points
from masterymap.reporting.results import NO_ESTIMATE, RELATIVES, AssessmentResults
from masterymap.reporting.skills import SkillText
from masterymap.storage import FLUENCIES, STATUSES

_VERY_SURE_PROBABILITY = 0.95
_MIN_ITEM_COUNT = 3
# A discrete status disagrees with a share of points under the first (mastered) or from the second (not yet).
_AGREEING_SHARES = 0.5, 0.75
# The status of a continuous skill disagrees with a share that is this far on the other side of the line.
_LINE_MARGIN = 0.1


class SkillClassification(NamedTuple):
    status: str
    sureness: int
    """From 1 (not sure) to 3 (very sure)."""
    fluency: str | None
    caution: str | None
    """The key of a phrase that qualifies the status."""
    relative: str | None = None


class SkillResult(NamedTuple):
    points: float
    possible: float
    blanks: int
    call: SkillClassification | None
    """None where the scores have no statuses."""


class SkillResultCodes:
    """Every student's result and estimate on every skill.

    Attributes:
        result_codes: Students by skills: an index into that skill's `results`.
        results: For each skill, its distinct results.
        estimate_codes: Students by skills: an index into that skill's `estimates`.
        estimates: For each skill, its distinct expected percents with their low and high ends. A row starts
            with `NO_ESTIMATE` without a calibration, and where no question of the skill was answered.
    """

    def __init__(self, results: AssessmentResults, skills: list[SkillText]) -> None:
        self._results = results
        self.result_codes, self.estimate_codes = np.zeros((2, *results.points.shape), np.int32)
        self.results: list[list[SkillResult]] = []
        self.estimates: list[np.ndarray] = []
        for skill in skills:
            self._add_skill(skill)

    def _add_skill(self, skill: SkillText) -> None:
        results, answers, index = self._results, self._results.answers, skill.index
        answered_count, answered_possible = np.zeros((2, len(results.points)))
        for item in np.flatnonzero(results.qmatrix[skill.id]):
            answered_count += answers.answered[answers.codes[:, item]]
            answered_possible += (answers.possible * answers.answered)[answers.codes[:, item]]

        estimate = [
            np.where(answered_count > 0, table[:, index], NO_ESTIMATE) for table in results.expected_percents
        ]
        self.estimate_codes[:, index], first_rows = _factorize_rows(estimate)
        self.estimates.append(np.column_stack([column[first_rows] for column in estimate]))

        facts = [table[:, index] for table in (results.points, results.possible, results.blanks)]
        if results.form == "skills":
            facts += [table[:, index] for table in (results.status, results.fluency, results.relative)]
            facts.append(np.abs(results.p_mastery[:, index] - 0.5) >= _VERY_SURE_PROBABILITY - 0.5)
            facts.append((answered_count >= _MIN_ITEM_COUNT) & (not skill.weak))
            facts.append(self._find_disagreements(skill, answered_possible, estimate[0]))
        self.result_codes[:, index], first_rows = _factorize_rows(facts)
        distinct = zip(*(column[first_rows].tolist() for column in facts), strict=True)
        self.results.append([_build_result(*values) for values in distinct])

    def _find_disagreements(
        self, skill: SkillText, answered_possible: np.ndarray, estimate: np.ndarray
    ) -> np.ndarray:
        """Return True where a status rests on other skills: the skill's own answers point the other way."""
        results = self._results
        share = results.points[:, skill.index] / np.maximum(answered_possible, 1e-9)
        line = np.nan if skill.line is None else skill.line
        if results.summary.skill_type == "continuous":
            too_low, too_high = share < line / 100 - _LINE_MARGIN, share >= min(1, line / 100 + _LINE_MARGIN)
        else:
            low, high = _AGREEING_SHARES
            too_low, too_high = (share < low) | (estimate < line), (share >= high) | (estimate > line)
        is_mastered = results.status[:, skill.index] == STATUSES.index("mastered")
        return np.where(is_mastered, too_low, too_high) | (answered_possible == 0)


def describe_classification(
    status: str, is_firm: bool, has_enough_items: bool, disagrees: bool
) -> SkillClassification:
    """Return how sure a page is of `status`.

    Args:
        status: A value of `STATUSES`.
        is_firm: `p_mastery` is beyond `_VERY_SURE_PROBABILITY`, either way.
        has_enough_items: The student answered `_MIN_ITEM_COUNT` questions of a well measured skill.
        disagrees: The skill's own answers point the other way.
    """
    caution = None if has_enough_items or status == "not_tested" else "few_questions"
    if status not in ("mastered", "not_yet"):
        return SkillClassification(status, 1, None, caution)
    if disagrees:
        caution = "other_answers"
    return SkillClassification(status, 3 if is_firm and not caution else 2, None, caution)


def _build_result(points: float, possible: float, blanks: int, *facts: int) -> SkillResult:
    call = None
    if facts:
        status, fluency, relative, *flags = facts
        call = describe_classification(STATUSES[status], *map(bool, flags))
        call = call._replace(fluency=FLUENCIES[fluency], relative=RELATIVES[relative])
    return SkillResult(round_points(points), round_points(possible), blanks, call)


def _factorize_rows(columns: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's code among the distinct rows of `columns`, and one row index for each code."""
    key = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        values = (
            pd.factorize(column)[0]
            if column.dtype.kind == "f"
            else column.astype(np.int64) - int(column.min())
        )
        key = key * (values.max() + 1) + values
    codes, distinct = pd.factorize(key)
    rows = np.zeros(len(distinct), np.int64)
    rows[codes] = np.arange(len(codes))
    return codes, rows
