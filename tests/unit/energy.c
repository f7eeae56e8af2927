#include "tests/unit/unit.h"

#include "src/meter/sources.h"
#include "src/meter/trace.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct cm_meter meter = {.lag_s = 1, .power_window_s = 0.5, .energy_window_s = 3};

/* 50 W until 10 s and 300 W after, read 16 times a second. */
static struct cm_trace play(double until_s, bool counter, bool power)
{
    struct cm_trace trace = {0};
    for (int tick = 0; tick <= 16 * until_s; tick++) {
        double t = tick / 16.0, joules = 1e6 + 50 * fmin(t, 10) + 300 * fmax(t - 10, 0);
        cm_trace_add(&trace, &(struct cm_reading){t, power ? t <= 10 ? 50 : 300 : NAN,
                                                  counter ? joules : NAN});
    }
    return trace;
}

TEST(energy_leaves_out_the_lag_and_what_came_before)
{
    for (int counter = 0; counter < 2; counter++) {
        struct cm_trace trace = play(30, counter, true);
        struct cm_energy_row row = cm_trace_energy(&trace, &meter, 10, 20, 1000);
        assert_true(row.start_s == 11 && row.window_s == 9 && row.iterations == 900);
        assert_true(counter ? row.counter_j == 2700 : isnan(row.counter_j));
        assert_near(row.integral_j, 2700, 1e-6);
        assert_near(row.power_w, 300, 1e-9);
        assert_near(cm_joules_per_iteration(&row), 3, 1e-9);
        cm_trace_free(&trace);
    }
}

TEST(a_short_window_gives_power_alone_or_nothing)
{
    struct cm_trace trace = play(30, true, true);
    struct cm_energy_row row = cm_trace_energy(&trace, &meter, 10, 12, 1000);
    assert_near(row.power_w, 300, 1e-9);
    assert_true(isnan(cm_joules_per_iteration(&row)));
    assert_true(isnan(cm_trace_energy(&trace, &meter, 10, 11.4, 1000).power_w));
    cm_trace_free(&trace);
    trace = play(30, false, false);
    assert_true(isnan(cm_trace_energy(&trace, &meter, 10, 20, 1000).power_w));
    cm_trace_free(&trace);
}

TEST(a_long_trace_is_thinned_and_its_energy_is_not)
{
    struct cm_trace trace = play(10000, true, true);
    assert_in_range(trace.count, 1024, 2048);
    struct cm_energy_row row = cm_trace_energy(&trace, &meter, 10, 10000, 9990);
    assert_true(row.window_s > 9960);
    assert_near(row.integral_j, row.counter_j, 1e-3);
    assert_near(cm_joules_per_iteration(&row), 300, 1e-6);
    cm_trace_free(&trace);
}

#define ZONE "class/powercap/intel-rapl:0"

static void put(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

TEST(a_rapl_counter_wraps)
{
    static const char *const folders[] = {"class", "class/powercap", ZONE};
    static const char *const files[] = {ZONE "/name", ZONE "/max_energy_range_uj",
                                        ZONE "/energy_uj"};
    char root[] = "/tmp/clustermark-test-XXXXXX";
    assert_true(mkdtemp(root) && chdir(root) == 0);
    for (int i = 0; i < 3; i++)
        assert_int_equal(mkdir(folders[i], 0700), 0);
    put(files[0], "package-0\n");
    put(files[1], "100000000\n");
    put(files[2], "90000000\n");

    struct cm_meter *zone;
    struct cm_reading before = {.time_s = 1}, after = {.time_s = 1.5};
    assert_int_equal(cm_powercap_open(root, &zone, 1, &(struct cm_error){0}), 1);
    zone->read(zone, &before);
    put(files[2], "30000000\n");
    zone->read(zone, &after);
    assert_near(after.energy_j - before.energy_j, 40, 1e-9);
    assert_near(after.power_w, 80, 1e-9);
    zone->close(zone);
    for (int i = 0; i < 6; i++)
        assert_int_equal(remove(i < 3 ? files[i] : folders[5 - i]), 0);
    assert_true(chdir("/") == 0 && rmdir(root) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(energy_leaves_out_the_lag_and_what_came_before),
        cmocka_unit_test(a_short_window_gives_power_alone_or_nothing),
        cmocka_unit_test(a_long_trace_is_thinned_and_its_energy_is_not),
        cmocka_unit_test(a_rapl_counter_wraps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
