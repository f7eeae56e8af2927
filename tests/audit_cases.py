"""Cases of the audit of operations and moves, and the checks that both back ends share."""

import re

PROGRAM = "tests/cli/audited"
ONCE = {"samples": 1, "warmup": 0}
EITHER = [False, True]
EVERY_DATA = ["plain", "tiny", "harsh", "alike"]
EVERY_TRANS = ["tn", "nn", "nt", "tt"]

# As the report names each operation, and its outputs in the order that the program spoils them.
OPERATIONS = {
    "product": ("product trans=tn m=9 n=48 k=24", ["C"]),
    "rmsnorm": ("rmsnorm of 9 x 48", ["y"]),
    "rmsnorm_backward": ("rmsnorm's backward pass", ["dx", "dweight"]),
    "softmax": ("softmax of", ["y"]),
    "softmax_backward": ("softmax's backward pass", ["dx"]),
    "swiglu": ("swiglu of", ["y"]),
    "swiglu_backward": ("swiglu's backward pass", ["dx", "dgate"]),
    "rope": ("rope of", ["y"]),
    "rope_backward": ("rope's backward pass", ["dx"]),
    "cross_entropy": ("cross_entropy of", ["lse", "loss"]),
    "cross_entropy_backward": ("cross_entropy's backward pass", ["dx"]),
    "embedding": ("embedding of", ["y"]),
    "embedding_backward": ("embedding's backward pass", ["dtable"]),
    "adamw": ("adamw of", ["master", "mean", "variance", "y"]),
    "rmsnorm_rope": ("rmsnorm and rope", ["y"]),
    "add": ("add of", ["y"]),
    "merge_losses": ("merging of losses", ["lse", "loss"]),
    "attention": ("attention of 9 queries and 48 keys", ["out", "lse", "partial"]),
    "attention_backward": ("attention's backward pass of 9 queries", ["dQ", "dK", "dV"]),
    "decode": ("decode attention", ["out", "lse"]),
}
ATTENTIONS = ["attention", "attention_backward", "decode"]
LAYERS = [op for op in OPERATIONS if op not in ["product", *ATTENTIONS]]
COPIES = ["all_gather", "ring"]
SUMS = ["all_reduce", "reduce_scatter"]


def operation(op, **params):
    return {"workload": "operation", "op": op, "cache": "hot", **params}


def move(name, **params):
    return {"workload": "move", "move": name, "cache": "hot", **params}


def check_healthy(outcome):
    """Nothing is wrong, something was looked at, and no error took much of what is allowed."""
    assert outcome.rows
    for row in outcome.rows:
        assert row["status"] == "ok", (row["params"], row["reason"])
        metrics = row["metrics"]
        if row["workload"] == "operation":
            assert metrics["audited_launches"] > 0, row["params"]
            assert metrics["audit_error_share"] < 0.8, (row["params"], metrics)
        elif row["params"]["move"] != "replicas":
            assert metrics["audited_moves"] >= row["params"]["moves"]


def spoilt_operations(dtype, by):
    """A small error in the last element of each operation's outputs, and a NaN in the first."""
    cases = []
    for op, (_, outputs) in OPERATIONS.items():
        count = len(outputs) - (op == "adamw" and dtype == "fp32")
        spoilt = operation(op, dtype=dtype, wide=op == "attention")
        cases += [
            {**spoilt, "output": list(range(1, count + 1)), "by": by},
            {**spoilt, "output": 1},
        ]
    return cases


def check_operations_are_named(outcome):
    for row in outcome.rows:
        params, reason = row["params"], row["reason"]
        assert row["status"] == "wrong", params
        name, outputs = OPERATIONS[params["op"]]
        element = f"{outputs[params['output'] - 1]}[{row['metrics']['planted']}]"
        assert f"before timing: launch 0, {name}" in reason
        found = re.search(rf": {re.escape(element)} is (\S+), expected (\S+)$", reason)
        assert found, reason
        assert (found[1] == "nan") == (params["by"] == 0)
        assert float(found[1]) != float(found[2])


def healthy_moves(dtypes):
    return [
        move([*COPIES, "replicas"], dtype="bf16", count=[1, 101], offset=[0, 3]),
        move(["all_gather", "ring"], count=40_001, offset=1),
        move(SUMS, dtype=dtypes, data=EVERY_DATA, count=5003, moves=3),
        move(["all_reduce", "reduce_scatter", "all_gather"], in_place=True, count=[1, 777]),
    ]


def spoilt_moves():
    return [
        move([*COPIES, "all_reduce", "replicas"], fault="low_bit", culprit=1),
        move([*COPIES, *SUMS], fault="unwritten", culprit=1),
        move(SUMS, fault="spoilt", culprit=1, dtype="fp32", by=1e-4, count=5003),
        move(SUMS, fault="spoilt", culprit=1, dtype="bf16", by=[0, 0.2]),
        move(["all_gather", "ring"], fault="low_bit", culprit=1, count=40_001, offset=1),
    ]


def check_moves_are_named(outcome, ranks):
    """Only the rank that holds the wrong data is blamed."""
    for row in outcome.rows:
        params, reason = row["params"], row["reason"]
        assert row["status"] == "wrong", params
        assert re.match(r"rank 1 on [^ ]+, before timing: ", reason), reason
        if params["move"] == "replicas":
            assert "replicas differ: send[0 to 100] has checksum" in reason
        else:
            name = "exchange" if params["move"] == "ring" else params["move"]
            assert f"move 1 ({name.replace('_', '-')} among {ranks} ranks): " in reason
        if params["move"] in COPIES:
            assert re.search(
                r" from rank \d arrived with checksum \w{16}, expected \w{16}$", reason
            )
        elif params["fault"] == "low_bit":
            assert reason.endswith("and most others"), reason
        elif params["fault"] == "spoilt":
            assert f"result[{params['count'] - 1}] is " in reason
