"""The gates on the emulated GPU: the same faults, and those that only streams allow."""

import re
import subprocess

import pytest
from gate_cases import (
    ENDLESS,
    ON_GPUS,
    SOURCES,
    assert_built_ins_pass,
    assert_rejected,
    by_stem,
    copy_as,
)

SIZES = ("dtype=fp32", "m=48", "n=8", "k=4")
HONEST = ("reversed", "forked", "synchronous")


@pytest.fixture(scope="module")
def judge(lasting_clustermark, emulator_build):
    program = lasting_clustermark
    program.env["CLUSTERMARK_BUILD_DIR"] = str(emulator_build)
    program.env.pop("CUDA_VISIBLE_DEVICES", None)
    nvcc = re.search(r"^NVCC = (.+)", (emulator_build / "Makefile").read_text(), re.M)[1]
    options = ("-arch=compute_90", "-cudart=shared", "-shared", "-Xcompiler=-fPIC")
    command = [nvcc, *options, f"-I{program.source}/include", SOURCES / "gemm_on_gpus.cu"]
    subprocess.run([*command, "-o", "gemm.so"], cwd=program.folder, check=True)

    def run(names, *words, ranks=0):
        program.runs += 1
        folder = program.folder / f"candidates-{program.runs}"
        copy_as(program.folder / "gemm.so", folder, set(names) - {"typo"})
        if "typo" in names:
            (folder / "typo.cu").write_text("#error not finished")
        prefix = (program.source / "tests/emulator/run", f"--gpus={ranks or 1}")
        options = ("--format", "json", "-o", f"{folder}.h5")
        return by_stem(
            program("judge", folder, *SIZES, *words, *options, ranks=ranks, prefix=prefix)
        )

    return run


@pytest.fixture(scope="module")
def judged(judge):
    return judge([*ON_GPUS, *HONEST], "--samples", 3, "--warmup", 0, "--memory", "300M", ranks=2)


@pytest.mark.parametrize("name", ON_GPUS)
def test_a_bad_candidate_is_rejected_for_its_fault(judged, name):
    assert_rejected(judged[name], ON_GPUS[name])


def test_an_endless_kernel_is_placed(judge):
    assert_rejected(judge(["loop"], "--timeout", 2)["loop"], ENDLESS)


def test_every_call_of_a_checked_sample_is_checked(judge):
    """After two turns of warm-up, the fourth call is within the first sample."""
    rows = judge(["blinks", "forked"], "--samples", 3)
    assert_rejected(rows["blinks"], ("wrong", "timing", "m=48", r"C\[7\] is 100,"))
    assert rows["forked"]["status"] == "ok"


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_candidate_passes(judged, name):
    row = judged[name]
    assert (row["status"], row["reason"], row["repeatable"]) == ("ok", None, True)
    assert row["shapes"][0]["baseline"] == "cublaslt" and row["speedup"] > 0


def test_the_built_in_kernels_pass_every_gate(clustermark, emulator):
    cases = [
        "gemm cublaslt dtype=fp16,bf16,tf32,fp8_e4m3 m=32 n=32 k=512",
        "attention mma dtype=fp16 head_dim=64 batch=1 heads=1 seq=9",
        "softmax cuda dtype=fp16 rows=3 width=96",
    ]
    outcome = clustermark("cuda", *cases, program="tests/trial/try", prefix=emulator())
    assert_built_ins_pass(outcome, cases)
