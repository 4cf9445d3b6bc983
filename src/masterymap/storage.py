"""Result files. Each appears whole or not at all, with bytes that depend on its content alone."""

import hashlib
import json
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from operator import methodcaller
from pathlib import Path
from typing import Any

lazy import pandas as pd
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from masterymap.text import FORMULA_PATTERN, escape_formula, unescape_formula

# What the columns `status`, `fluency` and `state_level` hold, from the least to the most.
STATUSES = ("not_tested", "not_yet", "unclear", "mastered")
FLUENCIES = (None, "slow", "unclear", "fluent")
STATE_LEVELS = ("did_not_meet", "approaches", "meets", "masters")


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """A temporary path that replaces `path` once the block has finished."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # One job at a time writes a result, so a fixed name is safe, and a rerun reuses what a kill left.
    temporary = path.with_name(f".{path.name}.part")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_parquet(frame: pd.DataFrame, path: Path) -> None:
    """Write `frame` to `path`, without its index."""
    with write_atomically(path) as temporary:
        frame.to_parquet(temporary, index=False)


def write_parquet_batches(frames: Iterable[pd.DataFrame], path: Path) -> None:
    """Write one or more `frames` of equal columns to `path`. It is quicker for a row per student.

    A categorical column is written from its codes, and reads back as text.
    """
    frames = iter(frames)
    first = next(frames)
    coded = [name for name, dtype in first.dtypes.items() if dtype == "category"]
    as_read = pa.Schema.from_pandas(first.iloc[:0].astype(dict.fromkeys(coded, "str")), preserve_index=False)
    coded_type = pa.dictionary(pa.int32(), pa.large_string())
    schema = pa.schema([field.with_type(coded_type) if field.name in coded else field for field in as_read])
    integer_columns = [field.name for field in schema if pa.types.is_integer(field.type)]
    options = {
        "use_dictionary": coded,
        "column_encoding": dict.fromkeys(integer_columns, "DELTA_BINARY_PACKED"),
        "store_schema": False,
        "write_statistics": False,
        "write_batch_size": 1 << 14,
    }
    with write_atomically(path) as temporary, pq.ParquetWriter(temporary, schema, **options) as writer:
        for frame in chain([first], frames):
            writer.write_table(pa.Table.from_pandas(frame, schema, preserve_index=False, nthreads=1))
        writer.add_key_value_metadata(as_read.metadata)


def write_csv(frame: pd.DataFrame, path: Path, bom: bool = False) -> None:
    """Write `frame` without its index, escaping text that a spreadsheet would evaluate as a formula.

    Args:
        frame: The table. Numbers are never escaped.
        path: The file to replace.
        bom: Whether to start with a byte-order mark, which Excel needs to decode UTF-8.
    """
    escaped = frame.set_axis([escape_formula(str(name)) for name in frame.columns], axis=1)
    for index, dtype in enumerate(frame.dtypes):
        column = frame.iloc[:, index]
        if dtype == "str":
            escaped.isetitem(index, column.mask(column.str.match(FORMULA_PATTERN), "'" + column))
        elif dtype.kind == "O":
            escaped.isetitem(
                index, column.map(lambda cell: escape_formula(cell) if isinstance(cell, str) else cell)
            )
    with write_atomically(path) as temporary:
        escaped.to_csv(temporary, index=False, lineterminator="\n", encoding="utf-8-sig" if bom else "utf-8")


def write_json(value: Any, path: Path, indent: int | None = 1) -> None:
    """Write `value` to `path`. NaN is rejected: a figure that cannot be computed must be null."""
    text = json.dumps(
        value, indent=indent, ensure_ascii=False, allow_nan=False, default=methodcaller("tolist")
    )
    with write_atomically(path) as temporary:
        temporary.write_text(text + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    """The JSON value in `path`."""
    return json.loads(path.read_text(encoding="utf-8"))


def read_csv(path: Path) -> pd.DataFrame:
    """Read a file of `write_csv`, unescaped. Every cell is text, so that the ids `007` and `NA` survive."""
    frame = pd.read_csv(path, dtype=str, keep_default_na=False)
    for name in frame.columns:
        frame[name] = frame[name].str.replace(f"^'({FORMULA_PATTERN})", r"\1", regex=True)
    return frame.rename(columns=unescape_formula)


def read_qmatrix(path: Path) -> pd.DataFrame:
    """`qmatrix/qmatrix.csv`, indexed by item id with a 0/1 column per skill."""
    return read_csv(path).set_index("item_id").astype("int8")


def read_by_student(path: Path) -> pd.DataFrame:
    """A Parquet result with a row per student, indexed by student id."""
    return pd.read_parquet(path).set_index("student_id")


def hash_file(path: Path) -> str:
    """The SHA-256 of the file `path`, in hex."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_prerequisites(path: Path) -> list[tuple[str, str]]:
    """`qmatrix/prerequisites.csv`, as pairs of skills (before, after)."""
    return list(read_csv(path)[["before", "after"]].itertuples(index=False, name=None))


def to_json_value(value: Any) -> Any:
    """As JSON holds it, with None for a number that could not be computed."""
    if hasattr(value, "tolist"):
        return to_json_value(value.tolist())
    if isinstance(value, dict):
        return {key: to_json_value(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
