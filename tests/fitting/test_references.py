"""Other programs' results on public data."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from support.designs import pivot_by_student, read_public_data

import masterymap
from masterymap.fitting.frames import build_design, build_responses
from masterymap.inference.diagnostics import compute_diagnostics
from masterymap.inference.mixture.modes import MultiStartOptimizer
from masterymap.models.base import ModelSpecification
from masterymap.models.registry import build_model


def maximize_likelihood(shared, data, name):
    responses, qmatrix = read_public_data(shared, data)
    design = build_design(responses, qmatrix)
    model = build_model(ModelSpecification(name, "saturated"), design)
    return MultiStartOptimizer(
        model, build_responses(design, responses), seed=1
    ).maximum.log_likelihood, model.n_parameters


def read_reference(shared, data, name):
    folder = shared / "reference" / data
    if name in ("Rasch", "2PL", "3PL"):
        return json.loads((folder / "irt_summary.json").read_text())[name]
    return json.loads((folder / f"{name}_summary.json").read_text())


@pytest.mark.parametrize(
    ("data", "ours", "theirs"),
    [
        ("ecpe", "rrum", "rrum"),
        ("ecpe", "dina", "dina"),
        ("ecpe", "gdina", "gdina_mono"),
        ("ecpe", "1pl", "Rasch"),
        ("ecpe", "2pl", "2PL"),
        ("fraction", "dina", "dina"),
        ("fraction", "2pl", "2PL"),
        ("sat12", "1pl", "Rasch"),
        ("sat12", "2pl", "2PL"),
    ],
)
def test_the_greatest_likelihood_is_the_peers(shared, data, ours, theirs):
    expected = read_reference(shared, data, theirs)
    found, parameters = maximize_likelihood(shared, data, ours)
    assert found == pytest.approx(expected["loglik"], abs=0.05)
    assert parameters == expected["npar"]


@pytest.mark.parametrize(
    ("data", "ours", "theirs"),
    [
        ("ecpe", "3pl", "3PL"),
        ("fraction", "3pl", "3PL"),
        ("sat12", "3pl", "3PL"),
        ("fraction", "rrum", "rrum_mono"),
        ("fraction", "gdina", "rrum_mono"),
    ],
)
def test_the_peers_lower_bounds_are_reached(shared, data, ours, theirs):
    """The peer has no monotone G-DINA on fraction, but the reduced model is a case of it."""
    assert maximize_likelihood(shared, data, ours)[0] >= read_reference(shared, data, theirs)["loglik"] - 0.05


def test_the_best_of_the_peers_local_maxima_on_fraction_is_beaten(shared):
    best = pd.read_csv(shared / "reference/fraction/rrum_mono_multistart.csv")["loglik"].max()
    assert maximize_likelihood(shared, "fraction", "rrum")[0] > best


def test_the_rasch_model_on_fraction_differs_only_by_the_peers_grid(shared):
    """Abilities there have an SD above 2, and mirt's grid cuts their tails off at 6."""
    expected = read_reference(shared, "fraction", "Rasch")
    right = read_public_data(shared, "fraction")[0].to_numpy()
    difficulty = pd.read_csv(shared / "reference/fraction/irt_rasch_items.csv")["b"].to_numpy()

    def log_likelihood(edge):
        theta = np.linspace(-edge, edge, 101)
        prior, chance = softmax(-0.5 * theta**2 / expected["latent_var"]), expit(theta - difficulty[:, None])
        return np.log(np.exp(right @ np.log(chance) + (1 - right) @ np.log1p(-chance)) @ prior).sum()

    assert log_likelihood(6) == pytest.approx(expected["loglik"], abs=0.01)
    assert maximize_likelihood(shared, "fraction", "1pl")[0] >= log_likelihood(14)


def test_the_reduced_model_has_stans_posterior_and_gdinas_mastery(shared):
    responses, qmatrix = read_public_data(shared, "ecpe")
    fit = masterymap.fit(responses, qmatrix, "rrum", structure="saturated")
    stan = pd.read_csv(shared / "reference/ecpe/bayes_rrum_stan.csv", index_col=0)
    ours = fit.parameters.set_index("parameter")
    ours.index = (
        ours.index.str.replace("_star", "star")
        .str.replace("share", "nu")
        .str.replace(r"[\[,]", "_", regex=True)
        .str.rstrip("]")
    )
    stan = stan[stan.index.str.match("pistar|rstar|nu")]
    ours = ours.loc[stan.index]
    errors = (ours["mean"] - stan["mean"]) / np.sqrt(stan["mcse"] ** 2 + ours["sd"] ** 2 / ours["ess_bulk"])
    assert len(errors) == 73 and errors.abs().max() < 4 and errors.std() < 1.4
    np.testing.assert_allclose(ours["sd"], stan["sd"], rtol=0.15)
    gdina = pd.read_csv(shared / "reference/ecpe/rrum_mastery.csv")[qmatrix.columns]
    assert np.abs(pivot_by_student(fit.score(responses)) - gdina.to_numpy()).mean() < 0.013
    stored = fit.draws.drop(columns=["chain", "draw"]).to_numpy().reshape(4, -1, len(fit.parameters))
    assert compute_diagnostics(stored).rhat.max() == fit.summary["max_rhat"] <= 1.01


def test_default_calls_on_ecpe_are_stable_and_sane(shared):
    responses, qmatrix = read_public_data(shared, "ecpe")
    fits = [masterymap.fit(responses, qmatrix, "fusion", seed=seed) for seed in (1, 2)]
    first, second = (pivot_by_student(fit.score(responses), "status") for fit in fits)
    assert (first == second).mean() >= 0.99
    assert not (first[responses.sum(axis=1) <= 10] == "mastered").any()
    assert not fits[0].summary["residual_kept"] and not fits[0].summary["skills_add_value"]
    eap = pd.read_csv(shared / "reference/ecpe/irt_2pl_eap.csv")
    np.testing.assert_allclose(
        fits[0].abilities(responses)[["theta", "theta_se"]], eap.iloc[:, -2:], atol=0.02
    )


def test_lltm_effects_agree_with_conditional_likelihood(shared):
    """eRm reports easiness, and conditions on the total score where we assume a normal ability."""
    responses, qmatrix = read_public_data(shared, "ecpe")
    means = masterymap.fit(responses, qmatrix, "lltm").parameters.set_index("parameter")["mean"]
    for skill, easiness in json.loads((shared / "reference/ecpe/lltm.json").read_text())["eta"].items():
        assert -means[f"eta[{skill}]"] == pytest.approx(easiness, abs=0.02)
