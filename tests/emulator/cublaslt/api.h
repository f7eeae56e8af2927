/* NVIDIA's declarations, which are all that the library exports. */
#ifndef EMULATOR_CUBLASLT_API_H
#define EMULATOR_CUBLASLT_API_H

#pragma GCC visibility push(default)
#include <cublasLt.h>
#pragma GCC visibility pop

#include "tests/emulator/node/node.h"

/* Block scales and fp4 came with cuBLAS 12.8. Its numbers keep older headers compiling. */
#define HAS_BLOCK_SCALES (CUBLAS_VER_MAJOR * 100 + CUBLAS_VER_MINOR >= 1208)
#if !HAS_BLOCK_SCALES
#define CUDA_R_4F_E2M1 ((cudaDataType)33)
enum {
    CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F,
    CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3,
    CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0,
};
#endif

/* Prints the reason and yields the status. */
#define REFUSE(status, ...) (node_report("cuBLASLt: " __VA_ARGS__), (status))

/* False, with a message, unless the handle is live. */
bool handle_is_live(cublasLtHandle_t handle);

#endif
