"""A column of text as codes into its distinct values, so that each value is interpreted once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray
from pandas.api.types import union_categoricals

from masterymap.numerics.arrays import Booleans

# Spaces of the kinds that spreadsheets and pasted text leave, and a byte-order mark.
_SPACES = " \t\r\n\xa0\u2007\u2009\u202f\u200b\u3000\ufeff\x1a"


@dataclass(frozen=True)
class TextColumn:
    """A dictionary-encoded column: row i holds `values[codes[i]]`."""

    codes: NDArray[Any]
    values: pa.Array
    """Trimmed, and never null. Two may be equal."""

    @staticmethod
    def encode(text: pa.ChunkedArray | pa.Array, keep_spaces: bool = False) -> TextColumn:
        """Return the column of `text`, with each value trimmed unless `keep_spaces`."""
        coded = text if pa.types.is_dictionary(text.type) else pc.fill_null(text, "").dictionary_encode()
        if isinstance(coded, pa.ChunkedArray):
            coded = coded.unify_dictionaries().combine_chunks()
        codes = coded.indices.to_numpy().astype(np.min_scalar_type(len(coded.dictionary)))
        return TextColumn(codes, coded.dictionary if keep_spaces else pc.utf8_trim(coded.dictionary, _SPACES))

    def select_rows(self, keep: NDArray[Any]) -> TextColumn:
        """Return the rows that `keep` selects. Unused values are dropped, so they are never parsed."""
        codes = self.codes[keep]
        used = np.bincount(codes, minlength=len(self.values)) > 0
        return TextColumn((np.cumsum(used) - 1).astype(codes.dtype)[codes], self.values.filter(used))

    def list_values(self) -> list[str]:
        return self.values.to_pylist()

    def map_values(self, function: Callable[[str], Any], dtype: DTypeLike) -> NDArray[Any]:
        """Return `function` of each row's text as an array of `dtype`, calling it once for each value."""
        return np.array([function(value) for value in self.list_values()], dtype=dtype)[self.codes]

    def equals(self, value: str) -> Booleans:
        """Return a mask of the rows that hold `value`."""
        return pc.equal(self.values, value).to_numpy(zero_copy_only=False)[self.codes]

    def matches(self, pattern: str) -> Booleans:
        """Return a mask of the rows that the RE2 `pattern` matches in full, in any letter case."""
        matched = pc.match_substring_regex(self.values, f"^(?:{pattern})$", ignore_case=True)
        return matched.to_numpy(zero_copy_only=False)[self.codes]

    def to_series(self, normalize: Callable[[pd.Series], pd.Series] = lambda values: values) -> pd.Series:
        """Return each row's text, after `normalize` has been applied to the distinct values."""
        return normalize(pd.Series(self.values, dtype="str")).take(self.codes).reset_index(drop=True)

    def tolist(self) -> list[str]:
        return self.values.take(self.codes).to_pylist()

    def __getitem__(self, row: int) -> str:
        return self.values[int(self.codes[row])].as_py()


def build_categorical(values: Any, codes: NDArray[Any]) -> pd.Categorical:
    """Return `values[codes]` as a categorical. `values` may hold duplicates."""
    indices, categories = pd.factorize(pd.array(values, dtype="str"))
    indices = indices.astype(np.min_scalar_type(-len(categories) - 2))
    return pd.Categorical.from_codes(indices.take(codes), pd.Index(categories), validate=False)


def concat_tables(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate the rows of `tables`. Categorical columns stay so, and are "" where a table lacks them."""
    columns = {}
    for name in dict.fromkeys(name for table in tables for name in table):
        parts = [
            table[name] if name in table else build_categorical([""], np.zeros(len(table), np.int8))
            for table in tables
        ]
        is_categorical = all(isinstance(part.dtype, pd.CategoricalDtype) for part in parts)
        columns[name] = union_categoricals(parts) if is_categorical else pd.concat(parts, ignore_index=True)
    return pd.DataFrame(columns, copy=False)
