/* Logic, shifts and bit fields. */
#include "tests/emulator/ptx/machine.h"

static uint64_t low_bits(uint64_t count)
{
    return count < 64 ? (1ULL << count) - 1 : UINT64_MAX;
}

static uint64_t at_most(uint64_t value, uint64_t limit)
{
    return value < limit ? value : limit;
}

/* A position or a width in a 32-bit word, under .clamp or .wrap. */
static uint64_t bit_count(const struct sources *x, uint64_t count)
{
    return x->in->flags & FLAG_CLAMP ? at_most((uint32_t)count, 32) : count & 31;
}

static uint64_t bitwise_and(const struct sources *x)
{
    return x->a & x->b;
}

static uint64_t bitwise_or(const struct sources *x)
{
    return x->a | x->b;
}

static uint64_t bitwise_xor(const struct sources *x)
{
    return x->a ^ x->b;
}

static uint64_t bitwise_not(const struct sources *x)
{
    return ~x->a;
}

static uint64_t look_up_table(const struct sources *x)
{
    uint64_t result = 0;
    for (int row = 0; row < 8; row++)
        if (x->d >> row & 1)
            result |=
                (row & 4 ? x->a : ~x->a) & (row & 2 ? x->b : ~x->b) & (row & 1 ? x->c : ~x->c);
    return result;
}

static uint64_t shift_left(const struct sources *x)
{
    return (uint32_t)x->b < 64 ? x->a << (uint32_t)x->b : 0;
}

static uint64_t shift_right(const struct sources *x)
{
    uint64_t value = extend(x->format, x->a), amount = (uint32_t)x->b;
    if (x->format.type == TYPE_SIGNED)
        return (uint64_t)((int64_t)value >> at_most(amount, 63));
    return amount < 64 ? value >> amount : 0;
}

static uint64_t funnel_left(const struct sources *x)
{
    return (x->b << 32 | (uint32_t)x->a) << bit_count(x, x->c) >> 32;
}

static uint64_t funnel_right(const struct sources *x)
{
    return (x->b << 32 | (uint32_t)x->a) >> bit_count(x, x->c);
}

static uint64_t count_ones(const struct sources *x)
{
    return __builtin_popcountll(extend(x->format, x->a));
}

static uint64_t count_leading_zeros(const struct sources *x)
{
    uint64_t value = extend(x->format, x->a);
    return value ? __builtin_clzll(value) - (64 - x->format.bits) : x->format.bits;
}

static uint64_t find_highest_bit(const struct sources *x)
{
    uint64_t value = extend(x->format, x->a);
    if (x->format.type == TYPE_SIGNED && (int64_t)value < 0)
        value = ~value;
    if (!value)
        return UINT32_MAX;
    int position = 63 - __builtin_clzll(value);
    return x->in->flags & FLAG_SHIFT_AMOUNT ? x->format.bits - 1 - position : position;
}

static uint64_t reverse_bits(const struct sources *x)
{
    uint64_t result = 0;
    for (int bit = 0; bit < x->format.bits; bit++)
        result = result << 1 | (x->a >> bit & 1);
    return result;
}

static uint64_t extract_field(const struct sources *x)
{
    uint64_t value = extend(x->format, x->a), position = x->b & 0xff, length = x->c & 0xff;
    uint64_t inside = position < x->format.bits ? at_most(length, x->format.bits - position) : 0;
    uint64_t field = inside ? value >> position & low_bits(inside) : 0;
    bool negative =
        x->format.type == TYPE_SIGNED && length && value >> at_most(position + length - 1, 63) & 1;
    return negative ? field | ~low_bits(inside) : field;
}

static uint64_t insert_field(const struct sources *x)
{
    uint64_t position = x->c & 0xff;
    if (position >= x->format.bits)
        return x->b;
    uint64_t mask = low_bits(x->d & 0xff) << position;
    return (x->b & ~mask) | (x->a << position & mask);
}

static uint64_t make_mask(const struct sources *x)
{
    return low_bits(bit_count(x, x->b)) << bit_count(x, x->a);
}

static uint64_t permute_bytes(const struct sources *x)
{
    uint64_t bytes = x->b << 32 | (uint32_t)x->a, result = 0;
    for (int i = 0; i < 4; i++) {
        uint64_t selector = x->c >> 4 * i, byte = bytes >> 8 * (selector & 7) & 0xff;
        if (selector & 8)
            byte = byte & 0x80 ? 0xff : 0;
        result |= byte << 8 * i;
    }
    return result;
}

static void run_and(struct warp *warp, const struct instruction *in)
{
    map_lanes(warp, in, bitwise_and);
}

static void run_or(struct warp *warp, const struct instruction *in)
{
    map_lanes(warp, in, bitwise_or);
}

static void run_xor(struct warp *warp, const struct instruction *in)
{
    map_lanes(warp, in, bitwise_xor);
}

static void run_shift_left(struct warp *warp, const struct instruction *in)
{
    map_lanes(warp, in, shift_left);
}

static void run_shift_right(struct warp *warp, const struct instruction *in)
{
    map_lanes(warp, in, shift_right);
}

const struct opcode bit_opcodes[] = {
    {"and", TYPES_LOGIC, "", run_and},
    {"or", TYPES_LOGIC, "", run_or},
    {"xor", TYPES_LOGIC, "", run_xor},
    {"not", TYPES_LOGIC, "", run_lanes, bitwise_not},
    {"lop3", TYPE_BITS, "", run_lanes, look_up_table},
    {"shl", TYPES_INTEGER, "", run_shift_left},
    {"shr", TYPES_INTEGER, "", run_shift_right},
    {"shf.l", TYPE_BITS, "clamp wrap", run_lanes, funnel_left},
    {"shf.r", TYPE_BITS, "clamp wrap", run_lanes, funnel_right},
    {"popc", TYPE_BITS, "", run_lanes, count_ones},
    {"clz", TYPE_BITS, "", run_lanes, count_leading_zeros},
    {"bfind", TYPES_INTEGER, "shiftamt", run_lanes, find_highest_bit},
    {"brev", TYPE_BITS, "", run_lanes, reverse_bits},
    {"bfe", TYPES_INTEGER, "", run_lanes, extract_field},
    {"bfi", TYPE_BITS, "", run_lanes, insert_field},
    {"bmsk", TYPE_BITS, "clamp wrap", run_lanes, make_mask},
    {"prmt", TYPE_BITS, "", run_lanes, permute_bytes},
    {"atom.and", TYPE_BITS, atomic_modifiers, run_atomic, bitwise_and},
    {"atom.or", TYPE_BITS, atomic_modifiers, run_atomic, bitwise_or},
    {"atom.xor", TYPE_BITS, atomic_modifiers, run_atomic, bitwise_xor},
    {0},
};
