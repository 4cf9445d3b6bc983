"""From the mean and variance of a number of masters to a rate with its 90% interval."""

import numpy as np
from scipy.special import ndtr

from masterymap.numerics.arrays import Floats
from masterymap.scoring.estimates import COVERAGE, INTERVAL_Z
from masterymap.scoring.rates.rate_model import MIN_PREVALENCE, RateModel

MIN_RELIABILITY = 0.3


def compute_threshold_variance(model: RateModel, calibration_students: int) -> Floats:
    """For each skill, the variance in log odds that the item parameters' uncertainty adds to every rate.

    It is what the posterior variance of the prevalence has beyond that of a known test on
    `calibration_students` students. `model` has the prevalence's draws.
    """
    prevalence = model.prevalence.mean(axis=0).clip(MIN_PREVALENCE, 1 - MIN_PREVALENCE)
    binomial = prevalence * (1 - prevalence)
    reliability = 1 - (model.probability * (1 - model.probability)).mean(axis=0) / binomial
    known_test = binomial / (calibration_students * reliability.clip(MIN_RELIABILITY, 1))
    return np.maximum(model.prevalence.var(axis=0) - known_test, 0) / binomial**2


def compute_rate_interval(
    n: Floats, masters: Floats, variance: Floats, threshold_variance: Floats
) -> tuple[Floats, Floats, Floats]:
    """The rate and the ends of its interval, in whole students. NaN where nobody was tested.

    `masters` of `n` students have the `variance`, to which `threshold_variance` (in log odds) is added.
    The count is taken to have the skewness of a beta distribution from -1/2 to n + 1/2.
    """
    n = np.where(n > 0, n, np.nan)
    rate = (masters / n).clip(0, 1)
    variance = np.maximum(variance, 0) + threshold_variance * (n * rate * (1 - rate)) ** 2
    centre, relative_sd = (masters + 0.5) / (n + 1), np.sqrt(variance) / (n + 1)
    skewness = 2 * (1 - 2 * centre) * relative_sd / (centre * (1 - centre) + relative_sd**2)
    sd = np.sqrt(variance) + 1e-9
    low, high = (np.rint(masters + sd * (z + skewness * (z**2 - 1) / 6)) for z in (-INTERVAL_Z, INTERVAL_Z))

    def compute_cdf(count: Floats) -> Floats:
        """The probability of fewer masters than `count`: the Cornish-Fisher expansion above, inverted."""
        shifted = (count - 0.5 - masters) / sd + skewness / 6
        return ndtr(2 * shifted / (1 + np.sqrt(np.maximum(1 + 2 * skewness * shifted / 3, 0))))

    # Rounding to whole students widens the interval, so drop the less probable end if 90% is still inside.
    without_low = compute_cdf(high + 1) - compute_cdf(low + 1)
    without_high = compute_cdf(high) - compute_cdf(low)
    low += (without_low >= COVERAGE) & (without_low > without_high)
    high -= (without_high >= COVERAGE) & (without_high >= without_low)
    return rate, (low / n).clip(0, rate), (high / n).clip(rate, 1)
