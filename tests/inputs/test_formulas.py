"""CSV results hold no live formula, and names survive a round trip."""

import csv

import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from masterymap.storage import read_csv, write_csv


def read_cells(path):
    with path.open(newline="", encoding="utf-8") as file:
        return [cell for row in csv.reader(file) for cell in row]


def test_qmatrix_names_are_escaped_and_read_back(input_directory):
    result = input_directory.run_stages(
        "student_id,=1+1,Q2\na,1,0\nb,0,1\n", qmatrix="item_id,=2+2,@b\n=1+1,1,0\nQ2,0,1\n"
    )
    assert read_cells(result.paths.qmatrix)[:4] == ["item_id", "'=2+2", "'@b", "'=1+1"]
    assert result.qmatrix.to_dict("index") == {"=1+1": {"=2+2": 1, "@b": 0}, "Q2": {"=2+2": 0, "@b": 1}}
    assert list(result.responses) == ["=1+1", "Q2"]


@settings(max_examples=30)
@given(st.lists(st.text("'= +-@\t\r\na,\"", max_size=4), min_size=1, max_size=4))
def test_any_text_round_trips_and_numbers_are_not_escaped(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("csv") / "table.csv"
    frame = pd.DataFrame({"number": -1.5, "text": texts})
    frame = frame.assign(category=frame["text"].astype("category"), object=frame["text"].astype(object))
    write_csv(frame, path)
    assert {cell for cell in read_cells(path) if cell.lstrip(" ").startswith(tuple("=+-@\t\r"))} == {"-1.5"}
    assert read_csv(path).to_dict("list") == {"number": ["-1.5"] * len(texts)} | dict.fromkeys(
        ("text", "category", "object"), texts
    )
