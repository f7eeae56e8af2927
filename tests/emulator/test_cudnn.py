"""`attention impl=cudnn`: the real library takes its graphs, and the stand-in runs them."""

import json
import os
import re
import subprocess

import pytest

TINY = ("attention", "impl=cudnn", "batch=1", "heads=1", "seq=3", "cache=hot", "--samples", 1)

DEVICE = {
    "cudaDeviceId": 0,
    "pciDeviceId": 0,
    "driverVer": 13000,
    "isTccDriver": 0,
    "supportCoopLaunch": 1,
    "smCountOrigin": 0,
    "warpSize": 32,
    "maxGridSize": [2**31 - 1, 65535, 65535],
    "maxBlockSize": [1024, 1024, 64],
    "maxThreadsPerBlock": 1024,
    "maxThreadsPerSM": 2048,
    "maxCtasPerSM": 32,
    "regsPerBlock": 65536,
    "maxRegistersPerSM": 65536,
    "maxSharedMemoryPerBlock": 48 << 10,
    "reservedSharedMemoryPerBlock": 1 << 10,
    "oversizedSharedMemoryPerBlock": 0,
    "totalGlobalMem": 80 << 30,
    "memoryBusWidth": 5120,
}
OWN = ("deviceVer", "multiProcessorCount", "maxSharedMemoryPerBlockOptin", "l2CacheSize")
CLOCKS = ("smClockRateKHz", "memClockRateKHz")
MODELS = {
    "A100": (800, 108, 163 << 10, 40 << 20, 1410000, 1593000),
    "H100": (900, 132, 227 << 10, 50 << 20, 1980000, 2619000),
}


@pytest.fixture(autouse=True)
def planner(built):
    """It is built only with cuDNN."""
    return built("cudnn/tests/plans")


def first_engine(planner, model, *problem):
    device = {**DEVICE, **dict(zip(OWN + CLOCKS, MODELS[model])), "deviceName": model}
    path = os.pathsep.join(filter(None, [str(planner.parent), os.environ.get("LD_LIBRARY_PATH")]))
    done = subprocess.run(
        [planner, json.dumps(device), *map(str, problem)],
        env={**os.environ, "LD_LIBRARY_PATH": path, "ASAN_OPTIONS": "detect_leaks=0"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return re.fullmatch(r"9\.\d+\.\d+ engine=(\d+)( knob\d+=-?\d+)+\n", done.stdout)[1]


@pytest.mark.parametrize(
    "problem",
    [("bf16", 2, 32, 32, 8192, 128, 0), ("fp16", 2, 6, 2, 139, 64, 1)],
    ids=["whole", "causal"],
)
def test_the_real_library_compiles_a_plan_for_each_gpu(planner, problem):
    """A graph that Hopper's own engine did not take would get Ampere's, at half the speed."""
    assert first_engine(planner, "A100", *problem) != first_engine(planner, "H100", *problem)


def test_the_graphs_mean_attention_and_the_best_usable_engine_runs(clustermark, on_gpus):
    common = {"workload": "attention", "impl": "cudnn", "causal": [False, True], "cache": "hot"}
    suite = clustermark.suite(
        {**common, "batch": 2, "heads": 6, "kv_heads": 2, "seq": 19, "head_dim": 64},
        {**common, "batch": 1, "heads": 2, "seq": [1, 33], "dtype": "fp16"},
        {**common, "batch": 1, "heads": 1, "seq": 9, "cache": "cold"},
    )
    outcome = on_gpus(suite, ranks=1)
    assert [row["status"] for row in outcome.rows] == ["ok"] * 8, outcome.err
    for row in outcome.rows:
        assert list(row["metrics"]["tuned"].values()) == ["engine=4"]


def test_blackwells_cheaper_exponentials_pass(on_gpus):
    outcome = on_gpus(*TINY, "causal=false,true", ranks=1, arch="sm_100")
    assert [row["reason"] for row in outcome.rows] == [None] * 2


@pytest.mark.parametrize(
    ("settings", "version", "reason"),
    [
        ({"EMULATOR_CUDNN_VERSION": "91002"}, "9.10.2", "cuDNN is 9.10.2; this needs 9.13.1"),
        (
            {"EMULATOR_CUDNN_VERSION": "92301", "EMULATOR_CUDNN_ENGINES": "3"},
            "9.23.1",
            "cuDNN has no engine for this attention: .*NOT_SUPPORTED: this engine never builds",
        ),
    ],
    ids=["old", "no-engine"],
)
def test_a_library_that_cannot_serve_is_skipped(on_gpus, settings, version, reason):
    outcome = on_gpus(*TINY, ranks=1, env=settings)
    (row,) = outcome.rows
    assert row["status"] == "skipped" and re.search(reason, row["reason"]), row
    with outcome.file() as results:
        assert json.loads(results["launches/0"].attrs["libraries"])["cudnn"] == version


def test_the_program_runs_where_the_library_does_not_load(clustermark, emulator, emulator_build):
    (clustermark.folder / "libcudnn_graph.so.9").touch()
    path = f"LD_LIBRARY_PATH={clustermark.folder}:{emulator_build}/tests/emulator/lib"
    line = [word.replace("=cudnn", "=cudnn,mma") for word in map(str, TINY)]
    outcome = clustermark.run(*line, backend="cuda", prefix=(*emulator(), "env", path))
    absent, own = outcome.rows
    assert absent["status"] == "skipped" and "cuDNN 9 could not be loaded" in absent["reason"]
    assert (own["status"], outcome.status) == ("ok", 0)
    with outcome.file() as results:
        assert json.loads(results["launches/0"].attrs["libraries"])["cudnn"] == "absent"
