"""Pages for the staff of a school: its own page, and one for each class."""

from collections import Counter
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from masterymap.reporting.advice import ItemStatistics, choose_reteach_skill
from masterymap.reporting.comparisons import (
    ComparisonRow,
    ReferenceUnit,
    UnitComparisons,
    find_significant_gaps,
)
from masterymap.reporting.layout import WrappedMacros, memoize
from masterymap.reporting.names import build_private_filename, format_unit_name
from masterymap.reporting.people import ReportStudent, StudentColumns
from masterymap.reporting.rates import RateRow
from masterymap.reporting.schools import ReportSchool, UntestedStudent
from masterymap.reporting.site import AssessmentSite
from masterymap.reporting.student_table import StudentTableRenderer
from masterymap.reporting.tutoring import TutoringGroup
from masterymap.reporting.years import find_earlier_years
from masterymap.storage import FLUENCIES, STATE_LEVELS

MAX_LISTED_STUDENTS = 5000
"""A browser cannot work with many more students than this in one page."""
_MISSED_ITEM_COUNT = 6


class ReportClass(NamedTuple):
    id: str
    """Empty for the students who have no class."""
    students: list[ReportStudent]

    @property
    def file(self) -> str:
        return f"class-{build_private_filename(self.id)}"

    @property
    def name(self) -> str:
        return format_unit_name("Class", self.id) or "No class given"

    @property
    def teachers(self) -> str:
        return ", ".join(sorted({student.teacher for student in self.students} - {""}))


class ItemText(NamedTuple):
    id: str
    key: str
    standard: str
    skills: str


class UnitFigures(NamedTuple):
    """One measure of a school or a class, and of the units that it is compared with."""

    own: RateRow
    references: list[ReferenceUnit]
    """The smallest first. Differences are marked against the last."""


class SchoolPageRenderer:
    def __init__(self, site: AssessmentSite) -> None:
        self._site, self._results = site, site.results
        self._template = site.pages.get_template("school.html")
        self._table = StudentTableRenderer(site)
        self._parts = WrappedMacros(self._table.macros, memoize)
        self._item_statistics = ItemStatistics(site.results)
        self._years = find_earlier_years(site.results, site.earlier)
        needs = site.results.qmatrix.to_numpy(bool)
        self._items = [
            ItemText(
                id=item,
                key=about["key"] if about["multiple_choice"] and isinstance(about["key"], str) else "",
                standard=about["standard"] if isinstance(about["standard"], str) else "",
                skills=", ".join(skill.name for skill in compress(site.skills, needs[index])),
            )
            for index, (item, about) in enumerate(site.results.items.to_dict("index").items())
        ]

    def render_school(
        self,
        school: ReportSchool,
        students: list[ReportStudent],
        classes: list[ReportClass],
        groups: list[TutoringGroup],
        volumes: list[str],
    ) -> str:
        """Return the school's page.

        Args:
            school: The school.
            students: Its tested students.
            classes: Its classes, with that of the students who have none.
            groups: The tutoring groups across the school.
            volumes: The suffix of each file for printing.
        """
        site = self._site
        demographics = site.headline.get_group_tables("school", school.id)
        years = [
            ComparisonRow(title, [*rates.get_row("school", school.id)])
            for title, rates in self._years.linked.items()
        ]
        if not any(one.id for one in classes):
            classes = []
        # The students without a class come last.
        class_rows = [
            self._describe_class(school, one) for one in sorted(classes, key=lambda one: not one.id)
        ]
        return self._render(
            school,
            students,
            groups,
            ("school", school.id),
            site.untested.get(school.id, []),
            own_class=None,
            classes=class_rows,
            no_class_count=sum(len(one.students) for one in classes if not one.id),
            demographics=demographics,
            gaps=find_significant_gaps(demographics, len(site.skills)),
            years=[row for row in years if any(row.cells)],
            this_year=ComparisonRow(site.title, [*site.headline.get_own_row("school", school.id)]),
            earlier=self._years,
            volumes=volumes,
        )

    def render_class(
        self, school: ReportSchool, own_class: ReportClass, groups: list[TutoringGroup], volumes: list[str]
    ) -> str:
        """Return the page of `own_class`. The other arguments are as for `render_school`."""
        untested = [s for s in self._site.untested.get(school.id, []) if s.class_id == own_class.id]
        unit = ("class", school.id, own_class.id)
        return self._render(
            school,
            own_class.students,
            groups,
            unit,
            untested,
            own_class=own_class,
            classes=[],
            volumes=volumes,
        )

    def _describe_class(self, school: ReportSchool, one: ReportClass) -> ComparisonRow:
        # Pooled rates have a level of their own for these students, and shares of points an empty class id.
        is_pooled = self._results.form != "points"
        unit = ("no_class", school.id) if is_pooled and not one.id else ("class", school.id, one.id)
        cells = self._site.headline.get_own_row(*unit)
        if not one.id:
            return ComparisonRow(one.name, [*cells], student_count=len(one.students))
        return ComparisonRow(one.name, [*cells], f"{one.file}.html", one.teachers)

    def _render(
        self,
        school: ReportSchool,
        students: list[ReportStudent],
        groups: list[TutoringGroup],
        unit: tuple[str, ...],
        untested: list[UntestedStudent],
        **variables: Any,
    ) -> str:
        site, columns = self._site, StudentColumns(students)
        rows = np.array(columns["row"], int)
        headline = self._get_figures(site.headline, school, unit)
        levels, bands = Counter(columns["state_level"]), Counter(columns["band"])
        listed, with_class = 0 < len(students) <= MAX_LISTED_STUDENTS, bool(variables["classes"])
        return self._template.render(
            site.context,
            school=school,
            students=students,
            untested=untested,
            listed=listed,
            rates=headline.own,
            references=headline.references,
            points=site.points.get_own_row(*unit),
            points_reference=site.points.get_reference(school.district_id, school.id),
            fluent=site.fluent.get_own_row(*unit) if site.fluent else None,
            state=site.state and self._get_figures(site.state, school, unit),
            by_standard=site.standards and self._get_figures(site.standards, school, unit),
            slow=self._list_slow_students(students, rows),
            reteach=choose_reteach_skill(headline.own, site.skills),
            state_levels=[levels[level] for level in STATE_LEVELS],
            bands=[bands[band] for band in range(4)],
            unusual=any(columns["unusual"]),
            blank_count=len(students) - columns["blanks"].count(0),
            rapid_count=len(students) - columns["rapid_guesses"].count(0),
            missed=self._item_statistics.list_most_missed(rows, _MISSED_ITEM_COUNT),
            item_reference=site.items.get_reference(school.district_id, school.id),
            items=self._items,
            table=self._table.macros,
            parts=self._parts,
            student_rows=self._table.render_rows(students, with_class) if listed else "",
            tutoring=self._table.render_groups(groups, with_class) if listed else [],
            **variables,
        )

    def _get_figures(
        self, measure: UnitComparisons, school: ReportSchool, unit: tuple[str, ...]
    ) -> UnitFigures:
        references = []
        if unit[0] == "class":
            references.append(ReferenceUnit("School", "the school", measure.get_own_row("school", school.id)))
        if reference := measure.get_reference(school.district_id, school.id):
            references.append(reference)
        return UnitFigures(measure.get_own_row(*unit), references)

    def _list_slow_students(
        self, students: list[ReportStudent], rows: np.ndarray
    ) -> dict[int, list[ReportStudent]]:
        """Return, by skill, the students who need practice rather than teaching."""
        if self._results.form != "skills" or not self._site.fluent:
            return {}
        slow = self._results.fluency[rows] == FLUENCIES.index("slow")
        return {skill: list(compress(students, own)) for skill, own in enumerate(slow.T) if own.any()}
