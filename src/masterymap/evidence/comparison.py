"""Fitted models side by side: BIC, DIC, and PSIS-LOO, the prediction of a student who is left out."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from masterymap.evidence.psis import compute_psis_loo
from masterymap.inference.chain import select_evenly_spaced
from masterymap.inference.mixture.packing import pack_responses
from masterymap.inference.mixture.posterior import compute_posterior_means
from masterymap.inference.traits.propagation import approximate_trait_posterior
from masterymap.models.base import Model
from masterymap.models.hoirt import HigherOrderIRT
from masterymap.models.registry import get_capabilities
from masterymap.numerics.arrays import Floats, Integers, Points, sample_rows
from masterymap.schemas.evidence import ComparedModel, ModelComparison
from masterymap.schemas.fit import FitSummary

_DRAW_COUNT = 100
_MAX_COMPONENTS = 8192
_MAX_PSIS_STUDENTS = 400
_MAX_PSIS_STUDENT_SKILLS = 3000
"""Students × skills under importance sampling, which evaluates the likelihood at every draw."""
_MAX_PARETO_K = 0.7


class ComparedFit(NamedTuple):
    summary: FitSummary
    model: Model | None = None
    draws: Floats | None = None
    """`model` and `draws` are None unless the fit converged."""


class PointwiseLoo(NamedTuple):
    values: Floats
    """One for each student. Their mean estimates the mean leave-one-out log-likelihood."""
    unreliable_share: float


def compare_models(
    fits: Mapping[str, ComparedFit], steps: Points, student_count: int, rng: np.random.Generator
) -> ModelComparison:
    """A row for each of `fits`, by name.

    Args:
        fits: The first is the reported one.
        steps: A sample of the students.
        student_count: The number of students that the reported model was fitted to. LOO is scaled to it.
        rng: Draws the students for importance sampling.
    """
    skill_count = max((len(fit.model.design.skills) for fit in fits.values() if fit.model), default=1)
    psis_rows = sample_rows(len(steps), min(_MAX_PSIS_STUDENTS, _MAX_PSIS_STUDENT_SKILLS // skill_count), rng)
    rows = {name: _describe_fit(name, fit, student_count) for name, fit in fits.items()}
    pointwise = {
        name: estimate_loo(fit.model, fit.draws, steps, psis_rows)
        for name, fit in fits.items()
        if fit.model and fit.draws is not None and not rows[name].loo_reason
    }
    # A distance to "the best" would mislead if the model with the lowest BIC had no LOO.
    ranked = len(pointwise) > 1 and min(rows, key=lambda name: rows[name].bic or np.inf) in pointwise
    best = max((loo.values for loo in pointwise.values()), key=np.sum, default=np.zeros(0))
    for name, (values, unreliable_share) in pointwise.items():
        update = {"loo": student_count * values.mean(), "loo_unreliable_share": unreliable_share}
        if ranked:
            update["loo_behind"] = student_count * (best - values).mean()
            update["loo_se"] = student_count * (best - values).std() / np.sqrt(len(values))
        rows[name] = ComparedModel.model_validate(dict(rows[name]) | update)
    return ModelComparison(models=list(rows.values()), loo_students=len(steps))


def estimate_loo(model: Model, draws: Floats, steps: Points, psis_rows: Integers) -> PointwiseLoo:
    """The leave-one-student-out log-likelihood of `steps`, by a difference estimator.

    Every student's log-likelihood is evaluated at the mean of `draws`. PSIS-LOO corrects it for the
    students `psis_rows`, and those corrections are weighted up to the whole sample.
    """
    draws = select_evenly_spaced(draws, _DRAW_COUNT)
    values = create_likelihood_function(model, steps)(draws.mean(axis=0))
    compute_log_likelihoods = create_likelihood_function(model, steps[psis_rows])
    by_draw = np.array([compute_log_likelihoods(draw) for draw in draws])
    loo, pareto_k = compute_psis_loo(by_draw.T)
    values[psis_rows] += (loo - values[psis_rows]) * len(steps) / len(psis_rows)
    return PointwiseLoo(values, float(np.mean(pareto_k > _MAX_PARETO_K)))


def create_likelihood_function(model: Model, steps: Points) -> Callable[[Floats], Floats]:
    """A function from a draw of `model` to the marginal log-likelihood of each row of `steps`."""
    if isinstance(model, HigherOrderIRT):
        return lambda values: approximate_trait_posterior(model.get_parameters(values), steps).log_likelihood
    packed, no_statistics = pack_responses(steps), np.empty((model.component_count, 0))
    return lambda values: compute_posterior_means(packed, model.list_components(values), no_statistics)[1]


def _describe_fit(name: str, fit: ComparedFit, student_count: int) -> ComparedModel:
    summary, uses_times = fit.summary, get_capabilities(fit.summary["model"]).uses_times
    same_students = not summary["fitted"] or summary["students"] == student_count
    criteria = ("max_log_likelihood", "bic", "dic") if same_students else ()
    if fit.model is None:
        reason = summary.get("reason") or "It did not converge."
    elif uses_times:
        reason = "It was fitted to the times too, so leaving out a student's answers alone would flatter it."
    elif fit.model.component_count > _MAX_COMPONENTS:
        reason = "It has too many skill profiles to sum over at each draw."
    else:
        reason = None
    return ComparedModel(
        model=name,
        sampled=summary.get("sampled", summary["fitted"]),
        uses_times=uses_times,
        same_students=same_students,
        loo_reason=reason,
        **{key: summary.get(key) for key in ("fitted", "converged", "n_parameters", *criteria)},
    )
