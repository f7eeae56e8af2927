#ifndef CM_UNIT_H
#define CM_UNIT_H

#include "config.h"

/* cmocka.h needs these first. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>

/* cmocka 2 deprecates the only name that cmocka 1 has. */
#ifdef assert_uint_in_range
#undef assert_in_range
#define assert_in_range assert_uint_in_range
#endif

/* Unlike cmocka's own comparison, this fails on NaN. */
#define assert_near(value, expected, tolerance)                                                    \
    assert_true(fabs((double)(value) - (expected)) <= (tolerance))

#define TEST(name) static void name(void **state __attribute__((unused)))

#endif
