"""The stored figures of power and energy, with why the GPUs were throttled."""

from __future__ import annotations

from dataclasses import replace

from .. import _words as words
from .._plots import energy
from .._plots.names import case_names, sample_of, stored
from .._plots.power import REASONS
from .._results import Case, Run
from .grid import Grid, make_grid


def reasons(case: Case) -> str:
    """Each with its share of all the GPUs' time in the timed loop."""
    if not stored(case, "throttled_fraction") > 0 or not case.has("account"):
        return ""
    account = case.array("account")
    jobs = account[(account["level"].astype("S8") == b"job") & (account["observed_s"] > 0)]
    shares = {
        name: job[f"{reason}_s"] / job["observed_s"]
        for job in jobs[:1]
        for reason, (_, name) in REASONS.items()
    }
    return ", ".join(f"{name} {share_of(share)}" for name, share in shares.items() if share > 0)


def share_of(share: float) -> str:
    """One GPU among thousands must not round to none."""
    return "<1%" if 0 < share < 0.005 else words.percent(share)


def figures(case: Case) -> dict[str, str]:
    clock_mhz = stored(case, "clock_mhz")
    return {
        "power": words.si(case.power_w, "W"),
        "idle": words.si(stored(case, "idle_power_w"), "W"),
        "peak": words.si(stored(case, "peak_power_w"), "W"),
        "energy": words.si(case.energy_j, "J"),
        "nodes' energy": words.si(case.node_energy_j, "J"),
        "for a joule": words.si(stored(case, "flops_per_j"), "FLOP"),
        "clock": f"{clock_mhz:,.0f} MHz" if clock_mhz > 0 else words.NOTHING,
        "throttled": share_of(stored(case, "throttled_fraction")),
    }


def table(run: Run) -> Grid:
    every = energy.metered(run)
    cases = sample_of(every, energy.MOST_BARS)
    names = case_names(every)
    rows = [
        {"case": str(case.case), "workload": names[case.case], **figures(case), "by": reasons(case)}
        for case in cases
    ]
    grid = make_grid(rows, numeric=figures(cases[0]) if cases else ())
    return replace(grid, left_out=len(every) - len(cases))
