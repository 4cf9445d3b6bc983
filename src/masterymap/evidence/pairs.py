"""Local dependence: each item pair's observed correlation against the model's, and their SRMSR."""

import numpy as np

from masterymap.evidence.components import compute_item_moments
from masterymap.evidence.findings import (
    FAMILYWISE_ERROR_RATE,
    NotComputableError,
    adjust_holm,
    compute_two_sided_p,
)
from masterymap.evidence.rest_scores import center_points
from masterymap.models.base import MixtureComponents
from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Floats, Integers, Points
from masterymap.schemas.evidence import FlaggedPair, ItemPairs

MIN_PAIR_STUDENTS = 50
"""A pair of items is tested only if this many students saw both."""
_MIN_RESIDUAL = 0.1
_MIN_HUB_PAIRS = 3
_MAX_LISTED_PAIRS = 50


def check_item_pairs(design: AssessmentDesign, points: Points, components: MixtureComponents) -> ItemPairs:
    """The pairs whose correlation in `points` differs from that of the model, `components`."""
    observed, variance, pair_counts = _compute_observed_correlations(points)
    expected, unexplained = compute_expected_correlations(design, components)
    testable = np.isfinite(observed + expected) & (pair_counts >= MIN_PAIR_STUDENTS)
    first, second = np.nonzero(np.triu(testable, 1))
    if not len(first):
        raise NotComputableError(
            f"No two items that vary were both answered by {MIN_PAIR_STUDENTS} students."
        )
    observed, expected, variance, pair_counts = (
        table[first, second] for table in (observed, expected, variance, pair_counts)
    )
    residual = observed - expected
    # Rare answers can make the estimated variance far too small, so normal theory's is its lower bound.
    z = residual / np.sqrt(np.maximum(variance, (1 - expected**2) ** 2) / pair_counts)
    adjusted = adjust_holm(compute_two_sided_p(z))
    # The residual correlation given the skills, as Yen's Q3 measures it.
    partial = residual / np.sqrt(unexplained[first] * unexplained[second])
    dependent = np.flatnonzero((adjusted < FAMILYWISE_ERROR_RATE) & (np.abs(partial) >= _MIN_RESIDUAL))
    dependent = dependent[np.argsort(-np.abs(partial[dependent]), kind="stable")]
    hubs, flagged = _extract_hubs(np.column_stack([first, second]), dependent, partial)
    return ItemPairs(
        srmsr=np.sqrt(np.mean(residual**2)),
        srmsr_by_chance=np.sqrt(np.mean((1 - expected**2) ** 2 / pair_counts)),
        pairs=len(residual),
        hubs={design.items[item]: [design.items[other] for other in others] for item, others in hubs.items()},
        flagged=len(flagged),
        flags=[
            FlaggedPair(
                items=(design.items[first[pair]], design.items[second[pair]]),
                observed=observed[pair],
                expected=expected[pair],
                residual=partial[pair],
                z=z[pair],
                p=adjusted[pair],
            )
            for pair in flagged[:_MAX_LISTED_PAIRS]
        ],
    )


def _extract_hubs(
    pair_items: Integers, pairs: Integers, residual: Floats
) -> tuple[dict[int, list[int]], Integers]:
    """Items that are in several of `pairs`, each with its partners, and the remaining pairs.

    One wrong Q-matrix row affects many pairs, so such an item is reported once. `pairs` is in descending
    order of `residual`. A hub's first pair remains a pair if its residual is far above the next.
    """
    hubs: dict[int, list[int]] = {}
    while len(pairs) and (counts := np.bincount(pair_items[pairs].ravel())).max() >= _MIN_HUB_PAIRS:
        item = int(counts.argmax())
        own = pairs[(pair_items[pairs] == item).any(axis=1)]
        own = own[int(abs(residual[own[0]]) - abs(residual[own[1]]) >= _MIN_RESIDUAL) :]
        hubs[item] = (pair_items[own].sum(axis=1) - item).tolist()
        pairs = pairs[~np.isin(pairs, own)]
    return hubs, pairs


def compute_expected_correlations(
    design: AssessmentDesign, components: MixtureComponents
) -> tuple[Floats, Floats]:
    """Items × items under `components`, and the share of each item's variance that lies within components."""
    mean, variance = compute_item_moments(design, components.probabilities)
    centered, within = mean - (mean @ components.prior)[:, None], variance @ components.prior
    covariance = (centered * components.prior) @ centered.T + np.diag(within)
    sd = np.sqrt(np.diag(covariance))
    return covariance / np.outer(sd, sd), within / sd**2


def _compute_observed_correlations(points: Points) -> tuple[Floats, Floats, Floats]:
    """Among the n students who saw both items: the correlation, n times its variance, and n."""
    centered, presented = center_points(points).astype(float), (points >= 0).astype(float)
    square = centered**2
    pair_counts = presented.T @ presented
    mean = centered.T @ presented / pair_counts
    variance = square.T @ presented / pair_counts - mean**2
    variance[variance < 1e-9] = np.nan
    scale = np.sqrt(variance * variance.T)
    r = (centered.T @ centered / pair_counts - mean * mean.T) / scale
    # The delta method, from the standardized fourth moments.
    m22 = square.T @ square / pair_counts / scale**2
    m31 = (square * centered).T @ centered / pair_counts / (variance * scale)
    m40 = (square**2).T @ presented / pair_counts / variance**2
    return r, m22 - r * (m31 + m31.T) + r**2 / 4 * (m40 + m40.T + 2 * m22), pair_counts
