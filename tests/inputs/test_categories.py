"""The built-in names, descriptions and home activities of the reporting categories."""

import pytest

from masterymap.io.state.categories import describe_categories
from masterymap.io.state.forms import FormItem, StateForm
from masterymap.io.state.identity import StateTest

GRADES = list("345678")


def describe(administration, subject, grade, categories):
    form = StateForm(tuple(FormItem(category, category) for category in categories))
    return describe_categories(StateTest(administration, subject, grade, "english", form, "grades"))


@pytest.mark.parametrize(
    ("administration", "subject", "grades", "categories"),
    [
        ("0527", "math", GRADES, "1234"),
        ("0414", "math", GRADES, "12345"),
        ("0526", "reading", GRADES, "12"),
        ("0522", "reading", GRADES, "123"),
        ("0419", "writing", ["4", "7"], "23"),
        ("0526", "science", ["5", "8"], "1234"),
        ("0526", "social_studies", ["8"], "1234"),
        ("1326", "algebra_1", [""], "12345"),
        ("1326", "english_1", [""], "12"),
        ("1322", "english_2", [""], "12356"),
        ("1325", "biology", [""], "12345"),
        ("1526", "biology", [""], "1234"),
        ("1326", "us_history", [""], "1234"),
    ],
)
def test_every_category_has_all_six_texts(administration, subject, grades, categories):
    for grade in grades:
        texts = describe(administration, subject, grade, categories)
        assert (texts != "").all(axis=None)
        assert len(set(texts.to_numpy().ravel())) == 6 * len(categories)


def test_texts_follow_the_grade_and_the_blueprint():
    assert len({describe("0526", "math", grade, "2")["next_step"].item() for grade in GRADES}) == 6
    assert describe("0526", "math", "7", "1")["name"].item().startswith("Probability")
    assert describe("1325", "biology", "", "1")["name"].item() == "Cell Structure and Function"
    assert describe("1326", "biology", "", "1")["name"].item().startswith("Biological Structures")
