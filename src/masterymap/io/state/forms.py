"""A test form, as the item strings of a state record describe it."""

import hashlib
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from masterymap.io.items import create_item_table
from masterymap.io.standards import normalize_standard, parse_category
from masterymap.io.state.blocks import RecordBlock
from masterymap.io.state.layouts import ANSWER_FIELDS

STANDARD_WIDTH = 15
STANDARDS_FIELD = "item_teks_15_chars_each"
FORM_FIELDS = ("item_reporting_categories", "item_correct_responses", "points_possible", STANDARDS_FIELD)


class FormItem(NamedTuple):
    """One position of the item strings. An unknown value is a space, or "" for `standard`."""

    name: str
    category: str = " "
    key: str = " "
    points: str = " "
    standard: str = ""


@dataclass(frozen=True)
class StateForm:
    """Two records are of one form only if all their `items` agree."""

    items: tuple[FormItem, ...] = ()
    positions: tuple[int, ...] = field(default=(), compare=False)
    """The index of each item in the item strings of the block that the form was read from."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(item.name for item in self.items)

    @property
    def name(self) -> str:
        """A short digest that is equal in every file. Configs select forms by it, so it must not change."""
        strings = ("".join(item[index] for item in self.items) for index in (1, 2, 3))
        facts = (self.names, *strings, tuple(item.standard for item in self.items))
        return "f" + hashlib.sha256(repr(facts).encode()).hexdigest()[:6]

    def build_item_table(self) -> pd.DataFrame:
        """Return the items as `create_item_table` lays them out."""
        table = create_item_table(list(self.names))
        table["key"] = [item.key.strip() for item in self.items]
        table["points"] = [int(item.points) if item.points.isdecimal() else 0 for item in self.items]
        table["category"] = [item.category.strip() or parse_category(item.standard) for item in self.items]
        table["standard"] = [normalize_standard(item.standard) for item in self.items]
        return table


def parse_form(block: RecordBlock, row: int) -> StateForm:
    """Return the form of record `row` of `block`."""
    if block.kind == "own" and not block.fields.keys() & set(FORM_FIELDS):
        # A user's layout may give only the number of items.
        positions = tuple(range(block.get_chars(*ANSWER_FIELDS).shape[1]))
        return StateForm(tuple(FormItem(str(position + 1)) for position in positions), positions)
    *strings, codes = (block.get_cell(name, row).rstrip() for name in FORM_FIELDS)
    standards = [
        codes[start : start + STANDARD_WIDTH].strip() for start in range(0, len(codes), STANDARD_WIDTH)
    ]
    length = max(len(standards), *map(len, strings))
    standards += [""] * (length - len(standards))
    names = block.item_names or [str(position + 1) for position in range(length)]
    columns = zip(names[:length], *(text.ljust(length) for text in strings), standards, strict=True)
    # A position that is blank in every string, or is worth 0 points, is a question that was not scored.
    items = {
        position: item
        for position, item in enumerate(map(FormItem._make, columns))
        if "".join(item[1:]).strip() and item.points != "0"
    }
    return StateForm(tuple(items.values()), tuple(items))
