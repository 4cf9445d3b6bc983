"""Discrete skills with few enough patterns to enumerate: the exact posterior over mixture components."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from masterymap.cat.errors import CatSkippedError
from masterymap.cat.outcomes import compute_reach_probabilities, compute_step_offsets, tabulate_outcomes
from masterymap.cat.posteriors.base import MAX_TABLE_ENTRIES, SkillModel
from masterymap.cat.posteriors.pattern_criteria import SelectionCriterion, build_criterion
from masterymap.cat.posteriors.pattern_selection import find_modal_pattern, select_by_pattern_criterion
from masterymap.inference.posterior import PatternPosterior
from masterymap.models.base import MAX_COMPONENTS, MixtureComponents
from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Floats, Integers, PatternCodes, allocate_aligned
from masterymap.numerics.jit import njit_internal


class PatternTracker(NamedTuple):
    step_offsets: Integers
    prior: Floats
    outcomes: Floats
    """Outcomes × components: the probability of each."""
    component_pattern: Integers
    """Each component's index in `patterns`."""
    patterns: PatternCodes
    criterion: SelectionCriterion
    component_weights: Floats
    pattern_weights: Floats
    """The same array as `component_weights` where each component is one pattern. Both sum to 1."""
    p_mastery: Floats


def get_max_components(step_count: int) -> int:
    """The most mixture components that are enumerated for a bank of `step_count` steps."""
    return min(MAX_COMPONENTS, MAX_TABLE_ENTRIES // step_count)


def check_table_size(step_count: int, component_count: int) -> None:
    """Raise CatSkippedError if `component_count` components are too many for a bank of `step_count` steps."""
    if component_count > (limit := get_max_components(step_count)):
        raise CatSkippedError(
            f"This model has {component_count:,} latent classes to update after every answer, and the limit "
            f"for a bank of this size is {limit:,}.",
            "Use fewer skills or items, or `model: hoirt`, which has no such limit.",
        )


@dataclass(frozen=True, eq=False)
class PatternSkillModel(SkillModel):
    """A model of ability alone has a single pattern."""

    posterior_name = "patterns"
    design: AssessmentDesign
    components: MixtureComponents

    @cached_property
    def _pattern_index(self) -> tuple[PatternCodes, Integers]:
        return np.unique(self.components.pattern, return_inverse=True)

    @cached_property
    def _outcomes(self) -> Floats:
        return tabulate_outcomes(self.design, self.components.probabilities)

    @cached_property
    def by_pattern(self) -> MixtureComponents:
        """The model with any residual ability marginalized, so that each pattern is one component."""
        (patterns, index), passing = self._pattern_index, self.components.probabilities
        # A pattern with no prior mass still needs response probabilities: its components get equal weights.
        weights = self.components.prior + 1e-300
        prior = np.bincount(index, weights).astype(float)
        reached = compute_reach_probabilities(self.design, passing) * (weights / prior[index])

        def sum_by_pattern(table: Floats) -> Floats:
            return np.array([np.bincount(index, row) for row in table])

        averaged = sum_by_pattern(reached * passing) / np.maximum(sum_by_pattern(reached), 1e-300)
        return MixtureComponents(averaged, prior, patterns, np.zeros(len(prior)))

    def select_steps(self, design: AssessmentDesign, steps: Integers) -> Self:
        check_table_size(len(steps), len(self.components.prior))
        return type(self)(
            design, self.components._replace(probabilities=self.components.probabilities[steps])
        )

    def reorder_skills(self, design: AssessmentDesign, order: list[int]) -> Self:
        codes = design.encode_patterns(self.design.decode_patterns(self.components.pattern)[:, order])
        return type(self)(design, self.components._replace(pattern=codes))

    def pool_steps(self, design: AssessmentDesign, models: Sequence[Self]) -> Self:
        check_table_size(len(design.steps), len(self.by_pattern.prior))
        probabilities = np.concatenate([model.by_pattern.probabilities for model in models])
        return type(self)(design, self.by_pattern._replace(probabilities=probabilities))

    def build_tracker(self, criterion: int, length: int) -> PatternTracker:
        patterns, index = self._pattern_index
        weights = allocate_aligned(index.shape)
        return PatternTracker(
            step_offsets=compute_step_offsets(self.design),
            prior=np.array(self.components.prior, dtype=float),
            outcomes=self._outcomes,
            component_pattern=index,
            patterns=patterns,
            criterion=build_criterion(self.design, self.by_pattern.probabilities, criterion),
            component_weights=weights,
            pattern_weights=weights
            if np.array_equal(index, np.arange(len(index)))
            else np.zeros(len(patterns)),
            p_mastery=np.zeros(len(self.design.skills)),
        )

    def export_posterior(self, tracker: PatternTracker) -> PatternPosterior:
        weights = tracker.pattern_weights.astype(np.float32)
        return PatternPosterior(tracker.p_mastery.clip(0, 1)[None], tracker.patterns[None], weights[None])

    def count_operations(self, candidate_count: int) -> float:
        pattern_count = len(self._pattern_index[0])
        return pattern_count * (candidate_count + len(self.design.skills)) + len(self.components.prior)

    def draw_students(self, count: int, rng: np.random.Generator) -> tuple[MixtureComponents, Integers]:
        _, prior, pattern, theta, _ = self.components
        drawn, index = np.unique(rng.choice(len(prior), count, p=prior / prior.sum()), return_inverse=True)
        probabilities = self.components.probabilities[:, drawn]
        return MixtureComponents(probabilities, prior[drawn], pattern[drawn], theta[drawn]), index

    def find_true_patterns(self, components: MixtureComponents) -> PatternCodes:
        return self.by_pattern.pattern[find_closest_components(self.design, components, self.by_pattern)]


def find_closest_components(
    design: AssessmentDesign, sources: MixtureComponents, targets: MixtureComponents
) -> Integers:
    """For each of `sources`, the index of the one of `targets` that best explains its expected responses."""
    reached = compute_reach_probabilities(design, sources.probabilities)
    expected = np.vstack([reached * sources.probabilities, reached * (1 - sources.probabilities)]).T
    passing = targets.probabilities.clip(1e-9, 1 - 1e-9)
    logs, log_prior = np.log(np.vstack([passing, 1 - passing])), np.log(targets.prior + 1e-300)
    blocks = np.array_split(expected, 1 + len(expected) * len(log_prior) // (1 << 22))
    return np.concatenate([(block @ logs + log_prior).argmax(axis=1) for block in blocks])


@njit_internal
def reset_tracker(tracker: PatternTracker) -> None:
    tracker.component_weights.fill(1.0)
    _multiply_weights(tracker, tracker.prior)


@njit_internal
def update_tracker(tracker: PatternTracker, item: int, points: int, is_last: bool) -> None:
    if len(tracker.p_mastery):
        _multiply_weights(tracker, tracker.outcomes[tracker.step_offsets[item] + item + points])


@njit_internal
def select_candidate(tracker: PatternTracker, information: Floats, candidates: Integers) -> int:
    return select_by_pattern_criterion(tracker.criterion, tracker.pattern_weights, information, candidates)


@njit_internal
def get_modal_probability(tracker: PatternTracker) -> float:
    return tracker.pattern_weights[find_modal_pattern(tracker.pattern_weights)]


@njit_internal
def _multiply_weights(tracker: PatternTracker, likelihood: Floats) -> None:
    components, patterns = tracker.component_weights, tracker.pattern_weights
    total = 0.0
    for component in range(len(components)):
        total += components[component] * likelihood[component]
    scale = 1.0 / total
    for component in range(len(components)):
        components[component] *= likelihood[component] * scale
    if components.ctypes.data != patterns.ctypes.data:
        patterns.fill(0.0)
        for component in range(len(components)):
            patterns[tracker.component_pattern[component]] += components[component]
    for skill in range(len(tracker.p_mastery)):
        bit, total = 1 << skill, 0.0
        for pattern in range(len(patterns)):
            total += patterns[pattern] * ((tracker.patterns[pattern] & bit) != 0)
        tracker.p_mastery[skill] = total
