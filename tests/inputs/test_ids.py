import pandas as pd
import pytest

from masterymap.io.ids import normalize_campus_ids

FULL_WIDTH = {ord(digit): 0xFF10 + int(digit) for digit in "0123456789"}


@pytest.mark.parametrize("text", ["057905001", "57905001", "057-905-001", "057905001".translate(FULL_WIDTH)])
def test_a_campus_number_has_one_spelling(text):
    assert normalize_campus_ids(pd.Series([text, "North"], dtype="str")).tolist() == ["057905001", "North"]
