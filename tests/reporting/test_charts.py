import math
from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

from masterymap.reporting.charts import ChartSeries, render_plot


def test_a_line_runs_from_corner_to_corner_and_skips_what_is_missing():
    chart = render_plot(
        [ChartSeries("a", [0, 0.5, 1], [0, math.nan, 1])], "rise", x_range=(0, 1), y_range=(0, 1)
    )
    assert 'd="M40 238h0L406 10"' in chart


def test_names_stay_text():
    chart = render_plot(
        [ChartSeries("<b>", [0], [0]), ChartSeries("c", [1], [1])], '"><b>', x_label="<b>", y_label="<b>"
    )
    assert "<b>" not in chart


@given(st.lists(st.floats(-1e9, 1e9) | st.just(math.nan), max_size=6))
def test_any_values_give_a_well_formed_chart_with_ticks(values):
    chart = ElementTree.fromstring(render_plot([ChartSeries("a", range(len(values)), values)], "any"))
    assert len(chart.findall("text")) >= 2
    assert "nan" not in chart.findall("path")[-1].get("d")
