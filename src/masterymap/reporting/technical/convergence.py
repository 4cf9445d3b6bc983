"""Trace and rank plots of the parameters that mixed worst."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from markupsafe import Markup

from masterymap.reporting.charts import ChartSeries, render_legend, render_plot

PLOTTED_PARAMETER_COUNT = 4
_MAX_CHAINS = 8
_MAX_TRACE_POINTS = 160
_RANK_BIN_COUNT = 10
_PLOT_SIZE = (480, 170)


class ChainPlots(NamedTuple):
    parameter: str
    trace: Markup
    ranks: Markup
    legend: Markup


def plot_chains(draws: pd.DataFrame, name: str) -> ChainPlots:
    """The plots of the column `name` of `draws`, a table like `draws.parquet`."""
    values = draws.pivot(index="draw", columns="chain", values=name).to_numpy()
    labels = [f"Chain {index + 1}" for index in range(min(values.shape[1], _MAX_CHAINS))]
    shown = np.arange(0, len(values), -(-len(values) // _MAX_TRACE_POINTS))
    traces = [ChartSeries(label, shown + 1, values[shown, chain]) for chain, label in enumerate(labels)]
    ranks = pd.Series(values.ravel()).rank(pct=True).to_numpy().reshape(values.shape)
    edges = np.linspace(0, 1, _RANK_BIN_COUNT + 1)
    shares = [100 * np.histogram(ranks[:, chain], edges)[0] / len(ranks) for chain in range(len(labels))]
    histograms = [
        ChartSeries(label, 100 * edges, np.append(share, share[-1]), "steps")
        for label, share in zip(labels, shares, strict=True)
    ]
    return ChainPlots(
        name,
        render_plot(
            traces, f"Trace of {name} in each chain", x_label="Stored draw", size=_PLOT_SIZE, legend=False
        ),
        render_plot(
            histograms,
            f"Ranks of {name} in each chain",
            x_label="Percentile among all chains' draws",
            y_label="% of the chain",
            x_range=(0, 100),
            y_range=(0, max(20, 1.05 * np.max(shares))),
            size=_PLOT_SIZE,
            legend=False,
        ),
        render_legend(traces),
    )
