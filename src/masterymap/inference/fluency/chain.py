"""A Markov chain of sweeps, from its dispersed start to the posterior."""

import math
from copy import deepcopy
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from masterymap.inference.chain import DrawBlock
from masterymap.inference.fluency.accuracy import move_upper_levels
from masterymap.inference.fluency.layout import ResponseBlocks, build_blocks, build_layout
from masterymap.inference.fluency.structure import compute_threshold_log_prior
from masterymap.inference.fluency.sweep import EnumeratingSampler, FluencySampler
from masterymap.inference.fluency.times import compute_median_log_times
from masterymap.models.fluency import FluencyModel, FluencyParameters
from masterymap.models.fluency_levels import Levels
from masterymap.numerics.arrays import Floats, Points, Singles
lazy from masterymap.inference.fluency.skillwise.sampler import SkillwiseSampler

START_COUNT = 3
"""Each chain tries this many dispersed starts and continues from the best, to avoid minor modes."""
PILOT_STUDENTS = 2048
PILOT_SWEEPS = 40
BURN_IN_SWEEPS = 120
_WEAK_GAIN = 0.25
"""A chain whose warm-up ends below this mean gain also runs `update_marginally`."""
_GAP_MOVES, _JOINT_MOVES, _SWEEPS_PER_MARGINAL_UPDATE = 2, 3, 4


class FluencyProblem:
    """What the chains of one fit share: `model`, and the students with `steps` and `log_times`."""

    def __init__(self, model: FluencyModel, steps: Points, log_times: Singles) -> None:
        self.model = model
        self.layout = build_layout(model)
        self.data = build_blocks(steps, log_times)
        self.median_log_times = compute_median_log_times(log_times)
        rows = np.sort(np.random.default_rng(0).permutation(len(steps))[:PILOT_STUDENTS])
        self.pilot = build_blocks(steps[rows], log_times[rows])

    def create_sampler(self, data: ResponseBlocks | None = None) -> FluencySampler:
        """The sampler that suits the model, for `data` or by default for all the students."""
        kind = EnumeratingSampler if self.model.is_enumerated else SkillwiseSampler
        return kind(self.model, self.layout, self.data if data is None else data)

    def draw_start(self, rng: Generator, few_slow: bool = False) -> FluencyParameters:
        """Dispersed about each item's median time. With `few_slow`, level 1 is nearly empty."""
        model = self.model
        start = model.unpack(model.draw_example_values(rng))
        start.passing[:, 0] = rng.uniform(0.1, 0.3, len(start.passing))
        start.passing[:, 1:] = rng.uniform([0.7, 0.82], [0.8, 0.9], (len(start.passing), 2))
        start.gamma[:] = self.median_log_times + rng.normal(0.0, 0.5)
        start.covariance[:] = rng.uniform(1.0, 1.5), 0.0, 1.0
        start.gain[0] = rng.uniform(0.1, 1.0)
        if few_slow:
            start.gain[:] = np.minimum(start.gain, 0.02)
            start.structure[:] = model.structure.shrink_slow_level(start.structure)
            start.shares[:] = model.unpack(model.pack(start)).shares
        return start


def _estimate_mode_mass(pilot: FluencySampler, parameters: FluencyParameters, rng: Generator) -> float:
    """Run from a start, and approximate the log mass of its mode: log density plus log volume.

    Where nothing distinguishes slow from fluent, modes that leave one level empty are as high as the rest and
    wider.
    """
    pilot.run(PILOT_SWEEPS, parameters, rng)
    visited = []
    for _ in range(PILOT_SWEEPS // 2):
        pilot.run(1, parameters, rng)
        visited.append(deepcopy(parameters))
    sds = np.std([np.append(draw.passing, draw.structure) for draw in visited], axis=0)
    return float(pilot.compute_log_likelihoods(visited[::3]).mean() + np.log(sds + 1e-12).sum())


def update_marginally(sampler: FluencySampler, parameters: FluencyParameters, rng: Generator) -> None:
    """Metropolis steps on the marginal likelihood of `sampler`: of each `cut2`, and of s1 against s2.

    Given the students' levels these `parameters` move only as far as the counts allow, which is a small part
    of their uncertainty where slow and fluent students are much alike. Every move keeps each step's mean
    logit among masters, which the responses determine.
    """
    (current,), skill_count = sampler.compute_log_likelihoods([parameters]), sampler.layout.skill_count
    model = sampler.model
    levels = sampler.layout.eta.T[sampler.layout.step_row]
    is_slow, is_master = (levels == 1).astype(float), (levels >= 1).astype(float)

    def compute_slow_share(shares: Floats) -> Floats:
        return is_slow @ shares / (is_master @ shares)

    every_skill, slow_share = list(range(skill_count)), compute_slow_share(parameters.shares)
    for skills in [*[[]] * _GAP_MOVES, *[every_skill] * _JOINT_MOVES, *([skill] for skill in every_skill)]:
        distance = math.copysign(rng.uniform(0.05, 0.7), rng.random() - 0.5)
        traits, log_ratio = parameters.structure.reshape(3, skill_count).copy(), 0.0
        for skill in skills:
            log_ratio -= compute_threshold_log_prior(traits, skill)
            traits[1, skill] += distance
            log_ratio += compute_threshold_log_prior(traits, skill)
        if log_ratio == -math.inf:
            continue
        shares = model.structure.compute_shares(traits.ravel()) if skills else parameters.shares
        new_slow_share, factor = compute_slow_share(shares), math.exp(distance)
        if skills:
            # At the exponent 1/2, the variance of a step's logit among masters is kept too.
            variance, new_variance = (float(share @ (1 - share)) for share in (slow_share, new_slow_share))
            factor = ((variance + 1e-9) / (new_variance + 1e-9)) ** rng.uniform(0, 0.7)
        passing, passing_log_ratio = move_upper_levels(
            parameters.passing, sampler.layout.anchors, factor, slow_share, new_slow_share
        )
        proposal = parameters._replace(passing=passing, structure=traits.ravel(), shares=shares)
        log_ratio += passing_log_ratio
        if log_ratio == -math.inf:
            continue
        (proposed,) = sampler.compute_log_likelihoods([proposal])
        if log_ratio + proposed - current > -rng.standard_exponential():
            current, slow_share = proposed, new_slow_share
            for field, value in zip(parameters, proposal, strict=True):
                field[:] = value


class FluencyChainState(NamedTuple):
    parameters: FluencyParameters
    students: Levels
    """`FluencySampler.state`."""
    is_weakly_separated: bool
    rng: Generator


class FluencyChain:
    def __init__(self, problem: FluencyProblem, seed: np.random.SeedSequence) -> None:
        self._problem, self._rng = problem, np.random.default_rng(seed)
        self.state: object = None

    def warm_up(self) -> None:
        problem, rng = self._problem, self._rng
        starts = [
            (problem.create_sampler(problem.pilot), problem.draw_start(rng, few_slow=number == 0))
            for number in range(START_COUNT)
        ]
        pilot, parameters = max(starts, key=lambda start: _estimate_mode_mass(start[0], start[1], rng))
        pilot.run(BURN_IN_SWEEPS, parameters, rng)
        model = problem.model
        can_marginalize = model.is_enumerated and problem.layout.threshold
        self.start_from(
            parameters, PILOT_SWEEPS, can_marginalize and model.compute_mean_gain(parameters) < _WEAK_GAIN
        )

    def start_from(
        self, parameters: FluencyParameters, sweep_count: int, is_weakly_separated: bool = False
    ) -> None:
        """Set the state to `parameters` after `sweep_count` sweeps over all the students."""
        sampler = self._problem.create_sampler()
        sampler.burn_in_students(parameters, self._rng)
        sampler.run(sweep_count, parameters, self._rng)
        self.state = FluencyChainState(parameters, sampler.state, is_weakly_separated, self._rng)

    def advance(self, draws: int, thin: int) -> DrawBlock:
        """A sweep finds the deviance of the draw that it starts from, so that draw is the one stored."""
        assert isinstance(self.state, FluencyChainState)
        sampler = self._problem.create_sampler()
        parameters, sampler.state, is_weakly_separated, rng = self.state
        stored = FluencyParameters(*(np.empty((draws, *field.shape)) for field in parameters))
        deviance = np.empty(draws)
        for draw in range(draws):
            for history, field in zip(stored, parameters, strict=True):
                history[draw] = field
            interval = min(thin, _SWEEPS_PER_MARGINAL_UPDATE) if is_weakly_separated else thin
            for done in range(0, thin, interval):
                log_likelihood = sampler.run(min(interval, thin - done), parameters, rng)
                deviance[draw] = deviance[draw] if done else -2 * log_likelihood
                if is_weakly_separated and rng.random() * _SWEEPS_PER_MARGINAL_UPDATE < interval:
                    update_marginally(sampler, parameters, rng)
        return DrawBlock(self._problem.model.pack(stored), deviance)
