"""A collective's times against size, with the latency-bandwidth fit at each size of job."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from .._scaling.fit import Fit
from . import scaling_axes as shared
from .curves import label_sizes
from .style import COLOURS, MARKERS, styled

LEAST_MISFIT_SHOWN = 0.05


def draw_fit(panels: Sequence[Axes], fit: Fit, number: int) -> None:
    times, rates, misses = panels
    colour, size = COLOURS[number], fit.size_bytes
    for line in fit.pieces or [fit.whole]:
        x = np.geomspace(line.least_bytes, line.most_bytes, 60)
        times.plot(x, line.time_s(x), c=colour, lw=1)
        rates.plot(x, fit.bus_factor * x / line.time_s(x), c=colour, lw=1)
    for axes, values, width in (
        (times, fit.time_s, 0),
        (rates, fit.bus_factor * size / fit.time_s, 0),
        (misses, fit.whole.time_s(size) / fit.time_s - 1, 0.7),
    ):
        axes.plot(size, values, c=colour, marker=MARKERS[number], markersize=3, lw=width)


@styled()
def plot(fits: Sequence[Fit]) -> Figure:
    """Of at most MOST_CURVES, all of one sweep."""
    figure, panels = shared.new_panels(3)
    times, rates, misses = panels
    for number, fit in enumerate(fits):
        draw_fit(panels, fit, number)
    size_bytes = np.concatenate([fit.size_bytes for fit in fits])
    for axes in panels:
        # A share that was rounded down is just short of the tick that it belongs at.
        label_sizes(axes, [1.03 * size_bytes.min(), size_bytes.max()])
        axes.set_xticks(axes.get_xticks()[:: 1 + (len(axes.get_xticks()) > 6)])
    time_s = np.concatenate([fit.time_s for fit in fits])
    shared.label_values(times, time_s.min(), time_s.max(), "s", "time of an iteration")
    most = rates.get_ylim()[1] / 1.05
    shared.label_values(rates, most, most, "B/s", "bus bandwidth")
    reach = 1.1 * max(LEAST_MISFIT_SHOWN, *(fit.whole.worst_misfit for fit in fits))
    misses.axhline(0, **shared.IDEAL)
    misses.set(ylim=(max(-reach, -1), reach), ylabel="error of a single line")
    misses.yaxis.set_major_formatter(
        FuncFormatter(lambda v, _: f"{v:+.0%}" if abs(v) > 1e-9 else "0")
    )
    shared.Legend([str(fit.point) for fit in fits]).draw(figure)
    return figure
