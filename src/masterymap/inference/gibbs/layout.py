"""The test and the responses as the kernels read them.

Students are laid side by side in tiles of LANES, so that every inner loop runs over students and vectorizes.
A student's state is the set of traits that pass their thresholds, called `ready`. A skill is mastered where
its own trait and those of its prerequisites are ready.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from masterymap.models.fusion import SCALING
from masterymap.models.mixture import MixtureModel
from masterymap.models.shares import FACTOR_NODES
from masterymap.models.unified import Unified
from masterymap.numerics.arrays import (
    NOT_PRESENTED,
    Booleans,
    Floats,
    Integers,
    PatternCodes,
    Points,
    Singles,
    allocate_aligned,
    tile_in_lanes,
)

LANES = 256
NODES = len(FACTOR_NODES)
PENALTIES_PER_PASS = 3
SKILLS_PER_PASS = STEPS_PER_PASS = 4
RESCALE_FACTOR = 1e150
MAX_UNSCALED_STEPS = 200
"""The likelihood of this many responses is far from underflowing."""


class GibbsLayout(NamedTuple):
    """`pi_star`, `r_star`, `c`, `d` and `b` are indexes among the model's free parameters."""

    pi_star: Integers
    r_star: Integers
    """Steps × slots. A step's first `width` slots are its skills; the rest need nothing, so do nothing."""
    c: Integers
    d: Integers
    """Like `b`, it is empty but in the unified model."""
    b: Integers
    width: Integers
    required_traits: PatternCodes
    """Steps × slots: the traits that must be ready for the slot's penalty to be spared."""
    touches: Booleans
    """Skills × steps: whether the skill's trait bears on the step."""
    skill_steps: Integers
    """Skills × steps: those steps' numbers, followed by -1."""
    sole_penalty: Integers
    """Skills × steps: the one `r_star` through which it does so, or -1 if prerequisites make it several."""
    theta: Floats
    """The residual ability's nodes. The reduced model has one."""
    ease: Singles
    """exp(-1.7 theta) at each."""
    every_step: Booleans
    prior: Floats
    """Parameters × (mean, SD, alpha, beta). The normal is on the probit: standard, but for anchors."""
    structure: int
    """The index of the first skill's prevalence. The rest follow, then the loadings, then the residual's."""


class ResponseTiles(NamedTuple):
    answers: Points
    """Tiles × steps × lanes. The last tile is filled up with students who saw nothing."""
    seen: Booleans
    """Tiles × steps: whether anybody in the tile saw the step."""


class GibbsLatents(NamedTuple):
    """Each array is tiles × lanes."""

    ready: PatternCodes
    factor: Singles
    theta: NDArray[np.int32]
    """The node of residual ability."""
    ease: Singles
    """exp(-1.7 theta)."""
    evidence: Singles
    """Tiles × skills × lanes: the probability that a trait is ready, from even prior odds."""


class TileWorkspace(NamedTuple):
    with_skill: Singles
    without_skill: Singles
    odds: Singles
    uniform: Singles
    codes: PatternCodes
    base: Singles
    signed: Singles
    difficulty: Singles
    """For the steps of one pass: an answer's probability is base + signed / (1 + difficulty × ease)."""
    sign: Singles
    other_strategy: Singles
    """1 - d and exp(1.7 b) of those steps. The unified model adds sign (1 - d) / (1 + exp(1.7 b) ease)."""
    running: Floats
    ratio: Floats
    total: Floats
    weights: Singles
    """Factor nodes × lanes."""
    likelihood: Floats
    """Residual nodes × lanes."""
    rescale_counts: Floats
    """How many times each lane's likelihood was multiplied by RESCALE_FACTOR, against underflow."""
    table: Singles
    """Skills × factor nodes: the probability that a trait is not ready. Rows that fill up a pass hold 1."""


def build_layout(model: MixtureModel) -> GibbsLayout:
    design, terms = model.design, model.terms
    width = design.step_q.sum(axis=1)
    shape = len(width), -(-max(int(width.max()), 1) // PENALTIES_PER_PASS) * PENALTIES_PER_PASS
    r_star, required_traits = np.zeros(shape, np.int64), np.zeros(shape, np.uint32)
    steps, skills = np.nonzero(design.step_q)
    slots = np.arange(len(steps)) - np.searchsorted(steps, steps)
    r_star[steps, slots] = terms.parameter[terms.first[steps] + 1 + slots]
    required_traits[steps, slots] = design.encode_patterns(design.prerequisite_closure)[skills]
    dependence = design.decode_patterns(required_traits).transpose(2, 0, 1)
    touches = np.ascontiguousarray(dependence.any(axis=2))
    is_unified = isinstance(model, Unified)
    last_terms = terms.first[1:] - 1
    unified_terms = last_terms if is_unified else last_terms[:0]
    return GibbsLayout(
        pi_star=terms.parameter[terms.first[:-1]],
        r_star=r_star,
        c=terms.parameter[last_terms - 2 * is_unified],
        d=terms.parameter[unified_terms - 1],
        b=terms.parameter[unified_terms],
        width=width.astype(np.int64),
        required_traits=required_traits,
        touches=touches,
        skill_steps=list_true_columns(touches),
        sole_penalty=np.ascontiguousarray(_find_sole_penalties(dependence, r_star, required_traits)),
        theta=model.structure.theta,
        ease=np.exp(-SCALING * model.structure.theta).astype(np.float32),
        every_step=np.ones(len(width), dtype=bool),
        prior=np.column_stack([model.priors.mean, model.priors.sd, model.priors.alpha, model.priors.beta]),
        structure=len(model.item_parameters),
    )


def list_true_columns(marked: Booleans) -> Integers:
    """For each row of `marked`, the indexes of its true entries in descending order, padded with -1."""
    indexes = -np.sort(-np.where(marked, np.arange(marked.shape[1]), -1))
    return np.ascontiguousarray(indexes[:, : max(marked.sum(axis=1).max(), 1)])


def _find_sole_penalties(dependence: Booleans, r_star: Integers, required_traits: PatternCodes) -> Integers:
    is_sole = (dependence.sum(axis=2) == 1) & (
        (dependence * np.bitwise_count(required_traits)).sum(axis=2) == 1
    )
    return np.where(is_sole, (dependence * r_star).sum(axis=2), -1)


def sort_by_booklet(steps: Points) -> Integers:
    """An order that puts students who saw the same items together, so that tiles can skip the rest."""
    return np.lexsort(np.packbits(steps != NOT_PRESENTED, axis=1).T[::-1])


def build_tiles(steps: Points) -> ResponseTiles:
    answers = tile_in_lanes(steps, LANES, NOT_PRESENTED)
    return ResponseTiles(answers, answers.max(axis=2) != NOT_PRESENTED)


def build_independent_sets(layout: GibbsLayout) -> Booleans:
    """Sets × skills. No two skills of a set bear on one step, so a set can be marginalized all at once.

    Each set is as large as it can be, and every skill is in at least one.
    """
    conflicts = layout.touches @ layout.touches.T
    sets: list[Booleans] = []
    covered = np.zeros(len(conflicts), dtype=bool)
    while not covered.all():
        chosen = np.zeros_like(covered)
        for skill in np.argsort(covered, kind="stable"):
            chosen[skill] = not conflicts[skill, chosen].any()
        sets.append(chosen)
        covered |= chosen
    return np.array(sets)


def allocate_latents(layout: GibbsLayout, tiles: int) -> GibbsLatents:
    """Average students who are ready in everything."""
    skills, shape = len(layout.touches), (tiles, LANES)
    return GibbsLatents(
        ready=allocate_aligned(shape, np.uint32, (1 << skills) - 1),
        factor=allocate_aligned(shape, np.float32),
        theta=allocate_aligned(shape, np.int32, len(layout.theta) // 2),
        ease=allocate_aligned(shape, np.float32, 1),
        evidence=allocate_aligned((tiles, _pad_skill_count(layout), LANES), np.float32),
    )


def allocate_tile_workspace(layout: GibbsLayout) -> TileWorkspace:
    with_skill, without_skill, odds, uniform = allocate_aligned((4, LANES), np.float32)
    base, signed, sign = allocate_aligned((3, STEPS_PER_PASS, LANES), np.float32)
    running, ratio, total, rescale_counts = allocate_aligned((4, LANES))
    return TileWorkspace(
        with_skill=with_skill,
        without_skill=without_skill,
        odds=odds,
        uniform=uniform,
        codes=allocate_aligned((LANES,), np.uint32),
        base=base,
        signed=signed,
        difficulty=np.zeros(STEPS_PER_PASS, np.float32),
        sign=sign,
        other_strategy=np.zeros((STEPS_PER_PASS, 2), np.float32),
        running=running,
        ratio=ratio,
        total=total,
        weights=allocate_aligned((NODES, LANES), np.float32),
        likelihood=allocate_aligned((len(layout.theta), LANES)),
        rescale_counts=rescale_counts,
        table=np.ones((_pad_skill_count(layout), NODES), np.float32),
    )


def _pad_skill_count(layout: GibbsLayout) -> int:
    return -(-len(layout.touches) // SKILLS_PER_PASS) * SKILLS_PER_PASS
