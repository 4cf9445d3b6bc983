"""The pages that are seen outside a school: the index, and one for each district. They name no student."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from masterymap.reporting.advice import choose_reteach_skill
from masterymap.reporting.comparisons import (
    ComparisonRow,
    ReferenceUnit,
    UnitComparisons,
    find_significant_gaps,
)
from masterymap.reporting.editions import EditionFile
from masterymap.reporting.names import build_public_filename, build_sort_key
from masterymap.reporting.rates import RateRow
from masterymap.reporting.schools import ReportSchool
from masterymap.reporting.site import AssessmentSite
from masterymap.storage import read_json


class ReportDistrict(NamedTuple):
    id: str
    name: str
    schools: list[ReportSchool]

    @property
    def path(self) -> str:
        return f"districts/{build_public_filename(self.id) if self.id else 'schools'}.html"


class ComparisonTable(NamedTuple):
    """Parts side by side, under their whole."""

    lines: list[ComparisonRow]
    whole: RateRow


class _TablePart(NamedTuple):
    unit: tuple[str, str]
    heading: ComparisonRow
    """Its row without cells."""


def render_overview_files(site: AssessmentSite, analysis: list[str]) -> Iterator[EditionFile]:
    """Yield the index and the districts' pages. `analysis` holds the kinds of the analysts' pages."""
    districts = group_by_district(site.schools)
    has_several = len(districts) > 1
    index = _render_overview_page(
        site,
        "index.html",
        ("all",),
        _list_district_parts(districts) if has_several else _list_school_parts(site, districts[0], ""),
        part="District" if has_several else "School",
        districts=districts,
        schools=[(school, _get_school_path(site, school)) for school in site.schools],
        analysis=analysis,
        adaptive_skipped=read_json(site.results.paths.cat_notes) if "adaptive" not in analysis else {},
    )
    yield EditionFile("index.html", index, "index")
    for district in districts:
        unit = ("district", district.id) if has_several else ("all",)
        parts = _list_school_parts(site, district, "../")
        page = _render_overview_page(site, "district.html", unit, parts, part="School", name=district.name)
        yield EditionFile(district.path, page, "district", district_id=district.id or None)


def group_by_district(schools: list[ReportSchool]) -> list[ReportDistrict]:
    """Return the districts of `schools` in the order of their names."""
    members: dict[str, list[ReportSchool]] = defaultdict(list)
    for school in schools:
        members[school.district_id].append(school)
    unnamed = "All schools" if len(members) == 1 else "Schools with no district"
    districts = [ReportDistrict(key, own[0].district_name or unnamed, own) for key, own in members.items()]
    return sorted(districts, key=lambda district: build_sort_key(district.name))


def _render_overview_page(
    site: AssessmentSite, template: str, unit: tuple[str, ...], parts: Sequence[_TablePart], **variables: Any
) -> bytes:
    """Render the page of `unit`. In its main table, the share of all points follows the last skill."""

    def build_table(measure: UnitComparisons) -> ComparisonTable:
        rows = [
            # The technical page counts everybody, so a withheld total also withholds the sizes of its parts.
            part.heading._replace(
                cells=measure.get_public_row(*part.unit), count_hidden=not site.is_total_published
            )
            for part in parts
        ]
        return ComparisonTable(rows, measure.get_whole_row(*unit))

    skills, points, width = build_table(site.headline), build_table(site.points), len(site.skills)
    demographics = site.headline.get_group_tables(*unit)
    standard_references = []
    if site.standards and unit != ("all",) and any(everybody := site.standards.get_whole_row("all")):
        standard_references.append(ReferenceUnit("All districts", "all districts", everybody))
    page = site.pages.get_template(template).render(
        site.context,
        lines=[
            row._replace(cells=row.cells[:width] + total.cells[-1:])
            for row, total in zip(skills.lines, points.lines, strict=True)
        ],
        whole=skills.whole[:width] + points.whole[-1:],
        fluent=site.fluent and build_table(site.fluent),
        state=site.state and build_table(site.state),
        by_standard=site.standards.get_whole_row(*unit) if site.standards else [],
        standard_references=standard_references,
        reteach=choose_reteach_skill(skills.whole, site.skills),
        demographics=demographics,
        gaps=find_significant_gaps(demographics, width),
        zipped=site.settings.zip,
        **variables,
    )
    return page.encode()


def _list_district_parts(districts: list[ReportDistrict]) -> list[_TablePart]:
    return [
        _TablePart(("district", d.id), ComparisonRow(d.name, [], d.path, "" if d.id in d.name else d.id))
        for d in districts
    ]


def _list_school_parts(site: AssessmentSite, district: ReportDistrict, root: str) -> list[_TablePart]:
    return [
        _TablePart(("school", s.id), ComparisonRow(s.label, [], root + _get_school_path(site, s), s.number))
        for s in district.schools
    ]


def _get_school_path(site: AssessmentSite, school: ReportSchool) -> str:
    return school.directory + (".zip" if site.settings.zip else "/index.html")
