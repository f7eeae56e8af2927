#include "collectives/moe/routing.h"

#include "collectives/parallel/parts.h"
#include "kernels/counts.h"

#include <math.h>

#define ONE (INT64_C(1) << 32)
#define GOLDEN_STEP UINT64_C(2654435769)

struct cm_span cm_span_of(int64_t total, int64_t parts, int64_t index)
{
    return (struct cm_span){cm_part_start(total, parts, index),
                            cm_part_start(total, parts, index + 1)};
}

/* The smaller groups come first, since their ranks have more experts. */
static struct cm_span ranks_of_group(const struct cm_mixture *m, int group)
{
    struct cm_span from_end = cm_span_of(m->ranks, m->groups, m->groups - 1 - group);
    return (struct cm_span){m->ranks - from_end.end, m->ranks - from_end.first};
}

int cm_group_of_rank(const struct cm_mixture *m, int rank)
{
    int size = m->ranks / m->groups, small = m->groups - m->ranks % m->groups;
    return rank < small * size ? rank / size : small + (rank - small * size) / (size + 1);
}

struct cm_span cm_member_seats(const struct cm_routing *r, int member)
{
    return cm_span_of(r->mixture->experts, r->members, member);
}

struct cm_span cm_member_tokens(const struct cm_routing *r, int member)
{
    return cm_span_of(r->mixture->tokens, r->mixture->ranks, r->first_rank + member);
}

static int64_t seat_of(const struct cm_routing *r, int expert)
{
    return cm_member_seats(r, expert % r->members).first + expert / r->members;
}

/* By Zipf's law. What a popular expert would get beyond every token goes to those after it. */
static void share_out(struct cm_routing *r)
{
    const struct cm_mixture *m = r->mixture;
    double rest[CM_MOST_EXPERTS + 1] = {0};
    for (int e = m->experts - 1; e >= 0; e--)
        rest[e] = rest[e + 1] + pow(e + 1, -m->skew);
    int64_t left = m->top_k * ONE;
    for (int e = 0; e < m->experts; e++) {
        double least = (double)(left - (m->experts - 1 - e) * ONE);
        double fair = (double)left * (pow(e + 1, -m->skew) / rest[e]);
        int64_t width = cm_smaller((int64_t)fmax(fair, least), cm_smaller(left, ONE));
        r->edges[seat_of(r, e) + 1] = width;
        left -= width;
    }
    for (int seat = 0; seat < m->experts; seat++)
        r->edges[seat + 1] += r->edges[seat];
}

bool cm_routing_init(struct cm_case *c, struct cm_routing *r, const struct cm_mixture *m, int group)
{
    struct cm_span ranks = ranks_of_group(m, group);
    *r = (struct cm_routing){m, (int)ranks.first, (int)cm_span_length(ranks),
                             cm_host_alloc(c, m->experts + 1, sizeof *r->edges)};
    if (r->edges)
        share_out(r);
    return r->edges;
}

/* Not a simple fraction, so that a token and its repeats lie in different places of their chunks.
 */
int64_t cm_token_period(int64_t tokens)
{
    return tokens > CM_FEW_TOKENS ? (int64_t)(0.382 * (double)tokens) : tokens ? tokens : 1;
}

static int64_t period_of(const struct cm_routing *r, int member)
{
    return cm_token_period(cm_span_length(cm_member_tokens(r, member)));
}

static int64_t point_of(const struct cm_routing *r, int member, int64_t token)
{
    int64_t before = cm_member_tokens(r, member).first - cm_member_tokens(r, 0).first;
    return (uint32_t)(r->mixture->key + GOLDEN_STEP * (before + token % period_of(r, member)));
}

static int seat_under(const struct cm_routing *r, int64_t point)
{
    int low = 0, high = r->mixture->experts;
    while (high - low > 1) {
        int middle = (low + high) / 2;
        if (r->edges[middle] <= point)
            low = middle;
        else
            high = middle;
    }
    return low;
}

/* Gates sum to 1, and are within a factor of 3 of each other, so that every expert's part shows. */
void cm_route_token(const struct cm_routing *r, int member, int64_t token,
                    struct cm_token_route *route)
{
    int64_t point = point_of(r, member, token);
    float sum = 0;
    for (int j = 0; j < r->mixture->top_k; j++, point += ONE) {
        route->seats[j] = seat_under(r, point);
        sum += route->gates[j] = 0.5f + (float)(cm_hash(r->mixture->key, point) >> 48) * 0x1p-16f;
    }
    for (int j = 0; j < r->mixture->top_k; j++)
        route->gates[j] /= sum;
}

bool cm_token_takes(const struct cm_routing *r, int member, int64_t token, int64_t seat)
{
    uint32_t past_edge = (uint32_t)(point_of(r, member, token) - r->edges[seat]);
    return past_edge < r->edges[seat + 1] - r->edges[seat];
}

/* The sum of floor((step i + start) / unit) for i below `count`, by Euclid's algorithm. */
static uint64_t sum_of_floors(uint64_t count, uint64_t step, uint64_t start, uint64_t unit)
{
    uint64_t sum = 0;
    while (count > 0) {
        sum += count * (count - 1) / 2 * (step / unit) + count * (start / unit);
        /* The lattice points under what is left of the line, counted along the other axis. */
        uint64_t slope = step % unit, top = slope * count + start % unit;
        count = top / unit;
        start = top % unit;
        step = unit;
        unit = slope;
    }
    return sum;
}

/* Of a member's first tokens, within one period. */
static int64_t rows_in_period(const struct cm_routing *r, int member, int64_t tokens,
                              struct cm_span seats)
{
    /* Moved on by a line's length, so that nothing is negative. */
    uint64_t start = point_of(r, member, 0) + r->mixture->top_k * ONE;
    return (int64_t)(sum_of_floors(tokens, GOLDEN_STEP, start - r->edges[seats.first], ONE) -
                     sum_of_floors(tokens, GOLDEN_STEP, start - r->edges[seats.end], ONE));
}

int64_t cm_routed_rows(const struct cm_routing *r, int member, struct cm_span tokens,
                       struct cm_span seats)
{
    int64_t period = period_of(r, member), turns = tokens.end / period - tokens.first / period;
    return (turns ? turns * rows_in_period(r, member, period, seats) : 0) +
           rows_in_period(r, member, tokens.end % period, seats) -
           rows_in_period(r, member, tokens.first % period, seats);
}

/* Adds so many groups that are alike. */
static void add_loads(const struct cm_routing *r, int groups, int64_t *of_expert,
                      struct cm_loads *loads)
{
    for (int owner = 0; owner < r->members; owner++) {
        int64_t of_owner = 0;
        for (int expert = owner; expert < r->mixture->experts; expert += r->members) {
            struct cm_span seat = {seat_of(r, expert), seat_of(r, expert) + 1};
            int64_t total = 0;
            for (int member = 0; member < r->members; member++) {
                struct cm_span all = {0, cm_span_length(cm_member_tokens(r, member))};
                int64_t rows = cm_routed_rows(r, member, all, seat);
                loads->travelling += member == owner ? 0 : (double)rows * groups;
                total += rows;
            }
            of_owner += total;
            of_expert[expert] += total * groups;
            loads->working += total ? groups : 0;
            if (of_expert[expert] > loads->busiest_expert)
                loads->busiest_expert = of_expert[expert];
        }
        if (of_owner > loads->busiest_rank)
            loads->busiest_rank = of_owner;
    }
}

/* Groups with the same numbers of ranks and of tokens are routed alike, and are neighbours. */
static bool are_alike(const struct cm_mixture *m, int one, int other)
{
    struct cm_span a = ranks_of_group(m, one), b = ranks_of_group(m, other);
    int64_t longer = m->tokens % m->ranks;
    return cm_span_length(a) == cm_span_length(b) && (b.end <= longer || a.first >= longer);
}

struct cm_loads cm_mixture_loads(struct cm_case *c, const struct cm_mixture *m)
{
    struct cm_loads loads = {0};
    int64_t of_expert[CM_MOST_EXPERTS] = {0};
    for (int group = 0, next = 1; group < m->groups; group = next++) {
        struct cm_routing routing;
        while (next < m->groups && are_alike(m, group, next))
            next++;
        if (cm_routing_init(c, &routing, m, group))
            add_loads(&routing, next - group, of_expert, &loads);
    }
    return loads;
}
