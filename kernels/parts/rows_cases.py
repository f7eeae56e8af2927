PASSES = {"pass": ["forward", "backward"]}
MATRIX = {"rows": 13, "width": 37}
HEADS = {"batch": 1, "heads": 3, "seq": 5, "head_dim": 22, "position": 3}
OWN = {
    "rmsnorm": {**PASSES, **MATRIX},
    "softmax": {**PASSES, **MATRIX},
    "swiglu": {**PASSES, **MATRIX},
    "rope": {**PASSES, **HEADS},
    "cross_entropy": {**PASSES, "rows": 13, "vocab": 37},
    # Every token occurs, since a planted fault is in proportion to the values round it.
    "embedding": {**PASSES, **MATRIX, "vocab": 7},
    "adamw": MATRIX,
    # Planting a fault waits for the device, which a graph's capture forbids.
    "fusion": {**HEADS, "mode": ["separate", "fused"]},
}


def can_run(row):
    return None
