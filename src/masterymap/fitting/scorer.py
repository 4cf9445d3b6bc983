"""Students' results under a calibration, as the tables of the score stage."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from masterymap.config.fit import ScoreSettings
from masterymap.fitting.calibration import Calibration
from masterymap.fitting.estimation import (
    estimate_skills,
    find_compared_skills,
    find_fluency_separation,
    reports_statuses,
)
from masterymap.inference.posterior import PatternPosterior, StudentPosterior
from masterymap.models.design import AssessmentDesign, ResponseMatrix
from masterymap.models.hoirt import HigherOrderIRT
from masterymap.numerics.arrays import Booleans, Floats, Integers
from masterymap.schemas.scores import RELATIVE_LABELS
from masterymap.scoring import claims
from masterymap.scoring.ability import (
    AbilityColumns,
    compute_expected_points,
    compute_percentiles,
    estimate_ability,
)
from masterymap.scoring.blanks import (
    discard_blank_times,
    find_blank_only_losses,
    omit_blanks,
    reconcile_estimates,
)
from masterymap.scoring.context import NO_CONTEXT, ScoringContext
from masterymap.scoring.estimates import INTERVAL_Z, SkillEstimates, create_missing_estimates
from masterymap.scoring.meaning import simulate_population
from masterymap.scoring.next_skill import MIN_PRESENTED_ITEMS, NO_SKILL, select_next_skill
from masterymap.scoring.raw_scores import compute_raw_scores
from masterymap.scoring.tables import LabelColumn, LongTable
from masterymap.storage import FLUENCIES, STATUSES

_QUANTILE_LEVELS = np.linspace(0, 1, 201)


class StudentScores(NamedTuple):
    by_skill: LongTable
    students: pd.DataFrame
    tested: Booleans
    """Students × skills."""
    posterior: StudentPosterior | None
    """With blanks as wrong. None without a calibration."""

    @property
    def skills(self) -> pd.DataFrame:
        return self.by_skill.build_frame()


def score_students(
    student_ids: pd.Index,
    design: AssessmentDesign,
    responses: ResponseMatrix,
    calibration: Calibration | None,
    settings: ScoreSettings,
    threads: int,
    context: ScoringContext = NO_CONTEXT,
) -> StudentScores:
    """The tables by skill and by student.

    Args:
        student_ids: One for each row of `responses`.
        design: The assessment: that of `calibration`, if there is one.
        responses: The students' steps and times.
        calibration: With its cut applied. Without one there are points only.
        settings: The thresholds of the statuses.
        threads: The number of threads.
        context: Blanks, exact credit and the like.
    """
    required = design.q != 0
    membership = np.column_stack([required, np.ones(len(required), bool)])
    raw_scores = compute_raw_scores(design, responses.steps, membership, context.credit)
    tested, blank_count = raw_scores.tested[:, :-1], np.zeros(raw_scores.points.shape, np.int64)
    if context.blanks is not None:
        blank_count[:] = context.blanks.astype(np.float32) @ membership.astype(np.float32)
    estimates, posterior = create_missing_estimates(*tested.shape), None
    p_reported, compared = estimates.p_mastery, np.zeros(len(design.skills), bool)
    if calibration:
        estimates, posterior = _estimate_with_blanks(calibration, responses, context.blanks, threads)
        compared = find_compared_skills(calibration)
        p_reported = estimates.p_mastery if reports_statuses(calibration) else p_reported
    status = claims.classify_status(p_reported, tested, settings)
    relative = claims.classify_relative(estimates, tested, compared)

    skill_columns: dict[str, np.ndarray | LabelColumn] = {
        "p_mastery": estimates.p_mastery,
        "status": LabelColumn(STATUSES, status),
        "points": raw_scores.points[:, :-1],
        "points_possible": raw_scores.possible[:, :-1],
        "expected_share": estimates.expected_share,
        "expected_low": estimates.expected_low,
        "expected_high": estimates.expected_high,
        "relative": LabelColumn(RELATIVE_LABELS, relative),
        "blanks": blank_count[:, :-1],
    }
    student_columns: dict[str, Any] = {
        "student_id": student_ids,
        "points": raw_scores.points[:, -1],
        "points_possible": raw_scores.possible[:, -1],
        **dict.fromkeys(AbilityColumns._fields, np.full(len(student_ids), np.nan)),
    }
    next_skill = np.full(len(student_ids), NO_SKILL)
    if calibration:
        student_columns |= estimate_abilities(calibration, responses, context)
    if calibration and reports_statuses(calibration):
        eligible = raw_scores.presented_count[:, :-1] >= MIN_PRESENTED_ITEMS
        eligible &= True if context.identified is None else context.identified
        cut = calibration.model.cut if isinstance(calibration.model, HigherOrderIRT) else 0.0
        margin = estimates.expected_share - cut
        next_skill = select_next_skill(design, status, relative, estimates.p_mastery, margin, eligible)
    student_columns |= {
        "next_skill": LabelColumn(design.skills, next_skill).decode(),
        "blanks": blank_count[:, -1],
    }
    if calibration and isinstance(posterior, PatternPosterior) and posterior.timed is not None:
        separated = find_fluency_separation(calibration)
        assert separated is not None and estimates.p_fluent is not None
        fluency = claims.classify_fluency(estimates, status, posterior.timed, separated, settings)
        skill_columns |= {"p_fluent": estimates.p_fluent, "fluency": LabelColumn(FLUENCIES, fluency)}
        student_columns["speed"] = posterior.speed
    skills = LongTable(student_ids, "skill", design.skills, skill_columns)
    return StudentScores(skills, pd.DataFrame(student_columns), tested, posterior)


def estimate_abilities(
    calibration: Calibration, responses: ResponseMatrix, context: ScoringContext = NO_CONTEXT
) -> dict[str, Floats]:
    """The `AbilityColumns` by name, for `responses` under `calibration`.

    See `score_students` for `context`.
    """
    design, ability, steps = calibration.design, calibration.ability, responses.steps
    theta, standard_error = estimate_ability(ability, steps)
    low, high = theta - INTERVAL_Z * standard_error, theta + INTERVAL_Z * standard_error
    if context.blanks is not None and len(rows := _find_rows_with_blanks(context.blanks)):
        mean, sd = estimate_ability(ability, omit_blanks(design, steps[rows], context.blanks[rows]))
        high[rows] = np.maximum(high[rows], mean + INTERVAL_Z * sd)
    points_low = points_high = np.full(len(steps), np.nan)
    if not calibration.skills_add_value:
        max_scores = design.points if context.credit is None else context.credit.max_scores
        whole_test = np.ones((len(design.items), 1), bool)
        earned, possible, _ = (
            sums[:, 0] for sums in compute_raw_scores(design, steps, whole_test, context.credit)
        )
        lower, upper = (
            compute_expected_points(design, ability, steps, end, max_scores) for end in (low, high)
        )
        # The range always contains the points earned, which shrinkage can otherwise leave outside it.
        points_low, points_high = np.minimum(lower.round(), earned), upper.round().clip(earned, possible)
    quantiles = _get_ability_quantiles(calibration, theta if context.is_calibration_group else None)
    percentiles = (compute_percentiles(quantiles, values) for values in (theta, low, high))
    return AbilityColumns(theta, standard_error, points_low, points_high, *percentiles)._asdict()


def _estimate_with_blanks(
    calibration: Calibration, responses: ResponseMatrix, blanks: Booleans | None, threads: int
) -> tuple[SkillEstimates, StudentPosterior]:
    """Estimates that hold with blanks as wrong and as not presented, and the posterior of the former."""
    if blanks is None or not len(rows := _find_rows_with_blanks(blanks)):
        return estimate_skills(calibration, responses, threads)
    responses = discard_blank_times(responses, blanks)
    estimates, posterior = estimate_skills(calibration, responses, threads)
    design, selected = calibration.design, responses.select(rows)
    answered = ResponseMatrix(omit_blanks(design, selected.steps, blanks[rows]), selected.seconds)
    as_omitted = estimate_skills(calibration, answered, threads)[0]
    blank_only = find_blank_only_losses(design, selected.steps, blanks[rows])
    return reconcile_estimates(estimates, rows, as_omitted, blank_only), posterior


def _find_rows_with_blanks(blanks: Booleans) -> Integers:
    return np.flatnonzero(blanks.any(axis=1))


def _get_ability_quantiles(calibration: Calibration, group_theta: Floats | None) -> Floats:
    """A version 1 calibration stores none: they are those of `group_theta`, or else of a simulated group."""
    if calibration.ability_quantiles is not None:
        return calibration.ability_quantiles
    if group_theta is None:
        steps = simulate_population(calibration.model, calibration.draws).answers.steps
        group_theta = estimate_ability(calibration.ability, steps)[0]
    return np.quantile(group_theta, _QUANTILE_LEVELS)
