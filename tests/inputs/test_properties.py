"""What is written is read back, and no damage to a file gets anything but a result or a message."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.cleaning import compute_shares
from support.exports import (
    InputDirectory,
)
from support.fuzzing import TARGETS, fuzz_target
from support.quiz_exports import simulate_export

from masterymap.check.inputs import check_inputs
from masterymap.io.cleaning import clean_exports
from masterymap.io.standards import parse_standards
from masterymap.simulation.table_writer import to_long

IDS = st.text('0123456789abXY-_/é,";', min_size=1, max_size=8).map(lambda text: f"k{text}")
ROWS = st.lists(st.sampled_from([0, 1, 2, None]), min_size=2, max_size=2).map(lambda row: [0, *row])


@settings(max_examples=25)
@given(st.dictionaries(IDS, ROWS, max_size=6), st.sampled_from(",;\t|"), st.booleans(), st.randoms())
def test_any_table_is_read_back_by_id(tmp_path_factory, points, separator, long, rng):
    items, points = ["Q1", "Q2", "Q3"], points | {"all": [1, 1, 1], "none": [0, 0, 0]}
    table = pd.DataFrame(points, index=items, dtype="Int8").T.rename_axis("student_id").reset_index()
    table = to_long(table, items) if long else table
    table = table.iloc[
        rng.sample(range(len(table)), len(table)), rng.sample(range(table.shape[1]), table.shape[1])
    ]
    inputs = InputDirectory(tmp_path_factory.mktemp("table")).build_settings(
        table.to_csv(index=False, sep=separator), blanks="not_presented"
    )
    found = clean_exports(inputs, items).responses.set_index("student_id")[items]
    assert found.T.to_dict("list") == points


@given(st.text("0123456789.()ABIi -,;", max_size=20))
def test_standards_are_spelled_one_way(text):
    once = parse_standards(text)
    assert parse_standards("; ".join(once)) == once


@settings(max_examples=20)
@given(
    st.sampled_from(["canvas", "moodle-grades", "google-forms", "gradescope"]),
    st.integers(0, 10**6),
    st.integers(2, 30),
)
def test_any_quiz_is_read_back_with_its_exact_shares(tmp_path_factory, name, seed, item_count):
    quiz, text = simulate_export(name, seed=seed, student_count=8, item_count=item_count)
    tables = clean_exports(InputDirectory(tmp_path_factory.mktemp("quiz")).build_settings(text))
    assert compute_shares(tables) == pytest.approx(quiz.shares, abs=1e-9)


@pytest.mark.parametrize("target", TARGETS)
def test_a_damaged_file_gets_a_result_or_a_message(input_directory, target):
    assert not check_inputs(input_directory.build_settings(**TARGETS[target][0])).problems
    for seed in range(4):
        result = fuzz_target(input_directory, target, seed)
        assert result.problems or result.student_count
