"""The kernels of kernels/layers, in bf16."""

# Builds with packets of one element, for ragged rows, are excused by their mangled names.
WIDE_LOADS, WIDE_STORES = (rf"^\S+ELi1ELi\dE|{access}\.E\.128" for access in ("LDG", "STG"))
WIDE = [WIDE_LOADS, WIDE_STORES]
SECTOR = 32

ROWS, WIDTH, VOCAB = 32, 2048, 64
MATRIX = f"rows={ROWS} width={WIDTH}"
TENSOR = 2 * ROWS * WIDTH
# The emulator's 4 multiprocessors have 8 teams of 64 threads each, which leave a row of fp32.
PARTS = 4 * 8 * 4 * WIDTH
# Sixteen heads of a position are one warp's, which reads its 128 angles.
SEQ, HEAD_COUNT = 8, 32
HEADS = f"batch=1 heads={HEAD_COUNT} seq={SEQ} head_dim=128"
TURNED = SEQ * HEAD_COUNT * 128 * 2 * 2 + SEQ * HEAD_COUNT // 16 * 128 * 4


def kernel(name, run, needed, instructions=WIDE):
    return {"kernel": name, "instructions": instructions, "run": run, "bytes": needed}


# Each row reads the weight, from the first-level cache.
KERNELS = [
    kernel("rmsnorm_forward", f"rmsnorm {MATRIX}", 3 * TENSOR),
    kernel(
        "rmsnorm_backward",
        f"rmsnorm pass=backward rows=256 width={WIDTH}",
        4 * 2 * 256 * WIDTH + PARTS,
    ),
    kernel("sum_dweight", f"rmsnorm pass=backward {MATRIX}", PARTS + 2 * WIDTH, ["LDG"]),
    kernel("softmax_forward", f"softmax {MATRIX}", 2 * TENSOR, [*WIDE, "MUFU.EX2"]),
    kernel("softmax_backward", f"softmax pass=backward {MATRIX}", 3 * TENSOR),
    kernel("swiglu_forward", f"swiglu {MATRIX}", 3 * TENSOR, [*WIDE, "MUFU.EX2"]),
    kernel("swiglu_backward", f"swiglu pass=backward {MATRIX}", 5 * TENSOR, [*WIDE, "MUFU.EX2"]),
    kernel("rope_turn", f"rope {HEADS}", TURNED),
    kernel("rmsnorm_rope", f"fusion mode=fused {HEADS}", TURNED + SEQ * HEAD_COUNT // 16 * 128 * 2),
    kernel(
        "cross_entropy_forward",
        "cross_entropy rows=2 vocab=32K",
        2 * 2 * 32768,
        [WIDE_LOADS, "MUFU.EX2"],
    ),
    kernel(
        "cross_entropy_backward",
        "cross_entropy pass=backward rows=2 vocab=32K",
        2 * 2 * 2 * 32768,
        [*WIDE, "MUFU.EX2"],
    ),
    kernel("embedding_forward", f"embedding {MATRIX} vocab={VOCAB}", 2 * TENSOR),
    kernel(
        "embedding_backward",
        f"embedding pass=backward {MATRIX} vocab={VOCAB}",
        TENSOR + 2 * VOCAB * WIDTH,
    ),
    # Its last step takes four scattered words for each row, beside the row's token.
    kernel(
        "list_uses",
        f"embedding pass=backward rows={ROWS} width=8 vocab=4K",
        ROWS * (4 + 4 * SECTOR),
        ["ATOMG"],
    ),
    kernel("adamw_step", f"adamw {MATRIX}", 28 * ROWS * WIDTH, [*WIDE, "MUFU.SQRT"]),
]
