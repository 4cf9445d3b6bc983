"""Exports of quiz systems, and other tables with several columns for a question or with fractional credit."""

import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from support.cleaning import clean_inputs, compute_config_shares, compute_shares, get_scores
from support.fuzzing import build_workbook
from support.quiz_exports import (
    FORMATS,
    FORMATS_WITHOUT_RESPONSES,
    format_canvas,
    format_google_sheet,
    format_moodle_responses,
    simulate_export,
    simulate_quiz,
)

from masterymap.cli.init import init
from masterymap.errors import InputError
from masterymap.io.cleaning import clean_exports
from masterymap.io.records import ExclusionReason

CANVAS = "name,id,sis_id,submitted,attempt,11: Red?,1.0,12: Blue?,2.0,n correct,n incorrect,score\n"
NEW_QUIZ = (
    "Name,ID,ItemID,ItemType,Red?,EarnedPoints,Status,ItemID.1,ItemType.1,Blue?,EarnedPoints.1,Status.1,"
)
NEW_QUIZ += "PointsPossible,OverallScore\n"
MOODLE = "Surname,First name,ID number,Email address,State,Started on,Grade/10.00,Q. 1 /3.33,Q. 2 /6.67\n"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_exact_share_of_points(input_directory, name, seed):
    quiz, text = simulate_export(name, seed=seed, student_count=40, item_count=6 + 3 * seed)
    tables = clean_inputs(input_directory.build_settings(text, qmatrix=quiz.qmatrix))
    assert compute_shares(tables) == pytest.approx(quiz.shares, abs=1e-9)
    assert tables.items["points"].max() <= 3 and not any(
        "add up" in text for text in tables.summary["warnings"]
    )
    if name not in FORMATS_WITHOUT_RESPONSES:
        assert np.array_equal(tables.blanks.set_index("student_id"), np.isnan(quiz.credit))


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_goes_through_init_alone(input_directory, name):
    quiz, text = simulate_export(name)
    init([input_directory.write_file("quiz.csv", text)], config := input_directory.path / "config.yaml")
    assert compute_config_shares(config) == pytest.approx(quiz.shares)


def test_steps_follow_the_levels_of_credit_and_scores_stay_exact(input_directory):
    tables = clean_inputs(
        input_directory.build_settings("id,Q1,Q2,Q3\na,1,0,2.5\nb,0.5,10,0\nc,0,10,2.5\nd,1,0,0\n")
    )
    assert tables.items[["points", "max_score"]].to_numpy().tolist() == [[2, 1], [1, 10], [1, 2.5]]
    assert tables.responses.iloc[:2, 1:].to_numpy().tolist() == [[2, 0, 1], [1, 1, 0]]
    assert get_scores(tables).loc["b"].tolist() == [0.5, 10, 0]


def test_an_item_on_which_nobody_earned_full_credit_keeps_its_worth(input_directory):
    tables = clean_inputs(input_directory.build_settings("id,Q1,Q2,Q3\na,1,0.5,0\nb,0.5,0,0\nc,0,0.5,0\n"))
    assert tables.items["max_score"].tolist() == [1, 1, 1]


def test_the_worth_may_be_in_the_cell(input_directory):
    tables = clean_inputs(input_directory.build_settings("id,Q1,Q2\na,1/2,50%\nb,0 / 2,100%\n"))
    assert compute_shares(tables) == {"a": 0.5, "b": pytest.approx(1 / 3)}


@pytest.mark.parametrize(
    "ids", [("Q1", "Q2"), ("1", "2"), ("11", "12"), ("Red?", "Blue?"), ("11: Red?", "12: Blue?")]
)
def test_a_qmatrix_may_name_questions_by_position_id_or_text(input_directory, ids):
    qmatrix = "item_id,add\n{1},1\n{0},1\n".format(*ids)
    tables = clean_inputs(
        input_directory.build_settings(CANVAS + "Ana,1,a,,1,x,0,y,2,1,1,2\n", qmatrix=qmatrix)
    )
    assert get_scores(tables).loc["a"].to_dict() == {ids[0]: 0, ids[1]: 2}


def test_canvas_uses_the_last_attempt_and_skips_questions_that_were_not_drawn(input_directory):
    rows = (
        "Ana,1,a,,2,x,1,y,2,2,0,3\nAna,1,a,,1,x,0,y,0,0,2,0\nLi,2,b,,1,x,1,,,1,0,1\nBo,3,c,,1,x,1,,,1,1,1\n"
    )
    tables = clean_inputs(input_directory.build_settings(CANVAS + rows))
    assert compute_shares(tables) == {"a": 1, "b": 1, "c": pytest.approx(1 / 3)}
    assert tables.excluded[["line", "reason"]].to_numpy().tolist() == [[3, ExclusionReason.SUPERSEDED]]


def test_two_children_who_typed_one_id_are_not_attempts(input_directory):
    with pytest.raises(InputError, match="conflicting duplicate"):
        clean_inputs(
            input_directory.build_settings(CANVAS + "Ana,1,a,,2,x,1,y,2,2,0,3\nLi,2,a,,1,x,0,y,0,0,2,0\n")
        )


def test_moodle_attempts_states_and_ungraded_answers(input_directory):
    rows = [
        "Garza,Ana,,Ana@example.org,Finished,6 October 2026 9:01 AM,10.00,3.33,6.67",
        "Garza,Ana,,ana@example.org,Finished,5 October 2026 1:01 PM,0.00,0.00,0.00",
        "Garza,Ana,,ana@example.org,In progress,7 October 2026 9:01 AM,-,-,-",
        "Wu,Li,,li@example.org,Finished,5 October 2026 9:01 AM,Not yet graded,3.33,Requires grading",
        "Paz,Bo,,bo@example.org,Finished,5 October 2026 9:01 AM,2.22,-1.11,3.33",
    ]
    tables = clean_inputs(input_directory.build_settings(MOODLE + "\n".join(rows)))
    expected = {"ana@example.org": 1, "li@example.org": 1, "bo@example.org": 1 / 3}
    assert compute_shares(tables) == pytest.approx(expected)
    assert tables.items["max_score"].tolist() == [1, 2]
    assert all(
        any(part in text for text in tables.summary["warnings"]) for part in ("not graded", "penalties")
    )


def test_an_absent_student_in_gradescope_is_listed_as_untested(input_directory):
    tables = clean_inputs(input_directory.build_settings(simulate_export("gradescope")[1]))
    assert tables.untested[["student_id", "reason"]].to_numpy().tolist() == [["1", "absent"]]


def test_a_total_row_that_adds_up_the_ids_is_not_a_student(input_directory):
    tables = clean_inputs(
        input_directory.build_settings(
            MOODLE + "Sum,Li,7,,Finished,,3.33,3.33,0\nTotal,,7,,,,3.33,3.33,0.00\n"
        )
    )
    assert tables.excluded["reason"].tolist() == [ExclusionReason.NOT_A_STUDENT] and len(tables.students) == 1


def test_zipgrade_options_and_keys_are_kept(input_directory):
    quiz, text = simulate_export("zipgrade-full")
    tables = clean_inputs(input_directory.build_settings(text))
    assert tables.items["key"].tolist() == quiz.keys and tables.items["multiple_choice"].all()
    assert tables.options.iloc[5, 1:].tolist() == [answer[1] for answer in quiz.list_answers(5)]


def test_files_with_different_questions_are_not_pooled(input_directory):
    text = format_canvas(simulate_quiz())
    paths = [
        input_directory.write_file("a.csv", text),
        input_directory.write_file("b.csv", text.replace("What is 2", "Why").replace(",70", ",80")),
    ]
    with pytest.raises(InputError, match=r"b\.csv: item Q2 has another question text"):
        clean_inputs(input_directory.build_settings(paths))


def test_points_are_checked_against_the_total(input_directory):
    def build_table(wrong_count):
        return "id,Total,Q1,Q2\n" + "".join(
            f"s{n},{1 + n % 2 - (n < wrong_count)},1,{n % 2}\n" for n in range(30)
        )

    warnings = clean_inputs(input_directory.build_settings(build_table(1))).summary["warnings"]
    assert any(
        "line 2: the items' points do not add up to column `Total` in 1 of 30" in text for text in warnings
    )
    with pytest.raises(InputError, match="20 of 30 records"):
        clean_inputs(input_directory.build_settings(build_table(20)))
    assert len(clean_inputs(input_directory.build_settings(build_table(20), ignore="Total")).students) == 30


def test_rows_under_the_header_describe_the_items(input_directory):
    text = "Student ID,Name,1,2\n,,3.4A [R],3.2(B) [S]\nKey,,A,C\nPoints possible,,1,2\n7,Key,A,B\n8,Li,B,C\n"
    tables = clean_inputs(input_directory.build_settings(text))
    assert tables.items[["key", "max_score", "standard", "readiness"]].to_numpy().tolist() == [
        ["A", 1, "3.4(A)", "readiness"],
        ["C", 2, "3.2(B)", "supporting"],
    ]
    assert get_scores(tables).T.to_dict("list") == {"7": [1, 0], "8": [0, 2]}


def test_a_bare_score_column_belongs_to_the_question_before_it(input_directory):
    tables = clean_inputs(
        input_directory.build_settings("Email,Q1,Score,Q2,Score\nA@x.org,B,1,C,0\nb@x.org,A,0,D,1\n")
    )
    assert get_scores(tables).T.to_dict("list") == {"a@x.org": [1, 0], "b@x.org": [0, 1]}


@pytest.mark.parametrize(
    "header",
    [
        "id,item,resp",
        "subject,item,correct",
        "participant_id,question,accuracy",
        "user_id,problem_id,outcome",
    ],
)
def test_research_spellings_of_a_long_table(input_directory, header):
    tables = clean_inputs(input_directory.build_settings(f"{header}\np1,i1,1\np1,i2,0\np2,i1,0\np2,i2,1\n"))
    assert get_scores(tables).T.to_dict("list") == {"p1": [1, 0], "p2": [0, 1]}


def test_the_shared_cases_give_their_expected_results(input_directory, shared):
    cases = sorted(path.parent for path in shared.glob("cases/*/expected.csv"))
    assert cases
    for case in cases:
        config = case / "input/config.yaml"
        if config.exists():
            with pytest.raises(InputError, match=r"second\.csv"):
                compute_config_shares(config)
            continue
        init([case / "input"], config := input_directory.path / case.name / "config.yaml")
        expected = pd.read_csv(case / "expected.csv", dtype={"student_id": str}, index_col=0)[
            "share_of_points"
        ]
        assert compute_config_shares(config) == pytest.approx(expected.to_dict(), abs=1e-4), case.name


def test_a_late_student_gets_the_steps_and_worth_of_the_frozen_calibration(input_directory):
    scales = {"items": ["Q1", "Q2", "Q3"], "points": [2, 2, 1], "max_scores": [1, 2, 5]}
    calibration = input_directory.write_file("calibration.json", json.dumps(scales))
    tables = clean_exports(
        input_directory.build_settings("id,Q1,Q2,Q3\na,1,1,0\n"), scales["items"], calibration=calibration
    )
    assert tables.responses.iloc[0, 1:].tolist() == [2, 1, 0]
    assert compute_shares(tables) == {"a": 2 / 8}


def test_the_worth_of_an_item_that_everyone_missed_follows_from_the_points_possible(input_directory):
    text = "StudentID,Earned Points,Possible Points,Stu1,PriKey1,Points1,Stu2,PriKey2,Points2\n"
    text += "7,1,4,A,A,1,A,B,0\n"
    assert compute_shares(clean_inputs(input_directory.build_settings(text))) == {"7": 0.25}


def test_a_question_that_the_points_possible_leave_out_is_not_an_item(input_directory):
    rows = "Ana,a,81,choice,x,2,Graded,82,essay,Fine,0,Graded,2,2\n"
    rows += "Li,b,81,choice,y,0,Graded,82,essay,,0,Graded,2,0\n"
    assert compute_shares(clean_inputs(input_directory.build_settings(NEW_QUIZ + rows))) == {"a": 1, "b": 0}


def test_new_quizzes_may_rescale_totals_and_name_items_by_id(input_directory):
    rows = "Ana,a,81,choice,x,1,Graded,82,choice,y,2,Graded,100,100\n"
    rows += "Li,b,81,choice,y,0,Graded,82,choice,y,2,Graded,100,66.67\n"
    inputs = input_directory.build_settings(NEW_QUIZ + rows, qmatrix="item_id,add\n82,1\n81,1\n")
    tables = clean_inputs(inputs)
    assert get_scores(tables).loc["b"].to_dict() == {"81": 0, "82": 2}
    assert not any("points" in text for text in tables.summary["warnings"])


def test_one_partial_credit_in_an_export_without_points_names_the_export_that_has_them(input_directory):
    quiz = simulate_quiz(is_weighted=False, has_partial_credit=False)
    quiz.credit[4, 2] = 0.5
    with pytest.raises(InputError, match=r"line 6: .* 1 of 30 records.*Use Moodle's Grades report"):
        clean_inputs(input_directory.build_settings(format_moodle_responses(quiz)))


def test_a_google_spreadsheet_without_a_perfect_score_needs_a_key(input_directory):
    quiz = simulate_quiz(is_weighted=False, has_partial_credit=False)
    quiz.credit[(quiz.credit == 1).all(axis=1), 0] = 0
    text = format_google_sheet(quiz)
    with pytest.raises(InputError, match=r"no key.*\[Score\]"):
        clean_inputs(input_directory.build_settings(text))
    key = "item_id,key\n" + "".join(f"{number},{key} cm\n" for number, key in enumerate(quiz.keys, 1))
    tables = clean_inputs(input_directory.build_settings(text, items=key))
    assert compute_shares(tables) == pytest.approx(quiz.shares)
    assert set(tables.students["class_id"]) == {"1", "2", "3"}


def test_numbered_questions_are_in_numeric_order_and_a_dash_is_no_id(input_directory):
    text = "ID number,Grade/3.00,Q. 10 /2.00,Q. 9 /1.00\n-,-,-,-\n7,2,2,0\n8,1,0,1\n"
    tables = clean_inputs(input_directory.build_settings(text))
    assert get_scores(tables).to_dict("list") == {"Q9": [0, 1], "Q10": [2, 0]}
    assert tables.items["item_id"].tolist() == ["Q9", "Q10"] and tables.untested.empty


def test_quarters_of_a_high_score_are_partial_credit(input_directory):
    tables = clean_inputs(input_directory.build_settings("id,Q1,Q2\na,1,5\nb,0,1.25\nc,1,2.5\nd,0,0\n"))
    assert get_scores(tables)["Q2"].to_dict() == {"a": 5, "b": 1.25, "c": 2.5, "d": 0}


def test_a_key_that_contradicts_a_scored_export_is_rejected(input_directory):
    text = "StudentID,Stu1,PriKey1,Points1,Stu2,PriKey2,Points2\n7,A,A,1,A,B,0\n"
    tables = clean_inputs(input_directory.build_settings(text, items="item,key\n1,a\n2,B\n"))
    assert compute_shares(tables) == {"7": 0.5}
    with pytest.raises(InputError, match=r"items\.csv: item 2 has another key than the one that"):
        clean_inputs(input_directory.build_settings(text, items="item,key\n1,A\n2,A\n"))


def test_a_table_of_points_that_starts_like_a_google_spreadsheet_needs_no_key(input_directory):
    text = "Timestamp,Score,student_id,Q1,Q2\n10/5/2026,1,a,1,0\n10/5/2026,1,b,0,1\n"
    assert compute_shares(clean_inputs(input_directory.build_settings(text))) == {"a": 0.5, "b": 0.5}


def test_a_gradebook_is_named_for_what_it_is(input_directory):
    text = "Student,ID,Quiz 1 (101),Quiz 2 (102),Current Score,Final Score\nAna,1,9,7,80,80\n"
    with pytest.raises(InputError, match=r"is a Canvas gradebook.*Student Analysis"):
        clean_inputs(input_directory.build_settings(text))


@pytest.mark.parametrize(
    "name", ["Unit 2 Quiz Student Analysis Report", "Unit 2 (Responses) - Form Responses 1"]
)
def test_a_quiz_is_named_without_its_export_suffix(input_directory, name, capsys):
    path = input_directory.write_file(f"{name}.csv", CANVAS + "Ana,1,a,,1,x,0,y,2,1,1,2\n")
    init([path], config := input_directory.path / "config.yaml")
    assert "items: tables/unit-2-items.csv" in capsys.readouterr().out
    assert "  unit-2:" in config.read_text() and "title: Unit 2\n" in config.read_text()


def test_a_google_workbook_without_points_possible_is_keyed_only_by_a_perfect_score(input_directory):
    def clean_workbook(quiz):
        content = build_workbook(re.sub(r" / \d+", "", format_google_sheet(quiz)))
        return clean_inputs(input_directory.build_settings(input_directory.write_file("quiz.xlsx", content)))

    quiz = simulate_quiz(has_partial_credit=False)
    assert get_scores(clean_workbook(quiz)).to_numpy().tolist() == quiz.scores.tolist()
    quiz.credit[(quiz.credit == 1).all(axis=1), 0] = 0
    with pytest.raises(InputError, match="no key"):
        clean_workbook(quiz)


@pytest.mark.parametrize(
    "text",
    [
        "id,Q1 Answer,Q1 Key,Q2 Answer,Q2 Key\na,B,B,A,C\nb,A,B,C,C\n",
        "id,item,response,key\na,Q1,B,B\na,Q2,A,C\nb,Q1,B,A\nb,Q2,D,D\n",
        "ID number,Grade/10,Response 1,Right answer 1,Response 2,Right answer 2\n"
        "a,7.5,x,x,y,z\nb,2.5,y,x,z,z\n",
    ],
)
def test_an_answer_that_equals_its_own_key_earns_the_items_tables_points(input_directory, text):
    tables = clean_inputs(input_directory.build_settings(text, items="item_id,points\nQ1,3\nQ2,1\n"))
    assert compute_shares(tables) == {"a": 0.75, "b": 0.25}


def test_points_possible_that_nobody_reached_go_to_the_one_item_with_partial_credit(input_directory):
    def build_export(*scores):
        return NEW_QUIZ + "".join(
            f"Ana,s{row},81,essay,x,{first},Graded,82,essay,y,{second},Graded,7,{first + second}\n"
            for row, (first, second) in enumerate(scores)
        )

    tables = clean_inputs(input_directory.build_settings(build_export((2, 4), (0, 3))))
    assert tables.items["max_score"].tolist() == [2, 5]
    ambiguous = build_export((2, 4), (1, 3))
    with pytest.raises(InputError, match=r"1 more than.*`points`"):
        clean_inputs(input_directory.build_settings(ambiguous))
    tables = clean_inputs(input_directory.build_settings(ambiguous, items="item_id,points\nQ1,3\n"))
    assert tables.items["max_score"].tolist() == [3, 4]


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("answer,correct,points", "B,TRUE,3 C,FALSE,1 A,FALSE,3 D,TRUE,1"),
        ("answer,correct,points", "B,B,3 C,D,1 A,B,3 D,D,1"),
        ("answer,correct_answer,points", "B,B,3 C,D,1 A,B,3 D,D,1"),
        ("score,points", "3,3 0,1 0,3 1,1"),
        ("is_correct,max_points", "1,3 0,1 0,3 1,1"),
        ("outcome,max_points", "correct,3 incorrect,1 incorrect,3 correct,1"),
        ("answer,points", "B,3 C,0 A,0 D,1"),
    ],
)
def test_a_long_tables_worth_is_not_taken_for_its_scores(input_directory, header, rows):
    pairs = zip(["a,Q1", "a,Q2", "b,Q1", "b,Q2"], rows.split(), strict=True)
    text = f"student_id,item_id,{header}\n" + "".join(f"{ids},{cells}\n" for ids, cells in pairs)
    assert compute_shares(clean_inputs(input_directory.build_settings(text))) == {"a": 0.75, "b": 0.25}


def test_columns_of_a_google_spreadsheet_that_earn_no_points_are_not_items(input_directory):
    quiz, text = simulate_export("google-sheet")
    table = pd.read_csv(io.StringIO(text), dtype=str)
    table.insert(6, "How was it?", ["easy", "hard"] * 15)
    table.loc[5, "Called home"] = "yes"
    tables = clean_inputs(input_directory.build_settings(table.to_csv(index=False), qmatrix=quiz.qmatrix))
    assert get_scores(tables).to_numpy().tolist() == quiz.scores.tolist()


def test_a_frozen_calibration_settles_worths_that_the_points_possible_leave_ambiguous(input_directory):
    scales = {"items": ["Q1", "Q2"], "points": [1, 1], "max_scores": [2, 5]}
    calibration = input_directory.write_file("calibration.json", json.dumps(scales))
    inputs = input_directory.build_settings(
        NEW_QUIZ + "Ana,a,81,choice,x,0,Graded,82,choice,y,0,Graded,7,0\n"
    )
    assert clean_exports(inputs, ["Q1", "Q2"], calibration=calibration).items["max_score"].tolist() == [2, 5]


@pytest.mark.parametrize(
    ("roles", "rows"),
    [
        ("Answer Key Points", "B,B,3,C,D,1 A,B,3,D,D,1 A,B,3,C,D,1"),
        ("Answer Points Correct", "B,3,1,C,1,0 A,3,0,D,1,1 A,3,0,C,1,0"),
        ("Correct Max", "1,3,0,1 0,3,1,1 0,3,0,1"),
        ("Answer Points", "B,3,C,0 A,0,D,1 A,0,C,0"),
    ],
)
def test_a_wide_tables_worth_is_not_taken_for_its_scores(input_directory, roles, rows):
    header = ",".join(f"{item} {role}" for item in ("Q1", "Q2") for role in roles.split())
    text = f"id,{header}\n" + "".join(
        f"{name},{row}\n" for name, row in zip("abc", rows.split(), strict=True)
    )
    assert compute_shares(clean_inputs(input_directory.build_settings(text))) == {
        "a": 0.75,
        "b": 0.25,
        "c": 0,
    }
