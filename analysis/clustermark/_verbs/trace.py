"""`clustermark trace`."""

from __future__ import annotations

import argparse
from pathlib import Path

from .._output import check_output, default_output, write_output
from .._results import read_run
from .._trace.selection import LEAST_EVENTS, MOST_EVENTS, USUAL_RANKS, select
from .._trace.timeline import render
from . import EXIT_OK, say


def event_count(text: str) -> int:
    if not (text.isascii() and text.isdigit()) or int(text) < LEAST_EVENTS:
        raise argparse.ArgumentTypeError(
            f"'{text}' is not a whole number of {LEAST_EVENTS} or more"
        )
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Open the trace at ui.perfetto.dev, which reads it in the browser."
    add = parser.add_argument
    add("file", metavar="FILE", type=Path, help="a results file, finished or not")
    add(
        "-o",
        "--output",
        metavar="TRACE",
        type=Path,
        help="the file to write (default: the results file's name, with .trace.json)",
    )
    add(
        "--cases",
        metavar="LIST",
        help="numbers, ranges and workloads, such as 0-3,all_reduce (default: all)",
    )
    add(
        "--ranks",
        metavar="LIST",
        help=f"numbers, ranges and hosts, such as 0-7,node12 "
        f"(default: up to {USUAL_RANKS}, with each case's slowest)",
    )
    add(
        "--max-events",
        metavar="N",
        type=event_count,
        default=MOST_EVENTS,
        help=f"beyond this, later samples are left out and counters thinned "
        f"(default: {MOST_EVENTS})",
    )


def run(arguments: argparse.Namespace) -> int:
    results = read_run(arguments.file)
    output = arguments.output or default_output(results.path, ".trace.json")
    check_output(output, results.path)
    text, notes = render(
        results, select(results, arguments.cases, arguments.ranks, arguments.max_events)
    )
    write_output(output, text)
    for note in notes:
        say(note)
    say(f"the trace is in {output}")
    return EXIT_OK
