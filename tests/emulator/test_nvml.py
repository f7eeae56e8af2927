"""The stand-in NVML: which GPU a handle names, what it reads, and what it lacks."""

import itertools
import json

import pytest

INVALID_ARGUMENT, NOT_SUPPORTED, NOT_FOUND, INSUFFICIENT_SIZE = -2, -3, -6, -7
VERSION_MISMATCH = -25


@pytest.fixture
def program(built):
    return built("nvml/tests/readings")


@pytest.fixture
def read(emulate, program):
    def run(*arguments, **options):
        result = emulate(program, *arguments, **options)
        assert (result.returncode, result.stderr) == (0, "")
        return [json.loads(line) for line in result.stdout.splitlines()]

    return run


def column(rows, name):
    return [row[name] for row in rows]


def test_power_read_by_cuda_index_is_another_gpus(read):
    devices = read(gpus=3)
    assert column(devices, "power") == [100_000, 150_000, 200_000]
    assert column(devices, "power_by_index") == [150_000, 200_000, 100_000]
    assert column(devices, "index") == [2, 0, 1]


def test_visible_devices_are_ignored(read):
    (device,) = read(gpus=4, env={"CUDA_VISIBLE_DEVICES": "3"})
    assert (device["count"], device["power"], device["power_by_index"]) == (4, 250_000, 150_000)


def test_identity_agrees_with_cuda(read):
    for device in read(gpus=2):
        assert "emulated" in device["name"]
        assert device["uuid"].replace("-", "") == "GPU" + device["cuda_uuid"]
        assert device["bus_id"] == "0000" + device["cuda_bus_id"]
        assert device["by_uuid"] == device["by_long_id"] == 1
        assert device["by_absent_id"] == NOT_FOUND
        assert device["by_bad_id"] == INVALID_ARGUMENT
        assert device["short_name"] == INSUFFICIENT_SIZE


@pytest.mark.parametrize(
    ("arch", "expected"),
    [
        ("sm_80", {"average": NOT_SUPPORTED, "memory": 55, "limit": 400_000, "sm_clock": 1410}),
        ("sm_90", {"average": 100_000, "memory": NOT_SUPPORTED, "limit": 700_000}),
    ],
)
def test_each_architecture_lacks_something(read, arch, expected):
    (device,) = read(arch=arch)
    assert {name: device[name] for name in expected} == expected
    assert device["instant"] == 100_000
    assert device["temperature"] == device["old_temperature"] == 50
    assert device["other_field"] == device["module"] == NOT_SUPPORTED
    assert device["unversioned"] == VERSION_MISMATCH


def test_metrics_can_be_taken_away(read, emulate, program):
    (device,) = read(env={"EMULATOR_NVML_LACKS": "energy,instant-power"})
    assert device["energy"] == device["instant"] == NOT_SUPPORTED
    assert device["power"] == device["average"] == 100_000
    assert 'no metric "watts"' in emulate(program, env={"EMULATOR_NVML_LACKS": "watts"}).stderr


def test_energy_is_the_integral_of_power_in_steps_of_100_ms(read):
    samples = read("energy", gpus=2)
    step = 15_000
    assert samples[0]["energy"] > 2**32
    # The clock's readings bracket the counter's, so a slow machine only loosens the bounds.
    for first, last in itertools.combinations(samples, 2):
        steps, rest = divmod(last["energy"] - first["energy"], step)
        assert rest == 0
        assert (last["before"] - first["after"]) * 10 - 1 <= steps
        assert steps <= (last["after"] - first["before"]) * 10 + 1


def test_a_throttled_gpu_says_so(read):
    healthy, throttled = read(gpus=2, fault="throttle:1")
    assert healthy["reasons"] == healthy["old_reasons"] == 0
    assert throttled["reasons"] == throttled["old_reasons"] == 0x48
    assert throttled["sm_clock"] * 2 == throttled["top_clock"] == healthy["sm_clock"]
    assert throttled["memory_clock"] == healthy["memory_clock"]


def test_no_driver(emulate, program):
    assert emulate(program, fault="no-driver").stderr == "9: Driver Not Loaded\n"
