"""The combined stage that writes results for a data warehouse."""

from collections.abc import Collection, Iterator, Sequence

import pandas as pd
import pyarrow as pa

from masterymap.export.delimited import write_csv_files
from masterymap.export.tables import ExportTables, build_export_tables
from masterymap.io.skills import read_skills
from masterymap.longitudinal.records import read_matches
from masterymap.longitudinal.timeline import TimelineEntry, build_timeline
from masterymap.paths import CombinedPaths
from masterymap.reporting.results import AssessmentResults
from masterymap.reporting.skills import describe_skills
from masterymap.schemas.combined import CombinedAssessment
lazy from masterymap.export.edfi import write_edfi
lazy from masterymap.export.workbook import write_workbook


def run_combined_export(
    paths: CombinedPaths,
    assessments: Sequence[CombinedAssessment],
    formats: Collection[str],
    threads: int = 1,
) -> None:
    """Write the files of `formats`, which holds any of `csv`, `xlsx` and `edfi`."""
    timeline = build_timeline(assessments)
    if "csv" in formats:
        write_csv_files(_iterate_tables(paths, timeline), paths.export)
    if "xlsx" in formats:
        write_workbook(_iterate_tables(paths, timeline), paths.export)
    if "edfi" in formats:
        write_edfi(_iterate_tables(paths, timeline), paths.export)


def _iterate_tables(paths: CombinedPaths, timeline: Sequence[TimelineEntry]) -> Iterator[ExportTables]:
    """Yield one assessment at a time, so that memory does not grow with their number."""
    students = pd.read_parquet(paths.students, columns=["state_id", "local_id", "first_name", "last_name"])
    for entry in timeline:
        matches = read_matches(paths, entry.name)
        own = students.iloc[matches["student_index"]].set_axis(matches.index)
        local_ids = matches["local_id"].mask(matches["local_id"] == "", own["local_id"])
        records = matches.assign(**own.assign(local_id=local_ids))
        results, skills_table = AssessmentResults(entry.assessment.paths), entry.assessment.skills
        texts = read_skills(skills_table, skills=results.skills) if skills_table else None
        skill_names = {skill.id: skill.name for skill in describe_skills(results, texts)}
        yield build_export_tables(entry, pa.Table.from_pandas(records, nthreads=1), skill_names)
