"""The result files that the technical report reads."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from masterymap.paths import AssessmentPaths
from masterymap.schemas.clean import CleanSummary
from masterymap.schemas.evidence import Evidence
from masterymap.schemas.fit import FitSummary, read_fit_summary, read_verdict
from masterymap.schemas.scores import ScoreSummary, read_score_summary
from masterymap.storage import read_json, read_prerequisites, read_qmatrix

type Provenance = Mapping[str, Any]
"""Sections of nested settings, by heading."""

AUTO_MODELS = ("fusion", "hoirt")


class WithheldTotals(NamedTuple):
    """The results of all students together from which a small school's or district's could be subtracted."""

    test: bool = False
    """Those of the whole test, or of any skill."""
    items: frozenset[str] = frozenset()
    """Those of these item ids."""


class ParameterEstimate(NamedTuple):
    mean: float
    sd: float


class CandidateRow(NamedTuple):
    name: str
    parameter_count: int
    max_log_likelihood: float
    bic: float
    reported: bool


@dataclass(frozen=True)
class TechnicalInputs:
    paths: AssessmentPaths
    qmatrix: pd.DataFrame
    prerequisites: list[tuple[str, str]]
    qmatrix_summary: Mapping[str, Any]
    records: CleanSummary
    model: str | None
    fits: dict[str, FitSummary]
    """Each model that this run tried to fit, the reported one first."""
    failed: bool
    evidence: Evidence | None
    """None when the gate failed, or when all the students together are too few to show."""
    scores: ScoreSummary | None

    @property
    def fit(self) -> FitSummary | None:
        """The reported model's summary, if it was fitted in this run."""
        summary = self.fits.get(self.model or "")
        return summary if summary and summary["fitted"] else None

    def list_candidates(self) -> list[CandidateRow]:
        """The reported model and those that it was selected from, in ascending order of BIC."""
        if not (fit := self.fit):
            return []
        labels = {"fusion": "full" if fit.get("residual_kept") else "reduced", "rrum": "reduced"}
        reported = labels.get(fit["model"], fit["model"])
        rows = [
            CandidateRow(
                name, entry["n_parameters"], entry["max_log_likelihood"], entry["bic"], name == reported
            )
            for name, entry in fit["candidates"].items()
        ]
        bic, log_likelihood = fit["bic"], fit["max_log_likelihood"]
        if bic is not None and log_likelihood is not None and reported not in fit["candidates"]:
            # A fluency model's BIC counts only the parameters that the answers depend on.
            parameter_count = round((bic + 2 * log_likelihood) / math.log(fit["students"]))
            rows.append(CandidateRow(reported, parameter_count, log_likelihood, bic, True))
        return sorted(rows, key=lambda row: row.bic)

    def read_parameters(self) -> dict[str, ParameterEstimate]:
        """The reported model's parameters by name, from its fit or its frozen calibration."""
        if self.fit and self.model:
            return index_parameters(pd.read_parquet(self.paths.fit(self.model).parameters))
        if self.evidence and self.evidence.calibrated:
            draws = read_json(self.paths.calibration)["draws"]
            return {
                name: ParameterEstimate(np.mean(values), np.std(values)) for name, values in draws.items()
            }
        return {}


def index_parameters(table: pd.DataFrame) -> dict[str, ParameterEstimate]:
    """The rows of `table`, which is like `parameters.parquet`, by parameter name."""
    return {row.parameter: ParameterEstimate(row.mean, row.sd) for row in table.itertuples()}


def read_technical_inputs(
    paths: AssessmentPaths, provenance: Provenance, failed: bool, min_group: int
) -> TechnicalInputs:
    """With `failed`, the files of the stages after the gate are an earlier run's, and are not read."""
    evidence = None if failed else Evidence.model_validate_json(paths.evidence.read_bytes())
    if evidence is None:
        names = _list_attempted_models(paths, provenance.get("settings", {}))
    else:
        names = [] if evidence.frozen else [evidence.model, *read_verdict(paths.verdict)["converged"]]
    summary_paths = {name: paths.fit(name).summary for name in names}
    fits = {name: read_fit_summary(path) for name, path in summary_paths.items() if path.is_file()}
    if failed:
        fits = dict(sorted(fits.items(), key=lambda entry: not entry[1].get("reported")))
    return TechnicalInputs(
        paths=paths,
        qmatrix=read_qmatrix(paths.qmatrix).loc[pd.read_parquet(paths.items, columns=["item_id"])["item_id"]],
        prerequisites=read_prerequisites(paths.prerequisites),
        qmatrix_summary=read_json(paths.qmatrix_summary),
        records=read_json(paths.clean_summary),
        model=evidence.model if evidence else next(iter(fits), None),
        fits=fits,
        failed=failed,
        evidence=evidence if evidence and evidence.students >= min_group else None,
        scores=None if failed else read_score_summary(paths.score_summary),
    )


def _list_attempted_models(paths: AssessmentPaths, settings: Mapping[str, Any]) -> list[str]:
    if "model" in settings:
        return [
            *(AUTO_MODELS if settings["model"] == "auto" else [settings["model"]]),
            *settings.get("compare", []),
        ]
    return sorted(path.parent.name for path in paths.directory.glob("fit/*/summary.json"))
