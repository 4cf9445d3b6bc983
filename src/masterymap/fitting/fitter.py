"""Fitting a model: make its automatic choices, sample it through the gate, and summarize it."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from masterymap.config.fit import FitSettings, Link
from masterymap.errors import InputError
from masterymap.fitting.calibration import Calibration
from masterymap.fitting.candidates import CandidateModels
from masterymap.fitting.engines import choose_engine
from masterymap.fitting.linking import AnchorLink, check_anchors, link_forms
from masterymap.fitting.results import (
    FitResult,
    build_fit_result,
    build_unfitted_result,
    build_unsampled_result,
)
from masterymap.fitting.sample import MIN_SAMPLE_STUDENTS, draw_calibration_sample
from masterymap.fitting.selection import (
    DECISIVE_AIC_DIFFERENCE,
    Selection,
    create_specification,
    evaluate_form,
    screen_fusion_forms,
    select_reported_model,
    select_specification,
    select_unpooled_guessing,
)
from masterymap.inference.base import InferenceEngine
from masterymap.inference.gate import PosteriorSample, SamplerCheckpoint, sample_until_converged
from masterymap.inference.mixture.engine import MixtureEngine
from masterymap.inference.traits.engine import TraitEngine
from masterymap.models.base import ModelSpecification
from masterymap.models.design import AssessmentDesign, ResponseMatrix
from masterymap.models.registry import build_model, get_capabilities, list_fitted_models
from masterymap.numerics.arrays import Floats
from masterymap.sources import compute_code_digest
lazy from masterymap.inference.registry import ENGINES

FULL_MODEL_DRAW_FRACTION = 0.1
"""The share of `max_draws` that the full fusion model has to converge, unless BIC prefers it too."""


@dataclass
class ModelFitter:
    """Fits models of `design` to `responses`."""

    design: AssessmentDesign
    responses: ResponseMatrix
    settings: FitSettings
    seed: int
    threads: int = 1
    checkpoint: Path | None = None
    """Where chains are saved as they run."""
    reported_model: str | None = None
    """The assessment's `model` setting, if another model is fitted for comparison with it."""

    def fit(self, name: str, link: Link | None = None) -> FitResult:
        """The fit of the model `name`, or of the one that `auto` reports, linked by the anchors in `link`."""
        return next(iter(self.fit_models(name, link).values()))

    def fit_models(
        self, name: str, link: Link | None = None, compare: Collection[str] = ()
    ) -> dict[str, FitResult]:
        """The fit of each model that the setting `model: <name>` fits, the reported one first.

        Under `auto`, the other model is sampled only if it is in `compare`.
        """
        # A threaded BLAS sums in an order that depends on its threads.
        with threadpool_limits(1):
            self._draw_sample(self.settings, name)
            anchors = self._link_anchors(name, link) if link else None
            if name == "auto":
                return self._fit_auto(anchors, compare)
            return {name: self._fit_model(name, anchors)}

    def _draw_sample(self, settings: FitSettings, name: str) -> None:
        sample = draw_calibration_sample(
            self.design, self.responses, settings, self.reported_model or name, self.seed
        )
        self._candidates = CandidateModels(self.design, sample, self.seed, self.threads)

    def _fit_auto(self, anchors: AnchorLink | None, compare: Collection[str]) -> dict[str, FitResult]:
        candidates, results = self._candidates, {}
        plain = create_specification("hoirt", self.settings)
        selections = {"hoirt": select_unpooled_guessing(plain, candidates)}
        try:
            if not anchors and "fusion" not in compare:
                screen_fusion_forms(candidates, self.settings)
            selections["fusion"] = select_specification("fusion", candidates, self.settings)
            evaluate_form(selections["fusion"].specification, candidates, self.settings)
            reported, reason = select_reported_model(candidates)
        except InputError as error:
            results["fusion"] = build_unfitted_result("fusion", len(self.responses.steps), str(error))
            reported, reason = (
                "hoirt",
                "the fusion model cannot be fitted to this Q-matrix with these settings",
            )
        if anchors and anchors.is_linked:
            reported, reason = (
                anchors.earlier.specification.name,
                "the form that this one is linked to has that model",
            )
        results[reported] = self._fit_model(reported, anchors)
        if (
            reported == "fusion"
            and not results[reported].summary["converged"]
            and not (anchors and anchors.is_linked)
        ):
            reported, reason = (
                "hoirt",
                "the fusion model has the better BIC, but did not pass the convergence gate",
            )
            self._candidates = candidates
            results[reported] = self._fit_model(reported, anchors)
        for name in selections.keys() - results.keys():
            if name in compare:
                results[name] = self._fit_model(name, None)
            else:
                results[name] = build_unsampled_result(selections[name], candidates)
        for name, result in results.items():
            result.summary.update({"reported": name == reported, "selection_reason": reason})
        return {reported: results[reported], **results}

    def _fit_model(self, name: str, anchors: AnchorLink | None) -> FitResult:
        if anchors and anchors.is_linked:
            is_continuous = get_capabilities(name).skills == "continuous"
            specification = replace(anchors.earlier.specification, linked=is_continuous)
            selection = Selection(specification, "as in the form that this one is linked to")
            engine, sample = self._sample(specification, self.settings, anchors)
        else:
            selection = select_specification(name, self._candidates, self.settings)
            if selection.specification.residual and self.settings.residual == "auto":
                selection, engine, sample = self._sample_full_model(selection)
            else:
                engine, sample = self._sample(selection.specification, self.settings)
        student_count = len(self.responses.steps)
        return build_fit_result(
            selection, engine, sample, self._candidates, self.settings, anchors, student_count
        )

    def _sample_full_model(self, selection: Selection) -> tuple[Selection, InferenceEngine, PosteriorSample]:
        """The reduced model replaces a full one that fails the gate only if their AICs are close."""
        settings, name = self.settings, selection.specification.name
        full, reduced = self._candidates.table["full"], self._candidates.table["reduced"]
        can_subsample = (
            not settings.max_students and len(self._candidates.responses.steps) > MIN_SAMPLE_STUDENTS
        )
        gate = settings
        if can_subsample or reduced.bic <= full.bic:
            gate = gate.model_copy(
                update={"max_draws": max(int(gate.max_draws * FULL_MODEL_DRAW_FRACTION), 8)}
            )
        engine, sample = self._sample(selection.specification, gate)
        if sample.converged:
            return selection, engine, sample
        if can_subsample:
            # A short test leaves a curved ridge, which more students make too narrow to follow.
            self._draw_sample(settings.model_copy(update={"max_students": MIN_SAMPLE_STUDENTS}), name)
            selection = select_specification(name, self._candidates, settings)
            if selection.specification.residual:
                return self._sample_full_model(selection)
        elif reduced.aic - full.aic > DECISIVE_AIC_DIFFERENCE:
            return selection, engine, sample
        else:
            reason = "the full model's AIC is only slightly better, and it did not pass the convergence gate"
            selection = Selection(replace(selection.specification, residual=False), reason)
        return selection, *self._sample(selection.specification, settings)

    def _link_anchors(self, name: str, link: Link) -> AnchorLink:
        earlier = Calibration.load(link.to)
        check_anchors(self.design, earlier, link.items)
        earlier_name = earlier.specification.name
        if earlier_name not in list_fitted_models(name):
            raise InputError(
                f"linked forms need the same model. The earlier form has {earlier_name}, and this one {name}."
            )
        unlinked = None
        if earlier.skills_add_value:
            specification = replace(earlier.specification, linked=False)
            unlinked = build_model(specification, self.design), self._estimate_unlinked_values(specification)
        response_counts = (self._candidates.responses.steps >= 0).sum(axis=0)
        return link_forms(
            self.design, self._candidates.ability, unlinked, response_counts, earlier, link.items
        )

    def _estimate_unlinked_values(self, specification: ModelSpecification) -> Floats:
        match choose_engine(specification, self.design, self.settings.engine):
            case "mixture":
                return self._candidates.optimize_mixture(specification).values
            case "traits":
                return self._candidates.optimize_traits(specification).values
        return self._sample(specification, self.settings)[1].draws.mean(axis=(0, 1))

    def _create_engine(
        self, specification: ModelSpecification, anchors: AnchorLink | None
    ) -> InferenceEngine:
        candidates, engine = self._candidates, choose_engine(specification, self.design, self.settings.engine)
        if engine == "mixture" and not anchors:
            optimizer = candidates.optimize_mixture(specification)
            return MixtureEngine(optimizer.model, candidates.responses, optimizer)
        if engine == "traits" and not anchors:
            trait_optimizer = candidates.optimize_traits(specification)
            return TraitEngine(trait_optimizer.model, candidates.responses, trait_optimizer)
        model = build_model(specification, self.design)
        if anchors:
            anchors.set_anchor_priors(model)
        return ENGINES[engine](model, candidates.responses)

    def _sample(
        self, specification: ModelSpecification, gate: FitSettings, anchors: AnchorLink | None = None
    ) -> tuple[InferenceEngine, PosteriorSample]:
        engine = self._create_engine(specification, anchors)
        chains = engine.create_chains(np.random.SeedSequence(self.seed).spawn(gate.chains), self.threads)
        checkpoint = None
        if self.checkpoint:
            checkpoint = SamplerCheckpoint(
                self.checkpoint, self._compute_checkpoint_key(engine, gate, anchors)
            )
        task = f"Sampling {specification.name}"
        return engine, sample_until_converged(
            chains, gate, engine.first_draws, self.threads, task, checkpoint, engine.warm_up
        )

    def _compute_checkpoint_key(
        self, engine: InferenceEngine, gate: FitSettings, anchors: AnchorLink | None
    ) -> str:
        """A digest of all that the draws depend on."""
        design, responses, link = self.design, self._candidates.responses, anchors and anchors.summarize()
        settings = engine.model.specification, gate, self.seed, link, design.prerequisites
        digest = hashlib.sha256(repr((*settings, compute_code_digest(__name__))).encode())
        for array in (design.q, design.points, responses.steps, responses.seconds):
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        return digest.hexdigest()
