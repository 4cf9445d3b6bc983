"""Shadow tests: three exact solvers behind one interface, from the fastest to the most general."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from masterymap.cat.assembly.branch_and_bound import solve_by_branch_and_bound
from masterymap.cat.assembly.constraints import AssemblyConstraints
from masterymap.cat.assembly.integer_program import IntegerProgram, build_integer_program, solve_with_highs
from masterymap.cat.assembly.min_cost_flow import (
    ItemOffer,
    build_network,
    is_flow_problem,
    solve_min_cost_flow,
)
from masterymap.cat.exposure import ADMINISTERED, INELIGIBLE, UNAVAILABLE, ItemStates
from masterymap.numerics.arrays import Booleans, Floats, Integers


class ShadowSolver(ABC):
    """Finds tests of up to `max_length` items that satisfy `constraints` and have the most information.

    An ineligible item costs `penalty`, which must exceed any test's information.
    """

    def __init__(self, constraints: AssemblyConstraints, max_length: int, penalty: float) -> None:
        self.constraints, self.max_length, self.penalty = constraints, max_length, penalty

    @abstractmethod
    def solve(self, information: Floats, item_states: ItemStates, length: int) -> Integers | None:
        """The items that best complete a test of `length`, or None if this solver finds no such test.

        `information` and `item_states` have an entry for each item of the bank.
        """


class FlowSolver(ShadowSolver):
    """For constraints that pass `is_flow_problem`. The test loop runs it in compiled code, on `network`."""

    def __init__(self, constraints: AssemblyConstraints, max_length: int, penalty: float) -> None:
        super().__init__(constraints, max_length, penalty)
        self.network = build_network(constraints, max_length)

    def solve(self, information: Floats, item_states: ItemStates, length: int) -> Integers | None:
        ranking = np.argsort(-information, kind="stable").astype(np.int16)
        administered = np.flatnonzero(item_states == ADMINISTERED).astype(np.int16)
        offer, shadow = ItemOffer(item_states, ranking, information, self.penalty), np.zeros(length, np.intp)
        count = solve_min_cost_flow(self.network, offer, administered, length, shadow)
        return None if count < 0 else np.sort(shadow[:count])


class HighsSolver(ShadowSolver):
    """For any constraints. None means that no test satisfies them."""

    def __init__(self, constraints: AssemblyConstraints, max_length: int, penalty: float) -> None:
        super().__init__(constraints, max_length, penalty)
        self._program = build_integer_program(constraints, np.ones(len(constraints.passage), dtype=bool), 0)

    def solve(self, information: Floats, item_states: ItemStates, length: int) -> Integers | None:
        program, item_count = self._program, len(item_states)
        program.objective[:item_count] = information - self.penalty * (item_states == INELIGIBLE)
        program.column_lower[:item_count] = item_states == ADMINISTERED
        program.column_upper[:item_count] = item_states != UNAVAILABLE
        program.lower[0] = program.upper[0] = length
        chosen = self._solve_program(program)
        return None if chosen is None else np.flatnonzero(chosen[:item_count] & (item_states != ADMINISTERED))

    def _solve_program(self, program: IntegerProgram) -> Booleans | None:
        return solve_with_highs(program)


class BranchAndBoundSolver(HighsSolver):
    """For any constraints. Past its limits on size and work it falls back on HiGHS."""

    def _solve_program(self, program: IntegerProgram) -> Booleans | None:
        chosen = solve_by_branch_and_bound(program)
        return super()._solve_program(program) if chosen is None else chosen


def create_solver(constraints: AssemblyConstraints, max_length: int, penalty: float) -> ShadowSolver:
    """The fastest solver that can handle `constraints`. The parameters are those of `ShadowSolver`."""
    kind = FlowSolver if is_flow_problem(constraints) else BranchAndBoundSolver
    return kind(constraints, max_length, penalty)


def restrict_to_passage(
    shadow: Integers, passage: Integers, item_states: ItemStates, administered: NDArray[np.int16]
) -> Integers:
    """The items of `shadow` that may follow `administered`, given each item's `passage`.

    Once a passage is left, its other items become unavailable in `item_states`.
    """
    if len(administered) and (current := passage[administered[-1]]) >= 0:
        if len(within := shadow[passage[shadow] == current]):
            return within
        item_states[(passage == current) & (item_states != ADMINISTERED)] = UNAVAILABLE
    return shadow
