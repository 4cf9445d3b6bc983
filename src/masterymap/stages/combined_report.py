"""The combined site: shards write the schools' directories into an edition, which is then published whole."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from masterymap import progress
from masterymap.config.report import ReportSettings
from masterymap.longitudinal.timeline import TimelineEntry
from masterymap.paths import CombinedPaths
from masterymap.reporting.combined.assessment import AssessmentView
from masterymap.reporting.combined.overview import OverviewPart, OverviewPartRenderer, render_overview_files
from masterymap.reporting.combined.pdf import open_pdf_printer
from masterymap.reporting.combined.school_directory import CombinedDirectoryRenderer
from masterymap.reporting.combined.school_parts import SchoolPart, SchoolPartRenderer
from masterymap.reporting.combined.site import CombinedSite
from masterymap.reporting.combined.spool import PartSpool
from masterymap.reporting.editions import EditionWriter
from masterymap.reporting.environment import translate_template_errors
from masterymap.reporting.schools import OVERVIEW_SHARD, assign_schools_to_shards, batch_schools
from masterymap.schemas.combined import CombinedAssessment


def render_shard(
    paths: CombinedPaths,
    edition: str,
    shard: int,
    shards: int,
    assessments: Sequence[CombinedAssessment],
    settings: ReportSettings,
    threads: int = 1,
) -> None:
    """Write the directories of the schools of shard number `shard`, of `shards`, into `edition`.

    Shard `OVERVIEW_SHARD` adds the front page and the districts' pages.
    """
    site = CombinedSite(paths, assessments, settings)
    writer = EditionWriter(paths, edition, shard, shards)
    add_files = writer.add_zip if settings.zip else writer.add
    schools = assign_schools_to_shards(site.schools, shard, shards)
    with translate_template_errors(settings), ExitStack() as stack:
        pdf_printer = stack.enter_context(open_pdf_printer()) if settings.pdf and schools else None
        school_spool = stack.enter_context(PartSpool[SchoolPart](paths.editions))
        overview_spool = stack.enter_context(PartSpool[OverviewPart](paths.editions))

        def load_assessment(entry: TimelineEntry) -> SchoolPartRenderer:
            view = AssessmentView(site, entry)
            if shard == OVERVIEW_SHARD:
                overview_spool.extend(OverviewPartRenderer(view).render_parts())
            return SchoolPartRenderer(view)

        for entry in site.timeline[:-1]:
            with _collect_new_cycles():
                school_spool.extend(load_assessment(entry).render_parts(schools))
        # The last assessment stays in memory, so that its parts are not spooled.
        latest = load_assessment(site.timeline[-1])
        if shard == OVERVIEW_SHARD:
            writer.add(render_overview_files(site, overview_spool))
        renderer = CombinedDirectoryRenderer(site, pdf_printer)
        written_count, student_count = 0, sum(len(school.rows) for school in schools)
        for batch in batch_schools(schools):
            latest_parts = dict(latest.render_parts(batch))
            for school in batch:
                parts = school_spool.read_parts(school.id)
                if school.id in latest_parts:
                    parts.append(latest_parts[school.id])
                files = renderer.render_files(school, parts)
                add_files(files, school.directory, (school.id, school.district_id or None))
                written_count += len(school.rows)
                progress.report_progress("pages", written_count, student_count)
    writer.close()


def publish_reports(paths: CombinedPaths, edition: str, shards: int, **_: Any) -> None:
    """Verify `edition` and publish it. The arguments are those of `render_shard`, without `shard`."""
    EditionWriter(paths, edition, 0, shards).publish()


@contextmanager
def _collect_new_cycles() -> Iterator[None]:
    """Free the reference cycles that the block creates: an assessment's caches, which hold its arrays.

    Older objects are frozen meanwhile, since traversing them would take longer than a district's pages.
    """
    gc.freeze()
    try:
        yield
        gc.collect()
    finally:
        gc.unfreeze()
