#ifndef CM_DECODE_CPU_H
#define CM_DECODE_CPU_H

#include "kernels/decode_attention/schedule.h"
#include "kernels/isa.h"

/* The kernel takes queries so many at a time. */
enum { CM_DECODE_CPU_ROWS = 4 };

struct cm_decode_call {
    struct cm_decode_layout layout;
    struct cm_decode_operands operands;
};

/* Takes a struct cm_decode_call. */
typedef void cm_decode_kernel(const void *call);
CM_ISA_DECLARE(cm_decode_kernel, cm_decode_cpu);

#endif
