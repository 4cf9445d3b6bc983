"""The sampler that updates one skill at a time, against enumeration and against the truth."""

import numpy as np
import pytest
from support.fluency import build_timed_model

from masterymap.inference.fluency.chain import FluencyProblem
from masterymap.inference.fluency.diagnostics import maximize_accuracy_likelihood
from masterymap.inference.fluency.engine import FluencyEngine
from masterymap.inference.fluency.scoring import compute_student_posteriors


@pytest.mark.parametrize(("name", "prerequisites"), [("fluency-4", ()), ("fluency-1s", ((0, 1), (1, 2)))])
def test_sampled_scores_and_likelihoods_match_enumeration(name, prerequisites):
    model = build_timed_model(name, 20, 5, two_point=2, prerequisites=prerequisites)
    rng = np.random.default_rng(1)
    values = model.draw_example_values(rng)
    answers = model.simulate(values, rng.standard_normal(250), rng).answers
    log_times = np.log(answers.seconds).astype(np.float32)
    log_times[:20], answers.steps[10:30, 8:] = np.nan, -1
    results = []
    for model.is_enumerated in (True, False):
        posterior = compute_student_posteriors(model, values[None], answers.steps, log_times, 1)
        sampler = FluencyProblem(model, answers.steps, log_times).create_sampler()
        log_likelihood = sampler.compute_log_likelihoods([model.unpack(values)])[0]
        results.append(
            (posterior, log_likelihood, maximize_accuracy_likelihood(model, values, answers.steps))
        )
    (exact, exact_likelihood, exact_maximum), (sampled, likelihood, maximum) = results
    for field in ("p_mastery", "p_fluent", "speed"):
        errors = np.abs(getattr(sampled, field) - getattr(exact, field))[20:]
        assert errors.mean() < 0.005 and errors.max() < 0.1
    sample_means = model.design.decode_patterns(sampled.patterns).mean(axis=1)
    assert np.abs(sample_means - exact.p_mastery).mean() < 0.02
    assert likelihood == pytest.approx(exact_likelihood, abs=2)
    assert maximum == pytest.approx(exact_maximum, abs=15)


def test_twelve_skills_are_recovered_with_the_accuracy_that_is_claimed():
    model, rng = build_timed_model("fluency-3", 48, 12), np.random.default_rng(2)
    values = model.draw_example_values(rng)
    answers, _, latent = model.simulate(values, rng.standard_normal(640), rng)
    engine = FluencyEngine(model, answers)
    (chain,) = engine.create_chains([np.random.SeedSequence(1)], 1)
    chain.warm_up()
    draws = chain.advance(400, 1).draws
    low, high = np.quantile(draws, [0.05, 0.95], axis=0)
    assert np.mean((low < values) & (values < high)) > 0.78
    scores = engine.compute_student_posterior(model, draws, answers, 1)
    probabilities = np.array([1 - scores.p_mastery, scores.p_mastery - scores.p_fluent, scores.p_fluent])
    accuracy = np.mean(probabilities.argmax(axis=0) == latent["level"])
    assert accuracy > 0.85
    assert probabilities.max(axis=0).mean() == pytest.approx(accuracy, abs=0.01)
