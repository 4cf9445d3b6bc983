"""Students' posteriors over their skills: one interface, and a representation for each latent space."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
lazy from scipy import sparse

from masterymap.models.base import MixtureComponents
from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Booleans, Floats, Integers, PatternCodes, Points, Singles

_MIN_RESPONSE_PROBABILITY = 1e-6


class StudentPosterior(ABC):
    """Each row depends on one student's responses and the calibration alone."""

    p_mastery: Floats
    """Students × skills: the probability of mastery."""

    @abstractmethod
    def select(self, rows: Integers) -> Self:
        """The posterior of the students with the indexes `rows`, which may repeat."""


@dataclass(frozen=True, eq=False)
class PatternPosterior(StudentPosterior):
    """Discrete skills: weights on attribute profiles, averaged over parameter draws."""

    p_mastery: Floats
    patterns: PatternCodes
    """Students × M, or 1 × M where all share one list: every pattern if they are few, else a sample."""
    weights: Singles
    """Students × M: each row is that student's posterior over `patterns`, and sums to 1."""
    theta: NDArray[np.int8] | None = None
    """In the shape of `patterns`: the index of the residual ability node that goes with each."""
    p_fluent: Floats | None = None
    """Students × skills."""
    speed: Floats | None = None
    timed: Booleans | None = None
    """Students × skills: whether an item of the skill has a usable response time."""

    def select(self, rows: Integers) -> Self:
        shared = ("patterns", "theta") if len(self.patterns) == 1 else ()
        by_student = {name: array for name, array in vars(self).items() if name not in shared}
        return replace(self, **{name: array[rows] for name, array in by_student.items() if array is not None})


@dataclass(frozen=True, eq=False)
class TraitPosterior(StudentPosterior):
    """Continuous skills: a normal approximation to each student's traits."""

    p_mastery: Floats
    mean: Floats
    """Students × skills."""
    packed_covariance: Singles
    """Students × K(K + 1)/2: the lower triangle of each covariance matrix. See `pack_covariance`."""

    def select(self, rows: Integers) -> Self:
        return type(self)(self.p_mastery[rows], self.mean[rows], self.packed_covariance[rows])


class ComponentPosterior(StudentPosterior):
    """Any model under one parameter draw: weights on its mixture components (latent classes).

    `weights` is students × components, and each row sums to 1. It is a dense array or, where the components
    are many, a sparse array that holds a sample of each row.
    """

    def __init__(self, design: AssessmentDesign, components: MixtureComponents, weights: Any) -> None:
        self.design, self.components, self.weights = design, components, weights

    @cached_property
    def p_mastery(self) -> Floats:  # type: ignore[override]
        return self.compute_mean(self.design.decode_patterns(self.components.pattern))

    @property
    def sampled(self) -> bool:
        return bool(sparse.issparse(self.weights))

    def select(self, rows: Integers) -> Self:
        if np.array_equal(rows, np.arange(self.weights.shape[0])):
            return self
        return type(self)(self.design, self.components, self.weights[rows])

    def compute_mean(self, values: np.ndarray) -> Floats:
        """Students × columns: the posterior means of `values`, which has a row for each component."""
        return (self.weights @ values.astype(np.float32)).astype(float)

    def compute_mean_by_response(self, responses: Points, tables: list[np.ndarray]) -> Floats:
        """As `compute_mean`, with `tables[v]` as the values of a student whose entry in `responses` is v."""
        means = np.empty((len(responses), tables[0].shape[1]))
        for response, table in enumerate(tables):
            rows = np.flatnonzero(responses == response)
            means[rows] = self.select(rows).compute_mean(table)
        return means

    def compute_mean_without_item(
        self, probabilities: Floats, responses: Points, values: np.ndarray
    ) -> Floats:
        """The posterior means of `values` with one item left out.

        `probabilities` is that item's scores × components, and `responses` has each student's score on it.
        """
        table = np.column_stack([np.ones(len(values)), values])
        tables = [table / np.maximum(row, _MIN_RESPONSE_PROBABILITY)[:, None] for row in probabilities]
        means = self.compute_mean_by_response(responses, tables)
        return means[:, 1:] / means[:, :1]

    def sum_by_pattern(self) -> tuple[PatternCodes, Any]:
        """The distinct patterns, and students × patterns of weights."""
        patterns, index = np.unique(self.components.pattern, return_inverse=True)
        return patterns, self.weights @ build_sample_weights(index[:, None], len(patterns))

    def draw_components(self, rng: np.random.Generator) -> Integers:
        """The index of one component for each student, drawn with `rng`."""
        weights = sparse.csr_array(self.weights)
        targets = np.arange(weights.shape[0]) + rng.random(weights.shape[0])
        chosen = np.searchsorted(np.cumsum(weights.data, dtype=float), targets)
        return weights.indices[chosen.clip(weights.indptr[:-1], weights.indptr[1:] - 1)]


def build_sample_weights(columns: np.ndarray, column_count: int) -> Any:
    """Sparse rows of `column_count` weights, each spread evenly over the indexes in its row of `columns`."""
    values = np.full(columns.size, 1 / columns.shape[1], np.float32)
    starts = np.arange(0, columns.size + 1, columns.shape[1])
    rows = sparse.csr_array((values, columns.flatten(), starts), (len(columns), column_count))
    rows.sum_duplicates()
    return rows


def pack_covariance(covariance: Floats) -> Singles:
    """The lower triangles, row by row, of students × K × K `covariance`: a quarter of its memory."""
    rows, columns = np.tril_indices(covariance.shape[1])
    return np.ascontiguousarray(covariance[:, rows, columns], np.float32)


def unpack_covariance(packed: Singles, skill_count: int) -> Floats:
    """The inverse of `pack_covariance`, for `skill_count` skills."""
    index = np.zeros((skill_count, skill_count), np.int64)
    index[np.tril_indices(skill_count)] = np.arange(packed.shape[1])
    return packed[:, np.maximum(index, index.T)].astype(float)
