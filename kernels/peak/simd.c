#include "kernels/simd.h"

#include "kernels/peak/cpu.h"

enum { SUMS = CM_PEAK_VECTORS * CM_PEAK_TILES(CM_SIMD_BYTES) };

/* In assembly, or the compiler would compute like products once. Every type travels as floats. */
#ifdef __aarch64__
#define OPERANDS "+w"(*sum) : "w"(a), "w"(b)
#else
#define OPERANDS "+v"(*sum) : "v"(a), "v"(b)
#endif

CM_SIMD_INLINE void multiply_add(enum cm_dtype dtype, floats *sum, floats a, floats b)
{
#if CM_SIMD_BYTES > 16
    if (dtype == CM_FP64)
        __asm__ volatile("vfmadd231pd %1, %2, %0" : OPERANDS);
    else if (dtype == CM_FP32)
        __asm__ volatile("vfmadd231ps %1, %2, %0" : OPERANDS);
    else if (dtype == CM_BF16)
        __asm__ volatile("vdpbf16ps %1, %2, %0" : OPERANDS);
    else
        __asm__ volatile("vpdpbusd %1, %2, %0" : OPERANDS);
#elif defined __aarch64__
    if (dtype == CM_FP64)
        __asm__ volatile("fmla %0.2d, %1.2d, %2.2d" : OPERANDS);
    else
        __asm__ volatile("fmla %0.4s, %1.4s, %2.4s" : OPERANDS);
#else
#ifdef __x86_64__
    __asm__ volatile("" : "+x"(a));
#else
    __asm__ volatile("" : "+m"(a));
#endif
    *sum = dtype == CM_FP64 ? (floats)((doubles)*sum + (doubles)a * (doubles)b) : *sum + a * b;
#endif
}

CM_SIMD_INLINE floats row_in_every_lane(enum cm_dtype dtype, const void *rows, int row)
{
    if (dtype == CM_FP64)
        return (floats)(((const double *)rows)[row] - (doubles){0});
    return (floats)(((const cm_any_word *)rows)[row] + (words){0});
}

CM_SIMD_INLINE void add_products(enum cm_dtype dtype, floats *sums, floats a, const floats *b)
{
#pragma GCC unroll 20
    for (int i = 0; i < SUMS; i++)
        multiply_add(dtype, &sums[i], a, b[i % CM_PEAK_VECTORS]);
}

CM_SIMD_INLINE void compute_tiles(enum cm_dtype dtype, const struct cm_peak_problem *p, floats *c)
{
    floats a = row_in_every_lane(dtype, p->a, 0), z = row_in_every_lane(dtype, p->a, 1);
    floats b[CM_PEAK_VECTORS] = {((const floats *)p->b)[0], ((const floats *)p->b)[1]};
    floats sums[SUMS] = {0};
    add_products(dtype, sums, a, b);
    for (int left = p->loops * CM_PEAK_PAIRS; left > 0; left--) {
        add_products(dtype, sums, a, b);
        add_products(dtype, sums, z, b);
    }
#pragma GCC unroll 20
    for (int i = 0; i < SUMS; i++)
        c[i] = dtype == CM_INT8 ? __builtin_convertvector((ints)sums[i], floats) : sums[i];
}

void CM_SIMD_NAME(cm_peak_cpu)(const void *problem)
{
    const struct cm_peak_problem *p = problem;
#pragma omp parallel for schedule(static)
    for (int unit = 0; unit < p->units; unit++) {
        floats *c = (floats *)p->c + unit * SUMS;
        if (p->dtype == CM_FP64)
            compute_tiles(CM_FP64, p, c);
        else if (p->dtype == CM_FP32)
            compute_tiles(CM_FP32, p, c);
        else if (CM_SIMD_BYTES == 64 && p->dtype == CM_BF16)
            compute_tiles(CM_BF16, p, c);
        else if (CM_SIMD_BYTES == 64)
            compute_tiles(CM_INT8, p, c);
    }
}
