/* The judge and its retests on synthetic clusters. `make bench-verdict` has more, and larger. */
#include "tests/unit/unit.h"

#include "tests/unit/clusters.h"

static void expect_right(struct cluster shape, int seeds)
{
    shape.deviation = 0.015;
    for (shape.fault = HEALTHY; shape.fault < FAULTS; shape.fault++) {
        bool unseen = shape.fault == SLOW_PAIR && shape.nodes > 33 && !shape.full_scan;
        int right = can_have_fault(&shape) && !unseen ? count_right(&shape, seeds) : seeds;
        if (100 * right < 99 * seeds)
            fail_msg("%d nodes with fault %d: right in %d of %d", shape.nodes, shape.fault, right,
                     seeds);
    }
}

static void small_clusters_are_judged_right(void **state)
{
    (void)state;
    expect_right((struct cluster){1, 8, 1}, 200);
    expect_right((struct cluster){4, 2, 2}, 200);
    expect_right((struct cluster){12, 4, 4}, 100);
}

static void a_sampled_scan_finds_cables_nodes_and_switches(void **state)
{
    (void)state;
    expect_right((struct cluster){64, 8, 16}, 5);
    expect_right((struct cluster){512, 8, 32}, 1);
}

/* It has 8 of the 39 rounds. */
static void only_a_full_scan_is_sure_of_one_pair(void **state)
{
    (void)state;
    struct cluster shape = {40, 2, 8, 0.015, SLOW_PAIR};
    assert_in_range(count_right(&shape, 40), 2, 20);
    shape.full_scan = true;
    assert_int_equal(count_right(&shape, 20), 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_clusters_are_judged_right),
        cmocka_unit_test(a_sampled_scan_finds_cables_nodes_and_switches),
        cmocka_unit_test(only_a_full_scan_is_sure_of_one_pair),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
