"""`clustermark scaling`."""

from __future__ import annotations

import argparse
import json
import math
import re
import sys
from pathlib import Path

from .._errors import InputError
from .._export import csv_text
from .._hdf5 import Row
from .._output import check_output, write_output
from .._report.study import render_study
from .._scaling import tables, text
from .._scaling.analysis import Analysis, analyse
from .._scaling.charts import all_charts
from .._scaling.options import THRESHOLD, Options
from .._study import MANIFEST, UNFINISHED, is_study
from . import EXIT_INCOMPLETE, EXIT_OK, exporting, say


def setting(given: str) -> tuple[str, list[str]]:
    """A label may have commas of its own, so the whole counts as a value too."""
    name, equals, values = given.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, not '{given}'")
    return name.strip().lower(), [values, *values.split(",")]


def percentage(given: str) -> float:
    """Nobody means 0.8%, so that is refused and not taken for 80%."""
    if not re.fullmatch(r"[0-9]+(\.[0-9]*)?%?", given) or not 1 < float(given.rstrip("%")) <= 100:
        raise argparse.ArgumentTypeError(
            f"expected a percentage above 1 and up to 100, not '{given}'"
        )
    return float(given.rstrip("%")) / 100


def node_counts(given: str) -> list[int]:
    if not re.fullmatch(r"none|[0-9]{1,12}(,[0-9]{1,12})*", given.lower()):
        raise argparse.ArgumentTypeError(
            f"expected node counts such as 64,128, or none; not '{given}'"
        )
    return [] if given.lower() == "none" else [int(count) for count in given.split(",")]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "paths", metavar="DIR", type=Path, nargs="+", help="a study, a folder of results, or a file"
    )
    add(
        "--by",
        metavar="KEY",
        type=str.lower,
        default="",
        help="a figure has a curve for each value of this parameter, or of label, folder, device, "
        "source or ranks_per_node",
    )
    add(
        "--where",
        metavar="KEY=VALUE",
        type=setting,
        action="append",
        default=[],
        help="only these cases or points, as in workload=all_reduce, size=1M,1G or nodes=4,8,16; "
        "may be repeated",
    )
    add(
        "--base",
        metavar="NODES",
        type=str.lower,
        default="auto",
        help="a node count; 1x4 for 4 ranks on one node; or smallest (default: the smallest, but "
        "for a collective the smallest that loads the network)",
    )
    add(
        "--threshold",
        metavar="PERCENT",
        type=percentage,
        default=THRESHOLD,
        help=f"the efficiency to find the drop below (default: {100 * THRESHOLD:g})",
    )
    add(
        "--extrapolate",
        metavar="LIST",
        type=node_counts,
        help="node counts, or none (default: 2 and 4 times the largest)",
    )
    add(
        "--format",
        choices=("table", "csv", "json"),
        default="table",
        help="how to print the tables (default: table)",
    )
    add("--table", choices=tables.TABLES, help="the one to print as CSV (default: points) or JSON")
    add("-o", "--output", metavar="PAGE", type=Path, help="also write an HTML page")
    exporting.add_arguments(parser, "write each figure there, with the CSV behind it")


def without_nan(rows: list[Row]) -> list[Row]:
    return [
        {n: None if isinstance(v, float) and not math.isfinite(v) else v for n, v in row.items()}
        for row in rows
    ]


def printed(analysis: Analysis, form: str, name: str | None) -> str:
    if form == "table":
        return "".join(f"{line}\n" for line in text.lines(analysis))
    if form == "csv":
        name = name or "points"
        return csv_text(tables.table(analysis, name)) or ",".join(tables.columns(name)) + "\r\n"
    found = {
        it: without_nan(tables.table(analysis, it)) for it in ([name] if name else tables.TABLES)
    }
    return json.dumps(found[name] if name else found, indent=1, allow_nan=False) + "\n"


def options_of(arguments: argparse.Namespace) -> Options:
    where = dict(arguments.where)
    if len(where) < len(arguments.where):
        raise InputError("--where has a key twice; list its values as KEY=A,B")
    if arguments.table and arguments.format == "table":
        raise InputError("--table goes with --format csv or json")
    exporting.check(arguments)
    return Options(arguments.by, where, arguments.base, arguments.threshold, arguments.extrapolate)


def run(arguments: argparse.Namespace) -> int:
    options, paths = options_of(arguments), arguments.paths
    for path in paths if arguments.output else ():
        check_output(arguments.output, path / MANIFEST if is_study(path) else path)
    analysis = analyse(paths, options)
    if arguments.output:
        write_output(arguments.output, render_study(analysis))
        say(f"the report is in {arguments.output}")
    exporting.write(arguments, all_charts(analysis), paths[0])
    sys.stdout.write(printed(analysis, arguments.format, arguments.table))
    if arguments.format != "table":
        # Or a reader of one table would never learn of them.
        lost = [trial.fate for trial in analysis.trials if trial.state in UNFINISHED]
        cautions = dict.fromkeys(it for own in analysis.cautions.values() for it in own)
        for line in (*lost, *analysis.notes, *cautions):
            say(line)
    if any(curve.measured for curve in analysis.curves):
        return EXIT_OK
    say("no case has a verified figure")
    return EXIT_INCOMPLETE
