"""Expected shares, relative standing and predicted points under the models of discrete skills.

Given the level of a skill, its expected share is taken to be normal, with the mean and variance that the
other skills, the residual ability and the parameter draws give it. The levels are mixed by their exact
probabilities.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from masterymap.inference.mixture.posterior import compute_pattern_weights
from masterymap.inference.posterior import PatternPosterior
from masterymap.models.base import MixtureComponents, Model
from masterymap.models.mixture import MixtureModel
from masterymap.numerics.arrays import Booleans, Floats, Integers, Points, Singles
from masterymap.numerics.jit import map_in_threads
from masterymap.scoring.estimates import SkillEstimates
from masterymap.scoring.normal_mixture import NormalMixture
from masterymap.scoring.state_features import (
    FEATURE_COUNT,
    STRENGTH,
    WEAKNESS,
    WeightedStates,
    average_features,
)
from masterymap.scoring.state_points import (
    PackedRowTables,
    RowTable,
    build_row_tables,
    pack_row_tables,
)

_MAX_BATCH_ENTRIES = 1 << 21


class DiscreteScorer:
    """Summaries of `posterior`, which the `draws` of `model` gave for the responses `steps`.

    Where `posterior` is under a tilted prior (see `tilt_weights`), `effects` has each student's tilt.
    """

    def __init__(
        self,
        model: Model,
        draws: Floats,
        posterior: PatternPosterior,
        steps: Points,
        effects: Floats | None = None,
    ) -> None:
        self._effects = effects
        self._model, self._draws, self._posterior, self._steps = model, draws, posterior, steps
        self._node_count = len(model.structure.theta) if isinstance(model, MixtureModel) else 1
        levels = (1,) if posterior.p_fluent is None else (1, 2)
        self._tables = [build_row_tables(model, draws, level) for level in levels]

    def estimate_skills(self, compared: Booleans, threads: int) -> SkillEstimates:
        """`compared` marks the skills that are set against one another for strengths and weaknesses."""
        p_mastery, p_fluent = self._posterior.p_mastery, self._posterior.p_fluent
        share, low, high, p_strength, p_weakness = np.empty((5, *p_mastery.shape))

        def fill_batch(rows: Integers) -> None:
            mixture, features = self._compute_mixture(rows, compared)
            share[rows] = mixture.compute_mean()
            low[rows], high[rows] = (end.clip(0, 1) for end in mixture.compute_interval())
            # The states may be a sample, whereas `p_mastery` is exact.
            p_strength[rows] = np.minimum(features[..., STRENGTH], p_mastery[rows])
            p_weakness[rows] = np.minimum(features[..., WEAKNESS], 1 - p_mastery[rows])

        map_in_threads(fill_batch, self._split_rows(), threads)
        p_slow = None if p_fluent is None else p_mastery - p_fluent
        return SkillEstimates(p_mastery, share, low, high, p_strength, p_weakness, p_fluent, p_slow)

    def compute_share_mixture(self) -> NormalMixture:
        """Students × skills × levels: the posterior of the expected share, from the lowest level up."""
        compared = np.zeros(len(self._model.design.skills), bool)
        batches = [self._compute_mixture(rows, compared)[0] for rows in self._split_rows()]
        return NormalMixture(*map(np.concatenate, zip(*batches, strict=True)))

    def predict_points(self) -> Floats:
        """Students × items: the posterior mean of the expected points."""
        posterior = self._posterior
        predicted = np.empty((len(self._steps), len(self._model.design.items)))
        for rows in self._split_rows():
            states = self._select_states(rows)
            for table, *fluent_tables in zip(*self._tables, strict=True):
                points = _average_points(table, states)
                if posterior.p_fluent is not None:
                    fluent_share = posterior.p_fluent[rows] / np.maximum(posterior.p_mastery[rows], 1e-12)
                    weight = fluent_share[:, table.skills].min(axis=1, keepdims=True)
                    points += weight * (_average_points(fluent_tables[0], states) - points)
                predicted[np.ix_(rows, table.items)] = points
        return predicted

    def _compute_mixture(self, rows: Integers, compared: Booleans) -> tuple[NormalMixture, Floats]:
        """The shares of the students `rows`, and the posterior means of their features."""
        states, p_mastery = self._select_states(rows), self._posterior.p_mastery[rows]
        features = np.zeros((len(self._tables), *p_mastery.shape, FEATURE_COUNT))
        for tables, means in zip(self._packed_tables, features, strict=True):
            average_features(tables, states, compared, self._node_count // 2, means.reshape(len(rows), -1))
        moments = np.stack([features[0, ..., :3], *features[..., 3:6]], axis=2)
        mean, square = moments[..., 1] / moments[..., 0], moments[..., 2] / moments[..., 0]
        weights = [1 - p_mastery, p_mastery]
        if (p_fluent := self._posterior.p_fluent) is not None:
            weights[1:] = p_mastery - p_fluent[rows], p_fluent[rows]
        return NormalMixture(np.stack(weights, axis=2), mean, square - mean**2), features[0]

    def _select_states(self, rows: Integers) -> WeightedStates:
        selected = self._posterior.select(rows)
        patterns, nodes, weights = selected.patterns, selected.theta, selected.weights
        if nodes is None and self._node_count > 1:
            # The mixture engine sums over the residual ability, so the joint posterior is computed again.
            components = self._central_components
            nodes = np.arange(self._node_count, dtype=np.int8).repeat(
                len(components.prior) // self._node_count
            )[None]
            patterns = components.pattern[None]
            weights = compute_pattern_weights(self._steps[rows], [components], len(components.prior), 1)
            if self._effects is not None:
                weights = tilt_weights(
                    weights, self._model.design.decode_patterns(patterns[0]), self._effects[rows]
                )
        return WeightedStates(
            np.require(patterns, np.uint32, ["C", "W"]),
            np.require(np.zeros(patterns.shape) if nodes is None else nodes, np.int8, ["C", "W"]),
            np.require(weights, np.float32, ["C", "W"]),
        )

    def _split_rows(self) -> Iterator[Integers]:
        state_count = self._posterior.weights.shape[1] * self._node_count
        size = _MAX_BATCH_ENTRIES // max(state_count, FEATURE_COUNT * len(self._model.design.skills)) + 1
        for start in range(0, len(self._steps), size):
            yield np.arange(start, min(start + size, len(self._steps)))

    @cached_property
    def _packed_tables(self) -> list[PackedRowTables]:
        return [pack_row_tables(tables, self._model.design.step_q) for tables in self._tables]

    @cached_property
    def _central_components(self) -> MixtureComponents:
        # Where two skills exchange labels, the mean of the draws lies between the modes.
        return self._model.list_components(np.median(self._draws, axis=0))


def tilt_weights(weights: Singles, mastery: Booleans, effects: Floats) -> Singles:
    """Students × states `weights`, times exp(a student's `effects` · a state's `mastery`) and normalized."""
    tilted = weights * np.exp(effects @ mastery.T)
    return (tilted / tilted.sum(axis=1, keepdims=True)).astype(np.float32)


def _average_points(table: RowTable, states: WeightedStates) -> Floats:
    """Students × the items of `table`."""
    points = table.points[table.find_entries(states.patterns, states.nodes)]
    return (states.weights[:, None, :] @ points)[:, 0]
