"""The checks of a model whose skills are continuous."""

from functools import cached_property

import numpy as np

from masterymap.evidence.cavities import ItemCavity
from masterymap.evidence.checks import ModelChecks
from masterymap.evidence.findings import NotComputableError
from masterymap.evidence.population import TraitPopulation
from masterymap.evidence.posteriors import sample_profiles
from masterymap.evidence.trait_suggestions import suggest_trait_changes
from masterymap.inference.posterior import ComponentPosterior
from masterymap.inference.traits.propagation import TraitGaussian, approximate_trait_posterior
from masterymap.models.hoirt import TraitParameters
from masterymap.numerics.arrays import Floats, Integers, Points
from masterymap.schemas.evidence import QMatrixValidation, RuleSpaceSummary, TraitStructure

_MAX_STUDENTS, _MIN_STUDENTS = 6000, 3000
_MAX_RESPONSES = 240_000
"""Students × presented steps in the posterior, between those bounds."""
_PROFILE_SAMPLES = 32


class TraitChecks(ModelChecks):
    @cached_property
    def population(self) -> TraitPopulation:
        return TraitPopulation(self.calibration, self.seed, self.points if self.frozen else None)

    @cached_property
    def max_posterior_students(self) -> int:
        steps_per_student = ((self.points >= 0).mean(axis=0) @ self.design.points).clip(min=1)
        return int(np.clip(_MAX_RESPONSES / steps_per_student, _MIN_STUDENTS, _MAX_STUDENTS))

    @cached_property
    def parameters(self) -> TraitParameters:
        return self.population.model.get_parameters(self.population.values)

    @cached_property
    def traits(self) -> TraitGaussian:
        """Of the students `posterior_rows`."""
        return self._approximate_traits(self.posterior_steps)

    @cached_property
    def posterior(self) -> ComponentPosterior:
        model, values = self.population.model, self.population.values
        return sample_profiles(model, values, self.posterior_steps, _PROFILE_SAMPLES, self.seed, self.threads)

    def describe_traits(self) -> TraitStructure:
        structure = super().describe_traits()
        error_variance = np.diagonal(self.traits.covariance, axis1=1, axis2=2).mean(axis=0)
        reliability = 1 - error_variance / np.diag(self.population.trait_prior[1])
        skills = {
            skill: trait.model_copy(update={"cut": share, "trait_reliability": value})
            for (skill, trait), share, value in zip(
                structure.skills.items(),
                self.population.model.cut.tolist(),
                reliability.tolist(),
                strict=True,
            )
        }
        return structure.model_copy(update={"skills": skills})

    def summarize_rule_space(self) -> RuleSpaceSummary:
        raise NotComputableError("Continuous skills have no ideal answers, and so no knowledge states.")

    def predict_item(self, item: int) -> Floats:
        return self.build_cavity(item).predict_points()

    def build_cavity(self, item: int) -> ItemCavity:
        """The cavity of the item with the index `item`."""
        return ItemCavity(self.design, self.parameters, self.traits, self.posterior_steps, item)

    def _validate_rows(self, items: list[int]) -> QMatrixValidation:
        return suggest_trait_changes(self.design, items, self.build_cavity)

    def _draw_step_probabilities(self, rows: Integers, rng: np.random.Generator) -> Floats:
        roots = np.linalg.cholesky(self.traits.covariance[rows])
        noise = np.matvec(roots, rng.standard_normal(roots.shape[:2]))
        return self.parameters.compute_probabilities(self.traits.mean[rows] + noise)

    def _score_retest(
        self, rows: Integers, retest_steps: Points, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        # Only the side of 0.5 matters, and the share at the mean traits is close to the posterior median.
        model, means = (
            self.population.model,
            (self.traits.mean[rows], self._approximate_traits(retest_steps).mean),
        )
        first, second = (model.compute_shares(self.population.values, mean) >= model.cut for mean in means)
        return first.astype(float), second.astype(float)

    def _approximate_traits(self, steps: Points) -> TraitGaussian:
        return approximate_trait_posterior(self.parameters, steps, self.population.trait_prior, self.threads)
