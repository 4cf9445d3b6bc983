"""Files that are too large or of the wrong kind are rejected, with their real cause."""

import zipfile

import pytest
import xlsxwriter
from support.cleaning import clean_inputs
from support.exports import ANSWERS

from masterymap.config.fit import MAX_SKILLS
from masterymap.errors import InputError
from masterymap.io import limits


def assert_rejected(input_directory, content, cause, **settings):
    with pytest.raises(InputError, match=cause):
        clean_inputs(input_directory.build_settings(content, **settings))


@pytest.mark.parametrize("cell", ["BI1048576", "XFD1048576"])
def test_a_stray_cell_far_outside_a_worksheets_table(input_directory, cell):
    with xlsxwriter.Workbook(path := input_directory.path / "answers.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["student_id", "Q1", "Q2"])
        sheet.write_row(1, 0, ["a", 1, 0])
        sheet.write(cell, " ")
    assert_rejected(input_directory, path, f"as far as column {cell[:-7]} and row 1,048,576")


def test_merged_and_formatted_empty_cells_are_read(input_directory):
    with xlsxwriter.Workbook(path := input_directory.path / "answers.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for row, cells in enumerate(
            [["student_id", "class", "Q1", "Q2"], ["a", "", 1, 0], ["b", "", 0, 1]], 2
        ):
            sheet.write_row(row, 2, cells)
        sheet.merge_range("D4:D5", "3A")
        sheet.write_blank("XFD1048576", None, workbook.add_format({"bold": True}))
    assert clean_inputs(input_directory.build_settings(path)).students["class_id"].tolist() == ["3A", "3A"]


@pytest.mark.parametrize("start", ["", ANSWERS], ids=["alone", "after rows"])
@pytest.mark.parametrize(
    ("filler", "causes"), [("x", "line is past the limit"), ("\n", "is empty|empty rows")]
)
def test_a_zip_of_one_long_line_or_of_empty_lines(input_directory, monkeypatch, start, filler, causes):
    monkeypatch.setattr(limits, "MAX_EMPTY_ROWS", 10_000)
    with zipfile.ZipFile(
        path := input_directory.path / "answers.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        archive.writestr("answers.csv", start + filler * 20_000_000)
    assert_rejected(input_directory, path, causes)


@pytest.mark.parametrize(
    "cell", ["x" * 200_000, '"' + "x\n" * 100_000 + '"', "x" * 600], ids=["plain", "quoted", "name"]
)
def test_a_long_cell(input_directory, cell):
    assert_rejected(
        input_directory,
        ANSWERS.replace("José", cell),
        r"line 3: .*cell.* is past the limit of [\d,]+ characters",
    )


def test_too_many_items_skills_or_students(input_directory, monkeypatch):
    assert_rejected(
        input_directory, "student_id," + ",".join(f"Q{n}" for n in range(6000)) + "\n", "limit of 5,000 items"
    )
    qmatrix = "item_id,skill\n" + "".join(f"Q{n},k{n}\n" for n in range(31))
    assert_rejected(input_directory, ANSWERS, f"limit of {MAX_SKILLS}", qmatrix=qmatrix)
    monkeypatch.setattr(limits, "MAX_STUDENTS", 100)
    assert_rejected(
        input_directory, "id,Q1,Q2\n" + "".join(f"s{n},1,0\n" for n in range(200)), "limit of 100 records"
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        ("student_id,Q1,Q2,Q3\n", "no students"),
        (ANSWERS.replace("Q2", "q1"), "more than one column is headed"),
        (ANSWERS.replace("José", '"José'), "line 3: a quotation mark"),
        (b"PK\x03\x04 not a workbook", "not a workbook"),
        (b"PAR1 cut short", "not a whole Parquet file"),
        (b"%PDF-1.7", "is a PDF"),
        (b"$FL2@(#) IBM SPSS STATISTICS\0\0", "is an SPSS data file"),
        (b"<html><table>", "is a web page"),
        ("Q1,Q2,Q3\n1,0,1\n", "no student id column"),
        ("Last Name,First Name,Q1,Q2\nWu,Li,1,0\n", "no student id column"),
        ("Student ID,3.2A,3.4(B),3.5C\na,75,100,33\nb,50,0,67\n", "percentages by standard"),
        ("Student ID,Fractions,Geometry\na,75%,100%\nb,50%,0%\n", "percentages by standard"),
    ],
)
def test_a_file_that_cannot_be_used_is_named_for_what_it_is(input_directory, content, cause):
    assert_rejected(input_directory, content, cause)
