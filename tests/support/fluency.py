"""Timed tests to fit, and a reference implementation of the fluency likelihood."""

from string import ascii_lowercase

import numpy as np
from scipy.stats import multivariate_normal, truncnorm

from masterymap.config.fit import FitSettings
from masterymap.inference.fluency.engine import FluencyEngine
from masterymap.inference.gate import sample_until_converged
from masterymap.models.base import ModelSpecification
from masterymap.models.design import AssessmentDesign
from masterymap.models.registry import build_model


def build_timed_model(name, items=40, skills=3, structure="threshold", two_point=0, prerequisites=()):
    """Items take turns among the single skills, twice, and then the pairs."""
    unit = np.eye(skills, dtype=np.int8)
    rows = [*unit, *unit, *(unit[k] + unit[other] for k in range(skills) for other in range(k))]
    design = AssessmentDesign(
        items=tuple(f"Q{item}" for item in range(items)),
        skills=tuple(ascii_lowercase[:skills]),
        q=np.array([rows[item % len(rows)] for item in range(items)]),
        points=1 + (np.arange(items) < two_point).astype(np.int8),
        prerequisites=prerequisites,
    )
    return build_model(ModelSpecification(name, structure), design)


def fit_fluency_model(model, answers, threads=1):
    """The engine, the gate's sample, and its draws × parameters."""
    engine = FluencyEngine(model, answers)
    chains = engine.create_chains(np.random.SeedSequence(1).spawn(4), threads)
    sample_result = sample_until_converged(chains, FitSettings(), engine.first_draws, threads)
    return engine, sample_result, sample_result.draws.reshape(-1, len(model.names))


def compute_reference_posterior(model, values, steps, log_times):
    """For each pattern: the joint density of the pattern and one student's data, and the mean of tau0."""
    named, design = dict(zip(model.names, values, strict=True)), model.design
    timed = ~np.isnan(log_times)
    a, gamma = (
        np.array([named[f"{name}[{item}]"] for item in design.items])[timed] for name in ("a", "gamma")
    )
    if model.two_speeds:
        covariance = np.array(
            [[named["Sigma[00]"], named["Sigma[01]"]], [named["Sigma[01]"], named["Sigma[11]"]]]
        )
    else:
        covariance = np.diag([named["sigma"] ** 2, 0])
    phis, masses = _build_gain_grid(named)
    densities, speeds = [], []
    for levels, share in zip(model.patterns.levels, model.unpack(values).shares, strict=True):
        eta = np.array([levels[needs == 1].min() for needs in design.q])
        fluent_fraction = np.array([np.mean(levels[needs == 1] == 2) for needs in design.q])
        gain_fractions = (fluent_fraction * (eta >= 1) if model.graded else eta == 2)[timed]
        density = share
        for step, item, answer in zip(design.steps, design.step_item, steps, strict=True):
            passing = [named[f"g[{step}]"], 1 - named[f"s1[{step}]"], 1 - named[f"s2[{step}]"]][eta[item]]
            density *= {1: passing, 0: 1 - passing, -1: 1}[answer]
        design_matrix = np.column_stack([np.ones(timed.sum()), eta[timed] >= 1])
        marginal = design_matrix @ covariance @ design_matrix.T + np.diag(a**-2.0)
        residuals = gamma - log_times[timed] - phis[:, None] * gain_fractions
        joint = masses * multivariate_normal(cov=marginal).pdf(residuals)
        tau0 = (covariance @ design_matrix.T @ np.linalg.solve(marginal, residuals.T))[0]
        densities.append(density * joint.sum())
        speeds.append(np.average(tau0, weights=joint))
    return np.array(densities), np.array(speeds)


def _build_gain_grid(named):
    if "phi" in named:
        return np.array([named["phi"]]), np.ones(1)
    nodes, weights = np.polynomial.legendre.leggauss(120)
    phis, location, scale = 2 * (nodes + 1), named["phi_mu"], named["phi_omega"]
    return phis, 2 * weights * truncnorm.pdf(phis, -location / scale, np.inf, location, scale)
