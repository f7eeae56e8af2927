"""Pairs as a matrix, in which a slow node is a cross, a slow link a dot, and a switch a block."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from .. import _words as words
from .._groups import grouped
from .._hdf5 import Row, plain
from .._results import Array, Case, Rank, Run, by_case
from .._sizes import size_of
from .axes import BOUNDARY, LETTER_INCHES, LONGEST_HOST, si_scale
from .chart import Chart
from .names import hosts_in_order, runs_of_equal, shared_settings
from .style import literal, new_figure, styled

MOST_CELLS = 128
MOST_TICKS = 32
MOST_NUMBERED_CELLS = 18
FEWEST_RINGED_CELLS = 49
MOST_RINGS = 8
MOST_SWITCHES = 32
FEWEST_IMPORTED_PAIRS = 3
# It grows lighter all the way, so it reads the same in grey and to the colour-blind.
SLOW_IS_DARK = LinearSegmentedColormap.from_list(
    "slow_is_dark", [(0, "#3d1400"), (0.5, "#d55e00"), (0.8, "#e8c39a"), (1, "#c6dff0")]
)
EXPORTED = ("round", "source", "destination", "source_host", "destination_host", "hops", "status")
EXPORTED_FIGURES = ("time_s", "bytes_per_s")


@dataclass(frozen=True)
class Layout:
    """Which row and column each host has, or on one node each rank."""

    by_host: bool
    names: list[str]  # of the first in each row
    switches: list[str]  # likewise
    sharing: int  # how many have one row
    cell: dict[str, int]  # by name

    def blank(self) -> Array:
        return np.full((len(self.names),) * 2, np.nan)


@dataclass(frozen=True)
class PairMap:
    layout: Layout
    values: Array  # the slowest pair's; NaN if none has a figure
    faulty: Array  # whether a pair was wrong or failed
    relative: bool  # a share of the usual rate; or else bytes a second
    slowest: list[str]  # the ends of that pair, if any has a figure


def find_layout(ranks: Sequence[Rank]) -> Layout:
    places = hosts_in_order(ranks)
    if not (by_host := len(places) > 1):
        places = {str(rank.rank): "" for rank in ranks}
    sharing = math.ceil(len(places) / MOST_CELLS)
    cell = {name: place // sharing for place, name in enumerate(places)}
    return Layout(by_host, list(places)[::sharing], list(places.values())[::sharing], sharing, cell)


def usual_s(rows: Sequence[Case], hops: Array) -> Array:
    """For each pair, the stored reference for its hop count."""
    found = np.full(len(hops), np.nan)
    for row in rows:
        found[hops == np.nan_to_num(row.metric("hops"), nan=-1)] = row.metric("usual_time_s")
    return found


def find_map(rows: Sequence[Case], ranks: Sequence[Rank]) -> PairMap:
    """From the rows of a measured case."""
    layout = find_layout(ranks)
    cell = np.array([layout.cell[r.host if layout.by_host else str(r.rank)] for r in ranks])
    share, faulty = layout.blank(), np.zeros((len(layout.names),) * 2, bool)
    least, slowest = math.inf, []
    for pairs in rows[0].pairs("source", "destination", "hops", "time_s", "status"):
        ends = cell[pairs["source"]], cell[pairs["destination"]]
        with np.errstate(divide="ignore", invalid="ignore"):
            own = usual_s(rows, pairs["hops"]) / pairs["time_s"]
            np.fmin.at(share, ends, own)
        if (own < least).any():
            worst = np.nanargmin(own)
            least = own[worst]
            slowest = [ranks[pairs[end][worst]] for end in ("source", "destination")]
        bad = np.isin(pairs["status"].astype("S8"), (b"wrong", b"failed"))
        faulty[ends[0][bad], ends[1][bad]] = True
    names = [f"rank {rank.rank} on {rank.host}" for rank in slowest]
    return PairMap(layout, np.fmin(share, share.T), faulty | faulty.T, relative=True, slowest=names)


def draw_switches(axes: Axes, layout: Layout) -> None:
    """The lowest level of the tree that has few enough switches to name."""
    paths = [switch.split(".") for switch in layout.switches]
    for depth in range(max(map(len, paths)), 0, -1):
        stretches = runs_of_equal([".".join(path[:depth]) for path in paths])
        if 1 < len(stretches) <= MOST_SWITCHES:
            for _, first, _ in stretches[1:]:
                axes.axhline(first - 0.5, **BOUNDARY)
                axes.axvline(first - 0.5, **BOUNDARY)
            side = axes.secondary_yaxis("right")
            middles = [(first + end - 1) / 2 for _, first, end in stretches]
            names = [literal(name.rpartition(".")[2], 16) for name, _, _ in stretches]
            side.set_yticks(middles, names, size=8)
            side.set_ylabel("switch")
            return


def draw_marks(axes: Axes, found: PairMap, top: float) -> None:
    cells = len(found.layout.names)
    share = found.values / top
    if cells <= MOST_NUMBERED_CELLS:
        scale, _ = (0.01, "") if found.relative else si_scale(top)
        for (row, column), value in np.ndenumerate(found.values / scale):
            if not np.isnan(value) and not found.faulty[row, column]:
                colour = "white" if share[row, column] < 0.55 else "black"
                text = f"{value:.0f}%" if found.relative else f"{value:.{int(top / scale < 100)}f}"
                axes.text(column, row, text, ha="center", va="center", color=colour, size=7)
    elif cells >= FEWEST_RINGED_CELLS and (dark := np.argwhere(share < 0.7)).size <= 4 * MOST_RINGS:
        axes.plot(dark[:, 1], dark[:, 0], "o", mfc="none", mec="black", mew=0.8, ms=12)
    rows, columns = np.nonzero(found.faulty)
    axes.plot(columns, rows, "x", c="black", ms=max(4, min(9, 200 / cells)))


@styled()
def plot(found: PairMap) -> Figure:
    layout, cells = found.layout, len(found.layout.names)
    names_inches = LETTER_INCHES * min(LONGEST_HOST, max(map(len, layout.names)))
    figure = new_figure(min(5.8, 1.6 + 0.26 * cells) + names_inches)
    axes = figure.add_subplot()
    top = 1.0 if found.relative else float(np.nanmax(found.values))
    image = axes.imshow(
        found.values, cmap=SLOW_IS_DARK, vmin=0, vmax=top, aspect="auto", interpolation="nearest"
    )
    axes.autoscale(False)
    axes.grid(False)
    axes.spines[:].set_visible(True)
    ticks = range(0, cells, math.ceil(cells / MOST_TICKS))
    labels = [literal(layout.names[tick], LONGEST_HOST) for tick in ticks]
    axes.set_xticks(ticks, labels, rotation=90 if len(ticks) * names_inches > 5 else 0, size=8)
    axes.set_yticks(ticks, labels, size=8)
    axes.set_ylabel("host" if layout.by_host else "rank")
    draw_switches(axes, layout)
    draw_marks(axes, found, top)
    unit = PercentFormatter(1, decimals=0) if found.relative else EngFormatter(unit="B/s")
    bar = figure.colorbar(image, ax=axes, format=unit, pad=0.02)
    bar.set_label("share of the usual rate" if found.relative else "bus bandwidth")
    return figure


def name_slowest(found: PairMap) -> str:
    """Where the ticks cannot name every row."""
    if len(found.layout.names) <= MOST_TICKS or not found.slowest:
        return ""
    value = float(np.nanmin(found.values))
    figure = words.percent(value) if found.relative else words.si(value, "B/s")
    return f"The slowest pair, at {figure}, is {' and '.join(found.slowest)}."


def caption(found: PairMap, meaning: str) -> str:
    layout = found.layout
    notes = {
        f"{meaning}: dark is slow, and white was not measured. A slow node or GPU is a dark row "
        "and column, and a slow link two cells.": True,
        "Hosts are in the order of their switches.": len(set(layout.switches)) > 1,
        "A cell shows the slowest rail; the diagonal, the slowest pair within the node.": (
            layout.by_host and found.relative
        ),
        f"{layout.sharing} share each row and column, and a cell shows their slowest pair.": (
            layout.sharing > 1
        ),
        "A cross is a test that was wrong or did not finish.": found.faulty.any(),
        name_slowest(found): True,
    }
    return " ".join(note for note, applies in notes.items() if note and applies)


def measured_table(rows: Sequence[Case]) -> Iterator[Row]:
    for pairs in rows[0].pairs(*EXPORTED, *EXPORTED_FIGURES):
        for pair, time_s in zip(pairs.tolist(), usual_s(rows, pairs["hops"])):
            yield {**dict(zip(pairs.dtype.names or (), map(plain, pair))), "usual_time_s": time_s}


def measured_charts(run: Run) -> Iterator[Chart]:
    """Of the scans, first those that found something."""
    scans = [rows for rows in by_case(run.cases) if "sampled" in rows[0].metrics]
    scans = [rows for rows in scans if sum(row.metric("pairs") for row in rows) > 1]
    scans.sort(key=lambda rows: (rows[0].retest_of >= 0, not rows[0].metrics.get("slow")))
    for rows in scans:
        first, found = rows[0], find_map(rows, run.launches[rows[0].launch].ranks)
        again = f", a retest of {first.retest_of}" if first.retest_of >= 0 else ""
        yield Chart(
            f"pairs case {first.case}",
            first.workload,
            f"case {first.case}{again}: {shared_settings([first])}",
            caption(found, "Each pair's rate against the usual for its hop count"),
            partial(plot, found),
            partial(measured_table, rows),
        )


def ends_of(run: Run, case: Case) -> list[str]:
    return list(dict.fromkeys(rank.host for rank in run.launches[case.launch].ranks))


def at_common_size(tests: Sequence[Sequence[Case]]) -> list[Case]:
    """Each test's first case at the size that most ended with; or else the one that it died in."""
    ends = Counter(max(size_of(case) for case in cases) for cases in tests if cases[-1].ok)
    size = max(ends, key=lambda size: (ends[size], size), default=math.nan)
    chosen = [
        [case for case in cases if case.status == "wrong"]
        or [case for case in cases if case.ok and size_of(case) == size]
        or [case for case in cases if case.faulty]
        for cases in tests
    ]
    return [cases[0] for cases in chosen if cases]


def imported_table(run: Run, cases: Sequence[Case]) -> Iterator[Row]:
    for case in cases:
        yield {
            "test": case.launch,
            "log": case.metrics.get("log", ""),
            **dict(zip(("source_host", "destination_host"), ends_of(run, case))),
            "status": case.status,
            "size_bytes": int(size_of(case)),
            "time_s": case.time_s,
            "busbw_bytes_per_s": case.busbw_bytes_per_s,
        }


def imported_chart(run: Run, workload: str, cases: Sequence[Case]) -> Chart:
    layout = find_layout([rank for case in cases for rank in run.launches[case.launch].ranks])
    rate, faulty = layout.blank(), np.zeros((len(layout.names),) * 2, bool)
    for case in cases:
        one, other = (layout.cell[host] for host in ends_of(run, case))
        rate[one, other] = np.fmin(rate[one, other], case.busbw_bytes_per_s)
        faulty[one, other] |= case.faulty
    timed = (case for case in cases if case.busbw_bytes_per_s >= 0)
    ends = ends_of(run, min(timed, key=lambda case: case.busbw_bytes_per_s))
    found = PairMap(layout, np.fmin(rate, rate.T), faulty | faulty.T, relative=False, slowest=ends)
    unit = si_scale(float(np.nanmax(rate)))[1] + "B/s"
    return Chart(
        f"pairs {workload}",
        workload,
        shared_settings([case for case in cases if case.ok]),
        caption(found, f"Bus bandwidth in {unit}, from the slowest log of each pair of nodes"),
        partial(plot, found),
        partial(imported_table, run, cases),
    )


def imported_charts(run: Run) -> Iterator[Chart]:
    """From logs that each ran on two nodes."""
    for workload, cases in run.workloads().items():
        tests = grouped(cases, lambda case: case.launch)
        chosen = at_common_size([it for it in tests.values() if len(ends_of(run, it[0])) == 2])
        links = {frozenset(ends_of(run, case)) for case in chosen if case.busbw_bytes_per_s > 0}
        if len(links) >= FEWEST_IMPORTED_PAIRS:
            yield imported_chart(run, workload, chosen)


def charts(run: Run) -> Iterator[Chart]:
    return imported_charts(run) if run.imported else measured_charts(run)
