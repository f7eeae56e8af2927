"""The kernels that probe a device, copy memory, or fill and check the runner's buffers."""

UNITS, SECTOR = 4, 32
SIZE = 65536
STREAM = f"stream dtype=fp32 size={SIZE}"
WIDE = [r"LDG\.E\.128", r"STG\.E\.128"]


def peak(impl, dtype, instructions, warps, operand_bytes, result_bytes, arch="sm_80"):
    """The bytes are those of a warp."""
    return {
        "kernel": f"peak_{impl}",
        "instructions": instructions,
        "run": f"peak impl={impl} dtype={dtype} loops=1",
        "arch": arch,
        "bytes": UNITS * warps * (operand_bytes + result_bytes),
    }


def halo_sectors(side):
    """Of fp32. A face across x has one cell in each sector of the field, and others' rows are one
    cell out of line."""
    row = side // 8 + 1
    field = 2 * side * side + 4 * side * row + 4 * row + 8 * side + 8
    return field + (6 * side * side + 12 * side) // 8 + 8


KERNELS = [
    # Operands of a few bytes take a sector each.
    peak("fma", "fp32", ["[FD]FMA"], 16, 18 * SECTOR, 4 * 128 * 4),
    peak("mma", "bf16", ["[DHIQ]MMA"], 16, 2 * (32 + 64) * 32, 16 * 64 * 4),
    peak("wgmma", "bf16", ["[HIQ]GMMA.64x256"], 8, 2 * (32 + 32) * 32, 16 * 256 * 4, "sm_90"),
    {
        "kernel": "chase_addresses",
        "instructions": [r"LDG\.E\.64", "SR_GLOBALTIMERLO", "SR_CLOCKLO"],
        "run": "memory_latency size=2M loads=8192",
        "bytes": 8192 * SECTOR,
    },
    {
        "kernel": "count_launch",
        "instructions": [r"REDG?\.E\.ADD\.64"],
        "run": "launch mode=latency by=stream",
        "bytes": 2 * SECTOR,
    },
    {"kernel": "stream_loop", "instructions": WIDE, "run": f"{STREAM} op=copy", "bytes": 2 * SIZE},
    {"kernel": "stream_loop", "instructions": WIDE, "run": f"{STREAM} op=triad", "bytes": 3 * SIZE},
    {
        "kernel": "gather_rows",
        "instructions": WIDE,
        "run": f"host_copy memory=gather direction=both size={SIZE}",
        "bytes": 2 * SIZE,
    },
    {
        "kernel": "copy_pieces",
        "instructions": ["LDG", "STG"],
        "run": "halo method=pack dtype=fp32 nx=32",
        "ranks": 2,
        "bytes": halo_sectors(32) * SECTOR,
    },
    {"kernel": "fill_pattern", "instructions": ["STG"], "run": f"{STREAM} op=copy", "bytes": SIZE},
    {
        "kernel": "compare_pattern",
        "instructions": ["LDG"],
        "run": f"{STREAM} op=copy",
        "bytes": SIZE,
    },
    {
        "kernel": "add_checksum",
        "instructions": [r"LDG\.E\.128", "SHFL"],
        "run": f"{STREAM} op=copy",
        "bytes": SIZE,
    },
]
