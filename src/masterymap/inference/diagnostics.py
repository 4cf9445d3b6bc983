"""Rank-normalised split R-hat, and bulk and tail effective sample size (Vehtari and others, 2021)."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from masterymap.numerics.arrays import Booleans, Floats, Integers
from masterymap.numerics.jit import map_in_threads, njit_inline, njit_without_refcounts

_MIN_DRAWS = 4
_TAIL_PROBABILITIES = (0.05, 0.95)
_BATCH_SIZE = 32
"""Parameters that are diagnosed together."""


class ConvergenceDiagnostics(NamedTuple):
    """An entry per parameter. NaN, as for a chain that never moved, fails every comparison."""

    rhat: Floats
    ess_bulk: Floats
    ess_tail: Floats

    @property
    def ess(self) -> Floats:
        return np.minimum(self.ess_bulk, self.ess_tail)

    def check_thresholds(self, max_rhat: float, min_ess: float) -> Booleans:
        return (self.rhat <= max_rhat) & (self.ess >= min_ess)

    def compute_required_ratio(self, max_rhat: float, min_ess: float) -> Floats:
        """About how many times the present draws each parameter needs. Both gaps close in proportion."""
        with np.errstate(divide="ignore"):
            ratio = np.maximum((self.rhat - 1) / (max_rhat - 1), min_ess / self.ess)
        return np.where(np.isnan(ratio), np.inf, ratio)


def screen_slow_parameters(draws: Floats, count: int) -> Integers:
    """The parameters most likely to fail, found quickly: those whose level or tails vary most by segment."""
    chains, length, size = draws.shape
    segments = draws[:, length % 8 :].reshape(chains * 8, -1, size)
    low, high = np.quantile(draws[:, :: 1 + length // 250], [0.05, 0.95], axis=(0, 1))
    indexes = []
    for feature in (segments, segments <= low, segments >= high):
        means = feature.mean(axis=1)
        halves = means.reshape(chains * 2, 4, size).mean(axis=1)
        total_variance = feature.var(axis=(0, 1)) + 1e-300
        indexes += [
            np.argsort(-part.var(axis=0) / total_variance, kind="stable")[:count] for part in (means, halves)
        ]
    return np.unique(indexes)


def compute_diagnostics(draws: Floats, threads: int = 1) -> ConvergenceDiagnostics:
    """The diagnostics of chains × draws × parameters, as ArviZ defines them."""
    results = np.full((len(ConvergenceDiagnostics._fields), draws.shape[2]), np.nan)
    if draws.shape[1] < _MIN_DRAWS:
        return ConvergenceDiagnostics(*results)
    count = draws.shape[0] * (draws.shape[1] // 2 * 2)
    # Blom's score of each whole and half rank, since tied draws share their mean rank.
    normal_scores = ndtri((np.arange(2, 2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4))

    def diagnose_batch(start: int) -> None:
        batch = slice(start, start + _BATCH_SIZE)
        results[:, batch] = _diagnose_parameters(np.moveaxis(draws[:, :, batch], 2, 0), normal_scores)

    map_in_threads(diagnose_batch, range(0, draws.shape[2], _BATCH_SIZE), threads)
    results[:, np.isnan(draws).any(axis=(0, 1))] = np.nan
    return ConvergenceDiagnostics(*results)


@np.errstate(invalid="ignore", divide="ignore")
def _diagnose_parameters(draws: Floats, normal_scores: Floats) -> ConvergenceDiagnostics:
    """`draws` is parameters × chains × draws."""
    half = draws.shape[2] // 2
    halves = np.ascontiguousarray(np.concatenate([draws[:, :, :half], draws[:, :, -half:]], axis=1), float)
    bulk = _normalize_ranks(halves, normal_scores)
    folded = _normalize_ranks(np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True)), normal_scores)
    bulk_rhat, folded_rhat = _compute_rhat(bulk), _compute_rhat(folded)
    low, high = np.quantile(draws, _TAIL_PROBABILITIES, axis=(1, 2), keepdims=True)
    return ConvergenceDiagnostics(
        rhat=np.where(folded_rhat > bulk_rhat, folded_rhat, bulk_rhat),
        ess_bulk=_compute_ess(bulk),
        ess_tail=np.minimum(_compute_ess(halves <= low), _compute_ess(halves <= high)),
    )


def _normalize_ranks(chains: Floats, normal_scores: Floats) -> Floats:
    values = chains.reshape(len(chains), -1)
    normalized = np.empty_like(values)
    _fill_rank_scores(values, np.argsort(values), normal_scores, normalized)
    return normalized.reshape(chains.shape)


@njit_without_refcounts
def _fill_rank_scores(values: Floats, order: Integers, normal_scores: Floats, normalized: Floats) -> None:
    for row in range(len(values)):
        first, indexes = 0, order[row]
        for last in range(len(indexes)):
            if last + 1 == len(indexes) or values[row, indexes[last + 1]] != values[row, indexes[last]]:
                for rank in range(first, last + 1):
                    normalized[row, indexes[rank]] = normal_scores[first + last]
                first = last + 1


def _compute_rhat(chains: Floats) -> Floats:
    between, within = chains.mean(axis=2).var(axis=1, ddof=1), chains.var(axis=2, ddof=1).mean(axis=1)
    return np.sqrt(between / within + 1 - 1 / chains.shape[2])


def _compute_ess(chains: Floats | Booleans) -> Floats:
    means, count = chains.mean(axis=2), chains[0].size
    times = np.empty(len(chains))
    _fill_autocorrelation_times(chains - means[:, :, None], means.var(axis=1, ddof=1), times)
    is_constant = (chains == chains[:, :1, :1]).all(axis=(1, 2))
    return np.where(is_constant, count, count / np.maximum(times, 1 / math.log10(count)))


@njit_inline
def _compute_autocovariance(centered: Floats, lag: int) -> float:
    total = 0.0
    for chain in range(len(centered)):
        earlier, later = centered[chain], centered[chain, lag:]
        for draw in range(len(later)):
            total += earlier[draw] * later[draw]
    return total / centered.size


@njit_without_refcounts
def _fill_autocorrelation_times(centered: Floats, between_variances: Floats, times: Floats) -> None:
    """By Geyer's initial monotone sequence. It ends after few lags, so direct sums are faster than an FFT."""
    length = centered.shape[2]
    for parameter in range(len(centered)):
        variance = _compute_autocovariance(centered[parameter], 0)
        within, pooled = variance * length / (length - 1), variance + between_variances[parameter]
        total, least_pair, even = 0.0, math.inf, 1.0
        for lag in range(0, length, 2):
            if lag:
                even = 1 - (within - _compute_autocovariance(centered[parameter], lag)) / pooled
            pair = even + 1 - (within - _compute_autocovariance(centered[parameter], lag + 1)) / pooled
            if not pair > 0 or lag + 4 >= length:
                times[parameter] = 2 * total - 1 + (even if even > 0 or pair >= 0 else 0.0)
                break
            least_pair = min(least_pair, pair)
            total += least_pair
