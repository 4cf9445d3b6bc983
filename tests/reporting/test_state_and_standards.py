"""The state's own numbers, results by standard, and the students who are in no class or have no result."""

import pandas as pd
import pytest
from support.report_pages import extract_text, find_page, find_table_row
from support.report_results import build_students, publish_site, write_results

UNTESTED = [
    ("7999001", "101000", "", "900", "", "Ana", "Ruiz", "3A", "Baker", "absent"),
    ("7999002", "101000", "", "900", "", "Ben", "Ortiz", "3B", "", "no_record"),
    ("7999003", "101009", "Hilltop", "900", "", "Cy", "Tran", "", "", "absent"),
    ("7999004", "101010", "High School", "900", "", "Di", "Lee", "", "", "no_record"),
]


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    students = build_students([45, 40, 40, 40], districts=2)
    students.loc[42:44, "class_id"] = None
    paths = write_results(
        tmp_path_factory.mktemp("state"), students, untested=UNTESTED, standards=6, essay=True
    )
    publish_site(paths, languages=["en"])
    return paths


@pytest.fixture(scope="module")
def units(paths):
    """The students of class 3A, of its school and of its district, with their answers."""
    students = pd.read_parquet(paths.students).merge(pd.read_parquet(paths.responses))
    district = students[students["district_id"] == "900"]
    school = district[district["school_id"] == "101000"]
    return school[school["class_id"] == "3A"], school, district


def read_cells(file, name):
    return (
        extract_text(find_table_row(file, name)).removeprefix(name).replace("▲", "").replace("▼", "").split()
    )


def test_a_class_sees_the_states_numbers_beside_its_schools_and_districts(paths, units):
    file = find_page(paths, "class", school_id="101000", class_id="3A")
    meets = [f"{unit['state_level'].isin(['meets', 'masters']).mean():.0%}" for unit in units]
    assert read_cells(file, "Meets or above") == meets
    assert read_cells(file, "Average scale score") == [f"{unit['scale_score'].mean():.0f}" for unit in units]
    assert read_cells(file, "Average essay score, out of 10") == [
        f"{unit['30'].mean():.1f}" for unit in units
    ]
    state_table = find_page(paths, "district", district_id="900").read_text("utf-8").split('id="state"')[1]
    assert (
        f"All together 85 {(units[2]['state_level'] != 'did_not_meet').mean():.0%} {meets[2]}"
        in extract_text(state_table)
    )


def test_a_standard_is_shown_with_its_kind_beside_the_districts(paths, units):
    items = pd.read_parquet(paths.items).query("standard == '3.4(D)'")
    shares = [f"{unit[items['item_id']].sum(axis=1).mean() / items['points'].sum():.0%}" for unit in units]
    file = find_page(paths, "class", school_id="101000", class_id="3A")
    assert read_cells(file, "3.4(D)") == ["Readiness", "5", *shares]
    assert read_cells(file, "3.4(B)")[0] == "Supporting"
    assert read_cells(find_page(paths, "district", district_id="900"), "3.4(D)")[2] == shares[2]


def test_the_roster_marks_who_is_owed_tutoring_and_has_points_by_standard(paths, units):
    roster = pd.read_csv(paths.reports / "schools/101000/roster.csv", dtype={"student_id": str})
    roster, school = roster.set_index("student_id").sort_index(), units[1].set_index("student_id")
    owed = school["state_level"] == "did_not_meet"
    assert (roster["owed_tutoring"] == "yes").tolist() == owed.tolist()
    assert f"House Bill 1416 ({owed.sum()} students)" in extract_text(find_page(paths, "school"))
    expected_points = school[["1", "7", "13", "19", "25"]].sum(axis=1)
    assert roster["3.4(A): standard points"].tolist() == expected_points.tolist()


def test_untested_students_are_listed_in_their_school_and_class_only(paths):
    assert "7999001 3A Baker Absent Ben Ortiz 7999002 3B On the roster" in extract_text(
        find_page(paths, "school", school_id="101000")
    )
    class_text = extract_text(find_page(paths, "class", school_id="101000", class_id="3A"))
    assert ("7999001" in class_text, "7999002" in class_text) == (True, False)
    assert "Cy Tran 7999003 – Absent" in extract_text(find_page(paths, "school", school_id="101009"))
    assert not (paths.reports / "schools/101010").exists()
    assert "7999" not in extract_text(find_page(paths, "index"))


def test_the_class_table_accounts_for_every_student(paths):
    file = find_page(paths, "school", school_id="101000")
    counts = [read_cells(file, name) for name in ("Class 3A", "Class 3B", "Class 3C")]
    assert [cells[:2] for cells in counts] == [["Álvarez", "20"], ["Baker", "20"], ["Nguyễn", "2"]]
    assert read_cells(file, "No class given")[0] == "3"


def test_each_district_has_its_own_gaps_and_no_group_has_a_mark(paths):
    rates = pd.read_parquet(paths.rates).query(
        "level == 'district_group' and value == 'Male' and skill == 's1'"
    )
    for district in rates.itertuples():
        file = find_page(paths, "district", district_id=district.district_id)
        assert read_cells(file, "Male")[:2] == [str(district.n), f"{district.rate:.0%}"]
        gaps = extract_text(file).split("Gaps between groups")[1].split("Points by standard")[0]
        assert "▲" not in gaps
