"""One small valid file of each kind that the state readers take, and random damage to them."""

import numpy as np
import pandas as pd
from support.exports import STAGED, build_students, join_records, simulate_administration

from masterymap.errors import InputError
from masterymap.io.cleaning import clean_exports
from masterymap.io.files import list_sources
from masterymap.io.state.survey import survey_state_files
from masterymap.simulation.staar_writer import build_interim_records, build_staar_records

ROSTER = """School Year,Local ID,Grade,Course Name,Section,Teacher,Home Language,Status,District Number
2025-26,1,03,Math 3,M1,Lee,Spanish,Active,057905
2025-26,1,03,ELAR 3,R1,Paz,Spanish,Active,057905
2025-26,2,03,ELAR 3,R1,Paz,English,Active,057905
2025-26,9,03,ELAR 3,R1,Paz,English,Active,057905
2024-25,2,02,ELAR 2,R0,Oz,English,Inactive,057905
"""
CURRENT_INTERIM_CSV = (
    "Administration Type,Window,Test Date,County-District-Campus Number,Student Last-Name,TSDS UID,Test Code,"
    "Item Student Responses,Item Correct Responses,Item Student Scores,Item Possible Scores,SE Alignment\n"
    "INT,Window 1,11102025,057905101,Garza,4000000001,I5M,BC ,BC ,112,112,5.1.5.2.A 5.2.5.3.A 5.2.5.3.B\n"
    "INT,Window 1,11102025,057905101,Li,4000000002,I5M,A,BC ,0,112,5.1.5.2.A 5.2.5.3.A 5.2.5.3.B\n"
)
_FRAGMENTS = [
    *(b"", b"-1", b"1e99", b"\xff", b"\r", b"\xef\xbb\xbf", b"INT", b"1327", b"0599", b"essay", b"10"),
    *(text.encode() for text in ("²", "é", "٣", "李", " " * 15)),
    *(bytes([code]) for code in b',;\n" 0129AHPS+*.\0'),
]


def build_samples():
    """Return the settings of each sample, and the name of the setting whose file is to be damaged."""
    students, results = build_students(3), simulate_administration(3, items=6, two_points=1, categories=2)
    with_essay = simulate_administration(3, items=6, two_points=1, categories=2, essay=np.array([0, 4, 10]))
    reading = {
        "responses": join_records(build_staar_records(students, {"reading": with_essay})),
        "select": {"subject": "reading"},
    }
    essay_row = pd.DataFrame([{"key": "See Appendix", "points": 10, "category": 2, "standard": "3.12(B)"}])
    key = pd.concat([results.items[:3], essay_row, results.items[3:]]).assign(item=range(1, 8))
    files = {
        "later-year": join_records(build_staar_records(students, {"math": results}, "0527")),
        "end-of-course": join_records(build_staar_records(students, {"biology": results}, "1325", 9)),
        "staged-csv": STAGED.encode(),
        "current-csv": CURRENT_INTERIM_CSV.encode(),
    } | {
        f"interim-{year}": join_records(build_interim_records(students, "math", results, year=year))
        for year in (2023, 2024, 2027)
    }
    return {name: ({"responses": content}, "responses") for name, content in files.items()} | {
        "reading": (reading, "responses"),
        "key": (reading | {"items": key.to_csv(index=False).encode()}, "items"),
        "roster": (reading | {"roster": ROSTER.encode()}, "roster"),
    }


def damage(content, rng):
    """Return `content` with a few fragments inserted or written over it, mostly at non-space bytes."""
    for _ in range(rng.randint(1, 4)):
        candidates = [index for index, byte in enumerate(content) if byte != ord(" ")] or [0]
        index, fragment = rng.choice(candidates) + rng.choice([0, 0, 0, 1, 20]), rng.choice(_FRAGMENTS)
        removed = rng.choice([len(fragment)] * 6 + [0, 1, 12, 10_000])
        content = content[:index] + fragment + content[index + removed :]
    return content


def read_damaged_sample(directory, sample, rng):
    """Survey and clean a damaged `sample`. Return the clean tables, or None if the file is rejected."""
    settings, name = sample
    inputs = directory.build_settings(**settings | {name: damage(settings[name], rng)})
    try:
        tables = clean_exports(inputs)
        if name == "responses" and "raw_possible" in tables.students:
            survey_state_files(list_sources(inputs.responses), inputs)
    except InputError:
        return None
    points = tables.responses.set_index("student_id")
    assert points.index.is_unique and tables.summary["read"] == len(points) + len(tables.excluded)
    assert (points.fillna(0).to_numpy(int) <= tables.items["points"].to_numpy()).all()
    return tables
