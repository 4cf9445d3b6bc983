import numpy as np
import pytest

from masterymap.config.fit import FitSettings
from masterymap.inference import gate
from masterymap.inference.chain import DrawBlock
from masterymap.inference.diagnostics import compute_diagnostics


class Autoregressive:
    """Two parameters with a set correlation between steps. The deviance counts the steps."""

    def __init__(self, seed, correlation, centre=0.0, noise=1.0, dies_at=np.inf):
        self.state = np.random.default_rng(seed), np.zeros(2), 0
        self.correlation, self.centre, self.noise, self.dies_at = correlation, centre, noise, dies_at
        self.warm_ups = 0

    def warm_up(self):
        self.warm_ups += 1

    def advance(self, draws, thin):
        rng, value, count = self.state
        if count >= self.dies_at:
            raise KeyboardInterrupt
        path = rng.standard_normal((draws * thin, 2)) * [1, self.noise]
        for row in path:
            row += self.correlation * value
            value = row
        self.state = rng, value.copy(), count + len(path)
        return DrawBlock(path[thin - 1 :: thin] + self.centre, count + thin * np.arange(1.0, draws + 1))


def test_slow_chains_are_extended_and_thinned_evenly():
    chains = [Autoregressive(seed, 0.97) for seed in range(4)]
    found = gate.sample_until_converged(chains, FitSettings())
    assert found.converged and found.thin > 1
    assert [chain.warm_ups for chain in chains] == [1] * 4
    assert (np.diff(found.deviance) == found.thin).all()
    stored = compute_diagnostics(found.draws)
    assert stored.rhat.max() <= 1.01 and stored.ess.min() >= 400
    assert np.array_equal(stored, found.diagnostics)


def test_chains_in_different_places_fail_at_the_limit():
    chains = [Autoregressive(seed, 0, centre=seed) for seed in range(4)]
    found = gate.sample_until_converged(chains, FitSettings(max_draws=3001))
    assert not found.converged
    assert 2900 < chains[0].state[2] <= 3001


def test_a_parameter_that_never_moves_fails():
    found = gate.sample_until_converged(
        [Autoregressive(seed, 0, noise=0) for seed in range(4)], FitSettings(max_draws=600)
    )
    assert not found.converged
    assert found.diagnostics.check_thresholds(1.01, 400).tolist() == [True, False]


def test_an_interrupted_run_resumes_to_the_same_draws(tmp_path, monkeypatch):
    monkeypatch.setattr(gate, "_CHECKPOINT_INTERVAL_SECONDS", -1)
    checkpoint = gate.SamplerCheckpoint(tmp_path / "checkpoint", "one")

    def run(checkpoint, **options):
        chains = [Autoregressive(seed, 0.95, **options) for seed in range(4)]
        return gate.sample_until_converged(chains, FitSettings(), checkpoint=checkpoint).draws, chains[
            0
        ].warm_ups

    with pytest.raises(KeyboardInterrupt):
        run(checkpoint, dies_at=1500)
    resumed, warm_ups = run(checkpoint)
    assert warm_ups == 0
    assert np.array_equal(resumed, run(None)[0])
    assert run(checkpoint._replace(key="other"))[1] == 1
