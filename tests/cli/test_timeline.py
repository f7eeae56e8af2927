"""Traced cases, on the made-up pipeline of staged.c, whose clock gives exact figures."""

import re

import numpy as np
import pytest
import verdicts
from builds import unsanitised, with_cuda
from synthetic_steps import train_step

STAGED = "tests/cli/staged"
COMPUTE_S, INSIDE_S, BEFORE_S, SLOW_BY = 1, 0.25, 0.125, 1.75
MOST_TASK_ROWS = 1 << 17
SLOW, EVEN, FLAT, OWN_RATE, GROWING, LARGE, LONG = range(7)


@pytest.fixture(scope="module")
def run(lasting_clustermark):
    cases = [
        {"stages": 2, "slow": 2, "samples": 30},
        {"stages": 4},
        {"slow": 3},
        {"own_rate": True},
        {"growth": 1},
        {"size": "33M", "samples": 1},
        {"stages": 2, "slow": 2, "microbatches": 40_000, "samples": 1},
    ]
    suite = lasting_clustermark.suite(*({"workload": "staged", **it} for it in cases), warmup=0)
    return lasting_clustermark.run(suite, "cache=hot", ranks=4, program=STAGED)


def stored(run, case, name):
    with run.file() as file:
        return file[f"cases/{case:06d}/{name}"][()]


def test_each_ranks_time_is_divided_as_it_was_marked(run):
    compute_s = 5 * COMPUTE_S * np.array([1, SLOW_BY, 2, 2])
    exposed_s = 4 * (INSIDE_S + BEFORE_S)
    wanted = {"in_compute": compute_s, "exposed": exposed_s, "bubble": 1}
    # Making an event takes 1,000 s on this clock, so none was made in these iterations.
    for name, time_s in {**wanted, "traced": compute_s + exposed_s + 1}.items():
        assert (np.broadcast_to(time_s, (9, 4)) == stored(run, SLOW, f"phases/{name}").T).all()
    assert stored(run, EVEN, "phases/bubble").shape == (4, 2)
    assert list(stored(run, SLOW, "stage")) == [0, 0, 1, 1]
    metrics = run.rows[SLOW]["metrics"]
    assert [metrics[f"{name}_s"] for name in wanted] == [compute_s.mean(), exposed_s, 1]
    assert metrics["bubble"] == pytest.approx(1 / (compute_s.mean() + exposed_s))
    assert metrics["traced_s"] == 12.5
    assert (metrics["forward_s"], metrics["loss_s"], metrics["absent_s"]) == (9, 2, None)
    assert metrics["overlap"] is None and run.rows[FLAT]["metrics"]["overlap"] is not None


def test_a_straggler_is_told_from_a_longer_stage(run):
    def named(row):
        return row["slowest_rank"], *map(row["metrics"].get, ("straggler_rank", "straggler_ratio"))

    assert named(run.rows[SLOW]) == (2, 1, SLOW_BY)
    assert named(run.rows[EVEN]) == (3, None, None)
    assert named(run.rows[FLAT]) == (2, 2, SLOW_BY)


def test_tasks_are_stored_on_the_common_clock(run):
    tasks = stored(run, EVEN, "tasks")
    assert list(tasks["rank"]) == sorted([*range(4)] * 5)
    own = tasks[tasks["rank"] == 3]
    origin_s = stored(run, EVEN, "phase_start_s/traced")[3, own["iteration"][0]]
    assert own["start_s"] - origin_s == pytest.approx([3.125, 5.5, 7.875, 10.25, 12.5])
    columns = ["name", "microbatch", "chunk", "duration_s", "exposed_s", "bubble_s"]
    assert own[[*columns, "exposed_before_s", "bubble_before_s"]][[0, 3, 4]].tolist() == [
        (b"forward", 0, 3, 2.25, INSIDE_S, 0, BEFORE_S, 3),
        (b"forward", 3, 3, 2.25, INSIDE_S, 0, BEFORE_S, 0),
        (b"loss", -1, -1, 2, 0, 0, 0, 0),
    ]


def test_too_many_tasks_are_cut_down_but_not_the_times(run):
    ranks = stored(run, LONG, "tasks")["rank"]
    assert 0.99 * MOST_TASK_ROWS < len(ranks) <= MOST_TASK_ROWS and 1 in ranks
    assert run.rows[LONG]["metrics"]["exposed_s"] == 40_000 * (INSIDE_S + BEFORE_S)
    with run.file() as file:
        assert file[f"cases/{LONG:06d}"].attrs["task_count"] == 4 * 40_001


def test_marks_that_keep_growing_fail_the_case(run):
    assert [it["status"] for it in run.rows].count("ok") == len(run.rows) - 1
    assert "had more marks than any before" in run.rows[GROWING]["reason"]


def test_token_rates_follow_from_the_row_unless_the_workload_has_its_own(run):
    row, own = run.rows[FLAT], run.rows[OWN_RATE]["metrics"]
    assert row["metrics"]["tokens_per_s"] == pytest.approx(4096 / row["time_s"])
    assert row["metrics"]["tokens_per_s_per_gpu"] == pytest.approx(1024 / row["time_s"])
    assert row["metrics"]["mfu"] is row["metrics"]["joules_per_token"] is None
    assert (own["tokens_per_s"], own["tokens_per_s_per_gpu"]) == (1200, 300)


def test_the_planned_memory_is_what_is_allocated(run, lasting_clustermark):
    line = ("staged", "size=33M", "cache=hot", "--dry-run", "--ranks", 4)
    planned = lasting_clustermark.run(*line, program=STAGED).rows[0]["memory_bytes"]
    large, small = (run.rows[it]["metrics"] for it in (LARGE, FLAT))
    assert planned == pytest.approx(large["allocated_bytes"], rel=0.05)
    assert small["allocated_bytes"] < 0.05 * planned < planned < large["peak_memory_bytes"]


@unsanitised
def test_a_models_many_buffers_take_what_was_planned(clustermark):
    line = ("train_step", "layers=2", "seq=32", "--samples", 1, "--warmup", 0)
    (row,) = clustermark.run(*line).rows
    (planned,) = clustermark.run(*line, "--dry-run", "--ranks", 1).rows
    assert planned["memory_bytes"] == pytest.approx(row["metrics"]["allocated_bytes"], rel=0.05)


@with_cuda
def test_one_gpu_is_traced_and_its_memory_measured(clustermark):
    if not (clustermark.build / "tests/emulator/lib/libcudart.so").exists():
        pytest.skip("the emulator is not built")
    line = ("staged", "size=2M", "cache=hot", "scripted=false", "--samples", 2, "--warmup", 0)
    emulator = [clustermark.source / "tests/emulator/run", "--gpus", 1, "--order", "late"]
    how = {"prefix": emulator, "env": {"CLUSTERMARK_BUILD_DIR": str(clustermark.build)}}
    peaks = clustermark.folder / "peaks.yaml"
    peaks.write_text('devices: [{name: "*", tflops: {fp32: 2}, source: made up}]')
    outcome = clustermark.run(*line, "--peaks", peaks, backend="cuda", program=STAGED, **how)
    (row,) = outcome.rows
    metrics = row["metrics"]
    assert row["memory_bytes"] == pytest.approx(metrics["allocated_bytes"], rel=0.05)
    assert metrics["peak_memory_bytes"] >= metrics["allocated_bytes"]
    assert metrics["mfu"] == pytest.approx(6e9 / row["time_s"] / 2e12)
    assert metrics["in_compute_s"] > 0 and len(stored(outcome, 0, "tasks")) == 5


def test_the_table_shows_a_steps_figures(run, lasting_clustermark):
    lines = [" ".join(it.split()) for it in lasting_clustermark("show", run.path).out.splitlines()]
    text = "\n".join(lines)
    assert "own_rate tokens/s/GPU peak memory\n2 4 4K 2 0 false 81.9 " in text
    assert "own_rate compute exposed bubble bubble/ideal note\n" in text
    assert "2 4 4K 2 0 false 77.1% 13.7% 9.1% 10.1%" in text
    assert "rank 1 computes 75% longer than its peers" in text


def judged(clustermark, case, **more):
    return verdicts.judge(clustermark, verdicts.stored(clustermark, [case], 4, 4), **more)


def test_check_blames_a_straggler_and_never_a_stage(clustermark):
    for stages in (4, 16):
        assert judged(clustermark, train_step(np.ones(16), stages))["verdict"] == "PASS"
    pace = np.where(np.arange(16) == 5, 1.25, 1)
    (finding,) = judged(clustermark, train_step(pace, 4))["findings"]
    assert (finding["kind"], finding["ranks"]) == ("gpu", [5])
    assert finding["margin"] == pytest.approx(-0.2, abs=0.01)


def test_check_does_not_blame_a_rank_for_its_busy_experts(clustermark):
    case = train_step(np.where(np.arange(16) == 5, 1.5, 1), 1)
    assert judged(clustermark, case)["named"] == [("gpu", 2)]
    assert judged(clustermark, case.but(metrics={"imbalance": 1.45}))["verdict"] == "PASS"


def test_a_baseline_holds_a_gpu_to_the_same_stage(clustermark):
    case = train_step(np.ones(16), 4)
    earlier = verdicts.stored(clustermark, [case], 4, 4, name="earlier.h5", first_node=2)
    criteria = {"baseline": earlier.name}
    assert judged(clustermark, case, criteria=criteria)["verdict"] == "PASS"
    slower = train_step(np.full(16, 1.2), 4)
    assert judged(clustermark, slower, criteria=criteria)["verdict"] == "FAIL"


def test_a_hang_while_tracing_is_judged_by_the_samples_and_not_by_the_flops(clustermark):
    """At a slow CPU's rate, its FLOPs would take a minute."""
    case = ("staged", "hang=true", "scripted=false", "cache=hot", "--samples=2", "--timeout=2")
    outcome = clustermark.run(*case, program=STAGED)
    waited = re.search(r"for (\d+) s in the traced iterations", outcome.err)
    assert outcome.status == 3 and int(waited[1]) < 60, outcome.err
