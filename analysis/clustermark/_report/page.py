"""Fills the template."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2

from .. import _words as words
from .._plots.catalogue import Chosen, launches_shown
from .._results import Run
from . import (
    energy,
    fabric,
    figures,
    headline,
    health,
    imports,
    notices,
    ranking,
    steps,
    system,
    table,
    verdict,
)

# The sections that hold figures: each one's heading, and its kinds of figure.
SECTIONS = {
    "roofline": ("Roofline", ["roofline"]),
    "bandwidth": ("Bandwidth and latency against size", ["bandwidth"]),
    "groups": ("Groups", ["groups"]),
    "ranks": ("Spread between ranks", ["ranks"]),
    "pairs": ("Pairs", ["pairs"]),
    "overlap": ("Overlap and phases", ["overlap", "phases"]),
    "steps": ("Model steps and schedules", ["timeline", "schedule"]),
    "power": ("Power, clocks and throttling", ["power", "soak", "swing"]),
    "energy": ("Energy", ["energy"]),
}


def load_template(name: str = "page.html") -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["counted"] = words.counted
    return environment.get_template(name)


def launch_view(run: Run, several: bool) -> dict[str, Any]:
    """What holds for one launch only, since a resumed run may have had other hosts."""
    return {
        "name": f"{'test' if run.imported else 'launch'} {run.launch.number}" if several else "",
        "slow_ranks": figures.slow_ranks(run),
        "details": system.details(run.launch),
        "kinds": system.kinds(run.launch),
        "placement": system.placement(run.launch),
        "health": health.health(run),
        "environment": system.environment(run.launch),
    }


def sections(chosen: dict[str, Chosen], has_steps: bool) -> dict[str, dict[str, Any]]:
    """Only those that have a figure, or the tables of steps."""
    return {
        name: {
            "heading": heading,
            "pictures": [figures.picture_of(chart) for chart in charts],
            "more": any(chosen[kind].more for kind in kinds),
        }
        for name, (heading, kinds) in SECTIONS.items()
        if (charts := [chart for kind in kinds for chart in chosen[kind].charts])
        or (name == "steps" and has_steps)
    }


def opening(run: Run) -> dict[str, Any]:
    """What a reader needs first."""
    found = {(case.case, case.status) for case in run.cases}
    found -= {(case, "ok") for case, status in found if status != "ok"}  # a case is ok as a whole
    retests = {case.case for case in run.cases if case.retest_of >= 0}
    statuses = Counter(status for case, status in found if status != "ok" or case not in retests)
    facts = imports.facts(run) if run.imported else system.facts(run.launch)
    return {
        "title": run.launch.label or run.path.name,
        "facts": {**facts, **verdict.facts(run)},
        "tally": verdict.tally(run),
        "findings": verdict.findings(run),
        "judged": verdict.judged(run),
        "footnotes": verdict.footnotes(run),
        "left_out": verdict.left_out(run),
        "absent": verdict.absent(run),
        "loud_warnings": run.warnings(loud=True),
        "warnings": run.warnings(loud=False),
        "statuses": statuses,
        "retests": len(retests),
        "reasons": {status: notices.reasons(run, status) for status in statuses if status != "ok"},
        "wrong_elements": notices.wrong_elements(run),
        "slow": fabric.slow(run),
        "headline": headline.headline(run),
    }


def render(run: Run, chosen: dict[str, Chosen]) -> str:
    shown, step_tables = launches_shown(run), steps.tables(run)
    # The ranking speaks for a judge's cases: a rejected candidate is no fault of the machine.
    plain = replace(run, cases=[]) if run.candidates else run
    return load_template().render(
        run=run,
        **opening(plain),
        ranking=ranking.ranking(run) if run.candidates else None,
        sections=sections(chosen, bool(step_tables)),
        steps=step_tables,
        energy=energy.table(plain),
        tests=imports.tests(run) if run.imported else {},
        launches=system.launches(run),
        blocks=table.blocks(plain),
        views=[launch_view(each, len(run.launches) > 1) for each in shown],
        launches_left_out=max(0, len({case.launch for case in run.cases}) - len(shown)),
    )
