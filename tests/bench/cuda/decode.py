WORKERS = 8  # two for each of the emulator's multiprocessors
PRODUCTS = ["HMMA.16816.F32", r"LDSM\.16\.M88\.4", r"LDSM\.16\.MT88\.4", r"LDGSTS\.E\.BYPASS\.128"]


def line(batch, heads, seq, width, prefix):
    sizes = f"batch={batch} heads={heads} seq={seq} head_dim={width} prefix={prefix}"
    return f"decode_attention impl=mma kv_heads=1 {sizes}"


def pieces(batch, heads, seq, width, prefix=0):
    """K and V once, the queries and the results. Here all the queries of a prefix go together."""
    needed = (prefix + batch * seq) * 4 * width + batch * heads * (4 * width + 4)
    run = line(batch, heads, seq, width, prefix)
    return {"kernel": "decode_pieces", "instructions": PRODUCTS, "run": run, "bytes": needed}


def merge(heads, width):
    """One request: a row of each worker for each query, with a sector for its log-sum-exp."""
    needed = heads * (WORKERS * (4 * width + 32) + 2 * width + 32)
    run = line(1, heads, 1024, width, 0)
    return {"kernel": "decode_merge", "instructions": [r"LDG\.E\.128"], "run": run, "bytes": needed}


KERNELS = [
    pieces(5, 4, 1024, 128),
    pieces(5, 4, 1024, 64),
    pieces(8, 4, 512, 128, prefix=4096),
    merge(64, 128),
]
