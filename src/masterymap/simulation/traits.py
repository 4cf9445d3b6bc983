"""Tests of continuous skills (`hoirt`), and students whose traits carry over from one test to the next."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from masterymap.models.base import ModelSpecification
from masterymap.models.design import AssessmentDesign
from masterymap.models.hoirt import HigherOrderIRT
from masterymap.numerics.arrays import Floats
from masterymap.simulation.administration import SimulatedOutcome
from masterymap.simulation.state_files import compute_meets_score

# Two raters each give 0 to 5 and mostly agree, so the step from an odd to an even total is rarely failed.
_ESSAY_SLOPES = [1.3, 0.4] * 5
_ESSAY_INTERCEPTS = [0.9, 2.2, 1.4, 2.2, 0.5, 2.2, -0.4, 2.2, -1.2, 2.2]
_REFERENCE_SIZE, _NEIGHBOR_COUNT = 10_000, 500
# Variance fractions and autocorrelations that make consecutive tests' common factors correlate at 0.9.
_STABLE_FRACTION, _GENERAL_AUTOCORRELATION = 0.7, 2 / 3
_SCHOOL_FRACTION, _SPECIFIC_AUTOCORRELATION = 0.2, 0.8


class TraitTest(NamedTuple):
    """A test with its true parameters."""

    model: HigherOrderIRT
    values: pd.Series

    def administer(
        self, general: Floats, specific: Floats, rng: np.random.Generator, growth: float = 0.0
    ) -> SimulatedOutcome:
        """Simulate the answers of students whose traits are known.

        Args:
            general: Each student's standard normal common factor.
            specific: Students × skills of standard normal specific factors.
            rng: The source of randomness.
            growth: Added to every trait, in SDs.
        """
        design, parameters = self.model.design, self.model.get_parameters(self.values.to_numpy())
        traits = parameters.compose_traits(general, specific) + growth
        probabilities = parameters.compute_probabilities(traits)
        shares = design.compute_shares(probabilities)
        points = design.to_points(rng.random(probabilities.shape) < probabilities)
        latent = {"theta": general, "traits": traits, "share": shares}
        return SimulatedOutcome(points, None, shares >= self.model.cut, latent)

    def set_cut_to_meets(self) -> None:
        """Define mastery as the mean share of students whose expected total is the lowest Meets score."""
        design, parameters = self.model.design, self.model.get_parameters(self.values.to_numpy())
        factors = np.random.default_rng(0).standard_normal((_REFERENCE_SIZE, len(design.skills) + 1))
        probabilities = parameters.compute_probabilities(
            parameters.compose_traits(factors[:, 0], factors[:, 1:])
        )
        totals = design.compute_step_points(probabilities).sum(axis=1)
        distances = np.abs(totals - compute_meets_score(int(design.points.sum())))
        self.model.cut = design.compute_shares(probabilities[np.argsort(distances)[:_NEIGHBOR_COUNT]]).mean(
            axis=0
        )


def build_trait_test(
    design: AssessmentDesign, rng: np.random.Generator, correlation: float | None = None
) -> TraitTest:
    """Return a test of `design` with typical parameters. Only its one-point items can be guessed.

    Args:
        design: The items and skills. An item of 10 points is an essay.
        rng: The source of randomness.
        correlation: That of every two skills. By default each skill's loading is drawn, for about 0.8.
    """
    model = HigherOrderIRT(ModelSpecification("hoirt", guessing=True), design)
    values = pd.Series(model.draw_example_values(rng), model.names)
    steps, step_points = np.array(design.steps), design.points[design.step_item]
    values[[f"c[{step}]" for step in steps[step_points > 1]]] = 0.0
    if essay_steps := steps[step_points == len(_ESSAY_SLOPES)].tolist():
        values[[f"a[{step}]" for step in essay_steps]] = _ESSAY_SLOPES
        values[[f"intercept[{step}]" for step in essay_steps]] = _ESSAY_INTERCEPTS
    if correlation is not None:
        values[[f"loading[{skill}]" for skill in design.skills]] = np.sqrt(correlation)
    return TraitTest(model, values)


class TraitProcess:
    """One subject's standard normal factors for a group of students, as a first-order autoregression."""

    def __init__(self, advantage: Floats, school_effects: Floats, rng: np.random.Generator) -> None:
        """Start the process.

        Args:
            advantage: Each student's standard normal standing, which all subjects and dates share.
            school_effects: Students × skills: the standard normal strength of the student's school.
            rng: The source of randomness for every later step.
        """
        self._advantage, self._school_effects, self._rng = advantage, school_effects, rng
        self._general = rng.standard_normal(advantage.shape)
        self._specific = rng.standard_normal(school_effects.shape)

    def advance(self) -> tuple[Floats, Floats]:
        """Move on to the next test, and return the common factor and the students × skills specific ones."""
        general, specific = (self._rng.standard_normal(one.shape) for one in (self._general, self._specific))
        self._general = _mix(self._general, general, _GENERAL_AUTOCORRELATION**2)
        self._specific = _mix(self._specific, specific, _SPECIFIC_AUTOCORRELATION**2)
        return (
            _mix(self._advantage, self._general, _STABLE_FRACTION),
            _mix(self._school_effects, self._specific, _SCHOOL_FRACTION),
        )


def _mix(first: Floats, second: Floats, fraction: float) -> Floats:
    """Return the standard normal combination in which `first` explains `fraction` of the variance."""
    return np.sqrt(fraction) * first + np.sqrt(1 - fraction) * second
