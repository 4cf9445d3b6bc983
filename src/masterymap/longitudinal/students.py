"""The tables that say who is who: a row for each record, and a row for each student."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from masterymap.longitudinal.identity import AssessmentRecords
from masterymap.longitudinal.matching import MatchResult
from masterymap.longitudinal.schools import SCHOOL_COLUMNS, is_placeholder_school
from masterymap.longitudinal.timeline import TimelineEntry

_RECORD_COLUMNS = [
    *(
        "tested",
        "reason",
        "school_id",
        "school_name",
        "district_id",
        "district_name",
        "class_id",
        "teacher",
        "grade",
    ),
    *("local_id", "state_level", "scale_score"),
]
_PERSONAL_COLUMNS = ["local_id", "first_name", "last_name", "home_language"]


def build_match_table(
    timeline: Sequence[TimelineEntry], assessments: Sequence[AssessmentRecords], result: MatchResult
) -> pd.DataFrame:
    """Return matches.parquet: each assessment's tested students in their own order, then its untested.

    `is_latest` marks a student's latest result in a series. `is_current` marks the records of an assessment
    that describes its school now: it is of the school's latest year in that subject, and most of its
    students there have no later result. A result without a calibration never supersedes one with.
    """
    tables = [
        pd.DataFrame(
            {
                "assessment": assessment.name,
                "source_student_id": assessment.records["student_id"].array,
                "student_id": result.student_ids.array.take(students),
                "student_index": students,
                **{column: assessment.records[column].array for column in _RECORD_COLUMNS},
            }
        )
        for assessment, students in zip(assessments, result.student_indices, strict=True)
    ]
    matches = pd.concat(tables, ignore_index=True)
    entries = pd.DataFrame(
        {
            "series": pd.factorize(pd.Index([entry.series for entry in timeline]))[0],
            "step": [entry.step for entry in timeline],
            "calibrated": [bool(entry.scale.calibration_ids) for entry in timeline],
            "year": [entry.school_year or 0 for entry in timeline],
        }
    )
    rows = entries.iloc[np.repeat(entries.index, [len(table) for table in tables])].reset_index(drop=True)
    schools = pd.factorize(matches["school_id"])[0]
    keys, result_steps = [rows["series"], matches["student_index"]], rows["step"].where(matches["tested"], -1)
    latest_steps = result_steps.groupby(keys).transform("max")
    latest_calibrated_steps = result_steps.where(rows["calibrated"], -1).groupby(keys).transform("max")
    has_no_later_result = rows["step"] >= latest_calibrated_steps.where(rows["calibrated"], latest_steps)
    is_latest_year = rows["year"] == rows["year"].groupby([rows["series"], schools]).transform("max")
    is_mostly_latest = has_no_later_result.groupby([matches["assessment"], schools]).transform("mean") >= 0.5
    return matches.assign(
        is_latest=has_no_later_result & matches["tested"], is_current=is_latest_year & is_mostly_latest
    )


def build_student_table(assessments: Sequence[AssessmentRecords], result: MatchResult) -> pd.DataFrame:
    """Return students.parquet, whose row number is `student_index`.

    Each field is the latest known value. The school is that of the latest record that names a school.
    """
    student_count = len(result.student_ids)
    columns = ["state_id", *_PERSONAL_COLUMNS, "grade", *SCHOOL_COLUMNS]
    values = {column: np.full(student_count, "", object) for column in columns}
    has_school = np.zeros(student_count, bool)
    for assessment, students in zip(assessments, result.student_indices, strict=True):
        records = assessment.records.assign(state_id=assessment.state_ids)
        names_school = ~is_placeholder_school(records["school_id"]).to_numpy(bool)
        is_named = ((records["first_name"] != "") | (records["last_name"] != "")).to_numpy()
        for column in columns:
            if column in SCHOOL_COLUMNS:
                is_newer = names_school | ~has_school[students]
            else:
                is_newer = is_named if column.endswith("_name") else (records[column] != "").to_numpy()
            values[column][students[is_newer]] = records[column][is_newer].to_numpy(object)
        has_school[students[names_school]] = True
    return pd.DataFrame({"student_id": result.student_ids.array, **values}).astype("str")
