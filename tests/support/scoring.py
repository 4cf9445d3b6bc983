"""Calibrations with known parameters, so that scores can be tested against the truth without a fit."""

import numpy as np
import pandas as pd
from support.designs import make_design

from masterymap.config.fit import ScoreSettings
from masterymap.fitting.calibration import Calibration
from masterymap.fitting.scorer import score_students
from masterymap.models.ability import AbilityScale
from masterymap.models.base import ModelSpecification
from masterymap.models.design import AssessmentDesign
from masterymap.models.registry import build_model
from masterymap.scoring.context import ScoringContext


def build_blueprint_design(item_count=32, skill_count=4, prefix="s"):
    """One skill an item."""
    q = np.eye(skill_count, dtype=np.int8)[np.arange(item_count) % skill_count]
    items = tuple(f"q{item + 1}" for item in range(item_count))
    skills = tuple(f"{prefix}{skill + 1}" for skill in range(skill_count))
    return AssessmentDesign(items, skills, q, np.ones(item_count, np.int8))


def build_trait_calibration(rng, design=None, correlation=0.8):
    """A `hoirt` calibration of three-parameter items, whose one draw is the truth."""
    design = design or build_blueprint_design()
    step_count = len(design.steps)
    slope = np.exp(rng.normal(0.35, 0.25, step_count))
    ability = AbilityScale(slope, rng.normal(-0.2, 0.8, step_count), rng.uniform(0.1, 0.25, step_count))
    loading = np.full(len(design.skills), min(correlation, 0.9999) ** 0.5)
    values = np.concatenate([slope, -slope * ability.b, ability.c, loading])
    specification = ModelSpecification("hoirt", guessing=True)
    return Calibration(specification, design, "traits", values[None], ability, 10**6, correlation < 1)


def build_discrete_calibration(rng, name="rrum", design=None, engine="mixture", draw_sd=0.0, **specification):
    """A calibration and its true values. Its 40 draws, and the truth, have the relative error `draw_sd`."""
    design = design or make_design(24, 4, two_point=2)
    model = build_model(ModelSpecification(name, **specification), design)
    center = model.draw_example_values(rng)
    truth, *draws = center * (1 - np.abs(rng.normal(0, draw_sd, (41 if draw_sd else 2, len(center)))))
    step_count = len(design.steps)
    ability = AbilityScale(np.ones(step_count), np.zeros(step_count), np.zeros(step_count))
    return Calibration(model.specification, design, engine, np.array(draws), ability, 3000, True), truth


def score(calibration, responses, **context):
    student_ids = pd.Index([f"id{row:05}" for row in range(len(responses.steps))])
    settings = ScoreSettings()
    return score_students(
        student_ids, calibration.design, responses, calibration, settings, 1, ScoringContext(**context)
    )


def get_column(scores, name):
    """A column of the skills table as students × skills."""
    return scores.skills[name].to_numpy().reshape(len(scores.students), -1)


def measure_coverage(truth, low, high):
    return np.mean((low - 1e-9 <= truth) & (truth <= high + 1e-9))


def measure_rmse(estimate, truth):
    return np.sqrt(np.mean((estimate - truth) ** 2))


def measure_relative_accuracy(relative, truth):
    """The share of the labels in `relative` that agree with `truth` against its row's mean."""
    deviation = truth - truth.mean(axis=1, keepdims=True)
    return np.concatenate(
        [deviation[relative == "strength"] > 0, deviation[relative == "weakness"] < 0]
    ).mean()


def simulate_passages(rng, calibration, student_count, passage, passage_sd):
    """Traits and steps, where the items with one entry of `passage` (-1 for none) share a random effect."""
    model, values = calibration.model, calibration.draws[0]
    parameters = model.get_parameters(values)
    traits = model.draw_traits(values, rng.standard_normal(student_count), rng)
    effects = rng.normal(0, passage_sd, (student_count, passage.max() + 2))[:, passage] * (passage >= 0)
    probabilities = parameters._replace(
        intercept=parameters.intercept + parameters.slope * effects
    ).compute_probabilities(traits)
    return traits, (rng.random(probabilities.shape) < probabilities).astype(np.int8)
