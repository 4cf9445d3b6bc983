"""`Fit.plot`: the technical page's figures, for a notebook."""

from collections.abc import Callable
from typing import Literal, get_args

import pandas as pd

from masterymap.api.evaluation import Evaluation
from masterymap.config.report import ReportSettings
from masterymap.errors import InputError
from masterymap.reporting.technical.convergence import PLOTTED_PARAMETER_COUNT, plot_chains
from masterymap.reporting.technical.flags import collect_item_flags
from masterymap.reporting.technical.inputs import index_parameters
from masterymap.reporting.technical.items import build_item_rows
from masterymap.reporting.technical.notebook import Figure, render_figure
from masterymap.schemas.evidence import SkippedCheck
from masterymap.text import format_name_list
lazy from masterymap.api.fit import Fit

type PlotName = Literal["chains", "qmatrix", "items", "scores", "correlations", "rule_space"]

_FINDINGS = {
    "items": "item_fit",
    "scores": "predictive",
    "correlations": "traits",
    "rule_space": "rule_space",
}
"""The field of `Evidence` that each figure shows."""


def plot_fit(
    name: PlotName,
    fit: Fit,
    qmatrix: pd.DataFrame,
    prerequisites: list[tuple[str, str]],
    evaluate: Callable[[], Evaluation],
) -> Figure:
    """The figure `name` of `fit`, which has `qmatrix` and `prerequisites`. `evaluate` is called lazily."""
    if name not in (names := get_args(PlotName.__value__)):
        raise InputError(f"there is no plot {name!r}. Choose from {format_name_list(names)}.")
    if name == "qmatrix":
        return render_figure(name, qmatrix=qmatrix, prerequisites=prerequisites)
    if name == "chains":
        worst = fit.summary["worst"][:PLOTTED_PARAMETER_COUNT]
        return render_figure(
            name, chains=[plot_chains(fit.draws, entry["parameter"]) for entry in worst], worst=worst
        )
    evidence = evaluate().evidence
    if isinstance(finding := getattr(evidence, _FINDINGS[name]), SkippedCheck):
        raise InputError(f"this fit has no plot {name!r}. {finding.reason}")
    if name == "items":
        flagged, min_group = collect_item_flags(evidence, []), ReportSettings().min_group
        return render_figure(
            name,
            item_rows=build_item_rows(
                qmatrix, index_parameters(fit.parameters), evidence, flagged, min_group
            ),
        )
    return render_figure(name, finding=finding, qmatrix=qmatrix)
