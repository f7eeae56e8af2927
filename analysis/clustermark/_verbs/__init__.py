"""A module for each verb, with `add_arguments(parser)` and `run(arguments)`, the exit status."""

import sys

from .._words import printable

EXIT_OK, EXIT_FAILED, EXIT_USAGE, EXIT_INCOMPLETE = range(4)


def say(message: str) -> None:
    print(f"clustermark: {printable(message)}", file=sys.stderr)
