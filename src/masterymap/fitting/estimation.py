"""Students' posteriors, skill estimates and predicted points under a calibration of any model."""

import numpy as np
from threadpoolctl import threadpool_limits

from masterymap.errors import InputError
from masterymap.fitting.calibration import Calibration
from masterymap.inference.mixture.packing import pack_responses
from masterymap.inference.mixture.posterior import SCORING_BLOCK, compute_posterior_means
from masterymap.inference.posterior import PatternPosterior, StudentPosterior, TraitPosterior
from masterymap.inference.registry import ENGINES
from masterymap.inference.traits import scoring as trait_scoring
from masterymap.models.design import ResponseMatrix
from masterymap.models.hoirt import HigherOrderIRT
from masterymap.models.registry import get_capabilities
from masterymap.numerics.arrays import Booleans, Floats
from masterymap.scoring import rule_space
from masterymap.scoring.ability import estimate_unidimensional_shares
from masterymap.scoring.discrete import DiscreteScorer
from masterymap.scoring.estimates import SkillEstimates


def reports_statuses(calibration: Calibration) -> bool:
    """Whether `calibration` supports statuses.

    Discrete skills that add no value only restate the total score, with a certainty that they do not have.
    A continuous skill's status against a cut is true on a unidimensional test too.
    """
    return calibration.skills_add_value or isinstance(calibration.model, HigherOrderIRT)


def find_compared_skills(calibration: Calibration) -> Booleans:
    """For each skill of `calibration`, whether it can be a student's relative strength or weakness."""
    skills, dependent = calibration.design.skills, calibration.dependent_skills
    if dependent is None or not calibration.skills_add_value or len(skills) - len(dependent) < 2:
        return np.zeros(len(skills), bool)
    return np.array([skill not in dependent for skill in skills])


def find_fluency_separation(calibration: Calibration) -> Booleans | None:
    """For each skill of `calibration`, whether times tell slow from fluent. None without times."""
    find_separated = getattr(calibration.model, "find_separated_skills", None)
    return find_separated and find_separated(calibration.draws)


def compute_reported_posterior(
    calibration: Calibration, responses: ResponseMatrix, threads: int
) -> StudentPosterior:
    """The posterior behind the `p_mastery` that `calibration` gives for `responses`, on `threads` threads."""
    if not get_capabilities(calibration.specification.name).classifies_by_rule_space:
        return compute_model_posterior(calibration, responses, threads)
    with threadpool_limits(1):
        return rule_space.classify_students(
            calibration.design, calibration.ability, calibration.mean_components, responses.steps
        )


def compute_model_posterior(
    calibration: Calibration, responses: ResponseMatrix, threads: int
) -> StudentPosterior:
    """As `compute_reported_posterior`, under the model that was fitted, which for rule space is DINA."""
    if get_capabilities(name := calibration.specification.name).skills == "none":
        raise InputError(f"{name} has no skills to score. Fit a skill model, such as auto.")
    with threadpool_limits(1):
        return ENGINES[calibration.engine].compute_student_posterior(
            calibration.model, calibration.draws, responses, threads
        )


def estimate_skills(
    calibration: Calibration, responses: ResponseMatrix, threads: int
) -> tuple[SkillEstimates, StudentPosterior]:
    """The estimates that `calibration` gives for `responses`, and their posterior, on `threads` threads."""
    model, draws, steps = calibration.model, calibration.draws, responses.steps
    compared = find_compared_skills(calibration)
    if isinstance(model, HigherOrderIRT):
        with threadpool_limits(1):
            scores = trait_scoring.score_traits(
                model, draws, steps, threads, compared if compared.any() else None
            )
        shares = scores.expected_share, scores.expected_low, scores.expected_high
        estimates = SkillEstimates(scores.p_mastery, *shares, scores.p_above, 1 - scores.p_above)
        return estimates, TraitPosterior(scores.p_mastery, scores.traits, scores.packed_covariance)
    posterior = compute_reported_posterior(calibration, responses, threads)
    assert isinstance(posterior, PatternPosterior)
    if reports_statuses(calibration):
        with threadpool_limits(1):
            return DiscreteScorer(model, draws, posterior, steps).estimate_skills(
                compared, threads
            ), posterior
    # One ability explains the responses better than the skills do, so it gives the shares.
    p_mastery, p_fluent, never = posterior.p_mastery, posterior.p_fluent, np.zeros_like(posterior.p_mastery)
    shares = estimate_unidimensional_shares(calibration.design, calibration.ability, steps)
    p_slow = None if p_fluent is None else p_mastery - p_fluent
    return SkillEstimates(p_mastery, *shares, never, never, p_fluent, p_slow), posterior


def predict_points(calibration: Calibration, responses: ResponseMatrix, threads: int = 1) -> Floats:
    """Students × items: the points expected on every item, presented or not.

    Args:
        calibration: Of any model. The columns are in the order of its items.
        responses: What the predictions are conditioned on.
        threads: The number of threads.
    """
    model, draws, design, steps = calibration.model, calibration.draws, calibration.design, responses.steps
    with threadpool_limits(1):
        if isinstance(model, HigherOrderIRT):
            return trait_scoring.predict_points(model, draws, steps, threads)
        if get_capabilities(calibration.specification.name).skills == "none":
            components = model.list_components(np.median(draws, axis=0))
            step_in_item = design.step_item[:, None] == np.arange(len(design.items))
            points = design.compute_step_points(components.probabilities.T) @ step_in_item
            return compute_posterior_means(pack_responses(steps, SCORING_BLOCK), components, points)[0]
        posterior = compute_model_posterior(calibration, responses, threads)
        assert isinstance(posterior, PatternPosterior)
        return DiscreteScorer(model, draws, posterior, steps).predict_points()
