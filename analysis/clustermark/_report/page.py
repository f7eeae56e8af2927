"""Fills the template."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

import jinja2

from .. import _words as words
from .._plots.ranks import find_spreads
from .._results import Run
from . import figures, notices, system, table


def load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["counted"] = words.counted
    return environment.get_template("page.html")


def render(run: Run) -> str:
    statuses = Counter(case.status for case in run.cases)
    spreads = find_spreads(run)
    return load_template().render(
        run=run,
        title=run.launch.label or run.path.name,
        facts=system.facts(run.launch),
        statuses=statuses,
        reasons={status: notices.reasons(run, status) for status in statuses if status != "ok"},
        wrong_elements=notices.wrong_elements(run),
        blocks=table.blocks(run),
        bandwidth=figures.bandwidth_pictures(run),
        spread=figures.spread_picture(run, spreads),
        slow_ranks=figures.slow_ranks(run, spreads),
        power=figures.power_picture(run),
        details=system.details(run.launch),
        kinds=system.kinds(run.launch),
        placement=system.placement(run.launch),
        environment=system.environment(run.launch),
    )
