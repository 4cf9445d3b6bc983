"""One id for each school and district, over assessments whose exports spell them differently."""

from collections.abc import Sequence

import pandas as pd

from masterymap.io.schools import DEFAULT_SCHOOL, UNKNOWN_SCHOOL
from masterymap.longitudinal.identity import split_words

SCHOOL_COLUMNS = ["school_id", "school_name", "district_id", "district_name"]


def is_placeholder_school(school_ids: pd.Series) -> pd.Series:
    """Return where `school_ids` hold what the clean stage writes for an export that names no school."""
    return school_ids.str.fullmatch(f"(.*-)?({DEFAULT_SCHOOL}|{UNKNOWN_SCHOOL}|)")


def unify_schools(records: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    """Return each frame of `records` with `SCHOOL_COLUMNS` as the combined files spell them.

    Args:
        records: Each assessment's `identity.TEXT_COLUMNS`, oldest first. The latest name of a unit is kept.
    """
    schools = pd.concat(
        [
            frame.sort_values(["district_id", "school_name"], ascending=False)
            .drop_duplicates("school_id")[[*SCHOOL_COLUMNS, "source_school_id"]]
            .assign(assessment=index)
            for index, frame in enumerate(frame.drop_duplicates(SCHOOL_COLUMNS) for frame in records)
        ],
        ignore_index=True,
    )
    schools["code"] = schools["source_school_id"].mask(
        schools["source_school_id"] == "", schools["school_id"]
    )
    schools["district_id"] = _resolve_districts(schools)
    schools["code"] = _resolve_aliases(schools)
    schools["district_id"] = _resolve_districts(schools)
    is_shared = schools.groupby("code")["district_id"].transform("nunique") > 1
    is_prefixed = is_shared & (schools["district_id"] != "")
    schools["combined_id"] = schools["code"].mask(is_prefixed, schools["district_id"] + "-" + schools["code"])
    for column, key in (("school_name", "combined_id"), ("district_name", "district_id")):
        names = schools[column].where(schools[column] != "")
        schools[column] = names.groupby(schools[key]).transform("last").fillna("")
    unified = []
    for index, frame in enumerate(records):
        own = schools[schools["assessment"] == index].set_index("school_id")
        rows = own.iloc[own.index.get_indexer(frame["school_id"])]
        rows = rows.rename(columns={"combined_id": "school_id"})
        unified.append(frame.assign(**{column: rows[column].array for column in SCHOOL_COLUMNS}))
    return unified


def _resolve_districts(schools: pd.DataFrame) -> pd.Series:
    """A missing district id is that of the same district name, else that of the same school, if unique."""
    districts, names = schools["district_id"], schools["district_name"]
    by_name = _map_unique(names, districts)
    districts = districts.mask(districts == "", names.map(by_name).astype("str").fillna(names))
    by_school = _map_unique(schools["code"].mask(is_placeholder_school(schools["code"]), ""), districts)
    return districts.mask(districts == "", schools["code"].map(by_school).astype("str").fillna(""))


def _resolve_aliases(schools: pd.DataFrame) -> pd.Series:
    """A local export may give a campus's last three digits, or its name, instead of its full number."""
    numbered = schools[schools["code"].str.fullmatch("[0-9]{9}")]
    candidates: dict[tuple[str, str], set[str]] = {}
    for code, name, district in numbered[["code", "school_name", "district_id"]].itertuples(index=False):
        for alias in filter(None, (code[-3:], " ".join(split_words(name)))):
            for scope in (district, ""):
                candidates.setdefault((scope, alias), set()).add(code)
    codes = []
    for code, district in schools[["code", "district_id"]].itertuples(index=False):
        alias = code.zfill(3) if code.isdecimal() and district else " ".join(split_words(code))
        found = candidates.get((district, alias), set()) if district or not code.isdecimal() else set()
        codes.append(next(iter(found)) if len(found) == 1 else code)
    resolved = schools.assign(code=pd.array(codes, "str"))
    collides = resolved.duplicated(["assessment", "district_id", "code"], keep=False)
    return resolved["code"].mask(collides, schools["code"])


def _map_unique(keys: pd.Series, values: pd.Series) -> dict[str, str]:
    pairs = pd.DataFrame({"key": keys, "value": values})[(keys != "") & (values != "")].drop_duplicates()
    return dict(pairs.drop_duplicates("key", keep=False).itertuples(index=False))
