"""`hoirt` and `auto` through the gate: recovery, the choice of model, cuts and links."""

from dataclasses import replace

import numpy as np
import pytest
from support.designs import make_design, simulate_model
from support.traits import build_trait_design, simulate_traits

from masterymap.config.fit import FitSettings, Link
from masterymap.errors import InputError
from masterymap.fitting.calibration import Calibration
from masterymap.fitting.candidates import CandidateModels
from masterymap.fitting.cuts import apply_cut
from masterymap.fitting.fitter import ModelFitter
from masterymap.fitting.selection import select_specification
from masterymap.fitting.verdict import describe_gate_failure
from masterymap.inference.gate import sample_until_converged
from masterymap.inference.traits.chain import PseudoMarginalChain
from masterymap.inference.traits.density import ImportanceDensity
from masterymap.inference.traits.engine import TraitEngine
from masterymap.inference.traits.proposals import build_proposals
from masterymap.inference.traits.response_lists import build_response_lists
from masterymap.inference.traits.scoring import score_traits
from masterymap.models.base import ModelSpecification
from masterymap.models.design import ResponseMatrix

DESIGN = build_trait_design(24, 3, polytomous_count=2)
MODEL, VALUES, STUDENTS = simulate_traits(DESIGN, 2000, correlation=0.7, guessing=False)


@pytest.fixture(scope="module")
def results():
    return ModelFitter(DESIGN, STUDENTS.answers, FitSettings(), 1).fit_models("auto")


@pytest.fixture(scope="module")
def calibration(results):
    return results["hoirt"].calibration


def test_auto_reports_hoirt_on_its_own_data_and_does_not_sample_the_other(results):
    hoirt, fusion = results["hoirt"].summary, results["fusion"].summary
    assert (
        hoirt["reported"] and hoirt["converged"] and hoirt["skills_add_value"] and not hoirt["guessing_kept"]
    )
    assert not fusion["reported"] and fusion["bic"] > hoirt["bic"] and results["fusion"].draws.empty
    assert "hoirt explains the answers better" in hoirt["selection_reason"]


def test_auto_reports_the_fusion_model_on_its_own_data_with_the_same_draws():
    design = make_design(16, 2)
    fitter = ModelFitter(design, simulate_model(design, 500)[2].answers, FitSettings(), 1)
    results = fitter.fit_models("auto", compare=["hoirt"])
    assert [(name, result.summary["reported"]) for name, result in results.items()] == [
        ("fusion", True),
        ("hoirt", False),
    ]
    assert results["fusion"].draws.equals(fitter.fit("fusion").draws) and len(results["hoirt"].draws)


def test_a_preferred_full_model_that_fails_the_gate_is_not_replaced_by_the_reduced_one():
    design = make_design(20, 2)
    responses = simulate_model(design, 3000, "fusion", residual=True)[2].answers
    summary = ModelFitter(design, responses, FitSettings(max_draws=20), 1).fit("fusion").summary
    assert summary["residual_kept"] and not summary["converged"]
    assert "`model: auto`" in describe_gate_failure(summary)


def test_parameters_and_shares_are_recovered_with_true_certainty(results, calibration):
    parameters = results["hoirt"].parameters
    assert 0.8 < ((parameters["q05"] < VALUES) & (parameters["q95"] > VALUES)).mean() <= 1
    scores, shares = (
        score_traits(calibration.model, calibration.draws, STUDENTS.answers.steps),
        STUDENTS.latent["share"],
    )
    assert ((scores.expected_low <= shares) & (shares <= scores.expected_high)).mean() == pytest.approx(
        0.9, abs=0.02
    )
    accuracy = ((scores.p_mastery > 0.5) == (shares >= 0.7)).mean()
    assert np.maximum(scores.p_mastery, 1 - scores.p_mastery).mean() == pytest.approx(accuracy, abs=0.01)


def test_skills_add_no_value_on_unidimensional_data():
    students = simulate_traits(DESIGN, 800, correlation=1, guessing=False)[2]
    summary = ModelFitter(DESIGN, students.answers, FitSettings(), 1).fit("auto").summary
    assert (summary["model"], summary["converged"], summary["skills_add_value"]) == ("hoirt", True, False)


def test_guessing_is_pooled_in_a_bank_with_few_responses_to_each_item():
    steps = simulate_traits(design := build_trait_design(620, 4), 600, seed=1)[2].answers.steps
    first = np.random.default_rng(0).integers(620, size=(600, 1))
    steps[(np.arange(620) - first) % 620 >= 60] = -1
    candidates = CandidateModels(design, ResponseMatrix(steps), 1, 1)
    assert select_specification("hoirt", candidates, FitSettings()).specification.guessing_mean


def test_a_model_that_is_far_behind_has_a_bic_near_that_of_its_full_search():
    searched = CandidateModels(DESIGN, STUDENTS.answers, 1, 1).evaluate(ModelSpecification("fusion"))
    screened = CandidateModels(DESIGN, STUDENTS.answers, 1, 1)
    screened.screen({ModelSpecification("fusion"): "mixture"}, 0.9 * searched.bic)
    assert screened.evaluate(ModelSpecification("fusion")).bic == pytest.approx(searched.bic, abs=1)
    assert "maxima" not in vars(screened.optimize_mixture(ModelSpecification("fusion")))


def test_the_pseudo_marginal_chain_has_the_posterior_that_quadrature_gives():
    model, _, students = simulate_traits(build_trait_design(12, 3), 200, correlation=0.6, guessing=False)
    engine, seeds, steps = (
        TraitEngine(model, students.answers),
        np.random.SeedSequence(1).spawn(4),
        students.answers.steps,
    )
    chains, optimizer = engine.create_chains(seeds, 1), engine.get_optimizer(0, 1)
    proposals = build_proposals(model.get_parameters(optimizer.values), steps, 1)
    responses = build_response_lists(steps, model.design.step_q)
    density = ImportanceDensity(
        model, optimizer.coordinates, responses, proposals, 8, np.random.default_rng(0)
    )
    density.fit_spread_control(optimizer.mode.point, np.random.default_rng(0))
    others = [
        PseudoMarginalChain(density, chains[0].state.metric, seed)
        for seed in np.random.SeedSequence(2).spawn(4)
    ]
    exact, sampled = (
        sample_until_converged(each, FitSettings(), warm_up=engine.warm_up) for each in (chains, others)
    )
    sd = exact.draws.std(axis=(0, 1))
    error = sd * np.sqrt(1 / exact.diagnostics.ess_bulk + 1 / sampled.diagnostics.ess_bulk)
    assert (np.abs(exact.draws.mean(axis=(0, 1)) - sampled.draws.mean(axis=(0, 1))) < 4 * error).all()
    # A slope's tail is too long for its sample SD to be stable.
    spreads = (np.subtract(*np.quantile(each.draws, [0.9, 0.1], axis=(0, 1))) for each in (sampled, exact))
    np.testing.assert_allclose(*spreads, rtol=0.2)


def test_the_meets_cut_is_the_share_expected_at_the_lowest_meets_score(calibration, tmp_path):
    steps = STUDENTS.answers.steps
    levels = np.where((steps == 1).sum(axis=1) >= 16, "meets", "approaches")
    levels[(steps == 1).sum(axis=1).argmin()] = "masters"
    with_cut = apply_cut(calibration, None, steps, levels)
    assert with_cut.cut.source == "meets"
    assert np.array(with_cut.cut.shares) @ DESIGN.step_q.sum(axis=0) == pytest.approx(16, abs=0.01)
    with_cut.save(tmp_path / "calibration.json")
    stored = Calibration.load(tmp_path / "calibration.json")
    assert stored.model.cut.tolist() == list(with_cut.cut.shares)
    assert apply_cut(stored, None, steps[:50], levels[::-1][:50], is_frozen=True) is stored
    assert apply_cut(stored, 0.5, is_frozen=True).cut == ((0.5,) * 3, "fixed")
    assert apply_cut(calibration, None).cut == ((0.7,) * 3, "fixed")
    with pytest.raises(InputError, match="performance levels"):
        apply_cut(calibration, "meets")


def test_a_link_recovers_each_skills_growth_and_keeps_the_line_on_a_harder_form(calibration, tmp_path):
    calibration.save(tmp_path / "earlier.json")
    step_count, anchors, growth = len(DESIGN.steps), DESIGN.items[:12], np.array([0.7, 0.1, 0.4])
    values, rng = VALUES.copy(), np.random.default_rng(5)
    values[step_count : 2 * step_count] -= 0.8 * (DESIGN.step_item >= 12) + 1.2 * (DESIGN.step_item == 5)
    traits = MODEL.draw_traits(values, rng.standard_normal(2000), rng) + growth
    passed = rng.random((2000, step_count)) < MODEL.compute_step_probabilities(values, traits)
    responses = replace(STUDENTS.answers, steps=DESIGN.to_steps(DESIGN.to_points(passed)))
    link = Link(to=tmp_path / "earlier.json", items={item: item for item in anchors})
    result = ModelFitter(DESIGN, responses, FitSettings(), 1).fit("auto", link)
    assert result.summary["converged"] and result.summary["link"]["drifted"] == ["q6"]
    means = result.parameters.set_index("parameter")["mean"]
    # The earlier form's scale is that of the students who took it.
    earlier = STUDENTS.latent["traits"]
    expected = (traits.mean(axis=0) - earlier.mean(axis=0)) / earlier.std(axis=0)
    np.testing.assert_allclose(means[["mean[s1]", "mean[s2]", "mean[s3]"]], expected, atol=0.13)
    linked = result.calibration
    rates = score_traits(linked.model, linked.draws, responses.steps).p_mastery.mean(axis=0)
    np.testing.assert_allclose(rates, (MODEL.compute_shares(VALUES, traits) >= 0.7).mean(axis=0), atol=0.05)
    assert linked.linked_to == (calibration.id,)
