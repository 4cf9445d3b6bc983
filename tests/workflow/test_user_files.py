"""No file that masterymap did not write is deleted or replaced."""

import shutil

import pytest
import yaml
from support.pipeline import create_small_project, hash_directory, run_masterymap

from masterymap.config.load import load_project
from masterymap.workflow.resolve import RunOptions, resolve_workflow


def write_file(path, text="the user's"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture
def shared_directory_project(tmp_path):
    """A new project with `output: .`."""
    project = create_small_project(tmp_path)
    project.config.write_text(f"output: .\n{project.config.read_text()}")
    return project


@pytest.mark.parametrize("name", ["run.json", "math/qmatrix/qmatrix.csv"])
def test_a_first_run_stops_and_names_a_file_that_it_would_replace(shared_directory_project, name):
    path = write_file(shared_directory_project.directory / name, '{"mine": 1}')
    assert str(path) in shared_directory_project.run(expect=2).stderr
    assert path.read_text() == '{"mine": 1}'


@pytest.mark.parametrize(
    "name", ["math/reports/notes.txt", "math/scores/skills.parquet", "logs/math/clean.log", "math"]
)
def test_any_path_that_a_job_writes_is_checked(shared_directory_project, name):
    path = write_file(shared_directory_project.directory / name)
    rejected = resolve_workflow(load_project(shared_directory_project.config), RunOptions()).rejected
    assert str(path).removesuffix("/notes.txt") in rejected["math"]


def test_a_result_that_is_also_an_input_is_not_replaced(project):
    project.configure(qmatrix="results/math/qmatrix/qmatrix.csv")
    assert "also a result" in resolve_workflow(load_project(project.config), RunOptions()).rejected["math"]


def test_results_are_recognized_without_the_hidden_directories(project):
    shutil.rmtree(project.output / ".masterymap")
    shutil.rmtree(project.paths().published_index.parent)
    workflow = resolve_workflow(load_project(project.config), RunOptions())
    assert (workflow.rejected, list(workflow.published["math"].fits)) == ({}, ["dina"])


def test_a_rerun_keeps_what_staff_saved_and_names_an_unlisted_directory(project):
    paths = project.paths()
    school = next(paths.reports.glob("schools/*/")).name
    names = ["reports/minutes.docx", f"reports/schools/{school}/notes/plan.txt", "editions/2025/notes.txt"]
    saved = [
        write_file(paths.directory / name) for name in [*names, "scores/mine.txt", "fit/old/summary.json"]
    ]
    paths.qmatrix_suggestions.write_text("annotated")
    retired = shutil.copytree(paths.directory, project.output / "math-2019", symlinks=True)
    before = hash_directory(retired)

    printed = project.configure(title="Arithmetic").run().stdout
    assert "Arithmetic" in paths.index.read_text()
    assert [path.read_text() for path in saved] == ["the user's"] * 5
    (copy,) = project.output.glob(".masterymap/edited/math/evidence/*.csv")
    assert copy.read_text() == "annotated" and str(copy) in printed
    assert f"no longer lists {retired}" in printed and project.record()["unlisted"] == ["math-2019"]
    assert hash_directory(retired) == before


def test_verify_names_a_directory_that_the_config_no_longer_lists(project):
    config = yaml.safe_load(project.config.read_text())
    project.config.write_text(yaml.safe_dump({"assessments": {"renamed": config["assessments"]["math"]}}))
    assert f"no longer lists {project.output / 'math'}" in run_masterymap("verify", project.config).stdout
