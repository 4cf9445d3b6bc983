"""Each way of assigning a Q-matrix, and the checks before any fit."""

import numpy as np
import pandas as pd
import pytest
from support.exports import ANSWERS, QMATRIX

from masterymap.check.inputs import check_inputs
from masterymap.io.skills import read_skills, warn_unnamed_skills
from masterymap.io.standards import normalize_standard, parse_standards
from masterymap.qmatrix.build import assign_skills
from masterymap.qmatrix.expert import read_ratings
from masterymap.qmatrix.identification import check_identifiability
from masterymap.qmatrix.raters import compute_fleiss_kappa

EXPECTED = {"add": {"Q1": 1, "Q2": 0, "Q3": 1}, "share": {"Q1": 0, "Q2": 1, "Q3": 1}}


@pytest.mark.parametrize(
    "qmatrix",
    [
        QMATRIX,
        "Our Q-matrix\n\nItem;add;share;Notes\nQ1;x;;easy\nQ2;;X;\nQ3;yes;TRUE;\nTotal;2;2;\nDrafted in "
        "May\n",
        '"",add,share\n"Q1",1.0,0.0\n"Q2",0,1\n"Q3",1,1\n',
        "item_id,add,share\nQ1,1\nQ2,,1\nQ3,1,1\n",
        "item,skill\nQ1,add\nQ2,share\nQ3,Add\nQ3,share\n",
        "item,skills\nQ1,add\nQ2,share\nQ3,add; share\n",
    ],
)
def test_an_experts_matrix_as_people_write_it(input_directory, qmatrix):
    assert input_directory.run_with_qmatrix(qmatrix=qmatrix).qmatrix.to_dict() == EXPECTED


def test_a_skill_is_not_lost_for_being_named_like_a_note_or_a_total(input_directory):
    qmatrix = ",sum,number,expert,mean,Total\nQ1,1,0,0,0,1\nQ2,0,1,0,0,1\nQ3,0,0,1,1,2\n"
    result = input_directory.run_with_qmatrix(qmatrix=qmatrix, skills="skill,prerequisites\nmean,sum\n")
    assert list(result.qmatrix) == ["sum", "number", "expert", "mean"]
    assert result.prerequisites == [("sum", "mean")]


def test_the_states_answer_key_gives_categories_and_standards(input_directory):
    key = (
        "STAAR Grade 3 Mathematics 2022 Answer Key,,,,\n"
        "Item Number,Reporting Category,Readiness or Supporting,Content Student Expectation,Correct Answer\n"
        "1,2,Readiness,3.4(A),C\n2,1,Supporting,3.2 (B),J\n3,2,Readiness,3.5.E,A\n"
        "Copyright © 2022 Texas Education Agency. All rights reserved.,,,,\n"
    )
    answers = "student_id,Q1,Q2,Q3\na,C,J,B\n"
    result = input_directory.run_stages(answers, items=key)
    assert result.qmatrix.to_dict("list") == {"1": [0, 1, 0], "2": [1, 0, 1]}
    assert result.get_rows() == {"a": [1, 1, 0]}
    skills = 'skill,standards\nnumbers,3.2\nsums,"3.4A, 3.5A-E"\n'
    assert input_directory.run_stages(answers, items=key, skills=skills).qmatrix.to_dict("list") == {
        "numbers": [0, 1, 0],
        "sums": [1, 0, 1],
    }
    assert list(input_directory.run_stages(answers, items=key, qmatrix="standard").qmatrix) == [
        "3.2(B)",
        "3.4(A)",
        "3.5(E)",
    ]
    message = input_directory.capture_error(
        answers, items=key, qmatrix="standard", skills=skills.replace("A-E", "A")
    )
    assert "Standard 3.5(E) (item 3) belongs to no skill" in message


@pytest.mark.parametrize(
    "spelling", ["3.4(A)", "3.4A", "3.4.A", "3.4 (A)", "3.4a", "TEKS 3.4A", "5.2.3.4.A", "3.2.4.A"]
)
def test_a_standard_in_any_spelling(spelling):
    assert parse_standards(spelling) == ["3.4(A)"]


def test_standards_of_courses_and_of_other_states():
    assert parse_standards("A.2C A.10(E); 3.11D(ii)") == ["A.2(C)", "A.10(E)", "3.11(D)(ii)"]
    assert normalize_standard("3.OA.A.1") == "3.OA.A.1"


def test_raters_are_merged_with_their_agreement_and_disputes(input_directory):
    texts = [QMATRIX, "item_id,Share,add\nQ3,1,1\nQ2,1,0\nQ1,1,1\n", QMATRIX.replace("Q3,1,1", "Q3,0,1")]
    result = input_directory.run_with_qmatrix(
        qmatrix=[input_directory.write_file(f"rater{n}.csv", text) for n, text in enumerate(texts)]
    )
    assert result.qmatrix.to_dict() == EXPECTED
    raters = result.skills["raters"]
    assert [(c["item_id"], c["skill"], c["votes"], c["kept"]) for c in raters["disputed"]] == [
        ("Q1", "share", 1, False),
        ("Q3", "add", 2, True),
    ]
    assert (raters["agreement"], raters["kappa"]) == pytest.approx((4 / 6, 0.5))
    stacked = "rater,item_id,add,share\n" + "".join(
        f"{r},{line}\n" for r in "ab" for line in QMATRIX.splitlines()[1:]
    )
    assert input_directory.run_with_qmatrix(qmatrix=stacked).skills["raters"]["kappa"] == 1


def test_kappa_is_that_of_the_definition():
    votes = np.random.default_rng(1).integers(0, 6, size=40)
    table = np.column_stack([votes, 5 - votes])
    agree, chance = ((table**2).sum(axis=1) - 5).mean() / 20, ((table.mean(axis=0) / 5) ** 2).sum()
    assert compute_fleiss_kappa(votes, 5) == pytest.approx((agree - chance) / (1 - chance))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"qmatrix": QMATRIX + "Q4,1,0\n"}, "Item Q4 is in the Q-matrix but not in the answers"),
        ({"qmatrix": QMATRIX.replace("Q3,1,1\n", "")}, "item Q3 is not in the Q-matrix"),
        ({"qmatrix": QMATRIX.replace("Q3,1,1", "Q3,0,0")}, "item Q3 has no skill"),
        ({"qmatrix": QMATRIX + "Q1,1,0\n"}, "line 5: item Q1 is listed twice"),
        (
            {"qmatrix": QMATRIX.replace("Q3,1,1", "Q3,2,1")},
            "line 4: the cell of item Q3 under add is not 0 or 1",
        ),
        ({"qmatrix": QMATRIX.replace("Q3,1,1", "Q3,1")}, "line 4: the row has fewer cells"),
        ({"qmatrix": "add,share\n1,0\n0,1\n1,1\n"}, "needs a column `item_id`"),
        ({"skills": "skill,prerequisites\nadd,share\nshare,add\n"}, "cycle: add → share → add"),
        ({"skills": "skill,prerequisites\nadd,count\n"}, "unknown skill"),
        ({"skills": "skill,name\n1,Adding\n"}, "Use the same ids"),
    ],
)
def test_an_invalid_qmatrix_is_rejected_with_its_remedy(input_directory, settings, cause):
    assert cause in input_directory.capture_error(**settings)


def test_ignored_items_leave_both_tables(input_directory):
    result = input_directory.run_with_qmatrix(ignore="Q3")
    assert list(result.responses) == list(result.qmatrix.index) == ["Q1", "Q2"]


def test_weights_are_for_the_lltm(input_directory):
    assert (
        input_directory.run_with_qmatrix(
            qmatrix=QMATRIX.replace("Q3,1,1", "Q3,2,1"), weights=True
        ).qmatrix.loc["Q3", "add"]
        == 2
    )


def test_prerequisites_pass_through_a_skill_that_is_not_tested(input_directory):
    skills = "Skill,Prerequisites\nADD,\nmultiply,add\nshare,multiply\n"
    assert input_directory.run_with_qmatrix(skills=skills).prerequisites == [("add", "share")]


def test_weak_skills_are_fitted_and_flagged(input_directory):
    summary = input_directory.run_with_qmatrix().skills
    assert [summary["skills"]["add"][key] for key in ("items", "few_items", "identified")] == [2, True, False]
    assert "Merge it" in summary["warnings"][0]


@pytest.mark.parametrize(
    "text",
    [
        "skill,Q1,Q2,Q3\nadd,1,0,1\nshare,0,1,1\n",
        ",Q1,Q2,Q3\nadd,1,0,1\nshare,0,1,1\nTotal,1,1,2\n",
        "Topic,Description,Q1,Q2,Q3\nadd,Sums,x,,x\nshare,Parts,,x,x\n",
        'item_id,skills\nQ1,add\nQ2,share\nQ3,"add, share"\n',
        "item_id,skill 1,skill 2\nQ1,add,\nQ2,share,\nQ3,add,share\n",
        'skill,items\nadd,"Q1, Q3"\nshare,Q2 Q3\n',
    ],
)
def test_a_qmatrix_may_be_transposed_or_made_of_lists(input_directory, text):
    qmatrix = assign_skills(input_directory.build_settings(qmatrix=text)).qmatrix
    assert qmatrix.to_dict() == {"add": {"Q1": 1, "Q2": 0, "Q3": 1}, "share": {"Q1": 0, "Q2": 1, "Q3": 1}}


def test_a_table_without_skills_is_one_skill(input_directory):
    assignment = assign_skills(input_directory.build_settings())
    assert assignment.qmatrix.to_dict() == {"overall": {"Q1": 1, "Q2": 1, "Q3": 1}}
    assert "fill in `category`" in assignment.summary["warnings"][0]


@pytest.mark.parametrize(("has_categories", "expected"), [(True, ["1", "2"]), (False, ["3.2", "3.3", "3.4"])])
def test_too_many_standards_are_diagnosed_in_groups_and_kept_by_item(
    input_directory, has_categories, expected
):
    rows = [
        f"{n + 1},{(n % 2 + 1) * has_categories or ''},{'RS'[n % 2]},3.{2 + n % 3}{chr(65 + n % 27 // 3)}\n"
        for n in range(32)
    ]
    key = "Item Number,Reporting Category,Readiness or Supporting,Content Student Expectation\n" + "".join(
        rows
    )
    answers = "student_id," + ",".join(f"Q{n + 1}" for n in range(32)) + "\na" + ",1,0" * 16 + "\n"
    result = input_directory.run_stages(answers, items=key, qmatrix="standard")
    assert list(result.qmatrix) == expected and result.items["standard"].nunique() == 27
    assert result.items["readiness"].tolist()[:2] == ["readiness", "supporting"]


def test_which_skills_may_not_be_identified():
    def find_unidentified(rows, pairs=()):
        return check_identifiability(
            pd.DataFrame([list(map(int, row)) for row in rows.split()]).rename(columns=str), list(pairs)
        )

    assert not find_unidentified("10 10 10 01 01 01")
    assert find_unidentified("11 11 11 11").keys() == {"0", "1"}
    assert find_unidentified("10 10 10 11 11 11").keys() == {"1"}
    assert not find_unidentified("10 10 10 11 11 11", [("0", "1")])
    assert find_unidentified("110 101 011 111 111").keys() == {"0", "1", "2"}


def test_the_skills_table_gives_wording_in_each_language(input_directory):
    path = input_directory.write_file(
        "skills.csv", "Skill ID;Skill Name;Name (Spanish);next step vi\nADD;Adding;Sumar;Cộng\n"
    )
    table = read_skills(path, ["share", "add"])
    assert table.loc["add", ["name", "name_es", "next_step_vi", "description"]].tolist() == [
        "Adding",
        "Sumar",
        "Cộng",
        "",
    ]
    assert table.loc["share", "name"] == ""


def test_a_skill_that_families_would_see_as_a_number_is_warned_of(input_directory):
    summary = {"skills": {skill: {"name": None} for skill in ("1", "Skill 2", "fractions")}}
    assert "Skills 1, Skill 2 have no name" in warn_unnamed_skills(summary, None)[0]
    assert not warn_unnamed_skills(
        summary, input_directory.write_file("skills.csv", "skill,name\n1,Adding\nskill 2,Sharing\n")
    )


def test_check_lists_the_problems_of_every_file_at_once_and_writes_nothing(input_directory):
    inputs = input_directory.build_settings(
        ANSWERS + "7,057905101,José,1,1,1\n",
        qmatrix=QMATRIX.replace("Q3,1,1", "Q3,1,maybe"),
        skills="skill,prerequisites\nadd,add\n",
        items="item_id,points\nQ1,half\n",
        roster="class_id,teacher\nA,B\n",
    )
    before = set(input_directory.path.rglob("*"))
    problems = check_inputs(inputs).problems
    assert {problem.split(".csv")[0] for problem in problems} == {
        "responses",
        "qmatrix",
        "skills",
        "items",
        "roster",
    }
    assert set(input_directory.path.rglob("*")) == before
    valid = check_inputs(input_directory.build_settings(qmatrix=QMATRIX))
    assert (valid.problems, valid.describe_size()) == ([], "3 students, 3 items, 2 skills")


@pytest.mark.parametrize(
    "text",
    [
        "item,skill,value\nQ1,add,1\nQ1,share,0\nQ2,add,1\nQ2,share,1\nQ3,share,1\n",
        "item,skill,x\nQ1,add,1\nQ1,share,0\nQ2,add,1\nQ2,share,1\nQ3,add,0\nQ3,share,1\n",
        "item,skills,calculator\nQ1,add,0\nQ2,add and share,1\nQ3,share,0\n",
        "item,skills\nQ1,add\nQ2,add/share\nQ3,share\n",
        "item,skills\nQ1,['add']\nQ2,\"['add', 'share']\"\nQ3,['share']\n",
        "skill,items\nadd,Q1-Q2\nshare,Q2 and Q3\n",
        "skill,items\nadd,Q1\nshare,Q2–3\nAdd,Q2\n",
    ],
)
def test_lists_as_people_write_them(input_directory, text):
    (qmatrix,) = read_ratings(input_directory.write_file("q.csv", text), weights=False).values()
    assert qmatrix.to_dict("list") == {"add": [1, 1, 0], "share": [0, 1, 1]}
    assert list(qmatrix.index) == ["Q1", "Q2", "Q3"]


def test_a_conjunction_within_a_skill_and_a_hyphen_within_an_id_are_kept(input_directory):
    path = input_directory.write_file("q.csv", "item,skills\nQ1,Geometry and Measurement\nQ2,Geometry\n")
    assert list(read_ratings(path, weights=False)["q.csv"]) == ["Geometry and Measurement", "Geometry"]
    path = input_directory.write_file("q.csv", "skill,items\nadd,1-1; 1-3\n")
    assert list(read_ratings(path, weights=False)["q.csv"].index) == ["1-1", "1-3"]
