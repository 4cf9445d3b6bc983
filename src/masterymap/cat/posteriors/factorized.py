"""The fusion model with too many patterns to enumerate, by belief propagation.

A *node* is a value of the common factor and of residual ability. At each node the posterior is a product over
the skills' traits, each past its threshold or not. A response sends each of its traits a *message*: its
likelihood with the other traits marginalized. That is exact where every item rests on one trait.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, ndtr

from masterymap.cat.outcomes import MIN_PROBABILITY, compute_reach_probabilities, compute_step_offsets
from masterymap.cat.posteriors.base import MAX_TABLE_ENTRIES, SkillModel
from masterymap.cat.posteriors.marginal_selection import fill_skill_weights, select_highest_gain
from masterymap.inference.posterior import PatternPosterior
from masterymap.models.base import MixtureComponents
from masterymap.models.design import AssessmentDesign
from masterymap.models.fusion import SCALING
from masterymap.models.mixture import MixtureModel
from masterymap.models.shares import FACTOR_NODES
from masterymap.numerics.arrays import Booleans, Floats, Integers, PatternCodes
from masterymap.numerics.jit import njit_internal
from masterymap.numerics.vectors import compute_dot_product
lazy from masterymap.inference.gibbs.layout import build_layout, list_true_columns
lazy from masterymap.inference.gibbs.students import build_structure_tables

_FACTOR_COUNT = len(FACTOR_NODES)
_MIN_NODE_PRIOR = 1e-7
_MAX_REFRESHED_NEIGHBORS = 12
_ROTATION_PERIOD = 8
_FINAL_SWEEPS = 3
_PATTERN_SAMPLE_SIZE = 64
_STEP_FIELDS = ("pi_star", "r_star", "residual")


class FactorizedTables(NamedTuple):
    step_offsets: Integers
    pi_star: Floats
    r_star: Floats
    residual: Floats
    step_skills: Integers
    """Steps × n: the skills that each step needs, padded with -1."""
    step_traits: Integers
    """The same with their prerequisites."""
    trait_masks: Integers
    """The same as bits."""
    required: Integers
    """Skills × n: the skill itself and its prerequisites, padded with -1."""
    node_residual: Integers
    """Each node's column of `residual`."""
    prior_states: Floats
    prior_weights: Floats


class FactorizedTracker(NamedTuple):
    tables: FactorizedTables
    criterion: int
    states: Floats
    """2K × nodes: the probabilities that trait k is below (row 2k) and above its threshold."""
    weights: Floats
    """The posterior of the nodes."""
    p_mastery: Floats
    observed: Integers
    """For each step observed so far: twice its index, plus 1 if it was passed."""
    observed_count: Integers
    messages: Floats
    """Observed steps × (the normalizer, then two rows for each trait) × nodes."""
    # The rest is workspace.
    vectors: Floats
    skill_weights: Floats
    residual_marginal: Floats
    gains: Floats


@dataclass(frozen=True, eq=False)
class FactorizedSkillModel(SkillModel):
    posterior_name = "factorized"
    design: AssessmentDesign
    pi_star: Floats
    r_star: Floats
    """Steps × skills, with 1 where the step does not need the skill."""
    residual: Floats
    """Steps × residual nodes: the factor by which residual ability multiplies the probability of passing."""
    readiness: Floats
    """Skills × factor nodes: the probability that the skill's trait is past its threshold."""
    joint_prior: Floats
    """Residual nodes × factor nodes."""

    @classmethod
    def from_fusion(cls, model: MixtureModel, values: Floats) -> Self:
        """The fusion or reduced `model`, which has the threshold structure, under the draw `values`."""
        design, layout, free = model.design, build_layout(model), model.to_free(values)
        coefficients, joint_prior = build_structure_tables(layout, free)
        r_star = np.ones(design.step_q.shape)
        r_star[design.step_q] = free[layout.r_star[np.arange(layout.r_star.shape[1]) < layout.width[:, None]]]
        residual = np.ones((len(r_star), 1))
        if model.specification.residual:
            residual = expit(SCALING * (layout.theta + free[layout.c][:, None]))
        readiness = ndtr(coefficients[:, :1] + coefficients[:, 1:] * FACTOR_NODES)
        return cls(design, free[layout.pi_star], r_star, residual, readiness, joint_prior)

    @classmethod
    def from_reduced(cls, design: AssessmentDesign, pi_star: Floats, r_star: Floats) -> Self:
        """The reduced model with `pi_star` and steps × skills `r_star`, and a uniform prior."""
        readiness, joint_prior = np.full((r_star.shape[1], _FACTOR_COUNT), 0.5), np.eye(1, _FACTOR_COUNT)
        return cls(design, pi_star, r_star, np.ones((len(r_star), 1)), readiness, joint_prior)

    @cached_property
    def _mean_pi_star(self) -> Floats:
        """A master's probability of passing each step, with residual ability marginalized."""
        return self.pi_star * (self.residual @ self.joint_prior.sum(axis=1))

    def select_steps(self, design: AssessmentDesign, steps: Integers) -> Self:
        return replace(self, design=design, **{name: getattr(self, name)[steps] for name in _STEP_FIELDS})

    def reorder_skills(self, design: AssessmentDesign, order: list[int]) -> Self:
        return replace(self, design=design, r_star=self.r_star[:, order], readiness=self.readiness[order])

    def pool_steps(self, design: AssessmentDesign, models: Sequence[Self]) -> Self:
        pi_star = np.concatenate([model._mean_pi_star for model in models])
        r_star = np.concatenate([model.r_star for model in models])
        factor_prior = self.joint_prior.sum(axis=0, keepdims=True)
        return type(self)(design, pi_star, r_star, np.ones((len(r_star), 1)), self.readiness, factor_prior)

    @cached_property
    def _tables(self) -> FactorizedTables:
        design, prior = self.design, self.joint_prior.copy()
        if len(prior) > 1:
            prior[:, 1::2] = 0  # With a residual, every other value of the factor keeps the cost in bounds.
        node_residual, node_factor = np.nonzero(prior > _MIN_NODE_PRIOR)
        weights = prior[node_residual, node_factor]
        readiness = self.readiness[:, node_factor].clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
        return FactorizedTables(
            step_offsets=compute_step_offsets(design),
            pi_star=self.pi_star.clip(1e-6, 1 - 1e-6),
            r_star=np.ascontiguousarray(self.r_star.clip(1e-6, 1)),
            residual=np.ascontiguousarray(self.residual),
            step_skills=list_true_columns(design.step_q),
            step_traits=list_true_columns(design.step_q @ design.prerequisite_closure),
            trait_masks=design.encode_patterns(design.step_q @ design.prerequisite_closure).astype(np.intp),
            required=list_true_columns(design.prerequisite_closure),
            node_residual=node_residual.copy(),
            prior_states=np.stack([1 - readiness, readiness], axis=1).reshape(-1, len(weights)).copy(),
            prior_weights=weights / weights.sum(),
        )

    def build_tracker(self, criterion: int, length: int) -> FactorizedTracker:
        tables, skill_count, residual_count = self._tables, len(self.design.skills), len(self.joint_prior)
        node_count = len(tables.prior_weights)
        step_count = int(np.sort(self.design.points)[::-1][:length].sum())
        return FactorizedTracker(
            tables,
            criterion,
            states=np.zeros_like(tables.prior_states),
            weights=np.zeros(node_count),
            p_mastery=np.zeros(skill_count),
            observed=np.zeros(step_count, np.intp),
            observed_count=np.zeros(1, np.intp),
            messages=np.zeros((step_count, 1 + 2 * tables.step_traits.shape[1], node_count)),
            vectors=np.zeros((2, node_count)),
            skill_weights=np.zeros(skill_count),
            residual_marginal=np.zeros(residual_count),
            gains=np.zeros(len(self.design.items)),
        )

    def export_posterior(self, tracker: FactorizedTracker) -> PatternPosterior:
        rng = np.random.default_rng(0)
        nodes = rng.choice(len(tracker.weights), _PATTERN_SAMPLE_SIZE, p=tracker.weights)
        patterns = self._draw_patterns(tracker.states[1::2, nodes], rng)
        weights = np.full((1, len(patterns)), 1 / len(patterns), np.float32)
        return PatternPosterior(tracker.p_mastery.clip(0, 1)[None], patterns[None], weights)

    def count_operations(self, candidate_count: int) -> float:
        counts = (self._tables.step_traits >= 0).sum(axis=1)
        refreshes = 1 + min(
            (counts > 1).sum() * counts.mean() / len(self.design.skills), _MAX_REFRESHED_NEIGHBORS
        )
        per_node = 10 * len(self.design.skills) + 10 * refreshes * np.mean(counts * (counts + 4))
        return float(per_node * (50 + len(self._tables.prior_weights)) + 300 * candidate_count)

    def draw_students(self, count: int, rng: np.random.Generator) -> tuple[MixtureComponents, Integers]:
        distinct = min(count, MAX_TABLE_ENTRIES // len(self.design.steps))
        cells = rng.choice(self.joint_prior.size, distinct, p=self.joint_prior.ravel())
        residual_nodes, factor_nodes = np.divmod(cells, _FACTOR_COUNT)
        patterns = self._draw_patterns(self.readiness[:, factor_nodes], rng)
        passing = self.pi_star[:, None] * self._multiply_penalties(self.design.decode_patterns(patterns))
        passing *= self.residual[:, residual_nodes]
        components = MixtureComponents(passing, np.ones(distinct), patterns, np.zeros(distinct))
        return components, np.arange(count) % distinct

    def find_true_patterns(self, components: MixtureComponents) -> PatternCodes:
        """The patterns that best explain the expected responses, by coordinate ascent."""
        reached = compute_reach_probabilities(self.design, components.probabilities)
        passed = reached * components.probabilities
        mastery = np.ones((passed.shape[1], len(self.design.skills)), dtype=bool)
        for skill in np.tile(np.arange(mastery.shape[1]), 3):
            steps, mastery[:, skill] = self.design.step_q[:, skill], True
            master = self._mean_pi_star[steps, None] * self._multiply_penalties(mastery)[steps]
            master, other = (
                p.clip(1e-9, 1 - 1e-9) for p in (master, master * self.r_star[steps, skill, None])
            )
            log_ratio = passed[steps] * np.log(master / other)
            log_ratio += (reached - passed)[steps] * np.log((1 - master) / (1 - other))
            mastery[:, skill] = log_ratio.sum(axis=0) > 0
        return self.design.enforce_prerequisites(self.design.encode_patterns(mastery))

    def _multiply_penalties(self, mastery: Booleans) -> Floats:
        return np.exp(np.log(self.r_star.clip(1e-300)) @ ~mastery.T)

    def _draw_patterns(self, readiness: Floats, rng: np.random.Generator) -> PatternCodes:
        return self.design.enforce_prerequisites(
            self.design.encode_patterns((rng.random(readiness.shape) < readiness).T)
        )


@njit_internal
def reset_tracker(tracker: FactorizedTracker) -> None:
    tracker.observed_count.fill(0)
    _restore_prior(tracker)
    _compute_mastery(tracker)


@njit_internal
def update_tracker(tracker: FactorizedTracker, item: int, points: int, is_last: bool) -> None:
    offsets, observed, observed_count = tracker.tables.step_offsets, tracker.observed, tracker.observed_count
    first = observed_count[0]
    for step in range(offsets[item], min(offsets[item] + points + 1, offsets[item + 1])):
        observed[observed_count[0]] = 2 * step + (step - offsets[item] < points)
        observed_count[0] += 1
    count = observed_count[0]
    if is_last:
        _sort_in_place(observed[:count])
        _restore_prior(tracker)
        first = 0
    for index in range(first, count):
        _send_messages(tracker, index)
    # A step with several traits must renew its messages when others change: at the end every such step, and
    # otherwise the latest that share a trait with this item, and a fraction of the rest in rotation.
    masks, refreshed_count = tracker.tables.trait_masks, 0
    for turn in range(_FINAL_SWEEPS * count if is_last else first):
        index = turn % count if is_last else first - 1 - turn
        mask = masks[observed[index] >> 1]
        is_neighbor = mask & masks[offsets[item]] != 0 and refreshed_count < _MAX_REFRESHED_NEIGHBORS
        if mask & (mask - 1) and (is_last or is_neighbor or (index + count) % _ROTATION_PERIOD == 0):
            _remove_messages(tracker, index)
            _send_messages(tracker, index)
            refreshed_count += 1
    _compute_mastery(tracker)


@njit_internal
def select_candidate(tracker: FactorizedTracker, information: Floats, candidates: Integers) -> int:
    """The skills and residual ability are taken to be independent, with their posterior marginals."""
    tables, p_mastery, weights = tracker.tables, tracker.p_mastery, tracker.skill_weights
    total_weight = fill_skill_weights(tracker.criterion, p_mastery, weights)
    for skill in range(len(weights)):
        weights[skill] *= max(p_mastery[skill] * (1 - p_mastery[skill]), MIN_PROBABILITY)
    marginal = tracker.residual_marginal
    marginal.fill(0.0)
    for node in range(len(tracker.weights)):
        marginal[tables.node_residual[node]] += tracker.weights[node]
    for index in range(len(candidates)):
        item, gain, reached = candidates[index], 0.0, 1.0
        for step in range(tables.step_offsets[item], tables.step_offsets[item + 1]):
            passing = tables.pi_star[step] * compute_dot_product(tables.residual[step], marginal)
            relevance = 0.0
            for skill in tables.step_skills[step]:
                if skill < 0:
                    break
                loss = 1 - tables.r_star[step, skill]
                factor = 1 - loss * (1 - p_mastery[skill])
                passing *= factor
                relevance += weights[skill] * (loss / factor) ** 2
            gain += reached * relevance * passing / (1 - passing)
            reached *= passing
        tracker.gains[index] = gain
    return select_highest_gain(tracker.criterion, tracker.gains, total_weight, information, candidates)


@njit_internal
def _sort_in_place(values: Integers) -> None:
    for end in range(1, len(values)):
        index = end
        while index and values[index - 1] > values[index]:
            values[index - 1], values[index] = values[index], values[index - 1]
            index -= 1


@njit_internal
def _restore_prior(tracker: FactorizedTracker) -> None:
    for node in range(len(tracker.weights)):
        tracker.weights[node] = tracker.tables.prior_weights[node]
    for state in range(len(tracker.states)):
        for node in range(len(tracker.weights)):
            tracker.states[state, node] = tracker.tables.prior_states[state, node]


@njit_internal
def _multiply_required(tracker: FactorizedTracker, skill: int, fixed: int, value: float, out: Floats) -> None:
    """Write into `out` the probability that `skill` is mastered, with the trait `fixed` set to `value`."""
    out.fill(1.0)
    for trait in tracker.tables.required[skill]:
        if trait < 0:
            break
        ready = tracker.states[2 * trait + 1]
        for node in range(len(tracker.weights)):
            out[node] *= value if trait == fixed else ready[node]


@njit_internal
def _compute_mastery(tracker: FactorizedTracker) -> None:
    for skill in range(len(tracker.p_mastery)):
        _multiply_required(tracker, skill, skill - len(tracker.p_mastery), 0.0, tracker.vectors[0])
        tracker.p_mastery[skill] = compute_dot_product(tracker.vectors[0], tracker.weights)


@njit_internal
def _remove_messages(tracker: FactorizedTracker, index: int) -> None:
    """Divide out the messages of the observed step number `index`, which leaves its cavity distribution."""
    messages, weights = tracker.messages[index], tracker.weights
    traits = tracker.tables.step_traits[tracker.observed[index] >> 1]
    for node in range(len(weights)):
        weights[node] /= messages[0, node]
    for slot in range(len(traits)):
        if traits[slot] < 0:
            break
        below, above = tracker.states[2 * traits[slot]], tracker.states[2 * traits[slot] + 1]
        absent, present, total = messages[1 + 2 * slot], messages[2 + 2 * slot], tracker.vectors[0]
        for node in range(len(weights)):
            total[node] = below[node] / absent[node] + above[node] / present[node]
            weights[node] *= total[node]
        for node in range(len(weights)):
            below[node] /= absent[node] * total[node]
            above[node] /= present[node] * total[node]


@njit_internal
def _send_messages(tracker: FactorizedTracker, index: int) -> None:
    """Compute the messages of the observed step number `index` from its cavity, and multiply them in."""
    tables, states, messages, weights = (
        tracker.tables,
        tracker.states,
        tracker.messages[index],
        tracker.weights,
    )
    step, passed = tracker.observed[index] >> 1, tracker.observed[index] & 1
    traits, mastered, ceiling = tables.step_traits[step], tracker.vectors[0], tracker.vectors[1]
    for node in range(len(weights)):
        ceiling[node] = tables.pi_star[step] * tables.residual[step, np.uintp(tables.node_residual[node])]
    slot_count = 0
    while slot_count < len(traits) and traits[slot_count] >= 0:
        slot_count += 1
    # Row 0 fixes no trait, and is the normalizer. The other rows fix each trait at 0 and at 1 in turn.
    for row in range(1 + 2 * slot_count):
        message, fixed = messages[row], traits[(row - 1) >> 1] if row else -1
        message.fill(2.0 * passed - 1.0)
        for skill in tables.step_skills[step]:
            if skill < 0:
                break
            _multiply_required(tracker, skill, fixed, 1.0 - (row & 1), mastered)
            penalty = tables.r_star[step, skill]
            for node in range(len(weights)):
                message[node] *= penalty + (1 - penalty) * mastered[node]
        for node in range(len(weights)):
            message[node] = 1.0 - passed + message[node] * ceiling[node]
    for slot in range(slot_count):
        below, above = states[2 * traits[slot]], states[2 * traits[slot] + 1]
        absent, present = messages[1 + 2 * slot], messages[2 + 2 * slot]
        for node in range(len(weights)):
            scale = 1 / (below[node] * absent[node] + above[node] * present[node])
            absent[node] *= scale
            present[node] *= scale
        for node in range(len(weights)):
            below[node] *= absent[node]
            above[node] *= present[node]
    scale = 1 / compute_dot_product(weights, messages[0])
    for node in range(len(weights)):
        weights[node] *= messages[0, node] * scale
