"""The state's fixed-width files of grades 3-8 and end-of-course tests."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from support.exports import build_students, join_records, simulate_administration, write_field

from masterymap.io.records import ExclusionReason
from masterymap.io.state import files, lines
from masterymap.io.state.layouts import get_state_layout
from masterymap.simulation.staar_writer import build_staar_records, write_records

MATH = {"subject": "math", "grade": 3}
YEARS = range(2012, 2027)


def math_records(count=30, **more):
    given = simulate_administration(count, **more)
    return build_staar_records(build_students(count), {"math": given}), given


def capture_error(input_directory, responses, **settings):
    return input_directory.capture_error(responses, **{"qmatrix": None} | settings)


@pytest.mark.parametrize(("subject", "start", "items"), [("math", 760, 30), ("reading", 406, 41)])
def test_the_public_sample_cleans_to_its_own_raw_scores(input_directory, shared, subject, start, items):
    path = shared / "texas/samples/staar_3_8_2023_sample.txt"
    raw = {line[190:200].strip(): int(line[start : start + 2]) for line in path.read_text().splitlines()}
    result = input_directory.run_stages(path, select={"subject": subject, "grade": 3})
    assert result.responses.shape == (10, items)
    assert result.responses.sum(axis=1).to_dict() == raw


def test_the_built_in_layouts_are_the_published_ones(shared):
    for kind, name in (("grades", "3_8"), ("eoc", "eoc"), ("interim", "interim")):
        for path in (shared / "texas/layouts").glob(f"staar_{name}_20??.csv"):
            published = {row.field: slice(row.start - 1, row.end) for row in pd.read_csv(path).itertuples()}
            ours = get_state_layout(kind, int(path.stem[-4:])).fields
            published.setdefault("writing_raw_score", slice(1106, 1108))
            if path.stem == "staar_eoc_2021":
                published["item_student_scores"] = slice(716, 784)
            assert all(published[field] == span for field, span in ours.items())
            assert {field for field in published if "item_" in field or "points_" in field} <= ours.keys()


@pytest.mark.parametrize("year", YEARS)
def test_each_year_of_grades_3_to_8_cleans_to_what_was_written(input_directory, year):
    subjects = ["math", "reading", "science", "social_studies", *(["writing"] if year < 2022 else [])]
    sittings = {
        name: simulate_administration(12, seed, two_points=4 * (year >= 2023))
        for seed, name in enumerate(subjects)
    }
    path = input_directory.write_file(
        "state.txt", join_records(build_staar_records(build_students(12), sittings, f"05{year % 100}", 8))
    )
    for subject, given in sittings.items():
        result = input_directory.run_stages(path, select={"subject": subject})
        assert np.array_equal(result.responses.to_numpy(int), given.points)
        assert list(result.qmatrix.idxmax(axis=1)) == list(given.items["category"].astype(str))
        assert result.students.index[0] == ("4000000000" if year >= 2014 else "000001")


@pytest.mark.parametrize(
    "code", [f"15{year % 100}" for year in YEARS] + ["1316", "1321", "1322", "1325", "1626"]
)
def test_each_end_of_course_administration_cleans_to_what_was_written(input_directory, code):
    given = simulate_administration(12, two_points=4 * (code[2:] >= "23"))
    courses = [{"algebra_1": given}, {"biology": simulate_administration(12, 2, two_points=0)}]
    records = np.concatenate([build_staar_records(build_students(12), course, code, 9) for course in courses])
    result = input_directory.run_stages(join_records(records), select={"subject": "Algebra I"})
    assert np.array_equal(result.responses.to_numpy(int), given.points)
    assert (result.summary["read"], result.summary["other_tests"]) == (12, 12)


def test_wrong_blank_and_partial_answers_stay_distinct(input_directory):
    given = simulate_administration(30)
    given.points[0, [0, 5, 6]] = [1, 0, 0]
    given.options[0, 5] = ord("*")
    given.options[0, 6] = wrong = ord("D" if given.items["key"][6] != "D" else "C")
    result = input_directory.run_stages(
        join_records(build_staar_records(build_students(30), {"math": given}))
    )
    assert result.get_rows()["4000000000"][5:7] == [0, 0]
    options = result.get_rows("options")["4000000000"]
    assert (options[0], options[5], options[6]) == (None, "", chr(wrong))
    assert list(result.items["multiple_choice"]) == [False] * 4 + [True] * 16
    right = given.points[:, 7] == 1
    assert set(result.options["8"][right]) == {given.items["key"][7]}


def test_the_states_own_scores_are_kept(input_directory):
    given = simulate_administration(12, level=np.arange(12) % 4, scale_score=np.arange(1400, 1412))
    students = input_directory.run_stages(
        join_records(build_staar_records(build_students(12), {"math": given}))
    ).students
    assert list(students["state_level"][:4]) == ["did_not_meet", "approaches", "meets", "masters"]
    assert list(students["scale_score"]) == list(given.scale_score)
    assert list(students["raw_score"]) == list(given.points.sum(axis=1))
    assert set(students["raw_possible"]) == {24}


def test_a_subject_without_information_does_not_make_a_student_untested(input_directory):
    result = input_directory.run_stages(
        join_records(math_records(score_code=["A", "O", "*", " "] + ["S"] * 26)[0])
    )
    assert result.untested["reason"].to_dict() == {"4000000000": "absent", "4000000001": "not_scored"}


@pytest.mark.parametrize(("code", "subject"), [("0527", "math"), ("1527", "algebra_1")])
def test_a_later_year_is_read_only_if_its_length_and_sums_fit_the_latest_layout(
    input_directory, code, subject
):
    given = simulate_administration(12)
    records = build_staar_records(build_students(12), {subject: given}, code)
    result = input_directory.run_stages(join_records(records))
    assert np.array_equal(result.responses.to_numpy(int), given.points)
    assert "Spring 2027, so it was read with the 2026 layout" in result.summary["warnings"][0]
    assert all(facts["name"] for facts in result.skills["skills"].values())
    longer = np.insert(records, [1500] * 5, ord(" "), axis=1)
    shifted, without_total = records.copy(), records.copy()
    fields = get_state_layout("grades" if subject == "math" else "eoc", 2026).fields
    total = fields.get("math_raw_score") or fields["raw_score"]
    shifted[:, total.start : total.stop + 1] = records[:, total.start - 1 : total.stop]
    without_total[:, total] = ord(" ")
    for other in (longer, shifted, without_total):
        assert "`layout`" in capture_error(input_directory, join_records(other))


def test_the_2014_writing_score_is_read(input_directory):
    given = simulate_administration(9, two_points=0)
    records = build_staar_records(build_students(9), {"writing": given}, "0414", 4)
    records[:, 1106:1108] = np.frombuffer(b"33", np.uint8)
    assert set(
        input_directory.run_stages(join_records(records), select={"subject": "writing"}).students["raw_score"]
    ) == {33}


def test_every_record_is_kept_or_listed_with_its_line_and_reason(input_directory):
    records, given = math_records(40, score_code=["A", "O", "D", " "] + ["S"] * 36)
    write_field(records, 4, 857, " " * 40), write_field(records, 4, 1058, " " * 40)
    (
        write_field(records, 5, 857, "*" * 20),
        write_field(records, 5, 1058, "0" * 20),
        write_field(records, 5, 761, "00"),
    )
    write_field(records, 6, 761, "99")
    write_field(records, 7, 1070, "7")
    write_field(records, 8, 191, " " * 10), write_field(records, 8, 123, " " * 9)
    write_field(records, 9, 191, " " * 10)
    result = input_directory.run_stages(
        join_records(records) + join_records(records[[20]]) + b"\r\n" + bytes(records[21][:1060])
    )
    assert result.reasons == {
        1: ExclusionReason.ABSENT,
        **dict.fromkeys([2, 3, 4], ExclusionReason.NOT_SCORED),
        5: ExclusionReason.NO_ITEM_DATA,
        6: ExclusionReason.NO_ANSWERS,
        7: ExclusionReason.RAW_SCORE,
        8: ExclusionReason.IMPOSSIBLE_VALUE,
        9: ExclusionReason.NO_ID,
        41: ExclusionReason.DUPLICATE,
        43: ExclusionReason.DAMAGED_RECORD,
    }
    assert result.get_rows()["000010"] == given.points[9].tolist()


def test_a_file_whose_items_do_not_add_up_is_refused(input_directory):
    records, _ = math_records()
    records[:, 760:762] = ord("9")
    assert "line 1: item points do not add up to the raw score" in capture_error(
        input_directory, join_records(records)
    )


def test_final_supersedes_preliminary_even_on_another_key_or_id(input_directory):
    early = build_staar_records(build_students(30), {"math": simulate_administration(30, seed=2, form=1)})
    write_field(early, 3, 191, "TXT-000123")
    final, given = math_records(score_code=["O"] + ["S"] * 29)
    paths = [
        input_directory.write_file("SP_0526_3-8_X_V03.txt", join_records(early)),
        input_directory.write_file("SF_0526_3-8_X_V01.txt", join_records(final)),
    ]
    result = input_directory.run_stages(paths)
    assert np.array_equal(result.responses.to_numpy(int), given.points[1:])
    assert result.summary["excluded"] == {ExclusionReason.SUPERSEDED: 30, ExclusionReason.NOT_SCORED: 1}
    later, again = math_records(seed=3)
    result = input_directory.run_stages(
        [input_directory.write_file("SF_0526_3-8_X_V02.txt", join_records(later)), *paths]
    )
    assert np.array_equal(result.responses.to_numpy(int), again.points)


def test_conflicting_records_of_equal_rank_are_refused_or_left_out(input_directory):
    content = join_records(math_records()[0]) + join_records(math_records(seed=2)[0][[4]])
    message = capture_error(input_directory, content)
    assert "line 31: this student" in message and "line 5" in message and "4000000004" not in message
    assert input_directory.run_stages(content, conflicts="exclude").reasons == {
        5: ExclusionReason.CONFLICT,
        31: ExclusionReason.CONFLICT,
    }


@pytest.mark.parametrize(
    ("other", "choice"), [({"form": 1}, "form: f"), ({"form": 1, "language": "S"}, "language: spanish")]
)
def test_different_forms_are_never_pooled(input_directory, other, choice):
    content = join_records(math_records()[0]) + join_records(
        build_staar_records(build_students(8, 100), {"math": simulate_administration(8, **other)})
    )
    message = capture_error(input_directory, content, select=MATH)
    assert choice in message and "(8 students)" in message
    name, value = message.split("} (8 students)")[0].rsplit("{")[-1].split(": ")
    result = input_directory.run_stages(content, select=MATH | {name: value})
    assert (result.summary["kept"], result.summary["excluded"]) == (8, {ExclusionReason.OTHER_FORM: 30})


def test_identical_english_and_spanish_forms_are_pooled_except_in_reading(input_directory):
    content = b""
    for language, students in (("E", build_students(30)), ("S", build_students(8, 100))):
        results = simulate_administration(len(students), language=language)
        content += join_records(build_staar_records(students, {"math": results, "reading": results}))
    result = input_directory.run_stages(content, select=MATH)
    assert result.students["language"].value_counts().to_dict() == {"english": 30, "spanish": 8}
    assert result.students["home_language"].value_counts().to_dict() == {"es": 8}
    assert input_directory.run_stages(content, select=MATH | {"language": "spanish"}).summary["kept"] == 8
    assert "{language: spanish} (8 students)" in capture_error(
        input_directory, content, select={"subject": "reading"}
    )


def test_years_are_never_pooled(input_directory):
    content = b"".join(
        join_records(build_staar_records(build_students(9), {"math": simulate_administration(9)}, code))
        for code in ("0525", "0526")
    )
    assert 'administration: "0525"' in capture_error(input_directory, content, select=MATH)
    assert (
        input_directory.run_stages(content, select={"administration": 525, "grade": "03"}).summary["kept"]
        == 9
    )
    assert "It has {administration" in capture_error(input_directory, content, select={"grade": 4})


def test_local_ids_of_two_districts_are_not_one_child(input_directory):
    students = build_students(8).assign(
        local_id=list("12341234"), school_id=["057905101"] * 4 + ["101912001"] * 4
    )
    result = input_directory.run_stages(
        join_records(
            build_staar_records(students, {"math": simulate_administration(8, two_points=0)}, "0513")
        )
    )
    assert list(result.students.index[[0, 4]]) == ["057905-1", "101912-1"]


def test_private_fields_reach_no_output_or_message(input_directory):
    records, _ = math_records()
    for row in range(30):
        write_field(records, row, 84, "02291916"), write_field(records, row, 157, "ZQXJKW")
    write_field(records, 0, 191, " " * 10), write_field(records, 0, 123, "S77000000")
    write_field(records, 1, 123, "S77000001")
    shifted = b"".join(b" " * shift + bytes(records[2]) + b"\r\n" for shift in (34, 117))
    result = input_directory.run_stages(join_records(records) + shifted)
    assert result.reasons == {
        1: ExclusionReason.PRIVATE_ID,
        31: ExclusionReason.DAMAGED_RECORD,
        32: ExclusionReason.DAMAGED_RECORD,
    }
    seen = result.students.to_csv() + result.excluded.to_csv() + str(result.summary)
    seen += capture_error(input_directory, join_records(records) + join_records(math_records(seed=2)[0]))
    assert not any(secret in seen for secret in ("02291916", "ZQXJKW", "S7700"))


RESAVED = {
    "lf": lambda data: data.replace(b"\r\n", b"\n"),
    "cr": lambda data: data.replace(b"\r\n", b"\r"),
    "byte-order mark": lambda data: b"\xef\xbb\xbf" + data,
    "no last line end": lambda data: data[:-2],
    "end-of-file mark": lambda data: data + b"\r\n\x1a",
    "3,999 characters": lambda data: data.replace(b" .\r\n", b".\r\n"),
    "trimmed": lambda data: b"\n".join(line[:-1].rstrip() for line in data.splitlines()),
    "padded by bytes": lambda data: data.replace("MUÑOZ ".encode(), "MUÑOZ".encode()),
}


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
def test_a_resaved_file_gives_the_same_bytes(input_directory, resave, monkeypatch):
    monkeypatch.setattr(lines, "_CHUNK_BYTES", 4002 * 7 + 4001)
    records, _ = math_records()
    write_field(records, 3, 48, "MUÑOZ ")
    original = input_directory.run_stages(join_records(records), encoding="cp1252")
    assert original.students["last_name"].iloc[3] == "MUÑOZ"
    expected = original.read_files()
    assert (
        input_directory.run_stages(resave(join_records(records).decode("cp1252").encode())).read_files()
        == expected
    )


@pytest.mark.parametrize(
    ("encoding", "name"), [("cp1252", "Šimić"[:3] + "’s"), ("utf-16", "Nguyễn"), ("utf-8", "Łukasz 李")]
)
def test_a_name_is_decoded_by_the_encoding_setting_or_the_file_is_rejected(input_directory, encoding, name):
    text = join_records(math_records(5)[0]).decode().replace("LAST3".ljust(15), name.ljust(15))
    assert (
        input_directory.run_stages(text.encode(encoding), encoding=encoding).students["last_name"].iloc[3]
        == name
    )
    message = capture_error(
        input_directory, text.encode(encoding), encoding="cp1252" if encoding == "utf-8" else "utf-8"
    )
    assert "Set `encoding" in message and name not in message


@pytest.mark.parametrize(
    ("padding", "cause"),
    [(b"\n", "empty lines"), (b"x", "line endings are lost"), (b"x\n", "damaged records")],
)
def test_a_zip_of_padding_is_rejected_before_it_is_read_whole(input_directory, monkeypatch, padding, cause):
    monkeypatch.setattr(lines, "_CHUNK_BYTES", 1 << 17)
    monkeypatch.setattr(lines, "MAX_EMPTY_ROWS", 1000)
    monkeypatch.setattr(files, "_MAX_DAMAGED_RECORDS", 1000)
    with zipfile.ZipFile(path := input_directory.path / "state.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("state.txt", join_records(math_records(40)[0]) + padding * 3_000_000)
    assert cause in capture_error(input_directory, path)


def test_a_zip_is_read_and_a_broken_one_is_named(input_directory):
    records, given = math_records()
    path = input_directory.path / "SF_0526_3-8_X_V01.zip"
    write_records([records], path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("layout.pdf", "%PDF")
        archive.writestr("__MACOSX/._SF.txt", "x")
    assert np.array_equal(input_directory.run_stages(path).responses.to_numpy(int), given.points)
    assert "Download it again" in capture_error(
        input_directory, input_directory.write_file("cut.zip", path.read_bytes()[:900])
    )


@pytest.mark.parametrize(
    ("code", "named"), [("0426", "Alternate 2"), ("0326", "TELPAS"), ("0511", "`layout`")]
)
def test_another_tests_file_is_recognised(input_directory, code, named):
    records, _ = math_records()
    records[:, :4] = np.frombuffer(code.encode(), np.uint8)
    assert named in capture_error(input_directory, join_records(records))


def test_files_without_item_data_say_which_is_needed(input_directory):
    summary = input_directory.write_file(
        "Our_StudentData_2026.csv", "Student ID,Last Name,Scale Score,Raw Score\n1,A,1500,20\n"
    )
    early = input_directory.write_file("early.txt", b"04152026STAAR" + b" " * 499 + b".\r\n")
    records, _ = math_records()
    records[:, 800:1100] = ord(" ")
    for path in (summary, early, input_directory.write_file("bare.txt", join_records(records))):
        message = capture_error(input_directory, path, select=MATH)
        assert "no item data" in message and "SF_0526_3-8" in message


def test_a_users_layout_reads_options_against_a_key(input_directory):
    layout = "Field,Start,End\nstudent_id,1,3\nitem_student_responses,4,7\nitem_correct_responses,8,11\n"
    layout += "item_reporting_categories,12,15\nraw_score,16,16\n"
    result = input_directory.run_stages(b"001ABCDABCD11224\n002AB*AABCD11222\n", layout=layout)
    assert result.get_rows() == {"001": [1, 1, 1, 1], "002": [1, 1, 0, 0]}
    assert "overlaps a private field" in capture_error(
        input_directory, b"x\n", layout=layout + "peims_id,2,3\n"
    )


def test_a_published_layout_can_be_given_for_a_later_year(input_directory, shared):
    records, given = math_records()
    records[:, :4] = np.frombuffer(b"0528", np.uint8)
    result = input_directory.run_stages(
        join_records(records), layout=shared / "texas/layouts/staar_3_8_2026.csv", select=MATH
    )
    assert np.array_equal(result.responses.to_numpy(int), given.points)


def test_an_items_table_may_regroup_items_but_not_rekey_them(input_directory):
    records, given = math_records()
    printed = given.items.assign(key=given.items["key"].replace(dict(zip("ABCD", "FGHJ", strict=True))))
    printed = printed.assign(item=range(1, 21), category=["odd", "even"] * 10)
    assert list(
        input_directory.run_stages(join_records(records), items=printed.to_csv(index=False)).qmatrix
    ) == ["even", "odd"]
    other = simulate_administration(1, form=1).items.assign(item=range(1, 21))
    assert "another test's or form's" in capture_error(
        input_directory, join_records(records), items=other.to_csv(index=False)
    )


def test_categories_are_named_only_where_the_blueprint_is_known(input_directory):
    assert (
        input_directory.run_stages(join_records(math_records()[0])).skills["skills"]["3"]["name"]
        == "Geometry and Measurement"
    )
    unknown = input_directory.run_stages(join_records(math_records(categories=5)[0])).skills["skills"]
    assert [facts["name"] for facts in unknown.values()] == [None] * 5
