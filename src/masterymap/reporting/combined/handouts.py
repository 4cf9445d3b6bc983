"""A family's handout: every subject of one child, with progress, in one language."""

from collections.abc import Mapping, Sequence
from functools import cache
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from masterymap.reporting.combined.assessment import AssessmentView
from masterymap.reporting.combined.site import CombinedSite, get_title
from masterymap.reporting.combined.students import CombinedStudent, StudentResult
from masterymap.reporting.layout import (
    CellRenderer,
    Layout,
    join_columns,
    memoize_encoded,
)
from masterymap.reporting.messages import MessageCatalog
from masterymap.reporting.results import RELATIVES
from masterymap.reporting.schools import ReportSchool
from masterymap.reporting.standards import StandardScorer
from masterymap.storage import STATUSES

_get_point_fields = attrgetter(
    "assessment",
    "not_tested_reason",
    "points",
    "possible",
    "essay_points",
    "essay_possible",
    "raw_score",
    "raw_possible",
)


class SkillSectionRenderer:
    """The part of a handout that describes a student's latest result in a subject."""

    def __init__(self, view: AssessmentView, catalog: MessageCatalog) -> None:
        self._view, site = view, view.site
        results, language = site.results, catalog.language
        macros = view.combined.load_macros(
            "handout-skills",
            say=catalog,
            title=get_title(view.entry, language),
            skills=site.get_skills(language),
            form=results.form,
            shows_shares=view.shows_shares,
            skills_move_together=results.skills_move_together,
            standards=results.standards,
            cohorts=[(get_title(c.earlier, language), c.comparison["mismatch"]) for c in view.cohorts],
        )
        self._render_start, self._render_end = memoize_encoded(macros.start), memoize_encoded(macros.end)
        self._render_points = memoize_encoded(macros.skill_points)
        self._render_estimate = memoize_encoded(macros.skill_estimate)
        self._render_change = memoize_encoded(macros.skill_change)
        self._standard_cells = CellRenderer(macros.standard_points)
        self._standard_scorer = (
            StandardScorer(results.standards, results.answers) if results.standards else None
        )
        self._standards_end = str(macros.standards_end()).encode()
        self._levels = view.tested["state_level"].to_numpy(object)
        next_skills = pd.Index(results.skills).get_indexer(results.scores["next_skill"].astype("str"))
        is_weakness = view.estimates.relative == RELATIVES.index("weakness")
        is_weakness &= results.status != STATUSES.index("mastered")
        weakest = np.where(is_weakness, view.estimates.share, np.iinfo(np.int8).max).argmin(axis=1)
        self._skills_to_work_on = np.stack([next_skills, np.where(is_weakness.any(axis=1), weakest, -1)])
        self._uses_history = np.not_equal(view.estimates[:3], results.expected_percents).any(axis=(0, 2))

    def render_sections(self, rows: np.ndarray) -> list[bytes]:
        """Return the markup of each tested student at `rows`."""
        view, results = self._view, self._view.site.results
        *changes, cohorts = (values[rows].T.tolist() for values in view.changes)
        estimates = [values[rows].T.tolist() for values in view.estimates]
        points = [
            values[rows].T.tolist()
            for values in (results.points, results.possible, results.blanks, results.status)
        ]
        has_relative = view.estimates.relative[rows].any(axis=1).tolist()
        levels = self._levels[rows].tolist()
        columns: list[Any] = [
            map(
                self._render_start,
                levels,
                cohorts,
                has_relative,
                (results.status[rows] == STATUSES.index("unclear")).any(axis=1).tolist(),
                self._uses_history[rows].tolist(),
                strict=True,
            )
        ]
        for skill in range(len(results.skills)):
            columns += [
                map(self._render_points, [skill] * len(rows), *(v[skill] for v in points), strict=True),
                map(self._render_estimate, *(values[skill] for values in estimates), strict=True),
                map(self._render_change, *(values[skill] for values in changes), strict=True),
            ]
        columns.append(map(self._render_end, *self._skills_to_work_on[:, rows].tolist(), levels, strict=True))
        if self._standard_scorer and len(rows):
            columns.append(self._standard_cells.render_rows(*self._standard_scorer.sum_points(rows)))
            columns.append([self._standards_end] * len(rows))
        return join_columns(columns)


class HandoutRenderer:
    """Whole handouts, from students' results and their rendered skill sections."""

    def __init__(self, site: CombinedSite, catalog: MessageCatalog) -> None:
        self._site, self._catalog = site, catalog
        self._subjects = {entry.name: site.subjects.index(entry.subject) for entry in site.timeline}
        self._macros = macros = site.load_macros(
            "handout-parts",
            say=catalog,
            subjects=[site.get_subject_name(subject, catalog) for subject in site.subjects],
            tests={e.name: (get_title(e, catalog.language), e.assessment.date) for e in site.timeline},
        )
        self._render_subject_start = memoize_encoded(macros.subject_start)
        self._render_points, self._render_state = map(
            memoize_encoded, (macros.result_points, macros.result_state)
        )
        self._render_results_end = memoize_encoded(macros.results_end)
        self._subject_end = str(macros.subject_end()).encode()
        self._get_layout = cache(self._trace_sheet)
        layout = Layout()
        others = [other for other in site.catalogs if other is not catalog and site.has_several_assessments]
        page = site.environment.get_template("combined/handout.html").render(
            site.context,
            say=catalog,
            others=others,
            student_name=layout.add_text("title"),
            student_file=layout.add_text("file"),
            sheet=layout.add_markup("sheet"),
        )
        self._page_layout = layout.compile(page)

    def render_sheets(
        self,
        school: ReportSchool,
        students: Sequence[CombinedStudent],
        sections: Mapping[tuple[int, str], bytes],
    ) -> list[bytes]:
        """Return each student's handout without its frame.

        Args:
            school: The students' school.
            students: The students.
            sections: The output of `SkillSectionRenderer`, by student index and assessment name.
        """
        say = self._catalog
        columns: dict[str, list[Any]] = {
            "name": [student.name or say("student", id=student.id) for student in students],
            "id": [student.id for student in students],
            "grade": [student.grade for student in students],
            "school": [school.name] * len(students),
            "subjects": [self._render_subjects(student, sections) for student in students],
        }
        return self._get_layout().fill(columns, len(students))

    def render_pages(self, students: Sequence[CombinedStudent], sheets: Sequence[bytes]) -> list[bytes]:
        """Return each of `sheets` as a page."""
        titles, files = [s.name or s.id for s in students], [s.file for s in students]
        return self._page_layout.fill({"title": titles, "file": files, "sheet": sheets}, len(students))

    def _trace_sheet(self) -> Layout:
        layout = Layout()
        name, student_id, grade, school = map(layout.add_text, ("name", "id", "grade", "school"))
        details = layout.add_call(self._macros.student_details, grade, school)
        return layout.compile(self._macros.sheet(name, student_id, details, layout.add_markup("subjects")))

    def _render_subjects(self, student: CombinedStudent, sections: Mapping[tuple[int, str], bytes]) -> bytes:
        by_subject: dict[int, list[StudentResult]] = {}
        for result in student.results:
            by_subject.setdefault(self._subjects[result.assessment], []).append(result)
        parts = []
        for subject, results in sorted(by_subject.items()):
            has_state = any(result.state_level or result.scale_score for result in results)
            parts.append(self._render_subject_start(subject, has_state))
            for result in results:
                parts.append(self._render_points(*_get_point_fields(result)))
                if has_state:
                    parts.append(self._render_state(result.state_level, result.scale_score))
            parts.append(self._render_results_end(len(results) > 1))
            parts += [sections.get(result[:2], b"") for result in results]
            parts.append(self._subject_end)
        return b"".join(parts)
