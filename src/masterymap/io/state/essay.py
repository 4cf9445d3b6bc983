"""The essay (extended constructed response) of reading and English tests since 2023.

Its points are in a field of their own, and the item strings skip it. The state's answer keys number it among
the items, so each later item's number is one more than its position in the strings.
"""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from masterymap.errors import InputError
from masterymap.io.ids import extract_number_key
from masterymap.io.items import create_item_table
from masterymap.io.state.identity import StateTest

ESSAY_ID, ESSAY_POINTS = "essay", 10
_WRITING_CATEGORY = "2"
_FIRST_YEAR = 2023
_LAST_OLD_ADMINISTRATION = "1322"
_TO_FIRST_LETTERS = str.maketrans("FGHJ", "ABCD")


def has_essay_item(test: StateTest) -> bool:
    """Return whether the design of `test` includes an essay of ESSAY_POINTS."""
    is_redesigned = test.year >= _FIRST_YEAR and test.administration != _LAST_OLD_ADMINISTRATION
    return is_redesigned and test.is_language_arts and test.subject != "writing" and test.kind != "interim"


def insert_essay(items: pd.DataFrame, number: int | None, essay_id: str | None = None) -> pd.DataFrame:
    """Return `items` with a row for the essay.

    Args:
        items: The items of the strings, with their positions as ids.
        number: The essay's number in the state's key. Later items are renumbered, unless the strings have a
            gap there. If None, the essay is last.
        essay_id: The essay's id. By default `number`, or ESSAY_ID.
    """
    essay = create_item_table([essay_id or str(number or ESSAY_ID)])
    essay = essay.assign(points=ESSAY_POINTS, category=_WRITING_CATEGORY, essay=True)
    if number is None:
        return pd.concat([items, essay])
    positions = items.index.astype(int)
    later = items[positions >= number]
    if number in positions:
        later = later.rename(index=lambda name: str(int(name) + 1))
    return pd.concat([items[positions < number], essay, later])


def find_skipped_number(items: pd.DataFrame, ids: Iterable[str]) -> int | None:
    """Return the essay's number, if `ids` number `items` as the key does but omit the essay."""
    numbers, last = set(_parse_numbers(ids).values()), int(items.index[-1]) + 1
    skipped = set(range(1, last + 1)) - numbers
    return skipped.pop() if last in numbers and len(skipped) == 1 and len(items) == last - 1 else None


def locate_essay(items: pd.DataFrame, key: pd.DataFrame, name: str) -> tuple[int | None, str | None]:
    """Return the essay's number and its id in an items table, each None if the table does not give it.

    Args:
        items: The items of the strings, with their positions as ids.
        key: The items table.
        name: Its file name, for messages.
    """
    numbers = _parse_numbers(key.index)
    marked = list(key.index[key["essay"] | (key["points"] == ESSAY_POINTS)])
    if len(marked) == 1:
        return numbers.get(marked[0]) or find_skipped_number(items, key.index), marked[0]
    last = int(items.index[-1]) + 1
    if len(items) < last - 1:
        gaps = set(numbers.values()) - set(items.index.astype(int))
        number = gaps.pop() if len(gaps) == 1 else None
    elif last not in numbers.values():
        return None, None
    else:
        number = find_skipped_number(items, key.index) or _align_key(items, key, numbers, name)
    return number, next((item for item, own in numbers.items() if own == number), None)


def _align_key(items: pd.DataFrame, key: pd.DataFrame, numbers: dict[str, int], name: str) -> int:
    """Return the one row of `key` without which its answers, points and categories best fit the strings."""
    rows = key.loc[list(numbers)].rename(index=numbers)
    rows = rows[~rows.index.duplicated()].reindex(range(1, len(items) + 2))
    letters = rows["key"].fillna("").str.translate(_TO_FIRST_LETTERS)
    is_option = letters.str.fullmatch("[A-D]").to_numpy(bool)
    columns = [
        (letters.where(is_option, ""), items["key"].str.translate(_TO_FIRST_LETTERS), ""),
        (rows["category"].fillna("").map(extract_number_key), items["category"], ""),
        (rows["points"].fillna(0), items["points"], 0),
    ]
    # An essay's key is not an option letter, which decides between rows that fit equally well.
    costs = 0.5 * is_option
    for given, actual, unknown in columns:
        for index in range(len(rows)):
            shifted = np.delete(given.to_numpy(), index)
            costs[index] += ((shifted != actual.to_numpy()) & (shifted != unknown)).sum()
    if (costs == costs.min()).sum() > 1:
        raise InputError(
            f"has {len(rows)} items, of which one is the essay, which the state's item strings skip. Give "
            f"the essay's row {ESSAY_POINTS} `points`, or the `item_type` Essay, so that the others can be "
            "aligned.",
            name,
        )
    return int(costs.argmin()) + 1


def _parse_numbers(ids: Iterable[str]) -> dict[str, int]:
    keys = {item: extract_number_key(item) for item in ids}
    return {item: int(key) for item, key in keys.items() if re.fullmatch("[1-9][0-9]{0,3}", key)}
