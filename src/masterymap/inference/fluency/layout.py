"""A test and its responses, laid out so that each kernel's inner loop runs over a block of students."""

from typing import NamedTuple

import numpy as np

from masterymap.inference.fluency.accuracy import build_anchor_priors
from masterymap.models.fluency import FluencyModel
from masterymap.models.fluency_levels import LEVEL_FACTOR_NODES, ThresholdLevels, compute_item_levels
from masterymap.numerics.arrays import NOT_PRESENTED, Floats, Integers, Points, Singles, tile_in_lanes

LANES = 128
"""Students in a block. The last is padded, so every student's result comes from the same instructions."""


class FluencyLayout(NamedTuple):
    """A row is a distinct row of the Q-matrix, and a set is some skills, as bits."""

    item_row: Integers
    step_row: Integers
    row_set: Integers
    mastered: Integers
    """Each pattern's set of skills at level 1 or 2."""
    fluent: Integers
    eta: Floats
    """Patterns × rows."""
    gain: Floats
    """Patterns × rows: G."""
    target: Integers
    """As `LevelPatterns.target`."""
    anchors: Floats
    """See `build_anchor_priors`."""
    skill_count: int
    graded: bool
    two_speeds: bool
    shared_gain: bool
    threshold: bool
    gainless: bool = False
    """Hold a shared phi at 0, so that with one speed the times say nothing about any skill."""


class ResponseBlocks(NamedTuple):
    steps: Points
    """Blocks × steps × lanes."""
    log_times: Singles
    """Blocks × items × lanes."""
    student_count: int


class FluencyWorkspace(NamedTuple):
    """The enumerating sampler's workspace for one block. The last axis is the lanes."""

    rows: Floats
    """Rows × the four sums of `likelihood.py`."""
    sets: Floats
    """Sets × those sums over the rows within the set, and what follows from them."""
    gain: Floats
    """One pattern's three terms in phi."""
    scores: Floats
    weights: Floats
    """Patterns: the posterior, up to `total`."""
    peak: Floats
    total: Floats
    log_likelihood: Floats
    level_probabilities: Floats
    joint: Floats
    """These two are for `fill_pattern_shares`, and their last axis is the factor."""


def build_layout(model: FluencyModel) -> FluencyLayout:
    """The layout of `model`. It lists no patterns unless the model `is_enumerated`."""
    design, patterns = model.design, model.patterns
    levels = patterns.levels if model.is_enumerated else np.zeros((0, len(design.skills)), np.int8)
    item_set = design.item_codes.astype(np.int64)
    row_set, first_item, item_row = np.unique(item_set, return_index=True, return_inverse=True)
    return FluencyLayout(
        item_row=item_row,
        step_row=item_row[design.step_item],
        row_set=row_set,
        mastered=design.encode_patterns(levels >= 1).astype(np.int64),
        fluent=design.encode_patterns(levels == 2).astype(np.int64),
        eta=np.ascontiguousarray(compute_item_levels(design, levels)[:, first_item], dtype=float),
        gain=np.ascontiguousarray(model.compute_gain_fractions(levels)[:, first_item]),
        target=patterns.target if model.is_enumerated else np.zeros(0, np.int64),
        anchors=build_anchor_priors(model),
        skill_count=len(design.skills),
        graded=model.graded,
        two_speeds=model.two_speeds,
        shared_gain=model.shared_gain,
        threshold=isinstance(model.structure, ThresholdLevels),
    )


def build_blocks(steps: Points, log_times: Singles) -> ResponseBlocks:
    """Students × steps `steps` and students × items `log_times`, in blocks of LANES students."""
    return ResponseBlocks(
        tile_in_lanes(steps, LANES, NOT_PRESENTED), tile_in_lanes(log_times, LANES, np.nan), len(steps)
    )


def allocate_workspace(layout: FluencyLayout) -> FluencyWorkspace:
    """The workspace for one block of a test with `layout`."""
    patterns, rows = layout.gain.shape
    shapes = [(rows, 4), (1 << layout.skill_count, 8), (3,), (patterns,), (patterns,), (), (), ()]
    by_factor = [
        (layout.skill_count, 3, len(LEVEL_FACTOR_NODES)),
        (len(layout.target), len(LEVEL_FACTOR_NODES)),
    ]
    return FluencyWorkspace(*map(np.zeros, [(*shape, LANES) for shape in shapes] + by_factor))
