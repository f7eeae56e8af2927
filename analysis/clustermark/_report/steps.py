"""The figures of models' steps, and where the time of any traced case went."""

from __future__ import annotations

import math

from .. import _words as words
from .._plots.names import case_names, first_tries
from .._plots.timeline import straggler_of
from .._results import Case, Run
from .._timeline import shares
from .grid import Grid, make_grid

MOST_ROWS = 60


def plain_number(value: float) -> str:
    if not math.isfinite(value):
        return words.NOTHING
    return f"{value:,.0f}" if value.is_integer() or value >= 1000 else f"{value:#.4g}"


def memory(count: float) -> str:
    unit, name = (2**30, "GiB") if count >= 2**30 else (2**20, "MiB")
    return f"{count / unit:.1f} {name}" if math.isfinite(count) else words.NOTHING


def rates(_: Run, case: Case) -> dict[str, str]:
    return {
        "first token": words.si(case.metric("first_token_s"), "s"),
        "next token": words.si(case.metric("token_s"), "s"),
        "tokens/s per GPU": plain_number(case.metric("tokens_per_s_per_gpu")),
        "MFU": words.percent(case.metric("mfu"), 1),
        "loss": plain_number(case.metric("loss")),
        "energy per token": words.si(case.metric("joules_per_token"), "J"),
        "peak memory": memory(case.metric("peak_memory_bytes")),
        "imbalance": plain_number(case.metric("imbalance")),
        "hidden at batch": plain_number(case.metric("hidden_at_batch")),
    }


def straggler(run: Run, case: Case) -> str:
    if (rank := straggler_of(case)) is None:
        return words.NOTHING
    host = run.launches[case.launch].ranks[rank].host
    return f"{case.metric('straggler_ratio') - 1:+.0%}: rank {rank}, {host}"


def time_spent(run: Run, case: Case) -> dict[str, str]:
    if not case.traced or case.ranks < 2:
        return {}
    compute, exposed, bubble = shares(case)
    of_bubble = {
        "bubble": bubble,
        "bubble / ideal": case.metric("bubble"),
        "formula": case.metric("bubble_formula"),
        "predicted": case.metric("bubble_predicted"),
    }
    return {
        "compute": words.percent(compute, 1),
        "exposed": words.percent(exposed, 1),
        **{name: words.percent(it if bubble else math.nan, 1) for name, it in of_bubble.items()},
        "straggler": straggler(run, case),
    }


def tables(run: Run) -> dict[str, Grid]:
    """Those of the two that have a row."""
    cases, found = first_tries(run.cases), {}
    for name, cells_of in (("rates", rates), ("time", time_spent)):
        rows = [(case, cells_of(run, case)) for case in cases]
        rows = [(case, cells) for case, cells in rows if set(cells.values()) - {words.NOTHING}]
        names = case_names(case for case, _ in rows)
        if rows:
            whole = [{"case": str(it.case), "workload": names[it.case], **own} for it, own in rows]
            found[name] = make_grid(whole, rows[0][1].keys() - {"straggler"}, MOST_ROWS)
    return found
