"""The engine beside the mixture engine, which has the same posterior, and beside the truth."""

import pickle

import numpy as np
import pytest
from support.designs import convert_to_frames, make_design, pivot_by_student, read_public_data, simulate_model

import masterymap
from masterymap.config.fit import FitSettings
from masterymap.errors import InputError
from masterymap.fitting.engines import choose_engine, choose_scoring_engine
from masterymap.fitting.frames import build_design
from masterymap.inference.gate import sample_until_converged
from masterymap.inference.gibbs.engine import GibbsEngine
from masterymap.inference.mixture.engine import MixtureEngine
from masterymap.models.base import ModelSpecification
from masterymap.models.confounding import find_confounded_pairs
from masterymap.models.design import AssessmentDesign, ResponseMatrix


def draws_of(engine, model, answers):
    found = sample_until_converged(
        engine(model, answers).create_chains(np.random.SeedSequence(1).spawn(4), 1), FitSettings()
    )
    assert found.converged
    return np.concatenate(found.draws)


def assert_same_posterior(ours, theirs):
    """With 400 effective draws each, a mean errs by up to .07 SD and a standard deviation by 5%."""
    assert np.abs((ours.mean(axis=0) - theirs.mean(axis=0)) / theirs.std(axis=0)).max() < 0.25
    np.testing.assert_allclose(ours.std(axis=0), theirs.std(axis=0), rtol=0.2)


def twins():
    """The first two skills share all their items but one each, so they exchange labels."""
    plain = make_design(14, 3)
    q = np.array([[1, 1, 0]] * 8 + [[1, 0, 1], [0, 1, 1]] + [[0, 0, 1]] * 4, np.int8)
    return AssessmentDesign(plain.items, plain.skills, q, plain.points)


@pytest.mark.parametrize(
    ("design", "residual", "students"),
    [
        (make_design(16, 4, two_point=4, prerequisites=((0, 1), (1, 2))), False, 500),
        (make_design(10, 2), True, 250),
        (twins(), False, 250),
    ],
    ids=["steps and prerequisites", "full", "alike skills"],
)
def test_both_engines_find_one_posterior(design, residual, students):
    model, _, (answers, *_) = simulate_model(design, students, "fusion", residual=residual)
    answers.steps[::3, -4:] = -1
    ours, theirs = draws_of(GibbsEngine, model, answers), draws_of(MixtureEngine, model, answers)
    assert_same_posterior(ours, theirs)
    some = theirs[:: len(theirs) // 200]
    gap = (
        GibbsEngine.compute_student_posterior(model, some, answers, 1).p_mastery
        - MixtureEngine.compute_student_posterior(model, some, answers, 1).p_mastery
    )
    assert gap.std() < 0.008
    assert np.abs(gap).max() < 0.05


def test_the_unified_model_is_sampled_by_gibbs_and_scored_exactly():
    design = make_design(8, 2)
    model, _, (answers, *_) = simulate_model(design, 200, "unified")
    fit = masterymap.fit(*convert_to_frames(design, answers.steps), "unified", engine="gibbs")
    assert (fit.summary["engine"], fit.summary["converged"]) == ("gibbs", True)
    assert choose_scoring_engine(model.specification, make_design(30, 10), "auto") == "mixture"
    engines = [choose_engine(model.specification, make_design(*size)) for size in ((12, 3), (30, 3), (12, 6))]
    assert engines == ["mixture", "gibbs", "gibbs"]
    assert_same_posterior(fit.draws[model.names].to_numpy(), draws_of(MixtureEngine, model, answers))
    maximum = MixtureEngine(model, answers).get_optimizer(0, 1).maximum.log_likelihood
    assert fit.summary["max_log_likelihood"] == pytest.approx(maximum, abs=3)
    with pytest.raises(InputError, match="12 skills at most"):
        choose_engine(model.specification, make_design(40, 13))


def test_anchors_are_held_as_the_mixture_engine_holds_them():
    model, _, (answers, *_) = simulate_model(make_design(12, 3), 300)
    model.priors.mean[:20:2], model.priors.sd[:20:2] = 0.5, 0.1
    assert_same_posterior(draws_of(GibbsEngine, model, answers), draws_of(MixtureEngine, model, answers))


def test_the_engines_agree_on_fraction(shared):
    responses, qmatrix = read_public_data(shared, "fraction")
    ours, theirs = (
        masterymap.fit(responses, qmatrix, "rrum", engine=engine) for engine in ("gibbs", "mixture")
    )
    assert_same_posterior(*(fit.draws.drop(columns=["chain", "draw"]).to_numpy() for fit in (ours, theirs)))
    assert ours.summary["skills_add_value"]
    assert -8 < ours.summary["max_log_likelihood"] - theirs.summary["max_log_likelihood"] < 2
    assert ours.summary["dic"] == pytest.approx(theirs.summary["dic"], abs=20)


def test_thirteen_skills_are_called_almost_as_well_as_under_the_true_parameters():
    design = make_design(44, 13)
    model, values, (answers, pattern, _) = simulate_model(design, 2000)
    responses, qmatrix = convert_to_frames(design, answers.steps)
    fit, truth = masterymap.fit(responses, qmatrix, "fusion"), design.decode_patterns(pattern)
    assert (fit.summary["engine"], fit.summary["converged"], fit.summary["skills_add_value"]) == (
        "gibbs",
        True,
        True,
    )
    best = GibbsEngine.compute_student_posterior(model, values[None], answers, 1).p_mastery
    assert ((pivot_by_student(fit.score(responses)) > 0.5) == truth).mean() > (
        (best > 0.5) == truth
    ).mean() - 0.005


def test_many_skills_add_nothing_to_one_ability():
    design = make_design(36, 12)
    _, _, (answers, *_) = simulate_model(design, 1000, "2pl")
    summary = masterymap.fit(*convert_to_frames(design, answers.steps), "fusion").summary
    assert summary["converged"]
    assert not summary["skills_add_value"]


def test_jang_sim_passes_the_gate(shared):
    assert masterymap.fit(*read_public_data(shared, "jang_sim"), "rrum", engine="gibbs").summary["converged"]


def test_skills_that_are_hard_to_tell_apart_are_named(shared):
    design = build_design(*read_public_data(shared, "timss07"))
    assert [1, 2] in find_confounded_pairs(design).tolist()
    _, _, (answers, *_) = simulate_model(twins(), 200)
    (note,) = masterymap.fit(*convert_to_frames(twins(), answers.steps), "fusion", engine="gibbs").summary[
        "notes"
    ]
    assert "s1 and s2 are hard to tell apart: 8 of the 10 items" in note


@pytest.mark.parametrize("residual", [False, True])
def test_the_same_answers_give_the_same_result_in_any_company(residual):
    model, values, (answers, *_) = simulate_model(
        make_design(48, 24, prerequisites=((0, 1),)), 270, "fusion", residual=residual
    )
    answers.steps[:260, :15] = -1
    answers.steps[0] = -1
    draws = np.array([values, model.draw_example_values(np.random.default_rng(5))])
    together = GibbsEngine.compute_student_posterior(model, draws, answers, 2)
    rows = [269, 0, 100, 100]
    apart = GibbsEngine.compute_student_posterior(model, draws, ResponseMatrix(answers.steps[rows]), 1)
    np.testing.assert_array_equal(apart.p_mastery, together.p_mastery[rows])
    np.testing.assert_array_equal(apart.patterns, together.patterns[rows])
    assert model.design.find_allowed(together.patterns).all()
    assert (together.p_mastery[:, 1] <= together.p_mastery[:, 0]).all()


def test_a_chain_resumes_from_its_pickled_state():
    model, _, (answers, *_) = simulate_model(twins(), 300)
    first, second = GibbsEngine(model, answers).create_chains(np.random.SeedSequence(0).spawn(2), 1)
    first.warm_up()
    second.state = pickle.loads(pickle.dumps(first.state))
    pieces = [second.advance(3, 2).draws, second.advance(2, 2).draws]
    np.testing.assert_array_equal(first.advance(5, 2).draws, np.concatenate(pieces))


def test_constant_items_unseen_items_and_untested_skills_do_no_harm():
    plain = make_design(30, 10)
    plain.q[:, 9] = 0
    model, _, (answers, *_) = simulate_model(plain, 300)
    answers.steps[:, :3] = [1, 0, -1]
    draws = draws_of(GibbsEngine, model, answers)
    mean = dict(zip(model.names, draws.mean(axis=0), strict=True))
    assert mean["pi_star[q1]"] > 0.98 > 0.02 > mean["pi_star[q2]"]
    assert (mean["pi_star[q3]"], mean["prevalence[s10]"]) == pytest.approx((0.5, 0.5), abs=0.05)
    assert np.isfinite(GibbsEngine.compute_student_posterior(model, draws, answers, 1).p_mastery).all()


def test_an_item_of_too_many_skills_is_refused():
    design = make_design(30, 14)
    design.q[4] = 1
    with pytest.raises(InputError, match="q5 needs 14 skills"):
        choose_engine(ModelSpecification("rrum"), design)
