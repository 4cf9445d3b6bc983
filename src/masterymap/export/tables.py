"""One assessment's rows of the exported tables, which every format is written from."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from masterymap.longitudinal.timeline import TimelineEntry

_KEY_FIELDS = dict.fromkeys(
    ("assessment", "subject", "date", "student_id", "state_id", "local_id", "district_id", "school_id"),
    pa.string(),
)
_STUDENT_SCORE_FIELDS = dict.fromkeys(
    ("points", "points_possible", "theta", "theta_se", "percentile"), pa.float64()
)
_STATE_FIELDS = {"state_level": pa.string(), "scale_score": pa.float64(), "raw_score": pa.float64()}
_SKILL_SCORE_FIELDS = {
    **dict.fromkeys(("points", "points_possible", "p_mastery"), pa.float64()),
    "status": pa.string(),
    **dict.fromkeys(("expected_share", "expected_low", "expected_high"), pa.float64()),
    "relative": pa.string(),
}
_RECORD_TEXT_COLUMNS = ("first_name", "last_name", "school_name", "grade", "class_id", "teacher")

STUDENT_SCHEMA = pa.schema(
    _KEY_FIELDS
    | dict.fromkeys((*_RECORD_TEXT_COLUMNS, "source_student_id"), pa.string())
    | {"tested": pa.bool_(), "not_tested_reason": pa.string()}
    | _STUDENT_SCORE_FIELDS
    | _STATE_FIELDS
)
SKILL_SCHEMA = pa.schema(
    _KEY_FIELDS | {"skill": pa.string(), "skill_name": pa.string()} | _SKILL_SCORE_FIELDS
)
BATCH_ROW_COUNT = 1 << 16
_DECIMAL_PLACES = 4


class ExportTables(NamedTuple):
    entry: TimelineEntry
    skill_names: Mapping[str, str]
    students: pa.Table
    """`STUDENT_SCHEMA`: the tested students, then the untested."""

    def iterate_skills(self) -> Iterator[pa.RecordBatch]:
        """Yield batches of `SKILL_SCHEMA`: for each tested student in turn, a row for each skill."""
        file, start = pq.ParquetFile(self.entry.assessment.paths.skill_scores), 0
        names = [name for name in ("skill", *_SKILL_SCORE_FIELDS) if name in file.schema_arrow.names]
        skill_ids, skill_names = (
            pa.array(texts, pa.string()) for texts in zip(*self.skill_names.items(), strict=True)
        )
        for batch in file.iter_batches(BATCH_ROW_COUNT, columns=names, use_threads=False):
            student_rows = np.arange(start, start := start + len(batch)) // len(skill_ids)
            columns = dict(zip(batch.column_names, batch.columns, strict=True))
            columns["skill_name"] = skill_names.take(pc.index_in(batch["skill"].cast(pa.string()), skill_ids))
            arrays = [
                self.students[field.name].chunk(0).take(student_rows)
                if field.name in _KEY_FIELDS
                else _conform_to_field(columns.get(field.name), field, len(batch))
                for field in SKILL_SCHEMA
            ]
            yield pa.record_batch(arrays, SKILL_SCHEMA)


def build_export_tables(
    entry: TimelineEntry, records: pa.Table, skill_names: Mapping[str, str]
) -> ExportTables:
    """Join one assessment's scores to its students.

    Args:
        entry: The assessment.
        records: Its rows of matches.parquet, with each student's ids and name.
        skill_names: The display name of each skill id, in the order of the scores.
    """
    assessment, paths = entry.assessment, entry.assessment.paths
    constants = {"assessment": entry.name, "subject": entry.subject, "date": assessment.date}
    columns = {name: records[name] for name in records.column_names} | {
        "not_tested_reason": records["reason"]
    }
    for name, value in constants.items():
        columns[name] = pa.repeat(pa.scalar(value and str(value), pa.string()), len(records))
    columns |= _read_columns(paths.student_scores, _STUDENT_SCORE_FIELDS)
    columns |= _read_columns(paths.students, _STATE_FIELDS)
    arrays = [_conform_to_field(columns.get(field.name), field, len(records)) for field in STUDENT_SCHEMA]
    return ExportTables(entry, skill_names, pa.Table.from_arrays(arrays, schema=STUDENT_SCHEMA))


def _read_columns(path: Path, fields: Mapping[str, pa.DataType]) -> dict[str, pa.ChunkedArray]:
    file = pq.ParquetFile(path)
    table = file.read([name for name in fields if name in file.schema_arrow.names], use_threads=False)
    return {name: table[name].cast(fields[name]) for name in table.column_names}


def _conform_to_field(column: pa.Array | pa.ChunkedArray | None, field: pa.Field, row_count: int) -> pa.Array:
    """Pad an absent or short `column` with nulls, round numbers, and turn NaN and "" into null."""
    present = [] if column is None else pa.table([column], [field.name])[0].cast(field.type).chunks
    array = pa.concat_arrays([*present, pa.nulls(row_count - sum(map(len, present)), field.type)])
    if pa.types.is_floating(field.type):
        return pc.if_else(pc.is_nan(array), None, pc.round(array, _DECIMAL_PLACES))
    return pc.if_else(pc.equal(array, ""), None, array) if pa.types.is_string(field.type) else array
