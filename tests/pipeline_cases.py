"""Cases of the `pipeline` workload, and the checks that both back ends share."""

import pytest

SCHEDULES = ["gpipe", "1f1b", "interleaved", "breadth_first"]
TINY = {"workload": "pipeline", "tokens": 5, "width": 18, "cache": "hot"}


def every_schedule(clustermark, ranks):
    """Even stages with and without overlap; then uneven ones, with uneven groups and chunks."""
    even = {**TINY, "schedule": SCHEDULES, "layers": 2, "microbatches": ranks + 1}
    uneven = {**TINY, "schedule": "interleaved", "chunks": 3, "layers": 3, "slope": 1, "extra": 7}
    return clustermark.suite(
        {**even, "overlap": ["on", "off"]},
        {**uneven, "slow_stage": 1, "microbatches": 2 * ranks + 1},
        samples=1,
        warmup=0,
    )


def check_every_schedule(outcome, ranks):
    assert [row["status"] for row in outcome.rows] == ["ok"] * 9, outcome.err
    *even, uneven = outcome.rows
    for row in even:
        metrics = row["metrics"]
        chunks = 1 if row["params"]["schedule"] in ("gpipe", "1f1b") else 2
        assert (metrics["chunks"], row["verified"]) == (chunks, "full")
        assert metrics["bubble_formula"] == pytest.approx((ranks - 1) / chunks / (ranks + 1))
        assert metrics["bubble_predicted"] == pytest.approx(metrics["bubble_formula"])
        assert metrics["bubble"] is not None
    assert uneven["metrics"]["bubble_predicted"] > uneven["metrics"]["bubble_formula"]
