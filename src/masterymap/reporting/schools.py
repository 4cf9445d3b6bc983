"""The schools of an assessment, and the students in them who have no result."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from masterymap.io.schools import DEFAULT_SCHOOL, UNKNOWN_SCHOOL
from masterymap.reporting.names import build_public_filename, build_sort_key, fold_text, format_unit_name
from masterymap.reporting.results import AssessmentResults, get_text_column

OVERVIEW_SHARD = 0
"""The shard that also writes the index and the districts' pages."""
# Those pages cost about as much as the directories of this share of the students.
_OVERVIEW_LOAD_SHARE = 0.08
# Each kind of page is rendered for this many students at a time. Alternating the kinds for every school would
# evict the templates' code from the CPU cache.
_BATCH_STUDENT_COUNT = 3000


class ReportSchool(NamedTuple):
    id: str
    name: str
    """Empty for students whose export names no school."""
    district_id: str
    district_name: str
    rows: np.ndarray
    """Its tested students' rows in the result files."""
    number: str = ""
    """The campus number as exported, where it is not already the name."""

    @property
    def label(self) -> str:
        return self.name or ("All students" if self.id == DEFAULT_SCHOOL else "School not named")

    @property
    def directory(self) -> str:
        return f"schools/{build_public_filename(self.id)}"


class UntestedStudent(NamedTuple):
    id: str
    name: str
    class_id: str
    teacher: str
    reason: str
    """A value of `schemas.clean.UntestedReason`."""


def find_schools(results: AssessmentResults) -> list[ReportSchool]:
    """Return the schools in the order of their names.

    A school without any result is included where a student of it has a record, but not for a roster alone.
    """
    schools = list_schools(results.students)
    known = {school.id for school in schools}
    recorded = results.untested[results.untested["reason"] != "no_record"]
    schools += [s._replace(rows=s.rows[:0]) for s in list_schools(recorded) if s.id not in known]
    return sorted(schools, key=lambda school: (build_sort_key(school.name), school.id))


def list_untested_students(results: AssessmentResults) -> dict[str, list[UntestedStudent]]:
    """Return the students without a result by school id, in order of class and name."""
    names = ("school_id", "class_id", "last_name", "first_name", "student_id", "teacher", "reason")
    rows = zip(*(get_text_column(results.untested, name) for name in names), strict=True)
    by_school = defaultdict(list)
    for school_id, class_id, last, first, student_id, teacher, reason in sorted(
        rows, key=lambda row: (build_sort_key(row[1]), fold_text(row[2]), fold_text(row[3]))
    ):
        name = f"{first} {last}".strip()
        by_school[school_id].append(UntestedStudent(student_id, name, class_id, teacher, reason))
    return dict(by_school)


def assign_schools_to_shards(schools: list[ReportSchool], shard: int, shards: int) -> list[ReportSchool]:
    """Return the schools of shard `shard` of `shards`. The largest go first, each to the smallest shard."""
    loads, assigned = [0.0] * shards, []
    loads[OVERVIEW_SHARD] = _OVERVIEW_LOAD_SHARE * sum(len(school.rows) for school in schools)
    for school in sorted(schools, key=lambda school: -len(school.rows)):
        smallest = loads.index(min(loads))
        loads[smallest] += len(school.rows)
        if smallest == shard:
            assigned.append(school)
    return assigned


def batch_schools(schools: list[ReportSchool]) -> Iterator[list[ReportSchool]]:
    """Yield `schools` in order, about `_BATCH_STUDENT_COUNT` students at a time."""
    batch, student_count = [], 0
    for school in schools:
        batch.append(school)
        if (student_count := student_count + len(school.rows)) >= _BATCH_STUDENT_COUNT:
            yield batch
            batch, student_count = [], 0
    if batch:
        yield batch


def list_schools(students: pd.DataFrame) -> list[ReportSchool]:
    """Return the schools of `students`, a frame with `school_id` and any of the other identity columns."""
    names, numbers, district_ids, district_names = (
        get_text_column(students, column)
        for column in ("school_name", "source_school_id", "district_id", "district_name")
    )
    schools = []
    for school_id, rows in students.groupby("school_id", observed=True).indices.items():
        number, district_id = numbers[rows[0]] or school_id, district_ids[rows[0]]
        name = max(names[rows], key=len) or format_unit_name("School", number)
        if number in (DEFAULT_SCHOOL, UNKNOWN_SCHOOL) or name == format_unit_name("School", number):
            number = ""
        if name in (DEFAULT_SCHOOL, UNKNOWN_SCHOOL):
            name = ""
        district_name = max(district_names[rows], key=len) or format_unit_name("District", district_id)
        schools.append(ReportSchool(school_id, name, district_id, district_name, rows, number))
    return schools
