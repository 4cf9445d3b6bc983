"""Reads the students of every assessment for matching, and the matches afterwards."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from masterymap.io.schools import UNKNOWN_SCHOOL
from masterymap.longitudinal.identity import TEXT_COLUMNS, AssessmentRecords, select_text_columns
from masterymap.longitudinal.schools import unify_schools
from masterymap.longitudinal.timeline import TimelineEntry
from masterymap.paths import AssessmentPaths, CombinedPaths


def read_assessment_records(timeline: Sequence[TimelineEntry]) -> list[AssessmentRecords]:
    """Return the tested and untested students of each entry of `timeline`, under the combined school ids."""
    frames = unify_schools([_read_records(entry.assessment.paths) for entry in timeline])
    return [
        AssessmentRecords(
            entry.name, entry.subject if entry.has_subject else None, entry.assessment.date, frame
        )
        for entry, frame in zip(timeline, frames, strict=True)
    ]


def read_matches(paths: CombinedPaths, assessment: str, columns: list[str] | None = None) -> pd.DataFrame:
    """Return the rows of matches.parquet for `assessment`: the tested in order, then the untested."""
    return pd.read_parquet(paths.matches, columns=columns, filters=[("assessment", "=", assessment)])


def _read_records(paths: AssessmentPaths) -> pd.DataFrame:
    file = pq.ParquetFile(paths.students)
    columns = [name for name in (*TEXT_COLUMNS, "scale_score") if name in file.schema_arrow.names]
    students = file.read(columns).to_pandas()
    scores = pd.read_parquet(paths.student_scores, columns=["points", "points_possible"])
    scale_scores = students.get("scale_score", pd.Series(np.nan, students.index))
    tested = select_text_columns(students).assign(
        tested=True,
        score=(scores["points"] / scores["points_possible"]).to_numpy(float, na_value=np.nan),
        scale_score=scale_scores.to_numpy(float, na_value=np.nan),
    )
    untested = select_text_columns(pd.read_parquet(paths.untested)).assign(tested=False)
    # A roster may cover schools that did not give this test.
    has_record = untested["reason"] != "no_record"
    untested = untested[
        untested["school_id"].isin([*tested["school_id"].unique(), *untested["school_id"][has_record]])
    ]
    records = pd.concat([tested, untested], ignore_index=True)
    return records.assign(school_id=records["school_id"].mask(records["school_id"] == "", UNKNOWN_SCHOOL))
