"""The common form of wide and long tables: a row for each record and a column for each item."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from masterymap.errors import InputError
from masterymap.io.answers.dialects import Dialect
from masterymap.io.answers.item_scoring import is_omitted
from masterymap.io.answers.options import matches_key
from masterymap.io.records import ExclusionReason, get_reason_code
from masterymap.io.sheets.columns import TextColumn
from masterymap.io.sheets.listings import is_null, parse_boolean
from masterymap.io.sheets.sheet import Sheet
from masterymap.numerics.arrays import Booleans, Floats, Singles
from masterymap.text import pluralize

NOT_IN_FILE = -1
"""The code of a cell that the file does not have. As an index, it selects a lookup table's last entry."""
RIGHT = 2
"""The code of a right answer in the result of `compare_with_keys`."""
FULL_CREDIT = "\0full credit"
"""Its value, which stands for the item's worth. That is known only once the items table has been read."""
_STATUS_REASONS = {
    ExclusionReason.ABSENT: "a|absent|abs|missing",
    ExclusionReason.NOT_SCORED: r"o|d|\*|other|not scored|void(ed)?|invalid(ated)?|exempt|ungraded"
    "|in progress|overdue|never submitted|abandoned",
}


class ItemCells(NamedTuple):
    """One item's cells: record i holds `values[codes[i]]`, unless its code is `NOT_IN_FILE`."""

    codes: NDArray[Any]
    values: list[str]

    @staticmethod
    def from_column(column: TextColumn) -> ItemCells:
        return ItemCells(
            column.codes.astype(np.min_scalar_type(-len(column.values) - 1)), column.list_values()
        )

    def look_up(self, table: Any, default: Any) -> NDArray[Any]:
        """Return each record's entry in `table`, which has one per value, or else `default`."""
        table = np.asarray(table)
        return np.append(table, np.array(default, table.dtype if table.size else None))[self.codes]

    def find_filled(self) -> Booleans:
        return self.look_up([not is_null(value) for value in self.values], False).astype(bool)


class ExportTotals(NamedTuple):
    """The export's own total for each record, NaN where it has none."""

    values: Floats
    header: str
    max_score: float | None


@dataclass
class ResponseGrid:
    """One file's answers, not yet scored."""

    name: str
    students: pd.DataFrame
    reasons: NDArray[np.int8]
    items: list[str]
    groups: list[str]
    is_wide: bool
    responses: dict[str, ItemCells] = field(default_factory=dict)
    """By item: the answers or, in an item without `scores`, possibly the points."""
    scores: dict[str, ItemCells] = field(default_factory=dict)
    """By item: cells that are known to be points."""
    attributes: dict[tuple[str, str], str | ItemCells] = field(default_factory=dict)
    """By item and attribute (`key`, `max_score`, `standard`, `text`, ...): one value, or each record's."""
    unlisted: dict[str, Booleans] = field(default_factory=dict)
    """For each item that the Q-matrix lacks, the records that have a value for it."""
    seconds: dict[str, Singles] = field(default_factory=dict)
    totals: ExportTotals | None = None
    possible: Floats | None = None
    """The export's own points possible for each record."""
    dialect: Dialect | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def find_filled(self, items: list[str]) -> Booleans:
        """Return records × `items`: whether the record has a response or a score."""
        filled = np.zeros((len(self.students), len(items)), dtype=bool, order="F")
        for index, item in enumerate(items):
            for cells in (self.responses.get(item), self.scores.get(item)):
                if cells:
                    filled[:, index] |= cells.find_filled()
        return filled


def classify_statuses(statuses: TextColumn) -> NDArray[np.int8]:
    """Return the exclusion reason code that each score code or attempt status implies, or 0."""
    reasons = np.zeros(len(statuses.codes), dtype=np.int8)
    for reason, pattern in _STATUS_REASONS.items():
        reasons[statuses.matches(pattern)] = get_reason_code(reason)
    return reasons


def compare_with_keys(responses: ItemCells, keys: ItemCells) -> ItemCells:
    """Return the scores of `responses` where each record has its own key: `FULL_CREDIT`, 0 or empty."""
    key_count = len(keys.values)
    in_file = (responses.codes != NOT_IN_FILE) & (keys.codes != NOT_IN_FILE)
    pairs, inverse = np.unique(
        responses.codes[in_file].astype(np.int64) * key_count + keys.codes[in_file], return_inverse=True
    )

    def compare(response: str, key: str) -> int:
        # An answer without a key, such as an essay, has an empty score and so counts as not graded.
        if response and response.casefold() == key.casefold() != "-":
            return RIGHT
        if is_null(response) or is_omitted(response) or key in ("", "-"):
            return 0
        return RIGHT if matches_key(response, key) else 1

    outcomes = [
        compare(responses.values[pair // key_count], keys.values[pair % key_count]) for pair in pairs.tolist()
    ]
    codes = np.full(len(in_file), NOT_IN_FILE, dtype=np.int8)
    codes[in_file] = np.array(outcomes, dtype=np.int8)[inverse]
    return ItemCells(codes, ["", "0", FULL_CREDIT])


def is_right_or_wrong(sheet: Sheet, index: int) -> bool:
    """Return whether column `index` says if an answer is correct, so that its 1 is the item's whole worth."""
    is_named = "correct" in sheet.header[index].lower()
    return is_named and bool(sheet.columns[index].matches(r"([01](\.0+)?|true|false|na)?").all())


def mark_full_credit(scores: ItemCells) -> ItemCells:
    """Return `scores` with `FULL_CREDIT` in place of each 1 or `TRUE`."""
    return ItemCells(
        scores.codes, [FULL_CREDIT if parse_boolean(value) else value for value in scores.values]
    )


def build_missing_skill_error(items: list[str], name: str) -> InputError:
    """Return the error for `items` of file `name` that the Q-matrix lacks."""
    return InputError(
        f"{pluralize('item', items, 'is')} not in the Q-matrix, and every item needs a skill. Add a row "
        "there, or list the column under `ignore` (or under `groups`, if it describes students).",
        name,
    )
