"""Figures as the page holds them."""

from __future__ import annotations

import base64
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from .._plots import ranks
from .._plots.chart import Chart
from .._plots.style import WIDTH_INCHES, svg
from .._results import Run
from .grid import Grid, make_grid

MOST_SLOW_RANKS = 5


@dataclass(frozen=True)
class Picture:
    title: str
    detail: str
    caption: str
    uri: str
    width: float  # a share of the page's, so that text is one size in all figures


def uri_of(figure: Figure) -> str:
    """Inline, the figures would share their ids and style sheets with the page."""
    return "data:image/svg+xml;base64," + base64.b64encode(svg(figure).encode()).decode()


def picture_of(chart: Chart) -> Picture:
    figure = chart.draw()
    width = min(1.0, figure.get_figwidth() / WIDTH_INCHES)
    return Picture(chart.title, chart.detail, chart.caption, uri_of(figure), width)


def slow_ranks(run: Run) -> Grid:
    """Names the ranks that a crowded heat map cannot: each once, with the case it was worst in."""
    spreads = ranks.find_spreads(run)
    if not spreads:
        return make_grid([])
    excess = np.nan_to_num([spread.excess for spread in spreads])
    slowest = np.argsort(-excess.max(axis=0), kind="stable")[:MOST_SLOW_RANKS]
    rows = [
        {
            "rank": str(rank),
            "host": run.launch.ranks[rank].host,
            "over the median": f"{excess[row, rank]:+.1%}",
            "case": str(spreads[row].case.case),
            "workload": spreads[row].name,
        }
        for rank, row in zip(slowest, excess[:, slowest].argmax(axis=0))
        if excess[row, rank] > 0
    ]
    return make_grid(rows, numeric=("over the median",))
