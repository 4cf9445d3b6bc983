import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from masterymap.inference.diagnostics import compute_diagnostics


def simulate_draws(chain_count, draw_count):
    """Autoregressive parameters, then one each that is tied, shifted, rescaled, constant and NaN."""
    noise = np.random.default_rng(draw_count).standard_normal((35, chain_count, draw_count))
    correlations = np.linspace(-0.9, 0.99, len(noise))
    series = [lfilter([1], [1, -value], row) for value, row in zip(correlations, noise, strict=True)]
    chain = np.arange(chain_count)[:, None]
    series += [series[25].round(), noise[0] + chain, noise[1] * (1 + chain), 0 * noise[2]]
    return np.stack([*series, np.where(chain == 1, np.nan, noise[3])], axis=2)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("chain_count", "draw_count"), [(4, 250), (3, 601), (2, 8), (4, 11), (2, 4), (2, 3)])
def test_diagnostics_equal_those_of_arviz(chain_count, draw_count):
    draws = simulate_draws(chain_count, draw_count)
    by_parameter = np.moveaxis(draws, 2, 0)
    expected = (
        array_stats.rhat(by_parameter, method="rank"),
        array_stats.ess(by_parameter, method="bulk"),
        array_stats.ess(by_parameter, method="tail", prob=(0.05, 0.95)),
    )
    diagnostics = compute_diagnostics(draws)
    np.testing.assert_allclose(diagnostics, expected, rtol=1e-9)
    np.testing.assert_array_equal(compute_diagnostics(draws, threads=2), diagnostics)
