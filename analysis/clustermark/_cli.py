"""The command line."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import NoReturn

from ._errors import InputError
from ._output import check_output, default_output, write_output
from ._report.page import render
from ._report.study import render_study
from ._results import read_run
from ._study import MANIFEST, UNFINISHED, is_study, read_study
from ._words import printable

EXIT_USAGE = 2


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see '{self.prog} --help'")


def say(message: str) -> None:
    print(f"clustermark: {printable(message)}", file=sys.stderr)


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


def report(arguments: argparse.Namespace) -> int:
    if is_study(arguments.file):
        return report_study(arguments.file, arguments.output)
    run = read_run(arguments.file)
    page = arguments.output or default_output(run.path, ".html")
    check_output(page, run.path)
    write_output(page, render(run))
    if not run.complete:
        say(
            f"{run.path}: the run is incomplete; "
            f"it has {run.case_count} of its {run.launch.planned_cases} cases"
        )
    say(f"the report is in {page}")
    return 0


def make_parser() -> Parser:
    parser = Parser(prog="clustermark", allow_abbrev=False)
    verbs = parser.add_subparsers(metavar="VERB", required=True)
    summary = "Makes one self-contained HTML page from a results file or a study's folder."
    verb = verbs.add_parser("report", help=summary, description=summary, allow_abbrev=False)
    verb.add_argument(
        "file",
        metavar="FILE",
        type=Path,
        help="a results file, finished or not, or the folder of a study",
    )
    verb.add_argument(
        "-o",
        "--output",
        metavar="PAGE",
        type=Path,
        help="the page to write (default: the results file's name, with .html; or DIR/report.html)",
    )
    verb.set_defaults(verb=report)
    return parser


def main() -> int:
    try:
        arguments = make_parser().parse_args()
        return int(arguments.verb(arguments))
    except InputError as error:
        say(str(error))
        return EXIT_USAGE
