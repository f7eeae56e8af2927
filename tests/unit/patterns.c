#include "tests/unit/unit.h"

#include <clustermark/pattern.h>

static const enum cm_dtype types[] = {CM_FP64, CM_FP32, CM_FP16, CM_BF16};

static double through(enum cm_dtype dtype, double value)
{
    union {
        double fp64;
        float fp32;
        uint16_t half;
    } storage;
    cm_store(dtype, &storage, 0, value);
    return cm_load(dtype, &storage, 0);
}

TEST(halves_widen_exactly)
{
    assert_true(cm_float_from_half(0x3c00) == 1 && cm_float_from_half(0xc100) == -2.5f);
    assert_true(cm_float_from_half(0x7bff) == 65504 && cm_float_from_half(0x0001) == 0x1p-24f);
    assert_true(cm_float_from_half(0xfc00) == -INFINITY && isnan(cm_float_from_half(0xffff)));
}

TEST(uniform_values_are_exact_varied_and_never_zero)
{
    enum { COUNT = 100000 };
    for (int t = 0; t < 4; t++) {
        struct cm_pattern pattern = {CM_UNIFORM, cm_dtype_bits(types[t]), 42, 1};
        double sum = 0, squares = 0;
        for (int64_t i = 0; i < COUNT; i++) {
            double value = cm_pattern_value(&pattern, i);
            assert_true(fabs(value) >= 0x1p-10 && fabs(value) < 1 &&
                        through(types[t], value) == value);
            sum += value;
            squares += value * value;
        }
        assert_near(sum / COUNT, 0, 0.01);
        assert_near(squares / COUNT, 1.0 / 3, 0.01);
    }
}

TEST(a_window_sees_the_whole_tensors_values)
{
    struct cm_pattern whole = {CM_MIRRORED, 24, 7, 1, .period = 8}, window = whole;
    int64_t far = INT64_C(1) << 40;
    window.offset = far;
    window.run = 16;
    window.stride = 80;
    assert_true(cm_pattern_value(&window, 35) == cm_pattern_value(&whole, far + 163));
    assert_true(cm_pattern_value(&whole, far + 1) == -cm_pattern_value(&whole, far + 6));
    assert_true(cm_pattern_value(&whole, far + 1) != cm_pattern_value(&whole, 1));
}

/* The sums of all positive and of all negative addends bound every partial sum in any order. */
static void check_sum(enum cm_dtype dtype, int ranks, int64_t index)
{
    struct cm_pattern pattern = {CM_ADDEND, cm_dtype_bits(dtype), 9, 1, .ranks = ranks};
    double positive = 0, negative = 0, limit = ldexp(1, pattern.bits);
    int64_t contributors = 0;
    for (pattern.rank = 0; pattern.rank < ranks; pattern.rank++) {
        double addend = cm_pattern_value(&pattern, index);
        assert_true(addend == floor(addend) && through(dtype, addend) == addend);
        *(addend > 0 ? &positive : &negative) += addend;
        contributors += addend != 0;
    }
    pattern.kind = CM_SUM;
    assert_true(positive <= limit && -negative <= limit);
    assert_true(cm_pattern_value(&pattern, index) == positive + negative &&
                positive + negative > 0);
    assert_int_equal(contributors, (int64_t)fmin(ranks, limit / 16));
}

TEST(sums_are_exact_at_any_rank_count)
{
    static const int counts[] = {1, 2, 3, 15, 16, 17, 129, 1000, 100000};
    for (int t = 0; t < 4; t++)
        for (int i = 0; i < 9; i++)
            for (int64_t index = 0; index < 200000 / counts[i] && index < 500; index++)
                check_sum(types[t], counts[i], index);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(halves_widen_exactly),
        cmocka_unit_test(uniform_values_are_exact_varied_and_never_zero),
        cmocka_unit_test(a_window_sees_the_whole_tensors_values),
        cmocka_unit_test(sums_are_exact_at_any_rank_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
