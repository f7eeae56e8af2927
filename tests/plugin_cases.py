"""Cases for the plug-ins' templates, which both back ends share."""

from pathlib import Path

TEMPLATES = Path(__file__).resolve().parents[1] / "templates"
BOTH = {"pass": ["forward", "backward"]}
MATRIX = {"rows": 13, "width": 37}
HEADS = {"batch": 2, "heads": 4, "kv_heads": 2}
# Sizes that no tile or warp divides, in every variant that the templates take.
SHAPES = {
    "gemm": {"m": 19, "n": 35, "k": 45},
    "quant_gemm": {"bits": [4, 8], "group_size": 32, "m": 3, "n": 7, "k": 77},
    "attention": {**BOTH, **HEADS, "seq": 5, "head_dim": [64, 128], "causal": [False, True]},
    "decode_attention": {**HEADS, "seq": 9, "variation": 0.9, "page_size": 4, "prefix": [0, 8]},
    **{name: {**BOTH, **MATRIX} for name in ("rmsnorm", "softmax", "swiglu")},
    "rope": {**BOTH, "batch": 2, "heads": 3, "seq": 5, "head_dim": 22, "position": 3},
    "cross_entropy": {**BOTH, "rows": 13, "vocab": 37},
    "embedding": {**BOTH, **MATRIX, "vocab": [5, 23]},
    "adamw": MATRIX,
    "stream": {"size": 5008},
}


def template_cases(path_of):
    return [
        {"workload": name, "impl": str(path_of(name)), "cache": "hot", **shape}
        for name, shape in SHAPES.items()
    ]


def assert_templates_pass(ran, backend):
    assert ran.status == 0, ran.err
    assert {row["workload"] for row in ran.rows} == set(SHAPES)
    assert len(ran.rows) == 32
    for row in ran.rows:
        assert (row["status"], row["backend"]) == ("ok", backend), row
        assert row["impl"].startswith(row["workload"] + ".") and row["time_s"] > 0
