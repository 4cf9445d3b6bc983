"""The state's own numbers for a unit: its performance levels, scale scores and the essay."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from masterymap.reporting.answers import round_points
from masterymap.reporting.rates import RatioColumn
from masterymap.reporting.results import AssessmentResults, get_numeric_column, get_text_column
from masterymap.storage import STATE_LEVELS

_LEVEL_HEADINGS = ("Approaches or above", "Meets or above", "Masters")


class StateColumn(NamedTuple):
    key: str
    """`approaches`, `meets`, `masters`, `scale_score` or `essay`."""
    heading: str
    ratio: RatioColumn
    decimals: int | None = None
    """The decimals of a mean. None for a rate."""


def list_state_columns(results: AssessmentResults) -> list[StateColumn]:
    """Return the figures that the export has. The levels are cumulative, as the state reports them."""
    columns = []
    levels = pd.Index(STATE_LEVELS).get_indexer(get_text_column(results.students, "state_level"))
    if (levels >= 0).any():
        for index, heading in enumerate(_LEVEL_HEADINGS, 1):
            ratio = RatioColumn.from_arrays("rate", levels >= index, levels >= 0)
            columns.append(StateColumn(STATE_LEVELS[index], heading, ratio))
    scale_scores = get_numeric_column(results.students, "scale_score")
    if (has_score := ~np.isnan(scale_scores)).any():
        ratio = RatioColumn.from_arrays("mean", np.nan_to_num(scale_scores), has_score)
        columns.append(StateColumn("scale_score", "Average scale score", ratio, decimals=0))
    if results.has_essay and results.essay_points[1].any():
        essay, possible = results.essay_points
        ratio = RatioColumn.from_arrays("mean", essay, possible > 0)
        heading = f"Average essay score, out of {round_points(possible.max().item())}"
        columns.append(StateColumn("essay", heading, ratio, decimals=1))
    return columns
