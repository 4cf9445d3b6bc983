"""What a table holds about a child reaches no message, and no page unless it is meant to."""

import numpy as np
import pytest
from support.cleaning import clean_inputs

from masterymap.check.inputs import check_inputs
from masterymap.errors import InputError

ROWS = "".join(f"{10_000_001 + n},{n % 2},{n // 2 % 2}\n" for n in range(40))


def test_an_unlisted_column_is_not_a_group(input_directory):
    text = "student_id,Lives With,ELL,Q1,Q2\n" + "".join(
        f"s{n},Aunt {n % 3},{n % 2},1,{n % 2}\n" for n in range(30)
    )
    tables = clean_inputs(input_directory.build_settings(text))
    assert tables.summary["groups"] == ["ell"] and "Aunt" not in tables.students.to_csv() + str(
        tables.summary
    )
    assert clean_inputs(input_directory.build_settings(text, groups="Lives With")).summary["groups"] == [
        "lives_with",
        "ell",
    ]


@pytest.mark.parametrize(
    "settings",
    [
        {"responses": f"student_id,Q1,Q2\n{ROWS}10000099,Zamora,1\n"},
        {"responses": "student_id,Q1,Q2\n" + ROWS.replace(",0\n", ",Zamora\n")},
        {"responses": f"student_id,Q1,Q2\n{ROWS}10000001,1,1\n"},
        {"responses": "student_id,form,Q1,Q2\n10000001,Zamora,1,0\nb,A,1,0\nc,A,0,0\n"},
        {"responses": f"student_id,Q1,Q2\n{ROWS}", "times": "student_id,Q1,Q2\n10000001,Zamora,3\n"},
        {"responses": f"student_id,Q1,Q2\n{ROWS}", "items": "item_id,points\nQ1,Zamora\n"},
        {"responses": f"student_id,Q1,Q2\n{ROWS}", "qmatrix": "item_id,add\nQ1,Zamora\nQ2,1\n"},
    ],
)
def test_messages_give_the_line_but_no_cell_or_id(input_directory, settings):
    result = check_inputs(input_directory.build_settings(**settings))
    messages = " ".join(result.problems + result.warnings + result.notes)
    assert "line " in messages and "Zamora" not in messages and "100000" not in messages


@pytest.mark.parametrize("separator", ["-", ""])
def test_social_security_numbers_are_never_ids(input_directory, separator):
    parts = np.random.default_rng(0).integers([449, 10, 1000], [467, 99, 9999], (30, 3))
    numbers = [separator.join(map(str, row)) for row in parts]
    rows = "".join(f"{number},s{n},1,{n % 2}\n" for n, number in enumerate(numbers))
    students = clean_inputs(input_directory.build_settings("ID,Local ID,Q1,Q2\n" + rows)).students
    assert students["student_id"].str.startswith("s").all() and numbers[0] not in students.to_csv()
    with pytest.raises(InputError, match="column `ID` look like Social Security numbers"):
        clean_inputs(input_directory.build_settings("ID,Locker,Q1,Q2\n" + rows))
