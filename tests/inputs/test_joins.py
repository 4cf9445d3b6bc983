"""Rosters and times."""

import numpy as np
import pandas as pd
import pytest
from support.exports import build_students, join_records, simulate_administration

from masterymap.simulation.staar_writer import build_staar_records

SECONDS = {"007": [12.5, 30.0, 90.0], "7": [20.0, 40.0, 60.0], "NA": [15.0, None, 45.0]}


@pytest.mark.parametrize(
    "times",
    [
        "student_id,Q3,Q1,Q2\nNA,45,15,5\n7,60,20,40\n007,90,12.5,30\n",
        "student_id;Q1;Q2;Q3\n007;12,5;30;90\n7;20;40;60\nNA;15;;45\n",
        "student_id,Q1,Q2,Q3\n007,12500,30000,90000\n7,20000,40000,60000\nNA,15000,,45000\n",
        "student_id,Q1,Q2,Q3\n007,PT12.5S,0:30,PT1M30S\n7,20 s,40000ms,00:01:00\nNA,0.25 min,NA,45\n",
        "student_id,Q1 time (ms),Q2_time,Q3 (min)\n007,12500,30,1.5\n7,20000,40,1\nNA,15000,,.75\n",
        "Student ID,Question,Time (s)\n007,Q1,12.5\n007,Q2,30\n007,Q3,90\n"
        "7,Q1,20\n7,Q2,40\n7,Q3,60\nNA,Q1,15\nNA,Q3,45\n",
    ],
)
def test_times_in_common_units_and_shapes(input_directory, times):
    assert input_directory.run_with_qmatrix(times=times, blanks="not_presented").get_rows("times") == SECONDS


@pytest.mark.parametrize("row", ["7;1,300.25;1.5;2", "7;1.300,25;1,5;2", "7;1\xa0300,25;1,5;2"])
def test_thousands_separators_where_the_file_shows_what_they_are(input_directory, row):
    assert input_directory.run_with_qmatrix(times=f"student_id;Q1;Q2;Q3\n{row}\n").get_rows("times")["7"] == [
        1300.25,
        1.5,
        2,
    ]


def test_a_long_table_carries_its_own_times(input_directory):
    long = "student_id,item_id,response,seconds\na,Q1,1,2\na,Q2,0,0.5\na,Q3,1,\n"
    assert input_directory.run_with_qmatrix(long, time_unit="minutes").get_rows("times") == {
        "a": [120, 30, None]
    }


def test_impossible_times_are_counted_and_their_answers_kept(input_directory):
    result = input_directory.run_with_qmatrix(times="student_id,Q1,Q2,Q3\n007,0,-1,86400\n7,20,40,60\n")
    assert result.get_rows("times") == {"007": [None] * 3, "7": [20, 40, 60], "NA": [None] * 3}
    assert (result.summary["times_set_aside"], result.get_rows()["007"]) == (3, [1, 0, 2])


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ('7,"1,250",30,20', "thousands or decimals"),
        ('7,1.250,"30,5",20', "thousands or decimals"),
        ("7,soon,1,2", "line 2: the cell in column `Q1` is not a time"),
        ("7,700,800,900", "time_unit"),
        ("7,10,20,30\n7,11,20,30", "other times"),
        ("8,10,20,30", "none of its ids"),
    ],
)
def test_doubtful_times_are_refused(input_directory, rows, cause):
    assert cause in input_directory.capture_error(times=f"student_id,Q1,Q2,Q3\n{rows}\n")


def test_extra_time_removes_a_students_times(input_directory):
    roster = "student_id,class_id,Extended Time\n007,3A,Yes\n7,3A,\nNA,3B,0\n"
    result = input_directory.run_with_qmatrix(
        times="student_id,Q1,Q2,Q3\n007,5,6,7\n7,20,40,60\n", roster=roster
    )
    assert list(result.students["extra_time"]) == [True, False, False]
    assert result.get_rows("times")["007"] == [None] * 3


@pytest.mark.parametrize(
    "roster",
    [
        "student_id,class_id\n4000000001,B\n4000000000,A\n4000000000,A\n999,C\n",
        "student_id,class_id\n000002,B\n000001,A\n999,C\n",
        "Local ID,Section\n2,B\n1.0,A\n999,C\n",
        "TSDS ID,Local ID,Class\n4000000001,,B\n,1,A\n999,998,C\n",
    ],
)
def test_a_roster_is_matched_on_the_state_or_the_local_id(input_directory, roster):
    result = input_directory.run_stages(
        join_records(build_staar_records(build_students(3), {"math": simulate_administration(3)})),
        roster=roster,
    )
    assert list(result.students["class_id"].fillna("-")) == ["A", "B", "-"]
    assert result.unmatched[["student_id", "reason"]].to_numpy().tolist() == [
        ["999", "in the roster, but has no result"],
        ["4000000002", "tested, but not in the roster"],
    ]


def test_a_class_merged_down_its_column_holds_for_each_row(input_directory):
    roster = pd.DataFrame({"class_id": ["A", "A", "B"], "student_id": ["007", "7", "NA"], "teacher": "Lee"})
    roster.set_index(["class_id", "student_id"]).to_excel(
        path := input_directory.path / "roster.xlsx", merge_cells=True
    )
    assert list(input_directory.run_with_qmatrix(roster=path).students["class_id"]) == ["A", "A", "B"]


def test_two_teachers_first_periods_are_two_classes(input_directory):
    result = input_directory.run_with_qmatrix(
        roster="student_id,Period,Teacher\n007,1,Lee\n7,1,Paz\nNA,2,Paz\n"
    )
    assert list(result.students["class_id"]) == ["Lee 1", "Paz 1", "Paz 2"]


def test_answers_and_times_may_share_a_sheet(input_directory):
    path = input_directory.write_file(
        "both.csv", "student_id,Q1,Q1 time,Q2,Q2 time,Q3,Q3 time\na,1,20,0,30,1,40\n"
    )
    result = input_directory.run_with_qmatrix(path, times=path)
    assert (result.get_rows(), result.get_rows("times")) == ({"a": [1, 0, 1]}, {"a": [20, 30, 40]})


def test_lost_zeros_are_not_forgiven_where_two_students_fit(input_directory):
    result = input_directory.run_with_qmatrix(roster="student_id,class_id\n07,A\nNA,B\n")
    assert list(result.students["class_id"].fillna("-")) == ["-", "-", "B"]


def test_a_student_in_two_classes_is_refused(input_directory):
    assert "line 3: the student is listed again" in input_directory.capture_error(
        roster="student_id,class_id\n7,A\n7,B\n"
    )


def test_real_times_are_joined_by_id(input_directory, shared):
    folder = shared / "data/spatial_rotation"
    given = pd.read_csv(folder / "times.csv", index_col=0).sort_index()
    result = input_directory.run_stages(
        folder / "responses.csv", qmatrix=folder / "qmatrix.csv", times=given.iloc[::-1, ::-1].to_csv()
    )
    assert np.allclose(result.times, given)
