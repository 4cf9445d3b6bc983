"""Records of one layout, reduced to the fields that are used."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from masterymap.io.files import InputSource
from masterymap.io.state.fixed_width import Chars, concatenate_fields, decode_text
from masterymap.numerics.arrays import Booleans, Integers


@dataclass(frozen=True)
class RecordBlock:
    source: InputSource
    kind: str
    """As `RecordLayout.kind`, or `damaged` for records of which nothing is read."""
    lines: Integers
    fields: dict[str, Chars]
    prefixes: list[str]
    item_names: list[str] | None = None
    """The id of each position in the item strings, if it is not the position's number."""
    layout_year: int | None = None
    """The year of the built-in layout that the records were read with."""

    def get_chars(self, *names: str) -> Chars:
        """Return the first of the fields `names` that the layout has, or else a field of zero width."""
        empty = np.empty((len(self.lines), 0), dtype=np.uint8)
        return next((self.fields[name] for name in names if name in self.fields), empty)

    def get_text(self, name: str) -> pd.Series:
        """Return the field `name` of each record, without padding."""
        return decode_text(self.get_chars(name))

    def get_cell(self, name: str, row: int) -> str:
        """Return the ASCII field `name` of record `row`, with its padding."""
        return self.get_chars(name)[row].tobytes().decode("ascii", "replace")

    def select_rows(self, mask: Booleans, names: tuple[str, ...] = ()) -> Self:
        """Return the records in `mask`. If `names` is given, other fields may be dropped."""
        if mask.all():
            return self
        fields = {
            name: concatenate_fields([chars]).compress(mask, axis=0)
            for name, chars in self.fields.items()
            if not names or name in names
        }
        return replace(self, lines=self.lines[mask], fields=fields)

    def select_subject(self, prefix: str) -> Self:
        """Return the block with the fields that start with `prefix` also under their unprefixed names."""
        fields = {
            name.removeprefix(prefix): chars for name, chars in self.fields.items() if name.startswith(prefix)
        }
        return replace(self, fields=self.fields | fields, prefixes=[prefix])


def build_damaged_block(source: InputSource, lines: Integers) -> RecordBlock:
    """Return a block without fields for the line numbers `lines` of `source`."""
    return RecordBlock(source, "damaged", lines, {}, [""])
