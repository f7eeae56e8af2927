"""nccl-tests' definitions, written out apart from the product's, and what both back ends share."""

import pytest
from builds import is_at_least

TAMPERED = "tests/cli/tampered"
# The seeds of `enum fault` in cli/tampered.c.
TAMPERING = {"none": 1, "missing_share": 2, "swapped_blocks": 3, "wrong_bit": 4, "open_barrier": 5}

WIDTHS = {"fp64": 8, "fp32": 4, "fp16": 2, "bf16": 2, "fp8_e4m3": 1, "fp8_e5m2": 1}
WIDTHS |= {"int8": 1, "uint8": 1, "int32": 4, "uint32": 4, "int64": 8, "uint64": 8}
TYPES = list(WIDTHS)
OPS = ["sum", "prod", "max", "min", "avg", "premulsum"]

REDUCING = ["all_reduce", "reduce_scatter", "reduce"]
ROOTED = ["broadcast", "reduce", "gather", "scatter"]
MOVING = ["all_gather", "broadcast", "all_to_all", "all_to_allv", "gather", "scatter"]
MOVING += ["sendrecv", "hypercube"]
SIZED = REDUCING + MOVING
BRIEF = {"samples": 1, "warmup": 0}
SINCE_NCCL = {
    ("dtype", "fp8_e4m3"): "2.24",
    ("dtype", "fp8_e5m2"): "2.24",
    ("register", "local"): "2.19",
    ("register", "symmetric"): "2.27",
}


def generated_traffic(params, n, total):
    """Bytes to the rank at each distance round the ring."""
    if params["traffic"] == "sparse":
        peers = [1 << i for i in range(n) if 1 << i < n]
        shares = [total / len(peers) if d in peers else 0 for d in range(n)]
    else:
        s = params["spread"] if params["traffic"] == "skewed" else 0
        shares = [(1 - s) * (total / n) + s * (d * total / (n * (n - 1) // 2)) for d in range(n)]
    return [int(share) & ~15 for share in shares]


def definition(name, params, n):
    """Count, size, the bytes of the algorithm bandwidth, and bus bandwidth over that."""
    w = WIDTHS[params["dtype"]]
    elements = params["size"] // w
    if name in ("all_reduce", "reduce", "broadcast", "sendrecv"):
        return elements, elements * w, elements * w, 2 * (n - 1) / n if name == "all_reduce" else 1
    count = elements // n & ~(16 // w - 1)
    size = n * count * w
    if name == "hypercube":
        return count, size, (n - 1) * count * w, 1
    if name == "all_to_allv":
        size = sum(generated_traffic(params, n, size))
    return count, size, size, (n - 1) / n


def expected_skip(row):
    """Part of the reason, for a case that this build could run on no machine."""
    name, params = row["workload"], row["params"]
    if name == "hypercube" and row["ranks"] not in (2, 4, 8):
        return "a power of two"
    if params.get("in_place") and name in ("sendrecv", "all_to_allv"):
        return "would receive over"
    if params.get("in_place") and name == "all_to_all" and row["impl"] == "nccl":
        return "NCCL has no all-to-all in place"
    for (key, value), release in SINCE_NCCL.items():
        if row["impl"] == "nccl" and params.get(key) == value and not is_at_least("NCCL", release):
            return f"needs NCCL {release}"
    return None


def check_rows(outcome, names):
    """Each case was verified, or rightly skipped, and its figures follow the definitions."""
    assert outcome.status == 0, outcome.err
    assert {row["workload"] for row in outcome.rows} == set(names)
    for row in outcome.rows:
        if skip := expected_skip(row):
            assert row["status"] == "skipped" and skip in row["reason"], row
            continue
        assert row["status"] == "ok" and row["time_s"] > 0, row
        if row["workload"] == "barrier":
            assert row["bytes_per_s"] is row["busbw_bytes_per_s"] is None
            continue
        count, size, moved, factor = definition(row["workload"], row["params"], row["ranks"])
        assert (row["metrics"]["count"], row["metrics"]["size_bytes"]) == (count, size), row
        assert row["bytes_per_s"] == pytest.approx(moved / row["time_s"]), row
        assert row["busbw_bytes_per_s"] == pytest.approx(factor * moved / row["time_s"]), row
        assert row["verified"] == "full"


def each_collective(roots, **params):
    """In and out of place."""
    cases = [{"workload": name, "in_place": [False, True], **params} for name in SIZED]
    for case in cases:
        if case["workload"] in ROOTED:
            case["root"] = list(roots)
        if case["workload"] == "all_to_allv":
            case["traffic"] = ["uniform", "skewed", "sparse"]
    return cases


def each_type_and_op(ranks, size):
    """The whole table for one reduction, which the rank count picks, and a part for the others."""
    whole = REDUCING[ranks % 3]
    return [
        {"workload": whole, "dtype": TYPES, "op": OPS, "size": size},
        *(
            {
                "workload": name,
                "dtype": ["bf16", "int8"],
                "op": OPS[-2:],
                "in_place": True,
                "size": size,
            }
            for name in REDUCING
        ),
        *({"workload": name, "dtype": TYPES[ranks % 4 :: 4], "size": size} for name in MOVING),
    ]


def check_verified_on(clustermark, run, ranks):
    cases = [
        *each_collective(range(ranks), size=3003),
        *each_type_and_op(ranks, size=1003),
        {"workload": "all_to_allv", "spread": [0, 0.3], "size": 3003},
        {"workload": "barrier"},
    ]
    check_rows(run(clustermark.suite(*cases, **BRIEF), "cache=hot"), [*SIZED, "barrier"])


def check_tampering_is_caught(clustermark, run, types):
    seeds = [TAMPERING[f] for f in ("missing_share", "swapped_blocks", "wrong_bit")]
    cases = [
        *({"workload": name, "seed": [TAMPERING["none"], *seeds]} for name in SIZED),
        {"workload": "all_reduce", "dtype": types, "op": OPS, "seed": seeds[0]},
        {"workload": "all_reduce", "dtype": types, "seed": seeds[1:]},
        {"workload": "all_gather", "dtype": types, "in_place": True, "seed": seeds},
    ]
    suite = clustermark.suite(*cases, **BRIEF)
    outcome = run(suite, "size=1K", "root=last", "cache=hot", program=TAMPERED)
    assert outcome.status == 1, outcome.err
    for row in outcome.rows:
        untouched = row["params"]["seed"] == TAMPERING["none"]
        assert row["status"] == ("ok" if untouched else "wrong"), row
        assert (row["time_s"] is not None) == untouched
        if row["params"]["seed"] == TAMPERING["wrong_bit"]:
            assert row["reason"].startswith(f"rank {row['ranks'] - 1} on "), row
