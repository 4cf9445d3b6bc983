"""The automatic choices: the fusion model's residual, guessing under `hoirt`, and the model that `auto`
reports.
"""

from dataclasses import replace
from typing import NamedTuple

from masterymap.config.fit import FitSettings
from masterymap.fitting.candidates import ABILITY_BASELINES, CandidateModels, InformationCriteria
from masterymap.fitting.engines import choose_engine
from masterymap.models.base import ModelSpecification
from masterymap.models.registry import get_capabilities
from masterymap.numerics.jit import map_in_threads

POOLED_GUESSING_MEANS = (0.1, 0.15, 0.2, 0.25)
DECISIVE_AIC_DIFFERENCE = 10.0
"""A model this far behind in AIC has essentially no support (Burnham & Anderson 2002)."""


class Selection(NamedTuple):
    """A model with its automatic choice made."""

    specification: ModelSpecification
    reason: str | None = None


def create_specification(name: str, settings: FitSettings) -> ModelSpecification:
    """The simplest form of the model `name` under `settings`."""
    is_discrete = get_capabilities(name).skills == "discrete"
    return ModelSpecification(name, settings.structure if is_discrete else "threshold")


def select_specification(name: str, candidates: CandidateModels, settings: FitSettings) -> Selection:
    """The form of the model `name` that `settings` ask for or that the `candidates`' responses support."""
    specification, capabilities = create_specification(name, settings), get_capabilities(name)
    if capabilities.has_residual:
        return _select_residual(specification, candidates, settings)
    if capabilities.skills == "continuous":
        return _select_guessing(specification, candidates)
    return Selection(specification)


def evaluate_form(
    specification: ModelSpecification, candidates: CandidateModels, settings: FitSettings
) -> InformationCriteria:
    """The criteria of the fusion model's form `specification`, which `candidates` then lists."""
    engine = choose_engine(specification, candidates.design, settings.engine)
    criteria = candidates.evaluate(specification, engine)
    candidates.table[get_form_label(specification)] = criteria
    return criteria


def get_form_label(specification: ModelSpecification) -> str:
    """The label of `specification` in the table of candidates."""
    if get_capabilities(specification.name).has_residual:
        return "full" if specification.residual else "reduced"
    return specification.name


def _select_residual(
    reduced: ModelSpecification, candidates: CandidateModels, settings: FitSettings
) -> Selection:
    """By AIC. BIC would drop a real residual in a small group, and the classifications would be
    overconfident.
    """
    full = replace(reduced, residual=True)
    if settings.residual != "auto":
        return Selection(
            full if settings.residual == "keep" else reduced, f"`residual: {settings.residual}` was set"
        )
    full_criteria, reduced_criteria = (evaluate_form(form, candidates, settings) for form in (full, reduced))
    if reduced_criteria.aic <= full_criteria.aic:
        return Selection(reduced, "the reduced model's AIC is as good as the full one's, or better")
    if not candidates.check_skills_add_value(full_criteria, reduced_criteria):
        return Selection(
            reduced, f"the {candidates.ability_model.upper()} has a better BIC than either skill model"
        )
    return Selection(full, "the full model has a better AIC than the reduced one, and the skills add value")


def select_unpooled_guessing(plain: ModelSpecification, candidates: CandidateModels) -> Selection:
    """`plain`, or its form with a free lower asymptote for each step: by BIC.

    The table of `candidates` lists this one, which compares like for like with the 2PL and the 3PL.
    """
    choose_engine(plain, candidates.design)
    free = replace(plain, guessing=True)
    # Every summary needs the baselines too, and they fill the threads.
    jobs = [(free, "traits"), (plain, "traits")]
    jobs += [(ModelSpecification(name), "mixture") for name in ABILITY_BASELINES]
    free_criteria, plain_criteria, *_ = map_in_threads(
        lambda job: candidates.evaluate(*job), jobs, candidates.threads
    )
    gain = plain_criteria.bic - free_criteria.bic
    candidates.table[plain.name] = free_criteria if gain > 0 else plain_criteria
    reason = (
        f"a lower asymptote for each step makes BIC {'better' if gain > 0 else 'worse'} by {abs(gain):,.0f}"
    )
    return Selection(free if gain > 0 else plain, reason)


def _select_guessing(plain: ModelSpecification, candidates: CandidateModels) -> Selection:
    """As `select_unpooled_guessing`, or asymptotes pooled at one level if their BIC is better.

    Free asymptotes seldom repay their number, but to leave out real guessing makes intervals too narrow.
    """
    unpooled = select_unpooled_guessing(plain, candidates)

    def compute_log_likelihood(form: ModelSpecification) -> float:
        return candidates.optimize_traits(form).mode_log_likelihood

    forms = [replace(plain, guessing=True, guessing_mean=mean) for mean in POOLED_GUESSING_MEANS]
    pooled = plain
    for index, form in enumerate(forms):
        if index % candidates.threads == 0:
            map_in_threads(
                compute_log_likelihood, forms[index : index + candidates.threads], candidates.threads
            )
        if compute_log_likelihood(form) <= compute_log_likelihood(pooled):
            break
        pooled = form
    # The forms are compared at their modes, so the pooled one is credited with the plain one's prior gap.
    baseline = candidates.evaluate(plain, "traits")
    prior_gap = baseline.max_log_likelihood - compute_log_likelihood(plain)
    criteria = candidates.compute_criteria(
        compute_log_likelihood(pooled) + prior_gap, baseline.n_parameters + 1
    )
    gain = candidates.table[plain.name].bic - criteria.bic
    if pooled.guessing and gain > 0:
        reason = (
            f"lower asymptotes pooled at {pooled.guessing_mean:g} improve on the BIC shown by {gain:,.0f}"
        )
        return Selection(pooled, reason)
    return unpooled


def screen_fusion_forms(candidates: CandidateModels, settings: FitSettings) -> None:
    """Shorten the search for the fusion model's maxima if it is far behind `hoirt` in the table."""
    reduced = create_specification("fusion", settings)
    full = replace(reduced, residual=True)
    forms = {"auto": [reduced, full], "keep": [full], "drop": [reduced]}[settings.residual]
    engines = {form: choose_engine(form, candidates.design, settings.engine) for form in forms}
    candidates.screen(engines, candidates.table["hoirt"].bic)


def select_reported_model(candidates: CandidateModels) -> tuple[str, str]:
    """`fusion` or `hoirt`, and the reason, from the table of `candidates`, which must list both.

    The fusion model is judged by the better of its forms. Its statuses hold only where it also beats one
    ability.
    """
    table = candidates.table
    fusion = min((table[label] for label in ("full", "reduced") if label in table), key=lambda form: form.bic)
    margin = table["hoirt"].bic - fusion.bic
    if margin <= 0:
        return "hoirt", f"hoirt explains the answers better than the fusion model, by {-margin:,.0f} in BIC"
    if not candidates.check_skills_add_value(fusion):
        return (
            "hoirt",
            "one ability explains the answers better than the fusion model, and hoirt includes that case",
        )
    return "fusion", f"the fusion model explains the answers better than hoirt, by {margin:,.0f} in BIC"
