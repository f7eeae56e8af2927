"""The stand-in cuBLASLt computes from its descriptors, and refuses what breaks the rules."""

import itertools
import json
import subprocess

import pytest

FP32, FP64, FP16, BF16, FP8 = 0, 1, 2, 14, 28
TF32 = 77
ROW = 1
IN_PLACE, IN_COMPUTE_TYPE, IN_OUTPUT_TYPE = 1, 2, 4
INVALID_VALUE, NOT_SUPPORTED = "failed with 7", "failed with 15"


@pytest.fixture
def run(emulate, built):
    def run_program(options=None, **settings):
        words = [f"{name}={value}" for name, value in settings.items()]
        return emulate(built("cublaslt/tests/matmul"), *words, **(options or {}))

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
    *(
        dict(zip(["a_transposed", "b_transposed", "a_order", "b_order"], choice))
        for choice in itertools.product([0, 1], repeat=4)
    ),
]


@pytest.mark.parametrize("problem", PROBLEMS, ids=str)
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
    ({}, {"input": FP8}, ["CUDA_R_8F_E4M3, the type of A, is not modelled"]),
    ({}, {"epilogue": 2}, ["CUBLASLT_MATMUL_DESC_EPILOGUE is not modelled"]),
]


@pytest.mark.parametrize(
    ("problem", "change", "words"), MISTAKES, ids=[str(m[1]) for m in MISTAKES]
)
def test_mistake(run, candidates, problem, change, words):
    assert candidates(**problem)
    result = run(**{**problem, **change})
    assert result.returncode != 0
    for text in words:
        assert text in result.stderr
