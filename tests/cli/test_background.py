"""MPI's collectives beside the compute."""

import pytest


@pytest.mark.parametrize("ranks", [2, 3, 4, 8])
def test_background_collectives_give_what_the_foreground_ones_do(clustermark, ranks):
    done = clustermark(ranks=ranks, program="tests/cli/background")
    assert (done.status, done.out) == (0, f"{78 + (ranks == 2)} calls\n"), done.err
