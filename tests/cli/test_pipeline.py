"""The `pipeline` workload on the CPU. tests/unit/pipeline.c has the schedules' own properties."""

import pytest
from pipeline_cases import SCHEDULES, TINY, check_every_schedule, every_schedule


def planned(clustermark, *settings, ranks):
    options = ("--dry-run", "--ranks", ranks, "--backend", "cpu", "--format", "json")
    return clustermark("run", "pipeline", *settings, *options)


@pytest.mark.parametrize("ranks", [2, 3, 8])
def test_every_schedule_is_verified(clustermark, ranks):
    check_every_schedule(clustermark.run(every_schedule(clustermark, ranks), ranks=ranks), ranks)


def test_uneven_stages_have_the_predicted_bubble(clustermark):
    case = {**TINY, "schedule": "gpipe", "microbatches": 5, "layers": 2}
    suite = clustermark.suite({**case, "extra": 3, "slow_stage": 1}, {**case, "slope": 4})
    rows = clustermark.run(suite, ranks=3).rows
    for row, layers in zip(rows, ([2, 5, 2], [2, 4, 6]), strict=True):
        # One microbatch passes every stage, and the slowest stage holds up each of the others.
        step, busy = sum(layers) + 4 * max(layers), 5 * sum(layers) / 3
        assert row["metrics"]["bubble_predicted"] == pytest.approx(step / busy - 1)
        assert row["flops"] == pytest.approx(busy * 6 * TINY["tokens"] * TINY["width"] ** 2)


def test_a_long_chain_and_long_sums_stay_exact(clustermark):
    chain = {**TINY, "schedule": "breadth_first", "chunks": 30, "layers": 300, "microbatches": 2}
    sums = {**TINY, "layers": 1, "tokens": 4000, "microbatches": 100, "width": 16}
    wide = {**TINY, "layers": 1, "tokens": 3, "microbatches": 2, "width": 1100}
    suite = clustermark.suite(chain, sums, wide, samples=1, warmup=0)
    outcome = clustermark.run(suite, env={"OMP_NUM_THREADS": "1"})
    assert [row["status"] for row in outcome.rows] == ["ok"] * 3, outcome.err


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ("schedule=gpipe chunks=2", "chunks is 2, but gpipe has one on each stage"),
        ("schedule=interleaved microbatches=7", "microbatches, 7: interleaved needs one for each"),
        ("schedule=breadth_first chunks=3", "layers is 4, which does not divide into 3 chunks"),
        ("microbatches=1G", "1073741824 microbatches x 1 chunks are more than"),
        ("slow_stage=8", "slow_stage is 8, but the last stage is 7"),
    ],
)
def test_a_skip_names_the_number_at_fault(clustermark, settings, reason):
    (row,) = planned(clustermark, *settings.split(), ranks=8).rows
    assert row["status"] == "skipped" and reason in row["reason"]


def test_an_odd_width_is_refused(clustermark):
    outcome = planned(clustermark, "width=33", ranks=2)
    assert outcome.status == 2 and "width is 33, and must be even" in outcome.err


def test_a_dry_run_plans_a_long_pipeline(clustermark):
    settings = (f"schedule={','.join(SCHEDULES)}", "microbatches=4096", "tokens=16")
    rows = planned(clustermark, *settings, ranks=128).rows
    assert [row["metrics"]["slots"] for row in rows] == [4096, 128, 383, 8192]
    assert [row["metrics"]["bubble_formula"] * 4096 for row in rows] == [127, 127, 63.5, 63.5]
