OWN = {
    "moe": {
        **{"tokens": 211, "hidden": 37, "ffn": 45, "experts": 5, "top_k": 2, "skew": 0.5},
        "cuda": {"tokens": 23},
    }
}


def can_run(row):
    return row["backend"] == "cuda" or row["params"]["dtype"] == "fp32"
