/* Integer arithmetic, and the atomic operations built on it. */
#include "tests/emulator/ptx/machine.h"

static bool is_signed(const struct sources *x)
{
    return x->format.type == TYPE_SIGNED;
}

static bool a_below_b(const struct sources *x)
{
    uint64_t a = extend(x->format, x->a), b = extend(x->format, x->b);
    return is_signed(x) ? (int64_t)a < (int64_t)b : a < b;
}

static uint64_t add(const struct sources *x)
{
    return x->a + x->b;
}

static uint64_t subtract(const struct sources *x)
{
    return x->a - x->b;
}

/* mul is mad with an absent, and so zero, third source. */
static uint64_t multiply_low(const struct sources *x)
{
    return x->a * x->b + x->c;
}

static uint64_t multiply_wide(const struct sources *x)
{
    return extend(x->format, x->a) * extend(x->format, x->b) + x->c;
}

static uint64_t multiply_high(const struct sources *x)
{
    uint64_t a = extend(x->format, x->a), b = extend(x->format, x->b);
    unsigned __int128 product = is_signed(x)
                                    ? (unsigned __int128)((__int128)(int64_t)a * (int64_t)b)
                                    : (unsigned __int128)a * b;
    return (uint64_t)(product >> x->format.bits) + x->c;
}

/* PTX leaves the result of a division by zero open, so it is poison. */
static uint64_t divide(const struct sources *x)
{
    uint64_t a = extend(x->format, x->a), b = extend(x->format, x->b);
    if (!b)
        return UINT64_MAX;
    if (!is_signed(x))
        return a / b;
    return (int64_t)b == -1 ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

static uint64_t modulo(const struct sources *x)
{
    return extend(x->format, x->b) ? x->a - divide(x) * x->b : UINT64_MAX;
}

static uint64_t negate(const struct sources *x)
{
    return -x->a;
}

static uint64_t absolute(const struct sources *x)
{
    return (int64_t)extend(x->format, x->a) < 0 ? -x->a : x->a;
}

static uint64_t minimum(const struct sources *x)
{
    return a_below_b(x) ? x->a : x->b;
}

static uint64_t maximum(const struct sources *x)
{
    return a_below_b(x) ? x->b : x->a;
}

static uint64_t exchange(const struct sources *x)
{
    return x->b;
}

static uint64_t compare_and_swap(const struct sources *x)
{
    return extend(x->format, x->a ^ x->b) ? x->a : x->c;
}

static uint64_t increment_and_wrap(const struct sources *x)
{
    return a_below_b(x) ? x->a + 1 : 0;
}

static void run_add(struct warp *warp, const struct instruction *in)
{
    map_lanes(warp, in, add);
}

static void run_subtract(struct warp *warp, const struct instruction *in)
{
    map_lanes(warp, in, subtract);
}

static void run_multiply_low(struct warp *warp, const struct instruction *in)
{
    map_lanes(warp, in, multiply_low);
}

static void run_multiply_wide(struct warp *warp, const struct instruction *in)
{
    map_lanes(warp, in, multiply_wide);
}

const struct opcode integer_opcodes[] = {
    {"add", TYPES_INTEGER, "", run_add},
    {"sub", TYPES_INTEGER, "", run_subtract},
    {"mul.lo", TYPES_INTEGER, "", run_multiply_low},
    {"mad.lo", TYPES_INTEGER, "", run_multiply_low},
    {"mul.wide", TYPES_INTEGER, "", run_multiply_wide},
    {"mad.wide", TYPES_INTEGER, "", run_multiply_wide},
    {"mul.hi", TYPES_INTEGER, "", run_lanes, multiply_high},
    {"mad.hi", TYPES_INTEGER, "", run_lanes, multiply_high},
    {"div", TYPES_INTEGER, "", run_lanes, divide},
    {"rem", TYPES_INTEGER, "", run_lanes, modulo},
    {"neg", TYPES_INTEGER, "", run_lanes, negate},
    {"abs", TYPES_INTEGER, "", run_lanes, absolute},
    {"min", TYPES_INTEGER, "", run_lanes, minimum},
    {"max", TYPES_INTEGER, "", run_lanes, maximum},
    {"atom.add", TYPES_INTEGER, atomic_modifiers, run_atomic, add},
    {"atom.min", TYPES_INTEGER, atomic_modifiers, run_atomic, minimum},
    {"atom.max", TYPES_INTEGER, atomic_modifiers, run_atomic, maximum},
    {"atom.exch", TYPES_INTEGER, atomic_modifiers, run_atomic, exchange},
    {"atom.cas", TYPES_INTEGER, atomic_modifiers, run_atomic, compare_and_swap},
    {"atom.inc", TYPES_INTEGER, atomic_modifiers, run_atomic, increment_and_wrap},
    {"red.add", TYPES_INTEGER, atomic_modifiers, run_atomic, add},
    {"red.min", TYPES_INTEGER, atomic_modifiers, run_atomic, minimum},
    {"red.max", TYPES_INTEGER, atomic_modifiers, run_atomic, maximum},
    {0},
};
