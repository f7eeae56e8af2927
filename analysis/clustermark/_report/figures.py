"""The figures of a run, each with the line that says what it means."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure

from .. import _words as words
from .._plots import curves, power, ranks
from .._plots.chart import Chart
from .._plots.style import svg
from .._results import Case, Run
from .grid import Grid, make_grid

MOST_PICTURES_OF_A_WORKLOAD = 3
MOST_SLOW_RANKS = 5


@dataclass(frozen=True)
class Picture:
    title: str
    detail: str
    caption: str
    uri: str


def uri_of(figure: Figure) -> str:
    """Inline, the figures would share their ids and style sheets with the page."""
    return "data:image/svg+xml;base64," + base64.b64encode(svg(figure).encode()).decode()


def picture_of(chart: Chart) -> Picture:
    return Picture(chart.title, chart.detail, chart.caption, uri_of(chart.draw()))


def curve_picture(some: Sequence[curves.Curve], note: str) -> Picture:
    first = some[0].cases[0]
    shared, _ = words.split_settings([case.settings for curve in some for case in curve.cases])
    low, high = curves.BAND_PERCENTILES
    meaning = (
        "Bus bandwidth, as nccl-tests defines it, and the slowest rank's time"
        if first.collective
        else "One device's bandwidth and time"
    )
    caption = f"{meaning}: the median, in a band from the {low}th to the {high}th percentile.{note}"
    if first.imported:
        caption = f"Bus bandwidth, as nccl-tests defines it, and the logged mean time.{note}"
    return Picture(first.workload, words.settings(shared), caption, uri_of(curves.plot(some)))


def workload_pictures(cases: Sequence[Case]) -> list[Picture]:
    every, step = curves.find_curves(cases), curves.MOST_CURVES
    shown = every[: MOST_PICTURES_OF_A_WORKLOAD * step]
    note = (
        f" Only {len(shown)} of {len(every):,} curves are drawn." if len(every) > len(shown) else ""
    )
    return [curve_picture(shown[i : i + step], note) for i in range(0, len(shown), step)]


def bandwidth_pictures(run: Run) -> list[Picture]:
    return [picture for cases in run.workloads().values() for picture in workload_pictures(cases)]


def spread_picture(run: Run, spreads: Sequence[ranks.Spread], detail: str) -> Picture | None:
    if not spreads:
        return None
    caption = (
        "Each rank's compute time against the median rank's: red is slower, and a red column is a "
        "slow rank. Collectives are left out, since in them the late rank looks the fastest."
    )
    comparable = sum(map(ranks.is_comparable, run.cases))
    if comparable > len(spreads):
        caption += f" These are the {len(spreads)} most uneven of {comparable:,} cases."
    sharing = ranks.ranks_per_column(len(run.launch.ranks))
    if sharing > 1:
        caption += f" A column shows the slowest of {sharing} ranks."
    figure = ranks.plot(spreads, run.launch.ranks)
    return Picture("Compute time by rank and case", detail, caption, uri_of(figure))


def slow_ranks(run: Run, spreads: Sequence[ranks.Spread]) -> Grid:
    """Names the ranks that a crowded picture cannot."""
    hosts = {rank.rank: rank.host for rank in run.launch.ranks}
    rows = [
        {
            "case": str(spread.case.case),
            "workload": spread.name,
            "slowest rank": str(spread.case.slowest_rank),
            "host": hosts[spread.case.slowest_rank],
            "over the median": f"{spread.excess.max():+.1%}",
        }
        for spread in sorted(spreads, key=lambda spread: -spread.excess.max())[:MOST_SLOW_RANKS]
    ]
    return make_grid(rows, numeric=("slowest rank", "over the median"))


def power_picture(run: Run, detail: str) -> Picture | None:
    found = power.find_power(run)
    if not found:
        return None
    marked = "a case" if found.by_case else "a workload's cases"
    caption = (
        f"What each meter read, averaged over {words.si(found.step_s, 's')}. Grey marks the "
        f"sampling of {marked}, numbered above; between lie set-up, warm-up and verification."
    )
    if {meter.scope for meter in found.meters} > {"node"}:
        caption += " A node's power includes its GPUs' and CPUs', so do not add them up."
    return Picture("Power over time", detail, caption, uri_of(power.plot(found)))
