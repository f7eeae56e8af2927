/* Loads, stores, atomic operations and address conversions. */
#include "tests/emulator/ptx/access.h"

static void resolve_operand(struct warp *warp, const struct instruction *in, int operand,
                            enum access access, unsigned char *host[LANES])
{
    struct request request = {.space = in->space,
                              .access = access,
                              .lanes = warp->active,
                              .bytes = in->format.bits / 8 * in->vector,
                              .bases = operand_lanes(warp, in, operand),
                              .offset = in->operands[operand].offset};
    resolve_request(warp, in, &request, host);
}

/* Constant sizes keep memcpy inline. The host is little-endian, as the GPU is. */
static void copy_element(void *to, const void *from, unsigned bytes)
{
    if (bytes == 4)
        memcpy(to, from, 4);
    else if (bytes == 8)
        memcpy(to, from, 8);
    else if (bytes == 2)
        memcpy(to, from, 2);
    else
        memcpy(to, from, 1);
}

static uint64_t read_element(const unsigned char *from, struct format format)
{
    if (format.bits == 64) {
        uint64_t value;
        memcpy(&value, from, sizeof value);
        return value;
    }
    if (format.bits == 32) {
        uint32_t value;
        memcpy(&value, from, sizeof value);
        return extend(format, value);
    }
    return extend(format, format.bits == 16 ? from[0] | from[1] << 8 : from[0]);
}

static void run_load(struct warp *warp, const struct instruction *in)
{
    unsigned char *host[LANES];
    struct format format = in->format;
    resolve_operand(warp, in, 1, in->flags & FLAG_STRONG ? ACCESS_STRONG_READ : ACCESS_READ, host);
    for (int element = 0; element < in->vector; element++) {
        uint64_t *to = element_lanes(warp, in, 0, element);
        FOR_EACH_LANE(lane, warp->active)
        to[lane] = read_element(host[lane] + element * format.bits / 8, format);
    }
}

static void run_store(struct warp *warp, const struct instruction *in)
{
    unsigned char *host[LANES];
    unsigned bytes = in->format.bits / 8;
    resolve_operand(warp, in, 0, in->flags & FLAG_STRONG ? ACCESS_STRONG_WRITE : ACCESS_WRITE,
                    host);
    for (int element = 0; element < in->vector; element++) {
        const uint64_t *from = element_lanes(warp, in, 1, element);
        FOR_EACH_LANE(lane, warp->active)
        copy_element(host[lane] + element * bytes, &from[lane], bytes);
    }
}

const char atomic_modifiers[] =
    "global shared shared::cta relaxed acquire release acq_rel cta gpu sys noftz v2 v4 v8";

/* red is atom without the first operand. */
void run_atomic(struct warp *warp, const struct instruction *in)
{
    int address = in->operands[0].is_address ? 0 : 1;
    const uint64_t *c = operand_lanes(warp, in, address + 2);
    unsigned char *host[LANES];
    unsigned bytes = in->format.bits / 8;
    resolve_operand(warp, in, address, ACCESS_STRONG_WRITE, host);
    for (int element = 0; element < in->vector; element++) {
        const uint64_t *b = element_lanes(warp, in, address + 1, element);
        FOR_EACH_LANE(lane, warp->active)
        {
            uint64_t old = read_element(host[lane] + element * bytes, in->format);
            uint64_t updated =
                in->opcode->lane(&(struct sources){old, b[lane], c[lane], 0, in->format, in});
            copy_element(host[lane] + element * bytes, &updated, bytes);
            if (address)
                element_lanes(warp, in, 0, element)[lane] = old;
        }
    }
}

static void run_convert_address(struct warp *warp, const struct instruction *in)
{
    uint64_t base = generic_base(in->space), *to = operand_lanes(warp, in, 0);
    const uint64_t *from = operand_lanes(warp, in, 1);
    FOR_EACH_LANE(lane, warp->active)
    to[lane] = in->flags & FLAG_TO ? from[lane] - base : from[lane] + base;
}

static void run_map_address(struct warp *warp, const struct instruction *in)
{
    const uint64_t *from = operand_lanes(warp, in, 1), *ranks = operand_lanes(warp, in, 2);
    FOR_EACH_LANE(lane, warp->active)
    {
        uint32_t rank = (uint32_t)ranks[lane];
        uint64_t within = from[lane] & ~(uint64_t)(UINT32_MAX - OFFSET_MASK);
        operand_lanes(warp, in, 0)[lane] = within | (rank + 1) << RANK_SHIFT;
    }
}

static bool is_plain_load(const struct instruction *in)
{
    return in->operand_count == 2 && in->operands[0].count == in->vector;
}

static bool is_plain_store(const struct instruction *in)
{
    return in->operand_count == 2 && in->operands[1].count == in->vector;
}

static bool is_wide(const struct instruction *in)
{
    return in->format.bits == 64;
}

const struct opcode memory_opcodes[] = {
    {"ld", TYPES_ALL,
     "global shared shared::cta shared::cluster local param const v2 v4 weak volatile relaxed "
     "acquire cta gpu sys "
     "nc ca cg cs lu cv L1::evict_first L1::evict_last L1::no_allocate L2::64B L2::128B L2::256B",
     run_load, .accepts = is_plain_load},
    {"st", TYPES_ALL,
     "global shared shared::cta shared::cluster local v2 v4 weak volatile relaxed release cta gpu "
     "sys wb cg cs wt "
     "L1::evict_first L1::evict_last L1::no_allocate",
     run_store, .accepts = is_plain_store},
    {"cvta", TYPE_UNSIGNED, "to global shared shared::cta shared::cluster local param const",
     run_convert_address, .accepts = is_wide},
    {"mapa", TYPE_UNSIGNED, "shared::cluster", run_map_address},
    {0},
};
