"""The dual simplex method on a small dense tableau in which every variable has two bounds.

A program's variables are its columns and its rows' totals. `tableau[i, j]` is the change in the basic
variable of row i for a unit of the non-basic variable of column j; the last row is the objective's.
`variables` describes the variable in each row, the objective, and then the variable in each column.
"""

from masterymap.numerics.arrays import Floats
from masterymap.numerics.jit import njit_internal

VARIABLE, LOWER, UPPER, VALUE = range(4)
SOLVED, CUT_OFF, ITERATION_LIMIT = range(3)

_PRIMAL_TOLERANCE = 1e-9
_PIVOT_TOLERANCE = 1e-7


@njit_internal
def run_dual_simplex(tableau: Floats, variables: Floats, cutoff: float) -> int:
    """Pivot until every bound holds, or no solution can reach `cutoff`."""
    rows = len(tableau) - 1
    for _ in range(200 + 4 * variables.shape[1]):
        if variables[VALUE, rows] < cutoff:
            return CUT_OFF
        row, gap = -1, 0.0
        for index in range(rows):
            value = variables[VALUE, index]
            correction = min(max(value, variables[LOWER, index]), variables[UPPER, index]) - value
            if abs(correction) > max(abs(gap), _PRIMAL_TOLERANCE):
                row, gap = index, correction
        if row < 0:
            return SOLVED
        column = _select_entering_column(tableau, variables, row, gap)
        if column < 0:
            return CUT_OFF
        _pivot_tableau(tableau, variables, row, column, gap)
    return ITERATION_LIMIT


@njit_internal
def _select_entering_column(tableau: Floats, variables: Floats, row: int, gap: float) -> int:
    """The column that closes the row's gap at the least cost for each unit; of equals, the largest pivot."""
    row_count, entries, costs = len(tableau), tableau[row], tableau[len(tableau) - 1]
    lower, upper, value = (
        variables[LOWER, row_count:],
        variables[UPPER, row_count:],
        variables[VALUE, row_count:],
    )
    sign = 1.0 if gap > 0 else -1.0
    best, best_cost, best_rate = -1, 1e300, 1.0
    for column in range(len(entries)):
        direction = (value[column] < upper[column]) - (value[column] > lower[column]) * 1.0
        rate, cost = sign * direction * entries[column], abs(costs[column]) + 1e-13
        if (rate > _PIVOT_TOLERANCE) & (cost * best_rate < best_cost * rate):
            best, best_cost, best_rate = column, cost, rate
    return best


@njit_internal
def _pivot_tableau(tableau: Floats, variables: Floats, row: int, column: int, gap: float) -> None:
    entries, variable = tableau[row], len(tableau) + column
    inverse = 1.0 / entries[column]
    for index in range(len(entries)):
        entries[index] *= -inverse
    entries[column] = inverse
    for other in range(len(tableau)):
        target = tableau[other]
        factor = target[column]
        if other != row and factor != 0.0:
            variables[VALUE, other] += factor * gap * inverse
            target[column] = 0.0
            for index in range(len(entries)):
                target[index] += factor * entries[index]
    variables[VALUE, row] = variables[LOWER, row] if gap > 0 else variables[UPPER, row]
    variables[VALUE, variable] += gap * inverse
    for field in range(4):
        variables[field, row], variables[field, variable] = variables[field, variable], variables[field, row]
