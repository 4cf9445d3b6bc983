"""Simulated students who take several assessments, with their true expected shares."""

import datetime
from typing import NamedTuple

import numpy as np
import pandas as pd
from support.scoring import build_trait_calibration, score

from masterymap.longitudinal.history_inputs import Administration
from masterymap.models.design import ResponseMatrix


class SimulatedAdministration(NamedTuple):
    administration: Administration
    traits: np.ndarray
    share: np.ndarray


def build_administration(calibration, steps, month=1, student_index=None, blanks=None):
    design = calibration.design
    points = design.compute_points_earned(steps)
    return Administration(
        f"month-{month}",
        datetime.date(2026, month, 1),
        calibration,
        pd.DataFrame(np.where(points < 0, np.nan, points), columns=design.items),
        score(calibration, ResponseMatrix(steps), blanks=blanks).skills,
        np.arange(len(steps)) if student_index is None else student_index,
        None if blanks is None else pd.DataFrame(blanks, columns=design.items),
    )


def simulate_administration(rng, calibration, traits, month=1, student_index=None):
    design = calibration.design
    probabilities = calibration.model.compute_step_probabilities(calibration.draws[0], traits)
    steps = design.to_steps(design.to_points(rng.random(probabilities.shape) < probabilities))
    administration = build_administration(calibration, steps, month, student_index)
    return SimulatedAdministration(administration, traits, design.compute_shares(probabilities))


def draw_traits(rng, student_count, correlation, skill_count=4):
    general = rng.standard_normal((student_count, 1))
    specific = rng.standard_normal((student_count, skill_count))
    return correlation**0.5 * general + (1 - correlation) ** 0.5 * specific


def simulate_series(rng, student_count, test_count, correlation=0.8, persistence=0.9, design=None):
    """Different forms, whose traits follow a first-order autoregression."""
    skill_count = len(design.skills) if design else 4
    traits, series = draw_traits(rng, student_count, correlation, skill_count), []
    for month in range(1, test_count + 1):
        series.append(
            simulate_administration(rng, build_trait_calibration(rng, design, correlation), traits, month)
        )
        innovation = draw_traits(rng, student_count, correlation, skill_count)
        traits = persistence * traits + (1 - persistence**2) ** 0.5 * innovation
    return series


def simulate_growth(
    rng, student_count, mean=0.4, general_sd=0.4, skill_sd=0.2, start=0.0, design=None, unchanged=0.0
):
    """One form taken twice. `start` is the cohort's distance from the calibration group at first.

    The share `unchanged` of the students do not change at all.
    """
    calibration = build_trait_calibration(rng, design)
    before = start + draw_traits(rng, student_count, 0.8, len(calibration.design.skills))
    after = before + rng.normal(mean, general_sd, (student_count, 1)) + rng.normal(0, skill_sd, before.shape)
    after[: int(unchanged * student_count)] = before[: int(unchanged * student_count)]
    return simulate_administration(rng, calibration, before, 1), simulate_administration(
        rng, calibration, after, 2
    )
