"""The mixture of experts on the CPU. unit/routing.c holds its counts against its routes."""

import json

import pytest
from moe_cases import SIZES, check_all_ran, layouts


@pytest.mark.parametrize("ranks", [1, 2, 3, 4, 8])
def test_every_layout(clustermark, ranks):
    repeating = {**SIZES, "tokens": 150, "scale": "weak", "skew": 0.7, "ep": ["auto", 1]}
    suite = clustermark.suite(*layouts(ranks), repeating, samples=1)
    check_all_ran(clustermark.run(suite, ranks=ranks))


def planned(clustermark, ranks, *words):
    options = ("--dry-run", "--ranks", ranks, "--backend", "cpu", "--format", "json")
    return clustermark("run", "moe", *words, *options)


def test_loads_and_work(clustermark):
    sizes = ("tokens=64K", "hidden=16", "ffn=32", "experts=8", "top_k=2")
    even, zipf, extreme = planned(clustermark, 4, *sizes, "skew=0,1,16").rows
    rows, harmonic = 2 * 65536, sum(1 / i for i in range(1, 9))
    assert even["flops"] == 6 * 16 * 32 * rows / 4
    assert even["bytes"] == 4 * (2 * 65536 * 16 + 8 * 3 * 16 * 32) / 4
    assert even["metrics"]["sent_bytes"] == pytest.approx(2 * 4 * 16 * rows / 4 * 3 / 4, 1e-3)
    for row, of_ranks, of_experts in [
        (even, 1, 1),
        (zipf, 4 * (1 + 1 / 5) / harmonic, 8 / harmonic),
        (extreme, 2, 4),
    ]:
        assert row["metrics"]["imbalance"] == pytest.approx(of_ranks, 2e-3)
        assert row["metrics"]["expert_imbalance"] == pytest.approx(of_experts, 2e-3)


def test_thousands_of_ranks_form_groups(clustermark):
    sizes = ("tokens=16K", "scale=weak", "experts=256", "top_k=8", "ep=auto,8")
    rows = planned(clustermark, 16384, *sizes).rows
    assert [row["metrics"]["expert_copies"] for row in rows] == [64, 2048]
    assert all(row["metrics"]["imbalance"] < 1.01 for row in rows)


def test_a_model_gives_the_sizes(clustermark):
    config = {
        **{"architectures": ["MixtralForCausalLM"], "model_type": "mixtral", "hidden_act": "silu"},
        **{"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 1, "vocab_size": 10},
        **{"num_attention_heads": 1, "num_key_value_heads": 1},
        **{"num_local_experts": 6, "num_experts_per_tok": 3},
    }
    (clustermark.folder / "config.json").write_text(json.dumps(config))
    sparse, dense = planned(clustermark, 2, "model=config.json,tiny").rows
    assert [sparse["params"][key] for key in ("hidden", "ffn", "experts", "top_k")] == [
        64,
        96,
        6,
        3,
    ]
    experts, router, attention = 6 * 3 * 64 * 96, 6 * 64, 4 * 64 * 64
    assert sparse["metrics"]["parameters"] == experts + router + attention + (2 * 10 + 3) * 64
    assert dense["status"] == "skipped" and "tiny" in dense["reason"]


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("experts=4 top_k=5", 2, "top_k (5) is more than experts (4)"),
        ("experts=2 ep=4", 2, "ep (4) is more than experts (2)"),
        ("routing=dynamic", 2, "fixed"),
        ("ep=3", None, "ep (3) does not divide the 4 ranks"),
        ("tokens=4000000G", None, "more than 2^30 rows"),
        ("hidden=1G ffn=1G", None, "rows of at most 2^22 elements"),
    ],
)
def test_what_cannot_run_says_why(clustermark, line, status, words):
    outcome = planned(clustermark, 4, *line.split())
    if status:
        assert outcome.status == status and words in outcome.err
    else:
        (row,) = outcome.rows
        assert row["status"] == "skipped" and words in row["reason"]
