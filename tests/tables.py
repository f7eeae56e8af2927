"""A results file's tables as plain rows."""

import math


def plain(value):
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, bytes):
        return value.decode() or None
    return None if value == -1 or math.isnan(value) else value


def table(outcome, path):
    """Dictionaries with None for null; none if the table is absent."""
    with outcome.file() as results:
        rows = results[path][:] if path in results else []
        return [{name: plain(row[name]) for name in row.dtype.names} for row in rows]


def of_case(outcome, number, name):
    return table(outcome, f"cases/{number:06d}/{name}")


def column(rows, name):
    return [row[name] for row in rows]
