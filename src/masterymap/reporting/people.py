"""Students as plain values: a page costs too little to pay for a data frame."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from masterymap.reporting.answers import round_points
from masterymap.reporting.layout import memoize
from masterymap.reporting.names import build_private_filename, build_sort_key, fold_text
from masterymap.reporting.next_steps import choose_next_steps
from masterymap.reporting.rates import compute_wilson_interval
from masterymap.reporting.results import AssessmentResults, get_numeric_column, get_text_column
from masterymap.reporting.schools import ReportSchool
from masterymap.reporting.tutoring import is_owed_tutoring
from masterymap.storage import FLUENCIES, STATUSES

# From this share of blank questions, the total says too little for a range or for advice by level.
_MANY_BLANKS_SHARE = 0.1
_MIN_MANY_BLANKS = 2


class ReportStudent(NamedTuple):
    row: int
    id: str
    local_id: str
    file: str
    name: str
    """Empty where the export has no names."""
    last_name: str
    class_id: str
    teacher: str
    state_level: str
    scale_score: int | None
    raw_score: int | None
    raw_possible: int | None
    essay: float | None
    essay_possible: float | None
    points: float
    possible: float
    points_low: float
    points_high: float
    percentile: int | None
    percentile_low: int | None
    percentile_high: int | None
    blanks: int
    many_blanks: bool
    """The pages then give no range for the total."""
    question_count: int
    rapid_guesses: int
    """0 unless the student is flagged for rapid guessing."""
    ability: float
    """What orders students: `theta`, or without a calibration the share of points."""
    band: int
    """0 to 3: the quarter of the calibration group, or without a calibration that of the points possible."""
    next_skill: int | None
    unsure: bool
    """The student may have `next_skill` already."""
    mastered_bits: int
    """Bit `k` is set where skill `k` is mastered and is a prerequisite of some skill."""
    slow_skill: int
    """The first skill that is mastered slowly, where `next_step` is `next_practice`."""
    next_step: str
    """The key of the phrase that says what to do next."""
    help: str
    """Chooses the questions to ask the teacher, so that they agree with `next_step`."""
    unusual: bool
    label: str
    """The name, with the id where another student of the school has the same name."""

    @property
    def owed_tutoring(self) -> bool:
        return is_owed_tutoring(self.state_level)


class StudentColumns(dict[str, Any]):
    """Each field of `students` as a list, which is built when it is first read."""

    def __init__(self, students: list[ReportStudent], **columns: Any) -> None:
        super().__init__(columns)
        self._students = students

    def __missing__(self, field: str) -> list[Any]:
        self[field] = column = list(map(attrgetter(field), self._students))
        return column


def iterate_school_students(
    results: AssessmentResults, schools: list[ReportSchool]
) -> Iterator[list[ReportStudent]]:
    """Yield the students of each of `schools`, by class and then by name."""
    columns = _build_student_columns(results, np.concatenate([school.rows for school in schools]))
    ordered = [columns[field] for field in ReportStudent._fields[:-1]]
    get_class_key, fold_name, start = cache(build_sort_key), memoize(fold_text), 0

    def get_sort_key(student: ReportStudent) -> tuple[Any, ...]:
        return (
            get_class_key(student.class_id),
            fold_name(student.last_name),
            fold_name(student.name),
            len(student.id),
        )

    for school in schools:
        own = slice(start, start := start + len(school.rows))
        names, ids = columns["name"][own].tolist(), columns["id"][own].tolist()
        name_counts = Counter(names)
        labels = [
            f"Student {student_id}"
            if not name
            else f"{name} ({student_id})"
            if name_counts[name] > 1
            else name
            for name, student_id in zip(names, ids, strict=True)
        ]
        rows = zip(*(column[own].tolist() for column in ordered), labels, strict=True)
        yield sorted(map(ReportStudent._make, rows), key=get_sort_key)


def _build_student_columns(results: AssessmentResults, rows: np.ndarray) -> dict[str, np.ndarray]:
    students, scores = results.students.iloc[rows], results.scores.iloc[rows]
    texts = {
        name: get_text_column(students, name)
        for name in ("local_id", "last_name", "class_id", "teacher", "state_level")
    }
    ids, first_names = get_text_column(students, "student_id"), get_text_column(students, "first_name")
    names = [f"{first} {last}".strip() for first, last in zip(first_names, texts["last_name"], strict=True)]
    blanks = get_numeric_column(scores, "blanks")
    question_count = np.count_nonzero(results.answers.codes[rows], axis=1)
    many_blanks = blanks >= np.maximum(_MANY_BLANKS_SHARE * question_count, _MIN_MANY_BLANKS)
    totals = _build_total_columns(results, scores, many_blanks)
    next_skill = pd.Index(results.skills).get_indexer(get_text_column(scores, "next_skill"))
    has_next = next_skill >= 0
    next_step, help_kind = choose_next_steps(
        results, rows, has_next, many_blanks, texts["state_level"], totals["band"]
    )
    prerequisites = [before for before, _ in results.prerequisites]
    prerequisite_bits = np.isin(results.skills, prerequisites) << np.arange(len(results.skills))
    essay, essay_possible = (values[rows] for values in results.essay_points)
    rapid_guesses = get_numeric_column(scores, "rapid_guesses") * get_numeric_column(scores, "rapid_guessing")
    return {
        "row": rows,
        "id": ids,
        "file": np.array(list(map(build_private_filename, ids)), object),
        "name": np.array(names, object),
        **texts,
        **{
            name: _to_printed(get_numeric_column(students, name))
            for name in ("scale_score", "raw_score", "raw_possible")
        },
        "essay": _to_printed(np.where(essay_possible > 0, essay, np.nan)),
        "essay_possible": _to_printed(np.where(essay_possible > 0, essay_possible, np.nan)),
        **totals,
        "blanks": blanks.astype(int),
        "many_blanks": many_blanks,
        "question_count": question_count,
        "rapid_guesses": np.nan_to_num(rapid_guesses).astype(int),
        "next_skill": np.where(has_next, next_skill, np.array(None)),
        "unsure": has_next & (results.status[rows, next_skill] != STATUSES.index("not_yet")),
        "mastered_bits": (results.status[rows] == STATUSES.index("mastered")) @ prerequisite_bits,
        "slow_skill": (results.fluency[rows] == FLUENCIES.index("slow")).argmax(axis=1),
        "next_step": next_step,
        "help": help_kind,
        "unusual": scores["unusual"].to_numpy(bool),
    }


def _build_total_columns(
    results: AssessmentResults, scores: pd.DataFrame, many_blanks: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the whole test's points and percentile, each with its range."""
    points, possible = get_numeric_column(scores, "points"), get_numeric_column(scores, "points_possible")
    share = points / np.where(possible > 0, possible, 1)
    percentile, percentile_low, percentile_high = (
        np.clip(get_numeric_column(scores, name), 1, 99).round()
        for name in ("percentile", "percentile_low", "percentile_high")
    )
    # The scores have a range only where one ability explains the answers.
    wilson_low, wilson_high = (
        possible * end for end in compute_wilson_interval(share, np.maximum(possible, 1))
    )
    low, high = get_numeric_column(scores, "points_low"), get_numeric_column(scores, "points_high")
    ranges = {
        # The expected score is shrunk toward the mean, but a reader expects its range to hold the score.
        "points_low": np.minimum(np.where(np.isnan(low), wilson_low, low).round(), points),
        "points_high": np.clip(np.where(np.isnan(high), wilson_high, high).round(), points, possible),
        "percentile_low": np.where(many_blanks, np.nan, percentile_low),
        "percentile_high": np.where(many_blanks, np.nan, percentile_high),
    }
    calibrated = results.form != "points"
    return {
        "points": _to_printed(points),
        "possible": _to_printed(possible),
        "percentile": _to_printed(percentile),
        **{name: _to_printed(end) for name, end in ranges.items()},
        "ability": np.nan_to_num(get_numeric_column(scores, "theta")) if calibrated else share,
        "band": np.digitize(percentile / 100 if calibrated else share, [0.25, 0.5, 0.75]),
    }


def _to_printed(values: np.ndarray) -> np.ndarray:
    """Return Python numbers as `round_points` gives them, and None for NaN."""
    codes, distinct = pd.factorize(values)
    return np.array([*map(round_points, distinct.tolist()), None], object)[codes]
