"""Exponential tilting of a frozen calibration's population: another group's mean or spread is not misfit."""

import numpy as np
from scipy.optimize import least_squares
from scipy.special import softmax

from masterymap.evidence.components import compute_item_moments
from masterymap.models.base import MixtureComponents
from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Floats, Points


def compute_tilt_features(design: AssessmentDesign, components: MixtureComponents) -> Floats:
    """Components × features, standardized: each skill, `theta`, and the score's squared deviation."""
    score = compute_item_moments(design, components.probabilities)[0].sum(axis=0)
    skills = design.decode_patterns(components.pattern) if components.traits is None else components.traits
    features = np.column_stack(
        [skills.astype(float), components.theta, (score - score @ components.prior) ** 2]
    )
    features -= components.prior @ features
    sd = np.sqrt(components.prior @ features**2)
    return features[:, sd > 1e-9] / sd[sd > 1e-9]


def reweight_to_group(
    design: AssessmentDesign, components: MixtureComponents, points: Points
) -> MixtureComponents:
    """`components` with `prior` tilted to match the item means and the mean cross-product of `points`."""
    earned, presented = np.maximum(points, 0).astype(float), (points >= 0).astype(float)
    mean = compute_item_moments(design, components.probabilities)[0]
    off_diagonal = 1 - np.eye(len(design.items))
    pair_counts = (presented.T @ presented) * off_diagonal
    expected = np.vstack([mean * presented.sum(axis=0)[:, None], (mean * (pair_counts @ mean)).sum(axis=0)])
    observed = np.append(earned.sum(axis=0), ((earned.T @ earned) * off_diagonal).sum())
    # Roughly each total's standard error, so that a weak prior keeps a small group near the calibration.
    errors = np.sqrt(np.append(presented.sum(axis=0) / 4, pair_counts.sum()) + 1)
    features = compute_tilt_features(design, components)
    log_prior = np.log(np.maximum(components.prior, 1e-300))

    def compute_residuals(tilt: Floats) -> Floats:
        return np.append((expected @ softmax(log_prior + features @ tilt) - observed) / errors, tilt)

    tilt = least_squares(compute_residuals, np.zeros(features.shape[1])).x
    return components._replace(prior=softmax(log_prior + features @ tilt))
