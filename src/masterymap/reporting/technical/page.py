"""Renders the technical report."""

from collections.abc import Iterator
from itertools import compress
from typing import Any

import pandas as pd
from jinja2 import Environment

from masterymap.config.report import ReportSettings
from masterymap.paths import AssessmentPaths
from masterymap.reporting.environment import MISSING_TEXT, build_environment
from masterymap.reporting.technical import figures, parameters
from masterymap.reporting.technical.convergence import PLOTTED_PARAMETER_COUNT, ChainPlots, plot_chains
from masterymap.reporting.technical.flags import collect_item_flags
from masterymap.reporting.technical.influence import draw_influence_diagram
from masterymap.reporting.technical.inputs import (
    Provenance,
    TechnicalInputs,
    WithheldTotals,
    read_technical_inputs,
)
from masterymap.reporting.technical.items import build_distractor_tables, build_item_rows
from masterymap.reporting.technical.states import build_rule_space_figures
from masterymap.reporting.technical.summary import summarize_evidence, summarize_failed_gate
from masterymap.text import format_name_list
lazy from masterymap.reporting.site import AssessmentSite


def render_technical(
    paths: AssessmentPaths,
    title: str,
    settings: ReportSettings,
    provenance: Provenance,
    failed: bool = False,
    withheld: WithheldTotals | None = None,
) -> str:
    """One self-contained page that names no student.

    Args:
        paths: The assessment's result files.
        title: The assessment's title.
        settings: The config's `report` section.
        provenance: The settings and versions to list.
        failed: Whether the gate failed, so that only the fits are shown.
        withheld: The results of all students together that the other pages suppress. By default none.
    """
    withheld = withheld or WithheldTotals()
    inputs = read_technical_inputs(paths, provenance, failed, settings.min_group)
    evidence, estimates = inputs.evidence, inputs.read_parameters()
    flagged = collect_item_flags(evidence, [flag["item_id"] for flag in inputs.records["key_flags"]])
    unidentified = [
        skill for skill, entry in inputs.qmatrix_summary["skills"].items() if not entry["identified"]
    ]
    template = build_technical_environment(settings).get_template("technical/page.html")
    return template.render(
        title=title,
        calibration_id=inputs.scores.calibration_id if inputs.scores else None,
        inputs=inputs,
        evidence=evidence,
        fit=inputs.fit,
        summary=summarize_failed_gate(inputs.fit)
        if failed
        else summarize_evidence(evidence, inputs.fit, flagged, unidentified, withheld.test),
        chains=_plot_worst_chains(inputs),
        population=parameters.select_population_parameters(estimates),
        population_definitions=parameters.define_population_parameters(estimates),
        item_definitions=parameters.define_item_parameters(estimates),
        item_rows=build_item_rows(
            inputs.qmatrix, estimates, evidence, flagged, settings.min_group, withheld.items
        ),
        withheld=withheld,
        provenance={heading: list(_flatten_settings(section)) for heading, section in provenance.items()},
    )


def find_withheld_totals(site: AssessmentSite) -> WithheldTotals:
    """The figures of all students together that the pages of `site` suppress."""
    items = compress(site.results.items.index, site.items.find_withheld_totals())
    return WithheldTotals(any(site.points.find_withheld_totals()), frozenset(items))


def build_technical_environment(settings: ReportSettings) -> Environment:
    """The template environment for `settings`, with the technical report's filters and figures."""
    environment = build_environment(settings)
    environment.filters.update(p_value=format_p_value, name_list=format_name_list)
    environment.globals.update(
        missing=MISSING_TEXT,
        min_group=settings.min_group,
        curve_legend=figures.CURVE_LEGEND,
        plot_score_distribution=figures.plot_score_distribution,
        plot_correlations=figures.plot_correlations,
        draw_influence_diagram=draw_influence_diagram,
        build_distractor_tables=build_distractor_tables,
        build_rule_space_figures=build_rule_space_figures,
    )
    return environment


def format_p_value(p: float | None) -> str:
    return MISSING_TEXT if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}"


def _plot_worst_chains(inputs: TechnicalInputs) -> list[ChainPlots]:
    if inputs.fit is None or inputs.model is None:
        return []
    names = [entry["parameter"] for entry in inputs.fit["worst"]][:PLOTTED_PARAMETER_COUNT]
    draws = pd.read_parquet(inputs.paths.fit(inputs.model).draws, columns=["chain", "draw", *names])
    return [plot_chains(draws, name) for name in names]


def _flatten_settings(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Nested settings as pairs of a dotted name and a value, spelled as in the config."""
    if isinstance(value, dict) and value:
        for key, nested in value.items():
            yield from _flatten_settings(nested, f"{name}.{key}" if name else str(key))
    else:
        yield name, _format_setting(value)


def _format_setting(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_format_setting, value)) or "none"
    return str(value).lower() if isinstance(value, bool) else "none" if value in (None, {}) else str(value)
