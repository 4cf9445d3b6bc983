"""A school's students and their results on every assessment, as plain values."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from masterymap.reporting.combined.assessment import AssessmentView
from masterymap.reporting.combined.site import CombinedSite
from masterymap.reporting.names import build_private_filename, build_sort_key, fold_text
from masterymap.reporting.schools import ReportSchool


class StudentResult(NamedTuple):
    """One record of one assessment."""

    student_index: int
    assessment: str
    not_tested_reason: str
    """Empty for a tested student."""
    points: float | None
    possible: float | None
    essay_points: int | None
    essay_possible: int | None
    raw_score: int | None
    raw_possible: int | None
    """The state's totals, which may count a part that the export has no item for."""
    state_level: str
    scale_score: int | None
    class_id: str
    teacher: str


class CombinedStudent(NamedTuple):
    student_index: int
    id: str
    local_id: str
    first_name: str
    last_name: str
    grade: str
    file: str
    language: str
    """The language of the handout to send home."""
    results: list[StudentResult]
    """Oldest first."""

    @property
    def name(self) -> str:
        return f"{self.first_name} {self.last_name}".strip()

    @property
    def has_result(self) -> bool:
        """A student without any result is listed, and has no handout."""
        return not all(result.not_tested_reason for result in self.results)

    @property
    def handout_path(self) -> str:
        return f"students/{self.file}-{self.language}.html" if self.has_result else ""


class ResultReader:
    """Turns rows of one assessment's matches into `StudentResult`s."""

    def __init__(self, view: AssessmentView) -> None:
        matches, results = view.matches, view.site.results
        scores = results.scores.reindex(matches.index)
        raw_scores = results.students.reindex(index=matches.index, columns=["raw_score", "raw_possible"])
        essays = pd.DataFrame(index=matches.index, columns=["points", "possible"], dtype=float)
        if results.has_essay:
            essays = pd.DataFrame(np.column_stack(results.essay_points), columns=essays.columns)
            essays = essays[essays["possible"] > 0].reindex(matches.index)
        self._columns = [
            matches["student_index"].to_numpy(),
            np.full(len(matches), view.entry.name, object),
            matches["reason"].to_numpy(object),
            *(_to_optional_numbers(scores[name]) for name in ("points", "points_possible")),
            *(_to_optional_numbers(essays[name]) for name in essays),
            *(_to_optional_numbers(raw_scores[name]) for name in raw_scores),
            matches["state_level"].to_numpy(object),
            _to_optional_numbers(matches["scale_score"]),
            *(matches[name].to_numpy(object) for name in ("class_id", "teacher")),
        ]

    def read_results(self, rows: np.ndarray) -> list[tuple]:
        """Return the fields of `StudentResult` for `rows`, as plain tuples, which pickle faster."""
        return list(zip(*(column[rows].tolist() for column in self._columns), strict=True))


class StudentReader:
    """Turns rows of students.parquet into `CombinedStudent`s."""

    def __init__(self, site: CombinedSite) -> None:
        self._table = pa.Table.from_pandas(site.students, nthreads=1).combine_chunks()
        self._table = self._table.select(["student_id", "local_id", "first_name", "last_name", "grade"])
        self._languages = np.array(site.settings.languages, object)[site.home_languages]
        self._get_grade_key, self._fold_name = cache(build_sort_key), cache(fold_text)

    def read_students(self, school: ReportSchool, results: Sequence[list[tuple]]) -> list[CombinedStudent]:
        """Return the students of `school` by grade and name, given each assessment's `results` in order."""
        indices, columns = school.rows.tolist(), self._table.take(school.rows).to_pydict()
        files = map(build_private_filename, columns["student_id"])
        by_student: dict[int, list[StudentResult]] = {index: [] for index in indices}
        for rows in results:
            for row in rows:
                by_student[row[0]].append(StudentResult._make(row))
        fields = (
            indices,
            *columns.values(),
            files,
            self._languages[school.rows].tolist(),
            by_student.values(),
        )
        return sorted(map(CombinedStudent._make, zip(*fields, strict=True)), key=self._get_sort_key)

    def _get_sort_key(self, student: CombinedStudent) -> tuple:
        names = self._fold_name(student.last_name), self._fold_name(student.first_name)
        return self._get_grade_key(student.grade), names, len(student.id), student.id


def _to_optional_numbers(column: pd.Series) -> np.ndarray:
    """Return Python numbers, integers where all are whole, with None for missing values."""
    values = column.to_numpy(float, na_value=np.nan)
    present = np.nan_to_num(values).round(2)
    numbers = present.astype(int) if (present % 1 == 0).all() else present
    return np.where(np.isnan(values), np.array(None), numbers)
