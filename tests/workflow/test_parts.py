"""Parts of the workflow that can be tested without running it."""

import datetime
import errno
import os
import subprocess
import sys

import pytest
from support.pipeline import run_masterymap

from masterymap.config.load import load_project
from masterymap.errors import DEBUG_VARIABLE, InputError
from masterymap.paths import get_combined_paths
from masterymap.workflow import digests, failures
from masterymap.workflow.display import format_time_left
from masterymap.workflow.jobs import list_earlier_assessments
from masterymap.workflow.pool import WorkerKilledError, WorkerPool
from masterymap.workflow.status import JobStatus
from masterymap.workflow.worker import WorkerTask


def test_a_cached_digest_is_not_fooled_by_an_old_date(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "_MIN_CACHED_BYTES", 0)
    monkeypatch.setattr(digests, "_MIN_CACHED_AGE_SECONDS", 0)
    export, store = tmp_path / "export", tmp_path / "hashes.json"
    export.write_text("old")
    cache = digests.DigestCache(store)
    old = cache.hash_path(export)
    cache.save()
    with monkeypatch.context() as patch:
        patch.setattr(digests, "hash_file", None)
        assert digests.DigestCache(store).hash_path(export) == old

    before = export.stat()
    while export.stat().st_ctime_ns == before.st_ctime_ns:
        export.write_text("new")
        os.utime(export, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert digests.DigestCache(store).hash_path(export) == digests.hash_file(export) != old


def test_time_left_follows_the_rate_since_the_task_was_first_seen():
    assert format_time_left((100, 20), 110, JobStatus(done=40, total=200)) == "0:01:20 left"
    assert format_time_left((100, 20), 110, JobStatus(done=20, total=200)) == ""


@pytest.mark.parametrize("module", ["masterymap.cli.main", "masterymap.workflow.worker"])
def test_starting_loads_no_heavy_library(module):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "pandas", "numba", "snakemake"} & set(loaded.split())


def test_a_missing_config_gets_one_line_and_exit_2(tmp_path):
    (line,) = run_masterymap("run", tmp_path / "config.yaml", expect=2).stderr.splitlines()
    assert line.startswith(f"{tmp_path / 'config.yaml'}: ")


def test_an_unknown_profile_is_rejected(finished):
    assert "local or slurm" in finished.run("--profile", "cloud", expect=2).stderr


def test_a_worker_is_reused_and_its_log_never_quotes_a_record(tmp_path, monkeypatch):
    monkeypatch.delenv(DEBUG_VARIABLE)
    log = tmp_path / "job.log"
    with (tmp_path / "lock").open("w") as lock:
        pool = WorkerPool(lock, cores=1)

        def run_function(function, **arguments):
            return pool.run_task(WorkerTask(function, arguments, log, tmp_path), print)

        assert run_function("os:getpid").value == run_function("os:getpid").value != os.getpid()
        run_function("warnings:warn", message="student 10000001")
        outcome = run_function("ipaddress:ip_address", address="student 10000001")
        with pytest.raises(WorkerKilledError):
            run_function("os:_exit", status=9)
        pool.close()
    assert outcome.exit_code == 1
    assert all(text in log.read_text() for text in ("UserWarning", "ValueError", "ipaddress.py"))
    assert "10000001" not in log.read_text() + outcome.message


def test_a_full_disk_is_named_through_a_librarys_own_error_without_the_page(tmp_path):
    error = RuntimeError("cannot close the workbook")
    error.__cause__ = OSError(errno.ENOSPC, "No space left on device", str(tmp_path / "10000001.html"))
    message = str(failures.explain_error(error, tmp_path))
    assert "the disk is full" in message and "10000001" not in message
    assert failures.explain_error(RuntimeError(), tmp_path) is None


def test_an_unwritable_home_is_named_unless_another_cache_directory_is_set(tmp_path, monkeypatch):
    (tmp_path / "home").touch()
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path / "home")})
    with pytest.raises(InputError, match=r"home/\.cache: .*writable home directory"):
        failures.require_cache_directory()
    os.environ["NUMBA_CACHE_DIR"] = str(tmp_path / "kernels")
    failures.require_cache_directory()
    assert os.environ["XDG_CACHE_HOME"] == str(tmp_path / "kernels")


def test_an_assessment_named_combined_keeps_its_directory(tmp_path):
    assert get_combined_paths(tmp_path, ["math"]).directory.name == "combined"
    assert get_combined_paths(tmp_path, ["Combined"]).directory.name == "combined-all"


def test_earlier_assessments_share_a_scale_and_follow_their_dates(tmp_path):
    anchors = {"a": "a", "b": "b", "c": "c"}
    assessments = {
        "next": {"link": {"to": "first", "items": anchors}},
        "first": {},
        "apart": {},
        "spring": {"calibration": "kept.json", "date": datetime.date(2027, 4, 1)},
        "fall": {"calibration": "kept.json", "date": datetime.date(2026, 10, 1)},
    }
    config = {"defaults": {"responses": "answers.csv"}, "assessments": assessments}
    project = load_project(tmp_path / "config.yaml", config, read=False)
    earlier = {name: list_earlier_assessments(project, name) for name in assessments}
    assert earlier == {"next": ["first"], "first": [], "apart": [], "spring": ["fall"], "fall": []}
