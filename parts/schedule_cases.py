OWN = {
    "pipeline": {
        **{"schedule": "interleaved", "chunks": 2, "microbatches": 5, "overlap": "on"},
        **{"tokens": 7, "width": 22, "layers": 2, "extra": 1},
    }
}


def can_run(row):
    from cases import cpu_has

    if row["impl"] == "simd":
        return cpu_has(row["params"]["dtype"])
    # Our own tensor-core kernels lack the backward products.
    return False if row["impl"] in ("mma", "wgmma") else None
