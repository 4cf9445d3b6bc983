"""Decodes the students and score codes in one subject of a block of state records."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from masterymap.io.private_ids import contains_private_ids
from masterymap.io.records import ExclusionReason, get_reason_code
from masterymap.io.sheets.columns import build_categorical
from masterymap.io.state.blocks import RecordBlock
from masterymap.io.state.fixed_width import (
    decode_text,
    factorize_rows,
    is_blank,
    parse_numbers,
)
from masterymap.io.state.forms import FORM_FIELDS
from masterymap.io.state.layouts import ANSWER_FIELDS
from masterymap.numerics.arrays import Booleans
from masterymap.storage import STATE_LEVELS

_YES_NO = {"0": "No", "1": "Yes"}
# Each group's field, and the labels for its codes. A code that is not here is kept as it is.
GROUPS = {
    "sex": ("sex", {"F": "Female", "M": "Male"}),
    "ethnicity_race": (
        "ethnicity_race",
        {
            "H": "Hispanic or Latino",
            "I": "American Indian or Alaska Native",
            "A": "Asian",
            "B": "Black or African American",
            "P": "Native Hawaiian or Pacific Islander",
            "W": "White",
            "T": "Two or more races",
            "N": "",
        },
    ),
    "economic_disadvantage": ("economic_disadvantage", _YES_NO | {"2": "Yes", "9": "Yes"}),
    "emergent_bilingual": ("eb_lep", _YES_NO | {"C": "Yes"} | dict.fromkeys("FSTRE", "Formerly")),
    "special_ed": ("special_ed", _YES_NO),
    "retester": ("first_time_or_retester", {"F": "No", "R": "Yes"}),
}
CAMPUS = "county_district_campus_number"
_SCHOOL_FIELDS = {"school_id": CAMPUS, "school_name": "campus_name", "district_name": "district_name"}
_NO_INFORMATION = np.frombuffer(b" *D", np.uint8)
_MAX_ATTEMPTS = 10
_ID_SAMPLE_SIZE = 200
_GRADES = ["", *map(str, range(1, 13))]


def decode_student_identity(block: RecordBlock) -> tuple[pd.DataFrame, NDArray[np.int8]]:
    """Return the ids, names and schools of `block`, and each record's exclusion reason (0 for a result)."""
    row_count = len(block.lines)
    reasons = np.zeros(row_count, dtype=np.int8)
    # An interim that was opened and left empty still lists its items.
    names = (*ANSWER_FIELDS, *FORM_FIELDS) if block.kind == "interim" else ANSWER_FIELDS
    has_no_items = np.logical_and.reduce([is_blank(block.get_chars(name)) for name in names])
    reasons[has_no_items] = get_reason_code(ExclusionReason.NO_ITEM_DATA)
    rank = block.source.rank * _MAX_ATTEMPTS + np.clip(
        parse_numbers(block.get_chars("attempt")), 0, _MAX_ATTEMPTS - 1
    )
    if "score_code" in block.fields:
        code = block.get_chars("score_code")[:, 0]
        reasons[code != ord("S")] = get_reason_code(ExclusionReason.NOT_SCORED)
        reasons[code == ord("A")] = get_reason_code(ExclusionReason.ABSENT)
        rank[np.isin(code, _NO_INFORMATION)] = -1
    if block.kind == "damaged":
        reasons[:] = get_reason_code(ExclusionReason.DAMAGED_RECORD)
    peims = block.get_text("peims_id")
    state, local = (_clear_placeholder_ids(block.get_text(name)) for name in ("tsds_id", "local_student_id"))
    state_is_private, local_is_private = (_find_copies(ids, peims) for ids in (state, local))
    # The student id of a test before STAAR is the PEIMS id, under whatever name a user's layout gives it.
    if block.kind == "own" and contains_private_ids(state[:_ID_SAMPLE_SIZE].unique()):
        state_is_private = (state != "").to_numpy()
    ids = state.mask(state_is_private, "") if state_is_private.any() else state
    local = local.mask(local_is_private, "") if local_is_private.any() else local
    if (lacks_state_id := ids == "").any():
        ids = ids.mask(lacks_state_id, local)
    private = (state_is_private | local_is_private) & (ids == "").to_numpy()
    reasons[private & (reasons == 0)] = get_reason_code(ExclusionReason.PRIVATE_ID)
    codes, first_rows = factorize_rows(*(block.get_chars(name) for name in _SCHOOL_FIELDS.values()))
    schools = {
        column: decode_text(block.get_chars(name)[first_rows]) for column, name in _SCHOOL_FIELDS.items()
    }
    schools["district_id"] = schools["school_id"].str[:6].where(schools["school_id"].str.len() == 9, "")
    columns = {
        "source": build_categorical([block.source.name], np.zeros(row_count, dtype=np.int8)),
        "line": block.lines,
        "rank": rank,
        "student_id": ids,
        "local_id": local,
        "first_name": block.get_text("first_name"),
        "last_name": block.get_text("last_name"),
    } | {column: build_categorical(values, codes) for column, values in schools.items()}
    return pd.DataFrame(columns, copy=False), reasons


def _find_copies(ids: pd.Series, peims_ids: pd.Series) -> Booleans:
    """Return a mask of the `ids` that equal the PEIMS id, of which only the last four digits may be given."""
    copies = (ids == peims_ids) & (ids != "")
    if (candidates := (ids.str.len() == 9) & peims_ids.str.startswith("*****")).any():
        copies |= candidates & (ids.str[-4:] == peims_ids.str[-4:])
    return copies.to_numpy(bool)


def _clear_placeholder_ids(ids: pd.Series) -> pd.Series:
    """Return `ids` with "" for those that consist of zeros and asterisks."""
    filler = pc.equal(pc.binary_length(pc.ascii_ltrim(pa.array(ids), "0*")), 0).to_numpy(zero_copy_only=False)
    return ids.mask(filler, "") if filler.any() else ids


def decode_student_details(block: RecordBlock) -> dict[str, Any]:
    """Return the groups, grade, scores and performance level of each record of `block`, by column."""
    columns: dict[str, Any] = {}
    for group, (name, labels) in GROUPS.items():
        if block.get_chars(name).shape[1]:
            codes, letters = pd.factorize(block.get_chars(name)[:, 0])
            columns[group] = build_categorical(
                [labels.get(chr(one), chr(one).strip()) for one in letters], codes
            )
    for name in ("scale_score", "raw_score"):
        numbers = parse_numbers(block.get_chars(name))
        columns[name] = pd.arrays.IntegerArray(numbers, numbers < 0)
    grades = parse_numbers(block.get_chars("grade"))
    columns["grade"] = build_categorical(_GRADES, np.where((grades > 0) & (grades < len(_GRADES)), grades, 0))
    level = np.zeros(len(block.lines), dtype=np.uint8)
    for rank, (name, flag) in enumerate(
        [("approaches", "0"), *((name, "1") for name in STATE_LEVELS[1:])], 1
    ):
        if block.get_chars(name).shape[1]:
            level = np.maximum(level, (block.get_chars(name)[:, 0] == ord(flag)) * np.uint8(rank))
    return columns | {"state_level": build_categorical(["", *STATE_LEVELS], level)}
