# The backward pass is slow to emulate; test_attention_backward.py goes through it once.
OWN = {"attention": {"cuda": {"pass": "forward"}}}


def can_run(row):
    return None
