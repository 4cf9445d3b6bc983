"""The published cells against a reader who tries every linear combination of them."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.disclosure import build_indicator, find_disclosure, list_readers

from masterymap.reporting.suppression import DisclosureControl, suppress_partition

VARIABLES = ["program", "language"]


def build_population(schools):
    """`schools` holds a district id, a student count and a count of emergent bilingual students each."""
    rows = [
        (str(school), district, "Yes" if student < bilingual_count else "No")
        for school, (district, size, bilingual_count) in enumerate(schools)
        for student in range(size)
    ]
    return pd.DataFrame(rows, columns=["school_id", "district_id", "bilingual"])


def select_cells(students, variables=("bilingual",), min_group=5):
    return DisclosureControl(students, variables, min_group).select_groups(np.ones(len(students), bool))


def draw_population(rng):
    """Small schools with skewed, nearly nested groups and a few missing values."""
    sizes = rng.choice([1, 2, 3, 4, 6, 9, 12], rng.integers(1, 7))
    school = np.repeat(np.arange(len(sizes)), sizes)
    program = rng.random(len(school)) < rng.choice([0, 0.15, 0.5, 1], len(sizes))[school]
    language = np.where(rng.random(len(school)) < 0.2, rng.choice(["es", "vi", ""], len(school)), "en")
    return pd.DataFrame(
        {
            "school_id": school.astype(str),
            "district_id": rng.integers(0, rng.integers(1, 4), len(sizes))[school].astype(str),
            "program": np.where(program, "Yes", "No"),
            "language": np.where(program & (rng.random(len(school)) < 0.9), "es", language),
        }
    )


def test_no_linear_combination_isolates_a_small_group_for_any_reader():
    rng, group_cell_count = np.random.default_rng(0), 0
    for _ in range(250):
        students, min_group = draw_population(rng), int(rng.integers(2, 5))
        counted = rng.random(len(students)) < 0.95
        cells = DisclosureControl(students, VARIABLES, min_group).select_groups(counted)
        group_cell_count += sum("group" in cell[0] for cell in cells)
        students = students[counted]
        matrix = np.array([build_indicator(students, cell) for cell in cells]).reshape(
            len(cells), len(students)
        )
        for known in list_readers(students):
            assert find_disclosure(matrix[:, ~known], min_group) is None, (students.to_csv(), sorted(cells))
    assert group_cell_count > 250


def test_the_audit_finds_a_difference_of_two_overlapping_groups():
    matrix = np.array([[1] * 6 + [0] * 6, [1] * 7 + [0] * 5])
    assert find_disclosure(matrix, 5) == [6]
    assert find_disclosure(matrix[:1], 5) is None


def test_nine_students_in_one_school_do_not_expose_the_tenth_in_another():
    cells = select_cells(build_population([("1", 40, 9), ("1", 40, 1)]))
    assert cells == {("all",), ("district", "1"), ("school", "0"), ("school", "1")}


def test_groups_are_published_where_every_reader_is_left_with_enough_students():
    cells = select_cells(build_population([("1", 40, 9), ("1", 40, 5), ("2", 30, 12)]))
    assert {("group", "bilingual", "Yes"), ("district_group", "1", "bilingual", "Yes")} <= cells
    assert len(cells) == 1 + 2 + 3 + 3 * 2


def test_a_group_that_one_district_withholds_is_withheld_overall():
    cells = select_cells(build_population([("1", 40, 20), ("2", 40, 2)]))
    assert ("district_group", "1", "bilingual", "Yes") in cells
    assert not [cell for cell in cells if cell[0] == "group"]


def test_a_small_district_withholds_the_total_or_takes_small_complements():
    assert ("all",) not in select_cells(build_population([("1", 2000, 0), ("2", 3, 0)]))
    schools = [("1", 2000, 0), ("2", 3, 0), ("3", 20, 0), ("4", 30, 0), ("5", 40, 0)]
    cells = select_cells(build_population(schools), variables=())
    assert cells == {("all",), ("district", "1"), ("district", "5"), ("school", "0"), ("school", "4")}


@pytest.mark.parametrize("size", [1, 4, 5])
def test_one_school_is_published_from_min_group_students(size):
    assert bool(select_cells(build_population([("", size, 0)]))) == (size == 5)


@given(st.lists(st.integers(0, 12), min_size=1, max_size=6), st.integers(0, 6), st.integers(1, 8))
def test_no_subset_of_a_partition_leaves_a_small_remainder(counts, unlisted_count, min_group):
    hidden = suppress_partition(counts, min_group, unlisted_count)
    shown = [count for count, is_hidden in zip(counts, hidden, strict=True) if count and not is_hidden]
    assert all(count >= min_group for count in shown)
    for size in range(1, len(shown) + 1):
        for subset in combinations(shown, size):
            assert not 0 < sum(counts) + unlisted_count - sum(subset) < min_group
    assert sum(count >= min_group for count in counts) - len(shown) <= 1
