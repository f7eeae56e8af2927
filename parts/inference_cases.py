from pathlib import Path

SMALL = str(Path(__file__).parent.parent / "tests/models/small.json")
OWN = {
    "inference_step": {
        **{"model": SMALL, "layers": 1, "tp": "most", "batch": 3, "prompt": 4, "generate": 3},
        **{"pass_tokens": 9, "page_size": 5, "cpu": {"graph": False}, "cuda": {"graph": True}},
    }
}


def can_run(row):
    return None
