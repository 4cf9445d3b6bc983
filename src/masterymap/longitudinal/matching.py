"""Record linkage: assigns every record of every assessment to one student."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from masterymap.longitudinal.identity import (
    AssessmentRecords,
    classify_id_scheme,
    compare_names,
    get_id_keys,
)
from masterymap.longitudinal.match_rules import JOINED_REASONS, MatchReason, find_match_reasons
from masterymap.longitudinal.schools import is_placeholder_school

_STUDENT_FIELDS = ["state_id", "first_name", "last_name"]
_DESCRIPTION_FIELDS = ["assessment", "student_id", "first_name", "last_name", "school_id"]
DOUBT_COLUMNS = ["joined", "reason", *_DESCRIPTION_FIELDS, *(f"other_{name}" for name in _DESCRIPTION_FIELDS)]


class MatchResult(NamedTuple):
    student_indices: list[np.ndarray]
    """For each assessment, the index into `student_ids` of each record."""
    student_ids: pd.Series
    """Each student's id in the combined files."""
    doubts: pd.DataFrame
    """`DOUBT_COLUMNS`: at most one row for each record."""


def match_students(assessments: Sequence[AssessmentRecords]) -> MatchResult:
    """Match the records of `assessments`, which are in date order and use the combined school ids.

    Each assessment is matched against those before it, so that adding a later one leaves earlier matches
    as they were. Those with both a TSDS id and a local id go first, since they connect files that have one.
    """
    if len(assessments) == 1:
        student_ids = assessments[0].records["student_id"]
        return MatchResult([np.arange(len(student_ids))], student_ids, pd.DataFrame(columns=DOUBT_COLUMNS))
    index = _StudentIndex()
    order = sorted(assessments, key=lambda assessment: not assessment.has_both_ids)
    by_name = {assessment.name: index.add_assessment(assessment) for assessment in order}
    student_indices = [by_name[assessment.name] for assessment in assessments]
    doubts = (
        pd.concat(index.doubts, ignore_index=True) if index.doubts else pd.DataFrame(columns=DOUBT_COLUMNS)
    )
    return MatchResult(student_indices, _assign_student_ids(assessments, student_indices), doubts)


class _StudentIndex:
    """The students found so far, and the latest record under each of their ids."""

    def __init__(self) -> None:
        self.doubts: list[pd.DataFrame] = []
        self._known = pd.DataFrame()
        self._students = pd.DataFrame(columns=_STUDENT_FIELDS, dtype="str")

    def add_assessment(self, assessment: AssessmentRecords) -> np.ndarray:
        """Return the student index of each record, with a new student for each unmatched record."""
        records = _prepare_records(assessment)
        students = np.full(len(records), -1)
        id_system = assessment.name
        if len(self._known):
            compared = [self._match_on(key, records, students) for key in ("id_key", "local_key")]
            pairs = pd.concat([*compared, self._find_namesakes(records, students)], ignore_index=True)
            self._record_doubts(pairs, students)
            joined = Counter(pairs["id_system"][pairs["joined"]]).most_common(1)
            id_system = joined[0][0] if joined else id_system
        is_new = students < 0
        students[is_new] = len(self._students) + np.arange(is_new.sum())
        latest = records[_STUDENT_FIELDS].set_axis(students)
        earlier = self._students.reindex(pd.RangeIndex(len(self._students) + is_new.sum()))
        self._students = latest.where(latest != "").reindex(earlier.index).fillna(earlier).fillna("")
        added = records.drop(columns=[*_STUDENT_FIELDS, "record"]).assign(
            student=students, id_system=id_system
        )
        known = pd.concat([self._known, added], ignore_index=True) if len(self._known) else added
        # A record without a district must not detach its local id from the district that issued it.
        same_ids = ["student", "id_key", "local_key"]
        districts = known["district_id"].where(known["district_id"] != "")
        known["district_id"] = districts.groupby(known["student"]).ffill().fillna("")
        self._known = known.drop_duplicates([*same_ids, "district_id"], keep="last")
        return students

    def _match_on(self, key: str, records: pd.DataFrame, students: np.ndarray) -> pd.DataFrame:
        """Compare the unmatched `records` with those that have an equal `key`, and update `students`."""
        pending = records[(students < 0) & (records[key] != "")]
        known = self._known[(self._known[key] != "") & ~self._known["student"].isin(students)]
        known = known.assign(key=known[key]).drop_duplicates(["student", "key", "district_id"], keep="last")
        pairs = self._add_student_fields(_join_candidates(pending.assign(key=pending[key]), known, key))
        pairs["names"] = compare_names(pairs, self._students.iloc[pairs["student"]])
        pairs["by_state_id"] = (pairs["state_id"] != "") & (pairs["state_id"] == pairs["state_id_other"])
        pairs["by_student_id"] = (key == "id_key") & ~pairs["is_local_id"] & ~pairs["is_local_id_other"]
        reasons = np.full(len(pairs), "", object)
        if len(pairs):
            scheme = classify_id_scheme(records["student_id" if key == "id_key" else "local_id"])
            for rows in pairs.groupby("id_system").indices.values():
                reasons[rows] = find_match_reasons(pairs.iloc[rows], scheme)
        pairs["reason"] = pd.array(reasons, "str")
        accepted = pairs[pairs["reason"].isin(JOINED_REASONS)].drop_duplicates(["record", "student"])
        ambiguous = accepted["record"].duplicated(keep=False) | accepted["student"].duplicated(keep=False)
        pairs.loc[accepted.index[ambiguous], "reason"] = str(MatchReason.AMBIGUOUS)
        accepted = accepted[~ambiguous]
        students[accepted["record"]] = accepted["student"]
        return pairs.assign(joined=pairs.index.isin(accepted.index))

    def _find_namesakes(self, records: pd.DataFrame, students: np.ndarray) -> pd.DataFrame:
        """Return unmatched pairs that share a name and a school, of which one may have a mistyped id."""
        pending = records[(students < 0) & (records["first_name"] != "") & (records["last_name"] != "")]
        known = self._known[~self._known["student"].isin(students)].drop_duplicates("student", keep="last")
        names = self._students.iloc[known["student"]].set_axis(known.index)
        known = known.assign(key=(names["first_name"] + "\n" + names["last_name"]).str.upper())
        pending = pending.assign(key=(pending["first_name"] + "\n" + pending["last_name"]).str.upper())
        pending, known = (side.drop_duplicates(["key", "school_id"], keep=False) for side in (pending, known))
        pairs = pending.merge(known, on=["key", "school_id"], suffixes=("", "_other"))
        pairs = pairs[~((pairs["cohort"] - pairs["cohort_other"]).abs() > 0)]
        pairs = pairs.assign(
            school_id_other=pairs["school_id"], reason=str(MatchReason.SAME_NAME), joined=False
        )
        return self._add_student_fields(pairs)

    def _add_student_fields(self, pairs: pd.DataFrame) -> pd.DataFrame:
        fields = self._students.iloc[pairs["student"]].add_suffix("_other").reset_index(drop=True)
        return pd.concat([pairs.reset_index(drop=True), fields], axis=1)

    def _record_doubts(self, pairs: pd.DataFrame, students: np.ndarray) -> None:
        is_relevant = pairs["joined"] | (students[pairs["record"]] < 0)
        doubts = pairs[is_relevant & (pairs["reason"] != "")].drop_duplicates("record").sort_values("record")
        renamed = doubts.rename(columns={f"{name}_other": f"other_{name}" for name in _DESCRIPTION_FIELDS})
        if len(renamed):
            self.doubts.append(renamed[DOUBT_COLUMNS])


def _prepare_records(assessment: AssessmentRecords) -> pd.DataFrame:
    records = assessment.records
    scores = records["score"]
    school_ids, district_ids = records["school_id"], records["district_id"]
    # The first six digits of a state campus number are its district.
    has_district_prefix = (district_ids == "") & school_ids.str.fullmatch("[0-9]{3}[5-9][0-9]{5}")
    return records[["student_id", "first_name", "last_name"]].assign(
        school_id=school_ids.mask(is_placeholder_school(school_ids), ""),
        district_id=district_ids.mask(has_district_prefix, school_ids.str[:6]),
        record=np.arange(len(records)),
        assessment=assessment.name,
        subject=assessment.subject or "",
        state_id=assessment.state_ids,
        local_id=assessment.local_ids,
        is_local_id=(records["local_id"] != "") & (assessment.state_ids == ""),
        id_key=get_id_keys(records["student_id"]),
        local_key=get_id_keys(assessment.local_ids),
        cohort=assessment.cohorts,
        score=(scores - scores.mean()) / (scores.std() or 1.0),
    )


def _join_candidates(pending: pd.DataFrame, known: pd.DataFrame, key: str) -> pd.DataFrame:
    """Return the pairs with an equal `key`.

    Local ids are not paired across known districts: in a state's files that join would be quadratic.
    """
    if key == "id_key":
        return pending.merge(known, on="key", suffixes=("", "_other"))
    has_district, other_has_district = pending["district_id"] != "", known["district_id"] != ""
    within = pending[has_district].merge(known, on=["key", "district_id"], suffixes=("", "_other"))
    parts = [
        within.assign(district_id_other=within["district_id"]),
        pending[has_district].merge(known[~other_has_district], on="key", suffixes=("", "_other")),
        pending[~has_district].merge(known, on="key", suffixes=("", "_other")),
    ]
    return pd.concat(parts, ignore_index=True)


def _assign_student_ids(assessments: Sequence[AssessmentRecords], indices: list[np.ndarray]) -> pd.Series:
    """Use the TSDS id, else the first record's id. A duplicate is prefixed with its assessment."""
    records = pd.concat(
        pd.DataFrame(
            {
                "student": students,
                "student_id": assessment.records["student_id"].array,
                "assessment": assessment.name,
                "lacks_state_id": (assessment.state_ids == "").to_numpy(),
            }
        )
        for assessment, students in zip(assessments, indices, strict=True)
    )
    first = (
        records.sort_values("lacks_state_id", kind="stable").drop_duplicates("student").set_index("student")
    )
    student_ids = first["student_id"]
    while (is_duplicate := student_ids.duplicated()).any():
        student_ids = student_ids.mask(is_duplicate, first["assessment"] + ":" + student_ids)
    return student_ids.sort_index().reset_index(drop=True)
