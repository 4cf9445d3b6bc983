"""Files that users often give by mistake. Each message says what the file is and which one is needed."""

from masterymap.errors import InputError
from masterymap.io.headers import normalize_header
from masterymap.io.sheets.sheet import Sheet

EXPECTED_FILE_HINT = (
    "The STAAR student data file is needed: the fixed-width .txt, or its .zip, named like "
    "SF_0526_3-8_<district>_<name>_V01."
)
ALTERNATE_FILE_MESSAGE = (
    f"is a STAAR Alternate 2 file, whose items are scored in another way. {EXPECTED_FILE_HINT}"
)
_FIRST_YEAR_OF_MAY_ONLY = 2022
_EXPORT_AS_CSV = "Export its table as CSV."
_DATA_FILE_NEEDED = "The data file is needed: CSV, xlsx, or the state's .txt."
_GRADEBOOKS = {
    "Canvas": ({"student", "currentscore", "finalscore"}, "Student Analysis"),
    "Moodle": ({"lastdownloadedfromthiscourse"}, "Grades report"),
}
_UNSUPPORTED_FORMATS = {
    (b"$FL2", b"$FL3"): "is an SPSS data file. In SPSS, use File > Export > CSV Data.",
    (b"<stata_dta>",): "is a Stata data file. Save it as CSV with `export delimited`.",
    (bytes(12) + b"\xc2\xea\x81\x60", b"HEADER RECORD*"): f"is a SAS data file. {_EXPORT_AS_CSV}",
    (b"RDX2\n", b"RDX3\n", b"X\n\0\0\0"): "is an R data file. Save its table with `write.csv`.",
    (b"SQLite format 3",): f"is an SQLite database. {_EXPORT_AS_CSV}",
    (b"\0\x01\0\0Standard ",): f"is an Access database. {_EXPORT_AS_CSV}",
    (b"\x1f\x8b", b"\xfd7zXZ\0"): "is compressed with gzip or xz, as .gz and R's .rds files are. Decompress "
    "it, or export its table as CSV.",
    (b"7z\xbc\xaf", b"Rar!\x1a"): "is a 7-Zip or RAR archive. Extract the files in it.",
    (b"%PDF",): f"is a PDF. {_DATA_FILE_NEEDED}",
    (b"\x89PNG", b"\xff\xd8\xff"): f"is an image. {_DATA_FILE_NEEDED}",
    (b"<!DOCTYPE", b"<!doctype", b"<html", b"<HTML", b"<table", b"<?xml"): "is a web page or an XML "
    'document. If Excel opens it, save it there as "CSV UTF-8".',
    (b'{"', b"{\n", b"{\r", b"[{", b"[\n", b"[\r"): f"is a JSON file. {_EXPORT_AS_CSV}",
}


def reject_unsupported_format(head: bytes, name: str) -> None:
    """Raise an `InputError` if `head`, the start of file `name`, has the signature of such a format."""
    for signatures, message in _UNSUPPORTED_FORMATS.items():
        if head.removeprefix(b"\xef\xbb\xbf").startswith(signatures):
            raise InputError(message, name)


def reject_other_test(code: str, year: int, name: str) -> None:
    """Raise an `InputError` if the administration `code` of file `name` is not a STAAR test's in `year`.

    Since 2022 STAAR 3-8 is dated May. Before then, it shared March and April with TELPAS and Alternate 2.
    """
    if "telpas" in name.lower() or (year >= _FIRST_YEAR_OF_MAY_ONLY and code.startswith("03")):
        raise InputError(
            f"is a TELPAS file (dated {code}), which has no STAAR items. {EXPECTED_FILE_HINT}", name
        )
    if year >= _FIRST_YEAR_OF_MAY_ONLY and code.startswith("04"):
        raise InputError(ALTERNATE_FILE_MESSAGE, name)


def is_summary_export(name: str) -> bool:
    return "_studentdata_" in name.lower()


def build_summary_export_error(name: str) -> InputError:
    return InputError(
        f"is the reporting system's summary of scores, which has no item data. {EXPECTED_FILE_HINT}", name
    )


def reject_gradebook(sheet: Sheet) -> None:
    """Raise an `InputError` if `sheet` is a course's gradebook, whose columns would pass for items."""
    names = set(map(normalize_header, sheet.header))
    for system, (signature, export) in _GRADEBOOKS.items():
        if signature <= names:
            raise InputError(
                f"is a {system} gradebook, with a column for each assignment and none for any question. "
                f"Export one quiz's {export}.",
                sheet.name,
            )


def reject_summary_export(sheet: Sheet) -> None:
    """Raise an `InputError` if `sheet` has state scores but no column for each item."""
    names = [normalize_header(name) for name in sheet.header]
    if any("itemstudentresponses" in name for name in names):
        raise InputError(
            f"is a STAAR file that has been turned into a table. {EXPECTED_FILE_HINT}", sheet.name
        )
    has_scores = any("scalescore" in name for name in names) or is_summary_export(sheet.name)
    numbered_count = sum(any(map(str.isdigit, name)) and len(name) < 14 for name in names)
    if has_scores and numbered_count < 5 and not any("item" in name or "question" in name for name in names):
        raise build_summary_export_error(sheet.name)
