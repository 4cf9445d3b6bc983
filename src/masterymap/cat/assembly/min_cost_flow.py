"""Exact shadow tests under bounds on at most two columns, by minimum-cost flow.

Each item is a unit of flow from its class in one column to its class in the other. A greedy pass takes
the most informative items, which is optimal if it satisfies the bounds. If not, successive shortest paths
reroute one unit at a time, each at the least loss of information.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from masterymap.cat.assembly.constraints import AssemblyConstraints
from masterymap.cat.exposure import ELIGIBLE, INELIGIBLE, ItemStates
from masterymap.numerics.arrays import Floats, Integers
from masterymap.numerics.jit import njit_internal, njit_without_refcounts

MAX_PAIRS = 256
"""With more pairs of classes than this, the general solver is faster."""

_SOURCE, _SINK = 0, 1
_COST_TOLERANCE = 1e-9


class FlowNetwork(NamedTuple):
    """Arcs: one for each class, from the source or to the sink, then one for each pair of classes."""

    class_count: int
    tail: Integers
    head: Integers
    lower: Integers
    upper: Integers
    item_arc: Integers
    # The rest is workspace.
    flow: Integers
    """On a pair's arc, how many items of its queue are in the shadow test."""
    queued: Integers
    queue: Integers
    """For each pair's arc, the available items read so far, in descending order of information."""
    read_position: Integers
    """How far the ranking has been read: once through for eligible items, then again for the others."""
    forward: Floats
    backward: Floats
    """The cost of one more unit, or one less, on each arc."""
    excess: Integers
    distance: Floats
    predecessor: Integers


def is_flow_problem(constraints: AssemblyConstraints) -> bool:
    """Whether `constraints` are bounds on at most two columns, with few enough pairs of classes."""
    if constraints.partitions is None:
        return False
    return len(set(zip(*constraints.partitions, strict=True))) <= MAX_PAIRS


def build_network(constraints: AssemblyConstraints, length: int) -> FlowNetwork:
    """The network for tests of up to `length` items under `constraints`, which pass `is_flow_problem`."""
    unbounded = np.full(len(constraints.passage), -1)
    partitions = [*(constraints.partitions or ()), unbounded, unbounded]
    left_rows, left = np.unique(partitions[0], return_inverse=True)
    right_rows, right = np.unique(partitions[1], return_inverse=True)
    pairs, item_pair = np.unique(np.column_stack([left, right + len(left_rows)]), axis=0, return_inverse=True)
    rows = np.concatenate([left_rows, right_rows])
    class_count, arcs = len(rows), len(rows) + len(pairs)
    nodes, is_left = np.arange(class_count) + 2, np.arange(class_count) < len(left_rows)
    # Row -1 is the class of the items that no bound names.
    lower = np.append(constraints.lower, 0)[rows]
    upper = np.append(constraints.upper, length)[rows]
    return FlowNetwork(
        class_count,
        tail=np.concatenate([np.where(is_left, _SOURCE, nodes), pairs[:, 0] + 2]),
        head=np.concatenate([np.where(is_left, nodes, _SINK), pairs[:, 1] + 2]),
        lower=lower.clip(0, length + 1).astype(np.intp),
        upper=upper.clip(0, length + 1).astype(np.intp),
        item_arc=item_pair.ravel() + class_count,
        flow=np.zeros(arcs, np.intp),
        queued=np.zeros(arcs, np.intp),
        queue=np.zeros((arcs, length + 1), np.intp),
        read_position=np.zeros(1, np.intp),
        forward=np.zeros(arcs),
        backward=np.zeros(arcs),
        excess=np.zeros(class_count + 2, np.intp),
        distance=np.zeros(class_count + 2),
        predecessor=np.zeros(class_count + 2, np.intp),
    )


class ItemOffer(NamedTuple):
    """The items available to one student at one ability."""

    item_states: ItemStates
    ranking: NDArray[np.int16]
    information: Floats
    penalty: float
    """What an ineligible item costs: more than a whole test's information."""


@njit_without_refcounts
def solve_min_cost_flow(
    network: FlowNetwork, offer: ItemOffer, administered: NDArray[np.int16], length: int, shadow: Integers
) -> int:
    """Write into `shadow` the items that best complete `administered`, and return their count, or -1."""
    network.flow.fill(0)
    network.queued.fill(0)
    network.read_position[0] = 0
    for _ in range(length - len(administered)):
        arc = _enqueue_next_item(network, offer)
        network.flow[arc] += 1
    units = _compute_imbalance(network, administered, length)
    if units:
        for arc in range(len(network.flow)):
            _update_arc_costs(network, offer, arc)
    for _ in range(units):
        if not _augment_shortest_path(network, offer):
            return -1
    count = 0
    for arc in range(network.class_count, len(network.flow)):
        for index in range(network.flow[arc]):
            shadow[count] = network.queue[arc, index]
            count += 1
    return count


@njit_internal
def _enqueue_next_item(network: FlowNetwork, offer: ItemOffer) -> int:
    """Queue the next available item and return its arc, or -1 when there are no more."""
    items = len(offer.ranking)
    for position in range(network.read_position[0], 2 * items):
        item = offer.ranking[position if position < items else position - items]
        if offer.item_states[item] == (ELIGIBLE if position < items else INELIGIBLE):
            arc = network.item_arc[item]
            if network.queued[arc] < network.queue.shape[1]:
                network.queue[arc, network.queued[arc]] = item
                network.queued[arc] += 1
            network.read_position[0] = position + 1
            return arc
    network.read_position[0] = 2 * items
    return -1


@njit_internal
def _compute_imbalance(network: FlowNetwork, administered: NDArray[np.int16], length: int) -> int:
    """Bring each class's flow within its bounds, and return the total excess that this leaves."""
    excess = network.excess
    excess.fill(0)
    excess[_SOURCE], excess[_SINK] = length, -length
    for item in administered:
        excess[network.tail[network.item_arc[item]]] -= 1
        excess[network.head[network.item_arc[item]]] += 1
    for arc in range(len(network.flow) - 1, -1, -1):
        if arc < network.class_count:
            network.flow[arc] = min(max(abs(excess[arc + 2]), network.lower[arc]), network.upper[arc])
        excess[network.tail[arc]] -= network.flow[arc]
        excess[network.head[arc]] += network.flow[arc]
    units = 0
    for node in range(len(excess)):
        units += max(excess[node], 0)
    return units


@njit_internal
def _update_arc_costs(network: FlowNetwork, offer: ItemOffer, arc: int) -> None:
    flow = network.flow[arc]
    if arc < network.class_count:
        network.forward[arc] = 0.0 if flow < network.upper[arc] else np.inf
        network.backward[arc] = 0.0 if flow > network.lower[arc] else np.inf
        return
    while network.queued[arc] <= flow and _enqueue_next_item(network, offer) >= 0:
        pass
    network.forward[arc] = (
        -_get_item_information(offer, network.queue[arc, flow]) if flow < network.queued[arc] else np.inf
    )
    network.backward[arc] = _get_item_information(offer, network.queue[arc, flow - 1]) if flow else np.inf


@njit_internal
def _get_item_information(offer: ItemOffer, item: int) -> float:
    return offer.information[item] - (offer.penalty if offer.item_states[item] == INELIGIBLE else 0.0)


@njit_internal
def _augment_shortest_path(network: FlowNetwork, offer: ItemOffer) -> bool:
    """Move one unit from a node with too many to one with too few, by Bellman and Ford's shortest path."""
    distance, predecessor, excess = network.distance, network.predecessor, network.excess
    for node in range(len(excess)):
        distance[node] = 0.0 if excess[node] > 0 else np.inf
        predecessor[node] = -1
    changed = True
    while changed:
        changed = False
        for arc in range(len(network.flow)):
            tail, head = np.uintp(network.tail[arc]), np.uintp(network.head[arc])
            start, end = distance[tail], distance[head]
            if start + network.forward[arc] < end - _COST_TOLERANCE:
                distance[head], predecessor[head], changed = start + network.forward[arc], arc, True
            elif end + network.backward[arc] < start - _COST_TOLERANCE:
                distance[tail], predecessor[tail], changed = end + network.backward[arc], arc, True
    node = 0
    while excess[node] >= 0:
        node += 1
    if distance[node] == np.inf:
        return False
    excess[node] += 1
    while predecessor[node] >= 0:
        arc = predecessor[node]
        is_forward = network.head[arc] == node
        network.flow[arc] += 1 if is_forward else -1
        _update_arc_costs(network, offer, arc)
        node = network.tail[arc] if is_forward else network.head[arc]
    excess[node] -= 1
    return True
