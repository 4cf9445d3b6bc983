"""The quality of one strategy's tests at each length, with Monte Carlo standard errors (`_se`)."""

import numpy as np
import pandas as pd

from masterymap.cat.administration import ABOVE_HALF, ABOVE_NOT_YET, MASTERED
from masterymap.cat.assembly.constraints import AssemblyConstraints
from masterymap.cat.cohort import Cohort
from masterymap.cat.loop import AdministrationLog
from masterymap.numerics.arrays import Floats, Integers

METRICS = (
    "theta_bias", "theta_rmse", "theta_correlation", "skill_agreement", "pattern_agreement",
    "status_agreement", "max_exposure", "overlap",
)  # fmt: skip
METRIC_COLUMNS = {
    "strategy": "str",
    "length": "int64",
    "mean_items": "float64",
    **{f"{name}{suffix}": "float64" for name in METRICS for suffix in ("", "_se")},
    "items_used": "int64",
    "violations": "int64",
}

type MonteCarloEstimate = tuple[Floats | float, Floats | float]
"""A value and its standard error, at each length."""
_UNDEFINED = (np.nan, np.nan)
_MAX_BATCH_ENTRIES = 1 << 20


def compute_metrics(
    strategy: str, log: AdministrationLog, cohort: Cohort, constraints: AssemblyConstraints
) -> pd.DataFrame:
    """A row for each length of the tests of `strategy` in `log`, which `cohort` took.

    A test that has already ended keeps its last result. `constraints` are those whose violations are counted.
    """
    student_count, max_length = log.item.shape
    students, violating = np.arange(student_count), constraints.find_violations(log.item)
    item_count = len(constraints.passage)
    # Lengths × items. The column past the last item counts the tests that have ended.
    exposure_counts = np.cumsum(
        [np.bincount(items % (item_count + 1), minlength=item_count + 1) for items in log.item.T], axis=0
    )
    exposure_counts[:, -1] = 0
    frames = []
    batch_count = min(-(-log.item.size // _MAX_BATCH_ENTRIES), max_length)
    for lengths in np.array_split(np.arange(1, max_length + 1), batch_count):
        # These arrays are lengths × students.
        item_counts = np.minimum(log.length, lengths[:, None])
        estimates = (
            *_compute_ability_metrics(log.theta[students, item_counts - 1].astype(float), cohort.theta),
            *_compute_skill_metrics(log.classifications[students, item_counts - 1], cohort),
            *_compute_exposure_metrics(exposure_counts[lengths - 1], log.item, lengths, item_counts),
        )
        values = (
            strategy,
            lengths,
            item_counts.mean(axis=1),
            *(value for estimate in estimates for value in estimate),
            np.count_nonzero(exposure_counts[lengths - 1], axis=1),
            (violating & (log.length <= lengths[:, None])).sum(axis=1),
        )
        frames.append(pd.DataFrame(dict(zip(METRIC_COLUMNS, values, strict=True))))
    return pd.concat(frames, ignore_index=True)


def _estimate_mean(values: Floats) -> MonteCarloEstimate:
    return values.mean(axis=1), values.std(axis=1, ddof=1) / np.sqrt(values.shape[1])


def _compute_ability_metrics(theta: Floats, truth: Floats) -> tuple[MonteCarloEstimate, ...]:
    error = theta - truth
    square, square_se = _estimate_mean(error**2)
    rmse = np.sqrt(square)
    rmse_se = square_se / (2 * np.where(rmse > 0, rmse, 1))
    return _estimate_mean(error), (rmse, rmse_se), _estimate_correlation(theta, truth[None])


def _estimate_correlation(left: Floats, right: Floats) -> MonteCarloEstimate:
    """The standard error is from the influence function, since short tests' estimates are not normal."""
    x, y = map(_standardize_rows, (left, right))
    correlation = np.minimum((x * y).mean(axis=1), 1.0)
    return correlation, _estimate_mean(x * y - correlation[:, None] * (x**2 + y**2) / 2)[1]


def _standardize_rows(values: Floats) -> Floats:
    """A row that is constant becomes NaN."""
    sd = values.std(axis=1, keepdims=True)
    return (values - values.mean(axis=1, keepdims=True)) / np.where(sd < 1e-6, np.nan, sd)


def _compute_skill_metrics(classifications: np.ndarray, cohort: Cohort) -> tuple[MonteCarloEstimate, ...]:
    if not classifications.shape[-1] or not cohort.tested.all():
        return _UNDEFINED, _UNDEFINED, _UNDEFINED
    differing = (classifications ^ cohort.classifications) & cohort.tested[:, None]
    skills = np.bitwise_count(cohort.tested)
    statuses = differing[..., ABOVE_NOT_YET] | differing[..., MASTERED]
    return (
        _estimate_mean(1 - np.bitwise_count(differing[..., ABOVE_HALF]) / skills),
        _estimate_mean(differing[..., ABOVE_HALF] == 0),
        _estimate_mean(1 - np.bitwise_count(statuses) / skills),
    )


def _compute_exposure_metrics(
    exposure_counts: Integers, tests: np.ndarray, lengths: Integers, item_counts: Integers
) -> tuple[MonteCarloEstimate, ...]:
    """The maximum exposure rate and the test overlap rate of `tests`, cut to each of `lengths`."""
    student_count = len(tests)
    max_rate = exposure_counts.max(axis=1) / student_count
    other_counts = np.maximum(exposure_counts - 1, 0)
    shared = np.array(
        [
            counts.take(tests[:, :length]).sum(axis=1)
            for counts, length in zip(other_counts, lengths, strict=True)
        ]
    ) / (student_count - 1)
    mean_count = item_counts.mean(axis=1, keepdims=True)
    overlap = shared.mean(axis=1, keepdims=True) / mean_count
    # Each student is in a pair on either side, hence the 2.
    overlap_se = _estimate_mean((2 * shared - overlap * item_counts) / mean_count)[1]
    return (max_rate, np.sqrt(max_rate * (1 - max_rate) / student_count)), (overlap[:, 0], overlap_se)
