"""The results: a block for each workload, with what all its cases share in the heading."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .. import _words as words
from .._plots.overlap import hidden
from .._results import Case, Run
from . import fabric
from .grid import Grid, make_grid

MOST_ROWS = 60


@dataclass(frozen=True)
class Block:
    workload: str
    shared: str
    grid: Grid
    cases: int
    divided: bool  # so `cases` counts rows


def measurements(case: Case) -> dict[str, str]:
    compute_bound = case.flops > case.bytes
    has_slowest = case.slowest_rank >= 0 and case.ranks > 1
    return {
        "time": words.si(case.time_s, "s"),
        "±": words.percent(case.time_ci, 1),
        "FLOP rate": words.si(case.flops_per_s, "FLOP/s"),
        "bandwidth": words.NOTHING if compute_bound else words.si(case.bytes_per_s, "B/s"),
        "bus bandwidth": words.si(case.busbw_bytes_per_s, "B/s"),
        "of peak": words.percent(case.peak_fraction),
        "hidden": hidden(case),
        "power": words.si(case.power_w, "W"),
        "energy": words.si(case.energy_j, "J"),
        "slowest rank": str(case.slowest_rank) if has_slowest else words.NOTHING,
    }


def row_of(case: Case, varying: Sequence[str]) -> dict[str, str]:
    status = "WRONG" if case.status == "wrong" else case.status
    notes = {
        f"retest of {case.retest_of}": case.retest_of >= 0,
        f"{status}: {case.reason}": not case.ok,
    }
    return {
        "case": str(case.case),
        **{name: words.setting(name, case.settings.get(name)) for name in varying},
        **fabric.part_columns(case),
        **measurements(case),
        **fabric.pair_columns(case),
        "note": "; ".join(note for note, applies in notes.items() if applies),
    }


def choose(cases: Sequence[Case]) -> list[Case]:
    """Of a long sweep, the cases that went wrong come first for up to half of the room."""
    cases = fabric.worst_groups(cases)
    faulty = {id(c): c for c in words.thinned([c for c in cases if c.faulty], MOST_ROWS // 2)}
    rest = words.thinned([c for c in cases if id(c) not in faulty], MOST_ROWS - len(faulty))
    return sorted([*faulty.values(), *rest], key=lambda case: (case.case, case.part))


def block_of(workload: str, cases: Sequence[Case]) -> Block:
    shared, varying = words.split_settings([case.settings for case in cases])
    rows = [row_of(case, varying) for case in choose(cases)]
    grid = make_grid(
        rows, numeric=["hops", "pairs", *measurements(cases[0]), *fabric.pair_columns(cases[0])]
    )
    return Block(workload, words.settings(shared), grid, len(cases), any(c.part > 0 for c in cases))


def blocks(run: Run) -> list[Block]:
    """A few rows from across many imported tests would say nothing; their own table has them."""
    return [
        block_of(workload, cases)
        for workload, cases in run.workloads().items()
        if not run.imported or len(cases) <= MOST_ROWS or len({it.launch for it in cases}) == 1
    ]
