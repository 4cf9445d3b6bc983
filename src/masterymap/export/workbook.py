"""results.xlsx: the exported tables as sheets, written a row at a time."""

import datetime
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import xlsxwriter

from masterymap.export.files import EXPORT_FILES
from masterymap.export.tables import BATCH_ROW_COUNT, SKILL_SCHEMA, STUDENT_SCHEMA, ExportTables
from masterymap.storage import write_atomically

MAX_SHEET_ROWS = 1_048_576
# A constant, so that the same results give the same bytes.
_CREATION_TIME = datetime.datetime(2000, 1, 1, tzinfo=datetime.UTC)


def write_workbook(assessments: Iterable[ExportTables], directory: Path) -> None:
    """Write `directory`/results.xlsx. Text is stored as text, so no cell is a formula or a link."""
    with (
        write_atomically(directory / EXPORT_FILES["xlsx"][0]) as path,
        # The sheets' temporary files hold students' results, so they stay out of the system's directory.
        TemporaryDirectory(prefix=".sheets-", dir=directory) as sheets_directory,
        xlsxwriter.Workbook(
            path, {"constant_memory": True, "tmpdir": sheets_directory, "use_zip64": True}
        ) as workbook,
    ):
        workbook.set_properties({"created": _CREATION_TIME})
        students = _SheetWriter(workbook, "Students", STUDENT_SCHEMA)
        skills = _SheetWriter(workbook, "Skills", SKILL_SCHEMA)
        for tables in assessments:
            students.append_rows(tables.students.to_batches(BATCH_ROW_COUNT))
            skills.append_rows(tables.iterate_skills())


class _SheetWriter:
    """One table, which continues on a new sheet at Excel's row limit."""

    def __init__(self, workbook: xlsxwriter.Workbook, title: str, schema: pa.Schema) -> None:
        self._workbook, self._title, self._schema = workbook, title, schema
        self._sheet_count = 0
        self._add_sheet()

    def append_rows(self, batches: Iterable[pa.RecordBatch]) -> None:
        for batch in batches:
            for values in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                if self._row_index == MAX_SHEET_ROWS:
                    self._add_sheet()
                for column_index, value in enumerate(values):
                    if value is not None:
                        self._cell_writers[column_index](self._row_index, column_index, value)
                self._row_index += 1
            self._sheet.autofilter(0, 0, self._row_index - 1, len(self._schema) - 1)

    def _add_sheet(self) -> None:
        self._sheet_count += 1
        suffix = f" {self._sheet_count}" if self._sheet_count > 1 else ""
        self._sheet = sheet = self._workbook.add_worksheet(self._title + suffix)
        sheet.write_row(0, 0, self._schema.names, self._workbook.add_format({"bold": True}))
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(self._schema) - 1, 17)
        writers = {pa.string(): sheet.write_string, pa.bool_(): sheet.write_boolean}
        self._cell_writers = [writers.get(field.type, sheet.write_number) for field in self._schema]
        self._row_index = 1
