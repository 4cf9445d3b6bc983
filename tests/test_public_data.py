"""Real answers, through the command with default settings, to a page for every student."""

import re

import pandas as pd
import pytest
from support.pipeline import QMATRIX, PipelineProject, create_small_project

from masterymap.storage import read_json


@pytest.mark.parametrize(
    ("data", "adds_value"), [("ecpe", True), ("fraction", True), ("timss11_aut", True), ("timss07", False)]
)
def test_public_data_passes_the_gate_and_ends_in_pages(shared, tmp_path, data, adds_value):
    directory = shared / "data" / data
    project_files = {"responses": directory / "responses.csv", "qmatrix": directory / "qmatrix.csv"}
    project = PipelineProject(tmp_path).configure(**project_files)
    run = project.run(cores=2)
    assert not re.search(r"\wWarning", run.stdout + run.stderr)
    paths, ids = project.paths(), pd.read_csv(directory / "responses.csv", dtype=str)["student_id"]
    summary = read_json(paths.fit("hoirt").summary)
    assert (
        summary["reported"]
        and summary["converged"]
        and summary["max_rhat"] <= 1.01
        and summary["min_ess"] >= 400
    )
    assert read_json(paths.evidence)["skills_add_value"] is adds_value
    scores, rates = pd.read_parquet(paths.skill_scores), pd.read_parquet(paths.rates)
    assert scores["status"].isin(["mastered", "not_yet"]).mean() > 0.5
    # For the calibration group as a whole the mean probability is the rate, however weak the skill.
    expected = scores[scores["status"] != "not_tested"].groupby("skill")["p_mastery"].mean()
    whole = rates[rates["level"] == "all"].set_index("skill")["rate"]
    assert (whole - expected).abs().max() < 0.005
    project.configure("late", **project_files, calibration="math").run("--until", "score")
    frozen = pd.read_parquet(project.paths("late").rates).query("level == 'all'").set_index("skill")["rate"]
    assert (frozen - expected).abs().max() < 0.05
    pages = pd.read_parquet(paths.reports / "manifest.parquet")
    assert set(pages["student_id"].dropna()) == set(ids)
    assert not pd.read_parquet(paths.cat_summary).empty or read_json(paths.cat_notes)["reason"]


def test_the_lltm_takes_counts_while_the_skill_model_takes_their_presence(tmp_path):
    project = create_small_project(tmp_path, compare=["lltm"], cat=False)
    QMATRIX.assign(add=QMATRIX["add"] * [1, 1, 2, 1, 3, 1, 1, 2, 1, 1]).to_csv(tmp_path / "qmatrix.csv")
    project.run()
    stored = {name: read_json(project.paths().fit(name).calibration)["qmatrix"] for name in ("dina", "lltm")}
    assert (stored["dina"][4], stored["lltm"][4]) == ([1, 1], [3, 1])
