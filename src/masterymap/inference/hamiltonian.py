"""One transition of split Hamiltonian Monte Carlo (Casas, Sanz-Serna & Shaw 2022).

Positions are whitened by a normal approximation of the posterior. The motion under that normal is a
rotation, done exactly, and only the rest of the force is applied to the momentum. The nearer the posterior is
to normal the longer a step may be, up to one gradient for an independent draw. The accept step keeps the
chain exact however poor the approximation is. A momentum update has the length tan(h / 2) for a rotation by
h, not h / 2, which makes a step exact too where the approximation has only the wrong mean.

`hmc_chain.run_transition_loop` shows the order in which the functions are called.
"""

import math
from typing import NamedTuple

import numpy as np

from masterymap.numerics.arrays import Floats, Integers
from masterymap.numerics.jit import njit_internal

# An energy error beyond this is a divergence: the trajectory has left the posterior, and is rejected.
DIVERGENCE_THRESHOLD = 1000.0


class HMCMetric(NamedTuple):
    """The approximation: `y` is normal, and `point` is a skewed transform of `y`.

    `y = center + factor @ stretch @ position`, where the factor is block diagonal and the stretch differs
    from the identity in a few directions. Unless there are very many parameters, they form one block.

    `point = pivot + width * (y + skew * (sqrt(y² + 1) - 1))`. A parameter near a bound has one steep side
    and one long tail, and the transform evens them out so that one step length suits both.
    """

    center: Floats
    blocks: Integers
    """Blocks × the indexes of their parameters, padded at the end with -1."""
    factors: Floats
    """A lower triangular matrix for each block."""
    inverse_factors: Floats
    directions: Floats
    """Orthonormal rows."""
    stretches: Floats
    """The factor on each of `directions`."""
    pivot: Floats
    width: Floats
    skew: Floats
    """Between -1 and 1."""


class IntegratorState(NamedTuple):
    position: Floats
    momentum: Floats
    force: Floats
    """The log density's gradient in the position, less the standard normal's."""
    unskewed: Floats
    """`y`."""
    point: Floats
    gradient: Floats
    block_values: Floats
    """Working memory."""


def create_integrator_state(position: Floats) -> IntegratorState:
    return IntegratorState(position.copy(), *(np.zeros(len(position)) for _ in range(6)))


@njit_internal
def initialize_trajectory(current: IntegratorState, proposal: IntegratorState) -> float:
    """Start `proposal` from `current`, with the momentum that it was given. Returns the kinetic energy."""
    for i in range(len(current.position)):
        proposal.position[i], proposal.force[i] = current.position[i], current.force[i]
    return compute_kinetic_energy(proposal)


@njit_internal
def update_position(metric: HMCMetric, proposal: IntegratorState, step_size: float) -> None:
    """Half a momentum update, then the rotation."""
    position, momentum, force = proposal.position, proposal.momentum, proposal.force
    cosine, sine, half_step = math.cos(step_size), math.sin(step_size), math.tan(0.5 * step_size)
    for i in range(len(position)):
        updated_momentum = momentum[i] + half_step * force[i]
        momentum[i] = cosine * updated_momentum - sine * position[i]
        position[i] = cosine * position[i] + sine * updated_momentum
    # The force is not read again until `update_momentum` has filled it.
    stretched, values = force, proposal.block_values
    for i in range(len(position)):
        stretched[i] = position[i]
    _stretch_vector(metric, stretched)
    for block in range(len(metric.blocks)):
        indexes, factor = metric.blocks[block], metric.factors[block]
        for i in range(len(indexes)):
            if indexes[i] >= 0:
                values[i], value = stretched[indexes[i]], 0.0
                for j in range(i + 1):
                    value += factor[i, j] * values[j]
                proposal.unskewed[indexes[i]] = metric.center[indexes[i]] + value
    for i in range(len(position)):
        y = proposal.unskewed[i]
        proposal.point[i] = metric.pivot[i] + metric.width[i] * (
            y + metric.skew[i] * (math.sqrt(y * y + 1) - 1)
        )


@njit_internal
def update_momentum(metric: HMCMetric, proposal: IntegratorState, step_size: float) -> float:
    """The other half of the momentum update, from the new gradient. Returns the skew's log Jacobian."""
    force, values, half_step = proposal.force, proposal.block_values, math.tan(0.5 * step_size)
    log_jacobian, product = 0.0, 1.0
    for i in range(len(force)):
        y = proposal.unskewed[i]
        inverse = 1 / math.sqrt(y * y + 1)
        derivative = 1 + metric.skew[i] * y * inverse
        force[i] = (
            proposal.gradient[i] * metric.width[i] * derivative + metric.skew[i] * inverse**3 / derivative
        )
        product *= derivative
        if i % 64 == 63:
            log_jacobian, product = log_jacobian + math.log(product), 1.0
    for block in range(len(metric.blocks)):
        indexes, factor = metric.blocks[block], metric.factors[block]
        for i in range(len(indexes)):
            values[i], slope = 0.0, force[indexes[i]] if indexes[i] >= 0 else 0.0
            for j in range(i + 1):
                values[j] += factor[i, j] * slope
        for i in range(len(indexes)):
            if indexes[i] >= 0:
                force[indexes[i]] = values[i]
    _stretch_vector(metric, force)
    for i in range(len(force)):
        force[i] += proposal.position[i]
        proposal.momentum[i] += half_step * force[i]
    return log_jacobian + math.log(product)


@njit_internal
def _stretch_vector(metric: HMCMetric, vector: Floats) -> None:
    for row in range(len(metric.directions)):
        direction, projection = metric.directions[row], 0.0
        for i in range(len(vector)):
            projection += direction[i] * vector[i]
        projection *= metric.stretches[row] - 1
        for i in range(len(vector)):
            vector[i] += projection * direction[i]


@njit_internal
def compute_kinetic_energy(proposal: IntegratorState) -> float:
    energy = 0.0
    for i in range(len(proposal.momentum)):
        energy += 0.5 * proposal.momentum[i] * proposal.momentum[i]
    return energy


@njit_internal
def accept_proposal(current: IntegratorState, proposal: IntegratorState) -> None:
    """Make the end of the trajectory, `proposal`, the `current` state."""
    for i in range(len(current.position)):
        current.position[i], current.force[i] = proposal.position[i], proposal.force[i]
        current.point[i], current.gradient[i] = proposal.point[i], proposal.gradient[i]
