"""Continuous skills: a normal posterior of the traits, kept by expectation propagation.

Items with the same row of the Q-matrix depend on one average of the traits. Their exact joint likelihood is
kept on a grid of that average, and makes one *site*: a normal factor that is matched to it. A skill's
*margin* is the linear function of the traits that is positive where its expected share reaches the cut.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from masterymap.cat.outcomes import compute_fisher_information, compute_step_offsets, tabulate_outcomes
from masterymap.cat.posteriors.base import MAX_TABLE_ENTRIES, SkillModel
from masterymap.cat.posteriors.marginal_selection import fill_skill_weights, select_highest_gain
from masterymap.inference.posterior import TraitPosterior, pack_covariance
from masterymap.models.base import MixtureComponents
from masterymap.models.design import AssessmentDesign
from masterymap.models.hoirt import TraitParameters
from masterymap.numerics.arrays import Floats, Integers, PatternCodes
from masterymap.numerics.elementary import approximate_exp
from masterymap.numerics.jit import njit_internal
from masterymap.numerics.special import normal_cdf

_GRID = np.linspace(-5.0, 5.0, 64)
"""A row's average of traits, in population standard deviations."""
_SPACING = float(_GRID[1] - _GRID[0])
_REFRESHED_SITES = 2
"""After each response its own site is matched, and this many others in rotation."""
_MAX_SWEEPS, _TOLERANCE = 50, 1e-6
_STEP_FIELDS = ("slope", "intercept", "guess", "weights")
_ACTIVE, _ROTATION = range(2)


class TraitTables(NamedTuple):
    """A row's variable is `row_scale` × the sum of its traits - `row_shift`, which is standard normal."""

    step_offsets: Integers
    item_row: Integers
    row_offsets: Integers
    row_skills: Integers
    """The skills of each row, from `row_offsets[row]` to `row_offsets[row + 1]`."""
    row_scale: Floats
    row_shift: Floats
    outcomes: Floats
    """Outcomes × grid points: the probability of each."""
    information: Floats
    """Items × grid points: Fisher information about the row's variable."""
    prior_mean: Floats
    prior_covariance: Floats


class TraitTracker(NamedTuple):
    tables: TraitTables
    criterion: int
    mean: Floats
    """Of the K traits, and then of the K margins."""
    covariance: Floats
    """K × 2K: of each trait with the traits and the margins."""
    margin_variance: Floats
    p_mastery: Floats
    likelihood: Floats
    """Rows × grid points."""
    sites: Floats
    """Rows × (precision, precision times mean). The precision is -1 until the row has a response."""
    active_rows: Integers
    counters: Integers
    """The number of active rows, and the index among them of the next to be refreshed."""
    # The rest is workspace.
    row_covariance: Floats
    skill_weights: Floats
    row_summaries: Floats
    """Rows × (nearest grid point, variance, weighted squared correlation with the margins or else -1)."""
    gains: Floats


@dataclass(frozen=True, eq=False)
class TraitSkillModel(SkillModel):
    posterior_name = "traits"
    design: AssessmentDesign
    parameters: TraitParameters
    boundary: Floats
    """Row k is the most probable vector of traits at which skill k's share equals its cut."""
    normals: Floats
    """Row k is the gradient of that share there, so margin k is `normals[k] @ (z - boundary[k])`."""

    @classmethod
    def from_cut(cls, design: AssessmentDesign, parameters: TraitParameters, cut: Floats) -> Self:
        """The model in which skill k is mastered where its expected share of points reaches `cut[k]`.

        The margins are exact where each item has one skill, and otherwise tangent to the true boundary.
        """
        normals, covariance = design.share_weights.T @ parameters.weights, parameters.covariance
        distances, shifts = np.linspace(-12, 12, 961), 1e-4 * np.eye(len(cut))
        boundary = np.empty_like(normals)
        for skill, normal in enumerate(normals):
            items = np.flatnonzero(design.q[:, skill])
            for _ in range(3):
                direction = covariance @ normal / math.sqrt(normal @ covariance @ normal)
                path = parameters.mean + distances[:, None] * direction
                shares = design.compute_shares(parameters.compute_probabilities(path))[:, skill]
                distance = np.interp(cut[skill], shares, distances)
                boundary[skill] = parameters.mean + distance * direction
                if (design.q[items] != 0).sum() == len(items):
                    break
                # A cut below the guessing floor has no boundary, and far out the gradient underflows.
                point = parameters.mean + np.clip(distance, -4, 4) * direction
                nearby = parameters.compute_probabilities(point + np.array([shifts, -shifts]))
                normal[:] = np.subtract(*design.compute_shares(nearby)[..., skill])
        return cls(design, parameters, boundary, normals / np.linalg.norm(normals, axis=1, keepdims=True))

    def select_steps(self, design: AssessmentDesign, steps: Integers) -> Self:
        selected = {name: getattr(self.parameters, name)[steps] for name in _STEP_FIELDS}
        return replace(self, design=design, parameters=self.parameters._replace(**selected))

    def reorder_skills(self, design: AssessmentDesign, order: list[int]) -> Self:
        names, square = ("weights", "loading", "mean", "sd"), np.ix_(order, order)
        parameters = self.parameters._replace(**{n: getattr(self.parameters, n)[..., order] for n in names})
        return type(self)(design, parameters, self.boundary[square], self.normals[square])

    def pool_steps(self, design: AssessmentDesign, models: Sequence[Self]) -> Self:
        pooled = {n: np.concatenate([getattr(model.parameters, n) for model in models]) for n in _STEP_FIELDS}
        return replace(self, design=design, parameters=self.parameters._replace(**pooled))

    @cached_property
    def _tables(self) -> TraitTables:
        design, parameters, covariance = self.design, self.parameters, self.parameters.covariance
        rows, item_row = np.unique(design.q != 0, axis=0, return_inverse=True)
        sizes, step_row = rows.sum(axis=1), item_row[design.step_item]
        mean, sd = rows @ parameters.mean, np.sqrt(((rows @ covariance) * rows).sum(axis=1))
        slope = parameters.slope * (sd / sizes)[step_row]
        intercept = parameters.intercept + parameters.slope * (mean / sizes)[step_row]
        curve, guess = expit(slope[:, None] * _GRID + intercept[:, None]), parameters.guess[:, None]
        extended = np.vstack([np.eye(len(covariance)), self.normals])
        return TraitTables(
            step_offsets=compute_step_offsets(design),
            item_row=item_row,
            row_offsets=np.concatenate([[0], np.cumsum(sizes)]),
            row_skills=np.nonzero(rows)[1].copy(),
            row_scale=1 / sd,
            row_shift=mean / sd,
            outcomes=tabulate_outcomes(design, guess + (1 - guess) * curve),
            information=compute_fisher_information(design, slope, parameters.guess, curve),
            prior_mean=np.append(parameters.mean, (self.normals * (parameters.mean - self.boundary)).sum(1)),
            prior_covariance=extended @ covariance @ extended.T,
        )

    def build_tracker(self, criterion: int, length: int) -> TraitTracker:
        skill_count, row_count = len(self.design.skills), len(self._tables.row_scale)
        return TraitTracker(
            self._tables,
            criterion,
            mean=np.zeros(2 * skill_count),
            covariance=np.zeros((skill_count, 2 * skill_count)),
            margin_variance=np.zeros(skill_count),
            p_mastery=np.zeros(skill_count),
            likelihood=np.zeros((row_count, len(_GRID))),
            sites=np.zeros((row_count, 2)),
            active_rows=np.zeros(row_count, np.intp),
            counters=np.zeros(2, np.intp),
            row_covariance=np.zeros(2 * skill_count),
            skill_weights=np.zeros(skill_count),
            row_summaries=np.zeros((row_count, 3)),
            gains=np.zeros(len(self.design.items)),
        )

    def export_posterior(self, tracker: TraitTracker) -> TraitPosterior:
        count = len(tracker.p_mastery)
        covariance = pack_covariance(tracker.covariance[None, :, :count])
        return TraitPosterior(tracker.p_mastery[None].copy(), tracker.mean[None, :count].copy(), covariance)

    def count_operations(self, candidate_count: int) -> float:
        skill_count, row_count = len(self.design.skills), len(self._tables.row_scale)
        return 5000 + 30 * skill_count**2 + 100 * candidate_count + 20 * skill_count * row_count

    def draw_students(self, count: int, rng: np.random.Generator) -> tuple[MixtureComponents, Integers]:
        distinct = min(count, MAX_TABLE_ENTRIES // len(self.design.steps))
        general, specific = rng.standard_normal(distinct), rng.standard_normal((distinct, len(self.normals)))
        traits = self.parameters.compose_traits(general, specific)
        passing = self.parameters.compute_probabilities(traits)
        components = MixtureComponents(passing.T, np.ones(distinct), self._classify(passing), general, traits)
        return components, np.arange(count) % distinct

    def find_true_patterns(self, components: MixtureComponents) -> PatternCodes:
        return self._classify(components.probabilities.T)

    def _classify(self, passing: Floats) -> PatternCodes:
        """The cut is restated on this bank's items, so that pooling forms does not move the boundary."""
        cut = np.diag(self.design.compute_shares(self.parameters.compute_probabilities(self.boundary)))
        return self.design.encode_patterns(self.design.compute_shares(passing) >= cut)


@njit_internal
def reset_tracker(tracker: TraitTracker) -> None:
    tables, skill_count = tracker.tables, len(tracker.p_mastery)
    for column in range(2 * skill_count):
        tracker.mean[column] = tables.prior_mean[column]
    for skill in range(skill_count):
        tracker.margin_variance[skill] = tables.prior_covariance[skill_count + skill, skill_count + skill]
        for column in range(2 * skill_count):
            tracker.covariance[skill, column] = tables.prior_covariance[skill, column]
    tracker.sites.fill(-1.0)
    tracker.counters.fill(0)
    _compute_mastery(tracker)


@njit_internal
def update_tracker(tracker: TraitTracker, item: int, points: int, is_last: bool) -> None:
    tables, counters = tracker.tables, tracker.counters
    row = tables.item_row[item]
    likelihood, outcome = tracker.likelihood[row], tables.outcomes[tables.step_offsets[item] + item + points]
    if tracker.sites[row, 0] < 0:
        likelihood.fill(1.0)
        tracker.sites[row].fill(0.0)
        tracker.active_rows[counters[_ACTIVE]] = row
        counters[_ACTIVE] += 1
    total = 0.0
    for node in range(len(_GRID)):
        total += likelihood[node] * outcome[node]
    for node in range(len(_GRID)):
        likelihood[node] *= outcome[node] * (1 / total)
    active_count, stable_count = counters[_ACTIVE], 0
    for _ in range(_MAX_SWEEPS * active_count if is_last else min(1 + _REFRESHED_SITES, active_count)):
        stable_count = stable_count + 1 if _match_site(tracker, row) < _TOLERANCE else 0
        if stable_count > active_count:
            break
        counters[_ROTATION] = (counters[_ROTATION] + 1) % active_count
        row = tracker.active_rows[counters[_ROTATION]]
    # The last row was chosen but not matched, so it is the next to be refreshed.
    counters[_ROTATION] = (counters[_ROTATION] - 1) % active_count
    _compute_mastery(tracker)


@njit_internal
def select_candidate(tracker: TraitTracker, information: Floats, candidates: Integers) -> int:
    tables, summaries, weights = tracker.tables, tracker.row_summaries, tracker.skill_weights
    total_weight = fill_skill_weights(tracker.criterion, tracker.p_mastery, weights)
    for skill in range(len(weights)):
        weights[skill] /= tracker.margin_variance[skill]
    summaries.fill(-1.0)
    for index in range(len(candidates)):
        item = candidates[index]
        row = tables.item_row[item]
        if summaries[row, 2] < 0:
            mean, variance = _project_row(tracker, row)
            relevance = 0.0
            for skill in range(len(weights)):
                relevance += weights[skill] * tracker.row_covariance[len(weights) + skill] ** 2
            summaries[row, 0] = min(max((mean - _GRID[0]) / _SPACING + 0.5, 0), len(_GRID) - 1)
            summaries[row, 1], summaries[row, 2] = variance, relevance
        precision = tables.information[item, int(summaries[row, 0])]
        tracker.gains[index] = summaries[row, 2] * precision / (1 + precision * summaries[row, 1])
    return select_highest_gain(tracker.criterion, tracker.gains, total_weight, information, candidates)


@njit_internal
def _project_row(tracker: TraitTracker, row: int) -> tuple[float, float]:
    """The mean and variance of the row's variable. Its covariances are left in `tracker.row_covariance`."""
    tables, projected = tracker.tables, tracker.row_covariance
    skills, scale = (
        tables.row_skills[tables.row_offsets[row] : tables.row_offsets[row + 1]],
        tables.row_scale[row],
    )
    projected.fill(0.0)
    mean, variance = -tables.row_shift[row], 0.0
    for skill in skills:
        mean += scale * tracker.mean[skill]
        covariance = tracker.covariance[skill]
        for column in range(len(projected)):
            projected[column] += scale * covariance[column]
    for skill in skills:
        variance += scale * projected[skill]
    return mean, variance


@njit_internal
def _match_site(tracker: TraitTracker, row: int) -> float:
    """Match the row's site to its likelihood, and return the size of the change in the row's moments."""
    site, likelihood, projected = tracker.sites[row], tracker.likelihood[row], tracker.row_covariance
    mean, variance = _project_row(tracker, row)
    cavity_precision = max(1 / variance - site[0], 1e-9)
    cavity_mean = (mean / variance - site[1]) / cavity_precision
    # The grid cannot resolve a narrower cavity, and a site barely depends on the cavity's width.
    cavity_precision = min(cavity_precision, 1.5 / _SPACING**2)
    total = first = second = 0.0
    for node in range(len(_GRID)):
        offset = _GRID[node] - cavity_mean
        weight = likelihood[node] * approximate_exp(-0.5 * cavity_precision * offset * offset)
        total += weight
        first += weight * offset
        second += weight * offset * offset
    shift = first / total
    # With guessing the likelihood is not log-concave. A site of negative precision could leave a cavity
    # improper.
    precision = max(1 / max(second / total - shift * shift, _SPACING**2 / 12) - cavity_precision, 0.0)
    weighted_mean = precision * cavity_mean + (precision + cavity_precision) * shift
    denominator = 1 + (precision - site[0]) * variance
    contraction = (precision - site[0]) / denominator
    translation = (weighted_mean - site[1]) / denominator - contraction * mean
    site[0], site[1] = precision, weighted_mean
    skill_count = len(tracker.p_mastery)
    for column in range(len(projected)):
        tracker.mean[column] += translation * projected[column]
    for skill in range(skill_count):
        tracker.margin_variance[skill] -= contraction * projected[skill_count + skill] ** 2
        covariance, factor = tracker.covariance[skill], contraction * projected[skill]
        for column in range(len(projected)):
            covariance[column] -= factor * projected[column]
    return (abs(translation) + abs(contraction)) * variance


@njit_internal
def _compute_mastery(tracker: TraitTracker) -> None:
    skill_count = len(tracker.p_mastery)
    for skill in range(skill_count):
        standardized = tracker.mean[skill_count + skill] / math.sqrt(tracker.margin_variance[skill])
        tracker.p_mastery[skill] = normal_cdf(standardized)
