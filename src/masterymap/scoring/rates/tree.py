"""Nested normal random effects: a node's effect is its parent's plus a deviation of its own.

Given a normal likelihood at each leaf, one pass up and one down give every node's exact posterior.
Levels are listed from the top. The parent of the top level is a single node whose effect is zero.
"""

from typing import NamedTuple

import numpy as np

from masterymap.numerics.arrays import Floats, Integers
from masterymap.numerics.jit import njit_without_refcounts


class LevelPosterior(NamedTuple):
    """The posterior of the nodes of one level."""

    mean: Floats
    covariance: Floats
    gain: Floats
    """How the node's effect moves with its parent's: zero for a node with infinite data of its own."""
    conditional_covariance: Floats
    """The covariance given the parent's effect."""
    residual: Floats
    """The gradient of the log-likelihood in the node's deviation, with the deviations marginalized."""
    information: Floats
    parent_covariance: Floats

    @property
    def precision(self) -> Floats:
        """The sum over the nodes of the covariance that `residual` should have."""
        return (self.information - self.information @ self.parent_covariance @ self.information).sum(axis=0)


def sum_by_parent(values: Floats, parent: Integers) -> Floats:
    """The sums of `values` over the children of each parent."""
    rows = np.require(values.reshape(len(parent), -1), float, ["C", "W"])
    sums = np.zeros((parent.max() + 1, rows.shape[1]))
    _add_rows(rows, np.require(parent, np.intp, ["C", "W"]), sums)
    return sums.reshape(-1, *values.shape[1:])


@njit_without_refcounts
def _add_rows(rows: Floats, parent: Integers, sums: Floats) -> None:
    for child in range(len(rows)):
        for column in range(rows.shape[1]):
            sums[parent[child], column] += rows[child, column]


def solve_tree(
    parents: list[Integers], covariances: list[Floats], information: Floats, linear: Floats
) -> list[LevelPosterior]:
    """The posterior where a leaf's log-likelihood in effect u is `linear · u - u · information · u / 2`."""
    skill_count = linear.shape[1]
    messages = []
    for parent, prior_covariance in zip(parents[::-1], covariances[::-1], strict=True):
        shrink = np.asarray(np.linalg.inv(np.eye(skill_count) + information @ prior_covariance), float)
        information, linear = shrink @ information, multiply_vectors(shrink, linear)
        messages.append((shrink, information, linear))
        information, linear = sum_by_parent(information, parent), sum_by_parent(linear, parent)

    levels = []
    mean, covariance = np.zeros((1, skill_count)), np.zeros((1, skill_count, skill_count))
    for parent, prior_covariance in zip(parents, covariances, strict=True):
        shrink, information, linear = messages.pop()
        gain, conditional_covariance, parent_covariance = (
            shrink.mT,
            prior_covariance @ shrink,
            covariance[parent],
        )
        residual = linear - multiply_vectors(information, mean[parent])
        mean = mean[parent] + residual @ prior_covariance
        covariance = conditional_covariance + gain @ parent_covariance @ shrink
        levels.append(
            LevelPosterior(
                mean, covariance, gain, conditional_covariance, residual, information, parent_covariance
            )
        )
    return levels


def compute_total_variances(
    parents: list[Integers], levels: list[LevelPosterior], response: Floats, noise: Floats
) -> list[Floats]:
    """For each node, the variance of its leaves' sum of `response · effect` and independent `noise`."""
    variances = []
    for parent, level in zip(parents[::-1], levels[::-1], strict=True):
        variances.append(noise + propagate_variance(response, level.covariance))
        noise = sum_by_parent(noise + propagate_variance(response, level.conditional_covariance), parent)
        response = sum_by_parent(response @ level.gain, parent)
    return variances[::-1]


def multiply_vectors(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("gij,gj->gi", matrices, vectors)


def propagate_variance(response: Floats, covariance: Floats) -> Floats:
    """The variance of each entry of `response · x`, where x has this covariance."""
    return np.einsum("gij,gij->gi", response @ covariance, response)
