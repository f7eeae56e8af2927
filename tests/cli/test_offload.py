"""Layers that stream from the host's memory, on the CPU."""

import math

import pytest

PRODUCTS = ("qkv", "out", "gate_up", "down")
SIZES = {"hidden": 40, "ffn": 24, "heads": 2, "kv_heads": 1, "head_dim": 16}
OFFLOAD = {"workload": "offload", "cache": "hot", **SIZES}
WEIGHTS = 40 * (64 + 32 + 3 * 24)


@pytest.fixture
def plan(clustermark):
    def dry_run(*words):
        options = ("--dry-run", "--backend", "cpu", "--format", "json")
        return clustermark("run", "offload", *words, "cache=hot", *options)

    return dry_run


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_metrics_follow_from_the_parts_timed_alone(clustermark, ranks):
    suite = clustermark.suite(
        {**OFFLOAD, "batch": [1, 257], "layers": [1, 5], "overlap": ["on", "off"]},
        {**OFFLOAD, "batch": 2000, "layers": 2, "memory": "pageable"},
    )
    outcome = clustermark.run(suite, ranks=ranks)
    assert [row["status"] for row in outcome.rows] == ["ok"] * 9, outcome.err
    for row in outcome.rows:
        batch, layers, metrics = row["params"]["batch"], row["params"]["layers"], row["metrics"]
        assert (row["flops"], row["bytes"]) == (2 * batch * layers * WEIGHTS, 4 * layers * WEIGHTS)
        compute_s, copies_s = metrics["compute_s"], metrics["communication_s"]
        assert metrics["transfer_bytes_per_s"] == pytest.approx(row["bytes"] / copies_s)
        assert metrics["link_fraction"] is None
        assert 0 <= metrics["overlap"] <= 1
        if metrics["hidden_at_batch"] is None:
            assert metrics["extrapolated_by"] is None
        else:
            assert compute_s > copies_s
            assert metrics["hidden_at_batch"] == math.ceil(batch * copies_s / compute_s)
            assert metrics["extrapolated_by"] == pytest.approx(compute_s / copies_s)
    with outcome.file() as results:
        assert results["cases/000000/phases/communication"].shape == (ranks, 2)


def test_a_layer_that_is_computed_before_it_has_all_arrived_is_wrong(clustermark):
    """Neither layer is in its slot at the end, and only some of their rows are kept."""
    copies = [4 * layer + product for layer in (0, 2) for product in range(4)]
    seeds = [10 * copy + tenths for copy in copies for tenths in (0, 9)]
    suite = clustermark.suite({**OFFLOAD, "batch": 300, "layers": 5, "seed": [*seeds, 200]})
    outcome = clustermark.run(suite, program="tests/cli/hasty")
    *spoilt, whole = outcome.rows
    assert (len(spoilt), whole["status"]) == (len(seeds), "ok")
    widths = (64, 40, 48, 40)
    with outcome.file() as results:
        for row in spoilt:
            layer, product = divmod(row["params"]["seed"] // 10, 4)
            assert row["status"] == "wrong", row
            (wrong,) = results[f"cases/{row['case']:06d}/wrong"]
            assert wrong["buffer"].decode() == PRODUCTS[product]
            assert wrong["index"] // widths[product] // 256 == layer


def test_a_model_gives_the_layers(plan):
    whole, cut = (plan("model=llama3.1-8b", "batch=1", *it).rows[0] for it in ((), ["layers=3"]))
    layer_bytes = 4 * 218_103_808
    assert (whole["bytes"], cut["bytes"]) == (32 * layer_bytes, 3 * layer_bytes)


def test_a_model_of_experts_is_refused(clustermark, plan):
    config = (clustermark.source / "tests/models/small.json").read_text()
    mixture = '"mixtral", "num_local_experts": 4, "num_experts_per_tok": 2'
    (clustermark.folder / "config.json").write_text(config.replace('"llama"', mixture))
    refused = plan("model=config.json")
    assert refused.status == 2 and "4 experts" in refused.err
