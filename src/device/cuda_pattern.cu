#include "src/device/cuda_pattern.h"

#include "src/device/checksum.h"

static const int THREADS = 256;

static __global__ void __launch_bounds__(THREADS)
    fill_pattern(void *data, cm_dtype dtype, int64_t count, cm_pattern pattern)
{
    int64_t step = (int64_t)gridDim.x * THREADS;
    for (int64_t i = (int64_t)blockIdx.x * THREADS + threadIdx.x; i < count; i += step)
        cm_store(dtype, data, i, cm_pattern_value(&pattern, i));
}

static __global__ void __launch_bounds__(THREADS)
    compare_pattern(const void *data, cm_dtype dtype, int64_t count, cm_expectation expectation,
                    unsigned long long *first)
{
    int64_t step = (int64_t)gridDim.x * THREADS;
    for (int64_t i = (int64_t)blockIdx.x * THREADS + threadIdx.x; i < count; i += step) {
        if (cm_load(dtype, data, i) != cm_expected_value(&expectation, i)) {
            atomicMin(first, (unsigned long long)i);
            return;
        }
    }
}

static __global__ void __launch_bounds__(THREADS)
    add_checksum(const ulonglong2 *data, uint64_t bytes, uint64_t place, unsigned long long *total)
{
    uint64_t pairs = bytes / sizeof *data, step = (uint64_t)gridDim.x * THREADS;
    uint64_t first = (uint64_t)blockIdx.x * THREADS + threadIdx.x;
    unsigned long long sum =
        first == 0 ? cm_checksum_tail(data, pairs * sizeof *data, bytes, place) : 0;
    for (uint64_t i = first; i < pairs; i += step) {
        ulonglong2 words = data[i];
        sum +=
            cm_checksum_word(words.x, place + 2 * i) + cm_checksum_word(words.y, place + 2 * i + 1);
    }
    for (int distance = 16; distance > 0; distance /= 2)
        sum += __shfl_xor_sync(~0u, sum, distance);
    if (threadIdx.x % 32 == 0)
        atomicAdd(total, sum);
}

static unsigned blocks_for(int64_t count, int multiprocessors)
{
    int64_t needed = (count + THREADS - 1) / THREADS, resident = 8 * multiprocessors;
    return (unsigned)(needed < 1 ? 1 : needed < resident ? needed : resident);
}

int cm_cuda_fill(void *stream, int multiprocessors, void *data, cm_dtype dtype, int64_t count,
                 const cm_pattern *pattern)
{
    fill_pattern<<<blocks_for(count, multiprocessors), THREADS, 0, (cudaStream_t)stream>>>(
        data, dtype, count, *pattern);
    return cudaGetLastError();
}

int cm_cuda_compare(void *stream, int multiprocessors, const void *data, cm_dtype dtype,
                    int64_t count, const cm_expectation *expectation, unsigned long long *first)
{
    compare_pattern<<<blocks_for(count, multiprocessors), THREADS, 0, (cudaStream_t)stream>>>(
        data, dtype, count, *expectation, first);
    return cudaGetLastError();
}

int cm_cuda_checksum(void *stream, int multiprocessors, const void *data, uint64_t bytes,
                     uint64_t place, uint64_t *sum)
{
    unsigned blocks = blocks_for((int64_t)(bytes / sizeof(ulonglong2)), multiprocessors);
    add_checksum<<<blocks, THREADS, 0, (cudaStream_t)stream>>>((const ulonglong2 *)data, bytes,
                                                               place, (unsigned long long *)sum);
    return cudaGetLastError();
}
