"""The interim file, fixed-width and as CSV."""

import numpy as np
import pandas as pd
import pytest
from support.exports import STAGED, build_students, join_records, simulate_administration, write_field

from masterymap.io.records import ExclusionReason
from masterymap.io.state.layouts import get_state_layout
from masterymap.simulation.staar_writer import build_interim_records


def test_the_public_sample_cleans_to_its_own_raw_scores(input_directory, shared):
    path = shared / "texas/samples/staar_interim_crs_sample.csv"
    result = input_directory.run_stages(path)
    assert list(result.responses.sum(axis=1)) == list(pd.read_csv(path, index_col=False)["Overall Raw Score"])
    assert list(result.items.loc["1", ["category", "standard", "key"]]) == ["2", "3.6(B)", "C"]
    assert result.get_rows("options")["1111111111"][:6] == ["C", "D", "D", None, None, "C"]


def test_the_fixed_width_file_cleans_to_what_was_written(input_directory):
    given = simulate_administration(30)
    records = build_interim_records(build_students(30), "math", given)
    retake = build_interim_records(build_students(1), "math", again := simulate_administration(1, seed=2))
    write_field(retake, 0, 2224, "2")
    result = input_directory.run_stages(
        join_records(records) + join_records(retake), select={"subject": "math", "grade": 3}
    )
    assert np.array_equal(result.responses.to_numpy(int), np.concatenate([again.points, given.points[1:]]))
    assert result.reasons == {1: ExclusionReason.SUPERSEDED}
    assert list(result.items["standard"]) == list(given.items["standard"])
    assert list(result.items["category"]) == list(given.items["category"].astype(str))


def test_the_stages_of_a_multistage_test_are_one_test(input_directory):
    result = input_directory.run_stages(STAGED)
    assert list(result.responses) == ["1", "2", "H1", "H2", "L1"]
    assert result.get_rows() == {"1": [2, 1, 1, 0, None], "2": [0, 0, None, None, 1]}
    assert result.get_rows("options")["1"][:2] == [None, "B"]
    assert set(result.students["school_id"]) == {"057905101"}


def test_dates_and_names_as_a_spreadsheet_saves_them(input_directory):
    named = STAGED.replace("\nINT", "\nNguyễn,INT").replace(
        "ADMINISTRATION TYPE", "LAST-NAME,ADMINISTRATION TYPE"
    )
    for date in ("1052023", "1/5/2023", "2023-01-05"):
        assert (
            list(input_directory.run_stages(named.replace("01052023", date)).students["last_name"])
            == ["Nguyễn"] * 2
        )
    assert "line 3: the TEST DATE" in input_directory.capture_error(
        named.replace("01052023", "soon"), qmatrix=None
    )


def test_a_space_after_each_separator_does_not_shift_the_items(input_directory):
    expected = input_directory.run_stages(STAGED).get_rows("options")
    assert input_directory.run_stages(STAGED.replace(",", ", ")).get_rows("options") == expected


def test_a_file_of_damaged_records_says_so(input_directory):
    assert "line 2: the fields of its records" in input_directory.capture_error(
        STAGED.replace("\nINT", "\nx,y,INT"), qmatrix=None
    )


def test_scores_that_a_spreadsheet_took_for_a_number_are_refused(input_directory):
    assert "line 3: the item scores" in input_directory.capture_error(
        STAGED.replace(",00,", ",0,"), qmatrix=None
    )


@pytest.mark.parametrize("case", ["interim-2024", "interim-unanswered"])
def test_the_shared_cases_give_their_expected_shares(input_directory, shared, case):
    result = input_directory.run_stages(shared / "cases" / case / "input/interim.txt")
    expected = pd.read_csv(shared / "cases" / case / "expected.csv", dtype={"student_id": str}, index_col=0)
    shares = result.responses.sum(axis=1) / (result.responses.notna() @ result.items["points"])
    assert shares.to_dict() == pytest.approx(expected["share_of_points"].to_dict(), abs=1e-4)


@pytest.mark.parametrize("year", [2023, 2024, 2025, 2026, 2027])
def test_each_years_interim_counts_unanswered_items_as_blank(input_directory, year):
    given = simulate_administration(30)
    given.points[0, 3:] = -1
    result = input_directory.run_stages(
        join_records(build_interim_records(build_students(30), "math", given, year=year))
    )
    assert np.array_equal(result.responses, np.maximum(given.points, 0))
    assert result.blanks.sum(axis=1).tolist() == [17] + [0] * 29
    assert result.skills["skills"]["3"]["name"] == "Geometry and Measurement"
    assert any("2025-26 layout" in warning for warning in result.summary["warnings"]) == (
        year in (2025, 2027)
    )


def test_an_interim_that_fits_no_layout_is_rejected(input_directory):
    records = build_interim_records(build_students(30), "math", simulate_administration(30), year=2027)
    longer = np.insert(records, [500] * 9, ord(" "), axis=1)
    swapped = records.copy()
    swapped[:, 648:732], swapped[:, 732:816] = records[:, 732:816], records[:, 648:732]
    for other in (longer, swapped):
        assert "`layout`" in input_directory.capture_error(join_records(other), qmatrix=None)


@pytest.mark.parametrize("year", [2023, 2024])
def test_routes_in_separate_fixed_width_files_are_one_test(input_directory, year):
    fields, paths = get_state_layout("interim", year).fields, []
    for number, (route, scores) in enumerate([("low", "1"), ("high", "01")]):
        first = simulate_administration(1, items=2, two_points=0)
        first.points[:] = [1, 0]
        records = build_interim_records(build_students(1, number), "math", first, year=year)
        for name, text in {
            f"item_student_scores_{route}": scores,
            f"item_teks_15_chars_each_{route}": "3.1.3.2.A".ljust(15) * 2,
            "raw_score": "02",
        }.items():
            write_field(records, 0, fields[name].start + 1, text)
        paths.append(input_directory.write_file(f"{route}.txt", join_records(records)))
    result = input_directory.run_stages(paths)
    assert list(result.responses) == ["1", "2", "H1", "H2", "L1", "L2"]
    assert list(result.get_rows().values()) == [[1, 0, None, None, 1, 0], [1, 0, 0, 1, None, None]]


@pytest.mark.parametrize("width", [0, 84])
def test_the_current_csv_with_or_without_padding(input_directory, width):
    header = (
        "Administration Type,Window,Test Date,County-District-Campus Number,Student Last-Name,Student "
        "First-Name,TSDS UID,Test Code,Item Student Responses,Item Correct Responses,Item Student Scores,"
        "Item Possible Scores,SE Alignment\n"
    )
    rows = [
        ",".join(
            [f"INT,Window 1,11102025,057905101,Garza,Ana,{number},I5M"]
            + [text.ljust(width) for text in (responses, "BC D", scores, "1121")]
            + ["".join(f"5.{category}.5.2.A".ljust(15) for category in "1122")]
        )
        for number, (responses, scores) in enumerate([("BC D", "1111"), ("A", "0"), ("", "")], 7)
    ]
    result = input_directory.run_stages(header + "\n".join(rows))
    assert result.get_rows() == {"7": [1, 1, 1, 1], "8": [0, 0, 0, 0]}
    assert result.get_rows("blanks")["8"] == [False, True, True, True]
    assert list(result.items["points"]) == [1, 1, 2, 1]
    assert list(result.students.loc["7", ["first_name", "last_name"]]) == ["Ana", "Garza"]
    assert result.untested["reason"].to_dict() == {"9": "no_answers"}
