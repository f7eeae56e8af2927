"""The report's figures as functions of what `load` gives; `clustermark.plots` exports them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from .._errors import InputError
from .._export import file_name
from .._results import Run
from . import curves
from . import power as readings
from .catalogue import KINDS, find_charts, flattened, report_charts
from .chart import Chart
from .style import literal, styled

if TYPE_CHECKING:
    from .._library import Results


def selected(results: Results) -> list[Run]:
    from .._library import Results, runs_of

    if not isinstance(results, Results):
        raise TypeError(f"give what clustermark.load returns, not a {type(results).__name__}")
    return [run for run in runs_of(results) if run.cases]


def one_run(results: Results) -> Run:
    runs = selected(results)
    if len(runs) > 1:
        raise InputError(f"this figure is of one run, not {len(runs)}: use results.select(run=N)")
    if not runs:
        raise InputError("there are no cases to draw")
    return runs[0]


@styled()
def titled(chart: Chart) -> Figure:
    """On the page, the heading says what a figure is of."""
    figure = chart.draw()
    figure.set_figheight(figure.get_figheight() + 0.25)
    figure.suptitle(literal(f"{chart.title}  {chart.detail}".strip(), 140), size=9)
    return figure


def first(charts: Iterator[Chart], needed: str) -> Figure:
    for chart in charts:
        return titled(chart)
    raise InputError(f"nothing to draw: this figure needs {needed}")


def first_of(kind: str, results: Results, needed: str) -> Figure:
    return first(find_charts(one_run(results), KINDS[kind]), needed)


def roofline(results: Results) -> Figure:
    """Each case's FLOP rate against its arithmetic intensity, under the device's peak rates."""
    return first_of("roofline", results, "cases that count FLOPs")


def bandwidth(results: Results) -> Figure:
    """Bandwidth and time against size, with the spread: the first seven curves of the first
    workload that has any. Several runs share the axes."""
    runs = selected(results)
    charts = curves.overlaid(runs) if len(runs) > 1 else curves.charts(one_run(results))
    return first(charts, "a workload at two sizes or more")


def groups(results: Results) -> Figure:
    """The bandwidth of each group of a divided case: the most uneven, at its largest size."""
    return first_of("groups", results, "a case in groups, such as group=node")


def ranks(results: Results) -> Figure:
    """A heat map of each rank's compute time in each case, host by host."""
    return first_of("ranks", results, "a case that computes, on two ranks or more")


def pairs(results: Results) -> Figure:
    """A matrix of a pair scan, or of imported two-node logs, in the order of the switches."""
    return first_of("pairs", results, "a pair_scan, or the logs of three pairs of nodes or more")


def overlap(results: Results) -> Figure:
    """Compute and communication alone, against the two together."""
    return first_of("overlap", results, "an overlapped workload on two ranks or more")


def phases(results: Results) -> Figure:
    """Each rank's time in each phase, for up to four cases."""
    return first_of("phases", results, "a workload with phases, on two ranks or more")


def timeline(results: Results) -> Figure:
    """Each rank's compute, exposed communication and bubble, for up to six cases."""
    return first_of("timeline", results, "a traced case, such as train_step, on two ranks or more")


def schedule(results: Results) -> Figure:
    """A Gantt chart of one step's tasks."""
    return first_of(
        "schedule", results, "a case with tasks, such as pipeline, on two ranks or more"
    )


def power(results: Results, span_s: tuple[float, float] | None = None) -> Figure:
    """Power, clocks, temperature and throttling over time, with the selected cases marked.
    `span_s` narrows it to those seconds since the launch."""
    if span_s and not span_s[0] < span_s[1]:
        raise InputError(f"span_s must end after it begins, unlike {span_s}")
    launches = [each for each in one_run(results).by_launch() if each.cases]
    charts = (chart for each in launches for chart in readings.charts(each, span_s))
    return first(charts, "a meter's readings")


def soak(results: Results) -> Figure:
    """The rate of each slice of a soak, over time."""
    return first_of("soak", results, "a soak of two slices or more")


def swing(results: Results) -> Figure:
    """The whole job's power during a `power_step`."""
    return first_of("swing", results, "a power_step with a meter's readings")


def energy(results: Results) -> Figure:
    """Each case's power, its energy for an iteration, and its FLOPs for a joule."""
    return first_of("energy", results, "cases long enough for their meters; see --energy")


def report_figures(results: Results) -> dict[str, Figure]:
    """Every figure that the run's report has, by the name that `--export` gives it."""
    figures: dict[str, Figure] = {}
    for chart in flattened(report_charts(one_run(results))):
        figures[file_name(chart.name, set(figures))] = titled(chart)
    return figures
