"""Ids as spreadsheets leave them, and matching the ids of one file to those of another."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from masterymap.numerics.arrays import Booleans, Integers
from masterymap.text import get_natural_sort_key

_DECORATION_PATTERN = r"""^(?:'(.*)|="(.*)"|([0-9]+)(?:[.,]00?|\.0{4,}))$"""
_DAMAGED_PATTERN = (
    r"(?i)[0-9]([.,][0-9]+e\+?|e\+)[0-9]+|#+|#(n/a|ref!|value!|name\?|num!|div/0!)|.*[\x00-\x1f].*"
)
_NULL_IDS = ["", "-", "--", "NULL", "null", "nan", "NaN", "None", "N/A", "n/a"]


def normalize_ids(ids: pd.Series) -> pd.Series:
    """Return `ids` without a spreadsheet's apostrophe, `="…"`, `.0` or thousands separators."""
    if ids.str.isdecimal().all():
        return ids.copy()
    ids = ids.str.replace(_DECORATION_PATTERN, r"\1\2\3", regex=True).str.strip()
    grouped = ids.str.fullmatch("[1-9][0-9]{0,2}((,[0-9]{3})+|([. \xa0][0-9]{3}){2,})")
    if grouped.any():
        ids = ids.mask(grouped, ids.str.replace(r"\D", "", regex=True))
    return ids.mask(ids.isin(_NULL_IDS), "")


def normalize_id(text: str) -> str:
    return re.sub(_DECORATION_PATTERN, r"\1\2\3", " ".join(text.split()))


def is_damaged(ids: pd.Series) -> Booleans:
    """Return a mask of the `ids` that a spreadsheet rounded, as to 1.11E+29, or replaced by an error."""
    damaged = np.zeros(len(ids), dtype=bool)
    is_non_numeric = ~ids.str.isdecimal().to_numpy(bool)
    damaged[is_non_numeric] = ids[is_non_numeric].str.fullmatch(_DAMAGED_PATTERN)
    return damaged


def argsort_ids(ids: pd.Series) -> tuple[Integers, Booleans]:
    """Return the indices that sort `ids` as text, and in that order whether each equals the next.

    Equal ids are in any order.
    """
    text = pa.array(ids)
    lengths = pc.min_max(pc.binary_length(text)).as_py()
    # State ids are numbers of one length, which sort as their text does and several times faster.
    if lengths["min"] == lengths["max"] and lengths["max"] < 19 and pc.all(pc.ascii_is_decimal(text)).as_py():
        keys = text.cast(pa.int64()).to_numpy()
    else:
        keys = pc.rank(text, tiebreaker="dense").to_numpy()
    order = keys.argsort()
    return order, np.diff(keys[order]) == 0


def normalize_campus_ids(ids: pd.Series) -> pd.Series:
    """Restore leading zeros. A campus number has nine digits: county, district (500 or more) and campus."""
    ids = normalize_ids(_fold_digits(ids))
    ids = ids.str.replace(r"^([0-9]{3})-([0-9]{3})-([0-9]{3})$", r"\1\2\3", regex=True)
    return ids.mask(ids.str.fullmatch(r"[1-9][0-9]?[5-9][0-9]{5}"), ids.str.zfill(9))


def normalize_district_ids(ids: pd.Series) -> pd.Series:
    ids = normalize_ids(_fold_digits(ids)).str.replace(r"^([0-9]{3})-([0-9]{3})$", r"\1\2", regex=True)
    return ids.mask(ids.str.fullmatch(r"[1-9][0-9]?[5-9][0-9]{2}"), ids.str.zfill(6))


def _fold_digits(ids: pd.Series) -> pd.Series:
    """Return `ids` with full-width digits as ASCII ones."""
    return ids if ids.str.isascii().all() else ids.mask(ids.str.isdecimal(), ids.str.normalize("NFKC"))


def find_students(ids: pd.Series, known: pd.Series) -> Integers:
    """Return each of `ids`' index in `known`, or -1. Leading zeros and case may differ if one id matches."""
    rows = _find_unique_rows(ids, known)
    if (rows < 0).any():
        taken = np.zeros(len(known), dtype=bool)
        taken[rows[rows >= 0]] = True
        loose = _find_unique_rows(ids.str.lstrip("0").str.upper(), known.str.lstrip("0").str.upper())
        rows = np.where((rows < 0) & (loose >= 0) & ~np.append(taken, True)[loose], loose, rows)
    return rows


def _find_unique_rows(ids: pd.Series, known: pd.Series) -> Integers:
    single = np.flatnonzero(~known.duplicated(keep=False) & (known != ""))
    return np.append(single, -1)[pd.Index(known.iloc[single]).get_indexer(pd.Index(ids))]


def fold_name(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip().rstrip(".")


def extract_number_key(name: str) -> str:
    """`Q01`, `Item 1` and `1` are one question, as `RC 2` and `2` are one category."""
    words = r"(?:q|question|item|no|rc|category|reporting category)?"
    number = re.fullmatch(words + r"[ .#]*0*(\d+[a-z]?)\.?", fold_name(name))
    return number[1] if number else fold_name(name)


def normalize_grade(text: str) -> str:
    return re.sub(r"^(grade|g)?[ 0]*|(\.0|rd|th)$", "", text.strip().lower())


def match_names(names: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Map each of `names` to its match in `known`: exact, else in any case, else by its number."""
    unmatched, candidates = list(dict.fromkeys(names)), list(known)
    matched: dict[str, str] = {}
    keys: tuple[Callable[[str], str], ...] = (str, fold_name, extract_number_key)
    for key in keys:
        name_groups, candidate_groups = _group_by_key(key, unmatched), _group_by_key(key, candidates)
        matched |= {
            same[0]: candidate_groups[k][0]
            for k, same in name_groups.items()
            if len(same) == len(candidate_groups[k]) == 1
        }
        taken = set(matched.values())
        unmatched = [name for name in unmatched if name not in matched]
        candidates = [name for name in candidates if name not in taken]
    return matched


def sort_naturally(names: Iterable[str]) -> list[str]:
    return sorted(set(names), key=lambda name: (get_natural_sort_key(name), name))


def _group_by_key(key: Callable[[str], str], names: list[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return groups
