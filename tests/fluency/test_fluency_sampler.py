import pickle

import numpy as np
import pytest
from scipy.special import expit, ndtri
from scipy.stats import invwishart, kstest, truncnorm
from support.fluency import build_timed_model

from masterymap.inference.fluency.chain import FluencyProblem, update_marginally
from masterymap.inference.fluency.engine import FluencyEngine
from masterymap.inference.fluency.gains import draw_positive_normal
from masterymap.models.fluency import FluencyParameters


def draw_prior_passing(step_count, anchors, rng):
    """The pooled prior, by rejection. `anchors` maps a step to its normal prior's mean logits (SD 0.2)."""
    while True:
        sd = np.sqrt(0.1 / rng.gamma(1.5, size=3))
        center, lower, upper = rng.normal(rng.normal([1.3, 0.9, -0.35], sd / 0.1**0.5), sd, (step_count, 3)).T
        logits = np.column_stack(
            [center - np.exp(lower.clip(max=9)), center, center + np.exp(upper.clip(max=9))]
        )
        for step, means in anchors.items():
            logits[step] = rng.normal(means, 0.2)
        rises = np.diff(logits)
        if rises.min() > 1e-4 and np.abs(logits).max() < 12 and np.log(rises).sum(axis=0) @ [1, -1] > 0:
            return expit(logits)


def draw_prior_parameters(model, anchors, rng):
    """The priors of docs/fluency.md, written out again."""
    steps, items, skills = len(model.design.steps), len(model.design.items), len(model.design.skills)
    if model.specification.structure == "saturated":
        structure = rng.dirichlet(np.full(model.component_count, 2.0 ** rng.integers(8)))
    else:
        cuts = ndtri(np.cumsum(rng.dirichlet([2, 2, 2], skills), axis=1)[:, :2])
        structure = np.append(cuts.T, 0.97 * rng.beta(2, 2, skills))
    covariance = invwishart.rvs(4, 0.1 * np.eye(2), random_state=rng)[[0, 0, 1], [0, 1, 1]]
    location = next(x for x in iter(lambda: rng.normal(0.5, 0.5), None) if x > 0)
    return FluencyParameters(
        passing=draw_prior_passing(steps, anchors, rng),
        a=np.sqrt(rng.gamma(1, 1 / 0.1, items)),
        gamma=rng.normal(3, 2, items),
        covariance=covariance if model.two_speeds else np.array([1 / rng.gamma(1, 1 / 0.1), 0, 1]),
        gain=np.array([location, 0 if model.shared_gain else rng.lognormal(-1.4, 0.7)]),
        structure=structure,
        shares=model.structure.compute_shares(structure) if model.is_enumerated else np.zeros(0),
    )


@pytest.mark.parametrize(
    ("name", "structure", "prerequisites", "anchors", "is_enumerated"),
    [
        ("fluency-1", "saturated", (), {}, True),
        ("fluency-4", "threshold", (), {2: (-1, 1, 1.3)}, True),
        ("fluency-2s", "threshold", ((0, 1),), {}, True),
        ("fluency-3s", "saturated", ((0, 1),), {}, True),
        ("fluency-4", "threshold", (), {}, False),
    ],
)
def test_sweeps_keep_the_joint_distribution(name, structure, prerequisites, anchors, is_enumerated):
    """Parameters from the prior are a posterior draw given data simulated from them, and must stay one."""
    model = build_timed_model(name, 5, 2, structure, two_point=1, prerequisites=prerequisites)
    model.is_enumerated, rng = is_enumerated, np.random.default_rng(11)
    model.anchor_draws = {
        step: expit(np.add(means, [[0.2], [-0.2]]) * [1, -1, -1]) for step, means in anchors.items()
    }
    pairs = []
    for _ in range(1200 if is_enumerated else 600):
        parameters = draw_prior_parameters(model, anchors, rng)
        before = model.pack(parameters)
        answers, _, latent = model.simulate(before, rng.standard_normal(12), rng)
        log_times = np.where(rng.random((12, 5)) < 0.15, np.nan, np.log(answers.seconds)).astype(np.float32)
        log_times[0], answers.steps[1, 2:] = np.nan, -1
        sampler = FluencyProblem(model, answers.steps, log_times).create_sampler()
        if not is_enumerated:
            sampler.state[0, :, :12] = latent["level"].T
        log_likelihood = sampler.run(25, parameters, rng)
        for _ in range(2 if anchors else 0):
            update_marginally(sampler, parameters, rng)
        after = model.pack(parameters)
        pairs.append([[*before, log_likelihood], [*after, sampler.run(1, parameters, rng)]])
    pairs = np.array(pairs)[..., : None if is_enumerated else -1]
    assert (pairs[:, 0] != pairs[:, 1]).mean(axis=0).min() > 0.99
    ranks = pairs.reshape(-1, pairs.shape[2]).argsort(axis=0).argsort(axis=0).reshape(pairs.shape)
    for statistic in (ranks, (ranks - ranks.mean()) ** 2):
        change = statistic[:, 1] - statistic[:, 0]
        z = change.mean(axis=0) / change.std(axis=0) * np.sqrt(len(change))
        assert np.abs(z).max() < 4, [*model.names, "log-likelihood"][np.abs(z).argmax()]


@pytest.mark.parametrize("mean", [2.0, 0.0, -1.0, -40.0])
def test_positive_normal_draws(mean):
    rng = np.random.default_rng(1)
    draws = [draw_positive_normal(mean, 2.0, rng) for _ in range(4000)]
    assert kstest(draws, truncnorm(-mean / 2, np.inf, mean, 2).cdf).pvalue > 0.01


@pytest.mark.parametrize("skills", [3, 8])
def test_a_chain_resumes_from_its_pickled_state_in_pieces_of_any_size(skills):
    model, rng = build_timed_model("fluency-4", 16, skills), np.random.default_rng(1)
    engine = FluencyEngine(
        model, model.simulate(model.draw_example_values(rng), rng.standard_normal(150), rng).answers
    )
    first, second = engine.create_chains(np.random.SeedSequence(1).spawn(2), 1)
    first.warm_up()
    second.state = pickle.loads(pickle.dumps(first.state))
    whole = first.advance(6, 2)
    pieces = [second.advance(2, 2), second.advance(4, 2)]
    assert np.array_equal(whole.draws, np.concatenate([piece.draws for piece in pieces]))
    assert np.array_equal(
        whole.deviance, np.concatenate([piece.deviance for piece in pieces]), equal_nan=True
    )
