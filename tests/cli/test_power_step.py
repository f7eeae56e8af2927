"""The load that comes and goes in step. Its swing is tested under the emulator."""

import numpy as np
import pytest

STEP = ("power_step", "m=64", "n=64", "k=64", "cache=hot")
# In lame.c: rank 1 gets a signal in its sixth iteration, which is then the first that is timed.
SIGNAL = ("seed=4002", "--warmup=4")


@pytest.mark.leaks
def test_ranks_follow_the_common_clock_and_say_how_well(clustermark):
    outcome = clustermark.run(*STEP, "period=0.2", "duty=0.25", "--seconds", 0.6, ranks=3)
    (row,) = outcome.rows
    metrics = row["metrics"]
    assert (row["status"], row["samples"], row["stop_reason"]) == ("ok", 3, "seconds")
    with outcome.file() as results:
        rises = results["cases/000000/start_s"][:]
    late = rises - (metrics["first_rise_s"] + 0.2 * np.arange(3))
    assert late.min() >= 0 and late.max() <= metrics["step_error_s"] + 1e-9
    assert metrics["rise_skew_s"] == pytest.approx(np.median(np.ptp(rises, axis=0)), abs=1e-9)
    assert (metrics["swing_w"], metrics["unresolved"]) == (None, "not every rank has a meter")
    assert "period=0.2 duty=0.25" in clustermark("show", outcome.path).out


def test_a_rest_longer_than_the_timeout_is_no_hang(clustermark):
    outcome = clustermark.run(*STEP, "period=3", "duty=0.01", "--samples=1", "--timeout=2", ranks=2)
    assert (outcome.status, outcome.rows[0]["status"]) == (0, "ok"), outcome.err


@pytest.mark.parametrize("duty", [0.000001, 0.9])
def test_a_signal_to_one_rank_stops_all_at_rest_or_under_load(clustermark, duty):
    outcome = clustermark.run(
        *STEP, "period=3600", f"duty={duty}", *SIGNAL, ranks=2, program="tests/cli/lame"
    )
    assert (outcome.status, outcome.rows[0]["status"]) == (3, "not_run")
    assert "stopped by SIGUSR1 to rank 1" in outcome.err


@pytest.mark.parametrize("setting", ["duty=0", "duty=1", "period=0", "period=0.001"])
def test_a_load_or_rest_of_no_length_is_refused(clustermark, setting):
    outcome = clustermark("run", *STEP, setting, "--dry-run")
    assert outcome.status == 2 and "at least 1 ms each" in outcome.err
