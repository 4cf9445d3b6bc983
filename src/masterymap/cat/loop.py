"""The test loop: select an item, take its response, update the posteriors, and stop.

One kernel serves replay, simulation and live tests. It returns whenever it needs a response or a shadow test
from its caller, and resumes from its cursor when it is called again.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from masterymap.cat.assembly.constraints import FEASIBILITY_TOLERANCE
from masterymap.cat.assembly.min_cost_flow import FlowNetwork, ItemOffer, solve_min_cost_flow
from masterymap.cat.examinees import PENDING, SELECTION_STREAM, Examinees, draw_uniform, get_response
from masterymap.cat.exposure import (
    ADMINISTERED,
    ELIGIBLE,
    INELIGIBLE,
    UNAVAILABLE,
    ExposureCounts,
    ItemStates,
    draw_eligibility,
)
from masterymap.cat.posteriors.ability import (
    MEAN,
    AbilityBuffers,
    AbilityTables,
    compute_standard_error,
    find_grid_index,
    reset_ability,
    update_ability,
)
from masterymap.cat.posteriors.interface import (
    SkillTracker,
    compute_modal_probability,
    reset_skills,
    select_for_skills,
    update_skills,
)
from masterymap.cat.strategies import FIXED, KL, RANDOM, THETA
from masterymap.numerics.arrays import Floats, Integers, PatternCodes, Points, Singles
from masterymap.numerics.jit import njit_internal, njit_without_refcounts

NO_SHADOW, FLOW_SHADOW, EXTERNAL_SHADOW = range(3)
DONE, NEEDS_SHADOW, NEEDS_RESPONSE, INFEASIBLE = range(4)
"""Why `advance_sessions` returned."""
STUDENT, ROW, LENGTH, ITEM, CANDIDATES, GRID_INDEX, APPLIED = range(7)
"""Indexes in `SessionState.cursor`.

LENGTH is -1 between students, and ITEM is -1 until one is selected. APPLIED is the number of logged responses
that the posteriors hold, or -1 if they are another student's.
"""


class SessionOptions(NamedTuple):
    criterion: int
    shadow: int
    in_halves: bool
    """Assemble half the test first. A shadow test of every item would not depend on ability."""
    penalty: float
    thresholds: Floats
    """The probabilities of mastery at which classifications are logged."""


class StoppingRule(NamedTuple):
    """A test may end early once it has this length and precision, and satisfies these constraints."""

    min_length: int
    pattern: float
    theta_se: float
    rows: Floats
    lower: Floats
    upper: Floats
    passage: Integers


class SessionState(NamedTuple):
    cursor: Integers
    item_states: ItemStates
    candidates: Integers
    ability: AbilityBuffers
    exposure: ExposureCounts


class AdministrationLog(NamedTuple):
    """Students × positions in the test, as far as each student's `length`."""

    length: Integers
    item: NDArray[np.int16]
    points: Points
    theta: Singles
    classifications: PatternCodes
    """With one more axis for `SessionOptions.thresholds`: the skills whose probability is above each."""


@njit_without_refcounts
def advance_sessions(
    tables: AbilityTables,
    options: SessionOptions,
    network: FlowNetwork,
    stopping: StoppingRule,
    tracker: SkillTracker,
    examinees: Examinees,
    state: SessionState,
    log: AdministrationLog,
) -> int:
    """Test `examinees` in turn from `state.cursor`, writing to `log`. Returns a status such as DONE."""
    cursor = state.cursor
    while cursor[ROW] < len(log.length):
        row, item = cursor[ROW], cursor[ITEM]
        count, points = log.length[row], PENDING
        if cursor[LENGTH] < 0:
            _start_session(examinees, state, log.item.shape[1])
        elif item >= 0:
            points = get_response(examinees, tables.step_offsets, row, item)
        if points != PENDING:
            log.item[row, count], log.points[row, count] = item, points
            count += 1
            log.length[row], cursor[ITEM] = count, -1
        if cursor[APPLIED] < 0:
            reset_ability(tables, state.ability)
            reset_skills(tracker)
        for position in range(max(cursor[APPLIED], 0), count):
            item, points = int(log.item[row, position]), int(log.points[row, position])
            update_ability(tables, state.ability, item, points)
            update_skills(tracker, item, points, position + 1 == cursor[LENGTH])
            log.theta[row, position] = state.ability.moments[MEAN]
            _write_classifications(tracker.p_mastery, options.thresholds, log.classifications[row, position])
        cursor[APPLIED], cursor[GRID_INDEX] = count, find_grid_index(tables, state.ability.moments[MEAN])
        if cursor[ITEM] >= 0:
            return NEEDS_RESPONSE
        administered = log.item[row, :count]
        if count == cursor[LENGTH] or (
            count >= stopping.min_length and _can_stop(stopping, tables, state.ability, tracker, administered)
        ):
            cursor[STUDENT], cursor[ROW], cursor[LENGTH] = cursor[STUDENT] + 1, row + 1, -1
            continue
        if options.shadow == EXTERNAL_SHADOW and cursor[CANDIDATES] == 0:
            return NEEDS_SHADOW
        item = _select_item(tables, options, network, tracker, examinees.seed, state, administered)
        if item < 0:
            return INFEASIBLE
        cursor[ITEM], state.item_states[item] = item, ADMINISTERED
        state.exposure.administered[item] += 1
    return DONE


@njit_internal
def _start_session(examinees: Examinees, state: SessionState, length: int) -> None:
    cursor, item_states = state.cursor, state.item_states
    item_states.fill(ELIGIBLE)
    available = len(item_states)
    if len(examinees.points):
        points = examinees.points[cursor[ROW]]
        for item in range(len(item_states)):
            if points[item] < 0:
                item_states[item] = UNAVAILABLE
                available -= 1
    if state.exposure.target < 1:
        draw_eligibility(state.exposure, item_states, examinees.seed, cursor[STUDENT])
    cursor[LENGTH], cursor[ITEM], cursor[CANDIDATES], cursor[APPLIED] = min(length, available), -1, 0, -1


@njit_internal
def _write_classifications(p_mastery: Floats, thresholds: Floats, classifications: PatternCodes) -> None:
    for index in range(len(thresholds)):
        code = 0
        for skill in range(len(p_mastery)):
            code |= (p_mastery[skill] > thresholds[index]) << skill
        classifications[index] = code


@njit_internal
def _select_item(
    tables: AbilityTables,
    options: SessionOptions,
    network: FlowNetwork,
    tracker: SkillTracker,
    seed: np.uint64,
    state: SessionState,
    administered: NDArray[np.int16],
) -> int:
    cursor, item_states, candidates = state.cursor, state.item_states, state.candidates
    ranking, information = tables.ranking[cursor[GRID_INDEX]], tables.information[cursor[GRID_INDEX]]
    count = cursor[CANDIDATES]
    if options.shadow == FLOW_SHADOW:
        half = (cursor[LENGTH] + 1) // 2
        length = half if options.in_halves and len(administered) < half else cursor[LENGTH]
        offer = ItemOffer(item_states, ranking, information, options.penalty)
        count = solve_min_cost_flow(network, offer, administered, length, candidates)
        if count < 0:
            return -1
    if options.shadow != NO_SHADOW:
        count = _filter_eligible(item_states, candidates, count)
    elif options.criterion == THETA:
        return _find_top_ranked_item(item_states, ranking)
    elif count == 0:
        count = _list_available_items(item_states, candidates)
    if options.criterion >= KL:
        index = select_for_skills(tracker, information, candidates[:count])
    elif options.criterion == RANDOM:
        index = int(count * draw_uniform(seed, SELECTION_STREAM, cursor[STUDENT], len(administered)))
    else:
        index = _find_best_candidate(candidates[:count], information, options.criterion == FIXED)
    item = candidates[index]
    candidates[index] = candidates[count - 1]
    cursor[CANDIDATES] = count - 1 if options.shadow == NO_SHADOW else 0
    return item


@njit_internal
def _find_top_ranked_item(item_states: ItemStates, ranking: NDArray[np.int16]) -> int:
    for accepted in range(ELIGIBLE, INELIGIBLE + 1):
        for rank in range(len(ranking)):
            if item_states[np.uintp(ranking[rank])] == accepted:
                return int(ranking[rank])
    return -1


@njit_internal
def _list_available_items(item_states: ItemStates, candidates: Integers) -> int:
    count = 0
    for item in range(len(item_states)):
        candidates[count] = item
        count += (item_states[item] == ELIGIBLE) | (item_states[item] == INELIGIBLE)
    return _filter_eligible(item_states, candidates, count)


@njit_internal
def _filter_eligible(item_states: ItemStates, candidates: Integers, count: int) -> int:
    """Keep the eligible ones of the first `count` candidates, if there are any. Returns the new count."""
    kept = 0
    for index in range(count):
        if item_states[candidates[index]] == ELIGIBLE:
            candidates[kept] = candidates[index]
            kept += 1
    return kept if kept else count


@njit_internal
def _find_best_candidate(candidates: Integers, information: Floats, in_order: bool) -> int:
    """The index of the most informative candidate, or with `in_order` of the first in the bank."""
    best, best_value = 0, -1.0
    for index in range(len(candidates)):
        value = 0.0 if in_order else information[candidates[index]]
        if value > best_value or (value == best_value and candidates[index] < candidates[best]):
            best, best_value = index, value
    return best


@njit_internal
def _can_stop(
    stopping: StoppingRule,
    tables: AbilityTables,
    ability: AbilityBuffers,
    tracker: SkillTracker,
    administered: NDArray[np.int16],
) -> bool:
    if (
        compute_modal_probability(tracker) <= stopping.pattern
        or compute_standard_error(tables.nodes, ability) > stopping.theta_se
    ):
        return False
    for row in range(len(stopping.rows)):
        total, previous = 0.0, -1
        for item in administered:
            # A passage's items are consecutive, so it is counted at the first of them.
            passage = stopping.passage[item]
            total += stopping.rows[row, item]
            total += stopping.rows[row, passage] if passage not in (previous, -1) else 0.0
            previous = passage
        lower, upper = stopping.lower[row], stopping.upper[row]
        if not lower - FEASIBILITY_TOLERANCE <= total <= upper + FEASIBILITY_TOLERANCE:
            return False
    return True
