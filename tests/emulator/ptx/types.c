#include "tests/emulator/ptx/types.h"

#include <fenv.h>
#include <math.h>

static const struct {
    const char *name;
    struct format format;
} formats[] = {
    {"pred", {TYPE_PREDICATE, 1}},     {"b8", {TYPE_BITS, 8}},
    {"b16", {TYPE_BITS, 16}},          {"b32", {TYPE_BITS, 32}},
    {"b64", {TYPE_BITS, 64}},          {"u8", {TYPE_UNSIGNED, 8}},
    {"u16", {TYPE_UNSIGNED, 16}},      {"u32", {TYPE_UNSIGNED, 32}},
    {"u64", {TYPE_UNSIGNED, 64}},      {"s8", {TYPE_SIGNED, 8}},
    {"s16", {TYPE_SIGNED, 16}},        {"s32", {TYPE_SIGNED, 32}},
    {"s64", {TYPE_SIGNED, 64}},        {"f16", {TYPE_F16, 16}},
    {"bf16", {TYPE_BF16, 16}},         {"f16x2", {TYPE_F16, 32, true}},
    {"f32", {TYPE_F32, 32}},           {"bf16x2", {TYPE_BF16, 32, true}},
    {"f64", {TYPE_F64, 64}},           {"tf32", {TYPE_TF32, 32}},
    {"e4m3", {TYPE_E4M3, 8}},          {"e5m2", {TYPE_E5M2, 8}},
    {"e4m3x2", {TYPE_E4M3, 16, true}}, {"e5m2x2", {TYPE_E5M2, 16, true}},
};

struct format format_named(struct token name)
{
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        if (token_is(name, formats[i].name))
            return formats[i].format;
    return (struct format){TYPE_NONE};
}

static uint64_t f64_bits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Rounds to an IEEE format with fields of these widths. */
static uint64_t narrow(double value, int exponent_bits, int fraction_bits, enum rounding rounding)
{
    uint64_t sign_bit = 1ULL << (exponent_bits + fraction_bits);
    uint64_t infinity = sign_bit - (1ULL << fraction_bits);
    uint64_t sign = signbit(value) ? sign_bit : 0;
    if (isnan(value))
        return sign_bit - 1;
    if (isinf(value) || value == 0)
        return sign | (value == 0 ? 0 : infinity);

    uint64_t bits = f64_bits(fabs(value));
    uint64_t significand = (bits & ((1ULL << 52) - 1)) | 1ULL << 52;
    int exponent = (int)(bits >> 52) - 1023 + (1 << (exponent_bits - 1)) - 1;
    int dropped = 52 - fraction_bits;
    if (exponent < 1) {
        dropped = dropped + 1 - exponent < 63 ? dropped + 1 - exponent : 63;
        exponent = 1;
    }
    /* The leading one of the significand adds the missing 1 to the exponent. */
    uint64_t result = ((uint64_t)(exponent - 1) << fraction_bits) + (significand >> dropped);
    uint64_t rest = significand & ((1ULL << dropped) - 1), half = 1ULL << (dropped - 1);
    bool outwards = rounding == (sign ? ROUND_DOWN : ROUND_UP);
    if (rounding == ROUND_NEAREST)
        result += rest > half || (rest == half && (result & 1));
    else
        result += outwards && rest;
    if (result >= infinity)
        result = rounding == ROUND_NEAREST || outwards ? infinity : infinity - 1;
    return sign | result;
}

static uint64_t fp8_bits(enum type type, double value)
{
    if (isnan(value))
        return 0x7f;
    double largest = type == TYPE_E4M3 ? 448 : 57344;
    value = fmax(-largest, fmin(value, largest));
    if (type == TYPE_E5M2)
        return narrow(value, 5, 2, ROUND_NEAREST);
    /* e4m3 has numbers where IEEE's formats have infinity, so it borrows a bit of exponent. */
    uint64_t bits = narrow(value * 0x1p-8, 5, 3, ROUND_NEAREST);
    return (bits >> 1 & 0x80) | (bits & 0x7f);
}

uint64_t float_bits(enum type type, double value, enum rounding rounding)
{
    if (type & TYPES_FP8)
        return fp8_bits(type, value);
    if (type == TYPE_TF32)
        return narrow(value, 8, 10, rounding) << 13;
    if (type == TYPE_F64)
        return f64_bits(value);
    if (type == TYPE_F32)
        return rounding == ROUND_NEAREST ? f32_bits((float)value) : narrow(value, 8, 23, rounding);
    return type == TYPE_F16 ? narrow(value, 5, 10, rounding) : narrow(value, 8, 7, rounding);
}

uint64_t flush_subnormal(enum type type, uint64_t bits)
{
    if (type == TYPE_F32 && !(bits & 0x7f800000))
        return bits & 0x80000000;
    if (type == TYPE_F16 && !(bits & 0x7c00))
        return bits & 0x8000;
    return bits;
}

void set_host_rounding(enum rounding rounding)
{
    static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    fesetround(modes[rounding]);
}
