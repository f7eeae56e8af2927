"""What the tests of a live `check` share."""

import json

import h5py
import numpy as np

# A whole level, small enough for the emulator.
TINY = ("m=32", "n=32", "k=32", "size=4K", "cache=hot", "--samples=3", "--warmup=1")
# Where the host's clock times a link, a busy machine can slow it many times over.
LENIENT = "model_ranges: false\ntolerance: {gpu: 30%, link: 99%, collective: 99%}\n"


def blamed(verdict):
    """The findings that name something bad, as (kind, hosts, ranks)."""
    found = [f for f in verdict["findings"] if f["kind"] != "untested"]
    return sorted((f["kind"], f["hosts"], f["ranks"]) for f in found)


class Stored:
    """A check's file."""

    def __init__(self, path):
        with h5py.File(path) as file:
            self.attrs = dict(file.attrs)
            self.findings = file["findings"][:]
            launch = file[f"launches/{len(file['launches']) - 1}"]
            self.launch = dict(launch.attrs)
            self.ranks, self.absent = launch["ranks"][:], launch["absent"][:]
            self.summary = file["summary"][:] if "summary" in file else []
            self.cases = [self.read(case) for case in file.get("cases", {}).values()]

    @staticmethod
    def read(case):
        tables = ("group", "rank_median_s", "pairs")
        return {**case.attrs, **{name: case[name][:] for name in tables if name in case}}

    def planned(self, workload):
        return [c for c in self.cases if c["workload"] == workload and c["retest_of"] < 0]

    def retests(self):
        return [case for case in self.cases if case["retest_of"] >= 0]

    def left_out(self):
        return {entry["test"]: entry["reason"] for entry in json.loads(self.launch["left_out"])}


def timed_ranks(case):
    if "pairs" in case:
        ok = case["pairs"][case["pairs"]["status"] == b"ok"]
        return sorted({*ok["source"], *ok["destination"]})
    return list(np.flatnonzero(case["rank_median_s"] > 0))
