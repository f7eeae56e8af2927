"""Cases of the memory-bound workloads, and the checks that both back ends share."""

PROGRAM = "tests/cli/layers"
# In the order of `enum trial` in cli/layers.c.
TRIALS = ["differences", "no_cache", "harsh_logits"]
TRIALS += ["share", "accumulation", "sum", "sum_in_place", "merge"]
BOTH = {"pass": ["forward", "backward"]}


def every_operation(rows, width, **common):
    """Each workload and pass on rows of these widths; for rope, on heads of twice as many."""
    matrix = {"rows": rows, "width": width}
    heads = {"batch": 1, "heads": rows, "seq": 2, "head_dim": [2 * w for w in width], "position": 5}
    cases = [
        *({"workload": name, **BOTH, **matrix} for name in ("rmsnorm", "softmax", "swiglu")),
        {"workload": "rope", **BOTH, **heads},
        {"workload": "cross_entropy", **BOTH, "rows": rows, "vocab": width},
        {"workload": "embedding", **BOTH, **matrix, "vocab": [2, 5]},
        {"workload": "adamw", **matrix},
        {"workload": "fusion", **heads},
    ]
    return [{**case, **common} for case in cases]


def harsh_logits(width, **common):
    common.update(rows=9, seed=TRIALS.index("harsh_logits"))
    return [
        {"workload": "softmax", "width": width, **common},
        {"workload": "cross_entropy", **BOTH, "vocab": width, **common},
    ]


def as_a_model_calls_them(rows, width, dtype):
    """What the interface has and no workload of its own uses."""
    share, accumulation = TRIALS.index("share"), TRIALS.index("accumulation")
    matrix = {"rows": rows, "width": width, "dtype": dtype}
    backward = {"pass": "backward", "seed": [share, accumulation], **matrix}
    sums = [TRIALS.index("sum"), TRIALS.index("sum_in_place")]
    logits = {"rows": rows, "vocab": width, "dtype": dtype, "seed": share}
    return [
        {"workload": "rmsnorm", **backward},
        {"workload": "embedding", **backward, "vocab": [3, 40]},
        {"workload": "embedding", **matrix, "vocab": 3, "seed": share},
        {"workload": "cross_entropy", **BOTH, **logits},
        {"workload": "adamw", **matrix, "seed": share},
        {"workload": "swiglu", **matrix, "seed": sums},
        {"workload": "swiglu", **matrix, "dtype": "fp32", "seed": TRIALS.index("merge")},
    ]


def run_all(run, clustermark, cases, **how):
    suite = clustermark.suite(*cases, samples=1, warmup=0)
    outcome = run(suite, "cache=hot", program=PROGRAM, **how)
    faults = [
        (r["workload"], r["params"], r["reason"]) for r in outcome.rows if r["status"] != "ok"
    ]
    assert not faults, "\n".join(map(str, faults))
    assert outcome.status == 0, outcome.err
    return outcome.rows


def check_finite_differences(run, clustermark, dtype, **how):
    """Of the forward reference, against the backward reference and against the kernel."""
    cases = every_operation(9, [7, 8], dtype=dtype, seed=TRIALS.index("differences"))
    rows = run_all(run, clustermark, [case for case in cases if "pass" in case], **how)
    compared = {
        (row["workload"], name)
        for row in rows
        for name in ("dx", "dgate", "dweight", "dtable")
        if row["metrics"].get(name, 0) >= 7
    }
    assert compared == {
        *((name, "dx") for name in ("rmsnorm", "softmax", "swiglu", "rope", "cross_entropy")),
        *(("rmsnorm", "dweight"), ("swiglu", "dgate"), ("embedding", "dtable")),
    }
