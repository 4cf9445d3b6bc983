"""The report stage: shards write the schools' directories into an edition, which is then published."""

from pathlib import Path
from typing import Any

from masterymap import progress
from masterymap.config.report import ReportSettings
from masterymap.errors import InputError
from masterymap.paths import AssessmentPaths
from masterymap.text import format_name_list

# A check of the settings should not load what renders pages.
lazy from masterymap.io.skills import read_skills
lazy from masterymap.reporting.adaptive import render_adaptive
lazy from masterymap.reporting.combined.pdf import find_pdf_problem
lazy from masterymap.reporting.editions import EditionFile, EditionWriter
lazy from masterymap.reporting.environment import build_environment, translate_template_errors
lazy from masterymap.reporting.messages import MessageCatalog
lazy from masterymap.reporting.overview import render_overview_files
lazy from masterymap.reporting.results import AssessmentResults
lazy from masterymap.reporting.school_directory import SchoolDirectoryRenderer
lazy from masterymap.reporting.schools import OVERVIEW_SHARD, assign_schools_to_shards
lazy from masterymap.reporting.site import AssessmentSite
lazy from masterymap.reporting.technical.page import find_withheld_totals, render_technical
lazy from masterymap.schemas.cat import read_cat_summary


def check_report_settings(settings: ReportSettings) -> list[str]:
    """Return every problem with the logo, theme and languages of `settings`. It writes nothing."""
    problems = []
    try:
        pages = build_environment(settings)
        with translate_template_errors(settings):
            for path in settings.files():
                if path.suffix == ".html":
                    pages.parse(path.read_text(encoding="utf-8"), filename=str(path))
    except InputError as error:
        problems.append(str(error))
    for language in settings.languages:
        try:
            MessageCatalog(language, settings, "combined")
        except InputError as error:
            problems.append(str(error))
    if settings.pdf and (problem := find_pdf_problem()):
        problems.append(problem)
    return problems


def list_translation_warnings(settings: ReportSettings) -> list[str]:
    """Return a warning for each language of the valid `settings` that shows optional phrases in English."""
    catalogs = [MessageCatalog(language, settings) for language in settings.languages]
    return [
        f"wording/{catalog.language}.yaml lacks {format_name_list(catalog.untranslated_keys)}, "
        "so its pages show those phrases in English. Add them, as in en.yaml."
        for catalog in catalogs
        if catalog.untranslated_keys
    ]


def render_shard(
    paths: AssessmentPaths,
    edition: str,
    shard: int,
    shards: int,
    title: str,
    skills: Path | None,
    settings: ReportSettings,
    earlier: dict[str, Path],
    provenance: dict[str, Any],
    threads: int,
    title_es: str | None = None,
) -> None:
    """Write the directories of one shard's schools, and its share of the pages above the schools.

    Args:
        paths: The assessment's result files.
        edition: The name of the edition being written.
        shard: This shard's index, from 0.
        shards: The number of shards.
        title: The assessment's title.
        skills: The skills table.
        settings: What the pages show.
        earlier: The result directories of earlier tests to compare with, by title, oldest first.
        provenance: What the technical page says of the run.
        threads: Unused: shards run in parallel.
        title_es: The title on Spanish pages.
    """
    site = _load_site(paths, title, skills, settings, earlier, title_es)
    writer = EditionWriter(paths, edition, shard, shards)
    add = writer.add_zip if settings.zip else writer.add
    with translate_template_errors(settings):
        analysis_kinds = _list_analysis_kinds(paths)
        if shard == shards - 1:
            writer.add(_render_analysis_page(kind, site, provenance) for kind in analysis_kinds)
        if shard == OVERVIEW_SHARD:
            writer.add(render_overview_files(site, analysis_kinds))
        if schools := assign_schools_to_shards(site.schools, shard, shards):
            done_count, total_count = 0, sum(len(school.rows) for school in schools)
            for school, files in SchoolDirectoryRenderer(site).render_directories(schools):
                add(files, school.directory, (school.id, school.district_id or None))
                progress.report_progress("pages", done_count := done_count + len(school.rows), total_count)
    writer.close()


def publish_reports(paths: AssessmentPaths, edition: str, shards: int, **_: Any) -> None:
    """Verify `edition` and publish it. The arguments are those of `render_shard`, without `shard`."""
    EditionWriter(paths, edition, 0, shards).publish()


def _list_analysis_kinds(paths: AssessmentPaths) -> list[str]:
    """Return the kinds of the pages for analysts. A skipped adaptive study has none."""
    return ["technical", "adaptive"] if read_cat_summary(paths.cat_notes).answer else ["technical"]


def _render_analysis_page(kind: str, site: AssessmentSite, provenance: dict[str, Any]) -> EditionFile:
    arguments = site.results.paths, site.title, site.settings
    if kind == "adaptive":
        return EditionFile("adaptive.html", (render_adaptive(*arguments) or "").encode(), kind)
    page = render_technical(*arguments, provenance, withheld=find_withheld_totals(site))
    return EditionFile("technical.html", page.encode(), kind)


def _load_site(
    paths: AssessmentPaths,
    title: str,
    skills: Path | None,
    settings: ReportSettings,
    earlier: dict[str, Path],
    title_es: str | None,
) -> AssessmentSite:
    results = AssessmentResults(paths)
    texts = read_skills(skills, skills=results.skills) if skills else None
    return AssessmentSite(results, title, texts, settings, earlier, title_es)
