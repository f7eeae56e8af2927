#ifndef CM_PEAK_CPU_H
#define CM_PEAK_CPU_H

#include "kernels/isa.h"
#include "kernels/peak/peak.h"

/* A tile is one row of so many vectors. A lane of bf16 or int8 sums the products in its word. */
enum { CM_PEAK_VECTORS = 2, CM_PEAK_PAIRS = 16 };

/* Enough sums to cover the latency of every pipe, with 16 registers or with 32. */
#ifdef __x86_64__
#define CM_PEAK_TILES(vector_bytes) ((vector_bytes) == 64 ? 10 : 5)
#else
#define CM_PEAK_TILES(vector_bytes) 10
#endif

/* Takes a struct cm_peak_problem. */
typedef void cm_peak_kernel(const void *problem);
CM_ISA_DECLARE(cm_peak_kernel, cm_peak_cpu);

#endif
