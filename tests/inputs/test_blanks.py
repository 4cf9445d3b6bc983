"""Which empty cells are unanswered, and which were not presented."""

import numpy as np
import pandas as pd
import pytest
from support.cleaning import clean_inputs, get_scores

from masterymap.errors import InputError
from masterymap.io.answers.blanks import infer_unanswered

STUDENT_COUNT, ITEM_COUNT = 200, 24


def simulate_points(seed=0, shape=(STUDENT_COUNT, ITEM_COUNT)):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(shape[0], 1)) + rng.logistic(size=shape) > -0.3).astype(float)


def build_frame(points):
    frame = pd.DataFrame(points, columns=[f"Q{n + 1}" for n in range(points.shape[1])])
    return frame.set_axis([f"s{n:03}" for n in range(len(points))]).rename_axis("student_id")


def format_wide(points, as_options=False):
    frame = build_frame(points)
    return (frame.replace({1.0: "+A", 0.0: "B"}) if as_options else frame).to_csv()


def build_booklet_gaps(booklet_count, student_count=STUDENT_COUNT):
    """Each booklet has two adjacent blocks of items."""
    blocks, booklets = np.arange(ITEM_COUNT) * booklet_count // ITEM_COUNT, np.arange(student_count)[:, None]
    return (blocks - booklets) % booklet_count > 1


@pytest.mark.parametrize("as_options", [False, True])
def test_scattered_empty_cells_are_unanswered_and_counted(input_directory, as_options):
    points = simulate_points()
    empty = np.random.default_rng(1).random(points.shape) < 0.05
    empty[0, 1:] = empty[1:12, 12:] = True
    empty[0, 0] = False
    tables = clean_inputs(
        input_directory.build_settings(format_wide(np.where(empty, np.nan, points), as_options))
    )
    assert np.array_equal(get_scores(tables), points * ~empty)
    assert np.array_equal(tables.blanks.set_index("student_id"), empty)
    assert tables.summary["blanks"] == {"rule": "wrong", "unanswered": empty.sum(), "not_presented": 0}
    assert any(
        f"{empty.sum()} empty cells count as unanswered" in text for text in tables.summary["warnings"]
    )


@pytest.mark.parametrize("row_count", [20, STUDENT_COUNT])
def test_wrong_answers_that_are_left_empty_earn_zero(input_directory, row_count):
    points = simulate_points()
    points[:, 0] = 1
    written = points.copy()
    written[:row_count][written[:row_count] == 0] = np.nan
    assert np.array_equal(
        get_scores(clean_inputs(input_directory.build_settings(format_wide(written)))), points
    )


@pytest.mark.parametrize("omit_rate", [0, 0.04, 0.12])
@pytest.mark.parametrize("booklet_count", [3, 4, 8])
def test_booklets_are_told_from_omissions_within_them(booklet_count, omit_rate):
    gaps = build_booklet_gaps(booklet_count, 400)
    omitted = (np.random.default_rng(2).random(gaps.shape) < omit_rate) & ~gaps
    decision = infer_unanswered(gaps | omitted, np.ones(len(gaps), dtype=bool), "answers.csv")
    assert decision.rule == "booklets"
    # A student who omits a whole block fits two booklets equally well.
    assert (decision.unanswered != omitted).any(axis=1).sum() <= 3 * (omit_rate > 0.1)


@pytest.mark.parametrize("student_count", [12, 30, 300, 20_000])
def test_omissions_and_unfinished_tests_never_form_booklets(student_count):
    for seed in range(20 if student_count < 1000 else 1):
        rng = np.random.default_rng(seed)
        stops = np.where(rng.random(student_count) < 0.15, rng.integers(3, 12, student_count), 12)
        empty = (rng.random((student_count, 12)) < 0.06) | (np.arange(12) >= stops[:, None])
        assert np.array_equal(
            infer_unanswered(empty, np.ones(student_count, dtype=bool), "").unanswered, empty
        )


@pytest.mark.parametrize("pattern", ["scattered", "second half", "one class"])
def test_an_ambiguous_pattern_needs_the_setting(input_directory, pattern):
    points, empty = simulate_points(), np.zeros((STUDENT_COUNT, ITEM_COUNT), dtype=bool)
    if pattern == "scattered":
        empty = np.random.default_rng(3).random(points.shape) < 0.4
    elif pattern == "second half":
        empty[::2, 12:] = True
    else:
        empty[:20, 4:14] = True
    text = format_wide(np.where(empty, np.nan, points))
    with pytest.raises(InputError, match="blanks: not_presented"):
        clean_inputs(input_directory.build_settings(text))
    assert np.array_equal(
        get_scores(clean_inputs(input_directory.build_settings(text, blanks="wrong"))), points * ~empty
    )
    assert np.array_equal(
        get_scores(clean_inputs(input_directory.build_settings(text, blanks="not_presented"))).isna(), empty
    )


@pytest.mark.parametrize("name", ["timss07", "timss11_aut"])
def test_public_booklet_designs_need_no_setting(input_directory, shared, name):
    directory = shared / "data" / name
    tables = clean_inputs(
        input_directory.build_settings(directory / "responses.csv", qmatrix=directory / "qmatrix.csv")
    )
    given = pd.read_csv(directory / "responses.csv").filter(like="M0")
    assert tables.summary["blanks"] == {
        "rule": "booklets",
        "unanswered": 0,
        "not_presented": given.isna().sum().sum(),
    }


def format_long(points):
    frame = build_frame(points).rename_axis(columns="item_id").stack().dropna().astype(int)
    return frame.rename("response").sample(frac=1, random_state=0).to_csv()


def test_rows_that_a_long_table_of_one_form_lacks_are_unanswered(input_directory):
    points = simulate_points()
    points[0, 3:] = points[1, 5] = np.nan
    scores = get_scores(clean_inputs(input_directory.build_settings(format_long(points))))
    assert np.array_equal(scores[list(build_frame(points))], np.nan_to_num(points))


@pytest.mark.parametrize("format_table", [format_long, format_wide])
def test_an_adaptive_administration_presents_only_each_students_own_items(input_directory, format_table):
    points, rng = simulate_points(shape=(150, 300)), np.random.default_rng(4)
    lengths = rng.integers(20, 40, (150, 1))
    points[:, :298][rng.random((150, 298)).argsort(axis=1) >= lengths] = np.nan
    points[:, 298:] = np.nan
    qmatrix = "item_id,skill\n" + "".join(f"Q{n + 1},k{n % 4}\n" for n in range(300))
    scores = get_scores(clean_inputs(input_directory.build_settings(format_table(points), qmatrix=qmatrix)))
    assert np.array_equal(scores, points, equal_nan=True)
