"""What tests/bench/cuda_kernels.py expects of `gemm impl=mma` and `quant_gemm`."""

PIPELINE = [r"HMMA\.16816\.F32", "LDSM", r"LDGSTS\S*\.128", r"STG\S*\.128"]


def gemm(m, n, k, width):
    """Each tile of 128 x `width` reads its rows of A and of B."""
    return {
        "kernel": "gemm_mma",
        "instructions": PIPELINE,
        "run": f"gemm impl=mma m={m} n={n} k={k}",
        "arch": "sm_80",
        "bytes": 2 * (m * k * (n // width) + n * k * (m // 128) + m * n),
    }


def quant(bits, m, n, k, parts):
    """Each panel reads A. Each of the `parts` of shared tiles is written and read once, in fp32."""
    weights = n * k * bits // 8 + 2 * n * k // 128
    return {
        "kernel": "quant_gemm_mma",
        "instructions": [*PIPELINE, "LOP3", "H(FMA|MUL)2"],
        "run": f"quant_gemm bits={bits} m={m} n={n} k={k}",
        "arch": "sm_80",
        "bytes": weights + 2 * m * k * (n // 128) + 2 * m * n + parts * 2 * 4 * m * 128,
    }


KERNELS = [
    gemm(256, 512, 256, width=256),
    gemm(256, 256, 256, width=128),
    quant(4, 1, 256, 2048, parts=8),
    quant(4, 16, 256, 2048, parts=8),
    quant(8, 32, 256, 1024, parts=4),
    quant(4, 64, 512, 512, parts=0),
]
