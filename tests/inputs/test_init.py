"""`masterymap init`."""

import numpy as np
import pandas as pd
import pytest
from support.cleaning import compute_config_shares
from support.exports import ANSWERS, QMATRIX, build_students, join_records, simulate_administration
from support.pipeline import run_masterymap

from masterymap.check.inputs import check_inputs
from masterymap.cli.init import init
from masterymap.config.load import load_project
from masterymap.errors import InputError
from masterymap.io.skills import read_skills
from masterymap.simulation.staar_writer import build_staar_records, write_records

TESTED = {"math-g3-2026": 219, "math-g3-2026-spanish": 40, "reading-g5-2026": 60, "science-g5-2026": 60}


def write_district(directory):
    absent = ["A"] + ["S"] * 219
    blocks = [
        build_staar_records(
            build_students(220),
            {"math": simulate_administration(220, items=12, two_points=0, categories=2, score_code=absent)},
        ),
        build_staar_records(build_students(40, 1000), {"math": simulate_administration(40, language="S")}),
        build_staar_records(
            build_students(60, 2000),
            {"reading": simulate_administration(60, categories=2), "science": simulate_administration(60)},
            grade=5,
        ),
    ]
    write_records(blocks, path := directory / "SF_0526_3-8_057905_OUR ISD_V01.zip")
    return path


def count_students(config):
    results = {name: check_inputs(one.inputs) for name, one in load_project(config).assessments.items()}
    assert not [problem for result in results.values() for problem in result.problems]
    return {name: result.student_count for name, result in results.items()}


def test_a_district_goes_from_init_to_a_page_for_every_tested_child(tmp_path):
    run_masterymap("init", write_district(tmp_path).name, cwd=tmp_path)
    run_masterymap("run", tmp_path / "config.yaml", "--cores", 1)
    for name, count in TESTED.items():
        reports = tmp_path / "results" / name / "reports"
        pages = pd.read_parquet(reports / "manifest.parquet").query("kind == 'student'")
        assert pages["student_id"].nunique() == count
        assert all((reports / path).is_file() for path in pages["path"])
    assert "Matter and Energy" in (reports / pages.query("language == 'en'")["path"].iloc[0]).read_text()


def test_each_form_gets_its_own_assessment(input_directory):
    blocks = [
        build_staar_records(build_students(9, 100 * form), {"math": simulate_administration(9, form=form)})
        for form in (0, 1)
    ]
    init(
        [input_directory.write_file("state.txt", join_records(np.concatenate(blocks)))],
        config := input_directory.path / "config.yaml",
    )
    assert list(count_students(config).values()) == [9, 9]


def test_a_category_with_no_known_name_is_warned_of(input_directory, capsys):
    path = input_directory.write_file(
        "state.txt",
        join_records(
            build_staar_records(build_students(9), {"math": simulate_administration(9, categories=5)})
        ),
    )
    init([path], config := input_directory.path / "config.yaml")
    assert "Skills 1, 2, 3, 4, 5 have no name" in capsys.readouterr().out
    (assessment,) = load_project(config).assessments.values()
    assert any("have no name" in warning for warning in check_inputs(assessment.inputs).warnings)


def test_add_appends_a_year_and_a_final_file_and_keeps_every_edit(input_directory):
    def write_export(name, count, code):
        return input_directory.write_file(
            name,
            join_records(
                build_staar_records(build_students(count), {"math": simulate_administration(count)}, code)
            ),
        )

    init(
        [early := write_export("SP_0525_3-8_X_V01.txt", 8, "0525")],
        config := input_directory.path / "config.yaml",
    )
    edited = (
        config.read_text().replace("seed: 2027", "# no seed")
        + "    model: dina  # ours\n\n# The seed\nseed: 5\n"
    )
    config.write_text(edited)
    skills = input_directory.write_file("tables/math-g3-2025-skills.csv", "skill,name\n1,Ours\n")
    with pytest.raises(InputError, match="--add"):
        init([early], config)
    later = [
        early,
        write_export("SF_0525_3-8_X_V01.txt", 9, "0525"),
        write_export("SF_0526_3-8_X_V01.txt", 7, "0526"),
    ]
    init(later, config, add=True)
    assert count_students(config) == {"math-g3-2025": 9, "math-g3-2026": 7}
    text = config.read_text()
    assert all(line in text for line in edited.splitlines() if "responses" not in line)
    assert text.endswith("# The seed\nseed: 5\n") and skills.read_text() == "skill,name\n1,Ours\n"
    init(later, config, add=True)
    assert config.read_text() == text


def test_a_table_is_given_the_files_that_come_with_it(input_directory):
    (
        input_directory.write_file("in/unit: #1 [a].csv", ANSWERS),
        input_directory.write_file("in/q.csv", QMATRIX),
    )
    input_directory.write_file("in/classes.csv", "student_id,class_id\n7,A\n")
    input_directory.write_file("in/times.csv", "student_id,Q1,Q2,Q3\n7,5,6,7\n")
    init([input_directory.path / "in"], config := input_directory.path / "config.yaml")
    (one,) = load_project(config).assessments.values()
    assert (one.qmatrix.name, one.roster.name, one.times.name) == ("q.csv", "classes.csv", "times.csv")
    assert count_students(config) == {"unit-1-a": 3}


def test_tables_and_forms_that_only_share_item_numbers_are_not_pooled(input_directory, capsys):
    forms = input_directory.write_file("b.csv", "student_id,form,Q1,Q2,Q3\na,A,1,0,1\nc,B,1,1,0\n")
    init(
        [input_directory.write_file("a.csv", ANSWERS), forms], config := input_directory.path / "config.yaml"
    )
    assert list(load_project(config).assessments) == ["a", "b-a", "b-b"]
    assert "fill in `category`" in capsys.readouterr().out


def test_the_wrong_file_writes_nothing(input_directory):
    wrong = input_directory.write_file("X_StudentData_2026.csv", "Student ID,Scale Score\n1,1500\n")
    with pytest.raises(InputError, match="STAAR student data file is needed"):
        init([wrong], input_directory.path / "config.yaml")
    assert list(input_directory.path.iterdir()) == [wrong]


def test_a_state_test_gets_its_subject_date_and_texts_and_one_calibration_for_both_languages(input_directory):
    blocks = [
        build_staar_records(
            build_students(9, 100 * n), {"math": simulate_administration(9, language=language)}
        )
        for n, language in enumerate("ES")
    ]
    init(
        [input_directory.write_file("state.txt", join_records(np.concatenate(blocks)))],
        config := input_directory.path / "config.yaml",
    )
    (assessment,) = load_project(config).assessments.values()
    assert count_students(config) == {"math-g3-2026": 18}
    assert (assessment.subject, assessment.date.year) == (
        "math",
        2026,
    ) and "atemáticas" in assessment.title_es
    texts = read_skills(assessment.skills)[["description", "description_es", "next_step", "next_step_es"]]
    assert len(texts) == 4 and (texts != "").all(axis=None)


def test_options_without_a_key_get_a_table_to_complete_and_no_config(input_directory):
    answers, config = (
        input_directory.write_file("quiz.csv", "student_id,Q1,Q2\na,A,B\nb,A,C\n"),
        input_directory.path / "config.yaml",
    )
    with pytest.raises(InputError, match=r"Complete .*quiz-items\.csv"):
        init([answers], config)
    assert not config.exists() and (input_directory.path / "tables/quiz-items.csv").exists()
    input_directory.write_file("tables/quiz-items.csv", "item_id,key\nQ1,A\nQ2,B\n")
    init([answers], config)
    assert compute_config_shares(config) == {"a": 1, "b": 0.5}


def test_options_supply_the_settings_that_a_file_needs(input_directory, capsys):
    rows = "".join(f"p{n},57905101,{9 if n else 1},{min(n, 1)}\n" for n in range(4))
    answers = input_directory.write_file("Unit_3_results.csv", "Pupil,Campus,Q1,Q2\n" + rows)
    config = input_directory.path / "config.yaml"
    for options, remedy in (({}, "--column student_id=NAME"), ({"column": ["student_id=Pupil"]}, "missing")):
        with pytest.raises(InputError, match=remedy):
            init([answers], config, **options)
        assert not config.exists()
    init([answers], config, column=["student_id=Pupil"], settings=["missing=9"])
    assert set(compute_config_shares(config).values()) == {0.5}
    assert load_project(config).assessments["unit-3-results"].title == "Unit 3"
    printed = capsys.readouterr().out
    assert "ids are from column `Pupil`" in printed and "campus numbers (1) were padded" in printed


def test_each_test_gets_its_own_companions_and_no_file_is_skipped_silently(input_directory, capsys):
    input_directory.write_file("in/math.csv", ANSWERS)
    input_directory.write_file("in/reading.csv", ",R1,R2\nx1,1,0\nx2,0,1\n")
    input_directory.write_file("in/q.csv", QMATRIX)
    input_directory.write_file("in/blueprint.csv", ",infer\nR1,1\nR2,1\n")
    input_directory.write_file("in/old.csv", "item_id,add\nZ1,1\n")
    input_directory.write_file("in/classes.csv", "student_id,class_id\n7,A\n")
    input_directory.write_file("in/scores.sav", "$FL2")
    init([input_directory.path / "in"], config := input_directory.path / "config.yaml")
    math, reading = load_project(config).assessments.values()
    assert (math.qmatrix.name, math.roster.name) == ("q.csv", "classes.csv")
    assert (reading.qmatrix.name, reading.roster) == ("blueprint.csv", None)
    printed = capsys.readouterr().out
    assert "old.csv is not used" in printed and "skipped scores.sav" in printed


def test_times_go_only_to_the_test_that_they_are_named_after(input_directory):
    for name in ("pre", "post"):
        input_directory.write_file(f"in/{name}.csv", ANSWERS)
    input_directory.write_file("in/post_times.csv", "student_id,Q1,Q2,Q3\n7,5,6,7\n")
    init([input_directory.path / "in"], config := input_directory.path / "config.yaml")
    assert {name: bool(one.times) for name, one in load_project(config).assessments.items()} == {
        "post": True,
        "pre": False,
    }


def test_one_qmatrix_serves_each_occasion(input_directory):
    rows = "".join(f"a,{occasion},Q{n},{n % 2}\n" for occasion in ("pre", "post") for n in (1, 2, 3))
    paths = [
        input_directory.write_file("study.csv", "id,occasion,item,resp\n" + rows),
        input_directory.write_file("q.csv", QMATRIX),
    ]
    init(paths, config := input_directory.path / "config.yaml")
    assessments = load_project(config).assessments
    assert {name: one.qmatrix.name for name, one in assessments.items()} == {
        "study-pre": "q.csv",
        "study-post": "q.csv",
    }
