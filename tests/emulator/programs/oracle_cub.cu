/* CUB's kernels against the host: code that was not written with this interpreter in mind. */
#include "check.cuh"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

#include <algorithm>
#include <numeric>
#include <vector>

/* Several tiles, the last of them partial. */
constexpr int count = 20011;

static std::vector<unsigned> scrambled()
{
    std::vector<unsigned> values(count);
    unsigned state = 1;
    for (unsigned &value : values)
        value = state = state * 1664525 + 1013904223;
    return values;
}

/* CUB's calls are made twice: for the size of their scratch space, and to do the work. */
template <typename Call> static void with_scratch(Call call)
{
    size_t bytes = 0;
    CHECK(call(nullptr, bytes));
    CHECK(call(device_array<char>(bytes), bytes));
}

static void reduce(bool)
{
    std::vector<unsigned> values = scrambled();
    std::vector<double> input(values.begin(), values.end());
    double *from = to_device(input.data(), count), *to = device_array<double>(1), sum;
    with_scratch([&](void *scratch, size_t &bytes) {
        return cub::DeviceReduce::Sum(scratch, bytes, from, to, count);
    });
    to_host(&sum, to, 1);
    EXPECT(sum == std::accumulate(input.begin(), input.end(), 0.0));
}

static void scan(bool)
{
    std::vector<unsigned> values = scrambled(), result(count);
    unsigned *from = to_device(values.data(), count), *to = device_array<unsigned>(count);
    with_scratch([&](void *scratch, size_t &bytes) {
        return cub::DeviceScan::InclusiveSum(scratch, bytes, from, to, count);
    });
    to_host(result.data(), to, count);
    std::partial_sum(values.begin(), values.end(), values.begin());
    EXPECT(result == values);
}

static void sort(bool)
{
    std::vector<unsigned> values = scrambled(), result(count);
    unsigned *from = to_device(values.data(), count), *to = device_array<unsigned>(count);
    with_scratch([&](void *scratch, size_t &bytes) {
        return cub::DeviceRadixSort::SortKeys(scratch, bytes, from, to, count);
    });
    to_host(result.data(), to, count);
    std::sort(values.begin(), values.end());
    EXPECT(result == values);
}

int main(int argc, char **argv)
{
    const test_case cases[] = {{"reduce", reduce}, {"scan", scan}, {"sort", sort}};
    return run_case(cases, argc, argv);
}
