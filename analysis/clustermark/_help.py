"""A verb's help, laid out as the C program's is (src/support/help.c)."""

from __future__ import annotations

import argparse
import textwrap

LINE_WIDTH, HELP_COLUMN, LEAST_GAP = 100, 29, 2


def wrapped(text: str, indent: int = 0) -> list[str]:
    lines = textwrap.wrap(text, LINE_WIDTH - indent, break_on_hyphens=False)
    return [" " * indent + line for line in lines]


def value_name(action: argparse.Action) -> str:
    name = "|".join(action.choices) if action.choices else str(action.metavar or "")
    return name + ("..." if action.nargs == "+" else "")


def option_lines(action: argparse.Action) -> list[str]:
    left = f"  {', '.join(action.option_strings)} {value_name(action)}".rstrip()
    first, *rest = wrapped(action.help or "", HELP_COLUMN) or [""]
    if len(left) + LEAST_GAP > HELP_COLUMN:
        return [left, first, *rest]
    return [left + first[len(left) :], *rest]


def verb_help(parser: argparse.ArgumentParser) -> str:
    actions = [action for action in parser._actions if action.dest != "help"]
    words = [action for action in actions if not action.option_strings]
    usage = parser.usage or " ".join(["%(prog)s", *map(value_name, words), "[options]"])
    sentences = [parser.description, *(f"{it.metavar}: {it.help}." for it in words), parser.epilog]
    lines = [
        "usage: " + usage % {"prog": parser.prog},
        "",
        *(line for text in sentences for line in wrapped(text or "")),
        "",
        *(line for action in actions if action.option_strings for line in option_lines(action)),
    ]
    return "\n".join(lines) + "\n"
