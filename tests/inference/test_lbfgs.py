from itertools import islice

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

from masterymap.inference.lbfgs import generate_iterates


@pytest.mark.parametrize("memory", [3, 20])
def test_iterates_rise_to_the_maximum_of_a_curved_ridge(memory):
    iterates = generate_iterates(lambda point: (-rosen(point), -rosen_der(point)), np.zeros(10), memory)
    points, values, _ = zip(*islice(iterates, 200), strict=True)
    assert (np.diff(values) > 0).all()
    np.testing.assert_allclose(points[-1], 1, atol=1e-5)


@pytest.mark.parametrize("invalid_value", [-np.inf, np.nan])
def test_a_step_outside_the_domain_is_shortened(invalid_value):
    def compute_objective(point):
        if point.min() <= 0:
            return invalid_value, np.full(2, np.nan)
        return (np.log(point) - 100 * point).sum(), 1 / point - 100

    *_, last = islice(generate_iterates(compute_objective, np.array([0.2, 0.5]), 5), 100)
    np.testing.assert_allclose(last.point, 0.01, rtol=1e-5)
