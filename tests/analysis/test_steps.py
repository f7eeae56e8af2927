"""Models' steps in the frames, the figures, the page, the trace and `scaling`."""

import clustermark
import numpy as np
import pytest
from clustermark import load, plots
from clustermark._plots import roofline
from clustermark._results import read_run
from clustermark._timeline import lanes
from synthetic import gemm, write
from synthetic_steps import HANDOVER_S, TOKENS, train_step
from test_plots import numbers_of, texts, ticks, words_of
from test_trace import Trace

SLOW_RANK, SLOW_BY = 5, 1.25
TASKS = 17  # of a rank


def made(path, ranks, stages, slow_rank=SLOW_RANK):
    pace = np.where(np.arange(ranks) == slow_rank, SLOW_BY, 1)
    return write(path, [gemm(1e-3), train_step(pace, stages)], ranks, 4)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return made(tmp_path_factory.mktemp("steps") / "run.h5", 16, 4)


def test_tasks_and_times_are_frames(path):
    results = load(path)
    tasks, timeline = results.tasks(), results.timeline()
    assert len(tasks) == 16 * TASKS and set(tasks["case"]) == {1}
    assert list(tasks.groupby("rank")["stage"].first()) == list(timeline["stage"])
    assert tasks["microbatch"].isna().equals(tasks["name"] == "update")
    whole_s = timeline[["in_compute_s", "exposed_s", "bubble_s"]].sum(axis=1)
    assert list(whole_s) == pytest.approx([results.cases["time_s"][1]] * 16, rel=0.01)
    nothing = results.select(workload="gemm")
    assert nothing.tasks().empty and set(nothing.tasks()) <= set(tasks)
    assert list(nothing.timeline()) == list(timeline)


def test_tasks_and_waits_fill_a_ranks_step(path):
    for lane in lanes(read_run(path).cases[1]):
        waits_s = sum(wait.end_s - wait.start_s for wait in lane.waits())
        assert waits_s + lane.tasks["duration_s"].sum() == pytest.approx(lane.end_s - lane.start_s)


def test_the_page_names_the_straggler_and_not_the_last_stage(path):
    text = words_of(path).text
    assert "+25%: rank 5, node0002" in text["steps"] and "37.5%" in text["steps"]
    assert "60.0 GiB" in text["steps"] and "tokens/s per GPU" in text["headline"]
    excess = [float(it["over_median"]) for it in numbers_of(path, "ranks") if it["case"] == "1"]
    assert excess == pytest.approx((SLOW_BY - 1) * (np.arange(16) == SLOW_RANK))
    assert "rank 5, node0002: +25%" in texts(plots.timeline(load(path)))
    with pytest.raises(clustermark.InputError):
        plots.overlap(load(path))


def test_a_stage_without_peers_is_not_in_the_heat_map(tmp_path):
    assert {it["case"] for it in numbers_of(made(tmp_path / "run.h5", 4, 4), "ranks")} == {"0"}


@pytest.mark.parametrize(("stages", "rows"), [(4, 16), (128, 33)])
def test_a_large_schedule_shows_the_stragglers_pipeline(tmp_path, stages, rows):
    labels = ticks(plots.schedule(load(made(tmp_path / "run.h5", 1024, stages, 777))).axes[0].yaxis)
    each = 1024 // stages
    assert len(labels) == rows and f"stage {777 // each}, rank 777" in labels
    assert f"stage {stages - 1}, rank {1024 - each + 777 % each}" in labels


def test_the_trace_has_a_slice_for_each_task(path):
    trace, tasks = Trace(path), load(path).tasks().query("rank == 4")
    drawn = trace.of(4, "task")
    assert [it["ts"] / 1e6 for it in drawn] == pytest.approx(list(tasks["start_s"]))
    assert [it["name"] for it in drawn[-2:]] == ["backward, microbatch 7", "update"]
    assert (drawn[1]["args"]["microbatch"], drawn[1]["args"]["stage"]) == (1, 1)
    assert [it["dur"] / 1e6 for it in trace.of(4, "exposed")][:TASKS] == pytest.approx(
        [HANDOVER_S] * TASKS, rel=1e-4
    )
    short = Trace(path, "--max-events", 1000)
    assert len(short.events) <= 1000 and 0 < len(short.of(4, "task")) < TASKS


@pytest.mark.parametrize("of_inference", [{}, {"token_s": 0.01}])
def test_scaling_goes_by_tokens(tmp_path, of_inference):
    cases = {ranks: train_step(np.ones(ranks), 4).but(noise=0) for ranks in (8, 16)}
    for case in cases.values():
        case.metrics.update(of_inference)
    paths = [write(tmp_path / f"{ranks}.h5", [case], ranks) for ranks, case in cases.items()]
    points, step = clustermark.scaling(paths).points, cases[8].step
    assert set(points["rate_unit"]) == {"tokens/s"}
    assert points["rate"][0] == pytest.approx(TOKENS / step.time_s)
    assert points["waiting_s"][0] == pytest.approx(step.spent_s["bubble"].mean())


def test_every_workload_has_its_own_mark_on_the_roofline():
    markers = roofline.markers_for([f"step{number}" for number in range(60)])
    assert len(set(markers.values())) == 60
