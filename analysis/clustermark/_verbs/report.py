"""`clustermark report`."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from pathlib import Path

from .._errors import InputError
from .._files import is_parts, whole_name
from .._output import check_output, default_output, write_output
from .._plots.catalogue import flattened, report_charts
from .._plots.chart import Chart
from .._report.page import render
from .._report.study import render_study
from .._results import read_run
from .._scaling.analysis import analyse
from .._scaling.charts import all_charts
from .._scaling.options import Options
from .._study import MANIFEST, UNFINISHED, is_study
from . import EXIT_OK, exporting, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE|DIR",
        type=Path,
        help="a results file, finished or not, or the folder of a study",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="PAGE",
        type=Path,
        help="the page to write (default: the results file's name, with .html; or DIR/report.html)",
    )
    exporting.add_arguments(
        parser, "also write each figure into this folder, with a CSV file of its numbers"
    )


def report_study(folder: Path, output: Path | None) -> Iterable[Chart]:
    analysis = analyse([folder], Options())
    page = output or folder / "report.html"
    check_output(page, folder / MANIFEST)
    write_output(page, render_study(analysis))
    for trial in analysis.trials:
        if trial.state in UNFINISHED:
            say(trial.fate)
    say(f"the report is in {page}")
    return all_charts(analysis)


def report_run(path: Path, output: Path | None) -> Iterable[Chart]:
    if path.is_dir() and not is_parts(path):
        raise InputError(
            f"cannot read {path}: it is a folder that `submit` did not make; "
            "for one page of its files, use `scaling DIR -o PAGE`"
        )
    results = read_run(path)
    page = output or default_output(results.path, ".html")
    check_output(page, results.path)
    chosen = report_charts(results)
    write_output(page, render(results, chosen))
    if not results.complete:
        say(f"{results.path}: the run is incomplete; it has {results.progress}")
    say(f"the report is in {page}")
    return flattened(chosen)


def run(arguments: argparse.Namespace) -> int:
    exporting.check(arguments)
    report = report_study if is_study(arguments.file) else report_run
    charts = report(arguments.file, arguments.output)
    exporting.write(arguments, charts, whole_name(arguments.file))
    return EXIT_OK
