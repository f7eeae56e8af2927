#include "tests/unit/unit.h"

#include "collectives/comm/calls.h"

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

static const int rank_counts[] = {2, 3, 4, 5, 6, 7, 8, 11, 16, 49, 127, 128, 129, 1000, 20000};

/* In the type's own arithmetic: the exact result must survive being stored. */
static double exactly(enum cm_dtype dtype, double value)
{
    assert_true(through(dtype, value) == value);
    return value;
}

/* Reduces in a ring that starts at `first`, as NCCL would. */
static double reduce(struct cm_pattern pattern, int64_t index, int first, int absent)
{
    struct cm_reduction *r = &pattern.reduction;
    bool real_average = r->op == CM_AVG && !cm_dtype_is_integer(r->dtype), started = false;
    double total = 0, factor = real_average ? cm_average_factor(r->dtype, r->ranks) : 1;
    for (int i = 0; i < r->ranks; i++) {
        r->rank = (first + i) % r->ranks;
        if (r->rank == absent)
            continue;
        double x = exactly(r->dtype, cm_pattern_value(&pattern, index));
        x = exactly(r->dtype, x * (r->op == CM_PREMULSUM ? 1 + r->rank % 2 : factor));
        total = !started           ? x
                : r->op == CM_PROD ? total * x
                : r->op == CM_MAX  ? fmax(total, x)
                : r->op == CM_MIN  ? fmin(total, x)
                                   : total + x;
        exactly(r->dtype, total);
        started = true;
    }
    return r->op == CM_AVG && !real_average ? trunc(total / r->ranks) : total;
}

static void check_reduction(enum cm_dtype dtype, enum cm_op op, int ranks)
{
    struct cm_pattern operand = {CM_OPERAND, .key = 9, 1, .reduction = {op, dtype, 0, ranks}},
                      result = operand;
    result.kind = CM_REDUCED;
    if (op == CM_AVG && !cm_dtype_is_integer(dtype))
        result.scale = cm_average_factor(dtype, ranks);
    double poison = 0;
    memset(&poison, 0xff, sizeof poison);
    poison = cm_load(dtype, &poison, 0);
    int elements = ranks <= 16 ? 256 : ranks <= 1000 ? 8 : 1;
    for (int index = 0; index < elements; index++) {
        double expected = cm_pattern_value(&result, index);
        assert_true(reduce(operand, index, index % ranks, -1) == expected && expected != poison);
    }
    for (int absent = 0; absent < ranks && ranks <= 16; absent++) {
        int index = 0;
        while (index < elements &&
               reduce(operand, index, 0, absent) == cm_pattern_value(&result, index))
            index++;
        assert_true(index < elements);
    }
}

TEST(reductions_are_exact_at_any_rank_count_and_need_every_rank)
{
    for (int dtype = 0; dtype < CM_ELEMENT_COUNT; dtype++)
        for (int op = CM_SUM; op <= CM_PREMULSUM && !(CM_BLOCK_SCALED_DTYPES >> dtype & 1); op++)
            for (size_t i = 0; i < sizeof rank_counts / sizeof *rank_counts; i++)
                check_reduction(dtype, op, rank_counts[i]);
}

TEST(an_average_multiplies_by_the_nearest_number_of_the_type)
{
    assert_true(cm_average_factor(CM_FP32, 3) == 1.0f / 3 &&
                cm_average_factor(CM_FP64, 49) == 1.0 / 49);
    assert_true(cm_average_factor(CM_FP16, 3) == cm_float_from_half(0x3555));
    assert_true(cm_average_factor(CM_BF16, 3) == cm_float_from_bits(0x3eab0000));
    assert_true(cm_average_factor(CM_FP8_E4M3, 3) == 0.34375 &&
                cm_average_factor(CM_FP8_E5M2, 3) == 0.3125);
    assert_true(cm_average_factor(CM_FP8_E4M3, 200) == 3 * 0x1p-9 &&
                cm_average_factor(CM_FP8_E4M3, 1024) == 0);
}

TEST(every_finite_narrow_number_is_stored_as_it_was_loaded)
{
    for (int dtype = CM_FP16; dtype <= CM_UINT8; dtype++) {
        if (CM_BLOCK_SCALED_DTYPES >> dtype & 1)
            continue;
        for (uint32_t code = 0; code < 1u << 8 * cm_dtype_size(dtype); code++) {
            uint64_t loaded = code, stored = 0;
            double value = cm_load(dtype, &loaded, 0);
            if (!isfinite(value))
                continue;
            cm_store(dtype, &stored, 0, value);
            assert_int_equal(stored, code);
        }
    }
    assert_true(cm_float_from_e4m3(0x7e) == 448 && cm_float_from_e4m3(0x81) == -0x1p-9f);
    assert_true(isnan(cm_float_from_e4m3(0xff)) && through(CM_FP8_E5M2, 1e9) == 57344);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(halves_widen_exactly),
        cmocka_unit_test(uniform_values_are_exact_varied_and_never_zero),
        cmocka_unit_test(a_window_sees_the_whole_tensors_values),
        cmocka_unit_test(reductions_are_exact_at_any_rank_count_and_need_every_rank),
        cmocka_unit_test(an_average_multiplies_by_the_nearest_number_of_the_type),
        cmocka_unit_test(every_finite_narrow_number_is_stored_as_it_was_loaded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
