"""School ids that are unique across districts."""

import numpy as np
import pandas as pd

from masterymap.io.sheets.columns import build_categorical

DEFAULT_SCHOOL, UNKNOWN_SCHOOL = "school", "unknown"
_KEY_COLUMNS = ["school_id", "district_id", "district_name"]


def assign_school_ids(tested: pd.DataFrame, untested: pd.DataFrame) -> list[str]:
    """Give every student a `school_id` that identifies one school, in place, and return warnings.

    An id that several districts use is prefixed with the district, and `source_school_id` then keeps the
    exported ids. A student without a school gets `DEFAULT_SCHOOL` if no tested student has one, and
    otherwise `UNKNOWN_SCHOOL`.

    Args:
        tested: The students who have a result. Unknown text is "".
        untested: The students who have none, likewise.
    """
    factorized = [_factorize_schools(students) for students in (tested, untested)]
    schools = pd.concat([distinct for _, distinct in factorized], ignore_index=True)
    unassigned_count = int((tested["school_id"] == "").sum())
    if unassigned_count == len(tested):
        schools["school_id"] = DEFAULT_SCHOOL
    schools["school_id"] = schools["school_id"].replace("", UNKNOWN_SCHOOL)
    districts = _identify_districts(schools)
    district_counts = districts.mask(districts == "").groupby(schools["school_id"]).transform("nunique")
    is_shared = (district_counts > 1) & (districts != "")
    unique_ids = _qualify_ids(schools["school_id"], districts, is_shared)
    start = 0
    for students, (codes, distinct) in zip((tested, untested), factorized, strict=True):
        rows = slice(start, start := start + len(distinct))
        students["school_id"] = build_categorical(unique_ids[rows], codes)
        if is_shared.any():
            students["source_school_id"] = build_categorical(schools["school_id"][rows], codes)
    warnings = []
    if 0 < unassigned_count < len(tested):
        warnings.append(
            f"{unassigned_count:,} students have no school, and are reported under `{UNKNOWN_SCHOOL}`."
        )
    if is_shared.any():
        warnings.append(
            f"{schools['school_id'][is_shared].nunique():,} school ids occur in more than one district. Each "
            "district's school is reported apart, with the district before its id."
        )
    return warnings


def _factorize_schools(students: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """Return each student's index into the distinct combinations of `_KEY_COLUMNS`, and those."""
    keys = students[[name for name in _KEY_COLUMNS if name in students]]
    codes = np.zeros(len(keys), dtype=np.int64)
    for _, column in keys.items():
        column_codes = column.astype("category").cat.codes.to_numpy()
        codes = codes * (int(column_codes.max(initial=0)) + 2) + column_codes + 1
    codes = pd.factorize(codes)[0]
    first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
    return codes, keys.iloc[first_rows].astype("str").reindex(columns=_KEY_COLUMNS, fill_value="")


def _identify_districts(schools: pd.DataFrame) -> pd.Series:
    """Return each row's district id, or else the id that other rows give for its name, or else its name."""
    ids, names = schools["district_id"].astype("str"), schools["district_name"].astype("str")
    # The first six digits of a state campus number are the district, however its name is spelled.
    is_state_number = schools["school_id"].str.fullmatch("[0-9]{3}[5-9][0-9]{5}")
    ids = ids.mask(is_state_number & (ids == ""), schools["school_id"].str[:6])
    folded_ids, folded_names = ids.str.lstrip("0").str.casefold(), names.str.casefold()
    ids = _aggregate_text(ids, folded_ids, "max")
    id_of_name = _aggregate_text(ids, folded_names, "max").where(names != "", "")
    spelling = _aggregate_text(names, folded_names, "min")
    return ids.where(ids != "", id_of_name.where(id_of_name != "", spelling))


def _aggregate_text(values: pd.Series, keys: pd.Series, function: str) -> pd.Series:
    """Return `values.groupby(keys).transform(function)` for min or max, without a Python call per group."""
    ranks, distinct = pd.factorize(values, sort=True)
    return pd.Series(
        distinct[pd.Series(ranks).groupby(pd.factorize(keys)[0]).transform(function)], values.index
    )


def _qualify_ids(ids: pd.Series, districts: pd.Series, is_shared: pd.Series) -> pd.Series:
    """Prefix the shared `ids` with their district, without colliding with any other id."""
    used = set(ids[~is_shared])
    pairs = list(zip(districts[is_shared], ids[is_shared], strict=True))
    qualified = {}
    for district, school in sorted(set(pairs)):
        name = f"{district}-{school}"
        while name in used:
            name += "_"
        used.add(name)
        qualified[district, school] = name
    ids = ids.copy()
    ids[is_shared] = [qualified[pair] for pair in pairs]
    return ids
