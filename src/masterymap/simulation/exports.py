"""Simulated answers as the files that a district would have."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from masterymap.io.state.fields import GROUPS
from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Points, Singles
from masterymap.simulation.administration import SimulatedOutcome
from masterymap.simulation.scenario import STATE_FORMATS, Scenario
from masterymap.simulation.staar_writer import write_records
from masterymap.simulation.state_files import (
    SimulatedStateFile,
    build_keyed_items,
    build_subject_results,
    choose_options,
)
from masterymap.simulation.table_writer import to_long, write_table

ROSTER_COLUMNS = ["student_id", "class_id", "teacher"]

_SUFFIXES = {"tsv": "tsv", "xlsx": "xlsx", "parquet": "parquet"}
_LONG_FORMATS = ("long", "adaptive")
_MAX_LONG_ROWS_PER_FILE = 2_000_000
_RECORD_BATCH_SIZE = 10_000


def write_exports(
    directory: Path,
    scenario: Scenario,
    design: AssessmentDesign,
    students: pd.DataFrame,
    outcome: SimulatedOutcome,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """Write the answers, times and items into `directory`, and return the config settings that read them."""
    kind, suffix = scenario.export_format, _SUFFIXES.get(scenario.export_format, "csv")
    settings = {"responses": f"exports/answers.{suffix}", "items": "items.csv"}
    items = pd.DataFrame({"item_id": design.items, "points": design.points})
    keyed = build_keyed_items(design, design.q.argmax(axis=1) % 9 + 1, rng)
    if kind in _LONG_FORMATS:
        settings["responses"] = _write_long(directory, design, students, outcome)
    elif kind in STATE_FORMATS:
        file = SimulatedStateFile(kind, scenario.year)
        settings |= {"responses": "exports/" + file.get_name(), "roster": "roster.csv"}
        write_records(
            _generate_record_blocks(file, students, keyed, outcome.points, rng),
            directory / settings["responses"],
        )
        write_table(students[ROSTER_COLUMNS], directory / settings["roster"])
    else:
        table = build_points_table(design, students, outcome.points)
        if kind == "options":
            items["key"] = keyed["key"].where(design.points == 1)
            settings["blanks"] = "not_presented"
            table = table.assign(
                **_build_option_columns(design, choose_options(keyed, outcome.points, rng), outcome.points)
            )
        write_table(table, directory / settings["responses"])
    write_table(items, directory / settings["items"])
    if outcome.seconds is not None and kind not in _LONG_FORMATS:
        settings["times"] = f"exports/times.{suffix}"
        write_table(build_times_table(design, students, outcome.seconds), directory / settings["times"])
    return settings


def _generate_record_blocks(
    file: SimulatedStateFile,
    students: pd.DataFrame,
    items: pd.DataFrame,
    points: Points,
    rng: np.random.Generator,
) -> Iterator[NDArray[np.uint8]]:
    options = choose_options(items, points, rng)
    for first in range(0, len(students), _RECORD_BATCH_SIZE):
        batch = slice(first, first + _RECORD_BATCH_SIZE)
        yield file.build_records(students[batch], build_subject_results(items, points[batch], options[batch]))


def _build_option_columns(
    design: AssessmentDesign, options: NDArray[np.uint8], points: Points
) -> dict[str, pd.Categorical]:
    """The columns of the one-point items. The others are not multiple choice, and keep their points."""
    characters = [chr(code) for code in range(128)]
    return {
        design.items[j]: pd.Categorical.from_codes(
            np.where(points[:, j] < 0, -1, options[:, j].astype(int)), characters
        )
        for j in np.flatnonzero(design.points == 1)
    }


def build_points_table(design: AssessmentDesign, students: pd.DataFrame, points: Points) -> pd.DataFrame:
    """Return a wide table of `students` and their `points` on the items of `design`."""
    columns = {
        item: pd.arrays.IntegerArray(column.copy(), column < 0)
        for item, column in zip(design.items, points.T, strict=True)
    }
    return pd.concat([_decode_groups(students), pd.DataFrame(columns, index=students.index)], axis=1)


def _decode_groups(students: pd.DataFrame) -> pd.DataFrame:
    """Return `students` with groups labeled as the STAAR reader labels them."""
    coded = {group: (field, labels) for group, (field, labels) in GROUPS.items() if field in students}
    decoded = {group: students[field].map(labels) for group, (field, labels) in coded.items()}
    return students.drop(columns=[field for field, _ in coded.values()]).assign(**decoded)


def build_times_table(design: AssessmentDesign, students: pd.DataFrame, seconds: Singles) -> pd.DataFrame:
    """Return a wide table of the ids of `students` and their `seconds` on the items of `design`."""
    times = pd.DataFrame(seconds.astype(float).round(2), columns=design.items, index=students.index)
    return pd.concat([students[["student_id"]], times], axis=1)


def build_qmatrix_table(design: AssessmentDesign) -> pd.DataFrame:
    """Return the Q-matrix of `design` as a table with `item_id`."""
    return pd.DataFrame(design.q, pd.Index(design.items, name="item_id"), design.skills).reset_index()


def _write_long(
    directory: Path, design: AssessmentDesign, students: pd.DataFrame, outcome: SimulatedOutcome
) -> str:
    """Write a long table, split into several files if it is large, and return its path or glob."""
    size = _MAX_LONG_ROWS_PER_FILE // len(design.items)
    is_split = len(students) > size
    for part, first in enumerate(range(0, len(students), size), 1):
        batch = slice(first, first + size)
        wide = build_points_table(design, students[batch], outcome.points[batch])
        times = (
            None
            if outcome.seconds is None
            else build_times_table(design, students[batch], outcome.seconds[batch])
        )
        name = f"answers-{part:03}.csv" if is_split else "answers.csv"
        write_table(to_long(wide, list(design.items), times), directory / "exports" / name)
    return "exports/answers-*.csv" if is_split else "exports/answers.csv"
