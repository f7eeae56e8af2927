"""The kernel of kernels/combine, in bf16."""

TOKENS, HIDDEN, TOP_K = 4, 2048, 3

KERNELS = [
    {
        "kernel": "combine_rows",
        # Builds with packets of one element, for ragged rows, are excused by their mangled names.
        "instructions": [rf"^\S+ELi1EE|{access}\.E\.128" for access in ("LDG", "STG")],
        "run": f"moe tokens={TOKENS} hidden={HIDDEN} top_k={TOP_K} ffn=8 chunks=1",
        "bytes": (TOP_K + 1) * TOKENS * HIDDEN * 2,
    }
]
