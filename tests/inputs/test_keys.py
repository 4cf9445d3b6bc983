"""Scoring by a key, and tables that hold more than one test."""

import datetime

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from support.cleaning import clean_inputs, get_scores

from masterymap.errors import InputError
from masterymap.io.answers.options import is_accepted, parse_key

KEYS = list("ADBCABDCCA")


def format_key(keys):
    return "item_id,key\n" + "".join(f"Q{number},{key}\n" for number, key in enumerate(keys, 1))


def simulate_options(keys, student_count=25, first_id=0, right_rate=0.65, seed=0):
    rng = np.random.default_rng(seed)
    shape = student_count, len(keys)
    options = np.where(rng.random(shape) < (right_rate - 0.25) / 0.75, keys, rng.choice(list("ABCD"), shape))
    index = pd.RangeIndex(first_id, first_id + student_count, name="student_id").map("s{:03}".format)
    return pd.DataFrame(options, index, [f"Q{number + 1}" for number in range(len(keys))])


@pytest.mark.parametrize("alternates", [False, True])
def test_numbered_options_are_scored_by_a_lettered_key(input_directory, alternates):
    options = simulate_options(KEYS)
    digits = options.replace(dict(zip("ABCD", "1234", strict=True)))
    digits.iloc[0, 0], options.iloc[0, 0] = "0", ""
    keys = ["FGHJ"["ABCD".index(key)] if alternates and n % 2 else key for n, key in enumerate(KEYS)]
    tables = clean_inputs(input_directory.build_settings(digits.to_csv(), items=format_key(keys)))
    assert np.array_equal(get_scores(tables), options == KEYS)
    assert tables.summary["blanks"]["unanswered"] == 1


@pytest.mark.parametrize(("codes", "keys"), [("0123", KEYS), ("1212", "TFTFTFTFTF")])
def test_digits_that_may_stand_for_other_letters_are_rejected(input_directory, codes, keys):
    digits = simulate_options(KEYS).replace(dict(zip("ABCD", codes, strict=True)))
    with pytest.raises(InputError, match="Write the key as the answers are written"):
        clean_inputs(input_directory.build_settings(digits.to_csv(), items=format_key(keys)))


@settings(max_examples=60)
@given(st.sampled_from(["12345", "ABCDE"]), st.data())
def test_a_selection_is_right_if_it_has_the_keys_options_in_any_order(alphabet, data):
    options = st.lists(st.sampled_from(alphabet), min_size=2, max_size=4, unique=True)
    key, response = data.draw(options), data.draw(options)
    separator = data.draw(st.sampled_from([",", ", ", ";", " ", "", " and "]))
    assert is_accepted(separator.join(response), parse_key(",".join(key))) == (set(response) == set(key))
    assert is_accepted(separator.join(reversed(key)), parse_key(",".join(key)))


@pytest.mark.parametrize(
    ("response", "key", "is_right"),
    [
        ("4/3", "3/4", False),
        ("31", "13", False),
        ("(1,3)", "(3,1)", False),
        ("Rome; Paris", "paris;rome", True),
    ],
)
def test_order_counts_in_numbers_and_coordinates(response, key, is_right):
    assert is_accepted(response, parse_key(key)) == is_right


def test_a_file_of_another_test_is_named(input_directory):
    first = input_directory.write_file("first.csv", simulate_options(KEYS).to_csv())
    second = input_directory.write_file(
        "second.csv", simulate_options(KEYS[1:] + KEYS[:1], first_id=100).to_csv()
    )
    for paths in ([first, second], [second]):
        with pytest.raises(InputError, match=r"second\.csv: the key does not fit"):
            clean_inputs(input_directory.build_settings(paths, items=format_key(KEYS)))


def test_classes_that_guess_are_not_taken_for_another_test(input_directory):
    paths = [input_directory.write_file("strong.csv", simulate_options(KEYS, 60, 900).to_csv())]
    for seed in range(12):
        options = simulate_options(KEYS, 6 + 3 * seed, 50 * seed, right_rate=0.3, seed=seed)
        paths.append(input_directory.write_file(f"class{seed}.csv", options.to_csv()))
    assert not len(clean_inputs(input_directory.build_settings(paths, items=format_key(KEYS))).excluded)


@pytest.mark.parametrize("label", ["999,ANSWER KEY,", "0000,Key,Answer", "KEY,,", ",,Master"])
def test_a_key_row_is_the_key_and_not_a_student(input_directory, label):
    text = f"student_id,last_name,first_name,Q1,Q2\n{label},A,B\n7,Key,Francis,A,C\n"
    for items in ({}, {"items": format_key("AB")}):
        assert get_scores(clean_inputs(input_directory.build_settings(text, **items))).T.to_dict("list") == {
            "7": [1, 0]
        }


def test_each_key_version_is_its_own_form_with_its_own_key_row(input_directory):
    text = "student_id,Key Version,Q1,Q2\nKEY,1,A,B\nKEY,2,B,A\na,1,A,B\nb,2,B,B\n"
    with pytest.raises(InputError, match="more than one form"):
        clean_inputs(input_directory.build_settings(text))
    assert get_scores(clean_inputs(input_directory.build_settings(text, select={"form": 2}))).T.to_dict(
        "list"
    ) == {"b": [1, 0]}


def test_occasions_in_a_long_table_are_not_pooled(input_directory):
    text = "student_id,occasion,item_id,response\na,1,Q1,0\na,1,Q2,1\na,2,Q1,1\na,2,Q2,1\na,2,Q9,0\n"
    with pytest.raises(InputError, match=r"select: \{administration: 1\}"):
        clean_inputs(input_directory.build_settings(text))
    inputs = input_directory.build_settings(
        text, select={"administration": 1}, qmatrix="item_id,add\nQ1,1\nQ2,1\n"
    )
    assert get_scores(clean_inputs(inputs)).T.to_dict("list") == {"a": [0, 1]}


@pytest.mark.parametrize(
    ("number_format", "unit"), [("h:mm", "minutes"), ("[h]:mm", "minutes"), ("mm:ss", "seconds")]
)
def test_a_workbooks_time_cells_are_read_as_displayed(input_directory, number_format, unit):
    with xlsxwriter.Workbook(path := input_directory.path / "times.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column(0, 0, ["student_id", "7"])
        sheet.write_row(0, 1, ["Q1", "Q2", "Q3"])
        durations = [datetime.timedelta(**{unit: count}) for count in (12, 60, 95)]
        sheet.write_row(1, 1, durations, workbook.add_format({"num_format": number_format}))
    assert clean_inputs(input_directory.build_settings(times=path)).times.set_index("student_id").loc[
        "7"
    ].tolist() == [
        12,
        60,
        95,
    ]
