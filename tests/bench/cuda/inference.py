"""The kernels of kernels/generation, in a model with one layer."""

from pathlib import Path

MODEL = Path(__file__).resolve().parents[2] / "models/small.json"
BATCH, PROMPT, KV_HEADS, SECTOR = 2, 64, 2, 32
RUN = f"inference_step model={MODEL} layers=1 batch={BATCH} prompt={PROMPT} generate=2"
HEADS = BATCH * PROMPT * KV_HEADS


def kernel(name, needed, instructions):
    return {"kernel": name, "instructions": instructions, "run": RUN, "bytes": needed}


KERNELS = [
    # A warp copies four heads, of two requests, and reads a page's number for each of those.
    kernel(
        "append_to_cache", HEADS * 4 * 128 + HEADS // 2 * SECTOR, [r"LDG\.E\.128", r"STG\.E\.128"]
    ),
    # The build for ragged rows is excused by its mangled name. These rows span four sectors.
    kernel("nominate_tokens", BATCH * (4 + 1) * SECTOR, [r"^\S+ILi1E|LDG\.E\.128", "SHFL"]),
    # A candidate, the step, and three results.
    kernel("choose_tokens", BATCH * 5 * SECTOR, ["SHFL"]),
]
