"""Joins a roster to the students: their classes, and the enrolled students who have no record."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from masterymap.config.inputs import InputSettings
from masterymap.errors import InputError
from masterymap.io import enrollments, headers
from masterymap.io.ids import is_damaged
from masterymap.io.joins import list_unmatched, match_students, read_students_table
from masterymap.io.private_ids import find_formatted_ssns
from masterymap.io.records import ResponseRecords
from masterymap.io.sheets.sheet import Sheet
from masterymap.io.student_attributes import normalize_attributes
from masterymap.io.student_columns import find_group_columns, read_student_columns
from masterymap.io.untested import UNTESTED_COLUMNS
from masterymap.numerics.arrays import Integers

_OVERRIDING_COLUMNS = ["class_id", "teacher", "extra_time", "home_language"]
_FALLBACK_COLUMNS = [
    "school_id",
    "school_name",
    "district_id",
    "district_name",
    "first_name",
    "last_name",
    "local_id",
    "grade",
]
_ID_COLUMNS = ["student_id", "local_id"]


@dataclass(frozen=True)
class RosterJoin:
    untested: pd.DataFrame
    """The students without a result, with their classes, followed by those who are only on the roster."""
    unmatched: pd.DataFrame


def join_roster(
    records: ResponseRecords, untested: pd.DataFrame, inputs: InputSettings, path: Path
) -> RosterJoin:
    """Add the roster's columns to `records.students` in place.

    Args:
        records: The kept records. Their `subject` and `school_year` select among a student's classes.
        untested: The students whose records were all excluded.
        inputs: The assessment's input settings.
        path: The roster file.
    """
    sheet, found = read_students_table(path, inputs.columns)
    sheet.reject_long_rows()
    sheet = sheet.select_rows(enrollments.find_current_rows(sheet, records.school_year))
    roster, groups = _read_roster(sheet, found, inputs.groups)
    columns = list(dict.fromkeys((*_OVERRIDING_COLUMNS, *_FALLBACK_COLUMNS, *groups)))
    columns = [name for name in columns if name in roster]
    if not set(columns) - {"local_id"}:
        raise InputError(
            "a roster needs `class_id`. Name its column as `columns: {class_id: NAME}`.", sheet.name
        )
    tested_count = len(records.students)
    known = records.students.filter([*_ID_COLUMNS, "district_id"])
    known = pd.concat([known.astype("str"), untested[known.columns]], ignore_index=True)
    indices = match_students(sheet, found, known, roster.get("district_id"))
    roster["student_index"] = indices
    roster["rank"] = _rank_rows(sheet, roster, records.subject)
    roster["active"] = enrollments.find_active_rows(sheet)
    selected = _select_rows(roster[indices >= 0], sheet, records)
    aligned = selected.set_index("student_index").reindex(range(len(known)))
    untested = untested.copy()
    for students, rows in ((records.students, aligned[:tested_count]), (untested, aligned[tested_count:])):
        for name in columns if students is records.students else set(columns) & set(UNTESTED_COLUMNS):
            students[name] = _merge_column(name, students.get(name), rows[name].reset_index(drop=True))
    records.groups += [name for name in groups if name not in records.groups]
    unrecorded = _find_unrecorded_students(
        roster, selected[selected["student_index"] < tested_count], records
    )
    tested_indices = np.where(indices < tested_count, indices, -1)
    is_relevant = (tested_indices >= 0) | (roster["rank"] > enrollments.OTHER_SUBJECT).to_numpy()
    # A district's roster also lists other grades and schools, whose students are not missing.
    is_missing = is_relevant & (indices < 0) & roster["active"].to_numpy()
    for name in roster.columns.intersection(["grade", "school_id"]):
        is_missing &= roster[name].isin(roster[name][tested_indices >= 0].unique()).to_numpy()
    unmatched = list_unmatched(
        records,
        sheet.select_rows(is_relevant),
        found,
        tested_indices[is_relevant],
        "the roster",
        roster["student_id"][is_missing].nunique(),
    )
    return RosterJoin(pd.concat([untested, unrecorded], ignore_index=True), unmatched)


def _read_roster(sheet: Sheet, found: dict[str, int], requested: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """Return a row for each row of `sheet`, and the names of its group columns."""
    unused = [position for position in range(len(sheet.header)) if position not in found.values()]
    positions = find_group_columns(sheet, unused, requested)
    roster = read_student_columns(sheet, found, positions)
    normalize_attributes(roster)
    course = headers.locate_columns(sheet.header, enrollments.ENROLLMENT_ALIASES).get("course")
    if "class_id" not in roster and "teacher" in roster:
        roster["class_id"] = roster["teacher"]
    elif "class_id" not in roster and course is not None:
        roster["class_id"] = sheet.columns[course].to_series()
    return roster, [headers.to_snake_case(sheet.header[position]) for position in positions]


def _rank_rows(sheet: Sheet, roster: pd.DataFrame, subject: str | None) -> Integers:
    """Rank each row's class for `subject`. A roster of one class per student applies to any subject."""
    class_ids = roster.get("class_id", pd.Series("", roster.index))
    ranks = enrollments.rank_classes(sheet, class_ids, subject)
    enrolled = roster.filter([*_ID_COLUMNS, "class_id"]).drop_duplicates()
    if (ranks <= enrollments.UNLABELED).all() and not enrolled.filter(_ID_COLUMNS).duplicated().any():
        ranks[:] = enrollments.UNLABELED
    return ranks


def _select_rows(roster: pd.DataFrame, sheet: Sheet, records: ResponseRecords) -> pd.DataFrame:
    """Return one row of `roster` for each `student_index`: that of the class that best fits the subject."""
    has_class = roster["rank"] > enrollments.OTHER_SUBJECT
    priority = has_class * (roster["active"] * (enrollments.SAME_COURSE + 1) + roster["rank"])
    rows = roster[priority == priority.groupby(roster["student_index"]).transform("max")].copy()
    for name in rows.columns.intersection(["class_id", "teacher"]):
        rows[name] = rows[name].where(has_class, "")
    if not rows["student_index"].duplicated().any():
        return rows
    if "extra_time" in rows:
        rows["extra_time"] = rows.groupby("student_index")["extra_time"].transform("any")
    if "class_id" not in rows:
        return rows.drop_duplicates("student_index")
    if "teacher" in rows:
        rows["teacher"] = _join_teachers(rows)
    rows = rows.drop_duplicates(["student_index", "class_id"])
    is_repeat = rows["student_index"].duplicated()
    is_ambiguous = is_repeat & (rows["rank"] == enrollments.UNLABELED)
    remedy = (
        "Give the roster a `subject` column" if records.subject else "Set the assessment's `subject`"
    ) + ", or keep only the row for this test's subject."
    sheet.reject_rows(
        np.isin(sheet.lines, rows["line"][is_ambiguous]),
        lambda _: f"the student is listed again with another class, and no subject tells which. {remedy}",
    )
    if is_repeat.any():
        records.warnings.append(
            f"{sheet.name}: {rows['student_index'][is_repeat].nunique():,} students have more than one class "
            f"in this subject (the first on line {rows['line'][is_repeat].iloc[0]}). Each is reported with "
            "the largest of them."
        )
    class_sizes = rows.groupby(_get_class_key(rows))["student_index"].transform("size")
    rows = rows.assign(class_size=class_sizes).sort_values(
        ["class_size", "class_id"], ascending=[False, True]
    )
    return rows.drop_duplicates("student_index")


def _join_teachers(rows: pd.DataFrame) -> pd.Series:
    """Return the `teacher` column, with the teachers who share a student's class joined by " / "."""
    key = ["student_index", "class_id"]
    named = rows[rows["teacher"] != ""].drop_duplicates([*key, "teacher"]).sort_values("teacher")
    shared = named[named.duplicated(key, keep=False)]
    joined = shared.groupby(key)["teacher"].agg(" / ".join).reindex(pd.MultiIndex.from_frame(rows[key]))
    return pd.Series(joined.to_numpy(), rows.index, "str").fillna(
        rows.groupby(key)["teacher"].transform("max")
    )


def _get_class_key(roster: pd.DataFrame) -> list[str]:
    return list(roster.columns.intersection(["district_id", "school_id", "school_name", "class_id"]))


def _merge_column(name: str, exported: pd.Series | None, listed: pd.Series) -> pd.Series:
    if name == "extra_time":
        return listed.eq(True) | (exported is not None and exported.eq(True))
    listed = listed.astype("str").fillna("")
    if exported is None:
        return listed
    exported = exported.astype("str")
    if name in _OVERRIDING_COLUMNS:
        return listed.where(listed != "", exported)
    return exported.where(exported != "", listed)


def _find_unrecorded_students(
    roster: pd.DataFrame, tested: pd.DataFrame, records: ResponseRecords
) -> pd.DataFrame:
    """Return the students who have no record, but share a class and a grade with tested students.

    Args:
        roster: Every row of the roster.
        tested: The selected row of each tested student.
        records: The kept records, from which a class's school is taken.
    """
    rows = roster[(roster["student_index"] < 0) & roster["active"]]
    rows = rows[rows["rank"] > enrollments.OTHER_SUBJECT]
    rows = rows[rows["rank"] == rows.groupby("student_id")["rank"].transform("max")]
    ids = rows["student_id"]
    rows = rows[(ids != "") & ~is_damaged(ids) & ~find_formatted_ssns(ids)]
    key = [*_get_class_key(roster), *roster.columns.intersection(["teacher", "grade"])]
    if not key or rows.empty:
        return pd.DataFrame(columns=UNTESTED_COLUMNS, dtype="str")
    school_columns = ["school_id", "school_name", "district_id", "district_name"]
    schools = records.students.reindex(columns=school_columns).iloc[tested["student_index"]]
    schools = schools.astype("str").fillna("").set_axis(tested.index).add_prefix("tested_")
    classes = pd.concat([roster.loc[tested.index, key].astype("str"), schools], axis=1)
    classes = classes.drop_duplicates([*key, "tested_school_id", "tested_district_id"])
    # A class name that several schools use does not identify the student's school.
    classes.loc[classes.duplicated(key, keep=False), schools.columns] = ""
    rows = rows.astype(dict.fromkeys(key, "str")).merge(classes.drop_duplicates(key), on=key)
    rows = rows.assign(**{name: rows[f"tested_{name}"] for name in school_columns}, reason="no_record")
    return rows.drop_duplicates("student_id").reindex(columns=UNTESTED_COLUMNS).astype("str").fillna("")
