"""The first combined stage: which records of the assessments belong to one student."""

from collections.abc import Sequence

from masterymap.longitudinal.matching import match_students
from masterymap.longitudinal.records import read_assessment_records
from masterymap.longitudinal.students import build_match_table, build_student_table
from masterymap.longitudinal.timeline import build_timeline
from masterymap.paths import CombinedPaths
from masterymap.schemas.combined import CombinedAssessment
from masterymap.storage import write_atomically, write_csv, write_parquet

# Readers filter on `assessment`, and skip the row groups of the others.
_ROW_GROUP_SIZE = 50_000


def run_combined_match(
    paths: CombinedPaths, assessments: Sequence[CombinedAssessment], threads: int = 1
) -> None:
    """Write students.parquet, matches.parquet and doubtful_matches.csv for the scored `assessments`."""
    timeline = build_timeline(assessments)
    records = read_assessment_records(timeline)
    result = match_students(records)
    write_parquet(build_student_table(records, result), paths.students)
    with write_atomically(paths.matches) as temporary_path:
        matches = build_match_table(timeline, records, result)
        matches.to_parquet(temporary_path, index=False, row_group_size=_ROW_GROUP_SIZE)
    write_csv(result.doubts, paths.doubtful_matches, bom=True)
