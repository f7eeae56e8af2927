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
__device__ int min(int, int);
__device__ float fmaxf(float, float), fmaf(float, float, float);
__device__ float __fdividef(float, float), __log2f(float), __shfl_xor_sync(unsigned, float, int);
__device__ bool __any_sync(unsigned, bool);
__device__ void __syncwarp();
__device__ size_t __cvta_generic_to_shared(const void *);
__device__ unsigned long long atomicMin(unsigned long long *, unsigned long long);
__device__ unsigned long long atomicAdd(unsigned long long *, unsigned long long);
__device__ void __trap();

template <typename Kernel> cudaError_t cudaFuncSetAttribute(Kernel *, cudaFuncAttribute, int);
