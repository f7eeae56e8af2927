"""The kernels for Hopper alone."""

SPECIALISED = ["UTMALDG", "UTMASTG", "STSM", "USETMAXREG.DEALLOC", "USETMAXREG.TRY_ALLOC"]
# A serialised kernel never leaves a group of products running.
GEMM = [*SPECIALISED, "HGMMA.64x256x16.F32", "gsb0, 0x1"]
# A step's 64 exponentials lie between the wait for its scores and the wait for the values.
OVERLAPPED = r"gsb0, 0x1(?:(?:(?!gsb0|EX2)[\s\S])*EX2){64}"
ATTENTION = [*SPECIALISED, "HGMMA.64x128x16.F32", "tnspB", "BAR.ARV", OVERLAPPED]


def gemm(m, n, k, rows):
    """A block, or a pair of them, reads A and B once for each tile of `rows` x 256."""
    return {
        "kernel": "gemm_wgmma",
        "instructions": GEMM,
        "run": f"gemm impl=wgmma m={m} n={n} k={k}",
        "arch": "sm_90",
        "bytes": 2 * (m * k * (n // 256) + n * k * (m // rows) + m * n),
    }


def attention(seq, width, queries):
    """K and V are read once for each tile of queries."""
    return {
        "kernel": "attention_wgmma",
        "instructions": ATTENTION,
        "run": f"attention impl=wgmma batch=1 heads=1 seq={seq} head_dim={width}",
        "arch": "sm_90",
        "bytes": 2 * seq * width * (2 + 2 * (seq // queries)) + 4 * seq,
    }


KERNELS = [
    gemm(128, 512, 320, rows=128),
    gemm(512, 512, 320, rows=256),
    attention(384, 128, queries=128),
    attention(384, 64, queries=192),
]
