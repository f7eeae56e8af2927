"""The stand-in runtime's ordering, capture rules, devices and faults, and the `run` script."""

import signal
import socket
import subprocess

import pytest


@pytest.fixture
def runtime(built):
    return built("programs/runtime")


@pytest.mark.parametrize(
    ("case", "complaint"),
    [
        ("stream-wait", "wrong answer"),
        ("legacy-stream", "wrong answer"),
        ("polling", "wrong answer"),
        ("graph-edge", "wrong answer"),
        ("graph-join", "cudaErrorStreamCaptureUnjoined"),
        ("graph-malloc", "cudaErrorStreamCaptureUnsupported"),
        ("graph-sync", "cudaErrorStreamCaptureInvalidated"),
        ("graph-query", "cudaErrorCapturedEvent"),
        ("graph-legacy", "cudaErrorStreamCaptureImplicit"),
        ("graph-cross", "cudaErrorStreamCaptureIsolation"),
        ("graph-end", "cudaErrorStreamCaptureUnmatched"),
    ],
)
def test_mistake_is_caught(emulate, runtime, case, complaint):
    assert emulate(runtime, case).stdout == "ok\n"
    assert complaint in emulate(runtime, case, "broken").stdout


@pytest.mark.parametrize("case", ["stream-wait", "graph-edge"])
def test_random_order_depends_on_the_seed(emulate, runtime, case):
    def passes(*arguments):
        runs = [emulate(runtime, case, *arguments, order="random", seed=seed) for seed in range(10)]
        return [run.stdout == "ok\n" for run in runs]

    assert all(passes())
    broken = passes("broken")
    assert set(broken) == {True, False}
    assert passes("broken") == broken


def test_host_function_runs_unasked_and_cannot_call_cuda(emulate, runtime):
    assert emulate(runtime, "host-function").stdout == "ok\n"


def test_host_cannot_touch_device_memory(emulate, runtime):
    assert emulate(runtime, "host-access").stdout == "ok\n"
    assert emulate(runtime, "host-access", "broken").returncode == -signal.SIGSEGV


def test_visible_devices(emulate, runtime):
    def devices(visible):
        result = emulate(runtime, "devices", gpus=3, env={"CUDA_VISIBLE_DEVICES": visible})
        return result.stdout.splitlines()[:-1] if result.returncode == 0 else result.stdout

    gpus = devices("0,1,2")
    assert len({gpu.split()[0] for gpu in gpus}) == len({gpu.split()[1] for gpu in gpus}) == 3
    assert all("emulated" in gpu for gpu in gpus)
    assert devices("2,0") == [gpus[2], gpus[0]]
    assert devices("1,7,0") == [gpus[1]]
    assert devices(gpus[2].split()[0]) == [gpus[2]]
    assert "cudaErrorNoDevice" in devices("")


@pytest.mark.parametrize(
    ("fault", "factor"), [("slow:0", 3), ("slow:0:5", 5), ("throttle:0", 2), ("slow:1", 1)]
)
def test_device_time_shows_a_slow_gpu(emulate, runtime, fault, factor):
    """Device time is logical, so the load of the host plays no part."""

    def milliseconds(**options):
        return float(emulate(runtime, "device-time", gpus=2, **options).stdout.split()[0])

    assert milliseconds(fault=fault) == pytest.approx(factor * milliseconds(), rel=0.01)


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [
        ("bitflip:0", "wrong answer"),
        (f"bitflip:0@{socket.gethostname()}", "wrong answer"),
        ("bitflip:0@another-host", "ok\n"),
        ("bitflip:1", "ok\n"),
        ("alloc:0", "cudaErrorMemoryAllocation"),
        ("alloc:0:7", "cudaErrorMemoryAllocation"),
        ("alloc:0:8", "ok\n"),
        ("hang-init:1", "ok\n"),
        ("no-driver", "cudaErrorInsufficientDriver"),
        ("slow:2", "emulator: EMULATOR_FAULT: there is no GPU 2"),
        ("melt:0", "emulator: EMULATOR_FAULT: unknown fault"),
    ],
)
def test_fault(emulate, runtime, fault, outcome):
    result = emulate(runtime, "polling", gpus=2, fault=fault)
    assert (result.stdout + result.stderr).startswith(outcome)


def test_hang_in_initialisation(emulate, runtime):
    with pytest.raises(subprocess.TimeoutExpired):
        emulate(runtime, "stream-wait", fault="hang-init:0", timeout=1)


def test_run_refuses_a_missing_stand_in(emulate, built, tmp_path):
    libraries = tmp_path / "tests/emulator/lib"
    libraries.mkdir(parents=True)
    for library in built("lib").glob("*.so.*"):
        (libraries / library.name).symlink_to(library)
    env = {"CLUSTERMARK_BUILD_DIR": str(tmp_path)}
    assert emulate("true", env=env).returncode == 0
    (libraries / "libnccl.so.2").unlink()
    result = emulate("true", env=env)
    assert result.returncode == 2
    assert "libnccl" in result.stderr
