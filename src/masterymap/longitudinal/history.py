"""Each skill estimated from an assessment and the student's earlier ones, by a filter over the assessments.

It needs no common scale. The common factor carries over between any two assessments, and a skill's own part
between those that share the skill, each as far as the students who took both show that it does.
"""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from masterymap.fitting.estimation import find_compared_skills
from masterymap.inference.chain import select_evenly_spaced
from masterymap.inference.traits.propagation import TraitGaussian
from masterymap.inference.traits.scoring import compute_p_above
from masterymap.longitudinal.discrete_history import (
    DiscreteHistoryModel,
    build_predictors,
    supports_discrete_history,
)
from masterymap.longitudinal.history_inputs import Administration
from masterymap.longitudinal.share_sampling import split_students, summarize_shares
from masterymap.longitudinal.transition import (
    NormalStates,
    Transition,
    build_loading_matrix,
    condition_states,
    create_empty_states,
    create_initial_transition,
)
from masterymap.longitudinal.transition_fit import MAX_FITTED_STUDENTS, fit_transition
from masterymap.numerics.arrays import Booleans, Floats, Integers
from masterymap.schemas.scores import RELATIVE_LABELS
from masterymap.scoring.blanks import find_blank_only_losses, reconcile_estimates
from masterymap.scoring.claims import classify_relative
from masterymap.scoring.estimates import SkillEstimates

MIN_SHARED_STUDENTS = 30
"""With fewer students in both, nothing is known of how two assessments are related."""


class SkillHistory(NamedTuple):
    """Each array is students × skills, in the order of the assessment's own scores."""

    skills: tuple[str, ...]
    expected_share: Floats
    expected_low: Floats
    expected_high: Floats
    relative: np.ndarray
    """`strength`, `weakness` or None."""


@dataclass(frozen=True)
class _FilteredStates:
    """The students of one assessment, given their responses to it and to earlier ones."""

    skills: tuple[str, ...]
    student_index: Integers
    as_wrong: NormalStates
    """With blanks as wrong."""
    as_omitted: NormalStates
    """With blanks as not presented. Valid only where `has_blanks`."""
    has_blanks: Booleans
    expected_share: Floats
    is_latest: Booleans
    """Whether the student has taken no later assessment."""

    def align(self, rows: Integers, skills: tuple[str, ...], omit_blanks: bool = False) -> NormalStates:
        """The states of the students `rows` in the coordinates of `skills`: 0 for any other skill."""
        selection = np.zeros((len(skills) + 1, len(self.skills) + 1))
        selection[0, 0], selection[1:, 1:] = 1, np.equal.outer(skills, self.skills)
        states = self.as_wrong.select(rows)
        if omit_blanks:
            differing = self.has_blanks[rows]
            states.mean[differing], states.covariance[differing] = self.as_omitted.select(rows[differing])
        return states.transform(selection, np.zeros(len(selection)))


class _Predecessors(NamedTuple):
    """The students whose latest earlier assessment is `source`, which is None for those without one."""

    source: _FilteredStates | None
    transition: Transition
    source_rows: Integers
    rows: Integers
    discrete_model: DiscreteHistoryModel | None = None


def estimate_history(administrations: Iterable[Administration], threads: int = 1) -> Iterator[SkillHistory]:
    """The history of each assessment. It never depends on a later one, nor on another of the same date.

    A row equals the assessment's own score where the student has no usable earlier assessment or the
    assessment has no calibration. Under discrete skills it also does for a student who has left a blank, and
    where `supports_discrete_history` is false.

    Args:
        administrations: One subject's assessments, oldest first. Each is released once it has been read.
        threads: The number of threads.
    """
    earlier: list[_FilteredStates] = []
    for _, same_date in itertools.groupby(administrations, lambda each: each.date or object()):
        added = []
        for administration in same_date:
            history = _copy_own_scores(administration)
            if administration.calibration is not None and len(administration.student_index):
                with threadpool_limits(1):
                    added.append(_filter_administration(administration, earlier, history, threads))
            yield history
        for states in added:
            for older in earlier:
                older.is_latest[np.isin(older.student_index, states.student_index)] = False
            earlier = [*(older for older in earlier if older.is_latest.any()), states]


def _copy_own_scores(administration: Administration) -> SkillHistory:
    share, low, high = (
        administration.get_skill_column(f"expected_{end}") for end in ("share", "low", "high")
    )
    return SkillHistory(
        administration.skill_ids, share, low, high, administration.get_skill_column("relative", object)
    )


def _filter_administration(
    administration: Administration, earlier: list[_FilteredStates], history: SkillHistory, threads: int
) -> _FilteredStates:
    """The states after `administration`. It overwrites the rows of `history` that `earlier` informs."""
    skills, parameters = administration.skill_ids, administration.trait_parameters
    student_count = len(administration.student_index)
    as_wrong, as_omitted = (create_empty_states(student_count, len(skills)) for _ in range(2))
    has_blanks, is_latest = administration.blank_items.any(axis=1), np.ones(student_count, bool)
    filtered = _FilteredStates(
        skills,
        administration.student_index,
        as_wrong,
        as_omitted,
        has_blanks,
        history.expected_share,
        is_latest,
    )
    predecessors = _find_predecessors(administration, earlier, threads)
    for source, transition, all_source_rows, all_rows, discrete_model in predecessors:
        for batch in split_students(len(all_rows), len(skills)):
            source_rows, rows = all_source_rows[batch], all_rows[batch]
            before = (
                source.align(source_rows, skills) if source else create_empty_states(len(rows), len(skills))
            )
            states = condition_states(transition, before, parameters, administration.steps[rows], threads)
            as_wrong.mean[rows], as_wrong.covariance[rows] = states
            if source:
                has_blanks[rows] |= source.has_blanks[source_rows]
                before = source.align(source_rows, skills, omit_blanks=True)
            if len(blank_rows := rows[has_blanks[rows]]):
                steps, before = administration.get_answered_steps(blank_rows), before.select(has_blanks[rows])
                states = condition_states(transition, before, parameters, steps, threads)
                as_omitted.mean[blank_rows], as_omitted.covariance[blank_rows] = states
            if source and not administration.has_discrete_shares:
                _fill_history(
                    administration, rows, _estimate_trait_skills(administration, filtered, rows), history
                )
            elif source and discrete_model and (complete := ~has_blanks[rows]).any():
                predictors = build_predictors(
                    source.expected_share[source_rows[complete]], source.skills, skills
                )
                estimates = discrete_model.estimate_skills(predictors, administration.steps[rows[complete]])
                _fill_history(administration, rows[complete], estimates, history)
    return filtered


def _find_predecessors(
    administration: Administration, earlier: list[_FilteredStates], threads: int
) -> Iterator[_Predecessors]:
    skills, parameters = administration.skill_ids, administration.trait_parameters
    calibration = administration.get_calibration()
    remaining = np.ones(len(administration.student_index), bool)
    for source in earlier:
        _, source_rows, rows = np.intersect1d(
            source.student_index, administration.student_index, return_indices=True
        )
        # In row order, since a later assessment can renumber the students.
        source_rows, rows = source_rows[np.argsort(rows)], np.sort(rows)
        followed = source.is_latest[source_rows]
        if len(rows) < MIN_SHARED_STUDENTS or not followed.any():
            continue
        fitted = select_evenly_spaced(np.arange(len(rows)), MAX_FITTED_STUDENTS)
        before = source.align(source_rows[fitted], skills)
        matched = np.append(True, np.isin(skills, source.skills))
        steps, discrete_model = administration.steps[rows[fitted]], None
        transition = fit_transition(before, matched, parameters, steps, threads)
        if administration.has_discrete_shares and supports_discrete_history(calibration):
            predictors = build_predictors(source.expected_share[source_rows[fitted]], source.skills, skills)
            discrete_model = DiscreteHistoryModel(calibration, predictors, steps, threads)
        remaining[rows[followed]] = False
        yield _Predecessors(source, transition, source_rows[followed], rows[followed], discrete_model)
    rows = np.flatnonzero(remaining)
    yield _Predecessors(None, create_initial_transition(parameters), rows, rows)


def _estimate_trait_skills(
    administration: Administration, filtered: _FilteredStates, rows: Integers
) -> SkillEstimates:
    calibration, parameters = administration.get_calibration(), administration.trait_parameters
    design, compared = calibration.design, find_compared_skills(calibration)

    def estimate_skills(states: NormalStates) -> SkillEstimates:
        traits = states.transform(build_loading_matrix(parameters), parameters.mean)
        share, low, high, _ = summarize_shares(design, parameters, traits)
        p_above = compute_p_above(TraitGaussian(*traits, np.empty(0)), compared)
        return SkillEstimates(np.full(share.shape, np.nan), share, low, high, p_above, 1 - p_above)

    estimates = estimate_skills(filtered.as_wrong.select(rows))
    if len(differing := np.flatnonzero(filtered.has_blanks[rows])):
        blank_rows = rows[differing]
        blank_only = find_blank_only_losses(
            design, administration.steps[blank_rows], administration.blank_items[blank_rows]
        )
        as_omitted = estimate_skills(filtered.as_omitted.select(blank_rows))
        estimates = reconcile_estimates(estimates, differing, as_omitted, blank_only)
    return estimates


def _fill_history(
    administration: Administration, rows: Integers, estimates: SkillEstimates, history: SkillHistory
) -> None:
    design = administration.get_calibration().design
    compared = find_compared_skills(administration.get_calibration())
    tested = design.find_presented(administration.steps[rows]) @ (design.q != 0)
    history.expected_share[rows] = estimates.expected_share
    history.expected_low[rows], history.expected_high[rows] = estimates.expected_low, estimates.expected_high
    history.relative[rows] = np.array([*RELATIVE_LABELS, None])[
        classify_relative(estimates, tested, compared)
    ]
