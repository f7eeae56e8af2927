"""Time, rate, speed-up and efficiency against the size of the job."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from .._scaling.analysis import Analysis, names_of
from .._scaling.curves import Curve, Measured
from .._scaling.forecast import Forecast
from .._scaling.statistics import Estimate
from .._scaling.tables import predicted_figures
from . import scaling_axes as shared
from .scaling_axes import GREY, IDEAL, Legend, Sizes
from .style import COLOURS, MARKERS, styled

PANELS: dict[str, Callable[[Curve, Measured], Estimate]] = {
    "time": lambda _, each: each.time_s,
    "rate": lambda _, each: each.rate,
    "speed_up": Curve.speed_up,
    "efficiency": Curve.efficiency,
}
MOST_DOTS = 30
DOTS: Any = {"alpha": 0.45, "markersize": 5.5, "markeredgewidth": 0}
EXTRAPOLATED: Any = {"linestyle": ":", "markerfacecolor": "white"}
ABOVE: Any = {"marker": r"$\uparrow$", "linestyle": "", "markersize": 7, "markeredgewidth": 0.3}
TESTED: Any = {"marker": "+", "linestyle": "", "markersize": 9, "markeredgewidth": 1}


@dataclass(frozen=True)
class Panel:
    axes: Axes
    name: str
    sizes: Sizes
    legend: Legend

    def draw_curve(self, curve: Curve, number: int) -> list[Estimate]:
        """Gives what must be within the limits."""

        def figure(each: Measured) -> Estimate:
            return PANELS[self.name](curve, each)

        for each in curve.measured:
            if 1 < len(each.repeats) <= MOST_DOTS:
                dots = [figure(Measured(each.point, [it], [])).value for it in each.repeats]
                x = [self.sizes(each.point)] * len(dots)
                shifted = self.sizes.beside(self.axes, number)
                self.axes.plot(x, dots, ".", c=COLOURS[number], transform=shifted, **DOTS)
        shown = shared.draw_estimates(self.axes, self.sizes, curve, number, figure)
        if self.name == "efficiency" and curve.base:
            # A collective inside one node can be many times the base.
            return [figure(each) for each in (curve.base, *curve.beyond_base)]
        return shown

    def draw_forecast(self, curve: Curve, number: int, forecast: Forecast) -> list[Estimate]:
        if not forecast.predicted or not forecast.test:
            return []
        last, colour = curve.measured[-1], COLOURS[number]
        start = PANELS[self.name](curve, last).value
        ranges = [predicted_figures(curve, it)[self.name] for it in forecast.predicted]
        if not math.isfinite(start):
            return []
        x = [self.sizes(it.point) for it in (forecast.test, *forecast.predicted)]
        values, lows, highs = zip((start,) * 3, *ranges)
        marks = slice(1, None)
        self.axes.plot(x, values, c=colour, marker=MARKERS[number], markevery=marks, **EXTRAPOLATED)
        self.axes.fill_between(x, lows, highs, color=colour, alpha=0.12, lw=0)
        self.legend.explain("extrapolated", marker="o", **EXTRAPOLATED)
        if self.name == "efficiency":
            tested = predicted_figures(curve, forecast.test)[self.name].value
            self.axes.plot(x[0], tested, c=colour, **TESTED)
            self.legend.explain("left-out test", **TESTED)
        return [Estimate(value) for value in values]

    def label_speed_up(self, curves: Sequence[Curve], low: float, high: float) -> None:
        for curve in {it.base.point: it for it in curves if it.base}.values():
            own = [p for p in self.sizes.points if curve.base and p >= curve.base.point]
            layout = curve.settings["ranks_per_node"] or 0
            ends = [p for p in own if not self.sizes.by_nodes or p.ranks_per_node == layout] or own
            ideal = [curve.ideal_speed_up(point) for point in ends]
            self.axes.plot(list(map(self.sizes, ends)), ideal, **IDEAL)
            high = max(high, *ideal)
        self.axes.set_yscale("log", base=2)
        margin = (max(high, 2) / low) ** 0.06
        self.axes.set_ylim(low / margin, max(high, 2) * margin)
        self.axes.yaxis.set_major_locator(LogLocator(base=2, numticks=9))
        self.axes.yaxis.set_major_formatter(FuncFormatter(speed_up_tick))
        self.axes.yaxis.set_minor_locator(NullLocator())
        self.axes.set_ylabel(f"speed-up{against(curves, self.sizes)}")

    def label_efficiency(self, curves: Sequence[Curve], high: float, threshold: float) -> None:
        before = [(n, c, it) for n, c in enumerate(curves) if c.base for it in c.measured]
        high = max([high, *(v for _, c, it in before if (v := c.efficiency(it).value) < 1.6)])
        shared.label_shares(self.axes, high, f"efficiency{against(curves, self.sizes)}")
        self.axes.axhline(threshold, color=GREY, linestyle="-.", linewidth=0.7, zorder=1)
        self.legend.explain(f"threshold, {100 * threshold:g}%", linestyle="-.", linewidth=0.7)
        top = self.axes.get_ylim()[1]
        for number, curve, each in before:
            if curve.efficiency(each).value > top:
                x = self.sizes(each.point)
                self.axes.plot(x, 0.97 * top, c=COLOURS[number], **ABOVE)
                self.legend.explain("above the scale", **ABOVE)

    def label(self, curves: Sequence[Curve], shown: Sequence[Estimate], threshold: float) -> None:
        low, high = shared.limits(shown)
        if self.name == "speed_up":
            self.label_speed_up(curves, low, high)
        elif self.name == "efficiency":
            self.label_efficiency(curves, high, threshold)
        elif self.name == "time":
            mean = "mean " * any(curve.by_mean for curve in curves)
            shared.label_values(self.axes, low, high, "s", f"{mean}time of an iteration")
        else:
            curve = next((it for it in curves if it.measured), curves[0])
            shared.label_values(self.axes, low, high, curve.unit, rate_name(curve))
        self.sizes.label(self.axes)


def speed_up_tick(value: float, _position: int) -> str:
    return f"1/{1 / value:.6g}" if 0 < value < 1 else f"{value:.6g}"


def rate_name(curve: Curve) -> str:
    if curve.unit == "/s":
        return "iterations"
    return "bus bandwidth" if curve.kind == "collective" else "rate per device"


def against(curves: Sequence[Curve], sizes: Sizes) -> str:
    """A figure in a paper may be read without its caption."""
    bases = sorted({sizes(curve.base.point) for curve in curves if curve.base})
    noun = ("node" if sizes.by_nodes else "rank") + "s" * (bases != [1])
    return f" (base: {' or '.join(map(str, bases))} {noun})" if len(bases) in (1, 2) else ""


def default_panels(curves: Sequence[Curve]) -> tuple[str, ...]:
    if not any(curve.base for curve in curves):
        return ("time", "rate")
    shares = all(curve.kind != "collective" for curve in curves)
    return ("time", "speed_up" if shares else "rate", "efficiency")


@styled()
def plot(analysis: Analysis, curves: Sequence[Curve], names: Sequence[str]) -> Figure:
    """Of at most MOST_CURVES, with a panel for each of `names`."""
    forecasts = [analysis.forecasts[curve] for curve in curves]
    sizes = Sizes(curves, (it.point for forecast in forecasts for it in forecast.predicted))
    legend = Legend(names_of(curves))
    figure, every = shared.new_panels(len(names))
    for axes, name in zip(every, names):
        panel, shown = Panel(axes, name, sizes, legend), []
        for number, (curve, forecast) in enumerate(zip(curves, forecasts)):
            shown += panel.draw_curve(curve, number) + panel.draw_forecast(curve, number, forecast)
        if name in ("speed_up", "efficiency"):
            legend.explain("ideal", **IDEAL)
        panel.label(curves, shown, analysis.options.threshold)
        shared.mark_losses(axes, sizes, curves, legend)
    legend.draw(figure)
    return figure
