"""Exact item scores, where credit is fractional or an item's worth is not its number of steps."""

import pandas as pd

from masterymap.paths import AssessmentPaths
from masterymap.storage import read_by_student


def read_item_scores(paths: AssessmentPaths) -> pd.DataFrame:
    """Return the exact scores of the assessment at `paths`: students × items, NaN where not presented."""
    scores = read_by_student(paths.responses).astype("float64")
    credit = read_by_student(paths.credit)
    scores[credit.columns] = credit
    return scores
