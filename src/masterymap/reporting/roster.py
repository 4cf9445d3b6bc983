"""A roster as a CSV file that a spreadsheet opens safely."""

import csv
from collections.abc import Iterable
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from masterymap.reporting.answers import round_points
from masterymap.reporting.layout import CellRenderer, join_columns
from masterymap.reporting.people import ReportStudent, StudentColumns
from masterymap.reporting.results import NO_ESTIMATE, RELATIVES, AssessmentResults
from masterymap.reporting.skills import SkillText
from masterymap.reporting.standards import StandardScorer
from masterymap.reporting.tutoring import TutoringGroup, is_owed_tutoring
from masterymap.storage import FLUENCIES, STATUSES
from masterymap.text import escape_formula

_STATUS_WORDS = ("not tested", "still learning", "not enough evidence", "shows")
_FLAG_WORDS = ("", "yes")
_LINE_END = b"\r\n"


class RosterWriter:
    """It holds what the pages hold: no demographic group, and statuses only where the scores have them."""

    def __init__(self, results: AssessmentResults, skills: list[SkillText], language: str) -> None:
        """
        Args:
            results: The assessment.
            skills: The skills' texts in English.
            language: That of the students' pages to which the column `page` points.
        """
        self._results, self._language = results, language
        self._skill_names = {None: None} | {skill.index: escape_formula(skill.name) for skill in skills}
        self._escape_repeated = cache(escape_formula)
        self._standard_scorer = StandardScorer(results.standards, results.answers)
        self._points, self._statuses = CellRenderer(_format_points), CellRenderer(_format_status)
        self._estimates = CellRenderer(_format_estimate)
        names = [skill.name for skill in skills]
        blocks: list[tuple[list[str], tuple[str, ...]]] = [(names, ("points", "possible"))]
        if results.form == "skills":
            blocks.append((names, ("result", "probability", "relative")))
        if results.form != "points":
            blocks.append((names, ("expected percent",)))
        blocks.append(
            ([standard.code for standard in results.standards], ("standard points", "standard possible"))
        )
        header = [*self._build_student_columns([], [], [])]
        header += [
            escape_formula(f"{name}: {part}") for own, parts in blocks for name in own for part in parts
        ]
        self._header = "\ufeff".encode() + _format_csv_rows([header])[0] + _LINE_END

    def format_lines(
        self,
        students: list[ReportStudent],
        school_groups: list[TutoringGroup],
        class_groups: list[TutoringGroup],
    ) -> list[bytes]:
        """Return each student's line, with their tutoring group across the school and within their class."""
        results, rows = self._results, np.array([student.row for student in students], int)
        own = self._build_student_columns(students, school_groups, class_groups)
        columns = [
            _format_csv_rows(zip(*own.values(), strict=True)),
            self._points.render_rows(results.points[rows], results.possible[rows]),
        ]
        if results.form == "skills":
            codes = (table[rows] for table in (results.status, results.fluency, results.relative))
            percents = np.nan_to_num(100 * results.p_mastery[rows]).round().astype(int)
            columns.append(self._statuses.render_rows(*codes, percents))
        if results.form != "points":
            percents = np.where(results.possible[rows] > 0, results.expected_percents[0][rows], NO_ESTIMATE)
            columns.append(self._estimates.render_rows(percents))
        columns.append(self._points.render_rows(*self._standard_scorer.sum_points(rows)))
        return join_columns(columns)

    def format_file(self, lines: list[bytes]) -> bytes:
        """Return the file of `lines`, under the header."""
        return self._header + _LINE_END.join([*lines, b""])

    def _build_student_columns(
        self,
        students: list[ReportStudent],
        school_groups: list[TutoringGroup],
        class_groups: list[TutoringGroup],
    ) -> dict[str, Iterable[Any]]:
        results, fields = self._results, StudentColumns(students)
        columns: dict[str, Iterable[Any]] = {
            "student_id": map(escape_formula, fields["id"]),
            "name": map(escape_formula, fields["name"]),
            "class_id": map(self._escape_repeated, fields["class_id"]),
            "teacher": map(self._escape_repeated, fields["teacher"]),
            "state_level": fields["state_level"],
            "points": fields["points"],
            "points_possible": fields["possible"],
            "points_low": fields["points_low"],
            "points_high": fields["points_high"],
        }
        if results.form != "points":
            columns["percentile"] = fields["percentile"]
            columns["unusual_answers"] = map(_FLAG_WORDS.__getitem__, fields["unusual"])
        if results.form == "skills":
            columns["next_skill"] = map(self._skill_names.__getitem__, fields["next_skill"])
        for name, groups in (("school_group", school_groups), ("class_group", class_groups)):
            numbers = {student.row: group.number for group in groups for student in group.students}
            columns[name] = map(numbers.get, fields["row"])
        columns["page"] = [f"students/{file}-{self._language}.html" for file in fields["file"]]
        columns["blanks"] = fields["blanks"]
        if "local_id" in results.students:
            columns["local_id"] = map(escape_formula, fields["local_id"])
        if "state_level" in results.students:
            columns["owed_tutoring"] = map(
                _FLAG_WORDS.__getitem__, map(is_owed_tutoring, fields["state_level"])
            )
        if "scale_score" in results.students:
            columns["scale_score"] = fields["scale_score"]
        if results.has_essay:
            columns["essay"] = fields["essay"]
        return columns


def _format_points(_column: int, points: float, possible: float) -> str:
    return f",{round_points(points)},{round_points(possible)}"


def _format_status(_column: int, status: int, fluency: int, relative: int, percent: int) -> str:
    words = _STATUS_WORDS[status]
    if FLUENCIES[fluency] in ("slow", "fluent"):
        words += f", {FLUENCIES[fluency]}"
    probability = None if STATUSES[status] == "not_tested" else f"{percent / 100:.2f}"
    return _format_csv_rows([[None, words, probability, RELATIVES[relative]]])[0].decode()


def _format_estimate(_column: int, percent: int) -> str:
    return "," if percent == NO_ESTIMATE else f",{percent}"


def _format_csv_rows(rows: Iterable[Iterable[Any]]) -> list[bytes]:
    """Return each of `rows` as encoded CSV, without a line end."""
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append), lineterminator="").writerows(rows)
    return list(map(str.encode, lines))
