"""A GEMM on a grid of ranks, on the CPU."""

import pytest

SUMMA = {"workload": "summa", "cache": "hot"}


@pytest.fixture
def plan(clustermark):
    def dry_run(line, ranks):
        options = ("--dry-run", "--ranks", ranks, "--backend", "cpu", "--format", "json")
        return clustermark("run", "summa", *line.split(), "cache=hot", *options)

    return dry_run


def grid_of(row):
    return row["metrics"]["grid_rows"], row["metrics"]["grid_columns"]


def test_every_grid_of_six_with_sizes_that_do_not_divide(clustermark):
    suite = clustermark.suite(
        # Fewer panels than owners, whole panels only, and a last one of one column.
        {**SUMMA, "m": 13, "n": 67, "k": [5, 24, 57], "panel": 8, "grid_rows": ["auto", 3]},
        {
            **SUMMA,
            "m": 6,
            "n": 6,
            "k": 57,
            "panel": 8,
            "grid_rows": [1, 6],
            "overlap": ["on", "off"],
        },
        {**SUMMA, "m": 5, "n": 7, "k": 30, "panel": 7, "scale": "weak", "dtype": "fp64"},
        samples=1,
    )
    outcome = clustermark.run(suite, ranks=6)
    assert [row["status"] for row in outcome.rows] == ["ok"] * 11, outcome.err
    assert {grid_of(row) for row in outcome.rows} == {(2, 3), (3, 2), (1, 6), (6, 1)}
    assert all(0 <= row["metrics"]["overlap"] <= 1 for row in outcome.rows)


@pytest.mark.parametrize(
    ("ranks", "grid"), [(1, (1, 1)), (7, (1, 7)), (8, (2, 4)), (72, (8, 9)), (4096, (64, 64))]
)
def test_the_grid_is_as_square_as_it_can_be_and_the_work_follows(plan, ranks, grid):
    m, n, k = 9000, 5000, 3000
    strong, weak = plan(f"m={m} n={n} k={k} scale=strong,weak", ranks).rows
    rows, columns = grid
    assert grid_of(strong) == grid_of(weak) == grid
    assert strong["flops"] == pytest.approx(2 * m * n * k / ranks)
    assert weak["flops"] == pytest.approx(2 * m * n * k)
    # A rank receives all of its rows of A and of B but for what it owns.
    received = k * (m / rows * (1 - 1 / columns) + n / columns * (1 - 1 / rows))
    assert strong["metrics"]["sent_bytes"] == pytest.approx(4 * received)


def test_what_cannot_be_laid_out_is_skipped_with_the_number_at_fault(plan):
    reasons = [row["reason"] for row in plan("m=1,64 n=2 grid_rows=4,2", 6).rows]
    assert set(reasons) == {
        "grid_rows is 4, which does not divide 6 ranks",
        "m is 1, too small for a grid of 2 rows",
        "n is 2, too small for a grid of 3 columns",
    }


def test_a_narrow_sum_is_not_rounded_more_often_than_can_be_verified(plan):
    refused = plan("k=65 panel=1 dtype=bf16", 4)
    assert refused.status == 2 and "65 panels" in refused.err and "wide_output" in refused.err
    for line in ("k=64 dtype=bf16", "k=65 dtype=bf16 wide_output=true", "k=65 dtype=fp16"):
        assert plan(f"panel=1 {line}", 4).status == 0
