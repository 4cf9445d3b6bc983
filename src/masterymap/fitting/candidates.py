"""Candidate models at their maximum likelihood, from which the automatic choices are made."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from masterymap.inference.mixture.modes import START_COUNT, MultiStartOptimizer
from masterymap.inference.mixture.packing import pack_responses
from masterymap.inference.traits.modes import TraitOptimizer
from masterymap.models.ability import AbilityScale
from masterymap.models.base import ModelSpecification
from masterymap.models.design import AssessmentDesign, ResponseMatrix
from masterymap.models.hoirt import HigherOrderIRT
from masterymap.models.irt import Irt
from masterymap.models.mixture import MixtureModel
from masterymap.models.registry import build_model
lazy from masterymap.inference.gibbs.engine import GibbsEngine

ABILITY_BASELINES = ("2pl", "3pl")
_MAX_MULTISTART_COMPONENTS = 1024
_SCREENING_MARGIN, _SCREENING_FRACTION = 100.0, 0.01
"""A model is far behind another by this constant plus this fraction of its BIC."""


class InformationCriteria(NamedTuple):
    max_log_likelihood: float
    n_parameters: int
    bic: float

    @property
    def aic(self) -> float:
        return 2 * (self.n_parameters - self.max_log_likelihood)


class CandidateModels:
    """Each model of `design` is optimized on `responses` once, however often it is asked for."""

    def __init__(self, design: AssessmentDesign, responses: ResponseMatrix, seed: int, threads: int) -> None:
        self.design, self.responses, self.seed, self.threads = design, responses, seed, threads
        self._packed = pack_responses(responses.steps)
        self._mixture_optimizers: dict[ModelSpecification, MultiStartOptimizer] = {}
        self._trait_optimizers: dict[ModelSpecification, TraitOptimizer] = {}
        self._criteria: dict[ModelSpecification, InformationCriteria] = {}
        self.table: dict[str, InformationCriteria] = {}
        """The candidates that the summary lists, by label."""

    def optimize_mixture(self, specification: ModelSpecification) -> MultiStartOptimizer:
        """The modes of `specification`, which the mixture engine must take."""
        if specification not in self._mixture_optimizers:
            model = build_model(specification, self.design)
            assert isinstance(model, MixtureModel)
            few_starts = (
                specification.name in ABILITY_BASELINES or model.component_count > _MAX_MULTISTART_COMPONENTS
            )
            self._mixture_optimizers[specification] = MultiStartOptimizer(
                model, self.responses, self.seed, self.threads, 2 if few_starts else START_COUNT, self._packed
            )
        return self._mixture_optimizers[specification]

    def optimize_traits(self, specification: ModelSpecification) -> TraitOptimizer:
        """The mode of `specification`, whose skills are continuous."""
        if specification not in self._trait_optimizers:
            model = HigherOrderIRT(specification, self.design)
            self._trait_optimizers[specification] = TraitOptimizer(
                model, self.responses, self.seed, self.threads
            )
        return self._trait_optimizers[specification]

    def evaluate(self, specification: ModelSpecification, engine: str = "mixture") -> InformationCriteria:
        """The criteria of `specification`, at the maximum that `engine` finds without sampling."""
        if specification not in self._criteria:
            model = build_model(specification, self.design)
            if engine == "gibbs":
                log_likelihood = GibbsEngine(model, self.responses).max_log_likelihood(
                    self.seed, self.threads
                )
            elif engine == "traits":
                log_likelihood = self.optimize_traits(specification).max_log_likelihood
            else:
                log_likelihood = self.optimize_mixture(specification).maximum.log_likelihood
            self._criteria[specification] = self.compute_criteria(log_likelihood, model.n_parameters)
        return self._criteria[specification]

    def screen(self, engines: Mapping[ModelSpecification, str], rival_bic: float) -> None:
        """Skip the search for further maxima of the forms in `engines` that are far behind `rival_bic`.

        Nothing is skipped if any form beats `rival_bic`, since the choice among the forms then matters.
        """
        limit, estimates = rival_bic * (1 + _SCREENING_FRACTION) + _SCREENING_MARGIN, {}
        for form, engine in engines.items():
            if engine == "mixture":
                optimizer = self.optimize_mixture(form)
                count = optimizer.model.n_parameters
                sufficient = (self.compute_criteria(0.0, count).bic - limit) / 2
                if (log_likelihood := optimizer.estimate_max_log_likelihood(sufficient)) < sufficient:
                    estimates[form] = self.compute_criteria(log_likelihood, count)
                    continue
            if self.evaluate(form, engine).bic < rival_bic:
                return
        self._criteria = estimates | self._criteria

    def compute_criteria(self, log_likelihood: float, parameter_count: int) -> InformationCriteria:
        """The criteria of a model with this maximum `log_likelihood` and `parameter_count`."""
        penalty = parameter_count * math.log(len(self.responses.steps))
        return InformationCriteria(log_likelihood, parameter_count, penalty - 2 * log_likelihood)

    @cached_property
    def ability_model(self) -> str:
        """The 2PL or the 3PL, whichever has the better BIC."""
        self.table |= {name: self.evaluate(ModelSpecification(name)) for name in ABILITY_BASELINES}
        return min(ABILITY_BASELINES, key=lambda name: self.table[name].bic)

    @cached_property
    def ability(self) -> AbilityScale:
        """`ability_model` at its posterior mode."""
        optimizer = self.optimize_mixture(ModelSpecification(self.ability_model))
        assert isinstance(optimizer.model, Irt)
        return optimizer.model.get_ability_scale(optimizer.values)

    def check_skills_add_value(self, *criteria: InformationCriteria) -> bool:
        """Whether any of the skill models with these `criteria` has a better BIC than `ability_model`."""
        baseline = self.evaluate(ModelSpecification(self.ability_model))
        return any(each.bic < baseline.bic for each in criteria)
