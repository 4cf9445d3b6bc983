"""A study: every strategy on the same students, and the shortest test that is good enough."""

from dataclasses import dataclass
from itertools import count

import numpy as np
import pandas as pd

from masterymap import progress
from masterymap.cat.administration import Administrator
from masterymap.cat.assembly.constraints import AssemblyConstraints, build_constraints
from masterymap.cat.assembly.integer_program import require_feasible
from masterymap.cat.bank import ItemBank
from masterymap.cat.cohort import Cohort, build_replay_cohort, sample_students, simulate_cohort
from masterymap.cat.errors import CatSkippedError
from masterymap.cat.loop import AdministrationLog
from masterymap.cat.metrics import compute_metrics
from masterymap.cat.posteriors.base import SkillModel
from masterymap.cat.posteriors.patterns import PatternSkillModel
from masterymap.cat.strategies import is_shadow_strategy, needs_skills
from masterymap.cat.summary import list_cautions, select_recommendation
from masterymap.config.cat import MAX_LENGTH, CatSettings
from masterymap.config.fit import ScoreSettings
from masterymap.errors import InputError
from masterymap.models.design import ResponseMatrix
from masterymap.numerics.jit import map_in_threads
from masterymap.schemas.cat import CatSummary

STEP_COLUMNS = {
    "strategy": "str", "student_id": "str", "step": "int16", "item_id": "str", "response": "int8",
    "theta": "float32",
}  # fmt: skip

MAX_STEPS = 20_000_000
"""Strategies × students × length: the rows of the table of steps."""
_DEFAULT_STUDENTS, _MIN_STUDENTS = 2000, 100
# Multiplications for one strategy: what the default number of students aims at, and its limit.
_TARGET_OPERATIONS, _MAX_OPERATIONS = 1e10, 2e10
_APPROXIMATE_TARGET_OPERATIONS = 3e9


@dataclass(frozen=True, eq=False)
class CatStudy:
    metrics: pd.DataFrame
    """A row for each strategy and length."""
    steps: pd.DataFrame
    """A row for each item administered."""
    summary: CatSummary


def run_replay(
    bank: ItemBank,
    ids: pd.Index,
    responses: ResponseMatrix,
    settings: CatSettings,
    seed: int = 1,
    score_settings: ScoreSettings | None = None,
    threads: int = 1,
) -> CatStudy:
    """Administer to a sample of the students `ids` only the items of `bank` that they have `responses` to.

    `seed` draws the sample, `score_settings` defines the statuses, and `threads` strategies run at a time.
    """
    presented = bank.design.find_presented(responses.steps)
    item_counts = presented.sum(axis=1)
    max_count = int(item_counts.max(initial=1))
    length = min(settings.length or MAX_LENGTH, max_count)
    constraints = _build_feasible_constraints(bank, settings, length)
    student_count = _choose_student_count(bank, settings, length, max_count, len(ids))
    sample, left_out = sample_students(presented, constraints, length, student_count, seed)
    points = bank.design.compute_points_earned(responses.steps[sample])
    cohort = build_replay_cohort(bank, list(ids[sample]), points, constraints, score_settings, seed)
    length, full_length = min(length, int(item_counts[sample].max())), float(item_counts[sample].mean())
    summary = CatSummary(ran=True, length=length, full_length=full_length, left_out=left_out)
    return _run_study(bank, cohort, settings, constraints, summary, score_settings, threads)


def run_simulation(
    bank: ItemBank,
    generator: SkillModel,
    settings: CatSettings,
    seed: int = 1,
    score_settings: ScoreSettings | None = None,
    threads: int = 1,
    default_length: int = MAX_LENGTH,
) -> CatStudy:
    """Administer `bank` to students of `generator`, such as `bank.skill_model`.

    Tests have `default_length` items unless `settings` has a length. The rest is as in `run_replay`.
    """
    length = min(settings.length or default_length, MAX_LENGTH, len(bank))
    constraints = _build_feasible_constraints(bank, settings, length)
    student_count = _choose_student_count(bank, settings, length, len(bank), None)
    cohort = simulate_cohort(bank, generator, student_count, seed)
    summary = CatSummary(ran=True, length=length, full_length=len(bank))
    return _run_study(bank, cohort, settings, constraints, summary, score_settings, threads)


def resolve_strategies(bank: ItemBank, strategies: tuple[str, ...]) -> list[str]:
    """`strategies`, with those that select for the skills replaced by ability's if `bank` has no skills."""
    if bank.design.skills:
        return list(strategies)
    by_ability = {True: "shadow-theta", False: "theta"}
    replaced = (by_ability[is_shadow_strategy(name)] if needs_skills(name) else name for name in strategies)
    return list(dict.fromkeys(replaced))


def _build_feasible_constraints(bank: ItemBank, settings: CatSettings, length: int) -> AssemblyConstraints:
    constraints = build_constraints(settings, bank.attributes)
    require_feasible(constraints, np.ones(len(bank), dtype=bool), length)
    return constraints


def _choose_student_count(
    bank: ItemBank, settings: CatSettings, length: int, candidate_count: int, real_count: int | None
) -> int:
    limit = MAX_STEPS // (length * len(settings.strategies))
    if settings.students:
        if min(settings.students, real_count or settings.students) > limit:
            raise InputError(
                f"cat: with these strategies and this length, `students` can be at most {limit:,}."
            )
        return settings.students
    operations = length * bank.skill_model.count_operations(candidate_count)
    if operations * _MIN_STUDENTS > _MAX_OPERATIONS:
        raise CatSkippedError(
            f"With {len(bank.design.skills)} skills and tests of {length} items, the study would be slow.",
            "Set `cat.students` to run it anyway, or a shorter `cat.length`.",
        )
    if settings.passages:
        return _MIN_STUDENTS
    is_exact = isinstance(bank.skill_model, PatternSkillModel)
    target = _TARGET_OPERATIONS if is_exact else _APPROXIMATE_TARGET_OPERATIONS
    return int(np.clip(target // operations // 100 * 100, _MIN_STUDENTS, _DEFAULT_STUDENTS))


def _run_study(
    bank: ItemBank,
    cohort: Cohort,
    settings: CatSettings,
    constraints: AssemblyConstraints,
    summary: CatSummary,
    score_settings: ScoreSettings | None,
    threads: int,
) -> CatStudy:
    """Run every strategy, and complete `summary`, which has the lengths."""
    summary.mode, summary.posterior = settings.mode, bank.skill_model.posterior_name
    summary.students, summary.items, summary.skills = len(cohort.ids), len(bank), len(bank.design.skills)
    summary.exposure, summary.stop, summary.agreement = settings.exposure, settings.stop, settings.agreement
    summary.constraints = list(dict.fromkeys(constraints.names))
    summary.strategies = strategies = resolve_strategies(bank, settings.strategies)
    summary.in_halves = settings.length is None and summary.length >= summary.full_length
    finished = count(1)

    def run_strategy(strategy: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        options = (summary.length, score_settings, summary.in_halves)
        log = Administrator(bank, strategy, settings, constraints, *options).administer(cohort.examinees)
        progress.report_progress("adaptive tests", next(finished), len(strategies))
        metrics = compute_metrics(strategy, log, cohort, constraints)
        return metrics, _build_step_table(strategy, log, cohort, bank)

    progress.report_progress("adaptive tests", 0, len(strategies))
    tables = zip(*map_in_threads(run_strategy, strategies, threads), strict=True)
    metrics, steps = (pd.concat(by_strategy, ignore_index=True) for by_strategy in tables)
    summary.answer = select_recommendation(metrics, settings)
    summary.cautions = list_cautions(metrics, settings, summary)
    return CatStudy(metrics, steps, summary)


def _build_step_table(strategy: str, log: AdministrationLog, cohort: Cohort, bank: ItemBank) -> pd.DataFrame:
    student, position = np.nonzero(log.item >= 0)
    columns = (
        pd.array([strategy], dtype="str").take(np.zeros_like(position)),
        pd.array(cohort.ids, dtype="str").take(student),
        position + 1,
        pd.array(bank.design.items, dtype="str").take(log.item[student, position]),
        log.points[student, position],
        log.theta[student, position],
    )
    return pd.DataFrame(dict(zip(STEP_COLUMNS, columns, strict=True))).astype(STEP_COLUMNS)
