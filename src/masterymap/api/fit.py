"""`masterymap.fit` and `masterymap.compare`: the stages from fit to evidence, on data frames."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from masterymap.api.export import Export, wrap_frames
from masterymap.api.scoring import score_export
from masterymap.config.evidence import EvidenceSettings
from masterymap.config.fit import MODELS, FitSettings, ScoreSettings
from masterymap.errors import InputError, NotConvergedError
from masterymap.fitting.calibration import Calibration
from masterymap.fitting.estimation import predict_points
from masterymap.fitting.finalization import finalize_calibration
from masterymap.fitting.fitter import ModelFitter
from masterymap.fitting.frames import build_design, build_responses
from masterymap.fitting.results import FitResult
from masterymap.fitting.scorer import estimate_abilities
from masterymap.fitting.verdict import describe_gate_failure
from masterymap.io.subjects import is_reading_subject
from masterymap.models.design import ResponseMatrix
from masterymap.models.registry import get_capabilities, list_fitted_models
from masterymap.numerics.arrays import sample_rows
from masterymap.qmatrix.identification import check_identifiability
from masterymap.schemas.fit import FitSummary
from masterymap.scoring.context import build_scoring_context
from masterymap.text import format_name_list
lazy from masterymap.api.evaluation import Evaluation, build_comparison_table, build_evaluation
lazy from masterymap.api.plots import PlotName, plot_fit
lazy from masterymap.api.profiles import build_profile_table
lazy from masterymap.evidence.comparison import ComparedFit, compare_models
lazy from masterymap.evidence.evaluator import (
    AssessmentEvaluator,
    EvaluationInputs,
    list_dif_variables,
    select_options,
)
lazy from masterymap.evidence.findings import create_generator
lazy from masterymap.reporting.technical.notebook import Figure

type Responses = pd.DataFrame | Export


@dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """A fitted model. `draws`, `parameters` and `summary` are as the files of those names.

    Where a method takes `responses` and `times`, they are as in `masterymap.fit`, for any students. Without
    `times`, students who were fitted keep the times given then.
    """

    draws: pd.DataFrame
    parameters: pd.DataFrame
    summary: FitSummary
    _calibration: Calibration
    _export: Export
    _alternatives: Mapping[str, FitResult]
    """The model that `auto` fitted and did not report."""
    _seed: int
    _threads: int

    def __repr__(self) -> str:
        summary = self.summary
        return f"Fit({summary['model']}, {summary['students']:,} students, converged={summary['converged']})"

    @property
    def calibration(self) -> Calibration:
        """The frozen parameters. `.save(path)` writes the file that a config's `calibration` takes."""
        if not self.summary["converged"]:
            raise NotConvergedError(describe_gate_failure(self.summary))
        return self._calibration

    def score(self, responses: Responses, times: pd.DataFrame | None = None, **settings: Any) -> pd.DataFrame:
        """As `scores/skills.parquet`. `settings` are those of the config's `score` section."""
        export, matrix = self._prepare_responses(responses, times)
        return score_export(self.calibration, export, matrix, self._threads, settings)

    def abilities(self, responses: Responses) -> pd.DataFrame:
        """Each student's `theta`, `theta_se` and ranges, as in `scores/students.parquet`."""
        export, matrix = self._prepare_responses(responses, None)
        context = build_scoring_context(self.calibration.design, export.items, export.blanks, export.credit)
        columns = estimate_abilities(self.calibration, matrix, context)
        return pd.DataFrame({"student_id": export.responses.index.astype(str), **columns})

    def predict(self, responses: Responses, times: pd.DataFrame | None = None) -> pd.DataFrame:
        """A frame like `responses`: each student's expected points on every item, presented or not."""
        export, matrix = self._prepare_responses(responses, times)
        points, frame = predict_points(self.calibration, matrix, self._threads), export.responses
        order = pd.Index(self.calibration.design.items).get_indexer(frame.columns.astype(str))
        return pd.DataFrame(points[:, order], frame.index, frame.columns)

    def profiles(
        self, responses: Responses, times: pd.DataFrame | None = None, min_probability: float = 0
    ) -> pd.DataFrame:
        """`student_id`, `profile` and `probability`, for each attribute profile above `min_probability`.

        A profile has a 0 or 1 for each skill, in the Q-matrix's order. A student's likeliest is first.
        """
        export, matrix = self._prepare_responses(responses, times)
        student_ids = export.responses.index.astype(str)
        return build_profile_table(
            self.calibration, student_ids, matrix, min_probability, self._seed, self._threads
        )

    def evaluate(
        self,
        responses: Responses | None = None,
        groups: pd.DataFrame | pd.Series | None = None,
        rivals: Mapping[str, pd.DataFrame] | None = None,
        **settings: Any,
    ) -> Evaluation:
        """The evidence stage's results, as data frames.

        Args:
            responses: Other students, who are checked as under a frozen calibration. By default, the fitted.
            groups: Indexed by student id, with a column for each DIF variable. By default, an export's.
            rivals: Other Q-matrices for the same items, by name.
            **settings: `students` and `dif_group`, as in the config's `evidence` section.
        """
        calibration, evidence_settings = self.calibration, EvidenceSettings.from_keywords(settings)
        export, matrix = self._prepare_responses(self._export if responses is None else responses, None)
        frozen = not export.responses.equals(self._export.responses)
        student_ids = export.responses.index.astype(str).rename("student_id")
        if not len(student_ids):
            raise InputError("responses has no students to evaluate.")
        options, keys = select_options(export.items, export.options)
        inputs = EvaluationInputs(
            design=calibration.design,
            steps=matrix.steps,
            model=self.summary["model"],
            calibration=calibration,
            selection_reason=None if frozen else self.summary.get("selection_reason"),
            frozen=frozen,
            scores=self.score(export),
            fits={self.summary["model"]: self._to_compared_fit()}
            | {name: ComparedFit(result.summary) for name, result in self._alternatives.items()},
            groups=_select_groups(export, groups, student_ids),
            options=options,
            keys=keys,
            rivals={name: qmatrix.copy for name, qmatrix in _validate_rivals(rivals or {}).items()},
        )
        evaluator = AssessmentEvaluator(inputs, evidence_settings, self._seed, self._threads)
        return build_evaluation(
            evaluator.evaluate(),
            evaluator.person_fit.set_axis(student_ids),
            None if frozen else self.summary,
            export.list_suspect_keys(),
            list(check_identifiability(self._build_qmatrix(), self._export.prerequisites)),
        )

    def plot(self, name: PlotName) -> Figure:
        """The technical page's figure `name`, which a notebook displays."""
        return plot_fit(
            name, self, self._build_qmatrix(), self._export.prerequisites, lambda: self._default_evaluation
        )

    def to_arviz(self) -> dict[str, np.ndarray]:
        """The draws by parameter name, each chains × draws. ArviZ's functions take this mapping."""
        draws, chain_count = self.draws.sort_values(["chain", "draw"]), self.draws["chain"].nunique()
        return {
            name: draws[name].to_numpy().reshape(chain_count, -1) for name in self.parameters["parameter"]
        }

    @cached_property
    def _default_evaluation(self) -> Evaluation:
        return self.evaluate()

    def _prepare_responses(
        self, responses: Responses, times: pd.DataFrame | None
    ) -> tuple[Export, ResponseMatrix]:
        export, fitted_times = wrap_frames(responses, times=times), self._export.times
        matrix = build_responses(self.calibration.design, export.responses, export.times)
        if (
            times is None
            and matrix.seconds is None
            and export.responses.index.astype(str).isin(fitted_times.index.astype(str)).any()
        ):
            matrix = build_responses(self.calibration.design, export.responses, fitted_times)
        return export, matrix

    def _build_qmatrix(self) -> pd.DataFrame:
        design = self._calibration.design
        return pd.DataFrame(design.q, design.items, design.skills)

    def _to_compared_fit(self) -> ComparedFit:
        if not self.summary["converged"]:
            return ComparedFit(self.summary)
        model = self._calibration.model
        return ComparedFit(self.summary, model, self.draws[model.names].to_numpy())


def fit(
    responses: Responses,
    qmatrix: pd.DataFrame | None = None,
    model: str = "auto",
    times: pd.DataFrame | None = None,
    seed: int = 1,
    threads: int = 1,
    prerequisites: Iterable[tuple[str, str]] = (),
    cut: float | Literal["meets"] | None = None,
    **fit_settings: Any,
) -> Fit:
    """Fit `model` through the convergence gate.

    A fit that fails the gate is returned, with a warning, so that it can be studied. It scores nobody.

    Args:
        responses: Points, indexed by student id with a column per item, and empty where not presented. Or an
            `Export`, which also supplies the next three tables, and the items' maximum points.
        qmatrix: Indexed by item id, with a 0/1 column per skill.
        model: A model's name. `auto` reports `fusion` or `hoirt`, whichever explains the answers better.
        times: Seconds, shaped like `responses`.
        seed: Determines the draws.
        threads: The number of threads, which never changes a result.
        prerequisites: Pairs of skills, (before, after).
        cut: The expected share that defines mastery of a continuous skill, as under `score` in the config.
        **fit_settings: Those of the config's `fit` section.

    Raises:
        InputError: If an argument is invalid.
    """
    if model not in (names := ("auto", *MODELS)):
        raise InputError(f"there is no model {model!r}. Choose from {format_name_list(names, len(names))}.")
    if qmatrix is None and not isinstance(responses, Export):
        raise InputError("qmatrix is required, unless responses comes from masterymap.read_export.")
    settings, cut = FitSettings.from_keywords(fit_settings), ScoreSettings.from_keywords({"cut": cut}).cut
    export = wrap_frames(responses, qmatrix, times, prerequisites)
    points = export.items["points"].to_dict() if "points" in export.items else None
    weights = get_capabilities(list_fitted_models(model)[0]).uses_qmatrix_weights
    design = build_design(export.responses, export.qmatrix, points, export.prerequisites, weights)
    matrix = build_responses(design, export.responses, export.times)
    answered = np.flatnonzero((matrix.steps >= 0).any(axis=1))
    if len(answered) < 2:
        raise InputError("responses needs at least two students with an answer.")
    if len(answered) < settings.min_students:
        warnings.warn(f"With only {len(answered)} students, this fit leans on its priors.", stacklevel=2)
    results = ModelFitter(design, matrix.select(answered), settings, seed, threads).fit_models(model)
    draws, parameters, summary, calibration = results.pop(next(iter(results)))
    assert calibration is not None
    if summary["converged"]:
        calibration = finalize_calibration(
            calibration,
            cut,
            matrix.steps,
            export.students,
            export.items,
            False,
            is_reading_subject(export.subject),
        )
    else:
        warnings.warn(describe_gate_failure(summary), stacklevel=2)
    return Fit(draws, parameters, summary, calibration, export, results, seed, threads)


def compare(*fits: Fit, **named_fits: Fit) -> pd.DataFrame:
    """BIC, DIC and PSIS-LOO of fits to the same responses, a row for each, in the order given.

    Args:
        *fits: Labeled by their models' names.
        **named_fits: Labeled by their keywords, such as for two Q-matrices under one model.

    Raises:
        InputError: If there are no fits, two have one label, or their responses differ.
    """
    if not (fits or named_fits) or not all(isinstance(entry, Fit) for entry in (*fits, *named_fits.values())):
        raise InputError("compare takes one or more results of masterymap.fit.")
    by_label = {entry.summary["model"]: entry for entry in fits} | named_fits
    if len(by_label) < len(fits) + len(named_fits):
        raise InputError("two fits have the same model. Name them, as in compare(expert=a, blueprint=b).")
    first, *others = by_label.values()
    design = first._calibration.design
    steps = build_responses(design, first._export.responses).steps
    for other in others:
        other_design = other._calibration.design
        if other_design.steps != design.steps or not np.array_equal(
            build_responses(other_design, other._export.responses).steps, steps
        ):
            raise InputError("the fits have different responses. Fit each to the same rows and columns.")
    rows = sample_rows(len(steps), EvidenceSettings().students, create_generator(first._seed, "sample"))
    compared = {label: entry._to_compared_fit() for label, entry in by_label.items()}
    with threadpool_limits(1):
        rng = create_generator(first._seed, "comparison")
        return build_comparison_table(compare_models(compared, steps[rows], first.summary["students"], rng))


def _select_groups(
    export: Export, groups: pd.DataFrame | pd.Series | None, student_ids: pd.Index
) -> pd.DataFrame:
    """The rows `student_ids` of `groups` or, by default, the DIF variables of `export`."""
    if groups is None:
        return export.students[
            list_dif_variables(export.students, export.summary["groups"] if export.summary else [])
        ]
    if not isinstance(groups, pd.DataFrame | pd.Series):
        raise InputError("groups must be a pandas data frame or series, with the student ids as its index.")
    frame = pd.DataFrame(groups).rename(index=str, columns=str)
    if frame.index.has_duplicates or not student_ids.isin(frame.index).any():
        raise InputError("groups must be indexed by the student ids of responses, each at most once.")
    return frame.reindex(student_ids)


def _validate_rivals(rivals: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    if not all(isinstance(qmatrix, pd.DataFrame) for qmatrix in rivals.values()):
        raise InputError("each of rivals must be a pandas data frame, like qmatrix.")
    return {str(name): qmatrix.rename(index=str, columns=str) for name, qmatrix in rivals.items()}
