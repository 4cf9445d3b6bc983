"""Converts exact scores to the integer steps of a model."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from masterymap.io.answers.cell_types import ItemInput
from masterymap.io.answers.grid import ItemCells
from masterymap.io.answers.item_scoring import TYPICAL_MAX_POINTS, ItemScoring
from masterymap.io.limits import MAX_POINTS
from masterymap.io.records import ResponseRecords
from masterymap.numerics.arrays import Booleans, Floats
from masterymap.storage import read_json

_MAX_CREDIT_STEPS = 4


class ItemScale(NamedTuple):
    """An item's number of steps and its worth."""

    step_count: int
    max_score: float


def read_item_scales(calibration: Path | None) -> dict[str, ItemScale]:
    """Return each item's scale in the frozen `calibration`, which a few students' scores do not reveal.

    The result is empty for an invalid file, which the converge stage reports.
    """
    try:
        stored = read_json(calibration) if calibration else {}
        scales = zip(
            stored["items"], stored["points"], stored.get("max_scores") or stored["points"], strict=True
        )
        return {
            item: ItemScale(int(count), float(worth))
            for item, count, worth in scales
            if 0 < count <= MAX_POINTS
        }
    except OSError, ValueError, KeyError, TypeError:
        return {}


def fill_points(
    records: ResponseRecords,
    cells: list[ItemCells],
    items: list[ItemInput],
    scorings: list[ItemScoring],
    is_weighted: Booleans,
    frozen_scales: dict[str, ItemScale],
) -> None:
    """Set `records.points` to steps, and `records.credit` if any exact score may differ from its steps.

    Args:
        records: The records to update.
        cells: Each item's cells.
        items: Each item as it was known before scoring.
        scorings: Each item's scoring.
        is_weighted: Whether each item's worth comes from an export, and so says nothing about its steps.
        frozen_scales: The result of `read_item_scales`.
    """
    scales, has_credit = [], False
    for index, (column, item, scoring) in enumerate(zip(cells, items, scorings, strict=True)):
        scale = _choose_scale(item, scoring, bool(is_weighted[index]), frozen_scales.get(item.item_id))
        if scoring.options is not None:
            scoring.scores = np.where(scoring.scores > 0, scale.max_score, 0.0)
        steps = convert_to_steps(scoring.scores / scale.max_score, scale.step_count)
        records.points[:, index] = column.look_up(steps, 0)
        has_credit |= scale.step_count != scale.max_score or bool(
            (steps != scoring.scores)[item.counts.counts > 0].any()
        )
        scales.append(scale)
    records.items["points"] = [scale.step_count for scale in scales]
    records.items["max_score"] = [float(scale.max_score) for scale in scales]
    if has_credit:
        records.credit = np.empty(records.points.shape, order="F")
        for index, (column, scoring) in enumerate(zip(cells, scorings, strict=True)):
            records.credit[:, index] = column.look_up(scoring.scores, 0)


def _choose_scale(
    item: ItemInput, scoring: ItemScoring, is_weighted: bool, frozen: ItemScale | None
) -> ItemScale:
    """An item that a user scores in whole points has a step for each. Any other has one for each level."""
    max_score = scoring.max_score
    if frozen and not scoring.is_worth_stated and max_score <= frozen.max_score:
        return frozen
    seen = np.append(scoring.scores[item.counts.counts > 0], max_score)
    level_count = len(np.unique(seen[seen > 0].round(6)))
    is_whole = (seen % 1 == 0).all() and max_score <= MAX_POINTS and not is_weighted
    if frozen and (max_score == frozen.max_score or (scoring.is_worth_stated and not is_whole)):
        return ItemScale(frozen.step_count, max_score)
    if is_whole and (item.max_score or max_score <= TYPICAL_MAX_POINTS or level_count > 2):
        return ItemScale(int(max_score), max_score)
    return ItemScale(min(level_count, _MAX_CREDIT_STEPS), max_score)


def convert_to_steps(fractions: Floats, step_count: int) -> np.ndarray:
    """Return the steps passed for each of `fractions`: the nearest, but all `step_count` only for 1.

    Any partial credit passes the first step, unless that is the only one.
    """
    partial = np.minimum(np.maximum(np.floor(fractions * step_count + 0.5), 1), step_count - 1)
    return np.select([fractions >= 1, fractions > 0], [step_count, partial], 0).astype(np.int8)
