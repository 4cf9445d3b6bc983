"""The essay of reading tests, which the item strings skip and the state's keys count."""

import numpy as np
import pandas as pd
import pytest
from support.exports import build_students, join_records, simulate_administration

from masterymap.simulation.staar_writer import build_staar_records

ESSAY_SCORES = np.arange(12) % 11
RESULTS = simulate_administration(12, categories=2, essay=ESSAY_SCORES)
CONTENT = join_records(build_staar_records(build_students(12), {"reading": RESULTS}))


def build_key(number, **essay_row):
    """Return the state's key, with the essay as item `number` and a distinct standard for each item."""
    items = RESULTS.items.drop(columns="points")
    essay = pd.DataFrame([{"category": 2} | essay_row])
    key = pd.concat([items[: number - 1], essay, items[number - 1 :]], ignore_index=True)
    return key.assign(item=range(1, 22), standard=[f"3.{item}(A)" for item in range(1, 22)])


def test_the_essay_counts_in_the_points_and_in_writing(input_directory):
    result = input_directory.run_stages(CONTENT)
    assert list(result.responses["essay"]) == list(ESSAY_SCORES)
    assert list(result.responses.sum(axis=1)) == list(result.students["raw_score"])
    assert list(result.items.loc["essay", ["points", "category", "essay"]]) == [10, "2", True]
    assert set(result.students["raw_possible"]) == {result.items["points"].sum()}
    assert list(result.qmatrix.loc["essay"]) == [0, 1]


@pytest.mark.parametrize("number", [1, 12, 21])
@pytest.mark.parametrize("essay_row", [{"item_type": "ECR"}, {"key": "See Appendix"}, {}])
def test_items_after_the_essay_get_their_own_standards(input_directory, number, essay_row):
    result = input_directory.run_stages(CONTENT, items=build_key(number, **essay_row).to_csv(index=False))
    assert list(result.responses) == [str(item) for item in range(1, 22)]
    assert np.array_equal(result.responses, np.insert(RESULTS.points, number - 1, ESSAY_SCORES, axis=1))
    assert list(result.items["standard"]) == [f"3.{item}(A)" for item in range(1, 22)]
    assert list(result.items.index[result.items["essay"]]) == [str(number)]


def test_a_key_or_a_qmatrix_may_skip_the_essays_number(input_directory):
    key = build_key(12).drop(index=11)
    result = input_directory.run_stages(CONTENT, items=key.to_csv(index=False))
    assert list(result.responses["13"]) == list(RESULTS.points[:, 11])
    assert list(result.responses["essay"]) == list(ESSAY_SCORES)
    result = input_directory.run_stages(CONTENT, qmatrix=key[["item"]].assign(skill=1).to_csv(index=False))
    assert np.array_equal(result.responses, RESULTS.points)
    assert "The essay is not in the Q-matrix" in result.summary["warnings"][0]


def test_a_numbering_that_cannot_be_aligned_is_rejected(input_directory):
    standards = build_key(12)[["item", "standard"]].to_csv(index=False)
    assert "Give the essay's row 10 `points`" in input_directory.capture_error(
        CONTENT, items=standards, qmatrix=None
    )
    qmatrix = pd.DataFrame({"item_id": range(1, 22), "skill": 1}).to_csv(index=False)
    assert "give the key as `items`" in input_directory.capture_error(CONTENT, qmatrix=qmatrix)


@pytest.mark.parametrize("items", [None, build_key(12, item_type="Essay").to_csv(index=False)])
def test_the_essay_can_be_ignored_under_either_id(input_directory, items):
    result = input_directory.run_stages(CONTENT, items=items, ignore="essay")
    assert np.array_equal(result.responses, RESULTS.points)
    assert not [warning for warning in result.summary["warnings"] if "essay" in warning]


def test_a_form_name_is_that_of_earlier_releases(input_directory):
    assert input_directory.run_stages(CONTENT, select={"form": "f1ace71"}).summary["kept"] == 12
