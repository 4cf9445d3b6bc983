"""Charts of the evidence. A point that is based on fewer than `min_group` students is never drawn."""

import numpy as np
from markupsafe import Markup

from masterymap.reporting.charts import ChartSeries, render_legend, render_plot
from masterymap.reporting.technical.svg import CHARACTER_WIDTH, draw_box, draw_text, wrap_svg
from masterymap.schemas.evidence import ItemCurve, PredictiveChecks, TraitStructure

CURVE_LEGEND = render_legend([ChartSeries("Model", (), ()), ChartSeries("Observed", (), (), "dots")])
_CELL_WIDTH, _CELL_HEIGHT = 34, 22
_MAX_SKILL_LENGTH = 32


def plot_item_curve(item: str, curve: ItemCurve, min_group: int) -> Markup:
    """The observed and expected `curve` of the item with the id `item`."""
    shown = np.array(curve.students) >= min_group
    x, expected, observed = np.array([curve.percentile, curve.expected, curve.observed], float)[:, shown]
    return render_plot(
        [ChartSeries("Model", x, expected), ChartSeries("Observed", x, observed, "dots")],
        f"Item {item}: share of points by percentile on the other items, observed and under the model",
        x_range=(0, 100),
        y_range=(0, 1),
        size=(200, 140),
        legend=False,
    )


def plot_score_distribution(predictive: PredictiveChecks, min_group: int) -> Markup:
    """The observed distribution of scores over the replicates' range in `predictive`."""
    percent = {name: 100 * np.array(values) for name, values in predictive.distribution}
    student_counts = np.round(percent["observed"] / 100 * predictive.students)
    model = ChartSeries(
        "Model, with its 90% range",
        percent["score"],
        percent["expected"],
        low=percent["low"],
        high=percent["high"],
    )
    observed = np.where(student_counts >= min_group, percent["observed"], np.nan)
    return render_plot(
        [model, ChartSeries("Observed", percent["score"], observed, "dots")],
        "The distribution of scores, observed and in groups simulated from the model",
        x_label="Score, % of the points possible",
        y_label="% of students",
        x_range=(0, 100),
        y_range=(0, 1.08 * max(percent["high"].max(), percent["observed"].max())),
        size=(480, 260),
    )


def plot_correlations(traits: TraitStructure) -> Markup:
    """The lower triangle of the correlations in `traits`, as a heat map."""
    labels = [f"{skill[:_MAX_SKILL_LENGTH]}  ({number})" for number, skill in enumerate(traits.skills, 1)]
    left, elements = 8 + CHARACTER_WIDTH * max(map(len, labels)), []
    for row, (label, correlations) in enumerate(zip(labels, traits.correlations, strict=True)):
        y = _CELL_HEIGHT * (row + 0.5)
        elements.append(draw_text((left - 6, y), label, "end"))
        for column, correlation in enumerate(correlations[:row]):
            center = left + _CELL_WIDTH * (column + 0.5), y
            elements.append(
                draw_box(center, _CELL_WIDTH - 2, _CELL_HEIGHT - 2, "shade", opacity=0.45 * correlation**3)
            )
            elements.append(draw_text(center, f"{correlation:.2f}"))
        elements.append(draw_text((left + _CELL_WIDTH * (row + 0.5), y), f"({row + 1})"))
    size = left + _CELL_WIDTH * len(labels), _CELL_HEIGHT * len(labels)
    return wrap_svg(
        elements, size, "The correlation of each pair of skills", "small" if len(labels) <= 8 else ""
    )
