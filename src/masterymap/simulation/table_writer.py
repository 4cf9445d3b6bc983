"""Writes tables as local testing systems export them, for simulated districts and for tests."""

import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from masterymap.errors import InputError

_MAX_WORKBOOK_ROWS = 1_048_575


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write `frame` as CSV, TSV, xlsx or Parquet, by the suffix of `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        frame.to_parquet(path, index=False)
    elif path.suffix == ".xlsx":
        if len(frame) > _MAX_WORKBOOK_ROWS:
            raise InputError(
                f"a workbook holds at most {_MAX_WORKBOOK_ROWS:,} rows. Write CSV or Parquet.", path.name
            )
        writer_options = {"options": {"strings_to_formulas": False, "strings_to_urls": False}}
        with pd.ExcelWriter(path, engine="xlsxwriter", engine_kwargs=writer_options) as writer:
            writer.book.set_properties({"created": datetime.datetime(2000, 1, 1)})
            frame.to_excel(writer, index=False)
    else:
        frame.to_csv(path, sep="\t" if path.suffix == ".tsv" else ",", index=False, lineterminator="\n")


def to_long(wide: pd.DataFrame, items: list[str], times: pd.DataFrame | None = None) -> pd.DataFrame:
    """Return a row for each non-null cell of the columns `items` of `wide`. `times` has the same shape."""
    rows, columns = np.nonzero(wide[items].notna().to_numpy())
    long = wide.drop(columns=items).iloc[rows].reset_index(drop=True)
    long["item_id"] = pd.Categorical.from_codes(columns, items)
    cells = pd.concat([wide[item] for item in items], ignore_index=True)
    long["response"] = cells.iloc[columns * len(wide) + rows].reset_index(drop=True)
    if times is not None:
        long["seconds"] = times[items].to_numpy()[rows, columns]
    return long
