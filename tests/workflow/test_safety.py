"""Whatever goes wrong, the last good reports stand and the same command finishes the job."""

import os
import resource
import shutil
import signal
import threading
import time

import pytest
from support.kills import run_kill_trials, start_run
from support.pipeline import (
    QUICK_SETTINGS,
    create_small_project,
    hash_directory,
    run_masterymap,
    simulate_small_responses,
)

from masterymap.errors import OutputLockedError
from masterymap.paths import OutputPaths
from masterymap.workflow import locks
from masterymap.workflow.status import StatusStore


def hash_published(project):
    paths = project.paths()
    return hash_directory(paths.reports.resolve()), hash_directory(paths.skill_scores.parent)


def test_results_are_the_same_bytes_on_one_core_in_another_directory(tmp_path):
    one, two = (create_small_project(tmp_path / name, students=1100) for name in ("one core", "deeper/two"))
    one.run(cores=1)
    two.run(cores=2)
    assert two.record()["jobs"]["math"]["report"]["threads"] == 2
    assert one.fingerprint() == two.fingerprint()


def test_after_a_kill_readers_find_a_whole_edition_and_the_next_run_ends_the_same(finished, tmp_path):
    kills = list(run_kill_trials(finished, tmp_path, kills=2, window=(0.5, 0.95)))
    assert len(kills) == 2
    for kill in kills:
        assert kill.editions_read and "broken" not in kill.editions_read
        assert kill.same_bytes


def test_a_failed_gate_exits_3_and_leaves_the_reports(project, finished):
    result = project.configure(fit={"max_draws": 8}).run(expect=3)
    assert "math failed" in result.stderr and "max_draws" in result.stderr
    assert "Traceback" not in result.stderr
    assert project.record()["status"] == "not_converged"
    assert project.paths().failure_report.exists() and str(project.paths().failure_report) in result.stderr
    assert hash_published(project) == hash_published(finished)

    project.configure(fit={}).run()
    assert project.fingerprint() == finished.fingerprint()


def test_a_full_disk_leaves_the_reports(project, finished):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    result = project.configure(title="Arithmetic").run(expect=1, preexec_fn=limit_file_size)
    assert "the disk is full" in result.stderr.splitlines()[-1]
    assert hash_published(project) == hash_published(finished)
    project.run()
    assert "Arithmetic" in (project.paths().reports / "index.html").read_text()


def test_a_second_run_exits_4_and_an_interrupted_one_says_so(project):
    simulate_small_responses(seed=2).to_csv(project.directory / "answers.csv", index=False)
    first = start_run(project)
    try:
        while first.poll() is None and project.record()["status"] != "running":
            time.sleep(0.02)
        first.send_signal(signal.SIGSTOP)
        assert "Another run" in project.run(expect=4).stderr
        first.send_signal(signal.SIGINT)
        first.send_signal(signal.SIGCONT)
        assert first.wait(60) == 130
    finally:
        first.kill()
    assert project.record()["status"] == "interrupted"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_command_or_also_to_its_group_stops_a_running_fit(project, number):
    project.configure(fit={"min_ess": 10**9, "max_draws": 10**9})
    statuses = StatusStore(OutputPaths(project.output))
    shutil.rmtree(OutputPaths(project.output).scratch)
    run = start_run(project)
    try:
        while run.poll() is None and not getattr(statuses.read_status("math/fit.dina"), "task", ""):
            time.sleep(0.02)
        run.send_signal(number)
        if number == signal.SIGTERM:
            os.killpg(run.pid, number)
        assert run.wait(60) == 130
    finally:
        run.kill()
    with locks.lock_output_directory(OutputPaths(project.output)):
        assert project.record()["status"] == "interrupted"


def test_a_job_that_outlived_its_run_keeps_the_next_out_until_it_ends(project, monkeypatch):
    output = OutputPaths(project.output)
    orphan = locks.hold_jobs_lock(output)
    orphan.__enter__()
    with monkeypatch.context() as patch:
        patch.setattr(locks, "LOCK_TIMEOUT_SECONDS", 0)
        with pytest.raises(OutputLockedError, match="earlier run"), locks.lock_output_directory(output):
            pass
    threading.Timer(0.2, orphan.__exit__, (None, None, None)).start()
    with locks.lock_output_directory(output):
        pass


def test_a_shared_output_directory_keeps_its_permissions_and_what_we_write_in_it_is_closed(tmp_path):
    project = create_small_project(tmp_path)
    project.output.mkdir()
    (project.output / "notes.txt").touch()
    project.output.chmod(0o755)
    project.run("--until", "qmatrix")
    assert project.output.stat().st_mode & 0o777 == 0o755
    written = [path for path in project.output.iterdir() if path.name != "notes.txt"]
    assert written and not [path for path in written if path.stat().st_mode & 0o077]


def test_an_edition_left_by_a_killed_run_is_removed_even_if_its_cause_was_undone(project, finished):
    shutil.copytree(project.paths().reports, project.paths().editions / "0123456789abcdef")
    project.run()
    assert project.fingerprint() == finished.fingerprint()


def test_failing_assessments_do_not_stop_the_others(project):
    simulate_small_responses(25).to_csv(project.directory / "class.csv", index=False)
    shared = QUICK_SETTINGS | {"qmatrix": "qmatrix.csv"}
    project.configure("absent", responses="nowhere.csv", **shared)
    project.configure("bad", responses="qmatrix.csv", **shared)
    project.configure("waiting", responses="class.csv", calibration="bad", **shared)
    project.configure("class", responses="class.csv", **shared)
    result = project.run(expect=2)

    record = project.record()
    assert (record["status"], set(record["failed"])) == ("bad_input", {"absent", "bad", "waiting"})
    assert "nowhere.csv: there is no such file" in result.stderr
    assert "waiting failed: it needs bad" in result.stderr
    assert "Traceback" not in result.stderr
    assert "No mastery calls" in result.stdout
    assert (project.paths("class").reports / "index.html").exists()
    assert "combined: not updated, because absent, bad, waiting did not finish" in result.stderr
    assert len(result.stdout.splitlines()) < 25


def test_verify_names_what_was_altered(project):
    assert run_masterymap("verify", project.config).stdout == "combined: intact\nmath: intact\n"
    with (project.paths().reports / "index.html").open("a") as page:
        page.write(" ")
    project.paths().student_scores.unlink()
    (project.paths().skill_scores.parent / "extra.csv").touch()
    found = run_masterymap("verify", project.output, expect=2).stdout
    assert all(
        name in found for name in ("reports/index.html", "scores/students.parquet", "scores/extra.csv")
    )
