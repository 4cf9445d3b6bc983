"""Results with a row for each student and skill, or for each student and standard."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

_MAX_BATCH_ROWS = 1 << 19


class LabelColumn(NamedTuple):
    """Text as `indexes` into `labels`. It is null where the index is -1 or the label is None."""

    labels: Sequence[str | None]
    indexes: np.ndarray

    def encode(self) -> pd.Categorical:
        return pd.Categorical(pd.array(list(self.labels), "str")).take(self.indexes.ravel(), allow_fill=True)

    def decode(self) -> pd.api.extensions.ExtensionArray:
        return pd.array(list(self.labels), "str").take(self.indexes.ravel(), allow_fill=True)


class LongTable(NamedTuple):
    """A row for each of `student_ids` and `labels`, which go in the column `key`."""

    student_ids: pd.Index
    key: str
    labels: Sequence[str]
    columns: Mapping[str, np.ndarray | LabelColumn]
    """Each is students × labels."""

    def build_frame(self) -> pd.DataFrame:
        columns = {
            name: column.decode() if isinstance(column, LabelColumn) else column.ravel()
            for name, column in self._select_columns(slice(None)).items()
        }
        return pd.DataFrame({"student_id": self.student_ids.repeat(len(self.labels))} | columns, copy=False)

    def generate_batches(self) -> Iterator[pd.DataFrame]:
        """`build_frame` in at least one part, each of bounded size and with its text as categoricals."""
        batch_size = _MAX_BATCH_ROWS // max(len(self.labels), 1)
        for start in range(0, max(len(self.student_ids), 1), batch_size):
            rows = slice(start, start + batch_size)
            ids = self.student_ids[rows].astype("str")
            columns = {
                "student_id": pd.Categorical.from_codes(np.arange(len(ids)).repeat(len(self.labels)), ids)
            }
            for name, column in self._select_columns(rows).items():
                columns[name] = column.encode() if isinstance(column, LabelColumn) else column.ravel()
            yield pd.DataFrame(columns, copy=False)

    def _select_columns(self, rows: slice) -> dict[str, np.ndarray | LabelColumn]:
        key_indexes = np.tile(np.arange(len(self.labels)), len(self.student_ids[rows]))
        return {self.key: LabelColumn(self.labels, key_indexes)} | {
            name: column._replace(indexes=column.indexes[rows])
            if isinstance(column, LabelColumn)
            else column[rows]
            for name, column in self.columns.items()
        }
