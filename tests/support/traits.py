"""Simulated tests with continuous skills, and a reference implementation of their likelihood."""

from itertools import product

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import expit

from masterymap.models.base import ModelSpecification
from masterymap.models.design import AssessmentDesign
from masterymap.models.hoirt import HigherOrderIRT


def build_trait_design(item_count, skill_count, several_skills=False, polytomous_count=0, seed=0):
    rng = np.random.default_rng(seed)
    q = np.zeros((item_count, skill_count), np.int8)
    q[np.arange(item_count), np.arange(item_count) % skill_count] = 1
    if several_skills:
        q[np.arange(item_count // 2, item_count), rng.integers(skill_count, size=(item_count + 1) // 2)] = 1
    points = np.where(np.arange(item_count) < polytomous_count, 2, 1).astype(np.int8)
    items, skills = (
        tuple(f"q{j + 1}" for j in range(item_count)),
        tuple(f"s{k + 1}" for k in range(skill_count)),
    )
    return AssessmentDesign(items, skills, q, points)


def simulate_traits(design, student_count, correlation=0.8, guessing=True, seed=0):
    """The model, its true values and the simulated students."""
    rng = np.random.default_rng(seed)
    model = HigherOrderIRT(ModelSpecification("hoirt", guessing=guessing), design)
    values = model.draw_example_values(rng)
    values[-len(design.skills) :] = np.sqrt(correlation)
    return model, values, model.simulate(values, rng.standard_normal(student_count), rng)


def integrate_traits(model, values, steps, node_count=41):
    """By a product grid over the traits: students × nodes of joint density, and nodes × steps of P(pass)."""
    design, named = model.design, dict(zip(model.names, values, strict=True))

    def collect(family, names, default):
        return np.array([named.get(f"{family}[{name}]", default) for name in names])

    loading = collect("loading", design.skills, 1)
    correlation = np.outer(loading, loading) + np.diag(1 - loading**2)
    nodes, weights = hermegauss(node_count)
    standard = np.array(list(product(nodes, repeat=len(loading)))) @ np.linalg.cholesky(correlation).T
    traits = collect("mean", design.skills, 0) + collect("sd", design.skills, 1) * standard
    prior = np.prod(list(product(weights / weights.sum(), repeat=len(loading))), axis=1)
    averages = np.column_stack([traits[:, required].mean(axis=1) for required in design.step_q])
    guess = collect("c", design.steps, 0)
    logits = collect("a", design.steps, 1) * averages + collect("intercept", design.steps, 0)
    passing = (guess + (1 - guess) * expit(logits)).clip(1e-12, 1 - 1e-12)
    likelihood = np.exp((steps == 1) @ np.log(passing.T) + (steps == 0) @ np.log1p(-passing.T))
    return likelihood * prior, passing
