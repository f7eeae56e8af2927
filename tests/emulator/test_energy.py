"""Energy, throttling and swing, against the power that the stand-in for NVML plays."""

import numpy as np
import pytest

# A slow GPU sleeps through its work, so it is busy for all of the loop on a busy machine too.
GEMM = ("gemm", "m=8", "n=8", "k=8", "cache=hot")
QUICK = [(0, 200), (0.5, 600), (1.2, 600), (1.6, 300), (2.37, 200)]
GENTLE = [(0, 200), (3, 600), (4, 600), (7.3, 200)]
RESET_S = 4.3


def playing(knots):
    return {"EMULATOR_POWER": ",".join(f"{time}:{watts}" for time, watts in knots)}


def true_watts(knots, gpu, times):
    """GPU i draws 50 i watts more than the trace, which is on the monotonic clock."""
    seconds, watts = zip(*knots)
    return np.interp(times % seconds[-1], seconds, watts) + 50 * gpu


def window_of(results, row):
    start = row["start_s"] - results["launches/0/ranks"][0]["clock_offset_s"]
    return start + row["window_s"] * (np.arange(10_000) + 0.5) / 10_000


def account_of(clustermark, outcome, level):
    return clustermark("show", outcome.path, "--account", level, "--format", "json").rows


def test_energy_is_within_2_percent_across_a_reset_and_on_a_shared_gpu(clustermark, on_gpus):
    """Ranks 0 and 2 share GPU 3. NVML lists the GPUs in another order than CUDA."""
    env = {**playing(QUICK), "EMULATOR_ENERGY_RESET": str(RESET_S), "CUDA_VISIBLE_DEVICES": "3,1"}
    fault = "slow-gemm:1:5000,throttle:1,slow-gemm:3:10000"
    line = (*GEMM, "--energy", "--seconds", 8, "--share-device")
    outcome = on_gpus(*line, ranks=3, gpus=4, env=env, fault=fault)
    with outcome.file() as results:
        assert list(results["launches/0/meters"]["ranks"]) == [b"0,2", b"1"]
        energy = results["cases/000000/energy"][:]
        windows = [window_of(results, row) for row in energy]
        iteration_s = results["cases/000000/time_s"][:].mean()
    watts = [true_watts(QUICK, gpu, times).mean() for gpu, times in zip((3, 1), windows)]
    for row, times, mean in zip(energy, windows, watts):
        assert times[0] // RESET_S < times[-1] // RESET_S
        assert row["counter_j"] == pytest.approx(mean * row["window_s"], rel=0.02)
        assert row["integral_j"] == pytest.approx(mean * row["window_s"], rel=0.02)

    (row,), (job,) = outcome.rows, account_of(clustermark, outcome, "job")
    ranks = account_of(clustermark, outcome, "rank")
    assert (job["scope"], job["ranks"], job["meters"], job["power_limit_w"]) == ("gpu", 3, 2, 1400)
    assert job["power_w"] == pytest.approx(sum(watts), rel=0.02)
    assert job["peak_power_w"] == pytest.approx(750 + 650)
    assert job["energy_j"] == pytest.approx(sum(energy["counter_j"] / energy["iterations"]))
    assert 0.98 <= job["energy_j"] / (sum(watts) * iteration_s) <= 1.02 / 0.8
    assert (row["energy_j"], row["power_w"]) == (job["energy_j"], job["power_w"] / 2)
    assert row["flops_per_j"] == job["flops_per_j"] == pytest.approx(3 * 1024 / job["energy_j"])
    assert [(rank["rank"], rank["ranks"]) for rank in ranks] == [(0, 2), (1, 1), (2, 2)]
    assert [rank["power_w"] for rank in ranks] == pytest.approx(
        [watts[0] / 2, watts[1], watts[0] / 2], rel=0.02
    )
    assert sum(rank["energy_j"] for rank in ranks) == pytest.approx(job["energy_j"])

    healthy, throttled = ranks[:2]
    assert healthy["throttled_s"] == throttled["power_cap_s"] == 0
    assert throttled["hw_thermal_s"] == throttled["throttled_s"] == throttled["observed_s"] > 7
    assert (healthy["clock_mhz"], throttled["clock_mhz"], job["temperature_c"]) == (1980, 990, 89)
    assert row["throttled_fraction"] == pytest.approx(0.5, abs=0.05)
    table = clustermark("show", outcome.path, "--account", "all").out
    assert table.count("HW thermal 100%") == 1 and "rank 2" in table


def test_the_1_s_average_alone_gives_energy_within_2_percent(on_gpus):
    env = {**playing(GENTLE), "EMULATOR_NVML_LACKS": "energy,instant-power"}
    line = (*GEMM, "--energy", "--samples", 1)
    outcome = on_gpus(*line, ranks=1, env=env, fault="slow-gemm:0:10000")
    with outcome.file() as results:
        (row,) = results["cases/000000/energy"]
        mean = true_watts(GENTLE, 0, window_of(results, row)).mean()
    assert np.isnan(row["counter_j"])
    assert row["integral_j"] == pytest.approx(mean * row["window_s"], rel=0.02)
    assert outcome.rows[0]["energy_j"] == pytest.approx(row["integral_j"] / row["iterations"])


def test_power_step_finds_the_levels_and_bounds_the_ramp(clustermark, on_gpus):
    """Under load each GPU adds 400 W, at 2,000 W/s. The second period is too short to follow."""
    line = ("power_step", *GEMM[1:], "period=2,0.1", "--samples", 2)
    fault = "slow-gemm:0:1000,slow-gemm:1:1000"
    outcome = on_gpus(*line, ranks=2, env={"EMULATOR_POWER": "load:2000"}, fault=fault)
    slow, quick = (row["metrics"] for row in outcome.rows)
    assert slow["low_w"] == pytest.approx(100 + 150, rel=0.02)
    assert 0.8 * 800 < slow["swing_w"] <= 800.01
    for way in ("up", "down"):
        assert slow[f"ramp_{way}_w_per_s"] is None
        assert 500 < slow[f"ramp_{way}_at_least_w_per_s"] <= 2 * 2000
    assert "so short a ramp" in slow["unresolved"]
    assert quick["swing_w"] is quick["ramp_up_at_least_w_per_s"] is None
    assert "lengthen the period" in quick["unresolved"]
    assert outcome.rows[0]["energy_j"] is outcome.rows[0]["idle_power_w"] is None
    assert clustermark("show", outcome.path).out.count(">= ") == 2


def test_a_tokens_energy_is_its_share_of_an_iterations(on_gpus):
    line = ("moe", "tokens=6", "hidden=8", "ffn=8", "experts=2", "chunks=1", "cache=hot")
    env = playing([(0, 300), (1, 300)])
    (row,) = on_gpus(*line, "--energy", ranks=1, env=env, fault="slow-gemm:0:5000").rows
    assert row["metrics"]["joules_per_token"] == pytest.approx(row["energy_j"] / 6)
    assert row["power_w"] == pytest.approx(300, rel=0.02) and row["energy_j"] > 0
