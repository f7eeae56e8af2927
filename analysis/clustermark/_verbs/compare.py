"""`clustermark compare`."""

from __future__ import annotations

import argparse
import math
import sys
from dataclasses import replace
from pathlib import Path

from .._compare.comparison import compare
from .._compare.printing import PRINTERS
from .._errors import InputError
from .._results import Run, read_runs
from . import EXIT_FAILED, EXIT_INCOMPLETE, EXIT_OK, say

THRESHOLD, NOISE = 0.05, 0.01
STATUSES = {"OK": EXIT_OK, "REGRESSION": EXIT_FAILED, "INCOMPLETE": EXIT_INCOMPLETE}
OTHER_NAMES = {"table": "text", "md": "markdown"}


def percentage(text: str) -> float:
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = math.nan
    if not 0 <= number <= 1000:
        raise argparse.ArgumentTypeError(
            f"'{text}' is not a percentage from 0 to 1000, such as 5 or 2.5%"
        )
    return number / 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s OLD NEW [options]\n       %(prog)s --old FILE... --new FILE... [options]"
    )
    parser.epilog = (
        "Exit status: 0 no regression; 1 something is slower or wrong; 2 bad input; "
        "3 cases are missing or failed."
    )
    add = parser.add_argument
    add(
        "paths",
        metavar="OLD NEW",
        nargs="*",
        type=Path,
        help="each a results file, or a folder of repeats",
    )
    for side in ("old", "new"):
        add(
            f"--{side}",
            metavar="FILE",
            nargs="+",
            action="extend",
            type=Path,
            help=f"the {side} runs, as a list",
        )
    add(
        "--threshold",
        metavar="PERCENT",
        type=percentage,
        default=THRESHOLD,
        help=f"the least slowdown that counts (default: {100 * THRESHOLD:g})",
    )
    add(
        "--noise",
        metavar="PERCENT",
        type=percentage,
        default=NOISE,
        help=f"the least standard deviation from run to run to assume (default: {100 * NOISE:g})",
    )
    add(
        "--format",
        type=lambda it: OTHER_NAMES.get(it.lower(), it.lower()),
        choices=list(PRINTERS),
        default="text",
        help="how to print the comparison (default: text)",
    )
    add("--strict", action="store_true", help="exit with 3 if a case is too noisy to tell")
    add("--all", action="store_true", help="list every case, however many")


def sides(arguments: argparse.Namespace) -> list[list[Path]]:
    paths = list(arguments.paths)
    listed = [arguments.old, arguments.new]
    if len(paths) != listed.count(None):
        raise InputError(
            "compare takes OLD and NEW, each a file or a folder; "
            "for several files a side, write --old FILE... --new FILE..."
        )
    return [side or [paths.pop(0)] for side in listed]


def distinct(runs: list[Run]) -> list[Run]:
    """A copy of a run would pass for a repeat, and narrow the intervals."""
    seen: dict[object, Run] = {}
    for it in runs:
        first = seen.setdefault((it.fingerprint, *(case.status for case in it.cases)), it)
        if first is not it:
            say(f"{it.path} is left out: it is a copy of {first.path}")
    return list(seen.values())


def run(arguments: argparse.Namespace) -> int:
    old, new = (distinct(read_runs(paths)) for paths in sides(arguments))
    comparison = compare(old, new, arguments.threshold, arguments.noise)
    comparison = replace(comparison, strict=arguments.strict)
    sys.stdout.write(PRINTERS[arguments.format](comparison, arguments.all))
    return STATUSES[comparison.verdict]
