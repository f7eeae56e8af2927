# The backward pass is slow to emulate; test_divided_attention.py goes through it once.
OWN = {
    "ring_attention": {"cuda": {"pass": "forward"}},
    "ulysses_attention": {"seq": 43, "cuda": {"pass": "forward", "causal": True, "dtype": "bf16"}},
}


def can_run(row):
    return None
