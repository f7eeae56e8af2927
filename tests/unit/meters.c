/* The meters of a node, on made-up sysfs trees and at made-up times. */
#include "tests/unit/unit.h"

#include "src/meter/sources.h"
#include "src/meter/trace.h"
#include "tests/unit/sensor.h"

#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define ZONE "class/powercap/intel-rapl:0/"
#define CRAY "cray/pm_counters/"
#define CHIP "class/hwmon/hwmon1/device/"
enum { ROOM = 16 };

static char root[64];
static struct cm_meter *meters[ROOM];
static int count;

static CM_PRINTF(2) void put(const char *name, const char *format, ...)
{
    if (!*root)
        assert_non_null(mkdtemp(strcpy(root, "/tmp/clustermark-test-XXXXXX")));
    char *path = cm_format("%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fclose(file);
    free(path);
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void clear(void)
{
    while (count--)
        meters[count]->close(meters[count]);
    assert_int_equal(nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS), 0);
    *root = '\0';
}

static struct cm_error open_all(void)
{
    struct cm_error lack = {0};
    count = cm_node_meters_open(root, meters, ROOM, &lack);
    return lack;
}

static struct cm_reading read_at(double time_s)
{
    struct cm_reading reading = {time_s, NAN, NAN, NAN, NAN, NAN, NAN, -1};
    meters[0]->read(meters[0], &reading);
    return reading;
}

TEST(a_rapl_counter_wraps)
{
    put(ZONE "name", "package-0\n");
    put(ZONE "max_energy_range_uj", "100000000\n");
    put(ZONE "energy_uj", "90000000\n");
    open_all();
    assert_int_equal(count, 1);
    struct cm_reading before = read_at(1);
    put(ZONE "energy_uj", "30000000\n");
    struct cm_reading after = read_at(1.5);
    assert_near(after.energy_j - before.energy_j, 40, 1e-9);
    assert_near(after.power_w * (after.time_s - before.time_s), 40, 1e-9);
    clear();
}

static void scan(int64_t freshness, double watts, double joules)
{
    put(CRAY "freshness", "%" PRId64 "\n", freshness);
    put(CRAY "power", "%.0f W 7810213855886 us\n", watts);
    put(CRAY "energy", "%.0f J 7810213855886 us\n", floor(joules));
}

/* The counter goes back to 0 at 12 s. At 14 s the controller restarts, and it leaps ahead. */
TEST(cray_energy_is_within_2_percent_across_restarts)
{
    static const struct wave wave = {4, {{0, 900}, {0.5, 2600}, {1.2, 2600}, {2.37, 900}}};
    struct cm_trace trace = {0};
    scan(0, 1, 1);
    open_all();
    for (int poll = 200; poll < 316; poll++) {
        int update = poll / 2;
        double time_s = update / 10.0, joules = wave_joules(&wave, time_s);
        double origin_j = update < 120 ? 12e9 : update < 140 ? -wave_joules(&wave, 12) : 5e6;
        put(CRAY "startup", "%d\n", update < 140 ? 1 : 2);
        scan(update, (joules - wave_joules(&wave, time_s - 1e-3)) / 1e-3, origin_j + joules);
        struct cm_reading reading = read_at(poll / 20.0 + 0.02);
        cm_trace_add(&trace, &reading);
    }
    struct cm_energy_row row = cm_trace_energy(&trace, meters[0], 10.5, 15.7, 1);
    double truth_j =
        wave_joules(&wave, row.start_s + row.window_s) - wave_joules(&wave, row.start_s);
    assert_true(row.start_s < 12 && row.start_s + row.window_s > 14);
    assert_near(row.counter_j / truth_j, 1, 0.02);
    assert_near(row.integral_j / truth_j, 1, 0.02);
    cm_trace_free(&trace);
    clear();
}

TEST(cray_figures_that_stop_moving_are_missing)
{
    scan(7, 724, 1000);
    open_all();
    assert_true(read_at(1).power_w == 724 && read_at(1.3).power_w == 724);
    assert_true(isnan(read_at(1.6).power_w) && isnan(read_at(1.7).energy_j));
    scan(8, 700, 1600);
    assert_true(read_at(1.8).energy_j == 600);
    clear();
}

TEST(cray_figures_in_other_units_are_refused)
{
    scan(7, 724, 1000);
    put(CRAY "cpu_energy", "1000 mJ\n");
    assert_non_null(strstr(open_all().text, "joules from"));
    assert_int_equal(count, 0);
    clear();
}

TEST(a_grace_sensor_follows_its_interval_and_bridges_a_zero)
{
    put(CHIP "power1_oem_info", "Grace Power Socket 0\n");
    put(CHIP "power1_average", "85500000\n");
    put(CHIP "power1_average_interval", "1000\n");
    put(CHIP "power1_cap", "250000000\n");
    open_all();
    assert_true(meters[0]->lag_s >= 2 && meters[0]->energy_window_s == 10);
    assert_near(meters[0]->power_limit_w, 250, 1e-9);
    assert_near(read_at(1).power_w, 85.5, 1e-9);
    put(CHIP "power1_average", "0\n");
    assert_near(read_at(1.1).power_w, 85.5, 1e-9);
    put(CHIP "power1_average", "4294967295000\n");
    assert_true(isnan(read_at(1.4).power_w));
    clear();
}

TEST(one_unreadable_socket_leaves_no_grace_meter)
{
    put(CHIP "power1_oem_info", "Grace Power Socket 0\n");
    put(CHIP "power1_average", "85500000\n");
    put("class/hwmon/hwmon2/power1_oem_info", "Grace Power Socket 1\n");
    assert_non_null(strstr(open_all().text, "hwmon2/power1_average"));
    assert_int_equal(count, 0);
    clear();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rapl_counter_wraps),
        cmocka_unit_test(cray_energy_is_within_2_percent_across_restarts),
        cmocka_unit_test(cray_figures_that_stop_moving_are_missing),
        cmocka_unit_test(cray_figures_in_other_units_are_refused),
        cmocka_unit_test(a_grace_sensor_follows_its_interval_and_bridges_a_zero),
        cmocka_unit_test(one_unreadable_socket_leaves_no_grace_meter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
