"""Test assembly as an integer program for HiGHS, which also says whether constraints can be met."""

from typing import NamedTuple

import numpy as np

from masterymap.cat.assembly.constraints import AssemblyConstraints
from masterymap.errors import InputError
from masterymap.numerics.arrays import Booleans, Floats


class IntegerProgram(NamedTuple):
    """Find the 0/1 `x` with the greatest `objective @ x`, within the columns' and the rows' bounds."""

    objective: Floats
    column_lower: Floats
    column_upper: Floats
    rows: Floats
    """The first row counts the items."""
    lower: Floats
    upper: Floats


def build_integer_program(
    constraints: AssemblyConstraints, available: Booleans, length: int
) -> IntegerProgram:
    """Any test of `length` of the `available` items under `constraints`, with a zero objective."""
    width = constraints.rows.shape[1]
    column_upper = np.ones(width)
    column_upper[: len(available)] = available
    # That an item needs its passage follows from the constraints. Saying so item by item tightens the
    # relaxation, without which a search can take minutes.
    linked = np.flatnonzero((constraints.passage >= 0) & available)
    links = np.zeros((len(linked), width))
    links[np.arange(len(linked)), linked] = 1
    links[np.arange(len(linked)), constraints.passage[linked]] = -1
    rows = np.vstack([np.arange(width) < len(available), constraints.rows, links])
    lower = np.concatenate([[length], constraints.lower, np.full(len(linked), -1.0)])
    upper = np.concatenate([[length], constraints.upper, np.zeros(len(linked))])
    return IntegerProgram(np.zeros(width), np.zeros(width), column_upper, rows, lower, upper)


def solve_with_highs(program: IntegerProgram) -> Booleans | None:
    """The optimal `x` of `program`, or None if it is infeasible."""
    import highspy

    row, column = np.nonzero(program.rows)
    model = highspy.HighsLp()
    model.num_row_, model.num_col_ = program.rows.shape
    model.col_cost_, model.col_lower_, model.col_upper_ = (
        -program.objective,
        program.column_lower,
        program.column_upper,
    )
    model.row_lower_, model.row_upper_ = program.lower, program.upper
    model.a_matrix_.format_ = highspy.MatrixFormat.kRowwise
    model.a_matrix_.start_ = np.searchsorted(row, np.arange(len(program.rows) + 1))
    model.a_matrix_.index_, model.a_matrix_.value_ = column, program.rows[row, column]
    model.integrality_ = [highspy.HighsVarType.kInteger] * len(program.objective)
    solver = highspy.Highs()
    solver.setOptionValue("output_flag", False)
    solver.setOptionValue("threads", 1)
    # By default HiGHS stops within 0.01% of the best, and has a looser feasibility tolerance than ours.
    for option in ("mip_rel_gap", "mip_abs_gap"):
        solver.setOptionValue(option, 0.0)
    solver.setOptionValue("mip_feasibility_tolerance", 1e-8)
    solver.passModel(model)
    solver.run()
    status = solver.getModelStatus()
    if status == highspy.HighsModelStatus.kInfeasible:
        return None
    if status != highspy.HighsModelStatus.kOptimal:
        raise RuntimeError(f"HiGHS could not assemble a test: {solver.modelStatusToString(status)}")
    return np.array(solver.getSolution().col_value) > 0.5


def is_feasible(constraints: AssemblyConstraints, available: Booleans, length: int) -> bool:
    """Whether some test of `length` of the `available` items satisfies `constraints`."""
    return (
        not constraints.names
        or solve_with_highs(build_integer_program(constraints, available, length)) is not None
    )


def require_feasible(constraints: AssemblyConstraints, available: Booleans, length: int) -> None:
    """Raise InputError unless `is_feasible`, naming an irreducible infeasible subset of `constraints`."""
    if is_feasible(constraints, available, length):
        return
    for name in dict.fromkeys(constraints.names):
        relaxed = constraints.drop(name)
        if not is_feasible(relaxed, available, length):
            constraints = relaxed
    conflict = "; ".join(dict.fromkeys(constraints.names))
    source = "in the bank" if available.all() else "that a student answered"
    raise InputError(
        f"cat: no test of {length} items from the {available.sum()} {source} can have {conflict}. "
        "Relax what is named here, or change `length`."
    )
