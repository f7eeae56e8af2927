#include "tests/unit/unit.h"

#include "src/device/backend.h"
#include "src/health/gpu.h"

#include <stdlib.h>

static uint64_t checksum_of(const void *data, size_t bytes, uint64_t place)
{
    uint64_t sum = 0;
    cm_host_stream.device->ops->checksum(&cm_host_stream, data, bytes, place, &sum);
    return sum;
}

TEST(every_bit_counts_at_every_length)
{
    unsigned char data[40];
    for (int zeros = 0; zeros < 2; zeros++) {
        for (size_t i = 0; i < sizeof data; i++)
            data[i] = zeros ? 0 : (unsigned char)cm_hash(1, i);
        for (size_t bytes = 1; bytes < sizeof data; bytes++) {
            uint64_t before = checksum_of(data, bytes, 0);
            for (size_t bit = 0; bit < 8 * sizeof data; bit++) {
                data[bit / 8] ^= 1 << bit % 8;
                assert_int_equal(checksum_of(data, bytes, 0) != before, bit < 8 * bytes);
                data[bit / 8] ^= 1 << bit % 8;
            }
        }
    }
}

/* A plain sum misses the swap and the pair that cancels, and an exclusive or the like pair. */
TEST(places_and_pairs_of_errors_count)
{
    const uint64_t words[][3] = {{4, 6, 8}, {6, 4, 8}, {5, 5, 8}, {5, 7, 8}, {4, 8, 6}};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        for (size_t j = 0; j < i; j++)
            assert_true(checksum_of(words[i], 24, 0) != checksum_of(words[j], 24, 0));
}

TEST(threads_and_pieces_give_the_same_sum)
{
    enum { PIECE = 4096, PIECES = 600 };
    unsigned char *data = malloc(PIECE * PIECES);
    for (size_t i = 0; i < PIECE * PIECES; i++)
        data[i] = (unsigned char)cm_hash(2, i);
    uint64_t sum = 0;
    for (size_t i = 0; i < PIECES; i++)
        sum += checksum_of(data + i * PIECE, PIECE, i * PIECE / 8);
    assert_int_equal(sum, checksum_of(data, PIECE * PIECES, 0));
    free(data);
}

TEST(pcie_rates_are_the_published_ones)
{
    const double sixteen_lanes[] = {4e9, 8e9, 15.754e9, 31.508e9, 63.015e9, 121e9};
    for (int generation = 1; generation <= 6; generation++)
        assert_near(cm_pcie_bytes_per_s(generation, 16), sixteen_lanes[generation - 1], 1e6);
    assert_true(isnan(cm_pcie_bytes_per_s(7, 16)) && isnan(cm_pcie_bytes_per_s(-1, 16)));
    assert_true(isnan(cm_pcie_bytes_per_s(5, -1)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_bit_counts_at_every_length),
        cmocka_unit_test(places_and_pairs_of_errors_count),
        cmocka_unit_test(threads_and_pieces_give_the_same_sum),
        cmocka_unit_test(pcie_rates_are_the_published_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
