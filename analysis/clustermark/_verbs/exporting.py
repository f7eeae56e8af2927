"""`--export`, which `report` and `scaling` share."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from pathlib import Path

from .._errors import InputError
from .._export import FORMATS, export
from .._plots.chart import Chart
from .._words import counted
from . import say


def add_arguments(parser: argparse.ArgumentParser, folder_help: str) -> None:
    parser.add_argument("--export", metavar="DIR", type=Path, help=folder_help)
    parser.add_argument(
        "--export-format", choices=FORMATS, help=f"of those figures (default: {FORMATS[0]})"
    )


def check(arguments: argparse.Namespace) -> None:
    if arguments.export_format and not arguments.export:
        raise InputError("--export-format needs --export DIR")


def write(arguments: argparse.Namespace, charts: Iterable[Chart], results: Path) -> None:
    if arguments.export:
        written = export(charts, arguments.export, arguments.export_format or FORMATS[0], results)
        say(f"exported {counted(len(written), 'figure')} to {arguments.export}")
