"""One stored figure for each workload, beside its limit."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from .. import _words as words
from .._groups import grouped
from .._plots.names import first_tries, for_speed
from .._results import Case, Run
from .._sizes import BATCHES, bandwidth_of, size_of
from .grid import Grid, make_grid

MOST_ROWS = 40
LARGEST_LATENCY_BYTES = 1 << 16
# Cases that differ in these are different questions, and get a row each.
APART = (
    *("dtype", "group", "direction", "links", "traffic", "pairing", "ranks"),
    *("pass", "bits", "mode", "by", "model"),
)


def computes(case: Case) -> bool:
    in_bytes = case.metrics.get("quoted_in") == "B/s" or case.workload in BATCHES
    return case.flops > 0 and not case.flops <= case.bytes and not in_bytes


def is_latency(case: Case) -> bool:
    """The names are for imports, and for files from before a workload said so."""
    named = case.workload in ("latency", "congestion") or case.params.get("traffic") == "latency"
    timed = named or case.metrics.get("quoted_in") == "s"
    return timed or not (computes(case) or bandwidth_of(case) > 0)


def counts_tokens(case: Case) -> bool:
    return case.metric("tokens_per_s_per_gpu") > 0


def figure_of(case: Case) -> tuple[float, str]:
    if counts_tokens(case):
        return case.metric("tokens_per_s_per_gpu"), "tokens/s"
    if is_latency(case):
        return case.time_s, "s"
    return (case.flops_per_s, "FLOP/s") if computes(case) else (bandwidth_of(case), "B/s")


def merit(case: Case) -> tuple[float, bool, float]:
    """A small size may stay in a cache, so for bandwidth the largest counts. At one size, a figure
    that was checked comes before an imported one that was not."""
    checked = case.verified != "none"
    if case.workload == "memory_latency":  # Memory's is the figure that people quote.
        return size_of(case), checked, -case.time_s
    if is_latency(case):
        return -size_of(case), checked, -case.time_s
    any_size = computes(case) or counts_tokens(case) or case.workload in BATCHES
    return math.inf if any_size else size_of(case), checked, figure_of(case)[0]


def alike(cases: Sequence[Case], best: Case) -> list[Case]:
    """The other rows of its case, or the same case of the other imported tests."""
    if best.imported:
        return [case for case in cases if case.params == best.params]
    return [case for case in cases if case.case == best.case]


def span(values: Sequence[float], unit: str) -> str:
    least, most = (words.si(value, unit) for value in (min(values), max(values)))
    if least == most:
        return most
    return f"{least.removesuffix(most[most.index(' ') :])} to {most}"


def qualifier(case: Case) -> str:
    """The verdict and the table give the sum of both directions too."""
    if case.imported and not (case.collective or is_latency(case)):
        return " (size over time, not bus bandwidth)"
    if counts_tokens(case):
        return " per GPU"
    both = case.workload == "bidirectional" or case.params.get("traffic") == "bidirectional"
    return " each way" if both or case.metric("directions") == 2 else ""


def how_many(cases: Sequence[Case]) -> str:
    noun = "tests" if cases[0].imported else "groups" if cases[0].in_groups else "hop counts"
    return f" ({len(cases):,} {noun})" if len(cases) > 1 else ""


def latency(cases: Sequence[Case], best: Case) -> str:
    small = min(cases, key=lambda case: (size_of(case), case.time_s))
    if not best.collective or size_of(small) >= min(size_of(best), LARGEST_LATENCY_BYTES + 1):
        return ""
    times_s = sorted(case.time_s for case in alike(cases, small))
    return f"{words.si(times_s[len(times_s) // 2], 's')} (size={words.size(int(size_of(small)))})"


def named_settings(cases: Sequence[Case], best: Case) -> str:
    """Its size or shape, and whatever else tells it from the workload's other cases."""
    _, varying = words.split_settings([case.settings for case in cases])
    wanted = {*varying, "size", "dtype", "m", "n", "k", "seq"} - {"hosts", "test", "seed"}
    wanted |= {"model"} if best.params.get("model") != "none" else set()
    wanted |= {"ranks"} if best.imported else set()
    return words.settings({name: it for name, it in best.settings.items() if name in wanted})


def row_of(cases: Sequence[Case], workload: Sequence[Case]) -> tuple[dict[str, str], float]:
    best = max(cases, key=merit)
    (value, unit), same = figure_of(best), alike(cases, best)
    share = best.peak_fraction if len(same) == 1 and best.peak_fraction > 0 else math.nan
    limit = value * share if unit == "s" else value / share
    row = {
        "workload": best.workload,
        "settings": named_settings(workload, best) + how_many(same),
        "figure": span([figure_of(case)[0] for case in same], unit) + qualifier(best),
        "latency": latency(cases, best),
        "limit": words.si(limit, unit),
        "reached": words.percent(share),
    }
    return row, share


def question_of(case: Case) -> tuple[str, ...]:
    """A variant has a row too, and one serves for a sweep of its numbers. Another implementation
    is another answer to the same question."""
    settings = case.settings
    own = {name: settings.get(name) for name in case.metrics.get("variant", ()) if name != "impl"}
    variant = (f"{name}={it}" if isinstance(it, str) else name for name, it in own.items())
    return case.workload, case.source, *(str(settings.get(name)) for name in APART), *variant


def headline(run: Run) -> Grid:
    timed = [case for case in first_tries(run.cases) if for_speed(case) and case.time_s > 0]
    workloads, questions = grouped(timed, lambda case: case.workload), grouped(timed, question_of)
    found = [row_of(cases, workloads[question[0]]) for question, cases in questions.items()]
    numeric = ("figure", "latency", "limit", "reached")
    grid = make_grid([row for row, _ in found], numeric, MOST_ROWS)
    return replace(grid, bars=[share for _, share in found] if "limit" in grid.headings else [])
