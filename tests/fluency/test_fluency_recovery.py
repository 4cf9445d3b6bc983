import json

import numpy as np
import pandas as pd
import pytest
from support.fluency import build_timed_model, fit_fluency_model

from masterymap.fitting.frames import build_design, build_responses
from masterymap.inference.fluency.engine import FluencyEngine
from masterymap.inference.mixture.packing import pack_responses
from masterymap.inference.mixture.posterior import count_expected_responses
from masterymap.models.base import ModelSpecification
from masterymap.models.registry import build_model


def fit_and_summarize(model, answers):
    engine, found, draws = fit_fluency_model(model, answers)
    assert found.converged
    summary = engine.summarize_fit(draws, found.deviance.ravel(), 1)
    return draws, json.loads(json.dumps(summary, allow_nan=False))


def run_published_condition(structure, seed):
    model, rng = build_timed_model("fluency-1", structure=structure), np.random.default_rng(seed)
    truth = model.unpack(model.draw_example_values(rng))
    truth.passing[:], truth.a[:], truth.covariance[0] = (0.1, 0.8, 0.9), rng.uniform(2, 4, 40), 0.5
    simulated = model.simulate_students(
        truth, model.patterns.levels[rng.integers(0, 27, 500)], rng.uniform(0.5, 1, 500), rng
    )
    engine = FluencyEngine(model, simulated.answers)
    (chain,) = engine.create_chains([np.random.SeedSequence(seed)], 1)
    chain.warm_up()
    draws = chain.advance(100, 2).draws
    scores, estimate = (
        engine.compute_student_posterior(model, draws, simulated.answers, 1),
        model.unpack(draws.mean(0)),
    )
    assert model.find_separated_skills(draws).all()
    levels = np.argmax([1 - scores.p_mastery, scores.p_mastery - scores.p_fluent, scores.p_fluent], axis=0)
    return {
        "levels": np.mean(levels == simulated.latent["level"]),
        "tau": np.corrcoef(scores.speed, simulated.latent["speed"])[0, 1],
        "a": np.corrcoef(estimate.a, truth.a)[0, 1],
        "gamma": np.corrcoef(estimate.gamma, truth.gamma)[0, 1],
        "rmse": np.sqrt(np.mean((estimate.passing - truth.passing) ** 2)),
    }


def test_model_1_meets_the_published_figures_and_finds_98_percent_of_levels():
    """On average, as they are published: one sample varies by half a point even under the true parameters."""
    cases = enumerate(["threshold", "saturated"] * 10, 1)
    mean = pd.DataFrame([run_published_condition(structure, seed) for seed, structure in cases]).mean()
    assert mean["levels"] >= 0.98
    assert min(mean["tau"], mean["gamma"]) > 0.95
    assert mean["a"] > 0.98
    assert mean["rmse"] < 0.035


def test_model_4_with_gaps_covers_the_truth_and_wins_on_dic():
    model, rng = (
        build_timed_model("fluency-4", 27, two_point=4, prerequisites=((0, 1),)),
        np.random.default_rng(2),
    )
    values = model.draw_example_values(rng)
    answers, pattern, _ = model.simulate(values, rng.standard_normal(700), rng)
    answers.steps[(rng.random((700, 27)) < 0.15)[:, model.design.step_item]] = -1
    answers.seconds[rng.random((700, 27)) < 0.1] = np.nan
    answers.seconds[:40] = np.nan
    draws, summary = fit_and_summarize(model, answers)
    low, high = np.quantile(draws, [0.05, 0.95], axis=0)
    assert 0.82 <= np.mean((low < values) & (values < high)) <= 0.97
    fluency, added = summary["fluency"], summary["fluency"]["times_added"]
    assert fluency["students_without_times"] == 40
    assert fluency["time_fit"]["fits"]
    assert summary["dic"] < added["accuracy_only_dic"] - 100
    classifications = FluencyEngine.compute_student_posterior(model, draws[::40], answers, 1).p_mastery > 0.5
    assert added["expected_accuracy"] == pytest.approx(
        np.mean(classifications == model.design.decode_patterns(pattern)), abs=0.01
    )
    simpler = build_model(ModelSpecification("fluency-1s"), model.design)
    assert summary["dic"] < fit_and_summarize(simpler, answers)[1]["dic"] - 100
    # Twice the gain of the maximum over the truth is about chi-squared on the number of parameters.
    gain = (
        summary["max_log_likelihood"]
        - count_expected_responses(pack_responses(answers.steps), model.list_components(values))[0]
    )
    assert 0.5 < 2 * gain / model.n_parameters < 1.4


@pytest.mark.parametrize("case", ["no gain", "no slow level", "nothing but mastery"])
def test_nobody_can_be_called_slow_where_there_is_no_such_thing(case):
    model, rng = build_timed_model("fluency-1", 24), np.random.default_rng(3)
    truth = model.unpack(model.draw_example_values(rng))
    if case != "no slow level":
        truth.gain[:] = 1e-3
    if case != "no gain":
        truth.structure[3:6] = truth.structure[:3] + 1e-6
    draws, summary = fit_and_summarize(
        model, model.simulate(model.pack(truth), rng.standard_normal(400), rng).answers
    )
    assert not model.find_separated_skills(draws).any()
    assert draws[:, -6:-3].mean(axis=0) == pytest.approx(model.pack(truth)[-6:-3], abs=0.08)
    assert "do not separate slow from fluent on a, b, c" in summary["notes"][0]
    if case != "no slow level":  # Then the times add nothing, though accuracy may have three levels.
        assert summary["dic"] == pytest.approx(summary["fluency"]["times_added"]["accuracy_only_dic"], abs=15)


def test_the_check_of_times_names_an_item_that_is_not_lognormal_and_sees_slow_errors():
    model, rng = build_timed_model("fluency-1s", 18), np.random.default_rng(4)
    answers = model.simulate(model.draw_example_values(rng), rng.standard_normal(600), rng).answers
    answers.seconds[::2, 5] *= 8
    found = fit_and_summarize(model, answers)[1]["fluency"]["time_fit"]
    assert found["misfitting_items"] == ["Q5"]
    answers.seconds[answers.steps == 0] *= 1.5
    found = fit_and_summarize(model, answers)[1]["fluency"]["time_fit"]
    assert found["wrong_less_right"] > 0.2
    assert not found["fits"]


def test_spatial_rotation_converges_and_does_not_separate(shared):
    directory = shared / "data" / "spatial_rotation"
    responses, qmatrix, times = (
        pd.read_csv(directory / f"{name}.csv", index_col=0) for name in ("responses", "qmatrix", "times")
    )
    design = build_design(responses, qmatrix)
    model = build_model(ModelSpecification("fluency-1"), design)
    draws, summary = fit_and_summarize(model, build_responses(design, responses, times))
    assert not model.find_separated_skills(draws).any()
    assert summary["fluency"]["mean_gain"] < 0.15
    assert summary["fluency"]["times_set_aside"]["rapid_guess"] == (times < 0.1 * times.median()).sum().sum()
