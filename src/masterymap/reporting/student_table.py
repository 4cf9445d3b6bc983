"""The parts of a staff page that have an entry for each student: the heat map and the tutoring groups."""

from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from masterymap.reporting.answers import round_points
from masterymap.reporting.environment import load_macros
from masterymap.reporting.layout import CellRenderer, Layout, TracedRecord, WrappedMacros
from masterymap.reporting.people import ReportStudent, StudentColumns
from masterymap.reporting.results import NO_ESTIMATE, RELATIVES
from masterymap.reporting.site import AssessmentSite
from masterymap.reporting.tutoring import TutoringGroup
from masterymap.storage import FLUENCIES, STATUSES


class TutoringSection(NamedTuple):
    """The groups that share one need."""

    skill: int | None
    band: int | None
    items: Markup


class StudentTableRenderer:
    """Fills the macros of student-table.html a column at a time."""

    def __init__(self, site: AssessmentSite) -> None:
        self._results = site.results
        self.macros = load_macros(site.pages, "student-table.html", site.context)
        self._cells = CellRenderer(
            self._render_status if site.results.form == "skills" else self._render_points
        )
        self._layouts: dict[tuple[str, bool], Layout] = {}
        self._group = Layout()
        self._group.compile(
            self.macros.group(self._group.add_text("number"), self._group.add_markup("members"))
        )

    def render_rows(self, students: list[ReportStudent], with_class: bool) -> Markup:
        """Return the heat map's rows for `students`, with a column for the class if `with_class`."""
        results, columns = self._results, StudentColumns(students)
        rows = np.array(columns["row"], int)
        tables = [results.points, results.possible]
        if results.form == "skills":
            tables = [results.status, results.fluency, results.relative, results.expected_percents[0]]
        columns["cells"] = self._cells.render_rows(*(table[rows] for table in tables))
        columns["link_text"] = [student.name or student.label for student in students]
        columns["sort_name"] = [student.last_name or student.label for student in students]
        columns["shown_id"] = [student.id if student.name else "" for student in students]
        return Markup(b"".join(self._get_layout("row", with_class).fill(columns, len(students))).decode())

    def render_groups(self, groups: list[TutoringGroup], with_class: bool) -> list[TutoringSection]:
        """Return the list items of `groups` by need, with each student's class if `with_class`."""
        students = [student for group in groups for student in group.students]
        names = self._get_layout("member", with_class).fill(StudentColumns(students), len(students))
        separator, end, members = " · ".encode(), 0, []
        for group in groups:
            members.append(separator.join(names[end : (end := end + len(group.students))]))
        items = iter(
            self._group.fill({"number": [str(g.number) for g in groups], "members": members}, len(groups))
        )
        return [
            TutoringSection(skill, band, Markup(b"".join([next(items) for _ in own]).decode()))
            for (skill, band), own in groupby(groups, lambda group: (group.skill, group.band))
        ]

    def _get_layout(self, macro: str, with_class: bool) -> Layout:
        if (macro, with_class) not in self._layouts:
            layout = Layout()
            parts = WrappedMacros(self.macros, lambda part: partial(layout.add_call, part))
            student = TracedRecord(layout, cells=layout.add_markup("cells"))
            self._layouts[macro, with_class] = layout.compile(
                getattr(self.macros, macro)(student, parts, with_class)
            )
        return self._layouts[macro, with_class]

    def _render_status(self, _skill: int, status: int, fluency: int, relative: int, percent: int) -> str:
        estimate = None if percent == NO_ESTIMATE else percent
        return self.macros.call_cell(STATUSES[status], FLUENCIES[fluency], RELATIVES[relative], estimate)

    def _render_points(self, _skill: int, points: float, possible: float) -> str:
        return self.macros.points_cell(round_points(points), round_points(possible))
