import numpy as np
import pytest
from scipy.special import erfcx, ndtr
from support.designs import make_design
from support.fluency import build_timed_model, compute_reference_posterior

from masterymap.config.fit import FLUENCY_MODELS
from masterymap.errors import InputError
from masterymap.fitting.engines import choose_engine
from masterymap.inference.fluency.chain import FluencyProblem
from masterymap.inference.fluency.engine import FluencyEngine
from masterymap.inference.fluency.scoring import compute_student_posteriors
from masterymap.models.base import ModelSpecification
from masterymap.models.design import ResponseMatrix
from masterymap.numerics.elementary import approximate_exp
from masterymap.numerics.special import compute_mills_factor


def simulate_students(model, count, seed=1):
    rng = np.random.default_rng(seed)
    values = model.draw_example_values(rng)
    return values, model.simulate(values, rng.standard_normal(count), rng)


@pytest.mark.parametrize("name", FLUENCY_MODELS)
@pytest.mark.parametrize(("structure", "prerequisites"), [("threshold", ((0, 2),)), ("saturated", ())])
def test_kernel_matches_the_reference_implementation(name, structure, prerequisites):
    model = build_timed_model(name, 9, 3, structure, two_point=2, prerequisites=prerequisites)
    values, simulated = simulate_students(model, 4)
    if "phi_mu" in model.names:  # Near enough to 0 that the truncation matters.
        values[model.names.index("phi_mu") :][:2] = 0.2, 0.4
    steps, log_times = simulated.answers.steps, np.log(simulated.answers.seconds).astype(np.float32)
    log_times[1, ::2], steps[2, 5:8] = np.nan, -1

    actual = compute_student_posteriors(model, values[None], steps, log_times, 1)
    total = 0
    for student in range(4):
        densities, speeds = compute_reference_posterior(model, values, steps[student], log_times[student])
        weights, levels = densities / densities.sum(), model.patterns.levels
        assert actual.p_mastery[student] == pytest.approx(weights @ (levels >= 1), abs=1e-6)
        assert actual.p_fluent[student] == pytest.approx(weights @ (levels == 2), abs=1e-6)
        assert actual.speed[student] == pytest.approx(weights @ speeds, abs=1e-6)
        total -= 2 * np.log(densities.sum())
    sampler = FluencyProblem(model, steps, log_times).create_sampler()
    assert -2 * sampler.compute_log_likelihoods([model.unpack(values)])[0] == pytest.approx(total, abs=1e-5)
    mastery = model.design.decode_patterns(actual.patterns[0])
    assert actual.weights @ mastery == pytest.approx(actual.p_mastery, abs=1e-6)


def test_vectorized_functions_match_the_library():
    below, points = np.linspace(-20, 0, 200), np.linspace(-60, 12, 400)
    assert [approximate_exp(x) for x in below] == pytest.approx(np.exp(below), abs=1e-10)
    exact = np.where(points < 0, erfcx(np.abs(points) / np.sqrt(2)) / 2, ndtr(points))
    assert [compute_mills_factor(z) for z in points] == pytest.approx(exact, rel=1e-7)


@pytest.mark.parametrize(("name", "skills"), [("fluency-1", 3), ("fluency-4s", 3), ("fluency-3", 8)])
def test_a_score_depends_on_nobody_else(name, skills):
    model = build_timed_model(name, 18, skills)
    count = 5000 if model.is_enumerated else 300
    values, simulated = simulate_students(model, count)
    draws = np.array([values, model.draw_example_values(np.random.default_rng(2))])
    steps, seconds = simulated.answers.steps, simulated.answers.seconds
    seconds[::7, :3] /= 15
    together = FluencyEngine.compute_student_posterior(model, draws, simulated.answers, 2)
    for rows in ([count - 2], [7, count * 5 // 6, 127, 128, 0]):
        alone = FluencyEngine.compute_student_posterior(
            model, draws, ResponseMatrix(steps[rows], seconds[rows]), 1
        )
        for field in ("p_mastery", "p_fluent", "speed", "weights"):
            assert np.array_equal(getattr(alone, field), getattr(together, field)[rows])


def test_without_times_a_score_is_that_of_the_answers_alone():
    model = build_timed_model("fluency-4", 12, two_point=3)
    values, simulated = simulate_students(model, 30)
    steps, components = simulated.answers.steps, model.list_components(values)
    likelihoods = np.where(
        steps[:, :, None] == 1,
        components.probabilities,
        np.where(steps[:, :, None] == 0, 1 - components.probabilities, 1),
    )
    weights = likelihoods.prod(axis=1) * components.prior
    expected = weights @ model.design.decode_patterns(components.pattern) / weights.sum(axis=1, keepdims=True)
    actual = FluencyEngine.compute_student_posterior(model, values[None], ResponseMatrix(steps), 1)
    assert actual.p_mastery == pytest.approx(expected, abs=1e-6)
    assert np.isnan(actual.speed).all()


def test_a_long_test_with_wild_times_gives_proper_probabilities():
    model = build_timed_model("fluency-3", 400)
    values, simulated = simulate_students(model, 50)
    wild = np.random.default_rng(3).uniform(-12, 12, (50, 400)).astype(np.float32)
    actual = compute_student_posteriors(model, values[None], simulated.answers.steps, wild, 1)
    assert np.isfinite(actual.speed).all()
    assert ((actual.p_fluent >= 0) & (actual.p_fluent <= actual.p_mastery) & (actual.p_mastery <= 1)).all()


@pytest.mark.parametrize("structure", ["threshold", "saturated"])
def test_simulated_levels_have_the_stated_shares_and_keep_to_prerequisites(structure):
    model = build_timed_model("fluency-2", 6, structure=structure, prerequisites=((0, 1), (1, 2)))
    values, simulated = simulate_students(model, 40_000)
    levels = simulated.latent["level"]
    assert values[-6:] == pytest.approx([*(levels >= 1).mean(axis=0), *(levels == 2).mean(axis=0)], abs=0.01)
    assert not (levels[levels[:, 0] == 0]).any()
    assert model.pack(model.unpack(values)) == pytest.approx(values)


def test_too_many_skills_are_rejected_with_a_remedy():
    assert build_timed_model("fluency-1", skills=7).component_count == 3**7
    assert choose_engine(ModelSpecification("fluency-1"), make_design(32, 16)) == "fluency"
    with pytest.raises(InputError, match=r"at most 16 skills.*has 17.*Group the skills"):
        choose_engine(ModelSpecification("fluency-1"), make_design(34, 17))
    with pytest.raises(InputError, match=r"at most 7 skills.*has 8.*threshold"):
        choose_engine(ModelSpecification("fluency-1", "saturated"), make_design(16, 8))
