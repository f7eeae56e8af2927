#include "config.h"

#include "tests/unit/clusters.h"

#include "src/division/schedule.h"
#include "src/support/text.h"
#include "src/verdict/criteria.h"

#include <clustermark/pattern.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOISE 0.005
#define SPIKES 0.001

enum { GEMM, STREAM, COPY, NODE_RING, NODE_SCAN, RAIL_SCAN, RAIL_RING, WORLD_RING, CASES };
static const char *const keys[CASES] = {"gemm",
                                        "stream",
                                        "host_copy",
                                        "all_reduce group=node",
                                        "pair_scan links=node",
                                        "pair_scan links=rail",
                                        "all_reduce group=rail",
                                        "all_reduce group=world"};

struct trial {
    struct cluster shape;
    uint64_t state;
    int ranks, victim, partner; /* the fault is in the victim, its leaf, or between the two */
    double *traits;             /* by case, then by rank: how it differs from the mean, for good */
    struct cm_evidence *evidence;
    struct cm_past_launch *launch;
    int cases;
};

static double uniform(struct trial *trial)
{
    trial->state = cm_hash(trial->state, 1);
    return ((double)(trial->state >> 11) + 0.5) * 0x1p-53;
}

static double normal(struct trial *trial)
{
    double radius = sqrt(-2 * log(uniform(trial)));
    return radius * cos(2 * M_PI * uniform(trial));
}

static int node_of(const struct trial *trial, int rank)
{
    return rank / trial->shape.node_gpus;
}

static int leaf_of(const struct trial *trial, int rank)
{
    return node_of(trial, rank) / trial->shape.leaf_nodes;
}

static double trait(const struct trial *trial, int test, int rank)
{
    return trial->traits[test * trial->ranks + rank];
}

/* What a rank's way to another leaves of the usual rate. */
static double way_out(const struct trial *trial, int from, int to)
{
    int victim = trial->victim;
    bool apart = node_of(trial, from) != node_of(trial, to);
    bool under = leaf_of(trial, from) == leaf_of(trial, victim);
    const bool halved[FAULTS] = {
        [SLOW_CABLE] = apart && from == victim,
        [SLOW_PAIR] = from == victim && to == trial->partner,
        [SLOW_LEAF] = apart && under,
        [SLOW_NODE] = apart && node_of(trial, from) == node_of(trial, victim),
        [SLOW_UPLINKS] = under && leaf_of(trial, to) != leaf_of(trial, from),
    };
    return trait(trial, apart ? RAIL_SCAN : NODE_SCAN, from) *
           (halved[trial->shape.fault] ? 0.5 : 1);
}

static double pair_share(const struct trial *trial, int a, int b)
{
    return fmin(way_out(trial, a, b), way_out(trial, b, a));
}

/* A spike slows all the samples of a measurement, so that nothing but a retest can tell it. */
static struct cm_observation *measure(struct trial *trial, const struct cm_past_case *c,
                                      enum cm_shape shape, int a, int b, double share)
{
    struct cm_seat *seats = trial->launch->seats;
    struct cm_observation *seen = cm_observe(trial->evidence, c, shape, &seats[a], &seats[b]);
    seen->rate = 1e11 * share * (1 + NOISE * normal(trial));
    if (uniform(trial) < SPIKES)
        seen->rate *= 0.3 + 0.5 * uniform(trial);
    seen->best_rate = seen->rate * (1 + NOISE);
    seen->time_s = 1e9 / seen->rate;
    return seen;
}

static void measure_pair(struct trial *trial, const struct cm_past_case *c, int a, int b)
{
    measure(trial, c, CM_PAIR_SHAPE, a, b, pair_share(trial, a, b))->hops =
        node_of(trial, a) == node_of(trial, b)   ? 0
        : leaf_of(trial, a) == leaf_of(trial, b) ? 1
                                                 : 3;
}

/* The product's own schedule, in which all rails pair the nodes alike. */
static void scan(struct trial *trial, struct cm_past_case *c, enum cm_links links, uint64_t seed)
{
    int nodes = trial->shape.nodes, each = trial->shape.node_gpus;
    struct cm_nodes layout = {trial->ranks, nodes, cm_allocate(nodes + 1, sizeof(int)),
                              cm_allocate(trial->ranks, sizeof(int))};
    for (int rank = 0; rank < trial->ranks; rank++) {
        layout.members[rank] = rank;
        layout.first[rank / each + 1] = rank + 1;
    }
    struct cm_schedule schedule = {CM_SCAN, trial->shape.full_scan ? CM_ALL_ROUNDS : CM_AUTO_ROUNDS,
                                   links, .seed = seed, .nodes = &layout};
    c->sampled = cm_schedule_is_sampled(&schedule);
    bool within = links == CM_NODE_LINKS;
    for (int round = 0, rounds = cm_schedule_rounds(&schedule); round < rounds; round++) {
        for (int i = 0; i < (within ? each : nodes); i++) {
            int a = within ? i : i * each;
            int b = cm_schedule_partner(&schedule, round, within ? 0 : i, within ? i : 0);
            for (int j = 0; b > a && j < (within ? nodes : each); j++)
                measure_pair(trial, c, a + j * (within ? each : 1), b + j * (within ? each : 1));
        }
    }
    free(layout.first);
    free(layout.members);
}

/* A ring is as fast as its slowest link. */
static void measure_rings(struct trial *trial, const struct cm_past_case *c, int test)
{
    int each = trial->shape.node_gpus, nodes = trial->shape.nodes;
    int size = test == NODE_RING ? each : test == RAIL_RING ? nodes : trial->ranks;
    int step = test == RAIL_RING ? each : 1;
    for (int group = 0; group < trial->ranks / size; group++) {
        int first = test == RAIL_RING ? group : group * size;
        struct cm_list members = {0};
        double share = INFINITY;
        for (int i = 0; i < size; i++) {
            cm_list_add(&members, &trial->launch->seats[first + i * step]);
            share = fmin(share, pair_share(trial, first + i * step, first + (i + 1) % size * step));
        }
        struct cm_observation *seen = measure(trial, c, CM_GROUP_SHAPE, first, first, share);
        cm_set_members(trial->evidence, seen, &members);
        seen->ranks = size;
        seen->nodes = test == NODE_RING ? 1 : nodes;
    }
}

/* As `check` does, it runs all ranks again in a retest, but only the pairs that are asked for. */
static void run_case(struct trial *trial, int test, const struct cm_retest *retest)
{
    struct cm_past_case *c = cm_evidence_add_case(trial->evidence, trial->launch, trial->cases++,
                                                  keys[test], json_object(), NULL);
    c->retest_of = retest ? test : -1;
    c->in_pairs = test == NODE_SCAN || test == RAIL_SCAN;
    c->in_groups = test > COPY && !c->in_pairs;
    for (int rank = 0; test <= COPY && rank < trial->ranks; rank++) {
        bool slow = trial->shape.fault == SLOW_GPU && rank == trial->victim && test == GEMM;
        measure(trial, c, CM_DEVICE_SHAPE, rank, rank,
                trait(trial, test, rank) * (slow ? 0.85 : 1));
    }
    if (c->in_groups && (test == NODE_RING || trial->shape.nodes > 1))
        measure_rings(trial, c, test);
    for (int i = 0; c->in_pairs && retest && i < retest->count; i++)
        measure_pair(trial, c, retest->pairs[i].source, retest->pairs[i].destination);
    if (c->in_pairs && !retest)
        scan(trial, c, test == NODE_SCAN ? CM_NODE_LINKS : CM_RAIL_LINKS, 1);
}

static void build(struct trial *trial)
{
    int each = trial->shape.node_gpus, nodes = trial->shape.nodes;
    trial->ranks = nodes * each;
    trial->victim = (int)(uniform(trial) * trial->ranks);
    int hop = 1 + (int)(uniform(trial) * ((nodes > 1 ? nodes : each) - 1));
    trial->partner = (trial->victim + hop * (nodes > 1 ? each : 1)) % trial->ranks;
    trial->traits = cm_allocate((size_t)CASES * trial->ranks, sizeof *trial->traits);
    for (int i = 0; i < CASES * trial->ranks; i++)
        trial->traits[i] = 1 + trial->shape.deviation * normal(trial);
    struct cm_rows ranks = {&cm_rank_table};
    for (int rank = 0; rank < trial->ranks; rank++) {
        struct cm_rank_row *row = cm_rows_add(&ranks);
        row->rank = rank;
        row->local_rank = rank % each;
        snprintf(row->host, sizeof row->host, "n%d", node_of(trial, rank));
        snprintf(row->switches, sizeof row->switches, "spine.leaf%d", leaf_of(trial, rank));
    }
    trial->evidence = cm_evidence_new();
    trial->launch = cm_evidence_add_launch(trial->evidence, 0, &ranks);
    trial->launch->on_gpus = true;
    trial->launch->check_level = 2 + trial->shape.full_scan;
    cm_rows_free(&ranks);
}

/* The finding must have the right kind, and the ranks of the part at fault and no others. */
static bool is_right(const struct trial *trial, const struct cm_judgement *judgement)
{
    static const char *const kinds[FAULTS] = {"",       "gpu",  "link",  "link",
                                              "switch", "node", "switch"};
    enum fault fault = trial->shape.fault;
    if (fault == HEALTHY || judgement->findings.count != 1)
        return fault == HEALTHY && judgement->result == CM_PASS;
    int *ranks = cm_allocate(trial->ranks, sizeof *ranks), count = 0, victim = trial->victim;
    for (int rank = 0; rank < trial->ranks; rank++)
        if (rank == victim || (fault == SLOW_PAIR && rank == trial->partner) ||
            (fault == SLOW_NODE && node_of(trial, rank) == node_of(trial, victim)) ||
            (*kinds[fault] == 's' && leaf_of(trial, rank) == leaf_of(trial, victim)))
            ranks[count++] = rank;
    char *expected = cm_format_ranges(ranks, count);
    const struct cm_finding_row *found = judgement->findings.data;
    bool right = strcmp(found->kind, kinds[fault]) == 0 && strcmp(found->ranks, expected) == 0 &&
                 found->retests > 0;
    free(expected);
    free(ranks);
    return right;
}

static bool try_seed(const struct cluster *shape, const struct cm_criteria *criteria, uint64_t seed)
{
    struct trial trial = {*shape, seed};
    build(&trial);
    for (int test = 0; test < CASES; test++)
        run_case(&trial, test, NULL);
    struct cm_judgement judgement;
    for (cm_judge(trial.evidence, criteria, &judgement); judgement.retest_count;
         cm_judge(trial.evidence, criteria, &judgement)) {
        for (int i = 0; i < judgement.retest_count; i++)
            run_case(&trial, judgement.retests[i].case_index, &judgement.retests[i]);
        cm_judgement_free(&judgement);
    }
    bool right = is_right(&trial, &judgement);
    for (size_t i = 0; !right && getenv("SHOW_FINDINGS") && i < judgement.findings.count; i++)
        fprintf(stderr, "fault %d at rank %d: %s\n", shape->fault, trial.victim,
                ((struct cm_finding_row *)judgement.findings.data)[i].text);
    cm_judgement_free(&judgement);
    cm_evidence_free(trial.evidence);
    free(trial.traits);
    return right;
}

bool can_have_fault(const struct cluster *shape)
{
    int leaves = shape->nodes / shape->leaf_nodes;
    return shape->fault == SLOW_LEAF                                 ? leaves > 1
           : shape->fault == SLOW_UPLINKS                            ? leaves > 2
           : shape->fault == SLOW_CABLE || shape->fault == SLOW_NODE ? shape->nodes > 2
                                                                     : true;
}

int count_right(const struct cluster *shape, int seeds)
{
    struct cm_criteria *criteria = cm_criteria_new();
    uint64_t key = cm_hash(cm_hash(shape->nodes, shape->node_gpus), shape->fault);
    int right = 0;
    for (int seed = 0; seed < seeds; seed++)
        right += try_seed(shape, criteria, cm_hash(key, seed));
    cm_criteria_free(criteria);
    return right;
}
