"""A fit as the tables, the summary and the calibration that are stored."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from masterymap.config.fit import FitSettings
from masterymap.fitting.calibration import Calibration
from masterymap.fitting.candidates import CandidateModels, InformationCriteria
from masterymap.fitting.cuts import choose_initial_cut
from masterymap.fitting.engines import choose_engine, choose_scoring_engine
from masterymap.fitting.linking import AnchorLink
from masterymap.fitting.selection import Selection, get_form_label
from masterymap.inference.base import InferenceEngine
from masterymap.inference.chain import select_evenly_spaced
from masterymap.inference.gate import PosteriorSample
from masterymap.models.base import Model
from masterymap.models.confounding import describe_confounded_pairs
from masterymap.models.registry import get_capabilities
from masterymap.numerics.arrays import Floats
from masterymap.schemas.fit import FitSummary
from masterymap.scoring.ability import estimate_ability
from masterymap.scoring.dependence import find_dependent_skills
from masterymap.storage import to_json_value

_PARAMETER_COLUMNS = ["parameter", "mean", "sd", "q05", "q95", "rhat", "ess_bulk", "ess_tail"]
_UNKNOWN_FIGURES = dict.fromkeys(["max_rhat", "min_ess", "n_parameters", "dic", "max_log_likelihood", "bic"])
_WORST_PARAMETER_COUNT = 5
# Scores average over draws in inverse proportion to the students, as the parameters' variance falls.
_STUDENT_DRAWS, _MIN_DRAWS, _MAX_DRAWS = 4_000_000, 20, 600
_SIGNIFICANT_DIGITS = 7
_ABILITY_QUANTILE_COUNT = 201


class FitResult(NamedTuple):
    """The contents of `fit/<model>/`."""

    draws: pd.DataFrame
    parameters: pd.DataFrame
    summary: FitSummary
    calibration: Calibration | None
    """None for a model that was not sampled. It may be used only if the summary says `converged`."""


def build_unfitted_result(name: str, student_count: int, reason: str) -> FitResult:
    """Empty tables for the model `name`, not fitted to `student_count` students for this `reason`."""
    summary = {
        "model": name,
        "fitted": False,
        "converged": False,
        "reason": reason,
        "students": student_count,
    }
    draws = pd.DataFrame(columns=["chain", "draw"], dtype=int)
    parameters = pd.DataFrame(columns=_PARAMETER_COLUMNS, dtype=float).astype({"parameter": str})
    return FitResult(draws, parameters, to_json_value(summary | _UNKNOWN_FIGURES | {"notes": []}), None)


def build_unsampled_result(selection: Selection, candidates: CandidateModels) -> FitResult:
    """The result for the model that `auto` does not report: its criteria among `candidates`, and no draws."""
    name, criteria = selection.specification.name, candidates.table[get_form_label(selection.specification)]
    reason = (
        f"it is not reported, so it was not sampled. `compare: [{name}]` and `run --refit` give its draws"
    )
    result = build_unfitted_result(name, len(candidates.responses.steps), reason)
    summary = {"fitted": True, "sampled": False, **criteria._asdict(), **_describe_selection(selection)}
    summary |= _describe_candidates(candidates)
    summary["skills_add_value"] = _check_skills_add_value(selection, criteria, candidates)
    result.summary.update(to_json_value(summary))
    return result


def build_fit_result(
    selection: Selection,
    engine: InferenceEngine,
    sample: PosteriorSample,
    candidates: CandidateModels,
    settings: FitSettings,
    anchors: AnchorLink | None,
    scored_count: int,
) -> FitResult:
    """The result of one sampled model.

    Args:
        selection: The model, and the reason for its form.
        engine: The engine that sampled it.
        sample: Its draws.
        candidates: The students that it was fitted to, and the models that it is compared with.
        settings: The gate.
        anchors: The outcome of a link, if one was asked for.
        scored_count: The number of students who took the test, of whom `candidates` may hold a sample.
    """
    model, specification, design = engine.model, selection.specification, candidates.design
    steps, pooled_draws = candidates.responses.steps, np.concatenate(sample.draws)
    statistics = engine.summarize_fit(pooled_draws, sample.deviance.ravel(), candidates.threads)
    criteria = None
    if specification.guessing_mean and not specification.linked:
        criteria = candidates.table[specification.name]
        statistics |= criteria._asdict()
    elif (log_likelihood := statistics.get("max_log_likelihood")) is not None:
        criteria = candidates.compute_criteria(log_likelihood, model.n_accuracy_parameters)
        if (label := get_form_label(specification)) in candidates.table:
            # The Gibbs engine reaches a higher maximum from its draws than it could from a pilot run.
            candidates.table[label] = criteria
    draws = select_scoring_draws(pooled_draws, scored_count)
    ability, earlier = (anchors.ability, anchors.earlier) if anchors else (candidates.ability, None)
    earlier = earlier if anchors and anchors.is_linked else None
    skills_add_value = _check_skills_add_value(selection, criteria, candidates)
    calibration = Calibration(
        specification=specification,
        design=design,
        engine=choose_scoring_engine(specification, design, settings.engine),
        draws=draws,
        ability=ability,
        students=len(steps),
        skills_add_value=skills_add_value,
        linked_to=(earlier.id, *earlier.linked_to) if earlier else (),
        cut=choose_initial_cut(model, draws, earlier),
        ability_quantiles=np.quantile(
            estimate_ability(ability, steps)[0], np.linspace(0, 1, _ABILITY_QUANTILE_COUNT)
        ).round(6),
        dependent_skills=find_dependent_skills(model, draws, ability, steps) if skills_add_value else (),
    )
    summary = {
        "model": specification.name,
        "fitted": True,
        "engine": choose_engine(specification, design, settings.engine),
        "structure": specification.structure,
        "students": len(steps),
        "n_parameters": model.n_parameters,
        **summarize_convergence(model.names, sample, settings),
        **statistics,
        **_describe_selection(selection),
        "bic": criteria and criteria.bic,
        **_describe_candidates(candidates),
        "skills_add_value": skills_add_value,
        "calibration_id": calibration.id if sample.converged else None,
        "link": anchors and anchors.summarize(),
        "notes": [
            *model.notes,
            *statistics.get("notes", []),
            *_list_notes(model, anchors, len(steps), scored_count),
        ],
    }
    tables = build_draws_table(model.names, sample), build_parameters_table(model.names, sample)
    return FitResult(*tables, to_json_value(summary), calibration)


def _check_skills_add_value(
    selection: Selection, criteria: InformationCriteria | None, candidates: CandidateModels
) -> bool:
    capabilities = get_capabilities(selection.specification.name)
    if criteria is None or capabilities.skills == "none":
        return False
    if capabilities.skills == "continuous" and len(candidates.design.skills) == 1:
        return False  # That is the ability model itself.
    # A residual that was kept for calibrated probabilities must not cost the skills their verdict.
    reduced = candidates.table.get("reduced", criteria) if capabilities.has_residual else criteria
    return candidates.check_skills_add_value(criteria, reduced)


def _describe_selection(selection: Selection) -> dict[str, Any]:
    specification, capabilities = selection.specification, get_capabilities(selection.specification.name)
    if capabilities.skills == "continuous":
        return {"guessing_kept": specification.guessing, "guessing_reason": selection.reason}
    if specification.name in ("fusion", "rrum"):
        return {"residual_kept": specification.residual, "residual_reason": selection.reason}
    return {}


def _describe_candidates(candidates: CandidateModels) -> dict[str, Any]:
    ability_model = candidates.ability_model
    table = {label: criteria._asdict() for label, criteria in candidates.table.items()}
    return {"candidates": table, "ability_model": ability_model}


def _list_notes(model: Model, anchors: AnchorLink | None, fitted_count: int, scored_count: int) -> list[str]:
    has_skills = get_capabilities(model.specification.name).skills != "none"
    notes = describe_confounded_pairs(model.design) if has_skills else []
    if fitted_count < scored_count:
        notes.append(
            f"The model was fitted to a random sample of {fitted_count:,} of the {scored_count:,} "
            "students, and all are scored. `max_students` under `fit` sets the sample's size."
        )
    if anchors and not anchors.is_linked:
        notes.append(f"This form is not linked to the earlier one: {anchors.reason}.")
    return notes


def build_draws_table(names: list[str], sample: PosteriorSample) -> pd.DataFrame:
    """`draws.parquet` for `sample`, whose parameters are `names`."""
    chain_count, draw_count, _ = sample.draws.shape
    index = {
        "chain": np.repeat(np.arange(chain_count), draw_count),
        "draw": np.tile(np.arange(draw_count), chain_count),
    }
    return pd.concat([pd.DataFrame(index), pd.DataFrame(np.concatenate(sample.draws), columns=names)], axis=1)


def build_parameters_table(names: list[str], sample: PosteriorSample) -> pd.DataFrame:
    """`parameters.parquet` for `sample`, whose parameters are `names`."""
    draws = np.concatenate(sample.draws)
    q05, q95 = np.quantile(draws, [0.05, 0.95], axis=0)
    moments = {"mean": draws.mean(axis=0), "sd": draws.std(axis=0, ddof=1), "q05": q05, "q95": q95}
    return pd.DataFrame({"parameter": names, **moments, **sample.diagnostics._asdict()})


def summarize_convergence(names: list[str], sample: PosteriorSample, gate: FitSettings) -> dict[str, Any]:
    """The summary's keys on how `sample`, whose parameters are `names`, fared at the `gate`."""
    diagnostics = sample.diagnostics
    required_ratio = diagnostics.compute_required_ratio(gate.max_rhat, gate.min_ess)
    return {
        "converged": sample.converged,
        "max_rhat": diagnostics.rhat.max(),
        "min_ess": diagnostics.ess.min(),
        "gate": {"max_rhat": gate.max_rhat, "min_ess": gate.min_ess, "max_draws": gate.max_draws},
        "chains": sample.draws.shape[0],
        "draws": sample.draws.shape[1],
        "thin": sample.thin,
        "divergences": sample.divergences,
        "worst": [
            {"parameter": names[i], **{name: values[i] for name, values in diagnostics._asdict().items()}}
            for i in np.argsort(-required_ratio, kind="stable")[:_WORST_PARAMETER_COUNT]
        ],
    }


def select_scoring_draws(draws: Floats, student_count: int) -> Floats:
    """Evenly spaced rows of `draws`, enough for `student_count` students, rounded to keep a calibration
    small.
    """
    selected = select_evenly_spaced(draws, min(max(_STUDENT_DRAWS // student_count, _MIN_DRAWS), _MAX_DRAWS))
    rounded = [float(f"{value:.{_SIGNIFICANT_DIGITS}g}") for value in selected.ravel().tolist()]
    return np.array(rounded).reshape(selected.shape)
