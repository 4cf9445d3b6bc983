import numpy as np
import pandas as pd
import pytest

from masterymap import InputError, read_bank
from masterymap.cat.checks import validate_cat_settings
from masterymap.config.cat import CatSettings

REDUCED = """item_id,a,b,c,pi_star,r_star[add],r_star[share],Word Count
x,1.5,-1,0.2,0.9,0.5,,30
y,1,0,,0.8,0.5,0.25,50
"""


def write_bank(directory, text):
    (directory / "bank.csv").write_text(text)
    return directory / "bank.csv"


@pytest.mark.parametrize("text", [REDUCED, "My bank\n\n" + REDUCED.replace(",", ";").replace(".", ",")])
def test_a_bank_with_the_reduced_model(tmp_path, text):
    bank = read_bank(write_bank(tmp_path, text))
    assert bank.design.skills == ("add", "share") and bank.design.q.tolist() == [[1, 0], [1, 1]]
    assert np.array(bank.ability[:3]).tolist() == [[1.5, 1], [-1, 0], [0.2, 0]]
    assert bank.skill_model.components.probabilities == pytest.approx(
        np.array([[0.45, 0.9, 0.45, 0.9], [0.1, 0.2, 0.4, 0.8]])
    )


def test_a_bank_with_dina_and_a_scaling_constant(tmp_path):
    bank = read_bank(
        write_bank(tmp_path, "Item,a,b,scaling,guess,slip,q[add],q[share]\nx,2,0,1.7,0.2,0.1,0,1\n")
    )
    assert bank.ability.a.tolist() == [3.4]
    assert bank.skill_model.components.probabilities.tolist() == [[0.2, 0.2, 0.9, 0.9]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item_id,a\nx,1\n", "column `b`"),
        ("item_id,a,b\nx,1,0\ny,high,0\n", "`a` must be a number.*See y"),
        ("item_id,a,b,c\nx,1,0,20\n", "`c` must be"),
        ("item_id,a,b,points\nx,1,0,2\n", "one-point"),
        ("item_id,a,b,pi_star\nx,1,0,0.9\n", "r_star"),
        ("item_id,a,b,q[add]\nx,1,0,1\n", "column `guess`"),
        ("item_id,a,b\n", "no item"),
    ],
)
def test_a_bad_bank_is_rejected(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_bank(write_bank(tmp_path, text))


def test_check_finds_errors_before_anything_is_fitted(tmp_path):
    items = pd.DataFrame({"item_id": list("abcd"), "points": 1, "key": list("AABC")})

    def list_problems(**settings):
        return validate_cat_settings(CatSettings(**settings), items, ["fusion", "3pl"])

    assert list_problems() == list_problems(length=3, bounds={"key": {"A": (1, 2)}}) == []
    assert "key A" in list_problems(length=3, bounds={"key": {"A": (3, 3)}})[0]
    assert list_problems(mode="simulate", bank_size=8, length=3, bounds={"key": {"A": (3, 3)}}) == []
    assert (
        len(list_problems(mode="simulate", answers_from="dina", length=2, sums={"x": (1, 2), "y": (1, 2)}))
        == 3
    )
    assert "bank_size" in list_problems(mode="simulate", bank_size=2)[0]
    own = {"mode": "simulate", "bank": write_bank(tmp_path, REDUCED), "length": 1}
    assert list_problems(**own, sums={"Word Count": (40, 60)}) == []
    assert "adding up to 35 to 45" in list_problems(**own, sums={"word_count": (35, 45)})[0]
