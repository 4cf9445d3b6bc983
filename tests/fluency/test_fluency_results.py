"""From tables of answers and times to the calls that pages show."""

import numpy as np
import pandas as pd
import pytest
from support.fluency import build_timed_model

import masterymap
from masterymap.config.fit import FitSettings, Link
from masterymap.fitting.fitter import ModelFitter


@pytest.fixture(scope="module")
def study():
    """Four in five masters are slow, so the prior alone would call a student slow."""
    model, rng = build_timed_model("fluency-1", 27), np.random.default_rng(1)
    truth = model.unpack(model.draw_example_values(rng))
    truth.structure[:6], truth.passing[:, 1] = np.repeat([-0.8, 1.3], 3), truth.passing[:, 2] - 0.02
    simulated = model.simulate(model.pack(truth), rng.standard_normal(600), rng)
    ids, design = [f"S{number:03}" for number in range(600)], model.design
    responses = pd.DataFrame(simulated.answers.steps, ids, design.items)
    times = pd.DataFrame(simulated.answers.seconds, ids, design.items)
    fit = masterymap.fit(responses, pd.DataFrame(design.q, design.items, design.skills), "fluency-1", times)
    return fit, responses, times, simulated.latent["level"]


def test_calls_of_slow_and_fluent_are_right(study):
    fit, responses, _, levels = study
    scores = fit.score(responses).assign(level=levels.ravel())
    assert fit.summary["skills_add_value"]
    assert {"g[Q0]", "s1[Q0]", "s2[Q0]", "a[Q0]", "gamma[Q0]", "prevalence[a]"} <= set(fit.draws)
    for call, level in (("slow", 1), ("fluent", 2)):
        called = scores["level"][scores["fluency"] == call]
        assert len(called) > 0.8 * np.sum(levels == level)
        assert np.mean(called == level) > 0.96


def test_nobody_is_called_slow_or_fluent_on_a_skill_without_a_time_for_it(study):
    fit, responses, times, _ = study
    times = times.copy()
    times.iloc[:300] = np.nan
    times.loc[:, fit.calibration.design.q[:, 0] == 1] = np.nan
    scores = fit.score(responses, times)
    untimed = (scores["student_id"] < "S300") | (scores["skill"] == "a")
    assert (scores["status"][untimed] == "mastered").mean() > 0.6
    assert scores["fluency"][untimed].isna().all()
    assert (scores["fluency"][~untimed] == "slow").any()


def test_times_are_matched_by_id(study):
    fit, responses, times, _ = study
    pd.testing.assert_frame_equal(fit.score(responses, times.iloc[::-1, ::-1]), fit.score(responses))


def test_anchors_hold_their_accuracy_and_a_drifted_one_is_dropped(study, tmp_path):
    earlier, rng = study[0].calibration, np.random.default_rng(5)
    earlier.save(tmp_path / "earlier.json")
    model, truth = earlier.model, earlier.model.unpack(earlier.draws.mean(axis=0))
    truth.passing[0] = 0.55, 0.97, 0.99
    truth.structure[:6] += 0.5
    truth.gamma[:] -= 0.4
    answers = model.simulate(model.pack(truth), rng.standard_normal(300), rng).answers
    link = Link(to=tmp_path / "earlier.json", items={item: item for item in model.design.items[:12]})
    result = ModelFitter(model.design, answers, FitSettings(), 1, 1).fit("fluency-1", link)
    assert result.summary["converged"] and result.summary["link"]["drifted"] == ["Q0"]
    assert result.calibration.linked_to == (earlier.id,)
    before, after = (calibration.draws.std(axis=0) for calibration in (earlier, result.calibration))
    assert np.mean(after[1:12] / before[1:12]) < 0.95 and np.mean(after[12:27] / before[12:27]) > 1
    errors = np.abs(result.calibration.draws.mean(axis=0) - model.pack(truth))[-6:]
    assert (errors < 3 * after[-6:]).all() and errors[:3].max() < 0.08
