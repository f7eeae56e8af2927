"""A scan's pairs as a map, in which a slow node is a cross and a slow link a dot."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from .._results import Array, Case, Rank
from .style import literal, new_figure, styled

MOST_CELLS = 128
MOST_TICKS = 24


@dataclass(frozen=True)
class PairMap:
    by_host: bool
    names: list[str]  # of the first host or rank in each row and column
    sharing: int  # how many have one row
    share: Array  # the slowest pair's rate over the usual for its hops; NaN if none met


def find_map(rows: Sequence[Case], ranks: Sequence[Rank]) -> PairMap:
    """From a case's rows. Hosts are in the order of their switches, so a slow one is a band."""
    hosts = [host for _, host in sorted({(rank.switch, rank.host) for rank in ranks})]
    by_host = len(hosts) > 1
    names = hosts if by_host else [str(rank.rank) for rank in ranks]
    places = {name: place for place, name in enumerate(names)}
    sharing = math.ceil(len(names) / MOST_CELLS)
    cell = np.array([places[r.host if by_host else str(r.rank)] // sharing for r in ranks])
    share = np.full((len(names[::sharing]),) * 2, np.nan)
    for pairs in rows[0].pairs("source", "destination", "hops", "time_s"):
        for row in rows:
            own = pairs[pairs["hops"] == np.nan_to_num(row.metric("hops"), nan=-1)]
            ends = cell[own["source"]], cell[own["destination"]]
            with np.errstate(divide="ignore", invalid="ignore"):
                np.fmin.at(share, ends, row.metric("usual_time_s") / own["time_s"])
    return PairMap(by_host, names[::sharing], sharing, np.fmin(share, share.T))


@styled()
def plot(found: PairMap) -> Figure:
    cells = len(found.names)
    figure = new_figure(min(7.0, 2.4 + 0.2 * cells))
    axes = figure.add_subplot(facecolor="#dedede")
    image = axes.imshow(
        found.share, cmap="Reds_r", vmin=0, vmax=1, aspect="auto", interpolation="nearest"
    )
    axes.grid(False)
    ticks = range(0, cells, math.ceil(cells / MOST_TICKS))
    labels = [literal(found.names[tick], 24) for tick in ticks]
    axes.set_xticks(ticks, labels, rotation=90 if found.by_host else 0)
    axes.set_yticks(ticks, labels)
    axes.set_ylabel("host" if found.by_host else "rank")
    bar = figure.colorbar(image, ax=axes, format=PercentFormatter(1, decimals=0))
    bar.set_label("share of the usual rate")
    return figure
