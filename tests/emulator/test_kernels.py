"""The interpreter passes correct kernels and catches their broken twins."""

import functools
import json

import pytest


@pytest.fixture
def kernels(built):
    return built("programs/kernels")


def check_twins(emulate, program, case, complaints):
    correct = emulate(program, case)
    assert (correct.stdout, correct.stderr) == ("ok\n", "")
    broken = emulate(program, case, "broken")
    assert broken.returncode != 0
    for complaint in complaints:
        assert complaint in broken.stdout + broken.stderr


@pytest.mark.parametrize(
    ("case", "complaints"),
    [
        ("barrier", ["shared-memory race"]),
        ("async-copy", ["wrong answer"]),
        ("global-bounds", ["out of bounds", "thread 63", "cudaErrorIllegalAddress"]),
        ("shared-bounds", ["of shared memory", "cudaErrorIllegalAddress"]),
        ("alignment", ["cudaErrorMisalignedAddress"]),
        ("shared-poison", ["wrong answer"]),
        ("fragments", ["wrong answer"]),
        ("opt-in", ["cudaErrorInvalidValue"]),
        ("launch-bounds", ["cudaErrorInvalidValue"]),
        ("block-size", ["cudaErrorInvalidConfiguration"]),
        ("trap", ["cudaErrorLaunchFailure from cudaMalloc"]),
        ("unmodelled", ["not modelled", "pmevent"]),
    ],
)
def test_mistake_is_caught(emulate, kernels, case, complaints):
    check_twins(emulate, kernels, case, complaints)


@pytest.mark.parametrize(
    ("case", "complaints"),
    [
        ("early-read", ["race: wgmma", "no wait"]),
        ("early-refill", ["before any wait has seen the last phase end"]),
        ("early-release", ["race: wgmma", "no wait"]),
        ("early-sums", ["a wgmma may still be using a register"]),
        ("early-a", ["a wgmma may still be using a register"]),
        ("early-reuse", ["race: cp.async.bulk.tensor.2d.global", "no wait"]),
        ("early-exit", ["the block exits while", "bulk_group"]),
        ("no-proxy-fence", ["race: st.shared", "no fence.proxy.async"]),
        ("no-product-fence", ["no wgmma.fence"]),
        ("early-product-fence", ["no wgmma.fence has come since operand 1"]),
        ("no-init-barrier", ["race: mbarrier.init", "no barrier"]),
        ("few-bytes", ["race: cp.async.bulk", "no wait"]),
        ("many-bytes", ["deadlock", "mbarrier.try_wait", "would never end"]),
        ("few-threads", ["shared-memory race"]),
        ("two-arrivals", ["has already arrived at barrier 1"]),
        ("many-registers", ["deadlock", "setmaxnreg.inc"]),
        ("odd-column", ["multiple of 16 bytes", "cudaErrorIllegalInstruction"]),
        ("odd-stride", ["cuTensorMapEncodeTiled: a stride"]),
        ("cluster-exit", ["of the cluster has exited"]),
        ("cluster-size", ["cudaErrorInvalidClusterSize"]),
        ("time-limit", ["the kernel trapped", "cudaErrorLaunchFailure"]),
        ("vector-alignment", ["cudaErrorMisalignedAddress"]),
    ],
)
def test_mistake_on_hopper_is_caught(emulate, built, case, complaints):
    check_twins(emulate, built("programs/hopper"), case, complaints)


@pytest.mark.parametrize("seed", range(4))
def test_a_race_is_found_whichever_warp_runs_first(emulate, built, seed):
    shuffled = functools.partial(emulate, order="random", seed=seed)
    check_twins(shuffled, built("programs/hopper"), "no-proxy-fence", ["shared-memory race"])


@pytest.mark.parametrize("arch", ["sm_80", "sm_100"])
def test_code_for_hopper_alone_runs_nowhere_else(emulate, built, arch):
    result = emulate(built("programs/hopper"), "time-limit", arch=arch)
    assert "cudaErrorNoKernelImageForDevice" in result.stdout


def test_an_a100_has_less_shared_memory(emulate, kernels):
    result = emulate(kernels, "opt-in", arch="sm_80")
    assert "cudaErrorInvalidValue from cudaFuncSetAttribute" in result.stdout


def test_arithmetic_agrees_with_the_host(emulate, kernels):
    result = emulate(kernels, "arithmetic")
    assert (result.stdout, result.stderr) == ("ok\n", "")


def test_sectors_and_bank_conflicts(emulate, kernels, tmp_path):
    """One warp moves words at strides of 1, 2, 3 and 32."""
    counters = tmp_path / "counters"
    assert emulate(kernels, "strides", counters=counters).stdout == "ok\n"
    launches = [json.loads(line) for line in counters.read_text().splitlines()]
    assert [launch["global_load_sectors"] for launch in launches] == [4, 8, 12, 32]
    assert [launch["shared_store_conflicts"] for launch in launches] == [0, 1, 0, 31]
    assert {launch["global_store_sectors"] for launch in launches} == {4}
    assert {launch["shared_load_conflicts"] for launch in launches} == {0}
