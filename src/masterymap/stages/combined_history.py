"""The combined stage that estimates each student's history and growth."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from masterymap.fitting.frames import load_calibration
from masterymap.longitudinal.growth import SkillGrowth, estimate_growth
from masterymap.longitudinal.history import estimate_history
from masterymap.longitudinal.history_inputs import Administration
from masterymap.longitudinal.pairs import AssessmentPair, list_compared_pairs
from masterymap.longitudinal.records import read_matches
from masterymap.longitudinal.scales import compare_scales
from masterymap.longitudinal.timeline import TimelineEntry, build_timeline
from masterymap.paths import CombinedPaths
from masterymap.schemas.combined import AssessmentComparison, CombinedAssessment
from masterymap.storage import write_atomically, write_json

_SHARE_COLUMNS = ("expected_share", "expected_low", "expected_high")
_LABEL_COLUMNS = ["skill", "relative"]
_STUDENTS_PER_BATCH = 25_000
_CHANGE_COLUMNS = ("change", "change_low", "change_high", "unshrunk_change")
HISTORY_SCHEMA = pa.schema(
    dict.fromkeys(("student_id", "subject", "assessment", "date", "skill"), pa.string())
    | dict.fromkeys(_SHARE_COLUMNS, pa.float64())
    | {"relative": pa.string()}
)
GROWTH_SCHEMA = pa.schema(
    dict.fromkeys(("student_id", "subject", "skill", "from_assessment", "to_assessment"), pa.string())
    | dict.fromkeys(_CHANGE_COLUMNS, pa.float64())
)


def run_combined_history(
    paths: CombinedPaths, assessments: Sequence[CombinedAssessment], threads: int = 1
) -> None:
    """Write history.parquet, growth.parquet and comparisons.json for the matched `assessments`."""
    timeline = build_timeline(assessments)
    student_ids = pq.read_table(paths.students, columns=["student_id"])["student_id"].cast(pa.string())
    students, state_tests = {}, set()
    for entry in timeline:
        matches = read_matches(paths, entry.name, ["student_index", "tested", "state_level"])
        students[entry.name] = matches["student_index"][matches["tested"]].to_numpy()
        if (matches["state_level"] != "").any():
            state_tests.add(entry.name)

    with _open_parquet_writer(paths.history, HISTORY_SCHEMA) as writer:
        for series in dict.fromkeys(entry.series for entry in timeline):
            entries = [entry for entry in timeline if entry.series == series]
            administrations = (_read_administration(entry, students, len(entries) == 1) for entry in entries)
            histories = estimate_history(administrations, threads)
            for entry, history in zip(entries, histories, strict=True):
                date = entry.assessment.date.isoformat() if entry.assessment.date else None
                constants = {"subject": entry.subject, "assessment": entry.name, "date": date}
                for start in range(0, len(students[entry.name]), _STUDENTS_PER_BATCH):
                    rows = slice(start, start + _STUDENTS_PER_BATCH)
                    values = {name: getattr(history, name)[rows] for name in (*_SHARE_COLUMNS, "relative")}
                    ids = student_ids.take(students[entry.name][rows])
                    writer.write_table(
                        _build_long_table(HISTORY_SCHEMA, ids, history.skills, constants, values)
                    )

    comparisons = []
    with _open_parquet_writer(paths.growth, GROWTH_SCHEMA) as writer:
        for pair in list_compared_pairs(timeline, students, state_tests):
            growth = None
            if compare_scales(pair.earlier.scale, pair.later.scale) is None:
                earlier, later = (
                    _read_administration(entry, students) for entry in (pair.earlier, pair.later)
                )
                growth = estimate_growth(earlier, later, threads)
                writer.write_table(_build_growth_table(pair, growth, student_ids))
            comparisons.append(_describe_comparison(pair, growth))
    write_json(comparisons, paths.comparisons)


def _read_administration(
    entry: TimelineEntry, students: Mapping[str, np.ndarray], is_alone: bool = False
) -> Administration:
    """If `is_alone` in its series, its history is its own scores, which need no calibration or responses."""
    paths = entry.assessment.paths
    return Administration(
        name=entry.name,
        date=entry.assessment.date,
        calibration=None if is_alone else load_calibration(paths),
        responses=pd.read_parquet(paths.responses, columns=["student_id"] if is_alone else None),
        skills=pd.read_parquet(
            paths.skill_scores, columns=[*_SHARE_COLUMNS, *_LABEL_COLUMNS], read_dictionary=_LABEL_COLUMNS
        ),
        student_index=students[entry.name],
        blanks=None if is_alone else pd.read_parquet(paths.blanks),
    )


def _build_growth_table(pair: AssessmentPair, growth: SkillGrowth, student_ids: pa.ChunkedArray) -> pa.Table:
    """Keep the students for whom the pair is consecutive, and the skills that were tested both times."""
    rows = np.flatnonzero(np.isin(growth.student_index, pair.students))
    constants = {
        "subject": pair.later.subject,
        "from_assessment": pair.earlier.name,
        "to_assessment": pair.later.name,
    }
    values = {column: getattr(growth, column)[rows] for column in _CHANGE_COLUMNS}
    ids = student_ids.take(growth.student_index[rows])
    table = _build_long_table(GROWTH_SCHEMA, ids, growth.skills, constants, values)
    return table.filter(table["change"].is_valid())


def _build_long_table(
    schema: pa.Schema,
    student_ids: pa.ChunkedArray,
    skills: Sequence[str],
    constants: Mapping[str, str | None],
    values: Mapping[str, np.ndarray],
) -> pa.Table:
    """Return a row for each student and skill, from `values` of shape students × skills."""
    student_rows, skill_rows = np.divmod(np.arange(len(student_ids) * len(skills)), len(skills))
    columns = {"student_id": student_ids.take(student_rows), "skill": pa.array(skills).take(skill_rows)}
    for name, constant in constants.items():
        columns[name] = pa.repeat(pa.scalar(constant, pa.string()), len(student_rows))
    for name, matrix in values.items():
        columns[name] = pa.array(matrix.ravel(), schema.field(name).type, from_pandas=True)
    return pa.table(columns, schema)


def _describe_comparison(pair: AssessmentPair, growth: SkillGrowth | None) -> AssessmentComparison:
    mismatch = compare_scales(pair.earlier.scale, pair.later.scale)
    shared_errors = zip(growth.skills, growth.mean_change_sd, strict=True) if growth else ()
    return AssessmentComparison(
        subject=pair.later.subject,
        from_assessment=pair.earlier.name,
        to_assessment=pair.later.name,
        student_count=len(pair.students),
        mismatch=mismatch.kind if mismatch else None,
        reason=mismatch.reason if mismatch else None,
        mean_change_sd={skill: float(error) for skill, error in shared_errors if np.isfinite(error)},
    )


@contextmanager
def _open_parquet_writer(path: Path, schema: pa.Schema) -> Iterator[pq.ParquetWriter]:
    repeated = [field.name for field in schema if field.type == pa.string() and field.name != "student_id"]
    with (
        write_atomically(path) as temporary_path,
        pq.ParquetWriter(temporary_path, schema, use_dictionary=repeated) as writer,
    ):
        yield writer
