/* The little that clang-tidy needs of what nvcc builds in, since it cannot read newer toolkits. */
#include <__clang_cuda_builtin_vars.h>
#include <cuda_runtime.h>
#include <math.h>
#include <stddef.h>

#undef __global__
#undef __device__
#undef __host__
#undef __shared__
#undef __launch_bounds__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __launch_bounds__(...)
#define __CUDACC__

extern "C" unsigned __cudaPushCallConfiguration(dim3, dim3, size_t = 0, void * = 0);
extern "C" unsigned cudaConfigureCall(dim3, dim3, size_t = 0, void * = 0);

__device__ void *memcpy(void *, const void *, size_t);
template <typename T> __device__ T min(T, T);
template <typename T> __device__ T max(T, T);
template <typename T> __device__ T __shfl_xor_sync(unsigned, T, int, int = 32);
template <typename T> __device__ T __shfl_sync(unsigned, T, int, int = 32);
template <typename T> __device__ T __ldg(const T *);
template <typename T> __device__ T __ldcg(const T *);
template <typename T> __device__ T __ldcs(const T *);
template <typename T> __device__ void __stcs(T *, T);
template <typename T, typename U> __device__ T atomicAdd(T *, U);
template <typename T, typename U> __device__ T atomicMin(T *, U);
__device__ unsigned atomicInc(unsigned *, unsigned);
__device__ float fmaxf(float, float), fmaf(float, float, float), sqrtf(float), rsqrtf(float);
__device__ float __fdividef(float, float), __log2f(float), __expf(float), __logf(float);
__device__ float expf(float), logf(float);
__device__ float __uint_as_float(unsigned);
__device__ unsigned __float_as_uint(float), __byte_perm(unsigned, unsigned, unsigned);
__device__ bool __any_sync(unsigned, bool);
__device__ void __syncwarp(), __threadfence(), __trap();
__device__ size_t __cvta_generic_to_shared(const void *);

/* In place of cuda_bf16.h. */
#define __CUDA_BF16_H__
struct __nv_bfloat16 {
    __device__ __nv_bfloat16(float);
    __device__ operator float() const;
};

template <typename Kernel> cudaError_t cudaFuncSetAttribute(Kernel *, cudaFuncAttribute, int);
