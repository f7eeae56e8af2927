"""Real logs, in the folders nccl-tests/ and osu/ of CLUSTERMARK_FIELD_DATA, import row for row,
and get the verdicts that their figures call for."""

import os
import re
from pathlib import Path

import pytest
from verdicts import judge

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


def test_the_verdict_on_all_pairs_of_17_nodes(clustermark):
    logs = sorted((DATA / "nccl-tests/h100-pairs").glob("*.log"))
    assert clustermark("import", *logs, "-o", "pairs.h5").status == 0
    verdict = judge(clustermark, "pairs.h5")
    slow = [(1, 4), (2, 3), (2, 6), (4, 6), (4, 9), (11, 12), (13, 16), (13, 17)]
    died = [(2, 8), (3, 8), (5, 16), (7, 16), (8, 9)]
    assert sorted(verdict["named"]) == [("link", *pair) for pair in slow] + [
        ("untested", *pair) for pair in died
    ]
    assert verdict["exclude"] == "cnode2-[002,004,011,013]"


def test_ten_healthy_nodes_pass_in_one_file_or_in_ten(clustermark):
    logs = sorted((DATA / "nccl-tests/h100-nodes").glob("*_N1_G8_*.log"))
    files = [f"{number}.h5" for number in range(10)]
    for log, file in zip(logs, files, strict=True):
        assert clustermark("import", log, "-o", file).status == 0
    assert clustermark("import", *logs, "-o", "all.h5").status == 0
    verdict = judge(clustermark, "all.h5")
    assert verdict == judge(clustermark, *reversed(files))
    assert (verdict["verdict"], verdict["nodes"]) == ("PASS", 10)
    assert "peers,model" in [test["bases"] for test in verdict["tests"]]
