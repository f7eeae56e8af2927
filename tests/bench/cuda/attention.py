"""Attention's tensor-core kernels."""

SEQ, BLOCK = 256, 128
PRODUCTS = ["HMMA.16816.F32", "LDSM", "LDGSTS"]


def entry(kernel, instructions, words, width, needed, arch="sm_80"):
    run = f"attention impl=mma batch=1 seq={SEQ} head_dim={width} {words}"
    return {
        "kernel": kernel,
        "instructions": instructions,
        "run": run,
        "arch": arch,
        "bytes": needed,
    }


def forward(width):
    """Q, out and lse once; K and V for each block of queries."""
    needed = SEQ * (2 * 2 * width + 4) + SEQ // BLOCK * SEQ * 2 * 2 * width
    return entry("attention_forward", PRODUCTS, "heads=1", width, needed)


def backward(width, heads=1, arch="sm_80"):
    """K, V, dK and dV once; Q, dOut, two offsets and an fp32 dQ for each block of keys."""
    own = SEQ * width * 2 * (2 + (2 if heads == 1 else 4))
    needed = heads * (own + SEQ // BLOCK * SEQ * (width * (2 + 2 + 4) + 2 * 4))
    instructions = [*PRODUCTS, r"REDG?\.E\.ADD\.F32", "MUFU.EX2"]
    words = f"pass=backward heads={heads} kv_heads=1"
    return entry("attention_backward", instructions, words, width, needed, arch)


ONE_HEAD = "pass=backward heads=1 kv_heads=1"
KERNELS = [
    forward(64),
    forward(128),
    backward(128),
    backward(128, arch="sm_89"),
    backward(64, heads=2),
    entry("attention_offsets", [r"LDG\.E\.128"], ONE_HEAD, 128, SEQ * (2 * 2 * 128 + 3 * 4)),
    entry("attention_round", [r"LDG\.E\.128", r"STG\.E\.64"], ONE_HEAD, 128, SEQ * 128 * (4 + 2)),
]
