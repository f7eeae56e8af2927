"""decode_attention on the CPU: its answers, its figures and its refusals."""

import pytest

COMMON = {"workload": "decode_attention", "cache": "hot"}
DRY = ("run", "decode_attention", "--dry-run", "--format", "json")


@pytest.mark.parametrize(("isa", "threads"), [("portable", 1), ("avx2", 3), ("", 7)])
def test_awkward_shapes_in_every_build(clustermark, isa, threads):
    suite = clustermark.suite(
        {**COMMON, "batch": 3, "seq": [1, 15, 16, 17], "variation": 0, "head_dim": [64, 128]},
        {**COMMON, "batch": [1, 6], "seq": 300, "variation": 1, "page_size": [1, 7, 512]},
        {**COMMON, "batch": 2, "seq": 70, "heads": [2, 6, 10, 134], "head_dim": 64},
        {**COMMON, "batch": [1, 23], "seq": 9, "prefix": 210, "page_size": 5, "heads": 6},
        {**COMMON, "batch": 2, "seq": 9999, "kv_heads": 1, "head_dim": 64, "cache": "cold"},
        samples=1,
        warmup=0,
    )
    env = {"OMP_NUM_THREADS": str(threads), "CLUSTERMARK_ISA": isa}
    outcome = clustermark.run(suite, env=env)
    if "which this CPU lacks" in outcome.err:
        assert outcome.status == 2 and isa == "avx2"
        return
    assert {row["status"] for row in outcome.rows} == {"ok"}, outcome.err


def test_metrics(clustermark):
    sizes = ("batch=1,9", "heads=1", "kv_heads=1", "seq=4,500", "variation=0.9", "cache=hot")
    outcome = clustermark.run(
        "decode_attention", *sizes, "--samples", 2, env={"OMP_NUM_THREADS": "4"}
    )
    for row in outcome.rows:
        assert row["metrics"]["tokens_per_s"] == pytest.approx(
            row["params"]["batch"] / row["time_s"]
        )
    too_little, split, _, mixed = (row["metrics"] for row in outcome.rows)
    assert (too_little["pieces"], too_little["balance"]) == (1, 0.25)
    assert split["pieces"] == 4
    assert 9 < mixed["pieces"] <= 12 and 0.93 < mixed["balance"] <= 1


def test_a_prefix_is_stored_and_counted_once(clustermark):
    sizes = ("batch=10", "heads=6", "kv_heads=2", "seq=100", "head_dim=64", "cache=hot")
    plain, shared = clustermark(*DRY, *sizes, "prefix=0,4096", "--backend", "cpu").rows
    key_bytes = 2 * 2 * 64 * 4
    assert plain["bytes"] == 1000 * key_bytes + 60 * (2 * 64 + 1) * 4
    assert shared["bytes"] - plain["bytes"] == 4096 * key_bytes
    assert 1 <= (shared["memory_bytes"] - plain["memory_bytes"]) / (4096 * key_bytes) < 2
    assert (plain["flops"], shared["flops"]) == (4 * 60 * 100 * 64, 4 * 60 * 4196 * 64)


def test_batch_is_swept_by_default(clustermark):
    rows = clustermark(*DRY, "--backend", "cpu").rows
    assert [row["params"]["batch"] for row in rows] == [1, 2, 4, 8, 16, 32]


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("kv_heads=3", "kv_heads (3) must divide heads (8)"),
        ("prefix=20", "page_size (16) must divide prefix (20)"),
        ("variation=1.5", "variation"),
    ],
)
def test_refusals(clustermark, word, message):
    outcome = clustermark(*DRY, word, "--backend", "cpu")
    assert outcome.status == 2 and message in outcome.err


def test_what_the_kernels_cannot_take_is_skipped(clustermark):
    most = 2**63 - 1
    cases = [
        ({"dtype": "bf16"}, "the CPU kernel has fp32, not bf16"),
        ({"head_dim": 96}, "head_dim is 96"),
        ({"head_dim": most}, "head_dim is"),
        ({"batch": most}, "batch x heads"),
        ({"heads": most, "kv_heads": most}, "batch x heads"),
        ({"seq": most, "variation": 1}, "2^30 keys"),
        ({"page_size": most}, "2^30 keys"),
        ({"prefix": most, "page_size": 1}, "2^30 keys"),
        ({"batch": 2**20, "seq": 2**20}, "2^31 keys"),
    ]
    suite = clustermark.suite(*({**COMMON, "batch": 1, **case} for case, _ in cases))
    rows = clustermark("run", suite, *DRY[2:], "--backend", "cpu").rows
    assert len(rows) == len(cases)
    for row, (_, reason) in zip(rows, cases):
        assert row["status"] == "skipped" and reason in row["reason"], row
