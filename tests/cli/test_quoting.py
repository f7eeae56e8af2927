"""What a workload tells `check` and `report` through its metrics."""

from cases import workloads
from verdicts import gemms, judge, stored

IN_BYTES = {"quant_gemm", "decode_attention", "rmsnorm", "softmax", "swiglu", "rope"}
IN_BYTES |= {"cross_entropy", "embedding", "adamw", "fusion"}


def planned(clustermark, *cases):
    line = ("--dry-run", "--ranks=4", "--backend=cpu", "--format=json")
    return clustermark("run", clustermark.suite(*cases), *line).rows


def test_the_plans_say_what_older_files_are_taken_to(clustermark):
    rows = planned(clustermark, *({"workload": it["name"]} for it in workloads(clustermark)))

    def having(name, value):
        return {row["workload"] for row in rows if row["metrics"].get(name) == value}

    assert having("quoted_in", "B/s") >= IN_BYTES
    assert having("quoted_in", "s") >= {"latency", "congestion"}
    assert having("directions", 2) >= {"bidirectional", "bisection", "pair_scan"}
    assert not any("variant" in row["metrics"] for row in rows)


def test_a_variant_names_what_departs_from_the_default(clustermark):
    rows = planned(
        clustermark,
        {"workload": "gemm", "trans": "nn", "batch": 2, "m": 8},
        {"workload": "ring_attention", "pass": "backward", "causal": True},
    )
    variants = {tuple(row["metrics"]["variant"]) for row in rows}
    assert variants == {("trans", "batch"), ("pass",)}


def test_a_floor_holds_for_a_new_workloads_variant_only_if_it_names_it(clustermark):
    plain = gemms(2, workload="novel", params={"way": "forth"})
    slow = gemms(2, tflops=100, workload="novel", params={"way": "back"})
    path = stored(clustermark, [plain, slow.but(metrics={"variant": ["way"]})], 1, 2)
    floor = {"workload": "novel", "min": "200 TFLOP/s"}
    floors = (floor, {**floor, "params": {"way": "back"}})
    verdicts = [judge(clustermark, path, criteria={"floors": [it]})["verdict"] for it in floors]
    assert verdicts == ["PASS", "FAIL"]
