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

/* Unlike cmocka's own comparison, this fails on NaN. */
#define assert_near(value, expected, tolerance)                                                    \
    assert_true(fabs((double)(value) - (expected)) <= (tolerance))

#define TEST(name) static void name(void **state __attribute__((unused)))

#endif
