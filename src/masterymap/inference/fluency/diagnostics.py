"""Diagnostics of a fitted fluency model: its DIC, what the times added, and whether they fit."""

from dataclasses import replace

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtr

from masterymap.inference.chain import select_evenly_spaced
from masterymap.inference.fluency.chain import (
    BURN_IN_SWEEPS,
    FluencyChain,
    FluencyProblem,
)
from masterymap.inference.fluency.layout import build_blocks
from masterymap.inference.fluency.scoring import compute_student_posteriors
from masterymap.inference.mixture.packing import pack_responses
from masterymap.inference.mixture.posterior import count_expected_responses
from masterymap.models.fluency import FluencyModel, FluencyParameters
from masterymap.models.fluency_levels import compute_item_levels
from masterymap.numerics.arrays import Floats, Integers, Points, Singles
from masterymap.schemas.fluency import TimeFit, TimesAdded

_BASELINE_DRAWS = 500
_SCORING_DRAWS = 50
_RESIDUAL_DRAWS = 10
_DEVIANCE_DRAWS = 24
_EM_STEPS = 60

# The time model is said to misfit beyond these. They are effect sizes, not tests of significance.
MAX_SKEWNESS = 0.5
MAX_BEYOND_3_SD = 0.01
MAX_WRONG_LESS_RIGHT = 0.2
MAX_KS_DISTANCE = 0.05
MAX_MISFITTING_FRACTION = 0.1


def compute_dic(problem: FluencyProblem, draws: Floats, deviances: Floats) -> tuple[float, float]:
    """The DIC of the responses and log times of `problem` under `draws`, and its effective parameters.

    `deviances` has an entry for each draw. Where they are NaN, a few draws' are estimated.
    """
    points = draws.mean(axis=0)[None]
    if is_unknown := bool(np.isnan(deviances).any()):
        points = np.vstack([points, select_evenly_spaced(draws, _DEVIANCE_DRAWS)])
    at_points = -2 * problem.create_sampler().compute_log_likelihoods([*map(problem.model.unpack, points)])
    mean = float(np.mean(at_points[1:] if is_unknown else deviances))
    return 2 * mean - float(at_points[0]), mean - float(at_points[0])


def maximize_accuracy_likelihood(model: FluencyModel, values: Floats, steps: Points) -> float:
    """The highest log-likelihood of the responses `steps` alone that EM reaches from the draw `values`."""
    if not model.is_enumerated:
        return _maximize_by_stochastic_em(model, values, steps)
    packed, parameters = pack_responses(steps), model.unpack(values)
    step_levels = compute_item_levels(model.design, model.patterns.levels).T[model.design.step_item]
    at_level, maximum = step_levels[..., None] == np.arange(3), -np.inf
    for _ in range(_EM_STEPS):
        components = model.list_components(model.pack(parameters))
        log_likelihood, correct, presented, counts = count_expected_responses(packed, components)
        if log_likelihood - maximum < 0.01:
            break
        maximum = log_likelihood
        by_level = ((table[:, :, None] * at_level).sum(axis=1) for table in (correct, presented))
        parameters.passing[:] = _estimate_ordered_rates(*by_level)
        parameters.structure[:] = model.structure.improve_fit(parameters.structure, counts)
    return float(maximum)


def _maximize_by_stochastic_em(model: FluencyModel, values: Floats, steps: Points) -> float:
    untimed = np.full((len(steps), len(model.design.items)), np.nan, np.float32)
    problem, parameters = _build_accuracy_only(model, values, steps, untimed)
    sampler, rng, structures = problem.create_sampler(), np.random.default_rng(0), []
    sampler.burn_in_students(parameters, rng)
    counts = np.zeros_like(sampler.statistics.responses)
    for step in range(_EM_STEPS):
        sampler.run(1, parameters, rng)
        # The counts of the second half are averaged, which removes most of their noise.
        counts += (sampler.statistics.responses - counts) / max(step - _EM_STEPS // 2, 1)
        parameters.passing[:] = _estimate_ordered_rates(counts[..., 1], counts.sum(axis=2))
        structures.append(parameters.structure.copy())
    parameters.structure[:] = np.mean(structures[_EM_STEPS // 2 :], axis=0)
    return float(sampler.compute_log_likelihoods([parameters])[0])


def _estimate_ordered_rates(correct: Floats, presented: Floats) -> Floats:
    """Steps × levels: the maximum-likelihood probabilities of passing that do not fall with the level."""
    pairs = zip(correct + 1e-6, presented + 2e-6, strict=True)
    rates = np.array([isotonic_regression(passed / tried, weights=tried).x for passed, tried in pairs])
    return rates.clip(1e-6, 1 - 1e-6)


def compare_with_accuracy_only(
    model: FluencyModel, draws: Floats, steps: Points, log_times: Singles, rows: Integers
) -> TimesAdded:
    """Compare `model` under `draws` with its accuracy-only baseline, fitted to `steps` and `log_times`.

    Their classifications are compared on the students with the indexes `rows`.
    """
    baseline, start = _build_accuracy_only(model, draws.mean(axis=0), steps, log_times)
    chain = FluencyChain(baseline, np.random.SeedSequence(0))
    chain.start_from(start, BURN_IN_SWEEPS)
    block = chain.advance(_BASELINE_DRAWS, 1)
    tested = (steps[rows] >= 0).astype(np.float32) @ model.design.step_q > 0
    with_times, without = (
        compute_student_posteriors(
            fitted, select_evenly_spaced(values, _SCORING_DRAWS), steps[rows], log_times[rows], 1
        ).p_mastery[tested]
        for fitted, values in ((model, draws), (baseline.model, block.draws))
    )
    return TimesAdded(
        accuracy_only_dic=compute_dic(baseline, block.draws, block.deviance)[0],
        expected_accuracy=float(np.maximum(with_times, 1 - with_times).mean()),
        accuracy_only_expected_accuracy=float(np.maximum(without, 1 - without).mean()),
        calls_changed=float(np.mean((with_times > 0.5) != (without > 0.5))),
    )


def _build_accuracy_only(
    model: FluencyModel, values: Floats, steps: Points, log_times: Singles
) -> tuple[FluencyProblem, FluencyParameters]:
    """The same three levels of accuracy with times that show only a student's speed, and a start for it."""
    baseline = FluencyModel(replace(model.specification, name="fluency-1s"), model.design)
    baseline.is_enumerated, baseline.anchor_draws = model.is_enumerated, model.anchor_draws
    problem, start = FluencyProblem(baseline, steps, log_times), model.unpack(values)
    problem.layout = problem.layout._replace(gainless=True)
    start.gamma[:], start.covariance[1:], start.gain[:] = problem.median_log_times, (0, 1), 0
    return problem, start


def check_time_fit(problem: FluencyProblem, draws: Floats, steps: Points, log_times: Singles) -> TimeFit:
    """Check the residuals of the students with `steps` and `log_times` under `draws` for `problem`.

    Under the model, residuals at a draw of the parameters and the students are standard normal.
    """
    model, rng = problem.model, np.random.default_rng(0)
    sampler, by_draw = problem.create_sampler(build_blocks(steps, log_times)), []
    for values in select_evenly_spaced(draws, _RESIDUAL_DRAWS):
        parameters = model.unpack(values)
        sampler.burn_in_students(parameters, rng)
        sampler.run(1, model.unpack(values), rng)
        tau, phi = sampler.latents.tau[: len(steps)], sampler.latents.phi[: len(steps)]
        speeds = model.compute_speeds(sampler.get_levels(), tau, phi)
        by_draw.append((log_times + speeds - parameters.gamma) * parameters.a)
    residuals, timed = np.array(by_draw), ~np.isnan(log_times)
    pooled, correct = residuals[:, timed], (steps[:, model.design.step_number == 1] == 1)[timed]
    misfitting = [
        item for j, item in enumerate(model.design.items) if _is_misfitting(residuals[:, timed[:, j], j])
    ]
    has_both = correct.any() and not correct.all()
    skewness, beyond_3_sd = float(np.mean(pooled**3)), float(np.mean(np.abs(pooled) > 3))
    difference = float(pooled[:, ~correct].mean() - pooled[:, correct].mean()) if has_both else 0.0
    return TimeFit(
        fits=abs(skewness) <= MAX_SKEWNESS
        and beyond_3_sd <= MAX_BEYOND_3_SD
        and abs(difference) <= MAX_WRONG_LESS_RIGHT
        and len(misfitting) <= MAX_MISFITTING_FRACTION * len(model.design.items),
        skewness=skewness,
        excess_kurtosis=float(np.mean(pooled**4) - 3),
        beyond_3_sd=beyond_3_sd,
        wrong_less_right=difference,
        misfitting_items=misfitting,
    )


def _is_misfitting(residuals: Floats) -> bool:
    """Whether Kolmogorov's distance from the normal is significant at 1% and large enough to matter."""
    count = residuals.shape[1]
    if not count:
        return False
    gaps = np.abs(ndtr(np.sort(residuals, axis=1)) - (np.arange(count) + 0.5) / count)
    return bool(gaps.max(axis=1).mean() > max(1.63 / np.sqrt(count), MAX_KS_DISTANCE))
