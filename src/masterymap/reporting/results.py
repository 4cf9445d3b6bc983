"""One assessment's result files, as the arrays that pages are made from. Rows are students."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from masterymap.paths import AssessmentPaths
from masterymap.reporting.answers import AnswerCodes, read_answer_codes, read_column
from masterymap.reporting.standards import Standard, list_standards
from masterymap.schemas.scores import RELATIVE_LABELS, ScoreSummary, read_score_summary
from masterymap.storage import FLUENCIES, STATUSES, read_json, read_prerequisites, read_qmatrix

type ReportForm = Literal["skills", "level", "points"]

RELATIVES = (None, *RELATIVE_LABELS)
NO_ESTIMATE = -1
"""Stands for a missing value among whole percents."""


@dataclass(frozen=True)
class AssessmentResults:
    """Each file is read when it is first needed."""

    paths: AssessmentPaths

    @cached_property
    def summary(self) -> ScoreSummary:
        return read_score_summary(self.paths.score_summary)

    @property
    def form(self) -> ReportForm:
        """What the score files hold: statuses, expected shares without statuses, or points alone."""
        if not self.summary.calibrated:
            return "points"
        return "skills" if self.summary.statuses_reported else "level"

    @property
    def skills_move_together(self) -> bool:
        return self.summary.calibrated and not self.summary.skills_add_value

    @cached_property
    def qmatrix(self) -> pd.DataFrame:
        return read_qmatrix(self.paths.qmatrix).loc[self.items.index]

    @cached_property
    def skills(self) -> list[str]:
        return list(self.qmatrix.columns)

    @cached_property
    def prerequisites(self) -> list[tuple[str, str]]:
        """Pairs of skill ids (before, after)."""
        return read_prerequisites(self.paths.prerequisites)

    @cached_property
    def items(self) -> pd.DataFrame:
        return pd.read_parquet(self.paths.items).set_index("item_id")

    @cached_property
    def groups(self) -> list[str]:
        return read_json(self.paths.clean_summary)["groups"]

    @cached_property
    def students(self) -> pd.DataFrame:
        """A school is in one district: without any, in the district whose id is empty."""
        students = pd.read_parquet(self.paths.students)
        if "district_id" not in students:
            return students.assign(district_id="")
        districts = students["district_id"].astype("string").groupby(students["school_id"]).transform("first")
        return students.assign(district_id=districts.fillna(""))

    @cached_property
    def untested(self) -> pd.DataFrame:
        return pd.read_parquet(self.paths.untested)

    @cached_property
    def scores(self) -> pd.DataFrame:
        scores = pd.read_parquet(self.paths.student_scores)
        if not scores["student_id"].astype(str).equals(self.students["student_id"].astype(str)):
            raise RuntimeError("`student_id` differs between scores/students and clean/students")
        fit = pd.read_parquet(self.paths.student_fit, columns=["student_id", "unusual"])
        return scores.assign(unusual=scores["student_id"].isin(fit["student_id"][fit["unusual"].eq(True)]))

    @cached_property
    def points(self) -> np.ndarray:
        return self._read_points("points")

    @cached_property
    def possible(self) -> np.ndarray:
        return self._read_points("points_possible")

    @cached_property
    def blanks(self) -> np.ndarray:
        return self._read_by_skill("blanks").astype(np.int16)

    @cached_property
    def p_mastery(self) -> np.ndarray:
        return self._read_by_skill("p_mastery").astype(np.float64)

    @cached_property
    def expected_percents(self) -> tuple[np.ndarray, ...]:
        """`expected_share`, `expected_low` and `expected_high` in whole percents, or `NO_ESTIMATE`."""
        shares = map(self._read_by_skill, ("expected_share", "expected_low", "expected_high"))
        return tuple(round_percents(values, NO_ESTIMATE) for values in shares)

    @cached_property
    def status(self) -> np.ndarray:
        """Indices into `STATUSES`."""
        return self._read_codes("status", STATUSES)

    @cached_property
    def relative(self) -> np.ndarray:
        """Indices into `RELATIVES`."""
        return self._read_codes("relative", RELATIVES)

    @cached_property
    def fluency(self) -> np.ndarray:
        """Indices into `FLUENCIES`. It is 0 where the times do not tell slow from fluent."""
        if not self.timed.any():
            return np.zeros_like(self.status)
        mastered = self.status == STATUSES.index("mastered")
        return self._read_codes("fluency", FLUENCIES) * (mastered & self.timed)

    @cached_property
    def timed(self) -> np.ndarray:
        """True for each skill on which the times tell slow from fluent."""
        skills = self.summary.skills
        return np.array([skill in skills and bool(skills[skill].fluency_separated) for skill in self.skills])

    @cached_property
    def answers(self) -> AnswerCodes:
        return read_answer_codes(self.paths, self.items, len(self.students))

    @cached_property
    def standards(self) -> list[Standard]:
        return list_standards(self.items)

    @cached_property
    def has_essay(self) -> bool:
        return bool(self.items["essay"].any())

    @cached_property
    def essay_points(self) -> tuple[np.ndarray, np.ndarray]:
        """Each student's points earned and possible on the essay."""
        return self.answers.sum_points(np.flatnonzero(self.items["essay"]))

    def _read_points(self, column: str) -> np.ndarray:
        values = self._read_by_skill(column)
        return values.astype(np.int32) if values.dtype.kind == "i" else values

    def _read_by_skill(self, column: str) -> np.ndarray:
        return self._reshape(read_column(pq.ParquetFile(self.paths.skill_scores), column).to_numpy())

    def _read_codes(self, column: str, values: tuple[str | None, ...]) -> np.ndarray:
        file = pq.ParquetFile(self.paths.skill_scores, read_dictionary=[column])
        return self._reshape(encode_texts(read_column(file, column), values))

    def _reshape(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(len(self.students), len(self.skills))


def round_percents(shares: np.ndarray, missing: int) -> np.ndarray:
    """Return `shares` as whole percents, with `missing` for NaN."""
    percents = 100 * shares.astype(float, copy=False)
    return np.nan_to_num(percents.round(out=percents), copy=False, nan=missing).astype(np.int8)


def encode_texts(texts: pa.ChunkedArray, values: tuple[str | None, ...]) -> np.ndarray:
    """Return the index into `values` of each of `texts`."""
    chunks = (
        pc.index_in(chunk.cast(pa.string()), pa.array(values)).cast(pa.int8()) for chunk in texts.chunks
    )
    return pa.chunked_array(chunks, pa.int8()).to_numpy()


def get_text_column(frame: pd.DataFrame, column: str) -> np.ndarray:
    """Return `column` of `frame` as strings, which are empty where it or a value is missing."""
    if column not in frame:
        return np.full(len(frame), "", object)
    return frame[column].astype("string").to_numpy(object, na_value="")


def factorize_texts(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's code and the sorted distinct strings. A missing value is the empty string."""
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    ranks, texts = pd.factorize(distinct.astype("string").to_numpy(object, na_value=""), sort=True)
    return ranks[codes], texts


def get_numeric_column(frame: pd.DataFrame, column: str) -> np.ndarray:
    """Return `column` of `frame` as floats, which are NaN where it or a value is missing."""
    if column not in frame:
        return np.full(len(frame), np.nan)
    return pd.to_numeric(frame[column]).to_numpy(float, na_value=np.nan)
