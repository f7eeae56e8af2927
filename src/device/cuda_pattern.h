/* Launchers of the kernels that write and check buffers. Each returns a cudaError_t. */
#ifndef CM_CUDA_PATTERN_H
#define CM_CUDA_PATTERN_H

#include <clustermark/pattern.h>

#ifdef __cplusplus
extern "C" {
#endif

int cm_cuda_fill(void *stream, int multiprocessors, void *data, enum cm_dtype, int64_t count,
                 const struct cm_pattern *);

/* Lowers the device word `*first` to the first index that differs. */
int cm_cuda_compare(void *stream, int multiprocessors, const void *data, enum cm_dtype,
                    int64_t count, const struct cm_expectation *, unsigned long long *first);

int cm_cuda_checksum(void *stream, int multiprocessors, const void *data, uint64_t bytes,
                     uint64_t place, uint64_t *sum);

#ifdef __cplusplus
}
#endif
#endif
