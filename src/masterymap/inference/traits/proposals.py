"""Each student's importance points over the factors (f, e), where items have several skills.

Points come in sets of four, which mirror f and e separately about the approximate posterior mean. That
cancels the first-order terms of the estimate's noise. The displacement along f is logistic, since a very
high or low score leaves a tail as long as the prior's, and each set draws it from a stratum of its own.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from masterymap.inference.traits.propagation import build_group_tables, propagate_in_batches
from masterymap.models.hoirt import TraitParameters
from masterymap.numerics.arrays import Floats, Integers, Points, Singles
from masterymap.numerics.elementary import approximate_log
from masterymap.numerics.jit import njit_without_refcounts

SET_SIZE = 4
_LOGISTIC_SCALE = 0.6
"""In SDs of the normal approximation."""


class Proposals(NamedTuple):
    """The normal approximation of each student's posterior, with its Cholesky factor in two parts."""

    mean: Singles
    """Students × factors."""
    general: Singles
    """Students × factors: the first column of the Cholesky factor."""
    specific: Singles
    """Students × the rest of its lower triangle, row by row."""
    log_determinant: Singles


class PointSets(NamedTuple):
    displacements: Singles
    """Students × sets × factors: the multiple of `Proposals.general`, then each e's own displacement."""
    log_densities: Singles
    """Students × sets: of the proposal, plus the normal prior's constant."""
    retained: Integers
    """For each student, the set that `redraw_point_sets` keeps, or -1."""


def build_proposals(parameters: TraitParameters, steps: Points, threads: int) -> Proposals:
    """The proposals for students × `steps`, by expectation propagation under the draw `parameters`."""
    tables, size = build_group_tables(parameters), len(parameters.mean) + 1
    general, specific = parameters.sd * parameters.loading, parameters.sd * np.sqrt(1 - parameters.loading**2)
    projection = tables.projection @ np.column_stack([general, np.diag(specific)])
    tables = tables._replace(projection=projection, offset=tables.projection @ parameters.mean)
    posterior = propagate_in_batches(tables, steps, np.zeros(size), np.eye(size), threads)
    cholesky = np.linalg.cholesky(posterior.covariance)
    log_determinant = np.log(np.diagonal(cholesky, axis1=1, axis2=2)).sum(axis=1)
    rows, columns = np.tril_indices(size - 1)
    parts = posterior.mean, cholesky[:, :, 0], cholesky[:, rows + 1, columns + 1], log_determinant
    return Proposals(*(np.ascontiguousarray(part, np.float32) for part in parts))


def draw_point_sets(proposals: Proposals, point_count: int, rng: Generator) -> PointSets:
    """`point_count` points from each of the `proposals`."""
    (student_count, size), set_count = proposals.mean.shape, point_count // SET_SIZE
    sets = PointSets(
        np.empty((student_count, set_count, size), np.float32),
        np.empty((student_count, set_count), np.float32),
        np.full(student_count, -1),
    )
    redraw_point_sets(proposals, sets, np.empty(size), rng)
    return sets


@njit_without_refcounts
def redraw_point_sets(proposals: Proposals, sets: PointSets, normals: Floats, rng: Generator) -> None:
    """Draw all of `sets` anew but those that are retained. `normals` is working memory for each factor."""
    student_count, set_count, size = sets.displacements.shape
    log_constant = math.log(math.sqrt(2 * math.pi) / (4 * _LOGISTIC_SCALE))
    for student in range(student_count):
        cholesky = proposals.specific[student]
        for stratum in range(set_count):
            if stratum == sets.retained[student]:
                continue
            displacements = sets.displacements[student, stratum]
            tail = (stratum + (1 - rng.random())) / set_count
            log_tail, log_rest = approximate_log(tail), approximate_log(2 - tail)
            displacements[0] = _LOGISTIC_SCALE * (log_rest - log_tail)
            log_density, first = log_constant + log_tail + log_rest - proposals.log_determinant[student], 0
            for factor in range(1, size):
                normals[factor] = rng.standard_normal()
                log_density -= 0.5 * normals[factor] ** 2
            for factor in range(1, size):
                row, sources, total = cholesky[first:], normals[1:], 0.0
                for source in range(factor):
                    total += row[source] * sources[source]
                displacements[factor] = total
                first += factor
            sets.log_densities[student, stratum] = log_density
