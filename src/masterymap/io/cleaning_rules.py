"""The cleaning rules, in the order in which they apply. Each excludes records under its own reason."""

import numpy as np
import pandas as pd

from masterymap.errors import InputError
from masterymap.io.ids import argsort_ids, is_damaged
from masterymap.io.private_ids import find_formatted_ssns
from masterymap.io.records import MATRIX_FIELDS, ExclusionReason, ResponseRecords, get_reason_code
from masterymap.numerics.arrays import NOT_PRESENTED, Booleans
from masterymap.text import format_name_list

# Up to this count or this fraction, invalid records are isolated errors. Beyond both, the file is rejected.
_MAX_ISOLATED_COUNT, _MAX_ISOLATED_FRACTION = 5, 0.1
_REMEDIES = {
    ExclusionReason.DAMAGED_RECORD: "Export the file again, and do not save it from an editor or a "
    "spreadsheet.",
    ExclusionReason.NO_ID: "Fill in the ids, or name the right column under `columns`.",
    ExclusionReason.PRIVATE_ID: "Export the file again with TSDS ids or local ids.",
    ExclusionReason.DAMAGED_ID: "A spreadsheet rounds long student and campus ids to forms like 1.11E+29. "
    "Export the file again with ids as text.",
    ExclusionReason.IMPOSSIBLE_VALUE: "Fix the cells, or list a code for no answer under `missing`.",
    ExclusionReason.RAW_SCORE: "The file may have been edited, or have another layout than its date says.",
    ExclusionReason.CONFLICT: "Remove the wrong record of each student.",
}
_IDENTITY_COLUMNS = ["district_id", "school_id", "last_name", "first_name"]


def apply_rules(records: ResponseRecords, conflicts: str) -> None:
    """Exclude invalid `records` in place. `conflicts` is the setting of that name: refuse or exclude."""
    exclude_private_ids(records)
    qualify_shared_local_ids(records.students)
    exclude_missing_ids(records)
    exclude_damaged_ids(records)
    exclude_superseded(records)
    exclude_unanswered(records)
    resolve_duplicates(records, conflicts)
    check_exclusion_rates(records)
    require_kept_records(records)


def exclude_private_ids(records: ResponseRecords) -> None:
    """Erase ids that are formatted as Social Security numbers, and exclude records that have no other."""
    students = records.students
    if "local_id" in students and (private := find_formatted_ssns(students["local_id"])).any():
        students["local_id"] = students["local_id"].mask(private, "")
    if (private := find_formatted_ssns(students["student_id"])).any():
        students["student_id"] = students["student_id"].mask(private, students.get("local_id", ""))
        records.exclude_records(
            private & (students["student_id"] == "").to_numpy(), ExclusionReason.PRIVATE_ID
        )


def qualify_shared_local_ids(students: pd.DataFrame) -> None:
    """Prefix a `student_id` with its district in place, if it is a local id that two districts use."""
    if "local_id" not in students or "district_id" not in students:
        return
    ids = students["student_id"]
    local = students[(ids == students["local_id"]) & (ids != "") & (students["district_id"] != "")]
    shared = local[local.groupby("student_id")["district_id"].transform("nunique") > 1]
    if len(shared):
        students.loc[shared.index, "student_id"] = (
            shared["district_id"].astype("str") + "-" + shared["local_id"]
        )


def exclude_missing_ids(records: ResponseRecords) -> None:
    missing = (records.students["student_id"] == "").to_numpy()
    records.exclude_records(missing & records.answered, ExclusionReason.NO_ID)


def exclude_damaged_ids(records: ResponseRecords) -> None:
    records.exclude_records(is_damaged(records.students["student_id"]), ExclusionReason.DAMAGED_ID)
    schools = records.students["school_id"].astype("category").cat
    records.exclude_records(
        is_damaged(pd.Series(schools.categories, dtype="str"))[schools.codes], ExclusionReason.DAMAGED_ID
    )


def exclude_superseded(records: ResponseRecords) -> None:
    """The record of highest rank counts, even if it says that the student was absent or not scored."""
    records.exclude_records(find_outranked(records.students, ["student_id"]), ExclusionReason.SUPERSEDED)


def find_outranked(students: pd.DataFrame, keys: list[str]) -> Booleans:
    """Return a mask of the rows of `students` for which a row with equal `keys` has a higher `rank`."""
    if students["rank"].min() == students["rank"].max():
        return np.zeros(len(students), dtype=bool)
    best = students.groupby(keys, observed=True, sort=False)["rank"].transform("max")
    return ((students["rank"] < best) & (students["student_id"] != "")).to_numpy()


def exclude_unanswered(records: ResponseRecords) -> None:
    records.exclude_records(~records.answered, ExclusionReason.NO_ANSWERS)


def resolve_duplicates(records: ResponseRecords, conflicts: str) -> None:
    """Leave one record per student id, and set `records.order`. `conflicts` is refuse or exclude."""
    kept = np.flatnonzero(records.kept)
    if not len(kept):
        return
    order, same = argsort_ids(records.students["student_id"][records.kept])
    records.order = kept[order]
    rows = np.sort(records.order[np.append(same, False) | np.append(False, same)])
    students = records.students.iloc[rows]
    identity = [
        students[name].astype("str").str.lower().tolist() for name in _IDENTITY_COLUMNS if name in students
    ]
    first: dict[str, tuple[int, tuple[str, ...]]] = {}
    conflicting = {}
    for row, student, values in zip(rows, students["student_id"], zip(*identity, strict=True), strict=True):
        earlier, known = first.setdefault(student, (row, values))
        if earlier == row:
            continue
        same_student = all(a == b or not a or not b for a, b in zip(known, values, strict=True))
        if same_student and is_exact_duplicate(records, earlier, row):
            records.reasons[row] = get_reason_code(ExclusionReason.DUPLICATE)
        elif same_student and have_disjoint_items(records, earlier, row):
            _merge_records(records, earlier, row)
        else:
            conflicting[student] = (earlier, row)
    resolve_conflicts(records, conflicting, conflicts)


def is_exact_duplicate(records: ResponseRecords, earlier: int, row: int) -> bool:
    matrices = [matrix for matrix in (records.points, records.options, records.credit) if matrix is not None]
    return all(np.array_equal(matrix[earlier], matrix[row], equal_nan=True) for matrix in matrices)


def have_disjoint_items(records: ResponseRecords, earlier: int, row: int) -> bool:
    """A test given in sessions may come as a file for each, with no item in two."""
    return not ((records.points[earlier] != NOT_PRESENTED) & (records.points[row] != NOT_PRESENTED)).any()


def _merge_records(records: ResponseRecords, earlier: int, row: int) -> None:
    presented = records.points[row] != NOT_PRESENTED
    for name in MATRIX_FIELDS:
        if (matrix := getattr(records, name)) is not None:
            matrix[earlier, presented] = matrix[row, presented]
    records.reasons[row] = get_reason_code(ExclusionReason.JOINED)


def resolve_conflicts(
    records: ResponseRecords, conflicting: dict[str, tuple[int, int]], conflicts: str
) -> None:
    if conflicting and conflicts == "refuse":
        (earlier, row), *other_pairs = conflicting.values()
        source, line = records.get_location(earlier)
        locations = ["{}, line {}".format(*records.get_location(later)) for _, later in other_pairs[:4]]
        others = f" {len(other_pairs):,} more students have one ({'; '.join(locations)})." * bool(locations)
        raise InputError(
            f"this student has a conflicting duplicate in {source}, line {line}: the records differ "
            f"and neither supersedes the other.{others} Remove the wrong one, or set `conflicts: exclude` "
            "to leave such students out. If the files are different tests, give each its own assessment.",
            *records.get_location(row),
        )
    records.exclude_records(
        records.students["student_id"].isin(list(conflicting)).to_numpy(), ExclusionReason.CONFLICT
    )


def check_exclusion_rates(records: ResponseRecords) -> None:
    checked_count = int((records.kept | records.has_reason(*_REMEDIES)).sum())
    for reason, remedy in _REMEDIES.items():
        rows = np.flatnonzero(records.has_reason(reason))
        if not len(rows):
            continue
        source, line = records.get_location(rows[0])
        if reason != ExclusionReason.CONFLICT and is_widespread(len(rows), checked_count):
            raise InputError(
                f"{reason}, in {len(rows):,} of {checked_count:,} records. {remedy}", source, line
            )
        records.warnings.append(
            f"Excluded {len(rows):,} (the first at {source}, line {line}): {reason}. {remedy}"
        )


def is_widespread(invalid_count: int, total: int, max_fraction: float = _MAX_ISOLATED_FRACTION) -> bool:
    """Return whether `invalid_count` of `total` records are too many to be isolated errors."""
    return invalid_count > max(_MAX_ISOLATED_COUNT, max_fraction * total) or 2 * invalid_count > total


def require_kept_records(records: ResponseRecords) -> None:
    if not records.kept.any():
        counts = records.list_excluded()["reason"].value_counts()
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in counts.items())
        sources = format_name_list(records.students["source"].unique()) or "the answers"
        raise InputError(f"No student is left in {sources} ({reasons or 'there are no records'}).")
