"""`clustermark trace`."""

import json
import shutil
from collections import defaultdict

import h5py
import numpy as np
import pytest
from in_process import verb
from synthetic import all_reduce, gemm, pipelined_gemm, write


class Trace:
    def __init__(self, path, *options):
        output = path.with_suffix(".json")
        done = verb("trace", path, "-o", output, *options)
        assert done.status == 0, done.err
        self.err = done.err
        self.events = json.loads(output.read_text(), parse_constant=pytest.fail)["traceEvents"]
        names = {(e["name"], e["pid"], e.get("tid")): e["args"].get("name") for e in self.events}
        self.tracks = defaultdict(list)  # by the host, and the rank or the counter's name
        for event in (it for it in self.events if it["ph"] != "M"):
            thread = names.get(("thread_name", event["pid"], event.get("tid")), "")
            name = int(thread.split()[1]) if thread.startswith("rank") else thread or event["name"]
            self.tracks[names["process_name", event["pid"], None], name].append(event)
        for events in self.tracks.values():
            check_nesting(events)

    def of(self, rank, kind):
        return [
            e
            for (_, it), some in self.tracks.items()
            if it == rank
            for e in some
            if e["cat"] == kind
        ]

    @property
    def ranks(self):
        return sorted(it for _, it in self.tracks if isinstance(it, int))


def check_nesting(events):
    """Perfetto drops a slice that overlaps another in part. Of two that start at once, it takes the
    first for the outer."""
    ends = []
    for event in sorted((it for it in events if it["ph"] == "X"), key=lambda it: it["ts"]):
        start, end = round(event["ts"] * 1e3), round((event["ts"] + event["dur"]) * 1e3)
        ends = [it for it in ends if it > start]
        assert start <= end <= min(ends, default=end), event
        ends.append(end)


def span_s(event):
    return pytest.approx([event["ts"] / 1e6, (event["ts"] + event["dur"]) / 1e6], abs=2e-9)


def test_a_real_run_is_drawn_at_the_files_times(clustermark):
    small = {"dtype": "fp32", "m": 32, "n": 32, "k": 32}
    suite = clustermark.suite(
        {"workload": "gemm", **small},
        {"workload": "pipelined_gemm", "mode": "all_gather", **small},
        {"workload": "sendrecv", "size": 64, "group": 2},
        {"workload": "latency", "size": 64},
        {"workload": "pair_scan", "size": 64},
        {"workload": "all_gather", "size": 4},
        samples=3,
    )
    path = clustermark.run(suite, "cache=hot", ranks=4).path
    done = clustermark("trace", path)
    assert done.status == 0 and done.err.endswith(f"is in {path.with_suffix('.trace.json')}\n")
    trace = Trace(path)
    assert trace.ranks == [0, 1, 2, 3] and "without times: case 5" in trace.err
    with h5py.File(path) as file:
        cases = [file[f"cases/{it:06d}"] for it in range(5)]
        samples = iter(trace.of(3, "sample"))
        for case in cases[:4]:
            batch = case.get("rank_iterations", [case.attrs["iterations_per_sample"]] * 4)[3]
            for start_s, time_s in zip(case["start_s"][3], case["time_s"][3]):
                assert span_s(next(samples)) == [start_s, start_s + batch * time_s]
        phases = trace.of(3, "phase")
        assert [it["name"] for it in phases] == ["together", "compute", "communication"] * 3
        start_s, time_s = (cases[1][f"{it}/compute"][3, 2] for it in ("phase_start_s", "phases"))
        assert span_s(phases[7]) == [start_s, start_s + cases[1].attrs["phase_iterations"] * time_s]
        assert cases[1]["start_s"][3, -1] < start_s < cases[2]["start_s"][3, 0]
        met = [it for it in cases[4]["pairs"][()] if 3 in (it["source"], it["destination"])]
    drawn = {it["name"]: it["ts"] / 1e6 for it in trace.of(3, "pair")[1:]}
    names = (f"round {it['round']} with rank {it['source'] + it['destination'] - 3}" for it in met)
    assert len(met) == 3 and drawn == pytest.approx(dict(zip(names, (it["start_s"] for it in met))))


def test_it_shows_who_waited_for_whom(tmp_path):
    slow = np.array([1, 1, 1, 1, 1, 1.5, 1, 1]) * 1e-3
    late = np.add.outer(np.arange(8) == 2, 10.0 * np.arange(2)) * 4e-3 + 9
    cases = [
        gemm(slow),
        all_reduce(slow).but(group_size=4),
        pipelined_gemm(2e-3, slow, 1e-3),
        all_reduce(np.where(np.arange(8) == 2, 6e-4, 1e-3)).but(tables={"start_s": late}),
    ]
    path = write(tmp_path / "run.h5", [it.but(noise=0, samples=2) for it in cases], 8, 4)

    def waits(case, rank):
        found = Trace(path, "--cases", case, "--ranks", rank).of(rank, "wait")
        return {(it["name"], it["args"]["host"], round(it["dur"])) for it in found}

    assert waits(0, 0) == {("waits for rank 5", "node0002", 10_000)}
    assert waits(1, 4) == waits(2, 0) == {("waits for rank 5", "node0002", 5000)}
    assert waits(3, 7) == {("ahead of rank 2", "node0001", 4000)}
    assert not waits(0, 5) and not waits(1, 0) and not waits(3, 2)


def test_phases_without_start_times_are_not_placed(tmp_path):
    path = write(tmp_path / "run.h5", [pipelined_gemm(2e-3, 1.5e-3, 1e-3).but(noise=0)], 2)
    with h5py.File(path, "r+") as file:
        del file["cases/000000/phase_start_s"]
    trace = Trace(path)
    assert not trace.of(0, "phase") and trace.of(0, "case")[0]["args"]["compute_s"] == 1.5e-3


def test_power_is_a_counter_of_its_host(tmp_path):
    host = ['a"\n<b>', "b"]
    path = write(
        tmp_path / "run.h5", [gemm(1e-3)], 2, 1, watts=[600, 300], rank_columns={"host": host}
    )
    power = Trace(path).tracks['a"?<b>', "gpu power, meter 0 (rank 0)"]
    with h5py.File(path) as file:
        stored = file["launches/0/telemetry"][: len(power)]
    assert [it["args"]["W"] for it in power] == list(stored["power_w"]) and 600 in stored["power_w"]
    assert [it["ts"] / 1e6 for it in power] == pytest.approx(stored["time_s"])
    assert {it for it, _ in Trace(path, "--ranks", "b").tracks} == {"all ranks", "b"}


def test_a_resumed_run_goes_on_after_its_pause(tmp_path):
    path = write(tmp_path / "run.h5", [gemm(1e-3), gemm(1e-3, m=1)], 2)
    with h5py.File(path, "r+") as file:
        file.copy("launches/0", "launches/1")
        file["launches/1"].attrs["clock_origin_unix_s"] += 60
        file["cases/000001"].attrs["launch"] = 1
        start_s = file["cases/000001/start_s"][0, 0]
    assert Trace(path).of(0, "case")[1]["ts"] / 1e6 == pytest.approx(60 + start_s)


def test_a_large_run_is_bounded_and_keeps_its_slowest_rank(tmp_path):
    time_s = np.where(np.arange(2048) == 1234, 2e-3, 1e-3)
    cases = [
        it.but(samples=100, noise=0.05)
        for it in (gemm(time_s), all_reduce(1e-3), pipelined_gemm(2e-3, 1e-3, 1e-3))
    ]
    path = write(tmp_path / "run.h5", cases, 2048, watts=600, readings=30)
    for most in (200, 6000):
        trace = Trace(path, "--max-events", most)
        assert most / 3 < len(trace.events) <= most and 1234 in trace.ranks
        assert "of 2,048 ranks are drawn" in trace.err and "only the first samples" in trace.err
        assert trace.of(1234, "case")[0]["dur"] == pytest.approx(2e6, rel=0.03)
    trace = Trace(path, "--ranks", "3,8-9,node0100", "--cases", "all_reduce")
    assert trace.ranks == [3, 8, 9, *range(792, 800)] and len(trace.of(9, "sample")) == 100


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "run.h5 --ranks 1,64",
            "--ranks: nothing is '64'; the file has 0-63, with the hosts node0001",
        ),
        (
            "run.h5 --cases gem",
            "nothing is 'gem'; the file has 0-1, with the workloads gemm, all_reduce",
        ),
        ("run.h5 --cases 1", "run.h5 has no timed case among those"),
        ("run.h5 --ranks 0-99999999999 --max-events 100", "1 case on 64 ranks need more than 100"),
        ("run.h5 --max-events 1e6", "'1e6' is not a whole number"),
        ("run.h5 -o run.h5", "it is where the results are"),
        ("run.h5 -o copy.json", "it is an HDF5 file"),
        ("log.h5", "log.h5 was imported from logs"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, monkeypatch, line, message):
    monkeypatch.chdir(tmp_path)
    shutil.copy(write("run.h5", [gemm(1e-3), all_reduce(1).but(status="skipped")], 64), "copy.json")
    write("log.h5", [all_reduce(1).but(summary={"source": "osu"})])
    done = verb("trace", *line.split())
    assert (done.status, done.err.count("\n")) == (2, 1) and message in done.err
    assert len(list(tmp_path.iterdir())) == 3
