"""Everything in a school's directory. No link leaves it, and it names only the school's present students."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import NamedTuple

from markupsafe import Markup

from masterymap.reporting.combined.handouts import HandoutRenderer
from masterymap.reporting.combined.pdf import PdfPrinter
from masterymap.reporting.combined.roster import RosterRenderer
from masterymap.reporting.combined.school_parts import ClassPart, SchoolPart
from masterymap.reporting.combined.site import CombinedSite
from masterymap.reporting.combined.students import CombinedStudent, StudentReader
from masterymap.reporting.editions import EditionFile
from masterymap.reporting.layout import SPLIT_MARKER, split_markup
from masterymap.reporting.names import build_private_filename, build_sort_key, format_unit_name
from masterymap.reporting.school import MAX_LISTED_STUDENTS
from masterymap.reporting.schools import ReportSchool


class CombinedClass(NamedTuple):
    """One class id under one teacher, in every subject that has it."""

    id: str
    teachers: str
    file: str
    parts: dict[str, ClassPart]
    """By assessment name."""
    members: frozenset[int]

    @property
    def name(self) -> str:
        return format_unit_name("Class", self.id) or "No class given"


class CombinedDirectoryRenderer:
    def __init__(self, site: CombinedSite, pdf_printer: PdfPrinter | None) -> None:
        self._site, self._pdf_printer = site, pdf_printer
        self._student_reader, self._roster = StudentReader(site), RosterRenderer(site)
        self._handouts = {catalog.language: HandoutRenderer(site, catalog) for catalog in site.catalogs}
        self._entries = site.entries

    def render_files(self, school: ReportSchool, parts: Sequence[SchoolPart]) -> Iterator[EditionFile]:
        """Yield the files of `school`, given every assessment's part in order of time."""
        students = self._student_reader.read_students(school, [part.results for part in parts])
        classes = _merge_classes(parts)
        latest_year = max(self._entries[part.assessment].school_year or 0 for part in parts)
        current = frozenset(
            student.student_index
            for student in students
            if any(
                self._entries[result.assessment].school_year in (None, latest_year)
                for result in student.results
            )
        )
        recipients = [student for student in students if student.has_result]
        volume_count = math.ceil(len(recipients) / MAX_LISTED_STUDENTS)
        suffixes = [f"-{number}" if volume_count > 1 else "" for number in range(1, volume_count + 1)]
        yield from self._render_staff_files(school, parts, students, classes, current, suffixes)
        print_sets = {"current": current} | {one.file: one.members for one in classes}
        # Handouts are printed in the order in which they are handed out: by class.
        class_numbers = {index: n for n, one in reversed(list(enumerate(classes))) for index in one.members}
        recipients.sort(key=lambda student: class_numbers.get(student.student_index, len(classes)))
        class_ids = {
            index: classes[number].id for index, number in class_numbers.items() if classes[number].id
        }
        sections = [
            {key: section for part in parts for key, section in part.skill_sections[index].items()}
            for index in range(len(self._handouts))
        ]
        for volume, suffix in zip(
            batched(recipients, MAX_LISTED_STUDENTS, strict=False), suffixes, strict=True
        ):
            sheets: dict[str, dict[int, bytes]] = {}
            for language, own_sections in zip(self._handouts, sections, strict=True):
                own = [s for s in volume if self._site.has_several_assessments or s.language == language]
                rendered = self._handouts[language].render_sheets(school, own, own_sections) if own else []
                sheets[language] = {s.student_index: sheet for s, sheet in zip(own, rendered, strict=True)}
                yield from self._render_handout_files(language, own, rendered, class_ids)
            home_sheets = {s.student_index: sheets[s.language][s.student_index] for s in volume}
            printed = {"home": home_sheets} | (sheets if self._site.has_several_assessments else {})
            for name, content in self._render_print_files(school, printed, print_sets):
                yield EditionFile(f"print-{name}{suffix}.html", content)

    def _render_handout_files(
        self, language: str, students: list[CombinedStudent], sheets: list[bytes], class_ids: dict[int, str]
    ) -> Iterator[EditionFile]:
        pages = self._handouts[language].render_pages(students, sheets) if students else []
        for student, page in zip(students, pages, strict=True):
            stem, class_id = f"students/{student.file}-{language}", class_ids.get(student.student_index)
            yield EditionFile(f"{stem}.html", page, "student", language, student.id, class_id)
            if self._pdf_printer and language == student.language:
                document = self._pdf_printer.print_page(page)
                yield EditionFile(f"{stem}.pdf", document, "pdf", language, student.id, class_id)

    def _render_print_files(
        self,
        school: ReportSchool,
        printed: dict[str, dict[int, bytes]],
        print_sets: dict[str, frozenset[int]],
    ) -> Iterator[tuple[str, bytes]]:
        template = self._site.environment.get_template("combined/print.html")
        start, end = split_markup(
            template.render(self._site.context, school=school, anchors=list(print_sets), sheets=SPLIT_MARKER)
        )
        css_classes = dict.fromkeys(printed["home"], b"")
        for number, members in enumerate(print_sets.values()):
            for index in members & css_classes.keys():
                css_classes[index] += b" a%d" % number
        for name, sheets in printed.items():
            wrapped = (
                b'<div class="%b">%b</div>' % (css_classes[index], sheet) for index, sheet in sheets.items()
            )
            yield name, b"".join((start, *wrapped, end))

    def _render_staff_files(
        self,
        school: ReportSchool,
        parts: Sequence[SchoolPart],
        students: list[CombinedStudent],
        classes: list[CombinedClass],
        current: frozenset[int],
        suffixes: list[str],
    ) -> Iterator[EditionFile]:
        site, roster = self._site, self._roster
        name_cells = roster.render_name_cells(students)
        context = site.context | {
            "school": school,
            "volumes": suffixes,
            "all_languages": site.has_several_assessments,
        }
        tables = {}
        for table_id, is_current in (("roster", True), ("former", False)):
            own = [student for student in students if (student.student_index in current) == is_current]
            if 0 < len(own) <= MAX_LISTED_STUDENTS:
                tables[table_id] = roster.render_table(own, name_cells, table_id)
        page = site.environment.get_template("combined/school.html").render(
            context,
            subjects=site.group_by_subject(parts),
            classes=classes,
            student_count=len(current),
            unassigned_count=len(current.difference(*(one.members for one in classes))),
            tables=tables,
        )
        yield EditionFile("index.html", page.encode(), "school")
        yield EditionFile("roster.csv", roster.render_csv(students))
        order = {student.student_index: position for position, student in enumerate(students)}
        for one in classes:
            rows = {
                name: Markup(
                    b"".join(
                        name_cells[i] + part.table_rows[i]
                        for i in sorted(part.table_rows, key=order.__getitem__)
                    ).decode()
                )
                for name, part in one.parts.items()
                if len(part.table_rows) <= MAX_LISTED_STUDENTS
            }
            page = site.environment.get_template("combined/class.html").render(
                context, own_class=one, rows=rows
            )
            yield EditionFile(f"{one.file}.html", page.encode(), "class", class_id=one.id or None)


def _merge_classes(parts: Sequence[SchoolPart]) -> list[CombinedClass]:
    merged: dict[tuple[str, str], dict[str, ClassPart]] = {}
    for part in parts:
        for one in part.classes:
            merged.setdefault((one.id, one.teachers), {})[part.assessment] = one
    id_counts = Counter(class_id for class_id, _ in merged)
    classes = [
        CombinedClass(
            class_id,
            teachers,
            "class-"
            + build_private_filename(class_id if id_counts[class_id] == 1 else f"{class_id}\n{teachers}"),
            own,
            frozenset().union(*(one.table_rows for one in own.values())),
        )
        for (class_id, teachers), own in merged.items()
    ]
    return sorted(classes, key=lambda one: (not one.id, build_sort_key(one.id), one.teachers))
