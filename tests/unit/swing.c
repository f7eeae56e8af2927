/* The swing and ramps that meters give of a known wave. */
#include "tests/unit/unit.h"

#include "src/measure/swing.h"
#include "tests/unit/sensor.h"

#include <string.h>

enum { METERS = 4, CYCLES = 5 };
#define SWING_W (METERS * 500.0)

/* Each GPU goes between 100 and 600 W, under load for half of the period. */
static struct cm_swing swing_of(struct cm_meter meter, double period_s, double up_s, double down_s,
                                int seed)
{
    double half_s = period_s / 2, start_s = 100 * period_s;
    struct wave wave = {
        5, {{0, 100}, {up_s, 600}, {half_s, 600}, {half_s + down_s, 100}, {period_s, 100}}};
    struct cm_cycle cycles[CYCLES];
    for (int i = 0; i < CYCLES; i++) {
        double rise_s = start_s + i * period_s;
        cycles[i] = (struct cm_cycle){rise_s, rise_s, rise_s + half_s, rise_s + half_s};
    }
    struct cm_trace traces[METERS];
    struct cm_metering metering = {.count = METERS};
    struct cm_metered metered = {
        .traces = traces, .trace_count = METERS, .end_s = start_s + CYCLES * period_s};
    for (int i = 0; i < METERS; i++) {
        metering.meters[i] = &meter;
        traces[i] = poll_wave(&wave, &meter, start_s - 1, metered.end_s, METERS * seed + i);
    }
    struct cm_swing swing = cm_find_swing(&metering, &metered, NULL, meter.scope, cycles, CYCLES);
    for (int i = 0; i < METERS; i++)
        cm_trace_free(&traces[i]);
    return swing;
}

TEST(a_slow_ramp_is_measured_and_a_fast_one_bounded)
{
    struct cm_swing swing = swing_of(instant_meter, 16, 3, 0.001, 1);
    assert_near(swing.low_w, METERS * 100, 1e-3);
    assert_near(swing.high_w, METERS * 600, 1e-3);
    assert_near(swing.up.w_per_s / (SWING_W / 3), 1, 0.03);
    assert_true(isnan(swing.down.w_per_s));
    assert_true(swing.down.at_least_w_per_s > 0.8 * SWING_W / 0.2);
    assert_non_null(strstr(cm_swing_lack(&swing).text, "so short a ramp"));
}

TEST(a_bound_holds_and_a_figure_is_near_for_any_ramp_and_meter)
{
    double worst = 0;
    int figures = 0;
    for (int seed = 0; seed < 200; seed++) {
        double up_s = 0.005 * pow(800, uniform(seed, 1)),
               down_s = 0.005 * pow(800, uniform(seed, 2));
        double period_s = seed % 3 ? 20.3 : 120;
        struct cm_swing swing =
            swing_of(seed % 2 ? averaging_meter : instant_meter, period_s, up_s, down_s, seed);
        assert_near(swing.high_w - swing.low_w, SWING_W, 1e-3);
        const struct cm_ramp ramps[] = {swing.up, swing.down};
        const double truths[] = {SWING_W / up_s, SWING_W / down_s};
        for (int i = 0; i < 2; i++) {
            assert_true(ramps[i].at_least_w_per_s > 0 && ramps[i].at_least_w_per_s <= truths[i]);
            figures += !isnan(ramps[i].w_per_s);
            worst = fmax(worst, fabs(ramps[i].w_per_s / truths[i] - 1));
        }
    }
    print_message("%d of 400 ramps resolved; worst error %.1f%%\n", figures, 100 * worst);
    assert_true(figures >= 10 && worst < 0.1);
}

TEST(a_period_that_the_meter_cannot_follow_gives_no_figure)
{
    const struct cm_swing swings[] = {swing_of(instant_meter, 0.2, 0.001, 0.001, 1),
                                      swing_of(averaging_meter, 2, 0.001, 0.001, 1)};
    for (int i = 0; i < 2; i++) {
        assert_true(isnan(swings[i].low_w) && isnan(swings[i].high_w));
        assert_true(isnan(swings[i].up.at_least_w_per_s) && isnan(swings[i].down.w_per_s));
        assert_non_null(strstr(cm_swing_lack(&swings[i]).text, "lengthen the period"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_ramp_is_measured_and_a_fast_one_bounded),
        cmocka_unit_test(a_bound_holds_and_a_figure_is_near_for_any_ramp_and_meter),
        cmocka_unit_test(a_period_that_the_meter_cannot_follow_gives_no_figure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
