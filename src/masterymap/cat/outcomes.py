"""The probabilities of an item's outcomes (its possible scores), from those of passing its steps."""

import numpy as np

from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Floats, Integers, allocate_aligned

MIN_PROBABILITY = 1e-12
"""No response is impossible, or one slip would leave a posterior with no mass."""


def compute_step_offsets(design: AssessmentDesign) -> Integers:
    """The index of each item's first step in `design`, followed by the number of steps."""
    return np.concatenate([[0], np.cumsum(design.points, dtype=np.intp)])


def compute_reach_probabilities(design: AssessmentDesign, passing: Floats) -> Floats:
    """The probability of passing all of an item's earlier steps. The first axis of `passing` is the steps."""
    reached = np.ones_like(passing)
    for step in np.flatnonzero(design.step_number > 1):
        reached[step] = reached[step - 1] * passing[step - 1]
    return reached


def compute_outcome_probabilities(design: AssessmentDesign, passing: Floats) -> Floats:
    """The probability of each score, in row `step_offsets[item] + item + points`, given `passing`."""
    reached = compute_reach_probabilities(design, passing)
    last = compute_step_offsets(design)[1:] - 1
    outcomes = allocate_aligned((len(passing) + len(last), passing.shape[1]))
    outcomes[np.arange(len(passing)) + design.step_item] = reached * (1 - passing)
    outcomes[last + np.arange(len(last)) + 1] = reached[last] * passing[last]
    return outcomes


def tabulate_outcomes(design: AssessmentDesign, passing: Floats) -> Floats:
    """As `compute_outcome_probabilities`, with `passing` kept MIN_PROBABILITY from 0 and 1."""
    return compute_outcome_probabilities(design, passing.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY))


def compute_fisher_information(
    design: AssessmentDesign, slope: Floats, guess: Floats, curve: Floats
) -> Floats:
    """Items × n: the information in each logistic step, weighted by the probability of reaching it.

    `slope` and `guess` have an entry for each step. `curve` is steps × n: the logistic function's values.
    """
    passing = guess[:, None] + (1 - guess[:, None]) * curve
    per_step = slope[:, None] ** 2 * (1 - passing) * curve**2 / np.maximum(passing, 1e-300)
    reached = compute_reach_probabilities(design, passing)
    return np.add.reduceat(per_step * reached, compute_step_offsets(design)[:-1])
