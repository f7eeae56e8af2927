/* NVIDIA's declarations, which are all that the library exports. */
#ifndef EMULATOR_NCCL_API_H
#define EMULATOR_NCCL_API_H

#include "tests/emulator/cudart/hooks.h"
#include "tests/emulator/node/node.h"

/* Without it, nccl.h before 2.24 names bf16 only for C++. */
#define __CUDA_BF16_TYPES_EXIST__

#pragma GCC visibility push(default)
#include <nccl.h>
#pragma GCC visibility pop

/* Prints the reason for an error, and keeps it for ncclGetLastError. */
void explain(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define REFUSE(result, ...) (explain(__VA_ARGS__), (result))

/* Aborts if the version that is being played lacks this. */
void require_version(int version, const char *what);

/* Turns the runtime's error, if any, into NCCL's. */
ncclResult_t result_of_cuda(cudaError_t error, const char *call);

#endif
