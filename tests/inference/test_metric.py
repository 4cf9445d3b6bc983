import numpy as np
import pytest
from scipy.linalg import block_diag

from masterymap.inference import hamiltonian
from masterymap.inference import metric as metric_module
from masterymap.inference.hamiltonian import (
    compute_kinetic_energy,
    create_integrator_state,
    update_momentum,
    update_position,
)
from masterymap.inference.metric import adapt_metric, apply_factor, build_normal_metric, whiten_point

SIZE = 150


@pytest.fixture(params=[SIZE, SIZE - 1], ids=["dense", "blocks"])
def normal(request, monkeypatch):
    """The precision of items with three shuffled parameters each and a shared scale, and its metric."""
    monkeypatch.setattr(metric_module, "MAX_DENSE_SIZE", request.param)
    rng = np.random.default_rng(0)
    covariance = block_diag(*[0.2 * np.eye(3) + 0.8] * (SIZE // 3)) + 0.2
    order, sd = rng.permutation(SIZE), rng.uniform(0.1, 2, SIZE)
    precision = np.linalg.inv(covariance[np.ix_(order, order)] * np.outer(sd, sd))
    return precision, build_normal_metric(np.zeros(SIZE), precision, np.full(SIZE, 100.0))


def compute_whitened_eigenvalues(metric, precision):
    root = apply_factor(metric, np.eye(SIZE)) * metric.width
    return np.linalg.eigvalsh(root @ precision @ root.T)


def test_the_metric_whitens_the_normal_and_adapts_to_another(normal):
    precision, metric = normal
    np.testing.assert_allclose(compute_whitened_eigenvalues(metric, precision), 1, atol=0.1)
    narrower = 4 * precision
    points = np.random.default_rng(1).multivariate_normal(np.ones(SIZE), np.linalg.inv(narrower), 4000)
    adapted = adapt_metric(metric, points, (1 - points) @ narrower)
    np.testing.assert_allclose(compute_whitened_eigenvalues(adapted, narrower), 1, atol=0.2)
    assert np.abs(whiten_point(adapted, np.ones(SIZE))).max() < 0.1


def test_a_long_step_is_exact_where_only_the_mean_is_wrong(normal, monkeypatch):
    monkeypatch.setattr(hamiltonian, "_stretch_vector", hamiltonian._stretch_vector.py_func)
    metric, rng = normal[1], np.random.default_rng(2)
    root = apply_factor(metric, np.eye(SIZE)) * metric.width
    precision, mean = np.linalg.inv(root.T @ root), rng.standard_normal(SIZE) @ root
    state = create_integrator_state(rng.standard_normal(SIZE))
    state.momentum[:], energies = rng.standard_normal(SIZE), []
    for step_size in (0.0, 1.5):
        update_position.py_func(metric, state, step_size)
        state.gradient[:] = precision @ (mean - state.point)
        update_momentum.py_func(metric, state, step_size)
        energies.append(compute_kinetic_energy.py_func(state) + state.gradient @ (mean - state.point) / 2)
    np.testing.assert_allclose(whiten_point(metric, state.point), state.position, atol=1e-9)
    assert energies[0] == pytest.approx(energies[1])
