/* PTX's types, and the conversions between their bits and numbers. */
#ifndef EMULATOR_PTX_TYPES_H
#define EMULATOR_PTX_TYPES_H

#include "tests/emulator/ptx/lexer.h"

#include <string.h>

/* One bit each, so that an opcode can list the types that it takes. */
enum type {
    TYPE_NONE = 0,
    TYPE_PREDICATE = 1 << 0,
    TYPE_BITS = 1 << 1,
    TYPE_UNSIGNED = 1 << 2,
    TYPE_SIGNED = 1 << 3,
    TYPE_F16 = 1 << 4,
    TYPE_BF16 = 1 << 5,
    TYPE_F32 = 1 << 6,
    TYPE_F64 = 1 << 7,
    TYPE_TF32 = 1 << 8,
    TYPE_E4M3 = 1 << 9,
    TYPE_E5M2 = 1 << 10,

    TYPES_INTEGER = TYPE_BITS | TYPE_UNSIGNED | TYPE_SIGNED,
    TYPES_LOGIC = TYPES_INTEGER | TYPE_PREDICATE,
    TYPES_FLOAT = TYPE_F16 | TYPE_BF16 | TYPE_F32 | TYPE_F64,
    TYPES_ALL = TYPES_LOGIC | TYPES_FLOAT,
    TYPES_FP8 = TYPE_E4M3 | TYPE_E5M2, /* these and tf32 are only converted and multiplied */
};

/* The bits of an f32 that a tf32 has. */
#define TF32_BITS 0xffffe000U

struct format {
    enum type type;
    uint8_t bits;
    bool paired; /* f16x2 and its like */
};

enum rounding { ROUND_NEAREST, ROUND_ZERO, ROUND_DOWN, ROUND_UP };

/* The format of a name such as "u32"; its type is TYPE_NONE if there is none. */
struct format format_named(struct token name);

/* A register's bits above its format are arbitrary. This extends the value by sign or by zeros. */
static inline uint64_t extend(struct format format, uint64_t bits)
{
    int unused = 64 - format.bits;
    uint64_t sign = (uint64_t)(format.type == TYPE_SIGNED) << (format.bits - 1);
    return ((bits << unused >> unused) ^ sign) - sign;
}

static inline float f32_value(uint64_t bits)
{
    uint32_t low = (uint32_t)bits;
    float value;
    memcpy(&value, &low, sizeof value);
    return value;
}

static inline uint32_t f32_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float bf16_value(uint64_t bits)
{
    return f32_value(bits << 16);
}

/* Without branches, so that loops over it are vectorised. */
static inline float f16_value(uint64_t bits)
{
    uint32_t sign = ((uint32_t)bits & 0x8000) << 16, rest = ((uint32_t)bits & 0x7fff) << 13;
    uint32_t subnormal = -(uint32_t)(rest < 0x0400 << 13),
             special = -(uint32_t)(rest >= 0x7c00 << 13);
    float value = f32_value(rest + ((127 - 15) << 23) + (subnormal & 1 << 23)) -
                  f32_value(subnormal & f32_bits(0x1p-14F));
    return f32_value(sign | f32_bits(value) | (special & 0x7f800000));
}

static inline float e5m2_value(uint64_t bits)
{
    return f16_value(bits << 8);
}

/* It has no infinities, and one NaN of each sign. */
static inline float e4m3_value(uint64_t bits)
{
    uint32_t rest = (uint32_t)bits & 0x7f, nan = -(uint32_t)(rest == 0x7f) & 0x7fff;
    return f16_value(((uint32_t)bits & 0x80) << 8 | rest << 7 | nan) * 0x1p8F;
}

static inline double float_value(enum type type, uint64_t bits)
{
    if (type == TYPE_F32)
        return f32_value(bits);
    if (type & TYPES_FP8)
        return type == TYPE_E4M3 ? e4m3_value(bits) : e5m2_value(bits);
    if (type != TYPE_F64)
        return type == TYPE_F16 ? f16_value(bits) : bf16_value(bits);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* A value beyond the range of an fp8 type becomes the largest finite one. */
uint64_t float_bits(enum type type, double value, enum rounding rounding);

/* What .ftz does: a subnormal f32 or f16 becomes a zero of the same sign. */
uint64_t flush_subnormal(enum type type, uint64_t bits);

/* Sets the host's rounding mode. Restore ROUND_NEAREST afterwards. */
void set_host_rounding(enum rounding rounding);

#endif
