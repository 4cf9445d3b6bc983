"""The checks of a model whose skills are discrete."""

from functools import cached_property

import numpy as np

from masterymap.evidence.checks import ModelChecks
from masterymap.evidence.components import compute_point_probabilities
from masterymap.evidence.findings import create_generator
from masterymap.evidence.knowledge_states import summarize_rule_space
from masterymap.evidence.population import DiscretePopulation
from masterymap.evidence.suggestions import suggest_qmatrix_changes
from masterymap.fitting.estimation import compute_reported_posterior
from masterymap.inference.posterior import ComponentPosterior
from masterymap.models.design import ResponseMatrix
from masterymap.models.registry import get_capabilities
from masterymap.numerics.arrays import Floats, Integers, Points
from masterymap.schemas.evidence import M2Statistic, QMatrixValidation, RuleSpaceSummary


class DiscreteChecks(ModelChecks):
    @cached_property
    def population(self) -> DiscretePopulation:
        return DiscretePopulation(self.calibration, self.seed, self.points if self.frozen else None)

    @property
    def max_posterior_students(self) -> int:
        return self.population.max_posterior_students

    @cached_property
    def posterior(self) -> ComponentPosterior:
        rng = create_generator(self.seed, "components")
        return self.population.compute_posterior(self.posterior_steps, rng, self.threads)

    def compute_m2(self) -> M2Statistic:
        population = self.population
        approximate = not population.exact or population.coarse_components is not population.components
        return super().compute_m2().model_copy(update={"approximate": approximate})

    def summarize_rule_space(self) -> RuleSpaceSummary:
        return summarize_rule_space(self.calibration.ability, self.posterior_points, self.posterior)

    def predict_item(self, item: int) -> Floats:
        rows = np.flatnonzero(self.posterior_points[:, item] >= 0)
        table = compute_point_probabilities(
            self.posterior.components.probabilities[self.design.step_item == item]
        )
        return self.posterior.select(rows).compute_mean_without_item(
            table, self.posterior_points[rows, item], table.T
        )

    def _validate_rows(self, items: list[int]) -> QMatrixValidation:
        estimates = dict(zip(self.calibration.model.names, self.population.values.tolist(), strict=True))
        disjunctive = self.calibration.specification.name == "dino"
        return suggest_qmatrix_changes(self.posterior_steps, self.posterior, items, estimates, disjunctive)

    def _draw_step_probabilities(self, rows: Integers, rng: np.random.Generator) -> Floats:
        return self.posterior.components.probabilities[:, self.posterior.select(rows).draw_components(rng)].T

    def _score_retest(
        self, rows: Integers, retest_steps: Points, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        if get_capabilities(self.calibration.specification.name).classifies_by_rule_space:
            first, second = (
                compute_reported_posterior(self.calibration, ResponseMatrix(steps), 1).p_mastery
                for steps in (self.posterior_steps[rows], retest_steps)
            )
            return first, second
        retest = self.population.compute_posterior(retest_steps, rng, self.threads)
        return self.posterior.p_mastery[rows], retest.p_mastery
