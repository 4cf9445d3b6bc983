"""Scores that compare students who saw different items."""

import numpy as np

from masterymap.numerics.arrays import Floats, Integers, Points, Singles


def center_points(points: Points) -> Singles:
    """`points` minus each item's mean, and 0 where the item was not presented."""
    presented = points >= 0
    means = np.maximum(points, 0).sum(axis=0) / np.maximum(presented.sum(axis=0), 1)
    return np.where(presented, points - means.astype(np.float32), np.float32(0))


def compute_rest_scores(points: Points) -> Floats:
    """Students × items: the mean of the centered `points` on the student's other items."""
    centered = center_points(points).astype(float)
    other_counts = np.maximum((points >= 0).sum(axis=1) - 1, 1)
    # Rounding keeps equal rest scores equal, whatever the order of summation.
    return np.round((centered.sum(axis=1, keepdims=True) - centered) / other_counts[:, None], 5)


def assign_quantile_bins(scores: Floats, bin_count: int) -> Integers:
    """The bin of each of `scores`, from 0, among at most `bin_count` of similar size. Ties share a bin."""
    edges = np.unique(np.quantile(scores, np.arange(1, bin_count) / bin_count, method="lower"))
    return np.searchsorted(edges[edges < scores.max()], scores)
