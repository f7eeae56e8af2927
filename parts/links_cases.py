OWN = {
    "summa": {"panel": 16, "grid_rows": "auto", "wide_output": False, "cuda": {"m": 13, "n": 19}},
    "offload": {
        **{"batch": 5, "layers": 3, "hidden": 37, "ffn": 21, "heads": 2, "head_dim": 9},
        "cuda": {"memory": "pinned", "overlap": "on"},
    },
}


def can_run(row):
    return None
