/* Floating-point arithmetic. It is done in double precision and then rounded, which for the
 * narrower formats gives the same as rounding once. Approximate instructions are exact here. */
#include "tests/emulator/ptx/machine.h"

#include <math.h>

static double add(const struct reals *x)
{
    return x->a + x->b;
}

static double subtract(const struct reals *x)
{
    return x->a - x->b;
}

static double multiply(const struct reals *x)
{
    return x->a * x->b;
}

static double multiply_add(const struct reals *x)
{
    return fma(x->a, x->b, x->c);
}

static double divide(const struct reals *x)
{
    return x->a / x->b;
}

static double reciprocal(const struct reals *x)
{
    return 1 / x->a;
}

static double square_root(const struct reals *x)
{
    return sqrt(x->a);
}

static double reciprocal_root(const struct reals *x)
{
    return 1 / sqrt(x->a);
}

static double power_of_two(const struct reals *x)
{
    return exp2(x->a);
}

static double logarithm(const struct reals *x)
{
    return log2(x->a);
}

static double sine(const struct reals *x)
{
    return sin(x->a);
}

static double cosine(const struct reals *x)
{
    return cos(x->a);
}

static double hyperbolic_tangent(const struct reals *x)
{
    return tanh(x->a);
}

static double negate(const struct reals *x)
{
    return -x->a;
}

static double absolute(const struct reals *x)
{
    return fabs(x->a);
}

static double copy_sign(const struct reals *x)
{
    return copysign(x->b, x->a);
}

/* Unlike in C, -0 is below +0. */
static double minimum(const struct reals *x)
{
    return x->a < x->b || isnan(x->b) || (x->a == x->b && signbit(x->a)) ? x->a : x->b;
}

static double maximum(const struct reals *x)
{
    return x->a > x->b || isnan(x->b) || (x->a == x->b && signbit(x->b)) ? x->a : x->b;
}

static double source_value(const struct instruction *in, uint64_t bits)
{
    enum type type = in->format.type;
    return float_value(type, in->flags & FLAG_FTZ ? flush_subnormal(type, bits) : bits);
}

uint64_t float_result(const struct instruction *in, double value)
{
    if (in->flags & FLAG_SATURATE)
        value = value > 0 ? fmin(value, 1) : 0;
    if (in->flags & FLAG_RELU && value < 0)
        value = 0;
    uint64_t bits = float_bits(in->format.type, value, in->rounding);
    return in->flags & FLAG_FTZ ? flush_subnormal(in->format.type, bits) : bits;
}

static uint64_t compute_one(const struct instruction *in, uint64_t a, uint64_t b, uint64_t c)
{
    struct reals x = {source_value(in, a), source_value(in, b), source_value(in, c)};
    if (in->flags & FLAG_NAN && (isnan(x.a) || isnan(x.b)))
        return float_result(in, NAN);
    /* Only a fused multiply-add can suffer from being rounded twice. */
    if (in->opcode->real == multiply_add && in->format.type == TYPE_F32)
        return float_result(in, fmaf((float)x.a, (float)x.b, (float)x.c));
    return float_result(in, in->opcode->real(&x));
}

static uint64_t compute(const struct sources *x)
{
    uint64_t low = compute_one(x->in, x->a, x->b, x->c);
    if (!x->format.paired)
        return low;
    return low | compute_one(x->in, x->a >> 16, x->b >> 16, x->c >> 16) << 16;
}

static void run_real(struct warp *warp, const struct instruction *in)
{
    if (in->rounding != ROUND_NEAREST)
        set_host_rounding(in->rounding);
    map_lanes(warp, in, compute);
    if (in->rounding != ROUND_NEAREST)
        set_host_rounding(ROUND_NEAREST);
}

static uint64_t add_f32(const struct sources *x)
{
    return f32_bits(f32_value(x->a) + f32_value(x->b));
}

static uint64_t subtract_f32(const struct sources *x)
{
    return f32_bits(f32_value(x->a) - f32_value(x->b));
}

static uint64_t multiply_f32(const struct sources *x)
{
    return f32_bits(f32_value(x->a) * f32_value(x->b));
}

static uint64_t multiply_add_f32(const struct sources *x)
{
    return f32_bits(fmaf(f32_value(x->a), f32_value(x->b), f32_value(x->c)));
}

static void run_add_f32(struct warp *warp, const struct instruction *in)
{
    map_lanes(warp, in, add_f32);
}

static void run_subtract_f32(struct warp *warp, const struct instruction *in)
{
    map_lanes(warp, in, subtract_f32);
}

static void run_multiply_f32(struct warp *warp, const struct instruction *in)
{
    map_lanes(warp, in, multiply_f32);
}

static void run_multiply_add_f32(struct warp *warp, const struct instruction *in)
{
    map_lanes(warp, in, multiply_add_f32);
}

static bool has_two_sources(const struct instruction *in)
{
    return in->operand_count == 3;
}

static const char arithmetic[] = "rn rz rm rp ftz sat relu";
static const char approximation[] = "rn rz rm rp ftz approx full";

const struct opcode float_opcodes[] = {
    {"add", TYPE_F32, "rn", run_add_f32},
    {"sub", TYPE_F32, "rn", run_subtract_f32},
    {"mul", TYPE_F32, "rn", run_multiply_f32},
    {"fma", TYPE_F32, "rn", run_multiply_add_f32},
    {"add", TYPES_FLOAT, arithmetic, run_real, .real = add},
    {"sub", TYPES_FLOAT, arithmetic, run_real, .real = subtract},
    {"mul", TYPES_FLOAT, arithmetic, run_real, .real = multiply},
    {"fma", TYPES_FLOAT, arithmetic, run_real, .real = multiply_add},
    {"mad", TYPES_FLOAT, arithmetic, run_real, .real = multiply_add},
    {"div", TYPES_FLOAT, approximation, run_real, .real = divide},
    {"rcp", TYPES_FLOAT, approximation, run_real, .real = reciprocal},
    {"sqrt", TYPES_FLOAT, approximation, run_real, .real = square_root},
    {"rsqrt", TYPES_FLOAT, approximation, run_real, .real = reciprocal_root},
    {"ex2", TYPES_FLOAT, approximation, run_real, .real = power_of_two},
    {"lg2", TYPES_FLOAT, approximation, run_real, .real = logarithm},
    {"sin", TYPES_FLOAT, approximation, run_real, .real = sine},
    {"cos", TYPES_FLOAT, approximation, run_real, .real = cosine},
    {"tanh", TYPES_FLOAT, approximation, run_real, .real = hyperbolic_tangent},
    {"neg", TYPES_FLOAT, "ftz", run_real, .real = negate},
    {"abs", TYPES_FLOAT, "ftz", run_real, .real = absolute},
    {"copysign", TYPES_FLOAT, "", run_real, .real = copy_sign},
    {"min", TYPES_FLOAT, "ftz NaN", run_real, .real = minimum, .accepts = has_two_sources},
    {"max", TYPES_FLOAT, "ftz NaN", run_real, .real = maximum, .accepts = has_two_sources},
    {"atom.add", TYPES_FLOAT, atomic_modifiers, run_atomic, compute, add},
    {"red.add", TYPES_FLOAT, atomic_modifiers, run_atomic, compute, add},
    {0},
};
