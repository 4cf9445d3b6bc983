"""Runs every check on one assessment. The evidence stage and `Fit.evaluate` both call it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from masterymap import progress
from masterymap.config.evidence import EvidenceSettings
from masterymap.config.fit import MIN_STUDENTS
from masterymap.evidence.accuracy import compute_profile_accuracy, compute_skill_accuracy
from masterymap.evidence.checks import ModelChecks
from masterymap.evidence.comparison import ComparedFit, compare_models
from masterymap.evidence.dif import detect_dif
from masterymap.evidence.discrete_checks import DiscreteChecks
from masterymap.evidence.distractors import analyze_distractors
from masterymap.evidence.findings import NotComputableError, create_generator, run_check
from masterymap.evidence.item_fit import describe_items
from masterymap.evidence.rivals import compare_qmatrices
from masterymap.evidence.subscores import compute_subscore_value
from masterymap.evidence.trait_checks import TraitChecks
from masterymap.fitting.calibration import Calibration
from masterymap.models.design import AssessmentDesign
from masterymap.models.registry import get_capabilities
from masterymap.numerics.arrays import Points, sample_rows
from masterymap.schemas.evidence import (
    ClassificationAccuracy,
    ClassificationConsistency,
    DifAnalysis,
    Evidence,
    Finding,
    ModelComparison,
    PersonFitSummary,
    RivalComparison,
    SkillEvidence,
    SubscoreAnalysis,
)

_DIF_SAMPLE_FACTOR = 5
"""DIF tests are cheap and small groups need students, so they take this many times the usual sample."""


@dataclass(frozen=True, kw_only=True)
class EvaluationInputs:
    design: AssessmentDesign
    steps: Points
    """All students × steps."""
    model: str
    calibration: Calibration | None
    reason: str | None = None
    """Why `calibration` is None."""
    selection_reason: str | None = None
    frozen: bool = False
    """Whether `calibration` was fitted to other students."""
    scores: pd.DataFrame
    """The columns `p_mastery` and `status` of `scores/skills.parquet`."""
    fits: Mapping[str, ComparedFit] = field(default_factory=dict)
    """The reported model is first."""
    groups: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The rows of `steps`, with a column for each DIF variable."""
    options: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The rows of `steps`, with a column for each multiple-choice item."""
    keys: Mapping[str, str] = field(default_factory=dict)
    rivals: Mapping[str, Callable[[], pd.DataFrame]] = field(default_factory=dict)
    """Functions that read the rival Q-matrices, by name."""


def create_model_checks(
    calibration: Calibration, points: Points, frozen: bool = False, seed: int = 1, threads: int = 1
) -> ModelChecks:
    """The `ModelChecks` for the kind of skills that `calibration` has, with the same arguments."""
    continuous = get_capabilities(calibration.specification.name).skills == "continuous"
    return (TraitChecks if continuous else DiscreteChecks)(calibration, points, frozen, seed, threads)


def select_options(items: pd.DataFrame, options: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """The multiple-choice columns of `options` and their keys, by `items`, which is indexed by item id."""
    if "multiple_choice" not in items:
        return pd.DataFrame(), {}
    items = items[items["multiple_choice"].fillna(False)]
    keys = items["key"].dropna().to_dict() if "key" in items else {}
    return options[options.columns.intersection(items.index)], keys


def list_dif_variables(students: pd.DataFrame, groups: list[str]) -> list[str]:
    """`groups`, and `language` if `students` pools forms in several languages."""
    pooled = "language" in students and students["language"].nunique() > 1
    return list(dict.fromkeys([*groups, *["language"] * pooled]))


class AssessmentEvaluator:
    def __init__(self, inputs: EvaluationInputs, settings: EvidenceSettings, seed: int, threads: int) -> None:
        self._inputs, self._settings, self._seed, self._threads = inputs, settings, seed, threads
        self._rows = sample_rows(len(inputs.steps), settings.students, create_generator(seed, "sample"))
        self._points = inputs.design.compute_points_earned(inputs.steps[self._rows])
        unflagged = {"unusual": False, "guessing": False, "erratic": False, "lz": np.nan}
        self.person_fit = pd.DataFrame(unflagged, index=range(len(inputs.steps)))
        """A row for each student. `evaluate` fills it, if there is a calibration."""

    def evaluate(self) -> Evidence:
        inputs, findings, checks = self._inputs, {}, self._list_checks()
        # A sum that BLAS splits among threads would differ in its last digits with their number.
        with threadpool_limits(1):
            for done_count, (name, check) in enumerate(checks.items(), 1):
                findings[name] = run_check(check)
                progress.report_progress("Checking the model", done_count, len(checks))
        by_skill = [
            finding.skills
            for finding in findings.values()
            if isinstance(finding, ClassificationAccuracy | ClassificationConsistency | SubscoreAnalysis)
        ]
        calibration = inputs.calibration
        capabilities = get_capabilities(inputs.model) if calibration else None
        return Evidence(
            calibrated=calibration is not None,
            reason=inputs.reason,
            model=inputs.model,
            selection_reason=inputs.selection_reason,
            continuous=capabilities is not None and capabilities.skills == "continuous",
            uses_times=capabilities is not None and capabilities.uses_times,
            frozen=inputs.frozen,
            calibration_id=calibration and calibration.id,
            skills_add_value=calibration is not None and calibration.skills_add_value,
            students=len(inputs.steps),
            sample=len(self._points),
            skills={
                skill: SkillEvidence(
                    **{key: value for table in by_skill for key, value in table.get(skill, ())}
                )
                for skill in inputs.design.skills
            },
            **findings,
        )

    def _list_checks(self) -> dict[str, Callable[[], Finding]]:
        """By field name of `Evidence`. Each is deferred, so that a missing calibration skips only its own."""
        inputs, design = self._inputs, self._inputs.design
        return {
            "comparison": self._compare_models,
            "rivals": self._compare_rivals,
            "m2": lambda: self._model_checks.compute_m2(),
            "pairs": lambda: self._model_checks.check_pairs(),
            "predictive": lambda: self._model_checks.run_predictive_checks(),
            "traits": lambda: self._model_checks.describe_traits(),
            "accuracy": self._compute_accuracy,
            "patterns": lambda: compute_profile_accuracy(self._model_checks.posterior),
            "consistency": lambda: self._model_checks.compute_consistency(),
            "subscores": lambda: compute_subscore_value(design, self._points),
            "items": lambda: describe_items(design, self._points),
            "item_fit": lambda: self._model_checks.compute_item_fit(),
            "qmatrix": lambda: self._model_checks.validate_qmatrix(),
            "dif": self._detect_dif,
            "distractors": lambda: analyze_distractors(
                design, self._points, _take_rows(inputs.options, self._rows), inputs.keys
            ),
            "student_fit": self._compute_person_fit,
            "rule_space": lambda: self._model_checks.summarize_rule_space(),
        }

    @property
    def _calibration(self) -> Calibration:
        if self._inputs.calibration is None:
            raise NotComputableError("No model was fitted to this test.")
        return self._inputs.calibration

    @cached_property
    def _model_checks(self) -> ModelChecks:
        return create_model_checks(
            self._calibration, self._points, self._inputs.frozen, self._seed, self._threads
        )

    def _compare_models(self) -> ModelComparison:
        inputs, student_count = self._inputs, self._calibration.students
        if inputs.frozen:
            raise NotComputableError("No model was fitted: the scores come from a frozen calibration.")
        rng = create_generator(self._seed, "comparison")
        return compare_models(inputs.fits, inputs.steps[self._rows], student_count, rng)

    def _compare_rivals(self) -> RivalComparison:
        inputs = self._inputs
        if not inputs.rivals:
            return RivalComparison()
        if inputs.frozen and len(inputs.steps) < MIN_STUDENTS:
            raise NotComputableError(f"Fitting a rival Q-matrix takes {MIN_STUDENTS} students.")
        specification, rng = self._calibration.specification, create_generator(self._seed, "rivals")
        return compare_qmatrices(inputs.design, inputs.rivals, specification, inputs.steps[self._rows], rng)

    def _compute_accuracy(self) -> ClassificationAccuracy:
        """Of the scores as published, over every student."""
        skills, scores = self._calibration.design.skills, self._inputs.scores
        columns = scores["p_mastery"], scores["status"] != "not_tested", scores["status"] != "unclear"
        p_mastery, tested, decided = (column.to_numpy().reshape(-1, len(skills)) for column in columns)
        mastered = p_mastery > 0.5
        if get_capabilities(self._inputs.model).classifies_by_rule_space:
            # Rule space's probabilities are approximate, so the DINA model evaluates its classifications.
            rows, p_mastery = (
                self._rows[self._model_checks.posterior_rows],
                self._model_checks.posterior.p_mastery,
            )
            mastered, tested, decided = mastered[rows], tested[rows], decided[rows]
        return ClassificationAccuracy(
            skills={
                skill: compute_skill_accuracy(p_mastery[rows, k], mastered[rows, k], decided[rows, k])
                for k, (skill, rows) in enumerate(zip(skills, tested.T, strict=True))
                if rows.any()
            }
        )

    def _detect_dif(self) -> DifAnalysis:
        inputs, max_students = self._inputs, _DIF_SAMPLE_FACTOR * self._settings.students
        rows = sample_rows(len(inputs.steps), max_students, create_generator(self._seed, "dif"))
        points = inputs.design.compute_points_earned(inputs.steps[rows])
        return detect_dif(inputs.design, points, _take_rows(inputs.groups, rows), self._settings.dif_group)

    def _compute_person_fit(self) -> PersonFitSummary:
        self.person_fit = self._model_checks.compute_person_fit(self._inputs.steps)
        counts, lz = (
            self.person_fit[["unusual", "guessing", "erratic"]].sum().to_dict(),
            self.person_fit["lz"],
        )
        return PersonFitSummary(students=len(lz), lz_mean=lz.mean(), lz_sd=lz.std(), **counts)


def _take_rows(frame: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """A `frame` without columns may have no rows either."""
    return frame if frame.columns.empty else frame.iloc[rows]
