"""The students who have a record or a roster row, but no result."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from masterymap.io.ids import is_damaged
from masterymap.io.records import STUDENT_COLUMNS, ExclusionReason, ResponseRecords, get_reason_code
from masterymap.schemas.clean import UntestedReason

UNTESTED_COLUMNS = [*STUDENT_COLUMNS, "reason"]
TESTED_ELSEWHERE = ""
"""The `reason` of a student who took another form, whom a roster must not list as untested."""

# In order of precedence, for a student with several records.
_REASONS: dict[ExclusionReason, UntestedReason | str] = {
    ExclusionReason.OTHER_FORM: TESTED_ELSEWHERE,
    ExclusionReason.OTHER_GRADE: TESTED_ELSEWHERE,
    ExclusionReason.CONFLICT: "unusable_record",
    ExclusionReason.RAW_SCORE: "unusable_record",
    ExclusionReason.IMPOSSIBLE_VALUE: "unusable_record",
    ExclusionReason.NO_ITEM_DATA: "no_item_data",
    ExclusionReason.NO_ANSWERS: "no_answers",
    ExclusionReason.ABSENT: "absent",
    ExclusionReason.NOT_SCORED: "not_scored",
}


def find_students_without_result(records: ResponseRecords) -> pd.DataFrame:
    """Return a row with `UNTESTED_COLUMNS` for each student whose `records` were all excluded.

    Unknown text is "".
    """
    precedence = np.full(len(ExclusionReason) + 1, -1)
    precedence[[get_reason_code(reason) for reason in _REASONS]] = np.arange(len(_REASONS))
    ranks = precedence[records.reasons]
    # A state record exists for every subject, also for one that the student was not expected to take.
    rows = np.flatnonzero((ranks >= 0) & np.asarray(records.students.get("expected", True), dtype=bool))
    rows = rows[np.argsort(ranks[rows], kind="stable")]
    students = records.students.iloc[rows].reindex(columns=UNTESTED_COLUMNS).astype("str").fillna("")
    students["reason"] = pd.array(list(_REASONS.values()), dtype="str")[ranks[rows]]
    ids = students["student_id"]
    if len(students):
        all_ids = pa.array(records.students["student_id"])
        is_repeat = pc.is_in(all_ids, pa.array(ids)).to_numpy(zero_copy_only=False) & records.kept
        has_result = ids.isin(all_ids.filter(is_repeat).to_pylist())
        students = students[(ids != "") & ~ids.duplicated() & ~has_result & ~is_damaged(ids)]
    return students.reset_index(drop=True)


def build_untested_table(students: pd.DataFrame) -> pd.DataFrame:
    """Return `students` as `clean/untested.parquet`: sorted by id, with null for unknown text."""
    table = students.astype("str").sort_values("student_id", ignore_index=True)
    return table.mask(table == "")
