"""Small charts as inline markup. Series differ in dash or shape as well as in color."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from markupsafe import Markup, escape

_STYLE_COUNT = 8  # .s0 to .s7 in staff.css


@dataclass(frozen=True)
class ChartSeries:
    """Points that are not finite are left out. `low` and `high` draw a band around them."""

    name: str
    x: Iterable[float]
    y: Iterable[float]
    mark: Literal["line", "dots", "steps"] = "line"
    low: Iterable[float] | None = None
    high: Iterable[float] | None = None
    style: int | None = None
    """Which color and dash to use, where it should stay the same from chart to chart."""


@dataclass(frozen=True)
class _ChartAxis:
    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = min(max((value - self.low) / (self.high - self.low), 0), 1)
        return round(self.start + share * (self.end - self.start), 1)

    def list_ticks(self) -> list[float]:
        approximate_step = (self.high - self.low) / max(2, min(6, abs(self.end - self.start) / 45))
        power = 10 ** math.floor(math.log10(approximate_step))
        step = next(m * power for m in (1, 2, 5, 10) if m * power >= approximate_step * 0.8)
        first, last = math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9)
        return [index * step for index in range(first, last + 1)]


def render_plot(
    series: Sequence[ChartSeries],
    label: str,
    *,
    x_label: str = "",
    y_label: str = "",
    x_range: tuple[float, float] | None = None,
    y_range: tuple[float, float] | None = None,
    size: tuple[int, int] = (420, 260),
    legend: bool = True,
) -> Markup:
    """Return an SVG chart with axes.

    Args:
        series: What to draw.
        label: What the chart shows, for readers who cannot see it.
        x_label: The horizontal axis's title.
        y_label: The vertical axis's title.
        x_range: The horizontal axis's ends, by default those of the data.
        y_range: The same for the vertical axis.
        size: The width and height in pixels.
        legend: Add a legend where there are several series.
    """
    width, height = size
    lines = [_select_finite_points(one.x, one.y) for one in series]
    bands = [_build_band_polygon(one) for one in series]
    points = [point for part in lines + bands for point in part]
    x_axis = _ChartAxis(
        *(x_range or _compute_axis_range([x for x, _ in points])), 54 if y_label else 40, width - 14
    )
    y_axis = _ChartAxis(
        *(y_range or _compute_axis_range([y for _, y in points])), height - (38 if x_label else 22), 10
    )
    parts = list(_render_axes(x_axis, y_axis, x_label, y_label))
    for index, (one, line, band) in enumerate(zip(series, lines, bands, strict=True)):
        style = _get_style_class(one, index)
        if band:
            parts.append(
                f'<path class="band {style}" d="{_format_svg_path(band, "line", x_axis, y_axis)}Z"/>'
            )
        parts.append(
            f'<path class="{one.mark} {style}" d="{_format_svg_path(line, one.mark, x_axis, y_axis)}"/>'
        )
    chart = Markup('<svg class="plot" role="img" aria-label="{}" viewBox="0 0 {} {}" width="{}">{}</svg>')
    markup = chart.format(label, width, height, width, Markup("".join(parts)))
    return markup + render_legend(series) if legend and len(series) > 1 else markup


def render_legend(series: Sequence[ChartSeries]) -> Markup:
    """The legend of `render_plot`, for a row of charts that share one."""
    entry = Markup('<li><svg aria-hidden="true" width="30" height="10"><path class="{} {}" d="{}"/></svg>{}')
    entries = (
        entry.format(
            one.mark, _get_style_class(one, index), "M15 5h0" if one.mark == "dots" else "M0 5h30", one.name
        )
        for index, one in enumerate(series)
    )
    return Markup('<ul class="key">{}</ul>').format(Markup().join(entries))


def render_interval(value: float, low: float, high: float, reference: float | None = None) -> Markup:
    """A dot on its range, on a scale from 0 to 1, with a tick at `reference`. Print the figures beside it."""
    return Markup(format_interval(value, low, high, reference))


def format_interval(value: float, low: float, high: float, reference: float | None = None) -> str:
    """Return the markup of `render_interval` as a plain string."""
    tick = "" if reference is None else f";--r:{100 * reference:.0f}"
    return (
        f'<i class="range" style="--p:{100 * value:.0f};--a:{100 * low:.0f};--b:{100 * high:.0f}{tick}"></i>'
    )


def render_bar(share: float) -> Markup:
    """A bar filled to `share`. Print the figure beside it."""
    return Markup(f'<i class="bar" style="--p:{100 * share:.0f}"></i>')


def _get_style_class(series: ChartSeries, index: int) -> str:
    return f"s{(index if series.style is None else series.style) % _STYLE_COUNT}"


def _select_finite_points(xs: Iterable[float], ys: Iterable[float]) -> list[tuple[float, float]]:
    pairs = zip(xs, ys, strict=True)
    return [(float(x), float(y)) for x, y in pairs if y is not None and math.isfinite(x + y)]


def _build_band_polygon(series: ChartSeries) -> list[tuple[float, float]]:
    if series.low is None or series.high is None:
        return []
    return _select_finite_points(series.x, series.low) + _select_finite_points(series.x, series.high)[::-1]


def _compute_axis_range(values: list[float]) -> tuple[float, float]:
    low, high = min(values, default=0), max(values, default=1)
    margin = 0.04 * (high - low) if high - low > 1e-9 * max(1, abs(high)) else 0.5
    return low - margin, high + margin


def _format_svg_path(
    points: list[tuple[float, float]], mark: str, x_axis: _ChartAxis, y_axis: _ChartAxis
) -> str:
    segment_format = {"line": "L{:g} {:g}", "steps": "H{:g}V{:g}", "dots": "M{:g} {:g}h0"}[mark]
    return "".join(
        (segment_format if index else "M{:g} {:g}h0").format(x_axis(x), y_axis(y))
        for index, (x, y) in enumerate(points)
    )


def _render_axes(x_axis: _ChartAxis, y_axis: _ChartAxis, x_label: str, y_label: str) -> Iterator[str]:
    for tick in y_axis.list_ticks():
        yield f'<path class="rule" d="M{x_axis.start} {y_axis(tick):g}H{x_axis.end}"/>'
        yield f'<text x="{x_axis.start - 6}" y="{y_axis(tick) + 4:g}" text-anchor="end">{tick:z,g}</text>'
    for tick in x_axis.list_ticks():
        yield f'<text x="{x_axis(tick):g}" y="{y_axis.start + 16}">{tick:z,g}</text>'
    if x_label:
        middle = (x_axis.start + x_axis.end) / 2
        yield f'<text x="{middle:g}" y="{y_axis.start + 33}">{escape(x_label)}</text>'
    if y_label:
        middle = (y_axis.start + y_axis.end) / 2
        yield f'<text transform="rotate(-90)" x="{-middle:g}" y="12">{escape(y_label)}</text>'
