"""Mutation fuzzing of every reader: a damaged file must yield a result or an `InputError`."""

import contextlib
import csv
import datetime
import io
import random

import xlsxwriter
from support.exports import ANSWERS, QMATRIX, STAGED, build_students, join_records, simulate_administration
from support.quiz_exports import FORMATS, simulate_export

from masterymap.check.inputs import check_inputs
from masterymap.config.inputs import InputSettings
from masterymap.errors import InputError
from masterymap.init.proposals import propose_assessments
from masterymap.simulation.staar_writer import build_interim_records, build_staar_records


def build_workbook(text):
    with xlsxwriter.Workbook(content := io.BytesIO()) as workbook:
        workbook.set_properties({"created": datetime.datetime(2000, 1, 1)})
        sheet = workbook.add_worksheet()
        for row, cells in enumerate(csv.reader(io.StringIO(text))):
            sheet.write_row(row, 0, cells)
    return content.getvalue()


VALID_FILES = {
    "responses": ANSWERS,
    "qmatrix": QMATRIX,
    "items": "item_id,key,points,category,standard\nQ1,A,1,1,3.2A\nQ2,B,1,2,3.4A\nQ3,C,2,1,3.2B\n",
    "skills": "skill,name,standards,prerequisites\nadd,Adding,3.2,\nshare,Sharing,3.4,add\n",
    "times": "student_id,Q1,Q2,Q3\n007,12.5,PT3S,0:12\n7,20,40,60\n",
    "roster": "student_id,class_id,teacher,extra_time,sex\n007,A,Lee,0,F\n7,B,Paz,1,M\n",
}
OPTIONS = "student_id,form,Q1,Q2,Q3\n007,1,A,B,\n7,2,+A,,D\n"
LONG = "student_id,item_id,response,seconds\n1,Q1,1,5\n1,Q2,0,6\n2,Q3,1,7\n"
LAYOUT = "field,start,end\nstudent_id,1,3\nitem_student_responses,4,5\nitem_reporting_categories,6,7\n"
KEY_ROW = 'id,name,Q1,Q2,Total\n,,3.2A,3.4B,\n0,ANSWER KEY,A,"B,C",2\n7,Li,A,CB,2\n8,Bo,,D,0\n'
TARGETS = {name: (VALID_FILES, name) for name in VALID_FILES} | {
    "options": (VALID_FILES | {"responses": OPTIONS, "qmatrix": "standard"}, "responses"),
    "long": ({"qmatrix": QMATRIX, "responses": LONG}, "responses"),
    "staar": (
        {
            "responses": join_records(
                build_staar_records(build_students(3), {"math": simulate_administration(3)})
            )
        },
        "responses",
    ),
    "interim": (
        {
            "responses": join_records(
                build_interim_records(build_students(3), "math", simulate_administration(3))
            )
        },
        "responses",
    ),
    "staged": ({"responses": STAGED}, "responses"),
    "layout": ({"responses": "001+B11\n002A*11\n", "layout": LAYOUT}, "layout"),
    "key-row": ({"responses": KEY_ROW}, "responses"),
    "transposed": ({"responses": ANSWERS, "qmatrix": "skill,Q1,Q2,Q3\nadd,1,0,1\nshare,0,1,1\n"}, "qmatrix"),
    "skill-lists": ({"responses": ANSWERS, "qmatrix": "item,skills\nQ1,a\nQ2,b\nQ3,a and b\n"}, "qmatrix"),
    "item-lists": ({"responses": ANSWERS, "qmatrix": "skill,items\nadd,Q1-Q2\nshare,Q2; Q3\n"}, "qmatrix"),
    "workbook": ({"responses": build_workbook(KEY_ROW)}, "responses"),
}
TARGETS |= {
    name: ({"responses": simulate_export(name, student_count=8, item_count=3)[1]}, "responses")
    for name in FORMATS
}
FRAGMENTS = [
    b"",
    b"-1",
    b"1e99",
    b"\xff",
    "²é".encode(),
    *(b"Total", b"KEY", b"/0", b"0.5", b"1000", b"nan", b"%"),
    b"student_id",
    *(bytes([c]) for c in b',;\n" 09A+*.\0'),
]


def mutate_bytes(data, rng):
    """Return `data` with a few fragments inserted, or written over parts of it."""
    for _ in range(rng.randint(1, 3)):
        index = rng.choice([index for index, byte in enumerate(data) if byte != ord(" ")] or [0])
        fragment = rng.choice(FRAGMENTS)
        data = (
            data[:index]
            + fragment
            + data[index + rng.choice([0, len(fragment), len(fragment), 3, 12, 10_000]) :]
        )
    return data


def mutate_cells(data, rng):
    """Return the CSV `data` with a cell, a row or a column replaced, repeated or removed."""
    rows = [line.split(b",") for line in data.splitlines()]
    row, column = rng.randrange(len(rows)), rng.randrange(len(rows[0]))
    fragment = rng.choice([*FRAGMENTS, rng.choice(rng.choice(rows))])
    match rng.randrange(5):
        case 0:
            rows[row][column : column + 1] = [fragment]
        case 1:
            rows[1:] = [[*cells[:column], fragment, *cells[column + 1 :]] for cells in rows[1:]]
        case 2:
            rows = [cells[:column] + cells[column + 1 :] for cells in rows]
        case 3:
            rows = [cells[: column + 1] + cells[column:] for cells in rows]
        case _:
            rows.append(rows[row])
    return b"\n".join(map(b",".join, rows))


def fuzz_target(directory, target, seed):
    """Return the result of `check` on the files of `target`, one of which `seed` has damaged."""
    files, name = TARGETS[target]
    data = files[name] if isinstance(files[name], bytes) else files[name].encode()
    mutate = mutate_cells if seed % 2 else mutate_bytes
    inputs = directory.build_settings(**files | {name: mutate(data, random.Random(seed))})
    with contextlib.suppress(InputError):
        paths = [getattr(inputs, name) for name in files if name != "responses" and "\n" in files[name]]
        propose_assessments(InputSettings(responses=inputs.responses + paths))
    return check_inputs(inputs)
