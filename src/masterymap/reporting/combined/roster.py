"""A school's students over all subjects: the table on its page, and roster.csv."""

import csv
import io
from collections.abc import Sequence

from markupsafe import Markup

from masterymap.reporting.combined.site import CombinedSite
from masterymap.reporting.combined.students import CombinedStudent, StudentResult
from masterymap.reporting.layout import Layout, memoize, memoize_encoded
from masterymap.reporting.tutoring import is_owed_tutoring
from masterymap.text import escape_formula

_CSV_HEADER = (
    *("student_id", "local_id", "last_name", "first_name", "grade", "handout"),
    *("subject", "assessment", "date", "class_id", "teacher", "not_tested_reason"),
    *("points", "points_possible", "state_level", "scale_score", "owed_tutoring"),
)


class RosterRenderer:
    def __init__(self, site: CombinedSite) -> None:
        self._site = site
        self._entries = site.entries
        self._macros = macros = site.load_macros("roster")
        self._name_layouts = {}
        for has_link in (False, True):
            layout = Layout()
            slots = map(layout.add_text, ("link", "name", "id", "sort_name", "search"))
            self._name_layouts[has_link] = layout.compile(macros.name_cell(has_link, *slots))
        self._render_grade, self._render_result = map(
            memoize_encoded, (macros.grade_cell, macros.result_cell)
        )
        self._render_tutoring = memoize_encoded(macros.tutoring_cell)
        self._escape_formula = memoize(escape_formula)

    def render_name_cells(self, students: Sequence[CombinedStudent]) -> dict[int, bytes]:
        """Return the start of each student's table row, by student index."""
        language = self._site.settings.languages[0] if self._site.has_several_assessments else None
        cells: dict[int, bytes] = {}
        for has_link, layout in self._name_layouts.items():
            own = [student for student in students if student.has_result == has_link]
            columns = {
                "link": [f"students/{s.file}-{language or s.language}.html" for s in own],
                "name": [s.name or f"Student {s.id}" for s in own],
                "id": [s.id if s.name else "" for s in own],
                "sort_name": [f"{s.last_name} {s.first_name}".strip() or s.id for s in own],
                "search": [" ".join([s.local_id, *sorted({r.teacher for r in s.results})]) for s in own],
            }
            cells.update(zip((s.student_index for s in own), layout.fill(columns, len(own)), strict=True))
        return cells

    def render_table(
        self, students: Sequence[CombinedStudent], name_cells: dict[int, bytes], table_id: str
    ) -> Markup:
        """Return a table of each of `students` with the latest record in every subject."""
        latest = [{self._entries[r.assessment].subject: r for r in student.results} for student in students]
        subjects = [subject for subject in self._site.subjects if any(subject in own for own in latest)]
        latest_year = max(
            (self._entries[s.results[-1].assessment].school_year or 0 for s in students), default=0
        )
        has_state = any(result.state_level for student in students for result in student.results)
        has_grade = any(student.grade for student in students)
        parts = []
        for student, results in zip(students, latest, strict=True):
            parts.append(name_cells[student.student_index])
            if has_grade:
                parts.append(self._render_grade(student.grade))
            for subject in subjects:
                if result := results.get(subject):
                    points = (None, None) if result.state_level else (result.points, result.possible)
                    facts = (result.assessment, result.not_tested_reason, result.state_level, *points)
                    parts.append(self._render_result(latest_year, *facts))
                else:
                    parts.append(self._render_result())
            if has_state:
                owed = self._list_tutoring_results(student)
                parts.append(self._render_tutoring(*(self._entries[r.assessment].subject for r in owed)))
        rows = Markup(b"".join(parts).decode())
        return self._macros.student_table(table_id, subjects, has_grade, has_state, rows)

    def render_csv(self, students: Sequence[CombinedStudent]) -> bytes:
        """Return roster.csv: a row for each of the students' records."""
        buffer = io.StringIO(newline="")
        writer, escape = csv.writer(buffer), self._escape_formula
        writer.writerow(_CSV_HEADER)
        for student in students:
            texts = (student.id, student.local_id, student.last_name, student.first_name, student.grade)
            identity = [*map(escape, texts), student.handout_path]
            owed = self._list_tutoring_results(student)
            for result in student.results:
                entry = self._entries[result.assessment]
                writer.writerow(
                    [
                        *identity,
                        *(escape(entry.subject), escape(entry.name), entry.assessment.date),
                        *(escape(result.class_id), escape(result.teacher), result.not_tested_reason),
                        *(result.points, result.possible, result.state_level, result.scale_score),
                        "yes" if result in owed else "",
                    ]
                )
        return buffer.getvalue().encode("utf-8-sig")

    def _list_tutoring_results(self, student: CombinedStudent) -> list[StudentResult]:
        """Return the latest state result of each subject, where it entitles `student` to tutoring."""
        latest = {self._entries[r.assessment].subject: r for r in student.results if r.state_level}
        return [result for result in latest.values() if is_owed_tutoring(result.state_level)]
