"""The joint move of one step's parameters with its one or two traits marginalized, in the full model.

Where students answer few steps of a skill, as with booklets, their sampled traits pin a step's `r_star` to a
small part of its uncertainty, and the data hardly tell `r_star` from `c`. The move is a Langevin step on the
probit scale, preconditioned by the Fisher information (Girolami & Calderhead 2011).

A step's parameters are in the order `pi_star`, `c`, `r_star`, `r_star`. A *state* has bit s set where the
trait of slot s is ready. A step of one skill has a second trait that is always ready.
"""

import math
from typing import NamedTuple

import numpy as np

from masterymap.inference.gibbs.arithmetic import MIN_PROBABILITY, ONE, ZERO, fill_uniform, sum_logs
from masterymap.inference.gibbs.items import BOUND_MARGIN, compute_probit
from masterymap.inference.gibbs.layout import LANES, GibbsLatents, GibbsLayout, ResponseTiles, TileWorkspace
from masterymap.inference.gibbs.likelihood import compute_attribute_conditional
from masterymap.models.fusion import MAX_COMPLETENESS, SCALING
from masterymap.numerics.arrays import Floats, Integers, PatternCodes, Singles, allocate_aligned
from masterymap.numerics.elementary import accept_metropolis
from masterymap.numerics.jit import njit_internal
from masterymap.numerics.special import normal_cdf, normal_pdf

MAX_STEPS_PER_SKILL = 4.5
"""With more steps of each skill in a tile, the move costs more and the traits are well determined."""
_PROPOSAL_COUNT = 3
_SIZE = 4
_MIN_LIKELIHOOD = np.float32(1e-20)
_POINT, _DRIFT, _VALUES, _SLOPES = range(4)
"""The rows of an approximation that follow its Cholesky factor, counted from row `_SIZE`."""

StepProbabilities = tuple[np.float32, np.float32, np.float32, np.float32]
"""`pi_star`, exp(-1.7 c) and the two `r_star`."""


class CollapsedWorkspace(NamedTuple):
    cavity: Singles
    """Tiles × states × lanes: each state's probability given all but the response to the step."""
    approximations: Floats
    """The current one and the proposed one. See `_approximate_locally`."""
    indexes: Integers
    """The step's parameters among the free ones, with -1 for an `r_star` that it lacks."""


def list_collapsed_steps(layout: GibbsLayout, tiles: ResponseTiles) -> Integers:
    """A row for each step that takes the move: its index and its two skills, or its one skill and -1."""
    steps_per_skill, rows = tiles.seen @ layout.touches.T.astype(np.int64), []
    for step in np.flatnonzero((layout.width >= 1) & (layout.width <= 2) & tiles.seen.any(axis=0)):
        traits = layout.required_traits[step, : layout.width[step]]
        skills = [int(trait).bit_length() - 1 for trait in traits]
        is_weak = steps_per_skill[tiles.seen[:, step]][:, skills].mean(axis=0).min() <= MAX_STEPS_PER_SKILL
        if len(layout.theta) > 1 and not len(layout.d) and is_weak and (np.bitwise_count(traits) == 1).all():
            rows.append([step, *skills, -1][:3])
    return np.array(rows, np.int64).reshape(-1, 3)


def allocate_collapsed_workspace(tile_count: int) -> CollapsedWorkspace:
    return CollapsedWorkspace(
        allocate_aligned((tile_count, 4, LANES), np.float32),
        np.zeros((2, _SIZE + 4, _SIZE)),
        np.zeros(_SIZE, np.int64),
    )


@njit_internal
def _convert_values(approximation: Floats) -> StepProbabilities:
    values = approximation[_SIZE + _VALUES]
    difficulty = math.exp(-SCALING * values[1])
    return np.float32(values[0]), np.float32(difficulty), np.float32(values[2]), np.float32(values[3])


@njit_internal
def _compute_state_likelihood(
    step: StepProbabilities, state: int, answer: int, ease: np.float32
) -> np.float32:
    pi_star, difficulty, first, second = step
    success = (
        pi_star * (ONE if state & 1 else first) * (ONE if state & 2 else second) / (ONE + difficulty * ease)
    )
    return ONE if answer < 0 else max(success if answer > 0 else ONE - success, _MIN_LIKELIHOOD)


@njit_internal
def _set_traits(ready: PatternCodes, cleared: int, added: int) -> None:
    for lane in range(LANES):
        ready[lane] = ready[lane] & ~cleared | added


@njit_internal
def _fill_cavity(
    layout: GibbsLayout,
    values: Floats,
    coefficients: Singles,
    tiles: ResponseTiles,
    tile: int,
    row: Integers,
    current: StepProbabilities,
    students: GibbsLatents,
    workspace: TileWorkspace,
    cavity: Singles,
) -> None:
    """Fill in one tile's `cavity`. It leaves the step's traits in `students.ready` arbitrary."""
    step, first, second = row[0], row[1], row[2]
    first_bit, second_bit = 1 << first, 1 << second if second >= 0 else 0
    factor, ease, answers = students.factor[tile], students.ease[tile], tiles.answers[tile, step]
    # First the posterior odds of state 2 against 3, of 1 against 3, and of 0 against 2.
    for state in range(2, -1, -1):
        if second < 0 and state < 2:
            cavity[state].fill(ZERO)
            continue
        skill = first if state == 2 else second
        _set_traits(
            students.ready[tile], first_bit | second_bit, (state & 1) * first_bit | (state >> 1) * second_bit
        )
        compute_attribute_conditional(layout, values, tiles, tile, skill, students, workspace)
        intercept, slope, odds = coefficients[skill, 0], coefficients[skill, 1], workspace.odds
        for lane in range(LANES):
            prior = normal_cdf(intercept + slope * factor[lane])
            cavity[state, lane] = (ONE - prior) / (prior * odds[lane])
    for lane in range(LANES):
        answer, at = answers[lane], ease[lane]
        # In double precision, since a product of two odds can overflow.
        w0 = np.float64(cavity[0, lane]) * cavity[2, lane] / _compute_state_likelihood(current, 0, answer, at)
        w1 = np.float64(cavity[1, lane]) / _compute_state_likelihood(current, 1, answer, at)
        w2 = np.float64(cavity[2, lane]) / _compute_state_likelihood(current, 2, answer, at)
        w3 = 1 / np.float64(_compute_state_likelihood(current, 3, answer, at))
        scale = 1 / (w0 + w1 + w2 + w3)
        cavity[0, lane], cavity[1, lane] = w0 * scale, w1 * scale
        cavity[2, lane], cavity[3, lane] = w2 * scale, w3 * scale


@njit_internal
def _add_tile_information(
    step: StepProbabilities, cavity: Singles, answers: np.ndarray, ease: Singles, terms: Singles, sums: Floats
) -> float:
    """Add one tile's Fisher information and score to `sums`, and return its log-likelihood.

    They are in log `pi_star`, 1.7 `c` and each log `r_star`.
    """
    pi_star, difficulty, first, second = step
    g0 = g1 = g2 = g3 = h00 = h10 = h11 = h20 = h21 = h22 = h30 = h31 = h32 = h33 = ZERO
    for lane in range(LANES):
        neither = cavity[0, lane] * first * second
        without_first, without_second = neither + cavity[2, lane] * first, neither + cavity[1, lane] * second
        mean = without_first + cavity[1, lane] * second + cavity[3, lane]
        residual_factor = ONE / (ONE + difficulty * ease[lane])
        success = pi_star * mean * residual_factor
        failure, answer = max(ONE - success, MIN_PROBABILITY), answers[lane]
        terms[lane] = ONE if answer < 0 else success if answer > 0 else failure
        weight = ZERO if answer < 0 else success / failure
        score, inverse = ONE if answer > 0 else -weight, ONE / mean
        d1, d2, d3 = ONE - residual_factor, without_first * inverse, without_second * inverse
        g0, g1, g2, g3 = g0 + score, g1 + score * d1, g2 + score * d2, g3 + score * d3
        w1, w2, w3 = weight * d1, weight * d2, weight * d3
        h00, h10, h20, h30 = h00 + weight, h10 + w1, h20 + w2, h30 + w3
        h11, h21, h31 = h11 + w1 * d1, h21 + w2 * d1, h31 + w3 * d1
        h22, h32, h33 = h22 + w2 * d2, h32 + w3 * d2, h33 + w3 * d3
    information, gradient = (h00, h10, h11, h20, h21, h22, h30, h31, h32, h33), (g0, g1, g2, g3)
    for row in range(_SIZE):
        sums[_SIZE + _DRIFT, row] += gradient[row]
        for column in range(row + 1):
            sums[row, column] += information[row * (row + 1) // 2 + column]
    return sum_logs(terms)


@njit_internal
def _approximate_locally(
    layout: GibbsLayout,
    tiles: ResponseTiles,
    step: int,
    students: GibbsLatents,
    terms: Singles,
    workspace: CollapsedWorkspace,
    approximation: Floats,
) -> float:
    """Complete `approximation` from its probits, and return the log density there.

    It gets L, the Cholesky factor of the information; the drift, which is the gradient solved by L; and the
    parameters' values.
    """
    point, drift = approximation[_SIZE + _POINT], approximation[_SIZE + _DRIFT]
    values, slopes = approximation[_SIZE + _VALUES], approximation[_SIZE + _SLOPES]
    for row in range(_SIZE):
        share, density = normal_cdf(point[row]), normal_pdf(point[row])
        if not BOUND_MARGIN < share < 1 - BOUND_MARGIN:
            return -np.inf
        values[row] = MAX_COMPLETENESS * share if row == 1 else share
        slopes[row] = SCALING * MAX_COMPLETENESS * density if row == 1 else density / share
        drift[row] = 0.0
        approximation[row].fill(0.0)
    log_density, probabilities = 0.0, _convert_values(approximation)
    for tile in range(len(tiles.seen)):
        if tiles.seen[tile, step]:
            answers, ease = tiles.answers[tile, step], students.ease[tile]
            log_density += _add_tile_information(
                probabilities, workspace.cavity[tile], answers, ease, terms, approximation
            )
    for row in range(_SIZE):
        index = workspace.indexes[row]
        mean, sd = (layout.prior[index, 0], layout.prior[index, 1]) if index >= 0 else (0.0, 1.0)
        log_density -= 0.5 * ((point[row] - mean) / sd) ** 2
        drift[row] = drift[row] * slopes[row] - (point[row] - mean) / sd**2
        for column in range(row + 1):
            entry = approximation[row, column] * slopes[row] * slopes[column]
            for earlier in range(column):
                entry -= approximation[row, earlier] * approximation[column, earlier]
            if column < row:
                approximation[row, column] = entry / approximation[column, column]
                drift[row] -= approximation[row, column] * drift[column]
            else:
                approximation[row, row] = math.sqrt(max(entry, 0.0) + sd**-2)
        drift[row] /= approximation[row, row]
    return log_density


@njit_internal
def _compute_log_proposal(source: Floats, target: Floats, fraction: float) -> float:
    """The log density of a step from the approximation `source` to `target`, up to a constant."""
    log_density = 0.0
    for column in range(_SIZE):
        noise = -fraction * source[_SIZE + _DRIFT, column]
        for row in range(column, _SIZE):
            noise += source[row, column] * (target[_SIZE + _POINT, row] - source[_SIZE + _POINT, row])
        log_density += math.log(source[column, column]) - 0.5 * noise * noise / (fraction * (2 - fraction))
    return log_density


@njit_internal
def _propose_point(source: Floats, target: Floats, fraction: float, rng: np.random.Generator) -> None:
    """Set the probits of `target`: `fraction` of the way to the local normal's mean, plus noise."""
    point = target[_SIZE + _POINT]
    for column in range(_SIZE - 1, -1, -1):
        move = fraction * source[_SIZE + _DRIFT, column]
        move += math.sqrt(fraction * (2 - fraction)) * rng.standard_normal()
        for row in range(column + 1, _SIZE):
            move -= source[row, column] * (point[row] - source[_SIZE + _POINT, row])
        point[column] = source[_SIZE + _POINT, column] + move / source[column, column]


@njit_internal
def _draw_states(
    step: StepProbabilities,
    row: Integers,
    cavity: Singles,
    answers: np.ndarray,
    ease: Singles,
    uniform: Singles,
    ready: PatternCodes,
) -> None:
    first_bit, second_bit = np.uint32(1 << row[1]), np.uint32(1 << row[2] if row[2] >= 0 else 0)
    for lane in range(LANES):
        answer, at = answers[lane], ease[lane]
        to_0 = cavity[0, lane] * _compute_state_likelihood(step, 0, answer, at)
        to_1 = to_0 + cavity[1, lane] * _compute_state_likelihood(step, 1, answer, at)
        to_2 = to_1 + cavity[2, lane] * _compute_state_likelihood(step, 2, answer, at)
        target = uniform[lane] * (to_2 + cavity[3, lane] * _compute_state_likelihood(step, 3, answer, at))
        has_first = (target >= to_2) | ((target >= to_0) & (target < to_1))
        traits = (first_bit if has_first else np.uint32(0)) | (second_bit if target >= to_1 else np.uint32(0))
        ready[lane] = ready[lane] & ~(first_bit | second_bit) | traits


@njit_internal
def update_collapsed_step(
    layout: GibbsLayout,
    values: Floats,
    coefficients: Singles,
    tiles: ResponseTiles,
    row: Integers,
    students: GibbsLatents,
    tile_workspace: TileWorkspace,
    workspace: CollapsedWorkspace,
    rng: np.random.Generator,
) -> None:
    """Move the parameters in `values` of one `row` of `list_collapsed_steps`, then redraw its traits."""
    step, indexes = row[0], workspace.indexes
    current, proposed = workspace.approximations[0], workspace.approximations[1]
    indexes[0], indexes[1], indexes[2] = layout.pi_star[step], layout.c[step], layout.r_star[step, 0]
    indexes[3] = layout.r_star[step, 1] if row[2] >= 0 else -1
    for slot in range(_SIZE):
        # An absent `r_star` has no effect, and is drawn from its prior.
        value = values[indexes[slot]] if indexes[slot] >= 0 else max(rng.random(), BOUND_MARGIN)
        current[_SIZE + _VALUES, slot] = value
        current[_SIZE + _POINT, slot] = compute_probit(value / MAX_COMPLETENESS if slot == 1 else value)
    probabilities = _convert_values(current)
    for tile in range(len(tiles.seen)):
        if tiles.seen[tile, step]:
            cavity = workspace.cavity[tile]
            _fill_cavity(
                layout,
                values,
                coefficients,
                tiles,
                tile,
                row,
                probabilities,
                students,
                tile_workspace,
                cavity,
            )
    log_density = fraction = 0.0
    # Proposal -1 evaluates the current point, so that the kernel is inlined once.
    for proposal in range(-1, _PROPOSAL_COUNT):
        if proposal >= 0:
            fraction = 0.02 + rng.random() ** 2
            _propose_point(current, proposed, fraction, rng)
        approximation = proposed if proposal >= 0 else current
        new_density = _approximate_locally(
            layout, tiles, step, students, tile_workspace.odds, workspace, approximation
        )
        if proposal < 0:
            log_density = new_density
            if log_density == -np.inf:
                break
        elif new_density > -np.inf:
            correction = _compute_log_proposal(proposed, current, fraction)
            correction -= _compute_log_proposal(current, proposed, fraction)
            if accept_metropolis(new_density - log_density + correction, rng):
                current, proposed, log_density = proposed, current, new_density
    for slot in range(_SIZE if row[2] >= 0 else _SIZE - 1):
        values[indexes[slot]] = current[_SIZE + _VALUES, slot]
    probabilities, uniform = _convert_values(current), tile_workspace.uniform
    for tile in range(len(tiles.seen)):
        if tiles.seen[tile, step]:
            fill_uniform(rng.random(), uniform)
            answers, ease = tiles.answers[tile, step], students.ease[tile]
            _draw_states(
                probabilities, row, workspace.cavity[tile], answers, ease, uniform, students.ready[tile]
            )
