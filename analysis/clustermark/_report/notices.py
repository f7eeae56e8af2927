"""The cases that have no figures, and why."""

from __future__ import annotations

from collections.abc import Sequence

from .. import _words as words
from .._groups import grouped
from .._results import Case, Run
from .grid import Grid, make_grid

MOST_REASONS = 12
MOST_WRONG_CASES = 6
MOST_WRONG_RANKS = 4


def reason_row(cases: Sequence[Case]) -> dict[str, str]:
    shared, _ = words.split_settings([case.settings for case in cases])
    return {
        "case": words.listed(list(dict.fromkeys(str(case.case) for case in cases)), 4),
        "workload": f"{cases[0].workload} {words.settings(shared)}",
        "reason": cases[0].reason,
    }


def reasons(run: Run, status: str) -> Grid:
    """A row for each workload and reason, since a sweep tends to repeat one."""
    alike = grouped(
        (case for case in run.cases if case.status == status),
        lambda case: (case.workload, case.reason, case.launch if case.imported else 0),
    )
    return make_grid([reason_row(cases) for cases in alike.values()], most=MOST_REASONS)


def wrong_element_rows(case: Case) -> list[dict[str, str]]:
    wrong = case.wrong()
    return [
        {
            "case": str(case.case),
            "wrong ranks": f"{len(wrong):,} of {case.metrics.get('job_ranks', case.ranks):,}",
            "rank": str(element.rank),
            "host": element.host,
            "element": f"{element.buffer}[{element.index}]",
            "expected": repr(element.expected),
            "actual": repr(element.actual),
        }
        for element in wrong[:MOST_WRONG_RANKS]
    ]


def wrong_elements(run: Run) -> Grid:
    cases = list({c.case: c for c in run.cases if c.status == "wrong"}.values())[:MOST_WRONG_CASES]
    rows = [row for case in cases for row in wrong_element_rows(case)]
    return make_grid(rows, numeric=("expected", "actual"))
