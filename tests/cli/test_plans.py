"""Sweeps, suites, `list` and the dry run."""

import pytest
from cases import SIMD_FLAGS


@pytest.fixture
def plan(clustermark):
    def rows(*arguments, backend="cpu"):
        how = ("--dry-run", "--backend", backend, "--format", "json")
        return clustermark("run", *arguments, *how).rows

    return rows


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("8..100", [8, 16, 32, 64]),
        ("1K..1M:x32", [1024, 32768, 1048576]),
        ("100..400:+128,7", [100, 228, 356, 7]),
        ("1.5k, 2 M ,1GiB,1e3,16B", [1536, 2 << 20, 1 << 30, 1000, 16]),
        ("8,8,4..8", [8, 4]),
        ("2097152T..8388607T", [1 << 61, 1 << 62]),
    ],
)
def test_sweeps(plan, text, values):
    assert [row["params"]["size"] for row in plan("sendrecv", f"size={text}")] == values


def test_lists_multiply_out_and_defaults_are_resolved(plan):
    rows = plan("attention", "heads=2,4", "causal=no,YES")
    shapes = [(r["params"]["heads"], r["params"]["kv_heads"], r["params"]["causal"]) for r in rows]
    assert shapes == [(2, 2, False), (2, 2, True), (4, 4, False), (4, 4, True)]
    assert rows[0]["params"]["dtype"] == "fp32" and rows[0]["impl"] == "simd"
    assert plan("attention", backend="cuda")[0]["params"]["dtype"] == "bf16"


@pytest.mark.parametrize(
    ("line", "flops", "size"),
    [
        ("gemm m=10 n=20 k=30 dtype=fp64", 12000, 8 * (300 + 600 + 200)),
        ("stream op=triad size=800", 200, 2400),
        ("stream op=copy size=800", 0, 1600),
        ("attention batch=2 heads=4 kv_heads=2 seq=100 head_dim=64", 20480000, 617600),
        ("attention batch=2 heads=4 kv_heads=2 seq=100 head_dim=64 causal=1", 10240000, 617600),
        ("ring_attention batch=2 heads=4 kv_heads=2 seq=100 head_dim=64", 5120000, 154400),
        ("pipelined_gemm m=64 n=32 k=16", 16384, 4 * (64 * 16 + 8 * 16 + 64 * 8)),
        ("all_gather size=1000", 0, 960),
    ],
)
def test_dry_run_counts_the_work(plan, line, flops, size):
    (row,) = plan(*line.split(), "--ranks", 4)
    assert (row["flops"], row["bytes"], row["status"]) == (flops, size, "not_run")
    assert row["time_s"] is None


def test_dry_run_memory_is_what_a_run_takes(clustermark, plan):
    line = ("ring_attention", "seq=101", "heads=2", "cache=hot")
    (planned,) = plan(*line, "--ranks", 3)
    assert list(clustermark.folder.iterdir()) == []
    (ran,) = clustermark.run(*line, "--samples", 1, ranks=3, env={"OMP_NUM_THREADS": "1"}).rows
    one_thread = clustermark(
        "run", *line, "--dry-run", "--ranks=3", "--backend=cpu", "--format=json",
        env={"OMP_NUM_THREADS": "1"},
    )  # fmt: skip
    assert one_thread.rows[0]["memory_bytes"] == ran["memory_bytes"] <= planned["memory_bytes"]


def test_attention_memory_is_linear_in_seq(plan):
    small, large = plan("attention", "seq=1M,2M", "cache=hot")
    assert large["memory_bytes"] <= 2 * small["memory_bytes"]


def test_a_suite_has_blocks_for_back_ends_and_the_command_line_wins(clustermark, plan):
    path = clustermark.folder / "my suite.yml"
    path.write_bytes(
        b"\xef\xbb\xbftiming: isolated\r\n"
        b"Cases:\r\n"
        b"  - {Workload: GEMM, m: [4, 8..16], n: 5, cpu: {k: 6}, cuda: {k: 7}}  \r\n"
        b"  - {workload: stream, op: add, backend: cuda, timing: stream}\r\n"
    )
    shapes = [tuple(row["params"][key] for key in "mnk") for row in plan(path)]
    assert shapes == [(4, 5, 6), (8, 5, 6), (16, 5, 6)]
    rows = plan(path, "m=9", "size=1K", backend="cuda")
    assert [(row["workload"], row["timing"]) for row in rows] == [
        ("gemm", "isolated"),
        ("stream", "stream"),
    ]
    assert (rows[0]["params"]["m"], rows[0]["params"]["k"], rows[1]["params"]["size"]) == (
        9,
        7,
        1024,
    )


def test_installed_suites_plan_with_nothing_skipped(clustermark, plan):
    listed = clustermark("list", "--format", "json").rows
    suites = [entry["name"] for entry in listed if entry["type"] == "suite"]
    assert sorted(suites) == sorted(p.stem for p in clustermark.source.glob("jobs/suites/*.yaml"))
    for suite in suites:
        rows = [
            row for row in plan(suite, "--ranks", 8) if row["params"].get("dtype") not in SIMD_FLAGS
        ]
        assert {row["status"] for row in rows} == {"not_run"}
    workloads = {entry["name"] for entry in listed if entry["type"] == "workload"}
    # Swinging a cluster's power is for those who ask for it by name.
    assert {row["workload"] for row in plan("quick")} == workloads - {"power_step"}


@pytest.mark.parametrize(
    ("key", "value", "taker", "namesake"),
    [
        ("batch", 3, "attention", "gemm"),
        ("mode", "reduce_scatter", "pipelined_gemm", "fusion"),
        ("width", 3, "halo", "rmsnorm"),
        ("cache", "cold", "stream", "launch"),
    ],
)
def test_a_setting_for_a_suite_passes_a_namesake_by(plan, key, value, taker, namesake):
    rows = plan("quick", f"{key}={value}", "heads=1", "--ranks", 4)
    assert {row["params"][key] for row in rows if row["workload"] == taker} == {value}
    assert not any(row["params"][key] == value for row in rows if row["workload"] == namesake)


def test_a_namesake_takes_a_setting_that_no_other_has(plan):
    assert {row["params"]["batch"] for row in plan("gemm-search", "batch=3")} == {3}


def test_a_built_in_name_hides_no_suite_in_silence(clustermark):
    for name in ("scaling", "moe"):
        clustermark.suite({"workload": "gemm"}).rename(clustermark.folder / name)
        assert f"write ./{name}" in clustermark("run", name, "--dry-run", "--backend=cpu").err
    (clustermark.folder / "moe").write_text("what: an earlier run printed")
    assert clustermark("run", "moe", "--dry-run", "--backend=cpu").err == ""


def test_list_and_help(clustermark):
    assert "pipelined_gemm" in clustermark("list").out
    described = clustermark("list", "gemm").out
    assert "mxfp8 | nvfp4 | int8; default bf16 on a GPU, fp32 on a CPU" in described
    assert "workload: gemm" in clustermark("list", "quick").out
    assert clustermark("list", "gem").status == 2
    assert clustermark().status == 2
    lists = (["list"], ["list", "gemm"], ["list", "train_step"])
    for line in (["--help"], ["run", "--help"], ["help", "show"], *lists):
        outcome = clustermark(*line)
        assert outcome.status == 0 and max(map(len, outcome.out.splitlines())) <= 100, line


def test_a_repeat_is_kept_if_it_is_sampled_differently(clustermark, plan):
    case = {"workload": "gemm"}
    assert len(plan(clustermark.suite(case, case, {**case, "seconds": 60}))) == 2
