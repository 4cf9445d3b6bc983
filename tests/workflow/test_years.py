"""Assessments that depend on each other: late batches, and a new year linked to the last."""

import shutil

import pandas as pd
from support.pipeline import QMATRIX, QUICK_SETTINGS, run_masterymap, simulate_small_responses

from masterymap.paths import STAGES
from masterymap.storage import read_json


def test_a_late_batch_is_scored_as_it_would_have_been_on_time(project):
    simulate_small_responses().head(25).to_csv(project.directory / "late.csv", index=False)
    shutil.copy(project.paths().calibration, project.directory / "kept.json")
    for name, calibration in (("by-name", "math"), ("by-file", "kept.json")):
        project.configure(
            name, responses="late.csv", qmatrix="qmatrix.csv", calibration=calibration, **QUICK_SETTINGS
        )
    project.run(cores=2)

    assert project.ran() == []
    on_time = pd.read_parquet(project.paths().skill_scores).head(50)
    for name in ("by-name", "by-file"):
        assert project.ran(name) == [stage for stage in STAGES if stage != "fit"]
        pd.testing.assert_frame_equal(pd.read_parquet(project.paths(name).skill_scores), on_time)

    project.configure(fit={"chains": 3})
    plan = project.run("--dry-run").stdout
    assert "by-name: would run" in plan and "by-file: up to date" in plan


def test_a_calibration_refuses_other_items(project):
    simulate_small_responses(25).rename(columns={"q1": "z1"}).to_csv(
        project.directory / "other.csv", index=False
    )
    QMATRIX.rename(index={"q1": "z1"}).to_csv(project.directory / "other-q.csv")
    project.configure("other", responses="other.csv", qmatrix="other-q.csv", calibration="math")
    assert "z1" in project.run(expect=2).stderr
    assert not project.paths("other").reports.exists()


def test_a_new_linked_year_runs_alone_and_its_pages_show_the_last(project):
    simulate_small_responses(seed=5).to_csv(project.directory / "next.csv", index=False)
    link = {"to": "math", "items": {item: item for item in QMATRIX.index[:7]}}
    project.configure(
        "next", responses="next.csv", qmatrix="qmatrix.csv", link=link, title="Next", **QUICK_SETTINGS
    )
    project.run(cores=2)

    assert project.record()["ran"] == {"math": [], "next": list(STAGES)}
    earlier = read_json(project.paths().score_summary)["calibration_id"]
    assert earlier in read_json(project.paths("next").score_summary)["linked_to"]
    reports = project.paths("next").reports
    school = pd.read_parquet(reports / "manifest.parquet").query("kind == 'school'").path.iloc[0]
    assert "Mathematics" in (reports / school).read_text()


def test_check_lists_every_problem_and_writes_nothing(project):
    assert "math: ready (300 students, 10 items, 2 skills)" in run_masterymap("check", project.config).stdout
    shutil.rmtree(project.output)
    (project.directory / "notes.json").write_text("{}")
    project.configure("lost", responses="nowhere.csv", roster="nobody.csv")
    project.configure("late", responses="answers.csv", qmatrix="qmatrix.csv", calibration="notes.json")
    project.configure("timed", responses="answers.csv", qmatrix="qmatrix.csv", model="fluency-1")
    problems = run_masterymap("check", project.config, expect=2).stderr
    assert all(
        name in problems for name in ("nowhere.csv", "nobody.csv", "notes.json", "needs response times")
    )
    assert not project.output.exists()
