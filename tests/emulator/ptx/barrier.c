/* The numbered barriers of a block, and the barrier of a cluster. Neither waits for a warp that has
 * exited, unless it is given a count of threads. */
#include "tests/emulator/ptx/access.h"

static bool is_reduction(const struct instruction *in)
{
    return in->format.type != TYPE_NONE;
}

static uint32_t votes_of(const struct warp *warp, const struct instruction *in)
{
    int last = in->operand_count - 1;
    return warp->live & true_lanes(operand_lanes(warp, in, last), in->operands[last].negated);
}

static void reduce(struct block *block, uint32_t warps)
{
    unsigned arrived = 0, agreeing = 0;
    FOR_EACH_LANE(index, warps)
    {
        const struct warp *warp = &block->warps[index];
        arrived += __builtin_popcount(warp->live);
        agreeing += __builtin_popcount(votes_of(warp, warp->barrier));
    }
    FOR_EACH_LANE(index, warps)
    {
        const struct warp *warp = &block->warps[index];
        const struct instruction *in = warp->barrier;
        FOR_EACH_LANE(lane, warp->live)
        operand_lanes(warp, in, 0)[lane] = in->combination == COMBINE_AND  ? agreeing == arrived
                                           : in->combination == COMBINE_OR ? agreeing > 0
                                                                           : agreeing;
    }
}

static void release_if_full(struct block *block, struct barrier *barrier)
{
    unsigned arrived = __builtin_popcount(barrier->arrived);
    if (!arrived || arrived < (barrier->expected ? barrier->expected : block->live_warps))
        return;
    if (!barrier->expected)
        learn(&barrier->knowledge, &block->exited);
    if (barrier->reduces)
        reduce(block, barrier->waiting);
    FOR_EACH_LANE(index, barrier->waiting)
    {
        learn(block->warps[index].knowledge, &barrier->knowledge);
        block->warps[index].barrier = NULL;
    }
    forget(&barrier->knowledge);
    barrier->arrived = barrier->waiting = 0;
}

static void require_live_lanes(struct warp *warp, const struct instruction *in)
{
    if (warp->active != warp->live)
        warp_abort(warp, in, first_lane(warp->active), "only some lanes of a warp reach a barrier");
}

static void arrive(struct warp *warp, const struct instruction *in, bool waits)
{
    require_live_lanes(warp, in);
    bool reduces = is_reduction(in), is_counted = in->operand_count == (reduces ? 4 : 2);
    unsigned lane = first_lane(warp->active);
    uint32_t number = (uint32_t)operand_lanes(warp, in, reduces)[lane];
    uint32_t threads = is_counted ? (uint32_t)operand_lanes(warp, in, reduces + 1)[lane] : 0;
    if (number >= BARRIERS || threads % LANES)
        warp_abort(warp, in, lane, "there is no barrier %u for %u threads", number, threads);

    struct barrier *barrier = &warp->block->barriers[number];
    if (barrier->arrived && (barrier->expected != threads / LANES || barrier->reduces != reduces))
        warp_abort(warp, in, lane, "other warps are using barrier %u in another way", number);
    if (barrier->arrived >> warp->index & 1)
        warp_abort(warp, in, lane, "this warp has already arrived at barrier %u", number);
    barrier->expected = threads / LANES;
    barrier->reduces = reduces;
    barrier->arrived |= 1U << warp->index;
    warp_signal(warp, &barrier->knowledge);
    if (waits) {
        barrier->waiting |= 1U << warp->index;
        warp->barrier = in;
    }
    release_if_full(warp->block, barrier);
}

static void run_arrive(struct warp *warp, const struct instruction *in)
{
    arrive(warp, in, false);
}

static void run_barrier(struct warp *warp, const struct instruction *in)
{
    arrive(warp, in, true);
}

void retire_warp(struct warp *warp)
{
    struct block *block = warp->block;
    warp_signal(warp, &block->exited);
    if (!--block->live_warps)
        check_visits_are_over(warp);
    for (int number = 0; number < BARRIERS; number++)
        release_if_full(block, &block->barriers[number]);
}

/* A warp can be one use of the barrier ahead of another, but not two. */
static struct knowledge *cluster_knowledge(const struct warp *warp)
{
    return &warp->cluster->arrivals[warp->cluster_arrivals % 2];
}

static void run_cluster_arrive(struct warp *warp, const struct instruction *in)
{
    require_live_lanes(warp, in);
    warp->cluster_arrivals++;
    warp_signal(warp, cluster_knowledge(warp));
}

static void run_cluster_wait(struct warp *warp, const struct instruction *in)
{
    require_live_lanes(warp, in);
    const struct cluster *cluster = warp->cluster;
    for (const struct warp *other = cluster->warps; other < cluster->warps + cluster->warp_count;
         other++) {
        if (other->live && other->cluster_arrivals <= warp->cluster_waits) {
            warp_retry(warp, in);
            return;
        }
    }
    warp->cluster_waits++;
    learn(warp->knowledge, cluster_knowledge(warp));
    for (unsigned rank = 0; rank < cluster->block_count; rank++)
        learn(warp->knowledge, &cluster->blocks[rank].exited);
}

const struct opcode barrier_opcodes[] = {
    {"bar.sync", 0, "cta", run_barrier, .gathering = GATHER_WARP},
    {"barrier.sync", 0, "cta aligned", run_barrier, .gathering = GATHER_WARP},
    {"bar.arrive", 0, "cta", run_arrive, .gathering = GATHER_WARP},
    {"barrier.arrive", 0, "cta aligned", run_arrive, .gathering = GATHER_WARP},
    {"bar.red", TYPE_PREDICATE | TYPE_UNSIGNED, "cta and or popc", run_barrier,
     .gathering = GATHER_WARP},
    {"barrier.cluster.arrive", 0, "release relaxed aligned", run_cluster_arrive,
     .gathering = GATHER_WARP},
    {"barrier.cluster.wait", 0, "acquire aligned", run_cluster_wait, .gathering = GATHER_WARP},
    {0},
};
