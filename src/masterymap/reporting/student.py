"""Students' pages in one language.

Few of a page's parts are the student's alone. Each of the others is a macro of student-parts.html, rendered
once for each value that it takes, so that a page is little more than a join of ready byte strings.
"""

import re
from functools import cache, partial
from itertools import compress
from typing import Any

import numpy as np
from markupsafe import Markup

from masterymap.config.fit import MIN_STUDENTS
from masterymap.reporting.environment import is_overridden, load_macros
from masterymap.reporting.layout import (
    SPLIT_MARKER,
    Columns,
    Layout,
    TracedRecord,
    WrappedMacros,
    memoize,
    memoize_encoded,
    split_markup,
)
from masterymap.reporting.messages import MessageCatalog
from masterymap.reporting.people import ReportStudent, StudentColumns
from masterymap.reporting.schools import ReportSchool
from masterymap.reporting.site import AssessmentSite
from masterymap.reporting.skill_rows import SkillRowRenderer

_NUMBERED_SCHOOL = re.compile(r"School (\S*\d\S*|\S{1,2})")


class StudentPageRenderer:
    """Every method returns encoded markup, with one entry for each student that it is given."""

    def __init__(self, site: AssessmentSite, say: MessageCatalog) -> None:
        """
        Args:
            site: The assessment.
            say: The phrases of the pages' language.
        """
        self.language = say.language
        self._site, self._say, self._results = site, say, site.results
        self._skills = site.get_skills(say.language)
        self._context = self._build_context()
        self.macros = load_macros(site.pages, "student-parts.html", self._context)
        self._skill_rows = SkillRowRenderer(site.results, site.skill_results, self._skills, self.macros)
        self._get_next_step = memoize_encoded(self._render_next_step)
        self._get_sheet_layout = cache(self._trace_sheet)
        self._frame = self._trace_frame()
        # A theme's own sheet may test a student's values, so it runs for each student.
        self._themed_sheet = None
        if is_overridden(site.settings, "templates/student.html"):
            self._themed_sheet = self._load_sheet(WrappedMacros(self.macros, memoize))

    def render_skills(self, students: list[ReportStudent]) -> list[bytes]:
        """Return the items of `<ul class="skills">`. `macros.before_skills()` opens that list."""
        return self._skill_rows.render_skills(_get_rows(students))

    def render_next_steps(self, students: list[ReportStudent]) -> list[bytes]:
        """Return the section that says what to work on next."""
        columns = StudentColumns(students)
        fields = "next_step", "next_skill", "unsure", "mastered_bits", "slow_skill"
        return list(map(self._get_next_step, *(columns[field] for field in fields), strict=True))

    def render_sheets(self, school: ReportSchool, students: list[ReportStudent]) -> list[bytes]:
        """Return each student's report, without the frame that makes it a page."""
        rows, school = _get_rows(students), school._replace(name=self.get_school_name(school))
        skill_rows = self._skill_rows.render_skills(rows)
        if self._results.standards:
            skill_rows = list(
                map(bytes.__add__, skill_rows, self._skill_rows.render_standards(rows), strict=False)
            )
        next_steps = self.render_next_steps(students)
        if self._themed_sheet:
            return [
                self._themed_sheet(student, school, Markup(skills.decode()), Markup(step.decode())).encode()
                for student, skills, step in zip(students, skill_rows, next_steps, strict=True)
            ]
        columns = StudentColumns(students)
        columns |= {
            "school_name": [school.name] * len(rows),
            "skill_rows": skill_rows,
            "next_steps": next_steps,
        }
        has_names = list(map(bool, columns["name"]))
        sheets = {named: self._get_sheet_layout(named).fill(columns, len(rows)) for named in set(has_names)}
        return [sheets[named][index] for index, named in enumerate(has_names)]

    def render_pages(self, students: list[ReportStudent], sheets: list[bytes]) -> list[bytes]:
        """Return each of `sheets` as a page of its own."""
        columns: Columns = {
            "student_name": [student.name or student.id for student in students],
            "student_file": [student.file for student in students],
            "sheet": sheets,
        }
        return self._frame.fill(columns, len(students))

    def render_printable(self, school: ReportSchool, classes: list[tuple[str, list[bytes]]]) -> bytes:
        """Return one page with every sheet. `classes` pairs each class's anchor with its students' sheets."""
        frame = self._site.pages.get_template("print.html").render(
            self._context,
            school=school._replace(name=self.get_school_name(school)),
            anchors=[anchor for anchor, _ in classes],
            slot=SPLIT_MARKER,
        )
        first, *later = split_markup(frame)
        pieces = [first]
        for (_, sheets), after in zip(classes, later, strict=True):
            pieces += [*sheets, after]
        return b"".join(pieces)

    def get_school_name(self, school: ReportSchool) -> str:
        """Return the school's name, translated where it is only `School` and a number."""
        match = _NUMBERED_SCHOOL.fullmatch(school.name)
        return self._say("school", id=match[1]) if match else school.name

    def _build_context(self) -> dict[str, Any]:
        site, results, say = self._site, self._results, self._say
        count, is_rounded = site.calibration_count
        count_text = f"{count:,}".replace(",", say("thousands"))
        kinds = [kind for kind in results.answers.kinds if kind]
        return {
            "say": say,
            "language": say.language,
            "title": site.get_title(say.language),
            "skills": self._skills,
            "form": results.form,
            "move_together": results.skills_move_together,
            "summary": results.summary,
            "calibration_id": results.summary.calibration_id,
            "calibration_count": say("about_count", count=count_text) if is_rounded else count_text,
            "too_few": len(results.students) < MIN_STUDENTS,
            "has_partial": any(0 < kind.points < kind.possible for kind in kinds),
            "shared_items": bool((results.qmatrix.sum(axis=1) > 1).any()),
            "has_options": any(kind.option for kind in kinds),
            "has_readiness": any(standard.readiness == "readiness" for standard in results.standards),
        }

    def _load_sheet(self, parts: WrappedMacros) -> Any:
        return load_macros(self._site.pages, "student.html", self._context | {"parts": parts}).sheet

    def _trace_sheet(self, has_name: bool) -> Layout:
        layout = Layout()
        sheet = self._load_sheet(WrappedMacros(self.macros, lambda macro: partial(layout.add_call, macro)))
        student = TracedRecord(layout, name=layout.add_text("name", is_true=True) if has_name else "")
        school = TracedRecord(layout, name=layout.add_text("school_name"))
        return layout.compile(
            sheet(student, school, layout.add_markup("skill_rows"), layout.add_markup("next_steps"))
        )

    def _trace_frame(self) -> Layout:
        layout = Layout()
        return layout.compile(
            self._site.pages.get_template("student-frame.html").render(
                self._context,
                others=[other for other in self._site.wordings if other.language != self.language],
                student_name=layout.add_text("student_name"),
                student_file=layout.add_text("student_file"),
                sheet=layout.add_markup("sheet"),
            )
        )

    def _render_next_step(
        self, key: str, next_skill: int | None, unsure: bool, mastered_bits: int, slow_skill: int
    ) -> str:
        if next_skill is not None:
            needs = [self._skills[need] for need in self._skills[next_skill].needs]
            builds_on = compress(needs, (mastered_bits >> need.index & 1 for need in needs))
            status = "unclear" if unsure else "not_yet"
            return self.macros.next_skill(next_skill, status, [skill.name for skill in builds_on])
        if key == "next_practice":
            return self.macros.next_practice(slow_skill)
        return self.macros.next_in_words(key)


def _get_rows(students: list[ReportStudent]) -> np.ndarray:
    return np.array(StudentColumns(students)["row"], int)
