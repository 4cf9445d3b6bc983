"""Students' results under stored draws.

Belief propagation scores the students for whom its estimated error is small. Each other student has a chain
of their own, which passes through the draws in turn. Random numbers come from the student's answers, so the
same responses give the same result whoever else is scored. Where no item joins two skills and there is no
residual, the probabilities are exact.
"""

import numpy as np

from masterymap import progress
from masterymap.inference.chain import select_evenly_spaced
from masterymap.inference.gibbs.layout import (
    LANES,
    GibbsLayout,
    allocate_latents,
    allocate_tile_workspace,
    build_independent_sets,
    build_layout,
    build_tiles,
    sort_by_booklet,
)
from masterymap.inference.gibbs.propagation.scoring import can_propagate, propagate_beliefs
from masterymap.inference.gibbs.student_chains import (
    COUNTED,
    UNCOUNTED,
    ChainAccumulators,
    SweepSchedule,
    allocate_accumulators,
    build_stratified_keys,
    is_exact,
    sample_student_posteriors,
)
from masterymap.inference.gibbs.students import build_structure_tables
from masterymap.inference.posterior import PatternPosterior
from masterymap.models.design import AssessmentDesign, ResponseMatrix
from masterymap.models.mixture import MixtureModel
from masterymap.numerics.arrays import Floats, Integers, Points
from masterymap.numerics.jit import map_in_threads

MAX_DRAWS = 400
SWEEPS = (1200, 4000, 12_000)
"""Counted sweeps for everybody, and then for those whose chains leave a probability imprecise."""
MAX_STANDARD_ERROR = 0.01
"""The standard error of a probability past which a student's chain is run at the next length."""
BURN_IN_SWEEPS = 30
PATTERN_SAMPLE_SIZE = 64
"""The size of each student's sample of patterns."""


def compute_student_posteriors(
    model: MixtureModel,
    draws: Floats,
    answers: ResponseMatrix,
    threads: int,
    lengths: tuple[int, ...] = SWEEPS,
) -> PatternPosterior:
    """The posterior of each row of `answers`. `lengths` are the counted sweeps of a student's chain."""
    layout, design, steps = build_layout(model), model.design, answers.steps
    shape = len(steps), PATTERN_SAMPLE_SIZE
    posterior = PatternPosterior(
        np.empty((len(steps), len(design.skills))),
        np.empty(shape, np.uint32),
        np.full(shape, 1 / PATTERN_SAMPLE_SIZE, np.float32),
        np.empty(shape, np.int8),
    )
    free, students = model.to_free(draws), np.arange(len(steps))
    if can_propagate(model) and not is_exact(layout, build_independent_sets(layout)):
        students = propagate_beliefs(model, layout, free, steps, threads, posterior)
    if len(students):
        _run_student_chains(design, layout, free, steps, students, lengths, threads, posterior)
    if design.prerequisites:  # Sampling error must not put a skill above its own prerequisite.
        posterior.p_mastery[:] = np.column_stack(
            [posterior.p_mastery[:, chain].min(axis=1) for chain in design.prerequisite_closure]
        )
    return posterior


def _run_student_chains(
    design: AssessmentDesign,
    layout: GibbsLayout,
    free: Floats,
    steps: Points,
    students: Integers,
    lengths: tuple[int, ...],
    threads: int,
    out: PatternPosterior,
) -> None:
    """Fill in the rows `students` of `out`, under the draws of the free parameters `free`."""
    free = np.ascontiguousarray(select_evenly_spaced(free, MAX_DRAWS))
    coefficients, joints = map(
        np.array, zip(*(build_structure_tables(layout, values) for values in free), strict=True)
    )
    p_mastery, patterns, theta, error = out.p_mastery, out.patterns, out.theta, np.empty(len(steps))
    assert theta is not None

    def score(students: np.ndarray, schedule: SweepSchedule) -> None:
        counted = int((schedule.column != UNCOUNTED).sum())

        def score_tile(start: int) -> None:
            rows, accumulators = (
                students[start : start + LANES],
                allocate_accumulators(layout, PATTERN_SAMPLE_SIZE),
            )
            tiles = build_tiles(steps[rows])
            sample_student_posteriors(
                layout,
                free,
                coefficients,
                joints,
                tiles,
                schedule,
                allocate_latents(layout, 1),
                allocate_tile_workspace(layout),
                accumulators,
            )
            p_mastery[rows] = (accumulators.probability / counted).clip(0, 1).T[: len(rows)]
            error[rows] = (
                0
                if schedule.exact
                else _estimate_standard_error(accumulators, counted).max(axis=0)[: len(rows)]
            )
            patterns[rows] = design.enforce_prerequisites(accumulators.patterns).T[: len(rows)]
            theta[rows] = accumulators.theta.T[: len(rows)]
            progress.report_progress("Scoring", start + len(rows), len(students))

        map_in_threads(score_tile, range(0, len(students), LANES), threads)

    students = students[sort_by_booklet(steps[students])]
    for sweeps in lengths:
        if len(students):
            score(students, _build_schedule(layout, design, len(free), sweeps))
            students = students[error[students] > MAX_STANDARD_ERROR]


def _build_schedule(layout: GibbsLayout, design: AssessmentDesign, draws: int, sweeps: int) -> SweepSchedule:
    """After each change of draw, a few sweeps are left uncounted while the chain follows it."""
    sets = build_independent_sets(layout)
    exact = is_exact(layout, sets) and not design.prerequisites
    counted = -(-(PATTERN_SAMPLE_SIZE if exact else sweeps) // draws)
    burn_in, first = (0, 0) if exact else (1 + min(counted // 4, 10), BURN_IN_SWEEPS)
    column = np.tile(np.repeat([UNCOUNTED, COUNTED], [burn_in, counted]), draws)
    column[select_evenly_spaced(np.flatnonzero(column == COUNTED), PATTERN_SAMPLE_SIZE)] = np.arange(
        PATTERN_SAMPLE_SIZE
    )
    column = np.pad(column, (first, 0), constant_values=UNCOUNTED)
    draw = np.pad(np.repeat(np.arange(draws), burn_in + counted), (first, 0))
    return SweepSchedule(
        draw,
        column,
        build_stratified_keys(column, len(design.skills)),
        sets,
        design.encode_patterns(design.prerequisite_closure),
        exact,
    )


def _estimate_standard_error(accumulators: ChainAccumulators, sweeps: int) -> Floats:
    """Of the mean probability, taking the sweeps for a first-order autoregression."""
    variance = accumulators.square / sweeps - (accumulators.probability / sweeps) ** 2
    return np.sqrt(np.maximum(4 * variance**2 / (accumulators.change + 1e-9) - variance / sweeps, 0))
