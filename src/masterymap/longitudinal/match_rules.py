"""Whether two records with an equal id describe one student.

An equal id is only a candidate. The evidence is the pair's own fields, and whether the two files as a whole
use one id system. Without enough evidence the records stay apart.
"""

import math
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from masterymap.longitudinal.identity import IdScheme, NameAgreement

_MIN_PAIRS_FOR_RATE = 5
_MIN_AGREEMENT_RATE = 0.8
_SCORE_BLOCK_SIZE = 100
_MIN_BLOCK_CORRELATION = 0.25
_MAX_SIGN_IMBALANCE = 0.6
_CONFIRMATION_Z = 4.0
_SUPPORT_Z = 1.65
_REFUTATION_Z = 2.5
_SAME_STUDENT_CORRELATION = 0.4
"""A lower bound for the correlation of two tests' scores, among the same students."""


class MatchReason(StrEnum):
    """The `reason` column of doubtful_matches.csv."""

    DIFFERENT_STATE_ID = "same local id, different TSDS id"
    DIFFERENT_DISTRICT = "same local id, different district"
    DIFFERENT_NAME = "same id, different name"
    DIFFERENT_GRADE = "same id, incompatible grade"
    DIFFERENT_SCHOOL = "same id, different school, no name to compare"
    DIFFERENT_ID_SYSTEM = "same id, but the two files number their students differently"
    ROW_NUMBER = "same row number, no name to compare"
    AMBIGUOUS = "more than one student fits"
    SAME_NAME = "same name and school, different id"
    NAME_CHANGED = "same id, part of the name changed"
    CONFIRMED_BY_SCORES = "same row number, and the two files' scores correlate"
    SERIAL_CODE = "same serial code, no name or school to compare"


JOINED_REASONS = ("", MatchReason.NAME_CHANGED, MatchReason.CONFIRMED_BY_SCORES, MatchReason.SERIAL_CODE)


class ScoreEvidence(NamedTuple):
    confirmed: np.ndarray
    """For each pair, whether the scores of the ids around it correlate as the same students' would."""
    refuted: bool
    unsupported: bool = False
    """Whether there are enough scores to correlate, and they correlate no more than chance would give."""


def find_match_reasons(pairs: pd.DataFrame, scheme: IdScheme) -> np.ndarray:
    """Return a `MatchReason` for each candidate pair, or "" for a match without doubt.

    Args:
        pairs: One assessment's candidates in one earlier id system. The earlier record's columns end in
            `_other`; `names` is a `NameAgreement`, and `by_state_id` is true where the TSDS ids are equal.
        scheme: The scheme of the ids that were compared.
    """
    names, by_state_id = pairs["names"].to_numpy(), pairs["by_state_id"].to_numpy()
    by_local_id, unnamed = ~by_state_id, names == NameAgreement.UNKNOWN
    same_district, different_district = _compare_column(pairs, "district_id")
    same_school, different_school = _compare_column(pairs, "school_id")
    same_local_id, _ = _compare_column(pairs, "local_key")
    _, different_state_id = _compare_column(pairs, "state_id")

    comparable = ~unnamed & ~different_district
    names_agree = _get_rate(names == NameAgreement.FULL, comparable) >= _MIN_AGREEMENT_RATE
    names_conflict = (
        comparable.sum() >= _MIN_PAIRS_FOR_RATE and _get_rate(names == NameAgreement.FULL, comparable) < 0.5
    )
    schools_known = same_school | different_school
    schools_agree = _get_rate(same_school, schools_known) >= _MIN_AGREEMENT_RATE
    # Ids that are unique over several districts in both files are the agency's, and follow a transfer.
    agency_wide = (
        pairs["district_id"][same_district].nunique() > 1
        and _get_rate(same_district, same_district | different_district) >= _MIN_AGREEMENT_RATE
    )
    scores = assess_scores(pairs) if (unnamed & by_local_id).any() else ScoreEvidence(unnamed & False, False)
    subject_differs = bool(_compare_column(pairs, "subject")[1].all())
    refuted = scores.refuted and scheme != IdScheme.SPARSE and not (subject_differs and schools_agree)
    # Two classes that are both coded S01 to S25 differ in nothing but their scores.
    is_bare_serial = by_local_id & unnamed & ~schools_known & (scheme == IdScheme.SERIAL)
    may_transfer = scores.confirmed | schools_agree | (same_district & (scheme == IdScheme.SPARSE))
    is_row_number = by_local_id & unnamed & (scheme == IdScheme.ROW_NUMBERS)
    # A changed surname is common. A changed given name may be a sibling's, so it needs both ids.
    name_changed = ((names == NameAgreement.FIRST_NAME_ONLY) & (by_state_id | names_agree)) | (
        (names == NameAgreement.LAST_NAME_ONLY) & by_state_id & same_local_id
    )
    if scheme == IdScheme.ROW_NUMBERS:
        name_changed &= by_state_id
    grade_differs = np.abs(pairs["cohort"].to_numpy() - pairs["cohort_other"].to_numpy()) >= 2

    rules = {
        MatchReason.DIFFERENT_STATE_ID: different_state_id,
        MatchReason.DIFFERENT_DISTRICT: (
            by_local_id & different_district & ~(agency_wide & pairs["by_student_id"].to_numpy())
        ),
        MatchReason.DIFFERENT_NAME: ~unnamed & (names != NameAgreement.FULL) & ~name_changed,
        MatchReason.DIFFERENT_ID_SYSTEM: (
            by_local_id & (names_conflict | (unnamed & refuted) | (is_bare_serial & scores.unsupported))
        ),
        MatchReason.DIFFERENT_GRADE: by_local_id & grade_differs,
        MatchReason.ROW_NUMBER: is_row_number & ~scores.confirmed,
        MatchReason.DIFFERENT_SCHOOL: by_local_id & unnamed & different_school & ~may_transfer,
        MatchReason.NAME_CHANGED: name_changed,
        MatchReason.CONFIRMED_BY_SCORES: is_row_number,
        MatchReason.SERIAL_CODE: is_bare_serial & ~scores.confirmed,
    }
    return np.array(["", *map(str, rules)], object)[np.select(list(rules.values()), range(1, len(rules) + 1))]


def assess_scores(pairs: pd.DataFrame) -> ScoreEvidence:
    """Test whether `score` and `score_other` of `pairs` correlate as the same students' scores would.

    The statistic uses differences between consecutive ids. Two files that are sorted by school
    therefore do not correlate, and neither does a run of ids that one inserted student has shifted.
    """
    order = np.lexsort((pairs["key"].to_numpy(str), pairs["key"].str.len().to_numpy()))
    scores = pairs[["score", "score_other"]].to_numpy()[order]
    is_scored = np.isfinite(scores).all(axis=1)
    confirmed = np.zeros(len(pairs), bool)
    if is_scored.sum() < 2 * _MIN_PAIRS_FOR_RATE:
        return ScoreEvidence(confirmed, False)
    signs = np.sign(np.diff(scores[is_scored], axis=0))
    if (np.abs(signs.sum(axis=0)) > _MAX_SIGN_IMBALANCE * np.abs(signs).sum(axis=0)).all():
        # Both files were sorted by score before they were numbered, so an id is only a rank.
        return ScoreEvidence(confirmed, True)
    correlation = _correlate_differences(scores[is_scored])
    # Consecutive differences overlap, which multiplies the variance of Fisher's z by 1.5.
    fisher_z, standard_error = math.atanh(correlation), math.sqrt(1.5 / (is_scored.sum() - 4))
    if fisher_z >= _CONFIRMATION_Z * standard_error:
        for block in np.array_split(np.arange(len(pairs)), max(len(pairs) // _SCORE_BLOCK_SIZE, 1)):
            block_correlation = _correlate_differences(scores[block][is_scored[block]])
            confirmed[order[block]] = block_correlation >= _MIN_BLOCK_CORRELATION
    upper_bound = math.tanh(fisher_z + _REFUTATION_Z * standard_error)
    refuted = max(upper_bound, 2 * correlation) < _SAME_STUDENT_CORRELATION
    return ScoreEvidence(confirmed, refuted, fisher_z < _SUPPORT_Z * standard_error)


def _correlate_differences(scores: np.ndarray) -> float:
    first, second = np.diff(scores, axis=0).T
    norm = math.sqrt((first @ first) * (second @ second))
    return float(np.clip(first @ second / norm, -0.999, 0.999)) if norm > 0 else 0.0


def _compare_column(pairs: pd.DataFrame, column: str) -> tuple[np.ndarray, np.ndarray]:
    """Return where both records have `column` with equal values, and where with different values."""
    values, other_values = pairs[column], pairs[f"{column}_other"]
    known, equal = ((values != "") & (other_values != "")).to_numpy(), (values == other_values).to_numpy()
    return known & equal, known & ~equal


def _get_rate(is_true: np.ndarray, is_counted: np.ndarray) -> float:
    return float(is_true[is_counted].mean()) if is_counted.any() else 0.0
