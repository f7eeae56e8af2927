#include "tests/unit/unit.h"

#include "src/measure/statistics.h"

#include <clustermark/pattern.h>
#include <stdlib.h>

TEST(medians_and_means)
{
    assert_true(cm_median((double[]){9, 1, 5}, 3) == 5 &&
                cm_median((double[]){9, 1, 5, 2}, 4) == 3.5);
    assert_true(cm_mean((double[]){9, 1, 5}, 3) == 5);
    assert_true(isnan(cm_median(NULL, 0)) && isnan(cm_mean(NULL, 0)));
}

/* With few values that differ, and with many. */
TEST(a_quantile_has_its_share_of_the_values_below_it)
{
    double values[200];
    for (int trial = 0; trial < 2000; trial++) {
        int count = 1 + trial % 200, place = (count - 1) / 4, below = 0, up_to = 0;
        for (int i = 0; i < count; i++)
            values[i] = (double)(cm_hash(trial, i) % (trial < 1000 ? 3 : 1000));
        double quartile = cm_quantile(values, count, 0.25);
        for (int i = 0; i < count; i++) {
            below += values[i] < quartile;
            up_to += values[i] <= quartile;
        }
        assert_true(below <= place && place < up_to);
        double upper = cm_quantile(values, count, count > 1 ? fmin(0.5 + 0.6 / (count - 1), 1) : 0);
        assert_true(cm_median(values, count) == (cm_quantile(values, count, 0.5) + upper) / 2);
    }
}

/* The share of series, each with a true median of 100, whose interval holds it. */
static double coverage(int count, double correlation, int trials)
{
    double *series = malloc(count * sizeof *series), covered = 0;
    for (int trial = 0; trial < trials; trial++) {
        double noise = 0;
        for (int i = -1000; i < count; i++) {
            noise = correlation * noise + cm_uniform_value(cm_hash(cm_hash(1, trial), i), 53);
            series[i < 0 ? 0 : i] = 100 + noise;
        }
        double median = cm_median(series, count);
        covered += fabs(median - 100) <= median * cm_median_interval(series, count);
    }
    free(series);
    return covered / trials;
}

TEST(the_interval_covers_the_median_95_times_in_100)
{
    assert_near(coverage(20, 0, 2000), 0.96, 0.035);
    assert_near(coverage(500, 0, 1000), 0.955, 0.025);
    /* Taken as independent, these would cover about 45 and 15 times in 100. */
    assert_near(coverage(1000, 0.9, 1000), 0.94, 0.03);
    assert_near(coverage(10000, 0.99, 200), 0.94, 0.05);
}

TEST(a_short_or_drifting_series_is_not_settled)
{
    double series[100];
    for (int i = 0; i < 100; i++)
        series[i] = 100 + 0.1 * i;
    assert_true(isinf(cm_median_interval(series, 5)));
    assert_true(cm_median_interval(series, 100) > 0.03);
    for (int i = 0; i < 100; i++)
        series[i] = i % 20 ? 100 : 5000;
    assert_true(cm_median_interval(series, 100) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(medians_and_means),
        cmocka_unit_test(a_quantile_has_its_share_of_the_values_below_it),
        cmocka_unit_test(the_interval_covers_the_median_95_times_in_100),
        cmocka_unit_test(a_short_or_drifting_series_is_not_settled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
