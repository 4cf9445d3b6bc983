"""Writes records in the state's formats, for simulated districts and for tests."""

import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from masterymap.errors import InputError
from masterymap.io.records import LEFT_BLANK
from masterymap.io.state.fields import CAMPUS
from masterymap.io.state.fixed_width import SPACE, Chars, encode_texts
from masterymap.io.state.forms import STANDARD_WIDTH
from masterymap.io.state.identity import INTERIM_LETTERS
from masterymap.io.state.layouts import (
    INTERIM_YEARS,
    LAST_YEAR,
    RecordLayout,
    get_state_layout,
    parse_file_kind,
    parse_year,
)
from masterymap.io.subjects import SUBJECTS
from masterymap.numerics.arrays import Points
from masterymap.storage import STATE_LEVELS

_FIELDS = {
    "student_id": "tsds_id",
    "local_id": "local_student_id",
    "school_id": CAMPUS,
    "school_name": "campus_name",
}


@dataclass(frozen=True)
class SubjectResults:
    """One subject's results, with a row for each student."""

    items: pd.DataFrame
    """`key`, `points` and `category`; for an interim also `standard`, such as 3.4(A)."""
    points: Points
    options: Chars | None = None
    """The option chosen, or `*`. By default a wrong answer is the letter after the key."""
    score_code: Any = "S"
    language: Any = "E"
    scale_score: NDArray[np.integer] | None = None
    level: NDArray[np.integer] | None = None
    """0 (did not meet) to 3 (masters)."""
    essay: NDArray[np.integer] | None = None


class _RecordWriter:
    def __init__(self, layout: RecordLayout, students: pd.DataFrame) -> None:
        self.fields = layout.fields
        self.chars = np.full((len(students), layout.length), SPACE, dtype=np.uint8)
        self.write_field("end_of_record_period", ".")
        if "tsds_id" not in layout.fields and "local_id" not in students:
            students = students.rename(columns={"student_id": "local_id"})
        for name in students:
            self.write_field(_FIELDS.get(name, name), students[name].fillna("").astype(str).tolist())

    def write_field(self, name: str, value: Any, rows: Any = slice(None)) -> None:
        """Write one text, a text per record or a matrix to the field `name`, if the layout has it."""
        if name not in self.fields:
            return
        span = self.fields[name]
        width = span.stop - span.start
        if not (isinstance(value, np.ndarray) and value.ndim == 2):
            value = encode_texts([value] if isinstance(value, str) else list(value), width)
        if value.shape[1] > width:
            raise InputError(
                f"This layout has room for only {width} items in {name}. Simulate fewer, or a table."
            )
        value = np.broadcast_to(value, (len(self.chars), value.shape[1]))
        self.chars[rows, span.start : span.start + value.shape[1]] = value[rows]

    def write_number(self, name: str, numbers: NDArray[Any] | None, rows: Any = slice(None)) -> None:
        if name in self.fields and numbers is not None:
            powers = 10 ** np.arange(self.fields[name].stop - self.fields[name].start)[::-1]
            self.write_field(
                name,
                (np.asarray(numbers, np.int64)[:, None] // powers % 10 + ord("0")).astype(np.uint8),
                rows,
            )


def build_staar_records(
    students: pd.DataFrame, subjects: dict[str, SubjectResults], administration: str = "0526", grade: int = 3
) -> Chars:
    """Return a record for each of `students`.

    Args:
        students: Ids, names and the state's codes for groups, as text.
        subjects: The results of each subject; of one course in an end-of-course file.
        administration: The date code. One such as 1526 gives an end-of-course file.
        grade: The grade tested.
    """
    kind = parse_file_kind(administration) or "grades"
    writer = _RecordWriter(get_state_layout(kind, min(parse_year(administration), LAST_YEAR)), students)
    writer.write_field("administration_date", administration)
    writer.write_field("grade", f"{grade:02}")
    for subject, results in subjects.items():
        if kind == "eoc":
            writer.write_field("eoc_subject_code", SUBJECTS[subject].aliases[0])
        _write_results(writer, "" if kind == "eoc" else f"{subject}_", results, administration)
    return writer.chars


def build_interim_records(
    students: pd.DataFrame, subject: str, results: SubjectResults, grade: int = 3, year: int = LAST_YEAR
) -> Chars:
    """Return the records of `students` in `subject` and `grade`, in the school year ending in `year`."""
    writer = _RecordWriter(
        get_state_layout("interim", year if year in INTERIM_YEARS else LAST_YEAR), students
    )
    letter = next((letter for letter, name in INTERIM_LETTERS.items() if name == subject), None)
    code = f"{letter}{grade}" if results.language == "S" else f"{grade}{letter}"
    for name, text in {
        "administration_type": "INT",
        "window": "Window 2",
        "test_date": f"0202{year}",
        "test_code": "I" + (code if letter else SUBJECTS[subject].aliases[0]),
        "grade": f"{grade:02}",
        "attempt": "1",
    }.items():
        writer.write_field(name, text)
    _write_results(writer, "", results, "")
    responses = _encode_responses(results)
    writer.write_field(
        "item_student_responses",
        np.where(responses == ord("+"), _encode_item_string(results.items["key"]), responses),
    )
    pairs = zip(results.items["category"], results.items["standard"], strict=True)
    codes = [
        f"{grade}.{category}.{standard.replace('(', '.').replace(')', '')}" for category, standard in pairs
    ]
    writer.write_field("item_teks_15_chars_each", encode_texts(codes, STANDARD_WIDTH).reshape(1, -1))
    return writer.chars


def _write_results(writer: _RecordWriter, prefix: str, results: SubjectResults, administration: str) -> None:
    writer.write_field(f"{prefix}score_code", results.score_code)
    writer.write_field(f"{prefix}language", results.language)
    writer.write_field(f"{prefix}test_version", "S")
    scored = np.broadcast_to(np.asarray(results.score_code) == "S", len(writer.chars))
    digits = np.where(results.points < 0, SPACE, results.points + ord("0")).astype(np.uint8)
    has_key = f"{prefix}item_correct_responses" in writer.fields
    if (
        administration
        and results.items["points"].max() > 1
        and f"{prefix}points_possible" not in writer.fields
    ):
        raise InputError("Before 2023 a STAAR item is worth one point. Simulate a later year.")
    strings = {
        "item_reporting_categories": _encode_item_string(results.items["category"]),
        "item_correct_responses": _encode_item_string(results.items["key"]),
        "points_possible": _encode_item_string(results.items["points"]),
        "points_achieved": digits,
        "item_student_scores": digits,
        "item_student_responses": _encode_responses(results) if has_key else digits,
    }
    if administration.startswith(("13", "16")) and "item_student_scores" in writer.fields:
        del strings["item_student_responses"], strings["item_correct_responses"]
    for name, chars in strings.items():
        writer.write_field(prefix + name, chars, scored)
    essay = np.zeros(len(scored), dtype=int) if results.essay is None else results.essay
    writer.write_number(f"{prefix}raw_score", np.maximum(results.points, 0).sum(axis=1) + essay, scored)
    writer.write_number(f"{prefix}ecr_score", results.essay, scored)
    writer.write_number(f"{prefix}scale_score", results.scale_score, scored)
    for level, name in enumerate(STATE_LEVELS[1:], 1):
        writer.write_number(prefix + name, None if results.level is None else results.level >= level, scored)


def _encode_item_string(values: pd.Series) -> Chars:
    return encode_texts([str(value) for value in values], 1).reshape(1, -1)


def _encode_responses(results: SubjectResults) -> Chars:
    points, keys = results.points, _encode_item_string(results.items["key"])
    wrong = np.where(keys == ord("D"), ord("A"), keys + 1).astype(np.uint8)
    if results.options is not None:
        usable = (results.options != keys) & (results.options >= LEFT_BLANK)
        wrong = np.where(usable, results.options, wrong)
    responses = np.where(points > 0, np.uint8(ord("P")), wrong)
    responses[points == results.items["points"].to_numpy()] = ord("+")
    responses[points < 0] = SPACE
    return responses


def write_records(blocks: Iterable[Chars], path: Path) -> None:
    """Write `blocks` to `path` with CRLF line endings, zipped if its suffix is .zip."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix.lower() != ".zip":
        with path.open("wb") as file:
            _write_blocks(blocks, file)
        return
    # An entry made from a name alone is dated 1980, so the same records give the same bytes.
    entry = zipfile.ZipInfo(path.with_suffix(".txt").name)
    entry.compress_type = zipfile.ZIP_DEFLATED
    with zipfile.ZipFile(path, "w") as archive, archive.open(entry, "w", force_zip64=True) as member:
        _write_blocks(blocks, member)


def _write_blocks(blocks: Iterable[Chars], file: IO[bytes]) -> None:
    for block in blocks:
        for start in range(0, len(block), 4096):
            part = block[start : start + 4096]
            ending = np.broadcast_to(np.frombuffer(b"\r\n", np.uint8), (len(part), 2))
            file.write(np.concatenate([part, ending], axis=1).tobytes())
