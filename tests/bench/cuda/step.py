"""The kernels that only a model's step launches, in bf16."""

from pathlib import Path

MODEL = Path(__file__).resolve().parents[2] / "models/small.json"
SEQ, HIDDEN, TP = 32, 64, 2
RUN = f"train_step model={MODEL} layers=1 batch=1 seq={SEQ}"

KERNELS = [
    {
        "kernel": "add_tensors",
        "instructions": [r"LDG\.E\.128", r"STG\.E\.128"],
        "run": RUN,
        "bytes": 3 * SEQ * HIDDEN * 2,
    },
    # Two numbers for a row from each rank, and two results.
    {
        "kernel": "merge_losses",
        "instructions": ["MUFU.EX2"],
        "run": f"{RUN} tp={TP}",
        "ranks": TP,
        "bytes": 2 * (TP + 1) * SEQ * 4,
    },
]
