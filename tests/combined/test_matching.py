"""Record linkage: one student keeps one id, and two students never share one."""

import datetime
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from masterymap.longitudinal.identity import (
    AssessmentRecords,
    NameAgreement,
    compare_names,
    select_text_columns,
)
from masterymap.longitudinal.match_rules import MatchReason
from masterymap.longitudinal.matching import match_students
from masterymap.longitudinal.schools import unify_schools

GIVEN_NAMES = ["Ana", "Luis", "Mia", "Noah", "Zoe", "Omar", "Ivy", "Jude"]
FAMILY_NAMES = ["Garza", "Baker", "Nguyen", "Patel", "Smith", "Ortiz", "Reed", "Khan"]


def match(*files, subjects=None):
    """Return each file's combined student ids, and the doubts. A file is a dict of columns, a year apart."""
    frames = [pd.DataFrame({"school_id": "school", "score": np.nan} | file) for file in files]
    unified = unify_schools([select_text_columns(frame).assign(score=frame["score"]) for frame in frames])
    assessments = [
        AssessmentRecords(
            f"t{index}", subjects and subjects[index], datetime.date(2024 + index, 5, 1), records
        )
        for index, records in enumerate(unified)
    ]
    result = match_students(assessments)
    assert result.student_ids.is_unique
    assert all(len(set(indices)) == len(indices) for indices in result.student_indices)
    return [result.student_ids.take(indices).tolist() for indices in result.student_indices], result.doubts


def simulate_scores(ability, seed):
    return ability + 0.6 * np.random.default_rng(seed).normal(size=len(ability))


def test_state_id_follows_a_student_through_school_district_and_surname():
    student = {"student_id": ["1234567890"], "first_name": "Ana"}
    ids, doubts = match(
        student | {"last_name": "Garza", "district_id": "1", "school_id": "11", "grade": "5"},
        student | {"last_name": "Reed", "district_id": "2", "school_id": "21", "grade": "6"},
    )
    assert ids == [["1234567890"]] * 2
    assert doubts[["joined", "reason"]].to_numpy().tolist() == [[True, MatchReason.NAME_CHANGED]]


def test_file_with_both_ids_connects_files_with_one_each():
    ids, doubts = match(
        {"student_id": ["40417", "88123"]},
        {"student_id": ["2222222222", "1111111111"]},
        {"student_id": ["1111111111", "2222222222"], "local_id": ["040417", "088123"]},
    )
    assert ids == [["1111111111", "2222222222"], ["2222222222", "1111111111"], ["1111111111", "2222222222"]]
    assert doubts.empty


def test_local_id_selects_the_student_of_the_same_district():
    state_file = {
        "student_id": ["1111111111", "2222222222"],
        "local_id": "40417",
        "district_id": ["1", "2"],
        "school_id": ["11", "21"],
    }
    ids, _ = match(state_file, {"student_id": ["40417"], "school_id": "21"})
    assert ids[1] == ["2222222222"]
    ids, doubts = match(state_file, {"student_id": ["40417"]})
    assert ids[1] == ["40417"]
    assert doubts["reason"].tolist() == [MatchReason.AMBIGUOUS]


ANA = {"first_name": "Ana", "last_name": "Garza"}
LOCAL, STATE = {"student_id": ["40417"]}, {"student_id": ["1234567890"]}


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        (
            LOCAL | ANA | {"district_id": "1"},
            LOCAL | ANA | {"district_id": "2"},
            MatchReason.DIFFERENT_DISTRICT,
        ),
        (LOCAL | {"school_id": "11"}, LOCAL | {"school_id": "21"}, MatchReason.DIFFERENT_SCHOOL),
        (LOCAL | {"grade": "3"}, LOCAL | {"grade": "8"}, MatchReason.DIFFERENT_GRADE),
        (STATE | ANA, STATE | {"first_name": "Luis", "last_name": "Reed"}, MatchReason.DIFFERENT_NAME),
        (STATE | ANA, STATE | ANA | {"first_name": "Anabel"}, MatchReason.DIFFERENT_NAME),
        (STATE | ANA, {"student_id": ["1234567809"]} | ANA, MatchReason.SAME_NAME),
        (
            STATE | {"local_id": "40417"},
            {"student_id": ["9999999999"], "local_id": "40417"},
            MatchReason.DIFFERENT_STATE_ID,
        ),
        ({"student_id": ["1"]}, {"student_id": ["1"]}, MatchReason.ROW_NUMBER),
    ],
)
def test_doubtful_records_stay_apart_and_are_listed(first, second, reason):
    ids, doubts = match(first, second)
    assert ids[0] != ids[1]
    assert doubts[["joined", "reason"]].to_numpy().tolist() == [[False, reason]]


def test_name_is_remembered_across_a_file_without_names():
    ids, _ = match(LOCAL | ANA, LOCAL, LOCAL | {"first_name": "Luis", "last_name": "Reed"})
    assert ids == [["40417"], ["40417"], ["t2:40417"]]


def test_row_numbers_need_names_that_agree_throughout():
    quiz = {"student_id": list("12345678"), "first_name": GIVEN_NAMES, "last_name": FAMILY_NAMES}
    other_class = quiz | {"first_name": ["Ana", *GIVEN_NAMES[:7]], "last_name": ["Garza", *FAMILY_NAMES[:7]]}
    ids, _ = match(quiz, other_class, quiz)
    assert ids[0] == ids[2] == list("12345678")
    assert ids[1] == [f"t1:{number}" for number in range(1, 9)]


@pytest.mark.parametrize("id_format", ["{}", "S{:04}"])
def test_scores_decide_serial_ids_without_names(id_format):
    rng = np.random.default_rng(0)
    ability, other_ability = rng.normal(size=(2, 400))
    ids = {"student_id": [id_format.format(number) for number in range(1, 401)]}
    first, same, other = (
        ids | {"score": simulate_scores(values, seed)}
        for seed, values in enumerate([ability, ability, other_ability], 1)
    )
    matched, _ = match(first, other, same)
    assert matched[0] == matched[2] == ids["student_id"]
    assert not set(matched[0]) & set(matched[1])
    matched, _ = match(*(file | {"score": np.sort(file["score"]).round(1)} for file in (first, other)))
    assert not set(matched[0]) & set(matched[1])


def test_two_classes_with_the_same_serial_codes_are_seldom_joined_and_always_listed():
    ids = {"student_id": [f"S{number:02}" for number in range(1, 26)]}
    joined_counts = {"same": 0, "other": 0}
    for seed in range(8):
        ability, other_ability = np.random.default_rng(seed).normal(size=(2, 25))
        for name, second_ability in (("same", ability), ("other", other_ability)):
            scores = simulate_scores(ability, 100 + seed), simulate_scores(second_ability, 200 + seed)
            matched, doubts = match(*(ids | {"score": values} for values in scores))
            joined_counts[name] += matched[0] == matched[1]
            assert len(doubts) == 25 or (name == "same" and matched[0] == matched[1])
    assert joined_counts["same"] >= 7
    assert joined_counts["other"] <= 1


def test_row_numbers_after_an_inserted_student_stay_apart():
    ability = np.random.default_rng(0).normal(size=600)
    ids = {"student_id": [str(number) for number in range(1, 601)]}
    shifted = np.insert(ability, 400, 0)[:600]
    matched, _ = match(
        ids | {"score": simulate_scores(ability, 1)}, ids | {"score": simulate_scores(shifted, 2)}
    )
    assert np.equal(*matched).tolist() == [True] * 400 + [False] * 200


def test_learning_to_learn_matches_by_id_alone():
    directory = Path(os.environ.get("MASTERYMAP_SHARED", ""), "data/learning_to_learn")
    if not directory.is_dir():
        pytest.skip("needs MASTERYMAP_SHARED")
    tables = [pd.read_csv(directory / f"responses_grade{grade}.csv", index_col=0) for grade in (6, 9)]
    ids, doubts = match(*({"student_id": table.index, "score": table.mean(axis=1).array} for table in tables))
    assert ids == [table.index.tolist() for table in tables]
    assert doubts.empty


@pytest.mark.parametrize("seed", range(5))
def test_random_files_never_merge_two_students(seed):
    """Two districts issue the same local ids. Each file has random students and fields."""
    rng = np.random.default_rng(seed)
    students = pd.DataFrame(
        {
            "state_id": (10**9 + rng.choice(10**9, 200, replace=False)).astype(str),
            "local_id": np.tile(rng.choice(10**6, 100, replace=False), 2).astype(str),
            "district_id": np.repeat(["1", "2"], 100),
            "school_id": np.repeat(["11", "12", "21", "22"], 50),
            "first_name": rng.choice(GIVEN_NAMES, 200),
            "last_name": rng.choice(FAMILY_NAMES, 200),
        }
    )
    files, truth = [], []
    for _ in range(6):
        rows = students[(students["district_id"] == rng.choice(["1", "2"])) & (rng.random(200) < 0.8)]
        id_column = rng.choice(["state_id", "local_id"])
        dropped = [
            names
            for names in (["district_id"], ["local_id"], ["first_name", "last_name"])
            if rng.random() < 0.5
        ]
        file = rows.assign(student_id=rows[id_column]).drop(columns=sum(dropped, ["state_id"]))
        files.append(file.to_dict("list"))
        truth += rows.index.tolist()
    ids, _ = match(*files)
    combined_ids = np.concatenate(ids)
    assert pd.Series(truth).groupby(combined_ids).nunique().max() == 1
    assert len(set(combined_ids)) < 0.75 * len(combined_ids)


@pytest.mark.parametrize(
    ("name", "other_name", "expected"),
    [
        (("José", "O'Neil"), ("JOSE", "ONEIL"), NameAgreement.FULL),
        (("Oluwadamilare", "de la Peña-Montemayor"), ("OLUWADAMIL", "DE LA PENA-MONT"), NameAgreement.FULL),
        (("Ana Garza", ""), ("Ana M", "Garza Lopez"), NameAgreement.FULL),
        (("Garza", "Ana"), ("Ana", "Garza"), NameAgreement.FULL),
        (("Daniel", "Garza"), ("Daniela", "Garza"), NameAgreement.LAST_NAME_ONLY),
        (("Ana", ""), ("Luis", "Garza"), NameAgreement.CONFLICT),
        (("Ana", ""), ("Ana", "Garza"), NameAgreement.UNKNOWN),
    ],
)
def test_compare_names(name, other_name, expected):
    frames = (pd.DataFrame([pair], columns=["first_name", "last_name"]) for pair in (name, other_name))
    assert compare_names(*frames).tolist() == [expected]


def test_schools_are_unified_within_a_district_only():
    files = [
        {
            "school_id": ["227901101", "227901102"],
            "school_name": ["OAK EL", "ELM EL"],
            "district_id": "227901",
        },
        {"school_id": ["101", "Elm El"], "district_id": "227901"},
        {"school_id": ["227901101"]},
        {"school_id": ["7"], "district_id": "1"},
        {"school_id": ["7"], "district_id": "2"},
    ]
    unified = unify_schools([select_text_columns(pd.DataFrame(file)) for file in files])
    assert [frame["school_id"].tolist() for frame in unified] == [
        *[["227901101", "227901102"]] * 2,
        ["227901101"],
        ["1-7"],
        ["2-7"],
    ]
    assert unified[2][["school_name", "district_id"]].to_numpy().tolist() == [["OAK EL", "227901"]]
