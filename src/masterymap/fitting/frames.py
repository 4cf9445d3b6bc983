"""From tables with ids to the arrays that models take. Everything is matched by id, never by position."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from masterymap.config.fit import MAX_SKILLS
from masterymap.errors import InputError
from masterymap.fitting.calibration import Calibration
from masterymap.models.design import AssessmentDesign, ResponseMatrix
from masterymap.numerics.arrays import NOT_PRESENTED, Floats, Points
from masterymap.paths import AssessmentPaths
from masterymap.storage import read_by_student, read_json, read_prerequisites, read_qmatrix
from masterymap.text import format_name_list

# Without a table of items to say otherwise, a higher score is taken for a code such as 9 for missing.
_DEFAULT_MAX_POINTS = 4
_BATCH_SIZE = 50_000


def build_design(
    responses: pd.DataFrame,
    qmatrix: pd.DataFrame,
    points: Mapping[str, int] | None = None,
    prerequisites: Iterable[tuple[str, str]] = (),
    weights: bool = False,
) -> AssessmentDesign:
    """The test in the order of `responses`. `weights` admits the LLTM's whole numbers in the Q-matrix."""
    responses, qmatrix = _stringify_labels(responses, "responses"), _stringify_labels(qmatrix, "the Q-matrix")
    items, skills = list(responses.columns), list(qmatrix.columns)
    _require_items(items, qmatrix.index, "the Q-matrix has no row for {}. Add them, or drop those columns.")
    _require_items(qmatrix.index, items, "responses has no column for {}. Remove them from the Q-matrix.")
    if not items or not 1 <= len(skills) <= MAX_SKILLS:
        raise InputError(f"the Q-matrix needs at least one item, and from 1 to {MAX_SKILLS} skills.")
    q = _convert_to_numbers(qmatrix.loc[items], "the Q-matrix")
    allowed = np.isin(q, np.arange(-99, 100) if weights else (0, 1))
    if not allowed.all():
        rows = format_name_list(np.array(items)[~allowed.all(axis=1)])
        raise InputError(
            f"the Q-matrix must hold only {'whole numbers' if weights else '0 and 1'}: see {rows}."
        )
    if not weights and not q.any(axis=1).all():
        raise InputError(
            f"the Q-matrix gives no skill to {format_name_list(np.array(items)[~q.any(axis=1)])}. "
            "Give each one."
        )
    if points is None:
        scores = _convert_to_numbers(responses, "responses")
        max_points = np.where(scores <= _DEFAULT_MAX_POINTS, scores, 1).max(axis=0, initial=1)
    else:
        max_points = np.array([points[item] for item in items])
    pairs = list(prerequisites)
    if unknown := {skill for pair in pairs for skill in pair} - set(skills):
        raise InputError(
            f"the prerequisites name {format_name_list(sorted(unknown))}, which the Q-matrix lacks."
        )
    order = tuple((skills.index(before), skills.index(after)) for before, after in pairs)
    design = AssessmentDesign(
        tuple(items), tuple(skills), q.astype(np.int8), max_points.astype(np.int8), order
    )
    if cycle := [skills[after] for before, after in order if design.prerequisite_closure[before, after]]:
        raise InputError(f"the prerequisites of {format_name_list(cycle)} form a cycle. Remove one of them.")
    return design


def build_responses(
    design: AssessmentDesign, responses: pd.DataFrame, times: pd.DataFrame | None = None
) -> ResponseMatrix:
    responses, items = _stringify_labels(responses, "responses"), list(design.items)
    _require_items(items, responses.columns, "responses has no column for {}. Add them, empty if not given.")
    _require_items(responses.columns, items, "responses has {}, which the calibration lacks. Drop them.")
    scores = responses[items]
    batches = (
        scores.iloc[start : start + _BATCH_SIZE] for start in range(0, max(len(scores), 1), _BATCH_SIZE)
    )
    steps = np.concatenate([_convert_to_steps(design, batch) for batch in batches])
    if times is None or times.columns.empty:
        return ResponseMatrix(steps)
    times = _stringify_labels(times, "times")
    _require_items(times.columns, items, "times has {}, which responses lacks. Use the same item ids.")
    if len(responses) and not responses.index.isin(times.index).any():
        raise InputError("times and responses have no student in common. Index both by student id.")
    seconds = _convert_to_numbers(times.reindex(index=responses.index, columns=items), "times").astype(float)
    return ResponseMatrix(
        steps, np.ascontiguousarray(np.where((seconds > 0) & np.isfinite(seconds), seconds, np.nan))
    )


def load_design(paths: AssessmentPaths, weights: bool = False) -> AssessmentDesign:
    """The design of an assessment that has been cleaned. Only with `weights` are the LLTM's counts kept."""
    qmatrix = read_qmatrix(paths.qmatrix)
    items = pd.read_parquet(paths.items, columns=["item_id", "points"])
    return build_design(
        pd.DataFrame(columns=items["item_id"]),
        qmatrix if weights else qmatrix.ne(0),
        dict(zip(items["item_id"], items["points"], strict=True)),
        read_prerequisites(paths.prerequisites),
        weights,
    )


def load_responses(paths: AssessmentPaths, design: AssessmentDesign) -> tuple[pd.Index, ResponseMatrix]:
    responses = read_by_student(paths.responses)
    return responses.index, build_responses(design, responses, read_by_student(paths.times))


def load_calibration(paths: AssessmentPaths) -> Calibration | None:
    """The calibration that passed the gate, or None where there were too few students for one."""
    return Calibration.load(paths.calibration) if read_json(paths.verdict)["calibrated"] else None


def _convert_to_steps(design: AssessmentDesign, responses: pd.DataFrame) -> Points:
    scores = _convert_to_numbers(responses, "responses")
    missing = np.isnan(scores)
    impossible = ~missing & ((scores < 0) | (scores > design.points) | (scores != np.floor(scores)))
    if impossible.any():
        row, column = np.argwhere(impossible)[0]
        raise InputError(
            f"item {design.items[column]} cannot earn {scores[row, column]:g} points. "
            "Give whole points, and leave the cell empty where the item was not presented."
        )
    return design.to_steps(np.where(missing, NOT_PRESENTED, scores).astype(np.int8))


def _stringify_labels(frame: pd.DataFrame, label: str) -> pd.DataFrame:
    """`frame` with its ids as text."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{label} must be a pandas data frame, with the ids as its index.")
    for axis in (0, 1):
        labels = frame.axes[axis].astype(str)
        if labels.has_duplicates:
            raise InputError(f"{label} has {labels.duplicated().sum()} repeated ids. Give each id once.")
        frame = frame.set_axis(labels, axis=axis)
    return frame


def _require_items(expected: Iterable[str], present: Iterable[str], message: str) -> None:
    known = set(present)
    if missing_items := [item for item in expected if item not in known]:
        raise InputError(message.format(format_name_list(missing_items)))


def _convert_to_numbers(frame: pd.DataFrame, label: str) -> Floats:
    try:
        return frame.to_numpy(np.float32, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{label} must hold only numbers, with the ids as its index.") from error
