"""Wide and long tables of points or options."""

import io

import numpy as np
import pandas as pd
import pytest
from support.exports import ANSWERS, POINTS

from masterymap.io.records import ExclusionReason
from masterymap.simulation.table_writer import to_long, write_table

KEY = "item_id,key\nQ1,A\nQ2,G\nQ3,C\n"
ITEMS = ["Q1", "Q2", "Q3"]
WIDE = pd.read_csv(io.StringIO(ANSWERS), dtype=str, keep_default_na=False, na_values=[""]).astype(
    dict.fromkeys(ITEMS, "Int8")
)


def build_answers(count=200):
    return "student_id,Q1,Q2,Q3\n" + "".join(
        f"s{n:03},{n % 2},{n // 2 % 2},{n // 4 % 2}\n" for n in range(count)
    )


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
@pytest.mark.parametrize("shape", ["wide", "long"])
def test_each_shape_and_format_gives_the_same_result(input_directory, shape, suffix):
    write_table(
        WIDE if shape == "wide" else to_long(WIDE, ITEMS)[::-1],
        path := input_directory.path / f"answers{suffix}",
    )
    result = input_directory.run_with_qmatrix(path)
    assert result.get_rows() == POINTS | ({"NA": [1, None, 0]} if shape == "long" else {})
    assert list(result.students["first_name"]) == ["Ana", "José", "Li"]
    assert list(result.items["points"]) == [1, 1, 2]


VARIANTS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "semicolons": lambda text: "sep=;\n" + text.replace(",", ";"),
    "spaces": lambda text: text.replace(",", " , "),
    "quotes": lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines()),
    "title": lambda text: "Student ID,all\nBenchmark 2,,,,,\n\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n,,,,,\n\n"),
    "empty columns": lambda text: "".join(f",{line},,\n" for line in text.splitlines()),
    "headers": lambda text: text.replace(
        "student_id,school_id,first_name,Q1", "TSDS\xa0ID,Campus #,FirstName,q01"
    ),
    "repeated header": lambda text: text.replace("\n7,", f"\n{text.splitlines()[0]}\n7,"),
    "spreadsheet ids": lambda text: text.replace("057905101", "57905101.0").replace("007,", "'007,"),
    "decimals": lambda text: text.replace(",1,", ",1.0,").replace(",,", ",NA,"),
    "totals": lambda text: text + "Total,,,2,1,3\nPrinted on 5 May by the district\n",
    "row numbers": lambda text: "".join(f"{n or ''},{line}\n" for n, line in enumerate(text.splitlines())),
}


@pytest.mark.parametrize("save_variant", VARIANTS.values(), ids=VARIANTS)
def test_a_table_as_people_save_it_gives_the_same_result(input_directory, save_variant):
    expected = input_directory.run_with_qmatrix().read_files()
    found = input_directory.run_with_qmatrix(save_variant(ANSWERS)).read_files()
    for name in ("students.parquet", "responses.parquet", "items.parquet"):
        assert found[name] == expected[name]


def test_other_encodings_are_named_and_can_be_set(input_directory):
    for encoding in ("cp1252", "utf-16"):
        assert "CSV UTF-8" in input_directory.capture_error(ANSWERS.encode(encoding))
        assert (
            input_directory.run_with_qmatrix(ANSWERS.encode(encoding), encoding=encoding).students[
                "first_name"
            ]["7"]
            == "José"
        )


def test_sat12_scores_to_its_published_table_and_q32_is_flagged(input_directory, shared):
    directory = shared / "data/sat12"
    items = pd.read_csv(directory / "key.csv").assign(category="science").to_csv(index=False)
    published = (
        pd.read_csv(directory / "responses.csv", dtype={"student_id": str})
        .set_index("student_id")
        .sort_index()
    )
    result = input_directory.run_stages(directory / "raw_answers.csv", items=items)
    assert np.array_equal(result.responses.to_numpy(int), published.fillna(0))
    assert result.summary["key_flags"] == [{"item_id": "Q32", "key": "E", "likelier": "C"}]
    result = input_directory.run_stages(directory / "raw_answers.csv", items=items, blanks="not presented")
    assert np.array_equal(result.responses.to_numpy(float, na_value=np.nan), published, equal_nan=True)


def test_a_planted_wrong_key_is_flagged_and_right_keys_are_not(input_directory):
    rng = np.random.default_rng(1)
    right = rng.normal(size=(500, 1)) + rng.logistic(size=(500, 30)) > rng.normal(size=30)
    answers = pd.DataFrame(np.where(right, "A", rng.choice(list("BCD"), right.shape))).add_prefix("Q")
    items = pd.DataFrame({"item_id": answers.columns, "key": ["A"] * 29 + ["D"], "category": "all"})
    result = input_directory.run_stages(
        answers.rename_axis("student_id").to_csv(), items=items.to_csv(index=False)
    )
    assert result.summary["key_flags"] == [{"item_id": "Q29", "key": "D", "likelier": "A"}]


def test_options_are_scored_by_the_key_and_blank_is_not_unpresented(input_directory):
    answers = "student_id,form,Q1,Q2,Q3\na,1,a,G,\nb,1,,F,\nc,2,+A,,B\nd,2,AB,,C\n"
    result = input_directory.run_with_qmatrix(answers, items=KEY)
    assert result.get_rows() == {"a": [1, 1, None], "b": [0, 0, None], "c": [1, None, 0], "d": [0, None, 1]}
    assert result.get_rows("options") == {
        "a": ["A", "G", None],
        "b": ["", "F", None],
        "c": ["A", None, "B"],
        "d": [None, None, "C"],
    }


def test_right_answers_marked_with_a_plus_need_no_key(input_directory):
    result = input_directory.run_with_qmatrix("student_id,Q1,Q2,Q3\na,+A,F,+C\nb,B,+G,D\n")
    assert result.get_rows() == {"a": [1, 0, 1], "b": [0, 1, 0]}
    assert list(result.items["key"]) == ["A", "G", "C"]


def test_a_key_leaves_a_table_of_points_as_it_is(input_directory):
    assert input_directory.run_with_qmatrix(items=KEY).get_rows() == POINTS
    assert input_directory.run_with_qmatrix(items="item_id,key\nQ1,3\nQ2,1\nQ3,2\n").get_rows() == POINTS


def test_numbered_options_typed_answers_and_rubrics_in_one_table(input_directory):
    items = "item_id,key,points\nQ1,3,\nQ2,12.5|25/2,2\nQ3,,3\n"
    result = input_directory.run_with_qmatrix(
        "student_id,Q1,Q2,Q3\na,3,12.50,3\nb,1,25/2,0\nc,4,9,\n", items=items
    )
    assert result.get_rows() == {"a": [1, 2, 3], "b": [0, 2, 0], "c": [0, 0, 0]}


@pytest.mark.parametrize(("true", "false"), [("T", "F"), ("TRUE", "FALSE"), ("1", "0"), ("Yes", "No")])
def test_true_or_false_answers_are_scored_by_their_key(input_directory, true, false):
    answers = f"student_id,Q1,Q2,Q3\na,{true},{false},{true}\nb,{false},{true},{false}\n"
    result = input_directory.run_with_qmatrix(
        answers, items=f"item_id,key\nQ1,{true}\nQ2,{false}\nQ3,{false}\n"
    )
    assert result.get_rows() == {"a": [1, 1, 0], "b": [0, 0, 1]}


def test_options_without_a_fitting_key_are_rejected(input_directory):
    assert "no key" in input_directory.capture_error("student_id,Q1,Q2,Q3\na,A,B,C\n")
    assert "numbered options" in input_directory.capture_error("student_id,Q1,Q2,Q3\na,1,2,3\nb,4,2,1\n")
    lettered = "student_id,Q1,Q2,Q3\n" + "".join(f"{n},A,B,C\n" for n in range(30))
    assert "key of item Q2" in input_directory.capture_error(lettered, items=KEY)


def test_each_invalid_row_is_listed_with_its_line_and_reason(input_directory):
    invalid_rows = {
        "x1,,,": ExclusionReason.NO_ANSWERS,
        "s001,1,0,0": ExclusionReason.DUPLICATE,
        ",1,1,1": ExclusionReason.NO_ID,
        "1.11E+29,1,0,1": ExclusionReason.DAMAGED_ID,
        "x2,1,7,0": ExclusionReason.IMPOSSIBLE_VALUE,
        "x3,1,0": ExclusionReason.DAMAGED_RECORD,
        "x4,1,0,1,1": ExclusionReason.DAMAGED_RECORD,
        "x5,2,0,0": ExclusionReason.IMPOSSIBLE_VALUE,
        "Average,0.5,0.5,0.5": ExclusionReason.NOT_A_STUDENT,
    }
    result = input_directory.run_with_qmatrix(build_answers() + "\n".join(invalid_rows) + "\n")
    assert result.reasons == dict(enumerate(invalid_rows.values(), 202))
    assert result.summary["kept"] == 200 and list(result.items["points"]) == [1, 1, 1]


def test_a_file_of_rounded_ids_is_rejected(input_directory):
    assert "ids as text" in input_directory.capture_error(
        "student_id,Q1,Q2,Q3\n1.11E+29,1,0,1\n1.11E+29,0,0,1\n"
    )


def test_many_files_make_one_test_matched_by_id(input_directory):
    files = {
        "campus a.csv": "student_id,Q3,Q1,Q2\na,1,0,1\n",
        "campus a preliminary.csv": "student_id,Q1,Q2,Q3\na,0,0,0\n",
        "session 1.csv": "student_id,Q1\nb,1\n",
        "session 2.csv": "Student ID;Q2;Q3\nb;0;1\n",
    }
    paths = [input_directory.write_file(name, text) for name, text in files.items()]
    result = input_directory.run_with_qmatrix(paths)
    assert result.responses[ITEMS].T.to_dict("list") == {"a": [0, 1, 1], "b": [1, 0, 1]}
    assert result.summary["excluded"] == {ExclusionReason.SUPERSEDED: 1, ExclusionReason.JOINED: 1}
    assert result.read_files() == input_directory.run_with_qmatrix(paths[::-1]).read_files()


def test_a_long_table_may_repeat_a_row_but_not_contradict_it(input_directory):
    long = "student_id,item_id,response\na,Q1,1\na,Q2,0\na,Q3,1\nb,q1,0\na,Q2,0\n"
    result = input_directory.run_with_qmatrix(long)
    assert (result.get_rows(), result.reasons) == (
        {"a": [1, 0, 1], "b": [0, None, None]},
        {6: ExclusionReason.DUPLICATE},
    )
    assert "line 7: this student has a conflicting duplicate" in input_directory.capture_error(
        long + "a,Q3,0\n"
    )


def test_a_long_table_with_no_key_is_read_by_its_scores(input_directory):
    long = "student_id,item,response,score\n" + "".join(f"a,Q{n},C,{n % 2}\n" for n in (1, 2, 3))
    assert input_directory.run_with_qmatrix(long).get_rows() == {"a": [1, 0, 1]}
    assert input_directory.run_with_qmatrix(long, items=KEY).get_rows() == {"a": [0, 0, 1]}


def test_a_grade_is_selected_from_a_table_of_several(input_directory):
    result = input_directory.run_with_qmatrix(
        "student_id,Grade,Q1,Q2,Q3\na,03,1,0,1\nb,4th,0,0,1\n", select={"grade": 4}
    )
    assert (list(result.get_rows()), result.reasons) == (["b"], {2: ExclusionReason.OTHER_GRADE})


def test_ids_with_thousands_separators_keep_their_digits(input_directory):
    result = input_directory.run_with_qmatrix(
        'student_id,Q1,Q2,Q3\n"12,000",1,0,1\n12.0,0,0,1\n1.234.567,0,1,1\n'
    )
    assert list(result.get_rows()) == ["12", "12000", "1234567"]


@pytest.mark.parametrize("name", ["Ana", '"Ana\nMaría"'])
def test_lines_are_counted_as_an_editor_shows_them(input_directory, name):
    text = f"A title\n\nstudent_id,first_name,Q1,Q2,Q3\n\na,{name},1,0,1\n\nb,Li,,,\n"
    assert list(input_directory.run_with_qmatrix(text).reasons) == [text.count("\n")]


def test_two_children_with_one_id_are_not_merged(input_directory):
    assert "conflicting duplicate" in input_directory.capture_error(ANSWERS + "7,057905102,Maya,0,1,1\n")


def test_items_with_no_variation_are_named(input_directory):
    result = input_directory.run_with_qmatrix("student_id,Q1,Q2,Q3\na,1,0,\nb,1,1,\n")
    assert list(result.items["constant"]) == [True, False, True]
    assert "Items Q1, Q3 have no variation" in result.summary["warnings"][-1]


def test_groups_are_kept_and_private_columns_never(input_directory):
    header = "Local ID,State ID,Date of Birth,PEIMS ID,Student Name,Gender,track,Q1,Q2,Q3\n"
    rows = "".join(
        f'{n},45{n}112222,02/29/1916,S7700000{n},"Garza, Ana",{"fFMM"[n]},{"xy"[n % 2]},1,0,{n % 2}\n'
        for n in range(4)
    )
    result = input_directory.run_with_qmatrix(header + rows, groups="track")
    assert result.get_rows("students")["0"] == ["0", "school", "Ana", "Garza", "F", "x"]
    assert result.summary["groups"] == ["gender", "track"]
    for message in (
        input_directory.capture_error((header + rows).replace("Local ID", "Locker")),
        input_directory.capture_error(header + rows, columns={"student_id": "PEIMS ID"}),
        input_directory.capture_error(header + rows, groups="Date of Birth"),
        input_directory.capture_error(rows),
    ):
        assert not any(secret in message for secret in ("112222", "1916", "S7700"))


def test_unrecognized_headers_can_be_named(input_directory):
    renamed = ANSWERS.replace("student_id", "Pupil")
    assert "columns: {student_id: NAME}" in input_directory.capture_error(renamed)
    assert input_directory.run_with_qmatrix(renamed, columns={"student_id": "pupil"}).get_rows() == POINTS


def test_a_workbook_is_searched_for_its_table(input_directory):
    with pd.ExcelWriter(path := input_directory.path / "answers.xlsx") as book:
        pd.DataFrame({"About": ["An export"]}).to_excel(book, sheet_name="Notes", index=False)
        WIDE.to_excel(book, sheet_name="Answers", index=False, startrow=3, startcol=1)
    assert input_directory.run_with_qmatrix(path).get_rows() == POINTS
    with pd.ExcelWriter(path) as book:
        for name in ("Math", "Reading"):
            WIDE.to_excel(book, sheet_name=name, index=False)
    assert "the sheets Math, Reading" in input_directory.capture_error(path)
