"""The IRT scale on which every student's overall ability is reported."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from masterymap.numerics.arrays import Floats

# Equal spacing integrates a posterior as narrow as half a step to within 2%, so this serves 400 items.
ABILITY_NODES = np.linspace(-5.0, 5.0, 64)


class AbilityScale(NamedTuple):
    """`c + (1 - c) logistic(a (theta - b))` for each step, so D = 1, with a normal population."""

    a: Floats
    b: Floats
    c: Floats
    mean: float = 0.0
    sd: float = 1.0

    def compute_probabilities(self, theta: Floats) -> Floats:
        """Steps × abilities: the probability of passing."""
        return self.c[:, None] + (1 - self.c[:, None]) * expit(self.a[:, None] * (theta - self.b[:, None]))

    def build_nodes(self) -> tuple[Floats, Floats]:
        """Abilities and their prior weights. Reported ability is the posterior mean over these."""
        weights = np.exp(-0.5 * ABILITY_NODES**2)
        return self.mean + self.sd * ABILITY_NODES, weights / weights.sum()
