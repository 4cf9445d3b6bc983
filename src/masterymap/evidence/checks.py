"""The checks that need a calibrated model, each on a seeded sample that bounds its cost."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
import pandas as pd

from masterymap.evidence.accuracy import compute_consistency
from masterymap.evidence.components import subsample_components
from masterymap.evidence.findings import NotComputableError, create_generator
from masterymap.evidence.item_fit import compute_item_fit
from masterymap.evidence.m2 import compute_m2
from masterymap.evidence.pairs import check_item_pairs
from masterymap.evidence.person_fit import compute_person_fit
from masterymap.evidence.population import ModelPopulation
from masterymap.evidence.predictive import run_predictive_checks
from masterymap.fitting.calibration import Calibration
from masterymap.inference.posterior import ComponentPosterior
from masterymap.numerics.arrays import Floats, Integers, Points, sample_rows
from masterymap.schemas.evidence import (
    ClassificationConsistency,
    ItemFit,
    ItemPairs,
    M2Statistic,
    PredictiveChecks,
    QMatrixValidation,
    RuleSpaceSummary,
    SkillConsistency,
    SkillTrait,
    TraitStructure,
)

_REPLICATE_RESPONSES = 150_000
"""Students × steps in each posterior predictive replicate."""
_MAX_RETESTS = 4000
_PERSON_FIT_COMPONENTS = 8192
_MIN_QMATRIX_STUDENTS = 100


class ModelChecks(ABC):
    """`points` is the sample of students. `frozen` says that `calibration` was fitted to other students."""

    def __init__(
        self, calibration: Calibration, points: Points, frozen: bool = False, seed: int = 1, threads: int = 1
    ) -> None:
        self.calibration, self.design, self.points = calibration, calibration.design, points
        self.frozen, self.seed, self.threads = frozen, seed, threads

    @property
    @abstractmethod
    def population(self) -> ModelPopulation: ...

    @property
    @abstractmethod
    def max_posterior_students(self) -> int: ...

    @property
    @abstractmethod
    def posterior(self) -> ComponentPosterior:
        """Of the students `posterior_rows`."""

    @cached_property
    def posterior_rows(self) -> Integers:
        return sample_rows(
            len(self.points), self.max_posterior_students, create_generator(self.seed, "posterior")
        )

    @cached_property
    def posterior_points(self) -> Points:
        return self.points[self.posterior_rows]

    @cached_property
    def posterior_steps(self) -> Points:
        return self.design.to_steps(self.posterior_points)

    def compute_m2(self) -> M2Statistic:
        population = self.population
        # A simulated population approximates the model only beside a much smaller sample.
        points = self.points if population.exact else self.posterior_points
        components, coarse = population.components, population.coarse_components
        rng = create_generator(self.seed, "m2")
        return compute_m2(self.design, points, components, coarse, population.generate_perturbations(), rng)

    def check_pairs(self) -> ItemPairs:
        return check_item_pairs(self.design, self.points, self.population.components)

    def run_predictive_checks(self) -> PredictiveChecks:
        rng = create_generator(self.seed, "predictive")
        rows = sample_rows(len(self.points), _REPLICATE_RESPONSES // len(self.design.steps), rng)
        return run_predictive_checks(self.population, self.points[rows], rng)

    def compute_item_fit(self) -> ItemFit:
        return compute_item_fit(self.posterior_points, self.posterior, self.predict_item)

    def validate_qmatrix(self) -> QMatrixValidation:
        if len(self.design.skills) == 1:
            raise NotComputableError("With one skill, no cell of the Q-matrix can change.")
        items = np.flatnonzero((self.posterior_points >= 0).sum(axis=0) >= _MIN_QMATRIX_STUDENTS).tolist()
        if not items:
            raise NotComputableError(f"No item was answered by {_MIN_QMATRIX_STUDENTS} students.")
        return self._validate_rows(items)

    def compute_consistency(self) -> ClassificationConsistency:
        """Each student takes a simulated retest on the same items, with skills drawn from their posterior."""
        design, rng = self.design, create_generator(self.seed, "retest")
        retest_count = min(_MAX_RETESTS, self.max_posterior_students // 2)
        rows = np.resize(rng.permutation(len(self.posterior_points)), retest_count)
        passing, first = self._draw_step_probabilities(rows, rng), self.posterior_points[rows]
        second = np.where(first >= 0, design.to_points(rng.random(passing.shape) < passing), first)
        p_mastery = self._score_retest(rows, design.to_steps(second), rng)
        agreement, by_chance = compute_consistency(*p_mastery, (first >= 0) @ (design.q != 0))
        return ClassificationConsistency(
            skills={
                skill: SkillConsistency(consistency=agreement[k], consistency_by_chance=by_chance[k])
                for k, skill in enumerate(design.skills)
            }
        )

    def describe_traits(self) -> TraitStructure:
        """The loadings on the common factor, and the correlations that they imply."""
        skills, names = self.design.skills, self.calibration.model.names
        if f"loading[{skills[0]}]" not in names:
            raise NotComputableError("This population structure has no common factor.")
        loadings = self.calibration.draws[:, [names.index(f"loading[{skill}]") for skill in skills]]
        correlations = loadings.T @ loadings / len(loadings)
        np.fill_diagonal(correlations, 1)
        if len(skills) == 1:
            loadings = np.full_like(loadings, np.nan)  # not identified
        return TraitStructure(
            skills={
                skill: SkillTrait(loading=draws.mean(), loading_sd=draws.std())
                for skill, draws in zip(skills, loadings.T, strict=True)
            },
            correlations=correlations,
        )

    def compute_person_fit(self, steps: Points) -> pd.DataFrame:
        """For any students' `steps`, not only the sample's."""
        rng = create_generator(self.seed, "students")
        components = subsample_components(self.population.calibration_components, _PERSON_FIT_COMPONENTS, rng)
        return compute_person_fit(steps, self.calibration.ability, components, self.threads)

    @abstractmethod
    def summarize_rule_space(self) -> RuleSpaceSummary: ...

    @abstractmethod
    def predict_item(self, item: int) -> Floats:
        """For each of `posterior_rows` who saw `item`, each score's probability given the other answers."""

    @abstractmethod
    def _validate_rows(self, items: list[int]) -> QMatrixValidation: ...

    @abstractmethod
    def _draw_step_probabilities(self, rows: Integers, rng: np.random.Generator) -> Floats:
        """`rows` × steps, at one posterior draw of each student's skills."""

    @abstractmethod
    def _score_retest(
        self, rows: Integers, retest_steps: Points, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """The mastery probabilities of `rows` from their own answers, and from `retest_steps`."""
