import numpy as np
import pytest
from arviz_stats.base import array_stats

from masterymap.evidence.psis import compute_psis_loo


@pytest.mark.parametrize("draw_count", [40, 100, 400])
def test_psis_equals_that_of_arviz(draw_count):
    rng = np.random.default_rng(0)
    log_likelihoods = rng.normal(-20, np.geomspace(0.01, 3, 30)[:, None], (30, draw_count))
    expected_loo, expected_k, _ = array_stats.loo(log_likelihoods, chain_axis=None)
    loo, pareto_k = compute_psis_loo(log_likelihoods)
    np.testing.assert_allclose(loo, expected_loo, atol=1e-8)
    np.testing.assert_allclose(pareto_k, expected_k, atol=1e-6)


def test_a_student_without_answers_keeps_a_constant_likelihood():
    loo, pareto_k = compute_psis_loo(np.full((1, 100), -3.0))
    assert loo == pytest.approx([-3.0])
    assert np.isnan(pareto_k).all()
