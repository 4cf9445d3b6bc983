"""A stage runs when, and only when, the content of its inputs, its settings, code or templates changed."""

import ast
import os
import re
import shlex
import shutil
import subprocess
from contextlib import closing
from unittest.mock import patch

import pandas as pd
import pytest
from support.pipeline import COMMAND, QUICK_SETTINGS, hash_directory, simulate_small_responses

from masterymap.config.load import load_project
from masterymap.paths import ASSETS, STAGES, AssessmentPaths
from masterymap.workflow.pool import WorkerPool
from masterymap.workflow.prepare import revise_settings_files
from masterymap.workflow.resolve import RunOptions, resolve_workflow
from masterymap.workflow.worker import WorkerTask


def rerun_project(project, *arguments):
    project.run(*arguments)
    return project.ran()


def find_changed_jobs(project):
    """The jobs of `math` whose settings file a run would rewrite, with the reasons."""
    revised = revise_settings_files(resolve_workflow(load_project(project.config), RunOptions()), ".")
    return {key[5:]: own.reason for key, own in revised.items() if key.startswith("math/")}


def replace_text(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def get_student_page(project):
    manifest = pd.read_parquet(project.paths().manifest)
    return project.paths().reports / manifest.query("kind == 'student' and language == 'en'").path.iloc[0]


def set_modification_times(directory, get_seconds):
    """Dates as a copy that does not preserve them might leave them: `get_seconds` of each file's index."""
    for index, path in enumerate(sorted(path for path in directory.rglob("*") if path.is_file())):
        os.utime(path, (10**9, 10**9 + get_seconds(index)))


def test_the_first_run_is_recorded(finished):
    record = finished.record()
    assert (record["status"], record["ran"]) == ("done", {"math": list(STAGES)})
    answers = finished.directory / "answers.csv"
    assert record["inputs"][str(answers)] == hash_directory(finished.directory)["answers.csv"]
    assert record["config"]["assessments"]["math"]["model"] == "dina"
    assert {"masterymap", "numba", "snakemake"} <= set(record["versions"])
    assert finished.output.stat().st_mode & 0o077 == 0
    assert (finished.output / "logs/math/fit.dina.benchmark.tsv").read_text().startswith("s\t")
    assert not any(log.read_text() for log in finished.output.glob("logs/*/*.log"))


def test_a_lone_job_gets_every_core_and_concurrent_jobs_share_them(finished):
    jobs = finished.record()["jobs"]["math"]
    assert [jobs[name]["threads"] for name in ("fit.dina", "score", "cat")] == [2, 1, 1]


def test_touching_an_export_or_copying_the_project_runs_nothing(project):
    set_modification_times(project.directory, lambda index: -index)
    (project.directory / "answers.csv").touch()
    assert project.run().stdout == "math: up to date\n"
    assert project.ran() == []


def test_resaving_with_other_line_ends_fits_nothing(project):
    answers = project.directory / "answers.csv"
    answers.write_bytes(answers.read_bytes().replace(b"\n", b"\r\n"))
    os.utime(answers, (4 * 10**9, 4 * 10**9))
    assert rerun_project(project) == ["qmatrix", "clean"]
    assert list(project.record()["jobs"]["math"]) == ["qmatrix", "clean"]
    assert rerun_project(project) == []


def test_new_content_runs_everything_whatever_the_dates_and_drops_a_removed_student(project):
    answers = project.directory / "answers.csv"
    simulate_small_responses().query("student_id != 'S00007'").to_csv(answers, index=False)
    os.utime(answers, (10**9, 10**9))
    assert rerun_project(project, "--until", "clean") == ["qmatrix", "clean"]
    set_modification_times(project.directory, lambda _: 0)
    assert rerun_project(project) == list(STAGES[2:])
    assert len(list(project.paths().calibrations.iterdir())) == 2
    for path in project.output.rglob("*"):
        assert "S00007" not in path.name
        if path.suffix == ".parquet":
            assert "S00007" not in pd.read_parquet(path).to_csv(), path
        elif path.is_file():
            assert b"S00007" not in path.read_bytes(), path


def test_a_skill_description_changes_the_report_only_and_a_prerequisite_the_qmatrix(project):
    skills = project.directory / "skills.csv"
    replace_text(skills, "Adds whole numbers", "Adds within a thousand")
    assert find_changed_jobs(project) == {"report": "skills.csv changed"}
    skills.write_text("skill,name,prerequisites\nadd,Adding,\nshare,Sharing,add\n")
    assert list(find_changed_jobs(project)) == ["qmatrix", "report"]
    assert rerun_project(project, "--until", "fit") == ["qmatrix", "clean", "fit"]


def test_a_roster_fits_nothing(project):
    roster = simulate_small_responses()[["student_id"]].assign(class_id="3A")
    roster.to_csv(project.directory / "roster.csv", index=False)
    assert rerun_project(project.configure(roster="roster.csv"), "--until", "score") == [
        "clean",
        "converge",
        "score",
    ]
    assert "fit.dina" not in project.record()["jobs"]["math"]


def test_a_setting_is_noticed_even_without_snakemakes_metadata(project):
    shutil.rmtree(project.output / ".snakemake")
    project.configure(cat=QUICK_SETTINGS["cat"] | {"length": 6})
    assert rerun_project(project) == ["cat", "report"]
    assert project.record()["jobs"]["math"]["cat"]["reason"] == "the setting `length` changed"


def test_a_template_or_a_kernel_is_noticed(project, tmp_path):
    checkout = tmp_path / "checkout"
    for name in ("src", "workflow", "profiles", "reports"):
        shutil.copytree(ASSETS / name, checkout / name)
    shutil.copy(ASSETS / "Snakefile", checkout)
    replace_text(checkout / "reports/templates/base.html", "</body>", "<p>A new footer</p></body>")
    with (checkout / "src/masterymap/inference/mixture/chain.py").open("a") as kernel:
        kernel.write("# An edit.\n")
    printed = project.run("--dry-run", env=os.environ | {"PYTHONPATH": str(checkout / "src")}).stdout
    assert printed.splitlines()[1].startswith("  fit.dina: its code changed")
    assert re.search("report: .*its templates changed", printed)
    assert "A refit is available for math" in printed


def test_a_deleted_page_or_an_altered_result_is_restored(project, finished):
    get_student_page(project).unlink()
    project.paths().skill_scores.write_bytes(b"")
    project.paths().fit("dina").draws.unlink()
    assert rerun_project(project) == ["fit", "converge", "score", "evidence", "report"]
    assert project.fingerprint() == finished.fingerprint()
    assert rerun_project(project) == []


@pytest.mark.parametrize("has_run", [True, False])
def test_a_dry_run_says_why_and_writes_nothing(project, has_run):
    if not has_run:
        shutil.rmtree(project.output)
    project.configure(score={"mastered": 0.9})
    before = sorted(project.directory.rglob("*")), hash_directory(project.directory)
    lines = project.run("--dry-run").stdout.splitlines()
    expected = "  score: the setting `mastered` changed" if has_run else "  qmatrix: it has not run before"
    assert lines[:2] == ["math: would run", expected]
    assert (sorted(project.directory.rglob("*")), hash_directory(project.directory)) == before


def test_a_model_no_longer_compared_leaves_no_trace(project, finished):
    project.configure(compare=["1pl"]).run("--until", "converge")
    assert list(project.record()["jobs"]["math"]) == ["fit.1pl", "converge"]
    project.configure(compare=[]).run("--until", "converge")
    assert project.fingerprint() == finished.fingerprint()


@pytest.mark.parametrize("compiles", [True, False])
def test_a_fit_gives_the_same_bytes_from_only_the_results_that_its_rule_declares(
    finished, compiles, tmp_path
):
    """A result that is read but not declared could change without the fit running again."""
    rule = (ASSETS / "workflow/rules/fit.smk").read_text()
    for name in ast.literal_eval(re.search(r"(?s)FIT_INPUTS = (\[.*?\])", rule)[1]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(finished.paths().directory / name, tmp_path / name)
    job = resolve_workflow(load_project(finished.config), RunOptions()).jobs["math/fit.dina"]
    paths = AssessmentPaths(tmp_path)
    task = WorkerTask(job.function, {"paths": paths, **job.arguments}, tmp_path / "fit.log", tmp_path)
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")} if compiles else {}
    with (
        (tmp_path / "lock").open("w") as lock,
        patch.dict(os.environ, cache),
        closing(WorkerPool(lock, cores=1)) as pool,
    ):
        assert pool.run_task(task, lambda _: None).message == ""
    assert paths.fit("dina").draws.read_bytes() == finished.paths().fit("dina").draws.read_bytes()


def test_the_cron_line_in_the_docs_runs_in_crons_bare_environment(project):
    line = re.search(r"\* \* \*  (.*)", (ASSETS / "docs/operation.md").read_text())[1]
    line = line.replace("/srv/assessment/.venv/bin/masterymap", shlex.join(COMMAND))
    line = line.replace("/srv/assessment", shlex.quote(str(project.directory)))
    inherited = {name: os.environ[name] for name in ("HOME", "PYTHONPATH") if name in os.environ}
    project.configure(title="Matemáticas")
    mailed = subprocess.run(line, shell=True, env={"PATH": "/usr/bin:/bin", **inherited}, capture_output=True)
    assert (mailed.stdout, mailed.stderr, project.ran()) == (b"", b"", ["report"])
    assert "Matemáticas" in get_student_page(project).read_text()
    printed = (project.directory / "last-run.log").read_text()
    assert "math: ran report" in printed and "Warning" not in printed
