/* mbarriers. Their state is kept beside shared memory, which holds only a mark. */
#include "tests/emulator/ptx/mbarrier.h"

#include "tests/emulator/node/node.h"

#include <stdlib.h>

enum { LARGEST_COUNT = (1 << 20) - 1 };

static const char mark[8] = "mbarrier";

static struct mbarrier *lookup(const struct block *block, uint32_t address)
{
    struct mbarrier *barrier = block->mbarriers;
    while (barrier && barrier->address != address)
        barrier = barrier->next;
    return barrier;
}

struct mbarrier *find_mbarrier(const struct accessor *who, uint32_t address)
{
    const unsigned char *memory = locate_shared(who, address, sizeof mark);
    struct mbarrier *barrier = lookup(who->block, address);
    if (!barrier || memcmp(memory, mark, sizeof mark))
        warp_abort(who->warp, who->in, who->lane,
                   "the mbarrier at 0x%x has not been initialised, or has been overwritten",
                   address);
    return barrier;
}

static void advance_if_complete(const struct accessor *who, struct mbarrier *barrier)
{
    if (llabs(barrier->pending_bytes) > LARGEST_COUNT)
        warp_abort(who->warp, who->in, who->lane, "an mbarrier cannot count %lld bytes",
                   (long long)barrier->pending_bytes);
    who->warp->cluster->idle_rounds = 0;
    if (barrier->pending || barrier->pending_bytes)
        return;
    learn(&barrier->completed, &barrier->arrivals);
    learn_moment(&barrier->completed, barrier->phase);
    barrier->phase.time++;
    barrier->parity = !barrier->parity;
    barrier->unobserved = true;
    barrier->pending = barrier->expected;
}

void complete_bytes(const struct accessor *who, struct mbarrier *barrier, uint32_t bytes)
{
    struct accessor counter = *who;
    counter.access = ACCESS_STRONG_WRITE;
    access_shared(&counter, barrier->address, sizeof mark);
    barrier->pending_bytes -= bytes;
    advance_if_complete(who, barrier);
}

static uint32_t word(const struct accessor *who, int operand)
{
    return (uint32_t)operand_lanes(who->warp, who->in, operand)[who->lane];
}

static struct mbarrier *open_operand(struct accessor *who, int operand)
{
    uint32_t address = shared_operand(who, operand);
    struct mbarrier *barrier = find_mbarrier(who, address);
    access_shared(who, address, sizeof mark);
    return barrier;
}

static void run_init(struct warp *warp, const struct instruction *in)
{
    FOR_EACH_LANE(lane, warp->active)
    {
        struct accessor who = lane_accessor(warp, in, lane, ACCESS_WRITE);
        uint32_t address = shared_operand(&who, 0), count = word(&who, 1);
        if (!count || count > LARGEST_COUNT)
            warp_abort(warp, in, lane, "an mbarrier cannot count %u arrivals", count);
        memcpy(access_shared(&who, address, sizeof mark), mark, sizeof mark);
        struct mbarrier *barrier = lookup(who.block, address);
        if (!barrier) {
            barrier = node_allocate(1, sizeof *barrier);
            barrier->next = who.block->mbarriers;
            barrier->address = address;
            barrier->phase.agent = new_agent(warp->cluster);
            who.block->mbarriers = barrier;
        }
        barrier->phase.time++;
        barrier->expected = barrier->pending = count;
        barrier->pending_bytes = 0;
        barrier->parity = barrier->unobserved = false;
    }
}

/* The state that an arrival returns is poison: only waits by parity are modelled. */
static void arrive(struct warp *warp, const struct instruction *in, bool expects_bytes)
{
    FOR_EACH_LANE(lane, warp->active)
    {
        struct accessor who = lane_accessor(warp, in, lane, ACCESS_STRONG_WRITE);
        struct mbarrier *barrier = open_operand(&who, 1);
        uint32_t count = in->operand_count == 3 && !expects_bytes ? word(&who, 2) : 1;
        if (count > barrier->pending)
            warp_abort(warp, in, lane,
                       "too many arrivals: the mbarrier waits for %u more, and for %lld bytes",
                       barrier->pending, (long long)barrier->pending_bytes);
        if (barrier->unobserved)
            warp_abort(warp, in, lane, "an arrival before any wait has seen the last phase end");
        barrier->pending -= count;
        barrier->pending_bytes += expects_bytes ? word(&who, 2) : 0;
        warp_signal(warp, &barrier->arrivals);
        advance_if_complete(&who, barrier);
    }
}

static void run_arrive(struct warp *warp, const struct instruction *in)
{
    arrive(warp, in, false);
}

static void run_arrive_and_expect(struct warp *warp, const struct instruction *in)
{
    arrive(warp, in, true);
}

static void run_expect(struct warp *warp, const struct instruction *in)
{
    FOR_EACH_LANE(lane, warp->active)
    {
        struct accessor who = lane_accessor(warp, in, lane, ACCESS_STRONG_WRITE);
        struct mbarrier *barrier = open_operand(&who, 0);
        barrier->pending_bytes += word(&who, 1);
        advance_if_complete(&who, barrier);
    }
}

static void run_wait(struct warp *warp, const struct instruction *in)
{
    const uint64_t *addresses = operand_lanes(warp, in, 1);
    struct mbarrier *barrier = NULL, *learnt = NULL;
    uint64_t opened = 0;
    FOR_EACH_LANE(lane, warp->active)
    {
        struct accessor who = lane_accessor(warp, in, lane, ACCESS_STRONG_READ);
        if (!barrier || addresses[lane] != opened)
            barrier = open_operand(&who, 1);
        opened = addresses[lane];
        if (word(&who, 2) > 1)
            warp_abort(warp, in, lane, "a parity of %u", word(&who, 2));
        bool is_over = word(&who, 2) != barrier->parity;
        operand_lanes(warp, in, 0)[lane] = is_over;
        barrier->unobserved &= !is_over;
        if (!is_over)
            warp->stalled = in;
        else if (barrier != learnt)
            learn(warp->knowledge, &(learnt = barrier)->completed);
    }
}

void free_mbarriers(struct block *block)
{
    while (block->mbarriers) {
        struct mbarrier *barrier = block->mbarriers;
        block->mbarriers = barrier->next;
        free(barrier);
    }
}

static const char signalling[] = "shared shared::cta shared::cluster release relaxed cta cluster";
static const char waiting[] = "shared shared::cta acquire cta cluster";

const struct opcode mbarrier_opcodes[] = {
    {"mbarrier.init.b64", 0, "shared shared::cta", run_init, .listed = true},
    {"mbarrier.arrive.b64", 0, signalling, run_arrive, .listed = true},
    {"mbarrier.arrive.expect_tx.b64", 0, signalling, run_arrive_and_expect, .listed = true},
    {"mbarrier.expect_tx.b64", 0, signalling, run_expect, .listed = true},
    {"mbarrier.try_wait.parity.b64", 0, waiting, run_wait, .listed = true},
    {"mbarrier.test_wait.parity.b64", 0, waiting, run_wait, .listed = true},
    {0},
};
