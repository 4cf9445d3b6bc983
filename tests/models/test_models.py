"""Each model against its formula, and its gradient against finite differences."""

from itertools import product

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logsumexp
from support.designs import compute_log_joint, make_design, simulate_model

from masterymap.inference.mixture.density import MixtureDensity
from masterymap.inference.mixture.packing import pack_responses
from masterymap.models.parameters import constrain_parameters, unconstrain_parameters

CHAIN = ((0, 1), (1, 2))
SKILL_MODELS = [
    ("rrum", False),
    ("fusion", True),
    ("unified", False),
    ("dina", False),
    ("dino", False),
    ("gdina", False),
    ("lcdm", False),
]
CASES = [
    *(
        (name, {"residual": residual, "structure": structure}, prerequisites)
        for name, residual in SKILL_MODELS
        for structure in ("threshold", "saturated")
        for prerequisites in ((), CHAIN[:1])
    ),
    *((name, {}, ()) for name in ("1pl", "2pl", "3pl", "lltm")),
]


def compute_reference_probability(model, named, step, mastered, theta):
    design, name = model.design, model.specification.name
    label = design.steps[step]
    needed = np.flatnonzero(design.step_q[step])

    def get_value(family):
        return named[f"{family}[{label}]"]

    if name in ("rrum", "fusion", "unified"):
        probability = get_value("pi_star") * np.prod(
            [named[f"r_star[{label},{design.skills[k]}]"] for k in needed if not mastered[k]]
        )
        probability *= 1 if name == "rrum" else expit(1.7 * (theta + get_value("c")))
        return (
            get_value("d") * probability + (1 - get_value("d")) * expit(1.7 * (theta - get_value("b")))
            if name == "unified"
            else probability
        )
    if name in ("dina", "dino"):
        return 1 - get_value("s") if (all if name == "dina" else any)(mastered[needed]) else get_value("g")
    if name == "gdina":
        return named[f"p[{label},{''.join(str(int(bit)) for bit in mastered[needed])}]"]
    if name == "lcdm":
        groups = product(*([0, 1] if mastered[k] else [0] for k in needed))
        return expit(sum(named.get(f"lambda[{label},{''.join(map(str, group))}]", 0) for group in groups))
    if name == "lltm":
        effects = sum(named[f"eta[{design.skills[k]}]"] for k in needed) + named.get("constant", 0)
        return expit(named["a"] * theta - effects - named["later_step"] * (design.step_number[step] - 1))
    guess = get_value("c") if name == "3pl" else 0
    return guess + (1 - guess) * expit(
        (named["a"] if name == "1pl" else get_value("a")) * (theta - get_value("b"))
    )


@pytest.mark.parametrize(("name", "specification", "prerequisites"), CASES)
def test_table_and_gradient(name, specification, prerequisites):
    design = make_design(8, 3, two_point=2, prerequisites=prerequisites)
    model, values, simulated = simulate_model(design, 150, name, **specification)
    components, named = model.list_components(values), dict(zip(model.names, values, strict=True))
    states = list(zip(design.decode_patterns(components.pattern), components.theta, strict=True))
    expected = [
        [compute_reference_probability(model, named, step, *state) for state in states]
        for step in range(len(design.steps))
    ]
    np.testing.assert_allclose(components.probabilities, expected, atol=1e-8)

    steps = simulated.answers.steps
    density, point = (
        MixtureDensity(model, pack_responses(steps)),
        unconstrain_parameters(model.priors, model.to_free(values)),
    )
    assert density(point, 0.0)[0] == pytest.approx(
        logsumexp(compute_log_joint(steps, components), axis=1).sum(), abs=1e-3
    )

    def compute_reference_density(at):
        draw = model.to_reported(constrain_parameters(model.priors, at)[None])[0]
        log_likelihood = logsumexp(compute_log_joint(steps, model.list_components(draw)), axis=1).sum()
        return log_likelihood + density(at)[0] - density(at, 0.0)[0]

    differences = [
        (compute_reference_density(point + step) - compute_reference_density(point - step)) / 2e-5
        for step in 1e-5 * np.eye(len(point))
    ]
    np.testing.assert_allclose(density(point)[1], differences, atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("structure", ["threshold", "saturated"])
@pytest.mark.parametrize("prerequisites", [(), CHAIN])
def test_simulated_students_follow_the_components(structure, prerequisites):
    design = make_design(8, 4, prerequisites=prerequisites)
    model, values, simulated = simulate_model(design, 60_000, "fusion", residual=True, structure=structure)
    components, mastery = model.list_components(values), design.decode_patterns(simulated.pattern)
    shares = (simulated.pattern[:, None] == design.patterns).mean(axis=0)
    np.testing.assert_allclose(components.prior.reshape(13, -1).sum(axis=0), shares, atol=0.006)
    np.testing.assert_allclose(
        components.probabilities @ components.prior, simulated.answers.steps.mean(axis=0), atol=0.008
    )
    together = (components.prior * components.theta) @ design.decode_patterns(components.pattern)
    np.testing.assert_allclose(together, simulated.latent["theta"] @ mastery / len(mastery), atol=0.012)
    assert (together > 0).all()
    prevalence = [values[model.names.index(f"prevalence[{skill}]")] for skill in design.skills]
    np.testing.assert_allclose(
        prevalence, components.prior @ design.decode_patterns(components.pattern), atol=1e-4
    )
    some = model.list_components(values, design.patterns[1:3])
    np.testing.assert_allclose(some.prior, components.prior.reshape(13, -1)[:, 1:3].ravel(), rtol=1e-6)


def test_the_priors_are_the_stated_ones():
    model, values, simulated = simulate_model(make_design(4, 2), 5, "fusion", residual=True)
    density, rng = MixtureDensity(model, pack_responses(simulated.answers.steps)), np.random.default_rng(0)

    def compute_gap(point):
        named = zip(model.names, constrain_parameters(model.priors, point), strict=True)
        stated = [
            stats.beta(2, 2).logpdf(value / (0.97 if "loading" in name else 1))
            for name, value in named
            if "loading" in name or "prevalence" in name
        ]
        return density(point)[0] - density(point, 0.0)[0] - sum(stated) - stats.norm.logpdf(point).sum()

    assert compute_gap(rng.normal(size=len(values))) == pytest.approx(
        compute_gap(rng.normal(size=len(values)))
    )


def test_gdina_never_falls_with_a_skill():
    design = make_design(10, 3)
    model, *_ = simulate_model(design, 1, "gdina")
    free = np.random.default_rng(0).random((1, model.n_parameters))
    probabilities = model.list_components(model.to_reported(0.97 * free)[0]).probabilities
    for skill in range(3):
        assert (probabilities[:, design.patterns | 1 << skill] >= probabilities).all()
