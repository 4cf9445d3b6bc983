"""`masterymap simulate --district`, and `--model hoirt`."""

import numpy as np
import pandas as pd
import pytest
from support.pipeline import hash_directory

from masterymap.cli.simulate import simulate
from masterymap.config.load import load_project
from masterymap.errors import InputError
from masterymap.io.cleaning import clean_exports
from masterymap.storage import read_by_student


@pytest.fixture(scope="module")
def district(tmp_path_factory):
    directory = tmp_path_factory.mktemp("district")
    simulate(directory, students=200, grades=4, interims=2, growth="linked")
    return directory


def clean(directory, name):
    assessment = load_project(directory / "config.yaml").assessments[name]
    return clean_exports(assessment.inputs, None, assessment.subject, assessment.date)


def read_truth(directory, name, column):
    skills = pd.read_parquet(directory / "truth" / name / "skills.parquet")
    return skills.pivot(index="student_id", columns="skill", values=column)


@pytest.mark.parametrize("name", ["math-g3-2025", "reading-g6-2026", "math-g4-2026-interim-2"])
def test_each_test_cleans_to_its_true_points_with_classes_and_standards(district, name):
    tables = clean(district, name)
    points = tables.responses.set_index("student_id").sum(axis=1)
    truth = read_by_student(district / "truth" / name / "students.parquet")["points"]
    assert points.to_dict() == truth.drop(tables.untested["student_id"]).to_dict()
    assert tables.students["class_id"].str.lower().str.startswith(name[:4]).all()
    assert tables.items[["standard", "readiness"]].notna().all(axis=None)
    assert list(tables.items["item_id"][tables.items["essay"]]) == ["25"] * name.startswith("reading")
    assert tables.summary["warnings"] == []


def test_the_same_children_change_grade_and_school_and_keep_their_traits(district):
    fifth, sixth = (
        clean(district, name).students.set_index("student_id") for name in ("math-g5-2025", "math-g6-2026")
    )
    both = fifth.index.intersection(sixth.index)
    assert 170 < len(both) < len(fifth)
    assert fifth.loc[both, "last_name"].equals(sixth.loc[both, "last_name"])
    assert not set(fifth["school_id"]) & set(sixth["school_id"])
    assert set(fifth["language"]) == {"english", "spanish"}
    assert (sixth["scale_score"] - fifth["scale_score"]).mean() > 0
    first, second = (read_truth(district, f"math-g3-2025-interim-{number}", "trait") for number in (1, 2))
    assert (second - first).mean(axis=None) == pytest.approx(0.3, abs=0.08)
    assert first.corrwith(second).mean() == pytest.approx(0.89, abs=0.04)


def test_linked_forms_share_only_their_anchors_parameters(district):
    link = load_project(district / "config.yaml").assessments["math-g3-2026-interim-2"].link
    first, later = (
        pd.read_csv(district / "truth" / name / "parameters.csv", index_col=0)["value"]
        for name in ("math-g3-2025-interim-1", "math-g3-2026-interim-2")
    )
    anchors = [f"a[{item}]" for item in link.items]
    assert first[anchors].equals(later[anchors])
    assert later.filter(like="a[").isin(first).mean() == pytest.approx(0.5, abs=0.15)


def test_a_further_year_changes_no_file_of_an_earlier_one(tmp_path):
    options = {"students": 20, "grades": 2, "interims": 1}
    simulate(tmp_path / "one", years=1, year=2025, **options)
    simulate(tmp_path / "two", years=2, **options)
    one, two = hash_directory(tmp_path / "one"), hash_directory(tmp_path / "two")
    assert {name for name in one if one[name] != two[name]} == {"config.yaml", "truth/files.json"}


def test_hoirt_has_true_traits_and_shares_and_its_levels_follow_the_points(tmp_path):
    simulate(tmp_path, students=4000, model="hoirt", correlation=0.6, export_format="staar")
    traits, shares, mastered = (read_truth(tmp_path, "", name) for name in ("trait", "share", "mastered"))
    assert traits.corr().to_numpy()[np.triu_indices(4, 1)] == pytest.approx(0.6, abs=0.05)
    cuts = pd.read_csv(tmp_path / "truth/cuts.csv", index_col=0)["cut"]
    assert mastered.equals(shares >= cuts)
    students = clean(tmp_path, "simulated").students.set_index("student_id")
    assert students.groupby("raw_score")["scale_score"].agg(["min", "max"]).stack().is_monotonic_increasing
    lowest = students["raw_score"][students["state_level"] == "meets"].min()
    assert list(shares[students["raw_score"] == lowest].mean()) == pytest.approx(list(cuts), abs=0.03)


def test_an_adaptive_test_gives_stronger_students_harder_items(tmp_path):
    simulate(tmp_path, students=400, model="hoirt", export_format="adaptive")
    tables = clean(tmp_path, "simulated")
    assert tables.summary["warnings"] == []
    presented = tables.responses.set_index("student_id").notna()
    assert presented.shape == (400, 300) and set(presented.sum(axis=1)) == {40}
    assert not presented.duplicated().any()
    values = pd.read_csv(tmp_path / "truth/parameters.csv", index_col=0)["value"]
    easiness = presented @ values[[f"intercept[{item}]" for item in presented]].to_numpy()
    assert easiness.corr(read_by_student(tmp_path / "truth/students.parquet")["theta"]) < -0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"years": 5}, "--years cannot be 5. Give from 1 to 4"),
        ({"growth": "same"}, "Choose from identical, linked"),
        ({"district": True, "export_format": "long"}, "Drop --format"),
        ({"correlation": 0.5}, "Add --model hoirt"),
    ],
)
def test_impossible_options_are_rejected(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        simulate(tmp_path, **options)
