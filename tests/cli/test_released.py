"""Files of earlier releases still open, whole.

In released/, COMMIT.h5.gz is a small run by that commit on 2 CPU ranks, and COMMIT.json is what its
own `show --format json` printed.
"""

import gzip
import json
from pathlib import Path

import pytest

RELEASED = Path(__file__).parent / "released"


@pytest.fixture(params=["75c0b68"])
def rows(request, clustermark):
    packed = (RELEASED / f"{request.param}.h5.gz").read_bytes()
    (clustermark.folder / "old.h5").write_bytes(gzip.decompress(packed))
    return json.loads((RELEASED / f"{request.param}.json").read_text())


def test_every_field_is_shown_as_it_was(clustermark, rows):
    shown = clustermark("show", "old.h5", "--format", "json").rows
    assert [{name: row[name] for name in rows[0]} for row in shown] == rows


def test_it_is_judged(clustermark, rows):
    verdict = clustermark("check", "--from", "old.h5", "--format", "json").rows
    skipped = [row for row in rows if row["status"] == "skipped"]
    assert (verdict["verdict"], verdict["devices"]) == ("INCOMPLETE", 2)
    assert [finding["kind"] for finding in verdict["findings"]] == ["untested"] * len(skipped)


def test_it_is_reported(clustermark, rows):
    assert clustermark("report", "old.h5").status == 0
    page = (clustermark.folder / "old.html").read_text()
    assert all(row["workload"] in page and (row["reason"] or "") in page for row in rows)
