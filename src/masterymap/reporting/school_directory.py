"""Everything in a school's directory. No link leaves it, so that it can be handed over alone."""

import math
from collections.abc import Iterator
from itertools import batched, chain, groupby, islice
from operator import attrgetter

from masterymap.reporting.editions import EditionFile
from masterymap.reporting.people import ReportStudent, iterate_school_students
from masterymap.reporting.roster import RosterWriter
from masterymap.reporting.school import MAX_LISTED_STUDENTS, ReportClass, SchoolPageRenderer
from masterymap.reporting.schools import ReportSchool, batch_schools
from masterymap.reporting.site import AssessmentSite
from masterymap.reporting.student import StudentPageRenderer
from masterymap.reporting.tutoring import build_tutoring_groups


class SchoolDirectoryRenderer:
    def __init__(self, site: AssessmentSite) -> None:
        self._results = site.results
        self._groups_by_skill = site.results.form == "skills"
        self._staff = SchoolPageRenderer(site)
        self._roster = RosterWriter(site.results, site.skills, site.settings.languages[0])
        self._languages = [StudentPageRenderer(site, say) for say in site.wordings]

    def render_directories(
        self, schools: list[ReportSchool]
    ) -> Iterator[tuple[ReportSchool, Iterator[EditionFile]]]:
        """Yield each of `schools` with the files of its directory."""
        enrollments = iterate_school_students(self._results, schools)
        for own_schools in batch_schools(schools):
            batch = [(school, next(enrollments)) for school in own_schools]
            staff_files = [list(self._render_staff_files(school, students)) for school, students in batch]
            for (school, students), own in zip(batch, staff_files, strict=True):
                yield school, chain(own, self._render_family_files(school, students))

    def _render_family_files(
        self, school: ReportSchool, students: list[ReportStudent]
    ) -> Iterator[EditionFile]:
        volumes = [students]
        if len(students) > MAX_LISTED_STUDENTS:
            volumes = list(map(list, batched(students, MAX_LISTED_STUDENTS, strict=False)))
        for renderer in self._languages:
            for volume, suffix in zip(volumes, _list_volume_suffixes(len(students)), strict=False):
                yield from _render_student_files(renderer, school, volume, suffix)

    def _render_staff_files(
        self, school: ReportSchool, students: list[ReportStudent]
    ) -> Iterator[EditionFile]:
        classes, volumes = _group_by_class(students), _list_volume_suffixes(len(students))
        groups = build_tutoring_groups(students, self._groups_by_skill)
        class_groups = [
            build_tutoring_groups(one.students, self._groups_by_skill) if one.id else [] for one in classes
        ]
        page = self._staff.render_school(school, students, classes, groups, volumes)
        yield EditionFile("index.html", page.encode(), "school")
        lines = self._roster.format_lines(students, groups, [group for own in class_groups for group in own])
        yield EditionFile("roster.csv", self._roster.format_file(lines))
        remaining_lines = iter(lines)
        for one, own_groups in zip(classes, class_groups, strict=True):
            own_lines = list(islice(remaining_lines, len(one.students)))
            if one.id:
                page = self._staff.render_class(school, one, own_groups, volumes)
                yield EditionFile(f"{one.file}.html", page.encode(), "class", class_id=one.id)
                yield EditionFile(f"{one.file}.csv", self._roster.format_file(own_lines))


def _render_student_files(
    renderer: StudentPageRenderer, school: ReportSchool, students: list[ReportStudent], suffix: str
) -> list[EditionFile]:
    language, sheets = renderer.language, renderer.render_sheets(school, students)
    files = [
        EditionFile(
            f"students/{student.file}-{language}.html",
            page,
            "student",
            language,
            student.id,
            student.class_id or None,
        )
        for student, page in zip(students, renderer.render_pages(students, sheets), strict=True)
    ]
    remaining_sheets = iter(sheets)
    classes = [
        (one.file, list(islice(remaining_sheets, len(one.students)))) for one in _group_by_class(students)
    ]
    return [*files, EditionFile(f"print-{language}{suffix}.html", renderer.render_printable(school, classes))]


def _group_by_class(students: list[ReportStudent]) -> list[ReportClass]:
    return [ReportClass(class_id, list(own)) for class_id, own in groupby(students, attrgetter("class_id"))]


def _list_volume_suffixes(student_count: int) -> list[str]:
    """Return the suffix of each file for printing: none without students, and an empty one for one file."""
    volume_count = math.ceil(student_count / MAX_LISTED_STUDENTS)
    return [f"-{number}" if volume_count > 1 else "" for number in range(1, volume_count + 1)]
