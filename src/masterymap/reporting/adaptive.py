"""The page on adaptive testing: how much shorter the test could have been."""

from dataclasses import replace
from typing import NamedTuple

import pandas as pd
from markupsafe import Markup

from masterymap.config.report import ReportSettings
from masterymap.paths import AssessmentPaths
from masterymap.reporting.charts import ChartSeries, render_legend, render_plot
from masterymap.reporting.environment import build_environment
from masterymap.schemas.cat import CatSummary, read_cat_summary

_MAX_OVERLAID_STRATEGIES = 4
"""With more, each strategy has a row of small charts of its own."""
_BASELINE, _BASELINE_STYLE = "random", 4

_PATTERN_CRITERIA = {
    "kl": "best tells the likeliest skill pattern from all the others",
    "pwkl": "best tells the likeliest skill pattern from its likely rivals",
    "mpwkl": "best tells the likely skill patterns from one another",
    "gdi": "differs most in difficulty among the likely skill patterns",
    "shannon": "is expected to leave the least doubt about the skill pattern",
}
_MARGINAL_CRITERIA = {
    "kl": "tells most about the skills, counting all of them alike",
    "pwkl": "tells most about the skills that are likeliest to be misclassified",
    "gdi": "tells most about the skills whose mastery has the most variance",
    **dict.fromkeys(("shannon", "mpwkl"), "is expected to leave the least doubt about the skills’ statuses"),
}
_SHADOW = "Assembles the whole test that is best for ability, then gives its"
_OTHER_STRATEGIES = {
    "theta": "Gives the item with the most information about ability.",
    "dual": "Gives the item with the best ratio of information on ability to doubt left on the skills.",
    "shadow-theta": f"{_SHADOW} most informative item.",
    "random": "A baseline: items at random.",
    "fixed": "A baseline: items in the order of the test.",
}


class CatMetric(NamedTuple):
    column: str
    name: str
    is_share: bool


SECTIONS = {
    "Ability": (
        CatMetric("theta_correlation", "Ability correlation", False),
        CatMetric("theta_rmse", "Ability RMSE", False),
        CatMetric("theta_bias", "Ability bias", False),
    ),
    "Skills": (
        CatMetric("skill_agreement", "Skill agreement", True),
        CatMetric("pattern_agreement", "Pattern agreement", True),
        CatMetric("status_agreement", "Status agreement", True),
    ),
    "Item use": (CatMetric("max_exposure", "Greatest exposure", True), CatMetric("overlap", "Overlap", True)),
}


_PANEL_COLUMNS = ("theta_correlation", "skill_agreement", "status_agreement", "overlap")


class ChartRow(NamedTuple):
    heading: str
    legend: Markup
    plots: dict[str, Markup]
    """By caption."""


def render_adaptive(paths: AssessmentPaths, title: str, settings: ReportSettings) -> str | None:
    """The page of the assessment `title` at `paths`, styled by `settings`. None if the stage was skipped."""
    summary = read_cat_summary(paths.cat_notes)
    if summary.answer is None:
        return None
    table = pd.read_parquet(paths.cat_summary)
    sections = {name: metrics for name, metrics in SECTIONS.items() if summary.skills or name != "Skills"}
    metrics = [metric for section in sections.values() for metric in section]
    has_panels = len(summary.strategies) > _MAX_OVERLAID_STRATEGIES
    if has_panels:
        shown = [metric for metric in metrics if metric.column in _PANEL_COLUMNS]
        rows = [_build_strategy_row(strategy, shown, table) for strategy in summary.strategies]
    else:
        rows = [_build_section_row(name, section, table) for name, section in sections.items()]
    by_strategy = table.groupby("strategy", sort=False)
    return (
        build_environment(settings)
        .get_template("adaptive.html")
        .render(
            title=title,
            calibration_id=summary.calibration_id,
            summary=summary,
            answer=summary.answer,
            descriptions=_describe_strategies(summary),
            metrics=metrics,
            has_panels=has_panels,
            chart_rows=rows,
            at_answer=table[table["length"] == summary.answer.length].to_dict("records"),
            by_strategy={name: lengths.to_dict("records") for name, lengths in by_strategy},
        )
    )


def _describe_strategies(summary: CatSummary) -> dict[str, str]:
    criteria = _PATTERN_CRITERIA if summary.posterior == "patterns" else _MARGINAL_CRITERIA
    return {
        **_OTHER_STRATEGIES,
        **{f"alpha-{name}": f"Gives the item that {action}." for name, action in criteria.items()},
        **{f"shadow-{name}": f"{_SHADOW} item that {action}." for name, action in criteria.items()},
    }


def _build_section_row(heading: str, metrics: tuple[CatMetric, ...], table: pd.DataFrame) -> ChartRow:
    """A chart for each of `metrics`, with a line for every strategy."""
    strategies = table["strategy"].unique()
    series = {metric: [_build_series(name, table, metric) for name in strategies] for metric in metrics}
    plots = {metric.name: _plot_metric(lines, metric, table, (340, 250)) for metric, lines in series.items()}
    return ChartRow(heading, render_legend(series[metrics[0]]), plots)


def _build_strategy_row(strategy: str, metrics: list[CatMetric], table: pd.DataFrame) -> ChartRow:
    """A chart for each of `metrics`, with the line of `strategy` over that of the baseline."""
    plots, series = {}, []
    for metric in metrics:
        series = [_build_series(strategy, table, metric)]
        if strategy != _BASELINE and (table["strategy"] == _BASELINE).any():
            baseline = _build_series(_BASELINE, table, metric)
            series.append(replace(baseline, low=None, high=None, style=_BASELINE_STYLE))
        plots[metric.name] = _plot_metric(series, metric, table, (250, 170))
    return ChartRow(strategy, render_legend(series), plots)


def _build_series(strategy: str, table: pd.DataFrame, metric: CatMetric) -> ChartSeries:
    rows = table[table["strategy"] == strategy]
    value, low, high = _compute_interval(rows, metric)
    return ChartSeries(strategy, rows["length"], value, "line" if len(rows) > 1 else "dots", low, high)


def _compute_interval(rows: pd.DataFrame, metric: CatMetric) -> tuple[pd.Series, pd.Series, pd.Series]:
    scale = 100 if metric.is_share else 1
    value, error = scale * rows[metric.column], 2 * scale * rows[f"{metric.column}_se"]
    return value, value - error, value + error


def _plot_metric(
    series: list[ChartSeries], metric: CatMetric, table: pd.DataFrame, size: tuple[int, int]
) -> Markup:
    """The axes span every strategy in `table`, so that charts of one metric can be compared."""
    ends = pd.concat(_compute_interval(table, metric)).dropna()
    lower, upper = (ends.min(), ends.max()) if len(ends) else (0, 1)
    if metric.is_share:
        lower, upper = 0 if metric in SECTIONS["Item use"] else max(min(lower, 90), 0), 100
    names = ", ".join(line.name for line in series)
    return render_plot(
        series,
        f"{metric.name} by test length for {names}. The tables below give the figures.",
        x_label="Items",
        y_label="Percent" if metric.is_share else "",
        x_range=(0, max(table["length"].max(), 5)),
        y_range=(lower, max(upper, lower + 0.01)),
        size=size,
        legend=False,
    )
