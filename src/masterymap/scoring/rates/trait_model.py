"""Pooling under continuous skills, where a group's random effect shifts the mean of its students' traits."""

import copy
import math
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from masterymap.inference.posterior import TraitPosterior, pack_covariance, unpack_covariance
from masterymap.models.hoirt import HigherOrderIRT
from masterymap.numerics.arrays import Booleans, Floats, Integers, Singles
from masterymap.numerics.jit import map_in_threads, njit_kernel
from masterymap.numerics.special import normal_cdf, normal_pdf
from masterymap.scoring.rates.rate_model import (
    GROUPS_PER_JOB,
    GroupSums,
    RateModel,
    allocate_group_sums,
    compute_prevalence_draws,
    sort_by_group,
)

MIN_WITHIN_SHARE = 0.25
"""In every direction, at least this share of the traits' variance lies within groups."""
_MIN_PROBABILITY = 1e-9
_MAX_BATCH_ENTRIES = 1 << 19


class _Students(NamedTuple):
    """Normal posteriors under a prior with the population's mean."""

    mean: Floats
    packed_covariance: Singles
    probit: Floats
    """Students × skills: that of the probability of mastery."""
    tested: Booleans


class TraitRateModel(RateModel):
    """A skill is mastered where a linear composite of the traits passes a threshold.

    The composite only decides how far a student's exact probability of mastery moves, on the probit scale.
    """

    def __init__(
        self, model: HigherOrderIRT, draws: Floats, posterior: TraitPosterior, tested: Booleans
    ) -> None:
        """`posterior` is under the `draws` of `model`, and `tested` is students × skills."""
        parameters = model.get_parameters(model.summarize_draws(draws))
        self.probability, self.tested = posterior.p_mastery, np.require(tested, bool, ["C", "W"])
        self.prevalence = compute_prevalence_draws(model, draws)
        self.directions = parameters.sd[:, None] * np.column_stack(
            [parameters.loading, np.eye(tested.shape[1])]
        )
        self.scale = np.diag(1 / parameters.sd)
        self._mean, self._covariance = parameters.mean, parameters.covariance
        steepness = parameters.slope * (1 - parameters.guess)
        self._composites = np.ascontiguousarray(model.design.share_weights.T * steepness @ parameters.weights)
        probit = ndtri(posterior.p_mastery.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY))
        self._students = _Students(posterior.mean, posterior.packed_covariance, probit, self.tested)

    def compute_sums(self, group: Integers, effects: Floats, full: bool, threads: int) -> GroupSums:
        members, starts = sort_by_group(group, len(effects))
        precision = np.linalg.inv(self._covariance)
        sums, tilts = allocate_group_sums(*effects.shape), effects @ precision

        def accumulate(first: int) -> None:
            last = min(first + GROUPS_PER_JOB, len(effects))
            _accumulate_groups(
                self._students, self._composites, members, starts, tilts, first, last, full, sums
            )

        map_in_threads(accumulate, range(0, len(effects), GROUPS_PER_JOB), threads)
        # The kernel leaves the sums of the posterior means in `score`, and of the covariances in
        # `information`.
        sizes = np.diff(starts)[:, None]
        trait_sums = sums.score + np.einsum("gkl,gl->gk", sums.information, tilts)
        return sums._replace(
            score=(trait_sums - sizes * (self._mean + effects)) @ precision,
            information=sizes[..., None] * precision - precision @ sums.information @ precision,
            response=sums.response @ precision,
        )

    def remove_between_covariance(self, between: Floats, threads: int) -> Self:
        """The population's covariance includes `between`. Left in the prior, it would flatten the rates."""
        root = np.linalg.cholesky(self._covariance)
        whitening = np.linalg.inv(root)
        shares, axes = np.linalg.eigh(whitening @ between @ whitening.T)
        within = copy.copy(self)
        within._covariance = root @ axes * (1 - shares).clip(MIN_WITHIN_SHARE, 1) @ (root @ axes).T
        added_precision = np.linalg.inv(within._covariance) - whitening.T @ whitening
        before, skill_count = self._students, len(between)
        within._students = after = _Students._make([*map(np.empty_like, before[:3]), before.tested])
        batch_size = _MAX_BATCH_ENTRIES // skill_count**2

        def condition_batch(start: int) -> None:
            rows = slice(start, start + batch_size)
            covariance = unpack_covariance(before.packed_covariance[rows], skill_count)
            narrowed = np.linalg.solve(np.eye(skill_count) + covariance @ added_precision, covariance)
            shift = np.einsum("ikl,il->ik", narrowed, (self._mean - before.mean[rows]) @ added_precision)
            margin = before.probit[rows] * self._compute_composite_sd(covariance) + shift @ self._composites.T
            after.mean[rows] = before.mean[rows] + shift
            after.packed_covariance[rows] = pack_covariance(narrowed)
            after.probit[rows] = margin / self._compute_composite_sd(narrowed)

        map_in_threads(condition_batch, range(0, len(before.mean), batch_size), threads)
        return within

    def _compute_composite_sd(self, covariance: Floats) -> Floats:
        variance = np.einsum("ikl,kl->ik", self._composites @ covariance, self._composites)
        return np.sqrt(np.maximum(variance, 1e-12))


@njit_kernel
def _accumulate_groups(
    students: _Students,
    composites: Floats,
    members: Integers,
    starts: Integers,
    tilts: Floats,
    first: int,
    last: int,
    full: bool,
    sums: GroupSums,
) -> None:
    """Add the groups from `first` up to `last`. A tilt is the effect times the prior precision."""
    skill_count = len(composites)
    packed_sum, with_composite = np.empty(students.packed_covariance.shape[1]), np.empty(skill_count)
    covariance = np.empty((skill_count, skill_count))
    for group in range(first, last):
        packed_sum[:] = 0
        for student in members[starts[group] : starts[group + 1]]:
            for entry in range(len(packed_sum)):
                packed_sum[entry] += students.packed_covariance[student, entry]
            for skill in range(skill_count):
                sums.score[group, skill] += students.mean[student, skill]
            if not full:
                continue
            _unpack_triangle(students.packed_covariance[student], covariance)
            for skill in range(skill_count):
                if not students.tested[student, skill]:
                    continue
                with_composite[:] = 0
                for trait in range(skill_count):
                    for other in range(skill_count if composites[skill, trait] != 0 else 0):
                        with_composite[other] += composites[skill, trait] * covariance[trait, other]
                variance, shift = 1e-12, 0.0
                for trait in range(skill_count):
                    variance += with_composite[trait] * composites[skill, trait]
                    shift += with_composite[trait] * tilts[group, trait]
                sd = math.sqrt(variance)
                probit = students.probit[student, skill] + shift / sd
                probability, slope = normal_cdf(probit), normal_pdf(probit) / sd
                sums.masters[group, skill] += probability
                sums.variance[group, skill] += probability * (1 - probability)
                for trait in range(skill_count):
                    sums.response[group, skill, trait] += slope * with_composite[trait]
        _unpack_triangle(packed_sum, sums.information[group])


@njit_kernel
def _unpack_triangle(packed: np.ndarray, matrix: Floats) -> None:
    entry = 0
    for row in range(len(matrix)):
        for column in range(row + 1):
            matrix[row, column] = matrix[column, row] = packed[entry]
            entry += 1
