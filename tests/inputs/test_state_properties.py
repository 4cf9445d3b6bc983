"""State files are read back as written, and a damaged one gives a result or a message."""

import random
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.exports import InputDirectory, build_students, join_records, simulate_administration
from support.state_files import build_samples, read_damaged_sample

from masterymap.io.cleaning import clean_exports
from masterymap.io.state import lines
from masterymap.simulation.staar_writer import build_interim_records, build_staar_records

SAMPLES = build_samples()
NAMES = st.lists(st.text("ABCñÉüš'-", min_size=1, max_size=15), min_size=5, max_size=5)


@settings(max_examples=20)
@given(
    year=st.integers(2023, 2028),
    is_interim=st.booleans(),
    item_count=st.integers(2, 30),
    names=NAMES,
    encoding=st.sampled_from(["utf-8", "cp1252", "utf-16"]),
    ending=st.sampled_from([b"\r\n", b"\n", b"\r", b"\r\r\n"]),
    chunk_bytes=st.integers(4100, 20_000),
)
def test_points_and_names_survive_any_year_encoding_and_chunking(
    tmp_path_factory, year, is_interim, item_count, names, encoding, ending, chunk_bytes
):
    students = build_students(5).assign(last_name=[str(index) * 15 for index in range(5, 10)])
    results = simulate_administration(5, seed=item_count, items=item_count, two_points=1)
    results.points[:, 1] = 1
    if is_interim:
        records = build_interim_records(students, "math", results, year=year)
    else:
        records = build_staar_records(students, {"math": results}, f"05{year % 100}")
    text = join_records(records, ending).decode()
    for placeholder, name in zip(students["last_name"], names, strict=True):
        text = text.replace(placeholder, name.ljust(15))
    inputs = InputDirectory(tmp_path_factory.mktemp("state")).build_settings(
        text.encode(encoding), encoding=encoding, select={"subject": "math"}
    )
    with patch.object(lines, "_CHUNK_BYTES", chunk_bytes):
        tables = clean_exports(inputs)
    assert np.array_equal(tables.responses.drop(columns="student_id"), results.points)
    assert list(tables.students["last_name"]) == names


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_gives_a_consistent_result_or_a_message(input_directory, name):
    assert clean_exports(input_directory.build_settings(**SAMPLES[name][0])).summary["excluded"] == {}
    for seed in range(4):
        read_damaged_sample(input_directory, SAMPLES[name], random.Random(seed))


def test_a_non_ascii_campus_number_is_not_cut_within_a_character(input_directory):
    content = SAMPLES["interim-2024"][0]["responses"].replace(b"057905102", "05790é102".encode())
    students = clean_exports(input_directory.build_settings(content)).students
    assert list(students["district_id"]) == ["057905", "05790é", "057905"]
