/* Exchanges between the lanes of a warp. */
#include "tests/emulator/ptx/machine.h"

enum shuffle { SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_BUTTERFLY, SHUFFLE_INDEX };
enum vote { VOTE_ALL, VOTE_ANY, VOTE_UNIFORM, VOTE_BALLOT };

/* The lanes that take part along with this one. */
static uint32_t members(struct warp *warp, const struct instruction *in, unsigned lane)
{
    uint32_t mask = (uint32_t)operand_lanes(warp, in, in->operand_count - 1)[lane];
    if (!(mask >> lane & 1))
        warp_abort(warp, in, lane, "a lane is not in its own member mask 0x%08x", mask);
    return mask & warp->active;
}

/* -1 if the source is out of range. `control` holds a limit and a mask that makes segments. */
static int source_lane(enum shuffle mode, int lane, int amount, uint64_t control)
{
    int segment_mask = (int)(control >> 8 & 31);
    int first = lane & segment_mask, limit = first | ((int)(control & 31) & ~segment_mask);
    if (mode == SHUFFLE_UP)
        return lane - amount >= limit ? lane - amount : -1;
    int source = mode == SHUFFLE_DOWN        ? lane + amount
                 : mode == SHUFFLE_BUTTERFLY ? lane ^ amount
                                             : first | (amount & ~segment_mask);
    return source <= limit ? source : -1;
}

static void shuffle(struct warp *warp, const struct instruction *in, enum shuffle mode)
{
    const uint64_t *values = operand_lanes(warp, in, 1), *amount = operand_lanes(warp, in, 2);
    const uint64_t *control = operand_lanes(warp, in, 3);
    uint64_t result[LANES], in_range[LANES];
    memset(result, PTX_POISON, sizeof result);
    FOR_EACH_LANE(lane, warp->active)
    {
        int source = source_lane(mode, (int)lane, (int)(amount[lane] & 31), control[lane]);
        in_range[lane] = source >= 0;
        source = source >= 0 ? source : (int)lane;
        if (members(warp, in, lane) >> source & 1)
            result[lane] = values[source];
    }
    write_active(warp, operand_lanes(warp, in, 0), result);
    if (in->operands[0].count == 2)
        write_active(warp, element_lanes(warp, in, 0, 1), in_range);
}

static void run_shuffle_up(struct warp *warp, const struct instruction *in)
{
    shuffle(warp, in, SHUFFLE_UP);
}

static void run_shuffle_down(struct warp *warp, const struct instruction *in)
{
    shuffle(warp, in, SHUFFLE_DOWN);
}

static void run_shuffle_butterfly(struct warp *warp, const struct instruction *in)
{
    shuffle(warp, in, SHUFFLE_BUTTERFLY);
}

static void run_shuffle_index(struct warp *warp, const struct instruction *in)
{
    shuffle(warp, in, SHUFFLE_INDEX);
}

static void vote(struct warp *warp, const struct instruction *in, enum vote mode)
{
    uint32_t ayes = true_lanes(operand_lanes(warp, in, 1), in->operands[1].negated);
    FOR_EACH_LANE(lane, warp->active)
    {
        uint32_t voters = members(warp, in, lane), ballot = ayes & voters;
        uint32_t outcomes[] = {[VOTE_ALL] = ballot == voters,
                               [VOTE_ANY] = ballot != 0,
                               [VOTE_UNIFORM] = ballot == voters || !ballot,
                               [VOTE_BALLOT] = ballot};
        operand_lanes(warp, in, 0)[lane] = outcomes[mode];
    }
}

static void run_vote_all(struct warp *warp, const struct instruction *in)
{
    vote(warp, in, VOTE_ALL);
}

static void run_vote_any(struct warp *warp, const struct instruction *in)
{
    vote(warp, in, VOTE_ANY);
}

static void run_vote_uniform(struct warp *warp, const struct instruction *in)
{
    vote(warp, in, VOTE_UNIFORM);
}

static void run_ballot(struct warp *warp, const struct instruction *in)
{
    vote(warp, in, VOTE_BALLOT);
}

static void run_active_mask(struct warp *warp, const struct instruction *in)
{
    FOR_EACH_LANE(lane, warp->active)
    operand_lanes(warp, in, 0)[lane] = warp->active;
}

static void run_elect(struct warp *warp, const struct instruction *in)
{
    FOR_EACH_LANE(lane, warp->active)
    {
        uint32_t leader = first_lane(members(warp, in, lane));
        element_lanes(warp, in, 0, 0)[lane] = leader;
        element_lanes(warp, in, 0, 1)[lane] = lane == leader;
    }
}

const struct opcode warp_opcodes[] = {
    {"shfl.sync.up.b32", 0, "", run_shuffle_up, .gathering = GATHER_MEMBERS},
    {"shfl.sync.down.b32", 0, "", run_shuffle_down, .gathering = GATHER_MEMBERS},
    {"shfl.sync.bfly.b32", 0, "", run_shuffle_butterfly, .gathering = GATHER_MEMBERS},
    {"shfl.sync.idx.b32", 0, "", run_shuffle_index, .gathering = GATHER_MEMBERS},
    {"vote.sync.all.pred", 0, "", run_vote_all, .gathering = GATHER_MEMBERS},
    {"vote.sync.any.pred", 0, "", run_vote_any, .gathering = GATHER_MEMBERS},
    {"vote.sync.uni.pred", 0, "", run_vote_uniform, .gathering = GATHER_MEMBERS},
    {"vote.sync.ballot.b32", 0, "", run_ballot, .gathering = GATHER_MEMBERS},
    {"elect.sync", 0, "", run_elect, .gathering = GATHER_MEMBERS},
    {"activemask.b32", 0, "", run_active_mask},
    {0},
};
