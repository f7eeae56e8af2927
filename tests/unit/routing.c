/* A mixture's counts come from a formula, and ranks would hang if it differed from their routes. */
#include "tests/unit/unit.h"

#include "collectives/moe/routing.h"
#include "src/case/instance.h"
#include "tests/unit/random.h"

enum { TRIALS = 300, MOST_RANKS = 13, MOST_EXPERTS = 20 };

struct tally {
    int64_t of_rank[MOST_RANKS], of_expert[MOST_EXPERTS], travelling;
};

static void route_tokens(const struct cm_routing *r, int member, struct cm_span tokens,
                         int64_t *of_seat)
{
    const struct cm_mixture *m = r->mixture;
    for (int64_t token = tokens.first; token < tokens.end; token++) {
        struct cm_token_route route;
        cm_route_token(r, member, token, &route);
        double gates = 0;
        int taken = 0;
        for (int seat = 0; seat < m->experts; seat++) {
            if (!cm_token_takes(r, member, token, seat))
                continue;
            assert_int_equal(route.seats[taken], seat);
            gates += route.gates[taken++];
            of_seat[seat]++;
        }
        assert_int_equal(taken, m->top_k);
        assert_true(gates > 0.999 && gates < 1.001);
    }
}

static void tally_member(const struct cm_routing *r, int member, struct tally *tally)
{
    for (int chunk = 0; chunk < 3; chunk++) {
        struct cm_span tokens = cm_span_of(cm_span_length(cm_member_tokens(r, member)), 3, chunk);
        int64_t of_seat[MOST_EXPERTS] = {0};
        route_tokens(r, member, tokens, of_seat);
        for (int owner = 0; owner < r->members; owner++) {
            struct cm_span seats = cm_member_seats(r, owner);
            int64_t rows = 0;
            for (int64_t seat = seats.first; seat < seats.end; seat++) {
                rows += of_seat[seat];
                tally->of_expert[owner + (seat - seats.first) * r->members] += of_seat[seat];
            }
            assert_int_equal(cm_routed_rows(r, member, tokens, seats), rows);
            tally->of_rank[r->first_rank + owner] += rows;
            tally->travelling += owner == member ? 0 : rows;
        }
    }
}

static int64_t largest(const int64_t *values, int count)
{
    int64_t most = 0;
    for (int i = 0; i < count; i++)
        most = values[i] > most ? values[i] : most;
    return most;
}

static void counts_are_those_of_the_routes(void **unused)
{
    (void)unused;
    static struct cm_instance instance;
    uint64_t state = 1;
    for (int trial = 0; trial < TRIALS; trial++) {
        struct cm_mixture m = {.key = cm_hash(state, trial)};
        m.tokens = 1 + below(&state, trial % 2 ? 30 : 3000);
        m.experts = 1 + below(&state, MOST_EXPERTS);
        m.top_k = 1 + below(&state, m.experts);
        m.skew = trial % 7 ? below(&state, 12) / 4.0 : 16;
        m.ranks = 1 + below(&state, MOST_RANKS);
        int most_members = 1 + below(&state, m.experts);
        m.groups = (m.ranks + most_members - 1) / most_members;
        struct tally tally = {0};
        for (int rank = 0; rank < m.ranks; rank++) {
            struct cm_routing r;
            assert_true(cm_routing_init(&instance.c, &r, &m, cm_group_of_rank(&m, rank)));
            assert_in_range(rank - r.first_rank, 0, r.members - 1);
            tally_member(&r, rank - r.first_rank, &tally);
        }
        struct cm_loads loads = cm_mixture_loads(&instance.c, &m);
        assert_int_equal(loads.busiest_rank, largest(tally.of_rank, m.ranks));
        assert_int_equal(loads.busiest_expert, largest(tally.of_expert, m.experts));
        assert_int_equal(loads.travelling, tally.travelling);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(counts_are_those_of_the_routes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
