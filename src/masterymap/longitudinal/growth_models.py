"""The joint posterior of a student's skills on two assessments, for continuous and for discrete skills."""

from typing import Protocol

import numpy as np
from scipy.linalg import block_diag

from masterymap.fitting.calibration import Calibration
from masterymap.fitting.estimation import compute_model_posterior
from masterymap.inference.chain import select_evenly_spaced
from masterymap.inference.posterior import PatternPosterior
from masterymap.inference.traits.propagation import approximate_trait_posterior
from masterymap.longitudinal.history_inputs import Administration
from masterymap.longitudinal.share_sampling import SampleSummary, summarize_shares
from masterymap.longitudinal.transition import (
    NormalStates,
    build_loading_matrix,
    condition_states,
    create_empty_states,
    update_traits,
)
from masterymap.longitudinal.transition_fit import MAX_FITTED_STUDENTS, fit_transition
from masterymap.models.design import AssessmentDesign, ResponseMatrix
from masterymap.models.hoirt import HigherOrderIRT
from masterymap.numerics.arrays import Booleans, Floats, Points
from masterymap.scoring.discrete import DiscreteScorer
from masterymap.scoring.estimates import COVERAGE
from masterymap.scoring.normal_mixture import NormalMixture
from masterymap.scoring.rates.rate_model import MIN_PREVALENCE, compute_prevalence_draws, get_skill_draws

ASSUMED_LINKING_SD = 0.05
"""The error of a link between two unidimensional scales, in SDs of ability. Those keep no draws."""
MIN_CHANGE_BAYES_FACTOR = 2.0
"""An interval excludes 0 only where a change predicts the later responses this much better than none does."""
_EM_ITERATIONS = 60


class GrowthModel(Protocol):
    """Fitted to the `earlier_steps` and `later_steps` of the students who took both assessments."""

    linking_sd: Floats
    """For each skill, the error in expected share that the link between two calibrations adds."""

    def estimate_change(self, earlier_steps: Points, later_steps: Points) -> tuple[SampleSummary, Floats]:
        """The posterior of these students' change in expected share, and an estimate without shrinkage."""


class TraitGrowthModel:
    def __init__(
        self,
        earlier: Administration,
        later: Administration,
        earlier_steps: Points,
        later_steps: Points,
        *,
        threads: int,
    ) -> None:
        self._administrations, self._threads = (earlier, later), threads
        earlier_steps, later_steps = (
            select_evenly_spaced(steps, MAX_FITTED_STUDENTS) for steps in (earlier_steps, later_steps)
        )
        parameters, skill_count = later.trait_parameters, len(later.trait_parameters.mean)
        matched = np.ones(skill_count + 1, bool)
        no_states = create_empty_states(len(earlier_steps), skill_count)
        # The cohort need not be the calibration group, and shrinkage toward that would pass for change.
        self._cohort = fit_transition(no_states, ~matched, earlier.trait_parameters, earlier_steps, threads)
        self._transition = fit_transition(
            self._condition_earlier(earlier_steps), matched, parameters, later_steps, threads
        )
        self._linking_covariance = _compute_linking_covariance(
            earlier.get_calibration(), later.get_calibration()
        )
        mean = np.tile(parameters.mean, 2)[None]
        self.linking_sd = self._summarize(NormalStates(mean, np.zeros((1, mean.size, mean.size)))).sd[0]

    def estimate_change(self, earlier_steps: Points, later_steps: Points) -> tuple[SampleSummary, Floats]:
        earlier, later = (administration.trait_parameters for administration in self._administrations)
        before = self._condition_earlier(earlier_steps)
        states = condition_states(self._transition, before, later, later_steps, self._threads, joint=True)
        loadings = block_diag(build_loading_matrix(earlier), build_loading_matrix(later))
        traits = states.transform(loadings, np.append(earlier.mean, later.mean))
        later_design, unshrunk = self._administrations[1].get_calibration().design, []
        for administration, steps, mean in zip(
            self._administrations, (earlier_steps, later_steps), np.hsplit(traits.mean, 2), strict=True
        ):
            design = administration.get_calibration().design
            step_points = design.compute_step_points(
                administration.trait_parameters.compute_probabilities(mean)
            )
            item_points = np.add.reduceat(step_points, np.flatnonzero(design.step_number == 1), axis=1)
            share = later_design.compute_shares(later.compute_probabilities(mean))
            unshrunk.append(share + _compute_residual_share(design, steps, item_points))
        # Where nearly everybody gains, the cohort alone would credit a gain to a student who made none.
        unchanged = before.transform(build_loading_matrix(earlier), earlier.mean)
        log_ratio = update_traits(self._transition, before, later, later_steps, self._threads)[1]
        log_ratio -= approximate_trait_posterior(later, later_steps, unchanged, self._threads).log_likelihood
        may_be_unchanged = log_ratio[:, None] < np.log(MIN_CHANGE_BAYES_FACTOR)
        return _include_zero(self._summarize(traits), may_be_unchanged), unshrunk[1] - unshrunk[0]

    def _condition_earlier(self, steps: Points) -> NormalStates:
        parameters = self._administrations[0].trait_parameters
        no_states = create_empty_states(len(steps), len(parameters.mean))
        return condition_states(self._cohort, no_states, parameters, steps, self._threads)

    def _summarize(self, traits: NormalStates) -> SampleSummary:
        later, error = self._administrations[1], self._linking_covariance
        covariance = traits.covariance + block_diag(error, np.zeros_like(error))
        return summarize_shares(
            later.get_calibration().design, later.trait_parameters, NormalStates(traits.mean, covariance)
        )


class DiscreteGrowthModel:
    """Each skill has its own table of the cohort's shares by earlier and later level, estimated by EM."""

    def __init__(
        self,
        earlier: Administration,
        later: Administration,
        earlier_steps: Points,
        later_steps: Points,
        *,
        threads: int,
    ) -> None:
        self._calibrations, self._threads = (earlier.get_calibration(), later.get_calibration()), threads
        self._level_shares = [_compute_level_shares(calibration) for calibration in self._calibrations]
        scorers = self._create_scorers(
            *(select_evenly_spaced(steps, MAX_FITTED_STUDENTS) for steps in (earlier_steps, later_steps))
        )
        likelihood = self._compute_likelihood(*(scorer.compute_share_mixture() for scorer in scorers))
        self._table = np.ones(likelihood.shape[1:])
        for _ in range(_EM_ITERATIONS):
            # Half a student in each entry keeps every transition possible.
            self._table = _normalize_tables(likelihood * self._table).sum(axis=0) + 0.5
        # Anchor items hold the levels themselves fixed, and the later form's error is in each interval.
        self.linking_sd = np.zeros(len(self._table))

    def estimate_change(self, earlier_steps: Points, later_steps: Points) -> tuple[SampleSummary, Floats]:
        scorers = self._create_scorers(earlier_steps, later_steps)
        before, after = (scorer.compute_share_mixture() for scorer in scorers)
        if not _share_parameters(*self._calibrations):
            before = after._replace(weight=before.weight)
        parts = (
            _normalize_tables(self._compute_likelihood(before, after) * self._table),
            after.mean[:, :, None] - before.mean[..., None],
            after.variance[:, :, None] + before.variance[..., None],
        )
        change = NormalMixture(*(part.reshape(*part.shape[:2], -1) for part in parts))
        mean = change.compute_mean()
        variance = (change.weight * (change.variance + change.mean**2)).sum(axis=2) - mean**2
        residuals = [
            _compute_residual_share(calibration.design, steps, scorer.predict_points())
            for calibration, steps, scorer in zip(
                self._calibrations, (earlier_steps, later_steps), scorers, strict=True
            )
        ]
        unshrunk = after.compute_mean() - before.compute_mean() + residuals[1] - residuals[0]
        summary = SampleSummary(mean, *change.compute_interval(), np.sqrt(np.maximum(variance, 0)))
        # A share also moves with the other skills of its items, which is no evidence of learning this one.
        may_be_unchanged = np.einsum("ikll->ik", parts[0]) > 1 - COVERAGE
        return _include_zero(summary, may_be_unchanged), unshrunk

    def _create_scorers(self, earlier_steps: Points, later_steps: Points) -> list[DiscreteScorer]:
        scorers = []
        for calibration, steps in zip(self._calibrations, (earlier_steps, later_steps), strict=True):
            posterior = compute_model_posterior(calibration, ResponseMatrix(steps), self._threads)
            assert isinstance(posterior, PatternPosterior)
            scorers.append(DiscreteScorer(calibration.model, calibration.draws, posterior, steps))
        return scorers

    def _compute_likelihood(self, before: NormalMixture, after: NormalMixture) -> Floats:
        """Students × skills × earlier levels × later levels: each posterior, less its calibration's prior."""
        return (before.weight / self._level_shares[0])[..., None] * (after.weight / self._level_shares[1])[
            :, :, None
        ]


def _include_zero(change: SampleSummary, where: Booleans) -> SampleSummary:
    return change._replace(
        low=np.where(where, np.minimum(change.low, 0), change.low),
        high=np.where(where, np.maximum(change.high, 0), change.high),
    )


def _share_parameters(earlier: Calibration, later: Calibration) -> bool:
    return np.array_equal(earlier.draws, later.draws)


def _compute_linking_covariance(earlier: Calibration, later: Calibration) -> Floats:
    """Skills × skills: the error in the distance between the two calibrations' trait scales."""
    covariance = np.zeros((len(later.design.skills),) * 2)
    if _share_parameters(earlier, later):
        return covariance
    if not isinstance(later.model, HigherOrderIRT):
        return covariance + (ASSUMED_LINKING_SD * later.ability.sd) ** 2
    for calibration in (earlier, later):
        if (means := get_skill_draws(calibration.model, calibration.draws, "mean")) is not None:
            covariance += np.cov(means.T, bias=True)
    return covariance


def _compute_level_shares(calibration: Calibration) -> Floats:
    """Skills × levels: the calibration group's shares, from the lowest level up."""
    model, draws = calibration.model, calibration.draws
    reaching = [compute_prevalence_draws(model, draws), get_skill_draws(model, draws, "fluent_prevalence")]
    cumulative = np.column_stack([shares.mean(axis=0) for shares in reaching if shares is not None])
    return np.maximum(-np.diff(cumulative, axis=1, prepend=1, append=0), MIN_PREVALENCE)


def _normalize_tables(tables: Floats) -> Floats:
    return tables / tables.sum(axis=(-2, -1), keepdims=True)


def _compute_residual_share(design: AssessmentDesign, steps: Points, predicted_points: Floats) -> Floats:
    """Students × skills: the share earned in `steps` less that predicted, on the items presented."""
    presented, required = design.find_presented(steps), (design.q != 0).astype(float)
    residual = (design.to_points(steps) - predicted_points) * presented
    return residual @ required / np.maximum((presented * design.points) @ required, 1)
