/* mov and cvt. */
#include "tests/emulator/ptx/machine.h"

#include <math.h>

static void pack(struct warp *warp, const struct instruction *in)
{
    int count = in->operands[1].count, bits = in->format.bits / count;
    uint64_t result[LANES] = {0};
    for (int element = 0; element < count; element++) {
        const uint64_t *from = element_lanes(warp, in, 1, element);
        for (int lane = 0; lane < LANES; lane++)
            result[lane] |= (from[lane] & ((1ULL << bits) - 1)) << bits * element;
    }
    write_active(warp, operand_lanes(warp, in, 0), result);
}

static void unpack(struct warp *warp, const struct instruction *in)
{
    int count = in->operands[0].count, bits = in->format.bits / count;
    const uint64_t *from = operand_lanes(warp, in, 1);
    for (int element = 0; element < count; element++) {
        uint64_t result[LANES];
        for (int lane = 0; lane < LANES; lane++)
            result[lane] = from[lane] >> bits * element;
        write_active(warp, element_lanes(warp, in, 0, element), result);
    }
}

static void run_move(struct warp *warp, const struct instruction *in)
{
    if (in->operands[1].count > 1)
        pack(warp, in);
    else if (in->operands[0].count > 1)
        unpack(warp, in);
    else if (in->operands[0].slot != in->operands[1].slot)
        write_active(warp, operand_lanes(warp, in, 0), operand_lanes(warp, in, 1));
}

static uint64_t largest(struct format format)
{
    return UINT64_MAX >> (64 - format.bits + (format.type == TYPE_SIGNED));
}

static uint64_t smallest(struct format format)
{
    return format.type == TYPE_SIGNED ? ~largest(format) : 0;
}

/* The register may be wider than the type, so the result is extended too. */
static uint64_t resize(const struct sources *x)
{
    return extend(x->format, extend(x->in->source_format, x->a));
}

static uint64_t resize_saturating(const struct sources *x)
{
    uint64_t value = extend(x->in->source_format, x->a);
    if (x->in->source_format.type == TYPE_SIGNED && (int64_t)value < 0)
        return (int64_t)value < (int64_t)smallest(x->format) ? smallest(x->format) : value;
    return value > largest(x->format) ? largest(x->format) : value;
}

/* A double holds 53 bits. If more are needed, the lowest one kept records whether any were lost,
 * so that the rounding to a narrower format that follows is the only one that counts. */
static uint64_t integer_to_float(const struct sources *x)
{
    uint64_t value = extend(x->in->source_format, x->a);
    bool negative = x->in->source_format.type == TYPE_SIGNED && (int64_t)value < 0;
    uint64_t magnitude = negative ? -value : value;
    if (magnitude >> 53) {
        uint64_t step = 1ULL << (11 - __builtin_clzll(magnitude)), lost = magnitude & (step - 1);
        enum rounding rounding = x->in->rounding;
        double rounded = (double)(magnitude - lost);
        if (x->format.type != TYPE_F64)
            rounded = (double)((magnitude - lost) | (lost ? step : 0));
        else if (rounding == ROUND_NEAREST)
            rounded = (double)magnitude;
        else if (lost && rounding == (negative ? ROUND_DOWN : ROUND_UP))
            rounded += (double)step;
        return float_result(x->in, negative ? -rounded : rounded);
    }
    return float_result(x->in, (double)(int64_t)value);
}

static double float_source(const struct instruction *in, uint64_t bits)
{
    enum type type = in->source_format.type;
    bool flushes = in->flags & FLAG_FTZ && type == TYPE_F32;
    double value = float_value(type, flushes ? flush_subnormal(type, bits) : bits);
    if (!(in->flags & FLAG_INTEGRAL))
        return value;
    static double (*const roundings[])(double) = {
        [ROUND_NEAREST] = nearbyint, [ROUND_ZERO] = trunc, [ROUND_DOWN] = floor, [ROUND_UP] = ceil};
    return roundings[in->rounding](value);
}

static uint64_t float_to_integer(const struct sources *x)
{
    double value = float_source(x->in, x->a);
    if (isnan(value)) {
        bool is_wide = x->in->source_format.type == TYPE_F64 || x->format.bits == 64;
        return is_wide ? extend(x->format, 1ULL << (x->format.bits - 1)) : 0;
    }
    if (value >= (double)largest(x->format))
        return largest(x->format);
    if (value <= (double)(int64_t)smallest(x->format))
        return smallest(x->format);
    return value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
}

/* Of a pair, the first source becomes the upper half. */
static uint64_t float_to_float(const struct sources *x)
{
    uint64_t first = float_result(x->in, float_source(x->in, x->a));
    if (!x->format.paired)
        return first;
    return first << x->format.bits / 2 | float_result(x->in, float_source(x->in, x->b));
}

static uint64_t pair_to_pair(const struct sources *x)
{
    uint64_t high = x->a >> x->in->source_format.bits / 2;
    return float_to_float(&(struct sources){high, x->a, .format = x->format, .in = x->in});
}

/* To nearest, with ties away from zero. */
static uint64_t round_to_tf32(const struct sources *x)
{
    return isnan(f32_value(x->a)) ? INT32_MAX & TF32_BITS : (x->a + 0x1000) & TF32_BITS;
}

static void run_resize(struct warp *warp, const struct instruction *in)
{
    map_lanes(warp, in, resize);
}

static void run_convert(struct warp *warp, const struct instruction *in)
{
    if (in->source_format.type & TYPES_INTEGER)
        map_lanes(warp, in, integer_to_float);
    else if (in->format.type & TYPES_INTEGER)
        map_lanes(warp, in, float_to_integer);
    else if (in->source_format.paired)
        map_lanes(warp, in, pair_to_pair);
    else
        map_lanes(warp, in, float_to_float);
}

static bool makes_fp8(const struct instruction *in)
{
    return in->format.type & TYPES_FP8;
}

const struct opcode conversion_opcodes[] = {
    {"mov", TYPES_ALL, "", run_move},
    {"cvt", TYPES_INTEGER, "", run_resize},
    {"cvt.sat", TYPES_INTEGER, "", run_lanes, resize_saturating},
    {"cvt", TYPES_INTEGER | TYPES_FLOAT, "rn rz rm rp rni rzi rmi rpi ftz sat relu", run_convert},
    {"cvt.rna.tf32", TYPE_TF32 | TYPE_F32, "", run_lanes, round_to_tf32},
    {"cvt.tf32", TYPE_TF32 | TYPE_F32, "rn rz relu", run_convert},
    {"cvt.rn.satfinite", TYPES_FP8 | TYPE_F16 | TYPE_F32, "relu", run_convert,
     .accepts = makes_fp8},
    {"cvt.rn.f16x2", TYPES_FP8, "relu", run_convert},
    {0},
};
