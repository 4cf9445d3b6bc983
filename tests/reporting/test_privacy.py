import csv
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.disclosure import build_indicator, find_disclosure, list_readers
from support.report_pages import extract_text, find_page, find_table_row, list_links, read_files
from support.report_results import GROUP_VARIABLES, build_students, publish_site, write_results

from masterymap.config.report import ReportSettings
from masterymap.reporting.names import build_private_filename, build_public_filename
from masterymap.reporting.results import AssessmentResults
from masterymap.reporting.site import AssessmentSite
from masterymap.reporting.technical.page import find_withheld_totals

ODD_IDS = [
    "ab",
    "AB",
    "../../up",
    "a/b",
    "con",
    ".",
    "Jane Doe",
    "=1+1",
    "<b>",
    "007",
    "7",
    "x" * 400,
    "é",
    "e\u0301",
]


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    paths = write_results(tmp_path_factory.mktemp("privacy"), build_students([3, 21, 30, 40]))
    publish_site(paths)
    return paths


def find_student_ids(content):
    return set(re.findall(rb"\b7000\d{3}\b", content))


def test_a_students_page_holds_no_other_child(paths):
    pages = list(paths.reports.glob("schools/*/students/*.html"))
    assert len(pages) == 2 * 94
    for file in pages:
        assert find_student_ids(file.read_bytes()) == {file.name[:7].encode()}


def test_a_schools_directory_works_alone_and_holds_only_its_students(paths):
    directory = paths.reports.resolve() / "schools/101001"
    assert find_student_ids(b" ".join(read_files(directory).values())) == {
        b"%d" % (7000003 + i) for i in range(21)
    }
    for file in directory.rglob("*.html"):
        for link in list_links(file):
            target = (file.parent / (link.partition("#")[0] or file.name)).resolve()
            assert target.is_file()
            assert target.is_relative_to(directory)


def test_pages_above_the_schools_name_no_student(paths):
    outside = [*paths.reports.glob("*.html"), *paths.reports.glob("districts/*")]
    assert not find_student_ids(b" ".join(file.read_bytes() for file in outside))


@pytest.mark.parametrize("kind", ["index", "district"])
def test_a_small_school_and_two_complements_are_masked_in_the_markup_too(paths, kind):
    for number, hidden in enumerate([True, True, True, False], 1):
        cells = find_table_row(find_page(paths, kind), f"Pecan Creek {number} Elementary").partition("<td")[2]
        assert bool(re.search(r"\d", cells)) != hidden


def test_no_reference_is_shown_from_which_a_small_school_could_be_subtracted(tmp_path):
    paths = write_results(tmp_path, build_students([40, 3]))
    publish_site(paths)
    assert "the district" not in extract_text(find_page(paths, "school", school_id="101000"))
    for kind in ("index", "district"):
        assert "All together" not in extract_text(find_page(paths, kind))
        assert "%" not in extract_text(find_table_row(find_page(paths, kind), "Pecan Creek 2 Elementary"))


def test_groups_do_not_add_up_to_a_total_that_is_withheld(tmp_path):
    paths = write_results(
        tmp_path, build_students([40, 3], districts=2).assign(sex=["Female"] * 20 + ["Male"] * 23)
    )
    publish_site(paths)
    assert "Female" not in extract_text(find_page(paths, "index"))
    assert "Female" in extract_text(find_page(paths, "school", school_id="101000"))


@pytest.mark.parametrize("form", ["skills", "points"])
def test_one_small_district_withholds_the_total(tmp_path, form):
    paths = write_results(tmp_path, build_students([40, 3], districts=2), form=form)
    publish_site(paths)
    assert "All together" not in extract_text(find_page(paths, "index"))
    assert "%" not in extract_text(find_table_row(find_page(paths, "index"), "Río Seco 2 ISD"))
    assert "%" in extract_text(find_table_row(find_page(paths, "index"), "Río Seco 1 ISD"))
    assert (
        "%"
        not in extract_text(find_page(paths, "district", district_id="901"))
        .split("Find a school")[1]
        .split("* Hidden")[0]
    )
    assert "for all schools" not in extract_text(find_page(paths, "school", school_id="101000"))


@pytest.mark.parametrize("form", ["skills", "points"])
def test_a_small_demographic_group_is_masked_even_inside_its_school(tmp_path, form):
    students = build_students([40]).assign(emergent_bilingual=["Yes"] * 2 + ["Exited"] * 8 + ["No"] * 30)
    paths = write_results(tmp_path, students, form=form)
    publish_site(paths)
    for kind in ("school", "index"):
        assert [
            "%" in find_table_row(find_page(paths, kind), value) for value in ("Yes", "Exited", "No")
        ] == [
            False,
            False,
            True,
        ]
    assert "Exited" not in (paths.reports / "schools/101000/roster.csv").read_text("utf-8")


def test_outside_its_school_a_rate_of_all_reads_the_same_as_all_but_one(tmp_path):
    paths = write_results(tmp_path, build_students([8, 8, 8, 8]), skills=1)
    rates = pd.read_parquet(paths.rates)
    for column in ("rate", "low", "high"):
        rates.loc[rates["level"] == "school", column] = [1, 7 / 8, 1 / 8, 0]
    rates.to_parquet(paths.rates)
    publish_site(paths)
    cells = [
        find_table_row(find_page(paths, "index"), f"Pecan Creek {n} Elementary").rpartition("<td")[2]
        for n in range(1, 5)
    ]
    assert cells[0] == cells[1]
    assert cells[2].strip() == cells[3].strip()
    assert "≥81%" in cells[0]
    assert "≤19%" in cells[3]
    assert "100%" in find_table_row(find_page(paths, "school", school_id="101000"), "Place value")


@given(st.sets(st.text(min_size=1) | st.sampled_from(ODD_IDS), max_size=12))
def test_any_ids_get_separate_safe_names(ids):
    for build_filename in (build_private_filename, build_public_filename):
        names = {build_filename(identifier) for identifier in ids}
        assert len(names) == len(ids)
        assert all(re.fullmatch("[a-z0-9][a-z0-9-]{0,60}", name) for name in names)


@pytest.mark.parametrize("zipped", [False, True])
def test_odd_ids_and_names_stay_text_in_pages_paths_and_rosters(tmp_path, zipped):
    markup = '<img src=x>"{{ 1 }}<slot>'
    students = build_students([len(ODD_IDS)]).assign(
        student_id=sorted(ODD_IDS),
        school_id="../s",
        class_id="@Ms. García",
        first_name="=SUM(A1)",
        last_name=markup,
    )
    students[["school_name", "district_name", "teacher"]] = markup
    students["sex"] = [markup, "other"] * 7
    paths = write_results(tmp_path / "results", students)
    (paths.directory / "skills.csv").write_text("skill,name,description\ns1,+<img src=x>,<slot><img src=x>\n")
    manifest = publish_site(paths, title=markup, agency=markup, zip=zipped)
    assert [path.name for path in tmp_path.iterdir()] == ["results"]
    files = read_files(paths.reports.resolve())
    for name in [name for name in files if name.endswith(".zip")]:
        with zipfile.ZipFile(paths.reports / name) as archive:
            files |= {member: archive.read(member) for member in archive.namelist()}
    assert set(manifest["student_id"].dropna()) == set(ODD_IDS)
    assert sum("students/" in name for name in files) == 2 * len(ODD_IDS)
    assert not re.search(r"jane|garc|\.\.", " ".join(files), re.IGNORECASE)
    for name, content in files.items():
        if name.endswith(".html"):
            assert b"<img" not in content
            assert b"<slot>" not in content
        if name.endswith(".csv"):
            rows = list(csv.reader(content.decode("utf-8-sig").splitlines()))
            assert rows[1][1] == f"'=SUM(A1) {markup}"
            assert not [cell for row in rows for cell in row if cell.startswith(("=", "+", "-", "@"))]


def test_editions_are_closed_to_other_accounts(paths):
    assert not [path for path in [paths.editions, *paths.editions.rglob("*")] if path.stat().st_mode & 0o077]


def list_printed_cells(paths, students):
    """Return the key of each unit and group with a figure or a size on the index or a district's page."""
    cells = set()
    for district in (None, *students["district_id"].unique()):
        file = find_page(paths, "district", district_id=district) if district else find_page(paths, "index")
        scope = ("district_group", district) if district else ("group",)
        keys = {"All together": ("district", district) if district else ("all",)}
        keys |= {row.school_name: ("school", row.school_id) for row in students.itertuples()}
        keys |= {row.district_name: ("district", row.district_id) for row in students.itertuples()}
        keys |= {value: (*scope, name, value) for name in GROUP_VARIABLES for value in students[name]}
        for row in re.findall(
            r'<tr><th scope="row">(.*?)(<td.*?)(?=<tr|</tbody>)', file.read_text("utf-8"), re.DOTALL
        ):
            name = extract_text(row[0].partition("<small")[0])
            if name in keys and re.search(r"\d", extract_text(row[1])):
                cells.add(keys[name])
    return cells


@pytest.mark.parametrize("seed", range(8))
def test_no_subtraction_over_one_readers_pages_isolates_a_small_group(tmp_path, seed):
    rng = np.random.default_rng(seed)
    students = build_students(rng.choice([2, 3, 9, 25, 40, 40], 5), 1 + seed % 3, class_size=0, seed=seed)
    paths = write_results(tmp_path, students, form=("skills", "points")[seed % 2], skills=1, items=5)
    publish_site(paths, languages=["en"])
    cells = list_printed_cells(paths, students)
    assert cells
    for known in list_readers(students):
        held = set(cells)
        # A principal also holds the figures beside which the school's own page sets its results.
        for (school, district), _ in students[known].groupby(["school_id", "district_id"]):
            text = extract_text(find_page(paths, "school", school_id=school))
            held |= {("district", district)} if "the district" in text else set()
            held |= {("all",)} if "all schools" in text else set()
        matrix = np.array([build_indicator(students, cell)[~known] for cell in held])
        assert find_disclosure(matrix, 5) is None


def test_a_group_of_ten_is_withheld_where_one_school_holds_nine(tmp_path):
    students = build_students([40, 40]).assign(emergent_bilingual=["Yes"] * 9 + ["No"] * 70 + ["Yes"])
    paths = write_results(tmp_path, students)
    publish_site(paths, languages=["en"])
    assert "%" in find_table_row(find_page(paths, "school", school_id="101000"), "Yes")
    groups = {cell[-1] for cell in list_printed_cells(paths, students) if "group" in cell[0]}
    assert groups == {"Female", "Male"}


@pytest.mark.parametrize("form", ["skills", "level", "points"])
def test_no_page_gives_the_total_from_which_a_suppressed_districts_size_follows(tmp_path, form):
    paths = write_results(tmp_path, build_students([140, 3], districts=2, class_size=0), form=form)
    publish_site(paths, languages=["en"])
    for kind, keys in (("index", {}), ("district", {}), ("school", {"school_id": "101000"}), ("student", {})):
        assert not re.search(r"\b143\b", extract_text(find_page(paths, kind, **keys)))


def test_campuses_of_two_districts_with_one_number_get_separate_directories(tmp_path):
    students = build_students([6, 7], districts=2).drop(columns="school_name").assign(source_school_id="101")
    paths = write_results(tmp_path, students.assign(school_id=students["district_id"] + "-101"))
    manifest = publish_site(paths, languages=["en"]).query("kind == 'student'")
    assert manifest["path"].str.split("/").str[1].value_counts().tolist() == [7, 6]
    assert "School 101 ·" in extract_text(find_page(paths, "student"))


@pytest.mark.parametrize(("small_count", "is_withheld"), [(3, True), (5, False)])
def test_the_technical_page_withholds_the_totals_that_the_index_does(tmp_path, small_count, is_withheld):
    results = AssessmentResults(write_results(tmp_path, build_students([40, small_count], districts=2)))
    withheld = find_withheld_totals(AssessmentSite(results, "Test", None, ReportSettings()))
    assert withheld == (is_withheld, set(results.items.index) if is_withheld else set())
