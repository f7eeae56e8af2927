#include "tests/unit/unit.h"

#include "src/division/schedule.h"
#include "src/support/support.h"
#include "tests/unit/random.h"

#include <stdlib.h>

enum { MOST_NODES = 200, MOST_RANKS = 256 };

/* Ranks are numbered backwards, so that a rank is never its own place. */
struct job {
    struct cm_nodes nodes;
    int first[MOST_NODES + 1], members[MOST_RANKS], node[MOST_RANKS], local[MOST_RANKS];
    int met[MOST_RANKS][MOST_RANKS]; /* how often */
};

static struct job *job_of(int nodes, int least, int most, uint64_t random)
{
    struct job *job = cm_allocate(1, sizeof *job);
    for (int node = 0; node < nodes; node++)
        job->first[node + 1] = job->first[node] + least + below(&random, most - least + 1);
    job->nodes = (struct cm_nodes){job->first[nodes], nodes, job->first, job->members};
    for (int node = 0; node < nodes; node++) {
        for (int at = job->first[node]; at < job->first[node + 1]; at++) {
            int rank = job->members[at] = job->nodes.ranks - 1 - at;
            job->node[rank] = node;
            job->local[rank] = at - job->first[node];
        }
    }
    return job;
}

/* Both ends of every pair agree. Gives the number of pairs. */
static int play(struct job *job, const struct cm_schedule *schedule, int round)
{
    int ends = 0;
    for (int rank = 0; rank < job->nodes.ranks; rank++) {
        int other = cm_schedule_partner(schedule, round, job->node[rank], job->local[rank]);
        if (other == CM_NO_PARTNER)
            continue;
        assert_int_not_equal(other, rank);
        assert_int_equal(cm_schedule_partner(schedule, round, job->node[other], job->local[other]),
                         rank);
        job->met[rank][other]++;
        ends++;
    }
    return ends / 2;
}

TEST(a_whole_scan_has_each_pair_in_a_node_or_on_a_rail_once)
{
    for (int seed = 0; seed < 120; seed++) {
        int nodes = 1 + seed % 40, most = 1 + seed % 6;
        struct job *job = job_of(nodes, seed % 4 ? most : 1, most, seed);
        struct cm_schedule schedule = {CM_SCAN, CM_ALL_ROUNDS, .seed = seed, .nodes = &job->nodes};
        for (int round = 0; round < cm_schedule_rounds(&schedule); round++)
            assert_true(play(job, &schedule, round) > 0);
        for (int a = 0; a < job->nodes.ranks; a++)
            for (int b = 0; b < a; b++)
                assert_int_equal(job->met[a][b],
                                 job->node[a] == job->node[b] || job->local[a] == job->local[b]);
        assert_false(cm_schedule_is_sampled(&schedule));
        schedule.links = CM_RAIL_LINKS;
        assert_int_equal(cm_schedule_rounds(&schedule), nodes % 2 && nodes > 1 ? nodes : nodes - 1);
        free(job);
    }
}

TEST(a_sampled_scan_has_neighbours_and_then_strangers)
{
    struct job *job = job_of(MOST_NODES, 1, 1, 0);
    struct cm_schedule schedule = {CM_SCAN, CM_AUTO_ROUNDS, .seed = 1, .nodes = &job->nodes};
    assert_int_equal(cm_schedule_rounds(&schedule), 8);
    assert_true(cm_schedule_is_sampled(&schedule));
    for (int round = 0; round < 8; round++)
        assert_int_equal(play(job, &schedule, round), MOST_NODES / 2);
    int across = 0;
    for (int a = 0; a < MOST_NODES; a++) {
        assert_int_equal(job->met[a][a ^ 1], 1);
        for (int b = 0; b < a; b++) {
            assert_in_range(job->met[a][b], 0, 1);
            across += job->met[a][b] && a >= MOST_NODES / 2 && b < MOST_NODES / 2;
        }
    }
    assert_in_range(across, 280, 420); /* half of the 700 */
    free(job);
}

TEST(a_bisection_keeps_to_the_rails_and_its_worst_crosses_the_middle)
{
    for (int nodes = 2; nodes < 20; nodes++) {
        struct job *job = job_of(nodes, 3, 3, 0);
        struct cm_schedule schedule = {CM_BISECTION, 5, .pairing = CM_WORST_PAIRING,
                                       .nodes = &job->nodes};
        assert_int_equal(cm_schedule_rounds(&schedule), 1);
        assert_int_equal(play(job, &schedule, 0), nodes / 2 * 3);
        for (int a = 0; a < job->nodes.ranks; a++)
            for (int b = 0; b < a; b++)
                assert_true(!job->met[a][b] || 2 * (job->node[b] - job->node[a]) >= nodes);

        schedule.pairing = CM_RANDOM_PAIRING;
        memset(job->met, 0, sizeof job->met);
        for (int round = 0; round < 5; round++)
            assert_int_equal(play(job, &schedule, round), nodes / 2 * 3);
        int distinct = 0;
        for (int a = 0; a < job->nodes.ranks; a++) {
            for (int b = 0; b < a; b++) {
                assert_true(!job->met[a][b] || job->local[a] == job->local[b]);
                distinct += job->met[a][b] > 0;
            }
        }
        assert_true(nodes == 2 || distinct > nodes / 2 * 3);
        free(job);
    }
}

TEST(probes_leave_two_ranks_or_more_for_the_load)
{
    for (int ranks = 4; ranks < 100; ranks++) {
        struct job *job = job_of(ranks, 1, 1, 0);
        struct cm_schedule schedule = {CM_PROBES, .nodes = &job->nodes};
        int probes = play(job, &schedule, 0);
        assert_int_equal(probes, (ranks / 2 + 4) / 5);
        assert_true(ranks - 2 * probes >= 2);
        schedule.kind = CM_HALVES;
        assert_int_equal(play(job, &schedule, 0), ranks / 2);
        assert_int_equal(job->met[0][ranks / 2], 2);
        free(job);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_whole_scan_has_each_pair_in_a_node_or_on_a_rail_once),
        cmocka_unit_test(a_sampled_scan_has_neighbours_and_then_strangers),
        cmocka_unit_test(a_bisection_keeps_to_the_rails_and_its_worst_crosses_the_middle),
        cmocka_unit_test(probes_leave_two_ranks_or_more_for_the_load),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
