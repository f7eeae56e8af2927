/* wgmma and setmaxnreg. Each of a warpgroup's four warps computes its own 16 rows of a product as
 * it issues it, but may not touch the registers until it has waited. */
#include "tests/emulator/ptx/access.h"
#include "tests/emulator/ptx/counters.h"
#include "tests/emulator/ptx/product.h"

enum { GROUP_WARPS = 4, CORE_LINES = 8, PAIR_BYTES = 2 };
enum { SUMS, MATRIX_A, MATRIX_B, KEEP_SUMS, SCALE_A, SCALE_B, FIRST_TRANSPOSE };

/* A matrix in shared memory, from its descriptor. */
struct layout {
    uint32_t start, leading_offset, stride_offset;
    enum swizzle swizzle;
    bool transposed;
};

static struct warp *first_of_group(struct warp *warp, const struct instruction *in)
{
    unsigned first = warp->index / GROUP_WARPS * GROUP_WARPS;
    if (warp->active != ALL_LANES || first + GROUP_WARPS > warp->block->warp_count)
        warp_abort(warp, in, first_lane(warp->active), "all of a warpgroup must take part");
    return &warp->block->warps[first];
}

static uint64_t uniform_operand(struct warp *warp, const struct instruction *in, int operand)
{
    const uint64_t *lanes = operand_lanes(warp, in, operand);
    for (unsigned lane = 1; lane < LANES; lane++)
        if (lanes[lane] != lanes[0])
            warp_abort(warp, in, lane, "the lanes disagree on operand %d", operand + 1);
    return lanes[0];
}

static bool has_a_in_registers(const struct instruction *in)
{
    return in->operands[MATRIX_A].count > 1;
}

/* Only 16-bit types have operands that transpose; for the others they are absent, and read as 0. */
static struct layout read_descriptor(struct warp *warp, const struct instruction *in, int operand)
{
    static const enum swizzle swizzles[] = {SWIZZLE_NONE, SWIZZLE_128, SWIZZLE_64, SWIZZLE_32};
    uint64_t bits = uniform_operand(warp, in, operand);
    if (bits >> 49 & 7)
        warp_abort(warp, in, 0, "a descriptor with a base offset is not modelled");
    int transpose = FIRST_TRANSPOSE + (operand == MATRIX_B && !has_a_in_registers(in));
    struct layout layout = {.start = (bits & 0x3fff) << 4,
                            .leading_offset = (bits >> 16 & 0x3fff) << 4,
                            .stride_offset = (bits >> 32 & 0x3fff) << 4,
                            .swizzle = swizzles[bits >> 62],
                            .transposed = operand_lanes(warp, in, transpose)[0]};
    /* Otherwise the base offset would have to say where in its pattern the matrix starts. */
    if (swizzled(layout.start, layout.swizzle) != layout.start)
        warp_abort(warp, in, 0, "a matrix at 0x%x does not start in the first row of its swizzle",
                   layout.start);
    enum layout_use use = (operand == MATRIX_A ? USE_A : USE_B) + layout.transposed;
    warp->cluster->counters.swizzles[use] |= 1U << layout.swizzle;
    return layout;
}

/* A core matrix is 8 chunks, one swizzle span apart. It covers 8 lines (rows of A or columns of B)
 * and half the depth; this is the address of its first chunk before the swizzle. */
static uint32_t core_address(const struct layout *layout, unsigned core, unsigned half)
{
    uint32_t leading = layout->leading_offset, stride = layout->stride_offset;
    unsigned span = 1U << layout->swizzle;
    if (layout->swizzle == SWIZZLE_NONE)
        return layout->start + core * stride + half * leading;
    if (layout->transposed)
        return layout->start + core / span * leading + core % span * CHUNK_BYTES + half * stride;
    return layout->start + core * stride + half * CHUNK_BYTES;
}

/* A chunk is a piece of a line or, if transposed, one element of each of the 8. */
static void read_lines(unsigned char (*lines)[DEPTH_BYTES], const struct accessor *who,
                       const struct layout *layout, unsigned core)
{
    for (unsigned half = 0; half < 2; half++) {
        uint32_t address = core_address(layout, core, half);
        for (unsigned i = 0; i < CORE_LINES; i++, address += CHUNK_BYTES << layout->swizzle) {
            const unsigned char *chunk =
                access_shared(who, swizzled(address, layout->swizzle), CHUNK_BYTES);
            if (!layout->transposed) {
                memcpy(&lines[i][half * CHUNK_BYTES], chunk, CHUNK_BYTES);
                continue;
            }
            for (unsigned line = 0; line < CORE_LINES; line++)
                memcpy(&lines[line][half * CHUNK_BYTES + i * PAIR_BYTES], &chunk[line * PAIR_BYTES],
                       PAIR_BYTES);
        }
    }
}

static void read_a(struct factor *a, const struct accessor *who)
{
    struct warp *warp = who->warp;
    const struct operand *operand = &who->in->operands[MATRIX_A];
    _Alignas(uint32_t) unsigned char lines[PRODUCT_ROWS][DEPTH_BYTES];
    if (has_a_in_registers(who->in)) {
        lines_from_registers(lines, PRODUCT_ROWS, warp, operand);
        for (int i = 0; i < operand->count; i++) {
            if (warp->claims[operand->slots[i]].written_until > warp->products_over)
                warp_abort(warp, who->in, 0,
                           "A is the result of a wgmma that may still be running");
            warp->claims[operand->slots[i]].read_until = who->moment.time;
        }
    } else {
        struct layout layout = read_descriptor(warp, who->in, MATRIX_A);
        for (unsigned half = 0; half < 2; half++)
            read_lines(&lines[half * CORE_LINES], who, &layout,
                       warp->index % GROUP_WARPS * 2 + half);
    }
    widen_factor(a, who->in->source_format, lines, PRODUCT_ROWS);
}

/* Before the first fence, every register counts as touched. */
static void require_fence(struct warp *warp, const struct instruction *in, int operand)
{
    for (int i = 0; i < in->operands[operand].count; i++)
        if (warp->claims[in->operands[operand].slots[i]].touched_after == warp->product_fences)
            warp_abort(warp, in, 0, "no wgmma.fence has come since operand %d was last touched",
                       operand + 1);
}

static void run_product(struct warp *warp, const struct instruction *in)
{
    struct warp *first = first_of_group(warp, in);
    require_fence(warp, in, SUMS);
    if (has_a_in_registers(in))
        require_fence(warp, in, MATRIX_A);
    if (operand_lanes(warp, in, SCALE_A)[0] == UINT64_MAX ||
        operand_lanes(warp, in, SCALE_B)[0] == UINT64_MAX)
        warp_abort(warp, in, 0, "a negated factor is not modelled");
    if (!first->products.last.agent)
        first->products.last.agent = new_agent(warp->cluster);
    warp->products.last = (struct moment){first->products.last.agent, warp->products.last.time + 1};
    warp->cluster->idle_rounds = 0;
    struct accessor who = lane_accessor(warp, in, 0, ACCESS_ASYNC_READ);
    who.moment = warp->products.last;
    note_visit(&who);

    struct factor a, b;
    read_a(&a, &who);
    struct layout layout = read_descriptor(warp, in, MATRIX_B);
    bool keeps_sums = operand_lanes(warp, in, KEEP_SUMS)[0] & 1;
    for (int core = 0; core < in->operands[SUMS].count / SUM_REGISTERS; core++) {
        unsigned char lines[CORE_LINES][DEPTH_BYTES];
        read_lines(lines, &who, &layout, core);
        widen_factor(&b, in->third_format, lines, CORE_LINES);
        uint64_t *c[SUM_REGISTERS], *d[SUM_REGISTERS];
        for (int i = 0; i < SUM_REGISTERS; i++) {
            uint32_t slot = in->operands[SUMS].slots[core * SUM_REGISTERS + i];
            d[i] = warp->slots[slot];
            c[i] = warp->slots[keeps_sums ? slot : 0];
            warp->claims[slot].written_until = who.moment.time;
        }
        multiply_factors(d, &a, &b, c, in->format.type);
        warp->cluster->result.cost += MATRIX_PRODUCT_COST;
    }
}

/* The compiler copies registers that are in use, at the edges of loops, and ptxas takes those
 * copies out again. So a copy only hands the claim on. */
void check_claims(struct warp *warp, const struct instruction *in)
{
    const struct operand *operands = in->operands;
    if (in->run == run_product)
        return;
    if (operands[0].count == 1 && operands[1].count == 1 && !strcmp(in->opcode->name, "mov")) {
        warp->claims[operands[0].slot] = warp->claims[operands[1].slot];
        warp->claims[operands[0].slot].read_until = 0;
        return;
    }
    for (int operand = 0; operand < in->operand_count; operand++) {
        bool writes = !operand && !operands[0].is_address;
        for (int i = 0; i < operands[operand].count; i++) {
            struct claim *claim = &warp->claims[operands[operand].slots[i]];
            /* A read counts only of sums: a constant, such as the 0 that clears them, has a slot
             * too. */
            if (writes || claim->written_until)
                claim->touched_after = warp->product_fences;
            if (claim->written_until > warp->products_over ||
                (writes && claim->read_until > warp->products_over))
                warp_abort(warp, in, first_lane(warp->active),
                           "a wgmma may still be using a register of operand %d", operand + 1);
        }
    }
}

static void run_fence(struct warp *warp, const struct instruction *in)
{
    first_of_group(warp, in);
    warp->product_fences++;
}

static void run_commit(struct warp *warp, const struct instruction *in)
{
    first_of_group(warp, in);
    commit_group(&warp->products);
}

/* A product ends for all four warps at once: CUTLASS lets one thread release a buffer for them. */
static void run_wait(struct warp *warp, const struct instruction *in)
{
    const struct warp *group = first_of_group(warp, in);
    struct moment awaited = awaited_moment(&warp->products, operand_lanes(warp, in, 0)[0]);
    for (int i = 0; i < GROUP_WARPS; i++) {
        if (group[i].products.last.time < awaited.time) {
            warp_retry(warp, in);
            return;
        }
    }
    learn_moment(warp->knowledge, awaited);
    if (awaited.time > warp->products_over)
        warp->products_over = awaited.time;
}

/* A warp that wants more registers waits until others of its block have given them up. */
static void set_registers(struct warp *warp, const struct instruction *in, int direction)
{
    first_of_group(warp, in);
    int held = (int)warp->block->kernel->signature.most_registers + warp->extra_registers;
    int change = (int)operand_lanes(warp, in, 0)[0] - held;
    if (change * direction < 0)
        warp_abort(warp, in, 0, "the launch bounds and setmaxnreg leave a thread %d registers",
                   held);
    if (change > warp->block->spare_registers) {
        warp_retry(warp, in);
        return;
    }
    warp->extra_registers += change;
    warp->block->spare_registers -= change;
    warp->cluster->idle_rounds = 0;
}

static void run_take_registers(struct warp *warp, const struct instruction *in)
{
    set_registers(warp, in, 1);
}

static void run_give_registers(struct warp *warp, const struct instruction *in)
{
    set_registers(warp, in, -1);
}

static bool has_wide_sums(const struct instruction *in)
{
    return in->format.bits == 32;
}

const struct opcode warpgroup_opcodes[] = {
    {"wgmma.mma_async.sync.aligned",
     TYPE_F16 | TYPE_BF16 | TYPE_TF32 | TYPES_FP8 | TYPE_F32 | TYPE_SIGNED | TYPE_UNSIGNED, "m64n*",
     run_product, .accepts = has_wide_sums, .gathering = GATHER_WARP, .listed = true},
    {"wgmma.fence.sync.aligned", 0, "", run_fence, .gathering = GATHER_WARP, .listed = true},
    {"wgmma.commit_group.sync.aligned", 0, "", run_commit, .gathering = GATHER_WARP,
     .listed = true},
    {"wgmma.wait_group.sync.aligned", 0, "", run_wait, .gathering = GATHER_WARP, .listed = true},
    {"setmaxnreg.inc.sync.aligned.u32", 0, "", run_take_registers, .gathering = GATHER_WARP},
    {"setmaxnreg.dec.sync.aligned.u32", 0, "", run_give_registers, .gathering = GATHER_WARP},
    {0},
};
