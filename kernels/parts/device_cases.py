OWN = {
    "peak": {"loops": 1},
    "memory_latency": {"loads": 4099},
    "launch": {"depth": 7},
}


def can_run(row):
    """Which types `peak` has on which device is for its own tests to say."""
    if row["workload"] == "peak":
        return row["status"] != "skipped"
    return row["params"].get("by") != "graph" or row["backend"] == "cuda"
