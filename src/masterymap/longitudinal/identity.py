"""The identifying fields of one assessment's records, normalized so that assessments can be compared."""

import datetime
import re
import unicodedata
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import pandas as pd

_TSDS_ID_PATTERN = "[0-9]{10}"
_LONG_NUMBER_PATTERN = "[1-9][0-9]{6,}"
_FIRST_MONTH_OF_SCHOOL_YEAR = 8
_MAX_CLASS_SIZE = 50

TEXT_COLUMNS = (
    "student_id",
    "local_id",
    "first_name",
    "last_name",
    "school_id",
    "source_school_id",
    "school_name",
    "district_id",
    "district_name",
    "class_id",
    "teacher",
    "grade",
    "home_language",
    "reason",
    "state_level",
)


class IdScheme(IntEnum):
    """How likely it is that an unrelated file uses the same ids for other students."""

    SPARSE = 0
    SERIAL = 1
    """Consecutive codes, such as L001, L002."""
    ROW_NUMBERS = 2
    """1, 2, 3."""


class NameAgreement(IntEnum):
    UNKNOWN = 0
    CONFLICT = 1
    LAST_NAME_ONLY = 2
    FIRST_NAME_ONLY = 3
    FULL = 4


@dataclass(frozen=True)
class AssessmentRecords:
    """One assessment's students, tested or not."""

    name: str
    subject: str | None
    """The normalized subject, or None where the config has none."""
    date: datetime.date | None
    records: pd.DataFrame
    """`TEXT_COLUMNS` with "" for a missing value, `tested`, `score` (share of points) and `scale_score`."""

    @cached_property
    def local_ids(self) -> pd.Series:
        """`local_id`, or else a `student_id` that is not a TSDS id."""
        student_ids, local_ids = self.records["student_id"], self.records["local_id"]
        return local_ids.mask((local_ids == "") & (self.state_ids == ""), student_ids)

    @cached_property
    def state_ids(self) -> pd.Series:
        """The TSDS id of each record, or "": ten digits, or a long number beside a different local id."""
        student_ids, local_ids = self.records["student_id"], self.records["local_id"]
        is_second_id = student_ids.str.fullmatch(_LONG_NUMBER_PATTERN) & (local_ids != "")
        is_state_id = student_ids.str.fullmatch(_TSDS_ID_PATTERN) | is_second_id
        return student_ids.where(is_state_id & (get_id_keys(student_ids) != get_id_keys(local_ids)), "")

    @property
    def has_both_ids(self) -> bool:
        return bool(((self.state_ids != "") & (self.local_ids != "")).any())

    @property
    def cohorts(self) -> np.ndarray:
        """School year minus grade, which stays constant as a student is promoted. NaN where unknown."""
        grades = self.records["grade"]
        numbers = grades.where(grades.str.fullmatch("[0-9]{1,2}")).astype(float).to_numpy()
        return (get_school_year(self.date) if self.date else np.nan) - numbers


def get_school_year(date: datetime.date) -> int:
    """Return the calendar year in which the school year that contains `date` ends."""
    return date.year + (date.month >= _FIRST_MONTH_OF_SCHOOL_YEAR)


def select_text_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `TEXT_COLUMNS` of `frame` as strings, with "" for null values and absent columns."""
    present = frame.filter(TEXT_COLUMNS).astype("str").fillna("")
    return present.reindex(columns=list(TEXT_COLUMNS), fill_value="").astype("str")


def get_id_keys(ids: pd.Series) -> pd.Series:
    """Return `ids` without the differences that a spreadsheet introduces: letter case and leading zeros."""
    return ids.str.upper().str.replace(r"^0+(.)", r"\1", regex=True)


def classify_id_scheme(ids: pd.Series) -> IdScheme:
    """Classify the non-empty values of `ids` by how densely they fill their numeric range."""
    numbered = ids[ids.str.fullmatch(r".*[0-9]")]
    if numbered.empty:
        return IdScheme.SPARSE
    digits = numbered.str.replace(r"^.*?([0-9]{1,15})$", r"\1", regex=True)
    numbers = digits.astype("int64").to_numpy()
    is_plain_number = numbered.str.fullmatch("[0-9]{1,3}|[1-9][0-9]*").to_numpy(bool)
    if is_plain_number.mean() > 0.5 and np.median(numbers) <= max(len(numbers), _MAX_CLASS_SIZE):
        return IdScheme.ROW_NUMBERS
    gaps = np.diff(np.unique(numbers))
    return IdScheme.SERIAL if len(gaps) == 0 or np.median(gaps) <= 2 else IdScheme.SPARSE


def compare_names(names: pd.DataFrame, other_names: pd.DataFrame) -> np.ndarray:
    """Return a `NameAgreement` for each row of two aligned frames with `first_name` and `last_name`."""
    first, last = names["first_name"].array, names["last_name"].array
    other_first, other_last = other_names["first_name"].array, other_names["last_name"].array
    known = ((first != "") | (last != "")) & ((other_first != "") | (other_last != ""))
    identical = (first == other_first) & (last == other_last) & (first != "") & (last != "")
    agreement = np.where(identical, NameAgreement.FULL, NameAgreement.UNKNOWN)
    rows = np.flatnonzero(known & ~identical)
    columns = (column[rows].tolist() for column in (first, last, other_first, other_last))
    agreement[rows] = list(map(_compare_name_pair, *columns, strict=True))
    return agreement


def split_words(name: str) -> list[str]:
    """Return the words of `name` in lower case, without accents or punctuation."""
    if not name.isascii():
        name = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
    return re.findall(r"[^\W_]+", re.sub("['’]", "", name.casefold()))


def _compare_name_pair(first: str, last: str, other_first: str, other_last: str) -> NameAgreement:
    (given, family), (other_given, other_family) = (
        _parse_name(first, last),
        _parse_name(other_first, other_last),
    )
    if given and family and sorted(given + family) == sorted(other_given + other_family):
        return NameAgreement.FULL
    same_given = _is_truncation(given, other_given)
    same_family = _is_truncation(family, other_family) or family[-1:] == other_family[-1:] != []
    if same_given and same_family:
        return NameAgreement.FULL
    if (given and other_given and not same_given) or (family and other_family and not same_family):
        if same_given:
            return NameAgreement.FIRST_NAME_ONLY
        return NameAgreement.LAST_NAME_ONLY if same_family else NameAgreement.CONFLICT
    return NameAgreement.UNKNOWN


def _parse_name(first: str, last: str) -> tuple[list[str], list[str]]:
    """An unsplit name such as "Ana Garza" arrives in `first`, and its first word is the given name."""
    given, family = split_words(first), split_words(last)
    return (given, family) if family else (given[:1], given[1:])


def _is_truncation(words: list[str], other_words: list[str]) -> bool:
    """Whether one name is the other, cut at a word or at the width of a state file's field.

    Daniel and Daniela differ: a cut inside a word counts only for an initial or a name that fills its field.
    """
    shorter, longer = sorted((words, other_words), key=lambda name: len("".join(name)))
    if not shorter:
        return False
    text, longer_text = "".join(shorter), "".join(longer)
    may_be_cut = len(text) == 1 or len(" ".join(shorter)) >= 9
    return (
        text == longer_text
        or longer[: len(shorter)] == shorter
        or (may_be_cut and longer_text.startswith(text))
    )
