"""Which response times say something about fluency. The responses that go with the rest still count."""

from typing import NamedTuple

import numpy as np

from masterymap.models.design import AssessmentDesign, ResponseMatrix
from masterymap.numerics.arrays import Booleans, Floats, Integers, Singles

RAPID_FRACTION = 0.1
RAPID_SECONDS = 10.0
"""A rapid guess takes under a tenth of the item's typical time, and under ten seconds."""
PAUSE_RATIO = 10.0
"""A pause takes over ten times the item's typical time, allowing for a student who is slow throughout."""
MIN_FLAGGED_GUESSES = 3
MIN_FLAGGED_FRACTION = 0.1
"""A student is flagged from this many rapid guesses, if they are also this fraction of the timed items."""


class RapidGuessing(NamedTuple):
    """Each field has one entry for each student."""

    count: Integers  # type: ignore[assignment]
    """The number of rapid guesses."""
    timed: Integers
    """The number of presented items that have a response time."""
    flagged: Booleans


class UsableTimes(NamedTuple):
    log_times: Singles
    """Students × items, NaN where missing or excluded."""
    excluded: dict[str, int]


def filter_times(
    design: AssessmentDesign, responses: ResponseMatrix, reference: Floats | None = None
) -> UsableTimes:
    """The usable times of `responses` to `design`. `reference` has typical log times, by default medians."""
    first_steps = responses.steps[:, design.step_number == 1]
    seconds = responses.seconds if responses.seconds is not None else np.full(first_steps.shape, np.nan)
    log_times = _compute_log_times(seconds, first_steps >= 0)
    nonpositive = np.isfinite(seconds) & (first_steps >= 0) & (seconds <= 0)
    if reference is None:
        reference = compute_median_log_times(log_times)
    rapid = _find_rapid_guesses(log_times, reference, first_steps == 1)
    log_times[rapid] = np.nan
    paused = _find_pauses(log_times, reference)
    log_times[paused] = np.nan
    counts = {"zero": nonpositive, "rapid_guess": rapid, "pause": paused}
    return UsableTimes(log_times, {reason: int(marked.sum()) for reason, marked in counts.items()})


def count_rapid_guesses(seconds: Floats, points: np.ndarray) -> RapidGuessing:
    """Count each student's rapid guesses against the items' median times. It needs no model.

    `seconds` is students × items, NaN where there is no time. `points` has the same shape, and is negative
    where the item was not presented.
    """
    log_times = _compute_log_times(seconds, points >= 0)
    count = _find_rapid_guesses(log_times, compute_median_log_times(log_times), points > 0).sum(axis=1)
    timed = (~np.isnan(log_times)).sum(axis=1)
    return RapidGuessing(count, timed, count >= np.maximum(MIN_FLAGGED_GUESSES, MIN_FLAGGED_FRACTION * timed))


def _compute_log_times(seconds: Floats, presented: Booleans) -> Singles:
    log_times = np.full(seconds.shape, np.nan, dtype=np.float32)
    return np.log(seconds, out=log_times, where=np.isfinite(seconds) & presented & (seconds > 0))


def compute_median_log_times(log_times: Singles) -> Floats:
    """The median of each column of `log_times`, and 0 for an item that has no time."""
    known = (column[~np.isnan(column)] for column in log_times.T)
    return np.array([np.median(column) if len(column) else 0.0 for column in known], dtype=float)


def _find_rapid_guesses(log_times: Singles, reference: Floats, correct: Booleans) -> Booleans:
    rapid = log_times < np.minimum(reference + np.log(RAPID_FRACTION), np.log(RAPID_SECONDS))
    # Five or more such answers, three in four of them right, are a very quick student's and no guesses.
    count = rapid.sum(axis=1)
    rapid[(count >= 5) & ((rapid & correct).sum(axis=1) >= 0.75 * count)] = False
    return rapid


def _find_pauses(log_times: Singles, reference: Floats) -> Booleans:
    excess = log_times - reference.astype(np.float32)
    mean_excess = np.nansum(excess, axis=1) / np.maximum((~np.isnan(excess)).sum(axis=1), 1)
    return excess > (np.maximum(mean_excess, 0) + np.log(PAUSE_RATIO))[:, None]
