"""The pages seen outside a school: the front page and the districts'. They name no student."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markupsafe import Markup

from masterymap.reporting.combined.assessment import AssessmentView, ResultSummary, Unit
from masterymap.reporting.combined.site import CombinedDistrict, CombinedSite
from masterymap.reporting.combined.spool import PartSpool
from masterymap.reporting.comparisons import ComparisonRow, UnitComparisons, find_significant_gaps
from masterymap.reporting.editions import EditionFile
from masterymap.storage import read_csv

_FRONT_PAGE = None
"""The spool key of the front page, beside the districts' ids."""


class OverviewPart(NamedTuple):
    assessment: str
    summary: ResultSummary | None
    """None where the assessment has no total for exactly this unit."""
    changes: Markup
    section: Markup
    """Empty unless the assessment is current in the unit."""


class _Member(NamedTuple):
    """A school of a district, or a district of the agency."""

    name: str
    link: str
    detail: str
    unit: Unit


def render_overview_files(site: CombinedSite, spool: PartSpool[OverviewPart]) -> Iterator[EditionFile]:
    """Yield index.html and the districts' pages, from every assessment's parts in `spool`."""
    context = site.context | {
        "zipped": site.settings.zip,
        "get_school_path": site.get_school_path,
    }
    doubts = read_csv(site.paths.doubtful_matches)
    page = site.environment.get_template("combined/index.html").render(
        context,
        subjects=site.group_by_subject(spool.read_parts(_FRONT_PAGE)),
        schools=site.schools,
        districts=site.districts,
        doubt_counts=doubts.groupby(["joined", "reason"]).size().to_dict(),
    )
    yield EditionFile("index.html", page.encode(), "index")
    for district in site.districts:
        page = site.environment.get_template("combined/district.html").render(
            context,
            subjects=site.group_by_subject(spool.read_parts(district.id)),
            schools=district.schools,
            name=district.name,
        )
        yield EditionFile(district.path, page.encode(), "district", district_id=district.id or None)


class OverviewPartRenderer:
    def __init__(self, view: AssessmentView) -> None:
        self._view, self._macros = view, view.load_macros("assessment")
        self._current_districts = set(view.tested["district_id"][view.tested["is_current"]].unique())

    def render_parts(self) -> Iterator[tuple[str | None, OverviewPart]]:
        """Yield the assessment's part of each page, with the page's spool key."""
        view, districts = self._view, self._view.combined.districts
        for district in districts:
            if members := self._list_schools(district, "../"):
                whole, is_current = (
                    view.district_units.get(district.id),
                    district.id in self._current_districts,
                )
                yield district.id, self._render_part(whole, "School", members, is_current)
        if len(districts) > 1:
            units = view.district_units
            kind, members = (
                "District",
                [_Member(d.name, d.path, "", units[d.id]) for d in districts if d.id in units],
            )
        else:
            kind, members = "School", self._list_schools(districts[0], "")
        yield _FRONT_PAGE, self._render_part(("all",), kind, members, bool(self._current_districts))

    def _list_schools(self, district: CombinedDistrict, root: str) -> list[_Member]:
        units, site = self._view.school_units, self._view.combined
        return [
            _Member(
                school.label,
                root + site.get_school_path(school),
                school.number,
                ("school", units[school.id][1]),
            )
            for school in district.schools
            if school.id in units
        ]

    def _render_part(
        self, whole: Unit | None, kind: str, members: list[_Member], is_current: bool
    ) -> OverviewPart:
        view, tables = self._view, []
        for cohort in view.main_cohorts:
            if rows := [
                (m.name, cohort.get_public_change(*m.unit)) for m in members if cohort.count_students(*m.unit)
            ]:
                total = cohort.get_public_change(*whole) if whole else None
                tables.append(self._macros.public_change(cohort, total, kind, rows))
        return OverviewPart(
            assessment=view.entry.name,
            summary=view.summarize_public_unit(whole) if whole else None,
            changes=Markup().join(tables),
            section=self._render_section(whole, kind, members) if is_current else Markup(),
        )

    def _render_section(self, whole: Unit | None, kind: str, members: Sequence[_Member]) -> Markup:
        site = self._view.site

        def get_total(measure: UnitComparisons | None) -> list | None:
            return measure.get_whole_row(*whole) if measure and whole else None

        def list_rows(measure: UnitComparisons | None) -> list[ComparisonRow]:
            if measure is None:
                return []
            return [ComparisonRow(m.name, measure.get_public_row(*m.unit), m.link, m.detail) for m in members]

        groups = site.headline.get_group_tables(*whole) if whole else {}
        return self._macros.overview_section(
            kind=kind,
            skill_rows=list_rows(site.headline),
            skill_total=get_total(site.headline),
            state_rows=list_rows(site.state),
            state_total=get_total(site.state),
            standard_total=get_total(site.standards),
            groups=groups,
            gaps=find_significant_gaps(groups, len(site.skills)),
        )
