"""The number of masters in every unit, made consistent across the levels."""

from typing import NamedTuple

import numpy as np

from masterymap.numerics.arrays import Floats, Integers
from masterymap.numerics.jit import map_in_threads
from masterymap.scoring.rates.intervals import MIN_RELIABILITY
from masterymap.scoring.rates.pooling import HierarchyLevel, PooledCounts, RandomEffects, fit_random_effects
from masterymap.scoring.rates.rate_model import RateModel
from masterymap.scoring.rates.tree import sum_by_parent
from masterymap.scoring.rates.units import UnitHierarchies, UnitPartition

PRIOR_STANDARD_DEVIATIONS = {
    "all": (0.7, 0.35),
    "district": (0.25, 0.12),
    "school": (0.35, 0.15),
    "class": (0.25, 0.15),
    "group": (0.5, 0.15),
    "district_group": (0.15, 0.08),
    "school_group": (0.2, 0.12),
}
"""The prior's centre for how far a level's units differ, in all traits together and in each alone, in
standard deviations. `all` is the distance from the calibration group. A few dozen units outweigh it."""
_ZERO_EFFECT_PRIOR = (0.01, 0.01)


class MasterCounts(NamedTuple):
    """Units × skills."""

    masters: Floats
    variance: Floats


def count_masters(
    model: RateModel, units: UnitHierarchies, is_calibration_group: bool, threads: int
) -> list[MasterCounts]:
    """The counts of each nested level of `units`, and then of each crossed level.

    Args:
        model: The students' posteriors.
        units: The same students' units.
        is_calibration_group: Whether the calibration was fitted to these students.
        threads: The number of threads.
    """
    nested = units.nested

    def fit(
        model: RateModel, levels: list[UnitPartition], offset: RandomEffects | None, threads: int
    ) -> list[PooledCounts]:
        hierarchy = _build_hierarchy(levels, is_calibration_group)
        return fit_random_effects(model, hierarchy, levels[-1].unit, offset, threads)

    # The nested effects' total drifts in weakly measured skills. One effect for everybody does not.
    total = (model.probability * model.tested).sum(axis=0, keepdims=True)
    if not is_calibration_group:
        # Averaging shrinks a group's distance from the calibration by the test's reliability, which bounds
        # the correction. Without the bound, a barely measured skill's rate diverges to 0 or 1.
        distance = np.abs(total - model.tested.sum(axis=0) * model.prevalence.mean(axis=0))
        max_correction = distance * (1 / MIN_RELIABILITY - 1)
        pooled_total = fit(model, nested[:1], None, threads)[0].masters
        total = pooled_total.clip(total - max_correction, total + max_correction)

    pooled = fit(model, nested, None, threads)
    within = model.remove_between_covariance(_estimate_between_covariance(pooled, nested[-1].unit), threads)
    if within is not model:
        pooled = fit(within, nested, None, threads)
    counts = _sum_levels(
        _reconcile_counts(pooled[-1], nested[0].unit[nested[-1].member], total), nested, pooled
    )
    depth = [partition.level for partition in nested].index("school")

    def count_groups(levels: list[UnitPartition]) -> list[MasterCounts]:
        school, effects = nested[depth].unit[levels[-1].member], pooled[depth].effects
        groups = fit(within, levels, RandomEffects(effects.mean[school], effects.covariance[school]), 1)
        return _sum_levels(_reconcile_counts(groups[-1], school, counts[depth].masters), levels, groups)

    return counts + [
        level for levels in map_in_threads(count_groups, units.crossed, threads) for level in levels
    ]


def _build_hierarchy(levels: list[UnitPartition], is_calibration_group: bool) -> list[HierarchyLevel]:
    hierarchy, parent_unit = [], np.zeros_like(levels[0].unit)
    for partition in levels:
        # A calibration already fits its own group, so a unit that is all of that group has no effect.
        has_no_effect = is_calibration_group and len(partition.member) == 1
        prior = _ZERO_EFFECT_PRIOR if has_no_effect else PRIOR_STANDARD_DEVIATIONS[partition.level]
        hierarchy.append(HierarchyLevel(parent_unit[partition.member], *prior))
        parent_unit = partition.unit
    return hierarchy


def _estimate_between_covariance(pooled: list[PooledCounts], leaf: Integers) -> Floats:
    """The posterior mean of the covariance, over students, of the effect of each student's `leaf`."""
    effects, weights = pooled[-1].effects, np.bincount(leaf) / len(leaf)
    deviations = effects.mean - weights @ effects.mean
    uncertainty = np.tensordot(weights, effects.covariance, 1) - pooled[0].effects.covariance[0]
    return deviations.T * weights @ deviations + uncertainty


def _sum_levels(
    leaf_masters: Floats, levels: list[UnitPartition], pooled: list[PooledCounts]
) -> list[MasterCounts]:
    return [
        MasterCounts(sum_by_parent(leaf_masters, partition.unit[levels[-1].member]), level.variance)
        for partition, level in zip(levels, pooled, strict=True)
    ]


def _reconcile_counts(parts: PooledCounts, parent: Integers, totals: Floats) -> Floats:
    """The masters of `parts`, adjusted in proportion to their variance to sum to each `parent`'s `totals`."""
    variance = np.maximum(parts.variance, 1e-9)
    shortfall = (totals - sum_by_parent(parts.masters, parent)) / sum_by_parent(variance, parent)
    return parts.masters + variance * shortfall[parent]
