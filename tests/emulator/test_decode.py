"""decode_attention's tensor-core kernels, at the edges of their tiles, rings and merges."""

COMMON = {"workload": "decode_attention", "heads": 2, "kv_heads": 1, "cache": "hot"}
CASES = [
    # Warps without a key, and tiles just short, full and just over.
    {"batch": 9, "seq": [1, 17, 63, 64, 65], "variation": 0, "head_dim": 64},
    # Several times round each ring, in blocks that go on to another piece.
    {"batch": 5, "seq": 1100, "head_dim": 64, "page_size": 7},
    {"batch": 5, "seq": 600, "head_dim": 128, "page_size": 256, "dtype": "fp16"},
    # One row, a full narrow piece, the first wide one, and a group that takes two.
    {"batch": 2, "seq": 90, "heads": [2, 32, 34, 134], "kv_heads": 2, "head_dim": 64},
    # A prefix in narrow pieces, and in wide ones whose rows begin in the middle of a request.
    {"batch": 3, "seq": 30, "prefix": 150, "page_size": 1, "heads": 6, "kv_heads": 2},
    {"batch": 23, "seq": 3, "prefix": 1000, "page_size": 8, "heads": 3},
    {"batch": 6, "seq": 3, "prefix": 3200, "heads": 3, "head_dim": 64, "dtype": "fp16"},
    # More parts than the merge loads at once.
    {"batch": 1, "seq": 1, "prefix": 800, "heads": 1, "head_dim": 64},
]


def test_edges(clustermark, on_any_gpus):
    suite = clustermark.suite(*({**COMMON, **case} for case in CASES), samples=1, warmup=0)
    outcome = on_any_gpus(suite, ranks=1, arch="sm_80")
    assert {row["status"] for row in outcome.rows} == {"ok"}, outcome.err
