from pathlib import Path

SMALL = str(Path(__file__).parent.parent / "tests/models/small.json")
OWN = {
    "train_step": {
        **{"model": SMALL, "layers": 1, "batch": "ranks", "seq": 5, "rate": 0.001, "chunks": 1},
        **{"layout": "given", "schedule": "1f1b", "shard": "full", "overlap": "on"},
        **{"recompute": False, "pipelined": False},
    }
}


def can_run(row):
    return None
