"""Selection of each student's class from a roster that has a row for every course and school year."""

import re

import numpy as np
import pandas as pd

from masterymap.errors import InputError
from masterymap.io import headers
from masterymap.io.sheets.sheet import Sheet
from masterymap.io.subjects import SUBJECTS, find_subject_areas, normalize_subject
from masterymap.numerics.arrays import Booleans, Integers

ENROLLMENT_ALIASES = {
    "subject": ["subject", "subjectarea", "subjectname", "contentarea", "department"],
    "course": ["coursename", "coursetitle", "coursedescription", "course"],
    "school_year": ["schoolyear", "academicyear", "year"],
    "status": ["enrollmentstatus", "status"],
}
# How well a row's class fits the assessment's subject.
OTHER_SUBJECT, UNLABELED, SUPPORT_COURSE, SAME_AREA, SAME_COURSE = range(5)

_GENERAL_CLASS = re.compile(r"|homeroom|hr|selfcontained|all(subjects)?|general|core|elementary")
_SUPPORT_WORDS = re.compile(r"\b(intervention|lab|tutor\w*|support|rti|enrichment|accelerated instruction)\b")
_INACTIVE_STATUSES = {"inactive", "dropped", "withdrawn", "withdrew", "exited", "tobedeleted"}


def find_current_rows(sheet: Sheet, school_year: int | None) -> Booleans:
    """Return a mask of the roster's rows that belong to the assessment's school year.

    Args:
        sheet: The roster.
        school_year: The calendar year in which the assessment's school year ends, if known.
    """
    position = headers.locate_columns(sheet.header, ENROLLMENT_ALIASES).get("school_year")
    years = np.zeros(len(sheet.lines), int)
    if position is not None:
        years = sheet.columns[position].map_values(_parse_school_year, int)
    if len(set(years.tolist()) - {0}) < 2:
        return np.ones(len(years), dtype=bool)
    if school_year is None:
        raise InputError(
            "has rows of several school years. Set the assessment's `date`, or give it one year's roster.",
            sheet.name,
        )
    if school_year not in years:
        raise InputError(
            f"has no row for the school year {school_year - 1}-{school_year % 100:02}. Add that year's "
            "classes, or remove `roster` from this assessment.",
            sheet.name,
        )
    return (years == school_year) | (years == 0)


def find_active_rows(sheet: Sheet) -> Booleans:
    """Return a mask of the roster's rows whose status does not say that the student has left the class."""
    position = headers.locate_columns(sheet.header, ENROLLMENT_ALIASES).get("status")
    if position is None:
        return np.ones(len(sheet.lines), dtype=bool)
    return sheet.columns[position].map_values(
        lambda status: headers.normalize_header(status) not in _INACTIVE_STATUSES, bool
    )


def rank_classes(sheet: Sheet, class_ids: pd.Series, subject: str | None) -> Integers:
    """Return how well each row's class fits `subject`, from OTHER_SUBJECT to SAME_COURSE.

    Args:
        sheet: The roster. Its subject and course columns label the rows.
        class_ids: The class of each row, which labels it where those columns do not.
        subject: The assessment's subject, if known.
    """
    if subject is None:
        return np.full(len(class_ids), UNLABELED)
    found = headers.locate_columns(sheet.header, ENROLLMENT_ALIASES)
    labels = pd.DataFrame(
        {
            name: sheet.columns[found[name]].to_series() if name in found else ""
            for name in ("subject", "course")
        }
        | {"class_id": class_ids}
    )
    codes = labels.groupby(list(labels), sort=False).ngroup().to_numpy()
    distinct = labels.drop_duplicates().itertuples(index=False)
    return np.array([_rank_class(normalize_subject(subject), *row) for row in distinct], dtype=int)[codes]


def _rank_class(subject: str, subject_label: str, course: str, class_id: str) -> int:
    area = SUBJECTS[subject].area if subject in SUBJECTS else None
    areas = {area} if area else find_subject_areas(subject) - {"other"}
    labels = [label for label in (subject_label, course) if not _is_general(label)]
    # A class's name counts only where no column names a subject: it may contain a teacher's name.
    named_areas = set().union(*map(find_subject_areas, labels)) or find_subject_areas(class_id)
    names = labels or [class_id]
    is_same_course = any(
        normalize_subject(name) == subject or f"_{subject}_" in f"_{headers.to_snake_case(name)}_"
        for name in names
    )
    if is_same_course or areas & named_areas:
        if _SUPPORT_WORDS.search(f"{course} {class_id}".casefold()):
            return SUPPORT_COURSE
        return SAME_COURSE if is_same_course and subject != area else SAME_AREA
    return OTHER_SUBJECT if named_areas or not _is_general(subject_label) else UNLABELED


def _is_general(label: str) -> bool:
    return bool(_GENERAL_CLASS.fullmatch(headers.normalize_header(label)))


def _parse_school_year(text: str) -> int:
    """Return 2026 for "2025-26", "2025-2026", "25/26" or "2026", and 0 for other `text`."""
    if span := re.search(r"(?<!\d)(?:20)?(\d\d)\s*[-–/]\s*(?:20)?(\d\d)(?!\d)", text):
        return 2000 + int(span[2]) if int(span[2]) == int(span[1]) + 1 else 0
    year = re.search(r"(?<!\d)20\d\d(?!\d)", text)
    return int(year[0]) if year else 0
