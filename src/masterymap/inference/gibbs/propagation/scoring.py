"""Scores by belief propagation, for the students whose estimated error is small enough."""

import numpy as np

from masterymap import progress
from masterymap.inference.gibbs.layout import GibbsLayout
from masterymap.inference.gibbs.propagation.graph import (
    DRAW_LANES,
    MAX_CLIQUE_WIDTH,
    allocate_propagation_workspace,
    build_draw_tables,
    build_factor_graph,
    select_matched_draws,
)
from masterymap.inference.gibbs.propagation.students import PropagationResults, propagate_students
from masterymap.inference.posterior import PatternPosterior
from masterymap.models.confounding import find_confounded_pairs
from masterymap.models.fusion import Fusion
from masterymap.models.mixture import MixtureModel
from masterymap.numerics.arrays import Floats, Integers, Points
from masterymap.numerics.jit import map_in_threads

MAX_CYCLE_ERROR = 0.01
_COARSE_STAGES, _FINE_STAGES = ((8, 0.1), (32, 0.2)), ((32, 0.12), (64, 0.2))
"""A number of draws, and the greatest standard deviation of a probability over them at which they suffice."""
_MAX_COARSE_DRAWS = 32
"""A calibration that stores more draws than this takes the fine stages."""
_BATCH_SIZE = 512


def can_propagate(model: MixtureModel) -> bool:
    """Whether `propagate_beliefs` takes `model`. Confounded skills give the draws several modes."""
    design = model.design
    return (
        isinstance(model, Fusion)
        and not design.prerequisites
        and int(design.step_q.sum(axis=1).max()) <= MAX_CLIQUE_WIDTH
        and not len(find_confounded_pairs(design))
    )


def propagate_beliefs(
    model: MixtureModel, layout: GibbsLayout, free: Floats, steps: Points, threads: int, out: PatternPosterior
) -> Integers:
    """Fill in the rows of `out` that propagation gives accurately, and return the indexes of the others.

    Args:
        model: A model that passes `can_propagate`.
        layout: The layout of `model`.
        free: Draws × free parameters.
        steps: Students × steps.
        threads: The number of threads.
        out: Has a row for each student, and a number of patterns that each stage's draws divide.
    """
    graph, skill_count, theta = build_factor_graph(model.design), len(model.design.skills), out.theta
    assert theta is not None
    cycle_error, spread = np.zeros(len(steps)), np.full(len(steps), np.inf)

    def run_stage(students: Integers, draw_count: int) -> None:
        groups = select_matched_draws(model.priors, free, draw_count).reshape(-1, DRAW_LANES, free.shape[1])
        tables = [build_draw_tables(layout, group) for group in groups]

        def score_batch(start: int) -> None:
            rows = students[start : start + _BATCH_SIZE]
            workspace = allocate_propagation_workspace(graph, len(layout.theta))
            shape, matrices = (len(groups), len(rows)), np.zeros((2, skill_count, skill_count))
            sample_shape = *shape, out.patterns.shape[1] // len(groups)
            results = PropagationResults(
                np.zeros((*shape, skill_count, DRAW_LANES)),
                np.zeros(shape),
                np.zeros(sample_shape, np.uint32),
                np.zeros(sample_shape, np.int8),
            )
            responses = np.require(steps[rows], np.int8, ["C", "W"])
            for index, group_tables in enumerate(tables):
                group_results = PropagationResults(*(array[index] for array in results))
                propagate_students(graph, group_tables, responses, index, workspace, matrices, group_results)
            by_draw = np.concatenate(results.p_mastery, axis=2)
            out.p_mastery[rows], spread[rows] = (
                by_draw.mean(axis=2).clip(0, 1),
                by_draw.std(axis=2).max(axis=1),
            )
            out.patterns[rows], theta[rows] = (
                np.hstack(list(results.patterns)),
                np.hstack(list(results.theta)),
            )
            cycle_error[rows] = results.cycle_error.max(axis=0)
            progress.report_progress("Scoring", start + len(rows), len(students))

        map_in_threads(score_batch, range(0, len(students), _BATCH_SIZE), threads)

    is_accepted = np.zeros(len(steps), bool)
    for draw_count, max_spread in _COARSE_STAGES if len(free) <= _MAX_COARSE_DRAWS else _FINE_STAGES:
        students = np.flatnonzero(~is_accepted & (cycle_error <= MAX_CYCLE_ERROR))
        if len(students):
            run_stage(students, draw_count)
            is_accepted[students] = (cycle_error[students] <= MAX_CYCLE_ERROR) & (
                spread[students] <= max_spread
            )
    return np.flatnonzero(~is_accepted)
