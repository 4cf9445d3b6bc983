import errno
import shutil
import zipfile

import pandas as pd
import pytest
from support.report_pages import find_page, list_links, read_files
from support.report_results import (
    build_job_arguments,
    build_students,
    publish_site,
    render_without_analysis,
    write_results,
)

from masterymap.errors import InputError
from masterymap.reporting.archive import encode_zip
from masterymap.reporting.editions import EditionWriter, find_checksum_mismatches, get_edition_name, is_intact
from masterymap.stages import report


@pytest.fixture
def paths(tmp_path):
    return write_results(tmp_path / "results", build_students([8, 5, 6], districts=2))


@pytest.mark.parametrize("zipped", [False, True])
def test_the_bytes_depend_on_neither_shards_nor_directory(paths, tmp_path, zipped):
    other = write_results(tmp_path / "elsewhere", build_students([8, 5, 6], districts=2))
    publish_site(paths, zip=zipped)
    publish_site(other, shards=4, zip=zipped)
    assert read_files(paths.editions) == read_files(other.editions)


def test_a_zip_holds_the_schools_whole_directory(paths):
    publish_site(paths)
    loose = read_files(paths.reports.resolve() / "schools/101000")
    manifest = publish_site(paths, "zipped", zip=True)
    with zipfile.ZipFile(paths.reports / "schools/101000.zip") as archive:
        assert {name.removeprefix("101000/"): archive.read(name) for name in archive.namelist()} == loose
        assert set(manifest["member"][manifest["school_id"] == "101000"]) <= set(archive.namelist())
    assert "schools/101000.zip" in list_links(find_page(paths, "index"))
    assert find_checksum_mismatches(paths) == []


@pytest.mark.parametrize(("member_count", "offset"), [(3, 0), (0x10000, 0), (3, 2**32 - 40)])
def test_zipfile_reads_an_archive_beyond_the_limits_of_its_short_fields(tmp_path, member_count, offset):
    members = {f"Muñoz/{index}.html": b"<p>" * (index % 50) for index in range(member_count)}
    with (tmp_path / "sparse.zip").open("w+b") as file:
        file.seek(offset)
        file.writelines(encode_zip(members.items(), offset))
        with zipfile.ZipFile(file) as archive:
            assert archive.namelist() == list(members)
            assert all(archive.read(name) == members[name] for name in list(members)[-3:])


def test_a_new_edition_replaces_the_old_whole_and_drops_who_left(paths):
    publish_site(paths)
    before = read_files(paths.reports.resolve())
    write_results(paths.directory, build_students([8, 5, 6], districts=2).iloc[1:])
    job = build_job_arguments(paths, "second")
    render_without_analysis(job, 0)
    assert read_files(paths.reports.resolve()) == before
    report.publish_reports(**job)
    assert [edition.name for edition in paths.editions.iterdir()] == [get_edition_name("second")]
    assert not [name for name, content in read_files(paths.editions).items() if b"7000000" in content]


def test_a_full_disk_leaves_the_last_edition_and_the_next_run_finishes(paths, monkeypatch):
    publish_site(paths, "second")
    undisturbed = read_files(paths.editions)
    publish_site(paths, "first", title="Before")
    before = read_files(paths.reports.resolve())
    write, remaining_writes = EditionWriter._write_file, iter(range(20, -1, -1))

    def write_until_full(edition, path, content):
        write(edition, path, content if (left := next(remaining_writes)) else content[:10])
        if not left:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(EditionWriter, "_write_file", write_until_full)
        with pytest.raises(OSError, match="No space"):
            publish_site(paths, "second", shards=3)
    assert read_files(paths.reports.resolve()) == before
    publish_site(paths, "second", shards=2)
    assert read_files(paths.editions) == undisturbed


@pytest.mark.parametrize("lose_a_page", [False, True])
def test_an_incomplete_edition_is_not_published(paths, lose_a_page):
    job = build_job_arguments(paths, shards=2)
    render_without_analysis(job, 0)
    if lose_a_page:
        render_without_analysis(job, 1)
        next(paths.editions.rglob("*-es.html")).unlink()
    with pytest.raises(InputError, match="Run again"):
        report.publish_reports(**job)
    assert not paths.reports.exists()


def test_lost_and_changed_pages_are_noticed_and_restored(paths):
    assert not is_intact(paths)
    publish_site(paths)
    whole = read_files(paths.editions)
    assert is_intact(paths)
    lost, changed = "schools/101001/students/7000008-es.html", "index.html"
    (paths.reports / lost).unlink()
    (paths.reports / changed).write_text("edited")
    assert not is_intact(paths)
    assert find_checksum_mismatches(paths) == [changed, lost]
    publish_site(paths)
    assert read_files(paths.editions) == whole


def test_a_copy_that_followed_the_link_is_replaced_but_the_users_directory_is_not(paths):
    publish_site(paths)
    paths.reports.unlink()
    paths.reports.mkdir()
    (paths.reports / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="Move it away"):
        publish_site(paths)
    assert (paths.reports / "notes.txt").read_text() == "mine"
    shutil.rmtree(paths.reports)
    shutil.copytree(paths.editions / get_edition_name("first"), paths.reports)
    publish_site(paths, "second")
    assert paths.reports.resolve() == paths.editions.resolve() / get_edition_name("second")


@pytest.mark.parametrize("has_list", [True, False])
def test_files_that_staff_saved_or_edited_move_to_the_new_edition(paths, has_list):
    publish_site(paths)
    spreadsheet = next(paths.reports.glob("schools/*/*.csv"))
    original = spreadsheet.read_bytes()
    saved = [paths.reports / "notes.txt", paths.reports / "closed school/plan.docx"]
    for path in saved:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    if has_list:
        spreadsheet.write_text("mine")
        saved.append(spreadsheet.with_stem(f"{spreadsheet.stem} (kept 1)"))
    else:
        paths.contents.unlink()
    publish_site(paths, "second")
    assert [path.read_text() for path in saved] == ["mine"] * len(saved)
    assert spreadsheet.read_bytes() == original
    assert len(read_files(paths.editions)) == len(pd.read_parquet(paths.contents)) + 1 + len(saved)
