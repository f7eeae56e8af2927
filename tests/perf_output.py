"""Reads `clustermark perf`'s output as strictly as the parsers of nccl-tests' output do."""

import math
import re

from logs import NEVER_IN_PLACE, rates, size_and_count

HEADINGS = (
    "#                                                    "
    "          out-of-place                       in-place          \n"
    "#       size         count      type   redop    root "
    "    time   algbw   busbw  #wrong     time   algbw   busbw  #wrong \n"
)
HALF = r"  [ \d.e+]{7}  [ \d.e+]{6}  [ \d.e+]{6}(  [ \d]{6}|    N/A)"
ROW = re.compile(rf"[ \d]{{12}}  [ \d]{{12}}  [ \w]{{8}}  [ a-z]{{6}}  [ \d-]{{6}}{HALF}{HALF}")


def table(outcome):
    """Gives the fields of each row, and the footer's two verdicts."""
    lines = outcome.out.splitlines()
    assert HEADINGS in outcome.out, outcome.err
    data = [line for line in lines if line and not line.startswith("#")]
    assert all(ROW.fullmatch(line) for line in data), data
    rows = [line.split() for line in data]
    (checks,) = re.findall(r"^# Out of bounds values : (\d+ (?:OK|FAILED))$", outcome.out, re.M)
    words = next(line for line in lines if "bandwidth" in line).split()
    assert words[:5] == ["#", "Avg", "bus", "bandwidth", ":"] and "e" not in words[5]
    cells = [float(row[column]) for row in rows for column in (-6, -2)]
    assert math.isclose(float(words[5]), sum(cells) / len(cells), rel_tol=1e-4, abs_tol=0.0051)
    assert outcome.out.count("out-of-place") == 1 and lines[-1] == ""
    return rows, checks, "".join(words[6:])


def check_results(document, name, sizes, ranks):
    """The JSON has more digits than the table."""
    assert len(document["results"]) == len(sizes)
    for result, asked in zip(document["results"], sizes):
        size, count = size_and_count(name, asked, 4, ranks)
        assert (result["size"], result["count"]) == (size, count)
        for half in ("out_of_place", "in_place"):
            time_us, *figures, wrong = result[half].values()
            assert wrong == (None if half == "in_place" and name in NEVER_IN_PLACE else 0)
            assert (time_us > 0) == (size > 0)
            for figure, expected in zip(figures, rates(name, size, time_us or 1, ranks)):
                assert math.isclose(figure, expected, rel_tol=1e-4, abs_tol=1e-6)
