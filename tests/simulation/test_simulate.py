import numpy as np
import pandas as pd
import pytest
from support.pipeline import hash_directory, run_masterymap

from masterymap.cli.simulate import simulate
from masterymap.config.fit import ABILITY_MODELS, MODELS
from masterymap.config.load import load_project
from masterymap.errors import InputError
from masterymap.paths import AssessmentPaths
from masterymap.simulation import exports
from masterymap.simulation.demo import FACTS, MATH, QUIZ, STUDENTS, write_demo
from masterymap.simulation.population import simulate_population
from masterymap.simulation.scenario import FORMATS, STATE_FORMATS
from masterymap.stages import clean, qmatrix
from masterymap.storage import read_by_student, read_json, read_qmatrix


def run_cleaning(directory, name="simulated"):
    inputs = load_project(directory / "config.yaml").assessments[name].inputs
    paths = AssessmentPaths(directory / "results" / name)
    qmatrix.run_qmatrix(paths, inputs=inputs, threads=1)
    clean.run_clean(paths, inputs=inputs, threads=1)
    return paths


def test_a_directory_alone_is_enough(tmp_path):
    directory = tmp_path / "my study"
    assert f"masterymap run '{directory}/config.yaml'" in run_masterymap("simulate", directory).stdout
    summary = read_json(run_cleaning(directory).clean_summary)
    assert (summary["read"], summary["kept"], summary["warnings"]) == (2000, 2000, [])


@pytest.mark.parametrize("kind", FORMATS[1:-1])
def test_every_format_cleans_to_the_same_tables(tmp_path, kind, monkeypatch):
    monkeypatch.setattr(exports, "_MAX_LONG_ROWS_PER_FILE", 500)
    monkeypatch.setattr(exports, "_RECORD_BATCH_SIZE", 50)
    options = {"students": 120, "schools": 3, "items": 9, "skills": 2, "two_point_items": 2}
    options |= {"model": "fluency-1", "missing": 0 if kind in STATE_FORMATS else 0.3}
    for each in ("wide", kind):
        simulate(tmp_path / each, export_format=each, **options)
    wide, other = run_cleaning(tmp_path / "wide"), run_cleaning(tmp_path / kind)
    for name in ("responses", "times"):
        expected, found = (read_by_student(getattr(paths, name)) for paths in (wide, other))
        assert list(found) == [item.lstrip("Q") if kind in STATE_FORMATS else item for item in expected]
        pd.testing.assert_frame_equal(found.set_axis(expected.columns, axis=1), expected)
    expected = read_by_student(wide.students)
    pd.testing.assert_frame_equal(read_by_student(other.students)[expected.columns], expected)
    truth = read_by_student(tmp_path / kind / "truth" / "students.parquet")
    assert read_by_student(other.responses).sum(axis=1).to_dict() == truth["points"].to_dict()
    assert read_by_student(other.responses).notna().sum(axis=1).eq(9 if kind in STATE_FORMATS else 6).all()


@pytest.mark.parametrize("model", MODELS)
def test_the_truth_explains_the_answers_under_every_model(tmp_path, model):
    simulate(tmp_path, students=1500, items=12, skills=3, model=model)
    answers = pd.read_csv(tmp_path / "exports" / "answers.csv", dtype={"student_id": str}, index_col=0)
    q, truth = read_qmatrix(tmp_path / "qmatrix.csv"), tmp_path / "truth"
    assessment = load_project(tmp_path / "config.yaml").assessments["simulated"]
    assert model in (assessment.model, *assessment.compare)
    if model in ABILITY_MODELS:
        theta = read_by_student(truth / "students.parquet")["theta"]
        assert answers[q.index].sum(axis=1).corr(theta) > 0.6
        return
    skills = pd.read_parquet(truth / "skills.parquet")
    mastered = skills.pivot(index="student_id", columns="skill", values="mastered")
    gaps = pd.DataFrame(
        {skill: answers[q.index].groupby(mastered[skill]).mean().diff().iloc[1] for skill in q}
    )
    single = q.sum(axis=1) == 1
    assert gaps[single].idxmax(axis=1).equals(q[single].idxmax(axis=1))
    prevalence = pd.read_csv(truth / "parameters.csv", index_col=0)["value"].filter(regex=r"^prevalence\[")
    if model != "hoirt":
        assert list(mastered.mean()) == pytest.approx(list(prevalence), abs=0.15)
    rates = pd.read_csv(truth / "schools.csv").pivot(index="school_id", columns="skill", values="rate")
    assert rates.to_numpy() == pytest.approx(mastered.groupby(answers["school_id"]).mean().to_numpy())


def test_schools_differ_as_asked_and_the_whole_is_standard_normal():
    students, advantage = simulate_population(200_000, 2500, 0.5, np.random.default_rng(1))
    means = pd.Series(advantage).groupby(students["school_id"]).mean()
    assert len(means) == 2500
    assert (advantage.mean(), advantage.std(), means.std()) == pytest.approx((0, 1, 0.51), abs=0.05)
    classes = students.groupby(["school_id", "class_id"])
    assert classes.size().max() <= 22
    assert classes["teacher"].nunique().eq(1).all()


@pytest.mark.parametrize(
    "options",
    [
        {"students": 30, "export_format": "staar", "year": 2012, "model": "fluency-2s"},
        {"students": 30, "export_format": "eoc", "year": 2015},
        {"students": 1, "items": 2, "skills": 1},
        {"students": 5, "schools": 5, "items": 170, "skills": 20, "missing": 0.85},
        {"students": 50, "structure": "saturated", "model": "DINA", "export_format": "STAAR"},
    ],
)
def test_edge_sizes_are_read_back_whole(tmp_path, options):
    simulate(tmp_path, **options)
    assert read_json(run_cleaning(tmp_path).clean_summary)["kept"] == options["students"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"students": 0, "model": "rasch"}, r"(?s)--model cannot be rasch.*--students cannot be 0"),
        ({"students": 10**9}, "Give from 1 to 1,000,000"),
        ({"students": 5, "schools": 6}, "--schools cannot be 6"),
        ({"missing": float("nan")}, "--missing cannot be nan"),
        ({"export_format": "staar", "year": 2011}, "layouts for 2012 to"),
        ({"export_format": "staar", "year": 2020, "two_point_items": 1}, "worth one point"),
        ({"items": 3}, "--items cannot be 3"),
        ({"export_format": "staar", "missing": 0.2}, "every student every item"),
        ({"export_format": "staar", "items": 170}, "room for only"),
        ({"model": "fluency-1", "skills": 17}, "from 1 to 16"),
    ],
)
def test_impossible_options_are_named_and_nothing_is_written(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        simulate(tmp_path, **options)
    assert not list(tmp_path.iterdir())


def test_simulating_again_replaces_only_what_was_simulated(tmp_path):
    simulate(tmp_path / "a", students=40, export_format="parquet", seed=1)
    (tmp_path / "a" / "notes.txt").write_text("mine")
    for directory in "ab":
        simulate(tmp_path / directory, students=40)
    assert hash_directory(tmp_path / "a").items() - hash_directory(tmp_path / "b").items() == {
        ("notes.txt", hash_directory(tmp_path / "a")["notes.txt"])
    }


@pytest.mark.parametrize("simulated_before", [False, True])
def test_a_users_own_config_is_never_overwritten(tmp_path, simulated_before):
    if simulated_before:
        simulate(tmp_path, students=40)
    (tmp_path / "config.yaml").write_text("# mine\n")
    before = hash_directory(tmp_path)
    with pytest.raises(InputError, match=r"would overwrite config\.yaml"):
        simulate(tmp_path, students=50)
    assert hash_directory(tmp_path) == before


def test_a_file_in_place_of_the_directory_is_rejected(tmp_path):
    (tmp_path / "file").write_text("")
    with pytest.raises(InputError, match="Choose another directory"):
        simulate(tmp_path / "file", students=10)


def test_the_demo_has_invalid_records_that_cleaning_excludes(tmp_path):
    config = write_demo(tmp_path)
    written = {path: path.stat().st_mtime_ns for path in [config, *(tmp_path / "exports").iterdir()]}
    write_demo(tmp_path)
    assert written == {path: path.stat().st_mtime_ns for path in written}
    assert all("simulated" in assessment.title for assessment in load_project(config).assessments.values())

    math, facts = run_cleaning(tmp_path, MATH), run_cleaning(tmp_path, FACTS)
    summary = read_json(math.clean_summary)
    assert len(summary["excluded"]) >= 5
    assert 0.95 * STUDENTS < summary["kept"] < STUDENTS
    points = read_by_student(math.responses).sum(axis=1)
    truth = read_by_student(tmp_path / "truth" / MATH / "students.parquet")["points"]
    assert points.to_dict() == truth[points.index].to_dict()
    assert pd.read_parquet(math.items)["points"].agg(["size", "sum"]).tolist() == [30, 37]

    extra = read_by_student(facts.students)["extra_time"].fillna(False)
    assert extra.any()
    assert read_by_student(facts.times).isna().all(axis=1).equals(extra.astype(bool).rename(None))
    for name in (MATH, FACTS, QUIZ):
        skills = pd.read_csv(tmp_path / f"{name}-skills.csv")
        assert skills.filter(regex="name|description|next_step").notna().sum().tolist() == [len(skills)] * 6
