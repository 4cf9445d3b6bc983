"""Ways in which other packages misread their input in silence."""

import pandas as pd
from support.exports import POINTS

from masterymap.io.records import ExclusionReason


def test_q_matrix_rows_are_matched_by_id_not_position(input_directory):
    result = input_directory.run_with_qmatrix(qmatrix="item_id,share,add\nQ3,1,1\nQ1,0,1\nQ2,1,0\n")
    assert result.qmatrix.loc[list(result.responses), ["add", "share"]].to_numpy().tolist() == [
        [1, 0],
        [0, 1],
        [1, 1],
    ]
    assert result.get_rows() == POINTS


def test_missing_answers_stay_missing_and_cost_no_student(input_directory, shared):
    folder = shared / "data/timss11_aut"
    given = pd.read_csv(folder / "responses.csv", dtype={"student_id": str}).set_index("student_id")
    result = input_directory.run_stages(folder / "responses.csv", qmatrix=folder / "qmatrix.csv")
    assert result.responses.astype(float).equals(given.drop(columns="school_id").sort_index().astype(float))


def test_a_missing_code_of_9_is_never_a_score(input_directory):
    answers = "student_id,Q1,Q2,Q3\n" + "".join(f"s{n},{n % 2},{9 if n % 3 else 1},0\n" for n in range(30))
    message = input_directory.capture_error(answers)
    assert "line 3: item Q2 has the impossible value 9" in message and "missing: [9]" in message
    assert input_directory.run_with_qmatrix(answers, missing=[9], blanks="not_presented").get_rows()[
        "s1"
    ] == [1, None, 0]
    assert input_directory.run_with_qmatrix(answers, missing=9).get_rows()["s1"] == [1, 0, 0]


def test_a_student_with_no_answers_is_listed_and_shifts_nobody(input_directory):
    result = input_directory.run_with_qmatrix("student_id,Q1,Q2,Q3\nc,1,1,0\nb,,,\na,0,0,1\n")
    assert result.get_rows() == {"a": [0, 0, 1], "c": [1, 1, 0]}
    assert result.excluded.to_numpy().tolist() == [["responses.csv", 3, "b", ExclusionReason.NO_ANSWERS]]


def test_a_score_or_option_that_nobody_chose_renumbers_nothing(input_directory):
    result = input_directory.run_with_qmatrix(
        "student_id,Q1,Q2,Q3\na,0,1,0\nb,2,2,1\n", items="item_id,points\nQ3,3\n"
    )
    assert (result.get_rows(), list(result.items["points"])) == ({"a": [0, 1, 0], "b": [2, 2, 1]}, [2, 2, 3])
    result = input_directory.run_with_qmatrix(
        "student_id,Q1,Q2,Q3\na,A,D,D\nb,D,B,A\n", items="item_id,key\nQ1,D\nQ2,B\nQ3,C\n"
    )
    assert result.get_rows() == {"a": [0, 0, 0], "b": [1, 1, 0]}


def test_two_forms_with_the_same_item_numbers_are_not_pooled(input_directory):
    answers = "student_id,Form,Q1,Q2,Q3\na,A,1,0,1\nb,A,0,0,1\nc,B,1,1,0\n"
    assert "select: {form: A}" in input_directory.capture_error(answers)
    assert list(input_directory.run_with_qmatrix(answers, select={"form": "b"}).get_rows()) == ["c"]
    assert list(input_directory.run_with_qmatrix(answers, select={"form": "all"}).get_rows()) == [
        "a",
        "b",
        "c",
    ]
    long = "student_id,form,item_id,response\n" + "".join(f"{s},{s},Q{n},1\n" for s in "ab" for n in "123")
    assert "more than one form" in input_directory.capture_error(long)
