"""Real logs, in the folders nccl-tests/ and osu/ of CLUSTERMARK_FIELD_DATA, import row for row."""

import os
import re
from pathlib import Path

import pytest

DATA = Path(os.environ["CLUSTERMARK_FIELD_DATA"]).resolve()


def logs_and_rows(clustermark, folder):
    logs = sorted(path for path in (DATA / folder).rglob("*") if path.suffix in (".log", ".txt"))
    done = clustermark("import", *logs, "-o", "all.h5")
    assert logs and done.status == 0, done.err
    rows = {}
    for row in clustermark("show", "all.h5", "--format", "json").rows:
        if row["status"] != "failed":
            rows.setdefault((row["metrics"]["log"], row["metrics"]["line"]), []).append(row)
    return logs, rows


def lines_like(logs, pattern):
    return {
        (str(log), number): line.split()
        for log in logs
        for number, line in enumerate(log.read_text().split("\n"), 1)
        if re.match(pattern, line)
    }


def test_nccl_tests(clustermark):
    logs, rows = logs_and_rows(clustermark, "nccl-tests")
    lines = lines_like(logs, r"\s*\d+\s+\d+\s+[a-z]\w+(\s+\S+){8,}")
    assert lines.keys() == rows.keys()
    for place, words in lines.items():
        for row, (time_us, _, busbw, _) in zip(
            rows[place], (words[-8:-4], words[-4:]), strict=True
        ):
            assert (row["metrics"]["size_bytes"], row["metrics"]["count"]) == (
                *map(int, words[:2]),
            )
            assert row["time_mean_s"] == pytest.approx(1e-6 * float(time_us)), place
            assert row["busbw_bytes_per_s"] == pytest.approx(1e9 * float(busbw), abs=5.01e6), place


def test_osu(clustermark):
    logs, rows = logs_and_rows(clustermark, "osu")
    lines = lines_like(logs, r"\d+\s+\d+\.\d+")
    assert lines.keys() == rows.keys()
    for place, words in lines.items():
        (row,) = rows[place]
        assert row["params"]["size"] == int(words[0])
        assert row["time_mean_s"] == pytest.approx(1e-6 * float(words[1])), place
