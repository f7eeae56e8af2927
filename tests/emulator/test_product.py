"""The shipped program's CUDA path, on the emulated GPU, or on real ones where a test allows."""

import json
import os
import re

import pytest
from builds import is_at_least
from cases import (
    FAULTS,
    FAULTY,
    awkward_suite,
    check_every_workload_ran,
    check_planted_faults,
    count_gpus,
    planted_suite,
)

TINY_GEMM = ("gemm", "m=16", "n=16", "k=16", "cache=hot", "--warmup", 0)


def test_gpus_are_counted(clustermark, emulator):
    assert count_gpus(clustermark, emulator(gpus=3)) == 3
    assert count_gpus(clustermark, emulator(fault="no-driver")) == 0


@pytest.mark.parametrize(
    ("arch", "order", "ranks"),
    [*(("sm_80", "late", n) for n in (1, 4)), *(("sm_90", "random", n) for n in (1, 3))],
)
def test_every_workload_at_awkward_sizes(clustermark, on_any_gpus, arch, order, ranks):
    """On 2 ranks they run with the planted faults, one of which is none."""
    suite = awkward_suite(clustermark, "cuda", ranks, samples=1, warmup=0)
    outcome = on_any_gpus(suite, ranks=ranks, arch=arch, order=order, seed=ranks)
    check_every_workload_ran(clustermark, outcome, "cuda", ranks)


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_kernels_at_the_edges_of_their_tiles(clustermark, on_any_gpus, arch):
    attention = {"workload": "attention", "batch": 1, "heads": 1, "cache": "hot"}
    suite = clustermark.suite(
        {**attention, "seq": [1, 63, 64, 128, 129, 321], "head_dim": [64, 128], "causal": [0, 1]},
        {**attention, "seq": 65, "batch": 2, "heads": 4, "kv_heads": 2, "dtype": ["fp16", "bf16"]},
        {"workload": "stream", "size": [4, 12, 16, 16388], "dtype": "fp32", "cache": "hot"},
        {"workload": "gemm", "m": [1, 128], "n": [1, 128], "k": [1, 256]},
        samples=1,
        warmup=0,
    )
    outcome = on_any_gpus(suite, ranks=1, arch=arch)
    assert {row["status"] for row in outcome.rows} == {"ok"}, outcome.err


@pytest.mark.parametrize("order", ["late", "random"])
def test_rings_back_to_back_on_rotating_buffers(clustermark, on_any_gpus, order):
    ring = {"heads": 1, "seq": 530, "head_dim": 128, "causal": True, "chunks": 2}
    product = {"mode": ["all_gather", "reduce_scatter"], "m": 128, "n": 64, "k": 64}
    suite = clustermark.suite(
        {"workload": "ring_attention", **ring, "samples": 1, "warmup": 0},
        {"workload": "pipelined_gemm", **product, "warmup": 7},
        {"workload": "all_reduce", "size": 8, "timing": "isolated"},
    )
    outcome = on_any_gpus(suite, ranks=4, order=order)
    assert {row["status"] for row in outcome.rows} == {"ok"}, outcome.err


def test_every_verifier_catches_every_fault(clustermark, on_any_gpus):
    faults = FAULTS[: FAULTS.index("device_error")]
    suite = planted_suite(clustermark, "cuda", faults, samples=1, warmup=0)
    outcome = on_any_gpus(suite, "heads=1", "seq=70", "size=1004", ranks=2, program=FAULTY)
    check_planted_faults(clustermark, outcome, 2)


def test_teams_measure_at_once_and_communicators_split(clustermark, emulator):
    outcome = clustermark("cuda", program="tests/cli/teams", ranks=6, prefix=emulator(gpus=6))
    teams = sorted((json.loads(line) for line in outcome.out.splitlines()), key=str)
    assert teams == [{"status": "ok", "ranks": 3, "last": last, "split": True} for last in (4, 5)]


def test_gpu_compute_is_tuned_and_under_load_for_a_second(clustermark, on_gpus):
    marker = {"workload": "stream", "op": "copy", "samples": 1}
    path = clustermark.folder / "suite.yaml"
    cases = [
        {**marker, "size": 8},
        {"workload": "gemm", "m": 8, "n": 8, "k": 8},
        {**marker, "size": 16},
    ]
    path.write_text(json.dumps({"warmup": 0, "cases": cases}))
    outcome = on_gpus(path, "cache=hot", ranks=1)
    with outcome.file() as results:
        before, after = (results[f"cases/00000{i}/start_s"][0, 0] for i in (0, 2))
        libraries = json.loads(results["launches/0"].attrs["libraries"])
    assert after - before >= 0.999 and outcome.rows[1]["samples"] >= 20
    assert "tile=" in outcome.rows[1]["metrics"]["tuned"]["cublaslt 8x8x8"]
    assert set(libraries) >= {"cuda", "cublaslt", "nccl"}


def test_a_slow_gpu_is_named_and_a_throttled_one_shows_why(on_gpus):
    line = ("stream", "op=triad", "size=64K", "cache=hot", "--samples", 3, "--warmup", 0)
    assert on_gpus(*line, ranks=3, fault="slow:1").rows[0]["slowest_rank"] == 1
    outcome = on_gpus(*line, ranks=3, fault="throttle:2")
    assert outcome.rows[0]["slowest_rank"] == 2
    with outcome.file() as results:
        telemetry = results["launches/0/telemetry"][:]
    assert set(telemetry["meter"][telemetry["throttle_reasons"] > 1]) == {2}


def test_a_gpu_that_flips_bits_gives_wrong_results(clustermark, on_gpus):
    suite = clustermark.suite(
        {"workload": "gemm", "m": 32, "n": 32, "k": 32, "dtype": "fp32"},
        {"workload": "all_reduce", "size": "1K"},
        {"workload": "stream", "size": "4K"},
    )
    outcome = on_gpus(suite, "cache=hot", ranks=2, fault="bitflip:1")
    assert outcome.status == 1
    for row in outcome.rows:
        # A wrong addend spoils every rank's sum.
        blamed = "rank 0 on" if row["workload"] == "all_reduce" else "rank 1 on"
        assert row["status"] == "wrong" and row["reason"].startswith(blamed), row


def test_a_failed_allocation_on_one_gpu_skips_the_case_everywhere(on_gpus):
    line = ("all_reduce", "size=8G,2M,1K", "cache=hot", "--samples", 1, "--warmup", 0)
    outcome = on_gpus(*line, ranks=2, fault="alloc:1:1000000")
    too_large, refused, small = outcome.rows
    assert too_large["reason"].startswith("does not fit in memory: a rank needs 16.0 GiB")
    assert re.match(r"rank 1 on \S+: does not fit in memory: allocating", refused["reason"])
    assert (small["status"], outcome.status) == ("ok", 0)


def test_ranks_never_share_a_gpu_unasked(on_gpus):
    refused = on_gpus(*TINY_GEMM, ranks=3, gpus=2)
    assert refused.status == 2 and "local ranks 0 and 2 would share GPU-" in refused.err
    shared = on_gpus(*TINY_GEMM, "--samples", 1, "--share-device", ranks=3, gpus=2)
    with shared.file() as results:
        assert list(results["launches/0/meters"]["ranks"]) == [b"0,2", b"1"]
    summed = on_gpus("all_reduce", "size=1K", "--samples", 1, "--share-device", ranks=2, gpus=1)
    assert summed.rows[0]["status"] == "ok"


def test_a_rank_on_one_cpu_gets_a_warning(clustermark, emulator):
    prefix = ("taskset", "-c", min(os.sched_getaffinity(0)), *emulator(gpus=2))
    outcome = clustermark.run(*TINY_GEMM, "--samples", 1, backend="cuda", ranks=2, prefix=prefix)
    assert "rank 0 is bound to one CPU" in outcome.err


def test_without_a_driver(on_gpus):
    line = (*TINY_GEMM, "--samples", 1)
    assert on_gpus(*line, ranks=2, fault="no-driver").rows[0]["backend"] == "cpu"
    given = on_gpus(*line, ranks=2, fault="no-driver", env={"CUDA_VISIBLE_DEVICES": "0,1"})
    assert given.status == 2 and "the job has GPUs" in given.err


def test_attention_has_no_bank_conflicts(clustermark, on_gpus):
    counters = clustermark.folder / "counters"
    sizes = ("batch=1", "heads=1", "seq=128", "head_dim=64,128", "cache=hot")
    on_gpus("attention", *sizes, "--samples", 1, "--warmup", 0, ranks=1, counters=counters)
    launches = [json.loads(line) for line in counters.read_text().splitlines()]
    users = [launch for launch in launches if launch["shared_load_requests"]]
    assert len({launch["kernel"] for launch in users}) == 2
    assert {(u["shared_load_conflicts"], u["shared_store_conflicts"]) for u in users} == {(0, 0)}


def test_no_kernel_spills_registers(clustermark, emulator_build):
    sources = [
        p for d in ("src", "kernels", "collectives") for p in (clustermark.source / d).rglob("*.cu")
    ]
    if not is_at_least("CUDA", "12.1"):  # It spills 44 bytes there, as docs/building.md says.
        sources.remove(clustermark.source / "kernels/attention/wgmma.cu")
    if not is_at_least("CUDA", "12.4"):  # It has no kernels then.
        sources.remove(clustermark.source / "kernels/peak/mma_fp8.cu")
    assert sources
    for source in sources:
        report = emulator_build / source.relative_to(clustermark.source).with_suffix(".ptxas")
        frames = re.findall(
            r"(\d+) bytes stack frame, (\d+) bytes spill stores", report.read_text()
        )
        assert frames and set(frames) == {("0", "0")}, source
