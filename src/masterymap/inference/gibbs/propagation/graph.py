"""The factor graph of a test, and its tables under several parameter draws at once.

Given the common factor and residual ability, skills are independent a priori, and the likelihood of a correct
response is a product over skills. Only an incorrect response to a step of several skills couples them. Steps
with one Q-matrix row make a *clique*. A clique's *state* has bit m set where its member m is mastered.

Every float table has a column for each of DRAW_LANES draws, so that one vector operation serves them all.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, ndtr, ndtri

from masterymap.inference.chain import select_evenly_spaced
from masterymap.inference.gibbs.layout import NODES, GibbsLayout, list_true_columns
from masterymap.inference.gibbs.students import build_structure_tables
from masterymap.models.design import AssessmentDesign
from masterymap.models.fusion import SCALING
from masterymap.models.mixture import MIN_PROBABILITY
from masterymap.models.parameters import PriorArrays, constrain_parameters, unconstrain_parameters
from masterymap.models.shares import FACTOR_NODES
from masterymap.numerics.arrays import Booleans, Floats, Integers, allocate_aligned
from masterymap.numerics.jit import njit_internal
from masterymap.numerics.lanes import load_lanes, store_lanes

DRAW_LANES = 8
MAX_CLIQUE_WIDTH = 4
"""A clique's cost doubles with each skill."""
MAX_CLIQUE_STATES = 1 << MAX_CLIQUE_WIDTH


class FactorGraph(NamedTuple):
    step_clique: Integers
    width: Integers
    """Each clique's number of skills."""
    members: Integers
    """Cliques × MAX_CLIQUE_WIDTH: those skills, in ascending order."""
    first_state: Integers
    """The row of each clique's state 0 in a table of all states, then the number of rows."""
    skill_cliques: Integers
    """For each skill, the cliques of several skills that hold it, padded with -1."""


class DrawTables(NamedTuple):
    """The first axis of each table runs over the product of the axes named."""

    success: Floats
    """Residual nodes × steps: the probability of a correct response with every skill mastered."""
    penalty: Floats
    """Steps × MAX_CLIQUE_STATES: the product of `r_star` over the skills that the state lacks."""
    prior_odds: Floats
    """Factor nodes × skills."""
    node_prior: Floats
    """Residual nodes × factor nodes: the share of students who are at the node and have no skill."""


class PropagationWorkspace(NamedTuple):
    """One student's working memory. Float tables are laid out as in `DrawTables`."""

    is_coupled: Booleans
    """For each clique, whether it has several skills and an incorrect response."""
    coupled: Integers
    """The indexes of those cliques, followed by -1."""
    scale: Floats
    """Residual nodes: the part of the likelihood that no skill changes."""
    unmastered: Floats
    """Residual nodes × skills: a skill's own part of the likelihood, if it is not mastered."""
    evidence: Floats
    """Residual nodes × skills: a skill's own likelihood ratio."""
    potentials: Floats
    """Residual nodes × states: the likelihood of a clique's incorrect responses."""
    inverse_messages: Floats
    """Cliques × MAX_CLIQUE_WIDTH: one over the odds ratio that the clique sends to each member."""
    incoming: Floats
    """Skills: the product of the odds ratios that each receives."""
    odds: Floats
    """Skills: the posterior odds at the current node."""
    node_count: Integers
    """One element: the number of nodes visited."""
    nodes: Integers
    """Visited nodes × 2: the residual node and the factor node."""
    node_weights: Floats
    """Visited nodes: prior times likelihood."""
    beliefs: Floats
    """Visited nodes × skills: the probability that the skill is not mastered."""
    cavity: Floats
    """Members of one clique: the odds without that clique's message."""
    state_weights: Floats
    """States of one clique: its unnormalized posterior."""


@njit_internal
def load_row(table: Floats, row: int) -> Any:
    """The value of `table[row]` under every draw."""
    return load_lanes(table, row, 0, DRAW_LANES)


@njit_internal
def store_row(table: Floats, row: int, lanes: Any) -> None:
    store_lanes(table, row, 0, lanes)


@njit_internal
def fill_ones(table: Floats, start: int, count: int) -> None:
    """Set `count` rows of `table` to 1, from row `start`."""
    for row in range(start, start + count):
        for lane in range(DRAW_LANES):
            table[row, lane] = 1.0


def build_factor_graph(design: AssessmentDesign) -> FactorGraph:
    """No step of `design` may need more than MAX_CLIQUE_WIDTH skills."""
    rows, step_clique = np.unique(design.step_q != 0, axis=0, return_inverse=True)
    width = rows.sum(axis=1, dtype=np.int64)
    members = np.zeros((len(rows), MAX_CLIQUE_WIDTH), np.int64)
    members[np.arange(MAX_CLIQUE_WIDTH) < width[:, None]] = np.nonzero(rows)[1]
    first_state = np.cumsum([0, *(1 << width)], dtype=np.int64)
    return FactorGraph(step_clique, width, members, first_state, list_true_columns(rows.T & (width > 1)))


def select_matched_draws(priors: PriorArrays, free: Floats, count: int) -> Floats:
    """`count` of the draws `free`, shifted and scaled on the probit scale to the mean and SD of them all.

    An average over these has no sampling error of the first order.
    """
    points = unconstrain_parameters(priors, free)
    selected = np.resize(select_evenly_spaced(points, count), (count, points.shape[1]))
    deviations = (selected - selected.mean(axis=0)) / np.maximum(selected.std(axis=0), 1e-9)
    return constrain_parameters(priors, points.mean(axis=0) + points.std(axis=0) * deviations)


def build_draw_tables(layout: GibbsLayout, free: Floats) -> DrawTables:
    """`free` is DRAW_LANES × free parameters."""
    values, skill_count = free.T, len(layout.touches)
    success = values[layout.pi_star][None]
    if len(layout.theta) > 1:
        success = success * expit(SCALING * (layout.theta[:, None, None] + values[layout.c]))
    slots = np.arange(layout.r_star.shape[1])
    is_penalized = (np.arange(MAX_CLIQUE_STATES)[:, None] >> slots & 1 == 0) & (
        slots < layout.width[:, None, None]
    )
    penalty = np.where(is_penalized[..., None], values[layout.r_star][:, None], 1.0).prod(axis=2)
    prevalence, loading = values[layout.structure :][: 2 * skill_count].reshape(2, skill_count, -1)
    probit = (ndtri(prevalence) + loading * FACTOR_NODES[:, None, None]) / np.sqrt(1 - loading**2)
    above, below = (np.maximum(ndtr(side), MIN_PROBABILITY) for side in (probit, -probit))
    joint = np.stack([build_structure_tables(layout, draw).joint for draw in free], axis=-1)
    tables = success.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY), penalty, above / below, joint * below.prod(1)
    return DrawTables(*map(_copy_aligned, tables))


def allocate_propagation_workspace(graph: FactorGraph, residual_nodes: int) -> PropagationWorkspace:
    skill_count, clique_count, node_count = len(graph.skill_cliques), len(graph.width), residual_nodes * NODES

    def allocate_rows(count: int) -> Floats:
        return allocate_aligned((count, DRAW_LANES))

    return PropagationWorkspace(
        is_coupled=np.zeros(clique_count, bool),
        coupled=np.zeros(clique_count + 1, np.int64),
        scale=allocate_rows(residual_nodes),
        unmastered=allocate_rows(residual_nodes * skill_count),
        evidence=allocate_rows(residual_nodes * skill_count),
        potentials=allocate_rows(residual_nodes * graph.first_state[-1]),
        inverse_messages=allocate_rows(clique_count * MAX_CLIQUE_WIDTH),
        incoming=allocate_rows(skill_count),
        odds=allocate_rows(skill_count),
        node_count=np.zeros(1, np.int64),
        nodes=np.zeros((node_count + 1, 2), np.int64),
        node_weights=allocate_rows(node_count + 1),
        beliefs=allocate_rows((node_count + 1) * skill_count),
        cavity=allocate_rows(MAX_CLIQUE_WIDTH),
        state_weights=allocate_rows(MAX_CLIQUE_STATES),
    )


def _copy_aligned(table: Floats) -> Floats:
    rows = allocate_aligned((table.size // DRAW_LANES, DRAW_LANES))
    rows[:] = table.reshape(rows.shape)
    return rows
