"""Fits to simulated students, against the truth."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax
from support.designs import (
    compute_log_joint,
    convert_to_frames,
    make_design,
    pivot_by_student,
    simulate_model,
)

import masterymap
from masterymap.inference.mixture.engine import MixtureEngine
from masterymap.inference.mixture.modes import MultiStartOptimizer
from masterymap.models.base import ModelSpecification
from masterymap.models.registry import build_model


def test_the_full_model_is_kept_and_recovered():
    design = make_design(32, 4)
    model, values, simulated = simulate_model(design, 3000, "fusion", residual=True)
    responses, qmatrix = convert_to_frames(design, simulated.answers.steps)
    fit = masterymap.fit(responses, qmatrix)
    assert fit.summary["converged"] and fit.summary["residual_kept"] and fit.summary["skills_add_value"]
    truth, p, cells = (
        design.decode_patterns(simulated.pattern),
        pivot_by_student(fit.score(responses)),
        model.list_components(values),
    )
    oracle = softmax(compute_log_joint(simulated.answers.steps, cells), axis=1) @ design.decode_patterns(
        cells.pattern
    )
    accuracy = ((p > 0.5) == truth).mean()
    assert accuracy > ((oracle > 0.5) == truth).mean() - 0.005
    assert np.maximum(p, 1 - p).mean() == pytest.approx(accuracy, abs=0.01)
    assert 0.83 < ((fit.parameters["q05"] < values) & (values < fit.parameters["q95"])).mean() < 0.97


@pytest.mark.parametrize(("students", "items", "skills"), [(600, 30, 4), (1500, 50, 10)])
def test_a_real_residual_is_kept_with_few_students_or_many_skills(students, items, skills):
    """Without it, a result that is called very sure is wrong several times as often as claimed."""
    design = make_design(items, skills)
    simulated = simulate_model(design, students, "fusion", residual=True)[2]
    responses, qmatrix = convert_to_frames(design, simulated.answers.steps)
    fit = masterymap.fit(responses, qmatrix)
    assert fit.summary["converged"] and fit.summary["residual_kept"] and fit.summary["skills_add_value"]
    p = pivot_by_student(fit.score(responses))
    wrong = (p > 0.5) != design.decode_patterns(simulated.pattern)
    assert wrong[np.abs(p - 0.5) > 0.45].mean() < 0.025


@pytest.mark.parametrize("name", ["rrum", "dina", "dino", "gdina", "unified", "1pl", "2pl", "3pl", "lltm"])
def test_each_model_recovers_its_parameters(name):
    design = make_design(12, 3, two_point=2, prerequisites=((0, 1),))
    _, values, simulated = simulate_model(design, 900, name, seed=1)
    responses, qmatrix = convert_to_frames(design, simulated.answers.steps)
    responses = responses.mask(np.random.default_rng(0).random(responses.shape) < 0.1)
    fit = masterymap.fit(responses, qmatrix, name, prerequisites=[("s1", "s2")])
    assert fit.summary["converged"]
    errors = (fit.parameters["mean"] - values) / fit.parameters["sd"]
    assert errors.abs().max() < 4.5 and np.sqrt((errors**2).mean()) < 1.5


@pytest.mark.parametrize(("source", "adds_value"), [("2pl", False), ("3pl", False), ("rrum", True)])
def test_the_residual_is_dropped_where_it_is_not_real(source, adds_value):
    design = make_design(24, 3)
    steps = simulate_model(design, 1500, source)[2].answers.steps
    summary = masterymap.fit(*convert_to_frames(design, steps), "fusion").summary
    assert not summary["residual_kept"] and summary["skills_add_value"] is adds_value


@pytest.mark.parametrize(("structure", "residual"), [("threshold", True), ("saturated", False)])
def test_simulation_based_calibration(structure, residual):
    """With truth drawn from the prior, its rank among the posterior draws is uniform (Talts and others)."""
    model = build_model(ModelSpecification("fusion", structure, residual), make_design(4, 2))
    rng, priors, ranks = np.random.default_rng(5), model.priors, []
    for seed in range(200):
        truth = model.to_reported((priors.top * rng.beta(priors.alpha, priors.beta))[None])[0]
        answers = model.simulate(truth, rng.standard_normal(60), rng).answers
        engine = MixtureEngine(model, answers, MultiStartOptimizer(model, answers, seed, starts=1))
        chain = engine.create_chains([np.random.SeedSequence(seed)], 1)[0]
        chain.warm_up()
        ranks.append((chain.advance(39, 4).draws < truth).sum(axis=0) // 5)
    counts = np.array([np.bincount(column, minlength=8) for column in np.transpose(ranks)])
    assert stats.chisquare(counts, axis=1).pvalue.min() > 0.01 / len(counts)
    assert stats.chisquare(counts.sum(axis=0)).pvalue > 0.001


def test_very_many_students_do_not_cost_a_short_test_its_residual():
    design = make_design(10, 1)
    simulated = simulate_model(design, 400_000, "fusion", residual=True)[2]
    responses, qmatrix = convert_to_frames(design, simulated.answers.steps)
    fit = masterymap.fit(responses, qmatrix)
    assert fit.summary["converged"] and fit.summary["residual_kept"]
    p, truth = (
        pivot_by_student(fit.score(responses[:20_000])),
        design.decode_patterns(simulated.pattern[:20_000]),
    )
    assert np.maximum(p, 1 - p).mean() == pytest.approx(((p > 0.5) == truth).mean(), abs=0.01)
