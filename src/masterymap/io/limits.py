"""Size limits of inputs. Each is above real use, and is checked while reading."""

from masterymap.errors import InputError

MAX_STUDENTS = 1_000_000
MAX_ITEMS = 5_000
MAX_CELLS = 200_000_000
MAX_POINTS = 10
"""The number of steps that one item can have in a model."""
MAX_ITEM_SCORE = 100
MAX_CELL_LENGTH = 131_072
"""In characters: the field size limit of the `csv` module."""
MAX_LINE_LENGTH = 2_000_000
MAX_EMPTY_ROWS = 1_100_000
"""Above a worksheet's 1,048,576 rows, all of which Excel may write to a CSV file."""
MAX_WORKSHEET_CELLS = 25_000_000
"""Calamine allocates 32 bytes for each cell of the rectangle around a worksheet's values."""
MAX_WORKBOOK_BYTES = 1_000_000_000
"""Uncompressed."""
_MAX_OTHER_COLUMNS = 500


def check_table_size(row_count: int, column_count: int, source: str) -> None:
    """Reject a table in file `source` that is too large, whichever of its columns are items."""
    if column_count > MAX_ITEMS + _MAX_OTHER_COLUMNS:
        check_assessment_size(0, column_count, source)
    if row_count * column_count > 2 * MAX_CELLS:
        raise InputError(f"this is past the limit of {2 * MAX_CELLS:,} cells in one file. Split it.", source)


def check_assessment_size(student_count: int, item_count: int, source: str | None = None) -> None:
    """Reject a test that is too large. `source` is the file to name in the message."""
    if student_count > MAX_STUDENTS:
        limit = f"{MAX_STUDENTS:,} records of one test"
    elif item_count > MAX_ITEMS:
        limit = f"{MAX_ITEMS:,} items"
    elif student_count * item_count > MAX_CELLS:
        limit = f"{MAX_CELLS:,} cells (students × items)"
    else:
        return
    raise InputError(f"this is past the limit of {limit}. Split it into several assessments.", source)
