"""The stand-in cuBLASLt computes from its descriptors, and refuses what breaks the rules."""

import itertools
import json
import subprocess

import pytest
from builds import needs

FP32, FP64, FP16, INT8, INT32, BF16, E4M3, E5M2, E2M3, E2M1 = 0, 1, 2, 3, 10, 14, 28, 29, 31, 33
IN_INT32, TF32 = 72, 77
ROW = 1
IN_PLACE, IN_COMPUTE_TYPE, IN_OUTPUT_TYPE = 1, 2, 4
INVALID_VALUE, NOT_SUPPORTED = "failed with 7", "failed with 15"

NARROW = {"output": FP32, "a_transposed": 1, "m": 20, "k": 96, "multiple": 32}
FP8 = {**NARROW, "input": E4M3}
INTEGER = {**NARROW, "input": INT8, "output": INT32, "compute": IN_INT32, "scale": INT32}
MXFP8 = {**FP8, "a_mode": 2, "b_mode": 2, "arch": "sm_100"}
NVFP4 = {**MXFP8, "input": E2M1, "a_mode": 1, "b_mode": 1}


@pytest.fixture
def run(emulate, built):
    def run_program(options=None, arch="sm_90", **settings):
        options = {"arch": arch, **(options or {})}
        words = [f"{name}={value}" for name, value in settings.items()]
        return emulate(built("cublaslt/tests/matmul"), *words, **options)

    return run_program


@pytest.fixture
def candidates(run):
    def parse(options=None, **settings):
        result = run(options, **settings)
        assert (result.returncode, result.stderr) == (0, "")
        return [json.loads(line) for line in result.stdout.splitlines()]

    return parse


def column(rows, name):
    return {row[name] for row in rows}


def marks(problem):
    return needs("cuBLASLt", "12.8") if "a_mode" in problem else ()


def test_descriptors_answer_as_the_real_library_does(emulate, built):
    program = built("cublaslt/tests/descriptors")
    real = subprocess.run([program], capture_output=True, text=True, check=True)
    if int(real.stdout.split()[1]) < 130100:
        pytest.skip("the attributes compared are those of cuBLASLt 13.1, from CUDA 13.0")
    emulated = emulate(program)
    assert "emulator:" in emulated.stderr
    assert "emulator:" not in real.stderr
    assert emulated.stdout.splitlines() == real.stdout.splitlines()


PROBLEMS = [
    {"input": FP64},
    {"input": FP64, "device_scalars": 1},
    {"compute": TF32},
    {"input": FP16},
    {"input": BF16},
    {"input": FP16, "output": FP32},
    {"input": BF16, "output": FP32, "batches": 3},
    {"beta": 0},
    {"beta": 0, "in_place": 1},
    {"in_place": 1, "batches": 2},
    {"no_algo": 1},
    {"input": BF16, "multiple": 1},
    {"m": 1, "n": 1, "k": 1},
    {"c_order": ROW, "d_order": ROW},
    {"compute": TF32, "nudge": 12},
    {"compute": TF32, "nudge": 10, "kept_nudge": 10},
    {"nudge": 12, "kept_nudge": 12},
    {"input": FP64, "nudge": 40, "kept_nudge": 40},
    {"input": BF16, "output": FP32, "nudge": 7, "kept_nudge": 7, "k": 4000},
    {**FP8, "b_type": E5M2, "a_scale": 3, "b_scale": 5, "batches": 2},
    {**FP8, "a_transposed": 0, "m": 32, "arch": "sm_100"},
    INTEGER,
    {**MXFP8, "m": 132, "k": 160},
    {**NVFP4, "n": 131},
    *(
        dict(zip(["a_transposed", "b_transposed", "a_order", "b_order"], choice))
        for choice in itertools.product([0, 1], repeat=4)
    ),
]


@pytest.mark.parametrize("problem", [pytest.param(it, marks=marks(it)) for it in PROBLEMS], ids=str)
def test_every_candidate_is_exact(candidates, problem):
    assert column(candidates(**problem), "wrong") == {0}


def test_a_transposed_operand_gives_a_wrong_answer(candidates):
    square = {"m": 16, "k": 16, "a_transposed": 1}
    assert column(candidates(**square), "wrong") == {0}
    assert min(column(candidates(**square, transa=0), "wrong")) > 100


def test_the_result_is_not_there_before_the_stream_is_waited_for(candidates):
    assert column(candidates(read_early=1), "wrong") == {19 * 13}


def test_a_bitflip_spoils_one_element(candidates):
    assert column(candidates({"fault": "bitflip:0"}), "wrong") == {1}


def test_candidates_are_distinct_and_repeatable(candidates):
    found = candidates()
    assert len({(row["id"], row["tile"]) for row in found}) == len(found) == 6
    assert candidates(candidates=2) == found[:2]
    assert candidates({"arch": "sm_80"}) == found[1:]


def test_the_heuristic_honours_the_preference(candidates):
    assert column(candidates(), "reduction") == {0, IN_PLACE, IN_COMPUTE_TYPE, IN_OUTPUT_TYPE}
    assert column(candidates(reductions=IN_COMPUTE_TYPE), "reduction") == {0, IN_COMPUTE_TYPE}
    assert column(candidates(workspace=0), "workspace") == {0}
    assert len(candidates(input=BF16, a_offset=4, a_alignment=4)) == 2
    assert len(candidates(input=BF16, a_offset=2, a_alignment=2)) == 1
    assert candidates(a_alignment=2) == []


# The correct problem, the change that spoils it, and what is said about that.
MISTAKES = [
    ({}, {"transa": 1}, ["the shapes disagree", INVALID_VALUE]),
    ({"a_leading": 24}, {"a_leading": 16}, ["leading dimension of A is 16", INVALID_VALUE]),
    ({"batches": 2}, {"b_batches": 1}, ["the batch count of B is 1", INVALID_VALUE]),
    ({}, {"d_order": ROW}, ["C and D have different orders", NOT_SUPPORTED]),
    ({"input": BF16}, {"b_type": FP16}, ["types do not go together", NOT_SUPPORTED]),
    ({"input": BF16}, {"c_type": FP32}, ["types do not go together", NOT_SUPPORTED]),
    ({"input": BF16}, {"scale": BF16}, ["types do not go together", NOT_SUPPORTED]),
    ({"input": BF16}, {"compute": TF32}, ["types do not go together", NOT_SUPPORTED]),
    ({"a_offset": 16}, {"a_offset": 8}, ["of A is not aligned", NOT_SUPPORTED]),
    ({}, {"workspace_given": 8}, ["needs 1024 bytes of workspace", INVALID_VALUE]),
    ({"workspace_offset": 256}, {"workspace_offset": 16}, ["256 bytes", INVALID_VALUE]),
    ({}, {"attribute_size": 4}, ["MAX_WORKSPACE_BYTES has 8 bytes, not 4", INVALID_VALUE]),
    ({"in_place": 1}, {"c_leading": 32}, ["one pointer with two layouts", INVALID_VALUE]),
    ({}, {"a_leading": 32}, ["A, 4684 bytes", "not within an allocation"]),
    ({}, {"a_on_host": 1}, ["A, 3532 bytes", "not within an allocation"]),
    ({"batches": 2}, {"d_stride": 0}, ["D overlaps another matrix of its batch"]),
    ({"m": 8, "k": 4, "multiple": 16, "a_in_d": 32}, {"a_in_d": 16}, ["D overlaps A"]),
    ({}, {"input": E2M3}, ["cudaDataType 31, the type of A, is not modelled"]),
    (FP8, {"input": E5M2}, ["types do not go together", NOT_SUPPORTED]),
    ({**FP8, "arch": "sm_89"}, {"arch": "sm_80"}, ["need sm_89", NOT_SUPPORTED]),
    (FP8, {"b_transposed": 1}, ["only the TN form", NOT_SUPPORTED]),
    (FP8, {"k": 88}, ["of A is not a multiple of 16 bytes", NOT_SUPPORTED]),
    (INTEGER, {"m": 19}, ["of C is not a multiple of 16 bytes", NOT_SUPPORTED]),
    (INTEGER, {"scale": FP32}, ["types do not go together", NOT_SUPPORTED]),
    ({}, {"a_scale": 2}, ["the type of A takes no scale", INVALID_VALUE]),
    (MXFP8, {"arch": "sm_90"}, ["need sm_100", NOT_SUPPORTED]),
    (MXFP8, {"b_mode": 0}, ["different scale modes", NOT_SUPPORTED]),
    (MXFP8, {"a_scale": 0}, ["the scales of A are NULL", INVALID_VALUE]),
    (MXFP8, {"b_scale_offset": 8}, ["not aligned to 16 bytes", INVALID_VALUE]),
    (MXFP8, {"scale_padding": 1}, ["a scale beyond the edge of A is not zero"]),
    (NVFP4, {"scale_bytes": 512}, ["A's scales, 1024 bytes", "not within an allocation"]),
    (NVFP4, {"a_mode": 2}, ["scale mode 2 does not go with type 33", NOT_SUPPORTED]),
    ({}, {"epilogue": 2}, ["CUBLASLT_MATMUL_DESC_EPILOGUE is not modelled"]),
]


@pytest.mark.parametrize(
    ("problem", "change", "words"),
    [pytest.param(*row, id=str(row[1]), marks=marks(row[0])) for row in MISTAKES],
)
def test_mistake(run, candidates, problem, change, words):
    assert candidates(**problem)
    result = run(**{**problem, **change})
    assert result.returncode != 0
    for text in words:
        assert text in result.stderr
