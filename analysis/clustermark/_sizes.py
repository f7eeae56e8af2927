"""The size that a case stands at in its sweep, and its bandwidth there."""

from __future__ import annotations

import math

from ._case import Case

BATCHES = {"quant_gemm": "m", "decode_attention": "batch"}  # what these sweep in place of a size


def swept(case: Case) -> str:
    return BATCHES.get(case.workload, "size")


def size_of(case: Case) -> float:
    """A collective rounds down the size that it was asked for."""
    moved = case.metric("size_bytes")
    return float(case.params.get(swept(case)) or 0) if math.isnan(moved) else moved


def bandwidth_of(case: Case) -> float:
    return case.busbw_bytes_per_s if case.collective else case.bytes_per_s
