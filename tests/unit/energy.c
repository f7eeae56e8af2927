#include "tests/unit/unit.h"

#include "tests/unit/sensor.h"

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

/* The worst error of 2,000 cases as long as --energy makes them, by counter and by integral. */
static void check_wave(const struct wave *wave, const struct cm_meter *sensor)
{
    double worst[2] = {0};
    for (int seed = 0; seed < 2000; seed++) {
        double start_s = 100 + 100 * uniform(seed, 1000), end_s = start_s + sensor->lag_s + 5;
        struct cm_trace trace = poll_wave(wave, sensor, start_s - 1, end_s + 1, seed);
        struct cm_energy_row row = cm_trace_energy(&trace, sensor, start_s, end_s, 1);
        double truth_j =
            wave_joules(wave, row.start_s + row.window_s) - wave_joules(wave, row.start_s);
        assert_true(row.start_s > start_s && row.start_s + row.window_s < end_s);
        assert_near(row.counter_j / truth_j, 1, 0.02);
        assert_near(row.integral_j / truth_j, 1, 0.02);
        worst[0] = fmax(worst[0], fabs(row.counter_j / truth_j - 1));
        worst[1] = fmax(worst[1], fabs(row.integral_j / truth_j - 1));
        cm_trace_free(&trace);
    }
    print_message("worst error: counter %.2f%%, integral %.2f%%\n", 100 * worst[0], 100 * worst[1]);
}

TEST(energy_is_within_2_percent_of_a_known_trace_at_any_phase)
{
    check_wave(&(struct wave){5, {{0, 200}, {0.5, 600}, {1.2, 600}, {1.6, 300}, {2.37, 200}}},
               &instant_meter);
    check_wave(&(struct wave){4, {{0, 200}, {3, 600}, {4, 600}, {7.3, 200}}}, &averaging_meter);
}

/* 300 W, read at each of its updates. The fifth count is `odd`, and those after go on from it. */
static double count_across(struct cm_counter counter, uint64_t first, uint64_t odd, double power_w)
{
    struct cm_reading reading = {0};
    for (uint64_t i = 0; i <= 10; i++) {
        reading = (struct cm_reading){0.1 * (double)i, power_w};
        cm_counter_read(&counter, i < 5 ? first + 30000 * i : odd + 30000 * (i - 5), false,
                        &reading);
    }
    return reading.energy_j;
}

TEST(a_counter_is_right_across_a_wrap_or_a_reset)
{
    /* A wrap is counted, so a power that disagrees changes nothing. */
    assert_near(count_across((struct cm_counter){1e-3, 1000000}, 860000, 10000, 1), 300, 1e-9);
    assert_near(count_across((struct cm_counter){1e-3}, -UINT64_C(140000), 10000, 1), 300, 1e-9);
    assert_near(count_across((struct cm_counter){1e-3}, UINT64_C(1) << 40, 7, 400), 310, 1e-9);
    assert_near(count_across((struct cm_counter){1e-3}, UINT64_C(1) << 40, 7, NAN), 300, 1e-9);
}

TEST(thinning_loses_no_peak_and_no_throttled_time)
{
    /* A point that is kept, one that is thinned, the last before a thinning, and one never kept. */
    static const int spikes[] = {1024, 1001, 2047, 7001};
    for (int spike = 0; spike < 4; spike++) {
        struct cm_trace trace = {0};
        for (int tick = 0; tick <= 16000; tick++) {
            int64_t reasons = (tick % 4 == 1 ? 0x4 : 0) | (tick % 8 == 1 ? 0x48 : 0) | 0x2;
            cm_trace_add(&trace,
                         &(struct cm_reading){tick / 16.0, tick == spikes[spike] ? 900 : 300, NAN,
                                              60, NAN, 1500, 2600, reasons});
        }
        struct cm_account_row row;
        cm_row_init(&cm_account_table, &row);
        cm_trace_conditions(&trace, 0, 1000, &row);
        assert_true(cm_trace_peak(&trace, 0, 1000) == 900 &&
                    cm_trace_peak(&trace, 500, 1000) == 300);
        assert_true(row.observed_s == 1000 && row.application_clocks_s == 1000);
        assert_true(row.throttled_s == 250 && row.power_cap_s == 250);
        assert_true(row.hw_thermal_s == 125 && row.hw_slowdown_s == 125);
        assert_true(row.sw_thermal_s == 0 && row.power_brake_s == 0 && row.sync_boost_s == 0);
        assert_true(row.clock_mhz == 1500 && row.temperature_c == 60);
        cm_trace_free(&trace);
    }
}

TEST(a_missing_reading_leaves_no_integral_and_unread_reasons_no_time)
{
    struct cm_trace trace = {0};
    for (int tick = 0; tick <= 160; tick++)
        cm_trace_add(&trace, &(struct cm_reading){tick / 16.0, tick == 80 ? NAN : 300,
                                                  300 * tick / 16.0, .throttle_reasons = -1});
    struct cm_energy_row energy = cm_trace_energy(&trace, &meter, 0, 10, 1);
    assert_true(isnan(energy.integral_j) && energy.power_w == 300);
    struct cm_account_row row;
    cm_row_init(&cm_account_table, &row);
    cm_trace_conditions(&trace, 0, 10, &row);
    assert_true(isnan(row.observed_s) && isnan(row.throttled_s));
    cm_trace_free(&trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(energy_leaves_out_the_lag_and_what_came_before),
        cmocka_unit_test(a_short_window_gives_power_alone_or_nothing),
        cmocka_unit_test(a_long_trace_is_thinned_and_its_energy_is_not),
        cmocka_unit_test(energy_is_within_2_percent_of_a_known_trace_at_any_phase),
        cmocka_unit_test(a_counter_is_right_across_a_wrap_or_a_reset),
        cmocka_unit_test(thinning_loses_no_peak_and_no_throttled_time),
        cmocka_unit_test(a_missing_reading_leaves_no_integral_and_unread_reasons_no_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
