"""Fills the template."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any

import jinja2

from .. import _words as words
from .._plots.ranks import find_spreads
from .._results import Run
from . import fabric, figures, imports, notices, system, table

MOST_LAUNCHES_IN_DETAIL = 4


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
    spreads = find_spreads(run)
    name = f"{'test' if run.imported else 'launch'} {run.launch.number}" if several else ""
    return {
        "name": name,
        "spread": figures.spread_picture(run, spreads, name),
        "slow_ranks": figures.slow_ranks(run, spreads),
        "power": figures.power_picture(run, name),
        "details": system.details(run.launch),
        "kinds": system.kinds(run.launch),
        "placement": system.placement(run.launch),
        "environment": system.environment(run.launch),
    }


def render(run: Run) -> str:
    found = {(case.case, case.status) for case in run.cases}
    found -= {(case, "ok") for case, status in found if status != "ok"}  # a case is ok as a whole
    statuses = Counter(status for _, status in found)
    every = run.by_launch()
    with_cases = [each for each in every if each.cases] or every[-1:]
    shown = words.thinned(with_cases, MOST_LAUNCHES_IN_DETAIL)
    return load_template().render(
        run=run,
        title=run.launch.label or run.path.name,
        facts=imports.facts(run) if run.imported else system.facts(run.launch),
        tests=imports.tests(run) if run.imported else {},
        loud_warnings=notices.warnings(run, loud=True),
        warnings=notices.warnings(run, loud=False),
        statuses=statuses,
        reasons={status: notices.reasons(run, status) for status in statuses if status != "ok"},
        wrong_elements=notices.wrong_elements(run),
        launches=system.launches(run),
        blocks=table.blocks(run),
        slow=fabric.slow(run),
        maps=fabric.maps(run),
        bandwidth=figures.bandwidth_pictures(run),
        views=[launch_view(each, len(every) > 1) for each in shown],
        launches_left_out=len(with_cases) - len(shown),
    )
