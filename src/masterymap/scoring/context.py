"""What is known of an assessment beyond its responses and its calibration."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Booleans
from masterymap.scoring.raw_scores import ItemCredit


class ScoringContext(NamedTuple):
    blanks: Booleans | None = None
    """Students × items: presented and left unanswered. The responses hold these as 0."""
    credit: ItemCredit | None = None
    identified: Booleans | None = None
    """For each skill, whether the Q-matrix identifies it."""
    is_calibration_group: bool = False


NO_CONTEXT = ScoringContext()


def build_scoring_context(
    design: AssessmentDesign,
    items: pd.DataFrame,
    blanks: pd.DataFrame,
    credit: pd.DataFrame,
    unidentified_skills: Collection[str] = (),
    is_calibration_group: bool = False,
) -> ScoringContext:
    """The context from the clean stage's tables.

    Args:
        design: The assessment.
        items: Indexed by item id, with `max_score` where `credit` has columns.
        blanks: Students × items, or without columns where nothing was left blank.
        credit: Students × the items whose exact score is not their number of passed steps.
        unidentified_skills: Those that the Q-matrix does not identify.
        is_calibration_group: Whether the calibration was fitted to these students.
    """
    item_ids, item_credit = pd.Index(design.items), None
    if not credit.columns.empty:
        max_scores = items.loc[item_ids, "max_score"].to_numpy(float)
        scores = credit.to_numpy(float, na_value=np.nan)
        item_credit = ItemCredit(max_scores, item_ids.get_indexer(credit.columns), scores)
    return ScoringContext(
        blanks=None if blanks.columns.empty else blanks[item_ids].to_numpy(bool),
        credit=item_credit,
        identified=np.array([skill not in unidentified_skills for skill in design.skills]),
        is_calibration_group=is_calibration_group,
    )
