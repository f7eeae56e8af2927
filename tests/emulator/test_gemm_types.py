"""`gemm` through cuBLASLt in each type and form, and what the narrow types rest on."""

import json
import re
import subprocess

import numpy as np
import pytest
from builds import is_at_least, needs
from cases import FAULTY, seed_of

WIDE = ["fp64", "fp32", "tf32", "fp16", "bf16"]
FP8 = ["fp8_e4m3", "fp8_e5m2"]
BLOCKS = ["mxfp8", "nvfp4"]
LACKING = [] if is_at_least("cuBLASLt", "12.8") else BLOCKS
TOO_OLD = "{} needs a build with CUDA 12.8 or later"
NARROW = [dtype for dtype in (*FP8, *BLOCKS, "int8") if dtype not in LACKING]
TRANS = ["tn", "nn", "nt", "tt"]
GEMM = {"workload": "gemm", "cache": "hot"}
CALLER = "tests/gemm/caller"


@pytest.fixture
def run(clustermark, on_gpus):
    def run_cases(arch, *cases, **how):
        suite = clustermark.suite(*({**GEMM, **case} for case in cases), samples=1, warmup=0)
        return on_gpus(suite, ranks=0, gpus=1, arch=arch, **how)

    return run_cases


def test_every_type_and_form(run):
    outcome = run(
        "sm_100",
        {"dtype": "bf16", "trans": TRANS, "m": 19, "n": 13, "k": 21, "batch": 2, "groups": 2},
        # Past one tile of scales each way.
        {"dtype": BLOCKS, "m": 200, "n": 136, "k": 160, "groups": 2},
        # The first group is empty.
        {"dtype": BLOCKS, "m": 5, "n": 8, "k": 32, "groups": 3},
        {"dtype": [*FP8, "int8"], "m": 5, "n": 8, "k": 304, "batch": 3, "groups": 3},
        {"dtype": "mxfp8", "trans": TRANS[1:], "m": 48, "n": 16, "k": 64, "groups": 2},
        {"dtype": "nvfp4", "m": 384, "n": 128, "k": 64, "batch": 2, "groups": 2},
        # More groups than streams.
        {"m": 40, "n": 8, "k": 8, "groups": 6},
    )
    assert len(outcome.rows) == 16
    for row in outcome.rows:
        dtype = row["params"]["dtype"]
        assert row["reason"] == (TOO_OLD.format(dtype) if dtype in LACKING else None), row


def test_a_caller_gives_groups_widens_the_output_and_accumulates(run):
    cases = [
        {"dtype": "bf16", "trans": TRANS, "wide": True},
        {"dtype": ["fp16", "fp8_e5m2", "int8"]},
        {"dtype": "fp8_e4m3", "wide": True},
    ]
    outcome = run("sm_90", *({"workload": "caller", **it} for it in cases), program=CALLER)
    assert [row["status"] for row in outcome.rows] == ["ok"] * 8


SKIPS = {
    "sm_80": [
        ({"dtype": "fp8_e4m3"}, "fp8_e4m3 needs compute capability 8.9, not 8.0"),
        ({"dtype": "int8"}, None),
        ({"dtype": "int8", "trans": "nn"}, "int8 only with trans=tn"),
        ({"dtype": "int8", "k": 30}, "k must be a multiple of 4"),
        ({"impl": "mma", "trans": "nt"}, "mma has only trans=tn"),
        ({"impl": "mma", "groups": 2}, "mma has no batches or groups"),
    ],
    "sm_89": [
        ({"dtype": "fp8_e5m2"}, None),
        ({"dtype": "mxfp8"}, "mxfp8 needs compute capability 10.0, not 8.9"),
        ({"dtype": "fp8_e4m3", "trans": "nt"}, "only with trans=tn on this GPU"),
        ({"dtype": "fp8_e4m3", "n": 12}, "n must be a multiple of 8"),
    ],
    "sm_100": [
        ({"dtype": "nvfp4", "trans": "nn"}, "nvfp4 only with trans=tn"),
        ({"dtype": "nvfp4", "k": 48}, "k must be a multiple of 32"),
        ({"dtype": "mxfp8", "batch": 2}, "rows and n must be multiples of 128, and k of 128"),
        ({"dtype": "fp8_e4m3", "trans": "nn", "n": 24}, "n must be a multiple of 16"),
        ({"dtype": "fp8_e4m3", "trans": "tt", "groups": 2}, "share of m must be a multiple of 16"),
    ],
}


@pytest.mark.parametrize("arch", SKIPS)
def test_a_skip_has_its_reason(run, arch):
    outcome = run(arch, *({"m": 16, "n": 16, "k": 32, **case} for case, _ in SKIPS[arch]))
    assert "emulator:" not in outcome.err and len(outcome.rows) == len(SKIPS[arch])
    for row, (_, reason) in zip(outcome.rows, SKIPS[arch]):
        if arch == "sm_100" and row["params"]["dtype"] in LACKING:
            reason = TOO_OLD.format(row["params"]["dtype"])
        assert row["status"] == ("skipped" if reason else "ok"), row
        assert not reason or reason in row["reason"]


@pytest.mark.parametrize(
    ("arch", "tf32", "emulate", "skipped"),
    [("sm_100", "0", "1", [0, 1, 2]), ("sm_90", "1", "1", [0]), ("sm_100", "1", "0", [])],
)
def test_a_type_that_the_environment_replaces_is_skipped(run, arch, tf32, emulate, skipped):
    settings = {f"CUBLAS_EMULATE_{kind}_PRECISION": emulate for kind in ("DOUBLE", "SINGLE")}
    settings["NVIDIA_TF32_OVERRIDE"] = tf32
    rows = run(arch, {"dtype": WIDE[:4], "m": 4, "n": 4, "k": 4}, env=settings).rows
    named = [row["reason"] and row["reason"].split("=")[0] for row in rows]
    assert named == [name if i in skipped else None for i, name in enumerate([*settings, ""])]


def test_short_accumulators_pass_with_room_to_spare(run):
    case = {"dtype": "fp8_e4m3", "m": 8, "n": 64, "k": 8192, "fast_accum": [False, True]}
    with run("sm_90", case).file() as results:
        promoted, fast = (dict(case.attrs) for case in results["cases"].values())
    assert promoted["largest_error"] < fast["largest_error"]
    for case in (promoted, fast):
        assert case["status"] == "ok" and case["largest_error"] < case["error_limit"] / 4


def test_faults_are_named_in_each_narrow_type(run):
    seeds = [seed_of(fault) for fault in ("unwritten", "late_small_error")]
    case = {"dtype": NARROW, "m": 10, "n": 72, "k": 256, "seed": seeds}
    rows = run("sm_100", case, program=FAULTY).rows
    assert [re.search(r"C\[(\d+)\]", row["reason"])[1] for row in rows] == ["439"] * 2 * len(NARROW)


def rounded(x, bits, least_exponent=-1000):
    unit = 2.0 ** (np.maximum(np.frexp(x)[1] - 1, least_exponent) - bits + 1)
    return np.rint(x / unit) * unit


def in_blocks(x, size, scale_of, bits, least_exponent, largest):
    blocks = x.reshape(-1, size)
    scale = scale_of(abs(blocks).max(axis=1, keepdims=True) / largest)
    values = rounded(blocks / scale, bits, least_exponent).clip(-largest, largest)
    return (scale * values).reshape(x.shape)


def quantised(x, dtype):
    """As the formats' definitions have it."""
    top = abs(x).max()
    if dtype == "int8":
        return np.rint(x * 127 / top) * top / 127
    if dtype == "mxfp8":
        return in_blocks(x, 32, lambda s: 2 ** np.ceil(np.log2(s)), 4, -6, 448)
    if dtype == "nvfp4":
        return in_blocks(x * 2688 / top, 16, lambda s: rounded(s, 4, -6), 2, 0, 6) * top / 2688
    return rounded(x, {"tf32": 11, "fp16": 11, "bf16": 8, "fp8_e4m3": 4, "fp8_e5m2": 3}[dtype])


def error_by_numpy(dtype):
    random = np.random.default_rng(1)
    a, b = inputs = random.uniform(-1, 1, (2, 128, 256))
    if dtype in NARROW:
        shape = (2, 128, 16)
        inputs *= (random.integers(8, 16, shape) / 2 ** random.integers(4, 8, shape)).repeat(16, 2)
    c = quantised(a, dtype) @ quantised(b, "fp8_e4m3" if dtype in FP8 else dtype).T
    if dtype not in ("tf32", "int8"):
        c = rounded(c, 11 if dtype == "fp16" else 8)
    return np.linalg.norm(c - a @ b.T) / np.linalg.norm(a @ b.T)


def test_the_error_includes_rounding_the_inputs(run):
    rows = run("sm_100", {"dtype": WIDE + NARROW, "m": 64, "n": 64, "k": 256}).rows
    errors = {row["params"]["dtype"]: row["metrics"]["relative_error"] for row in rows}
    assert 2**-54 < errors.pop("fp64") < 2**-49 and 2**-25 < errors.pop("fp32") < 2**-20
    assert errors == pytest.approx({dtype: error_by_numpy(dtype) for dtype in errors}, rel=0.12)


def test_the_table_keeps_to_100_columns(clustermark, emulator):
    case = {**GEMM, "dtype": "fp8_e4m3", "m": 16, "n": 16, "k": 16}
    other = {"dtype": "fp8_e5m2", "m": 8, "n": 8, "k": 32, "batch": 2, "groups": 2, "seed": 10**12}
    suite = clustermark.suite(case, {**case, **other, "fast_accum": True}, samples=6)
    line = ("run", suite, "-o", "f.h5")
    outcome = clustermark(*line, prefix=emulator(fault="throttle:0"))
    assert max(map(len, outcome.out.splitlines())) <= 100
    headings = outcome.out.splitlines()[3].split()
    assert "error" in headings and "FLOP/s" in headings and "time" not in headings


@needs("cuBLASLt", "12.8")
def test_the_real_library_takes_the_descriptors(built, emulate):
    program = built("../gemm/descriptors")
    real = subprocess.run([program], capture_output=True, text=True, check=True).stdout
    assert emulate(program).stdout == real
    found = {name: rest for name, *rest in map(json.loads, real.splitlines())}
    assert len(found) == 8 * 4 + 2
    # By the numbers in library_types.h and cublas_api.h, and as NVIDIA's samples set them.
    assert found["nvfp4 tn"] == [
        [68, 0, 1, 0, 0, 32, 16, 1, 1],
        [33, 384, 256, 384, 3, 384 * 256],
        [33, 384, 128, 384, 3, 384 * 128],
        [14, 256, 128, 256, 3, 256 * 128],
    ]
    assert found["mxfp8 nn"][0] == [68, 0, 0, 0, 0, 32, 16, 2, 2]
    assert found["int8 tn"][0] == [72, 10, 1, 0, 0, 0, 0]
    operation, first, second, _ = found["fp8_e5m2 nt"]
    assert operation == [68, 0, 0, 1, 1, 0, 0]
    assert (first[:4], second[:4]) == ([28, 256, 384, 256], [29, 128, 384, 128])


@pytest.mark.parametrize(
    ("program", "case"),
    [
        ("oracle_conversions", "boundaries"),
        ("oracle_conversions", "device"),
        ("oracle_scales", "layouts"),
    ],
)
def test_against_outside_code(built, emulate, program, case):
    assert emulate(built(f"../gemm/{program}"), case).stdout == "ok\n"
    assert emulate(built(f"../gemm/{program}"), case, "broken").returncode == 1
