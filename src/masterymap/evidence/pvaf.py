"""De la Torre and Chiu's PVAF: the share of an item's variance between profiles that some skills explain."""

from collections.abc import Iterable

import numpy as np

from masterymap.inference.posterior import ComponentPosterior
from masterymap.numerics.arrays import Points


class PvafEstimator:
    """`steps` has the rows of `posterior`."""

    def __init__(self, steps: Points, posterior: ComponentPosterior) -> None:
        self._patterns, weights = posterior.sum_by_pattern()
        self._prior = np.asarray(weights.mean(axis=0), dtype=float)
        self._pass_rates = (steps == 1).T @ weights / np.maximum((steps >= 0).T @ weights, 1e-30)

    def compute_pvaf(self, step: int, skills: Iterable[int]) -> float:
        """The PVAF of column `step` of `steps` for the skill indexes `skills`."""
        mask = sum(1 << int(skill) for skill in skills)
        return self._compute_variance(step, self._patterns & mask) / self._compute_variance(
            step, self._patterns
        )

    def _compute_variance(self, step: int, keys: np.ndarray) -> float:
        """The variance of the pass rate between the groups of profiles that have equal `keys`."""
        _, group = np.unique(keys, return_inverse=True)
        centered = self._pass_rates[step] - self._pass_rates[step] @ self._prior
        group_prior = np.maximum(np.bincount(group, self._prior), 1e-30)
        return np.sum(np.bincount(group, self._prior * centered) ** 2 / group_prior)
