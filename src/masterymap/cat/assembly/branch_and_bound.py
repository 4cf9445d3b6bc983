"""Branch and bound for test assembly, which is fast because the relaxation is nearly integral.

After the relaxation, an item whose reduced cost exceeds some margin cannot change in any solution that is
within that margin of the bound. So we search among the few others, and widen the margin until a solution
is found. That solution is then optimal.
"""

import numpy as np

from masterymap.cat.assembly.constraints import FEASIBILITY_TOLERANCE
from masterymap.cat.assembly.integer_program import IntegerProgram
from masterymap.cat.assembly.simplex import CUT_OFF, LOWER, SOLVED, UPPER, VALUE, VARIABLE, run_dual_simplex
from masterymap.numerics.arrays import Booleans, Floats, Integers
from masterymap.numerics.jit import njit_internal, njit_without_refcounts

MAX_ROWS = 500
MAX_WORK = 50_000_000
"""Nodes × tableau entries, past which HiGHS is faster."""
_MAX_DEPTH = 64
_INTEGRALITY_TOLERANCE = 1e-7
_MIN_IMPROVEMENT = 1e-9


def solve_by_branch_and_bound(program: IntegerProgram) -> Booleans | None:
    """The optimal `x` of `program`, or None if it was not found and proved within the limits."""
    rows, columns = program.rows.shape
    if rows > MAX_ROWS:
        return None
    tableau, variables = np.empty((rows + 1, columns)), np.empty((4, rows + 1 + columns))
    # Counting items is an equality, so a constant may be subtracted from their objective. This one starts the
    # relaxation at the greedy test.
    free = program.objective[(program.column_upper > program.column_lower) & (program.rows[0] > 0)]
    unused = len(free) - int(program.lower[0] - program.column_lower.sum())
    offset = np.partition(free, unused)[unused] if 0 <= unused < len(free) else 0.0
    if not _solve_relaxation(program, offset, tableau, variables):
        return None
    costs, movable = np.abs(tableau[-1]), variables[UPPER, rows + 1 :] > variables[LOWER, rows + 1 :]
    incumbent, budget = np.empty(columns + rows), np.array([MAX_WORK])
    items = int(program.rows[0].sum())
    max_margin = np.abs(program.objective - offset).sum() + 1.0
    margin = max(1e-3 * abs(offset), 1e-6)
    while margin < 4 * max_margin and budget[0] > 0:
        # A row's total can move by less than 1, so no reduced cost rules it out.
        core = np.flatnonzero(movable & ((costs <= margin) | (variables[VARIABLE, rows + 1 :] >= columns)))
        tableaux, stack = (
            np.empty((_MAX_DEPTH, rows + 1, len(core))),
            np.empty((_MAX_DEPTH, 4, rows + 1 + len(core))),
        )
        if (
            _search_depth_first(tableau, variables, core, items, margin, tableaux, stack, incumbent, budget)
            and budget[0] > 0
        ):
            chosen = incumbent[:columns] > 0.5
            totals = program.rows @ chosen
            violations = np.maximum(program.lower - totals, totals - program.upper)
            return chosen if violations.max() <= FEASIBILITY_TOLERANCE else None
        margin *= 3
    return None


@njit_without_refcounts
def _solve_relaxation(program: IntegerProgram, offset: float, tableau: Floats, variables: Floats) -> bool:
    rows, columns = program.rows.shape
    values = variables[VALUE, rows + 1 :]
    for column in range(columns):
        cost, variable = program.objective[column] - offset * program.rows[0, column], rows + 1 + column
        tableau[rows, column] = cost
        variables[VARIABLE, variable], variables[LOWER, variable] = column, program.column_lower[column]
        variables[UPPER, variable] = program.column_upper[column]
        values[column] = program.column_upper[column] if cost >= 0 else program.column_lower[column]
    for row in range(rows):
        total = 0.0
        for column in range(columns):
            tableau[row, column] = program.rows[row, column]
            total += program.rows[row, column] * values[column]
        variables[VARIABLE, row], variables[VALUE, row] = columns + row, total
        variables[LOWER, row], variables[UPPER, row] = program.lower[row], program.upper[row]
    variables[VARIABLE, rows], variables[VALUE, rows] = -1.0, 0.0
    return run_dual_simplex(tableau, variables, -np.inf) == SOLVED


@njit_without_refcounts
def _search_depth_first(
    root: Floats,
    root_variables: Floats,
    core: Integers,
    items: int,
    margin: float,
    tableaux: Floats,
    stack: Floats,
    incumbent: Floats,
    budget: Integers,
) -> bool:
    """Search the `core` columns. True if `incumbent` is a solution; it is unproved if `budget` is 0."""
    row_count, columns = root.shape
    _copy_core_columns(root, root_variables, core, tableaux[0], stack[0])
    _read_values(root_variables, incumbent)
    cutoff, depth, found = root_variables[VALUE, row_count - 1] - margin, 0, False
    while depth >= 0 and budget[0] > 0:
        tableau, variables = tableaux[depth], stack[depth]
        budget[0] -= tableau.size + 200
        status = run_dual_simplex(tableau, variables, cutoff)
        row = _select_branching_row(variables, row_count - 1, columns, items)
        if status == CUT_OFF:
            depth -= 1
        elif status != SOLVED or depth + 1 == len(stack):
            budget[0] = 0
        elif row < 0:
            _read_values(variables, incumbent)
            cutoff, depth, found = variables[VALUE, row_count - 1] + _MIN_IMPROVEMENT, depth - 1, True
        else:
            _fix_by_reduced_cost(tableau, variables, columns, variables[VALUE, row_count - 1] - cutoff)
            _copy_matrix(tableau, tableaux[depth + 1])
            _copy_matrix(variables, stack[depth + 1])
            rounded = 1.0 if variables[VALUE, row] > 0.5 else 0.0
            variables[LOWER, row] = variables[UPPER, row] = 1.0 - rounded
            depth += 1
            stack[depth, LOWER, row] = stack[depth, UPPER, row] = rounded
    return found


@njit_internal
def _copy_core_columns(
    root: Floats, root_variables: Floats, core: Integers, tableau: Floats, variables: Floats
) -> None:
    row_count = len(root)
    for row in range(row_count):
        for index in range(len(core)):
            tableau[row, index] = root[row, core[index]]
    for field in range(4):
        for variable in range(variables.shape[1]):
            variables[field, variable] = root_variables[
                field, variable if variable < row_count else row_count + core[variable - row_count]
            ]


@njit_internal
def _copy_matrix(source: Floats, target: Floats) -> None:
    for row in range(len(source)):
        for column in range(source.shape[1]):
            target[row, column] = source[row, column]


@njit_internal
def _read_values(variables: Floats, values: Floats) -> None:
    for variable in range(variables.shape[1]):
        if variables[VARIABLE, variable] >= 0:
            values[int(variables[VARIABLE, variable])] = variables[VALUE, variable]


@njit_internal
def _select_branching_row(variables: Floats, rows: int, columns: int, items: int) -> int:
    """Passages come first: once they are fixed, their items mostly are."""
    chosen, max_priority = -1, 0.0
    for row in range(rows):
        fraction = min(variables[VALUE, row], 1.0 - variables[VALUE, row])
        priority = fraction + (variables[VARIABLE, row] >= items)
        if (
            variables[VARIABLE, row] < columns
            and fraction > _INTEGRALITY_TOLERANCE
            and priority > max_priority
        ):
            chosen, max_priority = row, priority
    return chosen


@njit_internal
def _fix_by_reduced_cost(tableau: Floats, variables: Floats, columns: int, gap: float) -> None:
    row_count = len(tableau)
    for column in range(tableau.shape[1]):
        variable = row_count + column
        if variables[VARIABLE, variable] < columns and abs(tableau[row_count - 1, column]) > gap:
            variables[LOWER, variable] = variables[UPPER, variable] = variables[VALUE, variable]
