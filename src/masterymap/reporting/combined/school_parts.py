"""What one assessment contributes to each school's directory."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from markupsafe import Markup

from masterymap.reporting.combined.assessment import NO_CHANGE, AssessmentView, ResultSummary
from masterymap.reporting.combined.handouts import SkillSectionRenderer
from masterymap.reporting.combined.students import ResultReader
from masterymap.reporting.comparisons import find_significant_gaps
from masterymap.reporting.layout import CellRenderer, join_columns, memoize_encoded
from masterymap.reporting.schools import ReportSchool
from masterymap.storage import STATE_LEVELS

_NO_ROWS = np.zeros(0, int)


class ClassPart(NamedTuple):
    id: str
    teachers: str
    section: Markup
    """The class's results, above its table of students."""
    table_key: Markup
    table_head: Markup
    table_rows: dict[int, bytes]
    """By student index, the cells that follow the student's name."""
    standards: Markup


class SchoolPart(NamedTuple):
    assessment: str
    summary: ResultSummary | None
    """None where nobody was tested at the school."""
    untested_count: int
    changes: Markup
    section: Markup
    """Empty unless the assessment is current at the school."""
    classes: list[ClassPart]
    results: list[tuple]
    """The records of the school's present students, wherever they were tested."""
    skill_sections: list[dict[tuple[int, str], bytes]]
    """For each language, the output of `SkillSectionRenderer` by student index and assessment name."""


class SchoolPartRenderer:
    def __init__(self, view: AssessmentView) -> None:
        self._view, self._site = view, view.site
        self._macros = view.load_macros("assessment")
        self._result_reader = ResultReader(view)
        matches = view.matches
        self._student_indices = matches["student_index"].to_numpy()
        present_schools = view.combined.students["school_id"].iloc[self._student_indices]
        self._tested_at = matches.groupby("school_id").indices
        self._present_at = present_schools.groupby(present_schools.array).indices
        self._is_tested, self._is_latest, self._is_current = (
            matches[name].to_numpy() for name in ("tested", "is_latest", "is_current")
        )
        self._class_ids, self._teachers, self._reasons = (
            matches[name].to_numpy(object) for name in ("class_id", "teacher", "reason")
        )
        self._skill_renderers = [
            SkillSectionRenderer(view, catalog) for catalog in view.combined.catalogs if self._is_latest.any()
        ]
        self._render_total_cell = memoize_encoded(self._macros.total_cell)
        self._render_level_cell = memoize_encoded(self._macros.level_cell)
        self._render_untested_cell = memoize_encoded(self._macros.untested_cell)
        self._table_head, self._table_key = (
            self._macros.student_table_head(),
            self._macros.student_table_key(),
        )
        self._skill_cells = CellRenderer(self._macros.skill_cell)
        self._totals = [view.site.results.scores[name].to_numpy() for name in ("points", "points_possible")]
        self._levels = pd.Index(STATE_LEVELS).get_indexer(view.tested["state_level"])
        self._earlier_levels = np.full(len(view.tested), -1)
        for cohort in view.cohorts:
            self._earlier_levels = np.where(
                cohort.earlier_levels >= 0, cohort.earlier_levels, self._earlier_levels
            )

    def render_parts(self, schools: Sequence[ReportSchool]) -> Iterator[tuple[str, SchoolPart]]:
        """Yield the id and part of each of `schools` that has a record, or a student with one elsewhere."""
        for school in schools:
            rows = [by_school.get(school.id, _NO_ROWS) for by_school in (self._tested_at, self._present_at)]
            if any(map(len, rows)):
                yield school.id, self._render_part(school, *rows)

    def _render_part(
        self, school: ReportSchool, school_rows: np.ndarray, student_rows: np.ndarray
    ) -> SchoolPart:
        """`school_rows` were recorded at `school`, and `student_rows` belong to its present students."""
        view, unit = self._view, self._view.school_units.get(school.id)
        changes, section, classes = Markup(), Markup(), []
        if unit:
            changes = self._render_changes(unit[0], ("school", unit[1]), "This school")
        if unit and self._is_current[school_rows[0]]:
            section = self._render_school_section(*unit)
            rows = np.intersect1d(school_rows, student_rows)
            # Students without a class get a page too, where it has a change or a history to show.
            for class_id in sorted(set(self._class_ids[rows]) - (set() if view.cohorts else {""})):
                classes.append(self._render_class(*unit, class_id, rows[self._class_ids[rows] == class_id]))
        return SchoolPart(
            assessment=view.entry.name,
            summary=view.summarize_school(school.id) if unit else None,
            untested_count=int(np.count_nonzero(~self._is_tested[school_rows])),
            changes=changes,
            section=section,
            classes=classes,
            results=self._result_reader.read_results(student_rows),
            skill_sections=list(self._render_skill_sections(student_rows[self._is_latest[student_rows]])),
        )

    def _render_skill_sections(self, rows: np.ndarray) -> Iterator[dict[tuple[int, str], bytes]]:
        combined, name = self._view.combined, self._view.entry.name
        home_languages = combined.home_languages[self._student_indices[rows]]
        for language in range(len(combined.catalogs)):
            own = rows if combined.has_several_assessments else rows[home_languages == language]
            sections = self._skill_renderers[language].render_sections(own) if len(own) else []
            keys = ((index, name) for index in self._student_indices[own].tolist())
            yield dict(zip(keys, sections, strict=True))

    def _render_changes(self, district: str, unit: tuple[str, ...], unit_name: str) -> Markup:
        larger_unit, larger_name = (
            (("district", district), "District") if district else (("all",), "All schools")
        )
        tables = []
        for cohort in self._view.main_cohorts:
            if cohort.count_students(*unit):
                change, reference = cohort.get_own_change(*unit), cohort.get_public_change(*larger_unit)
                shows_reference = (reference.student_count or 0) > (change.student_count or 0)
                shown = reference if shows_reference else None
                tables.append(self._macros.own_change(cohort, unit_name, change, larger_name, shown))
        return Markup().join(tables)

    def _render_school_section(self, district: str, school: str) -> Markup:
        site, unit = self._site, ("school", school)
        groups, total = site.headline.get_group_tables(*unit), site.headline.get_own_row(*unit)
        parts = [
            # The table of results over time has the state's other numbers.
            self._render_state(district, unit, "This school") if site.results.has_essay else "",
            self._render_skills(district, unit, "This school"),
            self._render_standards(district, unit, "This school"),
            self._macros.gaps_details(
                groups, find_significant_gaps(groups, len(site.skills)), total, "the school"
            ),
        ]
        return Markup().join(parts)

    def _render_state(self, district: str, unit: tuple[str, ...], unit_name: str) -> Markup:
        if not (state := self._site.state):
            return Markup()
        return self._macros.state_results(
            unit_name, state.get_own_row(*unit), state.get_reference(district, unit[1])
        )

    def _render_skills(self, district: str, unit: tuple[str, ...], unit_name: str) -> Markup:
        site = self._site
        rates, reference = site.headline.get_own_row(*unit), site.headline.get_reference(district, unit[1])
        return self._macros.skills_table(unit_name, rates, reference)

    def _render_standards(self, district: str, unit: tuple[str, ...], unit_name: str) -> Markup:
        standards = self._site.standards
        if not standards:
            return Markup()
        reference = standards.get_reference(district, unit[1])
        return self._macros.standards_details(unit_name, standards.get_own_row(*unit), reference)

    def _render_class(self, district: str, school: str, class_id: str, rows: np.ndarray) -> ClassPart:
        view, results, unit = self._view, self._site.results, ("class", school, class_id)
        tested, untested = rows[self._is_tested[rows]], rows[~self._is_tested[rows]]
        columns = [map(self._render_total_cell, *(v[tested].tolist() for v in self._totals), strict=True)]
        if self._site.state:
            levels = (values[tested].tolist() for values in (self._levels, self._earlier_levels))
            columns.append(map(self._render_level_cell, *levels, strict=True))
        earned, possible = results.points[tested], results.possible[tested]
        if view.shows_shares:
            earned, possible = view.estimates.share[tested], 100 * (possible > 0)
        change, low, high, _ = (values[tested] for values in view.changes)
        is_clear = (change != NO_CHANGE) & ((low > 0) | (high < 0))
        values = (
            earned,
            possible,
            results.status[tested],
            view.estimates.relative[tested],
            change * is_clear,
        )
        cells = join_columns([*columns, self._skill_cells.render_rows(*values)])
        cells += map(self._render_untested_cell, self._reasons[untested])
        section = standards = Markup()
        if class_id and len(tested) and view.combined.has_several_assessments:
            renderers = (self._render_changes, self._render_state, self._render_skills)
            section = Markup().join(render(district, unit, "This class") for render in renderers)
            standards = self._render_standards(district, unit, "This class")
        return ClassPart(
            id=class_id,
            teachers=", ".join(sorted(set(self._teachers[rows]) - {""})) if class_id else "",
            section=section,
            table_key=self._table_key,
            table_head=self._table_head,
            table_rows=dict(zip(self._student_indices[[*tested, *untested]].tolist(), cells, strict=True)),
            standards=standards,
        )
