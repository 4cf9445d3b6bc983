"""Result directories of earlier releases. Each stored archive is a whole project that its release ran."""

import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest
from support.pipeline import PipelineProject, run_masterymap, simulate_small_responses

from masterymap.config.load import load_project
from masterymap.storage import read_json
from masterymap.workflow.published import FitData
from masterymap.workflow.resolve import RunOptions, resolve_workflow
from masterymap.workflow.tasks import _judge_reread_exports


def unpack_project(release, directory):
    """Its config has no `model`, which then meant `fusion`."""
    with tarfile.open(Path(__file__).parents[1] / f"stored/results-{release}.tar.xz") as archive:
        archive.extractall(directory)
    return PipelineProject(directory)


def resolve_project(project, refit=False):
    return resolve_workflow(load_project(project.config), RunOptions(refit=refit))


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_an_upgrade_keeps_the_published_calibration(release, tmp_path):
    project = unpack_project(release, tmp_path)
    paths = project.paths()
    calibration, draws = paths.calibration.read_bytes(), paths.fit("fusion").draws.read_bytes()
    statuses = pd.read_parquet(paths.skill_scores)["status"]
    (paths.reports / "notes.txt").write_text("for the principals")

    printed = project.run().stdout
    assert "A refit is available for math" in printed and "--refit" in printed
    assert project.record()["refit_available"] == ["math"]
    assert "fit" not in project.ran() and "report" in project.ran()
    assert (paths.calibration.read_bytes(), paths.fit("fusion").draws.read_bytes()) == (calibration, draws)
    assert [path.read_bytes() for path in paths.calibrations.iterdir()] == [calibration]
    assert pd.read_parquet(paths.skill_scores)["status"].tolist() == statuses.tolist()
    assert (paths.reports / "notes.txt").read_text() == "for the principals"
    assert len(list(paths.editions.iterdir())) == 1


def test_only_refit_replaces_it_and_both_calibrations_are_kept(tmp_path):
    project = unpack_project("0.1.0", tmp_path)
    paths = project.paths()
    assert run_masterymap("verify", project.config).stdout == "math: intact\n"
    published_id = read_json(paths.verdict)["calibration_id"]

    # A refit that fails the gate loses nothing, and the next plain run returns to the published fit.
    settings = load_project(project.config).assessments["math"].fit.model_dump(exclude_unset=True)
    project.configure(fit=settings | {"max_draws": 8}).run("--refit", "--until", "converge", expect=3)
    project.configure(fit=settings).run("--until", "converge")
    assert read_json(paths.verdict)["calibration_id"] == published_id

    printed = project.run("--refit", "--until", "converge").stdout
    refitted_id = read_json(paths.verdict)["calibration_id"]
    assert f"Calibration {refitted_id} replaces {published_id}" in printed
    assert {path.stem for path in paths.calibrations.iterdir()} == {published_id, refitted_id}
    assert project.run("--until", "converge").stdout == "math: up to date\n"


@pytest.mark.parametrize("has_hidden_directory", [True, False])
def test_a_default_keeps_its_published_value_until_a_refit(tmp_path, has_hidden_directory):
    project = unpack_project("0.2.0", tmp_path)
    if not has_hidden_directory:
        shutil.rmtree(project.output / ".masterymap")
    default = load_project(project.config).assessments["math"].model
    assert "math/fit.fusion" in resolve_project(project).jobs
    assert f"math/fit.{default}" in resolve_project(project, refit=True).jobs
    assert "math/fit.dina" in resolve_project(project.configure(model="dina")).jobs


def test_a_published_fit_is_reused_only_for_its_settings_and_responses(tmp_path):
    published = resolve_project(unpack_project("0.1.0", tmp_path)).published["math"].fits["fusion"].provenance

    def is_reused(data=None, **changes):
        current = published.model_copy(update=changes | {"data": published.data.model_copy(update=data)})
        return published.is_reusable_for(current, uses_times=False)

    assert is_reused({"exports": "resaved"}, software={"masterymap": "9"})
    assert is_reused({"responses": "the same exports, read by another version"})
    assert is_reused(settings=published.settings | {"new_key": 1}, defaulted=["new_key"])
    assert not is_reused(settings=published.settings | {"new_key": 1})
    assert not is_reused(settings=published.settings | {"chains": 3})
    assert not is_reused({"responses": "new", "exports": "new"})
    assert not is_reused({"design": "new"})
    assert not is_reused(seed=1)


@pytest.mark.parametrize(("misread_count", "is_kept"), [(2, True), (200, False)])
def test_a_calibration_of_misread_answers_is_replaced(tmp_path, misread_count, is_kept):
    paths = unpack_project("0.2.0", tmp_path).paths()
    responses = pd.read_parquet(paths.responses)
    responses.loc[: misread_count - 1, "q1"] = 1
    responses.to_parquet(paths.responses)
    assert _judge_reread_exports(paths, "fusion").restored == is_kept


def test_the_digests_of_a_release_match_those_of_this_version(tmp_path):
    project = unpack_project("0.2.0", tmp_path)
    workflow = resolve_project(project)
    published = workflow.published["math"].fits["fusion"].provenance.data
    assert published.exports == workflow.jobs["math/fit.fusion"].extra_arguments["exports"]

    responses = simulate_small_responses(200).drop(columns="school_id")
    responses[::-1].assign(student_id="other ids").to_parquet(project.paths().responses)
    assert FitData.compute(project.paths(), published.exports) == published
    responses.assign(q1=1 - responses["q1"]).to_parquet(project.paths().responses)
    assert FitData.compute(project.paths(), published.exports).responses != published.responses


def test_a_state_test_is_scored_without_the_essay_that_its_calibration_lacks(tmp_path):
    project = unpack_project("0.2.0", tmp_path)
    shutil.copy(project.paths().calibration, tmp_path / "kept.json")
    shutil.copy(tmp_path / "answers.csv", tmp_path / "state.txt")
    project.configure(responses="state.txt")
    project.configure("by-name", responses="state.txt", calibration="math")
    project.configure("by-file", responses="state.txt", calibration="kept.json")
    project.configure("table", responses="answers.csv", calibration="kept.json")

    def list_omitting(refit):
        assessments = resolve_project(project, refit).project.assessments
        return [name for name, assessment in assessments.items() if assessment.ignore == ["essay"]]

    assert list_omitting(refit=False) == ["math", "by-name", "by-file"]
    assert list_omitting(refit=True) == ["by-file"]
