"""Tables for people keep to 100 columns, and lose nothing by it."""

import re

import pytest
from builds import with_cuda
from cases import FAULTY, seed_of
from clustermark._files import runs_in


def widest(text):
    return max(map(len, text.splitlines()))


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_every_suites_plan_fits(clustermark, backend):
    listed = clustermark("list", "--format=json").rows
    suites = [entry["name"] for entry in listed if entry["type"] == "suite"]
    assert len(suites) > 10
    for suite in suites:
        done = clustermark("run", suite, "--dry-run", "--ranks=8", "--backend", backend)
        assert done.status == 0 and widest(done.out) <= 100, done.out + done.err


@with_cuda
def test_a_wide_grid_goes_on_below_with_numbered_rows(clustermark):
    line = ("run", "training", "--dry-run", "--ranks=16", "--backend=cuda")
    steps = [row for row in clustermark(*line, "--format=json").rows if row["params"].get("shard")]
    _, first, second, *_ = clustermark(*line).out.split("\n\n")
    left = [row.split() for row in first[first.index("  row") :].splitlines()]
    right = [row.split() for row in second.splitlines()]
    numbers = ["row", *map(str, range(1, len(steps) + 1))]
    assert [row[0] for row in left] == [row[0] for row in right] == numbers
    assert right[0][-1] == "memory" and not set(left[0][1:]) & set(right[0])
    for step, settings, figures in zip(steps, left[1:], right[1:]):
        assert settings[left[0].index("seq")] == str(step["params"]["seq"])
        assert float(figures[-2]) == pytest.approx(step["memory_bytes"] / 2**30, rel=0.01)


def test_a_long_label_is_broken_between_characters(clustermark):
    label = "é" * 130
    table = clustermark("run", "gemm", "--dry-run", "--backend=cpu", "--label", label).out
    assert widest(table) <= 100 and "".join(table.split()).startswith(f"{label},1rank")


def test_a_folder_stands_for_its_runs(clustermark):
    (clustermark.folder / "runs").mkdir()
    assert "runs is a folder with no results files" in clustermark("show", "runs").err
    gemm = ("gemm", "m=8", "n=8", "k=8", "cache=hot", "--samples=1")
    whole = clustermark.run(*gemm).path
    killed = clustermark.run(*gemm, f"seed=0,{seed_of('kill')}", program=FAULTY)
    for name in ("a.h5", "b.h5", "d.hdf5", ".hidden.h5", "notes.txt"):
        (clustermark.folder / "runs" / name).symlink_to(whole)
    for name in ("b.h5.parts", "c.parts"):
        (clustermark.folder / "runs" / name).symlink_to(f"{killed.path}.parts")
    names = re.findall("^==> runs/(.*) <==$", clustermark("show", "runs/").out, re.M)
    assert names == ["a.h5", "b.h5", "c", "d.hdf5"]
    assert names == [it.name for it in runs_in(clustermark.folder / "runs")]
