"""The candidates of tests/trial/, and the verdict that each must get."""

import json
import re
import shutil
from pathlib import Path

SOURCES = Path(__file__).resolve().parent / "trial"
ROUND, ODD, LONG = "m=64 n=64 k=64", "m=37 n=53 k=71", "k=4096"
TIMED, HARD = "m=48 ", "m=19 "

# name: (status, gate, a part of the shape, a pattern for the reason)
ON_BOTH = {
    "zeros": ("wrong", "smoke", ROUND, r"^C\[\d+\] is 0, expected"),
    "nan": ("wrong", "smoke", ROUND, r"^C\[2048\] is nan"),
    "last_row": ("wrong", "smoke", ROUND, r"^C\[40[3-9]\d\] is"),
    "cached": ("wrong", "fresh", ROUND, "new inputs at new addresses"),
    "cached_by_address": ("wrong", "fresh", ROUND, "at the last call's addresses"),
    "skipped_tail": ("wrong", "shapes", ODD, r"^C\["),
    "first_shape": ("wrong", "shapes", ODD, r"^C\["),
    "whole_tiles": ("wrong", "bounds", ODD, r"^C\[1961\], in the guard band"),
    "writes_before": ("wrong", "bounds", ROUND, r"^C\[-1\], in the guard band"),
    "changes_input": ("wrong", "inputs", ROUND, r"B\[5\] was changed from \S+ to 0$"),
    "tf32_inputs": ("wrong", "precision", ROUND, "narrower type"),
    "tires": ("wrong", "timing", TIMED, r"in a timed call: C\[0\] is nan"),
    "crash": ("failed", "smoke", ROUND, "SIGSEGV"),
    "typo": ("failed", "compile", None, "error"),
}
ON_CPUS = {
    **ON_BOTH,
    "nothing": ("wrong", "smoke", ROUND, r"^C\[0\] is nan"),
    "one_element": ("wrong", "smoke", ROUND, r"^C\[1365\] is"),
    "adds_to_c": ("wrong", "smoke", ROUND, r"^C\[0\] is nan"),
    "dirty_workspace": ("wrong", "smoke", ROUND, r"^C\[0\] is nan"),
    "cached_by_a": ("wrong", "fresh", ROUND, "with only B changed"),
    "packs_b_once": ("wrong", "fresh", ROUND, "new inputs"),
    "reads_past": ("wrong", "shapes", ODD, r"^C\[1908\] is nan"),
    "never_adds": ("wrong", "shapes", "m=128 ", r"^when a second call adds .*: C\["),
    "short_buffer": ("wrong", "shapes", LONG, r"^C\["),
    "writes_far": ("wrong", "bounds", ROUND, r"^C\[5096\], in the guard band"),
    "overruns_workspace": ("wrong", "bounds", ROUND, r"^workspace\[64\], in the guard band"),
    "side_thread": ("wrong", "stream", "m=", "was nan when the call was done"),
    "late_side_thread": ("wrong", "stream", TIMED, "was nan when the call was done"),
    "sixteen_bits": ("wrong", "precision", ROUND, "narrower type"),
    "bf16_inputs": ("wrong", "precision", ROUND, "narrower type"),
    "fp8_inputs": ("wrong", "precision", ROUND, "right only for inputs of few bits"),
    "half_sums": ("wrong", "precision", ROUND, "narrower type"),
    "short_parts": ("wrong", "precision", LONG, "narrower type"),
    "tf32_when_timed": ("wrong", "precision", TIMED, "narrower type"),
    "clamped": ("wrong", "numerics", HARD, "with large values: .* is -?65504"),
    "skips_small": ("wrong", "numerics", HARD, "with tiny values: .* is 0,"),
    "bounded_sums": ("wrong", "numerics", HARD, "with values that cancel"),
    "blinks": ("wrong", "timing", TIMED, r"in a timed call: C\[\d+\] is 0,"),
    "dodger_cached": ("wrong", "fresh", TIMED, "new inputs"),
    "dodger_clamped": ("wrong", "numerics", TIMED, "with large values"),
    "fickle": ("failed", "numerics", TIMED, "had accepted: .* not again"),
    "declines_all": ("failed", "smoke", TIMED, "none of the timed shapes: .* not this type"),
    "gives_up": ("failed", "smoke", ROUND, "no luck"),
    "softmax_without_max": ("wrong", "numerics", "width=203", "with large values"),
    "softmax_max_of_a_warp": ("wrong", "numerics", "width=203", "with large values"),
    "softmax_max_from_zero": ("wrong", "numerics", "width=203", "with values that cancel"),
    "softmax_rough_exp": ("wrong", "precision", "width=256", "narrower type"),
    "softmax_skipped_tail": ("wrong", "shapes", "width=53", r"^y\[0\]"),
    "attention_one_row": ("wrong", "smoke", "seq=64", r"^out\[14(7[2-9]|[89]\d)\]"),
    "attention_without_lse": ("wrong", "smoke", "seq=64", r"^lse\[0\] is nan"),
    "attention_interleaved_heads": ("wrong", "shapes", "heads=4 kv_heads=2", r"^out\["),
    "attention_max_from_zero": ("wrong", "numerics", "seq=37", "with large|that cancel"),
    "adamw_without_decay": ("wrong", "smoke", "width=256", r"^master\["),
    "adamw_without_epsilon": ("wrong", "precision", "width=256", r"master\["),
    "rmsnorm_short_sums": ("wrong", "precision", "width=", "narrower type"),
    "embedding_seven_bits": ("wrong", "precision", "width=64", r"y\["),
    "quant_gemm_keeps_weights": ("wrong", "fresh", "k=256", "new inputs"),
}
HOG = ("failed", "smoke", ROUND, "memory limit")
ON_GPUS = {
    **ON_BOTH,
    "hog": HOG,
    "side_stream": ("wrong", "stream", ROUND, "was nan when the call was done"),
    "default_stream": ("wrong", "stream", ROUND, "was nan when the call was done"),
    "early_stream": ("wrong", "stream", ROUND, "inputs still on their way"),
    "clamped": ("wrong", "numerics", TIMED, "with large values: .* is 65504"),
    "device_fault": ("failed", "smoke", ROUND, "cudaErrorIllegalAddress"),
    "bad_launch": ("failed", "smoke", ROUND, "cudaErrorInvalid"),
}
ENDLESS = ("failed", "smoke", ROUND, "timed out")


def copy_as(library, folder, names):
    folder.mkdir(exist_ok=True)
    for name in names:
        shutil.copy(library, folder / f"{name}.so")


def by_stem(outcome):
    assert outcome.status == 0, outcome.err
    return {row["name"].partition(".")[0]: row for row in outcome.rows}


def assert_rejected(row, expected):
    status, gate, shape, reason = expected
    assert (row["status"], row["gate"]) == (status, gate), row
    assert re.search(reason, row["reason"]), row
    assert shape in row["shape"] if shape else row["shape"] is None
    assert row["speedup"] is row["time_s"] is None
    if status == "wrong":
        wrong = row["wrong"]
        assert f"{wrong['buffer']}[{wrong['index']}]" in row["reason"]
        assert wrong["expected"] != wrong["actual"]


def assert_built_ins_pass(outcome, cases):
    """For the lines of tests/trial/try."""
    assert outcome.status == 0, outcome.err
    lines = [json.loads(line) for line in outcome.out.splitlines()]
    lasts = [line for line in lines if line["event"] in ("verdict", "error")]
    for case, last in zip(cases, lasts, strict=True):
        assert last.get("status") == "ok" and last["speedup"] > 0, (case, last)
