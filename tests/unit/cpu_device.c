#include "tests/unit/unit.h"

#include "kernels/simd.h"
#include "src/device/backend.h"

#include <semaphore.h>

static struct cm_device device;
static struct cm_stream streams[2] = {{&device}, {&device}};
static struct cm_event events[2] = {{&device}, {&device}};
static sem_t gate;
static int64_t calls;
static bool in_order;

static int open_device(void **state)
{
    (void)state;
    struct cm_share share = {0, 1, 1};
    cm_cpu_backend.describe(&share, &device.info, &device.error);
    cm_cpu_backend.open(&share, &device);
    for (int i = 0; i < 2; i++) {
        device.ops->create_stream(&streams[i], false);
        device.ops->create_event(&events[i], true);
    }
    calls = 0;
    in_order = true;
    return sem_init(&gate, 0, 0);
}

static int close_device(void **state)
{
    (void)state;
    for (int i = 0; i < 2; i++)
        device.ops->destroy_stream(&streams[i]);
    for (int i = 0; i < 2; i++)
        device.ops->destroy_event(&events[i]);
    device.ops->close(&device);
    return sem_destroy(&gate);
}

static void count(const void *number)
{
    in_order &= *(const int64_t *)number == calls++;
}

static void pass_gate(const void *unused)
{
    (void)unused;
    sem_wait(&gate);
}

static bool completes(int event, double within_s)
{
    return !isnan(device.ops->host_wait(&events[event], within_s));
}

TEST(calls_keep_their_order_and_arguments_when_the_queue_fills)
{
    enum { CALLS = 50000 };
    int64_t arguments[100];
    device.ops->hold(&streams[0], true);
    for (arguments[0] = 0; arguments[0] < CALLS; arguments[0]++)
        cm_cpu_launch(&streams[0], count, arguments, 8 + arguments[0] % 777);
    cm_record(&streams[0], &events[0]);
    device.ops->hold(&streams[0], false);
    assert_true(completes(0, 600) && in_order && calls == CALLS);
}

TEST(a_full_queue_starts_the_held_stream_that_it_waits_for)
{
    int64_t arguments[100];
    device.ops->hold(&streams[0], true);
    cm_record(&streams[0], &events[0]);
    cm_stream_wait(&streams[1], &events[0]);
    for (arguments[0] = 0; arguments[0] < 10000; arguments[0]++)
        cm_cpu_launch(&streams[1], count, arguments, sizeof arguments);
    cm_record(&streams[1], &events[1]);
    device.ops->hold(&streams[0], false);
    assert_true(completes(1, 600) && calls == 10000);
}

TEST(a_held_stream_does_not_start)
{
    device.ops->hold(&streams[0], true);
    cm_record(&streams[0], &events[0]);
    assert_false(completes(0, 0.02));
    device.ops->hold(&streams[0], false);
    assert_true(completes(0, 600));
}

TEST(streams_are_independent_until_one_waits)
{
    cm_cpu_launch(&streams[0], pass_gate, "", 0);
    cm_record(&streams[0], &events[0]);
    cm_record(&streams[1], &events[1]);
    assert_true(completes(1, 600));

    cm_stream_wait(&streams[1], &events[0]);
    cm_record(&streams[1], &events[1]);
    assert_false(completes(1, 0.02));
    /* The wait is for the first record, and not for this later one. */
    cm_cpu_launch(&streams[0], pass_gate, "", 0);
    cm_record(&streams[0], &events[0]);
    sem_post(&gate);
    assert_true(completes(1, 600));
    assert_false(completes(0, 0.02));
    sem_post(&gate);
    assert_true(completes(0, 600) && device.ops->elapsed(&events[1], &events[0]) >= 0.02);
}

TEST(the_vector_exp2_is_accurate)
{
    for (int step = 0; step <= 640000; step++) {
        float x = (float)step * -1e-4f;
        assert_near(exp2_negative(broadcast(x))[0] / exp2((double)x), 1, 3e-7);
    }
    assert_near(exp2_negative(broadcast(-INFINITY))[0], 0, 1e-19);
    assert_true(isnan(exp2_negative(broadcast(NAN))[0]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(calls_keep_their_order_and_arguments_when_the_queue_fills,
                                        open_device, close_device),
        cmocka_unit_test_setup_teardown(a_held_stream_does_not_start, open_device, close_device),
        cmocka_unit_test_setup_teardown(streams_are_independent_until_one_waits, open_device,
                                        close_device),
        cmocka_unit_test_setup_teardown(a_full_queue_starts_the_held_stream_that_it_waits_for,
                                        open_device, close_device),
        cmocka_unit_test(the_vector_exp2_is_accurate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
