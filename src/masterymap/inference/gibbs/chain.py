"""A chain from its dispersed start to the posterior, and the maximization of the likelihood from a draw."""

from typing import Any

import numpy as np

from masterymap.inference.chain import DrawBlock
from masterymap.inference.gibbs.marginal import estimate_log_likelihood
from masterymap.inference.gibbs.sweep import GibbsProblem, initialize_state, run_sweeps
from masterymap.inference.gibbs.thresholds import BURN_IN, MAXIMIZE, SAMPLE
from masterymap.models.mixture import MixtureModel
from masterymap.numerics.arrays import Floats
from masterymap.numerics.jit import map_in_threads

PILOT_COUNT = 3
PILOT_STEPS = 24
PILOT_SAMPLES = 32
WARM_UP_STEPS = 20
STOCHASTIC_EM_STEPS = 40


class GibbsChain:
    """`pilot` is the problem on a few thousand of the students."""

    def __init__(
        self, model: MixtureModel, problem: GibbsProblem, pilot: GibbsProblem, rng: np.random.Generator
    ) -> None:
        self.model, self.problem, self.pilot, self._rng = model, problem, pilot, rng
        self.state: Any = None

    def warm_up(self) -> None:
        self.state = initialize_state(
            self.problem, select_best_pilot(self.model, self.pilot, self._rng), self._rng
        )
        run_sweeps(self.problem, self.state, 1, WARM_UP_STEPS, BURN_IN)
        run_sweeps(self.problem, self.state, 1, WARM_UP_STEPS, SAMPLE)

    def advance(self, draws: int, thin: int) -> DrawBlock:
        free = run_sweeps(self.problem, self.state, draws, thin, SAMPLE)
        return DrawBlock(self.model.to_reported(free), np.full(draws, np.nan))


def select_best_pilot(
    model: MixtureModel, pilot: GibbsProblem, rng: np.random.Generator, threads: int = 1
) -> Floats:
    """The end of the best of a few short runs: some starts end in a poor mode, and stay."""

    def run_pilot(own: np.random.Generator) -> tuple[float, Floats]:
        """Each parameter starts a quarter of the way from a usual value to one from its whole range."""
        start = 0.75 * model.draw_typical_values(own) + 0.25 * own.uniform(0, model.priors.top)
        end = _average_second_half(
            run_sweeps(pilot, initialize_state(pilot, start, own), PILOT_STEPS, 1, BURN_IN)
        )
        return estimate_log_likelihood(pilot, end, PILOT_SAMPLES), end

    return max(map_in_threads(run_pilot, rng.spawn(PILOT_COUNT), threads), key=lambda result: result[0])[1]


def maximize_likelihood(problem: GibbsProblem, start: Floats) -> Floats:
    """Free parameters near a maximum of the likelihood, by a stochastic EM algorithm."""
    return _average_second_half(
        run_sweeps(
            problem,
            initialize_state(problem, start, np.random.default_rng(0)),
            STOCHASTIC_EM_STEPS,
            1,
            MAXIMIZE,
        )
    )


def _average_second_half(steps: Floats) -> Floats:
    return steps[len(steps) // 2 :].mean(axis=0)
