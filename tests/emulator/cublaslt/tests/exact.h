/* For the test programs of the stand-in libraries, and independent of their conversions. */
#ifndef EMULATOR_CUBLASLT_TESTS_EXACT_H
#define EMULATOR_CUBLASLT_TESTS_EXACT_H

#include <math.h>
#include <stdint.h>

/* The bits of zero or of a normal number that the format holds exactly. */
static inline uint64_t encode_exactly(double value, int exponent_bits, int fraction_bits)
{
    if (value == 0)
        return 0;
    int exponent = ilogb(value);
    uint64_t fraction = ldexp(ldexp(fabs(value), -exponent) - 1, fraction_bits);
    uint64_t biased = exponent + (1 << (exponent_bits - 1)) - 1;
    return ((uint64_t)(value < 0) << exponent_bits | biased) << fraction_bits | fraction;
}

/* Bits that depend on both arguments without any short period. */
static inline unsigned scramble(uint64_t x, uint64_t y)
{
    uint64_t bits = (x * 1000003 + y + 1) * 0x9e3779b97f4a7c15;
    return (bits ^ bits >> 29) * 0x9e3779b97f4a7c15 >> 40;
}

#endif
