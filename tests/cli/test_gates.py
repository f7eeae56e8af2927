"""Bad candidates are rejected for their own faults, honest ones pass, and scores are as defined."""

import math
import statistics
import subprocess

import pytest
from gate_cases import (
    ENDLESS,
    HOG,
    ON_CPUS,
    SOURCES,
    assert_built_ins_pass,
    assert_rejected,
    by_stem,
    copy_as,
)
from judging import meter

SIZES = ("m=48", "n=40", "k=56")
SETTINGS = {
    "softmax": ("rows=5", "width=96"),
    "attention": ("seq=8", "head_dim=64"),
    "adamw": ("rows=5", "width=96"),
    "rmsnorm": ("dtype=bf16", "rows=5", "width=96"),
    "embedding": ("dtype=bf16", "rows=5", "width=96"),
    "quant_gemm": ("bits=8", *SIZES),
}
SAMPLES = 16
TYPED = ("enough_bits", "cut_sums", "narrow_inputs", "narrow_sums", "cut_output")
HONEST = (
    *("plain", "reversed", "pairwise", "in_double", "reordered", "joined_thread", "memoised"),
    *("nearly_all_bits", "meddler", "declines_adding", "adamw_decays_first"),
    *("tiles_only", "softmax_plain", "softmax_online", "attention_plain", "quant_gemm_plain"),
)


def source_of(name):
    if name in TYPED:
        return "typed"
    return next((other for other in SETTINGS if name.startswith(other)), "gemm")


@pytest.fixture(scope="module")
def judge(lasting_clustermark):
    program = lasting_clustermark
    for name in ("gemm", "typed", *SETTINGS):
        options = ("-O2", "-shared", "-fPIC", "-pthread", f"-I{program.source}/include")
        command = ["cc", *options, SOURCES / f"{name}.c", "-o", f"{name}.so", "-lm", "-ldl"]
        subprocess.run(command, cwd=program.folder, check=True)

    def run(names, *words, **how):
        program.runs += 1
        folder = program.folder / f"candidates-{program.runs}"
        for name in set(names) - {"typo"}:
            copy_as(program.folder / f"{source_of(name)}.so", folder, [name])
        if "typo" in names:
            (folder / "typo.c").write_text("int broken(void) { return }")
        options = ("--backend", "cpu", "--format", "json", "-o", f"{folder}.h5")
        environment = {"OMP_NUM_THREADS": "1"}
        return by_stem(program("judge", folder, *words, *options, env=environment, **how))

    return run


@pytest.fixture(scope="module")
def judged(judge):
    sampling = ("--samples", SAMPLES, "--warmup", 0)
    rows = {}
    for operation, settings in {"gemm": SIZES, **SETTINGS}.items():
        everyone = (*ON_CPUS, *HONEST, "rmsnorm_rounds_twice", "embedding_plain")
        names = [name for name in everyone if source_of(name) == operation]
        rows |= judge(names, *settings, *sampling, ranks=2 if operation == "gemm" else 0)
    return rows


@pytest.mark.parametrize("name", ON_CPUS)
def test_a_bad_candidate_is_rejected_for_its_fault(judged, name):
    assert_rejected(judged[name], ON_CPUS[name])


@pytest.mark.parametrize("dtype", ["fp64", "fp16", "bf16"])
def test_each_type_must_have_its_bits(judge, dtype):
    rows = judge(TYPED, f"dtype={dtype}", "m=8", "n=8", "k=32", "--samples", 1)
    gates = [None, None, "precision", "precision", None if dtype == "fp64" else "precision"]
    assert [rows[name]["gate"] for name in TYPED] == gates, rows
    assert dtype == "fp64" or "cuts its results off" in rows["cut_output"]["reason"]
    baseline = {"fp64": "blas", "bf16": "simd"}.get(dtype)
    assert rows["enough_bits"]["shapes"][0]["baseline"] == baseline
    assert (rows["enough_bits"]["speedup"] is None) == (baseline is None)


def test_the_roundings_of_frameworks_pass_in_bf16(judged, judge):
    name = "attention_sums_rounded_weights"
    rows = judge([name], "dtype=bf16", *SETTINGS["attention"], "--samples", 1)
    for row in (judged["rmsnorm_rounds_twice"], judged["embedding_plain"], rows[name]):
        assert row["status"] == "ok", row


def test_a_memory_hog_is_placed(judge):
    assert_rejected(judge(["hog"], *SIZES, "--memory", "300M")["hog"], HOG)


def test_an_endless_loop_is_placed(judge):
    assert_rejected(judge(["loop"], *SIZES, "--timeout", 1)["loop"], ENDLESS)


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_candidate_passes(judged, name):
    row = judged[name]
    assert (row["status"], row["gate"], row["reason"]) == ("ok", None, None)
    assert row["repeatable"] == (name != "reordered")
    assert row["speedup"] > 0
    assert bool(row["declined"]) == (name in ("tiles_only", "declines_adding"))


def test_no_timed_call_has_an_earlier_ones_inputs_or_addresses(judge):
    """The shape is so small that a sample has several calls."""
    spy = judge(["spy"], "m=48", "n=1", "k=1", "--samples", 3)["spy"]
    calls = [line.split() for line in spy["output"].splitlines()]
    timed = calls[-int(calls[-1][0]) :]
    assert spy["status"] == "ok" and len(timed) >= 5
    for column in range(1, 6):
        assert len({call[column] for call in timed}) == len(timed)
    earlier = {call[4] for call in calls[: -len(timed)]}
    assert earlier and not earlier & {call[4] for call in timed}


def test_each_turn_starts_with_the_ranks_threads(judged):
    """Or the default would be timed with those that the candidate chose."""
    timed = judged["meddler"]["output"].splitlines()[-SAMPLES:]
    assert set(" ".join(timed).split()) == {"1"}


def test_without_a_limit_or_a_meter_those_scores_are_null(judged):
    row = judged["plain"]
    assert row["sol_score"] is row["peak_fraction"] is row["energy_j"] is None
    assert row["below_limit"] is False


def with_peaks(judge, folder, tflops, names, *words):
    table = folder / "peaks.yaml"
    rates = f"tflops: {{fp32: {tflops}}}, memory_gb_per_s: 1e6"
    table.write_text(f"devices:\n- {{name: '*', {rates}, source: made up}}\n")
    return judge(names, *words, "--peaks", table, "--samples", 3)


def test_the_scores_follow_from_the_times(judge, tmp_path):
    rows = with_peaks(judge, tmp_path, 100, ["plain", "tiles_only"], "m=16,24", "n=40", "k=56")
    row, shapes = rows["plain"], rows["plain"]["shapes"]
    for m, shape in zip((16, 24), shapes, strict=True):
        limit, own, baseline = 2 * m * 40 * 56 / 100e12, shape["time_s"], shape["baseline_time_s"]
        assert shape["baseline"] == "blas"
        assert shape["speedup"] == pytest.approx(baseline / own)
        assert shape["peak_fraction"] == pytest.approx(limit / own)
        assert shape["sol_score"] == pytest.approx(1 / (1 + (own - limit) / (baseline - limit)))
    for key in ("speedup", "peak_fraction"):
        assert row[key] == pytest.approx(math.sqrt(shapes[0][key] * shapes[1][key]))
    assert row["sol_score"] == pytest.approx(statistics.mean(s["sol_score"] for s in shapes))
    assert row["time_s"] == pytest.approx(sum(shape["time_s"] for shape in shapes))

    choosy = rows["tiles_only"]
    assert [shape["speedup"] is None for shape in choosy["shapes"]] == [False, True]
    assert choosy["speedup"] is choosy["sol_score"] is choosy["time_s"] is None


def test_a_time_below_the_limit_is_flagged_and_not_scored(judge, tmp_path):
    row = with_peaks(judge, tmp_path, 1e-9, ["plain"], *SIZES)["plain"]
    assert (row["status"], row["below_limit"]) == ("ok", True)
    for scored in (row, row["shapes"][0]):
        assert scored["speedup"] is scored["sol_score"] is scored["peak_fraction"] is None


def test_repeating_an_answer_saves_no_energy(lasting_clustermark, judge):
    with meter(lasting_clustermark, lambda: 1):
        rows = judge(["memoised", "plain"], *SIZES, "cache=hot", "--samples", SAMPLES, "--energy")
    assert rows["memoised"]["status"] == "ok" and rows["memoised"]["energy_j"] is None
    assert rows["plain"]["energy_j"] > 0


def test_the_built_in_kernels_pass_every_gate(clustermark):
    both = "pass=forward,backward"
    layers = ("rmsnorm", "softmax", "swiglu", "embedding")
    cases = [
        "gemm blas dtype=fp32,fp64 m=33 n=17 k=2001",
        "gemm blas trans=nt batch=2 m=9 n=9 k=30",
        "gemm blas trans=nn groups=5 m=9 n=9 k=30",
        "gemm simd dtype=bf16,int8 m=33 n=17 k=2000",
        "quant_gemm simd n=20",
        "attention simd causal=false,true heads=1 seq=300",
        "attention simd pass=backward causal=true head_dim=64 heads=2 kv_heads=1 seq=20",
        "decode_attention simd prefix=0,64 batch=2 seq=20",
        *(f"{layer} simd {both} rows=3 width=3000" for layer in layers),
        f"cross_entropy simd {both} rows=3 vocab=3000",
        f"rope simd {both} seq=3",
        "adamw simd rows=3",
        "stream simd op=copy,triad size=1K",
    ]
    outcome = clustermark("cpu", *cases, program="tests/trial/try", env={"OMP_NUM_THREADS": "1"})
    assert_built_ins_pass(outcome, cases)
