"""Each rank's compute time beside the other ranks', as a heat map."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from .._hdf5 import Row
from .._results import Array, Case, Rank, Run, by_case
from .axes import case_label, host_inches, label_hosts, label_rows, pooled, ranks_per_column
from .chart import Chart
from .names import case_names, for_speed, ranks_in_order
from .style import UNKNOWN, literal, new_figure, styled

MOST_CASES = 30
MOST_NUMBERED_COLUMNS = 10
FEWEST_RINGED_COLUMNS = 65
MOST_POINTERS = 3
# Noise must stay pale, and one very slow rank must not bleach the rest.
SCALE_LIMITS = (0.1, 0.5)


@dataclass(frozen=True)
class Spread:
    name: str
    case: Case
    time_s: Array  # [rank]; NaN for one that sat out
    excess: Array  # over the median of the ranks with the same device and work, as a share of it

    @property
    def worst(self) -> float:
        return float(np.nanmax(self.excess))

    @property
    def slowest(self) -> int:
        return int(np.nanargmax(self.excess))


def comparable(run: Run) -> list[Case]:
    """A collective has no slowest rank: there the late one waits least, and looks the fastest."""
    cases = (case for case in run.cases if case.ok and case.ranks > 1 and case.slowest_rank >= 0)
    return [rows[0] for rows in by_case(filter(for_speed, cases))]


def every_spread(run: Run) -> Iterator[Spread]:
    cases = comparable(run)
    names = case_names(cases)
    _, model = np.unique([rank.device for rank in run.launch.ranks], return_inverse=True)
    for case in cases:
        time_s, usual_s = np.full((2, len(model)), np.nan)
        ranks, compute_s = case.compute_s()
        time_s[ranks] = compute_s
        timed = time_s > 0
        kind = model.copy()
        if (peers := case.peers()) is not None:
            kind[ranks] += len(model) * peers
        kinds, sizes = np.unique(kind[timed], return_counts=True)
        for each in kinds if peers is None else kinds[sizes > 1]:
            usual_s[timed & (kind == each)] = np.median(time_s[timed & (kind == each)])
        if np.isfinite(usual_s).any():
            yield Spread(names[case.case], case, time_s, time_s / usual_s - 1)


def find_spreads(run: Run) -> list[Spread]:
    """The MOST_CASES whose slowest rank is furthest behind, in the order they ran."""
    widest = heapq.nlargest(MOST_CASES, every_spread(run), key=lambda spread: spread.worst)
    return sorted(widest, key=lambda spread: spread.case.case)


def write_numbers(axes: Axes, cells: Array, limit: float) -> None:
    for (row, column), value in np.ndenumerate(cells):
        if not np.isnan(value):
            colour = "white" if abs(value) > 0.6 * limit else "black"
            axes.text(column, row, f"{value:+.1%}", ha="center", va="center", color=colour, size=7)


def point_out(axes: Axes, spreads: Sequence[Spread], ranks: Sequence[Rank]) -> None:
    """Names the slowest ranks above the map. Where a cell is a hairline, rings each row's."""
    place = {rank.rank: number for number, rank in enumerate(ranks)}
    dark = [(row, it) for row, it in enumerate(spreads) if it.worst >= SCALE_LIMITS[0]]
    columns, rows = [place[it.slowest] for _, it in dark], [row for row, _ in dark]
    if len(ranks) >= FEWEST_RINGED_COLUMNS:
        axes.plot(columns, rows, "o", mfc="none", mec="black", mew=0.8, ms=10, clip_on=False)
    named: list[int] = []
    for _, spread in sorted(dark, key=lambda pair: -pair[1].worst):
        column = place[spread.slowest]
        if len(named) < MOST_POINTERS and all(abs(column - it) > len(ranks) / 4 for it in named):
            named.append(column)
    if named:
        labels = [f"rank {ranks[it].rank}\n{literal(ranks[it].host, 20)}" for it in named]
        axes.secondary_xaxis("top").set_xticks(named, labels, size=8)


@styled()
def plot(spreads: Sequence[Spread], ranks: Sequence[Rank]) -> Figure:
    order = [rank.rank for rank in ranks]
    cells = pooled(np.array([spread.excess[order] for spread in spreads]), np.fmax)
    limit = float(np.clip(np.nanmax(np.abs(cells)), *SCALE_LIMITS))
    crowded = len(ranks) > MOST_NUMBERED_COLUMNS
    figure = new_figure(max(2.0, 0.7 + 0.2 * len(spreads)) + crowded * (0.3 + host_inches(ranks)))
    axes = figure.add_subplot(facecolor=UNKNOWN)
    right = cells.shape[1] * ranks_per_column(len(ranks)) - 0.5
    image = axes.imshow(
        cells,
        cmap="RdBu_r",
        vmin=-limit,
        vmax=limit,
        aspect="auto",
        interpolation="nearest",
        extent=(-0.5, right, len(spreads) - 0.5, -0.5),
    )
    if crowded:
        point_out(axes, spreads, ranks)
    else:
        write_numbers(axes, cells, limit)
    label_rows(axes, [case_label(spread.case.case, spread.name) for spread in spreads])
    label_hosts(axes, ranks, inches=5)
    ticks = MaxNLocator(6, steps=[1, 2, 5])
    labels = FuncFormatter(lambda value, _: f"{value:+.0%}" if round(value, 3) else "0")
    bar = figure.colorbar(image, ax=axes, extend="both", ticks=ticks, format=labels, pad=0.02)
    bar.set_label("time over the median")
    return figure


def table(spreads: Sequence[Spread], ranks: Sequence[Rank]) -> Iterator[Row]:
    for spread in spreads:
        for rank in ranks:
            yield {
                "case": spread.case.case,
                "name": spread.name,
                "rank": rank.rank,
                "host": rank.host,
                "compute_s": spread.time_s[rank.rank],
                "over_median": spread.excess[rank.rank],
            }


def caption(run: Run, spreads: Sequence[Spread]) -> str:
    ranks, cases = len(run.launch.ranks), len(comparable(run))
    sharing = ranks_per_column(ranks)
    notes = {
        "Each rank's compute time against the median of the ranks with the same device: red is "
        "slower, and a red column is a slow rank. Collectives are left out, since in them the late "
        "rank looks the fastest.": True,
        "In a pipeline, it is the median of the rank's own stage.": any(
            spread.case.peers() is not None for spread in spreads
        ),
        f"These are the {len(spreads)} most uneven of {cases:,} cases.": cases
        > len(spreads)
        == MOST_CASES,
        f"A column shows the slowest of {sharing} ranks, so all lean to red.": sharing > 1,
        f"A ring marks a case's slowest rank, if it is {SCALE_LIMITS[0]:.0%} or more behind.": (
            ranks >= FEWEST_RINGED_COLUMNS
        ),
        "Grey took no part, or has no peer.": any(
            np.isnan(spread.excess).any() for spread in spreads
        ),
    }
    return " ".join(note for note, applies in notes.items() if applies)


def charts(run: Run) -> Iterator[Chart]:
    if spreads := find_spreads(run):
        ranks = ranks_in_order(run)
        draw, rows = partial(plot, spreads, ranks), partial(table, spreads, ranks)
        yield Chart("ranks", "Compute time by rank and case", "", caption(run, spreads), draw, rows)
