"""The command line. A verb's module, and the libraries that it needs, load only when it is used."""

from __future__ import annotations

import argparse
import errno
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from ._errors import InputError
from ._help import verb_help
from ._verbs import EXIT_INCOMPLETE, EXIT_USAGE, say

VERBS = {
    "report": "Makes one self-contained HTML page from a results file or a study's folder.",
    "scaling": "Gives the speed-up, efficiency and fits of scaling studies.",
    "compare": "Says what became slower or faster between two sets of runs, and what else changed.",
    "trace": "Writes a run's timeline for Perfetto, with a track for each rank.",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see '{self.prog} --help'")


class VerbParser(Parser):
    def add_argument(self, *names: str, **how: Any) -> argparse.Action:
        """A choice may be in any letter case, as in the C verbs."""
        return super().add_argument(
            *names, **({"type": str.lower, **how} if "choices" in how else how)
        )

    def format_help(self) -> str:
        return verb_help(self)


def make_parser(chosen: str) -> Parser:
    parser = Parser(prog="clustermark", allow_abbrev=False)
    verbs = parser.add_subparsers(metavar="VERB", required=True, parser_class=VerbParser)
    for name, summary in VERBS.items():
        verb = verbs.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name == chosen:
            module = import_module(f"._verbs.{name}", __package__)
            module.add_arguments(verb)
            verb.set_defaults(verb=module.run)
    return parser


def main(line: Sequence[str] | None = None) -> int:
    line = sys.argv[1:] if line is None else line
    line = [*map(str.lower, line[:1]), *line[1:]]
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")  # as the C verbs, in any locale
    try:
        arguments = make_parser(line[0] if line else "").parse_args(line)
        status = int(arguments.verb(arguments))
        sys.stdout.flush()
    except InputError as error:
        say(str(error))
        return EXIT_USAGE
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.ENOSPC):
            raise
        if error.errno == errno.ENOSPC:
            say(f"cannot write the output: {error.strerror}")
        # Or Python would complain again, as it flushes at its exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_INCOMPLETE
    return status
