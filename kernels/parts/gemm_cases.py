import os
from pathlib import Path

# The narrow types take none of the awkward sizes on a GPU; test_gemm_types.py has theirs.
OWN = {
    "gemm": {"trans": "tn", "fast_accum": False, "cpu": {"groups": 3, "trans": "nt"}},
    "power_step": {},
    "soak": {},
    "pipelined_gemm": {},
}
SIMD_FLAGS = {"bf16": "avx512_bf16", "int8": "avx512_vnni"}


def can_run(row):
    dtype = row["params"]["dtype"]
    if row["impl"] == "simd":
        allowed = os.environ.get("CLUSTERMARK_ISA", "avx512") == "avx512"
        return allowed and SIMD_FLAGS.get(dtype) in Path("/proc/cpuinfo").read_text().split()
    return False if dtype not in ("fp64", "fp32", "tf32", "fp16", "bf16") else None
