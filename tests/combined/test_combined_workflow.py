"""The combined rules, through the real command."""

import pandas as pd
from support.pipeline import PipelineProject, create_small_project, run_masterymap
from support.report_pages import extract_text, find_page, read_files

from masterymap.config.load import load_project
from masterymap.paths import CombinedPaths, get_combined_paths
from masterymap.workflow.combined_jobs import list_combined_jobs, merge_report_settings


def test_adding_a_year_and_removing_a_student(tmp_path):
    project = create_small_project(tmp_path, students=30, subject="math", date="2025-05-01", cat=False)
    paths, answers = CombinedPaths(project.output / "combined"), tmp_path / "answers.csv"
    project.run()

    later = {"qmatrix": "qmatrix.csv", "subject": "math", "date": "2026-05-01", "cat": False}
    project.configure("later", responses="answers.csv", **later).run()
    assert project.ran() == []
    assert sorted(project.record()["combined"]["ran"]) == ["export", "history", "match", "report"]
    assert "May 2026" in extract_text(find_page(paths, "student", student_id="S00007"))

    original = pd.read_csv(answers)
    original.drop(index=7).to_csv(answers, index=False)
    project.run()
    contents = [pd.read_parquet(path).to_csv().encode() for path in paths.directory.rglob("*.parquet")]
    contents += read_files(paths.directory).values()
    assert [any(name in content for content in contents) for name in (b"S00007", b"S00008")] == [False, True]
    run_masterymap("verify", project.config)


def test_learning_to_learn_reaches_growth_pages(tmp_path, shared):
    data, project = shared / "data/learning_to_learn", PipelineProject(tmp_path)
    common = {"qmatrix": data / "qmatrix.csv", "cat": False, "report": {"languages": ["en"]}}
    project.configure("grade9", responses=data / "responses_grade9.csv", calibration="grade6", **common)
    project.configure("grade6", responses=data / "responses_grade6.csv", model="dina", **common).run()
    paths = CombinedPaths(project.output / "combined")
    growth = pd.read_parquet(paths.growth)
    assert len(growth) == 782 * 7
    assert set(growth["from_assessment"]) == {"grade6"}
    before, after = (pd.read_csv(data / f"responses_grade{n}.csv", index_col=0) for n in (6, 9))
    observed = (after - before).mean().groupby(lambda item: f"subtest{item[0]}").mean()
    means = growth.groupby("skill")[["change", "unshrunk_change"]].mean()
    assert (means["unshrunk_change"] - observed).abs().max() < 0.02
    assert (means["change"] > 0).all()
    for page in (find_page(paths, "index"), find_page(paths, "school")):
        assert "Change since grade6" in extract_text(page)
    assert "Change is since “grade6”" in extract_text(find_page(paths, "student", student_id="L001"))


def test_settings_are_merged_and_an_assessment_may_be_named_combined(tmp_path):
    project = create_small_project(
        tmp_path, report={"agency": "Oak ISD", "min_group": 10, "languages": ["en"]}
    )
    project.configure("combined", responses="answers.csv", qmatrix="qmatrix.csv", report={"zip": True})
    config = load_project(project.config)
    settings = merge_report_settings(config)
    assert (settings.agency, settings.min_group, settings.zip, settings.languages) == (
        None,
        10,
        True,
        ("en", "es"),
    )
    jobs = list_combined_jobs(config, get_combined_paths(config.output, config.assessments))
    assert {path.relative_to(config.output).parts[0] for job in jobs for path in job.outputs} == {
        "combined-all"
    }
