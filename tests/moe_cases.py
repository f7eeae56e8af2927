"""Layouts of a mixture of experts that both back ends must get right."""

SIZES = {"workload": "moe", "hidden": 24, "ffn": 40, "cache": "hot"}


def layouts(ranks, **common):
    cases = [
        # Several experts on a rank, which do not divide.
        {"experts": 2 * ranks + 1, "top_k": 3, "skew": 1, "tokens": 3 * ranks + 2, "chunks": 3},
        # One on each, and with so much skew that the last get nothing.
        {"experts": ranks, "top_k": 1, "skew": 8, "tokens": 2 * ranks, "chunks": 2},
        # Groups, which on 3 or 8 ranks are uneven.
        {"experts": 2 if ranks < 8 else 3, "tokens": 2 * ranks + 1, "chunks": 2, "overlap": "off"},
        # Ranks and chunks without a token.
        {"experts": 8, "tokens": 2, "chunks": 2, "hidden": 7},
    ]
    return [{**SIZES, **common, **case} for case in cases]


def check_all_ran(outcome):
    assert outcome.status == 0, outcome.err
    for row in outcome.rows:
        assert row["status"] == "ok", row
        assert row["params"]["routing"] == "fixed"
        assert row["metrics"]["imbalance"] >= 1 and row["metrics"]["expert_imbalance"] >= 1
        sends = row["ranks"] > 1 and row["params"]["ep"] != 1
        assert (row["metrics"]["sent_bytes"] > 0) == sends
