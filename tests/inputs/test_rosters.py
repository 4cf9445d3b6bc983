"""Rosters with a class for each subject, untested students, and schools of several districts."""

import datetime
import random

import pandas as pd
import pytest
from support.exports import build_students, join_records, simulate_administration

from masterymap.errors import InputError
from masterymap.io.cleaning import clean_exports
from masterymap.io.private_ids import contains_private_ids
from masterymap.simulation.staar_writer import build_staar_records

ROSTER = """Local ID,Last Name,Grade,Course Name,Section,Teacher,Home Language
1,A,03,Math 3,M1,Lee,Spanish
1,A,03,ELAR 3,R1,Paz,Spanish
1,A,03,Math Intervention,I1,Kim,Spanish
1,A,03,Art,A1,Oz,Spanish
2,B,03,ELAR 3,R2,Paz,English
2,B,03,Math 3,M1,Lee,English
2,B,03,Math 3,M1,Abe,English
3,C,03,Math 3,M2,Ng,
3,C,03,ELAR 3,R1,Paz,
8,New,03,Math 3,M2,Ng,es-MX
9,Older,04,Math 4,M9,Roy,
"""


def build_state_file(count=3, **results):
    subjects = {name: simulate_administration(count, **results) for name in ("math", "reading")}
    return join_records(build_staar_records(build_students(count, schools=1), subjects))


@pytest.mark.parametrize(
    ("subject", "classes", "teachers"),
    [
        ("math", ["M1", "M1", "M2"], ["Lee", "Abe / Lee", "Ng"]),
        ("reading", ["R1", "R2", "R1"], ["Paz"] * 3),
    ],
)
def test_each_student_gets_the_class_of_the_tested_subject(input_directory, subject, classes, teachers):
    header, *rows = ROSTER.splitlines()
    for roster in (ROSTER, "\n".join([header, *reversed(rows)])):
        students = clean_exports(
            input_directory.build_settings(build_state_file(), select={"subject": subject}, roster=roster)
        ).students
        assert (list(students["class_id"]), list(students["teacher"])) == (classes, teachers)
    assert list(students["home_language"].fillna("-")) == ["es", "en", "-"]
    assert list(students["local_id"]) == ["000001", "000002", "000003"]
    assert set(students["grade"]) == {"3"}


def test_absent_and_unrecorded_students_are_listed_with_their_class(input_directory):
    content = build_state_file(score_code=["S", "A", "S"])
    untested = clean_exports(
        input_directory.build_settings(content, select={"subject": "math"}, roster=ROSTER)
    ).untested
    assert untested[["student_id", "school_id", "class_id", "reason"]].to_numpy().tolist() == [
        ["4000000001", "057905101", "M1", "absent"],
        ["8", "057905101", "M2", "no_record"],
    ]


def test_a_table_takes_its_subject_and_school_year_from_the_assessment(input_directory):
    roster = "student_id,School Year,class_id\n7,2024-25,Math A\n7,2025-26,Math B\n7,2025-26,Reading C\n"
    inputs = input_directory.build_settings(roster=roster)
    students = clean_exports(inputs, None, "Mathematics", datetime.date(2025, 10, 1)).students
    assert list(students["class_id"].fillna("-")) == ["-", "Math B", "-"]
    with pytest.raises(InputError, match="several school years"):
        clean_exports(inputs, None, "math")
    with pytest.raises(InputError, match=r"line 4: .*Set the assessment's `subject`"):
        clean_exports(inputs, None, None, datetime.date(2026, 5, 1))


def test_a_local_id_matches_only_in_its_own_district(input_directory):
    students = build_students(2).assign(local_id="000001", school_id=["057905101", "101912001"])
    content = join_records(build_staar_records(students, {"math": simulate_administration(2)}))
    roster = "Local ID,District Number,Class\n1,101912,B\n1,57905,A\n1,227901,C\n"
    assert list(
        clean_exports(input_directory.build_settings(content, roster=roster)).students["class_id"]
    ) == ["A", "B"]


@pytest.mark.parametrize(("school", "name"), [("school_id", "101"), ("school_name", "Lamar Elementary")])
@pytest.mark.parametrize("district", ["district_id", "district_name"])
def test_schools_of_two_districts_are_never_merged(input_directory, school, name, district):
    rows = f"a,North,{name},1,0\nb,South,{name},0,1\nc,north,{name},1,1\nd,South,Own,0,0\n"
    students = clean_exports(
        input_directory.build_settings(f"student_id,{district},{school},Q1,Q2\n{rows}")
    ).students
    north, south, also_north, own = students["school_id"]
    assert north == also_north != south
    assert (south, own) == (f"South-{name}", "Own")
    assert list(students["source_school_id"]) == [name] * 3 + ["Own"]


def test_a_local_id_of_two_districts_is_two_students(input_directory):
    table = "Local ID,District Number,Q1,Q2\n1,057905,1,0\n1,101912,1,0\n2,101912,0,1\n"
    assert list(clean_exports(input_directory.build_settings(table)).students["student_id"]) == [
        "057905-1",
        "101912-1",
        "2",
    ]


def test_a_users_layout_cannot_make_social_security_numbers_the_student_id(input_directory):
    records = "".join(f"{449_120_345 + 1_010_203 * number}L{number}+B\n" for number in range(9))
    layout = "field,start,end\nstudent_id,1,9\nitem_student_responses,12,13\n"
    with pytest.raises(InputError, match="Social Security"):
        clean_exports(input_directory.build_settings(records, layout=layout))
    students = clean_exports(
        input_directory.build_settings(records, layout=layout + "local_id,10,11\n")
    ).students
    assert list(students["student_id"]) == [f"L{number}" for number in range(9)]


def test_social_security_numbers_are_told_from_assigned_ids():
    rng = random.Random(1)
    numbers = [f"{rng.randint(449, 467)}{rng.randint(1, 99):02}{rng.randint(1, 9999):04}" for _ in range(30)]
    assert contains_private_ids(numbers) and not contains_private_ids(numbers, is_trusted=True)
    assert contains_private_ids(["123-45-6789", "XXX-XX-6780"], is_trusted=True)
    assert contains_private_ids(["123456789", "123456790", "S12345678"])
    for first in (100_000_001, 202_410_001, 4_000_000_000, 10_000_001):
        assert not contains_private_ids([str(first + offset) for offset in range(200)])
    assert not contains_private_ids([str(rng.randrange(10**8, 10**9)) for _ in range(200)])


def test_a_stray_social_security_number_reaches_no_table(input_directory):
    rows = "".join(f"s{number},{number % 2},1\n" for number in range(9))
    tables = clean_exports(input_directory.build_settings(f"ID,Q1,Q2\n{rows}453-21-6789,1,0\n"))
    assert (tables.summary["kept"], list(tables.excluded["line"])) == (9, [11])
    frames = [value.to_csv() for value in vars(tables).values() if isinstance(value, pd.DataFrame)]
    assert "6789" not in "".join(frames) + str(tables.summary)
