"""students.csv and skills.csv, appended an assessment at a time."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from masterymap.export.files import EXPORT_FILES
from masterymap.export.tables import BATCH_ROW_COUNT, SKILL_SCHEMA, STUDENT_SCHEMA, ExportTables
from masterymap.storage import write_atomically
from masterymap.text import FORMULA_PATTERN


def write_csv_files(assessments: Iterable[ExportTables], directory: Path) -> None:
    """Write both files into `directory`, escaping text that a spreadsheet would evaluate as a formula."""
    students_name, skills_name = EXPORT_FILES["csv"]
    with (
        write_atomically(directory / students_name) as students_path,
        write_atomically(directory / skills_name) as skills_path,
        students_path.open("wb") as students,
        skills_path.open("wb") as skills,
    ):
        for file, schema in ((students, STUDENT_SCHEMA), (skills, SKILL_SCHEMA)):
            file.write(_encode_rows(pa.record_batch({name: [name] for name in schema.names})))
        for tables in assessments:
            students.writelines(map(_encode_rows, tables.students.to_batches(BATCH_ROW_COUNT)))
            skills.writelines(map(_encode_rows, tables.iterate_skills()))


def _encode_rows(batch: pa.RecordBatch) -> pa.Buffer:
    endings = [","] * (batch.num_columns - 1) + ["\n"]
    lines = pc.binary_join_element_wise(*map(_format_cells, batch.columns, endings, strict=True), "")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()


def _format_cells(column: pa.Array, ending: str) -> pa.Array:
    """Return each cell of `column` followed by `ending`. Each distinct value is formatted once."""
    encoded = column.dictionary_encode(null_encoding="encode")
    texts = encoded.dictionary.cast(pa.string())
    if column.type == pa.string():
        texts = pc.replace_substring_regex(texts, f"^({FORMULA_PATTERN})", r"'\1")
        texts = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.binary_join_element_wise(texts.fill_null(""), ending, "").take(encoded.indices)
