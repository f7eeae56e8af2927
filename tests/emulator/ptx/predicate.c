/* Comparisons and selection. */
#include "tests/emulator/ptx/machine.h"

static uint64_t compare_integers(const struct sources *x)
{
    /* With the sign bit flipped, signed numbers are in the order of unsigned ones. */
    uint64_t flip = (uint64_t)(x->format.type == TYPE_SIGNED) << 63;
    int unused = 64 - x->format.bits;
    uint64_t a = x->a << unused ^ flip, b = x->b << unused ^ flip;
    /* LESS, EQUAL and GREATER are bits 0, 1 and 2. */
    return x->in->comparison >> ((a >= b) + (a > b)) & 1;
}

static uint64_t compare_floats(const struct sources *x)
{
    enum type type = x->format.type;
    bool flushes = x->in->flags & FLAG_FTZ;
    double a = float_value(type, flushes ? flush_subnormal(type, x->a) : x->a);
    double b = float_value(type, flushes ? flush_subnormal(type, x->b) : x->b);
    enum outcome outcome = a < b ? LESS : a > b ? GREATER : a == b ? EQUAL : UNORDERED;
    return (x->in->comparison & outcome) != 0;
}

static uint64_t combine(const struct sources *x, uint64_t holds)
{
    uint64_t other = x->c ^ x->in->operands[3].negated;
    enum combination combination = x->in->combination;
    return combination == COMBINE_AND  ? holds & other
           : combination == COMBINE_OR ? holds | other
                                       : holds ^ other;
}

static uint64_t compare_and_combine(const struct sources *x)
{
    return combine(x, x->format.type & TYPES_FLOAT ? compare_floats(x) : compare_integers(x));
}

static uint64_t select_source(const struct sources *x)
{
    uint64_t first = -(x->c & 1);
    return (x->a & first) | (x->b & ~first);
}

static void run_compare_integers(struct warp *warp, const struct instruction *in)
{
    map_lanes(warp, in, compare_integers);
}

static void run_select(struct warp *warp, const struct instruction *in)
{
    map_lanes(warp, in, select_source);
}

static bool has_one_result(const struct instruction *in)
{
    return in->operands[0].count == 1 && !in->format.paired;
}

const struct opcode predicate_opcodes[] = {
    {"setp", TYPES_INTEGER, "eq ne lt le gt ge lo ls hi hs", run_compare_integers,
     .accepts = has_one_result},
    {"setp", TYPES_INTEGER | TYPES_FLOAT,
     "eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan ftz and or xor", run_lanes,
     compare_and_combine, .accepts = has_one_result},
    {"selp", TYPES_ALL, "", run_select},
    {0},
};
