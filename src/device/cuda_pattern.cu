#include "src/device/cuda_pattern.h"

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
