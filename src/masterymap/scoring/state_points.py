"""Expected points under a discrete model in any latent state, without listing every pattern.

Items with the same Q-matrix row depend only on that row's skills and on the residual ability node, so a table
with an entry for each subset of the row's skills and each node serves any number of skills.
"""

from typing import NamedTuple

import numpy as np

from masterymap.inference.chain import select_evenly_spaced
from masterymap.models.base import Model
from masterymap.models.fluency import FluencyModel
from masterymap.models.mixture import MixtureModel
from masterymap.numerics.arrays import Booleans, Floats, Integers, PatternCodes, Singles

_MAX_DRAWS = 40


class RowTable(NamedTuple):
    """The items of one distinct Q-matrix row. An entry's index is `node << len(skills) | subset`."""

    skills: Integers
    items: Integers
    points: Floats
    """Entries × `items`: the expected points, averaged over parameter draws."""
    variance: Floats
    """For each entry, the variance over parameter draws of the points' sum."""

    def find_entries(self, patterns: PatternCodes, nodes: np.ndarray) -> Integers:
        """The entry of each state, where `patterns` and `nodes` have one shape."""
        entries = nodes.astype(np.int64) << len(self.skills)
        for bit, skill in enumerate(self.skills.tolist()):
            entries |= (patterns >> np.uint32(skill) & 1).astype(np.int64) << bit
        return entries


class PackedRowTables(NamedTuple):
    """Every `RowTable`, concatenated for the kernels."""

    first_skill: Integers
    """Row r has the `skills` from `first_skill[r]` up to `first_skill[r + 1]`."""
    skills: Integers
    first_entry: Integers
    values: Singles
    """Entries × 2: the points, summed over the row's items, and their variance."""
    point_share: Singles
    """For each skill, the share of its points that one point is."""


def build_row_tables(model: Model, draws: Floats, level: int = 1) -> list[RowTable]:
    """A table for each distinct Q-matrix row.

    Args:
        model: A model of discrete skills.
        draws: Its draws × parameters.
        level: Under a fluency model, the level of a mastered skill: 1 (slow) or 2 (fluent).
    """
    design = model.design
    nodes = model.structure.theta if isinstance(model, MixtureModel) else np.zeros(1)
    codes, item_row = np.unique(design.item_codes, return_inverse=True)
    patterns, subset_indexes = _cover_subsets(codes.tolist())
    states = np.tile(patterns, len(nodes)), np.repeat(nodes, len(patterns))
    step_in_item: Booleans = design.step_item[:, None] == np.arange(len(design.items))
    # Draws × states × items.
    expected = np.array(
        [
            design.compute_step_points(_compute_probabilities(model, values, *states, level)) @ step_in_item
            for values in select_evenly_spaced(draws, min(_MAX_DRAWS, len(draws)))
        ]
    )
    tables = []
    for row, required in enumerate(design.decode_patterns(codes)):
        skills, items = np.flatnonzero(required), np.flatnonzero(item_row == row)
        entries = (np.arange(len(nodes))[:, None] * len(patterns) + subset_indexes[row]).ravel()
        points = expected[:, entries[:, None], items]
        tables.append(RowTable(skills, items, points.mean(axis=0), points.sum(axis=2).var(axis=0)))
    return tables


def pack_row_tables(tables: list[RowTable], step_q: Booleans) -> PackedRowTables:
    """`tables` for `average_features`. `step_q` is the design's steps × skills."""
    return PackedRowTables(
        first_skill=np.cumsum([0, *(len(table.skills) for table in tables)]),
        skills=np.concatenate([table.skills for table in tables]),
        first_entry=np.cumsum([0, *(len(table.points) for table in tables)]),
        values=np.concatenate(
            [np.column_stack([table.points.sum(axis=1), table.variance]) for table in tables],
            dtype=np.float32,
        ),
        point_share=(1 / np.maximum(step_q.sum(axis=0), 1)).astype(np.float32),
    )


def _cover_subsets(codes: list[int]) -> tuple[Integers, list[Integers]]:
    """Few patterns among which every subset of each of `codes` occurs, and each subset's pattern index.

    A code's subsets are in rising order. The model is then evaluated at these patterns alone.
    """
    masks: list[int] = []
    patterns: list[int] = []
    indexes = []
    for code in codes:
        subset, own = 0, []
        for _ in range(1 << code.bit_count()):
            agreeing = (
                index for index, mask in enumerate(masks) if not (patterns[index] ^ subset) & mask & code
            )
            own.append(next(agreeing, len(masks)))
            if own[-1] == len(masks):
                masks.append(0)
                patterns.append(0)
            masks[own[-1]] |= code
            patterns[own[-1]] |= subset
            subset = (subset - code) & code
        indexes.append(np.array(own))
    return np.array(patterns), indexes


def _compute_probabilities(
    model: Model, values: Floats, patterns: Integers, theta: Floats, level: int
) -> Floats:
    """States × steps: the probability of passing."""
    if isinstance(model, MixtureModel):
        return model.compute_step_probabilities(values, patterns, theta)
    assert isinstance(model, FluencyModel)
    required, by_level = model.design.encode_patterns(model.design.step_q), model.unpack(values).passing
    return np.where(patterns[:, None] & required == required, by_level[:, level], by_level[:, 0])
