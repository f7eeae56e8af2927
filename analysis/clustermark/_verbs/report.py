"""`clustermark report`."""

from __future__ import annotations

import argparse
from pathlib import Path

from .._output import check_output, default_output, write_output
from .._report.page import render
from .._report.study import render_study
from .._results import read_run
from .._study import MANIFEST, UNFINISHED, is_study, read_study
from . import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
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


def report_study(folder: Path, output: Path | None) -> int:
    study = read_study(folder)
    page = output or folder / "report.html"
    check_output(page, folder / MANIFEST)
    write_output(page, render_study(study))
    for trial in study.trials:
        if trial.state in UNFINISHED:
            say(f"{trial.name}, {trial.state}: {trial.cause}")
    say(f"the report is in {page}")
    return 0


def run(arguments: argparse.Namespace) -> int:
    if is_study(arguments.file):
        return report_study(arguments.file, arguments.output)
    results = read_run(arguments.file)
    page = arguments.output or default_output(results.path, ".html")
    check_output(page, results.path)
    write_output(page, render(results))
    if not results.complete:
        say(
            f"{results.path}: the run is incomplete; "
            f"it has {results.case_count} of its {results.launch.planned_cases} cases"
        )
    say(f"the report is in {page}")
    return 0
