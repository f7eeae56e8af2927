"""The results file, `show`, and the figures in them."""

import csv
import io
import json
import os
import re
import shlex

import h5py
import numpy as np
import pytest
from builds import configured
from cases import FAULTY
from verdicts import gemms, run_from, stored

TINY = ("gemm", "m=8", "n=8", "k=8", "cache=hot")


@pytest.mark.leaks
def test_the_summary_follows_from_the_samples(clustermark):
    suite = clustermark.suite(
        {"workload": "gemm", "m": 40, "n": 30, "k": 20},
        {"workload": "all_reduce", "size": "1K"},
        samples=31,
    )
    outcome = clustermark.run(suite, "cache=hot", ranks=3)
    gemm, all_reduce = outcome.rows
    with outcome.file() as results:
        assert dict(results.attrs) == {
            "format": "clustermark",
            "format_version": 1,
            "status": "complete",
        }
        alone, together = (results[f"cases/00000{i}"] for i in (0, 1))
        medians = np.median(alone["time_s"], axis=1)
        assert list(alone["rank_median_s"]) == list(medians)
        assert (gemm["time_s"], gemm["slowest_rank"]) == (np.median(medians), medians.argmax())
        assert gemm["flops_per_s"] == pytest.approx(48000 / gemm["time_s"])
        assert all_reduce["time_s"] == np.median(together["time_s"][:].max(axis=0))
        assert 1 <= together.attrs["iterations_per_sample"] <= 20
        for case, row in ((alone, gemm), (together, all_reduce)):
            assert case["time_s"].shape == case["start_s"].shape == (3, 31)
            assert list(case["rank"]) == [0, 1, 2]
            assert row["time_mean_s"] == pytest.approx(np.mean(case["time_s"]))
            assert json.loads(case.attrs["params"]) == row["params"]
            assert case.attrs["largest_error"] <= case.attrs["error_limit"]
            ends = case["start_s"][:] + case["time_s"][:] * case.attrs["iterations_per_sample"]
            assert (ends[:, :-1] <= case["start_s"][:, 1:] + 1e-8).all()
        assert 0 < alone["start_s"][:].max() < together["start_s"][:].min()
        key = "gemm impl=blas dtype=fp32 m=40 n=30 k=20 cache=hot seed=1 timing=stream ranks=3"
        assert alone.attrs["key"] == key
    assert clustermark("show", outcome.path, "--format", "json").rows == outcome.rows


def test_stopping_rules(clustermark):
    def only_case(*options):
        outcome = clustermark.run(*TINY, *options, ranks=2)
        with outcome.file() as results:
            return outcome.rows[0], dict(results["cases/000000"].attrs)

    row, _ = only_case()
    assert row["samples"] >= 20 and row["stop_reason"] in ("converged", "time_cap")
    assert row["stop_reason"] == "time_cap" or row["time_ci"] <= 0.01
    assert only_case("--seconds", 0.05, "--samples", 10000000)[0]["stop_reason"] == "seconds"
    row, attributes = only_case("--samples", 300, "--timing", "isolated")
    assert (row["samples"], row["stop_reason"], row["timing"]) == (300, "samples", "isolated")
    assert attributes["iterations_per_sample"] == 1


def test_cold_buffers_rotate_through_more_than_the_cache(clustermark):
    outcome = clustermark.run("stream", "op=copy", "size=64K", "cache=cold,hot", "--samples", 1)
    with outcome.file() as results:
        copies = [results[f"cases/00000{i}"].attrs["buffer_copies"] for i in (0, 1)]
    assert copies[0] * 2 * 65536 >= 2 * 512 * 1024 and copies[1] == 1
    assert outcome.rows[0]["memory_bytes"] >= copies[0] * 2 * 65536


def test_the_launch_is_recorded_without_secrets(clustermark):
    wrapper = clustermark.folder / "differ"
    wrapper.write_text(
        '#!/bin/sh\n[ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" = 0 ] || '
        '{ export NCCL_ALGO=Tree; unset UCX_TLS_X; }\nexec "$@"\n'
    )
    wrapper.chmod(0o755)
    settings = {"NCCL_ALGO": "Ring", "UCX_TLS_X": "rc", "NCCL_API_KEY": "hush", "OTHER": "hush"}
    line = (clustermark.build / "clustermark", "run", *TINY, "--samples=1", "--backend=cpu")
    line += ("--label", "it's mine", "-o", "out.h5")
    assert clustermark(*line, program=wrapper, ranks=3, env=settings).status == 0
    assert b"hush" not in (clustermark.folder / "out.h5").read_bytes()
    with h5py.File(clustermark.folder / "out.h5") as results:
        launch = results["launches/0"]
        assert shlex.split(launch.attrs["command"]) == [str(word) for word in line]
        assert set(json.loads(launch.attrs["libraries"])) == {"mpi", "hdf5", "cblas"}
        assert list(launch["ranks"]["rank"]) == list(launch["ranks"]["local_rank"]) == [0, 1, 2]
        rows = [tuple(row) for row in launch["environment"]]
        assert sorted(row for row in rows if row[0] in (b"NCCL_ALGO", b"UCX_TLS_X")) == [
            (b"NCCL_ALGO", b"Ring", 1, b""),
            (b"NCCL_ALGO", b"Tree", 1, b"1-2"),
            (b"UCX_TLS_X", b"", 0, b"1-2"),
            (b"UCX_TLS_X", b"rc", 1, b""),
        ]


def test_users_text_stays_text(clustermark):
    label = '=HYPERLINK("x"), \x1b[2J é\nsecond line'
    outcome = clustermark.run(*TINY, "--samples", 1, "--label", label)
    assert outcome.rows[0]["label"] == label
    (row,) = csv.DictReader(io.StringIO(clustermark("show", outcome.path, "--format=csv").out))
    assert list(row) == list(outcome.rows[0])
    assert (row["label"], row["power_w"]) == ("'" + label, "")
    assert (float(row["time_s"]), json.loads(row["params"])["m"]) == (outcome.rows[0]["time_s"], 8)
    assert "\x1b" not in clustermark("show", outcome.path).out
    assert clustermark.run(*TINY, "--samples", 1, "--label", "a\udcffb").rows[0]["label"] == "a?b"


def test_the_table(clustermark):
    line = ("run", "gemm", "m=8,16", "n=8", "k=8", "dtype=fp32,bf16", "cache=hot", "--samples", 6)
    outcome = clustermark(*line, "--backend", "cpu", ranks=2)
    lines = outcome.out.splitlines()
    assert (
        lines[0].startswith("2 ranks on 1 node: ")
        and lines[2] == "gemm  impl=blas n=8 k=8 cache=hot"
    )
    assert lines[3].split()[:3] == ["dtype", "m", "time"]
    assert re.search(r"\n  bf16 +16 [-\s]+skipped: CBLAS has no bf16 product; try", outcome.out)
    assert len(re.findall(r"^\[\d/4\] gemm", outcome.err, re.MULTILINE)) == 4
    (made,) = clustermark.folder.iterdir()
    assert f"results in {made.name}" in outcome.err
    named = f"==> {made.name} <==\n{outcome.out}"
    assert clustermark("show", made.name, made.name).out == f"{named}\n{named}"


def test_peaks_from_a_users_table(clustermark):
    table = clustermark.folder / "peaks.yaml"
    table.write_text(
        "devices:\n"
        "  - {name: '*', units: 999, tflops: {fp32: 1}, source: another size}\n"
        "  - {name: '*', tflops: {fp32: 0.5}, memory_gb_per_s: 100, source: made up}\n"
    )
    suite = clustermark.suite(
        {"workload": "gemm", "m": 128, "n": 128, "k": 128, "dtype": ["fp32", "fp64"]},
        {"workload": "gemm", "m": 128, "n": 1, "k": 128},
        {"workload": "stream", "op": "triad", "size": "8K"},
    )
    outcome = clustermark.run(suite, "cache=hot", "--peaks", table)
    square, no_peak, thin, stream = outcome.rows
    assert square["peak_fraction"] == pytest.approx(square["flops_per_s"] / 0.5e12)
    assert no_peak["peak_fraction"] is None
    for row in (thin, stream):
        assert row["peak_fraction"] == pytest.approx(row["bytes_per_s"] / 100e9)
    with outcome.file() as results:
        assert json.loads(results["launches/0"].attrs["peaks"])["source"] == "made up"


def test_show_says_what_is_wrong_with_a_file(clustermark):
    good = clustermark.run(*TINY, "--samples", 1).path
    (clustermark.folder / "short.h5").write_bytes(good.read_bytes()[:3000])
    h5py.File(clustermark.folder / "other.h5", "w").close()
    (clustermark.folder / "newer.h5").write_bytes(good.read_bytes())
    with h5py.File(clustermark.folder / "newer.h5", "r+") as newer:
        newer.attrs["format_version"] = 2
    os.mkfifo(clustermark.folder / "pipe.h5")
    for name, message in [
        ("absent.h5", "No such file"),
        ("pipe.h5", "not a regular file"),
        ("short.h5", "is cut short"),
        ("other.h5", "not a clustermark results file"),
        ("newer.h5", "has format version 2"),
    ]:
        outcome = clustermark("show", good, name)
        assert (outcome.status, outcome.out) == (2, "")
        assert name in outcome.err and message in outcome.err and outcome.err.count("\n") == 1


def test_what_cannot_be_read_is_not_taken_to_be_absent(clustermark):
    """The nodes that a check expected, and a case's tables."""
    path = stored(clustermark, [gemms(2)], 1, 2)
    with h5py.File(path, "r+") as results:
        results["launches/0"].attrs["expect"] = "node000[1-2]"
    whole = path.read_bytes()
    assert run_from(clustermark, path).status == 3

    names = whole.rindex(b"HEAP", 0, whole.index(b"rank_median_s"))
    text = whole.rindex(b"GCOL", 0, whole.index(b"node000[1-2]"))
    for at, what in ((names, "/cases/000000/"), (text, "expect of /launches/0")):
        path.write_bytes(whole[:at] + b"lost" + whole[at + 4 :])
        done = run_from(clustermark, path)
        assert done.status == 2 and f"is damaged: cannot read {what}" in done.err


def test_another_programs_kinds_of_text_are_read(clustermark):
    path = stored(clustermark, [gemms(2)], 1, 2)
    for kind in (h5py.string_dtype("ascii"), "S12"):
        with h5py.File(path, "r+") as results:
            results["launches/0"].attrs.create("expect", b"node000[1-2]", dtype=kind)
        assert "not there: node0002" in run_from(clustermark, path).out


def test_a_run_loads_the_versions_that_configure_reported(clustermark):
    with clustermark.run(*TINY, "--samples", 1).file() as results:
        loaded = json.loads(results["launches/0"].attrs["libraries"])
    for library in ("MPI", "HDF5"):
        assert configured(library) in re.findall(r"\d+(?:\.\d+)+", loaded[library.lower()])


def test_a_long_text_is_kept_in_a_file_that_any_hdf5_opens(clustermark):
    """An attribute's own value may have only 64 KiB."""
    suite = clustermark.suite({"workload": "gemm", "m": 1, "n": 1, "k": 1, "cache": "hot"})
    suite.write_text(suite.read_text() + "\n# " + "é" * 40_000)
    with clustermark.run(suite, env={"HDF5_DRIVER": "split"}).file() as results:
        assert results["launches/0"].attrs["suite"] == suite.read_text()


def test_show_ignores_columns_that_it_does_not_know(clustermark):
    path = clustermark.run(*TINY, "--samples", 1).path
    with h5py.File(path, "r+") as results:
        del results["summary"]
        columns = [("novel", "f4"), ("time_s", "f8"), ("workload", h5py.string_dtype())]
        results["summary"] = np.array([(1, 2.5, "later")], columns)
    (row,) = clustermark("show", path, "--format", "json").rows
    assert (row["workload"], row["time_s"], row["ranks"], row["power_w"]) == (
        "later",
        2.5,
        None,
        None,
    )
    assert "2.50 s" in clustermark("show", path).out


def test_a_failed_write_keeps_the_earlier_cases_and_the_old_file(clustermark):
    """A limit on the size of files stands for a full disk."""
    suite = clustermark.suite(
        {"workload": "gemm", "m": 1, "n": 1, "k": 1},
        {"workload": "gemm", "m": 1, "n": 1, "k": 2, "samples": 20000, "timing": "isolated"},
        {"workload": "gemm", "m": 1, "n": 1, "k": 3},
    )
    old = clustermark.folder / "out.h5"
    old.write_text("an earlier run")
    line = ("run", suite, "cache=hot", "seed=0", "--backend=cpu", "--force", "-o", old)
    outcome = clustermark(*line, program=FAULTY, env={"FAULTY_FILE_BYTES": "200000"})
    assert outcome.status == 3 and "File too large" in outcome.err, outcome.err
    assert old.read_text() == "an earlier run"
    assert "the file itself is an earlier run" in clustermark("show", old).err
    assert [row["params"]["k"] for row in clustermark("show", old, "--format=json").rows] == [1]
