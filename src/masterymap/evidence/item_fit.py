"""Item statistics, and item fit: observed points against the model's, by rest score and by mastery."""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtrc

from masterymap.evidence.findings import FAMILYWISE_ERROR_RATE, NotComputableError, adjust_holm
from masterymap.evidence.rest_scores import assign_quantile_bins, compute_rest_scores
from masterymap.inference.posterior import ComponentPosterior
from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Booleans, Floats, Points
from masterymap.schemas.evidence import (
    GroupScore,
    ItemCurve,
    ItemFit,
    ItemFitStatistic,
    ItemStatistic,
    ItemStatistics,
)

_MAX_BINS = 8
_MIN_BIN_STUDENTS = 30
_MIN_FLAGGED_RMSD = 0.05
_WEAK_CORRELATION = 0.1
_MIN_STUDENTS_TO_FLAG_WEAK = 100


def describe_items(design: AssessmentDesign, points: Points) -> ItemStatistics:
    """Classical statistics of `points`: each item's mean share, and its correlation with the rest score."""
    rest_scores, items = compute_rest_scores(points), {}
    for column, item in enumerate(design.items):
        rows = points[:, column] >= 0
        earned, rest = points[rows, column] / design.points[column], rest_scores[rows, column]
        varies = len(earned) > 2 and np.ptp(earned) > 0 and np.ptp(rest) > 0
        correlation = np.corrcoef(earned, rest)[0, 1] if varies else None
        items[item] = ItemStatistic(
            students=len(earned),
            share=earned.mean() if len(earned) else None,
            correlation=correlation,
            weak=len(earned) >= _MIN_STUDENTS_TO_FLAG_WEAK and (correlation or 0) < _WEAK_CORRELATION,
        )
    return ItemStatistics(items=items)


def compute_item_fit(
    points: Points, posterior: ComponentPosterior, predict_item: Callable[[int], Floats]
) -> ItemFit:
    """The fit of each item that enough students saw.

    Args:
        points: Students × items.
        posterior: Of those students.
        predict_item: Takes an item's index. Returns, for each student who saw it, the probability of each
            number of points given the student's other answers.
    """
    design, rest_scores = posterior.design, compute_rest_scores(points)
    mastery, items = design.decode_patterns(posterior.components.pattern), {}
    for column, item in enumerate(design.items):
        rows = np.flatnonzero(points[:, column] >= 0)
        if len(rows) >= 2 * _MIN_BIN_STUDENTS:
            earned = points[rows, column] / design.points[column]
            by_skills = _score_by_mastery(posterior.select(rows), earned, mastery[:, design.q[column] != 0])
            items[item] = _test_item(predict_item(column), earned, rest_scores[rows, column], by_skills)
    if not items:
        raise NotComputableError(f"No item was answered by {2 * _MIN_BIN_STUDENTS} students.")
    adjusted = adjust_holm(np.array([statistic.p for statistic in items.values()], float))
    for (item, statistic), p in zip(items.items(), adjusted, strict=True):
        flagged = p < FAMILYWISE_ERROR_RATE and statistic.rmsd >= _MIN_FLAGGED_RMSD
        items[item] = ItemFitStatistic.model_validate(dict(statistic) | {"p": p, "flagged": flagged})
    return ItemFit(items=items, students=len(points))


def _test_item(
    predicted: Floats, earned: Floats, rest_scores: Floats, by_skills: dict[str, GroupScore]
) -> ItemFitStatistic:
    """`predicted` and the bins of `rest_scores` both depend on the other answers alone. `p` is unadjusted."""
    shares = np.linspace(0, 1, predicted.shape[1])
    mean, second_moment = predicted @ shares, predicted @ shares**2
    bin_index = assign_quantile_bins(rest_scores, min(_MAX_BINS, len(earned) // _MIN_BIN_STUDENTS))
    sizes = np.bincount(bin_index)
    observed, expected = (np.bincount(bin_index, values) / sizes for values in (earned, mean))
    variance = np.maximum(np.bincount(bin_index, second_moment - mean**2), 1e-9) / sizes**2
    squared_error = (observed - expected) ** 2
    # The item's own parameters are estimated from these answers.
    statistic, df = np.nansum(squared_error / variance), max(np.count_nonzero(sizes) - 1, 1)
    percentile = 100 * (sizes.cumsum() - sizes / 2) / sizes.sum()
    return ItemFitStatistic(
        chi_square=statistic,
        df=df,
        p=chdtrc(df, statistic),
        rmsd=np.sqrt(max(np.nansum(sizes * (squared_error - variance)) / sizes.sum(), 0)),
        curve=ItemCurve(percentile=percentile, students=sizes, observed=observed, expected=expected),
        by_skills=by_skills,
    )


def _score_by_mastery(
    posterior: ComponentPosterior, earned: Floats, mastery: Booleans
) -> dict[str, GroupScore]:
    """The mean of `earned` by the item's skills mastered. `mastery` is components × those skills."""
    mastered, required = mastery.sum(axis=1), mastery.shape[1]
    groups = {
        "all": mastered == required,
        "half": (mastered < required) & (2 * mastered >= required),
        "fewer": 2 * mastered < required,
    }
    membership = posterior.compute_mean(np.column_stack(list(groups.values())))
    sizes = membership.sum(axis=0)
    shares = earned @ membership / np.where(sizes > 0, sizes, np.nan)
    return {
        name: GroupScore(students=size, share=share)
        for name, size, share in zip(groups, sizes, shares, strict=True)
    }
